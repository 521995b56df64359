"""Letting dev decide whether the encoder reads each sentence with its neighbours."""

from collections.abc import Sequence
from dataclasses import replace

from hf_crf_ner.core.encoders.kinds import main_encoder
from hf_crf_ner.core.text.example import CONTEXT_WORDS, Example, context_groups
from hf_crf_ner.training.frozen.fit import rough_fscore
from hf_crf_ner.training.run import Run


def with_context_if_better(run: Run) -> Run:
    """The run of a new model, with `context` if that was left open and dev scores it higher."""
    if not _is_open(run):
        return run
    say = run.workspace.progress.say
    say("The data has documents, so dev will decide on context.")
    alone = rough_fscore(run)
    run.config.context_words = CONTEXT_WORDS
    together = rough_fscore(replace(run))  # The copy groups its sentences anew.
    options = replace(run.options, context=together > alone)
    run.config.context_words = options.context_words
    choice = "with its neighbours" if options.context else "alone"
    scores = f"{100 * together:.1f} with context, and {100 * alone:.1f} without"
    say(f"Reading each sentence {choice}: dev F{options.beta:g} is {scores}.")
    return replace(run, options=options)


def _is_open(run: Run) -> bool:
    # On a machine's labels, the closer fit might only be the one that repeats more mistakes.
    if run.options.context is not None or run.dev is None or run.options.noisy:
        return False
    return (
        main_encoder(run.config).has_layers
        and _has_neighbours(run.sentences, run.workspace.processes.size)
        and _has_neighbours(run.dev.sentences, 1)
    )


def _has_neighbours(sentences: Sequence[Example], processes: int) -> bool:
    """Whether context would join some of them, and still leave a group for each process."""
    filled = [sentence for sentence in sentences if sentence.words]
    return processes <= len(context_groups(filled, CONTEXT_WORDS)) < len(filled)
