"""Whether data needs a multilingual encoder in place of an English one."""

from collections.abc import Sequence

from hf_crf_ner.core.encoders.transformer.fetching import load_tokenizer
from hf_crf_ner.core.encoders.transformer.suitability import MULTILINGUAL_ENCODER, common_pieces
from hf_crf_ner.core.runtime.access import Access
from hf_crf_ner.core.text.errors import NerError
from hf_crf_ner.core.text.example import Example

# Common in English, and hardly words of any other language.
_ENGLISH = {"the", "and", "with", "that", "this", "you", "from", "which", "they", "his", "she"}
_LEAST_ENGLISH = 0.02
_MOST_SPLIT = 1 / 3


def multilingual_stand_in(english: str, train: Sequence[Example], access: Access) -> str | None:
    """An encoder to use instead, if `train` is not English and that one can be had."""
    words = [word.lower() for example in train for word in example.words if word[:1].isalpha()]
    if sum(word in _ENGLISH for word in words) >= _LEAST_ENGLISH * len(words):
        return None
    # Queries, titles and addresses lack those words too, but an English encoder knows the rest.
    common = common_pieces(load_tokenizer(english, access), train)
    if common.split + common.unknown <= _MOST_SPLIT * common.words:
        return None
    try:
        load_tokenizer(MULTILINGUAL_ENCODER, access)
    except NerError:  # Offline, with only the English one at hand, which warns that it is unsuited.
        return None
    return MULTILINGUAL_ENCODER
