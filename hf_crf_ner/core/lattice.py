"""The sum and max passes over a batch of chains, in plain torch, for any device.

Sequences are packed: their words lie one after another in `unary` (words, tags), and `lengths`
(sequences,) says where each ends. Scores are float64, and minus infinity forbids.
"""

from functools import cached_property
from itertools import pairwise
from typing import Protocol

import torch
from torch import Tensor


class Lattice(Protocol):
    """What `Chain` asks of a back end."""

    def log_partition(self) -> Tensor:
        """(sequences,); 0 for an empty sequence."""

    def log_alpha(self) -> Tensor:
        """(words, tags): the log of the summed potentials of the prefixes that end there."""

    def expectations(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Tag marginals (words, tags) and expected step counts (tags, tags).

        Each sequence counts `weights` (sequences,) times, which makes the pair the gradient of
        the weighted log-partitions.
        """

    def viterbi(self) -> Tensor:
        """(words,): the best paths. Ties go to the lowest tag id, from the last word back."""


class TorchLattice:
    """Works in log space, a step at a time, on the sequences that are still running."""

    def __init__(self, unary: Tensor, transitions: Tensor, lengths: Tensor) -> None:
        self._transitions = transitions
        self._sequences = len(lengths)
        # Time-major order, longest sequence first: each step is a slice, with no padding.
        by_length = lengths.argsort(descending=True, stable=True)
        owner = torch.repeat_interleave(lengths)
        time = torch.arange(len(unary)) - (lengths.cumsum(0) - lengths)[owner]
        running = torch.bincount(time)
        slot = (running.cumsum(0) - running)[time] + by_length.argsort()[owner]
        self._running: list[int] = running.tolist()
        self._slot = slot.to(unary.device)
        self._filled = (lengths > 0).nonzero()[:, 0].to(unary.device)
        self._last = slot[(lengths.cumsum(0) - 1)[lengths > 0]].to(unary.device)
        self._unary = torch.empty_like(unary).index_copy_(0, self._slot, unary)

    def _steps(self, table: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Views of the rows of `table` before and after each step, for the running sequences."""
        slices = table.split(self._running) if self._running else ()
        return [(before[: len(after)], after) for before, after in pairwise(slices)]

    @cached_property
    def _alpha(self) -> Tensor:
        alpha = self._unary.clone()
        for before, after in self._steps(alpha):
            after += (before[:, :, None] + self._transitions).logsumexp(1)
        return alpha

    def log_partition(self) -> Tensor:
        totals = self._alpha[self._last].logsumexp(1)
        return totals.new_zeros(self._sequences).index_copy_(0, self._filled, totals)

    def log_alpha(self) -> Tensor:
        return self._alpha[self._slot]

    def expectations(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        marginals = torch.zeros_like(self._alpha)
        final = self._alpha[self._last].softmax(1).nan_to_num(0.0)
        marginals[self._last] = final * weights[self._filled, None]
        counts = torch.zeros_like(self._transitions)
        steps = zip(self._steps(self._alpha), self._steps(marginals), strict=True)
        for (alpha, _), (before, after) in reversed(list(steps)):
            # p(previous tag | this tag); an unreachable tag has no predecessor, hence NaN.
            origin = (alpha[:, :, None] + self._transitions).softmax(1).nan_to_num(0.0)
            pairs = origin * after[:, None, :]
            before.copy_(pairs.sum(2))
            counts += pairs.sum(0)
        return marginals[self._slot], counts

    def viterbi(self) -> Tensor:
        best = self._unary.clone()
        for before, after in self._steps(best):
            after += (before[:, :, None] + self._transitions).amax(1)
        tags = best.argmax(1)  # Right for last words; the loop mends the others.
        steps = zip(self._steps(best), self._steps(tags), strict=True)
        for (scores, _), (before, after) in reversed(list(steps)):
            before.copy_((scores + self._transitions.T[after]).argmax(1))
        return tags[self._slot]
