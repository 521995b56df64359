"""Fitting a head to fixed inputs, as often as wanted, with other settings, targets or centres."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from hf_crf_ner.core.config import tagset_of
from hf_crf_ner.core.encoders.attributes import family_sizes
from hf_crf_ner.training.distributed import Processes
from hf_crf_ner.training.frozen.blocks import Block, ConstantBlock, FeatureBlock, StateBlock
from hf_crf_ner.training.frozen.inputs import Inputs, fitting_device
from hf_crf_ner.training.frozen.losses import InnerLoss, OuterLoss
from hf_crf_ner.training.frozen.solver import (
    CONSTANTS,
    Loss,
    Penalty,
    Solution,
    minimize,
    tag_covariance,
)
from hf_crf_ner.training.frozen.weights import ChainWeights, FeatureWeights, HeadWeights, inner_rows
from hf_crf_ner.training.targets import Target
from hf_crf_ner.training.workspace import Workspace


@dataclass(frozen=True)
class Setting:
    """The penalties on the weights of states and of word features, and the kind of margins."""

    l2: float
    word_l2: float | None  # None for no word features.
    lenient: bool = False  # Whether words outside entities are spared their margin.

    def __str__(self) -> str:
        features = "no word features" if self.word_l2 is None else f"word_l2={self.word_l2:g}"
        return f"l2={self.l2:g}, {features}" + ", allowing for missing labels" * self.lenient


class Fit(NamedTuple):
    weights: HeadWeights
    solutions: Sequence[Solution]  # Where the solver ended for each chain, to start another fit.


class Problem:
    """The head of `model` on `inputs`. Call `towards` to say what it should learn, then `fit`.

    A `plain` problem has no margins and no shared weights. A nested model's outer chain is fitted
    as if it were alone, and then the inner one on the words of entities.
    """

    def __init__(self, model: Any, inputs: Inputs, workspace: Workspace, *, plain: bool) -> None:
        self._config, self._inputs, self._plain = model.config, inputs, plain
        self._device, tagset = fitting_device(model.device), tagset_of(model.config)
        chain = partial(_ChainProblem, model, workspace.processes, plain=plain)
        self._outer = chain(inputs, 2 + len(tagset) if model.config.head == "crf" else 0)
        self._inner = None
        if model.config.nesting_depth > 1:
            loss = InnerLoss(model.config, inputs)
            room = inputs.room(workspace.storage, len(loss.words))
            inside = inputs.at_words(torch.from_numpy(loss.words), room)
            self._inner = chain(inside, sum(inner_rows(tagset))), loss

    def towards(self, targets: Sequence[Target], centre: HeadWeights | None = None) -> "Problem":
        """A copy that learns `targets`, with a penalty that pulls to `centre` or else to zero."""
        aimed = copy.copy(self)
        aimed._targets, aimed._centres = targets, centre or (None, None)
        data = self._config, self._inputs, targets, self._device
        aimed._loss = cache(partial(OuterLoss, *data, margins=not self._plain))
        return aimed

    _targets: Sequence[Target]
    _centres: tuple[ChainWeights | None, ChainWeights | None]
    _loss: Callable[..., OuterLoss]

    def fit(
        self,
        setting: Setting,
        tolerance: float,
        start: Fit | None = None,
        on_round: Callable[[float], object] = lambda gain: None,
    ) -> Fit:
        """The optimum, reached from `start` or else from where the latest fits ended."""
        if start is not None:
            self._outer.latest = dict(start.solutions[0])
        outer, solution = self._outer.fit(
            self._loss(lenient=setting.lenient), self._centres[0], setting, tolerance, on_round
        )
        if self._inner is None:
            return Fit(HeadWeights(outer), [solution])
        chain, inner_loss = self._inner
        if start is not None:
            chain.latest = dict(start.solutions[1])
        loss = partial(inner_loss, self._targets, outer.emissions(chain.inputs))
        inner, inner_solution = chain.fit(loss, self._centres[1], setting, tolerance)
        return Fit(HeadWeights(outer, inner), [solution, inner_solution])


class _ChainProblem:
    """The blocks of one chain's weights, which are built once for all its fits."""

    def __init__(
        self, model: Any, processes: Processes, inputs: Inputs, step_rows: int, *, plain: bool
    ) -> None:
        self.inputs, self._processes = inputs, processes
        self.latest: Solution = {}
        device, tagset = fitting_device(model.device), tagset_of(model.config)
        self._covariance = (torch.eye(len(tagset)) if plain else tag_covariance(tagset)).to(device)
        self._states, self._features, words = None, None, 0
        if inputs.states is not None:
            self._states, words = StateBlock(inputs.states, device, processes), len(inputs.states)
        if inputs.keys is not None:
            # A word's prefixes all say much the same, so together they would outweigh its shape
            # and context. Each is penalised by the size of its family.
            sizes = family_sizes(model.config.word_features)
            penalties = sizes if inputs.states is None and not plain else [1] * len(sizes)
            known, words = model.word_features.keys.to(device), len(inputs.keys)
            self._features = FeatureBlock(inputs.keys, known, penalties, processes)
        self._constants = ConstantBlock(words, 1 + step_rows, processes)

    def fit(
        self,
        loss: Loss,
        centre: ChainWeights | None,
        setting: Setting,
        tolerance: float,
        on_round: Callable[[float], object] = lambda gain: None,
    ) -> tuple[ChainWeights, Solution]:
        """The solver finds what to add to the `centre`, so its penalty pulls towards that."""
        blocks: dict[str, tuple[Block, float]] = {CONSTANTS: (self._constants, setting.l2)}
        if self._states is not None:
            blocks["states"] = self._states, setting.l2
        if self._features is not None and setting.word_l2 is not None:
            blocks["features"] = self._features, setting.word_l2
        if centre is not None:
            loss = _shifted(loss, centre.emissions(self.inputs), centre.steps)
        penalty = Penalty(blocks, self._covariance)
        solution = minimize(
            loss, penalty, self.latest, self._processes, tolerance=tolerance, on_round=on_round
        )
        self.latest |= solution
        added = self._weights(solution)
        return added if centre is None else centre + added, solution

    def _weights(self, solution: Solution) -> ChainWeights:
        linear, bias, features = None, solution[CONSTANTS][0], None
        if self._states is not None:
            linear, shift = self._states.unscaled(solution["states"])
            bias = bias + shift
        if self._features is not None and "features" in solution:
            weights = self._features.unscaled(solution["features"])
            features = FeatureWeights(self._features.keys, weights)
        return ChainWeights(linear, bias, features, solution[CONSTANTS][1:])


def _shifted(loss: Loss, emissions: Tensor, steps: Tensor) -> Loss:
    return lambda more, more_steps: loss(emissions + more, steps + more_steps)
