"""Finding which columns of a table hold the words and the tags."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ..core.errors import NerError
from .annotated import quoted
from .source import Source
from .tagged import is_tag, is_type_name

_WORD_HEADING = re.compile(r"(word|token|form|text)s?", re.IGNORECASE)
_TAG_HEADING = re.compile(r"(\w+[ _-])?(tag|label|ner?|bio|iob2?|entity|class)s?", re.IGNORECASE)
_SENTENCE_HEADING = re.compile(r"sent(ence)?([ _-]?(id|idx|#|no|number))?", re.IGNORECASE)
_CHUNK_TAG = re.compile(r"[BI]-(NP|VP|PP|NC|VC)")  # CoNLL 2003 has phrases before its entities.
_INTEGER = re.compile(r"-?[0-9]{1,18}")
_FORMAT_ADVICE = "put a word and its tag on each line, with a tab or a space between them."


class Row(NamedTuple):
    """The cells of a line, whose number counts from 1."""

    line: int
    cells: list[str]


class Columns(NamedTuple):
    """Indices into a row's cells, and how many cells most rows have."""

    word: int
    tag: int
    width: int


def column_index(option: str, number: int | None) -> int | None:
    """The index of a column that the user counted from 1, or from -1 backwards."""
    if number is None:
        return None
    if not isinstance(number, int) or isinstance(number, bool) or number == 0:
        raise NerError(f"{option}={number!r} is not a column; the first is 1 and the last is -1.")
    return number - 1 if number > 0 else number


def is_header(row: Row) -> bool:
    """Whether `row` names a word column and a tag column."""
    cells = [cell.strip() for cell in row.cells]
    return (
        any(map(_WORD_HEADING.fullmatch, cells))
        and any(map(_TAG_HEADING.fullmatch, cells))
        and not any(map(is_tag, cells))
    )


def find_columns(
    source: Source, rows: Sequence[Row], header: Row | None, word: int | None, tag: int | None
) -> Columns:
    """The columns of `rows`; `word` and `tag` are the indices that the user chose, if any."""
    width = _usual_width(rows)
    if width < 2:
        raise _no_tags_error(source, rows[0])
    for option, index in ("word_column", word), ("tag_column", tag):
        if index is not None and not -width <= index < width:
            raise source.error(f"`{option}` is beyond its {width} columns; count them from 1.")
    regular = [row for row in rows if len(row.cells) == width]
    if word is None and header is not None:
        word = _named_word_column(source, header, width)
    if tag is None:
        tag = _find_tag_column(source, regular, _other_columns(width, word))
    if word is None:
        word = _find_word_column(source, regular, _other_columns(width, tag))
    if word % width == tag % width:
        raise source.error("`word_column` and `tag_column` are one column; change either.")
    return Columns(word, tag, width)


def _usual_width(rows: Sequence[Row]) -> int:
    # Rows without a tag are mistakes, and must not outvote the others in a small file.
    tagged = [row for row in rows if len(row.cells) > 1 and is_tag(row.cells[-1].strip())]
    widths = Counter(len(row.cells) for row in (tagged if 4 * len(tagged) >= len(rows) else rows))
    return max(widths, key=lambda width: (widths[width], width))


def _other_columns(width: int, taken: int | None) -> list[int]:
    return [index for index in range(width) if taken is None or index != taken % width]


def _named_word_column(source: Source, header: Row, width: int) -> int | None:
    names = [cell.strip() for cell in header.cells]
    if any(map(_SENTENCE_HEADING.fullmatch, names)):
        raise source.error(
            "sentences are marked by a column; put a blank line between them and remove it.",
            header.line,
        )
    named = (index for index, name in enumerate(names) if _WORD_HEADING.fullmatch(name))
    return next(named) if len(names) == width else None


def _find_tag_column(source: Source, rows: Sequence[Row], indices: Sequence[int]) -> int:
    values = {index: Counter(row.cells[index].strip() for row in rows) for index in indices}
    tags = {i: sum(n for cell, n in values[i].items() if is_tag(cell)) for i in indices}
    # The first column holds the words unless no other can hold the tags.
    tagged = [index for index in indices if index and 2 * tags[index] >= len(rows)]
    chunks = [i for i in tagged if i != indices[-1] and any(map(_CHUNK_TAG.fullmatch, values[i]))]
    if plausible := [index for index in tagged if index not in chunks]:
        for index in plausible[:-1]:
            source.note("tag_column", rows[0].line, rows[0].cells[index])
        return plausible[-1]
    if tags.get(0) == len(rows):
        return 0
    for index in reversed([index for index in indices if index and index not in chunks]):
        if _holds_bare_types(values[index], rows, is_last=index == indices[-1]):
            return index
    if all(map(_INTEGER.fullmatch, values[indices[-1]])):
        raise source.error(
            f"the tags are numbers, such as {rows[0].cells[indices[-1]]!r}; "
            "replace them with their names, such as O and B-PER.",
            rows[0].line,
        )
    raise _no_tags_error(source, rows[0])


def _holds_bare_types(values: Counter[str], rows: Sequence[Row], *, is_last: bool) -> bool:
    names = {cell: count for cell, count in values.items() if is_tag(cell) or is_type_name(cell)}
    if 10 * names.get("O", 0) >= len(rows):
        return True
    # With hardly an O to go by, only capitals tell `Oslo CITY` from two words of prose.
    return is_last and len(names) == len(values) and all(map(str.isupper, names))


def _find_word_column(source: Source, rows: Sequence[Row], indices: Sequence[int]) -> int:
    for index in indices[:-1]:
        cells = [row.cells[index].strip() for row in rows]
        if not any(cells) or _counts_words(cells):
            continue
        repeats = sum(left == right for left, right in pairwise(cells))
        if 2 * repeats > len(cells) and len(cells) > 3:
            raise source.error(
                f"column {index + 1} repeats itself like an id; set `word_column`, "
                "and keep a blank line between sentences.",
                rows[0].line,
            )
        return index
    return indices[-1]


def _counts_words(cells: Sequence[str]) -> bool:
    numbers = [int(cell) for cell in cells if _INTEGER.fullmatch(cell)]
    steps = sum(right == left + 1 for left, right in pairwise(numbers))
    if len(numbers) == len(cells) and set(numbers) <= {0, 1} and len(cells) <= 3:
        return True  # Too few rows to show any counting.
    return 10 * len(numbers) >= 9 * len(cells) and 3 * steps >= len(cells)


def _no_tags_error(source: Source, row: Row) -> NerError:
    line = source.lines[row.line - 1]
    return source.error(f"found no column of tags in {quoted(line)}; {_FORMAT_ADVICE}", row.line)
