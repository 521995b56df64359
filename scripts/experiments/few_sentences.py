"""Measure the default recipe on CrossNER's 100 sentences, for docs/evidence/few-sentences.md.

    python -m scripts.experiments.few_sentences DATA_FOLDER

DATA_FOLDER holds `crossner/`. Finished runs are kept in docs/evidence/results, so the script
resumes.
"""

import argparse
import json
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import hf_crf_ner as ner
from scripts.experiments.doc_tables import EVIDENCE, filled, table
from scripts.experiments.remembering import remembering_states

PAGE, RESULTS = EVIDENCE / "few-sentences.md", EVIDENCE / "results" / "few-sentences.json"
DOMAINS = {"ai": "AI", "literature": "Literature", "music": "Music"}
SMALL, LARGE = "distilbert/distilroberta-base", "FacebookAI/roberta-large"
UNLABELLED = 250  # Sentences.
Measure = Callable[[Path], float]


def on_test(folder: Path, *, with_dev: bool) -> float:
    train, dev, test = (ner.read(folder / f"{part}.txt") for part in ("train", "dev", "test"))
    tagger = ner.train(train, dev if with_dev else None, progress=False)
    return ner.score(test, tagger.predict(test)).to_dict()["strict_f1"]


def on_dev(folder: Path, **options: Any) -> float:
    tagger = ner.train(folder / "train.txt", folder / "dev.txt", progress=False, **options)
    return tagger.model.config.training_summary["scores"]["dev"]["strict_f1"]


def taught(folder: Path, teacher: str) -> float:
    """The default recipe, which also learns from what `teacher` makes of unlabelled sentences."""
    train, dev, test = (ner.read(folder / f"{part}.txt") for part in ("train", "dev", "test"))
    unlabelled = [ner.Example(example.words) for example in test[:UNLABELLED]]
    labelled = ner.label(unlabelled, ner.train(train, encoder=teacher, progress=False))
    student = ner.train(labelled, dev, checked=train, progress=False)
    return student.model.config.training_summary["scores"]["dev"]["strict_f1"]


TESTED: dict[str, Measure] = {
    "The default recipe, with dev": partial(on_test, with_dev=True),
    "The default recipe, without dev": partial(on_test, with_dev=False),
}
CHANGES: dict[str, Measure] = {
    "The default recipe": on_dev,
    "A plain fit": partial(on_dev, plain_fit=True),
    "All layers": partial(on_dev, layers="all"),
    "The last layer": partial(on_dev, layers="last"),
    "BIOES": partial(on_dev, scheme="bioes"),
    "roberta-base": partial(on_dev, encoder="FacebookAI/roberta-base"),
}
TEACHERS: dict[str, Measure] = {
    "Taught by the default encoder": partial(taught, teacher=SMALL),
    "Taught by roberta-large": partial(taught, teacher=LARGE),
}


def tables() -> dict[str, str]:
    results = json.loads(RESULTS.read_text())

    def of(title: str, names: Iterable[str]) -> str:
        rows = [
            [name, *(f"{100 * f1:.1f}" for f1 in (*row.values(), fmean(row.values())))]
            for name in names
            if len(row := results.get(name, {})) == len(DOMAINS)
        ]
        return table([title, *DOMAINS.values(), "Mean"], rows)

    return {
        "test": of("Test F1", TESTED),
        "dev": of("Dev F1", CHANGES),
        "teachers": of("Dev F1", TEACHERS),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    arguments = parser.parse_args()
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for domain in DOMAINS:
        with remembering_states():
            for name, measure in (CHANGES | TESTED | TEACHERS).items():
                if domain not in results.setdefault(name, {}):
                    results[name][domain] = round(measure(arguments.data / "crossner" / domain), 4)
                    RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    PAGE.write_text(filled(PAGE, tables()))


if __name__ == "__main__":
    main()
