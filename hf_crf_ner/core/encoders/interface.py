"""What encoders read, and what the library may ask of one. A model's emissions are their sum."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import PreTrainedTokenizerBase

from hf_crf_ner.core.config import CrfNerConfig
from hf_crf_ner.core.encoders.pieces import Pieces, separate_pieces
from hf_crf_ner.core.hub import Access
from hf_crf_ner.core.runtime import length_mask
from hf_crf_ner.core.text.errors import NerError, counted
from hf_crf_ner.core.text.example import Example
from hf_crf_ner.core.text.tagset import IGNORED


@dataclass
class Internals:
    """What the caller wants to see of an encoder's insides, and what the encoder leaves there."""

    wants_hidden_states: bool
    wants_attentions: bool
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


@dataclass(frozen=True)
class Batch:
    """The first four fields are (batch, pieces)."""

    input_ids: Tensor
    real: Tensor  # Not padding.
    starts: Tensor  # A word's first piece.
    inside: Tensor  # Any piece of a word.
    sentence_lengths: Tensor | None = None  # (batch, sentences), if a row may hold several.
    padded_attributes: Tensor | None = None  # (batch, words, attributes)
    attribute_names: Sequence[str] = ()
    internals: Internals | None = None

    @cached_property
    def words(self) -> Tensor:
        """(sentences, words): true for the words of each sentence, from the left."""
        lengths = self.sentence_lengths
        return self.row_words if lengths is None else length_mask(lengths[lengths != IGNORED])

    @cached_property
    def row_words(self) -> Tensor:
        """(batch, words): the same for each row."""
        return length_mask(self.starts.sum(1))

    def attributes(self, names: Sequence[str]) -> Tensor:
        """(words, names): the hashes of those attributes, packed."""
        if self.padded_attributes is None:
            raise NerError(
                "This model reads word features or attributes, which a tokenizer lacks; use "
                "hf_crf_ner.load(path), batches from CrfNerProcessor, or "
                'pipeline("token-classification", model=path, trust_remote_code=True).'
            )
        packed = self.padded_attributes[:, : self.row_words.shape[1]][self.row_words]
        columns = [self.attribute_names.index(name) for name in names]
        return packed if columns == list(range(packed.shape[1])) else packed[:, columns]

    def pooled(self, states: Tensor, pooling: str) -> Tensor:
        """(real pieces, width) -> (words, width)."""
        starts, inside = self.starts[self.real], self.inside[self.real]
        if pooling == "first" or not starts.any():
            return states[starts]
        pieces, firsts = inside.nonzero()[:, 0], starts[inside].nonzero()[:, 0]
        return nn.functional.embedding_bag(pieces, states, firsts, mode=pooling)

    def check_sentences(self) -> None:
        """The kernels check no bounds, so the sentences of a row must hold exactly its words."""
        if (lengths := self.sentence_lengths) is None:
            return
        words = self.starts.sum(1)
        if lengths.shape[:-1] != words.shape or lengths.is_floating_point():
            raise NerError(
                f"`sentence_lengths` must be integers of shape ({len(words)}, sentences); "
                f"got {lengths.dtype} of shape {tuple(lengths.shape)}."
            )
        sizes = lengths.masked_fill(lengths == IGNORED, 0)
        if len(wrong := ((sizes.sum(1) != words) | (sizes < 0).any(1)).nonzero()):
            row = int(wrong[0])
            raise NerError(
                f"Row {row} of `sentence_lengths` must add up to the row's "
                f"{counted(int(words[row]), 'word')}; count words, not pieces, and pad with -100."
            )

    def word_tags(self, labels: Tensor) -> Tensor:
        """(batch, pieces) -> (sentences, words), padded with -100."""
        tags = labels.new_full(self.words.shape, IGNORED)
        tags[self.words] = labels[self.starts]
        return tags


class Request(NamedTuple):
    """The options of `CrfNerModel.from_encoder` that concern encoders, checked."""

    name: Any
    layers: str | Sequence[int]
    window: int | None
    features: list[str]
    vocabulary: Iterable[Example] | None
    access: Access


class Start(NamedTuple):
    """What was fetched for a new model."""

    fill: Callable[[Any], object] = lambda model: None  # Copies it into the model.
    tokenizer: PreTrainedTokenizerBase | None = None
    code: Any = None  # For `Encoder.build`.


class Schedule(NamedTuple):
    """The defaults for training an encoder's own weights."""

    batch_size: int
    small_batch_size: int  # For data that `is_little`.
    learning_rate: float
    weight_decay: float
    steps: int  # Small data gets more epochs, to make up this many.
    fewest_epochs: int
    most_epochs: int
    sampling: str

    def is_little(self, sentences: Sequence[Example]) -> bool:
        """Whether the fewest epochs on them would not make `steps`."""
        count = sum(bool(sentence.words) for sentence in sentences)
        return self.fewest_epochs * count < self.steps * self.batch_size


