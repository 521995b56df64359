"""Opening a base, and holding the options of `train` to what it is."""

import copy
import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from hf_crf_ner.core.config import CrfNerConfig, tagset_of
from hf_crf_ner.core.encoders.attributes import feature_names
from hf_crf_ner.core.encoders.kinds import main_encoder
from hf_crf_ner.core.stock.openings import open_with_first, opening_counts
from hf_crf_ner.core.text.errors import NerError
from hf_crf_ner.tagger import Tagger, load
from hf_crf_ner.training.combinations import check_combination
from hf_crf_ner.training.options import Options


def open_base(options: Options, given: Collection[str]) -> tuple[Tagger, Options]:
    """The base, which may be the caller's own, and the options with its settings filled in."""
    if "encoder" in given:
        raise NerError("The base has its own encoder; leave out either `encoder` or `base`.")
    base = _opened(options)
    encoder = main_encoder(base.model.config)
    if encoder.is_quantized(base.model):
        raise NerError("An int8 model cannot be trained; load the base without `int8`.")
    if base.model.config.nesting_depth > 1:
        raise NerError(
            "A nested model cannot be a `base`; train anew on all the data, with nested=True."
        )
    check_combination(options, type(encoder))
    base = _opening_properly(base)
    return base, replace(options, **_settings(base.model.config, options, given))


def origin_of(base: Tagger) -> dict[str, Any]:
    """What the card says of it. Of a local path, only the last name is told."""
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


def _opening_properly(base: Tagger) -> Tagger:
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


def _settings(config: CrfNerConfig, options: Options, given: Collection[str]) -> dict[str, Any]:
    """Those that the base's weights depend on. One that was given must agree."""
    fixed: dict[str, Any] = {
        "scheme": tagset_of(config).scheme,
        "segmentation": config.units,
        "layers": config.layers or "last",
        "pooling": config.pooling,
        "window": config.window,
        "context": bool(config.context_words),
    }
    if config.head == "crf":  # A softmax head may become a CRF, whose steps start at zero.
        fixed["head"] = "crf"
    if config.word_features:
        fixed["word_features"] = config.word_features
    for name, value in fixed.items():
        asked = getattr(options, name)
        if name in given and asked is not None and _plain(name, asked, config) != value:
            raise NerError(f"{name}={asked!r} contradicts the base's {value!r}; leave it out.")
    if options.name_dropout.unseen_as_unknown and config.known_words is None:
        raise NerError(
            "The base reads every word, so `unseen_as_unknown` must be off; turn it off."
        )
    rules = {name: getattr(config, name) for name in ("split_sentences", "split_lines")}
    defaults = {name: rule for name, rule in rules.items() if getattr(options, name) is None}
    if "constrained" not in given:
        defaults["constrained"] = config.constrained
    return fixed | defaults | ({} if main_encoder(config).has_states else {"encoder": None})


def _plain(name: str, value: Any, config: CrfNerConfig) -> Any:
    """An option's value as a config holds it."""
    if name == "word_features":
        return feature_names(value)
    if name == "layers" and value != "last":
        count = config.encoder_config.num_hidden_layers + 1
        return sorted({index % count for index in (range(count) if value == "all" else value)})
    return value
