"""Word features against CRFsuite on SEC filings, holding out each training document in turn.

    python -m scripts.benchmarks.sec_documents FOLDER [--test]

FOLDER holds sec-filings/. The benchmark's dev part is sentences of the training documents, so it
has few unseen names; here each fold keeps that dev part, and is scored on a whole new document.
`--test` scores the benchmark's test part instead. Figures are all / unseen F1.
"""

import argparse
import random
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import hf_crf_ner as ner
from scripts.benchmarks.peers import CrfSuite
from scripts.benchmarks.unseen_entities import CORPORA
from scripts.experiments.doc_tables import table

Examples = Sequence[ner.Example]
Counts = NDArray[np.int64]  # (..., all and unseen, correct and gold plus predicted)

PEER, OURS = "CRFsuite", "Word features"
RESAMPLES = 2000


def folds(data: Path) -> list[list[list[ner.Example]]]:
    """Train, dev and the held-out document."""
    with warnings.catch_warnings(action="ignore", category=ner.DataWarning):  # Its tags are IO.
        sentences = ner.read(data / "sec-filings" / "FIN5.txt")
    order = list(sentences)
    random.Random(42).shuffle(order)  # As the corpus does, which then forgets the documents.
    dev, train = order[: len(order) // 5], order[len(order) // 5 :]
    return [
        [[e for e in part if e.doc_id != document] for part in (train, dev)]
        + [[e for e in sentences if e.doc_id == document]]
        for document in dict.fromkeys(e.doc_id for e in sentences)
    ]


def predictions(name: str, train: Examples, dev: Examples, test: Examples) -> Examples:
    if name == PEER:
        with tempfile.TemporaryDirectory() as folder:
            return CrfSuite(train, Path(folder) / "model").predict(test)
    tagger = ner.train(train, dev, encoder=None, context=False, decoder="threshold", progress=False)
    return tagger.predict(test)


def sentence_counts(train: Examples, gold: Examples, predicted: Examples) -> Counts:
    """As `score` counts: a prediction that overlaps a seen name is left out of the unseen ones."""
    names = {tuple(e.words[s.start : s.end]) for e in train for s in e.spans}
    rows = []
    for example, found in zip(gold, predicted, strict=True):
        seen = {s for s in example.spans if tuple(example.words[s.start : s.end]) in names}
        clear = {p for p in found.spans if all(p.end <= s.start or s.end <= p.start for s in seen)}
        pairs = (set(example.spans), set(found.spans)), (set(example.spans) - seen, clear)
        rows.append([(len(a & b), len(a) + len(b)) for a, b in pairs])
    return np.array(rows)


def f1(counts: Counts) -> NDArray[np.float64]:
    return 200 * counts[..., 0] / counts[..., 1]


def row(name: str, counts: Counts, peer: Counts) -> list[str]:
    """Its interval resamples sentences, so it leaves out how much documents differ."""
    draws = np.random.default_rng(0).integers(len(counts), size=(RESAMPLES, len(counts)))
    leads = f1(counts[draws].sum(1)) - f1(peer[draws].sum(1))
    intervals = (
        f"{low:+.1f} to {high:+.1f}" for low, high in np.percentile(leads, [2.5, 97.5], 0).T
    )
    total = counts.sum(0)
    scores = " / ".join(f"{score:.1f}" for score in f1(total))
    return [name, scores, str(total[1, 0]), "" if name == PEER else " / ".join(intervals)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, metavar="FOLDER")
    parser.add_argument("--test", action="store_true")
    arguments = parser.parse_args()
    runs = [CORPORA["sec"].parts(arguments.data)] if arguments.test else folds(arguments.data)
    counts = {
        name: np.concatenate(
            [
                sentence_counts(train, test, predictions(name, train, dev, test))
                for train, dev, test in runs
            ]
        )
        for name in (PEER, OURS)
    }
    header = ["Tagger", "All / unseen F1", "Unseen names found", "Lead over CRFsuite, 95% interval"]
    print(table(header, (row(name, found, counts[PEER]) for name, found in counts.items())))


if __name__ == "__main__":
    main()
