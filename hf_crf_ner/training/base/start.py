"""The start stage for a base: a copy of it, grown to the types and words of the new data."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import torch
from transformers import initialization

from hf_crf_ner.core.config import (
    CrfNerConfig,
    decoder_of,
    segmentation_of,
    set_decoder,
    set_segmentation,
    tagset_of,
)
from hf_crf_ner.core.decoding.decoders import Decoder
from hf_crf_ner.core.encoders.kinds import main_encoder
from hf_crf_ner.core.encoders.word_features import occurring_keys
from hf_crf_ner.core.format import NESTED_FORMAT_VERSION
from hf_crf_ner.core.model.model import CrfNerModel
from hf_crf_ner.core.model.processor import CrfNerProcessor
from hf_crf_ner.core.text.example import Example
from hf_crf_ner.core.text.hiding import pack_vocabulary
from hf_crf_ner.core.text.schemes import scheme_tags
from hf_crf_ner.tagger import Tagger
from hf_crf_ner.training.base.opening import origin_of
from hf_crf_ner.training.base.types import TypePlan, carried_over, plan_types
from hf_crf_ner.training.base.unmarked import PartlyMarked, read_by_base, taught_by_base
from hf_crf_ner.training.frozen.inputs import fitting_device
from hf_crf_ner.training.frozen.losses import OuterLoss
from hf_crf_ner.training.frozen.weights import HeadWeights, is_of_head
from hf_crf_ner.training.noisy.weighing import weigh_labels
from hf_crf_ner.training.options import Options
from hf_crf_ner.training.preparing import (
    check_groups,
    chosen_segmentation,
    entity_types,
    nesting_depth,
    training_sentences,
)
from hf_crf_ner.training.run import Run
from hf_crf_ner.training.starting import vocabulary_of
from hf_crf_ner.training.targets import Target
from hf_crf_ner.training.workspace import Workspace
from hf_crf_ner.tuning.segmented import SegmentedData, check_dev, warn_if_no_context

_KEYS = "word_features.keys"
_SCALES = [0.8**step for step in range(12)]


class BaseStart(NamedTuple):
    run: Run
    plan: TypePlan
    is_trusted: bool  # Whether most of the names that the base finds in the data are right.


def base_run(
    train: Sequence[Example], dev: Sequence[Example] | None, options: Options, workspace: Workspace
) -> BaseStart:
    """A run that starts from the base's weights, and is penalised for leaving them."""
    base = cast(Tagger, options.base).model
    plan = plan_types(tagset_of(base.config).types, entity_types(train), options)
    run = _prepared(train, dev, plan, options, workspace)
    weights = HeadWeights.of(base, fitting_device(workspace.device))
    centre = carried_over(weights, tagset_of(base.config), tagset_of(run.config), plan.names)
    if options.head == "softmax":
        centre = HeadWeights(replace(centre.outer, steps=centre.outer.steps[:0]))
    if options.noisy:
        run, _ = weigh_labels(replace(run, centre=centre))
    reading = read_by_base(run, base.config, weights, plan)
    if plan.unmarked:
        run = taught_by_base(run, base.config, weights, plan, reading)
    # Scaling down would also weaken the types that this data cannot teach again.
    if options.l2 is None and not (reading.is_trusted and (plan.added or plan.unmarked)):
        centre = centre.scaled(_likeliest_scale(run, centre))
    return BaseStart(replace(run, centre=centre), plan, reading.is_trusted)


def _prepared(
    train: Sequence[Example],
    dev: Sequence[Example] | None,
    plan: TypePlan,
    options: Options,
    workspace: Workspace,
) -> Run:
    base, progress = cast(Tagger, options.base), workspace.progress
    old = base.model.config
    if dev is not None:
        check_dev(dev, plan.types)
    state = f", with its encoder {'fine-tuned' if options.finetune else 'frozen'}"
    progress.say(f"Base: {origin_of(base)['name']}{state * main_encoder(old).has_states}.")
    progress.say(str(plan))
    rules = chosen_segmentation(train, options, progress)
    rules = rules._replace(normalizes=segmentation_of(old).normalizes)
    data = SegmentedData(train, rules)
    sentences, owners = training_sentences(data, options)
    # A base that reads context must also take data that has none.
    added_context = 0 if old.context_words else options.context_words
    check_groups(sentences, added_context, workspace.processes.size)
    tagger = _grown_copy(base, sentences, plan, options)
    set_segmentation(tagger.model.config, rules)
    tagger.model.to(workspace.device)

    in_dev = {span.label for example in dev or () for span in example.spans}
    unjudged = [label for label in plan.unmarked if label not in in_dev]
    decoder, options = _decoder_and_options(old, options, has_unjudged=bool(unjudged))
    held_out = PartlyMarked(dev, rules, unjudged, decoder.calibration) if dev else None
    if held_out:
        warn_if_no_context(held_out.sentences, options.context_words, "dev")
    records: dict[str, dict[str, Any]] = {"settings": plan.card_settings()}
    records["base"] = origin_of(base) | {"unjudged": unjudged}
    targets = [Target()] * len(sentences)
    run = Run(options, workspace, tagger, data, sentences, owners, targets, held_out)
    return replace(run, decoder=decoder, unjudged=unjudged, records=records)


