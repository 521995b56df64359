"""The one objective of training, and the labels as data for it.

A sentence's loss is `weight * (log Z(scores + costs) - log Z(scores + evidence))`, where Z sums
over all tag sequences. For a teacher, the second term is the score that the teacher expects.
The costs are the margins by which the right tags must win; see docs/evidence/few-sentences.md.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hf_crf_ner.core.crf.heads import Head
from hf_crf_ner.core.decoding.posterior import Posterior
from hf_crf_ner.core.text.tagset import IGNORED, TagSet

# The margins by which a word's true type must win, inside an entity and outside all of them.
_MISTAKEN, _INVENTED = 3.0, 2.0
# Margins push scores apart, which would make the model too sure of itself. So the loss sees the
# scores multiplied by this, and the saved ones stay smaller.
STRETCH = 1.4


class Counts(NamedTuple):
    """How often each tag is expected at each word of a sentence, and how often each step is."""

    tags: Tensor  # (words, tags)
    steps: Tensor  # (2 + tags, tags): the first tag, the last tag, and the transitions.


@dataclass(frozen=True)
class Target:
    """What the outer chain should learn of one sentence. By default, that is its own spans.

    `evidence` (words, tags) gives each tag a log-weight, which is minus infinity to forbid it.
    With a `teacher`, the evidence only says which tags cost no margin.
    """

    evidence: Tensor | None = None
    teacher: Counts | None = None
    weight: float = 1.0

    @property
    def is_gold(self) -> bool:
        return self.evidence is None and self.teacher is None and self.weight == 1


def expected_counts(posterior: Posterior) -> list[Counts]:
    """The counts of each sentence, exactly as the model behind `posterior` expects them."""
    lengths, _, transitions, log_alpha, marginals, _ = posterior.messages
    passes = np.exp(transitions - transitions.max())
    prefixes = np.exp(log_alpha - log_alpha.max(1, keepdims=True))
    bounds, counts = np.cumsum(lengths)[:-1], []
    for before, tags in zip(np.split(prefixes, bounds), np.split(marginals, bounds), strict=True):
        # A tag's probability is shared among the tags before it, by how much each sends to it.
        shares = tags[1:] / np.maximum(before[:-1] @ passes, np.finfo(np.float64).tiny)
        steps = np.vstack([tags[:1].sum(0), tags[-1:].sum(0), passes * (before[:-1].T @ shares)])
        counts.append(Counts(torch.tensor(tags).float(), torch.tensor(steps).float()))
    return counts


def tag_costs(tagset: TagSet, *, lenient: bool = False) -> Tensor:
    """(true tags, tags): the cost of giving a word each tag. The right type is always free.

    `lenient` costs spare the words outside entities, some of which may be names that were missed.
    """
    labels, invented = tagset.type_of, 0 if lenient else _INVENTED
    margins = torch.tensor([_MISTAKEN if label else invented for label in labels])
    return margins[:, None] * torch.tensor([[a != b for b in labels] for a in labels])


def gold_evidence(tags: Tensor, tag_count: int) -> Tensor:
    """(words,) -> (words, tags): 0 for the word's tag, or for all tags where that is unknown."""
    is_allowed = (tags[:, None] == torch.arange(tag_count)) | (tags[:, None] == IGNORED)
    return torch.where(is_allowed, 0.0, -torch.inf)


class BatchLoss:
    """The summed loss of some sentences, given their own `tags` (sentences, positions).

    `mask` is true at their words. `costs` (true tags, tags) is None for a loss without margins.
    """

    def __init__(
        self,
        tags: Tensor,
        mask: Tensor,
        targets: Sequence[Target],
        tagset: TagSet,
        costs: Tensor | None = None,
    ) -> None:
        self._tags, self._mask, self._soft = tags, mask, None
        self._costs, self._cost_rows = None, tags[mask].clamp(min=-1)
        if not all(target.is_gold for target in targets):
            rows = tags[mask].cpu().split(mask.sum(1).tolist())
            self._soft = _SoftTargets.of(rows, targets, len(tagset), costs).on(mask.device)
        elif costs is not None:  # The added row is for words of unknown tag, which cost nothing.
            self._costs = nn.functional.pad(costs, (0, 0, 0, 1)).to(mask.device)

    def __call__(self, head: Head, emissions: Tensor) -> Tensor:
        """`emissions` is (words, tags)."""
        if self._soft is not None:
            return self._soft.loss(head, emissions, self._mask)
        if self._costs is not None:
            emissions = emissions + self._costs[self._cost_rows]
        return head.summed_loss(emissions, self._mask, self._tags)


class _SoftTargets(NamedTuple):
    """The targets of a batch as tables. A teacher's counts are already weighted."""

    weights: Tensor  # (sentences,)
    evidence_weights: Tensor  # (sentences,): the same, but 0 where a teacher takes its place.
    evidence: Tensor  # (words, tags)
    costs: Tensor  # (words, tags)
    taught_tags: Tensor  # (words, tags)
    taught_steps: Tensor  # (2 + tags, tags)

    @classmethod
    def of(
        cls, tags: Sequence[Tensor], targets: Sequence[Target], size: int, costs: Tensor | None
    ) -> "_SoftTargets":
        evidence, margins, taught, steps = [], [], [], torch.zeros(2 + size, size)
        for own, target in zip(tags, targets, strict=True):
            if target.evidence is None and target.teacher is None:
                target = replace(target, evidence=gold_evidence(own, size))
            nothing = torch.zeros(len(own), size)
            margins.append(nothing if costs is None else _word_costs(target, costs))
            if target.teacher is None:
                assert target.evidence is not None
                evidence.append(target.evidence.float())
                taught.append(nothing)
            else:
                evidence.append(nothing)
                taught.append(target.weight * target.teacher.tags)
                steps += target.weight * target.teacher.steps
        weights = torch.tensor([float(target.weight) for target in targets])
        untaught = weights * torch.tensor([target.teacher is None for target in targets])
        return cls(
            weights, untaught, torch.cat(evidence), torch.cat(margins), torch.cat(taught), steps
        )

    def on(self, device: torch.device) -> "_SoftTargets":
        return _SoftTargets(*(table.to(device) for table in self))

    def loss(self, head: Head, emissions: Tensor, mask: Tensor) -> Tensor:
        if head.steps is None:  # Softmax learns each word alone, whatever its decoding forbids.
            head = replace(head, constrained=False)

        def summed(added: Tensor, weights: Tensor) -> Tensor:
            return (head.chain(emissions + added, mask).log_partition() * weights).sum()

        loss = summed(self.costs, self.weights) - (self.taught_tags * emissions).sum()
        if self.evidence_weights.any():
            loss = loss - summed(self.evidence, self.evidence_weights)
        if head.steps is not None:
            start, transitions, end = head.steps
            loss = loss - (self.taught_steps * torch.vstack([start, end, transitions])).sum()
        return loss


def _word_costs(target: Target, costs: Tensor) -> Tensor:
    """(words, tags). A tag costs no more than it would if any plausible tag were the true one."""
    if target.evidence is None:
        assert target.teacher is not None
        return target.teacher.tags @ costs
    doubt = target.evidence.amax(1, keepdim=True) - target.evidence
    return (doubt.float()[:, :, None] + costs).amin(1)
