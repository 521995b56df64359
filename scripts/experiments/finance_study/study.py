"""What all the experiments on one config of the corpus share."""

import json
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from datasets import DatasetDict
from transformers import AutoTokenizer

import hf_crf_ner as ner

from .pretraining import pretrain
from .recipes import Recipe

Result = dict[str, Any]

TESTS = ("test_seen", "test_unseen")
SCORED_SPLITS = ("validation", *TESTS)
HELD_OUT_COMPANIES = {"dunmore", "meridale", "northgate", "saltmarsh", "stratus", "tamsin"}
NAME_TYPES = ("ORG", "PERSON", "PRODUCT")


@dataclass(frozen=True)
class Scale:
    """How much work the study does. The defaults are the published run."""

    documents: Mapping[str, int] | None = None
    pretraining_epochs: int = 12
    finetuning_epochs: int = 16  # What `train` chooses for this many sentences.
    seeds: int = 5


class Study:
    """One config's data and encoder, and a folder that keeps its finished parts.

    A `blind` encoder is pretrained without the documents that name a held-out company.
    """

    def __init__(self, config: str, work: Path, scale: Scale, *, blind: bool = False) -> None:
        self.config, self.scale, self.blind = config, scale, blind
        self.folder = work / (f"{config}-blind" if blind else config)
        self.folder.mkdir(parents=True, exist_ok=True)
        self._seconds: dict[str, float] = {}

    @cached_property
    def corpus(self) -> DatasetDict:
        return ner.load_corpus("finance", config=self.config, sizes=self.scale.documents)

    @cached_property
    def examples(self) -> dict[str, list[ner.Example]]:
        return {split: ner.from_dataset(self.corpus[split]) for split in ("train", *SCORED_SPLITS)}

    @property
    def processor_seconds(self) -> int:
        """What the parts took, whether in this run or an earlier one."""
        return round(sum(self._seconds.values()))

    def kept(self, name: str, measure: Callable[..., Result], *arguments: Any) -> Result:
        """`measure(self, *arguments)`, unless an earlier run finished the part `name`."""
        path = self.folder / f"{name}.json"
        if not path.exists():
            print(f"{self.folder.name}: {name}", file=sys.stderr, flush=True)
            start = time.process_time()
            part = {"result": measure(self, *arguments), "seconds": time.process_time() - start}
            # Renaming keeps an interrupted write from passing for a finished part.
            draft = path.with_suffix(".draft")
            draft.write_text(json.dumps(part))
            draft.replace(path)
        part = json.loads(path.read_text())
        self._seconds[name] = part["seconds"]
        return part["result"]

    def pretrain(self) -> Result:
        rows = list(self.corpus["unlabeled"])
        left_out = {row["doc_id"] for row in rows if self.blind and _names_held_out(row["tokens"])}
        sentences = [row["tokens"] for row in rows if row["doc_id"] not in left_out]
        return pretrain(sentences, self.folder / "encoder", self.scale.pretraining_epochs)

    def exposure(self) -> Result:
        """How many words of each split's names `train` lacks, and how many the encoder has."""
        vocabulary = AutoTokenizer.from_pretrained(self.folder / "encoder").get_vocab()
        new_words = {split: self.new_name_words(split) for split in ("validation", "test_unseen")}
        return {
            split: {"new": len(words), "in_vocabulary": len(words & vocabulary.keys())}
            for split, words in new_words.items()
        }

    def new_name_words(self, split: str) -> set[str]:
        shown = {word.lower() for example in self.examples["train"] for word in example.words}
        return {
            word
            for example in self.examples[split]
            for span in example.spans
            if span.label in NAME_TYPES
            for word in example.words[span.start : span.end]
            if word.lower() not in shown
        }

    def fit(self, recipe: Recipe, encoder: Path | None = None) -> ner.Tagger:
        """Training gets no dev data, so it tunes nothing, and the tagger decodes by Viterbi."""
        options = recipe.options(encoder or self.folder / "encoder")
        return ner.train(self.examples["train"] * recipe.draws, progress=False, **options)

    def figures(self, split: str, predicted: Sequence[ner.Example]) -> dict[str, float]:
        scores = ner.score(self.examples[split], predicted, self.examples["train"]).to_dict()
        figures = {name: scores[f"strict_{name}"] for name in ("f1", "precision", "recall")}
        figures |= {name: scores[name] for name in ("type_f1", "new_word_f1")}
        figures["org_f1"] = scores["per_type"]["ORG"]["f1"]
        return {name: round(value, 4) for name, value in figures.items()}

    def evaluate(self, tagger: ner.Tagger, splits: Sequence[str] = SCORED_SPLITS) -> Result:
        return {s: self.figures(s, tagger.predict(self.examples[s])) for s in splits}


def _names_held_out(words: Sequence[str]) -> bool:
    return any(word.lower() in HELD_OUT_COMPANIES for word in words)
