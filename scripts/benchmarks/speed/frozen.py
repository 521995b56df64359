"""The default recipe on WNUT, from the command's start to its end, beside the last release's."""

import json
import tempfile
from contextlib import chdir
from pathlib import Path

from scripts.experiments.default_options import COMMAND, WNUT, timed
from scripts.experiments.doc_tables import CHECKOUT


def measured(checkout: Path, folder: Path) -> dict[str, float]:
    """`python -m` finds the package where it starts. A short first run compiles the kernels."""
    train, dev = (folder.resolve() / name for name in (WNUT.train, WNUT.dev))
    with tempfile.TemporaryDirectory() as models, chdir(checkout):
        timed([*COMMAND, "train", dev, "--dev", dev, "--encoder", "none", "-o", f"{models}/first"])
        cost = timed([*COMMAND, "train", train, "--dev", dev, "-o", f"{models}/timed"])
        summary = json.loads(Path(models, "timed", "config.json").read_text())["training_summary"]
    return cost | {"dev_f1": round(summary["scores"]["dev"]["strict_f1"], 4)}


def time_frozen_recipe(data: Path, release: Path | None) -> dict[str, dict[str, float]]:
    checkouts = {"ours": CHECKOUT} | ({"release": release} if release else {})
    return {name: measured(checkout, data / WNUT.folder) for name, checkout in checkouts.items()}
