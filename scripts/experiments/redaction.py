"""Measure what `redact` leaks from whole documents, for docs/evidence/redaction.md.

    python -m scripts.experiments.redaction DATA_FOLDER [RUN ...]

DATA_FOLDER holds `conll2002/` and `ncbi-disease/`. A run trains a model into build/models, unless
one is there, and writes RUN.json in docs/evidence/results/redaction. It measures only the parts
that this file lacks, so the script resumes.
"""

import argparse
import json
import random
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import hf_crf_ner as ner
from scripts.experiments.doc_tables import EVIDENCE, filled, table

PAGE = EVIDENCE / "redaction.md"
RESULTS = EVIDENCE / "results" / "redaction"

DUTCH = [f"conll2002/ned.{part}" for part in ("train", "testa", "testb")]
NCBI = [f"ncbi-disease/NCBI{part}set_corpus.txt" for part in ("train", "develop", "test")]


class Run(NamedTuple):
    title: str
    files: Sequence[str]  # Train, dev and test.
    options: dict[str, Any]
    recalls: Sequence[float] = ()  # Tuning is repeated many times, so only for quick models.


RUNS = {
    "dutch-default": Run("Dutch news, default recipe", DUTCH, {"context": False}),
    "dutch-features": Run("Dutch news, word features", DUTCH, {"encoder": None}, (0.95, 0.98)),
    "ncbi-features": Run("NCBI abstracts, word features", NCBI, {"encoder": None}, (0.9, 0.95)),
}
THRESHOLDS = (0.2, 0.1, 0.05, 0.03, 0.02)
ON_DEV = {str(threshold): {"threshold": threshold} for threshold in THRESHOLDS}
BASELINE = "The saved decoder alone"
SPLITS = 10


class Document(NamedTuple):
    examples: list[ner.Example]
    text: str
    entities: list[range]  # Of characters.


def documents(path: Path) -> list[Document]:
    """Raw text as it is. Words are joined by spaces, and their sentences by blank lines."""
    found = []
    for _, group in groupby(ner.read(path), key=lambda e: e.doc_id or id(e)):
        examples, text, entities = list(group), "", []
        for example in examples:
            own, offsets = with_offsets(example)
            for span in example.spans:
                start, end = offsets[span.start][0], offsets[span.end - 1][1]
                entities.append(range(len(text) + start, len(text) + end))
            text += own + "\n\n"
        found.append(Document(examples, text, entities))
    return found


def with_offsets(example: ner.Example) -> tuple[str, Sequence[tuple[int, int]]]:
    if example.text is not None and example.offsets is not None:
        return example.text, example.offsets
    offsets, start = [], 0
    for word in example.words:
        offsets.append((start, start + len(word)))
        start += len(word) + 1
    return " ".join(example.words), offsets


def counts(tagger: ner.Tagger, document: Document, options: dict[str, Any]) -> Counter[str]:
    """An entity leaks if a letter or digit of it stays. Hidden spaces are not counted."""
    text, masked = document.text, tagger.redact(document.text, style="mask", **options)
    hidden = {at for at, old in enumerate(text) if masked[at] != old and not old.isspace()}
    leaks = sum(any(masked[at].isalnum() for at in entity) for entity in document.entities)
    right = hidden.intersection(at for entity in document.entities for at in entity)
    return Counter(
        entities=len(document.entities), leaks=leaks, hidden=len(hidden), right=len(right)
    )


@contextmanager
def encoding_once(tagger: ner.Tagger) -> Iterator[None]:
    """Meanwhile a transformer remembers its outputs, so that further settings cost little."""
    if tagger.model.config.encoder_config is None:
        yield
        return
    forward, outputs = tagger.model.encoder.forward, {}

    def remembered(**inputs: Any) -> Any:
        key = str(inputs["input_ids"].tolist())
        if key not in outputs:
            outputs[key] = forward(**inputs)
        return outputs[key]

    with patch.object(tagger.model.encoder, "forward", remembered):
        yield


def totals(
    tagger: ner.Tagger, gold: Sequence[Document], settings: dict[str, dict[str, Any]]
) -> dict[str, Counter[str]]:
    sums = {name: Counter[str]() for name in settings}
    for document in gold:
        with encoding_once(tagger):
            for name, options in settings.items():
                sums[name].update(counts(tagger, document, options))
    return sums


