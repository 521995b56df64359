"""CoNLL: a word on each line, in columns, with blank lines between sentences."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby

from hf_crf_ner.core.text.errors import NerError
from hf_crf_ner.core.text.example import Example, tags_of
from hf_crf_ner.core.text.nesting import are_disjoint
from hf_crf_ner.data.files.encodings import BYTE_ORDER_MARK
from hf_crf_ner.data.files.errors import quoted
from hf_crf_ner.data.formats.columns.characters import spells_out_text
from hf_crf_ner.data.formats.columns.rows import read_rows
from hf_crf_ner.data.formats.interface import Format, Output, Turn, Writer
from hf_crf_ner.data.formats.records.json import is_json
from hf_crf_ner.data.parsing.annotated import AnnotatedFile
from hf_crf_ner.data.parsing.options import ReadOptions
from hf_crf_ner.data.parsing.source import CONLL_DECLARATION, Source
from hf_crf_ner.data.parsing.word_tables.columns import DOCUMENT_MARKER
from hf_crf_ner.data.parsing.word_tables.layout import Layout, find_layout

_UNWRITABLE = re.compile(r"[\t\n\r\0\ud800-\udfff]")


def _is_declared(source: Source) -> bool:
    """CoNLL has no mark of its own, so it is also what a file is when no format knows it."""
    return source.text.startswith(CONLL_DECLARATION)


def _read(source: Source) -> AnnotatedFile:
    if _is_declared(source):
        source.options = replace(source.options, format="conll")
    return read_rows(source, "conll", find_layout(source))


def _render(output: Output) -> bytes:
    """A file that holds those of the examples that have words."""
    for index, example in enumerate(output.examples):
        _check_example(index, example)
    with_words = (example for example in output.examples if example.words)
    documents = [(key, list(group)) for key, group in groupby(with_words, lambda e: e.doc_id)]
    markers = _document_markers([doc_id for doc_id, _ in documents])
    lines = []
    for marker, (_, document) in zip(markers, documents, strict=True):
        lines.append(marker)
        for example in document:
            rows = zip(example.words, tags_of(example, output.scheme), strict=True)
            lines += [*(f"{word}\t{tag}\n" for word, tag in rows), "\n"]
    text = "".join(lines)
    # Readers drop one mark, which must not be the first word's own.
    content = (BYTE_ORDER_MARK + text if text.startswith(BYTE_ORDER_MARK) else text).encode()
    source = Source("", content, ReadOptions(encoding="utf-8"))
    is_plain = find_layout(source) == Layout(None, False, None, 0) and not source.joins
    if is_plain and not is_json(text) and not spells_out_text(source):
        return content
    return (CONLL_DECLARATION + text).encode()


def _document_markers(doc_ids: Sequence[str | None]) -> list[str]:
    # More tools know -DOCSTART-, but it can only number the documents.
    if all(doc_id == str(number) for number, doc_id in enumerate(doc_ids)):
        return ["-DOCSTART-\tO\n\n"] * len(doc_ids)
    markers = ["# newdoc id =\n" if key is None else f"# newdoc id = {key}\n" for key in doc_ids]
    if doc_ids[0] is None:
        markers[0] = ""
    return markers


def _check_example(index: int, example: Example) -> None:
    for position, word in enumerate(example.words):
        if problem := _word_problem(word):
            raise _refusal(f"Example {index}, word {position}", word, problem)
    for span in example.spans:
        if problem := _name_problem(span.label):
            raise _refusal(f"Example {index}, label of word {span.start}", span.label, problem)
    if example.doc_id is not None and (problem := _name_problem(example.doc_id)):
        raise _refusal(f"Example {index}, document id", str(example.doc_id), problem)


def _word_problem(word: str) -> str | None:
    if DOCUMENT_MARKER.match(word):
        return "would be read as a document marker"
    if word.strip() and word != word.strip(" "):
        return "starts or ends with a space"
    return _character_problem(word)


def _name_problem(name: object) -> str | None:
    if not isinstance(name, str):
        return "is not a string"
    if not name or name != name.strip():
        return "is empty, or starts or ends with a space"
    return _character_problem(name)


def _character_problem(text: str) -> str | None:
    found = _UNWRITABLE.search(text)
    return f"holds {found.group()!r}" if found else None


def _refusal(place: str, text: str, problem: str) -> NerError:
    return NerError(f"{place}: CoNLL cannot hold {quoted(text)}, which {problem}; change it.")


_LOSSES: dict[str, Callable[[Example], bool]] = {
    "left out {count} with no words, which CoNLL cannot hold": lambda e: not e.words,
    "wrote only the outer entities of {count}, since a column of tags cannot nest": (
        lambda e: not are_disjoint(e.spans)
    ),
    "left out the raw text and offsets of {count}, which CoNLL cannot hold": (
        lambda e: e.text is not None and bool(e.words)
    ),
}
FORMAT = Format(
    names=["conll"],
    recognises=_is_declared,
    read=_read,
    turn=Turn.DECLARED_COLUMNS,
    writers=[Writer(name="conll", suffixes=[".conll"], render=_render, losses=_LOSSES)],
)
