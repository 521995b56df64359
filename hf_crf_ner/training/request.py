"""Checking that the options of `train` go together, and with the base, before any training."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from transformers import TrainingArguments

from hf_crf_ner.core.config import check_nestable
from hf_crf_ner.core.encoders.interface import Encoder
from hf_crf_ner.core.encoders.kinds import kind_named, main_encoder
from hf_crf_ner.core.runtime import choose_device
from hf_crf_ner.core.text.errors import NerError
from hf_crf_ner.core.text.options import options_of
from hf_crf_ner.training.base.opening import open_base, with_settings_of
from hf_crf_ner.training.options import (
    FINETUNING,
    FINETUNING_LAYERS,
    FROM_BASE,
    FROM_HUB,
    FROZEN,
    PRETRAINED,
    Options,
)


class Request(NamedTuple):
    """With a base, `options` hold the opened `Tagger`, and the settings that it fixes."""

    options: Options
    given: Options  # As the caller gave them.
    names_encoder: bool  # If not, the encoder is chosen by the language of the data.
    may_carry: bool = False  # Whether dev decides on carrying names. Only `train` asks for it.

    def without_base(self, encoder: Any) -> Options:
        """The options for a new model on `encoder`, less those that cannot apply to it."""
        kind = kind_named(encoder)
        options = replace(
            self.given,
            base=None,
            encoder=encoder,
            encoder_revision=None,
            scheme=self.options.scheme,
            nested=self.options.nested,
            finetune=self.given.finetune and kind.schedule is not None,
        )
        return _reset(options, {name for name, _ in _unmet_needs(options, kind)})

    def without_finetuning(self) -> "Request":
        needs = FINETUNING, FINETUNING_LAYERS
        names = {"finetune", "args", *(name for name, need in _needs(self.given) if need in needs)}
        return self._replace(options=_reset(self.options, names), given=_reset(self.given, names))


def _reset(options: Options, names: Collection[str]) -> Options:
    defaults = {name: default for name, default, _ in options_of(options) if name in names}
    return replace(options, **defaults)


def checked_request(given: Mapping[str, Any], holder: type[Options] = Options) -> Request:
    """`given` has the options that the caller wrote."""
    options = asked = holder(**given)
    kind = kind_named(options.encoder)
    if options.base is not None:
        _check_weighable(options, kind, names_encoder="encoder" in given)
        base = open_base(options)
        kind = type(main_encoder(base.model.config))
        _check_combination(options, kind)
        options = with_settings_of(base, options, given.keys())
    else:
        options = replace(options, finetune=options.finetune or not kind.can_freeze)
        _check_combination(options, kind)
    if options.nested:
        check_nestable(options.head, constrained=options.constrained)
    # A revision without a name is one of the English default.
    has_revision = options.base is None and options.encoder_revision is not None
    return Request(options, asked, "encoder" in given or has_revision)


def _check_weighable(options: Options, kind: type[Encoder], *, names_encoder: bool) -> None:
    """Beside a base, `encoder` names the new model that the base is weighed against."""
    if names_encoder and not options.weigh_base:
        raise NerError("The base has its own encoder; leave out `encoder`, or weigh the base.")
    if not kind.can_freeze:
        raise NerError(
            "A base is weighed against a frozen fit, which the hash encoder does not have; leave "
            "out either `encoder` or `base`."
        )


def _check_combination(options: Options, kind: type[Encoder]) -> None:
    if options.finetune and kind.schedule is None:
        advice = "name one, or drop `finetune`" if options.base is None else "drop `finetune`"
        raise NerError(f"There is no encoder to fine-tune; {advice}.")
    for name, need in _unmet_needs(options, kind):
        raise NerError(f"`{name}` {need}; leave it out.")
    if not options.features and options.word_l2 is not None:
        raise NerError("`word_l2` needs word features; leave it out.")
    if options.args is not None:
        _check_args(options.args, options)


def _unmet_needs(options: Options, kind: type[Encoder]) -> Iterator[tuple[str, str]]:
    has_base = options.base is not None
    is_met = {
        PRETRAINED: kind.has_layers,
        FROZEN: options.fits_head,
        FINETUNING: options.finetune,
        FINETUNING_LAYERS: options.finetune and kind.has_layers,
        FROM_HUB: has_base or kind.fetched_name(options.encoder) is not None,
        FROM_BASE: has_base,
    }
    return ((name, need) for name, need in _needs(options) if not is_met[need])


def _needs(options: Options) -> Iterator[tuple[str, str]]:
    """Each option that was given and needs something of the run."""
    for name, default, declared in options_of(options):
        value = getattr(options, name)
        # Turning off what dev would have chosen asks for nothing.
        if declared.needs and value != default and (default, value) != (None, False):
            yield name, declared.needs


def _check_args(args: object, options: Options) -> None:
    if not isinstance(args, TrainingArguments):
        raise NerError(f"args={args!r} must be a TrainingArguments.")
    for name, need in _needs(options):
        if need == FINETUNING:
            raise NerError(f"`{name}` belongs in `args` when those are given; leave it out.")
    if options.finetune and options.device is not None:
        device = choose_device(options.device)
        if args.device.type != device.type or device.index not in (None, args.device.index or 0):
            raise NerError("`args` choose another `device`; leave it out, or set use_cpu.")
