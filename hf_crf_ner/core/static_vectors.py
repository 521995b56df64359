"""Fixed vectors for the hash encoder, with the tokenizer that finds a word's rows."""

import gzip
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer, models, normalizers
from torch import Tensor
from transformers import PreTrainedTokenizerBase, TokenizersBackend

from .errors import NerError, counted, warn
from .pretrained import load_encoder, load_tokenizer

_UNKNOWN = "[no vector]"  # No word of a file holds a space.
_FILE_SUFFIXES = (".txt", ".vec", ".gz", ".bin")
_FORMAT = "use word2vec's text format: a word and its numbers on each line."


def load_vectors(name: str) -> tuple[Tensor, PreTrainedTokenizerBase]:
    """(pieces, size) with a mean square of 1, from a word2vec text file or from an encoder."""
    path = Path(name)
    if path.is_file() or (path.suffix in _FILE_SUFFIXES and not path.exists()):
        table, tokenizer = _from_file(path)
    else:
        table = load_encoder(name).get_input_embeddings().get_parameter("weight").detach()
        table, tokenizer = table - table.mean(0), load_tokenizer(name)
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
    is_lower = all(word == word.lower() for word in vectors)
    steps = [normalizers.Strip(), *[normalizers.Lowercase()] * is_lower]
    backend.normalizer = normalizers.Sequence(steps)
    tokenizer = TokenizersBackend(tokenizer_object=backend, unk_token=_UNKNOWN)
    return torch.from_numpy(np.stack(list(vectors.values()))), tokenizer


def _parse(lines: Iterable[bytes], path: Path) -> dict[str, NDArray[np.float32]]:
    vectors: dict[str, NDArray[np.float32]] = {}
    size, repeats = 0, 0
    for number, line in enumerate(lines, 1):
        cells = line.removeprefix(b"\xef\xbb\xbf").split()
        is_header = not vectors and len(cells) == 2 and all(map(bytes.isdigit, cells))
        if not cells or is_header:
            continue
        size = size or len(cells) - 1
        try:
            word, vector = _word_and_vector(cells, size)
        except ValueError:
            raise NerError(
                f"{path}, line {number}: this is not a UTF-8 word and "
                f"{counted(size, 'finite number')}; {_FORMAT}"
            ) from None
        repeats += vectors.setdefault(word, vector) is not vector
    if repeats:
        warn(f"{path}: kept the first vector of {counted(repeats, 'repeated word')}.")
    return vectors


def _word_and_vector(cells: list[bytes], size: int) -> tuple[str, NDArray[np.float32]]:
    vector = np.array(cells[1:], np.float32)
    if not 0 < size == len(vector) or not np.isfinite(vector).all():
        raise ValueError
    return cells[0].decode(), vector
