"""A collection for brat: a `.txt` and a `.ann` for each example, and the types to offer."""

import re
from collections.abc import Sequence

from hf_crf_ner.core.text.errors import NerError
from hf_crf_ner.core.text.spans import Span
from hf_crf_ner.data.files.errors import quoted
from hf_crf_ner.data.formats.interface import Output, Writer
from hf_crf_ner.data.formats.located import (
    DOCUMENT_LOST,
    TOOL_LOSSES,
    UNKNOWN_LOST,
    located_spans,
    with_words,
)
from hf_crf_ner.data.record_schema import any_overlap

_MAY_OVERLAP = "<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>"
_TYPE = re.compile(r"(?!-+$)[A-Za-z0-9_-]+")
# brat ends a row of a `.ann` at any of these, so a span is written in parts around them.
_FRAGMENT = re.compile(r"\S(?:[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]*\S)?")


def _render(output: Output) -> dict[str, bytes]:
    files = {"annotation.conf": _configuration(output.types, any_overlap(output.corpus))}
    examples = with_words(output.examples)
    for number, example in enumerate(examples, 1):
        text, spans = located_spans(example)
        name = f"{number:0{len(str(len(examples)))}}"  # So that names sort as numbers do.
        files[f"{name}.txt"] = text
        files[f"{name}.ann"] = "".join(_row(i, text, span) for i, span in enumerate(spans, 1))
    return {name: content.encode() for name, content in files.items()}


def _configuration(types: Sequence[str], has_overlaps: bool) -> str:
    for label in types:
        if not _TYPE.fullmatch(label):
            raise NerError(
                f"brat cannot hold the type {quoted(label)}; rename it with only A to Z, digits, "
                "_ and -, or choose another format."
            )
    relations = ["[relations]", *[_MAY_OVERLAP] * has_overlaps]  # Else brat calls them errors.
    return "\n".join(["[entities]", *types, *relations, "[events]", "[attributes]", ""])


def _row(number: int, text: str, span: Span) -> str:
    parts = list(_FRAGMENT.finditer(text, span.start, span.end))
    offsets = ";".join(f"{part.start()} {part.end()}" for part in parts)
    return f"T{number}\t{span.label} {offsets}\t{' '.join(part[0] for part in parts)}\n"


WRITER = Writer(
    name="brat", suffixes=[], render=_render, losses=TOOL_LOSSES | UNKNOWN_LOST | DOCUMENT_LOST
)
