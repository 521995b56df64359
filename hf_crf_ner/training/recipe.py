"""`train`: from annotated data to a tagger."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from hf_crf_ner.core.config import set_decoder, set_segmentation
from hf_crf_ner.core.decoding.calibration import Calibration
from hf_crf_ner.core.decoding.decoders import Decoder
from hf_crf_ner.core.encoders.kinds import kind_named, main_encoder
from hf_crf_ner.core.model.model import CrfNerModel, tokenizer_of
from hf_crf_ner.core.model.processor import CrfNerProcessor
from hf_crf_ner.core.runtime.borrowing import fork_safe_threads
from hf_crf_ner.core.runtime.devices import within_memory
from hf_crf_ner.core.tagging.scorer import Posteriors
from hf_crf_ner.core.text.errors import NerError, counted, printable, warn
from hf_crf_ner.core.text.example import Example
from hf_crf_ner.core.text.hiding import pack_vocabulary
from hf_crf_ner.core.text.options import card_settings, with_keywords
from hf_crf_ner.core.text.schemes import scheme_tags
from hf_crf_ner.core.text.segmentation import Segmentation
from hf_crf_ner.data.corpora.hub import HubOptions
from hf_crf_ner.data.parsing.options import ReadOptions
from hf_crf_ner.data.parts import Data, load_parts
from hf_crf_ner.data.reach import choose_segmentation, describe_reach, foreign_words
from hf_crf_ner.tagger import Tagger, scorer_of
from hf_crf_ner.training.checks import (
    check_groups,
    check_overlaps,
    describe_nesting,
    entity_types,
    nesting_depth,
)
from hf_crf_ner.training.combinations import checked_options
from hf_crf_ner.training.continuing.base import open_base
from hf_crf_ner.training.continuing.fit import Continuation
from hf_crf_ner.training.default_encoder import encoder_for
from hf_crf_ner.training.distributed import Team, join
from hf_crf_ner.training.finetuning.run import finetune as run_finetuning
from hf_crf_ner.training.frozen.fit import fit_frozen
from hf_crf_ner.training.frozen.search import default_layers
from hf_crf_ner.training.isolation import seeded
from hf_crf_ner.training.letter_case import relies_on_case, with_one_case_copies
from hf_crf_ner.training.name_dropout import drop_all
from hf_crf_ner.training.options import Options
from hf_crf_ner.training.progress import Progress
from hf_crf_ner.tuning.card_records import record, record_source
from hf_crf_ner.tuning.checks import warn_if_no_context
from hf_crf_ner.tuning.cut_data import CutData
from hf_crf_ner.tuning.retuning import save_tuning


@with_keywords(Options)
def train(data: Data, dev: Data | None = None, **options: Any) -> Tagger:
    """Train a tagger on `data`: a file, a folder, examples, a data set or its name.

    The encoder is frozen unless `finetune` is set; `encoder=None` uses word features alone, and
    `encoder="hash"` trains a small one from scratch. An option that is left out is chosen on `dev`
    or has a default, and one that is given is never overridden. If `data` has a validation part,
    that is the default `dev`; a test part is never used. docs/guides/training.md has each option.

    With `base`, a `Tagger` or anything that `load` opens, it goes on from a copy of that model.
    The data may then mark only some of its types, or only new ones.
    """
    chosen = checked_options(**options)
    team, place = join(chosen.wanted_device)
    reporter = Progress(chosen.progress and team.leads)
    reading = ReadOptions(tag_column=chosen.tag_column, overlaps=chosen.overlaps)
    hub = HubOptions(chosen.dataset_config, chosen.dataset_revision, chosen.token)
    parts = load_parts(data, reading, hub=hub)
    held_out = parts.dev
    if dev is not None:
        dev_parts = load_parts(dev, reading, argument="dev", hub=HubOptions(token=chosen.token))
        held_out = dev_parts.held_out("dev")
    is_open = chosen.threshold is None and (chosen.decoder == "threshold" or chosen.beta != 1)
    if held_out is None and (is_open or chosen.recall):
        raise NerError("A threshold is chosen on dev data; give `dev`, or the `threshold` itself.")
    if isinstance(data, str | os.PathLike):
        reporter.say(f"Data: {parts.origin}.")
    run = None
    if chosen.base is not None:
        base, chosen = open_base(chosen, options.keys())
        run = Continuation(base, parts.train, held_out, chosen)
        chosen = run.options
    else:
        chosen = replace(chosen, encoder=encoder_for(parts.train, options, reporter))
    if held_out is None:
        inherits = run and run.decoder.calibration != Calibration()
        scores = "the base's calibration" if inherits else "uncalibrated probabilities"
        reporter.say(f"No dev data: using fixed default settings, with {scores}.")
    tagger = fit_tagger(parts.train, held_out, chosen, reporter, team, place, run)
    record_source(tagger.model.config, parts)
    return tagger


def fit_tagger(
    train: Sequence[Example],
    dev: Sequence[Example] | None,
    options: Options,
    progress: Progress,
    team: Team,
    device: torch.device,
    from_base: Continuation | None = None,
) -> Tagger:
    """`train`, once its data is read and its options are checked."""
    check_overlaps(train, nested=options.nested)
    types = entity_types(train, None if from_base else dev)
    _announce(train, len(types), options, progress, from_base)
    rules = chosen_rules(train, options, progress)
    cut = from_base.cut if from_base else CutData
    sentences, held_out = cut(train, rules).labelled(), cut(dev, rules) if dev else None
    # A base that reads context must take data that has none.
    check_groups(sentences, 0 if from_base else options.context_words, team.size)
    if held_out:
        warn_if_no_context(held_out.sentences, options.context_words, "dev")
    if options.all_cases:
        sentences = with_one_case_copies(sentences)
    advice = "lower `batch_size` or `window`" if options.finetune else "lower `window`"
    with (
        within_memory("Training", device, f"{advice}, or choose a smaller encoder"),
        fork_safe_threads(),
        seeded(options.seed, device),
    ):
        tagger, posteriors = (
            from_base.fitted(sentences, held_out, rules, progress, team, device)
            if from_base
            else _fitted(sentences, held_out, types, rules, options, progress, team, device)
        )
        config, dropout = tagger.model.config, options.name_dropout
        record(
            config, "data", {"examples": len(train), "entities": sum(len(e.spans) for e in train)}
        )
        record(
            config,
            "settings",
            card_settings(options) | (card_settings(dropout) if dropout.rate else {}),
        )
        if held_out and posteriors:
            progress.say(save_tuning(config, train, held_out, posteriors, options, options.seed))
        else:
            decoder = from_base.decoder if from_base else Decoder()
            set_decoder(config, decoder.overridden(options.decoder, options.threshold))
    return tagger


def chosen_rules(train: Sequence[Example], options: Options, progress: Progress) -> Segmentation:
    given = options.segmentation, options.split_sentences, options.split_lines
    reach = choose_segmentation(train, *given)
    rules, missed = reach.segmentation, [entity for _, entity in reach.missed]
    progress.say(describe_reach(rules, reach.entities, missed))
    if problem := foreign_words(train, rules):
        warn(printable(problem))
    return rules


def _fitted(
    train: Sequence[Example],
    dev: CutData | None,
    types: Sequence[str],
    rules: Segmentation,
    options: Options,
    progress: Progress,
    team: Team,
    device: torch.device,
) -> tuple[Tagger, Posteriors | None]:
    """The tagger, and its beliefs about dev."""
    if options.finetune:
        # Any name may be shown or hidden, as each epoch draws anew.
        always = replace(options.name_dropout, rate=float(options.name_dropout.rate > 0))
        shown = [*train, *drop_all(train, always, 0)]
    else:
        shown = drop_all(train, options.name_dropout, options.seed)
    tagger = untrained_tagger(train, shown, types, rules, options)
    model, scorer = tagger.model.to(device), scorer_of(tagger)
    if options.finetune:
        run_finetuning(tagger, train, dev, options, progress, team)
        posteriors = scorer.posteriors(dev.sentences).kept() if dev else None
    else:
        posteriors = fit_frozen(scorer, shown, dev, options, progress, team)
    model.config.expects_case = not options.all_cases and relies_on_case(
        model.config, tokenizer_of(model), train
    )
    return tagger, posteriors


def _announce(
    train: Sequence[Example],
    types: int,
    options: Options,
    progress: Progress,
    from_base: Continuation | None,
) -> None:
    entities = counted(sum(len(example.spans) for example in train), "entity", "entities")
    unknown = sum(len(example.unknown) for example in train)
    progress.say(
        f"Training on {counted(len(train), 'example')} with {entities} of {counted(types, 'type')}"
        + (f" and {counted(unknown, 'word')} of unknown tag." if unknown else ".")
    )
    if options.nested:
        progress.say(describe_nesting(train))
    line = kind_named(options.encoder).announcement(options.encoder, finetune=options.finetune)
    for said in from_base.announcement() if from_base else filter(None, [line]):
        progress.say(said)
    if options.args is not None and not options.finetune:
        progress.say("Without `finetune`, only the seed and use_cpu of `args` apply.")


def untrained_tagger(
    train: Sequence[Example],
    shown: Sequence[Example],
    types: Sequence[str],
    rules: Segmentation,
    options: Options,
) -> Tagger:
    """`shown` is `train` as the model will see it, with names dropped."""
    is_frozen = not options.features_alone and not options.finetune
    layers, pooling = ("all", "mean") if is_frozen else ("last", "first")
    model = CrfNerModel.from_encoder(
        options.encoder,
        labels=scheme_tags(types, options.scheme),
        head=options.head,
        constrained=options.constrained,
        nesting_depth=nesting_depth(train),
        freeze_encoder=not options.finetune,
        layers=layers if options.layers is None else options.layers,
        pooling=options.pooling or pooling,
        window=options.window,
        word_features=options.features,
        vocabulary=shown,
        revision=options.encoder_revision,
        token=options.token,
        trust_remote_code=options.trust_remote_code,
    )
    if options.layers is None and model.config.layers:
        model.config.layers = default_layers(model.config.layers)
    set_segmentation(model.config, rules)
    model.config.context_words = options.context_words
    if options.name_dropout.unseen_as_unknown:
        model.config.known_words = pack_vocabulary(word for e in train for word in e.words)
        model.config.unknown_words = options.name_dropout.mode
    main_encoder(model.config).warn_if_unsuited(options.encoder, tokenizer_of(model), train)
    return Tagger(model, CrfNerProcessor(model.config, tokenizer_of(model)))
