"""The loss of each chain over all the training sentences, with its gradients."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from hf_crf_ner.core.config import CrfNerConfig, tagset_of
from hf_crf_ner.core.crf.heads import Inside
from hf_crf_ner.core.decoding.inner import Rows, inner_tags
from hf_crf_ner.core.model.processor import tag_ids
from hf_crf_ner.core.runtime import length_mask
from hf_crf_ner.core.text.arrays import batches_by_length
from hf_crf_ner.core.text.tagset import IGNORED
from hf_crf_ner.training.frozen.inputs import Inputs
from hf_crf_ner.training.frozen.weights import BATCH_POSITIONS, inner_steps, outer_head
from hf_crf_ner.training.targets import STRETCH, BatchLoss, Target, tag_costs


class OuterLoss:
    """The loss of the outer chain. `targets` are in the sentences' own order."""

    def __init__(
        self,
        config: CrfNerConfig,
        inputs: Inputs,
        targets: Sequence[Target],
        device: torch.device,
        *,
        margins: bool,
        lenient: bool = False,
    ) -> None:
        self._tagset, self._constrained = tagset_of(config), config.constrained
        costs = tag_costs(self._tagset, lenient=lenient) if margins else None
        self._stretch = STRETCH if margins else 1.0
        lengths, self._batches, first = torch.tensor(inputs.lengths), [], 0
        for rows in batches_by_length(inputs.lengths, BATCH_POSITIONS):
            ids = [tag for row in rows for tag in tag_ids(inputs.examples[row], config, outer=True)]
            mask, own = length_mask(lengths[rows]), [targets[inputs.order[row]] for row in rows]
            tags = torch.full(mask.shape, IGNORED).masked_scatter(mask, torch.tensor(ids))
            loss = BatchLoss(tags.to(device), mask.to(device), own, self._tagset, costs)
            self._batches.append((slice(first, first := first + len(ids)), loss))

    @torch.enable_grad()
    def __call__(self, emissions: Tensor, steps: Tensor) -> tuple[float, Tensor, Tensor]:
        """The loss, and its gradients in `emissions` (words, tags) and in `steps`."""
        steps = (steps * self._stretch).requires_grad_()
        steps.grad, total, residuals = torch.zeros_like(steps), 0.0, torch.empty_like(emissions)
        for words, batch_loss in self._batches:
            scores = (emissions[words] * self._stretch).requires_grad_()
            loss = batch_loss(
                outer_head(steps, self._tagset, constrained=self._constrained), scores
            )
            loss.backward()
            assert scores.grad is not None
            total, residuals[words] = total + loss.item(), scores.grad
        return total, residuals.mul_(self._stretch), steps.grad * self._stretch


class InnerLoss:
    """The loss of what lies inside the sentences' entities. It reads only their `words`."""

    def __init__(self, config: CrfNerConfig, inputs: Inputs) -> None:
        self._tagset, spans = tagset_of(config), [example.spans for example in inputs.examples]
        parents, tags = inner_tags(self._tagset).gold(spans, inputs.lengths, config.nesting_depth)
        self.words = np.unique(Rows.over(parents).words)
        sentences = np.repeat(inputs.order, inputs.lengths)[parents.start]
        start = self.words.searchsorted(parents.start)
        parents = parents._replace(start=start, end=start + parents.end - parents.start)
        self._batches = [
            (
                Inside(self._tagset, parents.keep(np.array(rows)), [tags[row] for row in rows]),
                sentences[rows].tolist(),
            )
            for rows in batches_by_length(list(map(len, tags)), BATCH_POSITIONS)
        ]

    @torch.enable_grad()
    def __call__(
        self, targets: Sequence[Target], outer: Tensor, emissions: Tensor, steps: Tensor
    ) -> tuple[float, Tensor, Tensor]:
        """As for `OuterLoss`, given the `outer` chain's emissions (words, tags) too."""
        both, steps = torch.cat([outer, emissions], 1).requires_grad_(), steps.clone()
        both.grad, steps.grad, total = torch.zeros_like(both), torch.zeros_like(steps), 0.0
        steps.requires_grad_()
        for inside, sentences in self._batches:
            weights = both.new_tensor([targets[index].weight for index in sentences])
            loss = inside.summed_loss(both, inner_steps(steps, self._tagset), weights)
            loss.backward()
            total += loss.item()
        return total, both.grad[:, len(self._tagset) :].contiguous(), steps.grad
