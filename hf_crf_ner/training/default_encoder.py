"""The encoder for a run that names none."""

from collections.abc import Mapping, Sequence
from typing import Any

from hf_crf_ner.core.encoders.languages import multilingual_stand_in
from hf_crf_ner.core.runtime.access import Access
from hf_crf_ner.core.text.example import Example
from hf_crf_ner.training.options import DEFAULT_ENCODER
from hf_crf_ner.training.progress import Progress


def encoder_for(train: Sequence[Example], given: Mapping[str, Any], progress: Progress) -> Any:
    """`given` holds the options that the caller wrote. A revision is the English encoder's."""
    if "encoder" in given or given.get("encoder_revision") is not None:
        return given.get("encoder", DEFAULT_ENCODER)
    other = multilingual_stand_in(DEFAULT_ENCODER, train, Access(token=given.get("token")))
    if other is not None:
        progress.say("The data is not English, so the default encoder is a multilingual one.")
    return other or DEFAULT_ENCODER
