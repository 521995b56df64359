"""Running a frozen encoder over the data, once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from tqdm.auto import tqdm

from ..core.batching import batches_by_length
from ..core.encoding import Layers
from ..core.example import Example
from ..core.tagger import Tagger, batch_budget
from ..core.word_features import example_keys
from .progress import Progress


@dataclass(frozen=True)
class Inputs:
    """Examples, longest first, and what a linear head reads at each of their words."""

    examples: Sequence[Example]
    states: Sequence[Tensor]  # For each mix of layers, (words, width).
    keys: Tensor | None  # (words, templates), if there are word features.


def encode_once(
    tagger: Tagger, parts: Sequence[Sequence[Example]], mixes: Sequence[Layers], progress: Progress
) -> list[Inputs]:
    """The inputs of each part of the data, on the model's device."""
    model, names = tagger.model, tagger.model.config.word_features
    ordered = [sorted(part, key=lambda example: -len(example.words)) for part in parts]
    states: list[list[Tensor]] = [[] for _ in parts]
    if model.encoder is not None:
        words = sum(len(example.words) for part in parts for example in part)
        with progress.bar("Encoding", words) as bar:
            states = [_states(tagger, part, mixes, bar) for part in ordered]
    return [
        Inputs(part, mixed, example_keys(part, names).to(model.device) if names else None)
        for part, mixed in zip(ordered, states, strict=True)
    ]


@torch.no_grad()
def _states(
    tagger: Tagger, examples: Sequence[Example], mixes: Sequence[Layers], bar: "tqdm[Any]"
) -> list[Tensor]:
    model, processor = tagger.model, tagger.processor
    rows = processor.encode(examples, labels=False)
    lengths = [len(example.words) for example in examples]
    width = model.classifier.in_features
    tables = [torch.empty(sum(lengths), width, device=model.device) for _ in mixes]
    places = torch.arange(sum(lengths), device=model.device).split(lengths)
    for indices in batches_by_length([len(row["input_ids"]) for row in rows], batch_budget(model)):
        batch = processor.collate([rows[index] for index in indices])
        input_ids, mask, starts = (batch[k].to(model.device) for k in processor.model_input_names)
        states = model._word_states(input_ids, model._align(input_ids, mask, starts), mixes)
        words = torch.cat([places[index] for index in indices])
        for table, mixed in zip(tables, states.unbind(1), strict=True):
            table[words] = mixed
        bar.update(len(words))
    return tables
