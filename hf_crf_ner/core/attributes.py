"""What the word features know about a word, as stable hashes.

Saved models hold weights by these hashes, so an attribute's meaning never changes: add a new one.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import chain, count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .errors import NerError
from .hiding import DELETED

Integers = NDArray[np.int64]

ABSENT = 0  # The hash of an attribute that is padding, or was deleted: it makes no feature.


class _Kinds(dict[int, str]):
    """A table for `str.translate` that fills itself."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        kind = "X" if char.isupper() else "x" if char.isalpha() else "d" if char.isdigit() else char
        return self.setdefault(code, kind)


_KINDS = _Kinds()
_LONG_RUN = re.compile(r"(.)\1{3,}", re.DOTALL)


def _shape(word: str) -> str:
    """`Xxxx-dd` for `Apollo-11`: runs of one kind of character stop at three."""
    return _shortened(word.translate(_KINDS))


@lru_cache(maxsize=2**10)
def _shortened(kinds: str) -> str:
    return _LONG_RUN.sub(r"\1\1\1", kinds)


def _letter_case(word: str) -> str:
    if word[:1].isupper():
        return "upper" if word.isupper() else "title"
    return "lower" if word.islower() else "other"


def _affix(part: slice) -> Callable[[str], str]:
    return lambda word: word.lower()[part]


_ATTRIBUTES: dict[str, Callable[[str], str]] = {
    "word": str.lower,
    **{f"prefix{size}": _affix(slice(size)) for size in range(1, 5)},
    **{f"suffix{size}": _affix(slice(-size, None)) for size in range(1, 5)},
    "shape": _shape,
    "capitalization": _letter_case,
}
_ANONYMOUS = ("shape", "capitalization")  # They do not say which word it is.
_GROUPS = {
    "affixes": [name for name in _ATTRIBUTES if name.startswith(("prefix", "suffix"))],
    "neighbors": [f"{name}{offset:+}" for name in ("word", "shape") for offset in (-2, -1, 1, 2)],
}
_BRITISH = {"capitalisation": "capitalization", "neighbours": "neighbors"}
_ALL = ("word", "affixes", "shape", "capitalization", "neighbors")
_TEMPLATE = re.compile(rf"({'|'.join(_ATTRIBUTES)})([+-][1-7])?")


class Template(NamedTuple):
    """A kind of feature: one attribute of the word `offset` places away."""

    attribute: str
    offset: int


def feature_names(option: bool | Iterable[str]) -> list[str]:
    """The `word_features` option as a list of single templates, such as `word-1`."""
    if isinstance(option, str):
        raise NerError(f"`word_features` is True, False or a list: word_features=[{option!r}].")
    given = (_ALL if option else ()) if isinstance(option, bool) else option
    spelt = (_BRITISH.get(name, name) for name in given)
    names = list(dict.fromkeys(part for name in spelt for part in _GROUPS.get(name, [name])))
    templates(names)
    return names


def templates(names: Iterable[str]) -> list[Template]:
    parsed = []
    for name in names:
        if not (match := _TEMPLATE.fullmatch(str(name))):
            raise NerError(
                f"{name!r} is not a word feature; use {', '.join([*_GROUPS, *_ATTRIBUTES])}, "
                "or a neighbor's, such as word-1 or shape+2."
            )
        parsed.append(Template(match[1], int(match[2] or 0)))
    return parsed


def attribute_names(names: Iterable[str]) -> tuple[str, ...]:
    """The attributes that the features `names` need, in the order of the processor's columns."""
    return tuple(dict.fromkeys(template.attribute for template in templates(names)))


def stable_hash(text: str) -> int:
    """56 bits, which leaves room in an int64 for a template's offset. Never `ABSENT`."""
    digest = blake2b(text.encode("utf-8", "surrogatepass"), digest_size=7).digest()
    return int.from_bytes(digest, "big") or 1


def hash_attributes(sentences: Sequence[Sequence[str]], attributes: Sequence[str]) -> Integers:
    """(words, attributes): the hashes of the words of all `sentences`, packed."""
    words = list(chain.from_iterable(sentences))
    distinct, rows = _factorized(words)
    deleted = np.array([word.startswith(DELETED) for word in distinct], np.bool_)
    spellings = [word.removeprefix(DELETED) for word in distinct]
    table = np.empty((len(distinct), len(attributes)), np.int64)
    for column, name in zip(table.T, attributes, strict=True):
        column[:] = _hashes(f"{name}=", map(_ATTRIBUTES[name], spellings))
        column[deleted & (name not in _ANONYMOUS)] = ABSENT
    hashes: Integers = table[rows]
    if "capitalization" in attributes:
        # A capital letter says little at the start of a sentence, so there it is another feature.
        lengths = np.array([len(sentence) for sentence in sentences], np.int64)
        firsts = (lengths.cumsum() - lengths)[lengths > 0]
        cases = (_letter_case(spellings[row]) for row in rows[firsts].tolist())
        hashes[firsts, attributes.index("capitalization")] = _hashes("capitalization=^", cases)
    return hashes


def _hashes(prefix: str, values: Iterable[str]) -> Integers:
    distinct, rows = _factorized(list(values))
    return np.array([stable_hash(prefix + value) for value in distinct], np.int64)[rows]


def _factorized(items: Sequence[str]) -> tuple[list[str], Integers]:
    """The distinct items, and the place of each item among them."""
    places = dict(zip(dict.fromkeys(items), count()))
    return list(places), np.fromiter(map(places.__getitem__, items), np.int64, len(items))
