"""The start stage for a new model. base/ has the start from a model that exists."""

from collections.abc import Sequence
from dataclasses import replace

from hf_crf_ner.core.config import set_segmentation
from hf_crf_ner.core.encoders.kinds import kind_named, main_encoder
from hf_crf_ner.core.encoders.languages import multilingual_stand_in
from hf_crf_ner.core.hub import Access
from hf_crf_ner.core.model.model import CrfNerModel
from hf_crf_ner.core.model.processor import CrfNerProcessor
from hf_crf_ner.core.model.standalone import tokenizer_of
from hf_crf_ner.core.text.example import Example
from hf_crf_ner.core.text.hiding import pack_vocabulary
from hf_crf_ner.core.text.schemes import scheme_tags
from hf_crf_ner.tagger import Tagger
from hf_crf_ner.training.aids import keeps_aids
from hf_crf_ner.training.name_dropout import drop_all
from hf_crf_ner.training.options import DEFAULT_ENCODER, Options
from hf_crf_ner.training.preparing import (
    check_groups,
    chosen_segmentation,
    entity_types,
    nesting_depth,
    training_sentences,
)
from hf_crf_ner.training.progress import Progress
from hf_crf_ner.training.run import Run
from hf_crf_ner.training.targets import Target
from hf_crf_ner.training.workspace import Workspace
from hf_crf_ner.tuning.segmented import SegmentedData, check_dev, warn_if_no_context


def default_encoder(train: Sequence[Example], token: str | bool | None, progress: Progress) -> str:
    """The encoder for a run that names none."""
    other = multilingual_stand_in(DEFAULT_ENCODER, train, Access(token=token))
    if other is not None:
        progress.say("The data is not English, so the default encoder is a multilingual one.")
    return other or DEFAULT_ENCODER


def new_run(
    train: Sequence[Example], dev: Sequence[Example] | None, options: Options, workspace: Workspace
) -> Run:
    """An untrained model on `options.encoder`, which is to learn the labels as they are."""
    types = entity_types(train)
    if dev is not None:
        check_dev(dev, types)
    announce_encoder(options, workspace.progress)
    rules = chosen_segmentation(train, options, workspace.progress)
    data, held_out = SegmentedData(train, rules), SegmentedData(dev, rules) if dev else None
    sentences, owners = training_sentences(data, options)
    check_groups(sentences, options.context_words, workspace.processes.size)
    if held_out:
        warn_if_no_context(held_out.sentences, options.context_words, "dev")
    tagger = new_tagger(data, sentences, types, nesting_depth(sentences), options)
    set_segmentation(tagger.model.config, rules)
    tagger.model.to(workspace.device)
    targets = [Target()] * len(sentences)
    return Run(options, workspace, tagger, data, sentences, owners, targets, held_out)


def announce_encoder(options: Options, progress: Progress) -> None:
    if line := kind_named(options.encoder).announcement(options.encoder, finetune=options.finetune):
        progress.say(line)


def new_tagger(
    data: SegmentedData,
    sentences: Sequence[Example],
    types: Sequence[str],
    depth: int,
    options: Options,
) -> Tagger:
    """An untrained tagger for `data`. It uses `sentences` only to list its word features."""
    kind = kind_named(options.encoder)
    skips_fit = options.finetune and not keeps_aids(options, kind.schedule, data)
    layers, pooling = ("all", "mean") if kind.has_layers and not skips_fit else ("last", "first")
    model = CrfNerModel.from_encoder(
        options.encoder,
        labels=scheme_tags(types, options.scheme),
        head=options.head,
        constrained=options.constrained,
        nesting_depth=depth,
        freeze_encoder=not options.finetune,
        layers=layers if options.layers is None else options.layers,
        pooling=options.pooling or pooling,
        window=options.window,
        word_features=options.features,
        vocabulary=vocabulary_of(sentences, options),
        revision=options.encoder_revision,
        token=options.token,
        trust_remote_code=options.trust_remote_code,
    )
    config, tokenizer = model.config, tokenizer_of(model)
    if options.layers is None and config.layers:
        # The upper half: lower layers say more about a word itself than about its use.
        config.layers = config.layers[len(config.layers) // 2 :]
    config.context_words = options.context_words
    if options.name_dropout.unseen_as_unknown:
        config.known_words = pack_vocabulary(word for e in sentences for word in e.words)
        config.unknown_words = options.name_dropout.mode
    main_encoder(config).warn_if_unsuited(options.encoder, tokenizer, sentences)
    return Tagger(model, CrfNerProcessor(config, tokenizer))


def vocabulary_of(sentences: Sequence[Example], options: Options) -> Sequence[Example]:
    """The sentences in each form in which training may show them, given name dropout."""
    dropout = options.name_dropout
    if not dropout.rate:
        return sentences
    shown = drop_all(sentences, dropout, options.seed)
    if not options.finetune:
        return shown
    # Each epoch draws anew, so any name may be shown or hidden.
    return [*sentences, *shown, *drop_all(sentences, replace(dropout, rate=1.0), 0)]