class Encoder(ABC):
    """One kind of encoder, as a config describes it. Most methods have a default that does nothing.

    It holds no weights. They are the model's own modules, under the names that checkpoints fix.
    """

    can_freeze = True  # Whether the frozen fit can train on it.
    schedule: Schedule | None = None  # None if it cannot be fine-tuned.
    has_states = False  # Whether it is a `DenseEncoder`.
    has_layers = False  # Whether `layers`, `pooling`, `window` and `context` apply.
    # In pieces. A large encoder is fastest on batches that fit in the processor's caches.
    cpu_batch = 16384
    cpu_padding = 16384  # More padded pieces than this cost more than another batch does.

    def __init__(self, config: CrfNerConfig) -> None:
        self.config = config

    @staticmethod
    def claims(name: object) -> bool:
        """Whether the `encoder` option, once resolved, names this kind."""
        return False

    @staticmethod
    def fetched_name(name: Any) -> str | None:
        """The folder or Hub id that the `encoder` option makes it load, if any."""
        return None

    @staticmethod
    def announcement(name: Any, *, finetune: bool) -> str | None:
        """The line with which training names the encoder, if any."""
        return None

    def create(self, request: Request) -> Start:
        """Describe a new one in the config, and fetch what it starts from."""
        return Start()

    @abstractmethod
    def build(self, model: Any, tags: int, code: Any) -> None:
        """Give `model` the modules. `code` is a class that the caller has trusted, if any."""

    @abstractmethod
    def emissions(self, model: Any, batch: Batch) -> Tensor:
        """(words, tags), or what broadcasts to that."""

    def attributes(self) -> Sequence[str]:
        """The word attributes that it reads."""
        return ()

    def reads_pieces(self) -> bool:
        """Whether it needs a tokenizer."""
        return False

    def pieces(
        self, tokenizer: PreTrainedTokenizerBase, sentences: Sequence[Sequence[str]]
    ) -> Iterable[Pieces]:
        """The piece ids of each word of each sentence."""
        return separate_pieces(tokenizer, sentences)

    def guess_starts(self, model: Any, input_ids: Tensor, ordinary: Tensor) -> Tensor | None:
        """(batch, pieces): where words start, for a caller who gives only pieces."""
        return None

    def linear(self, model: Any) -> tuple[Tensor | None, Tensor]:
        """The model's own map from states to emissions: (width, tags), if any, and (tags,)."""
        raise NotImplementedError

    def set_linear(self, model: Any, weights: Tensor | None, bias: Tensor) -> None:
        """Take the frozen fit's map from states to emissions: (width, tags) and (tags,)."""
        raise NotImplementedError

    def frozen_part(self, model: Any) -> nn.Module | None:
        """The module that stays as it is, if the config freezes one."""
        return None

    def resize(self, model: Any, *args: Any, **kwargs: Any) -> nn.Embedding:
        raise NerError("This model has no transformer, and so no pieces to add to.")

    def quantize(self, model: Any) -> None:
        raise NerError("`int8` speeds up a transformer, and this model has none; leave it out.")

    def is_quantized(self, model: Any) -> bool:
        return False

    def save_files(self, model: Any, folder: Path) -> None:  # noqa: B027
        """Write what it needs beside the weights."""

    def warn_if_unsuited(self, name: Any, tokenizer: Any, train: Sequence[Example]) -> None:  # noqa: B027
        """Say if it cannot read the training data."""

    def card_rows(self) -> Iterable[tuple[str, str]]:
        return ()

    def stores_words(self) -> bool:
        """Whether its weights let someone test if a word was in the training data."""
        return False


class DenseEncoder(Encoder):
    """An encoder that gives each word a state, which a linear layer scores."""

    has_states = True

    @abstractmethod
    def word_states(self, model: Any, batch: Batch) -> Tensor:
        """(words, width)."""

    def add_classifier(self, model: Any, width: int, tags: int) -> None:
        model.dropout, model.classifier = nn.Dropout(self.config.dropout), nn.Linear(width, tags)

    def emissions(self, model: Any, batch: Batch) -> Tensor:
        states = self.word_states(model, batch)
        with torch.autocast(states.device.type, enabled=False):
            scores: Tensor = model.classifier(
                model.dropout(states.to(model.classifier.weight.dtype))
            )
        return scores

    def linear(self, model: Any) -> tuple[Tensor | None, Tensor]:
        return model.classifier.weight.T, model.classifier.bias

    def set_linear(self, model: Any, weights: Tensor | None, bias: Tensor) -> None:
        assert weights is not None
        model.classifier.weight.copy_(weights.T)
        model.classifier.bias.copy_(bias)
