"""The last step of training: choosing the decoder, and noting what the card will say."""

from collections.abc import Sequence
from typing import Any

from ..core.calibration import Calibration
from ..core.config import CrfNerConfig, tagset_of
from ..core.decoding import Decoder
from ..core.example import Example
from ..scoring.scores import score
from .assessment import Assessment, DevChains
from .options import Options
from .progress import Progress
from .summary import record, record_scores
from .tuning import tune


def finish(
    config: CrfNerConfig,
    train: Sequence[Example],
    dev: Sequence[Example] | None,
    dev_chains: DevChains | None,
    options: Options,
    progress: Progress,
) -> None:
    entities = sum(len(example.spans) for example in train)
    record(config, "data", {"examples": len(train), "entities": entities})
    record(config, "settings", {"seed": options.seed} | _dropout_settings(options))
    if dev is None or dev_chains is None:
        _save_decoder(config, Decoder().overridden(options.decoder, options.threshold))
        return
    order, chains = dev_chains
    tuned = tune(chains, [dev[index] for index in order], options)
    decoder = tuned.decoder
    _save_decoder(config, decoder)
    predicted = Assessment(dev, decoder, tagset_of(config).types, order, chains).predicted
    record_scores(config, "dev", score(dev, predicted, train))
    rule = "Viterbi" if decoder.threshold is None else f"a threshold of {decoder.threshold:g}"
    progress.say(f"Decoding by {rule}: dev F{options.beta:g} {100 * tuned.fscore:.1f}.")


def _dropout_settings(options: Options) -> dict[str, Any]:
    dropout = options.name_dropout
    if not dropout.rate:
        return {}
    return {"name_dropout": float(dropout.rate), "name_dropout_mode": dropout.mode}


def _save_decoder(config: CrfNerConfig, decoder: Decoder) -> None:
    calibration = decoder.calibration
    config.decoder, config.threshold = decoder.name, decoder.threshold
    if calibration != Calibration():
        config.calibration = [calibration.slope, calibration.shift]
