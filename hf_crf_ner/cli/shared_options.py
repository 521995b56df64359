"""Options that several commands have. Commands import torch only once they run."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import printable
from ..core.schemes import INPUT_SCHEMES
from ..data.annotated import AnnotatedFile
from ..data.files import read_file

if TYPE_CHECKING:
    from ..core.tagger import Tagger


def add_reading(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading annotated files (detected unless given)")
    group.add_argument("--encoding", metavar="NAME", help="such as utf-8 or latin-1")
    group.add_argument("--input-scheme", choices=INPUT_SCHEMES, help="how the tags are written")
    group.add_argument("--word-column", type=int, metavar="N", help="from 1, or from -1 backwards")
    group.add_argument("--tag-column", type=int, metavar="N", help="from 1, or from -1 backwards")


def read_quietly(path: str, arguments: Namespace, scheme: str | None = None) -> AnnotatedFile:
    return read_file(
        path,
        encoding=arguments.encoding,
        scheme=scheme or arguments.input_scheme,
        word_column=arguments.word_column,
        tag_column=arguments.tag_column,
    )


def read_annotated(path: str, arguments: Namespace) -> AnnotatedFile:
    file = read_quietly(path, arguments)
    file.warn()
    return file


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a folder or a Hub id")
    parser.add_argument("--revision", help="a branch, tag or commit of a Hub model")
    group = parser.add_argument_group("decoding (the model's saved choice unless given)")
    group.add_argument(
        "--decoder",
        choices=("viterbi", "threshold", "f1"),
        help="the likeliest tags, spans above --threshold, or the best expected F1 of all input",
    )
    group.add_argument(
        "--threshold", type=float, metavar="P", help="lower finds more, higher errs less"
    )


def load_model(arguments: Namespace) -> "Tagger":
    from ..core.tagger import load

    tagger = load(arguments.model, revision=arguments.revision)
    if not Path(arguments.model).exists():
        say(f"Model: {arguments.model}, from the Hugging Face Hub.")
    return tagger


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)
