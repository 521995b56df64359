"""Measure the ratios of docs/evidence/speed.md, each beside its peer. Use a quiet machine.

    pip install -e ".[benchmark]"
    python -m scripts.experiments.default_options DATA_FOLDER wnut-frozen wnut-finetuned dutch-hash
    python -m scripts.benchmarks.speed DATA_FOLDER [PART ...] [--release CHECKOUT]

DATA_FOLDER holds `wnut17/` and `conll2002/`, and CHECKOUT the last release. Each part replaces
its own entry in docs/evidence/results/speed.json, or in the file given as `--results`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch

import hf_crf_ner as ner
from scripts.experiments.default_options import COMMAND, DUTCH, WNUT, Corpus
from scripts.experiments.doc_tables import EVIDENCE

from .frozen import time_frozen_recipe
from .layer import time_layer, time_step
from .no_download import time_hash_encoder, time_word_features
from .presets import time_presets
from .raw_text import time_raw_text
from .timing import race
from .training import time_epoch, time_finetuning


def time_startup(examples: Sequence[ner.Example]) -> dict[str, float]:
    """Seconds for a new process, on a file of 100 sentences."""
    with tempfile.TemporaryDirectory() as folder:
        ner.write(examples[:100], path := Path(folder, "small.conll"))
        run = partial(subprocess.run, check=True, capture_output=True)
        lines = {"help": ["--help"], "score": ["score", path, path], "inspect": ["inspect", path]}
        works = {name: partial(run, [*COMMAND, *line]) for name, line in lines.items()}
        return {name: round(time, 3) for name, time in race(works, 9).items()}


def parts(data: Path, models: Path, release: Path | None = None) -> dict[str, Callable[[], object]]:
    def read(corpus: Corpus, *splits: str) -> list[list[ner.Example]]:
        return [ner.read(data / corpus.folder / getattr(corpus, split)) for split in splits]

    return {
        # First, as Linux counts the peak memory of a child from that of its parent.
        "frozen": lambda: time_frozen_recipe(data, release),
        "layer": time_layer,
        "step": lambda: time_step(*read(WNUT, "train")),
        "finetuning": lambda: time_finetuning(read(WNUT, "train", "dev", "test")),
        "epoch": lambda: time_epoch(*read(WNUT, "train")),
        "raw-text": lambda: time_raw_text(*read(WNUT, "test"), models),
        "presets": lambda: time_presets(*read(WNUT, "train", "test")),
        "word-features": lambda: time_word_features(*read(DUTCH, "train", "test")),
        "hash": lambda: time_hash_encoder(*read(DUTCH, "train", "dev", "test"), models),
        "startup": lambda: time_startup(*read(WNUT, "test")),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts(Path(), Path())))
    parser.add_argument("--models", type=Path, default=Path("build/models"))
    parser.add_argument("--release", type=Path, metavar="CHECKOUT")
    parser.add_argument("--results", type=Path, default=EVIDENCE / "results" / "speed.json")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_intermixed_args()
    if torch.cuda.is_available():
        sys.exit("These are timings on the CPU; set CUDA_VISIBLE_DEVICES to nothing.")
    torch.set_num_threads(arguments.threads)
    warnings.simplefilter("ignore", ner.DataWarning)
    known = parts(arguments.data, arguments.models, arguments.release)
    path = arguments.results
    for name in arguments.parts or known:
        result = {name: known[name]()}
        print(json.dumps(result), flush=True)
        earlier = json.loads(path.read_text()) if path.exists() else {}
        path.write_text(json.dumps(earlier | result, indent=1) + "\n")


if __name__ == "__main__":
    main()
