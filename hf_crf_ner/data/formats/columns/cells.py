"""The cells of a tab-separated row in a tool's own format, which a spreadsheet may have saved."""

import re
from collections.abc import Iterator

from hf_crf_ner.data.parsing.source import Source
from hf_crf_ner.data.parsing.word_tables.columns import MAX_COLUMNS, Row
from hf_crf_ner.data.parsing.word_tables.layout import is_quoted

_QUOTED = re.compile(r'"((?:[^"]++|"")*+)"')


def bare_cells(line: str) -> list[str]:
    """Enough to recognise a format by."""
    return [cell.strip(' "') for cell in line.rstrip().split("\t", MAX_COLUMNS)]


def tabbed_rows(source: Source) -> Iterator[Row]:
    """A row for each line. None ends in an empty cell, so a blank line has no cells."""
    has_quoting = _has_quoting(source)
    for number, line in enumerate(source.lines, 1):
        cells = line.rstrip(" \t").split("\t", MAX_COLUMNS) if line.strip() else []
        if has_quoting and '"' in line:
            cells = list(map(_unquoted, cells))
            while cells and not cells[-1]:
                cells.pop()
        yield Row(number, cells)


def note_cleaning(source: Source) -> None:
    """Count what `tabbed_rows` removes."""
    source.note_joins()
    if _has_quoting(source):
        for number, line in enumerate(source.lines, 1):
            if any(map(_QUOTED.fullmatch, line.split("\t", MAX_COLUMNS))):
                source.note("quoted_cell", number, line)


def _has_quoting(source: Source) -> bool:
    rows = [line.strip().split("\t") for line in source.opening]
    quotes_all = 2 * sum(all(map(_QUOTED.fullmatch, cells)) for cells in rows) > len(rows)
    return quotes_all or is_quoted(source, 0, has_header=False)


def _unquoted(cell: str) -> str:
    match = _QUOTED.fullmatch(cell.strip(" "))
    return match[1].replace('""', '"') if match else cell
