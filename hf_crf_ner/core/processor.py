"""From examples to a model's inputs."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from .attributes import ABSENT, attribute_names, hash_attributes
from .companions import check_tokenizer, saved_tokenizer
from .config import CrfNerConfig, tagset_of
from .errors import NerError
from .example import Example, checked_examples
from .hiding import hide_unseen, is_hidden
from .limits import check_words
from .tagset import IGNORED

Row = dict[str, list[Any]]


class CrfNerProcessor:
    """Encodes examples for the model of `config`, and collates them into batches.

    `tokenizer` is the encoder's; a model without an encoder needs none.
    """

    model_input_names: ClassVar[list[str]] = ["input_ids", "attention_mask", "word_starts"]

    def __init__(self, config: CrfNerConfig, tokenizer: PreTrainedTokenizerBase | None = None):
        if (tokenizer is None) != (config.encoder_config is None):
            raise NerError(
                "A model needs a tokenizer exactly when it has an encoder: "
                "CrfNerProcessor(model.config, AutoTokenizer.from_pretrained(encoder))."
            )
        self.config = config
        self.tokenizer = tokenizer

    @classmethod
    def from_pretrained(cls, path: str | os.PathLike[str], **kwargs: Any) -> Self:
        """The processor of a saved model. `kwargs`, such as `revision`, go to transformers."""
        config = CrfNerConfig.from_pretrained(path, **kwargs)
        tokenizer = saved_tokenizer(path, config, kwargs)
        check_tokenizer(tokenizer, config)
        return cls(config, tokenizer)

    def save_pretrained(self, path: str | os.PathLike[str]) -> None:
        """Write the tokenizer. The rest is in the config, which the model writes."""
        if self.tokenizer is not None:
            self.tokenizer.save_pretrained(path)

    def encode(self, examples: Iterable[Example], *, labels: bool = True) -> list[Row]:
        """For each example, the arguments of `CrfNerModel.forward` as lists. Nothing is cut off."""
        listed = [self._as_read(example) for example in checked_examples(examples, "examples")]
        for example in listed:
            check_words(example.words)
        pieces = self._pieces(word for example in listed for word in example.words)
        attributes = attribute_names(self.config.word_features or ())
        rows = [self._inputs([pieces[word] for word in example.words]) for example in listed]
        for row, example in zip(rows, listed, strict=True):
            if attributes:
                row["word_attributes"] = hash_attributes(example.words, attributes)
            if labels:
                tags = iter(self._tags(example))
                row["labels"] = [next(tags) if start else IGNORED for start in row["word_starts"]]
        return rows

    def collate(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        """Pad encoded rows into a batch. Use it as a Trainer's `data_collator`."""
        padding = getattr(self.tokenizer, "pad_token_id", None) or 0
        fills = {"input_ids": padding, "attention_mask": 0, "word_starts": 0, "labels": IGNORED}
        batch = {
            name: _padded([row[name] for row in rows], fill)
            for name, fill in fills.items()
            if name in rows[0]
        }
        if "word_attributes" in rows[0]:
            width = len(attribute_names(self.config.word_features or ()))
            flat = [np.ravel(row["word_attributes"]) for row in rows]
            batch["word_attributes"] = _padded(flat, ABSENT).unflatten(1, (-1, width))
        return batch

    def _as_read(self, example: Example) -> Example:
        """The example with its unseen words hidden, if the model was trained to expect that."""
        config = self.config
        if config.known_words is None:
            return example
        words = hide_unseen(example.words, config.known_words, config.unknown_words)
        return Example(words, example.spans, unknown=example.unknown)

    def _pieces(self, words: Iterable[str]) -> dict[str, list[int]]:
        """The piece ids of each distinct word: at least one, and no special token."""
        distinct, tokenizer = list(dict.fromkeys(words)), self.tokenizer
        if tokenizer is None or not distinct:
            return {word: [0] for word in distinct}
        # A space, which some tokenizers will not add themselves, makes a word read as in text.
        spaced = [" " + word.encode("utf-8", "replace").decode() for word in distinct]
        encoded = tokenizer(
            spaced, add_special_tokens=False, split_special_tokens=True, verbose=False
        )["input_ids"]
        unknown, special = tokenizer.unk_token_id or 0, set(tokenizer.all_special_ids)
        return {
            # SentencePiece vocabularies can spell a special token even when told to split it.
            word: [unknown if piece in special else piece for piece in ids]
            if ids and not is_hidden(word)
            else [unknown]
            for word, ids in zip(distinct, encoded, strict=True)
        }

    def _inputs(self, words: Sequence[list[int]]) -> Row:
        ids, firsts = list(self.config.prefix_ids or ()), []
        for pieces in words:
            firsts.append(len(ids))
            ids += pieces
        ids += self.config.suffix_ids or ()
        starts = [0] * len(ids)
        for first in firsts:
            starts[first] = 1
        return {"input_ids": ids, "attention_mask": [1] * len(ids), "word_starts": starts}

    def _tags(self, example: Example) -> list[int]:
        tags = tagset_of(self.config).encode(example.spans, len(example.words))
        for position in example.unknown:
            tags[position] = IGNORED
        return tags


def _padded(rows: Sequence[Any], fill: int) -> Tensor:
    table = np.full((len(rows), max(map(len, rows))), fill, np.int64)
    for line, row in zip(table, rows, strict=True):
        line[: len(row)] = row
    return torch.from_numpy(table)
