"""The minimum of a penalised loss on fixed inputs, by L-BFGS. It is unique."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from hf_crf_ner.training.frozen.design import Block
from hf_crf_ner.training.frozen.losses import Likelihood

Weights = dict[str, Tensor]  # By block name, each (rows, tags).

CONSTANTS = "constants"  # Rows: the bias, then for a CRF the start, end and transition scores.
MAX_ROUNDS = 100
_STEPS_PER_ROUND = 5
# Roughly a word's p(1 - p) for an entity tag, stretched: how much one word curves the objective.
_CURVATURE = 0.006


class _Objective:
    """The penalised loss over one table of weights, scaled so that it is nearly round.

    That moves no optimum, and L-BFGS gets there in a fraction of the steps. The constants have a
    column for each tag, and the other blocks one for each axis of the prior.
    """

    def __init__(self, likelihood: Likelihood, blocks: Mapping[str, tuple[Block, float]]) -> None:
        self._likelihood, self._blocks = likelihood, blocks
        eigen = likelihood.team.from_leader(tuple(torch.linalg.eigh(likelihood.covariance())))
        variances, axes = (part.to(likelihood.device) for part in eigen)
        self._to_tags, self._to_axes = (axes * variances.sqrt()).T, axes / variances.sqrt()
        curvatures = [
            l2 + _CURVATURE * block.uses.to(axes).outer(variances ** (name != CONSTANTS))
            for name, (block, l2) in blocks.items()
        ]
        self._scale = torch.cat(curvatures).rsqrt_()

    def pack(self, weights: Weights) -> Tensor:
        parts = _turned({name: weights[name] for name in self._blocks}, self._to_axes)
        return torch.cat(list(parts.values())) / self._scale

    def unpack(self, point: Tensor) -> Weights:
        return _turned(self._parts(point), self._to_tags)

    def _parts(self, point: Tensor) -> Weights:
        parts = (point * self._scale).split([block.rows for block, _ in self._blocks.values()])
        return dict(zip(self._blocks, parts, strict=True))

    def __call__(self, point: Tensor) -> tuple[float, Tensor]:
        parts, blocks, team = self._parts(point), self._blocks.items(), self._likelihood.team
        scores = {name: block.scores(parts[name]) for name, (block, _) in blocks}
        first, *others = _turned(scores, self._to_tags).values()
        loss, residuals, steps = self._likelihood(sum(others, first).contiguous(), parts[CONSTANTS])
        on_axes, gradients = residuals @ self._to_tags.T, {}
        for name, (block, l2) in blocks:
            penalty = l2 / team.size
            loss += penalty / 2 * parts[name].square().sum().item()
            gradient = block.gradient(residuals if name == CONSTANTS else on_axes)
            gradients[name] = gradient.add_(parts[name], alpha=penalty)
        gradients[CONSTANTS] += steps
        # Summing last gives every process the same bits, so all take the same steps.
        whole = torch.cat(list(gradients.values())).mul_(self._scale)
        return sum(team.from_all(loss)), team.total(whole)


def _turned(tables: Weights, basis: Tensor) -> Weights:
    return {name: part if name == CONSTANTS else part @ basis for name, part in tables.items()}


@torch.no_grad()
def minimize(
    likelihood: Likelihood,
    blocks: Mapping[str, tuple[Block, float]],
    start: Weights,
    *,
    tolerance: float,
    on_round: Callable[[float], object] = lambda gain: None,
) -> Weights:
    """The weights that minimise the loss plus, for each block, `l2` / 2 times their squares.

    Squares are measured by the inverse of the likelihood's `covariance`, but for the constants.
    It begins at `start`, or at zero for a block that is not there, and stops when a round of
    steps gains less than `tolerance` of the objective. `on_round` is told each round's gain.
    """
    objective = _Objective(likelihood, blocks)
    zeros = {
        name: torch.zeros(block.rows, len(likelihood.tagset), device=likelihood.device)
        for name, (block, _) in blocks.items()
    }
    point = objective.pack(zeros | start)
    optimizer = torch.optim.LBFGS(
        [point],
        max_iter=_STEPS_PER_ROUND,
        max_eval=5 * _STEPS_PER_ROUND,
        history_size=5,
        line_search_fn="strong_wolfe",
    )
    losses: list[float] = []
    latest: list[tuple[Tensor, float]] = []

    def evaluate() -> float:
        # A round begins by asking for the point at which the last one ended.
        if not (latest and torch.equal(latest[0][0], point)):
            loss, point.grad = objective(point)
            latest[:] = [(point.clone(), loss)]
        losses.append(latest[0][1])
        return losses[-1]

    for _ in range(MAX_ROUNDS):
        losses.clear()
        optimizer.step(evaluate)
        gain = (losses[0] - min(losses)) / max(losses[0], 1e-12)
        on_round(gain)
        if not gain > tolerance:
            break
    return objective.unpack(point)
