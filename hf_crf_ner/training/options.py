"""The options of `train`, checked before any time is spent."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

from transformers import TrainingArguments

from ..core.attributes import feature_names
from ..core.config import HEADS, POOLINGS
from ..core.context import CONTEXT_WORDS
from ..core.decoding import Decoder
from ..core.errors import NerError, check_choice
from ..core.hash_options import HashEncoder
from ..core.schemes import SCHEMES
from .name_dropout import NameDropout

DEFAULT_SEED = 42

_NO_DROPOUT = NameDropout(0.0)
_FROZEN_ONLY = ("l2", "word_l2")
_IN_ARGS = ("epochs", "batch_size", "learning_rate", "checkpoint_dir")
_ENCODER_ONLY = ("layers", "pooling", "window")


@dataclass(frozen=True)
class Options:
    """None stands for an option that was left out."""

    encoder: str | HashEncoder | None
    finetune: bool = False
    head: str = "crf"
    scheme: str = "bio"
    constrained: bool = True
    word_features: bool | Sequence[str] | None = None
    layers: str | Sequence[int] | None = None
    pooling: str | None = None
    window: int | None = None
    context: bool = False
    name_dropout: NameDropout = _NO_DROPOUT
    l2: float | None = None
    word_l2: float | None = None
    decoder: str | None = None
    threshold: float | None = None
    beta: float = 1.0
    calibrate: bool = True
    epochs: float | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    checkpoint_dir: str | os.PathLike[str] | None = None
    args: TrainingArguments | None = None
    seed: int = DEFAULT_SEED

    def __post_init__(self) -> None:
        check_choice("head", self.head, HEADS)
        check_choice("scheme", self.scheme, SCHEMES)
        check_choice("pooling", self.pooling or "first", POOLINGS)
        if not isinstance(self.context, bool):
            raise NerError(f"context={self.context!r} must be True or False.")
        self._check_numbers()
        self._check_decoder()
        self._check_combinations()

    @property
    def features(self) -> list[str]:
        """The word features that the model may have."""
        if self.word_features is None:
            return feature_names(not self.finetune)
        return feature_names(self.word_features) or feature_names(self.encoder is None)

    @property
    def needs_features(self) -> bool:
        """Whether the model must have them, whatever dev says."""
        return self.encoder is None or bool(self.word_features) or self.word_l2 is not None

    @property
    def context_words(self) -> int:
        return CONTEXT_WORDS if self.context else 0

    @property
    def use_cpu(self) -> bool:
        return self.args is not None and self.args.use_cpu

    def _check_numbers(self) -> None:
        for name in ("l2", "word_l2", "beta", "epochs", "batch_size", "learning_rate"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 < float(value) < math.inf):
                raise NerError(f"{name}={value!r} must be a number above 0.")
        if not isinstance(self.seed, int) or not 0 <= self.seed < 2**32:
            raise NerError(f"seed={self.seed!r} must be a whole number from 0 to 2**32 - 1.")

    def _check_decoder(self) -> None:
        if self.decoder == "f1":
            raise NerError(
                "The f1 decoder depends on all the input together, so it is never saved; "
                "ask for it when tagging."
            )
        if self.threshold is not None or self.decoder != "threshold":
            Decoder().overridden(self.decoder, self.threshold)

    def _check_combinations(self) -> None:
        if self.encoder is None and self.finetune:
            raise NerError("There is no encoder to fine-tune; name one, or drop `finetune`.")
        if not isinstance(self.encoder, str):
            self._refuse(_ENCODER_ONLY, "needs a pretrained encoder")
            if self.context:
                raise NerError("`context` needs a pretrained encoder; leave it out.")
        if self.finetune:
            self._refuse(_FROZEN_ONLY, "is a penalty of the frozen fit, not of fine-tuning")
        else:
            self._refuse(_IN_ARGS, "applies only with `finetune`")
        if self.args is not None:
            self._refuse(_IN_ARGS, "belongs in `args` when those are given")
        if not self.features:
            self._refuse(["word_l2"], "needs word features")

    def _refuse(self, names: Sequence[str], reason: str) -> None:
        for name in names:
            if getattr(self, name) is not None:
                raise NerError(f"`{name}` {reason}; leave it out.")
