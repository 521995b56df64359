"""Reading a table with a word in each row, whose sentences blank rows or an id column mark."""

from collections.abc import Iterator, Sequence

from hf_crf_ner.data.files.errors import quoted
from hf_crf_ner.data.parsing.annotated import AnnotatedFile
from hf_crf_ner.data.parsing.column_names import DOCUMENTS, index_of, plain, sentence_index
from hf_crf_ner.data.parsing.source import Source
from hf_crf_ner.data.parsing.tags import NO_WORDS, TAG_ADVICE, TaggedSentence, annotate, is_tag
from hf_crf_ner.data.parsing.word_tables.columns import (
    DOCUMENT_MARKER,
    Columns,
    Row,
    check_nothing_missed,
    find_columns,
    repeats_itself,
    usual_width,
)

_DOCUMENT_COLUMNS = (*DOCUMENTS, "doc", "document", "file", "filename")


def read_word_rows(
    source: Source, kind: str, rows: Sequence[Row], header: Row | None
) -> AnnotatedFile:
    """No row or `header` ends in an empty cell, so a blank row has none."""
    rows = [row for row in rows if not _is_comment(row.cells)]
    filled = [row for row in rows if row.cells and not DOCUMENT_MARKER.match(row.cells[0])]
    if not filled:
        raise source.error(NO_WORDS)
    width = len(header.cells) if header else usual_width(filled)
    for row in filled:
        if len(row.cells) > width > 1:
            raise source.error(
                f"this row has {len(row.cells)} cells where the table has {width} columns; "
                'put a word that holds the separator in quotation marks, as in "1,5".',
                row.line,
            )
        row.cells.extend([""] * (width - len(row.cells)))
    columns = find_columns(source, filled, header)
    ids = _id_columns(source, filled, header, columns)
    sentences = [s for s in _sentences(source, rows, columns, *ids) if s.words]
    if len(sentences) == 1 and ids[0] is None and "." in sentences[0].words[:-2]:
        source.note("one_sentence", sentences[0].line, " ".join(sentences[0].words[:20]))
    file = annotate(source, kind, sentences)
    check_nothing_missed(source, file, filled, columns)
    return file


def _is_comment(cells: Sequence[str]) -> bool:
    is_marked = bool(cells) and cells[0].startswith(("# ", "## "))
    return is_marked and not any(is_tag(cell.strip()) for cell in cells)


def _id_columns(
    source: Source, rows: Sequence[Row], header: Row | None, columns: Columns
) -> tuple[int | None, int | None]:
    """The columns of the sentence ids and of the document ids."""
    if header is None:
        return None, None
    taken = {columns.word % columns.width, columns.tag % columns.width}
    names = ["word" if index in taken else name for index, name in enumerate(header.cells)]
    sentence, document = sentence_index(names), index_of(_DOCUMENT_COLUMNS, names)
    if sentence is None:
        for index, name in enumerate(map(plain, names)):
            cells = [row.cells[index] for row in rows] if name in ("id", "") else []
            if repeats_itself(cells) and len(set(cells)) > 1:
                source.note("sentence_column", header.line, header.cells[index])
                return index, document
    return sentence, document


def _sentences(
    source: Source,
    rows: Sequence[Row],
    columns: Columns,
    sentence_column: int | None,
    document_column: int | None,
) -> Iterator[TaggedSentence]:
    sentence, sentence_id, markers = TaggedSentence(1, None), None, 0
    begun = set()
    for line, cells in rows:
        is_marker = any(map(DOCUMENT_MARKER.match, (*cells[:1], _cell(cells, columns.word))))
        # An empty id continues the one above, as in a sheet with merged cells.
        doc_id = _cell(cells, document_column) or (str(markers) if is_marker else sentence.doc_id)
        ids = doc_id, _cell(cells, sentence_column) or sentence_id
        is_blank = not cells and sentence_column is None
        if is_marker or is_blank or ids != (sentence.doc_id, sentence_id):
            yield sentence
            if ids in begun and sentence_column is not None and not is_marker:
                source.note("scattered_sentence", line, ids[1] or "")
            sentence, sentence_id = TaggedSentence(line, doc_id), ids[1]
            markers += is_marker
            begun.add(ids)
        if cells and not is_marker:
            sentence.add_row(source, line, *_word_and_tag(source, Row(line, cells), columns))
    yield sentence


def _cell(cells: Sequence[str], index: int | None) -> str:
    return cells[index].strip() if index is not None and -len(cells) <= index < len(cells) else ""


def _word_and_tag(source: Source, row: Row, columns: Columns) -> tuple[str, str]:
    word, tag = row.cells[columns.word], row.cells[columns.tag].strip()
    if "\n" in word.strip():
        raise source.error(
            'a quotation mark opens a word that runs over several lines; write the word " as """".',
            row.line,
        )
    if not tag or "\n" in tag or "\t" in tag:
        raise source.error(
            f"{quoted(word or ' '.join(row.cells).strip())} has no tag; {TAG_ADVICE}",
            row.line,
        )
    return word, tag