def settings_on_test(tagger: ner.Tagger) -> dict[str, dict[str, Any]]:
    config = tagger.model.config
    saved = {"decoder": config.decoder, "threshold": config.threshold, "identifiers": False}
    return {
        BASELINE: saved | {"repeats": False},
        "That with repeats": saved,
        "The default without repeats": {"repeats": False},
        "The default": {},
    }


def recall_trial(
    model: Path, dev: Sequence[Document], test: Sequence[Document], wanted: float
) -> dict[str, Any]:
    """Tunes for `wanted` on `dev`, and redacts `test`."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ner.DataWarning)
        tagger = ner.load(model).tune([e for d in dev for e in d.examples], recall=wanted)
    return {
        "threshold": tagger.model.config.redaction_threshold,
        "warned": any("recall" in str(warning.message) for warning in caught),
        **totals(tagger, test, {"default": {}})["default"],
    }


def recall_trials(
    model: Path, dev: Sequence[Document], test: Sequence[Document], wanted: float
) -> list[dict[str, Any]]:
    """The official split first, and then random ones of the same sizes."""
    trials = [recall_trial(model, dev, test, wanted)]
    for seed in range(SPLITS):
        pool = random.Random(seed).sample([*dev, *test], len(dev) + len(test))
        trials.append(recall_trial(model, pool[: len(dev)], pool[len(dev) :], wanted))
    return trials


def measurements(run: Run, data: Path, model: Path) -> dict[str, Callable[[], Any]]:
    train_file, dev_file, test_file = (data / file for file in run.files)
    if not model.exists():
        ner.train(train_file, dev=dev_file, **run.options).save(model)
    tagger, dev, test = ner.load(model), documents(dev_file), documents(test_file)
    on_test = settings_on_test(tagger)
    return {
        "dev": partial(totals, tagger, dev, {BASELINE: on_test[BASELINE]} | ON_DEV),
        "test": partial(totals, tagger, test, on_test),
        **{f"recall {r}": partial(recall_trials, model, dev, test, r) for r in run.recalls},
    }


def recall(sums: dict[str, Any]) -> float:
    return float(1 - sums["leaks"] / sums["entities"])


def precision(sums: dict[str, Any]) -> float:
    return float(sums["right"] / sums["hidden"])


def leak_row(title: str, settings: dict[str, Any]) -> list[str]:
    entities = settings[BASELINE]["entities"]
    cells = (f"{sums['leaks']} / {100 * precision(sums):.1f}" for sums in settings.values())
    return [title, f"{entities:,}", *cells]


def recall_row(title: str, wanted: float, trials: list[dict[str, Any]]) -> list[str]:
    official, *shuffled = trials
    recalls = sorted(map(recall, shuffled))
    return [
        title,
        f"{100 * wanted:g}",
        f"{official['threshold']:g}",
        f"{100 * recall(official):.1f} / {100 * precision(official):.1f}",
        f"{sum(value >= wanted for value in recalls)} of {len(recalls)}",
        f"{100 * recalls[0]:.1f} to {100 * recalls[-1]:.1f}",
        f"{sum(trial['warned'] for trial in trials)} of {len(trials)}",
    ]


def tables() -> dict[str, str]:
    results = [(run, json.loads((RESULTS / f"{n}.json").read_text())) for n, run in RUNS.items()]
    on_splits = ["Recall / precision on test", "Held on random splits", "Recall there", "Warned"]
    return {
        **{
            part: table(
                ["Model", "Entities", *results[0][1][part]],
                (leak_row(run.title, r[part]) for run, r in results),
            )
            for part in ("test", "dev")
        },
        "recalls": table(
            ["Model", "Wanted", "Threshold", *on_splits],
            (recall_row(run.title, w, r[f"recall {w}"]) for run, r in results for w in run.recalls),
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", nargs="*", metavar="RUN", help=", ".join(RUNS))
    parser.add_argument("--models", type=Path, default=Path("build/models"))
    parser.add_argument("--dev-only", action="store_true", help="for choosing a setting")
    arguments = parser.parse_intermixed_args()
    for folder in (RESULTS, arguments.models):
        folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.runs or RUNS:
        path = RESULTS / f"{name}.json"
        result = json.loads(path.read_text()) if path.exists() else {}
        parts = measurements(RUNS[name], arguments.data, arguments.models / name)
        for part in ["dev"] if arguments.dev_only else parts:
            if part not in result:
                result[part] = parts[part]()
                path.write_text(json.dumps(result, indent=1) + "\n")
    if not (arguments.runs or arguments.dev_only):
        PAGE.write_text(filled(PAGE, tables()))


if __name__ == "__main__":
    main()
