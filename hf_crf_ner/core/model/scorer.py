"""A torch model and its processor as a `Scorer`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from hf_crf_ner.core.config import arrangement_for, decoder_of, segmentation_of, tagset_of
from hf_crf_ner.core.decoding.arrangement import Arrangement
from hf_crf_ner.core.decoding.decoders import Decoder
from hf_crf_ner.core.decoding.posterior import Posterior
from hf_crf_ner.core.decoding.presets import check_types, hint_scores
from hf_crf_ner.core.encoders.interface import Batch
from hf_crf_ner.core.encoders.kinds import main_encoder
from hf_crf_ner.core.model.forward import batch_of, emissions_of, head_of
from hf_crf_ner.core.model.processor import CrfNerProcessor, Row, rows_in_context, rows_of
from hf_crf_ner.core.runtime import evaluation_mode, fork_safe_threads, within_memory
from hf_crf_ner.core.tagging.carrying import with_names_carried
from hf_crf_ner.core.tagging.scorer import CaseWatch, Posteriors
from hf_crf_ner.core.text.arrays import batches_by_length
from hf_crf_ner.core.text.example import Example
from hf_crf_ner.core.text.segmentation import Segmentation
from hf_crf_ner.core.text.tagset import TagSet

_GPU_BATCH = 16384  # Pieces.
_WATCHES: WeakKeyDictionary[Any, CaseWatch] = WeakKeyDictionary()  # By model.


@dataclass(frozen=True)
class TorchScorer:
    model: Any
    processor: CrfNerProcessor

    @property
    def tagset(self) -> TagSet:
        return tagset_of(self.model.config)

    @property
    def decoder(self) -> Decoder:
        return decoder_of(self.model.config)

    @property
    def redaction_threshold(self) -> float | None:
        threshold: float | None = self.model.config.redaction_threshold
        return threshold

    @property
    def tokenizer(self) -> Any:
        return self.processor.tokenizer if self.model.config.encoder_config else None

    @property
    def arrangement(self) -> Arrangement:
        return arrangement_for(self.model.config)

    @property
    def segmentation(self) -> Segmentation:
        return segmentation_of(self.model.config)

    @property
    def case_watch(self) -> CaseWatch:
        return _WATCHES.setdefault(self.model, CaseWatch(self.model.config.expects_case))

    @property
    def depends_on_batch(self) -> bool:
        """In int8, rounding lets a text's scores move with the other texts of the call."""
        return main_encoder(self.model.config).is_quantized(self.model)

    def posteriors(self, sentences: Sequence[Example], *, hints: bool = False) -> Posteriors:
        check_types((span.label for sentence in sentences for span in sentence.spans), self.tagset)
        read = partial(self._read, hints=hints)
        if self.model.config.carries_names:
            return with_names_carried(read, sentences)
        return read(sentences)

    def _read(self, sentences: Sequence[Example], hints: bool) -> Posteriors:
        groups = self.batches(sentences)
        batches = (
            self._posterior(rows, [sentences[place] for place in places], hints)
            for places, rows in groups
        )
        return Posteriors([place for places, _ in groups for place in places], batches)

    def batches(self, sentences: Sequence[Example]) -> list[tuple[list[int], list[Row]]]:
        """Batches of rows of similar length, each with the indices of its sentences."""
        config, on_cpu = self.model.config, self.model.device.type == "cpu"
        rows = rows_of(sentences, self.processor.config, self.processor.tokenizer)
        groups, rows = rows_in_context(sentences, rows, config)
        encoder = main_encoder(config)
        limits = (encoder.cpu_batch, encoder.cpu_padding) if on_cpu else (_GPU_BATCH, _GPU_BATCH)
        lengths = [len(row["input_ids"]) for row in rows]
        return [
            ([place for index in indices for place in groups[index]], [rows[i] for i in indices])
            for indices in batches_by_length(lengths, *limits)
        ]

    def batch(self, rows: Sequence[Row]) -> Batch:
        inputs = self.processor.collate(rows)
        return batch_of(self.model, {name: t.to(self.model.device) for name, t in inputs.items()})

    def _posterior(
        self, rows: Sequence[Row], sentences: Sequence[Example], hints: bool
    ) -> Posterior:
        memory = within_memory("Tagging", self.model.device, "give shorter texts, or fewer at once")
        with memory, fork_safe_threads(), evaluation_mode(self.model):
            batch = self.batch(rows)
            emissions, presets = emissions_of(self.model, batch), [s.spans for s in sentences]
            if hints:
                added = hint_scores(sentences, self.tagset, emissions.shape[1])
                emissions = emissions + emissions.new_tensor(added)
            return head_of(self.model).posterior(emissions, batch.words, () if hints else presets)
