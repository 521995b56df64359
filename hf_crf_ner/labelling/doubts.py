"""Where a model would label a sentence otherwise, and how much that counts against the labels."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hf_crf_ner.core.decoding.calibration import score_of
from hf_crf_ner.core.decoding.nested import OPENED
from hf_crf_ner.core.decoding.posterior import Posterior
from hf_crf_ner.core.text.arrays import Floats
from hf_crf_ner.core.text.example import Example
from hf_crf_ner.core.text.schemes import OUTSIDE
from hf_crf_ner.core.text.spans import Span
from hf_crf_ner.core.text.tagset import TagSet

_LEAST_SUGGESTED = 0.05
_LEAST_SUPPORT = 1e-12
# There is one way to miss an entity and very many to invent one, so any given invention is rare;
# and a model that doubts an entity has often just never met it. Chosen on planted mistakes.
_RARITY = {"missed": 1.0, "misbounded": 3.0, "mistyped": 30.0, "spurious": 100.0}
_RARITY_OF_TWO_SLIPS = 450.0  # Wrong in both type and bounds, or in how it is divided.


class Belief(NamedTuple):
    """What a model makes of one sentence."""

    marginals: Floats  # (words, tags)
    candidates: Sequence[Span]
    best: Sequence[Span]


class Doubt(NamedTuple):
    """A proposal to put `suggested` in the place of `gold`."""

    kind: str
    gold: Sequence[Span]
    suggested: Sequence[Span]
    odds: float


def beliefs_in(batch: Posterior) -> Iterator[Belief]:
    return map(Belief, batch.tag_marginals(), batch.above(_LEAST_SUGGESTED), batch.best_spans())


def extent(spans: Sequence[Span]) -> range:
    return range(min(span.start for span in spans), max(span.end for span in spans))


def doubts_about(
    sentence: Example, belief: Belief, tagset: TagSet, learnt: Collection[str]
) -> list[Doubt]:
    """The strongest doubts that share no word. `learnt` are the types that the model was shown."""
    weigher = _Weigher(sentence, belief, tagset, learnt)
    proposals = [*map(weigher.removal, sentence.spans), *map(weigher.entry, belief.candidates)]
    kept, taken = [], set(sentence.unknown)
    for doubt in sorted(filter(None, proposals), key=lambda doubt: -doubt.odds):
        words = extent([*doubt.gold, *doubt.suggested])
        if taken.isdisjoint(words):
            kept.append(doubt)
            taken.update(words)
    return kept


class _Weigher:
    """Weighs changes to one sentence. One that is no likelier than the labels gives None."""

    def __init__(
        self, sentence: Example, belief: Belief, tagset: TagSet, learnt: Collection[str]
    ) -> None:
        size = len(sentence.words)
        self._learnt = learnt
        self._gold, self._best = _by_word(sentence.spans), _by_word(belief.best)
        self._support = belief.marginals[np.arange(size), tagset.encode(sentence.spans, size)]
        self._outside = belief.marginals[:, tagset.ids[OUTSIDE]]

    def removal(self, span: Span) -> Doubt | None:
        if span.label not in self._learnt:
            return None
        probability = float(self._outside[span.start : span.end].min())
        return self._weighed("spurious", [span], [], probability, _rarity_of_invention(span))

    def entry(self, span: Span) -> Doubt | None:
        gold = _touched(self._gold, extent([span]))
        if gold == [span]:
            return None
        kind, rarity = _kind_and_rarity(gold, span)
        suggested = sorted([span, *self._other_parts(gold, span)])
        return self._weighed(kind, gold, suggested, score_of(span), rarity)

    def _other_parts(self, gold: Sequence[Span], span: Span) -> Iterator[Span]:
        """What else the model finds inside `gold`, which may be two entities run together."""
        words = extent([*gold, span])
        for other in _touched(self._best, words):
            is_inside = words.start <= other.start and other.end <= words.stop
            if is_inside and (other.end <= span.start or span.end <= other.start):
                yield other

    def _weighed(
        self, kind: str, gold: list[Span], suggested: list[Span], probability: float, rarity: float
    ) -> Doubt | None:
        if all(span.label in self._learnt for span in gold):
            support = float(self._support[extent([*gold, *suggested])].min())
        else:  # The model cannot speak for a type that it never saw, only for its own reading.
            support = 1 - probability
        return _doubt(kind, gold, suggested, probability, support, rarity)


def nested_doubts(
    sentence: Example, gold: Sequence[Span], belief: Belief, learnt: Collection[str]
) -> list[Doubt]:
    """`doubts_about`, by the probabilities of spans, since a word may be in several.

    `gold` is the sentence's entities, scored. None is in two doubts.
    """
    # Below this the model no longer looks inside a span, and any long one is unlikely.
    gold = [replace(span, score=max(score_of(span), OPENED)) for span in gold]
    over_word = defaultdict(list)
    for span in gold:
        for word in extent([span]):
            over_word[word].append(span)
    proposals, absence = [], {span: 1 - score_of(span) for span in gold if span.label in learnt}
    for span in sorted(set(belief.candidates).difference(gold)):
        near = {other for word in extent([span]) for other in over_word[word]}
        rivals, score = sorted(other for other in near if _displaces(span, other)), score_of(span)
        is_judged = rivals and all(other.label in learnt for other in rivals)
        support = min(map(score_of, rivals)) if is_judged else 1 - score
        kind, rarity = _kind_and_rarity(rivals, span)
        proposals.append(_doubt(kind, rivals, [span], score, support, rarity))
        absence |= {other: absence[other] - score for other in rivals if other in absence}
    proposals += [
        _doubt("spurious", [span], [], probability, score_of(span), _rarity_of_invention(span))
        for span, probability in absence.items()
    ]
    kept, taken = [], set[Span]()
    for doubt in sorted(filter(None, proposals), key=lambda doubt: -doubt.odds):
        words = extent([*doubt.gold, *doubt.suggested])
        if taken.isdisjoint(doubt.gold) and sentence.unknown.isdisjoint(words):
            kept.append(doubt)
            taken.update(doubt.gold)
    return kept


def _displaces(span: Span, gold: Span) -> bool:
    """Whether it crosses `gold`, or is a likelier reading of one that the model disbelieves."""
    shared_edges = (span.start == gold.start) + (span.end == gold.end)
    is_variant = shared_edges == 2 or (shared_edges == 1 and span.label == gold.label)
    crosses = (span.start - gold.start) * (span.end - gold.end) > 0
    return crosses or (is_variant and score_of(gold) < min(score_of(span), 0.5))


def _doubt(
    kind: str,
    gold: Sequence[Span],
    suggested: Sequence[Span],
    probability: float,
    support: float,
    rarity: float,
) -> Doubt | None:
    if probability <= support:
        return None
    # Squared, because a label is seldom wrong where the model has no firm reading of its own.
    return Doubt(kind, gold, suggested, probability**2 / max(support, _LEAST_SUPPORT) / rarity)


def _rarity_of_invention(span: Span) -> float:
    return _RARITY["spurious"] * (span.end - span.start) ** 3


def _kind_and_rarity(gold: Sequence[Span], span: Span) -> tuple[str, float]:
    kind = _kind(gold, span)
    is_one_slip = kind != "misbounded" or [s.label for s in gold] == [span.label]
    return kind, _RARITY[kind] if is_one_slip else _RARITY_OF_TWO_SLIPS


def _kind(gold: Sequence[Span], span: Span) -> str:
    if not gold:
        return "missed"
    return (
        "mistyped" if [(s.start, s.end) for s in gold] == [(span.start, span.end)] else "misbounded"
    )


def _by_word(spans: Sequence[Span]) -> dict[int, Span]:
    return {word: span for span in spans for word in range(span.start, span.end)}


def _touched(by_word: dict[int, Span], words: range) -> list[Span]:
    return sorted({by_word[word] for word in words if word in by_word})
