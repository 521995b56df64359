"""Run `hf-crf-ner compare` on six corpora, for docs/evidence/crf-or-softmax.md.

    python -m scripts.experiments.crf_or_softmax DATA_FOLDER [--corpora NAME ...] [--parts NAME ...]

DATA_FOLDER is as for scripts/benchmarks/unseen_entities.py. A comparison whose result file
exists is skipped, and an unfinished one goes on from build/, so the script resumes.
"""

import argparse
import json
import random
import runpy
import shutil
from collections.abc import Sequence
from math import hypot
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest.mock import patch

from matplotlib.figure import Figure

import hf_crf_ner as ner
from scripts.benchmarks.corpora import CORPORA, CROSSNER
from scripts.experiments.doc_tables import CHECKOUT, EVIDENCE, Pages, table, write_pages
from scripts.experiments.remembering import remembering_states

RESULTS, WORK = EVIDENCE / "results" / "crf-or-softmax", CHECKOUT / "build" / "crf-or-softmax"
MOST_TRAINING, MOST_DEV = 1000, 400  # Sentences, to spare a CPU.
BASE_SIZE = "FacebookAI/roberta-base"
PARTS = FROZEN, LARGER, FINE_TUNED = "frozen", "base-size", "fine-tuned"
# The smaller numbers of training sentences that are tried too.
SIZES = {
    "wnut": (100, 300),
    "anem": (100, 300),
    "sec": (100, 300),
    **dict.fromkeys(CROSSNER, (25,)),
}
HEADS = "softmax", "constrained softmax", "CRF"

Results = dict[str, Any]  # As in the results.json of `compare`.
Gain = dict[str, float]  # Its mean, and the low and high ends of its interval.


def compare(parts: Sequence[list[ner.Example]], flags: Sequence[str], result: Path) -> None:
    """The command runs in this process, so that it can share the encoder's states."""
    if result.exists():
        return
    (folder := WORK / result.parent.name / result.stem).mkdir(parents=True, exist_ok=True)
    train, dev, test = paths = [f"{folder}/{name}.jsonl" for name in ("train", "dev", "test")]
    for examples, path in zip(parts, paths, strict=True):
        ner.write(examples, path)
    line = ["compare", train, "--dev", dev, "--test", test, *flags, "-o", f"{folder}/out"]
    try:
        with patch("sys.argv", ["hf-crf-ner", *line]):
            runpy.run_module("hf_crf_ner", run_name="__main__")
    except SystemExit as end:
        if end.code:
            raise
    result.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(folder / "out" / "results.json", result)
    shutil.rmtree(folder)


def result_file(part: str, key: str, size: int | None = None) -> Path:
    return RESULTS / part / f"{CORPORA[key].name}{f'-{size}' if size else ''}.json"


def measure(part: str, key: str, data: Path) -> None:
    train, dev, test = CORPORA[key].parts(data)
    frozen, shuffled = ["--only", FROZEN], random.Random(42).sample(train, len(train))
    train = train if len(train) <= MOST_TRAINING else shuffled[:MOST_TRAINING]
    dev = dev if len(dev) <= MOST_DEV else random.Random(42).sample(dev, MOST_DEV)
    if part == FINE_TUNED:
        compare([train, dev, test], ["--only", FINE_TUNED], result_file(part, key))
    elif part == LARGER:
        compare([train, dev, test], [*frozen, "--encoder", BASE_SIZE], result_file(part, key))
    else:
        with remembering_states():
            for size in SIZES[key]:
                compare([shuffled[:size], dev, test], frozen, result_file(part, key, size))
            compare([train, dev, test], frozen, result_file(part, key))


def corpora_of(part: str) -> list[str]:
    return list(CROSSNER if part == LARGER else SIZES)


def read(part: str, key: str, size: int | None = None) -> Results:
    results: Results = json.loads(result_file(part, key, size).read_text())
    return results


def arm(results: Results, head: str) -> str:
    """The name of the arm with that head. A result file is either all frozen or all fine-tuned."""
    return f"{FINE_TUNED if results['seeds'] else FROZEN} {head}"


def f1_of(results: Results, head: str, measure: str = "tuned") -> float:
    return 100 * results["arms"][arm(results, head)][measure]["mean"]


def lead(results: Results, rival: str, measure: str = "tuned") -> Gain:
    """That of the CRF."""
    arms = arm(results, "CRF"), arm(results, rival)
    return next(
        row[measure] for row in results["differences"] if (row["arm"], row["minus"]) == arms
    )


