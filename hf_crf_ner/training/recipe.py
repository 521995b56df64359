"""`train`, and the stages that it shares with `cross_validate`, `audit` and `compare`.

prepare    preparing.py          sentences, cut by the chosen segmentation
start      starting.py, base/    a `Run`: a new model or a grown base, and targets to learn
           context.py            if the data has documents: whether to read them as such
weigh      noisy/                if machines made the labels: what to believe of them
fit        frozen/               the head, on frozen states, by L-BFGS
fine-tune  finetuning/           if asked: the encoder too, from that fit or from an untrained head
tune       context.py            if dev has documents: whether to carry names through them
           ../tuning/            the calibration and the decoder
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from hf_crf_ner.core.config import keep_redaction, set_decoder
from hf_crf_ner.core.decoding.calibration import Calibration
from hf_crf_ner.core.encoders.kinds import attributes_of
from hf_crf_ner.core.encoders.pieces import word_pieces
from hf_crf_ner.core.tagging.scorer import Posteriors
from hf_crf_ner.core.text.errors import NerError, counted
from hf_crf_ner.core.text.example import Example
from hf_crf_ner.core.text.options import card_settings, with_keywords
from hf_crf_ner.data.parsing.predictions import check_gold
from hf_crf_ner.data.parts import Data, Parts
from hf_crf_ner.tagger import Tagger
from hf_crf_ner.training.base.start import base_run
from hf_crf_ner.training.base.weighing import better_start
from hf_crf_ner.training.context import carry_names_if_better, with_context_if_better
from hf_crf_ner.training.distributed import join
from hf_crf_ner.training.finetuning.run import finetune, starts_from_fit
from hf_crf_ner.training.frozen.fit import Fitted, fit_head
from hf_crf_ner.training.noisy.origins import describe_origins, is_checked, with_origins
from hf_crf_ner.training.noisy.weighing import weigh_labels
from hf_crf_ner.training.options import Options
from hf_crf_ner.training.preparing import check_overlaps, describe_data, read_checked, read_parts
from hf_crf_ner.training.request import Request, checked_request
from hf_crf_ner.training.run import Run
from hf_crf_ner.training.starting import default_encoder, new_run
from hf_crf_ner.training.workspace import Workspace, open_workspace
from hf_crf_ner.tuning.card_records import record, record_scores, record_source
from hf_crf_ner.tuning.fitting import tune
from hf_crf_ner.tuning.retuning import save_tuning


class _Learnt(NamedTuple):
    """A run whose model has its final weights, but no calibration or decoder yet."""

    run: Run
    fitted: Fitted | None
    on_dev: Posteriors | None

    def dev_fscore(self) -> float:
        assert self.on_dev is not None
        assert self.run.dev is not None
        return tune(self.on_dev, self.run.dev, self.run.options, self.run.options.seed).fscore


@with_keywords(Options)
def train(data: Data, dev: Data | None = None, **options: Any) -> Tagger:
    """Train a tagger on labelled data.

    By default, a small pretrained encoder stays frozen and only the CRF on top of it learns. An
    option that you leave out is chosen on `dev` or has a default, and one that you give is never
    overridden. docs/guides/training.md shows the common choices.

    Args:
        data: A file, a folder, a list of examples, a DataFrame, a data set, or the name of a
            built-in corpus or of a data set on the Hub. Its test part, if any, is never used.
        dev: Held-out data on which to choose settings. By default it is the validation part of
            `data`, if there is one.

    Keyword Args:
        checked: A few examples that people labelled, in any form that `data` takes. They show
            how far to trust the machine's labels in `data`.
        name_dropout: The share of the words of names to hide in training, or a `NameDropout`.
        args: A `TrainingArguments` for fine-tuning, in place of the default ones.
        token: A Hub token, for a private encoder or data set.
        progress: Show progress. Default: `True`.
        dataset_config: The configuration of a data set that is given by name.
        dataset_revision: A branch, tag or commit of a data set on the Hub.
        tag_column: The column of `data` that holds the tags, as in `read`.
    """
    request = checked_request(options)
    chosen = request.options
    request = request._replace(may_carry=request.given.context is not False)
    with open_workspace(chosen, *join(chosen.wanted_device)) as workspace:
        parts = read_parts(data, dev, chosen)
        if isinstance(data, str | os.PathLike):
            workspace.progress.say(f"Data: {parts.origin}.")
        parts, request, machine_dev = _with_machine_labels(parts, request, workspace)
        needs_choosing = chosen.decoder == "threshold" or chosen.beta != 1
        if parts.dev is None and (chosen.recall or (needs_choosing and chosen.threshold is None)):
            raise NerError(
                "A threshold is chosen on dev data; give `dev`, or the `threshold` itself."
            )
        tagger = trained(parts.train, parts.dev, request, workspace).tagger
    record_source(tagger.model.config, parts)
    if machine_dev and parts.dev is None:
        record_scores(tagger.model.config, "dev", tagger.evaluate(machine_dev, parts.train))
    return tagger


def _with_machine_labels(
    parts: Parts, request: Request, workspace: Workspace
) -> tuple[Parts, Request, list[Example]]:
    """If machines made the labels, `noisy` is set. The last result is what they made of dev.

    That is taken out of dev, since settings that agree most with them would repeat their mistakes.
    """
    options = request.options
    checked = None if options.checked is None else read_checked(options.checked, options)
    if (examples := with_origins(parts.train, checked, noisy=options.noisy)) is None:
        return parts, request, []
    if by_machine := [example for example in parts.dev or () if not is_checked(example)]:
        left_out = counted(len(by_machine), "dev example")
        workspace.progress.say(f"A machine labelled {left_out}, so no setting is chosen on those.")
    parts = replace(parts, train=examples, dev=list(filter(is_checked, parts.dev or ())) or None)
    return parts, request._replace(options=replace(options, noisy=True)), by_machine


def trained(
    examples: Sequence[Example],
    dev: Sequence[Example] | None,
    request: Request,
    workspace: Workspace,
) -> Run:
    """All the stages. The run's tagger is then ready to save."""
    check_gold(dev or ())
    options = request.options
    learn = _finetuned_or_frozen if dev and options.finetune and options.fits_head else _learnt
    run, fitted, on_dev = learn(examples, dev, request, workspace)
    _describe_on_card(run, fitted)
    _tune(run, on_dev)
    if isinstance(base := request.options.base, Tagger) and run.options.recall is None:
        keep_redaction(base.model.config, run.config)
    return run


