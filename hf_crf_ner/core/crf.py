"""The CRF layer."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .chain import Chain
from .errors import NerError
from .tagset import Mask, TagSet

Steps = tuple[Tensor, Tensor, Tensor]  # Start (tags,), transition (tags, tags), end (tags,).


class CRF(nn.Module):
    """A linear-chain CRF that gives probability only to valid tag sequences.

    `labels` are the tags in id order, in BIO, BIOES or BILUO. `constrained=False` allows every
    sequence. `transitions[j, k]` scores a step from tag j to tag k; the parameters start at zero
    and are named as in pytorch-crf, whose weights therefore load.
    """

    def __init__(self, labels: Sequence[str], *, constrained: bool = True) -> None:
        super().__init__()
        self._tagset = TagSet(labels)
        self._constrained = constrained
        self.transitions = nn.Parameter(torch.zeros(len(labels), len(labels)))
        self.start_transitions = nn.Parameter(torch.zeros(len(labels)))
        self.end_transitions = nn.Parameter(torch.zeros(len(labels)))

    def extra_repr(self) -> str:
        tagset = self._tagset
        return f"tags={len(tagset)}, scheme={tagset.scheme!r}, constrained={self._constrained}"

    def forward(self, emissions: Tensor, mask: Tensor | None = None) -> Chain:
        """The chains over `emissions` (batch, positions, tags).

        `mask` (batch, positions) is true at the positions to use, and may have holes.
        """
        mask = _checked_mask(emissions, mask, len(self._tagset))
        return build_chain(emissions[mask], mask, self._tagset, self._steps, self._constrained)

    @property
    def _steps(self) -> Steps:
        return self.start_transitions, self.transitions, self.end_transitions


def build_chain(
    emissions: Tensor,
    mask: Tensor,
    tagset: TagSet,
    steps: Steps | None,
    constrained: bool,
) -> Chain:
    """A chain over packed `emissions` (unmasked positions, tags). No `steps` means zeros."""
    # Apple's GPUs have no float64.
    device = torch.device("cpu") if emissions.device.type == "mps" else emissions.device
    if steps is None:
        zeros = torch.zeros(len(tagset), len(tagset))
        steps = (zeros[0], zeros, zeros[0])

    def prepared(scores: Tensor, valid: Mask) -> Tensor:
        scores = scores.to(device).double()
        forbidden = torch.from_numpy(~valid).to(device)
        return scores.masked_fill(forbidden, -torch.inf) if constrained else scores

    start, transitions, end = map(prepared, steps, (tagset.start, tagset.transition, tagset.end))
    lengths = mask.sum(1).to(device)
    lengths = lengths[lengths > 0]
    ends = lengths.cumsum(0)
    unary = emissions.to(device).to(torch.float64, copy=True)
    unary.index_add_(0, ends - lengths, start.expand(len(ends), -1))
    unary.index_add_(0, ends - 1, end.expand(len(ends), -1))
    dtype = torch.promote_types(emissions.dtype, torch.float32)
    return Chain(unary, transitions, mask, tagset, constrained=constrained, dtype=dtype)


def _checked_mask(emissions: Tensor, mask: Tensor | None, tags: int) -> Tensor:
    if emissions.ndim != 3 or emissions.shape[2] != tags:
        raise NerError(
            f"`emissions` has shape {tuple(emissions.shape)}; "
            f"it must be (batch, positions, {tags}), one score for each label."
        )
    if mask is None:
        return emissions.new_ones(emissions.shape[:2], dtype=torch.bool)
    if mask.shape != emissions.shape[:2]:
        raise NerError(
            f"`mask` has shape {tuple(mask.shape)}; it must be {tuple(emissions.shape[:2])}, "
            "the batch and positions of `emissions`."
        )
    return mask.to(emissions.device, torch.bool)
