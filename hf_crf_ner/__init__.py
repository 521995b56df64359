"""Named-entity recognition with a constrained CRF on any Hugging Face encoder."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .core.chain import Chain
    from .core.config import CrfNerConfig
    from .core.crf import CRF
    from .core.decoding import decode_f1
    from .core.errors import DataWarning, NerError
    from .core.example import Example
    from .core.hash_options import HashEncoder
    from .core.model import CrfNerModel
    from .core.processor import CrfNerProcessor
    from .core.spans import Entity, Span
    from .core.tagger import Tagger, load
    from .data.conversion import from_dataset, to_dataset
    from .data.corpora import load_corpus
    from .data.division import split
    from .data.files import read, write
    from .data.inspection import inspect
    from .scoring.metric import load_metric
    from .scoring.predictions import make_compute_metrics
    from .scoring.scores import Scores, score
    from .training.name_dropout import NameDropout
    from .training.recipe import train
    from .training.trainer import CrfNerTrainer

__all__ = [
    "CRF",
    "Chain",
    "CrfNerConfig",
    "CrfNerModel",
    "CrfNerProcessor",
    "CrfNerTrainer",
    "DataWarning",
    "Entity",
    "Example",
    "HashEncoder",
    "NameDropout",
    "NerError",
    "Scores",
    "Span",
    "Tagger",
    "decode_f1",
    "from_dataset",
    "inspect",
    "load",
    "load_corpus",
    "load_metric",
    "make_compute_metrics",
    "read",
    "score",
    "split",
    "to_dataset",
    "train",
    "write",
]

# Names load on first use, so that reading and scoring never wait for torch.
_MODULES = {
    "CRF": "core.crf",
    "Chain": "core.chain",
    "CrfNerConfig": "core.config",
    "CrfNerModel": "core.model",
    "CrfNerProcessor": "core.processor",
    "CrfNerTrainer": "training.trainer",
    "DataWarning": "core.errors",
    "Entity": "core.spans",
    "Example": "core.example",
    "HashEncoder": "core.hash_options",
    "NameDropout": "training.name_dropout",
    "NerError": "core.errors",
    "Scores": "scoring.scores",
    "Span": "core.spans",
    "Tagger": "core.tagger",
    "decode_f1": "core.decoding",
    "from_dataset": "data.conversion",
    "inspect": "data.inspection",
    "load": "core.tagger",
    "load_corpus": "data.corpora",
    "load_metric": "scoring.metric",
    "make_compute_metrics": "scoring.predictions",
    "read": "data.files",
    "score": "scoring.scores",
    "split": "data.division",
    "to_dataset": "data.conversion",
    "train": "training.recipe",
    "write": "data.files",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = getattr(_import_module(f"{__name__}.{_MODULES[name]}"), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return list(__all__)
