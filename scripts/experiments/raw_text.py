"""Measure tagging for docs/evidence/raw-text.md and docs/evidence/letter-case.md.

    python -m scripts.experiments.raw_text DATA_FOLDER [RUN ...]

DATA_FOLDER holds klue/, ncbi-disease/, conll2002/ and wnut17/. Finished runs are kept in
docs/evidence/results/raw-text, so the script resumes.
"""

import argparse
import json
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from unicodedata import normalize

import hf_crf_ner as ner
from scripts.experiments.doc_tables import EVIDENCE, Pages, table, write_pages

Record = dict[str, Any]  # A text, and its `spans` as [start, end, label].

RESULTS = EVIDENCE / "results" / "raw-text"
ENGLISH = "distilbert/distilroberta-base"
MULTILINGUAL = "distilbert/distilbert-base-multilingual-cased"


def klue(data: Path) -> list[list[Record]]:
    """Train, dev and test. Test follows train in the file, and dev follows test."""
    records = []
    for block in (data / "klue" / "klue-ner-v1.1_dev.tsv").read_text("utf-8").split("\n\n"):
        rows = [line.split("\t") for line in block.split("\n") if line and line[:3] != "## "]
        spans: list[list[Any]] = []
        for place, (_, tag) in enumerate(rows):
            if tag.startswith("B-"):
                spans.append([place, place + 1, tag[2:]])
            elif tag.startswith("I-"):
                spans[-1][1] = place + 1
        records.append({"text": "".join(character for character, _ in rows), "spans": spans})
    return [records[:1500], records[2000:2500], records[1500:2000]]


def ncbi(data: Path) -> list[list[Record]]:
    names = (f"NCBI{part}set_corpus.txt" for part in ("train", "develop", "test"))
    return [list(_abstracts(data / "ncbi-disease" / name)) for name in names]


def _abstracts(path: Path) -> Iterator[Record]:
    """With the four classes of mention as one type, as is usual."""
    for block in path.read_text("utf-8").strip().split("\n\n"):
        text = " ".join(re.findall(r"^\d+\|[ta]\|(.*)$", block, re.MULTILINE))
        edges = re.findall(r"^\d+\t(\d+)\t(\d+)\t", block, re.MULTILINE)
        yield {"text": text, "spans": [[int(start), int(end), "Disease"] for start, end in edges]}


def as_examples(records: Sequence[Record]) -> list[ner.Example]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "records.jsonl")
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return ner.read(path)


def f1_of_tag(tagger: ner.Tagger, gold: Sequence[ner.Example]) -> float:
    """Counted here from what `tag_many` returns, with none of the library's scoring."""
    results = tagger.tag_many([example.text for example in gold])
    found = {(row, e.start, e.end, e.label) for row, some in enumerate(results) for e in some}
    wanted = {
        (row, example.offsets[span.start][0], example.offsets[span.end - 1][1], span.label)
        for row, example in enumerate(gold)
        for span in example.spans
    }
    return 2 * len(found & wanted) / (len(found) + len(wanted))


def on_raw_text(corpus: Callable[[Path], Any], data: Path, **options: Any) -> dict[str, Any]:
    train, dev, test = map(as_examples, corpus(data))
    tagger = ner.train(train, dev, context=False, **options)
    return {
        "units": tagger.model.config.units,
        "evaluate": tagger.evaluate(test).to_dict()["strict_f1"],
        "tag": f1_of_tag(tagger, test),
    }


def respelt(examples: Sequence[ner.Example], spell: Callable[[str], str]) -> list[ner.Example]:
    return [ner.Example(map(spell, example.words), example.spans) for example in examples]


def in_each_case(files: Sequence[str], data: Path, **options: Any) -> dict[str, Any]:
    train, dev, test = (ner.read(data / file) for file in files)
    tagger = ner.train(train, dev, context=False, **options)
    as_written = tagger.evaluate(test, train).to_dict()
    figures = {"as written": as_written["strict_f1"], "unseen": as_written["unseen_f1"]}
    for name, spell in ("lower", str.lower), ("upper", str.upper):
        figures[name] = tagger.evaluate(respelt(test, spell)).to_dict()["strict_f1"]
    return figures


