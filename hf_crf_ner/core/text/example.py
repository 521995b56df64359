"""One sentence or document with its entities."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from unicodedata import normalize

from hf_crf_ner.core.text.errors import NerError, check_choice, printable
from hf_crf_ner.core.text.opinions import PREDICTION, Opinion, Ranges, over_offsets
from hf_crf_ner.core.text.schemes import UNKNOWN, encode
from hf_crf_ner.core.text.spans import Entity, Span, are_disjoint, onto_words, outermost

_NOTHING: frozenset[int] = frozenset()
_OR_KEEP_BOTH = ' Or keep both with Example(..., overlaps="keep"), and train with nested=True.'

CONTEXT_WORDS = 200  # As pieces, they nearly always fit in one window.


@dataclass(frozen=True, init=False, slots=True)
class Example:
    """One labelled sentence or text: its words, and the entities among them.

    `place`, `overlaps` and `sources` are ignored when two examples are compared.

    Args:
        words: The words, in order.
        spans: The entities, each as a `Span` of words.
        doc_id: The document that the example belongs to.
        unknown: The positions of words that nobody labelled.
        text: The raw text, if the words were cut from one.
        offsets: The start and end of each word in `text`.
        place: Where the example was read, such as a file and a line.
        overlaps: "keep" allows spans that overlap, in this example and in its copies. A span that
            is given twice is then kept once.
        sources: What each machine said of the example. It is empty if people gave the labels.
    """

    words: tuple[str, ...]
    spans: tuple[Span, ...]
    doc_id: str | None
    unknown: frozenset[int]
    text: str | None
    offsets: tuple[tuple[int, int], ...] | None
    place: str | None = field(default=None, compare=False, repr=False)
    overlaps: str = field(default="error", compare=False, repr=False)
    sources: tuple[Opinion, ...] = field(default=(), compare=False, repr=False)

    def __init__(
        self,
        words: Iterable[str],
        spans: Iterable[Span] = (),
        *,
        doc_id: str | None = None,
        unknown: Iterable[int] = (),
        text: str | None = None,
        offsets: Iterable[tuple[int, int]] | None = None,
        place: str | None = None,
        overlaps: str = "error",
        sources: Iterable[Opinion] = (),
    ) -> None:
        assign = object.__setattr__
        assign(self, "words", _checked_words(words))
        assign(self, "spans", _own_spans(spans, len(self.words), overlaps))
        assign(self, "doc_id", doc_id)
        assign(self, "unknown", frozenset(unknown) or _NOTHING)
        assign(self, "text", text)
        assign(self, "offsets", None if offsets is None else tuple((a, b) for a, b in offsets))
        assign(self, "place", place)
        assign(self, "overlaps", overlaps)
        assign(self, "sources", tuple(sources))
        self._check_unknown()
        self._check_offsets()
        self._check_sources()

    @classmethod
    def from_text(
        cls,
        text: str,
        spans: Iterable[Span | Entity | tuple[int, int, str]] = (),
        *,
        doc_id: str | None = None,
        overlaps: str = "error",
    ) -> "Example":
        """An example from raw text, and entities as `(start, end, label)` in characters.

        The end is exclusive. Spaces at an entity's edges are left out, and an edge inside a word
        splits that word.
        """
        from hf_crf_ner.core.text.words import split_words  # It takes a while to compile.

        if not isinstance(text, str):
            raise NerError(f"from_text takes a string, not a {type(text).__name__}.")
        marks = [character_span(span, text) for span in spans]
        offsets = split_words(text, [edge for mark in marks for edge in (mark.start, mark.end)])
        found = onto_words(marks, offsets)
        if len(found) < len(marks):
            blank = next(mark for mark in marks if not onto_words([mark], offsets))
            raise NerError(f"{blank!r} covers nothing visible; check its offsets.")
        words = [text[start:end] for start, end in offsets]
        return cls(words, found, doc_id=doc_id, text=text, offsets=offsets, overlaps=overlaps)

    def _check_unknown(self) -> None:
        if not self.unknown:
            return
        free = set(range(len(self.words)))
        for span in self.spans:
            free.difference_update(range(span.start, span.end))
        if misplaced := self.unknown - free:
            raise NerError(
                f"Unknown position {min(misplaced)} is inside a span or beyond the "
                f"{len(self.words)} words; list only words that have no label."
            )

    def _check_offsets(self) -> None:
        if self.offsets is None:
            return
        if self.text is None or tuple(self.text[a:b] for a, b in self.offsets) != self.words:
            raise NerError("`offsets` must give the (start, end) of every word in `text`.")

    def _check_sources(self) -> None:
        for opinion in self.sources:
            if not isinstance(opinion, Opinion):
                raise NerError(f"`sources` holds {opinion!r}; it takes those of another example.")
            ends = [span.end for span in (*opinion.spans, *opinion.candidates)]
            if max(max(ends, default=0), max(opinion.unknown, default=-1) + 1) > len(self.words):
                raise NerError(
                    f"The source {opinion.name!r} speaks of more than the {len(self.words)} "
                    "words; when you change the words, give sources=()."
                )


def character_span(given: object, text: Sequence[str]) -> Span:
    """A `Span`, an `Entity` or a `(start, end, label)`, checked against the length of `text`."""
    if isinstance(given, Span | Entity):
        span = Span(given.start, given.end, given.label, given.score)
    elif isinstance(given, tuple | list) and len(given) == 3:
        span = Span(*given)
    else:
        raise NerError(f"{given!r} is not an entity; write it as (start, end, label).")
    if span.end > len(text):
        raise NerError(
            f"{span!r} ends beyond the {len(text):,} characters of the text; "
            "count characters from 0, with the end exclusive."
        )
    return span


def _checked_words(words: Iterable[str]) -> tuple[str, ...]:
    if isinstance(words, str):
        raise NerError("Example takes a list of words, not a string: Example(['Ada', 'left']).")
    checked = tuple(words)
    for position, word in enumerate(checked):
        if not isinstance(word, str):
            raise NerError(f"Word {position} is {word!r}; every word must be a string.")
    return checked


def _own_spans(spans: Iterable[Span], length: int, overlaps: str) -> tuple[Span, ...]:
    if overlaps == "error":
        return checked_spans(spans, length, _OR_KEEP_BOTH)
    check_choice("overlaps", overlaps, ("error", "keep"))
    return tuple(dict.fromkeys(_ordered(spans, length)))


def checked_spans(spans: Iterable[Span], length: int, advice: str = "") -> tuple[Span, ...]:
    """`spans` in order, provided that they are disjoint and lie within `length` words."""
    ordered = _ordered(spans, length)
    for left, right in pairwise(ordered):
        if right.start < left.end:
            raise NerError(f"{left!r} and {right!r} overlap; keep one of them.{advice}")
    return tuple(ordered)


def _ordered(spans: Iterable[Span], length: int) -> list[Span]:
    listed = list(spans)
    for span in listed:
        if not isinstance(span, Span):
            raise NerError(f"{span!r} is not a Span; write it as Span(start, end, label).")
        if span.end > length:
            raise NerError(f"{span!r} ends beyond the {length} words; positions count words.")
    return sorted(listed)


def checked_examples(examples: Iterable[Example], argument: str) -> Sequence[Example]:
    """`examples` as a list, or an error that names `argument` if it is anything else."""
    advice = f"`{argument}` must be a list of Example, such as read(path) returns"
    if isinstance(examples, str | bytes) or not isinstance(examples, Iterable):
        raise NerError(f"{advice}; got {type(examples).__name__}.")
    listed = list(examples)
    for position, example in enumerate(listed):
        if not isinstance(example, Example):
            raise NerError(f"{advice}; item {position} is a {type(example).__name__}.")
    return listed


def placed_name(name: str, example: Example) -> str:
    """`name`, such as `Example 4`, with the example's place if it has one."""
    return printable(f"{name} ({example.place})") if example.place else name


