"""What `Tagger.evaluate` returns."""

from collections.abc import Collection, Sequence
from typing import Any

from hf_crf_ner.core.text.example import Example
from hf_crf_ner.scoring.breakdown import Breakdown, break_down
from hf_crf_ner.scoring.evaluation.changes import Predictions, mended_and_broken
from hf_crf_ner.scoring.evaluation.counts import MOST_BLOCKS, Units, count_ratios, units_of
from hf_crf_ner.scoring.evaluation.resampling import (
    Bootstrap,
    Estimate,
    difference_interval,
    interval,
    mean_of,
)
from hf_crf_ner.scoring.evaluation.summary import Summary, html_summary, text_summary
from hf_crf_ner.scoring.novelty import TrainingMemory
from hf_crf_ner.scoring.scores import Scores

Estimates = dict[str, Estimate]


class Evaluation(Scores):
    """`Scores`, with two attributes of plain JSON that `to_dict()` leaves out.

    `intervals` has the [low, high] of each headline score, at 95%. `against` is None or, given an
    old model, has its `scores`, the `differences` from it, also `per_type`, and the examples that
    were `mended` and `broken`.
    """

    def __init__(
        self,
        _breakdown: Breakdown,
        _units: Units,
        intervals: dict[str, list[float]],
        against: dict[str, Any] | None,
    ) -> None:
        super().__init__(_breakdown)
        self.intervals, self.against = intervals, against
        self._units = _units._replace(blocks=[])

    def __repr__(self) -> str:
        return printed(self)

    def _repr_html_(self) -> str:
        return f"<div>{super()._repr_html_()}{html_summary(self._summary())}</div>"

    def _summary(self) -> Summary:
        return Summary(self._breakdown, self.to_dict(), self.intervals, self._units, self.against)


def printed(result: Evaluation, between: Sequence[str] = ()) -> str:
    """Other tables go `between` the scores and the intervals, so that the verdict comes last."""
    return "\n\n".join([Scores.__repr__(result), *between, text_summary(result._summary())])


def evaluation_of(
    new: Predictions, train: Sequence[Example] | None, old: Predictions | None = None
) -> Evaluation:
    """Score `new`, and compare it with `old`, which read the same data."""
    memory = None if train is None else TrainingMemory(train)
    sides = [new] if old is None else [new, old]
    breakdowns = [break_down(side.gold, side.predicted, memory) for side in sides]
    labels = sorted({label for breakdown in breakdowns for label in breakdown.types})
    units, shared = units_of(new.gold), _shared_types(sides, labels)
    bootstrap = Bootstrap(min(units.size, MOST_BLOCKS))
    nests = any(breakdown.levels for breakdown in breakdowns)

    def estimates(side: Predictions) -> tuple[Estimates, Estimates]:
        ratios = count_ratios(
            side.gold, side.predicted, units, memory, labels, shared, by_level=nests
        )
        headline, types = ({k: bootstrap.estimate(r) for k, r in part.items()} for part in ratios)
        headline["macro_f1"] = mean_of(list(types.values()), ratios.headline["strict_f1"])
        return headline, types

    headline, types = estimates(new)
    scored = Scores(breakdowns[0]).to_dict()
    intervals = {key: list(interval(each)) for key, each in headline.items() if key in scored}
    if old is None:
        return Evaluation(breakdowns[0], units, intervals, None)
    old_headline, old_types = estimates(old)
    mended, broken = mended_and_broken(new, old)
    against = {
        "scores": Scores(breakdowns[1]).to_dict(),
        "differences": _differences(headline, old_headline),
        "per_type": _differences(types, old_types),
        "added_types": sorted(set(new.types) - set(old.types)),
        "dropped_types": sorted(set(old.types) - set(new.types)),
        "mended": mended,
        "broken": broken,
    }
    return Evaluation(breakdowns[0], units, intervals, against)


def _shared_types(sides: Sequence[Predictions], labels: Sequence[str]) -> Collection[str]:
    """Those of `labels` that both models have, if their types differ."""
    first, last = set(sides[0].types), set(sides[-1].types)
    return () if first == last else first.intersection(last, labels)


def _differences(new: Estimates, old: Estimates) -> dict[str, dict[str, Any]]:
    return {
        key: {
            "old": old[key].value,
            "new": new[key].value,
            "difference": new[key].value - old[key].value,
            "interval": list(difference_interval(new[key], old[key])),
        }
        for key in new
    }
