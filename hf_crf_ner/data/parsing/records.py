"""Reading records: each shape of them goes to its reader."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from hf_crf_ner.data.parsing.annotated import AnnotatedFile
from hf_crf_ner.data.parsing.column_names import (
    NESTED_TAGS,
    TEXTS,
    WORDS,
    first_of,
)
from hf_crf_ner.data.parsing.exports.annotators import settled
from hf_crf_ner.data.parsing.exports.origins import (
    is_untouched,
)
from hf_crf_ner.data.parsing.exports.unread import check_nothing_unread
from hf_crf_ner.data.parsing.field_choice import (
    chosen_field,
    has_only_empty_spans,
    holds_spans,
    is_single,
    label_field,
    listed,
    survey,
    with_one_span_field,
)
from hf_crf_ner.data.parsing.fields import (
    Counting,
    Fields,
    Record,
    Replayed,
    with_plain_names,
)
from hf_crf_ner.data.parsing.source import Source
from hf_crf_ner.data.parsing.tag_records import read_tags, start_of
from hf_crf_ner.data.parsing.word_tables.columns import Row, note_other_column
from hf_crf_ner.data.parsing.word_tables.word_rows import read_word_rows

_SAMPLE_RECORDS = 1000
_NAME_THE_FIELDS = "name the fields with `word_column` and `tag_column`."


def read_records(
    source: Source,
    kind: str,
    records: Iterable[Record],
    class_names: Mapping[str, Sequence[str]] | None = None,
    *,
    counting: Counting | None = None,
) -> AnnotatedFile:
    """`class_names` holds the names of the integers in each `ClassLabel` column.

    `records` is gone through several times. `counting` is that of their spans, if it is known.
    """
    names, samples = survey(records)
    source.column_names, options = names, source.options
    word = chosen_field(source, "word_column", options.word_column, names)
    tag = chosen_field(source, "tag_column", options.tag_column, names)
    named = Replayed(lambda: (Record(line, with_plain_names(fields)) for line, fields in records))
    word = word or first_of((*WORDS, *TEXTS), samples)
    tag = tag or label_field(samples, word)
    if word is None or tag is None:
        is_argilla = any(name.endswith(".responses") for name in names)
        raise source.error(
            f"found no words with tags, and no text with spans, among {listed(names)}; "
            + ("set `format` to 'argilla'." if is_argilla else _NAME_THE_FIELDS),
            next((record.line for record in records), None),
        )
    if options.labels is None and class_names:
        source.options = replace(options, labels=with_plain_names(class_names).get(tag))
    if holds_spans(samples, word, tag) or has_only_empty_spans(samples, tag):
        file = _read_spans(source, kind, named, samples, word, tag, counting)
    elif all(is_single(record.fields.get(tag)) for record in named):
        return _read_as_rows(source, kind, list(named), word, tag)
    else:
        if NESTED_TAGS in samples and options.overlaps == "keep" and options.tag_column is None:
            note_other_column(source, 1, tag, NESTED_TAGS, NESTED_TAGS)
        file = read_tags(source, kind, _touched(source, named, samples, word, tag), word, tag)
    check_nothing_unread(source, file, named, tag)
    return settled(file)


def _read_spans(
    source: Source,
    kind: str,
    records: Iterable[Record],
    samples: Fields,
    word: str,
    tag: str,
    counting: Counting | None,
) -> AnnotatedFile:
    # Imported late, since the word splitter takes a while to compile.
    from hf_crf_ner.data.parsing.character_spans import read_texts
    from hf_crf_ner.data.parsing.exports.countings import counting_of
    from hf_crf_ner.data.parsing.exports.offset_units import in_one_unit
    from hf_crf_ner.data.parsing.exports.word_positions import read_word_spans

    text = word if source.options.word_column else first_of(TEXTS, samples) or word
    if counting is None and isinstance(samples.get(text), list) and samples.get(tag) == []:
        counting = Counting.WORDS  # With no span at all, any counting of words will do.
    counting = counting or counting_of(source, records, text, word, tag)
    if counting is Counting.CHARACTERS and source.options.format != counting.value:
        records = in_one_unit(source, records, text, tag)
    if source.options.tag_column is None:
        records = with_one_span_field(source, records, tag)
    records = _touched(source, records, samples, text, tag)
    if counting.counts_words:
        return read_word_spans(source, f"{kind} with word positions", records, word, tag, counting)
    kind = f"{kind} with offsets"
    return read_texts(source, kind, records, text, tag, includes_end=counting.includes_end)


def _touched(
    source: Source, records: Iterable[Record], samples: Fields, word: str, tag: str
) -> Iterator[Record]:
    for record in records:
        if is_untouched(record.fields, tag, samples):
            source.note("unannotated", record.line, start_of(record.fields.get(word)))
        else:
            yield record


def _read_as_rows(
    source: Source, kind: str, records: Sequence[Record], word: str, tag: str
) -> AnnotatedFile:
    """A data frame with a word in each row."""
    names = list(dict.fromkeys(name for r in records[:_SAMPLE_RECORDS] for name in r.fields))
    if word not in WORDS and any(" " in str(r.fields.get(word)) for r in records):
        raise source.error(
            f"{tag!r} holds one label for a whole text; give a tag for each word "
            "or spans with offsets, or name their field with `tag_column`.",
            records[0].line,
        )
    rows = [Row(line, [str(fields.get(name, "")) for name in names]) for line, fields in records]
    source.options = replace(source.options, word_column=word, tag_column=tag)
    return read_word_rows(source, kind, rows, Row(records[0].line, names))
