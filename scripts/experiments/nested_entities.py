"""Nested against flat models and spaCy on LitBank, for docs/evidence/nested-entities.md.

    python -m scripts.experiments.nested_entities LITBANK_FOLDER MODELS_FOLDER [--only PART ...]

The first folder holds LitBank's brat files, and the second keeps the trained models. Results go to
docs/evidence/results/nested-entities.json, and scores that are there are not measured again.
Speed is measured only with `--only speed`, which needs a quiet machine.
"""

import argparse
import json
import random
import time
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import hf_crf_ner as ner
from scripts.experiments.doc_tables import EVIDENCE, filled, table

PAGE = EVIDENCE / "nested-entities.md"
RESULTS = EVIDENCE / "results" / "nested-entities.json"
RECIPES: dict[str, dict[str, Any]] = {"features": {"encoder": None}, "frozen": {}}
TITLES = {"features": "Word features", "frozen": "Frozen distilroberta-base"}
FIGURES = ("strict_precision", "strict_recall", "strict_f1", "outer_f1", "inner_f1")
SPACY_SECONDS = 600
SPEED_ROUNDS = 3
BINS = 10


class Split(NamedTuple):
    train: list[Path]
    dev: list[Path]
    test: list[Path]


def split_of(folder: Path) -> Split:
    files = sorted(folder.glob("*.ann"))
    random.Random(42).shuffle(files)
    tenth = len(files) // 10
    return Split(files[2 * tenth :], files[:tenth], files[tenth : 2 * tenth])


def whole(files: Sequence[Path]) -> list[ner.Example]:
    return ner.read(files, overlaps="keep")


def trained(recipe: str, split: Split, models: Path, *, nested: bool) -> ner.Tagger:
    """A flat model learns the outer entities. Both choose their settings on all those of dev."""
    folder = models / f"{recipe}-{'nested' if nested else 'flat'}"
    if not folder.exists():
        train = ner.read(split.train, overlaps="keep" if nested else "longest")
        ner.train(train, whole(split.dev), nested=nested, context=False, **RECIPES[recipe]).save(
            folder
        )
    return ner.load(folder)


def figures_of(scores: ner.Scores) -> dict[str, float]:
    return {name: scores.to_dict()[name] for name in FIGURES}


def calibration_error(tagger: ner.Tagger, test: Sequence[ner.Example]) -> float:
    """The gap between the scores of the predictions and their precision, over bins of scores."""
    gaps, count = defaultdict[int, float](float), 0
    for example, entities in zip(test, tagger.tag_many(e.text or "" for e in test), strict=True):
        offsets = example.offsets or ()
        gold = {(offsets[s.start][0], offsets[s.end - 1][1], s.label) for s in example.spans}
        for e in entities:
            gaps[min(int(e.score * BINS), BINS - 1)] += e.score - (
                (e.start, e.end, e.label) in gold
            )
        count += len(entities)
    return sum(map(abs, gaps.values())) / count


def compared(recipe: str, split: Split, models: Path) -> dict[str, Any]:
    flat, nested = (trained(recipe, split, models, nested=flag) for flag in (False, True))
    test = whole(split.test)
    scores = nested.evaluate(test, against=flat)
    against = scores.against or {}
    return {
        "flat": {name: against["scores"][name] for name in FIGURES},
        "nested": figures_of(scores),
        "gain": against["differences"]["strict_f1"],
        "calibration_error": calibration_error(nested, test),
    }


def span_categorizer(split: Split) -> dict[str, Any]:
    from scripts.benchmarks.span_categorizer import LONGEST, SpanCategorizer

    model, test = (
        SpanCategorizer(whole(split.train), whole(split.dev), SPACY_SECONDS),
        whole(split.test),
    )
    lengths = [span.end - span.start for example in test for span in example.spans]
    return figures_of(ner.score(test, model.predict(test))) | {
        "dev_curve": model.dev_curve,
        "threshold": model.threshold,
        "in_reach": sum(length <= LONGEST for length in lengths) / len(lengths),
    }


def speeds(recipe: str, split: Split, models: Path) -> dict[str, float]:
    """Words a second on the test texts. The two models take turns at each text."""
    taggers = {"flat": False, "nested": True}
    loaded = {name: trained(recipe, split, models, nested=flag) for name, flag in taggers.items()}
    texts, seconds = [e.text or "" for e in whole(split.test)], defaultdict(list)
    for turn in range(SPEED_ROUNDS):
        for index, text in enumerate(texts):
            for name in sorted(loaded, reverse=bool((turn + index) % 2)):
                start = time.perf_counter()
                loaded[name].tag(text)
                seconds[name, index].append(time.perf_counter() - start)
    words = sum(len(text.split()) for text in texts)
    return {n: words / sum(median(seconds[n, i]) for i in range(len(texts))) for n in loaded}


def gain_row(title: str, result: dict[str, Any]) -> list[str]:
    gain, (low, high) = result["gain"]["difference"], result["gain"]["interval"]
    interval = f"{100 * low:+.1f} to {100 * high:+.1f}"
    return [title, f"{100 * gain:+.1f}", interval, f"{result['calibration_error']:.3f}"]


def tables() -> dict[str, str]:
    results = json.loads(RESULTS.read_text())
    rows = {
        f"{title}, {kind}": results[recipe][kind]
        for recipe, title in TITLES.items()
        if recipe in results
        for kind in ("flat", "nested")
    } | ({"spaCy's span categorizer": results["spacy"]} if "spacy" in results else {})
    header = ["Model", "Precision", "Recall", "F1", "Outer F1", "Inner F1"]
    points = (
        [title, *(f"{100 * row[name]:.1f}" for name in FIGURES)] for title, row in rows.items()
    )
    gains = (gain_row(title, results[name]) for name, title in TITLES.items() if name in results)
    found = {
        "scores": table(header, points),
        "gains": table(["Nested", "F1 over flat", "95% interval", "Calibration error"], gains),
    }
    if speed := results.get("speed"):
        timed = (
            [
                TITLES[r],
                f"{s['flat']:,.0f}",
                f"{s['nested']:,.0f}",
                f"{s['flat'] / s['nested'] - 1:+.0%}",
            ]
            for r, s in speed.items()
        )
        found["speed"] = table(["Words a second", "Flat", "Nested", "Time"], timed)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("litbank", type=Path)
    parser.add_argument("models", type=Path)
    parts = [*RECIPES, "spacy"]
    parser.add_argument("--only", nargs="+", choices=[*parts, "speed"], default=parts)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ner.DataWarning)
    split, models = split_of(arguments.litbank), arguments.models
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for part in arguments.only:
        if part == "speed":
            results[part] = {recipe: speeds(recipe, split, models) for recipe in RECIPES}
        elif part not in results:
            results[part] = (
                span_categorizer(split) if part == "spacy" else compared(part, split, models)
            )
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    PAGE.write_text(filled(PAGE, tables()))


if __name__ == "__main__":
    main()
