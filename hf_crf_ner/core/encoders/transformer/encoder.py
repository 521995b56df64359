"""A pretrained transformer as an `Encoder`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_crf_ner.core.config import TOKEN_KEYS, own_copy
from hf_crf_ner.core.encoders.interface import Batch, DenseEncoder, Request, Schedule, Start
from hf_crf_ner.core.encoders.languages import warn_if_unsuited
from hf_crf_ner.core.encoders.pieces import Pieces, written_pieces
from hf_crf_ner.core.encoders.transformer.architectures import (
    code_reference,
    new_encoder,
    new_remote_encoder,
    save_encoder_code,
)
from hf_crf_ner.core.encoders.transformer.fast_linear import is_quantized, quantize
from hf_crf_ner.core.encoders.transformer.fetching import (
    head_dropout,
    layer_indices,
    load_encoder,
    load_tokenizer,
    special_ids,
    window_size,
)
from hf_crf_ner.core.encoders.transformer.states import piece_states
from hf_crf_ner.core.hub import is_local
from hf_crf_ner.core.text.errors import NerError
from hf_crf_ner.core.text.example import Example

# The roles of a piece, as bits. Saved models hold them, so they never change.
STARTS = 1
_TRAILS = 2  # Punctuation that text attaches to the word before it.
_LEADS = 4  # And to the word after it.

# Byte-level vocabularies spell a space Ġ, a line feed Ċ, a carriage return č and a tab ĉ.
_TRAILING = re.compile(r"""[.,;:!?)\]}"'”’»Ċčĉ]+|'s""")
_LEADING = re.compile(r"""[Ġ▁]?[(\[{"“‘«]+|[Ġ▁]'|[Ċčĉ]+""")


class Transformer(DenseEncoder):
    schedule = Schedule(16, 8, 5e-5, 0.01, 300, 3, 10, "group_by_length")
    has_layers = True
    cpu_batch = 1024
    cpu_padding = 64

    @staticmethod
    def claims(name: object) -> bool:
        return isinstance(name, str)

    @staticmethod
    def fetched_name(name: str) -> str:
        return name

    @staticmethod
    def announcement(name: str, *, finetune: bool) -> str:
        source = "a local folder" if is_local(name) else "the Hugging Face Hub"
        return f"Encoder: {name}, from {source}, {'fine-tuned' if finetune else 'frozen'}."

    def create(self, request: Request) -> Start:
        name, access = request.name, request.access
        return self.create_from(load_encoder(name, access), load_tokenizer(name, access), request)

    def create_from(
        self, encoder: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, request: Request
    ) -> Start:
        """`create`, for an encoder that is already in memory."""
        config, name = self.config, request.name
        config.encoder_config, config.encoder_code = (
            own_copy(encoder.config),
            code_reference(encoder),
        )
        # Trainer would add these itself, with a warning that the tokenizer has new tokens.
        config.update({key: getattr(tokenizer, key) for key in TOKEN_KEYS})
        config.encoder_name = None if is_local(name) else name
        config.layers = layer_indices(request.layers, encoder.config)
        config.dropout = head_dropout(encoder.config)
        config.window = window_size(encoder, tokenizer, request.window)
        config.prefix_ids, config.suffix_ids = special_ids(tokenizer)

        def fill(model: Any) -> None:
            weights = encoder.state_dict()  # It may have a pooler too.
            model.encoder.load_state_dict({key: weights[key] for key in model.encoder.state_dict()})
            model.piece_roles.copy_(piece_roles(tokenizer, encoder.config.vocab_size))

        return Start(fill, tokenizer, type(encoder))

    def build(self, model: Any, tags: int, code: Any) -> None:
        config, inner = self.config, self.config.encoder_config
        model.encoder = (
            new_remote_encoder(config, code) if config.encoder_code else new_encoder(inner)
        )
        self.add_classifier(model, inner.hidden_size, tags)
        model.register_buffer(
            "piece_roles", torch.full((inner.vocab_size,), STARTS, dtype=torch.uint8)
        )

    def word_states(self, model: Any, batch: Batch) -> Tensor:
        if not batch.real.any():
            weight: Tensor = model.classifier.weight
            return weight.new_zeros(0, weight.shape[1])
        return batch.pooled(piece_states(model.encoder, self.config, batch), self.config.pooling)

    def reads_pieces(self) -> bool:
        return True

    def pieces(
        self, tokenizer: PreTrainedTokenizerBase, sentences: Sequence[Sequence[str]]
    ) -> Iterable[Pieces]:
        if self.config.units == "words" or not tokenizer.is_fast:  # Only a fast one has offsets.
            return super().pieces(tokenizer, sentences)
        return written_pieces(tokenizer, sentences)

    def guess_starts(self, model: Any, input_ids: Tensor, ordinary: Tensor) -> Tensor:
        return guess_word_starts(input_ids, ordinary, model.piece_roles)

    def frozen_part(self, model: Any) -> nn.Module | None:
        return model.encoder if self.config.freeze_encoder else None

    def resize(self, model: Any, *args: Any, **kwargs: Any) -> nn.Embedding:
        embeddings: nn.Embedding = model.encoder.resize_token_embeddings(*args, **kwargs)
        size = self.config.encoder_config.vocab_size = embeddings.weight.shape[0]
        added = size - len(model.piece_roles)
        model.piece_roles = nn.functional.pad(model.piece_roles, (0, added), value=STARTS)
        return embeddings

    def quantize(self, model: Any) -> None:
        quantize(model.float().encoder, self.config)

    def is_quantized(self, model: Any) -> bool:
        return is_quantized(model)

    def save_files(self, model: Any, folder: Path) -> None:
        if is_quantized(model):
            raise NerError("An int8 model cannot be saved; load it without `int8`, and save that.")
        if self.config.encoder_code:
            save_encoder_code(model.encoder, folder)

    def warn_if_unsuited(self, name: str, tokenizer: Any, train: Sequence[Example]) -> None:
        warn_if_unsuited(tokenizer, train, name)

    def card_rows(self) -> Iterator[tuple[str, str]]:
        config, state = self.config, "frozen" if self.config.freeze_encoder else "fine-tuned"
        yield "encoder", f"{config.encoder_name or config.encoder_config.model_type}, {state}"
        yield "layers", ", ".join(map(str, config.layers or ())) or "last"
        yield "pooling", config.pooling
        if config.context_words:
            yield "context", f"neighbouring sentences, up to {config.context_words} words"


