"""Reading text that is to be tagged, and lists of names."""

import codecs
import re
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from io import BufferedIOBase
from pathlib import Path
from typing import cast

from ..core.errors import NerError
from .annotated import file_error, quoted
from .source import BYTE_ORDER_MARK, open_source

_CHUNK_BYTES = 2**17
_LINE = re.compile(r".*\n")


def _open(path: str) -> AbstractContextManager[BufferedIOBase]:
    if path == "-":
        return nullcontext(cast(BufferedIOBase, sys.stdin.buffer))
    try:
        return Path(path).open("rb")
    except OSError as error:
        raise file_error(path, f"cannot be read ({error.strerror}); check the path.") from None


def check_readable(path: str) -> None:
    # Opening a pipe, even to close it at once, would end it for its writer.
    if not Path(path).is_fifo():
        with _open(path):
            pass


def stream_lines(path: str, encoding: str) -> Iterator[list[str]]:
    """The lines of a file, or of standard input for "-", with their ends, as they arrive."""
    pending: list[str] = []
    for text in _stream_text(path, encoding):
        whole, newline, rest = text.rpartition("\n")
        if newline:
            yield _LINE.findall("".join([*pending, whole, newline]))
            pending.clear()
        pending.append(rest)
    if last := "".join(pending):
        yield [last]


def _stream_text(path: str, encoding: str) -> Iterator[str]:
    name = "standard input" if path == "-" else path
    try:
        decoder = codecs.getincrementaldecoder(encoding)()
    except LookupError:
        raise NerError(f"encoding={encoding!r} is not known; use a name like 'utf-8'.") from None
    problem = f"this is not {encoding} text; set `encoding`, or save the file as UTF-8."
    line, mark, chunk = 1, BYTE_ORDER_MARK, b"first"
    with _open(path) as stream:
        while chunk:
            chunk = stream.read1(_CHUNK_BYTES)
            try:
                text = decoder.decode(chunk, final=not chunk).removeprefix(mark)
            except UnicodeError as error:
                before = chunk[: getattr(error, "start", 0)].count(b"\n")
                raise file_error(name, problem, line + before) from None
            if "\0" in text:
                raise file_error(name, problem, line + text.count("\n", 0, text.index("\0")))
            line, mark = line + text.count("\n"), ""
            yield text


def read_names(path: str) -> dict[str, str]:
    """A dictionary of names: on each line a name, a tab and its entity type."""
    source = open_source(path, None)
    names: dict[str, str] = {}
    for number, line in enumerate(source.lines, 1):
        cells = [cell.strip() for cell in line.strip().split("\t")]
        if cells == [""]:
            continue
        if len(cells) != 2:
            raise source.error(f"{quoted(line)} must be a name, a tab and its type.", number)
        if names.setdefault(*cells) != cells[1]:
            raise source.error(f"{quoted(cells[0])} has two types; keep one.", number)
    return names
