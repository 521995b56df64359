"""The options of `train`. Each one's keyword, check, flag and line on the card come from here.

Importing it loads neither torch nor NumPy, so that `--help` is quick.
"""

import argparse
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hf_crf_ner.core.encoders.options import HashEncoder, resolve_encoder
from hf_crf_ner.core.format import HEADS, POOLINGS, UNITS
from hf_crf_ner.core.text.errors import NerError
from hf_crf_ner.core.text.example import CONTEXT_WORDS
from hf_crf_ner.core.text.options import (
    CHECKED_LATER,
    COUNT,
    POSITIVE,
    SWITCH,
    TEXT,
    TOGGLE,
    Kind,
    as_whole,
    instance_of,
    is_whole,
    listed_names,
    listed_numbers,
    one_of,
    option,
)
from hf_crf_ner.core.text.schemes import SCHEMES
from hf_crf_ner.training.name_dropout import NameDropout
from hf_crf_ner.tuning.options import DEFAULT_SEED, TuningOptions

if TYPE_CHECKING:
    from transformers import TrainingArguments

    from hf_crf_ner.core.runtime import Device
    from hf_crf_ner.data.parts import Data
    from hf_crf_ner.tagger import Tagger

DEFAULT_ENCODER = "distilbert/distilroberta-base"

# What an option needs of a run, in the words that refuse it. `request.py` tests each.
PRETRAINED = "needs a pretrained encoder"
FROM_HUB = "needs an encoder from the Hub"
FROZEN = "applies to the frozen fit, which a new hash encoder does not have"
FINETUNING = "applies only with `finetune`"
FINETUNING_LAYERS = "applies only with `finetune` and a pretrained encoder"
FROM_BASE = "applies only with `base`"

# Headings in --help. The few options that most runs need have none, and so come first.
MODEL_HEADING, RUN_HEADING = "the model", "the run"
_FROZEN_FIT, _FINE_TUNING, _BASE = (
    "training the head on a frozen encoder",
    "with --finetune",
    "with --base",
)
_CUTTING = "cutting raw text (learnt from the data unless given)"


def _layers(name: str, layers: Any) -> Any:
    is_list = isinstance(layers, Sequence) and layers and all(map(is_whole, layers))
    if layers not in ("last", "all") and not is_list:
        raise NerError(f"{name}={layers!r} is not known; use 'last', 'all' or a list of numbers.")
    return layers


def _seed(name: str, given: Any) -> int:
    if (seed := as_whole(name, given, least=0)) >= 2**32:
        raise NerError(f"{name}={seed!r} must be a whole number from 0 to 2**32 - 1.")
    return seed


def _encoder_flag(text: str) -> str | None:
    return None if text.lower() == "none" else text


def _type_names(name: str, given: Any) -> list[str]:
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, Collection) or not all(isinstance(n, str) and n for n in names):
        raise NerError(f"{name}={given!r} must name types, as in ['MISC'].")
    return list(dict.fromkeys(map(str, names)))


def _renaming(name: str, given: Any) -> dict[str, str]:
    pairs = given.items() if isinstance(given, Mapping) else [(None, None)]
    if not all(isinstance(label, str) and label.strip() for pair in pairs for label in pair):
        raise NerError(
            f"{name}={given!r} must give types their new names, as in {{'PER': 'person'}} "
            "(--rename-types PER=person)."
        )
    return {str(old): str(new) for old, new in pairs}


