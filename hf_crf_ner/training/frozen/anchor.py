"""Weights that a frozen fit goes on from. Its penalty then pulls towards them, not towards zero."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from hf_crf_ner.core.config import tagset_of
from hf_crf_ner.core.crf.layer import steps_of
from hf_crf_ner.core.encoders.kinds import main_encoder
from hf_crf_ner.core.encoders.word_features import find_keys, score_keys
from hf_crf_ner.training.frozen.inputs import Inputs


@dataclass(frozen=True)
class HeadWeights:
    """All the weights of a model that have an axis for its tags."""

    linear: Tensor | None  # (width, tags), if it has states.
    bias: Tensor  # (tags,)
    keys: Tensor  # (features,), sorted, and perhaps none.
    features: Tensor  # (features, tags)
    steps: Tensor  # (2 + tags, tags): the start, end and transition scores.

    @classmethod
    def of(cls, model: Any, device: torch.device) -> Self:
        def plain(weights: Tensor) -> Tensor:
            return weights.detach().to(device, torch.float32)

        config, (linear, bias) = model.config, main_encoder(model.config).linear(model)
        tags = len(tagset_of(config))
        keys, features = torch.zeros(0, dtype=torch.long), torch.zeros(0, tags)
        if config.word_features:
            keys, features = model.word_features.keys, model.word_features.weight
        steps = torch.zeros(2 + tags, tags)
        if config.head == "crf":
            start, transitions, end = steps_of(model.crf)
            steps = torch.vstack([start, end, transitions])
        linear = None if linear is None else plain(linear)
        return cls(linear, plain(bias), keys.to(device), plain(features), plain(steps))

    def retagged(self, mixing: Tensor) -> "HeadWeights":
        """For other tags, each a mix of these: `mixing` is (tags, other tags)."""
        mixing = mixing.to(self.bias.device)
        linear = None if self.linear is None else self.linear @ mixing
        steps = retagged_steps(self.steps, mixing)
        return HeadWeights(linear, self.bias @ mixing, self.keys, self.features @ mixing, steps)

    def scaled(self, factor: float) -> "HeadWeights":
        linear = None if self.linear is None else self.linear * factor
        bias, features, steps = (w * factor for w in (self.bias, self.features, self.steps))
        return HeadWeights(linear, bias, self.keys, features, steps)

    def emissions(self, inputs: Inputs) -> Tensor:
        """(words, tags)."""
        scores = self.bias.expand(sum(len(example.words) for example in inputs.examples), -1)
        if self.linear is not None and (states := inputs.states) is not None:
            scores = scores + (states @ self.linear.to(states.device)).to(scores.device)
        if len(self.keys) and inputs.keys is not None:
            scores = scores + score_keys(inputs.keys, self.keys, self.features)
        return scores

    @torch.no_grad()
    def add_to(self, model: Any) -> None:
        """Add these to the weights of `model`, whose word features include all of `keys`."""
        linear, bias = main_encoder(model.config).linear(model)
        pairs = [(linear, self.linear), (bias, self.bias)]
        if model.config.head == "crf":
            steps = self.steps[0], self.steps[2:], self.steps[1]
            pairs += zip(steps_of(model.crf), steps, strict=True)
        for own, added in pairs:
            if own is not None and added is not None:
                own += added.to(own)
        if len(self.keys):
            table = model.word_features
            rows, _ = find_keys(self.keys.to(table.keys), table.keys)
            table.weight[rows] += self.features.to(table.weight)


def retagged_steps(steps: Tensor, mixing: Tensor) -> Tensor:
    """(2 + tags, tags) -> (2 + other tags, other tags)."""
    return torch.vstack([steps[:2], mixing.T @ steps[2:]]) @ mixing


class Counts(NamedTuple):
    """How often tags are expected at each word, and how often each step is."""

    tags: Tensor  # (words, tags)
    steps: Tensor  # (2 + tags, tags)


class Anchor(NamedTuple):
    weights: HeadWeights
    # What to add to the counts of the gold tags, where those leave something out.
    unmarked: Callable[[Inputs], Counts] | None = None
    may_shrink: bool = False  # Whether the data can judge how far to trust the weights.
