"""Opening a base, and filling in the options of `train` from its settings."""

import copy
import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from hf_crf_ner.core.config import CrfNerConfig, tagset_of
from hf_crf_ner.core.encoders.attributes import feature_names
from hf_crf_ner.core.encoders.kinds import main_encoder
from hf_crf_ner.core.text.errors import NerError
from hf_crf_ner.core.token_classifiers import open_with_first, opening_counts
from hf_crf_ner.tagger import Tagger, load
from hf_crf_ner.training.options import DEFAULT_ENCODER, Options


def open_base(options: Options) -> Tagger:
    """The base, which may be the caller's own `Tagger`, and so must never be changed."""
    base = _opened(options)
    if main_encoder(base.model.config).is_quantized(base.model):
        raise NerError("An int8 model cannot be trained; load the base without `int8`.")
    return _in_bio(base)


def with_settings_of(base: Tagger, options: Options, given: Collection[str]) -> Options:
    """`options`, filled in from the base. `given` names those that the caller wrote."""
    config = base.model.config
    if options.name_dropout.unseen_as_unknown and config.known_words is None:
        raise NerError(
            "The base reads every word, so `unseen_as_unknown` must be off; turn it off."
        )
    settings = _fixed_settings(config, options, given)
    for name in "split_sentences", "split_lines":
        if getattr(options, name) is None:
            settings[name] = getattr(config, name)
    if options.context is None:
        settings["context"] = bool(config.context_words)
    if "constrained" not in given:
        settings["constrained"] = config.constrained or options.nested
    settings["encoder"] = DEFAULT_ENCODER if main_encoder(config).has_states else None
    return replace(options, base=base, **settings)


def origin_of(base: Tagger) -> dict[str, Any]:
    """What the card says of the base. Of a local path it tells only the last name."""
    name = str(base.model.name_or_path)
    if not name:
        return {"name": f"a model of {', '.join(tagset_of(base.model.config).types)}"}
    if Path(name).is_absolute() or Path(name).exists():
        return {"name": f"{Path(name).resolve().name}, a local model"}
    return {"name": name, "hub_id": name}


def _opened(options: Options) -> Tagger:
    if isinstance(base := options.base, Tagger):
        if options.encoder_revision is not None:
            raise NerError("`encoder_revision` needs a base from the Hub; leave it out.")
        return base
    if not isinstance(base, str | os.PathLike):
        raise NerError(f"`base` is a {type(base).__name__}; give a Tagger, a folder or a Hub id.")
    revision, token, trusts = options.encoder_revision, options.token, options.trust_remote_code
    return load(base, revision=revision, device="cpu", token=token, trust_remote_code=trusts)


def _in_bio(base: Tagger) -> Tagger:
    """Training data is in BIO, so a classifier that learnt IOB1 must be turned to that."""
    config = base.model.config
    is_in_doubt = config.head == "softmax" and not config.constrained
    if not is_in_doubt or not main_encoder(config).has_layers or tagset_of(config).scheme != "bio":
        return base
    proper, improper = opening_counts(base.model)
    if improper > proper:
        base = copy.deepcopy(base)
        open_with_first(base.model)
    return base


def _fixed_settings(
    config: CrfNerConfig, options: Options, given: Collection[str]
) -> dict[str, Any]:
    """The settings that the base's weights depend on. One that was given must agree."""
    fixed: dict[str, Any] = {
        "scheme": tagset_of(config).scheme,
        "segmentation": config.units,
        "layers": config.layers or "last",
        "pooling": config.pooling,
        "window": config.window,
    }
    if config.word_features:
        fixed["word_features"] = config.word_features
    if config.nesting_depth > 1:
        fixed["nested"] = True
    for name, value in fixed.items():
        asked = getattr(options, name)
        if name in given and asked is not None and _plain(name, asked, config) != value:
            raise NerError(f"{name}={asked!r} contradicts the base's {value!r}; leave it out.")
    return fixed


def _plain(name: str, value: Any, config: CrfNerConfig) -> Any:
    """An option's value as a config holds it."""
    if name == "word_features":
        return feature_names(value)
    if name == "layers" and value != "last":
        count = config.encoder_config.num_hidden_layers + 1
        return sorted({index % count for index in (range(count) if value == "all" else value)})
    return value
