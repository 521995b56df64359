"""An export's files as a `Scorer`."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from hf_crf_ner.core.decoding.calibration import Calibration
from hf_crf_ner.core.decoding.decoders import Decoder
from hf_crf_ner.core.decoding.posterior import Posterior
from hf_crf_ner.core.decoding.presets import check_types, hint_scores
from hf_crf_ner.core.encoders.pieces import Pieces
from hf_crf_ner.core.portable.encoders import (
    Export,
    FeaturesPart,
    HashedPart,
    Part,
    TagBiasPart,
    Words,
)
from hf_crf_ner.core.portable.heads import portable_head
from hf_crf_ner.core.portable.settings import WEIGHTS, Settings, read_settings
from hf_crf_ner.core.portable.transformer import TransformerPart
from hf_crf_ner.core.tagging.carrying import with_names_carried
from hf_crf_ner.core.tagging.scorer import CaseWatch, Posteriors
from hf_crf_ner.core.text.arrays import Floats, batches_by_length
from hf_crf_ner.core.text.example import Example, context_groups
from hf_crf_ner.core.text.hiding import hide_unseen
from hf_crf_ner.core.text.limits import check_words
from hf_crf_ner.core.text.segmentation import Segmentation
from hf_crf_ner.core.text.tagset import TagSet

_BATCH = 16384  # Pieces.
_STEP_SUMS = 2**24  # A step of the chain holds one for each row and pair of tags.


class PortableScorer:
    def __init__(self, folder: Path, threads: int) -> None:
        self._settings = settings = read_settings(folder)
        with np.load(folder / WEIGHTS) as archive:
            export = Export(folder, settings, dict(archive), threads)
        name, threshold, *calibration = settings.decoding
        self.tagset = TagSet(settings.labels)
        self.decoder = Decoder(name, threshold, Calibration(*calibration))
        self.redaction_threshold = settings.redaction_threshold
        self.segmentation = Segmentation(*settings.segmentation)
        self.case_watch = CaseWatch(settings.expects_case)
        self._parts = [kind(export) for kind in _kinds(settings)]
        self.tokenizer = self._parts[0].tokenizer
        self.depends_on_batch = self._parts[0].depends_on_batch
        self._head = portable_head(export, self.tagset)
        self.arrangement = self._head.arrangement

    def posteriors(self, sentences: Sequence[Example], *, hints: bool = False) -> Posteriors:
        check_types((span.label for sentence in sentences for span in sentence.spans), self.tagset)
        read = partial(self._read, hints=hints)
        if self._settings.carries_names:
            return with_names_carried(read, sentences)
        return read(sentences)

    def _read(self, sentences: Sequence[Example], hints: bool) -> Posteriors:
        words = list(map(self._as_read, sentences))
        pieces = self._parts[0].pieces(words)
        groups = context_groups(sentences, self._settings.context_words)
        rows: list[Pieces] = [[word for index in g for word in pieces[index]] for g in groups]
        sizes = [max(sum(map(len, row)), 1) for row in rows]
        batches = batches_by_length(sizes, min(_BATCH, _STEP_SUMS // self._head.step_size))

        def posterior(batch: list[int]) -> Posterior:
            places = [place for index in batch for place in groups[index]]
            lengths = np.array([len(words[place]) for place in places], np.int64)
            read = Words([words[place] for place in places], lengths, [rows[i] for i in batch])
            own = [sentences[place] for place in places]
            emissions, presets = self._emissions(read), [sentence.spans for sentence in own]
            if hints:
                emissions += hint_scores(own, self.tagset, self._head.width)
            return self._head.posterior(emissions, lengths, () if hints else presets)

        order = [place for index in chain.from_iterable(batches) for place in groups[index]]
        return Posteriors(order, map(posterior, batches))

    def _as_read(self, sentence: Example) -> Sequence[str]:
        check_words(sentence.words)
        known, mode = self._settings.known_words, self._settings.unknown_words
        return sentence.words if known is None else hide_unseen(sentence.words, known, mode)

    def _emissions(self, words: Words) -> Floats:
        emissions = np.zeros((words.lengths.sum(), self._head.width))
        for part in self._parts if len(emissions) else ():
            emissions += part.emissions(words)
        return emissions


def _kinds(settings: Settings) -> list[type[Part]]:
    """The main encoder is first."""
    main: type[Part] = HashedPart if settings.hash_encoder else TagBiasPart
    features: list[type[Part]] = [FeaturesPart] if settings.word_features else []
    return [main if settings.padding_id is None else TransformerPart, *features]
