"""A model for each fold, and what it makes of the examples that it did not train on."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

from hf_crf_ner.core.config import segmentation_of, tagset_of
from hf_crf_ner.core.runtime import choose_device
from hf_crf_ner.core.tagging.scorer import Posteriors
from hf_crf_ner.core.text.errors import NerError, counted
from hf_crf_ner.core.text.example import Example
from hf_crf_ner.core.text.tagset import TagSet
from hf_crf_ner.data.parts import Data
from hf_crf_ner.training.base.unmarked import PartlyMarked
from hf_crf_ner.training.distributed import Processes
from hf_crf_ner.training.finetuning.run import finetune, starts_from_fit
from hf_crf_ner.training.folds.assignment import Fold, assign_folds
from hf_crf_ner.training.folds.options import APPLICABLE, FoldOptions, data_used
from hf_crf_ner.training.frozen.fit import Fitted, final_tolerance, fit_folds
from hf_crf_ner.training.preparing import entity_types, read_parts
from hf_crf_ner.training.recipe import started
from hf_crf_ner.training.request import checked_request
from hf_crf_ner.training.run import Run
from hf_crf_ner.training.workspace import open_workspace
from hf_crf_ner.tuning.assessment import Assessment


class HeldOut(NamedTuple):
    """What a model that learnt from `train` makes of the examples at `indices`."""

    indices: Sequence[int]
    train: Sequence[Example]
    assessment: Assessment
    tagset: TagSet
    unjudged: Sequence[str]  # Types of a base that the data never marks.


def out_of_fold(data: Data, given: Mapping[str, Any]) -> list[HeldOut]:
    """Each fold's model is the one that `train` gives without dev, on the other folds."""
    for name in given:
        if name not in APPLICABLE:
            raise NerError(
                f"`{name}` does not apply to folds, whose models have no dev data and are not "
                f"kept; the options are {', '.join(APPLICABLE)}."
            )
    request = checked_request(given, FoldOptions)
    options = cast(FoldOptions, request.options)
    with open_workspace(options, Processes(), choose_device(options.device)) as workspace:
        parts, progress = read_parts(data, None, options), workspace.progress
        if parts.dev or parts.tests:
            progress.say(data_used(parts))
        entity_types(parts.train)
        folds = assign_folds(parts.train, options.folds, options.by, options.seed)
        progress.say(f"Holding out {counted(len(parts.train), 'example')} in {len(folds)} folds.")
        # Word features that only held-out words have keep a weight of zero, so nothing leaks.
        run, _ = started(parts.train, None, request, workspace)
        fits = fit_folds(run, folds, final_tolerance(run.options))
        needs_fits, results = not run.options.finetune or starts_from_fit(run), []
        with progress.bar("Folds", len(folds)) as bar:
            for fold in folds:
                results.append(_held_out(run, fold, next(fits) if needs_fits else None))
                bar.update()
        fits.close()
    return results


def _held_out(run: Run, fold: Fold, fitted: Fitted | None) -> HeldOut:
    examples, tagset = run.data.examples, tagset_of(run.config)
    rules = segmentation_of(run.config)
    data = PartlyMarked([examples[index] for index in fold.held_out], rules, run.unjudged)
    if run.options.finetune:
        posteriors = _finetuned(run, fold, fitted).scorer.posteriors(data.sentences).kept()
    else:
        posteriors = cast(Posteriors, cast(Fitted, fitted).held_out)
    assessment = Assessment(data, run.decoder, tagset.types, posteriors)
    train = [examples[index] for index in fold.train]
    return HeldOut(fold.held_out, train, assessment, tagset, run.unjudged)


def _finetuned(run: Run, fold: Fold, fitted: Fitted | None) -> Run:
    """A copy of the run's model, fine-tuned on the fold's training part."""
    places = run.places_of(fold.train)
    part = replace(
        run,
        tagger=copy.deepcopy(run.tagger),
        sentences=[run.sentences[place] for place in places],
        owners=[run.owners[place] for place in places],
        targets=[run.targets[place] for place in places],
    )
    finetune(part, fitted)
    return part
