"""Everything about a model but its weights."""

import copy
from dataclasses import astuple
from functools import lru_cache
from typing import Any, ClassVar, Self

from transformers import AutoConfig, PreTrainedConfig

from hf_crf_ner.core.decoding.arrangement import FLAT, NESTED, Arrangement
from hf_crf_ner.core.decoding.calibration import Calibration
from hf_crf_ner.core.decoding.decoders import Decoder
from hf_crf_ner.core.decoding.inner import check_depth
from hf_crf_ner.core.format import (
    FLAT_FORMAT_VERSION,
    FORMAT_VERSION,
    HEADS,
    MODEL_TYPE,
    NESTED_FORMAT_VERSION,
    POOLINGS,
    SAVED_DECODERS,
    UNITS,
)
from hf_crf_ner.core.text.errors import NerError, check_choice, warn
from hf_crf_ner.core.text.hiding import MODES
from hf_crf_ner.core.text.options import as_whole
from hf_crf_ner.core.text.segmentation import Segmentation
from hf_crf_ner.core.text.tagset import TagSet

TOKEN_KEYS = ("bos_token_id", "eos_token_id", "pad_token_id")  # Trainer adds them to any config.


class CrfNerConfig(PreTrainedConfig):
    """The settings of a `CrfNerModel`. `CrfNerModel.from_encoder` fills them in.

    docs/reference/checkpoints.md describes each field.
    """

    model_type = MODEL_TYPE
    sub_configs: ClassVar[dict[str, Any]] = {"encoder_config": AutoConfig}

    format_version: int = FLAT_FORMAT_VERSION
    head: str = "crf"
    constrained: bool = True
    nesting_depth: int = 1

    encoder_config: Any = None
    encoder_name: str | None = None
    encoder_code: str | None = None
    freeze_encoder: bool = False
    layers: list[int] | None = None
    pooling: str = "first"
    dropout: float = 0.1
    window: int = 512
    context_words: int = 0
    prefix_ids: list[int] | None = None
    suffix_ids: list[int] | None = None

    hash_encoder: dict[str, Any] | None = None

    word_features: list[str] | None = None
    num_word_features: int = 0

    units: str = "words"
    split_sentences: bool = True
    split_lines: bool = False
    expects_case: bool = False

    known_words: str | None = None
    unknown_words: str = "deletion"

    decoder: str = "viterbi"
    threshold: float | None = None
    calibration: list[float] | None = None
    redaction_threshold: float | None = None
    carries_names: bool = False

    training_summary: dict[str, Any] | None = None
    weights_sha256: dict[str, str] | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        if not isinstance(version := self.format_version, int) or version > FORMAT_VERSION:
            raise NerError(
                f"The model has format_version {version!r}, and this hf_crf_ner reads up to "
                f"{FORMAT_VERSION}; upgrade hf_crf_ner."
            )
        check_choice("head", self.head, HEADS)
        check_choice("pooling", self.pooling, POOLINGS)
        check_choice("units", self.units, UNITS)
        check_choice("decoder", self.decoder, SAVED_DECODERS)
        check_choice("unknown_words", self.unknown_words, MODES)
        if self.encoder_config is not None:
            self.encoder_config = own_copy(self._as_config(self.encoder_config))
        dev_scores = (self.training_summary or {}).get("scores", {}).get("dev", {})
        if self.redaction_threshold is None and "redaction" in dev_scores:
            # Earlier releases saved the threshold for a recall as the one for tagging.
            self.redaction_threshold = self.threshold
        super().__post_init__(**kwargs)  # type: ignore[no-untyped-call]
        if as_whole("nesting_depth", self.nesting_depth) > 1:
            check_nestable(self.head, constrained=self.constrained)
            check_depth(self.nesting_depth, len(self.id2label or ()))
            self.format_version = max(version, NESTED_FORMAT_VERSION)

    def _as_config(self, given: PreTrainedConfig | dict[str, Any]) -> PreTrainedConfig:
        if not isinstance(given, dict):
            return given
        fields = copy.deepcopy(given)
        model_type = fields.pop("model_type", "bert")
        # The encoder's own config class is remote code, which a config must not run.
        if self.encoder_code:
            return PreTrainedConfig(**fields)
        config: PreTrainedConfig = AutoConfig.for_model(model_type, **fields)
        return config

    def get_text_config(self, decoder: bool | None = None, encoder: bool | None = None) -> Self:
        """This config itself. transformers would take the field `decoder` for another one."""
        return self


