"""A frozen model for each fold, all from one pass of the encoder."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import torch

from hf_crf_ner.core.decoding.decoders import Decoder
from hf_crf_ner.core.encoders.kinds import kind_named
from hf_crf_ner.core.model.scorer import TorchScorer
from hf_crf_ner.core.runtime.borrowing import fork_safe_threads
from hf_crf_ner.core.runtime.devices import choose_device, within_memory
from hf_crf_ner.core.tagging.scorer import Posteriors
from hf_crf_ner.core.text.arrays import in_order
from hf_crf_ner.core.text.errors import NerError, counted
from hf_crf_ner.core.text.example import Example
from hf_crf_ner.core.text.tagset import TagSet
from hf_crf_ner.data.corpora.hub import HubOptions
from hf_crf_ner.data.parsing.options import ReadOptions
from hf_crf_ner.data.parts import Data, load_parts
from hf_crf_ner.tagger import scorer_of
from hf_crf_ner.training.checks import check_groups, check_overlaps, entity_types
from hf_crf_ner.training.combinations import checked_options
from hf_crf_ner.training.default_encoder import encoder_for
from hf_crf_ner.training.distributed import Team
from hf_crf_ner.training.folds.assignment import Fold, assign_folds
from hf_crf_ner.training.folds.options import APPLICABLE, FoldOptions, data_used
from hf_crf_ner.training.frozen.fit import final_tolerance
from hf_crf_ner.training.frozen.inputs import Inputs, encode_once
from hf_crf_ner.training.frozen.nested import problem_of
from hf_crf_ner.training.frozen.search import default_setting
from hf_crf_ner.training.frozen.storage import Storage
from hf_crf_ner.training.isolation import seeded
from hf_crf_ner.training.progress import Progress
from hf_crf_ner.training.recipe import chosen_rules, untrained_tagger
from hf_crf_ner.tuning.assessment import Assessment
from hf_crf_ner.tuning.cut_data import CutData

_CHUNK_WORDS = 8192


class HeldOut(NamedTuple):
    """What a model that learnt from `train` makes of the examples at `indices`."""

    indices: Sequence[int]
    train: Sequence[Example]
    assessment: Assessment
    tagset: TagSet


def out_of_fold(data: Data, given: Mapping[str, Any]) -> list[HeldOut]:
    """Each fold's model is the one that `train` gives without dev, on the other folds."""
    options = _checked(given)
    progress, device = Progress(options.progress), choose_device(options.device)
    hub = HubOptions(options.dataset_config, options.dataset_revision, options.token)
    parts = load_parts(
        data, ReadOptions(tag_column=options.tag_column, overlaps=options.overlaps), hub=hub
    )
    if parts.dev or parts.tests:
        progress.say(data_used(parts))
    examples, types = parts.train, entity_types(parts.train, None)
    check_overlaps(examples, nested=options.nested)
    folds = assign_folds(examples, options.folds, options.by, options.seed)
    progress.say(f"Holding out {counted(len(examples), 'example')} in {len(folds)} folds.")
    options = replace(options, encoder=encoder_for(examples, given, progress))
    if line := kind_named(options.encoder).announcement(options.encoder, finetune=False):
        progress.say(line)
    rules = chosen_rules(examples, options, progress)
    cut = CutData(examples, rules)
    sentences = cut.labelled()
    check_groups(sentences, options.context_words, 1)
    with (
        within_memory("Training", device, "lower `window`, or choose a smaller encoder"),
        fork_safe_threads(),
        seeded(options.seed, device),
        Storage(progress) as storage,
    ):
        # Features that only held-out words have keep a weight of zero, so nothing leaks.
        tagger = untrained_tagger(sentences, sentences, types, rules, options)
        tagger.model.to(device)
        scorer, by_sentence = scorer_of(tagger), _in_sentences(folds, cut)
        beliefs = _fit_each(scorer, sentences, by_sentence, options, storage, progress)
    return [
        HeldOut(
            fold.held_out,
            [examples[index] for index in fold.train],
            Assessment(CutData([examples[i] for i in fold.held_out], rules), Decoder(), types, own),
            scorer.tagset,
        )
        for fold, own in zip(folds, beliefs, strict=True)
    ]


def _checked(given: Mapping[str, Any]) -> FoldOptions:
    for name in given:
        if name not in APPLICABLE:
            raise NerError(
                f"`{name}` does not apply to folds, whose models are frozen and have no dev data; "
                f"the options are {', '.join(APPLICABLE)}."
            )
    options = FoldOptions(**given)
    if not kind_named(options.encoder).can_freeze:
        raise NerError(
            "Folds share the states of a frozen encoder, and this one is trained from scratch; "
            "name a pretrained `encoder`, or none for word features alone."
        )
    checked_options(**{name: given[name] for name in given.keys() - {"folds", "by"}})
    return options


def _in_sentences(folds: Sequence[Fold], cut: CutData) -> list[Fold]:
    """The same folds, with the indices of their examples' sentences."""
    bounds = accumulate((len(passage.sentences) for passage in cut.passages), initial=0)
    owned = [range(*pair) for pair in pairwise(bounds)]
    return [Fold(*([at for index in side for at in owned[index]] for side in f)) for f in folds]


def _fit_each(
    scorer: TorchScorer,
    sentences: Sequence[Example],
    folds: Sequence[Fold],
    options: FoldOptions,
    storage: Storage,
    progress: Progress,
) -> list[Posteriors]:
    """The beliefs of each fold's model about its held-out sentences."""
    [inputs] = encode_once(scorer, [sentences], storage, progress)
    encoded, setting, beliefs = _Encoded(inputs, storage), default_setting(options), []
    with progress.bar("Fitting", len(folds)) as bar:
        for fold in folds:
            # Each starts from zero: another fold's weights would know the held-out labels.
            own = encoded.select(fold.train)
            problem = problem_of(scorer, own, Team(), storage, plain=options.fits_plainly)
            weights = problem.fit(setting, final_tolerance(options))
            beliefs.append(problem.posteriors(weights, encoded.select(fold.held_out)))
            bar.update()
    return beliefs


class _Encoded:
    """The inputs of all the sentences, from which a fold takes its own."""

    def __init__(self, inputs: Inputs, storage: Storage) -> None:
        lengths = [len(example.words) for example in inputs.examples]
        self._inputs = inputs
        self._sentences = in_order(inputs.examples, inputs.order)
        self._words = in_order(torch.arange(sum(lengths)).split(lengths), inputs.order)
        table = inputs.states
        self._spare = None if table is None else storage.allocate(table.shape, table.device)

    def select(self, indices: Sequence[int]) -> Inputs:
        """The inputs of those sentences. Their states last until the next call."""
        order = sorted(range(len(indices)), key=lambda at: -len(self._words[indices[at]]))
        chosen = [indices[at] for at in order]
        words = torch.cat([self._words[index] for index in chosen])
        table, copy = self._inputs.states, None
        if table is not None and self._spare is not None:
            copy = self._spare[: len(words)]
            # In chunks, since either may be on disk for want of memory.
            for rows, part in zip(words.split(_CHUNK_WORDS), copy.split(_CHUNK_WORDS), strict=True):
                part.copy_(table[rows])
        keys = None if self._inputs.keys is None else self._inputs.keys[words]
        return Inputs([self._sentences[index] for index in chosen], order, copy, keys)
