"""WebAnno TSV 3, as INCEpTION exports it: each sentence's text, then a row for each token."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from hf_crf_ner.data.files.errors import quoted
from hf_crf_ner.data.formats.columns.cells import note_cleaning, tabbed_rows
from hf_crf_ner.data.formats.columns.marked_texts import MarkedText, read_marked_texts
from hf_crf_ner.data.formats.columns.rows import CROSSED_END
from hf_crf_ner.data.formats.columns.webanno_layers import (
    FIXED_COLUMNS,
    Feature,
    annotations,
    entity_feature,
    unescaped,
)
from hf_crf_ner.data.formats.interface import Format
from hf_crf_ner.data.parsing.annotated import AnnotatedFile, repair_kind
from hf_crf_ner.data.parsing.source import Source
from hf_crf_ner.data.parsing.word_tables.columns import Row

_NAME = "webanno"
_FORMAT_LINE = re.compile(r'"?#FORMAT=WebAnno TSV 3(?:\.[0-9]+)*[\s"]*')
_TEXT = "#Text="
_TOKEN_ID = re.compile(r"([0-9]+)-[0-9]+(\.[0-9]+)?")
_OFFSETS = re.compile(r"([0-9]{1,12})-([0-9]{1,12})")
_WIDEST_GAP = 100
_NO_LABEL = repair_kind(
    "unlabelled_span", "span", "left the words of {count} with no label unknown"
)
_OTHER_TOKENS = repair_kind(
    "other_tokens", "sentence", "read the tokens of {count} whose #Text differs from them"
)
_NO_LAYER = repair_kind(
    "no_entity_layer",
    "document",
    "read {count} with no layer of entities as text without any",
    "Leave out documents that nobody has annotated.",
)


def _recognises(source: Source) -> bool:
    return any(map(_FORMAT_LINE.fullmatch, source.opening[:10]))


def _read(source: Source) -> AnnotatedFile:
    note_cleaning(source)
    documents = _documents(source)
    texts = [
        text
        for index, rows in enumerate(documents)
        for text in _texts(source, rows, str(index) if len(documents) > 1 else None)
    ]
    if not texts:
        raise source.error("it has no rows of tokens; export a document as WebAnno TSV 3.")
    return read_marked_texts(source, _NAME, texts)


def _documents(source: Source) -> list[list[Row]]:
    """The rows of each export, since several may have been joined."""
    documents: list[list[Row]] = []
    for row in tabbed_rows(source):
        if row.cells and _FORMAT_LINE.fullmatch(row.cells[0]):
            documents.append([row])
        elif row.cells and documents:
            documents[-1].append(row)
        elif row.cells:
            source.note("title", row.line, row.cells[0])
    return documents


def _texts(source: Source, rows: Sequence[Row], doc_id: str | None) -> Iterator[MarkedText]:
    tokens = [row for row in rows if not row.cells[0].startswith("#")]
    feature = entity_feature(source, rows, tokens)
    if feature is None:
        source.note(_NO_LAYER, rows[0].line, rows[0].cells[0])
    passage: _Passage | None = None
    for text, sentence in _sentences(source, rows):
        if passage is not None and passage.continues_in(sentence):
            source.note(CROSSED_END, sentence[0].line, text)
        else:
            if passage is not None:
                yield passage.marked(doc_id)
            passage = _Passage(source, feature, sentence[0].line)
        passage.add(text, sentence)
    if passage is not None:
        yield passage.marked(doc_id)


def _sentences(source: Source, rows: Sequence[Row]) -> list[tuple[str, list[Row]]]:
    """The text and the rows of each."""
    sentences: list[tuple[str, list[Row]]] = []
    lines: list[str] = []
    number: str | None = None
    for row in rows:
        first = row.cells[0].lstrip()
        if first.startswith(_TEXT):
            lines.append(unescaped(first.removeprefix(_TEXT)))
        elif not first.startswith("#"):
            token_id = _TOKEN_ID.fullmatch(first.strip())
            if not token_id or len(row.cells) < 2 or not _OFFSETS.fullmatch(row.cells[1].strip()):
                raise source.error(
                    f"{quoted(' '.join(row.cells))} is not a token's row, which starts like "
                    "1-2, a tab and 4-8; export the document again.",
                    row.line,
                )
            if lines or token_id[1] != number:
                sentences.append(("\n".join(lines), []))
                lines, number = [], token_id[1]
            sentences[-1][1].append(row)
    return sentences


@dataclass
class _Span:
    line: int
    start: int
    end: int
    label: str | None


@dataclass
class _Passage:
    """A sentence, or several that a span runs through. The file's offsets count in UTF-16."""

    source: Source
    feature: Feature | None
    line: int
    texts: list[str] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)
    words: list[tuple[int, int]] = field(default_factory=list)
    spans: dict[str, _Span] = field(default_factory=dict)
    last_offsets: tuple[int, int] = (0, 0)

    def continues_in(self, rows: Sequence[Row]) -> bool:
        return any(number in self.spans for row in rows for _, number in self._annotations(row))

    def add(self, text: str, rows: Sequence[Row]) -> None:
        self.texts.append(text)
        for row in rows:
            first, last = map(int, row.cells[1].split("-"))
            if "." in row.cells[0] and self.words:
                start, end = self._inside_token(row, first), self._inside_token(row, last)
            else:
                start, end = self._add_token(row, first, last)
            for index, (label, number) in enumerate(self._annotations(row)):
                span = _Span(row.line, start, end, label)
                span = self.spans.setdefault(number or f"{row.line}.{index}", span)
                span.start, span.end = min(span.start, start), max(span.end, end)

    def marked(self, doc_id: str | None) -> MarkedText:
        text, given = "".join(self.pieces), " ".join(self.texts)
        if all(given[start:end] == text[start:end] for start, end in self.words):
            text = given  # It also has the line breaks.
        elif given and "".join(given.split()) != "".join(text.split()):
            self.source.note(_OTHER_TOKENS, self.line, given)
        entities, unknown = [], []
        for span in self.spans.values():
            if span.label is None:
                self.source.note(_NO_LABEL, span.line, text[span.start : span.end])
                unknown.append((span.start, span.end))
            else:
                entities.append((span.start, span.end, span.label))
        return MarkedText(self.line, doc_id, text, entities, unknown, self.words)

    def _annotations(self, row: Row) -> Iterator[tuple[str | None, str | None]]:
        return annotations(row.cells, self.feature) if self.feature else iter(())

    def _add_token(self, row: Row, first: int, last: int) -> tuple[int, int]:
        cell = row.cells[FIXED_COLUMNS - 1] if len(row.cells) >= FIXED_COLUMNS else ""
        if not (word := unescaped(cell.strip(" "))):
            raise self.source.error("this row has no token; export the document again.", row.line)
        gap = min(max(first - self.last_offsets[1], 0), _WIDEST_GAP) if self.words else 0
        start = (self.words[-1][1] if self.words else 0) + gap
        self.pieces += [" " * gap, word]
        self.words.append((start, start + len(word)))
        self.last_offsets = first, last
        return self.words[-1]

    def _inside_token(self, row: Row, offset: int) -> int:
        """Where an edge of a sub-token lies in our text."""
        first, last = self.last_offsets
        if not first <= offset <= last:
            raise self.source.error(
                f"the sub-token at {row.cells[1]} lies outside its token at {first}-{last}; "
                "export the document again.",
                row.line,
            )
        before = self.pieces[-1].encode("utf-16-le", "replace")[: 2 * (offset - first)]
        return self.words[-1][0] + len(before.decode("utf-16-le", "ignore"))


FORMAT = Format(names=[_NAME], recognises=_recognises, read=_read)
