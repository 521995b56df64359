"""The forward, backward and Viterbi passes of `core.crf`, in NumPy alone."""

from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np

from hf_crf_ner.core.decoding.posterior import Messages
from hf_crf_ner.core.text.arrays import Floats, Integers

# Within these bounds no product of probabilities underflows, so each zero is a true zero.
_LARGEST_SCORE = 100.0
_SMALLEST_LOG_SHARE = -500.0
_FEW_SUMS = 500  # Below this, one call in log space is quicker than the five of a product.


def messages_of(emissions: Floats, lengths: Integers, steps: Floats) -> Messages:
    """`emissions` is (words, tags), packed. A last, extra tag in `steps` is a sequence's edge."""
    ends = lengths.cumsum()[lengths > 0]
    unary, transitions = emissions.astype(np.float64), steps[:-1, :-1]
    unary[ends - lengths[lengths > 0]] += steps[-1, :-1]
    unary[ends - 1] += steps[:-1, -1]
    order, links = _in_time_order(lengths)
    timed, back = unary[order], np.argsort(order)
    with np.errstate(divide="ignore", invalid="ignore"):
        alpha = _swept(timed, links, _log_product(transitions))
        beta = _swept(timed, ((b, a) for a, b in reversed(links)), _log_product(transitions.T))
        joint = np.where(timed > -np.inf, alpha + beta - timed, -np.inf)
    marginals = np.exp(joint - joint.max(1, keepdims=True))
    marginals /= marginals.sum(1, keepdims=True)
    path = _viterbi(timed, links, transitions)
    return Messages(lengths, unary, transitions, alpha[back], marginals[back], path[back])


def _in_time_order(lengths: Integers) -> tuple[Integers, list[tuple[slice, slice]]]:
    """The words by position, longest sequence first, and the rows before and after each step."""
    time = np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)
    running = np.bincount(time)
    firsts = pairwise((running.cumsum() - running).tolist())
    steps = zip(firsts, running[1:].tolist(), strict=True)
    links = [(slice(a, a + going), slice(b, b + going)) for (a, b), going in steps]
    return np.lexsort((-lengths.repeat(lengths), time)), links


def _swept(
    unary: Floats, links: Iterable[tuple[slice, slice]], step: Callable[[Floats], Floats]
) -> Floats:
    table = unary.copy()
    for source, target in links:
        table[target] += step(table[source])
    return table


def _log_product(scores: Floats) -> Callable[[Floats], Floats]:
    """A step over `scores` (tags, tags), from logs (rows, tags) to logs."""
    is_moderate = (abs(scores[scores > -np.inf]) < _LARGEST_SCORE).all()
    factors = np.exp(scores.clip(max=_LARGEST_SCORE))

    def step(logs: Floats) -> Floats:
        if is_moderate and len(logs) * scores.size > _FEW_SUMS:
            peaks: Floats = logs.max(1, keepdims=True)
            shares = logs - peaks
            if shares.min(where=shares > -np.inf, initial=0.0) > _SMALLEST_LOG_SHARE:
                product: Floats = np.log(np.exp(shares) @ factors) + peaks
                return product
        summed: Floats = np.logaddexp.reduce(logs[:, :, None] + scores, 1)
        return summed

    return step


def _viterbi(unary: Floats, links: list[tuple[slice, slice]], transitions: Floats) -> Integers:
    best = _swept(unary, links, lambda logs: (logs[:, :, None] + transitions).max(1))
    tags: Integers = best.argmax(1)  # Correct at last words; the loop sets the others.
    for before, after in reversed(links):
        tags[before] = (best[before] + transitions.T[tags[after]]).argmax(1)
    return tags