def piece_roles(tokenizer: PreTrainedTokenizerBase, size: int) -> Tensor:
    """(size,): the roles of each piece of the vocabulary."""
    vocabulary, whole = tokenizer.get_vocab(), tokenizer.get_added_vocab()
    marks = {mark: sum(piece.startswith(mark) for piece in vocabulary) for mark in ("##", "Ġ", "▁")}
    mark = max(marks, key=marks.__getitem__)
    roles = [STARTS] * size
    for piece, index in vocabulary.items():
        if index < size and piece not in whole:
            roles[index] = _roles(piece, mark)
    return torch.tensor(roles, dtype=torch.uint8)


def _roles(piece: str, mark: str) -> int:
    # WordPiece marks the pieces that go on; byte-level BPE and SentencePiece those after a space.
    if mark == "##":
        return STARTS * (not piece.startswith(mark))
    return (
        STARTS * piece.startswith(mark)
        + _TRAILS * bool(_TRAILING.fullmatch(piece))
        + _LEADS * bool(_LEADING.fullmatch(piece))
    )


def guess_word_starts(input_ids: Tensor, ordinary: Tensor, roles: Tensor) -> Tensor:
    """(batch, pieces): which of the `ordinary` pieces, not special or padding, start a word.

    Punctuation at a word's edge is a word of its own, as it is in training data. Otherwise the
    entity in `(Bergen).` would hold the brackets and the full stop.
    """
    starts, trails, leads = (
        ordinary & (roles[input_ids] & r > 0) for r in (STARTS, _TRAILS, _LEADS)
    )
    starts = starts | (ordinary.cumsum(1) == 1)
    at_edge = _shifted(starts | trails | ~ordinary, -1, fill=True)
    ends_initials = _shifted(trails, 2) & (input_ids == input_ids.roll(2, 1)) & ~_shifted(starts, 1)
    starts = starts | (trails & at_edge & ~ends_initials)
    return ordinary & (starts | _shifted(leads, 1))


def _shifted(mask: Tensor, places: int, *, fill: bool = False) -> Tensor:
    """`mask` (batch, pieces) moved right by `places`."""
    margin = abs(places)
    padded = torch.nn.functional.pad(mask, (margin, margin), value=fill)
    return padded[:, margin - places : margin - places + mask.shape[1]]
