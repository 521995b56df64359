"""The shortcuts of one fine-tuning run, behind one object."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np
import torch

from hf_crf_ner.core.config import CrfNerConfig
from hf_crf_ner.core.encoders.kinds import main_encoder
from hf_crf_ner.core.encoders.pieces import ECHO, cut_windows
from hf_crf_ner.core.model.processor import Row
from hf_crf_ner.training.frozen.storage import Storage
from hf_crf_ner.training.options import Options
from hf_crf_ner.training.progress import Progress
from hf_crf_ner.training.shortcuts.layers import (
    LowerLayers,
    costly_embeddings,
    held_still,
    layers_below,
    running,
    weights_below,
)
from hf_crf_ner.training.shortcuts.precision import computing_in, mixed_precision
from hf_crf_ner.training.shortcuts.reader import Reader, Sentence


class Shortcuts:
    """The ways in which one run fine-tunes a transformer faster. Other encoders have none.

    A run with the caller's own `args` gets `finetune_layers`, and those that change no result.
    """

    def __init__(self, model: Any, rows: Iterable[Row], options: Options) -> None:
        """`rows` are all that the model will read, in training and on dev."""
        self._encoder, self._precision, self._reader = model.encoder, None, None
        self._still: list[torch.nn.Parameter] = []
        if not main_encoder(model.config).has_layers:
            return
        if options.args is None:
            self._still = costly_embeddings(self._encoder)
            self._precision = mixed_precision(self._encoder)
        if options.finetune_layers is not None:
            self._still = weights_below(self._encoder, options.finetune_layers)
        if not _rebuilds_model(options.args):
            self._sentences = _sentences(rows, model.config)
            probe = max(self._sentences, key=len)
            lower = _skippable(model, options.finetune_layers)
            quick_dropout = options.args is None and model.device.type == "cpu"
            self._reader = Reader(model, probe, lower, quick_dropout)

    def arguments(self) -> dict[str, Any]:
        """The fields of `TrainingArguments` that they set."""
        fields = {
            "bf16": self._precision == torch.bfloat16,
            "fp16": self._precision == torch.float16,
        }
        # Packed rows have little padding, so batches need not be grouped by length.
        packs = self._reader is not None and self._reader.packs
        return fields | ({"train_sampling_strategy": "random"} if packs else {})

    @contextmanager
    def taken(self, progress: Progress) -> Iterator[None]:
        with held_still(self._still), Storage(progress) as storage:
            if self._reader is None:
                yield
                return
            with computing_in(self._precision, self._encoder.device):
                self._reader.remember(self._sentences, storage, progress)
            with running(self._encoder, self._reader):
                yield
            self._reader = None  # It holds tables of the storage.


def _rebuilds_model(args: Any) -> bool:
    """Whether Trainer will copy, compile or shard the modules, and so needs them as they are."""
    if args is None:
        return False
    return bool(args.n_gpu > 1 or args.torch_compile or args.fsdp or args.deepspeed)


def _sentences(rows: Iterable[Row], config: CrfNerConfig) -> list[Sentence]:
    """What the encoder is given for `rows`, without repeats. A long row comes as its windows."""
    read = [[piece for piece in row["input_ids"] if piece != ECHO] for row in rows]
    pieces = np.fromiter(chain.from_iterable(read), np.int64)
    specials = len(config.prefix_ids or ()), len(config.suffix_ids or ())
    windows = cut_windows([len(row) for row in read], config.window, *specials)
    return list(dict.fromkeys(tuple(pieces[window].tolist()) for window in windows.pieces))


def _skippable(model: Any, top: int | None) -> LowerLayers | None:
    """The frozen layers, up to the lowest one whose output the head reads."""
    below = [] if top is None else layers_below(model.encoder, top)
    unread = below[: min(model.config.layers or [len(below)])]
    return LowerLayers(unread) if unread else None
