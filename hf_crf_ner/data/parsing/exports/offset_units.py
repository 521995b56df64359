"""Records whose spans fit whether an emoji counts as one or as two: their file decides."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache

from hf_crf_ner.core.text.errors import NerError
from hf_crf_ner.core.text.limits import check_text_length
from hf_crf_ner.core.text.words import split_words
from hf_crf_ner.data.parsing.annotated import repair_kind
from hf_crf_ner.data.parsing.character_spans import cut_by, lie_within, recounted
from hf_crf_ner.data.parsing.column_names import first_of, plain
from hf_crf_ner.data.parsing.fields import OFFSET_UNIT, OFFSETS, UTF16, Record, utf16_counts
from hf_crf_ner.data.parsing.source import Source
from hf_crf_ner.data.parsing.tool_exports import Mark, marks_of, text_of

_CHARACTERS = "characters"
_EITHER_UNIT = repair_kind(
    "either_unit",
    "record",
    "counted an emoji as one character in {count} whose spans also fit if it counts as two",
    "Set `format` to 'offsets' to confirm, or to 'doccano' if it counts as two.",
)


def in_one_unit(
    source: Source, records: Iterable[Record], text_field: str, span_field: str
) -> Iterator[Record]:
    """`records`, where each that is in doubt names the unit that most others of the file show."""
    scratch = Source(source.path, options=source.options)  # Its notes are thrown away.

    def units_of(record: Record) -> list[str]:
        return _fitting_units(scratch, record, text_field, span_field)

    @cache  # Few files need this second pass.
    def votes() -> Counter[str]:
        return Counter(units[0] for units in map(units_of, records) if len(units) == 1)

    for record in records:
        if len(units_of(record)) > 1 and votes()[UTF16] >= votes()[_CHARACTERS]:
            is_tied = votes()[UTF16] == votes()[_CHARACTERS]
            text = text_of(record.fields, text_field)
            source.note(_EITHER_UNIT if is_tied else "utf16_offsets", record.line, text[:200])
            if not is_tied:
                record = Record(record.line, {**record.fields, plain(OFFSET_UNIT): UTF16})
        yield record


def _fitting_units(source: Source, record: Record, text_field: str, span_field: str) -> list[str]:
    """Empty if the unit makes no difference to the record, or the record itself shows it."""
    with suppress(NerError):  # Reading the record will say what is wrong with it.
        text = text_of(record.fields, text_field)
        check_text_length(len(text))
        if text.isascii() or max(text) <= "\uffff":
            return []
        if first_of((plain(OFFSET_UNIT), OFFSETS, "tokens"), record.fields) is None:
            return _units_that_cut_no_word(text, marks_of(source, record, span_field, text) or [])
    return []


def _units_that_cut_no_word(text: str, marks: list[Mark]) -> list[str]:
    counts = utf16_counts(text)
    if any(mark.quote for mark in marks) or not lie_within(marks, counts):
        return []
    readings = {_CHARACTERS: marks, UTF16: [recounted(mark, counts) for mark in marks]}
    if readings[UTF16] == marks:
        return []
    words = split_words(text)
    return [
        unit
        for unit, found in readings.items()
        if all(mark.end <= len(text) for mark in found) and not cut_by(found, words)
    ]
