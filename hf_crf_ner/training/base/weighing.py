"""Weighing a base against a new model, so that giving a base never makes the result worse."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from hf_crf_ner.core.config import segmentation_of, set_segmentation
from hf_crf_ner.core.tagging.passages import gathered
from hf_crf_ner.core.tagging.scorer import Posteriors
from hf_crf_ner.core.text.errors import NerError, warn
from hf_crf_ner.core.text.example import Example
from hf_crf_ner.core.text.spans import Span
from hf_crf_ner.scoring.significance import Counts, fscores, resampled_gains, sentence_counts
from hf_crf_ner.training.base.start import BaseStart
from hf_crf_ner.training.base.unmarked import PartlyMarked
from hf_crf_ner.training.context import with_context_if_better
from hf_crf_ner.training.folds.assignment import Fold, sentence_folds
from hf_crf_ner.training.frozen.fit import TRIAL_TOLERANCE, Fitted, fit_folds, fit_head
from hf_crf_ner.training.options import Options
from hf_crf_ner.training.preparing import chosen_segmentation, nesting_depth, training_sentences
from hf_crf_ner.training.progress import Progress
from hf_crf_ner.training.request import Request
from hf_crf_ner.training.run import Run
from hf_crf_ner.training.starting import announce_encoder, default_encoder, new_tagger
from hf_crf_ner.training.targets import Target
from hf_crf_ner.tuning.segmented import SegmentedData

_FOLDS = 5
_ENOUGH_ENTITIES = 500  # Once the folds have held out so many, the others are skipped.
_LEAST_LEAD = 0.005


class _Trial(NamedTuple):
    """How a run does on held-out examples."""

    fitted: Fitted | None  # If those are dev, the fit is the final one.
    gold: list[Example]
    found: list[list[Span]]


def better_start(start: BaseStart, request: Request) -> tuple[Run, Fitted | None]:
    """The base's run or a new model's, whichever does better on dev or else on folds."""
    base, progress = start.run, start.run.workspace.progress
    folds = [] if base.dev else _enough_folds(base)
    if not (base.options.weigh_base and (base.dev or folds)):
        return base, None
    where = "on dev" if base.dev else "on folds of the training data"
    progress.say(f"Weighing the base against a new model, {where}.")
    own = _trial(base, folds)
    # No data shows the unjudged types, so a trusted base says where their entities are.
    keeps = base.unjudged if start.is_trusted else ()
    kept = [{span for span in row if span.label in keeps} for row in own.found]
    counts = _counts(base, own, kept)
    if start.is_trusted and (score := _fscore(base, counts)) + _least_lead(own) >= 1:
        progress.say(f"Keeping the base: it scores {100 * score:.1f}, with no room to gain.")
        return base, own.fitted
    rival = with_context_if_better(_rival(start, request))
    other = _trial(rival, folds)
    rival_counts = _counts(rival, other, kept)
    score, rival_score = _fscore(base, counts), _fscore(rival, rival_counts)
    reason = f"it scores {100 * score:.1f}, and a new model {100 * rival_score:.1f}"
    if start.is_trusted:
        is_kept = rival_score <= score + _least_lead(own)
    elif not (is_kept := _leads_clearly(base, own, counts, rival_counts)):
        reason += ", and most of the names that it found here before training were wrong"
    if is_kept:
        progress.say(f"Keeping the base: {reason}.")
        return base, own.fitted
    advice = "To keep it all the same, set weigh_base=False (--no-weigh-base)."
    progress.say(f"Setting the base aside: {reason}. {advice}")
    return rival, other.fitted


def _least_lead(trial: _Trial) -> float:
    """What a new model must gain over a trusted base: a little more than one entity is worth."""
    return _LEAST_LEAD + 1 / max(sum(len(example.spans) for example in trial.gold), 1)


def _leads_clearly(base: Run, trial: _Trial, counts: Counts, rival_counts: Counts) -> bool:
    """Whether a base that was mostly wrong wins in enough bootstrap resamples.

    Training mends only the mistakes that the data shows. Where names recur, the held-out sentences
    repeat those mistakes and hide the others, so a narrow win there would be a loss on new text.
    """
    beta, seed = base.options.beta, base.options.seed
    gains = resampled_gains(counts[None], rival_counts[None], resamples=1000, beta=beta, seed=seed)
    needed = (1 + _share_recurring(base, trial)) / 2
    return base.workspace.processes.from_leader(bool((gains > 0).mean() >= needed))


def _share_recurring(run: Run, trial: _Trial) -> float:
    """Of the held-out entities, the share whose name the data has more than once."""

    def names(examples: Sequence[Example]) -> list[Sequence[str]]:
        return [e.words[span.start : span.end] for e in examples for span in e.spans]

    times = Counter(names([*run.data.gold, *(run.dev.gold if run.dev else ())]))
    return fmean([times[name] > 1 for name in names(trial.gold)] or [1])


def _enough_folds(run: Run) -> list[Fold]:
    examples, chosen, entities = run.data.examples, [], 0
    for fold in sentence_folds(examples, _FOLDS, run.options.seed):
        if entities < _ENOUGH_ENTITIES:
            chosen.append(fold)
            entities += sum(len(examples[index].spans) for index in fold.held_out)
    return chosen


def _trial(run: Run, folds: Sequence[Fold]) -> _Trial:
    if run.dev:
        fitted = fit_head(run)
        return _Trial(fitted, run.dev.gold, _found(fitted.held_out, run.dev))
    gold, found = [], []
    fits = fit_folds(replace(run, workspace=run.workspace.alone()), folds, TRIAL_TOLERANCE)
    for fold, fit in zip(folds, fits, strict=True):
        data = SegmentedData(
            [run.data.examples[i] for i in fold.held_out], segmentation_of(run.config)
        )
        gold += data.gold
        found += _found(fit.held_out, data)
    return _Trial(None, gold, found)


def _found(posteriors: Posteriors | None, data: SegmentedData) -> list[list[Span]]:
    """The likeliest entities of each example, of all types."""
    assert posteriors is not None
    return gathered(data.passages, posteriors.rows(lambda batch: batch.best_spans()))


def _counts(run: Run, trial: _Trial, kept: Sequence[set[Span]]) -> Counts:
    """(examples, 3). `kept` stands in for the gold entities of the unjudged types."""
    marked = [[span for span in row if span.label not in run.unjudged] for row in trial.found]
    others = [{span for span in row if span.label in run.unjudged} for row in trial.found]
    added = [(len(a & b), len(a), len(b)) for a, b in zip(others, kept, strict=True)]
    return sentence_counts(trial.gold, marked) + np.array(added, np.float64)


def _fscore(run: Run, counts: Counts) -> float:
    # Processes may round differently, and all must make the same choice.
    return run.workspace.processes.from_leader(float(fscores(counts.sum(0), run.options.beta)))


def _rival(start: BaseStart, request: Request) -> Run:
    """The new model that `train` would start without the base."""
    if request.names_encoder:
        return _new_run(start, request.without_base(request.given.encoder))
    run = start.run
    try:
        encoder = default_encoder(run.data.examples, run.options.token, run.workspace.progress)
        return _new_run(start, request.without_base(encoder))
    except NerError as error:  # Training from a local base must work offline too.
        warn(f"The base is weighed against word features alone. {error}")
        return _new_run(start, request.without_base(None))


def _new_run(start: BaseStart, options: Options) -> Run:
    """It has the types of the base's run, and learns the unmarked ones from the same targets."""
    base, workspace = start.run, start.run.workspace
    announce_encoder(options, workspace.progress)
    rules, data = segmentation_of(base.config), base.data
    sentences, owners, targets = base.sentences, base.owners, base.targets
    if not start.plan.unmarked:  # It is then free to cut the text as suits the data.
        rules = chosen_segmentation(data.examples, options, Progress(shown=False))
        data = SegmentedData(data.examples, rules)
        sentences, owners = training_sentences(data, options)
        targets = [Target()] * len(sentences)
    tagger = new_tagger(data, sentences, start.plan.types, nesting_depth(sentences), options)
    set_segmentation(tagger.model.config, rules)
    tagger.model.to(workspace.device)
    dev = PartlyMarked(base.dev.examples, rules, base.unjudged) if base.dev else None
    origin = {"name": f"{base.records['base']['name']}, set aside", "unjudged": base.unjudged}
    run = Run(options, workspace, tagger, data, sentences, owners, targets, dev)
    return replace(run, unjudged=base.unjudged, records={**base.records, "base": origin})
