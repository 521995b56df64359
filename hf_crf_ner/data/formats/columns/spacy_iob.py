"""spaCy's IOB: a sentence on each line, as `word|tag` or `word|POS|tag` with spaces between."""

import re
from collections import Counter
from collections.abc import Iterator

from hf_crf_ner.core.text.limits import check_word_count
from hf_crf_ner.data.files.errors import quoted
from hf_crf_ner.data.formats.interface import Format
from hf_crf_ner.data.parsing.annotated import AnnotatedFile
from hf_crf_ner.data.parsing.source import Source
from hf_crf_ner.data.parsing.tags import TaggedSentence, annotate, is_tag
from hf_crf_ner.data.parsing.word_tables.columns import chosen_index

_NAME = "spacy-iob"
_ITEM = re.compile(r"[^ \t]+")
_MOST_FIELDS = 3


def _recognises(source: Source) -> bool:
    """With tabs, or one item on every line, it is a table."""
    if all("\t" in line.strip() for line in source.opening):
        return False
    lines = [_ITEM.findall(line) for line in source.opening if not _is_comment(line)]
    tagged = [sum(map(_is_tagged, items)) for items in lines]
    return max(tagged, default=0) > 1 and 3 * sum(tagged) > 2 * sum(map(len, lines))


def _is_tagged(item: str) -> bool:
    word, _, tag = item.rpartition("|")
    return bool(word) and is_tag(tag)


def _is_comment(line: str) -> bool:
    return line.startswith("# ")


def _read(source: Source) -> AnnotatedFile:
    source.note_joins()
    return annotate(source, _NAME, _sentences(source))


def _sentences(source: Source) -> Iterator[TaggedSentence]:
    for number, line in enumerate(source.lines, 1):
        if line.strip() and not _is_comment(line):
            with source.at(number):
                check_word_count(line.count("|") // _MOST_FIELDS)  # Before they take memory.
            yield _sentence(source, number, _ITEM.findall(line))


def _sentence(source: Source, number: int, items: list[str]) -> TaggedSentence:
    options, width = source.options, _width(items)
    if width > _MOST_FIELDS and options.tag_column is None:
        raise source.error(
            f"{quoted(items[0])} has {width} fields, where word|POS|tag has three; "
            "set `tag_column` to the number of the one with the tags.",
            number,
        )
    word = chosen_index(source, "word_column", options.word_column, (), width) or 0
    tag = chosen_index(source, "tag_column", options.tag_column, (), width)
    sentence = TaggedSentence(number, None)
    for item in items:
        fields = item.rsplit("|", width - 1)
        if len(fields) < width or not fields[-1]:
            example = "Oslo|B-LOC" if width == 2 else "Oslo|NNP|B-LOC"
            raise source.error(
                f"{quoted(item)} has no tag, or lacks another of the {width} fields; "
                f"write it like {example}.",
                number,
            )
        sentence.add_row(source, number, fields[word], fields[-1 if tag is None else tag])
    return sentence


def _width(items: list[str]) -> int:
    """How many fields most items have. The word itself may be `|`, or hold one."""
    widths = Counter(item[1:].count("|") + 1 for item in items if "|" in item[1:])
    return max(sorted(widths), key=widths.__getitem__, default=2)


FORMAT = Format(names=[_NAME], recognises=_recognises, read=_read)
