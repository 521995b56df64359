"""Writing a `DocBin`, without spaCy."""

import struct
import zlib
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

from hf_crf_ner.core.text.example import Example, tags_of
from hf_crf_ner.core.text.schemes import UNKNOWN
from hf_crf_ner.core.text.spans import onto_words
from hf_crf_ner.data.formats.interface import Output, Writer
from hf_crf_ner.data.formats.located import (
    DOCUMENT_LOST,
    TOOL_LOSSES,
    located_spans,
    located_words,
    with_words,
)
from hf_crf_ner.data.formats.standoff.spacy_strings import (
    BEGIN,
    COLUMNS,
    INSIDE,
    MISSING,
    OUTSIDE,
    SPAN,
    SPAN_GROUP,
    string_number,
)
from hf_crf_ner.data.record_schema import any_overlap, check_names

_IOBS = {"B": BEGIN, "I": INSIDE, "O": OUTSIDE, UNKNOWN: MISSING}


class _Token(NamedTuple):
    text: str
    has_space: bool
    iob: int
    label: str


def _render(output: Output) -> bytes:
    import msgpack

    check_names(output.examples)
    examples = with_words(output.examples)
    docs = [list(_tokens(example)) for example in examples]
    tokens = list(chain.from_iterable(docs))
    labels = {span.label for example in examples for span in example.spans}
    strings = sorted(labels | {string for token in tokens for string in (token.text, token.label)})
    groups = map(_span_group, examples, docs) if any_overlap(output.corpus) else [b""] * len(docs)
    numbers = {string: string_number(string) for string in strings}
    rows = (struct.pack("<3Q", numbers[t.text], t.iob, numbers[t.label]) for t in tokens)
    stored = {
        "version": "0.1",
        "attrs": COLUMNS,
        "tokens": b"".join(rows),
        "spaces": bytes(token.has_space for token in tokens),
        "lengths": struct.pack(f"<{len(docs)}i", *map(len, docs)),
        "strings": strings,
        "cats": [{}] * len(docs),
        "flags": [{"has_unknown_spaces": example.text is None} for example in examples],
        "span_groups": list(groups),
    }
    return zlib.compress(msgpack.packb(stored))


def _span_group(example: Example, tokens: Sequence[_Token]) -> bytes:
    """`doc.spans`, with all the entities, since `doc.ents` can hold only the outer ones."""
    import msgpack

    starts = accumulate((len(token.text) + token.has_space for token in tokens), initial=0)
    ranges = [(at, at + len(token.text)) for at, token in zip(starts, tokens, strict=False)]
    spans = [
        SPAN.pack(
            0, 0, string_number(s.label), s.start, s.end, ranges[s.start][0], ranges[s.end - 1][1]
        )
        for s in onto_words(located_spans(example)[1], ranges)
    ]
    group = msgpack.packb({"name": SPAN_GROUP, "attrs": {}, "spans": spans})
    return bytes(msgpack.packb({group: [SPAN_GROUP]}))


def _tokens(example: Example) -> Iterator[_Token]:
    """The words, and as in spaCy a token for whatever else lies between them but one space."""
    text, offsets = located_words(example)
    starts = {start for start, end in offsets if start < end}
    done, is_open = 0, False
    for (start, end), tag in zip(offsets, tags_of(example, "bio"), strict=True):
        iob, label = _IOBS[tag[0]], tag[2:]
        is_open = is_open and iob == INSIDE
        if start == end:  # spaCy has no empty token, so its entity starts at the next.
            continue
        if done < start:
            yield _Token(text[done:start], False, *((INSIDE, label) if is_open else (OUTSIDE, "")))
        has_space = text[end : end + 1] == " " and end not in starts
        yield _Token(text[start:end], has_space, BEGIN if label and not is_open else iob, label)
        done, is_open = end + has_space, bool(label)
    if done < len(text):
        yield _Token(text[done:], False, OUTSIDE, "")


WRITER = Writer(
    name="spacy", suffixes=[".spacy"], render=_render, losses=TOOL_LOSSES | DOCUMENT_LOST
)
