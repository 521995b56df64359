"""Run `hf-crf-ner compare` on three corpora, for docs/crf-or-softmax.md.

    python scripts/crf_or_softmax.py [--data FOLDER] [--corpora NAME ...]

FOLDER is as for unseen_benchmark.py. Finished runs stay in build/compare, so the script resumes.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

from doc_tables import DOCS, filled, table

from hf_crf_ner.report.comparison import _MEASURES, _interval, _spread

PAGE, RESULTS = DOCS / "crf-or-softmax.md", DOCS / "results" / "compare"
_SMALL = "--encoder sentence-transformers/all-MiniLM-L6-v2 --learning-rate 2e-4"
CORPORA = {
    "wnut17": "",
    "anem": f"{_SMALL} --epochs 3 --batch-size 8",
    "sec-filings": f"{_SMALL} --epochs 4 --batch-size 8",
}
TITLES = {"wnut17": "WNUT 2017", "anem": "AnEM", "sec-filings": "SEC filings"}


def run(corpus: str, data: Path | None, runs: Path) -> None:
    local = ["--data-dir", str(data / corpus)] if data else []
    line = ["compare", corpus, *local, *CORPORA[corpus].split(), "-o", str(runs / corpus)]
    subprocess.run([sys.executable, "-m", "hf_crf_ner", *line], check=True)
    for suffix in ".json", ".png":
        shutil.copyfile(runs / corpus / f"results{suffix}", RESULTS / f"{corpus}{suffix}")


def _bold_if_clear(gain: dict[str, float]) -> str:
    text = _interval(gain)
    return f"**{text}**" if gain["low"] > 0 or gain["high"] < 0 else text


def tables() -> dict[str, str]:
    arms, differences = [], []
    for corpus, title in TITLES.items():
        if not (path := RESULTS / f"{corpus}.json").exists():
            continue
        results = json.loads(path.read_text())
        for name, arm in results["arms"].items():
            invalid = sum(arm["invalid_sequences"]) / len(arm["invalid_sequences"])
            arms.append([title, name, *(_spread(arm[m]) for m in _MEASURES), f"{invalid:.0f}"])
        differences += [
            [title, row["arm"], row["minus"], *(_bold_if_clear(row[m]) for m in _MEASURES)]
            for row in results["differences"]
            if row["arm"].endswith("CRF")
        ]
    return {
        "arms": table(["Corpus", "Arm", *_MEASURES.values(), "Invalid sequences"], arms),
        "differences": table(["Corpus", "Arm", "Minus", *_MEASURES.values()], differences),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--corpora", nargs="*", choices=CORPORA, default=CORPORA)
    parser.add_argument("--runs", type=Path, default=Path("build/compare"))
    arguments = parser.parse_args()
    RESULTS.mkdir(parents=True, exist_ok=True)
    for corpus in arguments.corpora:
        if not (RESULTS / f"{corpus}.json").exists():
            run(corpus, arguments.data, arguments.runs)
    PAGE.write_text(filled(PAGE, tables()))


if __name__ == "__main__":
    main()
