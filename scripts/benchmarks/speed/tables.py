"""The tables of the pages on speed, from the times that each processor gave."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from scripts.experiments.doc_tables import EVIDENCE, Pages, table

RESULTS = EVIDENCE / "results" / "speed.json"
Rows = Iterator[list[str]]
RECIPES = {"stock": "Stock", "all_layers": "`--finetune`", "half": "With `--finetune-layers 3`"}


def pages() -> Pages:
    results = json.loads(RESULTS.read_text())

    def of(part: str, rows: Callable[[Any], Rows], *header: str) -> str:
        """Each processor that timed `part` has its rows, and is named in the first of them."""
        lines = (
            ["" if number else processor, *row]
            for processor, parts in results.items()
            if part in parts
            for number, row in enumerate(rows(parts[part]))
        )
        return table(["Processor", *header], lines)

    rivals = "Peer", "Ours, 1 thread", "Ours, 2 threads"
    return {
        "training-speed.md": {
            "frozen": of("frozen", _frozen, "Seconds", "Peak memory"),
            "epoch": of("epoch", _epoch, "Recipe", "Seconds", "Faster by"),
            "finetuning": of(
                "finetuning", _finetuning, "Recipe", "Seconds", "Faster by", "Test F1 over stock"
            ),
            "features": of("word-features", _features_training, *rivals),
        },
        "crf-speed.md": {
            "loss": of("layer", _loss, "Batch", "Ours, ms", "Faster by", "Without Numba"),
            "viterbi": of("layer", _viterbi, "Batch", "Ours, ms", "Faster by"),
            "types": of("layer", _many_types, "Constrained, ms", "Unconstrained, ms", "Faster by"),
            "step": of("step", _step, "CRF, s", "Softmax, s", "Median difference", "Quartiles"),
        },
        "tagging-speed.md": {
            "features": of("word-features", _features_tagging, *rivals, "Our F1 over the peer's"),
            "hash": of("hash", _hash_tagging, *rivals, "Our F1 over the peer's"),
            "presets": of("presets", _presets, "No list", "A `Gazetteer`", "A dictionary"),
            "startup": of("startup", _startup, "`--help`", "`score`", "`inspect`"),
        },
    }


def _frozen(cost: Any) -> Rows:
    yield [str(cost["seconds"]), f"{cost['peak_gb']:.1f} GB"]


def _epoch(seconds: Any) -> Rows:
    for name, title in RECIPES.items():
        yield [title, f"{seconds[name]:.0f}", f"{seconds['stock'] / seconds[name]:.1f}×"]


def _finetuning(runs: Any) -> Rows:
    seconds = {name: run["epoch_seconds"] for name, run in runs.items()}
    for name, row in zip(RECIPES, _epoch(seconds), strict=True):
        lead = _lead(runs[name]["test_f1"], runs["stock"]["test_f1"])
        yield [*row, lead if name == "all_layers" else ""]


def _lead(ours: float, theirs: float) -> str:
    return f"{100 * (ours - theirs):+.1f}" if ours != theirs else ""


def _beside_peer(peer: str, seconds: dict[str, float]) -> list[str]:
    """The peer runs at the best of its batch sizes."""
    best = min(time for name, time in seconds.items() if name.startswith("peer"))
    ours = (seconds[name] for name in ("ours_1", "ours_2"))
    return [f"{peer}: {best:.2f} s", *(f"{time:.2f} s ({best / time:.1f}×)" for time in ours)]


def _features_training(result: Any) -> Rows:
    yield _beside_peer("CRFsuite", result["train"])


def _features_tagging(result: Any) -> Rows:
    f1 = result["f1"]
    yield [*_beside_peer("CRFsuite", result["tag"]), _lead(f1["ours"], f1["peer"])]


def _hash_tagging(result: Any) -> Rows:
    f1 = result["f1"]
    yield [*_beside_peer("spaCy", result["tag"]), _lead(f1["ours"], f1["peer"])]


def _shapes(layer: Any) -> Iterator[tuple[str, dict[str, float]]]:
    return ((name.replace("x", " × "), times) for name, times in layer.items() if "x" in name)


def _loss(layer: Any) -> Rows:
    for shape, times in _shapes(layer):
        ratios = (
            times["peer_loss"] / times["loss"],
            times["torch_peer_loss"] / times["torch_loss"],
        )
        yield [shape, f"{times['loss']:.2f}", *(f"{ratio:.0f}×" for ratio in ratios)]


def _viterbi(layer: Any) -> Rows:
    for shape, times in _shapes(layer):
        yield [shape, f"{times['viterbi']:.2f}", f"{times['peer_viterbi'] / times['viterbi']:.0f}×"]


def _many_types(layer: Any) -> Rows:
    ours, free = (layer["many_types"][name] for name in ("loss", "unconstrained_loss"))
    yield [f"{ours:.0f}", f"{free:.0f}", f"{free / ours:.1f}×"]


def _step(step: Any) -> Rows:
    low, middle, high = (f"{ratio - 1:+.1%}" for ratio in step["ratio_quartiles"])
    yield [f"{step['crf']:.3f}", f"{step['softmax']:.3f}", middle, f"{low} and {high}"]


def _presets(milliseconds: Any) -> Rows:
    yield [f"{milliseconds[name]:.1f} ms" for name in ("none", "gazetteer", "mapping")]


def _startup(seconds: Any) -> Rows:
    yield [f"{seconds[name]:.2f} s" for name in ("help", "score", "inspect")]
