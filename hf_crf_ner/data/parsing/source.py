"""What is being read, as bytes or as lines of text, and the repairs made so far."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property

from hf_crf_ner.core.text.errors import NerError
from hf_crf_ner.core.text.example import Example, set_place
from hf_crf_ner.core.text.limits import check_entity_types, check_text_length, check_words
from hf_crf_ner.data.files.encodings import WINDOWS_ENCODING, decode
from hf_crf_ner.data.files.errors import file_error, placed
from hf_crf_ner.data.files.lines import Lines, joined_lines, without_joins
from hf_crf_ner.data.parsing.annotated import AnnotatedFile, Repair, repair_kind
from hf_crf_ner.data.parsing.options import ReadOptions

CONLL_DECLARATION = "# format = conll\n"  # Opens a file whose words look like anything else.

_OPENING_CHARACTERS = 20_000
_JOINED_FILES = repair_kind(
    "joined_files", "byte-order mark", "removed {count} where files were joined"
)


@dataclass
class Source:
    """What is being read, with which `options`, and the repairs made so far.

    `content` is decoded when `text` or `lines` is first asked for, which also sets `encoding`.
    So a table that is not text has no encoding, and its places are rows. A reader that learns
    the value of an option replaces `options`.
    """

    path: str
    content: bytes = b""
    options: ReadOptions = field(default_factory=ReadOptions)
    encoding: str | None = field(default=None, init=False)
    repairs: list[Repair] = field(default_factory=list, init=False)
    column_names: Sequence[str] = field(default=(), init=False)
    _strings: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def text(self) -> str:
        """With only LF for line ends."""
        text, self.encoding = decode(self.path, self.content, self.options.encoding)
        if self.options.encoding is None and self.encoding == WINDOWS_ENCODING:
            for number, line in enumerate(Lines(text), 1):
                if not line.isascii():
                    self.note("encoding", number, line)
        return text

    @cached_property
    def lines(self) -> Sequence[str]:
        """Without the byte-order marks of `joins`."""
        return Lines(without_joins(self.text) if self.joins else self.text)

    @cached_property
    def joins(self) -> list[int]:
        """The lines at which another file, with a byte-order mark, was appended."""
        return [] if self.text.startswith(CONLL_DECLARATION) else joined_lines(self.text)

    @cached_property
    def opening(self) -> list[str]:
        """The first lines that are not blank, to recognise a format by."""
        lines = without_joins(self.text[:_OPENING_CHARACTERS]).split("\n")
        if len(self.text) > _OPENING_CHARACTERS and len(lines) > 1:
            lines.pop()  # It is cut short.
        return [line for line in lines if line.strip()]

    def shared(self, text: str) -> str:
        """One string for all that equal `text`, since most words and tags are repeats."""
        return self._strings.setdefault(text, text)

    def note_joins(self) -> None:
        for number in self.joins:
            if not (line := self.lines[number - 1]).startswith("-DOCSTART-"):
                self.note(_JOINED_FILES, number, line)

    def note(self, kind: str, line: int, text: str, column: int | str | None = None) -> None:
        """Record a repair or guess."""
        self.repairs.append(Repair(kind, line, text, column))

    def error(self, problem: str | NerError, line: int | None = None) -> NerError:
        """The error for a `problem` in this file."""
        return file_error(self.path, problem, line, "line" if self.encoding else "row")

    def at(self, line: int | None = None) -> AbstractContextManager[None]:
        """Make a `NerError` that is raised inside name this file and `line`."""
        return placed(self.path, line, "line" if self.encoding else "row")

    def annotated(
        self, kind: str, examples: list[Example], lines: list[int], scheme: str | None
    ) -> AnnotatedFile:
        """The result of reading this as a file of `kind`, if it is within the limits.

        An example that comes with the tool's own id as its place, such as "task 12", keeps it.
        """
        for example, line in zip(examples, lines, strict=True):
            with self.at(line):
                check_words(example.words)
                check_text_length(len(example.text or ""))
            own_id = f", {example.place}" if example.place else ""
            set_place(example, f"{self.path}, {'line' if self.encoding else 'row'} {line}{own_id}")
        with self.at():
            check_entity_types({span.label for example in examples for span in example.spans})
        repairs = sorted(self.repairs, key=lambda repair: repair.line)
        return AnnotatedFile(
            self.path, kind, examples, scheme, self.encoding, lines, repairs, self.column_names
        )
