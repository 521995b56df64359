"""The hash encoder of Miranda et al. (2022): hashed attributes under residual convolutions."""

import gzip
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer, models, normalizers
from torch import Tensor, nn
from transformers import PreTrainedTokenizerBase, TokenizersBackend

from hf_crf_ner.core.encoders.attributes import ABSENT, hash_attributes, hash_factors, hashed_rows
from hf_crf_ner.core.encoders.interface import Batch, DenseEncoder, Request, Schedule, Start
from hf_crf_ner.core.encoders.options import ATTRIBUTES, HashEncoder, table_rows
from hf_crf_ner.core.encoders.pieces import word_pieces
from hf_crf_ner.core.encoders.transformer.fetching import load_encoder, load_tokenizer
from hf_crf_ner.core.encoders.word_features import find_keys
from hf_crf_ner.core.hub import Access, is_local
from hf_crf_ner.core.runtime import neighbors
from hf_crf_ner.core.text.errors import NerError, counted, warn
from hf_crf_ner.core.text.example import Example, checked_examples

DROPOUT = 0.2
# Dropping a whole input teaches the network to cope when its value is new. A word is new far more
# often than a shape is, so it is dropped more often.
_INPUT_DROPOUT = {"norm": 0.4, "prefix": 0.1, "suffix": 0.2, "shape": 0.05, "vectors": 0.1}
_HASHES = 4
_PIECES = 3  # Of each maxout unit.

_UNKNOWN = "[no vector]"
_NUMBER = re.compile(rb"-?\d+(\.\d+)?([eE][-+]?\d+)?")
_FILE_SUFFIXES = (".txt", ".vec", ".gz", ".bin")
_FORMAT = "use word2vec's text format: a word and its numbers on each line."


class HashShape(NamedTuple):
    """What a config's `hash_encoder` holds."""

    attributes: list[str]
    rows: list[int]
    hashes: int | None  # None for lookup tables, whose first row is for unknown values.
    width: int
    depth: int
    vectors: list[int] | None  # The size of the table of fixed vectors.


def lookup_keys(options: HashEncoder, vocabulary: Iterable[Example] | None) -> list[Tensor]:
    """For each attribute, the sorted hashes that get a row. There are none when hashing."""
    if options.min_frequency is None:
        return []
    sentences = [example.words for example in checked_examples(vocabulary or (), "vocabulary")]
    if not any(sentences):
        raise NerError("Lookup tables need the training words: give vocabulary=examples.")
    table = hash_attributes(sentences, [ATTRIBUTES[name] for name in options.attributes])
    counted = (column.unique(return_counts=True) for column in torch.from_numpy(table).T)
    frequent = (
        keys[(counts >= options.min_frequency) & (keys != ABSENT)] for keys, counts in counted
    )
    return [nn.functional.pad(keys, (1, 0), value=ABSENT) for keys in frequent]


def shape_of(options: HashEncoder, keys: Sequence[Tensor], vectors: Tensor | None) -> HashShape:
    return HashShape(
        attributes=list(options.attributes),
        rows=[len(known) for known in keys] or table_rows(options),
        hashes=None if keys else options.hashes or _HASHES,
        width=options.width,
        depth=options.depth,
        vectors=None if vectors is None else list(vectors.shape),
    )


class _HashedTable(nn.Embedding):
    """Sums several rows, so that two values seldom share all of theirs."""

    def __init__(self, rows: int, width: int, hashes: int) -> None:
        super().__init__(rows, width)
        self._factors = hash_factors(hashes)

    def forward(self, values: Tensor) -> Tensor:
        """(words,) 56-bit hashes -> (words, width)."""
        rows = hashed_rows(values, values.new_tensor(self._factors), self.num_embeddings)
        return nn.functional.embedding_bag(rows, self.weight, mode="sum")


class _LookupTable(nn.Embedding):
    keys: Tensor

    def __init__(self, rows: int, width: int) -> None:
        super().__init__(rows, width)
        self.register_buffer("keys", torch.zeros(rows, dtype=torch.long))

    def forward(self, values: Tensor) -> Tensor:
        """(words,) hashes -> (words, width)."""
        rows, found = find_keys(values.contiguous(), self.keys)
        return super().forward(rows * found)


