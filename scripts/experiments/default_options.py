"""Measure the default options, calibration and missing labels, through the command line.

    python -m scripts.experiments.default_options DATA_FOLDER [RUN ...]

DATA_FOLDER holds `wnut17/` and `conll2002/`. Each run writes RUN.json in
docs/evidence/results/default-options and a model in build/models, and is skipped if both exist, so
the script resumes. It writes the tables of three pages in docs/evidence.
"""

import argparse
import json
import random
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import hf_crf_ner as ner
from scripts.experiments.doc_tables import EVIDENCE, Pages, table, write_pages

COMMAND = [sys.executable, "-m", "hf_crf_ner"]
RESULTS = EVIDENCE / "results" / "default-options"
MULTILINGUAL = "distilbert/distilbert-base-multilingual-cased"


@dataclass(frozen=True)
class Corpus:
    folder: str
    train: str
    dev: str
    test: str


@dataclass(frozen=True)
class Run:
    corpus: Corpus
    options: str = ""
    dev_only: bool = False  # Runs that inform a default never see the test file.
    hide: tuple[str, int] | None = None  # What half of the entities become, and the seed.


WNUT = Corpus("wnut17", "wnut17train.conll", "emerging.dev.conll", "emerging.test.annotated")
DUTCH = Corpus("conll2002", "ned.train", "ned.testa", "ned.testb")
FEATURES = "--encoder none --no-context"
SEEDS = (1, 2, 3)
OTHER_ENCODERS = {  # With their numbers of layers.
    "distilbert/distilbert-base-cased": 6,
    "FacebookAI/roberta-base": 12,
    "answerdotai/ModernBERT-base": 22,
}
TITLES = {
    "wnut-frozen": "WNUT 2017, default options",
    "wnut-finetuned": "WNUT 2017, `--finetune`",
    "dutch-frozen": "CoNLL Dutch, `--no-context`",
}
RUNS = {
    "wnut-frozen": Run(WNUT),
    "wnut-finetuned": Run(WNUT, "--finetune"),
    "dutch-frozen": Run(DUTCH, f"--encoder {MULTILINGUAL} --no-context"),
    "dutch-features": Run(DUTCH, FEATURES),
    "dutch-hash": Run(DUTCH, "--encoder hash --no-context"),
    **{
        f"dutch-half-{reading}-{seed}": Run(DUTCH, FEATURES, hide=(reading, seed))
        for seed in SEEDS
        for reading in ("unknown", "outside")
    },
    **{
        f"encoder-{name.split('/')[1]}": Run(WNUT, f"--encoder {name}", dev_only=True)
        for name in OTHER_ENCODERS
    },
}


def hide_half(examples: list[ner.Example], reading: str, seed: int) -> list[ner.Example]:
    """Each entity, with probability one half, loses its tags to `?` or to `O`."""
    coin, changed = random.Random(seed), []
    for example in examples:
        hidden = [span for span in example.spans if coin.random() < 0.5]
        words = [word for span in hidden for word in range(span.start, span.end)]
        kept = set(example.spans).difference(hidden)
        changed.append(ner.Example(example.words, kept, unknown=words * (reading == "unknown")))
    return changed


def evaluate(model: Path, gold: Path, train: Path, *options: str) -> dict[str, float]:
    command = [*COMMAND, "evaluate", model, gold, "--train", train, "--json", *options]
    figures = json.loads(subprocess.check_output(command))
    wanted = ("strict_", "unseen_f1", "calibration_error", "forecast_f1")
    return {k: round(v, 4) for k, v in figures.items() if any(part in k for part in wanted)}


