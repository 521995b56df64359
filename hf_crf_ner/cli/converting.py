"""`hf-crf-ner convert`."""

import os
from argparse import ArgumentParser, Namespace

from hf_crf_ner.cli.parsers import Files
from hf_crf_ner.cli.shared_options import (
    add_reading,
    add_writing,
    check_outputs,
    read_annotated,
    say,
)
from hf_crf_ner.core.text.errors import NerError, counted
from hf_crf_ner.core.text.nesting import outermost
from hf_crf_ner.data.writing import companions_of, output_format, write


def configure(parser: ArgumentParser) -> None:
    parser.set_defaults(run=run)
    parser.add_argument("source", metavar="IN", action=Files, help="annotated files or folders")
    parser.add_argument(
        "target", metavar="OUT", help="a .conll, .jsonl, .parquet or .spacy file, or brat's folder"
    )
    add_writing(parser, default_format="by the suffix of OUT, else conll")
    add_reading(parser)


def run(arguments: Namespace) -> None:
    check_outputs([arguments.target], [arguments.source])
    if not isinstance(arguments.source, str) and os.path.lexists(arguments.target):
        # After `convert *.conll`, it is one of the inputs.
        raise NerError(f"{arguments.target!r} exists; end with a new name for the joined files.")
    kind = output_format(arguments.target, arguments.format)
    beside = list(companions_of(arguments.target, kind).values())
    check_outputs(beside, [arguments.source])
    examples = read_annotated(arguments.source, arguments).examples
    write(examples, arguments.target, scheme=arguments.scheme, format=kind, types=arguments.types)
    kept = (outermost(e.spans) if kind == "conll" else e.spans for e in examples)
    entities = counted(sum(map(len, kept)), "entity", "entities")
    written = " and ".join([arguments.target, *beside])
    say(f"Converted {counted(len(examples), 'example')} with {entities} to {written}.")
