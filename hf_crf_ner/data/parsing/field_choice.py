"""Finding which fields of a record hold its words and its labels, and in what shape."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from hf_crf_ner.core.text.errors import NerError
from hf_crf_ner.data.files.errors import quoted
from hf_crf_ner.data.parsing.column_names import SPANS, TAGS, WORDS, first_of, plain
from hf_crf_ner.data.parsing.fields import Fields, Record, with_plain_names
from hf_crf_ner.data.parsing.source import Source
from hf_crf_ner.data.parsing.tag_records import items_of
from hf_crf_ner.data.parsing.tags import is_prefixed


def survey(records: Iterable[Record]) -> tuple[list[str], dict[str, Any]]:
    """The names of the fields, and for each plain name its first value that is not empty."""
    names: dict[str, None] = {}
    samples: dict[str, Any] = {}
    for record in records:
        names.update(dict.fromkeys(map(str, record.fields)))
        for name, value in with_plain_names(record.fields).items():
            if samples.get(name) in (None, "", [], "[]"):
                samples[name] = value
    return list(names), samples


def chosen_field(
    source: Source, option: str, column: int | str | None, names: Sequence[str]
) -> str | None:
    if column is None:
        return None
    if isinstance(column, int) and abs(column) <= len(names):
        return plain(names[column - 1 if column > 0 else column])
    if isinstance(column, str) and plain(column) in map(plain, names):
        return plain(column)
    raise source.error(f"`{option}` {column!r} is not among {listed(names)}; name one of them.")


def listed(names: Sequence[str]) -> str:
    return ", ".join(quoted(name, 20) for name in names[:10]) or "its fields"


def label_field(samples: Fields, word: str | None) -> str | None:
    """Tags go before spans, and both before a field that may be parts of speech or a class."""

    def rank(name: str) -> int:
        items = _sample_items(samples[name])
        if any(item == "O" or is_prefixed(item) for item in items if isinstance(item, str)):
            return 0
        if holds_spans(samples, word, name):
            return 2 if items else 4
        return 3 if is_single(samples[name]) or not items or isinstance(items[0], str) else 1

    candidates = [name for name in (*TAGS, *SPANS) if name in samples and name != word]
    return min(candidates, key=rank, default=None)


def holds_spans(samples: Fields, word: str | None, name: str) -> bool:
    items = _sample_items(samples.get(name, []))
    if items:
        return _are_spans(items)
    words = _sample_items(samples.get(word or "", []))
    is_text = word not in WORDS and not isinstance(samples.get(word or ""), list)
    return is_text or any(isinstance(item, dict) for item in words[:1])


def has_only_empty_spans(samples: Fields, name: str) -> bool:
    """Whether there are words, and never a tag or a span for them."""
    words = samples.get(first_of(WORDS, samples) or "")
    return name in ("spans", "entities", "ner") and samples.get(name) == [] and bool(words)


def with_one_span_field(source: Source, records: Iterable[Record], chosen: str) -> Iterator[Record]:
    """A record may omit its spans, so those under another name would be lost in silence."""
    for line, fields in records:
        for name in () if chosen in fields else SPANS:
            if _are_spans(_sample_items(fields.get(name, []))):
                raise source.error(
                    f"this record has its spans in {name!r}, and others in {chosen!r}; "
                    "give the field one name throughout, or choose one with `tag_column`.",
                    line,
                )
        yield Record(line, fields)


def is_single(value: object) -> bool:
    if isinstance(value, str):
        return not value.startswith("[") and len(value.replace(",", " ").split()) < 2
    return not isinstance(value, list)


def _sample_items(value: Any) -> list[Any]:
    try:
        return [value] if isinstance(value, dict) else items_of(value, commas=True)
    except NerError:
        return [value]


def _are_spans(items: Sequence[object]) -> bool:
    return bool(items) and isinstance(items[0], list | tuple | dict)
