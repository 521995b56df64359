"""Several sentences in one row, each blind to the others, so that little is spent on padding."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hf_crf_ner.core.encoders.transformer.fetching import first_position
from hf_crf_ner.core.runtime.masks import length_mask
from hf_crf_ner.core.text.arrays import Integers

Sentence = tuple[int, ...]  # The pieces that an encoder reads together, special ones included.
Rows = list[list[int]]  # The indices of the sentences in each row.

_WIDEST = 128  # Attention costs the square of a row, so only a longer sentence makes it wider.


class Layout(NamedTuple):
    """Sentences as the arguments of an encoder."""

    inputs: dict[str, Tensor]
    places: Tensor  # (pieces,): where each piece went, counting through all the rows.

    def gathered(self, states: Tensor) -> Tensor:
        """(rows, positions, width) -> (pieces, width)."""
        return states.flatten(0, 1).index_select(0, self.places)

    def spread(self, states: Tensor) -> Tensor:
        """The inverse of `gathered`, with zeros at padding."""
        rows, positions = self.inputs["input_ids"].shape
        table = states.new_zeros(rows * positions, states.shape[1])
        return table.index_copy(0, self.places, states).view(rows, positions, -1)


def padded(sentences: Sequence[Sentence], padding: int, device: torch.device) -> Layout:
    """A row for each, as any encoder takes them."""
    real = length_mask(torch.tensor([len(sentence) for sentence in sentences]))
    ids = torch.full(real.shape, padding).masked_scatter(real, _joined(sentences))
    inputs = {"input_ids": ids.to(device), "attention_mask": real.long().to(device)}
    return Layout(inputs, real.flatten().nonzero()[:, 0].to(device))


def packed(sentences: Sequence[Sentence], rows: Rows, padding: int, encoder: Any) -> Layout:
    """Under a mask of blocks, and with the positions of each sentence counted from its start."""
    lengths = np.array([len(sentence) for sentence in sentences])
    width = max(int(lengths[row].sum()) for row in rows)
    firsts = np.empty_like(lengths)
    for number, row in enumerate(rows):
        firsts[row] = number * width + lengths[row].cumsum() - lengths[row]
    positions = np.concatenate([np.arange(length) for length in lengths])
    places = torch.from_numpy(firsts.repeat(lengths) + positions)

    def table(values: Tensor | Integers, fill: int) -> Tensor:
        flat = torch.full((len(rows) * width,), fill)
        flat[places] = torch.as_tensor(values)
        return flat.view(len(rows), width).to(encoder.device)

    # Padding is a block of its own: a position that may see nothing would turn into NaN.
    owners = table(np.arange(len(lengths)).repeat(lengths), -1)[:, None]
    inputs = {
        "input_ids": table(_joined(sentences), padding),
        "attention_mask": torch.where(owners[..., None] == owners[..., None, :], 0.0, -torch.inf),
        "position_ids": table(positions, 0) + first_position(encoder),
    }
    return Layout(inputs, places.to(encoder.device))


def fullest_rows(lengths: Sequence[int], window: int) -> Rows:
    """Rows of at most `window` pieces that need little padding."""
    widest = max(*lengths, min(_WIDEST, window))
    fewest = -(-sum(lengths) // widest)
    best, least = [[index] for index in range(len(lengths))], len(lengths) * max(lengths)
    for count in range(fewest, min(2 * fewest + 1, len(lengths))):
        rows, width = _balanced(lengths, count)
        if width <= widest and count * width < least:
            best, least = rows, count * width
    return best


def _balanced(lengths: Sequence[int], count: int) -> tuple[Rows, int]:
    """`count` rows and the widest's width. Each sentence, longest first, joins the emptiest."""
    rows: Rows = [[] for _ in range(count)]
    loads = np.zeros(count, np.int64)
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        emptiest = loads.argmin()
        rows[emptiest].append(index)
        loads[emptiest] += lengths[index]
    return rows, int(loads.max())


def _joined(sentences: Sequence[Sentence]) -> Tensor:
    return torch.tensor([piece for sentence in sentences for piece in sentence])


def with_padding(states: Tensor, lengths: Sequence[int]) -> Tensor:
    """(pieces, width) -> (sentences, positions, width)."""
    return nn.utils.rnn.pad_sequence(list(states.split(list(lengths))), batch_first=True)
