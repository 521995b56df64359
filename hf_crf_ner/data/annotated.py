"""What reading a file gives, whatever its format: examples, and all that was repaired."""

from dataclasses import dataclass
from typing import NamedTuple

from ..core.errors import NerError, counted, printable, warn
from ..core.example import Example

# For each kind of repair or guess: what is counted, and what was done about it.
_WARNINGS = {
    "encoding": (
        "line",
        "read {count} as cp1252, since the file is not UTF-8",
        "Set `encoding` if words look wrong.",
    ),
    "header": ("row", "skipped {count} of column names", ""),
    "tag_column": (
        "column",
        "ignored {count} of other tags and read the last",
        "Set `tag_column` to choose.",
    ),
    "blank_word": ("blank word", "kept {count}", ""),
    "padded_word": ("word", "removed the spaces around {count}", ""),
    "spaced_word": (
        "row",
        "read all before the tag as one word in {count} with extra spaces",
        "Separate the columns with tabs to be sure.",
    ),
    "tag_case": ("tag", "read the lower-case prefix or 'o' of {count} as upper case", ""),
    "io_scheme": (
        "span",
        "found no B- tag, so read {count} as IO, in which neighbours of one type merge",
        "Set `scheme` to 'io' to confirm.",
    ),
    "ill_formed": ("ill-formed span", "repaired {count} by the CoNLL rule", ""),
}


class Repair(NamedTuple):
    """One repair or guess. `line` counts from 1, and `text` is what stood there."""

    kind: str
    line: int
    text: str


@dataclass(frozen=True)
class AnnotatedFile:
    """The examples of a file and how they were read. `lines` holds where each one starts."""

    path: str
    examples: list[Example]
    scheme: str
    encoding: str
    lines: list[int]
    repairs: list[Repair]

    def warn(self) -> None:
        """Issue one counted `DataWarning` for each kind of repair."""
        for kind, (unit, action, advice) in _WARNINGS.items():
            if found := [repair for repair in self.repairs if repair.kind == kind]:
                done = action.format(count=counted(len(found), unit))
                first = f"first at line {found[0].line}: {quoted(found[0].text)}"
                warn(f"{printable(self.path)}: {done} ({first}). {advice}".rstrip())


def file_error(path: str, problem: str, line: int | None = None) -> NerError:
    """The error for a `problem` in a file, or at one of its lines."""
    return NerError(f"{printable(path)}{f', line {line}' if line else ''}: {problem}")


def quoted(text: str, limit: int = 60) -> str:
    """A user's text, short enough for a one-line message."""
    return repr(text if len(text) <= limit else text[:limit] + "…")
