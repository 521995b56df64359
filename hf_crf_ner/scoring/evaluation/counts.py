"""A model's scores as ratios of counts, kept apart for each independent part of the data."""

from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from hf_crf_ner.core.text.example import Example
from hf_crf_ner.core.text.spans import Span
from hf_crf_ner.scoring.matching import inner_sides, judged
from hf_crf_ner.scoring.novelty import SUBSETS, TrainingMemory
from hf_crf_ner.scoring.significance import Counts

FEWEST_BLOCKS = 5  # Whose spread says anything.
# More units are pooled at random, which keeps the variance and bounds the cost of resampling.
MOST_BLOCKS = 2000


class Units(NamedTuple):
    """The documents or examples that are drawn, and the block that holds each example."""

    name: str
    size: int
    documents: int
    blocks: list[int]


class Ratio(NamedTuple):
    """A score is the sum of `hits` over that of `totals`. Each is (blocks,)."""

    hits: Counts
    totals: Counts


class Ratios(NamedTuple):
    """Headline scores by their keys in `to_dict`, and the F1 of each type."""

    headline: dict[str, Ratio]
    types: dict[str, Ratio]


def units_of(gold: Sequence[Example]) -> Units:
    """Documents, if there are enough: one repeats its names, and so a model's mistakes."""
    keys: list[Hashable] = [i if e.doc_id is None else (e.doc_id,) for i, e in enumerate(gold)]
    documents = len({example.doc_id for example in gold} - {None})
    is_by_document = documents > 0 and FEWEST_BLOCKS <= len(set(keys)) < len(gold)
    if not is_by_document:
        keys = list(range(len(gold)))
    distinct = dict.fromkeys(keys)
    shuffled = np.random.default_rng(0).permutation(len(distinct)) % MOST_BLOCKS
    block_of = dict(zip(distinct, shuffled.tolist(), strict=True))
    name = "document" if is_by_document else "example"
    return Units(name, len(distinct), documents, [block_of[key] for key in keys])


def count_ratios(
    gold: Sequence[Example],
    predicted: Sequence[Example],
    units: Units,
    memory: TrainingMemory | None,
    labels: Sequence[str],
    shared: Collection[str] = (),
    *,
    by_level: bool = False,
) -> Ratios:
    """Count aligned examples strictly. `shared` types, if any, are also scored together."""
    size = min(units.size, MOST_BLOCKS)
    types = {label: np.zeros((size, 3)) for label in labels}
    subsets = {name: np.zeros((size, 3)) for name in SUBSETS if memory}
    inner = np.zeros((size, 3))
    for block, example, prediction in zip(units.blocks, gold, predicted, strict=True):
        found = judged(example, prediction.spans)
        for column, spans in enumerate(_sides(example.spans, found)):
            for span in spans:
                types[span.label][block, column] += 1
        if memory and (found or example.spans):
            for name, members in memory.subsets(example, found).items():
                subsets[name][block] += [len(spans) for spans in _sides(*members)]
        if by_level:
            inner[block] += [len(spans) for spans in _sides(*inner_sides(example.spans, found))]
    strict = sum(types.values(), np.zeros((size, 3)))
    if by_level:
        subsets |= {"outer": strict - inner, "inner": inner}
    if shared:
        subsets["shared_types"] = sum((types[label] for label in shared), np.zeros((size, 3)))
    headline = {
        "strict_f1": _f1(strict),
        "strict_precision": Ratio(strict[:, 0], strict[:, 1]),
        "strict_recall": Ratio(strict[:, 0], strict[:, 2]),
        **{f"{name}_f1": _f1(counts) for name, counts in subsets.items()},
    }
    return Ratios(headline, {label: _f1(counts) for label, counts in types.items()})


def _sides(gold: Sequence[Span], found: Sequence[Span]) -> tuple[Collection[Span], ...]:
    """The correct, the predicted and the gold spans."""
    return set(gold).intersection(found), found, gold


def _f1(counts: Counts) -> Ratio:
    return Ratio(2 * counts[:, 0], counts[:, 1] + counts[:, 2])
