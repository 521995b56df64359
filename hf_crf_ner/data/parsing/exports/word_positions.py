"""From words with spans that count words to examples."""

from collections.abc import Iterable, Sequence

from hf_crf_ner.core.text.errors import NerError, counted
from hf_crf_ner.core.text.example import Example
from hf_crf_ner.core.text.limits import check_word_count
from hf_crf_ner.core.text.spans import Span
from hf_crf_ner.data.files.errors import quoted
from hf_crf_ner.data.parsing.annotated import AnnotatedFile
from hf_crf_ner.data.parsing.character_spans import letters, read_marked
from hf_crf_ner.data.parsing.fields import Counting, Fields, Record, document_of
from hf_crf_ner.data.parsing.json_values import parse_list
from hf_crf_ner.data.parsing.overlaps import kept_marks
from hf_crf_ner.data.parsing.source import Source
from hf_crf_ner.data.parsing.tool_exports import Mark, marks_of


def words_of(fields: Fields, name: str) -> list[str] | None:
    """The field `name`, if it lists words."""
    value = fields.get(name)
    if isinstance(value, str) and value.startswith(("['", '["')):
        value = parse_list(value)
    is_words = isinstance(value, list) and all(isinstance(word, str) for word in value)
    return value if is_words else None


def read_word_spans(
    source: Source,
    kind: str,
    records: Iterable[Record],
    word_field: str,
    span_field: str,
    counting: Counting,
) -> AnnotatedFile:
    """One example for each record that was not rejected."""
    known: dict[str, str] = {}

    def example(record: Record) -> Example | None:
        if (words := words_of(record.fields, word_field)) is None:
            raise NerError(f"Its spans count words, so {word_field!r} must list them as strings.")
        check_word_count(len(words))
        if (marks := marks_of(source, record, span_field, " ".join(words))) is None:
            return None
        checked = [_checked(mark, words, counting) for mark in marks]
        kept = kept_marks(source, record.line, checked, words)
        text = record.fields.get("text")
        return Example(
            map(known.setdefault, words, words),
            [Span(mark.start, mark.end, mark.label, mark.score) for mark in kept],
            doc_id=document_of(record.fields),
            text=text if isinstance(text, str) and word_field != "text" else None,
            overlaps=source.options.example_overlaps,
        )

    return read_marked(source, kind, records, example)


def _checked(mark: Mark, words: Sequence[str], counting: Counting) -> Mark:
    end = mark.end + counting.includes_end
    if not 0 <= mark.start < end <= len(words):
        problem = f"does not fit {counted(len(words), 'word')}"
    elif mark.quote and letters(found := " ".join(words[mark.start : end])) != letters(mark.quote):
        problem = f"covers {quoted(found)}, not {quoted(mark.quote)}"
    else:
        return mark._replace(end=end)
    other = Counting.WORDS if counting.includes_end else Counting.WORDS_INCLUSIVE
    raise NerError(
        f"The span [{mark.start}, {mark.end}] of {quoted(mark.label)} {problem} if it counts "
        f"{counting.wording}; mend it, or set `format` to {other.answer}."
    )
