"""The taggers of the case study, as options of `ner.train`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import hf_crf_ner as ner

_CHAPTER_FEATURES = ["word", "prefix3", "suffix3", "word-2", "word-1", "word+1", "word+2"]
_WIDER_CONTEXT = ["word-3", "word+3", "suffix3-1", "suffix3+1"]
_SHAPES = ["shape", "shape-1", "shape+1", "capitalization", "capitalization-1", "capitalization+1"]
FEATURE_SETS: dict[str, bool | list[str]] = {
    "none": False,
    "chapter": _CHAPTER_FEATURES,
    "chapter+case": [*_CHAPTER_FEATURES, "capitalization"],
    "wide": [*_CHAPTER_FEATURES, *_WIDER_CONTEXT],
    "wide+shape": [*_CHAPTER_FEATURES, *_WIDER_CONTEXT, *_SHAPES],
    "all": True,
}
# The frozen fit divides standardised states by 10, so this is a standard normal prior on the
# weights of states of unit variance.
UNIT_PRIOR_ON_STATES = 0.01


@dataclass(frozen=True)
class Recipe:
    """The defaults are the chapter's word CRF."""

    features: str = "chapter"
    encoder: bool = False
    head: str = "crf"
    constrained: bool = True
    scheme: str = "bio"
    layers: str = "last"
    l2: float = 1.0
    word_l2: float = 1.0
    rate: float = 0.0
    mode: str = "deletion"
    unseen_as_unknown: bool = False
    draws: int = 1  # Copies of the training data, each with its own draw of name dropout.
    finetuning_epochs: int = 0
    seed: int = 0

    def options(self, encoder: Path) -> dict[str, Any]:
        options: dict[str, Any] = {
            "encoder": encoder if self.encoder else None,
            "layers": self.layers if self.encoder else None,
            "word_features": FEATURE_SETS[self.features],
            "head": self.head,
            "constrained": self.constrained,
            "scheme": self.scheme,
            "name_dropout": ner.NameDropout(
                self.rate, mode=self.mode, unseen_as_unknown=self.unseen_as_unknown
            ),
            "seed": self.seed,
        }
        if self.finetuning_epochs:
            # The default rate is for encoders hundreds of times as large.
            tuning = {"finetune": True, "epochs": self.finetuning_epochs, "learning_rate": 1e-3}
            return options | tuning
        word_l2 = None if self.features == "none" else self.word_l2
        return options | {"l2": self.l2, "word_l2": word_l2, "plain_fit": True}


def dropout_recipe(mode: str, rate: float) -> Recipe:
    """The word CRF with name dropout. Substitution also rewrites unseen words when it tags."""
    return Recipe(mode=mode, rate=rate, unseen_as_unknown=mode == "substitution")


ENCODER = Recipe(features="none", encoder=True, l2=UNIT_PRIOR_ON_STATES)
BOTH = replace(ENCODER, features="chapter")
HEADLINE = replace(BOTH, rate=0.5, unseen_as_unknown=True)

LOWERCASED_TAGGERS = {
    "words": Recipe(),
    "substitution": dropout_recipe("substitution", 0.5),
    "deletion": dropout_recipe("deletion", 0.5),
    "deletion_bioes": replace(dropout_recipe("deletion", 0.5), scheme="bioes"),
    "softmax_unconstrained": replace(ENCODER, head="softmax", constrained=False),
    "softmax": replace(ENCODER, head="softmax"),
    "encoder_unconstrained": replace(ENCODER, constrained=False),
    "encoder": ENCODER,
    "encoder_unknown": replace(ENCODER, unseen_as_unknown=True),
    "both": BOTH,
    "both_unknown": replace(BOTH, unseen_as_unknown=True),
    "headline_own": replace(HEADLINE, unseen_as_unknown=False),
    "headline": HEADLINE,
    "headline_tight": replace(HEADLINE, l2=1.0),
}
CASED_TAGGERS = {"words": Recipe(), "capitalization": Recipe(features="chapter+case")}