def check_nestable(head: str, *, constrained: bool) -> None:
    if head != "crf" or not constrained:
        rival = f"head={head!r}" if head != "crf" else "constrained=False"
        raise NerError(f"Nested entities need the constrained CRF head; leave out {rival}.")


def own_copy(encoder_config: PreTrainedConfig) -> PreTrainedConfig:
    """A copy that names no local path and no code elsewhere.

    Sharing a live encoder's config would reset its attention, and it would read padding.
    """
    copied = copy.deepcopy(encoder_config)
    copied.name_or_path = ""
    vars(copied).pop("auto_map", None)
    for name, inner in vars(copied).items():
        if isinstance(inner, PreTrainedConfig):
            setattr(copied, name, own_copy(inner))
    return copied


def tagset_of(config: CrfNerConfig) -> TagSet:
    labels: dict[Any, str] = config.id2label or {}
    return _tagset(tuple(labels[index] for index in range(len(labels))))


_tagset = lru_cache(maxsize=32)(TagSet)


def arrangement_for(config: CrfNerConfig) -> Arrangement:
    return FLAT if config.nesting_depth == 1 else NESTED


def padding_of(config: CrfNerConfig) -> int:
    """The id that pads a transformer's input."""
    return getattr(config.encoder_config, "pad_token_id", None) or 0


def segmentation_of(config: CrfNerConfig) -> Segmentation:
    rules = config.units, config.split_sentences, config.split_lines
    return Segmentation(*rules, normalizes=config.format_version >= 2)


def set_segmentation(config: CrfNerConfig, segmentation: Segmentation) -> None:
    config.units, config.split_sentences, config.split_lines, _ = segmentation


def decoder_of(config: CrfNerConfig) -> Decoder:
    """The saved decoder."""
    return Decoder(config.decoder, config.threshold, Calibration(*config.calibration or ()))


def set_decoder(config: CrfNerConfig, decoder: Decoder) -> None:
    """Make `decoder`, with its calibration, the saved one."""
    config.redaction_threshold = _redaction_threshold_under(config, decoder.calibration)
    slope, shift = astuple(decoder.calibration)
    config.decoder, config.threshold = decoder.name, decoder.threshold
    config.calibration = None if decoder.calibration == Calibration() else [slope, shift]


def keep_redaction(base: CrfNerConfig, config: CrfNerConfig) -> None:
    """Give a model that was trained on from `base` the threshold that `recall` chose there."""
    config.redaction_threshold = _redaction_threshold_under(base, decoder_of(config).calibration)


def _redaction_threshold_under(config: CrfNerConfig, calibration: Calibration) -> float | None:
    """The threshold that hides the same spans under another calibration."""
    saved, threshold = decoder_of(config).calibration, config.redaction_threshold
    if threshold is None or calibration == saved:
        return threshold
    return calibration(saved.inverse(threshold))


def forget_tuning(config: CrfNerConfig) -> None:
    """Drop what was fitted to, or measured on, weights that are changing.

    The threshold for redaction stays, because without it `redact` would hide less.
    """
    was_tuned = decoder_of(config) != Decoder()
    set_decoder(config, Decoder())
    config.training_summary = None
    if was_tuned:
        warn(
            "The weights are changing, so their calibration and threshold are dropped; "
            "fit new ones afterwards with Tagger.tune(dev), or `hf-crf-ner tune`."
        )