def set_place(example: Example, place: str) -> None:
    """Set `place` without a copy. Only for an example that the caller has just made."""
    object.__setattr__(example, "place", place)


def is_raw(example: Example) -> bool:
    """Whether it is a text with character offsets, rather than only words."""
    return example.offsets is not None and all(example.words)


def character_spans(example: Example) -> list[Span]:
    """The spans of a raw example, over the characters of its text."""
    return over_offsets(example.spans, example.offsets or ())


def name_words(example: Example, span: Span) -> list[str]:
    """The words of a name, alike however its text was cut and its accents were typed."""
    if example.text is None or example.offsets is None:
        return [normalize("NFC", word) for word in example.words[span.start : span.end]]
    from hf_crf_ner.core.text.words import split_words  # It takes a while to compile.

    start, end = example.offsets[span.start][0], example.offsets[span.end - 1][1]
    name = normalize("NFC", example.text[start:end])
    return [name[start:end] for start, end in split_words(name)]


def tags_of(example: Example, scheme: str) -> list[str]:
    """The tags of its outermost spans in `scheme`, with `?` for its unknown words."""
    spans = example.spans if are_disjoint(example.spans) else outermost(example.spans)
    tags = encode(spans, len(example.words), scheme)
    for position in example.unknown:
        tags[position] = UNKNOWN
    return tags


