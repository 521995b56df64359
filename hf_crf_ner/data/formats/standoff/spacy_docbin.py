"""spaCy's `.spacy` files, without spaCy: a `DocBin` is arrays of tokens in msgpack, in zlib."""

import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

from hf_crf_ner.core.text.errors import NerError, first_line
from hf_crf_ner.core.text.example import Example
from hf_crf_ner.core.text.limits import check_text_length, check_unpacked_size, check_word_count
from hf_crf_ner.core.text.spans import Span
from hf_crf_ner.data.files.errors import quoted
from hf_crf_ner.data.formats.interface import Format, Turn
from hf_crf_ner.data.formats.standoff.spacy_strings import (
    BEGIN,
    COLUMNS,
    INSIDE,
    MISSING,
    SPAN,
    SPAN_GROUP,
    strings_by_number,
)
from hf_crf_ner.data.formats.standoff.spacy_writing import WRITER
from hf_crf_ner.data.parsing.annotated import AnnotatedFile, repair_kind
from hf_crf_ner.data.parsing.overlaps import with_marks
from hf_crf_ner.data.parsing.source import Source
from hf_crf_ner.data.parsing.tool_exports import UNLABELLED_SPAN, Mark

_SIGNATURE = b"\x78\x9c"
_CHUNK_BYTES = 2**14

_SPAN_GROUP = repair_kind(
    "span_group",
    "span group",
    "ignored {count} in `doc.spans`",
    'overlaps="keep" (--overlaps keep) reads "sc", or the one that `tag_column` names.',
)
_Groups = dict[str, list[tuple[int, int, str]]]  # The spans of each, which count tokens.


class _Doc(NamedTuple):
    """`spaces` says which tokens a space follows, and is None if the Doc was made from words."""

    tokens: Sequence[str]
    spaces: Sequence[int] | None
    iobs: Sequence[int]
    labels: Sequence[str]
    span_groups: _Groups


def _recognises(source: Source) -> bool:
    # In cp1252 the signature is "xœ", with which a text file may start.
    if not source.content.startswith(_SIGNATURE):
        return False
    try:
        return bool(zlib.decompressobj().decompress(source.content[:_CHUNK_BYTES], 1))
    except zlib.error:
        return b"\0" in source.content


def _read(source: Source) -> AnnotatedFile:
    examples: list[Example] = []
    numbers: list[int] = []
    for number, doc in enumerate(_checked_docs(source), 1):
        if example := _with_group(source, number, doc):
            examples.append(example)
            numbers.append(number)
        elif doc.tokens:
            source.note("unannotated", number, " ".join(doc.tokens[:40]))
    groups = [repair.text for repair in source.repairs if repair.kind == _SPAN_GROUP]
    if groups and not any(example.spans for example in examples):
        group = f"doc.spans[{quoted(groups[0])}]"
        raise source.error(
            f'its spans are in {group}, not in doc.ents; read it with overlaps="keep" '
            "(--overlaps keep) and that name as `tag_column`, or save it again after "
            f"doc.ents = spacy.util.filter_spans({group})."
        )
    if not examples:
        raise source.error("no Doc in it has entity annotation; set doc.ents, and save it again.")
    return source.annotated("spacy", examples, numbers, None)


def _with_group(source: Source, number: int, doc: _Doc) -> Example | None:
    """`doc.ents`, and to keep overlaps also one group of spans. None if it has neither."""
    options = source.options
    wanted = [options.tag_column] if options.tag_column else [SPAN_GROUP, "hf_crf_ner"]
    chosen = next((n for n in wanted if n in doc.span_groups and options.overlaps == "keep"), None)
    example = _example(source, number, doc)
    words_before = _words_before(doc)
    for name, spans in doc.span_groups.items():
        marks = [Mark(words_before[start], words_before[end], label) for start, end, label in spans]
        own = {(span.start, span.end, span.label) for span in example.spans}
        marks = [mark for mark in marks if mark[:3] not in own]
        if name == chosen:
            if not any(doc.iobs):  # The group is all of its annotation.
                example = replace(example, unknown=frozenset())
            example = with_marks(
                source, number, example, [*_usable(source, number, example, marks)]
            )
        elif marks:
            source.note(_SPAN_GROUP, number, name)
    return example if any(doc.iobs) or (chosen and doc.tokens) else None


def _usable(source: Source, number: int, example: Example, marks: list[Mark]) -> Iterator[Mark]:
    for mark in marks:
        if mark.label and mark.start < mark.end:
            yield mark
        else:
            kind = "blank_span" if mark.label else UNLABELLED_SPAN
            source.note(kind, number, " ".join(example.words[mark.start : mark.end][:40]))


