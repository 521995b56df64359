"""Records, whatever held them, and the values of their fields."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from hf_crf_ner.data.parsing.column_names import DOCUMENTS, first_of, plain
from hf_crf_ner.data.parsing.tags import INTEGER

Fields = Mapping[str, Any]

# The columns that only our own writers add.
OFFSETS = "offsets"
SCORES = "entity_scores"
NESTED_SPANS = "nested_spans"  # Over words: the entities that `ner_tags` cannot hold.
UNKNOWN_WORDS = "unknown_words"
OFFSET_UNIT, UTF16 = "offset_unit", "utf-16"  # A column, and its one value.


class Record(NamedTuple):
    """A JSON object or the row of a table, and where it starts, counting from 1."""

    line: int
    fields: Fields


@dataclass(frozen=True)
class Replayed:
    """Records that are made anew for each pass over them, so that only one is held at a time."""

    make: Callable[[], Iterable[Record]]

    def __iter__(self) -> Iterator[Record]:
        return iter(self.make())


class Counting(Enum):
    """What the start and end of a span count. Each value is the `format` that says so."""

    CHARACTERS = "offsets"
    CHARACTERS_INCLUSIVE = "inclusive-offsets"
    WORDS = "spert"
    WORDS_INCLUSIVE = "gliner"

    @property
    def counts_words(self) -> bool:
        return self in (Counting.WORDS, Counting.WORDS_INCLUSIVE)

    @property
    def includes_end(self) -> bool:
        return self in (Counting.CHARACTERS_INCLUSIVE, Counting.WORDS_INCLUSIVE)

    @property
    def wording(self) -> str:
        unit = "words" if self.counts_words else "characters"
        return f"{unit} with the end {'inclusive' if self.includes_end else 'exclusive'}"

    @property
    def answer(self) -> str:
        return f"{self.value!r} for {self.wording}"


def with_plain_names(fields: Fields) -> dict[str, Any]:
    return {plain(str(name)): value for name, value in fields.items() if value is not None}


def rows_of(columns: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """An object of equally long lists, as a list of objects."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def whole_number(value: object) -> int | None:
    """`3`, also when a spreadsheet or a data frame has made it `"3"` or `3.0`."""
    if isinstance(value, str):
        return int(value) if INTEGER.fullmatch(value.strip()) else None
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 1e18 else None
    return value if type(value) is int and abs(value) < 1e18 else None


def document_of(fields: Fields) -> str | None:
    name = first_of(DOCUMENTS, fields)
    return None if name is None else str(fields[name])


def score_of(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and abs(value) < 1e18 else None


def ranges_of(value: object) -> list[tuple[int, int]] | None:
    """`[start, end]` pairs or objects with those keys, or None if `value` is anything else."""
    ranges = []
    for item in value if isinstance(value, list) else [None]:
        match item:
            case [int(start), int(end)] | {"start": int(start), "end": int(end)}:
                ranges.append((start, end))
            case _:
                return None
    return ranges


def utf16_counts(text: str) -> list[int]:
    """How many UTF-16 units stand before each position of `text`, its end too."""
    return [0, *accumulate(1 + (character > "\uffff") for character in text)]


def are_in_order(ranges: Sequence[tuple[int, int]], length: int) -> bool:
    edges = (0, *(edge for pair in ranges for edge in pair), length)
    return all(left <= right for left, right in pairwise(edges))
