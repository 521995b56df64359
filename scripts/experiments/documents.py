"""Measure what the rest of a document adds, on dev data alone, for docs/evidence/documents.md.

    python -m scripts.experiments.documents DATA_FOLDER

DATA_FOLDER is as for scripts/benchmarks/unseen_entities.py. Finished runs are kept in
docs/evidence/results, so the script resumes.
"""

import argparse
import json
import warnings
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import hf_crf_ner as ner
from scripts.benchmarks.corpora import CORPORA
from scripts.experiments.doc_tables import EVIDENCE, filled, table
from scripts.experiments.remembering import remembering_states
from scripts.experiments.unseen_names import Examples, read_corpus

PAGE, RESULTS = EVIDENCE / "documents.md", EVIDENCE / "results" / "documents.json"
TITLES = {"anem": "AnEM", "ncbi": "NCBI disease", "sec-filings": "SEC", "conll2002-nl": "Dutch"}
ABSTRACTS = 200  # Of NCBI's training part.
FEATURES, ALONE, CONTEXT = "Word features", "Frozen encoder", "Frozen encoder with context"
# The default penalties, with which `train` too decides on context.
MODELS: dict[str, dict[str, Any]] = {
    FEATURES: {"encoder": None, "l2": 1.0},
    ALONE: {"context": False, "l2": 1.0, "word_l2": 5.0},
    CONTEXT: {"context": True, "l2": 1.0, "word_l2": 5.0},
}


def train_and_dev(corpus: str, data: Path) -> tuple[Examples, Examples]:
    if corpus != "ncbi":
        return read_corpus(corpus, data)
    train, dev, _ = CORPORA["ncbi"].parts(data)
    return list(as_sentences(train[:ABSTRACTS])), list(as_sentences(dev))


def as_sentences(documents: Examples) -> Iterator[ner.Example]:
    """A sentence ends at a full stop that is no part of an entity."""
    for number, document in enumerate(documents):
        words, spans = document.words, document.spans
        inside = {place for span in spans for place in range(span.start, span.end)}
        ends = {
            place + 1 for place, word in enumerate(words) if word == "." and place not in inside
        }
        for start, end in pairwise(sorted({0, *ends, len(words)})):
            own = (s for s in spans if start <= s.start < end)
            moved = [ner.Span(s.start - start, s.end - start, s.label) for s in own]
            yield ner.Example(words[start:end], moved, doc_id=str(number))


def measure(train: Examples, dev: Examples, options: dict[str, Any]) -> dict[str, float]:
    def scores(given: Examples, *, carries_names: bool) -> dict[str, Any]:
        tagger.model.config.carries_names = carries_names
        return ner.score(dev, tagger.tune(dev).predict(given), train).to_dict()

    tagger = ner.train(train, dev, progress=False, **options)
    plain, carried = scores(dev, carries_names=False), scores(dev, carries_names=True)
    lone = scores([ner.Example(example.words) for example in dev], carries_names=False)
    figures = {
        "all": plain["strict_f1"],
        "unseen": plain["unseen_f1"],
        "lone": lone["strict_f1"],
        "carried": carried["strict_f1"],
        "carried unseen": carried["unseen_f1"],
    }
    return {name: round(f1, 4) for name, f1 in figures.items()}


def tables() -> dict[str, str]:
    results = json.loads(RESULTS.read_text())

    def scores(model: str, measure: str) -> list[float]:
        return [100 * results[corpus][model][measure] for corpus in TITLES]

    def changes(new: list[float], old: list[float]) -> list[str]:
        return [f"{a - b:+z.1f}" for a, b in zip(new, old, strict=True)]

    context = [
        ["F1 without context", *(f"{f1:.1f}" for f1 in scores(ALONE, "all"))],
        ["Change with context", *changes(scores(CONTEXT, "all"), scores(ALONE, "all"))],
        ["The same on unseen names", *changes(scores(CONTEXT, "unseen"), scores(ALONE, "unseen"))],
        ["The same on lone sentences", *changes(scores(CONTEXT, "lone"), scores(ALONE, "lone"))],
    ]

    def gains(model: str) -> Iterator[str]:
        on_all = changes(scores(model, "carried"), scores(model, "all"))
        on_unseen = changes(scores(model, "carried unseen"), scores(model, "unseen"))
        return map(" / ".join, zip(on_all, on_unseen, strict=True))

    carried = [[model, *gains(model)] for model in MODELS]
    return {
        "context": table(["Dev", *TITLES.values()], context),
        "carried": table(["Change in all / unseen F1", *TITLES.values()], carried),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ner.DataWarning)
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for corpus in TITLES:
        if corpus not in results:
            parts = train_and_dev(corpus, arguments.data)
            with remembering_states():
                results[corpus] = {name: measure(*parts, given) for name, given in MODELS.items()}
            RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    PAGE.write_text(filled(PAGE, tables()))


if __name__ == "__main__":
    main()
