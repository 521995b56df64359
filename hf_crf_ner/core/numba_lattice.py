"""The default back end on the CPU.

The sum pass multiplies scaled probabilities, which needs no `log` or `exp` for each pair of
tags. A sequence whose numbers come near underflow is redone in log space.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .numba_passes import (
    Messages,
    Transitions,
    backward,
    fill_unary,
    forward,
    score_paths,
    subtract_paths,
    transitions_of,
    viterbi,
)
from .potentials import Floats, Integers, Potentials

Result = TypeVar("Result")

# About a millisecond of a pass, in pairs of tags: a thread that has less costs more than it saves.
_WORK_PER_THREAD = 4_000_000
_WORK_PER_WORD = 400


class NumbaLattice:
    """A `Lattice` that shares out large batches among as many threads as torch uses."""

    def __init__(self, potentials: Potentials) -> None:
        self._emissions = potentials.emissions.contiguous().numpy()
        self._steps, self._rows = potentials.steps.numpy(), potentials.rows
        self._lengths, self._bounds = potentials.lengths, potentials.bounds
        self._unary = np.empty((len(self._rows), self._emissions.shape[1]))
        fill_unary(self._bounds, self._emissions, self._rows, self._steps, self._unary)

    def _shared_out(self, work: Callable[[Integers], Result]) -> list[Result]:
        """The results of `work` on the bounds of each thread's sequences."""
        words, tags = self._unary.shape
        worth = words * (tags * tags + _WORK_PER_WORD) // _WORK_PER_THREAD
        threads = min(torch.get_num_threads(), worth, len(self._lengths))
        if threads < 2:
            return [work(self._bounds)]
        cuts = self._bounds.searchsorted(np.linspace(0, words, threads + 1))
        mine, *others = (self._bounds[first : last + 1] for first, last in pairwise(cuts))
        # No thread outlives the call, so a forked process misses none.
        with ThreadPoolExecutor(len(others)) as pool:
            pending = pool.map(work, others)
            return [work(mine), *pending]

    @cached_property
    def _transitions(self) -> Transitions:
        return transitions_of(self._steps)

    @cached_property
    def _messages(self) -> Messages:
        unary, transitions = self._unary, self._transitions
        out = Messages(np.empty_like(unary), np.empty(len(unary)), np.empty(len(unary), np.bool_))

        def work(bounds: Integers) -> None:
            words = slice(bounds[0], bounds[-1])
            with np.errstate(all="ignore"):  # NumPy's exp is vectorised, and Numba's is not.
                np.exp(unary[words], out=out.alpha[words])
            forward(bounds, unary, transitions, out)

        self._shared_out(work)
        return out

    def _expectations(self, weights: Floats, rows: Integers, out: NDArray[Any]) -> Floats:
        work = partial(
            backward,
            messages=self._messages,
            steps=self._transitions,
            weights=weights,
            rows=rows,
            out=out,
        )
        counts, *others = self._shared_out(work)
        return sum(others, counts)

    def unary(self) -> Tensor:
        return torch.from_numpy(self._unary)

    def log_partition(self) -> Tensor:
        totals, filled = np.zeros(len(self._lengths)), self._lengths > 0
        totals[filled] = self._messages.log_scale[self._bounds[1:][filled] - 1]
        return torch.from_numpy(totals)

    def path_scores(self, path: Integers) -> Tensor:
        return torch.from_numpy(score_paths(self._bounds, self._unary, self._steps, path))

    def log_alpha(self) -> Tensor:
        alpha, log_scale, at_first = self._messages
        scaled = torch.from_numpy(at_first[self._bounds[:-1].repeat(self._lengths), None])
        shares, scale = torch.from_numpy(alpha), torch.from_numpy(log_scale[:, None])
        return torch.where(scaled, shares.log() + scale, shares)

    def marginals(self) -> Tensor:
        marginals = np.zeros_like(self._unary)
        self._expectations(np.ones(len(marginals)), np.arange(len(marginals)), marginals)
        return torch.from_numpy(marginals)

    def gradients(self, weights: Tensor, path: Integers | None) -> tuple[Tensor, Tensor]:
        out, each = np.zeros_like(self._emissions), weights.numpy().repeat(self._lengths)
        counts = self._expectations(each, self._rows, out)
        if path is not None:
            subtract_paths(self._bounds, path, each, self._rows, out, counts)
        return torch.from_numpy(out), torch.from_numpy(counts)

    def viterbi(self) -> Tensor:
        path = np.empty(len(self._unary), np.int64)
        self._shared_out(lambda bounds: viterbi(bounds, self._unary, self._steps, path))
        return torch.from_numpy(path)
