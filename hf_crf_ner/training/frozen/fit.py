"""The fit stage: a head on a frozen encoder, with its penalties chosen on dev."""

import math
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from hf_crf_ner.core.tagging.scorer import Posteriors
from hf_crf_ner.core.text.example import Example
from hf_crf_ner.training.folds.assignment import Fold
from hf_crf_ner.training.frozen.inputs import Inputs
from hf_crf_ner.training.frozen.problem import Fit, Problem, Setting
from hf_crf_ner.training.frozen.weights import HeadWeights
from hf_crf_ner.training.options import Options
from hf_crf_ner.training.run import Run
from hf_crf_ner.tuning.fitting import tune

TRIAL_TOLERANCE = 5e-3  # A rough optimum ranks settings as well as an exact one.
_FINAL_TOLERANCE = 1e-3
# Each is about three times the last. The fixed defaults below are among them.
_PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
_L2, _WORD_L2_RATIO = 1.0, 5.0
_PLAIN_FEATURES_L2, _PLAIN_WORD_L2_RATIO = 0.3, 3.0
_UP, _DOWN = True, False
# Training data with under this share of dev's entities per word may lack labels. Complete data can
# be sparser than its dev too: WNUT 2017 has 59%.
_SPARSE = 0.55


class Fitted(NamedTuple):
    weights: HeadWeights
    setting: Setting
    held_out: Posteriors | None  # What those weights make of dev, or of a fold's own sentences.


def fit_head(run: Run) -> Fitted:
    """The weights for the run's model, which is left as it is."""
    options, places = run.options, run.own_places()
    problem = _problem(run, run.encode_own(run.shown), places)
    setting, start = default_setting(options), None
    dev = run.encode(run.dev.sentences, exact=True) if run.dev else None
    if dev is not None and _expected_trials(options) > 1:
        setting, start = _choose_setting(run, problem, dev)
    tolerance = final_tolerance(options)
    with run.workspace.progress.bar("Fitting", 1.0) as bar:

        def advance(gain: float) -> None:
            # L-BFGS gains fall about geometrically, so their logarithm measures the progress.
            done = math.log(max(gain, tolerance)) / math.log(tolerance)
            bar.update(max(done - bar.n, 0.0))

        weights = problem.fit(setting, tolerance, start, advance).weights
    return Fitted(weights, setting, weights.posteriors(run.config, dev) if dev else None)


def rough_fscore(run: Run) -> float:
    """The dev score of a quick fit with the default setting."""
    assert run.dev is not None
    problem = _problem(run, run.encode_own(run.shown), run.own_places())
    fit = problem.fit(default_setting(run.options), TRIAL_TOLERANCE)
    return _fscore(run, fit, run.encode(run.dev.sentences, exact=True))


def _fscore(run: Run, fit: Fit, dev: Inputs) -> float:
    assert run.dev is not None
    own = tune(fit.weights.posteriors(run.config, dev), run.dev, run.options, run.options.seed)
    # Processes may round differently, and all must make the same choices.
    return run.workspace.processes.from_leader(own.fscore)


def fit_folds(run: Run, folds: Iterable[Fold], tolerance: float) -> Generator[Fitted, None, None]:
    """A head for each fold of the run's examples, all on one pass of the encoder."""
    shown, setting = run.encode(run.shown), default_setting(run.options)
    clear = shown if run.shown == list(run.sentences) else run.encode(run.sentences)
    room = shown.room(run.workspace.storage)
    for fold in folds:
        # Each fit starts afresh, because another fold's weights know the held-out labels.
        places = run.places_of(fold.train)
        problem = _problem(run, shown.of_sentences(places, room), places)
        weights = problem.fit(setting, tolerance).weights
        held_out = clear.of_sentences(run.places_of(fold.held_out, copies=False), room)
        yield Fitted(weights, setting, weights.posteriors(run.config, held_out))


def _problem(run: Run, inputs: Inputs, places: Sequence[int]) -> Problem:
    """`inputs` are those of the run's sentences at `places`."""
    problem = Problem(run.tagger.model, inputs, run.workspace, plain=run.options.plain_fit)
    return problem.towards([run.targets[place] for place in places], run.centre)


def final_tolerance(options: Options) -> float:
    # For word features alone, going on takes as long again and does not move dev F1.
    return TRIAL_TOLERANCE if options.features_alone else _FINAL_TOLERANCE