def _decoder_and_options(
    base: CrfNerConfig, options: Options, *, has_unjudged: bool
) -> tuple[Decoder, Options]:
    """One decoder serves all types, so data that lacks some of them must not choose it."""
    if not has_unjudged:
        return Decoder(), options
    decoder = Decoder() if options.finetune else decoder_of(base)
    if not options.calibrate:  # The same decisions, on the scale of raw probabilities.
        threshold = decoder.threshold and decoder.calibration.inverse(decoder.threshold)
        decoder = Decoder(decoder.name, threshold)
    if (options.decoder, options.threshold, options.beta) == (None, None, 1):
        options = replace(options, decoder=decoder.name, threshold=decoder.threshold)
    return decoder, options


@torch.no_grad()
def _grown_copy(
    base: Tagger, sentences: Sequence[Example], plan: TypePlan, options: Options
) -> Tagger:
    """A copy with a head of zeros, and word features for the base's words and the new ones."""
    config = _grown_config(base.model.config, sentences, plan, options)
    weights, keys = base.model.state_dict(), torch.zeros(0)
    if options.features:
        keys = occurring_keys(vocabulary_of(sentences, options), options.features)
    if config.word_features:
        keys = torch.cat([keys, weights[_KEYS].cpu()]).unique()
    config.word_features, config.num_word_features = options.features or None, len(keys)
    with initialization.no_init_weights():
        model = CrfNerModel(config, encoder_class=type(base.model.encoder))
    for name, tensor in model.state_dict().items():
        tensor[...] = keys if name == _KEYS else 0 if is_of_head(name) else weights[name]
    return Tagger(model.train(False), CrfNerProcessor(config, base.processor.tokenizer))


def _grown_config(
    old: CrfNerConfig, sentences: Sequence[Example], plan: TypePlan, options: Options
) -> CrfNerConfig:
    config, labels = copy.deepcopy(old), scheme_tags(plan.types, options.scheme)
    config.id2label = dict(enumerate(labels))
    config.label2id = {tag: index for index, tag in enumerate(labels)}
    config.head, config.constrained = options.head, options.constrained
    config.context_words, config.carries_names = options.context_words, False
    config.freeze_encoder &= not options.finetune
    # Even in flat data, a marked entity may lie inside one of an unmarked type.
    least = 2 if options.nested and plan.unmarked else 1
    config.nesting_depth = max(old.nesting_depth, nesting_depth(sentences), least)
    if config.nesting_depth > 1:
        config.format_version = max(config.format_version, NESTED_FORMAT_VERSION)
    if config.known_words is not None:
        words = (word for sentence in sentences for word in sentence.words)
        config.known_words = pack_vocabulary(words, config.known_words)
    config.name_or_path, config.training_summary = "", None
    for part in filter(None, (config, config.encoder_config)):
        part.dtype = torch.float32
    set_decoder(config, Decoder())
    return config


def _likeliest_scale(run: Run, centre: HeadWeights) -> float:
    """How far to scale down the base's weights, so that the data is likeliest under them.

    A base that is sure and wrong would otherwise keep every mistake that the data never shows.
    """
    inputs, chain = run.encode_own(run.shown), centre.outer
    targets = [run.targets[place] for place in run.own_places()]
    loss = OuterLoss(run.config, inputs, targets, chain.bias.device, margins=False)
    emissions, gathered = chain.emissions(inputs), run.workspace.processes.from_all
    return min(_SCALES, key=lambda s: sum(gathered(loss(emissions * s, chain.steps * s)[0])))
