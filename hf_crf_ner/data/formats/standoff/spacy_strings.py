"""The numbers by which spaCy stores strings: a fixed one for its symbols, else a hash."""

import struct
from collections.abc import Iterable

# Any word or label that is spelt like a symbol, such as "agent" or "ORG", has its number.
_FLAGS = """
    IS_ALPHA IS_ASCII IS_DIGIT IS_LOWER IS_PUNCT IS_SPACE IS_TITLE IS_UPPER LIKE_URL LIKE_NUM
    LIKE_EMAIL IS_STOP IS_OOV_DEPRECATED IS_BRACKET IS_QUOTE IS_LEFT_PUNCT IS_RIGHT_PUNCT
    IS_CURRENCY
"""
_ATTRIBUTES_AND_PARTS_OF_SPEECH = """
    ID ORTH LOWER NORM SHAPE PREFIX SUFFIX LENGTH CLUSTER LEMMA POS TAG DEP ENT_IOB ENT_TYPE HEAD
    SENT_START SPACY PROB LANG ADJ ADP ADV AUX CONJ CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT
    SCONJ SYM VERB X EOL SPACE
"""
_LABELS = """
    PERSON NORP FACILITY ORG GPE LOC PRODUCT EVENT WORK_OF_ART LANGUAGE LAW DATE TIME PERCENT
    MONEY QUANTITY ORDINAL CARDINAL acomp advcl advmod agent amod appos attr aux auxpass cc ccomp
    complm conj cop csubj csubjpass dep det dobj expl hmod hyph infmod intj iobj mark meta neg
    nmod nn npadvmod nsubj nsubjpass num number oprd obj obl parataxis partmod pcomp pobj poss
    possessive preconj prep prt punct quantmod relcl rcmod root xcomp acl ENT_KB_ID MORPH ENT_ID
    IDX _
"""
SYMBOLS = {
    name: number
    for first, names in (
        (0, [""]),
        (1, _FLAGS.split()),
        (19, [f"FLAG{number}" for number in range(19, 64)]),
        (64, _ATTRIBUTES_AND_PARTS_OF_SPEECH.split()),
        (104, [f"DEPRECATED{number:03}" for number in range(1, 277)]),
        (380, _LABELS.split()),
    )
    for number, name in enumerate(names, first)
}
COLUMNS = [SYMBOLS[name] for name in ("ORTH", "ENT_IOB", "ENT_TYPE")]  # Words and entities.
MISSING, INSIDE, OUTSIDE, BEGIN = range(4)  # Values of ENT_IOB.
SPAN_GROUP = "sc"  # Where spaCy's span categorizer and displaCy look.
SPAN = struct.Struct(">3Q4l")  # Its two ids, its label, and its range in tokens and in characters.

_SEED = 1
_MULTIPLIER = 0xC6A4A7935BD1E995
_SHIFT = 47
_MASK = 2**64 - 1


def strings_by_number(strings: Iterable[str]) -> dict[int, str]:
    return {string_number(string): string for string in strings} | {0: ""}


def string_number(string: str) -> int:
    return SYMBOLS[string] if string in SYMBOLS else _murmur_hash_64a(string.encode())


def _murmur_hash_64a(key: bytes) -> int:
    """The usual libraries, spaCy's own among them, offer Python only other kinds of MurmurHash."""
    state = _SEED ^ (len(key) * _MULTIPLIER & _MASK)
    whole = len(key) - len(key) % 8
    for (block,) in struct.iter_unpack("<Q", key[:whole]):
        block = block * _MULTIPLIER & _MASK
        block = (block ^ block >> _SHIFT) * _MULTIPLIER & _MASK
        state = (state ^ block) * _MULTIPLIER & _MASK
    if rest := key[whole:]:
        state = (state ^ int.from_bytes(rest, "little")) * _MULTIPLIER & _MASK
    state = (state ^ state >> _SHIFT) * _MULTIPLIER & _MASK
    return state ^ state >> _SHIFT
