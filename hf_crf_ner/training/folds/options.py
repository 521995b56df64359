"""The options that `audit` and `cross_validate` share. Importing it loads no torch."""

from dataclasses import dataclass
from functools import partial

from hf_crf_ner.core.encoders.hashed.options import HashEncoder
from hf_crf_ner.core.text.options import COUNT, Kind, one_of, option, options_of
from hf_crf_ner.core.text.values import as_whole
from hf_crf_ner.data.parts import Parts
from hf_crf_ner.data.splitting import UNITS
from hf_crf_ner.training.options import DEFAULT_ENCODER, Options

_GROUP = "the folds"
_FOLDS = Kind(partial(as_whole, least=2), COUNT.parsing)
_ENCODER = next(
    declared for name, _, declared in options_of(Options) if name == "encoder"
)._replace(help="a Hub id, a folder, or none for word features alone; default: as for train")

# The others need dev data, or make the encoder's states depend on the fold's labels.
APPLICABLE = (
    *("folds", "by", "seed", "encoder", "encoder_revision", "head", "scheme", "word_features"),
    *("layers", "pooling", "window", "context", "segmentation", "split_sentences", "split_lines"),
    *("nested", "l2", "word_l2", "plain_fit", "device", "trust_remote_code", "token", "progress"),
    *("dataset_config", "dataset_revision", "tag_column"),
)


@dataclass(frozen=True, kw_only=True)
class FoldOptions(Options):
    encoder: str | HashEncoder | None = option(DEFAULT_ENCODER, *_ENCODER)
    folds: int = option(5, _FOLDS, "how many parts are held out in turn", _GROUP)
    by: str | None = option(
        None, one_of(UNITS), "what stays in one fold (default: document, given several)", _GROUP
    )


def data_used(parts: Parts) -> str:
    is_divided = bool(parts.dev or parts.tests)
    return f"Data: {parts.origin}." + " Only the training part is used." * is_divided
