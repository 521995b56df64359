"""Turning a path into lines of text."""

import codecs
import re
from dataclasses import dataclass, field
from pathlib import Path

from ..core.errors import NerError
from .annotated import Repair, file_error

BYTE_ORDER_MARK = "\ufeff"

# UTF-32 comes first, because its mark begins with that of UTF-16.
_MARKED_ENCODINGS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
    (codecs.BOM_UTF8,): "utf-8",
}
_BINARY_FORMATS = {
    b"\x1f\x8b": "is compressed with gzip; unpack it first.",
    b"PK\x03\x04": "is a zip archive or a spreadsheet; unpack it, or save it as text with tabs.",
    b"PAR1": "is a Parquet file; export it as text with a word and its tag on each line.",
}
# Not str.splitlines, which also breaks at characters that occur inside words.
_LINE_END = re.compile(r"\r\r\n|\r\n|\r|\n")


@dataclass
class Source:
    """The lines of a file, and the repairs that its reader has made so far."""

    path: str
    lines: list[str]
    encoding: str
    repairs: list[Repair] = field(default_factory=list)

    def note(self, kind: str, line: int, text: str) -> None:
        """Record a repair or guess."""
        self.repairs.append(Repair(kind, line, text))

    def error(self, problem: str, line: int | None = None) -> NerError:
        """The error for a `problem` in this file."""
        return file_error(self.path, problem, line)


def open_source(path: str, encoding: str | None) -> Source:
    """Decode by `encoding`, else by the byte-order mark, else as UTF-8, else as cp1252."""
    content = _read_bytes(path)
    known = encoding or _marked_encoding(content)
    if known is None and b"\0" in content:
        raise _binary_error(path, content)
    chosen = known or ("utf-8" if _is_utf8(content) else "cp1252")
    text = _decode(path, content, chosen).removeprefix(BYTE_ORDER_MARK)
    if "\0" in text:
        raise _binary_error(path, content)
    source = Source(path, _LINE_END.split(text), chosen)
    if known is None and chosen != "utf-8":
        for number, line in enumerate(source.lines, 1):
            if not line.isascii():
                source.note("encoding", number, line)
    return source


def _read_bytes(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except FileNotFoundError:
        raise file_error(path, "there is no such file; check the path.") from None
    except IsADirectoryError:
        raise file_error(path, "this is a folder; name a file in it.") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise file_error(path, f"cannot be read ({cause}); check the path and access.") from None


def _marked_encoding(content: bytes) -> str | None:
    return next(
        (name for mark, name in _MARKED_ENCODINGS.items() if content.startswith(mark)), None
    )


def _is_utf8(content: bytes) -> bool:
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True


def _decode(path: str, content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = len(_LINE_END.split(content[: error.start].decode(encoding, "replace")))
        problem = f"this is not {encoding} text; set `encoding`, or save the file as UTF-8."
        raise file_error(path, problem, line) from None
    except (LookupError, TypeError, ValueError):
        raise NerError(
            f"encoding={encoding!r} is not known; use a name such as 'utf-8' or 'latin-1'."
        ) from None


def _binary_error(path: str, content: bytes) -> NerError:
    for magic, problem in _BINARY_FORMATS.items():
        if content.startswith(magic):
            return file_error(path, f"this {problem}")
    return file_error(
        path, "this is binary, not text; if it is UTF-16, set `encoding` to 'utf-16-le'."
    )