def with_words(
    example: Example,
    words: Iterable[str],
    spans: Iterable[Span],
    unknown: Iterable[int] = (),
    *,
    owners: Ranges | None = None,
) -> Example:
    """The example in other words or units, and so without its raw text.

    `owners` gives, for each new word, the range of old words that it stands for, so that the
    sources follow. It is needed unless each word keeps its position.
    """
    sources = example.sources
    if owners is not None:
        sources = tuple(opinion.onto_words(owners) for opinion in sources)
    return Example(
        words,
        spans,
        doc_id=example.doc_id,
        unknown=unknown,
        place=example.place,
        overlaps=example.overlaps,
        sources=sources,
    )


def sources_by_sentence(
    example: Example, units: Ranges | None, firsts: Sequence[int]
) -> list[tuple[Opinion, ...]]:
    """The `sources` of each sentence, after the example was cut anew.

    `units` has each unit's range of characters for a raw example, and of words for any other; None
    means that the words stayed. `firsts` has the first unit of each sentence.
    """
    if not example.sources or units is None:
        return [example.sources] * len(firsts)
    sources: Iterable[Opinion] = example.sources
    if is_raw(example):
        sources = [opinion.over_offsets(example.offsets or ()) for opinion in sources]
    return list(zip(*(o.onto_words(units).by_sentence(firsts) for o in sources), strict=True))


def as_prediction(example: Example) -> Example:
    """A copy that is marked as a model's output which nobody has reviewed."""
    return replace(example, sources=[Opinion(PREDICTION, PREDICTION, example.spans)])  # type: ignore[arg-type]


def is_prediction(example: Example) -> bool:
    return len(example.sources) == 1 and example.sources[0].kind == PREDICTION


def with_predictions(example: Example, spans: Iterable[Span]) -> Example:
    """The example with `spans`, which may nest, as its entities; no sources or unknowns."""
    # Tagging calls this for every sentence, so what was checked once is not checked again.
    copy, assign = object.__new__(Example), object.__setattr__
    assign(copy, "words", example.words)
    assign(copy, "doc_id", example.doc_id)
    assign(copy, "text", example.text)
    assign(copy, "offsets", example.offsets)
    assign(copy, "place", example.place)
    assign(copy, "spans", _own_spans(spans, len(example.words), "keep") if spans else ())
    assign(copy, "overlaps", example.overlaps if are_disjoint(copy.spans) else "keep")
    assign(copy, "unknown", _NOTHING)
    assign(copy, "sources", ())
    return copy


def documents_in(sentences: Sequence[Example]) -> list[range]:
    """Runs of consecutive sentences of one document. A sentence that has none stands alone."""
    return context_groups(sentences, sys.maxsize)


def context_groups(sentences: Sequence[Example], limit: int) -> list[range]:
    """Runs of consecutive sentences of one document, of at most `limit` words or one sentence."""
    groups: list[range] = []
    document, room = None, 0
    for index, sentence in enumerate(sentences):
        size = len(sentence.words)
        if limit and document is not None and sentence.doc_id == document and size <= room:
            groups[-1] = range(groups[-1].start, index + 1)
            room -= size
        else:
            groups.append(range(index, index + 1))
            document, room = sentence.doc_id, limit - size
    return groups
