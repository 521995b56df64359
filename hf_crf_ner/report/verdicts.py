"""One verdict for every gold and every predicted span, so that error counts add up."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from hf_crf_ner.core.text.example import Example
from hf_crf_ner.core.text.spans import Span
from hf_crf_ner.scoring.matching import CRITERIA, judged, paired


class Kind(IntEnum):
    """How a span fares against the other side. The page refers to kinds by number."""

    CORRECT = 0
    WRONG_TYPE = 1
    WRONG_BOUNDARY = 2
    MISSED = 3
    SPURIOUS = 4
    NOT_JUDGED = 5

    @property
    def text(self) -> str:
        return self.name.lower().replace("_", " ")


ERRORS = (Kind.MISSED, Kind.SPURIOUS, Kind.WRONG_TYPE, Kind.WRONG_BOUNDARY)


class Verdict(NamedTuple):
    """`rivals` are the spans of the other side that are paired with `span`."""

    span: Span
    kind: Kind
    rivals: Sequence[Span]


class Comparison(NamedTuple):
    """A gold example, and the verdicts on both sides in order of position."""

    example: Example
    gold: list[Verdict]
    predicted: list[Verdict]


def compare(example: Example, predicted: Sequence[Span]) -> Comparison:
    """Judge the ordered spans `predicted` and those of `example` by each other."""
    pairs = paired(example.spans, predicted)
    kept = set(judged(example, predicted))
    return Comparison(
        example,
        gold=_verdicts(example.spans, pairs, Kind.MISSED),
        predicted=[
            verdict if verdict.span in kept else verdict._replace(kind=Kind.NOT_JUDGED)
            for verdict in _verdicts(predicted, ((p, g) for g, p in pairs), Kind.SPURIOUS)
        ],
    )


def _verdicts(
    spans: Sequence[Span], pairs: Iterable[tuple[Span, Span]], when_alone: Kind
) -> list[Verdict]:
    rivals: dict[Span, list[Span]] = {span: [] for span in spans}
    for span, rival in pairs:
        rivals[span].append(rival)
    return [
        Verdict(span, _kind(span, found[0]) if found else when_alone, found)
        for span, found in rivals.items()
    ]


def _kind(span: Span, rival: Span) -> Kind:
    # The rivals of a span are disjoint, so one with the same boundaries is the only one.
    if not CRITERIA["boundary"](span, rival):
        return Kind.WRONG_BOUNDARY
    return Kind.CORRECT if span.label == rival.label else Kind.WRONG_TYPE
