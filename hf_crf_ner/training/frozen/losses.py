"""The losses of a frozen fit, in the emissions and step scores. Each is convex."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from hf_crf_ner.core.crf.chain import Steps
from hf_crf_ner.core.crf.heads import Head
from hf_crf_ner.core.runtime.masks import length_mask
from hf_crf_ner.core.text.arrays import batches_by_length
from hf_crf_ner.core.text.tagset import IGNORED, TagSet
from hf_crf_ner.training.distributed import Team
from hf_crf_ner.training.frozen.anchor import Anchor
from hf_crf_ner.training.frozen.design import ConstantBlock
from hf_crf_ner.training.frozen.inputs import Inputs
from hf_crf_ner.training.frozen.kinship import tag_costs, tag_covariance

# Margins stretch a model's scores. The loss does that much itself, or the model would be too sure.
_STRETCH = 1.4
_SCALES = [0.8**step for step in range(12)]
_SHARD_POSITIONS = 2**16


@dataclass(frozen=True)
class _Shard:
    """Sentences of similar length, so that a long one pads few others."""

    words: slice  # Rows of the design.
    mask: Tensor  # (sentences, positions)
    tags: Tensor  # (sentences, positions)


def steps_in(constants: Tensor) -> Steps | None:
    """The start, transition and end scores among `constants`; None for a softmax head."""
    return (constants[1], constants[3:], constants[2]) if len(constants) > 1 else None


class Likelihood:
    """The loss of this process's `tags`, longest first, in their emissions and step scores."""

    def __init__(
        self,
        tags: Sequence[Sequence[int]],
        tagset: TagSet,
        *,
        crf: bool,
        constrained: bool,
        device: torch.device,
        team: Team,
    ) -> None:
        self.tagset, self.constrained, self.device, self.team = tagset, constrained, device, team
        lengths = torch.tensor([len(row) for row in tags])
        packed = torch.tensor([tag for row in tags for tag in row])
        self.constants = ConstantBlock(len(packed), 3 + len(tagset) if crf else 1, team)
        assert (lengths.diff() <= 0).all()
        self._shards, first = [], 0
        for rows in batches_by_length(lengths.tolist(), _SHARD_POSITIONS):
            mask = length_mask(lengths[rows])
            words = slice(first, first := first + int(mask.sum()))
            padded = torch.full(mask.shape, IGNORED).masked_scatter(mask, packed[words])
            self._shards.append(_Shard(words, mask.to(device), padded.to(device)))

    def covariance(self) -> Tensor:
        """(tags, tags): that of the prior on the weights of each state and feature."""
        return torch.eye(len(self.tagset))

    def head(self, constants: Tensor) -> Head:
        return Head(self.tagset, steps_in(constants), self.constrained)

    def __call__(self, emissions: Tensor, constants: Tensor) -> tuple[float, Tensor, Tensor]:
        """The loss, and its gradients in `emissions` (words, tags) and in the step scores."""
        constants = constants.detach().requires_grad_()
        total, residuals = 0.0, torch.empty_like(emissions)
        for shard in self._shards:
            scores = emissions[shard.words].detach().requires_grad_()
            with torch.enable_grad():
                loss = self.head(constants).summed_loss(scores, shard.mask, shard.tags)
            loss.backward()
            assert scores.grad is not None
            total, residuals[shard.words] = total + loss.item(), scores.grad
        steps = torch.zeros_like(constants) if constants.grad is None else constants.grad
        return total, residuals, steps


class MarginLikelihood(Likelihood):
    """The softmax-margin loss, with weights shared between akin tags.

    Each wrong tag competes with its cost added to its score.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        costs = nn.functional.pad(tag_costs(self.tagset), (0, 0, 0, 1))  # An unknown tag has none.
        tags = torch.cat([shard.tags[shard.mask] for shard in self._shards])
        self._costs, self._cost_rows = costs.to(self.device), tags.clamp(min=-1)

    def covariance(self) -> Tensor:
        return tag_covariance(self.tagset)

    def __call__(self, emissions: Tensor, constants: Tensor) -> tuple[float, Tensor, Tensor]:
        scores = self._costs[self._cost_rows].add_(emissions, alpha=_STRETCH)
        loss, residuals, steps = super().__call__(scores, constants * _STRETCH)
        return loss, residuals.mul_(_STRETCH), steps * _STRETCH


class AnchoredLikelihood(Likelihood):
    """The plain likelihood, in what is added to the emissions and step scores of an anchor.

    Margins or shared weights would move the types that the data leaves unmarked.
    """

    def __init__(self, anchor: Anchor, train: Inputs, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        emissions, steps = anchor.weights.emissions(train), self._as_constants(anchor.weights.steps)
        self._steps = torch.zeros_like(steps)
        trust = self._likeliest_scale(emissions, steps) if anchor.may_shrink else 1.0
        self.weights = anchor.weights.scaled(trust)
        self._emissions, self._steps = emissions * trust, steps * trust
        self._unmarked = anchor.unmarked(train) if anchor.unmarked else None

    def _likeliest_scale(self, emissions: Tensor, steps: Tensor) -> float:
        """A base that is sure and wrong here would keep every mistake that the data never shows."""
        loss = super().__call__
        return min(
            _SCALES, key=lambda s: sum(self.team.from_all(loss(emissions * s, steps * s)[0]))
        )

    def _as_constants(self, steps: Tensor) -> Tensor:
        return nn.functional.pad(steps, (0, 0, 1, 0))[: self.constants.rows]

    def head(self, constants: Tensor) -> Head:
        return super().head(constants + self._steps)

    def __call__(self, emissions: Tensor, constants: Tensor) -> tuple[float, Tensor, Tensor]:
        emissions = emissions + self._emissions
        loss, residuals, gradient = super().__call__(emissions, constants)
        if self._unmarked is None:
            return loss, residuals, gradient
        tags, steps = self._unmarked.tags, self._as_constants(self._unmarked.steps)
        score = (tags * emissions).sum() + (steps * (constants + self._steps)).sum()
        return loss - score.item(), residuals - tags, gradient - steps
