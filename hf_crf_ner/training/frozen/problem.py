"""The convex problem of a frozen fit, and its solutions as a model's weights."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, cast

import torch
from torch import Tensor

from hf_crf_ner.core.config import tagset_of
from hf_crf_ner.core.crf.heads import Head
from hf_crf_ner.core.crf.layer import steps_of
from hf_crf_ner.core.encoders.attributes import family_sizes
from hf_crf_ner.core.encoders.kinds import main_encoder
from hf_crf_ner.core.encoders.word_features import Features, find_keys, score_keys
from hf_crf_ner.core.model.rows import tag_ids
from hf_crf_ner.core.model.scorer import TorchScorer
from hf_crf_ner.core.runtime.masks import length_mask
from hf_crf_ner.core.tagging.scorer import Posteriors
from hf_crf_ner.core.text.arrays import batches_by_length
from hf_crf_ner.training.distributed import Team
from hf_crf_ner.training.frozen.anchor import Anchor
from hf_crf_ner.training.frozen.convex import CONSTANTS, Weights, minimize
from hf_crf_ner.training.frozen.design import Block, FeatureBlock, StateBlock
from hf_crf_ner.training.frozen.inputs import Inputs, fitting_device
from hf_crf_ner.training.frozen.losses import (
    AnchoredLikelihood,
    Likelihood,
    MarginLikelihood,
    steps_in,
)
from hf_crf_ner.training.frozen.search import Setting

_DEV_POSITIONS = 2**16


class Emitter(NamedTuple):
    """The weights that give emissions."""

    linear: Tensor | None  # (width, tags), on raw states.
    bias: Tensor  # (tags,)
    keys: Tensor | None  # (features,), sorted.
    features: Tensor | None  # (features, tags)

    def emissions(self, inputs: Inputs) -> Tensor:
        """(words, tags)."""
        scores = self.bias
        if self.linear is not None and (states := inputs.states) is not None:
            scores = scores + (states @ self.linear.to(states.device)).to(scores.device)
        if self.keys is not None and self.features is not None and inputs.keys is not None:
            scores = scores + score_keys(inputs.keys, self.keys, self.features)
        return scores

    def beside(self, other: "Emitter") -> "Emitter":
        """One that gives the emissions of both. The other's features are among these."""
        linear = features = None
        if self.linear is not None and other.linear is not None:
            linear = torch.cat([self.linear, other.linear], 1)
        if self.features is not None and other.features is not None:
            rows, _ = find_keys(cast(Tensor, other.keys), cast(Tensor, self.keys))
            spread = torch.zeros_like(self.features).index_copy_(0, rows, other.features)
            features = torch.cat([self.features, spread], 1)
        return Emitter(linear, torch.cat([self.bias, other.bias]), self.keys, features)


class Problem:
    """The convex problem of each setting, over one training set."""

    def __init__(
        self,
        scorer: TorchScorer,
        train: Inputs,
        team: Team,
        anchor: Anchor | None = None,
        likelihood: Likelihood | None = None,
        *,
        plain: bool,
    ) -> None:
        """With an `anchor`, the weights are those to add to it.

        `likelihood` takes the place of that of the outer tags of `train`. `plain` is as the option.
        """
        self._model, self.team, config = scorer.model, team, scorer.model.config
        device = fitting_device(scorer.model.device)
        fresh = Likelihood if plain else MarginLikelihood
        kind = fresh if anchor is None else partial(AnchoredLikelihood, anchor, train)
        self._likelihood = loss = likelihood or kind(
            [tag_ids(example, config, outer=True) for example in train.examples],
            tagset_of(config),
            crf=config.head == "crf",
            constrained=config.constrained,
            device=device,
            team=team,
        )
        self._anchor = loss.weights if isinstance(loss, AnchoredLikelihood) else None
        self._states = None if train.states is None else StateBlock(train.states, device, team)
        self._features = None
        if train.keys is not None:
            known = self._model.word_features.keys.to(device)
            if anchor is not None or likelihood is not None:  # Most are not in this data.
                known = known[team.total(torch.isin(known, train.keys).int()) > 0]
            # Four prefixes spell one word four times, and would outweigh its shape and context.
            sizes = family_sizes(config.word_features)
            penalties = sizes if train.states is None and not plain else [1] * len(sizes)
            self._features = FeatureBlock(train.keys, known, penalties, team)
        self._latest: Weights = {}

    def fit(
        self,
        setting: Setting,
        tolerance: float,
        start: Weights | None = None,
        on_round: Callable[[float], object] = lambda gain: None,
    ) -> Weights:
        """The optimum, reached from `start` or else from each block's latest weights."""
        blocks: dict[str, tuple[Block, float]] = {
            CONSTANTS: (self._likelihood.constants, setting.l2)
        }
        if self._states is not None:
            blocks["states"] = self._states, setting.l2
        if self._features is not None and setting.word_l2 is not None:
            blocks["features"] = self._features, setting.word_l2
        weights = minimize(
            self._likelihood, blocks, start or self._latest, tolerance=tolerance, on_round=on_round
        )
        self._latest |= weights
        return weights

    def posteriors(self, weights: Weights, inputs: Inputs) -> Posteriors:
        """What the model would make of `inputs` with these weights."""
        emissions = self.emitter(weights).emissions(inputs)
        lengths = torch.tensor([len(example.words) for example in inputs.examples])
        if self._anchor is not None:
            emissions = emissions + self._anchor.emissions(inputs)
        batches = batches_by_length(lengths.tolist(), _DEV_POSITIONS)
        masks = [length_mask(lengths[rows]).to(emissions.device) for rows in batches]
        parts = emissions.split([int(mask.sum()) for mask in masks])
        return Posteriors(inputs.order, list(map(self.head(weights).posterior, parts, masks)))

    @torch.no_grad()
    def install(self, weights: Weights) -> None:
        """Write `weights` into the model, which drops its word features if they have none."""
        model, (linear, bias, keys, features) = self._model, self.emitter(weights)
        main_encoder(model.config).set_linear(model, linear, bias)
        Features(model.config).set_weights(model, features, keys)
        if (steps := steps_in(weights[CONSTANTS])) is not None:
            for parameter, values in zip(steps_of(model.crf), steps, strict=True):
                parameter.copy_(values)
        if self._anchor is not None:
            self._anchor.add_to(model)

    def head(self, weights: Weights) -> Head:
        return self._likelihood.head(weights[CONSTANTS])

    def emitter(self, weights: Weights) -> Emitter:
        linear, bias = None, weights[CONSTANTS][0]
        if self._states is not None:
            linear, shift = self._states.unscaled(weights["states"])
            bias = bias + shift
        keys = None if self._features is None else self._features.keys
        features = weights.get("features")
        if self._features is not None and features is not None:
            features = self._features.unscaled(features)
        return Emitter(linear, bias, keys, features)