def _checked_docs(source: Source) -> Iterator[_Doc]:
    import msgpack

    try:
        yield from _docs(msgpack.unpackb(_inflated(source.content), strict_map_key=False), source)
    except NerError as error:
        raise source.error(error) from None
    except (zlib.error, struct.error, ValueError, LookupError, TypeError, AttributeError) as error:
        cause = first_line(error).rstrip(".")
        raise source.error(
            f"this is not a whole spaCy DocBin ({cause}); save it again with DocBin.to_disk."
        ) from None


def _inflated(content: bytes) -> bytearray:
    inflater, inflated = zlib.decompressobj(), bytearray()
    for start in range(0, len(content), _CHUNK_BYTES):
        inflated += inflater.decompress(content[start : start + _CHUNK_BYTES])
        check_unpacked_size(len(inflated), start + _CHUNK_BYTES)
    if not inflater.eof or inflater.unused_data:
        raise ValueError("it is cut short, or joined to another file")
    return inflated


def _docs(stored: dict[str, Any], source: Source) -> Iterator[_Doc]:
    import numpy as np

    attributes = stored["attrs"]
    if not set(COLUMNS) <= set(attributes):
        raise NerError("It was saved without entities; give DocBin the attrs ENT_IOB and ENT_TYPE.")
    columns = [attributes.index(column) for column in COLUMNS]
    table = np.frombuffer(stored["tokens"], "<u8").reshape(-1, len(attributes))
    lengths = np.frombuffer(stored["lengths"], "<u4").tolist()
    if not sum(lengths) == len(table) == len(stored["spaces"]):
        raise ValueError("its arrays differ in length")
    strings = strings_by_number(stored["strings"])
    flags, groups = stored.get("flags"), stored.get("span_groups")  # Not in spaCy 2.
    characters = 0
    for index, (length, end) in enumerate(zip(lengths, accumulate(lengths), strict=True)):
        check_word_count(length)
        words, iobs, labels = table[end - length : end, columns].T.tolist()
        tokens = [strings[word] for word in words]
        # A string is stored once, however often it is used.
        check_text_length(size := sum(map(len, tokens)))
        check_unpacked_size(characters := characters + size, len(source.content))
        has_spaces = not (flags and flags[index].get("has_unknown_spaces"))
        spaces = stored["spaces"][end - length : end] if has_spaces else None
        spans = _span_groups(groups[index], strings, length) if groups and groups[index] else {}
        yield _Doc(tokens, spaces, iobs, [strings[label] for label in labels], spans)


def _span_groups(packed: bytes, strings: Mapping[int, str], length: int) -> _Groups:
    import msgpack

    stored = msgpack.unpackb(packed)
    groups: _Groups = {}
    for content in stored:
        group = msgpack.unpackb(content)
        spans = [(s[3], s[4], strings.get(s[2], "")) for s in map(SPAN.unpack, group["spans"])]
        if not all(0 <= start <= end <= length for start, end, _ in spans):
            raise ValueError("a span lies beyond its Doc")
        # Early versions of spaCy 3 list the groups, without their keys.
        names = stored[content] if isinstance(stored, dict) else [group["name"]]
        groups |= dict.fromkeys(map(str, names), spans)
    return groups


def _words_before(doc: _Doc) -> list[int]:
    return list(accumulate((bool(token.strip()) for token in doc.tokens), initial=0))


def _example(source: Source, number: int, doc: _Doc) -> Example:
    # spaCy makes a token of any white space but one blank.
    kept = [index for index, token in enumerate(doc.tokens) if token.strip()]
    text, offsets = None, None
    if doc.spaces is not None:
        pieces = [t + " " * bool(space) for t, space in zip(doc.tokens, doc.spaces, strict=True)]
        starts = list(accumulate(map(len, pieces), initial=0))
        text, offsets = "".join(pieces), [(starts[i], starts[i] + len(doc.tokens[i])) for i in kept]
    with source.at(number):
        return Example(
            [doc.tokens[index] for index in kept],
            list(_spans(source, number, doc)),
            unknown=[position for position, i in enumerate(kept) if doc.iobs[i] == MISSING],
            text=text,
            offsets=offsets,
        )


def _spans(source: Source, number: int, doc: _Doc) -> Iterator[Span]:
    words_before, end = _words_before(doc), 0
    for start, (iob, label) in enumerate(zip(doc.iobs, doc.labels, strict=True)):
        # A beginning with no label is a token that is blocked from being an entity.
        if start < end or iob not in (BEGIN, INSIDE) or not label:
            continue
        end = start + 1
        while end < len(doc.iobs) and (doc.iobs[end], doc.labels[end]) == (INSIDE, label):
            end += 1
        if iob == INSIDE:
            source.note("ill_formed", number, " ".join(doc.tokens[start:end]))
        if words_before[start] < words_before[end]:
            yield Span(words_before[start], words_before[end], label)
        else:
            source.note("blank_span", number, "".join(doc.tokens[start:end]))


FORMAT = Format(
    names=["spacy"],
    recognises=_recognises,
    read=_read,
    writers=[WRITER],
    turn=Turn.BINARY,
    signature=_SIGNATURE,
)
