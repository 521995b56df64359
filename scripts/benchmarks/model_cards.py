"""Renew model_cards/: each card as the library wrote it, and the command that rebuilds its model.

    python -m scripts.benchmarks.unseen_entities --taggers frozen --corpora wnut
    python -m scripts.benchmarks.unseen_entities --taggers fine-tuned --corpora dutch
    python -m scripts.benchmarks.model_cards

The finance model is trained here. The others are the benchmark's, whose result files must be
deleted first if their models are gone.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from scripts.benchmarks.corpora import CORPORA
from scripts.benchmarks.unseen_entities import MODELS, RESULTS
from scripts.experiments.doc_tables import CHECKOUT

CARDS = CHECKOUT / "model_cards"
FROM_BENCHMARK = {"wnut17": ("wnut", "frozen"), "conll2002-nl": ("dutch", "fine-tuned")}
FINANCE = "train finance"


def keep(name: str, model: Path, line: str) -> None:
    card = (model / "README.md").read_text()
    rebuild = f"## Rebuild\n\n```\nhf-crf-ner {line} -o {name}-ner\n```\n"
    (CARDS / f"{name}.md").write_text(f"{card}\n{rebuild}")


def keep_from_benchmark(name: str, corpus: str, run: str) -> None:
    options = json.loads((RESULTS / f"{run}.json").read_text())["options"]
    keep(name, MODELS / run, f"train {CORPORA[corpus].name} {options}")


def main() -> None:
    argparse.ArgumentParser(description=__doc__.splitlines()[0]).parse_args()
    CARDS.mkdir(exist_ok=True)
    if not (model := MODELS / "finance").exists():
        command = [sys.executable, "-m", "hf_crf_ner", *FINANCE.split(), "-o", str(model)]
        subprocess.run(command, check=True)
    keep("finance", model, FINANCE)
    for name, (corpus, tagger) in FROM_BENCHMARK.items():
        keep_from_benchmark(name, corpus, f"{corpus}-{tagger}")


if __name__ == "__main__":
    main()
