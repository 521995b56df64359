"""Emission scores from sparse word features."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from .attributes import ABSENT, attribute_names, hash_attributes, stable_hash, templates
from .errors import NerError
from .example import Example, checked_examples

NO_FEATURE = -1


def feature_keys(attributes: Tensor, lengths: Tensor, names: Sequence[str]) -> Tensor:
    """(words, templates) keys, from the `attributes` (words, attributes) of packed sentences.

    A neighbor's feature is that word's own attribute, shifted. So a word whose attributes are
    `ABSENT` leaves no trace in its neighbors' features either.
    """
    columns = attribute_names(names)
    length = torch.repeat_interleave(lengths, lengths)
    first = torch.repeat_interleave(lengths.cumsum(0) - lengths, lengths)
    position = torch.arange(len(attributes), device=attributes.device) - first
    keys = []
    for attribute, offset in templates(names):
        hashes = attributes[:, columns.index(attribute)].roll(-offset)
        beyond = (position + offset < 0) | (position + offset >= length)
        hashes = hashes.masked_fill(beyond, stable_hash(attribute))
        keys.append((hashes * 16 + offset + 8).masked_fill(hashes == ABSENT, NO_FEATURE))
    return torch.stack(keys, dim=1)


def example_keys(examples: Sequence[Example], names: Sequence[str]) -> Tensor:
    """(words, templates): the keys of all the words of `examples`, packed."""
    columns = attribute_names(names)
    hashes = [row for example in examples for row in hash_attributes(example.words, columns)]
    attributes = torch.from_numpy(np.array(hashes, np.int64).reshape(-1, len(columns)))
    return feature_keys(attributes, torch.tensor([len(e.words) for e in examples]), names)


def occurring_keys(vocabulary: Iterable[Example] | None, names: Sequence[str]) -> Tensor:
    """The sorted keys of all the features of the examples in `vocabulary`."""
    examples = checked_examples(vocabulary or (), "vocabulary")
    if not any(example.words for example in examples):
        raise NerError(
            "Word features need the training words: "
            "from_encoder(name, labels=..., word_features=True, vocabulary=examples)."
        )
    keys: Tensor = example_keys(examples, names).unique()
    # With every word deleted, a key that never fires keeps the table from being empty.
    return keys[keys != NO_FEATURE] if keys.max() != NO_FEATURE else keys.new_zeros(1)


def find_keys(keys: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """The row of each of `keys` among the sorted `known`, and whether it is there at all."""
    rows = torch.searchsorted(known, keys).clamp(max=len(known) - 1)
    return rows, known[rows] == keys


def score_keys(keys: Tensor, known: Tensor, weights: Tensor) -> Tensor:
    """(words, tags): the summed `weights` of the `keys` that are among the sorted `known`."""
    rows, found = find_keys(keys, known)
    present = found.to(weights.dtype)
    return nn.functional.embedding_bag(rows, weights, per_sample_weights=present, mode="sum")


class WordFeatures(nn.Module):
    """A row of tag scores for each feature that occurred in training; others score nothing."""

    keys: Tensor

    def __init__(self, names: Sequence[str], count: int, tags: int) -> None:
        super().__init__()
        self.names = list(names)
        self.register_buffer("keys", torch.zeros(count, dtype=torch.long))  # Sorted.
        self.weight = nn.Parameter(torch.zeros(count, tags))

    def forward(self, attributes: Tensor, lengths: Tensor) -> Tensor:
        """(words, attributes) -> (words, tags)."""
        return score_keys(feature_keys(attributes, lengths, self.names), self.keys, self.weight)
