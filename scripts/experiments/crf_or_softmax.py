"""Run `hf-crf-ner compare` on several corpora, for docs/evidence/crf-or-softmax.md.

    python -m scripts.experiments.crf_or_softmax [--data FOLDER] [--corpora NAME ...]

FOLDER is as for scripts/benchmarks/unseen_entities.py. Finished runs stay in build/compare, so the
script resumes.
"""

import argparse
import json
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from math import hypot
from pathlib import Path
from statistics import fmean
from typing import Any

from scripts.benchmarks.corpora import CORPORA, CROSSNER, Corpus
from scripts.experiments.doc_tables import EVIDENCE, filled, table

PAGE, RESULTS = EVIDENCE / "crf-or-softmax.md", EVIDENCE / "results" / "crf-or-softmax"
_SMALL = "--encoder sentence-transformers/all-MiniLM-L6-v2 --learning-rate 2e-4"
OPTIONS = {
    "wnut": "",
    "anem": f"{_SMALL} --epochs 3 --batch-size 8",
    "sec": f"{_SMALL} --epochs 4 --batch-size 8",
    **dict.fromkeys(CROSSNER, f"{_SMALL} --epochs 8 --batch-size 4"),
}
POOLS = {
    "Larger": [key for key in OPTIONS if key not in CROSSNER],
    "100 sentences": list(CROSSNER),
    "All six": list(OPTIONS),
}
_MEASURES = {"all": "All F1", "unseen": "Unseen F1", "tuned": "Tuned F1"}


def run(corpus: Corpus, options: str, data: Path | None, runs: Path) -> None:
    folder = runs / corpus.name
    line = ["compare", *corpus.flags(data), *options.split(), "-o", str(folder)]
    subprocess.run([sys.executable, "-m", "hf_crf_ner", *line], check=True)
    for suffix in ".json", ".png":
        shutil.copyfile(folder / f"results{suffix}", RESULTS / f"{corpus.name}{suffix}")


def _result_file(key: str) -> Path:
    return RESULTS / f"{CORPORA[key].name}.json"


def _spread(scores: dict[str, float]) -> str:
    deviation = "" if scores["sd"] is None else f" ± {100 * scores['sd']:.1f}"
    return f"{100 * scores['mean']:.1f}{deviation}"


def _bold_if_clear(gain: dict[str, float]) -> str:
    text = "{:+z.1f} ({:+z.1f}, {:+z.1f})".format(*(100 * gain[k] for k in ("mean", "low", "high")))
    return f"**{text}**" if gain["low"] > 0 or gain["high"] < 0 else text


def _pooled(gains: Sequence[dict[str, float]]) -> dict[str, float]:
    """Their mean. The corpora are independent, so the widths of their intervals add as squares."""
    mean = fmean(gain["mean"] for gain in gains)
    below, above = (
        hypot(*(gain[end] - gain["mean"] for gain in gains)) / len(gains) for end in ("low", "high")
    )
    return {"mean": mean, "low": mean - below, "high": mean + above}


def _leads_of_crf(results: dict[str, Any]) -> list[dict[str, Any]]:
    return [row for row in results["differences"] if row["arm"].endswith("CRF")]


def _pooled_rows(results: Iterable[dict[str, Any]]) -> Iterator[list[str]]:
    for rows in zip(*map(_leads_of_crf, results), strict=True):
        gains = (_pooled([row[measure] for row in rows]) for measure in _MEASURES)
        yield [rows[0]["arm"], rows[0]["minus"], *map(_bold_if_clear, gains)]


def tables() -> dict[str, str]:
    found = {k: json.loads(path.read_text()) for k in OPTIONS if (path := _result_file(k)).exists()}
    arms, differences = [], []
    for key, results in found.items():
        title = CORPORA[key].title
        for name, arm in results["arms"].items():
            invalid = fmean(arm["invalid_sequences"])
            arms.append([title, name, *(_spread(arm[m]) for m in _MEASURES), f"{invalid:.0f}"])
        for row in _leads_of_crf(results):
            gains = (_bold_if_clear(row[measure]) for measure in _MEASURES)
            differences.append([title, row["arm"], row["minus"], *gains])
    pooled = (
        [title, *row]
        for title, keys in POOLS.items()
        if found.keys() >= set(keys)
        for row in _pooled_rows(found[key] for key in keys)
    )
    return {
        "pooled": table(["Corpora", "Arm", "Minus", *_MEASURES.values()], pooled),
        "arms": table(["Corpus", "Arm", *_MEASURES.values(), "Invalid sequences"], arms),
        "differences": table(["Corpus", "Arm", "Minus", *_MEASURES.values()], differences),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--corpora", nargs="*", choices=OPTIONS, default=OPTIONS)
    parser.add_argument("--runs", type=Path, default=Path("build/compare"))
    arguments = parser.parse_args()
    RESULTS.mkdir(parents=True, exist_ok=True)
    for key in arguments.corpora:
        if not _result_file(key).exists():
            run(CORPORA[key], OPTIONS[key], arguments.data, arguments.runs)
    PAGE.write_text(filled(PAGE, tables()))


if __name__ == "__main__":
    main()