class _RenamingFlag(argparse.Action):
    """Repeats of it add up."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        pairs = (pair.partition("=") for pair in listed_names(values))
        names = {old.strip(): new.strip() for old, _, new in pairs}
        setattr(namespace, self.dest, getattr(namespace, self.dest, {}) | names)


_RENAMING = Kind(_renaming, {"action": _RenamingFlag, "metavar": "OLD=NEW,..."})
_TYPES = Kind(_type_names, {"action": "extend", "type": listed_names, "metavar": "TYPE,..."})
_MODEL_NAME = Kind(CHECKED_LATER.check, {"metavar": "MODEL"})
_ENCODER = Kind(lambda _, name: resolve_encoder(name), {"type": _encoder_flag, "metavar": "NAME"})
_FEATURES = Kind(
    CHECKED_LATER.check, {"nargs": "?", "const": True, "type": listed_names, "metavar": "NAME,..."}
)
_LAYERS = Kind(_layers, {"type": listed_numbers, "metavar": "last|all|N,..."})
_DROPOUT = Kind(lambda _, given: given if isinstance(given, NameDropout) else NameDropout(given))
_FOLDER = instance_of(str | os.PathLike, "a path", "DIR")


@dataclass(frozen=True, kw_only=True)
class Options(TuningOptions):
    """The types are those after checking. None stands for an option that was left out."""

    encoder: str | HashEncoder | None = option(
        DEFAULT_ENCODER,
        _ENCODER,
        "a Hub id, a folder, hash for a small one that needs no download, or none for word "
        "features alone (default: a small English or multilingual one, by the data)",
    )
    encoder_revision: str | None = option(
        None, TEXT, "a branch, tag or commit of the encoder or base", MODEL_HEADING, needs=FROM_HUB
    )
    head: str = option(
        "crf",
        one_of(HEADS),
        "a CRF learns which tags follow which, and softmax does not",
        MODEL_HEADING,
    )
    scheme: str = option(
        "bio", one_of(SCHEMES), "how entities are written as tags in the model", MODEL_HEADING
    )
    constrained: bool = option(True, TOGGLE, "forbid invalid sequences of tags", MODEL_HEADING)
    nested: bool = option(
        False,
        SWITCH,
        "also learn entities that lie inside other entities",
        MODEL_HEADING,
    )
    all_cases: bool = option(
        False,
        SWITCH,
        "also learn text in lower case and in capitals: slower",
        MODEL_HEADING,
        card=True,
    )
    word_features: bool | Sequence[str] | None = option(
        None,
        _FEATURES,
        "add word features: all, or some of word, affixes, shape, capitalization, neighbors",
        MODEL_HEADING,
    )
    layers: str | Sequence[int] | None = option(
        None,
        _LAYERS,
        "the encoder's layers to read (default: the upper half, in most runs)",
        MODEL_HEADING,
        needs=PRETRAINED,
    )
    pooling: str | None = option(
        None,
        one_of(POOLINGS),
        "how a word gets one vector from the vectors of its tokens",
        MODEL_HEADING,
        needs=PRETRAINED,
    )
    window: int | None = option(
        None,
        COUNT,
        "how many tokens the encoder reads at once (default: up to 512)",
        MODEL_HEADING,
        needs=PRETRAINED,
    )
    context: bool | None = option(
        None,
        TOGGLE,
        "read each sentence with its neighbours in the document (default: chosen on dev)",
        MODEL_HEADING,
        needs=PRETRAINED,
    )

    noisy: bool = option(
        False, SWITCH, "a machine made the labels, so doubt them; the output of label needs no flag"
    )
    checked: "Data | None" = option(None, CHECKED_LATER)  # The command reads it as it does dev.

    base: "Tagger | str | os.PathLike[str] | None" = option(
        None, _MODEL_NAME, "go on training this model (a folder or Hub id), and keep its types"
    )
    weigh_base: bool = option(
        True,
        TOGGLE,
        "set the base aside if a new model does better on this data",
        _BASE,
        needs=FROM_BASE,
    )
    rename_types: Mapping[str, str] | None = option(
        None, _RENAMING, "rename types of the base to match the data", _BASE, needs=FROM_BASE
    )
    drop_types: Sequence[str] | None = option(
        None, _TYPES, "types of the base that the new model should not have", _BASE, needs=FROM_BASE
    )
    unmarked_types: str = option(
        "keep",
        one_of(("keep", "absent")),
        "keep the base's types that the data never marks, or learn that they are absent",
        _BASE,
        needs=FROM_BASE,
    )

    segmentation: str | None = option(
        None,
        one_of(UNITS),
        "what gets one tag in raw text: a word, a part of one or a character",
        _CUTTING,
    )
    split_sentences: bool | None = option(
        None, TOGGLE, "cut at the ends of sentences, so that no entity crosses one", _CUTTING
    )
    split_lines: bool | None = option(
        None, TOGGLE, "cut at line breaks, so that no entity crosses one", _CUTTING
    )

    l2: float | None = option(
        None,
        POSITIVE,
        "penalty on the weights; higher values fit less closely",
        _FROZEN_FIT,
        needs=FROZEN,
    )
    word_l2: float | None = option(
        None, POSITIVE, "penalty on the weights of word features", _FROZEN_FIT, needs=FROZEN
    )
    plain_fit: bool = option(
        False,
        SWITCH,
        "fit a textbook CRF, without the margins and shared weights that help on small data",
        _FROZEN_FIT,
        needs=FROZEN,
        card=True,
    )

    finetune: bool = option(False, SWITCH, "train the encoder too: slower, and often more accurate")
    finetune_layers: int | None = option(
        None,
        COUNT,
        "train only this many of the encoder's top layers, which is faster",
        _FINE_TUNING,
        needs=FINETUNING_LAYERS,
        card=True,
    )
    epochs: float | None = option(
        None,
        POSITIVE,
        "passes over the data (default: 3, or up to 10 on small data)",
        _FINE_TUNING,
        needs=FINETUNING,
    )
    batch_size: int | None = option(
        None,
        COUNT,
        "sentences in each step (default: 16, or 8 on small data)",
        _FINE_TUNING,
        needs=FINETUNING,
    )
    learning_rate: float | None = option(
        None,
        POSITIVE,
        "the encoder's learning rate (default: up to 1e-4, by the layers that learn)",
        _FINE_TUNING,
        needs=FINETUNING,
    )
    checkpoint_dir: str | os.PathLike[str] | None = option(
        None,
        _FOLDER,
        "where an interrupted run resumes from (default: the output folder + .checkpoints)",
        _FINE_TUNING,
        needs=FINETUNING,
    )
    args: "TrainingArguments | None" = option(None, CHECKED_LATER)

    name_dropout: NameDropout = option(0.0, _DROPOUT)  # Its own fields have the flags.
    seed: int = option(
        None,
        Kind(_seed, COUNT.parsing),
        f"the seed of all random choices (default: {DEFAULT_SEED})",
        RUN_HEADING,
        card=True,
    )
    device: "Device | None" = option(
        None,
        CHECKED_LATER,
        "where to run, such as cpu, cuda:1 or mps (default: a GPU if there is one)",
        RUN_HEADING,
    )
    trust_remote_code: bool = option(
        False, SWITCH, "run an encoder's own code, if it has any", RUN_HEADING
    )
    token: str | bool | None = option(None, CHECKED_LATER, secret=True)
    progress: bool = option(True, SWITCH)

    # Commands read their data themselves, with flags that they all share.
    dataset_config: str | None = option(None, CHECKED_LATER)
    dataset_revision: str | None = option(None, CHECKED_LATER)
    tag_column: int | str | None = option(None, CHECKED_LATER)

    def __post_init__(self) -> None:
        if self.seed is None:
            object.__setattr__(self, "seed", getattr(self.args, "seed", DEFAULT_SEED))
        super().__post_init__()

    @property
    def features_alone(self) -> bool:
        return self.encoder is None

    @property
    def features(self) -> list[str]:
        """The word features that the model may have."""
        from hf_crf_ner.core.encoders.attributes import feature_names

        if self.word_features is None:
            return feature_names(not self.finetune)
        return feature_names(self.word_features) or feature_names(self.features_alone)

    @property
    def needs_features(self) -> bool:
        """Whether the model must have them, whatever dev says."""
        return self.features_alone or bool(self.word_features) or self.word_l2 is not None

    @property
    def fits_head(self) -> bool:
        """Whether there is a frozen fit. A new hash encoder has no states worth fitting to."""
        return self.base is not None or not isinstance(self.encoder, HashEncoder)

    @property
    def overlaps(self) -> str:
        """What the readers do with entities that overlap."""
        return "keep" if self.nested else "error"

    @property
    def context_words(self) -> int:
        return CONTEXT_WORDS if self.context else 0

    @property
    def wanted_device(self) -> "Device | None":
        if self.args is None or not (self.finetune or self.args.use_cpu):
            return self.device
        return self.args.device.type if self.device is None else self.device
