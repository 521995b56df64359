"""Exact inference on a batch of linear chains."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .errors import NerError
from .lattice import Lattice, TorchLattice
from .numba_lattice import HAS_NUMBA, NumbaLattice
from .span_table import SpanTable
from .spans import Span
from .tagset import IGNORED, TagSet


class _LogPartition(torch.autograd.Function):
    """The gradient is the marginals, so nothing differentiates through a loop."""

    @staticmethod
    def forward(ctx: Any, unary: Tensor, transitions: Tensor, lattice: Lattice) -> Tensor:
        ctx.lattice = lattice
        return lattice.log_partition()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, weights: Tensor) -> tuple[Tensor, Tensor, None]:
        marginals, counts = ctx.lattice.expectations(weights)
        return marginals, counts, None


class Chain:
    """The distribution over tag sequences that a `CRF` gives a batch. Call the CRF to get one.

    The chain of each row runs over its unmasked positions, wherever they are. Work is done in
    float64; results are float32, or float64 for float64 emissions.
    """

    def __init__(
        self,
        unary: Tensor,
        transitions: Tensor,
        mask: Tensor,
        tagset: TagSet,
        *,
        constrained: bool,
        dtype: torch.dtype,
    ) -> None:
        """`unary` (unmasked positions, tags) includes the start and end scores."""
        self._unary, self._transitions, self._mask = unary, transitions, mask
        self._tagset, self._constrained, self._dtype = tagset, constrained, dtype
        self._lengths = mask.sum(1).cpu()
        backend = NumbaLattice if HAS_NUMBA and unary.device.type == "cpu" else TorchLattice
        self._lattice: Lattice = backend(unary.detach(), transitions.detach(), self._lengths)

    def log_partition(self) -> Tensor:
        """(batch,): the log of the summed potentials of all paths. Differentiable."""
        return self._result(self._log_partition())

    def log_prob(self, tags: Tensor) -> Tensor:
        """(batch,): the log-probability of `tags` (batch, positions). Differentiable.

        Tags at masked positions are ignored. A path that the constraints forbid is an error.
        """
        path = self._checked_path(tags)
        owner = torch.repeat_interleave(self._lengths).to(path.device)
        scores = self._unary.gather(1, path[:, None])[:, 0]
        # An embedding, unlike indexing, adds up its gradient in a fixed order on every device.
        steps = torch.nn.functional.embedding(
            path.roll(1) * len(self._tagset) + path, self._transitions.reshape(-1, 1)
        )[:, 0]
        scores = scores + steps.masked_fill(owner.diff(prepend=owner[:1] - 1) > 0, 0.0)
        return self._result(self._spread(scores, 0.0, path.device).sum(1) - self._log_partition())

    def viterbi(self) -> Tensor:
        """(batch, positions): the most probable path, with -100 at masked positions."""
        self._check_solvable()
        return self._spread(self._lattice.viterbi(), IGNORED, self._mask.device)

    def marginals(self) -> Tensor:
        """(batch, positions, tags): each tag's probability, 0 where masked. No gradient."""
        return self._spread(self._marginals.to(self._dtype), 0.0, self._mask.device)

    def span_marginals(self, *, min_score: float = 0.01) -> list[list[Span]]:
        """For each row, every span whose probability, its `score`, is at least `min_score`.

        Positions count unmasked words only. Time grows with words / `min_score` at worst.
        """
        check_min_score(min_score)
        return self._span_table.above(min_score)

    def restrict(self, allowed: Tensor) -> "Chain":
        """The chain of the paths whose every tag is True in `allowed` (batch, positions, tags).

        Its marginals are conditional on that, and its log-partition minus this chain's is the
        log-likelihood of partly known tags.
        """
        expected = (*self._mask.shape, len(self._tagset))
        if allowed.shape != expected:
            raise NerError(f"`allowed` has shape {tuple(allowed.shape)}; it must be {expected}.")
        packed = allowed.to(self._mask.device, torch.bool)[self._mask].to(self._unary.device)
        restricted = Chain(
            self._unary.masked_fill(~packed, -torch.inf),
            self._transitions,
            self._mask,
            self._tagset,
            constrained=self._constrained,
            dtype=self._dtype,
        )
        impossible = restricted._lattice.log_partition() == -torch.inf
        if impossible.any():
            row = int(impossible.nonzero()[0])
            raise NerError(f"`allowed` leaves row {row} no valid path; allow more tags there.")
        return restricted

    def _log_partition(self) -> Tensor:
        result: Tensor = _LogPartition.apply(self._unary, self._transitions, self._lattice)
        return result

    def _log_prob_partial(self, tags: Tensor) -> Tensor:
        """Like `log_prob`, but -100 at an unmasked position stands for any tag."""
        unknown = tags == IGNORED
        if not (unknown & self._mask).any():
            return self.log_prob(tags)
        ids = torch.arange(len(self._tagset), device=tags.device)
        known = self.restrict((tags[..., None] == ids) | unknown[..., None])
        return self._result(known._log_partition() - self._log_partition())

    def _best_spans(self) -> list[list[Span]]:
        return [self._tagset.decode(row[row != IGNORED].tolist()) for row in self.viterbi().cpu()]

    def _scored(self, spans: Sequence[Sequence[Span]]) -> list[list[Span]]:
        return self._span_table.scored(spans)

    @cached_property
    def _marginals(self) -> Tensor:
        self._check_solvable()
        return self._lattice.expectations(self._unary.new_ones(len(self._lengths)))[0]

    @cached_property
    def _span_table(self) -> SpanTable:
        tensors = (self._unary, self._transitions, self._lattice.log_alpha(), self._marginals)
        arrays = (tensor.detach().cpu().numpy() for tensor in tensors)
        return SpanTable(self._tagset, self._lengths.numpy(), *arrays)

    def _result(self, values: Tensor) -> Tensor:
        return values.to(self._dtype).to(self._mask.device)

    def _spread(self, packed: Tensor, fill: float, device: torch.device) -> Tensor:
        """(unmasked positions, ...) -> (batch, positions, ...)."""
        spread = packed.new_full((*self._mask.shape, *packed.shape[1:]), fill, device=device)
        spread[self._mask.to(device)] = packed.to(device)
        return spread

    def _place(self, index: int) -> str:
        row, position = self._mask.nonzero()[index].tolist()
        return f"row {row}, position {position}"

    def _check_solvable(self) -> None:
        """Decoding NaN would give an arbitrary path. A loss may be NaN: loss scaling needs that."""
        broken = ~self._unary.amax(1).isfinite()
        if broken.any() or self._transitions.isnan().any():
            where = f"at {self._place(int(broken.nonzero()[0]))}" if broken.any() else "of steps"
            raise NerError(
                f"The scores {where} are NaN or infinite; the weights are damaged or training "
                "diverged, so train again, with a lower learning rate."
            )

    def _checked_path(self, tags: Tensor) -> Tensor:
        if tags.shape != self._mask.shape or tags.is_floating_point():
            raise NerError(
                f"`tags` must be integers of shape {tuple(self._mask.shape)}; "
                f"got {tags.dtype} of shape {tuple(tags.shape)}."
            )
        path = tags.to(self._mask.device)[self._mask].long()
        ids, labels = path.cpu().numpy(), self._tagset.labels
        if (foreign := (ids < 0) | (ids >= len(labels))).any():
            index = int(foreign.argmax())
            raise NerError(
                f"Tag {ids[index]} at {self._place(index)} is not an id from 0 to "
                f"{len(labels) - 1}; to skip it, call crf(emissions, mask=tags != {ids[index]})."
            )
        broken = self._tagset.violations(ids, self._lengths.numpy())
        if self._constrained and broken.any():
            index = int(broken.argmax())
            raise NerError(
                f"{labels[ids[index]]!r} at {self._place(index)} is not valid "
                f"{self._tagset.scheme.upper()} there; mend or convert the tags."
            )
        return path.to(self._unary.device)


def check_min_score(min_score: float) -> None:
    if not 0 <= min_score <= 1:
        raise NerError(f"min_score={min_score!r} is not a probability; give one from 0 to 1.")
