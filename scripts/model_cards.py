"""Renew model_cards/: each card as the library wrote it, and the command that rebuilds its model.

    python scripts/unseen_benchmark.py --taggers frozen fine-tuned --corpora wnut dutch
    python scripts/model_cards.py

The finance model is trained here. The others are the benchmark's, whose result files must be
deleted first if their models are gone.
"""

import json
import subprocess
import sys
from pathlib import Path

from unseen_benchmark import CORPORA, MODELS, RESULTS

CARDS = Path(__file__).parents[1] / "model_cards"
FROM_BENCHMARK = {"wnut17": ("wnut", "fine-tuned"), "conll2002-nl": ("dutch", "frozen")}
FINANCE = "train finance"


def keep(name: str, model: Path, line: str) -> None:
    card = (model / "README.md").read_text()
    rebuild = f"## Rebuild\n\n```\nhf-crf-ner {line} -o {name}-ner\n```\n"
    (CARDS / f"{name}.md").write_text(f"{card}\n{rebuild}")


def main() -> None:
    CARDS.mkdir(exist_ok=True)
    if not (model := MODELS / "finance").exists():
        command = [sys.executable, "-m", "hf_crf_ner", *FINANCE.split(), "-o", str(model)]
        subprocess.run(command, check=True)
    keep("finance", model, FINANCE)
    for name, (corpus, tagger) in FROM_BENCHMARK.items():
        options = json.loads((RESULTS / f"{corpus}-{tagger}.json").read_text())["options"]
        keep(name, MODELS / f"{corpus}-{tagger}", f"train {CORPORA[corpus].name} {options}")


if __name__ == "__main__":
    main()
