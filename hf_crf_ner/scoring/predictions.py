"""Entity scores for the piece-aligned predictions of a `Trainer`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.example import Example
from ..core.schemes import decode
from ..core.tagset import IGNORED
from .scores import Scores, score


def make_compute_metrics(labels: Sequence[str]) -> Callable[[Any], dict[str, float]]:
    """A Trainer's `compute_metrics`, for a model whose tags in id order are `labels`.

    It scores the positions whose label is not -100, from logits or from tag ids.
    """

    def example(ids: Any) -> Example:
        return Example([""] * len(ids), decode([labels[index] for index in ids]))

    def compute_metrics(prediction: Any) -> dict[str, float]:
        predicted, gold = np.asarray(prediction[0]), np.asarray(prediction[1])
        tags = predicted.argmax(-1) if predicted.ndim == 3 else predicted
        kept = gold != IGNORED
        sides = (
            [example(row[k]) for row, k in zip(ids, kept, strict=True)] for ids in (gold, tags)
        )
        return flat_scores(score(next(sides), next(sides)))

    return compute_metrics


def flat_scores(scores: Scores) -> dict[str, float]:
    """The scores that are single numbers, which is all that a Trainer can log."""
    return {key: value for key, value in scores.to_dict().items() if isinstance(value, float)}
