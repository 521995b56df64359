"""The arms of a comparison, and training and testing them with one seed."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hf_crf_ner.core.decoding.posterior import Posterior
from hf_crf_ner.core.text.tagset import TagSet
from hf_crf_ner.data.splitting import Split
from hf_crf_ner.scoring.novelty import TrainingMemory
from hf_crf_ner.scoring.significance import sentence_counts
from hf_crf_ner.tagger import Tagger, scorer_of
from hf_crf_ner.training.combinations import checked_options
from hf_crf_ner.training.distributed import join
from hf_crf_ner.training.options import Options
from hf_crf_ner.training.progress import Progress
from hf_crf_ner.training.recipe import fit_tagger
from hf_crf_ner.tuning.cut_data import CutData
from hf_crf_ner.tuning.fitting import tune
from hf_crf_ner.tuning.options import TuningOptions

SOFTMAX, CONSTRAINED, CRF = HEADS = "softmax", "constrained softmax", "CRF"
FROZEN, FINETUNED = REGIMES = "frozen", "fine-tuned"
FINETUNING_OPTIONS = ("finetune_layers", "epochs", "batch_size", "learning_rate")

# Plain JSON: `seconds`, `invalid_sequences`, `settings`, and `counts` (sentences, 3) by measure.
Outcome = dict[str, Any]


@dataclass(frozen=True)
class Run:
    """One training, and the heads that are read from it."""

    regime: str
    heads: tuple[str, ...]
    seed: int | None  # None where the fit draws nothing at random.

    @property
    def name(self) -> str:
        seed = "" if self.seed is None else f", seed {self.seed}"
        return f"{self.regime} {self.heads[0]}{seed}"

    def options(self, shared: Mapping[str, Any]) -> Options:
        """Each head has its textbook loss, frozen or not."""
        return checked_options(**self.arguments(shared), plain_fit=self.regime == FROZEN)

    def arguments(self, shared: Mapping[str, Any]) -> dict[str, Any]:
        """Those of `train`, as JSON. Word features would blur what the head adds."""
        options = {"head": "crf" if CRF in self.heads else "softmax", "word_features": False}
        if self.regime == FINETUNED:
            return {**shared, **options, "finetune": True, "seed": self.seed}
        options |= {"constrained": SOFTMAX not in self.heads, "decoder": "viterbi"}
        return {k: v for k, v in shared.items() if k not in FINETUNING_OPTIONS} | options


def plan(regimes: Sequence[str], seeds: Sequence[int]) -> list[Run]:
    """The quick runs first. The softmax loss ignores constraints, so its heads share a run."""
    frozen = [Run(FROZEN, (head,), None) for head in HEADS]
    groups = (SOFTMAX, CONSTRAINED), (CRF,)
    finetuned = [Run(FINETUNED, heads, seed) for seed in seeds for heads in groups]
    return [run for run in frozen + finetuned if run.regime in regimes]


def perform(run: Run, data: Split, options: Options, progress: Progress) -> dict[str, Outcome]:
    """The outcome of each head of the run."""
    start = time.perf_counter()
    # Dev picks no epoch, so that every head gets the same updates.
    dev = data.dev if run.regime == FROZEN else None
    tagger = fit_tagger(data.train, dev, options, progress, *join(options.wanted_device))
    seconds, outcomes = time.perf_counter() - start, {}
    for head in run.heads:
        tagger.model.config.constrained = head != SOFTMAX
        outcomes[head] = {"seconds": round(seconds, 1), **_test(tagger, data)}
    return outcomes


def _test(tagger: Tagger, data: Split) -> Outcome:
    config, scorer = tagger.model.config, scorer_of(tagger)
    dev, test = (CutData(part, scorer.segmentation) for part in (data.dev, data.test))
    tuned = tune(scorer.posteriors(dev.sentences).kept(), dev, TuningOptions(), seed=0).decoder
    tested = scorer.posteriors(test.sentences).kept()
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
