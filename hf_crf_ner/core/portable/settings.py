"""The files of an exported model, and what its settings hold."""

import json
from pathlib import Path
from typing import Any, NamedTuple

SETTINGS = "tagger.json"
WEIGHTS = "weights.npz"  # All but the transformer's, under their names in a checkpoint.
GRAPH = "encoder.onnx"
TOKENIZER = "tokenizer.json"


class Settings(NamedTuple):
    """An export carries the code that reads these, so they may change between releases."""

    labels: list[str]
    segmentation: list[Any]
    decoding: list[Any]  # The decoder's name and threshold, then its calibration.
    unknown_id: int | None
    special_ids: list[int]
    padding_id: int | None  # None without a transformer.
    # The rest are as in `CrfNerConfig`.
    redaction_threshold: float | None
    carries_names: bool
    constrained: bool
    nesting_depth: int
    pooling: str
    window: int
    context_words: int
    prefix_ids: list[int] | None
    suffix_ids: list[int] | None
    hash_encoder: dict[str, Any] | None
    word_features: list[str] | None
    units: str
    expects_case: bool
    known_words: str | None
    unknown_words: str


def read_settings(folder: Path) -> Settings:
    return Settings(**json.loads((folder / SETTINGS).read_bytes()))