def default_setting(options: Options) -> Setting:
    """The given penalties, and fixed defaults for the rest."""
    if options.features_alone:
        l2 = options.l2 or (_PLAIN_FEATURES_L2 if options.plain_fit else _L2)
        return Setting(l2, options.word_l2 or l2)
    l2 = options.l2 or _L2
    return Setting(l2, (options.word_l2 or _word_l2(l2, options)) if options.features else None)


def _word_l2(l2: float, options: Options) -> float:
    """The penalty on word features that usually suits `l2` on states."""
    ratio = _PLAIN_WORD_L2_RATIO if options.plain_fit else _WORD_L2_RATIO
    return float(f"{ratio * l2:g}")  # Rounded as it is printed, so that giving it repeats the fit.


def _word_l2_is_free(options: Options) -> bool:
    return not options.features_alone and bool(options.features) and options.word_l2 is None


def _expected_trials(options: Options) -> int:
    """About how many fits `search` will make; 1 if there is nothing to choose."""
    return 1 + 2 * (options.l2 is None) + 2 * _word_l2_is_free(options)


def _choose_setting(run: Run, problem: Problem, dev: Inputs) -> tuple[Setting, Fit]:
    options, progress, trials = run.options, run.workspace.progress, _expected_trials(run.options)
    with progress.bar("Choosing on dev", trials) as bar:

        def trial(setting: Setting) -> tuple[float, Fit]:
            fit = problem.fit(setting, TRIAL_TOLERANCE)
            fscore = _fscore(run, fit, dev)
            progress.say(f"  {setting}: dev F{options.beta:g} {100 * fscore:.1f}")
            bar.total = max(trials, bar.n + 2)
            bar.update()
            return fscore, fit

        setting, fit = search(trial, options, may_lack_labels=_may_lack_labels(run))
        bar.total = bar.n
    progress.say(f"Chose {setting}.")
    return setting, fit


def _may_lack_labels(run: Run) -> bool:
    assert run.dev is not None
    if run.options.plain_fit or not all(target.is_gold for target in run.targets):
        return False
    return _entity_rate(run.sentences) < _SPARSE * _entity_rate(run.dev.labelled())


def _entity_rate(sentences: Sequence[Example]) -> float:
    return sum(len(s.spans) for s in sentences) / max(sum(len(s.words) for s in sentences), 1)


Trial = Callable[[Setting], tuple[float, Fit]]


def search(trial: Trial, options: Options, *, may_lack_labels: bool = False) -> tuple[Setting, Fit]:
    """The setting that `trial` scores best, and its fit. It varies one penalty at a time."""
    default = default_setting(options)
    trials = _Trials(trial, default if options.needs_features else replace(default, word_l2=None))
    if options.l2 is None:
        first = trials.best
        tied = options.features_alone and options.word_l2 is None
        trials.climb(first.l2, lambda l2: Setting(l2, l2 if tied else first.word_l2), _UP, _DOWN)
    if _word_l2_is_free(options):
        chosen = trials.best

        def with_features(scale: float) -> Setting:
            return replace(chosen, word_l2=_word_l2(scale, options))

        # If features help, a lower penalty may help more; if they harm, only a higher one can.
        helps = trials.score(with_features(chosen.l2)) > trials.score(chosen)
        ways = [_UP, _DOWN] if options.needs_features else [_DOWN if helps else _UP]
        trials.climb(chosen.l2, with_features, *ways)
    if may_lack_labels:
        trials.score(replace(trials.best, lenient=True))
    return trials.best, trials.best_fit


class _Trials:
    """Scores each setting once, and keeps the fit of the best. The earliest wins a tie."""

    def __init__(self, trial: Trial, first: Setting) -> None:
        self._trial = trial
        score, self.best_fit = trial(first)
        self.best, self._scores = first, {first: score}

    def score(self, setting: Setting) -> float:
        if setting not in self._scores:
            self._scores[setting], fit = self._trial(setting)
            if self._scores[setting] > self._scores[self.best]:
                self.best, self.best_fit = setting, fit
        return self._scores[setting]

    def climb(self, start: float, setting_at: Callable[[float], Setting], *ways: bool) -> None:
        """From the penalty `start`, go each of the `ways` in turn, until the score rises on one."""
        for up in ways:
            path = [p for p in _PENALTIES if (p > start if up else p < start)]
            if self._follow(setting_at(start), map(setting_at, sorted(path, reverse=not up))):
                return

    def _follow(self, origin: Setting, path: Iterable[Setting]) -> bool:
        """Go along `path` while the score rises, or is still 0. Returns whether it ever rose."""
        current = origin
        for setting in path:
            if self.score(setting) > self.score(current):
                current = setting
            elif self.score(current) > 0:
                break
        return current != origin
