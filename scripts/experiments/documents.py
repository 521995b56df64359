"""Measure what the rest of a document adds, on dev data alone, for docs/evidence/documents.md.

    python -m scripts.experiments.documents DATA_FOLDER

DATA_FOLDER is as for scripts/benchmarks/unseen_entities.py. Finished runs are kept in
docs/evidence/results, so the script resumes.
"""

import argparse
import json
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise, product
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
SURE = (0.9, 0.7)  # The scores from which a name is carried to its other mentions.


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


def with_names_carried(predicted: Examples, sure: float) -> Iterator[ner.Example]:
    """Each name that scores `sure` or more is also tagged wherever its document repeats it."""
    for _, group in groupby(predicted, key=lambda example: example.doc_id):
        sentences = list(group)
        found = [(e.words[s.start : s.end], s) for e in sentences for s in e.spans]
        found.sort(key=lambda pair: pair[1].score)  # So that the surest mention gives the type.
        names = {words: span for words, span in found if span.score >= sure}
        for sentence in sentences:
            yield replace(sentence, spans=_with_mentions(sentence, names, sure))


def _with_mentions(
    sentence: ner.Example, names: dict[Sequence[str], ner.Span], sure: float
) -> list[ner.Span]:
    """A mention displaces only the unsure entities that lie inside it."""
    spans, lengths = list(sentence.spans), sorted(set(map(len, names)), reverse=True)
    for length, start in product(lengths, range(len(sentence.words))):
        end = start + length
        if end > len(sentence.words) or not (name := names.get(sentence.words[start:end])):
            continue
        met = [span for span in spans if span.start < end and start < span.end]
        if all(span.score < sure and start <= span.start and span.end <= end for span in met):
            spans = [span for span in spans if span not in met]
            spans.append(replace(name, start=start, end=end))
    return spans


def measure(train: Examples, dev: Examples, options: dict[str, Any]) -> dict[str, float]:
    def f1(predicted: Any, measure: str = "strict_f1") -> float:
        return round(ner.score(dev, list(predicted), train).to_dict()[measure], 4)

    tagger = ner.train(train, dev, progress=False, **options)
    found = tagger.predict(dev)
    lone = tagger.predict(ner.Example(example.words) for example in dev)
    carried = {f"carried {sure}": f1(with_names_carried(found, sure)) for sure in SURE}
    return {"all": f1(found), "unseen": f1(found, "unseen_f1"), "lone": f1(lone)} | carried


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
    carried = [
        [model, str(sure), *changes(scores(model, f"carried {sure}"), scores(model, "all"))]
        for model, sure in product(MODELS, SURE)
    ]
    return {
        "context": table(["Dev", *TITLES.values()], context),
        "carried": table(["Change in dev F1", "Least score", *TITLES.values()], carried),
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