def _learnt(
    examples: Sequence[Example],
    dev: Sequence[Example] | None,
    request: Request,
    workspace: Workspace,
    start: Fitted | None = None,
) -> _Learnt:
    """`start` is the frozen fit from which to fine-tune, if there already is one."""
    run, fitted = started(examples, dev, request, workspace)
    if not run.options.finetune:
        fitted = fitted or fit_head(run)
        fitted.weights.install(run.tagger.model)
        on_dev = fitted.held_out
    else:
        fitted = (fitted or start or fit_head(run)) if starts_from_fit(run) else None
        workspace.release()
        finetune(run, fitted)
        on_dev = run.scorer.posteriors(run.dev.sentences).kept() if run.dev else None
    if on_dev and request.may_carry:
        on_dev = carry_names_if_better(run, on_dev)
    return _Learnt(run, fitted, on_dev)


def _finetuned_or_frozen(
    examples: Sequence[Example],
    dev: Sequence[Example] | None,
    request: Request,
    workspace: Workspace,
) -> _Learnt:
    """The fine-tuned model, unless the one that `train` gives without `finetune` wins on dev."""
    say = workspace.progress.say
    say("First without fine-tuning, to have a model that it must beat on dev.")
    frozen = _learnt(examples, dev, request.without_finetuning(), workspace)
    frozen.run.tagger.model.cpu()  # Fine-tuning needs the device's memory.
    say("Now with fine-tuning.")
    request = _as_chosen_for(frozen.run, request)
    drops_features = frozen.run.config.word_features and not request.options.word_features
    tuned = _learnt(examples, dev, request, workspace, None if drops_features else frozen.fitted)
    old, new = workspace.processes.from_leader([frozen.dev_fscore(), tuned.dev_fscore()])
    if new >= old:
        return tuned
    say(
        f"Keeping the frozen fit: it has dev F{request.options.beta:g} {100 * old:.1f}, and the "
        f"fine-tuned model {100 * new:.1f}."
    )
    frozen.run.tagger.model.to(workspace.device)
    return frozen


