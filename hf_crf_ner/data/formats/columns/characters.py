"""A character on each line, the spaces too, as in KLUE."""

import re
from dataclasses import replace
from itertools import accumulate
from unicodedata import name

from hf_crf_ner.core.text.example import Example
from hf_crf_ner.data.formats.columns.marked_texts import MarkedText, read_marked_texts
from hf_crf_ner.data.formats.columns.rows import read_rows
from hf_crf_ner.data.formats.interface import Format
from hf_crf_ner.data.formats.records import csv
from hf_crf_ner.data.parsing.annotated import AnnotatedFile
from hf_crf_ner.data.parsing.source import CONLL_DECLARATION, Source
from hf_crf_ner.data.parsing.word_tables.layout import find_layout

_NAME = "characters"
_COMMENTS = ("## ", '"## ')
_KLUE_COLUMNS = re.compile(r"##.*\bCHAR\tNE_TAG\s*")
# The character may stand in a spreadsheet's quotation marks, and a space may have been trimmed.
_ROW = re.compile(r'(?:"(.|"")"|(.?))[\t,; ]++"?(?:[O?]|[BIESLUM]-\S+)"?(?:[\s,;].*)?')
# Where no spaces part the words, each character is a word already.
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


def spells_out_text(source: Source) -> bool:
    """Whether the rows hold single characters, with rows of a space between the words."""
    if source.text.startswith(CONLL_DECLARATION):
        return False
    lines = [line for line in source.opening if not line.startswith((*_COMMENTS, "# "))]
    rows = [match[1] or match[2] for match in map(_ROW.fullmatch, lines) if match]
    if not rows or 10 * len(rows) < 9 * len(lines):
        return False
    if any(map(_KLUE_COLUMNS.fullmatch, source.opening)):
        return True
    letters = [cell for cell in rows if cell.isalpha()]
    unspaced = sum(name(letter, "").startswith(_UNSPACED_SCRIPTS) for letter in letters)
    spaces = sum(not cell.strip() for cell in rows)
    return 25 * spaces >= len(rows) and 5 * unspaced < len(letters)


def _read(source: Source) -> AnnotatedFile:
    layout = find_layout(source)
    if layout.separator is None:
        file = read_rows(source, _NAME, layout, _COMMENTS)
    else:
        file = csv.FORMAT.read(source)
    source.repairs[:] = [repair for repair in source.repairs if repair.kind != "blank_word"]
    texts = map(_joined, file.lines, file.examples)
    return replace(read_marked_texts(source, _NAME, texts), scheme=file.scheme)


def _joined(line: int, example: Example) -> MarkedText:
    characters = [cell or " " for cell in example.words]
    edges = [0, *accumulate(map(len, characters))]
    entities = [(edges[span.start], edges[span.end], span.label) for span in example.spans]
    unknown = [(edges[position], edges[position + 1]) for position in example.unknown]
    return MarkedText(line, example.doc_id, "".join(characters), entities, unknown)


FORMAT = Format(names=[_NAME], recognises=spells_out_text, read=_read)
