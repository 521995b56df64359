"""Which settings the frozen fit tries on dev: one option at a time, while the score rises."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from hf_crf_ner.training.options import Options

Fit = TypeVar("Fit")

# Each is three times the last, roughly. The fixed defaults below are among them.
_PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
_L2 = 1.0
_LIGHT_L2 = 0.3  # From a base, and in a plain fit of word features alone.
_WORD_L2_RATIO = 5.0
_PLAIN_WORD_L2_RATIO = 3.0
_UP, _DOWN = True, False


@dataclass(frozen=True)
class Setting:
    l2: float
    word_l2: float | None  # None for no word features.


def default_layers(layers: Sequence[int]) -> list[int]:
    """The upper half of all the `layers`: lower ones hold more of a word than of its use."""
    return list(layers[len(layers) // 2 :])


def default_setting(options: Options) -> Setting:
    """The given options, and fixed defaults for the rest."""
    is_light = options.base is not None or (options.plain_fit and options.features_alone)
    l2 = options.l2 or (_LIGHT_L2 if is_light else _L2)
    if options.features_alone:
        return Setting(l2, options.word_l2 or l2)
    return Setting(l2, (options.word_l2 or _word_l2(l2, options)) if options.features else None)


def _word_l2(l2: float, options: Options) -> float:
    """The penalty on word features that usually suits `l2` on states."""
    ratio = _PLAIN_WORD_L2_RATIO if options.fits_plainly else _WORD_L2_RATIO
    return float(f"{ratio * l2:g}")  # As it is printed, so that giving it repeats the fit.


def expected_trials(options: Options) -> int:
    """About how many fits `search` will make; 1 if there is nothing to choose."""
    return 1 + 2 * (options.l2 is None) + 2 * _word_l2_is_free(options)


def _word_l2_is_free(options: Options) -> bool:
    return not options.features_alone and bool(options.features) and options.word_l2 is None


class _Trials(Generic[Fit]):
    """Scores each setting once, and keeps the fit of the best. The earliest wins a tie."""

    def __init__(self, trial: Callable[[Setting], tuple[float, Fit]], first: Setting) -> None:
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
        current = origin
        for setting in path:
            if self.score(setting) > self.score(current):
                current = setting
            elif self.score(current) > 0:  # A fit that finds nothing gives no slope to stop on.
                break
        return current != origin


def search(trial: Callable[[Setting], tuple[float, Fit]], options: Options) -> tuple[Setting, Fit]:
    """The best setting by the score that `trial` gives, and the fit that came with it."""
    default = default_setting(options)
    trials = _Trials(trial, default if options.needs_features else replace(default, word_l2=None))
    if options.l2 is None:
        base = trials.best
        tied = options.features_alone and options.word_l2 is None
        trials.climb(base.l2, lambda l2: Setting(l2, l2 if tied else base.word_l2), _UP, _DOWN)
    if _word_l2_is_free(options):
        chosen = trials.best

        def with_features(scale: float) -> Setting:
            return replace(chosen, word_l2=_word_l2(scale, options))

        # If they help, a lower penalty may help more; if they harm, only a higher one mends it.
        helps = trials.score(with_features(chosen.l2)) > trials.score(chosen)
        ways = [_UP, _DOWN] if options.needs_features else [_DOWN if helps else _UP]
        trials.climb(chosen.l2, with_features, *ways)
    return trials.best, trials.best_fit