def with_accents_apart(data: Path) -> dict[str, Any]:
    tagger = ner.train(data / "conll2002" / "esp.train", encoder=None)
    texts = [" ".join(example.words) for example in ner.read(data / "conll2002" / "esp.testb")]
    apart = [normalize("NFD", text) for text in texts]
    first, second = (
        [[(normalize("NFC", e.text), e.label, e.score) for e in row] for row in tagger.tag_many(t)]
        for t in (texts, apart)
    )
    return {
        "with accents": sum(a != b for a, b in zip(texts, apart, strict=True)),
        "changed": sum(a != b for a, b in zip(first, second, strict=True)),
    }


DUTCH = [f"conll2002/ned.{part}" for part in ("train", "testa", "testb")]
WNUT = [
    f"wnut17/{n}" for n in ("wnut17train.conll", "emerging.dev.conll", "emerging.test.annotated")
]
# Settings are fixed, so that neither side gains from a search of its own.
FROZEN = {"encoder": ENGLISH, "l2": 1.0, "layers": "all", "word_features": False, "plain_fit": True}
RAW_RUNS = {
    "klue-words": (
        "KLUE, word features, held to words",
        partial(on_raw_text, klue, encoder=None, segmentation="words"),
    ),
    "klue-features": ("KLUE, word features", partial(on_raw_text, klue, encoder=None)),
    "klue-frozen": ("KLUE, frozen", partial(on_raw_text, klue, encoder=MULTILINGUAL)),
    "ncbi-features": ("NCBI disease, word features", partial(on_raw_text, ncbi, encoder=None)),
    "ncbi-frozen": ("NCBI disease, frozen", partial(on_raw_text, ncbi, encoder=ENGLISH)),
}
CASE_RUNS = {
    f"{name}{'-all-cases' * copies}": (
        title + ", `all_cases`" * copies,
        partial(in_each_case, files, all_cases=copies, **options),
    )
    for name, title, files, options in (
        (
            "dutch",
            "CoNLL Dutch, word features",
            DUTCH,
            {"encoder": None, "l2": 0.1, "plain_fit": True},
        ),
        ("wnut", "WNUT, frozen", WNUT, FROZEN),
    )
    for copies in (False, True)
}
RUNS = RAW_RUNS | CASE_RUNS | {"accents": ("CoNLL Spanish, word features", with_accents_apart)}


def rows(names: Sequence[str]) -> Iterator[list[str]]:
    for name in names:
        if (path := RESULTS / f"{name}.json").exists():
            values = json.loads(path.read_text()).values()
            shown = (f"{100 * v:.1f}" if isinstance(v, float) else str(v) for v in values)
            yield [RUNS[name][0], *shown]


def pages() -> Pages:
    raw = table(["Tagger", "Units", "`evaluate`", "`tag`"], rows(list(RAW_RUNS)))
    accents = table(["Tagger", "Test sentences with accents", "Changed"], rows(["accents"]))
    header = ["Tagger", "As written", "Its unseen names", "Lower case", "Capitals"]
    return {
        "raw-text.md": {"raw": raw, "accents": accents},
        "letter-case.md": {"case": table(header, rows(list(CASE_RUNS)))},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", nargs="*", default=list(RUNS), help=", ".join(RUNS))
    options = parser.parse_args()
    warnings.simplefilter("ignore", ner.DataWarning)
    RESULTS.mkdir(exist_ok=True)
    for name in options.runs:
        if not (path := RESULTS / f"{name}.json").exists():
            path.write_text(json.dumps(RUNS[name][1](options.data), indent=1) + "\n")
    write_pages(pages())


if __name__ == "__main__":
    main()
