"""Letting dev decide how a model uses documents: as the encoder's context, and to carry names."""

from collections.abc import Sequence
from dataclasses import replace

from hf_crf_ner.core.encoders.kinds import main_encoder
from hf_crf_ner.core.tagging.carrying import carried
from hf_crf_ner.core.tagging.scorer import Posteriors
from hf_crf_ner.core.text.example import CONTEXT_WORDS, Example, context_groups, documents_in
from hf_crf_ner.training.frozen.fit import rough_fscore
from hf_crf_ner.training.run import Run
from hf_crf_ner.tuning.fitting import tune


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


def carry_names_if_better(run: Run, on_dev: Posteriors) -> Posteriors:
    """Set the trained model to carry names if dev scores that higher; and give its dev results."""
    dev, options = run.dev, run.options
    if dev is None or run.config.nesting_depth > 1 or not _has_documents(dev.sentences):
        return on_dev
    together = carried(on_dev, dev.sentences)
    scores = [tune(each, dev, options, options.seed).fscore for each in (on_dev, together)]
    old, new = run.workspace.processes.from_leader(scores)
    run.config.carries_names = new > old
    if not run.config.carries_names:
        return on_dev
    run.workspace.progress.say(
        f"Carrying names to their other mentions in a document: dev F{options.beta:g} rises from "
        f"{100 * old:.1f} to {100 * new:.1f}."
    )
    return together


def _has_documents(sentences: Sequence[Example]) -> bool:
    """Whether some share a document, or one is so long that it must be a document itself."""
    are_joined = len(documents_in(sentences)) < len(sentences)
    return are_joined or any(len(sentence.words) > CONTEXT_WORDS for sentence in sentences)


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
