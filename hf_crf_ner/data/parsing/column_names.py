"""The usual names of columns and fields, best first, in the form that `plain` gives them."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from hf_crf_ner.data.parsing.options import ReadOptions
from hf_crf_ner.data.parsing.tags import is_tag

WORDS = ("tokens", "words", "token", "word", "form", "forms", "tokenizedtext")
TEXTS = ("text", "texts", "fulltext", "sentence", "content", "data")
TAGS = (
    *("nertags", "nertag", "nerlabels", "nerlabel", "ner", "netags", "netag", "ne"),
    *("biotags", "biotag", "iobtags", "iobtag", "bio", "iob", "iob2", "namedentities"),
    *("tags", "labels", "tag", "label", "wordlabels", "entities", "entity", "class", "gold"),
)
NESTED_TAGS = "nestednertags"  # As in GermEval on the Hub.
SPANS = ("spans", "entities", "ents", "label", "labels", "annotations", "completions", "ner")
DOCUMENTS = ("docid", "documentid", "docidx", "docno")

_SENTENCE = re.compile(r"sent(ence)?(id|idx|index|no|nr|num|number)?")
_OTHER_TAGS = re.compile(r".*(tag|label)s?")
_PREDICTIONS = re.compile(r"pred|guess")


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """`NER_tags`, `nerTags` and `NER tags ` are one name."""
    return "".join(filter(str.isalnum, name)).casefold()


def first_of(candidates: Iterable[str], names: Collection[str]) -> str | None:
    return next((name for name in candidates if name in names), None)


def index_of(candidates: Iterable[str], header: Sequence[str]) -> int | None:
    """The column of `header` that has the best of the `candidates` for its name."""
    names = [plain(cell) for cell in header]
    name = first_of(candidates, names)
    return None if name is None else names.index(name)


def sentence_index(header: Sequence[str]) -> int | None:
    return next((i for i, cell in enumerate(header) if _SENTENCE.fullmatch(plain(cell))), None)


def names_predictions(name: str) -> bool:
    return _PREDICTIONS.search(plain(name)) is not None


def is_header(cells: Sequence[str], options: ReadOptions) -> bool:
    """Whether `cells` name a column of words or text and one of tags or spans."""
    names = {plain(cell) for cell in cells if len(cell) < 100}
    given = {plain(c) for c in (options.word_column, options.tag_column) if isinstance(c, str)}
    if len(cells) < 2 or any(is_tag(cell.strip()) for cell in cells):
        return False
    if given:
        return given <= names
    has_tags = first_of((*TAGS, *SPANS), names) or any(
        _OTHER_TAGS.fullmatch(name) or names_predictions(name) for name in names
    )
    return bool(has_tags and first_of((*WORDS, *TEXTS), names))
