"""The frozen fit of a nested model: the flat problem, and then one over the words of entities."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from hf_crf_ner.core.crf.heads import Head, Inside, NestedHead, inner_weights_of
from hf_crf_ner.core.decoding.inner import PLACES, InnerWeights, Rows, inner_tags
from hf_crf_ner.core.model.scorer import TorchScorer
from hf_crf_ner.core.text.arrays import batches_by_length
from hf_crf_ner.core.text.tagset import TagSet
from hf_crf_ner.training.distributed import Team
from hf_crf_ner.training.frozen.anchor import Anchor
from hf_crf_ner.training.frozen.convex import CONSTANTS, Weights
from hf_crf_ner.training.frozen.design import ConstantBlock
from hf_crf_ner.training.frozen.inputs import Inputs, fitting_device
from hf_crf_ner.training.frozen.kinship import tag_covariance
from hf_crf_ner.training.frozen.losses import Likelihood
from hf_crf_ner.training.frozen.problem import Emitter, Problem
from hf_crf_ner.training.frozen.search import Setting
from hf_crf_ner.training.frozen.storage import Storage

_INNER = "inner "  # Before the names of the second problem's weights.
_SHARD_POSITIONS = 2**16


def problem_of(
    scorer: TorchScorer,
    train: Inputs,
    team: Team,
    storage: Storage,
    anchor: Anchor | None = None,
    *,
    plain: bool,
) -> Problem:
    """The one that suits the scorer's model."""
    if scorer.model.config.nesting_depth == 1:
        return Problem(scorer, train, team, anchor, plain=plain)
    return _NestedProblem(scorer, train, team, storage, plain=plain)


class _InnerLikelihood(Likelihood):
    """The loss of what lies inside the gold entities, in the inner emissions of their `words`."""

    outer: Tensor  # (words, tags): the emissions of the outer chain, once that is fitted.

    def __init__(self, scorer: TorchScorer, train: Inputs, team: Team, *, plain: bool) -> None:
        self.tagset, self.team, self._plain = scorer.tagset, team, plain
        self.device = fitting_device(scorer.model.device)
        spans, lengths = [e.spans for e in train.examples], [len(e.words) for e in train.examples]
        depth = scorer.model.config.nesting_depth
        parents, tags = inner_tags(self.tagset).gold(spans, lengths, depth)
        self.words = np.unique(Rows.over(parents).words)
        start = self.words.searchsorted(parents.start)
        parents = parents._replace(start=start, end=start + parents.end - parents.start)
        self._insides = [
            Inside(self.tagset, parents.keep(np.array(rows)), [tags[row] for row in rows])
            for rows in batches_by_length(list(map(len, tags)), _SHARD_POSITIONS)
        ]
        self.constants = ConstantBlock(len(self.words), sum(_rows(self.tagset)), team)

    def covariance(self) -> Tensor:
        return super().covariance() if self._plain else tag_covariance(self.tagset)

    def __call__(self, emissions: Tensor, constants: Tensor) -> tuple[float, Tensor, Tensor]:
        both = torch.cat([self.outer, emissions], 1).requires_grad_()
        constants, total = constants.detach().requires_grad_(), 0.0
        both.grad, constants.grad = torch.zeros_like(both), torch.zeros_like(constants)
        for inside in self._insides:
            with torch.enable_grad():
                loss = inside.summed_loss(both, _inner_weights(constants, self.tagset))
            loss.backward()
            total += loss.item()
        return total, both.grad[:, len(self.tagset) :].contiguous(), constants.grad


def _rows(tagset: TagSet) -> list[int]:
    """Of the constants: the bias, and then the fields of `InnerWeights`."""
    return [1, len(tagset), len(tagset.types), 2 * PLACES]


def _inner_weights(constants: Tensor, tagset: TagSet) -> InnerWeights:
    _, transitions, parents, places = constants.split(_rows(tagset))
    return InnerWeights(transitions, parents, places.reshape(2, PLACES, -1))


class _NestedProblem(Problem):
    """The outer chain is fitted as if it were alone, so it is the flat model of the same data."""

    def __init__(
        self, scorer: TorchScorer, train: Inputs, team: Team, storage: Storage, *, plain: bool
    ) -> None:
        super().__init__(scorer, train, team, plain=plain)
        self._scorer, self._loss = scorer, _InnerLikelihood(scorer, train, team, plain=plain)
        words = torch.from_numpy(self._loss.words)
        states = None if train.states is None else _chosen(train.states, words, storage)
        keys = None if train.keys is None else train.keys[words]
        self._inside = replace(train, examples=(), order=(), states=states, keys=keys)
        self._inner = Problem(scorer, self._inside, team, likelihood=self._loss, plain=plain)

    def fit(
        self,
        setting: Setting,
        tolerance: float,
        start: Weights | None = None,
        on_round: Callable[[float], object] = lambda gain: None,
    ) -> Weights:
        outer = super().fit(setting, tolerance, start, on_round)
        self._loss.outer = super().emitter(outer).emissions(self._inside)
        inner = self._inner.fit(setting, tolerance, start and _inner_part(start))
        return outer | {_INNER + name: weights for name, weights in inner.items()}

    def emitter(self, weights: Weights) -> Emitter:
        inner = self._inner.emitter(_inner_part(weights))
        return super().emitter(weights).beside(inner)

    def head(self, weights: Weights) -> Head:
        outer, depth = super().head(weights), self._scorer.model.config.nesting_depth
        inner = _inner_weights(weights[_INNER + CONSTANTS], outer.tagset)
        return NestedHead(outer.tagset, outer.steps, outer.constrained, inner, depth)

    @torch.no_grad()
    def install(self, weights: Weights) -> None:
        super().install(weights)
        inner = _inner_weights(weights[_INNER + CONSTANTS], self._scorer.tagset)
        for parameter, values in zip(inner_weights_of(self._scorer.model.crf), inner, strict=True):
            parameter.copy_(values)


def _inner_part(weights: Weights) -> Weights:
    return {name.removeprefix(_INNER): w for name, w in weights.items() if name.startswith(_INNER)}


def _chosen(table: Tensor, words: Tensor, storage: Storage) -> Tensor:
    room = storage.allocate((len(words), table.shape[1]), table.device)
    return torch.index_select(table, 0, words.to(table.device), out=room.to(table.device))