def measure(run: Run, data: Path, model: Path) -> dict[str, Any]:
    corpus = run.corpus
    train, dev, test = (data / corpus.folder / f for f in (corpus.train, corpus.dev, corpus.test))
    learnt_from = train
    if run.hide:
        learnt_from = model.with_suffix(".conll")
        ner.write(hide_half(ner.read(train), *run.hide), learnt_from)
    line = ["train", learnt_from, "--dev", dev, "-o", model, *run.options.split()]
    subprocess.run([*COMMAND, *line], check=True)
    config = json.loads((model / "config.json").read_text())
    chosen = {key: config[key] for key in ("layers", "decoder", "threshold", "calibration")}
    result = {"options": run.options, **chosen, **config["training_summary"]["settings"]}
    result["dev"] = evaluate(model, dev, train)
    if not run.dev_only:
        result["test"] = evaluate(model, test, train)
        result["test_viterbi"] = evaluate(model, test, train, "--decoder", "viterbi")
    if not (run.dev_only or run.hide):
        result["test_f1_decoder"] = evaluate(model, test, train, "--decoder", "f1")
    return result


def result_of(run: str) -> dict[str, Any]:
    return json.loads((RESULTS / f"{run}.json").read_text())


def points(run: str, part: str, figure: str = "strict_f1") -> str:
    return f"{100 * result_of(run)[part][figure]:.1f}"


def decoders_row(run: str) -> list[str]:
    threshold = result_of(run)["threshold"]
    scores = (points(run, part) for part in ("test", "test_viterbi", "test_f1_decoder"))
    return [TITLES[run], f"Threshold {threshold}" if threshold else "Viterbi", *scores]


def calibration_row(run: str) -> list[str]:
    test = result_of(run)["test"]
    errors = (
        f"{test[f'uncalibrated_{name}']:.3f} → {test[name]:.3f}"
        for name in ("calibration_error", "unseen_calibration_error")
    )
    forecasts = test["uncalibrated_forecast_f1"], test["forecast_f1"]
    misses = " → ".join(f"{100 * (forecast - test['strict_f1']):+.1f}" for forecast in forecasts)
    return [TITLES[run], *errors, misses]


def missing_labels_table() -> str:
    def over_draws(reading: str, part: str) -> str:
        runs = (result_of(f"dutch-half-{reading}-{seed}") for seed in SEEDS)
        f1s = [100 * run[part]["strict_f1"] for run in runs]
        return f"{fmean(f1s):.1f} ({min(f1s):.1f} to {max(f1s):.1f})"

    parts = "test_viterbi", "test"
    rows = [["No label is missing", *(points("dutch-features", part) for part in parts)]]
    for reading, title in ("unknown", "Half are tagged `?`"), ("outside", "Half are tagged `O`"):
        rows.append([title, *(over_draws(reading, part) for part in parts)])
    return table(["Training entities", "Viterbi", "The decoder that dev chose"], rows)


def pages() -> Pages:
    encoders = [["distilbert/distilroberta-base", "6", points("wnut-frozen", "dev")]]
    for name, layers in OTHER_ENCODERS.items():
        encoders.append([name, str(layers), points(f"encoder-{name.split('/')[1]}", "dev")])
    decoders = ["Model", "Saved decoder", "Test F1", "With Viterbi", "With the `f1` decoder"]
    errors = ["Model", "Calibration error", "On unseen names", "Forecast F1 minus real F1"]
    return {
        "default-options.md": {
            "decoders": table(decoders, map(decoders_row, TITLES)),
            "encoders": table(["Encoder", "Layers", "Dev F1"], encoders),
        },
        "calibration.md": {"calibration": table(errors, map(calibration_row, TITLES))},
        "missing-labels.md": {"missing": missing_labels_table()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", nargs="*", metavar="RUN", help=", ".join(RUNS))
    parser.add_argument("--models", type=Path, default=Path("build/models"))
    arguments = parser.parse_intermixed_args()
    for folder in (RESULTS, arguments.models):
        folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.runs or RUNS:
        path, model = RESULTS / f"{name}.json", arguments.models / name
        if not (path.exists() and model.exists()):
            result = measure(RUNS[name], arguments.data, model)
            path.write_text(json.dumps(result, indent=1) + "\n")
    write_pages(pages())


if __name__ == "__main__":
    main()
