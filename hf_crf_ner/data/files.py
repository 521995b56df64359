"""Reading and writing annotated files."""

import os
import re
from collections.abc import Iterable

from ..core.errors import NerError, check_choice, counted, printable, warn
from ..core.example import Example, checked_examples
from ..core.schemes import INPUT_SCHEMES, SCHEMES
from .annotated import AnnotatedFile
from .atomic import write_text
from .columns import column_index
from .conll import read_conll
from .conll_writer import format_conll
from .source import Source, open_source
from .tagged import annotate

_JSON_START = re.compile(r'[\[\s]*+(?:\{\s*+"[^"]*+"\s*+:|(?<=\[)"[^"]*+"\s*+[,\]])')
_CSV_ROW = re.compile(r"""[^\t]*[,;][ "'\[]*+(?:O|[BIESLU]-[^\s,;]++)["'\]]*+(?:[,;][^\t]*+)?""")


def read(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    scheme: str | None = None,
    word_column: int | None = None,
    tag_column: int | None = None,
) -> list[Example]:
    """The examples of a CoNLL file: a word on each line, and blank lines between sentences.

    Whatever is not given is detected. `scheme` is "bio", "bioes", "biluo", "iob1" or "io".
    Columns count from 1, or from -1 backwards. Each kind of repair or guess gives one counted
    `DataWarning`.
    """
    file = read_file(
        path, encoding=encoding, scheme=scheme, word_column=word_column, tag_column=tag_column
    )
    file.warn()
    return file.examples


def read_file(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    scheme: str | None = None,
    word_column: int | None = None,
    tag_column: int | None = None,
) -> AnnotatedFile:
    """As `read`, but returning the repairs instead of warning about them."""
    if scheme is not None:
        check_choice("scheme", scheme, INPUT_SCHEMES)
    word, tag = column_index("word_column", word_column), column_index("tag_column", tag_column)
    source = open_source(_checked_path(path, "read('train.conll')"), encoding)
    if other := _other_format(source):
        raise source.error(
            f"this looks like {other}, not CoNLL; put a word, a tab and its tag on each line."
        )
    return annotate(source, read_conll(source, word, tag), scheme)


def write(
    examples: Iterable[Example], path: str | os.PathLike[str], *, scheme: str = "bio"
) -> None:
    """Write tab-separated CoNLL in UTF-8, with the tags of "bio", "bioes" or "biluo".

    The file is replaced in one step, so a failure leaves its previous content whole.
    """
    check_choice("scheme", scheme, SCHEMES)
    listed = checked_examples(examples, "examples")
    name = _checked_path(path, "write(examples, 'out.conll')")
    write_text(name, format_conll(listed, scheme))
    if empty := [index for index, example in enumerate(listed) if not example.words]:
        warn(
            f"{printable(name)}: left out {counted(len(empty), 'example')} with no words, "
            f"which CoNLL cannot hold (first: example {empty[0]})."
        )


def _checked_path(path: object, call: str) -> str:
    if not isinstance(path, str | os.PathLike) or path == "":
        got = "an empty string" if isinstance(path, str) else type(path).__name__
        raise NerError(f"`path` must name a file, as in {call}; got {got}.")
    return os.fsdecode(path)


def _other_format(source: Source) -> str | None:
    """The name of the file's format, if its first lines show that it is not CoNLL."""
    lines = [line.rstrip() for line in source.lines[:100] if line.strip()]
    if not lines or "\t" in lines[0]:
        return None
    if _JSON_START.match("\n".join(lines)):
        return "JSON"
    # `, O` is a comma and its tag, as in any space-separated file.
    csv_rows = sum(bool(_CSV_ROW.fullmatch(line[-1000:])) and line[1] != " " for line in lines)
    return "CSV" if 2 * csv_rows > len(lines) else None
