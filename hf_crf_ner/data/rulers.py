"""Other ways in which a tool may have counted the characters of a text."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from unicodedata import is_normalized, normalize


def other_rulers(text: str) -> Iterator[tuple[str, list[int]]]:
    """For each way that differs on `text`: its repair, and its count at each of our positions."""
    if max(text, default="") > "\uffff":
        yield "utf16_offsets", [0, *accumulate(1 + (character > "\uffff") for character in text)]
    if "\r\n" in text:
        widths = (int(pair != ("\r", "\n")) for pair in pairwise(f" {text}"))
        yield "crlf_offsets", [0, *accumulate(widths)]
    if not is_normalized("NFC", text):
        yield "composed_offsets", [0, *accumulate(_composed_widths(text))]


def _composed_widths(text: str) -> Iterator[int]:
    last = ""
    for character in text:
        joined = normalize("NFC", last + character)
        joins = bool(last) and len(joined) == 1
        last = joined if joins else character
        yield 0 if joins else 1
