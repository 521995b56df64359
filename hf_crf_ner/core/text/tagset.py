"""A model's tags in id order, with the masks that make a tag sequence valid."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from hf_crf_ner.core.text.arrays import Mask
from hf_crf_ner.core.text.errors import NerError
from hf_crf_ner.core.text.limits import check_entity_types
from hf_crf_ner.core.text.schemes import (
    OUTSIDE,
    SCHEMES,
    Tag,
    decode,
    encode,
    parse_tag,
    scheme_of_prefixes,
)
from hf_crf_ner.core.text.spans import Span

IGNORED = -100  # The tag id of a position that is not in the chain, as in transformers.


class TagSet:
    """Tag strings in any order, and what their scheme allows.

    A sequence is valid exactly when its first tag passes `start` (tags,), each step passes
    `transition` (tags, tags) and its last tag passes `end` (tags,). `continues` (tags, tags)
    marks the steps that stay inside one entity. They are arrays, not module buffers, because
    `from_pretrained` leaves unsaved buffers uninitialised.
    """

    def __init__(self, labels: Sequence[str]) -> None:
        tags = _parse(labels)
        self.labels = tuple(map(str, labels))
        self.ids = {label: index for index, label in enumerate(self.labels)}
        self.type_of = tuple(tag.label for tag in tags)  # For each tag. That of `O` is empty.
        self.types = tuple(dict.fromkeys(filter(None, self.type_of)))
        check_entity_types(self.types)
        self.scheme = scheme_of_prefixes({tag.prefix for tag in tags})
        first, inner, last, single = SCHEMES[self.scheme]
        self.start: Mask = np.array([tag.prefix in (OUTSIDE, first, single) for tag in tags])
        self.end: Mask = np.array([tag.prefix in (OUTSIDE, last, single) for tag in tags])
        self.continues: Mask = np.array([[b.continues(a) for b in tags] for a in tags])
        self.transition: Mask = self.continues | np.outer(self.end, self.start)
        # All three in one table, where a last, extra tag stands for a sequence's edge.
        self.forbidden: Mask = ~np.block([[self.transition, self.end[:, None]], [self.start, True]])
        # The tag of a word's later pieces, which the stock pipeline joins to its first.
        self.inner = np.array(
            [self.ids.get(f"{inner}-{tag.label}", index) for index, tag in enumerate(tags)]
        )
        self._check_usable(tags, first, last)

    def __len__(self) -> int:
        return len(self.labels)

    def encode(self, spans: Iterable[Span], length: int) -> list[int]:
        """The tag id of each of `length` words."""
        try:
            return [self.ids[tag] for tag in encode(spans, length, self.scheme)]
        except KeyError as missing:
            raise NerError(
                f"An entity needs the tag {missing}, which the model lacks; its labels must hold "
                f"every {self.scheme.upper()} tag of every type in the data."
            ) from None

    def decode(self, ids: Iterable[int]) -> list[Span]:
        """The spans of any tag ids, by the CoNLL rule."""
        return decode([self.labels[index] for index in ids])

    def decode_packed(self, ids: NDArray[np.int64], bounds: NDArray[np.int64]) -> list[list[Span]]:
        """`decode` for each sequence of `ids` (words,), which `bounds` delimits."""
        joined = np.zeros(len(ids) + 1, np.bool_)  # To the word before.
        joined[1:-1] = self.continues[ids[:-1], ids[1:]]
        joined[bounds] = False
        inside = ids != self.ids[OUTSIDE]
        starts, ends = np.flatnonzero(inside & ~joined[:-1]), np.flatnonzero(inside & ~joined[1:])
        rows = bounds.searchsorted(starts, "right") - 1
        columns = rows, starts - bounds[rows], ends + 1 - bounds[rows], ids[starts]
        spans: list[list[Span]] = [[] for _ in bounds[1:]]
        for row, start, end, tag in zip(*(column.tolist() for column in columns), strict=True):
            spans[row].append(Span(start, end, parse_tag(self.labels[tag]).label))
        return spans

    def violations(self, ids: NDArray[np.int64], lengths: NDArray[np.int64]) -> Mask:
        """Where packed sequences of `ids` (words,) break a mask. Negative ids break none."""
        ends = np.cumsum(lengths)[lengths > 0]
        starts = ends - lengths[lengths > 0]
        known = ids >= 0
        tags = np.where(known, ids, 0)
        broken = ~self.transition[np.roll(tags, 1), tags] & np.roll(known, 1)
        broken[starts] = ~self.start[tags[starts]]
        broken[ends - 1] |= ~self.end[tags[ends - 1]]
        return np.logical_and(broken, known)

    def _check_usable(self, tags: list[Tag], first: str, last: str) -> None:
        for index, tag in enumerate(tags):
            for possible, prefix in ((self.start[index], first), (self.end[index], last)):
                if not possible and f"{prefix}-{tag.label}" not in self.ids:
                    raise NerError(
                        f"No valid sequence can use {self.labels[index]!r}; "
                        f"add {f'{prefix}-{tag.label}'!r} to the labels."
                    )


def _parse(labels: Sequence[str]) -> list[Tag]:
    example = "such as ['O', 'B-ORG', 'I-ORG']"
    if isinstance(labels, str | int) or not all(isinstance(label, str) for label in labels):
        raise NerError(f"`labels` must be a list of tag strings, {example}; got {labels!r}.")
    tags = [parse_tag(label) for label in labels]
    for label, tag in zip(labels, tags, strict=True):
        if label != OUTSIDE and not (tag.prefix and tag.label):
            raise NerError(f"{label!r} is not a BIO, BIOES or BILUO tag; give tags, {example}.")
    if OUTSIDE not in labels:
        raise NerError("The labels lack 'O'; add it, for words outside every entity.")
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise NerError(f"The labels hold {repeated[0]!r} twice; list each tag once.")
    return tags
