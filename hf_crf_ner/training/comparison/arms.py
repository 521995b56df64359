"""The arms of a comparison, and training and testing them with one seed."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from transformers import set_seed

from hf_crf_ner.core.decoding.posterior import Posterior
from hf_crf_ner.core.encoders.kinds import kind_named
from hf_crf_ner.core.tagging.scorer import Posteriors
from hf_crf_ner.core.text.example import Example
from hf_crf_ner.core.text.segmentation import Segmentation
from hf_crf_ner.core.text.tagset import TagSet
from hf_crf_ner.data.splitting import Split
from hf_crf_ner.scoring.matching import TrainingMemory
from hf_crf_ner.scoring.significance import sentence_counts
from hf_crf_ner.training.aids import keeps_aids
from hf_crf_ner.training.base.unmarked import PartlyMarked
from hf_crf_ner.training.frozen.inputs import fitting_device
from hf_crf_ner.training.frozen.weights import HeadWeights
from hf_crf_ner.training.options import Options
from hf_crf_ner.training.recipe import trained
from hf_crf_ner.training.request import Request
from hf_crf_ner.training.run import Run
from hf_crf_ner.training.workspace import Workspace
from hf_crf_ner.tuning.fitting import tune
from hf_crf_ner.tuning.segmented import SegmentedData

SOFTMAX, CONSTRAINED, CRF = HEADS = "softmax", "constrained softmax", "CRF"
FROZEN, FINETUNED = REGIMES = "frozen", "fine-tuned"
FINETUNING_OPTIONS = ("finetune_layers", "epochs", "batch_size", "learning_rate")

# Plain JSON: `seconds`, `invalid_sequences`, `settings`, and `counts` (sentences, 3) by measure.
Outcome = dict[str, Any]


@dataclass(frozen=True)
class Training:
    """One training, and the heads that are read from it."""

    regime: str
    heads: tuple[str, ...]
    seed: int | None  # None where the fit draws nothing at random.

    @property
    def name(self) -> str:
        seed = "" if self.seed is None else f", seed {self.seed}"
        return f"{self.regime} {self.heads[0]}{seed}"

    def arguments(self, shared: Mapping[str, Any]) -> dict[str, Any]:
        """The options for `train`, as JSON. Only the head differs from its default recipe."""
        options: dict[str, Any] = {"head": "crf" if CRF in self.heads else "softmax"}
        if "base" in shared:  # All arms must have the same start.
            options["weigh_base"] = False
        if self.regime == FINETUNED:
            return {**shared, **options, "finetune": True, "seed": self.seed}
        options["constrained"] = SOFTMAX not in self.heads
        return {k: v for k, v in shared.items() if k not in FINETUNING_OPTIONS} | options


def plan(regimes: Sequence[str], seeds: Sequence[int]) -> list[Training]:
    """The quick ones first. Fine-tuned softmax heads differ only in decoding, so they share one."""
    frozen = [Training(FROZEN, (head,), None) for head in HEADS]
    groups = (SOFTMAX, CONSTRAINED), (CRF,)
    finetuned = [Training(FINETUNED, heads, seed) for seed in seeds for heads in groups]
    return [run for run in frozen + finetuned if run.regime in regimes]


def perform(
    run: Training, data: Split, request: Request, workspace: Workspace
) -> dict[str, Outcome]:
    """The outcome of each head of the run."""
    start = time.perf_counter()
    set_seed(request.options.seed)
    # Dev picks no epoch, so that every head gets the same updates. Nor can it then choose word
    # features, as it mostly does, so they are on wherever `train` would let dev choose them.
    if _may_have_features(request.options, data.train):
        request = request._replace(options=replace(request.options, word_features=True))
    done = trained(data.train, data.dev if run.regime == FROZEN else None, request, workspace)
    seconds, outcomes = time.perf_counter() - start, {}
    for head in run.heads:
        done.config.constrained = head != SOFTMAX
        outcomes[head] = {"seconds": round(seconds, 1), **_test(done, data)}
    return outcomes


def _may_have_features(options: Options, train: Sequence[Example]) -> bool:
    """Whether this fine-tunes a new pretrained model that keeps the aids of its frozen fit."""
    if not (options.finetune and options.fits_head and options.base is None):
        return False
    data = SegmentedData(train, Segmentation())
    return keeps_aids(options, kind_named(options.encoder).schedule, data)


def _held_out(run: Run, examples: Sequence[Example]) -> tuple[SegmentedData, Posteriors]:
    """The examples as they are scored, and what the model makes of them."""
    unjudged = set(run.unjudged) - {span.label for example in examples for span in example.spans}
    data = PartlyMarked(examples, run.scorer.segmentation, unjudged)
    if run.options.finetune:
        return data, run.scorer.posteriors(data.sentences).kept()
    weights = HeadWeights.of(run.tagger.model, fitting_device(run.workspace.device))
    return data, weights.posteriors(run.config, run.encode(data.sentences, exact=True))


def _test(run: Run, data: Split) -> Outcome:
    config, scorer = run.config, run.scorer
    (dev, on_dev), (test, tested) = _held_out(run, data.dev), _held_out(run, data.test)
    tuned = tune(on_dev, dev, run.options, run.options.seed).decoder
    gold, predicted = test.aligned(test.gathered(tested.rows(Posterior.best_spans)))
    likeliest = [example.spans for example in predicted]
    counts = {
        "all": sentence_counts(gold, likeliest),
        "unseen": sentence_counts(gold, likeliest, TrainingMemory(data.train)),
        "tuned": sentence_counts(test.gold, test.gathered(tested.decoded(tuned))),
    }
    chosen = {"layers": config.layers, "threshold": tuned.threshold}
    return {
        "invalid_sequences": sum(
            _invalid_sequences(batch, scorer.tagset) for batch in tested.batches
        ),
        "settings": (config.training_summary or {})["settings"] | chosen,
        "counts": {measure: table.astype(int).tolist() for measure, table in counts.items()},
    }


def _invalid_sequences(batch: Posterior, tagset: TagSet) -> int:
    """How many sentences' likeliest tags break the scheme."""
    rows = np.repeat(np.arange(len(batch.lengths)), batch.lengths)
    return len(set(rows[tagset.violations(batch.best_path, batch.lengths)]))