def pooled(gains: Sequence[Gain]) -> Gain:
    """Their mean. The corpora are independent, so the widths of their intervals add as squares."""
    mean = fmean(gain["mean"] for gain in gains)
    below, above = (
        hypot(*(gain[end] - gain["mean"] for gain in gains)) / len(gains) for end in ("low", "high")
    )
    return {"mean": mean, "low": mean - below, "high": mean + above}


def bold_if_clear(gain: Gain) -> str:
    text = "{:+z.1f} ({:+z.1f}, {:+z.1f})".format(*(100 * gain[k] for k in ("mean", "low", "high")))
    return f"**{text}**" if gain["low"] > 0 or gain["high"] < 0 else text


def grouped(part: str) -> dict[str, list[Results]]:
    """For each row of a table, the runs that it is the mean of."""
    runs = {CORPORA[key].title: read(part, key) for key in corpora_of(part)}
    return {title: [run] for title, run in runs.items()} | {"Mean": list(runs.values())}


def scores_table(part: str) -> str:
    def row(title: str, runs: list[Results]) -> list[str]:
        scores = (fmean(f1_of(run, head) for run in runs) for head in HEADS)
        leads = (pooled([lead(run, rival) for run in runs]) for rival in HEADS[:2])
        return [title, *(f"{score:.1f}" for score in scores), *map(bold_if_clear, leads)]

    header = ["Softmax", "Constrained softmax", "CRF", "Lead over softmax", "Lead over constrained"]
    return table(["Corpus", *header], (row(*pair) for pair in grouped(part).items()))


def viterbi_table() -> str:
    frozen, tuned = grouped(FROZEN), grouped(FINE_TUNED)

    def cells(runs: list[Results]) -> list[str]:
        leads = ([lead(run, HEADS[1], measure) for run in runs] for measure in ("all", "unseen"))
        return [bold_if_clear(pooled(gains)) for gains in leads]

    header = ["Frozen", "Frozen, unseen names", "Fine-tuned", "Fine-tuned, unseen names"]
    return table(["Corpus", *header], ([t, *cells(frozen[t]), *cells(tuned[t])] for t in frozen))


def gains_table() -> str:
    """What fine-tuning adds to the CRF."""
    frozen, tuned = grouped(FROZEN), grouped(FINE_TUNED)

    def gain(title: str, measure: str) -> str:
        new, old = (fmean(f1_of(run, "CRF", measure) for run in g[title]) for g in (tuned, frozen))
        return f"{new - old:+z.1f}"

    header = ["Gain in F1", "With the decoder that dev chose", "With Viterbi", "On unseen names"]
    return table(header, ([t, *(gain(t, m) for m in ("tuned", "all", "unseen"))] for t in frozen))


def pages() -> Pages:
    scores = {part: scores_table(part) for part in PARTS}
    return {
        "crf-or-softmax.md": scores | {"viterbi": viterbi_table()},
        "fine-tuning.md": {"gains": gains_table()},
    }


def plot() -> Figure:
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for index, (key, sizes) in enumerate(SIZES.items()):
        runs = [read(FROZEN, key, size) for size in (*sizes, None)]
        gains = [lead(run, HEADS[1]) for run in runs]
        apart = 1.03 ** (index % 3 - 1)  # So that intervals at one size do not cover each other.
        sentences = [apart * run["data"]["train"]["sentences"] for run in runs]
        low, mean, high = ([100 * gain[end] for gain in gains] for end in ("low", "mean", "high"))
        (line,) = axes.plot(sentences, mean, marker="o", label=CORPORA[key].title)
        axes.vlines(sentences, low, high, line.get_color(), alpha=0.4)
    ticks = [25, 100, 300, 1000]
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="Training sentences")
    axes.set_ylabel("Lead of the CRF over constrained softmax, F1")
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--corpora", nargs="*", choices=SIZES, default=SIZES)
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    for part in arguments.parts:
        for key in filter(corpora_of(part).__contains__, arguments.corpora):
            measure(part, key, arguments.data)
    if all(result_file(part, key).exists() for part in PARTS for key in corpora_of(part)):
        write_pages(pages())
        plot().savefig(RESULTS / "lead-by-sentences.png", dpi=110)


if __name__ == "__main__":
    main()
