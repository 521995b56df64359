"""Measure what helps unseen names, on dev data alone, for docs/evidence/unseen-names.md.

    python -m scripts.experiments.unseen_names DATA_FOLDER [--corpora NAME ...] [--taggers NAME ...]

DATA_FOLDER is as for scripts/benchmarks/unseen_entities.py. Finished runs are kept in
docs/evidence/results/unseen-names, so the script resumes.
"""

import argparse
import json
import random
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate, product
from pathlib import Path
from statistics import fmean
from typing import Any

import hf_crf_ner as ner
from scripts.experiments.doc_tables import EVIDENCE, filled, table

Examples = Sequence[ner.Example]

PAGE, RESULTS = EVIDENCE / "unseen-names.md", EVIDENCE / "results" / "unseen-names"
SEEDS = (1, 2, 3)
CORPORA = {"wnut17": "WNUT", "anem": "AnEM", "sec-filings": "SEC", "conll2002-nl": "Dutch"}
METHODS = ("name dropout", "mention replacement", "case augmentation")
ENGLISH, MULTILINGUAL = (
    "distilbert/distilroberta-base",
    "distilbert/distilbert-base-multilingual-cased",
)
# Settings are fixed, so that no method gains from a search of its own.
TAGGERS: dict[str, dict[str, Any]] = {
    "features": {"encoder": None, "l2": 0.1, "context": False, "plain_fit": True},
    "frozen": {
        "encoder": ENGLISH,
        "l2": 1.0,
        "layers": "all",
        "context": False,
        "word_features": False,
        "plain_fit": True,
    },
}


def read_corpus(name: str, data: Path) -> tuple[Examples, Examples]:
    """Train and dev, with no document in both: a shuffled dev set has too few unseen names."""
    if name == "wnut17":
        files = "wnut17train.conll", "emerging.dev.conll"
        return ner.read(data / name / files[0]), ner.read(data / name / files[1])
    if name == "conll2002-nl":
        train, dev = (ner.read(data / "conll2002" / file) for file in ("ned.train", "ned.testa"))
        return cut_between_documents(train, 0.3)[0], dev
    if name == "anem":
        return cut_between_documents(_anem_documents(data / name / "AnEM.train"), 0.7)
    return cut_between_documents(ner.read(data / name / "FIN5.txt"), 0.4)


def cut_between_documents(examples: Examples, share: float) -> tuple[Examples, Examples]:
    """In two, at the first start of a document from `share` of the way on."""
    place = int(share * len(examples))
    while examples[place].doc_id == examples[place - 1].doc_id:
        place += 1
    return examples[:place], examples[place:]


def _anem_documents(path: Path) -> Examples:
    """The file marks no documents, but its character offsets start again in each."""
    offsets = [int(block.split("\t")[1]) for block in path.read_text().strip().split("\n\n")]
    numbers = accumulate(offset == 0 for offset in offsets)
    pairs = zip(ner.read(path), numbers, strict=True)
    return [ner.Example(e.words, e.spans, doc_id=str(number)) for e, number in pairs]


def with_mentions_replaced(train: Examples, coin: random.Random) -> Examples:
    """Adds a copy of each sentence that has entities, with other names of their types."""
    names = defaultdict(dict)
    for example in train:
        for span in example.spans:
            names[span.label][example.words[span.start : span.end]] = None
    choices, copies = {label: list(found) for label, found in names.items()}, []
    for example in filter(lambda example: example.spans, train):
        words, spans, done = [], [], 0
        for span in example.spans:
            words += example.words[done : span.start]
            name = coin.choice(choices[span.label])
            spans.append(ner.Span(len(words), len(words) + len(name), span.label))
            words += name
            done = span.end
        copies.append(ner.Example([*words, *example.words[done:]], spans))
    return [*train, *copies]


def with_case_changed(train: Examples, coin: random.Random) -> Examples:
    """Adds copies of a random 30% of the sentences: two in lower case for each in upper."""
    chosen = coin.sample(train, int(0.3 * len(train)))
    changes = coin.choices([str.lower, str.upper], [2, 1], k=len(chosen))
    copies = (ner.Example(map(f, e.words), e.spans) for e, f in zip(chosen, changes, strict=True))
    return [*train, *copies]


AUGMENTATIONS: dict[str, Callable[[Examples, random.Random], Examples]] = {
    "mention replacement": with_mentions_replaced,
    "case augmentation": with_case_changed,
}


def runs() -> list[tuple[str, int]]:
    """Methods with their seeds. A convex fit needs several only if the method draws at random."""
    return [("none", SEEDS[0]), *product(METHODS, SEEDS)]


def measure(
    train: Examples, dev: Examples, options: dict[str, Any], method: str, seed: int
) -> dict[str, float]:
    shown = train
    if method in AUGMENTATIONS:
        shown = AUGMENTATIONS[method](train, random.Random(seed))
    elif method == "name dropout":
        options = options | {"name_dropout": 0.2}
    # With a threshold of its own, no method gains from merely predicting more entities.
    tagger = ner.train(shown, dev, decoder="threshold", seed=seed, progress=False, **options)
    scores = ner.score(dev, tagger.predict(dev), train).to_dict()
    figures = {"all": scores["strict_f1"], "unseen": scores["unseen_f1"]}
    return {name: round(figure, 4) for name, figure in figures.items()}


def study(corpus: str, tagger: str, data: Path) -> None:
    path, options = RESULTS / f"{corpus}-{tagger}.json", TAGGERS[tagger]
    if corpus == "conll2002-nl" and tagger == "frozen":
        options = options | {"encoder": MULTILINGUAL}
    results = json.loads(path.read_text()) if path.exists() else {}
    train, dev = read_corpus(corpus, data)
    for method, seed in runs():
        if str(seed) not in results.setdefault(method, {}):
            results[method][str(seed)] = scores = measure(train, dev, options, method, seed)
            print(corpus, tagger, method, seed, scores, flush=True)
            path.write_text(json.dumps(results) + "\n")


def _cell(corpus: str, tagger: str, method: str, measure: str) -> str:
    """The baseline's F1, or a method's change from it: the mean, and the range over seeds."""
    path = RESULTS / f"{corpus}-{tagger}.json"
    results = json.loads(path.read_text()) if path.exists() else {}
    if not results.get(method):
        return ""
    plain, sign, origin = results["none"].values(), "", 0.0
    if method != "none":
        sign, origin = "+", fmean(run[measure] for run in plain)
    points = [100 * (run[measure] - origin) for run in results[method].values()]
    mean, low, high = (f"{figure(points):{sign}z.1f}" for figure in (fmean, min, max))
    return f"{mean} ({low} to {high})" if len(points) > 1 else mean


def tables() -> dict[str, str]:
    def of(measure: str) -> str:
        rows = [
            [tagger, method, *(_cell(corpus, tagger, method, measure) for corpus in CORPORA)]
            for tagger, method in product(TAGGERS, ["none", *METHODS])
        ]
        return table(["Tagger", "Method", *CORPORA.values()], rows)

    return {"unseen": of("unseen"), "all": of("all")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--corpora", nargs="*", choices=CORPORA, default=CORPORA)
    parser.add_argument("--taggers", nargs="*", choices=TAGGERS, default=TAGGERS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ner.DataWarning)
    RESULTS.mkdir(parents=True, exist_ok=True)
    for tagger in arguments.taggers:
        for corpus in arguments.corpora:
            study(corpus, tagger, arguments.data)
    PAGE.write_text(filled(PAGE, tables()))


if __name__ == "__main__":
    main()
