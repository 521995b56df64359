"""The fixed inputs of a convex fit, as linear maps from weights to emissions.

Each block also knows a change of variables under which its part of the objective is nearly round.
That moves no optimum, and L-BFGS gets there in a fraction of the steps.
"""

from typing import Protocol

import torch
from torch import Tensor, nn

# Roughly a word's p(1 - p) for an entity tag: how much one word curves the objective.
_CURVATURE = 0.003
# Standardised states are shrunk by this, so that one penalty suits them and 0/1 features alike.
_STATE_SCALE = 0.1
_CHUNK_WORDS = 8192


class Block(Protocol):
    """Some columns of the design matrix, with weights (rows, tags)."""

    rows: int

    def scores(self, weights: Tensor) -> Tensor:
        """(rows, tags) -> (words, tags)."""

    def gradient(self, residuals: Tensor) -> Tensor:
        """The transpose of `scores`: (words, tags) -> (rows, tags)."""

    def precondition(self, weights: Tensor, l2: float, power: float) -> Tensor:
        """Multiply by a power of an estimate of the Hessian."""


def curvature(words: Tensor | float, l2: float) -> Tensor:
    """An estimate of the second derivative in a weight that `words` words use."""
    return torch.as_tensor(l2 + _CURVATURE * words)


class StateBlock:
    """Encoder states (words, width). They are standardised in the weights, never copied."""

    def __init__(self, states: Tensor) -> None:
        self._states = states
        self.rows = states.shape[1]
        chunks = states.split(_CHUNK_WORDS)
        total = torch.stack([chunk.sum(0) for chunk in chunks]).sum(0)
        self._mean = total / len(states)
        gram = states.new_zeros(self.rows, self.rows)
        for chunk in chunks:
            centred = chunk - self._mean
            gram += centred.T @ centred
        spread = (gram.diagonal() / len(states)).sqrt()
        self._scale = torch.where(spread > 1e-6, _STATE_SCALE / spread, 0.0)[:, None]
        energy, self._axes = torch.linalg.eigh(gram * self._scale * self._scale.T)
        self._energy = energy.clamp(min=0.0)[:, None]

    def unscaled(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The same map on raw states: its weights (width, tags) and bias (tags,)."""
        raw = weights * self._scale
        return raw, -self._mean @ raw

    def scores(self, weights: Tensor) -> Tensor:
        raw, bias = self.unscaled(weights)
        return torch.addmm(bias, self._states, raw)

    def gradient(self, residuals: Tensor) -> Tensor:
        raw = (residuals.T @ self._states).T - torch.outer(self._mean, residuals.sum(0))
        return raw * self._scale

    def precondition(self, weights: Tensor, l2: float, power: float) -> Tensor:
        result: Tensor = self._axes @ (
            curvature(self._energy, l2) ** power * (self._axes.T @ weights)
        )
        return result


class FeatureBlock:
    """The word features that occur among `keys` (words, templates)."""

    def __init__(self, keys: Tensor) -> None:
        self.keys, self._rows, self._counts = keys.unique(return_inverse=True, return_counts=True)
        self.rows = len(self.keys)
        # The words of each feature in turn, which makes the gradient a sum over bags too.
        self._words = self._rows.flatten().argsort(stable=True) // keys.shape[1]
        self._firsts = self._counts.cumsum(0) - self._counts

    def scores(self, weights: Tensor) -> Tensor:
        return nn.functional.embedding_bag(self._rows, weights, mode="sum")

    def gradient(self, residuals: Tensor) -> Tensor:
        return nn.functional.embedding_bag(self._words, residuals, self._firsts, mode="sum")

    def precondition(self, weights: Tensor, l2: float, power: float) -> Tensor:
        result: Tensor = curvature(self._counts[:, None], l2) ** power * weights
        return result


class ConstantBlock:
    """Weights that every word uses: the bias, and the scores of steps, which emit nothing."""

    def __init__(self, words: int, rows: int) -> None:
        self._words, self.rows = words, rows

    def scores(self, weights: Tensor) -> Tensor:
        return weights[0].expand(self._words, -1)

    def gradient(self, residuals: Tensor) -> Tensor:
        return nn.functional.pad(residuals.sum(0, keepdim=True), (0, 0, 0, self.rows - 1))

    def precondition(self, weights: Tensor, l2: float, power: float) -> Tensor:
        uses = weights.new_full((self.rows, 1), self._words / weights.shape[1])
        uses[0] = self._words
        result: Tensor = curvature(uses, l2) ** power * weights
        return result
