"""Carrying what a model found of a name to the other mentions of it in the same document.

It only adds to a mention's emissions, so the chain still decides, and every decoder reads the
result as it reads any posterior. docs/evidence/documents.md has the gains.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from hf_crf_ner.core.decoding.calibration import score_of
from hf_crf_ner.core.decoding.numpy_passes import messages_of
from hf_crf_ner.core.decoding.posterior import Messages, Posterior
from hf_crf_ner.core.rules.rule_set import leftmost_longest
from hf_crf_ner.core.tagging.scorer import Posteriors
from hf_crf_ner.core.text.example import Example, documents_in
from hf_crf_ner.core.text.spans import Span

_FOUND = 0.5  # The raw probability from which a span speaks for the other mentions of its words.
_FULL_SUPPORT = 8.0  # What a mention gains in log odds, if all the others are certain of one type.
_WORDS_AT_ONCE = 20_000  # Only the posteriors of about so many, or of one document, are held.

_Name = tuple[str, ...]


class _Mention(NamedTuple):
    place: int  # Of its sentence.
    start: int
    end: int


class _Support(NamedTuple):
    start: int
    end: int
    label: str
    share: float  # The mean, over the name's other mentions, of their probability of `label`.


def with_names_carried(
    read: Callable[[Sequence[Example]], Posteriors], sentences: Sequence[Example]
) -> Posteriors:
    """What `read` gives, but `carried`. Batches are still computed only when they are needed."""
    parts = [(part, read(sentences[part])) for part in _whole_documents(sentences)]
    order = [part.start + place for part, alone in parts for place in alone.order]
    batches = (carried(alone, sentences[part]).batches for part, alone in parts)
    return Posteriors(order, chain.from_iterable(batches))


def carried(alone: Posteriors, sentences: Sequence[Example]) -> Posteriors:
    """The flat posteriors of `sentences`, once each mention of a name has heard from the others."""
    alone = alone.kept()
    found = alone.rows(lambda batch: batch.above(_FOUND))
    supports: list[list[_Support]] = [[] for _ in sentences]
    for document in documents_in(sentences):
        words = {place: sentences[place].words for place in document}
        spans = {_Mention(place, s.start, s.end): s for place in document for s in found[place]}
        for mentions in _mentions_by_name(words, spans):
            for place, support in _supports(mentions, spans):
                supports[place].append(support)
    rows = (supports[place] for place in alone.order)
    batches = [_supported(batch, list(islice(rows, len(batch.lengths)))) for batch in alone.batches]
    return Posteriors(alone.order, batches)


def _whole_documents(sentences: Sequence[Example]) -> Iterator[slice]:
    start = words = 0
    for document in documents_in(sentences):
        words += sum(len(sentences[place].words) for place in document)
        if words >= _WORDS_AT_ONCE or document.stop == len(sentences):
            yield slice(start, document.stop)
            start, words = document.stop, 0


def _mentions_by_name(
    sentences: Mapping[int, _Name], found: Mapping[_Mention, Span]
) -> list[list[_Mention]]:
    """Where each name that was found stands, if more than once. The leftmost longest one wins."""
    mentions: dict[_Name, list[_Mention]] = {sentences[p][start:end]: [] for p, start, end in found}
    lengths = defaultdict[str, set[int]](set)  # Of the names, by their first word.
    for name in mentions:
        lengths[name[0]].add(len(name))
    for place, words in sentences.items():
        matches = (
            Span(start, start + length, "name")
            for start, word in enumerate(words)
            for length in lengths.get(word, ())
            if start + length <= len(words) and words[start : start + length] in mentions
        )
        for span in leftmost_longest(matches):
            mentions[words[span.start : span.end]].append(_Mention(place, span.start, span.end))
    return [own for own in mentions.values() if len(own) > 1]


def _supports(
    mentions: Sequence[_Mention], found: Mapping[_Mention, Span]
) -> Iterator[tuple[int, _Support]]:
    """A mention that was not found counts against the name, so one slip does not spread."""
    votes = defaultdict[str, float](float)
    for span in filter(None, map(found.get, mentions)):
        votes[span.label] += score_of(span)
    for mention in mentions:
        own = found.get(mention)
        for label, total in votes.items():
            others = total - (score_of(own) if own and own.label == label else 0.0)
            if others > 0:
                share = others / (len(mentions) - 1)
                yield mention.place, _Support(mention.start, mention.end, label, share)


def _supported(batch: Posterior, rows: Sequence[Sequence[_Support]]) -> Posterior:
    """The batch, with the chains of the rows that have any support run again."""
    if not any(rows):
        return batch
    old, changed = batch.messages, np.array(list(map(bool, rows)))
    types = np.array(batch.tagset.type_of)
    unary = old.unary.copy()
    for first, row in zip((old.lengths.cumsum() - old.lengths).tolist(), rows, strict=True):
        for start, end, label, share in row:
            # All the type's tags gain alike, or a surname would break off from a longer name.
            gain = _FULL_SUPPORT * share / (end - start)
            unary[first + start : first + end] += gain * (types == label)
    words = changed.repeat(old.lengths)
    # The start and end scores are already in `unary`.
    new = messages_of(unary[words], old.lengths[changed], np.pad(old.transitions, (0, 1)))
    alpha, marginals, path = old.log_alpha.copy(), old.marginals.copy(), old.best_path.copy()
    alpha[words], marginals[words], path[words] = new.log_alpha, new.marginals, new.best_path
    messages = Messages(old.lengths, unary, old.transitions, alpha, marginals, path)
    return Posterior(batch.tagset, messages)
