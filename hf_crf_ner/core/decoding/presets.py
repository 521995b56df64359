"""Entities that the caller fixes in advance, for decoding to keep or to take as hints."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from hf_crf_ner.core.decoding.arrangement import Arrangement
from hf_crf_ner.core.text.arrays import Floats, Mask
from hf_crf_ner.core.text.errors import NerError
from hf_crf_ner.core.text.example import Example
from hf_crf_ner.core.text.spans import Entity, Span
from hf_crf_ner.core.text.tagset import TagSet
from hf_crf_ner.core.text.words import split_words

Triple = tuple[int, int, str]


_HINT = math.log(20)  # A hint multiplies the odds of its type by 20, at each of its words.


def character_presets(
    preset: Iterable[Entity | Triple], text: str, arrangement: Arrangement
) -> list[Span]:
    """Presets as checked spans over the characters of `text`."""
    spans = []
    for item in preset:
        triple = (item.start, item.end, item.label) if isinstance(item, Entity) else item
        span = _as_span(triple, "an Entity or (start, end, label), in characters")
        if span.end > len(text) or not split_words(text[span.start : span.end]):
            raise NerError(f"Preset {item!r} covers no word, or ends beyond the text; mend it.")
        if isinstance(item, Entity) and text[span.start : span.end] != item.text:
            raise NerError(f"Preset {item!r} is not at those offsets in this text; mend them.")
        spans.append(span)
    return list(arrangement.checked(spans, len(text)))


def word_presets(
    preset: Iterable[Span | Triple], length: int, arrangement: Arrangement
) -> list[Span]:
    """Presets as checked spans over `length` words."""
    expected = "a Span or (start, end, label), in words"
    spans = (item if isinstance(item, Span) else _as_span(item, expected) for item in preset)
    return list(arrangement.checked(spans, length))


def _as_span(triple: object, expected: str) -> Span:
    if not isinstance(triple, tuple | list) or len(triple) != 3:
        raise NerError(f"Preset {triple!r} must be {expected}.")
    return Span(*triple)


def check_types(labels: Iterable[str], tagset: TagSet, purpose: str = "a preset") -> None:
    if foreign := sorted(set(labels).difference(tagset.types), key=str):
        raise NerError(
            f"The model has no type {foreign[0]!r} for {purpose}; "
            f"use one of {', '.join(map(repr, tagset.types))}."
        )


def allowed_tags(presets: Sequence[Sequence[Span]], width: int, tagset: TagSet) -> Mask:
    """(rows, `width`, tags): the tags under which each row's presets are exactly entities."""
    allowed = np.ones((len(presets), width + 1, len(tagset)), np.bool_)
    for row, spans in zip(allowed, presets, strict=True):
        for span in spans:
            length = span.end - span.start
            tags = tagset.encode([Span(0, length, span.label)], length)
            row[span.start : span.end] &= np.arange(len(tagset)) == np.array(tags)[:, None]
            row[span.end] &= ~tagset.continues[tags[-1]]
    return allowed[:, :width]


def hint_scores(sentences: Sequence[Example], tagset: TagSet, width: int) -> Floats:
    """(words, `width`), packed: what to add to the emissions, if the sentences' spans are hints."""
    types = np.array(tagset.type_of)
    scores, first = np.zeros((sum(len(s.words) for s in sentences), len(tagset))), 0
    for sentence in sentences:
        for span in sentence.spans:
            scores[first + span.start : first + span.end, types == span.label] = _HINT
        first += len(sentence.words)
    return np.tile(scores, width // len(tagset))  # At any depth.