def _as_chosen_for(frozen: Run, request: Request) -> Request:
    """`request`, with what dev chose for the frozen model in the options that were left open."""
    options = request.options
    # A batch size that was given counts sentences, and context would make it count whole groups.
    context = bool(frozen.options.context) and options.batch_size is None and options.args is None
    features = bool(frozen.config.word_features) and replace(frozen, options=options).keeps_aids
    chosen: dict[str, Any] = {"context": context, "word_features": features}
    left_open = {name: value for name, value in chosen.items() if getattr(options, name) is None}
    return request._replace(options=replace(options, **left_open))


def started(
    examples: Sequence[Example],
    dev: Sequence[Example] | None,
    request: Request,
    workspace: Workspace,
) -> tuple[Run, Fitted | None]:
    """The run to go on with, and its frozen fit if choosing the run has already made one."""
    options, progress = request.options, workspace.progress
    check_overlaps(examples, nested=options.nested)
    progress.say(describe_data(examples, nested=options.nested))
    if options.args is not None and not options.finetune:
        progress.say("Without `finetune`, only the seed and use_cpu of `args` apply.")
    if options.base is not None:
        start = base_run(examples, dev, options, workspace)
        # On a machine's labels, the better start would only be the one that repeats its mistakes.
        return (start.run, None) if options.noisy else better_start(start, request)
    if not request.names_encoder:
        options = replace(options, encoder=default_encoder(examples, options.token, progress))
    run = new_run(examples, dev, options, workspace)
    return weigh_labels(run) if options.noisy else (with_context_if_better(run), None)


def _tune(run: Run, on_dev: Posteriors | None) -> None:
    options, say = run.options, run.workspace.progress.say
    if run.dev and on_dev:
        say(save_tuning(run.config, run.data.examples, run.dev, on_dev, options, options.seed))
        return
    set_decoder(run.config, run.decoder.overridden(options.decoder, options.threshold))
    is_calibrated = run.decoder.calibration != Calibration()
    scores = "the base's calibration" if is_calibrated else "uncalibrated probabilities"
    say(f"No dev data: the model has fixed default settings, and {scores}.")


def _describe_on_card(run: Run, fitted: Fitted | None) -> None:
    config, options, examples = run.config, run.options, run.data.examples
    expects_case = config.expects_case if options.base is not None else _relies_on_case(run)
    config.expects_case = expects_case and not options.all_cases
    for section, values in run.records.items():
        record(config, section, values)
    entities = sum(len(example.spans) for example in examples)
    record(config, "data", {"examples": len(examples), "entities": entities})
    if options.noisy:
        record(config, "data", {"origins": describe_origins(examples)})
    if fitted:
        record(config, "settings", {"l2": fitted.setting.l2, "word_l2": fitted.setting.word_l2})
    if fitted and fitted.setting.lenient:
        record(config, "settings", {"lenient": True})
    record(config, "settings", card_settings(options))
    if options.name_dropout.rate:
        record(config, "settings", card_settings(options.name_dropout))


def _relies_on_case(run: Run) -> bool:
    """Whether the model sees capitals, and most of its training text mixes them with small ones."""
    if not attributes_of(run.config):
        pieces = word_pieces(run.tagger.processor.tokenizer, ["The", "the"])
        if pieces["The"] == pieces["the"]:
            return False
    texts = [" ".join(sentence.words) for sentence in run.sentences]
    mixed = sum(len(text) for text in texts if text not in (text.lower(), text.upper()))
    return mixed > 2 / 3 * sum(map(len, texts))
