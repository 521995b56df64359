"""From an export's emissions to a posterior: the heads of `core.crf`, in NumPy."""

from functools import partial

import numpy as np

from hf_crf_ner.core.decoding.arrangement import FLAT, NESTED
from hf_crf_ner.core.decoding.inner import InnerWeights, inner_tags
from hf_crf_ner.core.decoding.nested import nested_posterior
from hf_crf_ner.core.decoding.numpy_passes import messages_of
from hf_crf_ner.core.decoding.posterior import Posterior, Presets
from hf_crf_ner.core.decoding.presets import allowed_tags
from hf_crf_ner.core.portable.encoders import Export
from hf_crf_ner.core.text.arrays import Floats, Integers
from hf_crf_ner.core.text.tagset import TagSet


class PortableHead:
    arrangement = FLAT

    def __init__(self, export: Export, tagset: TagSet) -> None:
        self._tagset, self._steps = tagset, _step_table(export, tagset)
        self.width, self.step_size = len(tagset), self._steps.size

    def posterior(self, emissions: Floats, lengths: Integers, presets: Presets) -> Posterior:
        """`emissions` is (words, `width`), packed."""
        scores = emissions[:, : len(self._tagset)]
        if any(presets):
            allowed = allowed_tags(presets, lengths.max(), self._tagset)
            scores = np.where(allowed[np.arange(lengths.max()) < lengths[:, None]], scores, -np.inf)
        return Posterior(self._tagset, messages_of(scores, lengths, self._steps))


class _NestedHead(PortableHead):
    arrangement = NESTED

    def __init__(self, export: Export, tagset: TagSet) -> None:
        super().__init__(export, tagset)
        self._depth = export.settings.nesting_depth
        self._inner = InnerWeights(
            *(export.weights[f"crf.inner_{n}"] for n in InnerWeights._fields)
        )
        self.width, self.step_size = 2 * len(tagset), inner_tags(tagset).tagset.forbidden.size

    def posterior(self, emissions: Floats, lengths: Integers, presets: Presets) -> Posterior:
        outer = partial(super().posterior, emissions, lengths)
        return nested_posterior(outer, emissions, self._inner, self._depth, presets, _run)


def portable_head(export: Export, tagset: TagSet) -> PortableHead:
    return (PortableHead if export.settings.nesting_depth == 1 else _NestedHead)(export, tagset)


def _run(tagset: TagSet, emissions: Floats, lengths: Integers, transitions: Floats) -> Posterior:
    steps = np.where(tagset.forbidden, -np.inf, np.pad(transitions.astype(np.float64), (0, 1)))
    return Posterior(tagset, messages_of(emissions, lengths, steps))


def _step_table(export: Export, tagset: TagSet) -> Floats:
    """(tags + 1, tags + 1). A softmax head has no scores there, only the constraints."""
    table, weights = np.zeros(tagset.forbidden.shape), export.weights
    table[-1, :-1] = weights.get("crf.start_transitions", 0)
    table[:-1, :-1] = weights.get("crf.transitions", 0)
    table[:-1, -1] = weights.get("crf.end_transitions", 0)
    if export.settings.constrained:
        table[tagset.forbidden] = -np.inf
    return table
