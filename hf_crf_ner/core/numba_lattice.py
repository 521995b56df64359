"""The passes of `lattice.py` as Numba kernels, the default on the CPU.

The sum pass multiplies scaled probabilities, which needs no `log` or `exp` for each pair of
tags. A sequence whose numbers come near underflow is redone in log space.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

try:  # Code beside a checkpoint must import without Numba.
    import numba

    HAS_NUMBA = True
except ImportError:
    HAS_NUMBA = False

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Kernel = TypeVar("Kernel", bound=Callable[..., object])

# A product of three factors above this cannot underflow, so every zero is a true zero.
_SMALLEST = 1e-100
_LOG_SMALLEST = float(np.log(_SMALLEST))


def _compiled(kernel: Kernel) -> Kernel:
    if not HAS_NUMBA:
        return kernel
    # Sums may be reordered, so that they vectorise; infinities and NaN keep their meaning.
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"reassoc", "contract"},
    }
    try:
        return cast(Kernel, numba.njit(cache=True, **options)(kernel))
    except RuntimeError:  # No writable folder for the cache.
        return cast(Kernel, numba.njit(**options)(kernel))


@_compiled
def _argmax(scores: Floats, bonus: Floats) -> int:
    best = 0
    for k in range(1, len(scores)):
        if scores[k] + bonus[k] > scores[best] + bonus[best]:
            best = k
    return best


@_compiled
def _log_dot(scores: Floats, bonus: Floats) -> float:
    """logsumexp(scores + bonus)."""
    best = _argmax(scores, bonus)
    peak = scores[best] + bonus[best]
    if peak == -np.inf:
        return -np.inf
    total = 0.0
    for k in range(len(scores)):
        total += np.exp(scores[k] + bonus[k] - peak)
    return float(peak + np.log(total))


@_compiled
def _reach(alpha: Floats, steps: Floats, out: Floats) -> None:
    """out = alpha @ steps."""
    for k in range(len(out)):
        out[k] = 0.0
    for j in range(len(out)):
        mass = alpha[j]
        for k in range(len(out)):
            out[k] += mass * steps[j, k]


@_compiled
def _forward_scaled(
    unary: Floats, steps: Floats, shift: float, alpha: Floats, log_scale: Floats
) -> bool:
    """Fill `alpha` with rows that sum to 1; False if that came near underflow."""
    length, tags = unary.shape
    total = -shift
    for t in range(length):
        row = alpha[t]
        if t:
            _reach(alpha[t - 1], steps, row)
        peak, scale = -np.inf, 0.0
        for k in range(tags):
            peak = max(peak, unary[t, k])
        for k in range(tags):
            relative = unary[t, k] - peak
            row[k] = np.exp(relative) * (row[k] if t else 1.0)
            if -np.inf < relative < _LOG_SMALLEST or 0.0 < row[k] < _SMALLEST:
                return False
            scale += row[k]
        if not scale > 0.0:
            return False
        for k in range(tags):
            row[k] /= scale
        total += np.log(scale) + peak + shift
        log_scale[t] = total
    return True


@_compiled
def _forward_log(unary: Floats, incoming: Floats, alpha: Floats, log_scale: Floats) -> None:
    """Fill `alpha` with logs. `incoming` is the transposed transitions."""
    length, tags = unary.shape
    for t in range(length):
        for k in range(tags):
            alpha[t, k] = unary[t, k] + (_log_dot(alpha[t - 1], incoming[k]) if t else 0.0)
    log_scale[length - 1] = _log_dot(alpha[length - 1], np.zeros(tags))


@_compiled
def _backward_scaled(
    alpha: Floats, steps: Floats, weight: float, marginals: Floats, counts: Floats
) -> None:
    length, tags = alpha.shape
    ratio = np.empty(tags)
    for k in range(tags):
        marginals[length - 1, k] = weight * alpha[length - 1, k]
    for t in range(length - 1, 0, -1):
        _reach(alpha[t - 1], steps, ratio)
        for k in range(tags):
            ratio[k] = marginals[t, k] / ratio[k] if ratio[k] > 0.0 else 0.0
        for j in range(tags):
            mass, total = alpha[t - 1, j], 0.0
            for k in range(tags):
                pair = mass * steps[j, k] * ratio[k]
                counts[j, k] += pair
                total += pair
            marginals[t - 1, j] = total


@_compiled
def _backward_log(
    alpha: Floats, incoming: Floats, weight: float, marginals: Floats, counts: Floats
) -> None:
    length, tags = alpha.shape
    total = _log_dot(alpha[length - 1], np.zeros(tags))
    if total == -np.inf:
        return
    for k in range(tags):
        marginals[length - 1, k] = weight * np.exp(alpha[length - 1, k] - total)
    for t in range(length - 1, 0, -1):
        for k in range(tags):
            reached = _log_dot(alpha[t - 1], incoming[k])
            for j in range(tags if reached > -np.inf else 0):
                pair = marginals[t, k] * np.exp(alpha[t - 1, j] + incoming[k, j] - reached)
                counts[j, k] += pair
                marginals[t - 1, j] += pair


class _Steps(NamedTuple):
    """The transitions in the forms that the sum passes use."""

    scaled: Floats  # exp(transitions - shift)
    shift: float
    incoming: Floats  # The transposed logs.
    scalable: bool


class _Messages(NamedTuple):
    alpha: Floats  # (words, tags): scaled probabilities, or logs where not `scaled`.
    log_scale: Floats  # (words,): the log-partition, at a sequence's last word.
    scaled: NDArray[np.bool_]  # (sequences,)


@_compiled
def _forward(unary: Floats, steps: _Steps, bounds: Integers, out: _Messages) -> None:
    for index in range(len(bounds) - 1):
        words = slice(bounds[index], bounds[index + 1])
        alpha, log_scale = out.alpha[words], out.log_scale[words]
        out.scaled[index] = len(alpha) == 0 or (
            steps.scalable
            and _forward_scaled(unary[words], steps.scaled, steps.shift, alpha, log_scale)
        )
        if not out.scaled[index]:
            _forward_log(unary[words], steps.incoming, alpha, log_scale)


@_compiled
def _backward(
    messages: _Messages,
    steps: _Steps,
    bounds: Integers,
    weights: Floats,
    marginals: Floats,
    counts: Floats,
) -> None:
    for index in range(len(bounds) - 1):
        words = slice(bounds[index], bounds[index + 1])
        alpha = messages.alpha[words]
        if not messages.scaled[index]:
            _backward_log(alpha, steps.incoming, weights[index], marginals[words], counts)
        elif len(alpha):
            _backward_scaled(alpha, steps.scaled, weights[index], marginals[words], counts)


@_compiled
def _viterbi(
    unary: Floats, transitions: Floats, incoming: Floats, bounds: Integers, path: Integers
) -> None:
    tags = unary.shape[1]
    best, no_bonus = unary.copy(), np.zeros(tags)
    reached = np.empty(tags)
    for index in range(len(bounds) - 1):
        first, last = bounds[index], bounds[index + 1] - 1
        for t in range(first, last):
            reached[:] = -np.inf
            for j in range(tags):
                score = best[t, j]
                for k in range(tags):
                    reached[k] = max(reached[k], score + transitions[j, k])
            for k in range(tags):
                best[t + 1, k] += reached[k]
        # Finding the one back-pointer that is needed beats storing all of them.
        for t in range(last, first - 1, -1):
            path[t] = _argmax(best[t], no_bonus if t == last else incoming[path[t + 1]])


class NumbaLattice:
    """A `Lattice` on the CPU."""

    def __init__(self, unary: Tensor, transitions: Tensor, lengths: Tensor) -> None:
        self._unary = unary.contiguous().numpy()
        self._transitions = transitions.contiguous().numpy()
        self._lengths = lengths.numpy()
        self._bounds = np.concatenate(([0], np.cumsum(self._lengths)))

    @cached_property
    def _steps(self) -> _Steps:
        finite = self._transitions[np.isfinite(self._transitions)]
        shift = float(finite.max(initial=0.0))
        scalable = bool(finite.min(initial=0.0) - shift > _LOG_SMALLEST)
        incoming = np.ascontiguousarray(self._transitions.T)
        return _Steps(np.exp(self._transitions - shift), shift, incoming, scalable)

    @cached_property
    def _messages(self) -> _Messages:
        scaled = np.empty(len(self._lengths), np.bool_)
        messages = _Messages(np.empty_like(self._unary), np.zeros(len(self._unary)), scaled)
        _forward(self._unary, self._steps, self._bounds, messages)
        return messages

    def log_partition(self) -> Tensor:
        totals, filled = np.zeros(len(self._lengths)), self._lengths > 0
        totals[filled] = self._messages.log_scale[self._bounds[1:][filled] - 1]
        return torch.from_numpy(totals)

    def log_alpha(self) -> Tensor:
        alpha, log_scale = map(torch.from_numpy, self._messages[:2])
        scaled = torch.from_numpy(np.repeat(self._messages.scaled, self._lengths))
        return torch.where(scaled[:, None], alpha.log() + log_scale[:, None], alpha)

    def expectations(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        marginals, counts = np.zeros_like(self._unary), np.zeros_like(self._transitions)
        each = weights.contiguous().numpy()
        _backward(self._messages, self._steps, self._bounds, each, marginals, counts)
        return torch.from_numpy(marginals), torch.from_numpy(counts)

    def viterbi(self) -> Tensor:
        path = np.empty(len(self._unary), np.int64)
        _viterbi(self._unary, self._transitions, self._steps.incoming, self._bounds, path)
        return torch.from_numpy(path)