class _Maxout(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.linear, self.norm = nn.Linear(inputs, _PIECES * width), nn.LayerNorm(width)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.norm(self.linear(inputs).unflatten(1, (_PIECES, -1)).amax(1))
        return outputs


class HashNetwork(nn.Module):
    """Works on packed words, so it has no padding and no window."""

    vectors: Tensor
    # Lets transformers switch it on, to no effect: the activations are small.
    gradient_checkpointing = False

    def __init__(self, shape: HashShape, dropout: float) -> None:
        super().__init__()
        width = shape.width
        self.tables = nn.ModuleList(
            _HashedTable(rows, width, shape.hashes) if shape.hashes else _LookupTable(rows, width)
            for rows in shape.rows
        )
        if shape.vectors:
            self.register_buffer("vectors", torch.zeros(shape.vectors))
            self.projection = nn.Linear(shape.vectors[1], width, bias=False)
        self.mixer = _Maxout(width * (len(shape.rows) + bool(shape.vectors)), width)
        self.layers = nn.ModuleList(_Maxout(3 * width, width) for _ in range(shape.depth))
        self.dropout = nn.Dropout(dropout)
        inputs = shape.attributes + ["vectors"] * bool(shape.vectors)
        self._rates = [_INPUT_DROPOUT[name] for name in inputs]

    def fill(self, keys: Sequence[Tensor], vectors: Tensor | None) -> None:
        """Give a new network the parts that are not learnt."""
        for table, known in zip(self.tables, keys, strict=False):
            table.get_buffer("keys").copy_(known)
        if vectors is not None:
            self.vectors.copy_(vectors)

    def forward(self, attributes: Tensor, vectors: Tensor | None, lengths: Tensor) -> Tensor:
        """(words, attributes) hashes and (words, size) fixed vectors -> (words, width)."""
        parts = [table(values) for table, values in zip(self.tables, attributes.T, strict=True)]
        if vectors is not None:
            parts.append(self.projection(vectors))
        if self.training:
            parts = list(map(nn.functional.dropout1d, parts, self._rates))
        states: Tensor = self.mixer(self.dropout(torch.cat(parts, 1)))
        windows = neighbors(lengths, (-1, 0, 1))
        for layer in self.layers:
            edged = nn.functional.pad(self.dropout(states), (0, 0, 0, 1))
            states = states + layer(nn.functional.embedding(windows, edged).flatten(1))
        return states


class Hashed(DenseEncoder):
    """The hash network as an `Encoder`."""

    can_freeze = False
    schedule = Schedule(32, 32, 1e-2, 0.1, 3000, 20, 60, "random")  # No padding, so no sorting.
    cpu_batch = 4096

    @staticmethod
    def claims(name: object) -> bool:
        return isinstance(name, HashEncoder)

    @staticmethod
    def fetched_name(name: HashEncoder) -> str | None:
        return None if name.vectors is None else os.fspath(name.vectors)

    @staticmethod
    def announcement(name: Any, *, finetune: bool) -> str:
        return "Encoder: the built-in hash encoder, trained from scratch."

    @property
    def _shape(self) -> HashShape:
        return HashShape(**self.config.hash_encoder or {})

    def create(self, request: Request) -> Start:
        config, options = self.config, request.name
        if config.freeze_encoder:
            raise NerError(
                "The hash encoder starts from random weights; leave out `freeze_encoder`."
            )
        keys, vectors, tokenizer = lookup_keys(options, request.vocabulary), None, None
        if (name := self.fetched_name(options)) is not None:
            vectors, tokenizer = load_vectors(name, request.access)
            config.encoder_name = None if is_local(name) else name
        config.hash_encoder, config.dropout = shape_of(options, keys, vectors)._asdict(), DROPOUT
        return Start(lambda model: model.hash_encoder.fill(keys, vectors), tokenizer)

    def build(self, model: Any, tags: int, code: Any) -> None:
        model.hash_encoder = HashNetwork(self._shape, self.config.dropout)
        self.add_classifier(model, self._shape.width, tags)

    def word_states(self, model: Any, batch: Batch) -> Tensor:
        network, attributes, vectors = model.hash_encoder, batch.attributes(self.attributes()), None
        if self.reads_pieces():
            vectors = batch.pooled(network.vectors[batch.input_ids[batch.real]], "mean")
        states: Tensor = network(attributes, vectors, batch.words.sum(1))
        return states

    def attributes(self) -> Sequence[str]:
        return [ATTRIBUTES[name] for name in self._shape.attributes]

    def reads_pieces(self) -> bool:
        return bool(self._shape.vectors)

    def warn_if_unsuited(self, name: Any, tokenizer: Any, train: Sequence[Example]) -> None:
        """Fixed vectors for another language or letter case would silently do nothing."""
        if not self.reads_pieces():
            return
        counts = Counter(word for example in train for word in example.words)
        pieces, unknown_id = word_pieces(tokenizer, counts), tokenizer.unk_token_id
        missing = sum(count for word, count in counts.items() if unknown_id in pieces[word])
        if missing > counts.total() / 2:
            warn(
                f"`vectors` has none for {missing:,} of the {counts.total():,} training words; "
                "check its language and letter case."
            )

    def card_rows(self) -> Iterator[tuple[str, str]]:
        shape = self._shape
        tables = f"{shape.hashes} hashes" if shape.hashes else "lookup tables"
        yield "encoder", f"hash, width {shape.width}, depth {shape.depth}, {tables}"
        yield "rows", ", ".join(map("{} {}".format, shape.attributes, shape.rows))
        if shape.vectors:
            yield "fixed vectors", self.config.encoder_name or "from a local file or folder"

    def stores_words(self) -> bool:
        """Hashed tables do too: rows that training never changed show which words it lacked."""
        return True


def load_vectors(name: str, access: Access) -> tuple[Tensor, PreTrainedTokenizerBase]:
    """(pieces, size) with a mean square of 1, from a word2vec text file or from an encoder."""
    path = Path(name)
    if path.is_file() or (path.suffix in _FILE_SUFFIXES and not path.exists()):
        table, tokenizer = _from_file(path)
    else:
        table = load_encoder(name, access).get_input_embeddings().get_parameter("weight").detach()
        table, tokenizer = table - table.mean(0), load_tokenizer(name, access)
    return table / table.square().mean().sqrt().clamp(min=1e-12), tokenizer


def _from_file(path: Path) -> tuple[Tensor, PreTrainedTokenizerBase]:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
            vectors = _parse(lines, path)
    except (OSError, EOFError) as error:
        cause = getattr(error, "strerror", None) or error
        raise NerError(f"{path}: the vectors cannot be read ({cause}); check the path.") from None
    if not vectors:
        raise NerError(f"{path}: it holds no vectors; {_FORMAT}")
    vectors[_UNKNOWN] = np.zeros_like(next(iter(vectors.values())))
    backend = Tokenizer(models.WordLevel({word: i for i, word in enumerate(vectors)}, _UNKNOWN))
    is_lower = all(word == word.lower() or word[0] in "<[" for word in vectors)  # But for <UNK>.
    steps = [normalizers.Strip(), *[normalizers.Lowercase()] * is_lower]
    backend.normalizer = normalizers.Sequence(steps)
    tokenizer = TokenizersBackend(tokenizer_object=backend, unk_token=_UNKNOWN)
    return torch.from_numpy(np.stack(list(vectors.values()))), tokenizer


def _parse(lines: Iterable[bytes], path: Path) -> dict[str, NDArray[np.float32]]:
    vectors: dict[str, NDArray[np.float32]] = {}
    size, rows, promised = 0, 0, 0
    for number, line in enumerate(lines, 1):
        cells = line.removeprefix(b"\xef\xbb\xbf").split()
        if not vectors and len(cells) == 2 and all(map(bytes.isdigit, cells)):
            promised = int(cells[0])
        elif cells:
            size, rows = size or len(cells) - 1, rows + 1
            try:
                vectors.setdefault(*_word_and_vector(cells, size))
            except ValueError:
                raise NerError(
                    f"{path}, line {number}: this is not a UTF-8 word and "
                    f"{counted(size, 'finite number')}; {_FORMAT}"
                ) from None
    if rows < promised:
        warn(f"{path}: it holds {rows:,} of the {promised:,} vectors that its first line promises.")
    if repeats := rows - len(vectors):
        warn(f"{path}: kept the first vector of {counted(repeats, 'repeated word')}.")
    return vectors


def _word_and_vector(cells: list[bytes], size: int) -> tuple[str, NDArray[np.float32]]:
    """A word may hold spaces, as in GloVe's files, but a number too many is a fault."""
    word, vector = cells[:-size], np.array(cells[-size:], np.float32)
    if not word or not np.isfinite(vector).all() or any(map(_NUMBER.fullmatch, word[1:])):
        raise ValueError
    return b" ".join(word).decode(), vector
