"""What training leaves in a config for the model card."""

import os
from collections.abc import Mapping
from typing import Any

from ..core.config import CrfNerConfig
from ..data.benchmarks.catalog import BENCHMARKS, Benchmark
from ..data.conversion import is_dataset
from ..data.corpora import is_built_in
from ..scoring.scores import Scores

_MEASURES = ("precision", "recall", "f1")


def record(config: CrfNerConfig, section: str, values: Mapping[str, Any]) -> None:
    summary = config.training_summary or {}
    config.training_summary = summary | {section: summary.get(section, {}) | dict(values)}


def record_source(config: CrfNerConfig, data: object, data_dir: str | None = None) -> None:
    """Name the training data, if it is built in or on the Hub. A local path stays private."""
    if benchmark := _benchmark_of(data, data_dir):
        terms = {
            "credit": f"{benchmark.about}, by {benchmark.credit}",
            "licence": benchmark.licence,
        }
        record(config, "data", {"name": benchmark.name, **terms})
    elif isinstance(data, str) and not os.path.lexists(data):
        record(config, "data", {"name": data})


def _benchmark_of(data: Any, data_dir: str | None) -> Benchmark | None:
    """The public corpus that `data` names, or that `load_corpus` made it from."""
    if is_built_in(data, data_dir):
        return BENCHMARKS.get(data)
    split: Any = data.get("train") if isinstance(data, Mapping) else data
    if is_dataset(split) and (benchmark := BENCHMARKS.get(split.info.dataset_name)):
        return benchmark if split.info.citation == benchmark.credit else None
    return None


def record_scores(config: CrfNerConfig, part: str, scores: Scores) -> None:
    """Keep the main scores of the data's `part`. A subset without entities has no score."""
    figures, subsets = scores.to_dict(), scores._breakdown.subsets
    names = ["strict", *(n for n in ("seen", "unseen") if n in subsets and subsets[n].gold)]
    keys = [*(f"{name}_{measure}" for name in names for measure in _MEASURES), "per_type"]
    record(config, "scores", {part: {key: figures[key] for key in keys}})


def record_trainer_scores(config: CrfNerConfig, metrics: Mapping[str, float]) -> None:
    """Keep the strict dev scores among a Trainer's `metrics`, if it computed ours."""
    keys = [f"strict_{measure}" for measure in _MEASURES]
    if all(f"eval_{key}" in metrics for key in keys):
        record(config, "scores", {"dev": {key: metrics[f"eval_{key}"] for key in keys}})
