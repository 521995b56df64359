"""Which options of `train` go together, checked before any time is spent."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from transformers import TrainingArguments

from hf_crf_ner.core.config import check_nestable
from hf_crf_ner.core.encoders.interface import Encoder
from hf_crf_ner.core.encoders.kinds import kind_named
from hf_crf_ner.core.runtime.devices import choose_device
from hf_crf_ner.core.text.errors import NerError
from hf_crf_ner.core.text.options import options_of
from hf_crf_ner.training.options import (
    FINETUNING,
    FINETUNING_LAYERS,
    FROM_BASE,
    FROM_HUB,
    FROZEN,
    PRETRAINED,
    Options,
)


def checked_options(**given: Any) -> Options:
    options = Options(**given)
    if options.nested:
        check_nestable(options.head, constrained=options.constrained)
        if options.base is not None:
            raise NerError("A nested model cannot start from a `base`; leave one of them out.")
    if options.base is not None:  # The rest must wait until it is open.
        return options
    kind = kind_named(options.encoder)
    if not kind.can_freeze:
        options = replace(options, finetune=True)
    check_combination(options, kind)
    return options


def check_combination(options: Options, kind: type[Encoder]) -> None:
    has_base = options.base is not None
    if options.finetune and kind.schedule is None:
        advice = "drop `finetune`" if has_base else "name one, or drop `finetune`"
        raise NerError(f"There is no encoder to fine-tune; {advice}.")
    is_met = {
        PRETRAINED: kind.has_layers,
        FROZEN: not options.finetune,
        FINETUNING: options.finetune,
        FINETUNING_LAYERS: options.finetune and kind.has_layers,
        FROM_HUB: has_base or kind.fetched_name(options.encoder) is not None,
        FROM_BASE: has_base,
    }
    for name, need in _needs(options):
        if not is_met[need]:
            raise NerError(f"`{name}` {need}; leave it out.")
    if not options.features and options.word_l2 is not None:
        raise NerError("`word_l2` needs word features; leave it out.")
    if options.args is not None:
        _check_args(options.args, options)


def _needs(options: Options) -> Iterator[tuple[str, str]]:
    """Each option that was given and needs something of the run."""
    for name, default, declared in options_of(options):
        if declared.needs and getattr(options, name) != default:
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
