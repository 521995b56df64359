"""From words and tags, as any format gives them, to examples."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..core.errors import NerError
from ..core.example import Example
from ..core.schemes import UNKNOWN, decode, detect_scheme, ill_formed
from .annotated import AnnotatedFile, quoted
from .source import Source

_TAG = re.compile(r"[Oo?]|[BIESLUbieslu]-\S.*")
_TYPE_NAME = re.compile(r"[^\W\d_][\w./:-]*")
# Read as type names, these would cut every entity into pieces.
_MISSPELT_PREFIX = re.compile(r"[BI]|[BI][-_:.].*|.*[-_][BI]")


@dataclass
class TaggedSentence:
    """Words with their tags as written, and the line of each."""

    doc_id: str | None
    words: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)


def is_tag(text: str) -> bool:
    """Whether `text` is `O`, `?` or a prefixed tag, in either case."""
    return _TAG.fullmatch(text) is not None


def is_type_name(text: str) -> bool:
    """Whether `text` could be an IO tag with no prefix, such as `CITY`."""
    return _TYPE_NAME.fullmatch(text) is not None and not _MISSPELT_PREFIX.fullmatch(text)


def annotate(
    source: Source, sentences: Sequence[TaggedSentence], scheme: str | None
) -> AnnotatedFile:
    """Read the spans off `sentences`, whose scheme is detected unless it is given."""
    _check_tags(source, sentences, scheme)
    tags = [_upper_case_tags(source, sentence) for sentence in sentences]
    try:
        found = scheme or detect_scheme(tags)
    except NerError as error:
        raise source.error(str(error)) from None
    examples = []
    for sentence, row in zip(sentences, tags, strict=True):
        spans = decode(row)
        guessed = spans if found == "io" and scheme is None else []
        for kind, noted in ("io_scheme", guessed), ("ill_formed", ill_formed(row, found)):
            for span in noted:
                source.note(kind, sentence.lines[span.start], " ".join(row[span.start : span.end]))
        unknown = [position for position, tag in enumerate(row) if tag == UNKNOWN]
        examples.append(Example(sentence.words, spans, doc_id=sentence.doc_id, unknown=unknown))
    lines = [sentence.lines[0] for sentence in sentences]
    repairs = sorted(source.repairs, key=lambda repair: repair.line)
    return AnnotatedFile(source.path, examples, found, source.encoding, lines, repairs)


def _check_tags(source: Source, sentences: Sequence[TaggedSentence], scheme: str | None) -> None:
    distinct = {tag for sentence in sentences for tag in sentence.tags}
    # Among prefixed tags, a bare name is a word or a part of speech whose row has lost its tag.
    bare_allowed = scheme == "io" or not any(is_tag(tag) and len(tag) > 1 for tag in distinct)
    wrong = {tag for tag in distinct if not (is_tag(tag) or (bare_allowed and is_type_name(tag)))}
    if not wrong:
        return
    line, word, tag = next(
        row
        for sentence in sentences
        for row in zip(sentence.lines, sentence.words, sentence.tags, strict=True)
        if row[2] in wrong
    )
    raise source.error(
        f"{quoted(word)} has no tag ({quoted(tag)} is not one); "
        "give it a tag such as O or B-PER, or ? if it is unknown.",
        line,
    )


def _upper_case_tags(source: Source, sentence: TaggedSentence) -> list[str]:
    tags = list(sentence.tags)
    for position, tag in enumerate(tags):
        if tag[0].islower() and is_tag(tag):
            source.note("tag_case", sentence.lines[position], tag)
            tags[position] = tag[0].upper() + tag[1:]
    return tags
