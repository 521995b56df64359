"""Training a head on a frozen encoder, with its settings chosen on dev."""

import math
from collections.abc import Sequence
from dataclasses import replace

from hf_crf_ner.core.model.scorer import TorchScorer
from hf_crf_ner.core.tagging.scorer import Posteriors
from hf_crf_ner.core.text.context import context_groups
from hf_crf_ner.core.text.example import Example
from hf_crf_ner.training.distributed import Team
from hf_crf_ner.training.frozen.anchor import Anchor
from hf_crf_ner.training.frozen.convex import Weights
from hf_crf_ner.training.frozen.inputs import Inputs, encode_once
from hf_crf_ner.training.frozen.nested import problem_of
from hf_crf_ner.training.frozen.problem import Problem
from hf_crf_ner.training.frozen.search import Setting, default_setting, expected_trials, search
from hf_crf_ner.training.frozen.storage import Storage
from hf_crf_ner.training.options import Options
from hf_crf_ner.training.progress import Progress
from hf_crf_ner.tuning.card_records import record
from hf_crf_ner.tuning.cut_data import CutData
from hf_crf_ner.tuning.fitting import tune

# A rough optimum ranks settings as well as an exact one.
_TRIAL_TOLERANCE = 5e-3
_FINAL_TOLERANCE = 1e-3


def fit_frozen(
    scorer: TorchScorer,
    train: Sequence[Example],
    dev: CutData | None,
    options: Options,
    progress: Progress,
    team: Team,
    anchor: Anchor | None = None,
) -> Posteriors | None:
    """Fit the model's head in place. Returns its beliefs about dev."""
    with Storage(progress) as storage:
        return _fit(scorer, train, dev, options, storage, progress, team, anchor)


def _fit(
    scorer: TorchScorer,
    train: Sequence[Example],
    dev: CutData | None,
    options: Options,
    storage: Storage,
    progress: Progress,
    team: Team,
    anchor: Anchor | None,
) -> Posteriors | None:
    config = scorer.model.config
    mine = _share([example for example in train if example.words], config.context_words, team)
    inputs, *held_out = encode_once(
        scorer, [mine, dev.sentences] if dev else [mine], storage, progress
    )
    problem = problem_of(scorer, inputs, team, storage, anchor, plain=options.fits_plainly)
    setting, start = default_setting(options), None
    if dev:
        setting, start = _choose(problem, held_out[0], dev, options, progress)
    weights = _fit_fully(problem, setting, start, final_tolerance(options), progress)
    problem.install(weights)
    record(config, "settings", {"l2": setting.l2, "word_l2": setting.word_l2})
    return problem.posteriors(weights, held_out[0]) if dev else None


def final_tolerance(options: Options) -> float:
    # For word features alone, going on takes as long again and does not move dev F1.
    return _TRIAL_TOLERANCE if options.features_alone else _FINAL_TOLERANCE


def _share(train: Sequence[Example], context_words: int, team: Team) -> Sequence[Example]:
    """This process's examples. Each group becomes a document, so that it stays as it is."""
    if not context_words:
        return team.share(train)
    return [
        replace(train[index], doc_id=str(group.start))
        for group in team.share(context_groups(train, context_words))
        for index in group
    ]


def _choose(
    problem: Problem,
    inputs: Inputs,
    dev: CutData,
    options: Options,
    progress: Progress,
) -> tuple[Setting, Weights | None]:
    trials = expected_trials(options)
    if trials == 1:
        return default_setting(options), None
    with progress.bar("Choosing on dev", trials) as bar:

        def trial(setting: Setting) -> tuple[float, Weights]:
            weights = problem.fit(setting, _TRIAL_TOLERANCE)
            found = problem.posteriors(weights, inputs)
            fscore = tune(found, dev, options, options.seed).fscore
            fscore = problem.team.from_leader(fscore)  # Rounding must not part their searches.
            progress.say(f"  {_describe(setting)}: dev F{options.beta:g} {100 * fscore:.1f}")
            bar.total = max(trials, bar.n + 2)
            bar.update()
            return fscore, weights

        chosen = search(trial, options)
        bar.total = bar.n
    progress.say(f"Chose {_describe(chosen[0])}.")
    return chosen


def _fit_fully(
    problem: Problem, setting: Setting, start: Weights | None, tolerance: float, progress: Progress
) -> Weights:
    with progress.bar("Fitting", 1.0) as bar:

        def advance(gain: float) -> None:
            # L-BFGS gains fall about geometrically, so their logarithm measures the way done.
            done = math.log(max(gain, tolerance)) / math.log(tolerance)
            bar.update(max(done - bar.n, 0.0))

        return problem.fit(setting, tolerance, start, advance)


def _describe(setting: Setting) -> str:
    features = "no word features" if setting.word_l2 is None else f"word_l2={setting.word_l2:g}"
    return f"l2={setting.l2:g}, {features}"
