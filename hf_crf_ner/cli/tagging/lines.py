"""Tagging plain text, by the line or by the file, and printing the result."""

import json
import os
import sys
import zlib
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from hf_crf_ner.cli.tagging.job import Job, start_job
from hf_crf_ner.core.text.errors import printable, warn
from hf_crf_ner.core.text.nesting import brackets
from hf_crf_ner.core.text.spans import Entity
from hf_crf_ner.data.raw_text import looks_wrapped, read_whole, stream_lines

_LINES_JUDGED = 200
_COLOURS = (31, 32, 33, 34, 35, 36)


def tag_lines(arguments: Namespace, names: Mapping[str, str]) -> None:
    job = start_job(arguments, names)

    def texts_of(batch: list[str]) -> list[str]:
        return batch if arguments.whole_file else [line.rstrip("\r\n") for line in batch]

    is_line_open = False
    for batch, results in job.tagged(_batches(arguments, job.team.size), texts_of):
        if arguments.redact and not arguments.json:
            is_line_open = _write(map(job.final_text, batch, results), is_line_open)
        else:
            _show(texts_of(batch), results, job, as_json=arguments.json)
        sys.stdout.flush()


def _batches(arguments: Namespace, processes: int) -> Iterator[list[str]]:
    """Texts as they arrive, with their line ends."""
    paths, encoding = arguments.files or ["-"], arguments.encoding
    if not arguments.whole_file:
        return (lines for path in paths for lines in _lines(path, encoding))
    texts = (read_whole(path, encoding) for path in paths)
    return iter(lambda: list(islice(texts, processes)), [])


def _lines(path: str, encoding: str) -> Iterator[list[str]]:
    head: list[str] = []
    for lines in stream_lines(path, encoding):
        if len(head) < _LINES_JUDGED and looks_wrapped(head := [*head, *lines][:_LINES_JUDGED]):
            warn(
                f"{'The input' if path == '-' else path} looks hard-wrapped, and each line is "
                "tagged alone; add --whole-file to read it as one text."
            )
        yield lines


def _write(texts: Iterable[str], is_line_open: bool) -> bool:
    """Write `texts` as they are, and say whether the last lacks a line end."""
    on_terminal = sys.stdout.isatty()
    for text in texts:
        # The next file must not continue the last line of the one before.
        parted = "\n" * is_line_open + text
        is_line_open = not text.endswith(("\n", "\r"))
        if on_terminal:
            print(_shown(parted), end="")
        else:  # As bytes, so that the platform changes neither a line end nor a letter.
            sys.stdout.buffer.write(parted.encode(errors="backslashreplace"))
    return is_line_open


def _show(
    texts: Sequence[str], results: Sequence[Sequence[Entity]], job: Job, *, as_json: bool
) -> None:
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for text, entities in zip(texts, results, strict=True):
        if as_json:
            record = {"text": job.final_text(text, entities), "entities": job.described(entities)}
            print(json.dumps(record))
        else:
            print(_marked(text, entities, coloured))


def _marked(text: str, entities: Sequence[Entity], coloured: bool) -> str:
    parts, done = [], 0
    styles = ["\x1b[0m"]  # After an inner entity, the colour of the outer one returns.
    for position, entity, opens in brackets(entities):
        parts.append(_shown(text[done:position]))
        if opens:
            colour = _COLOURS[zlib.crc32(ascii(entity.label).encode()) % len(_COLOURS)]
            styles.append(f"\x1b[1;{colour}m")
            parts += [styles[-1] * coloured, "["]
        else:
            styles.pop()
            parts += [f"]({printable(entity.label)} {entity.score:.2f})", styles[-1] * coloured]
        done = position
    return "".join([*parts, _shown(text[done:])])


def _shown(text: str) -> str:
    return "\n".join(map(printable, text.replace("\r\n", "\n").split("\n")))
