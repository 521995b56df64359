"""Running the arms that are still to do."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hf_crf_ner.core.encoders.kinds import kind_named
from hf_crf_ner.core.encoders.naming import resolve_encoder
from hf_crf_ner.core.text.errors import NerError
from hf_crf_ner.core.text.nesting import are_disjoint
from hf_crf_ner.data.counting import sizes_of
from hf_crf_ner.data.splitting import Split
from hf_crf_ner.training.checks import entity_types
from hf_crf_ner.training.comparison.arms import (
    FINETUNED,
    FINETUNING_OPTIONS,
    FROZEN,
    REGIMES,
    perform,
    plan,
)
from hf_crf_ner.training.comparison.findings import findings
from hf_crf_ner.training.comparison.finished_runs import FinishedRuns
from hf_crf_ner.training.default_encoder import encoder_for
from hf_crf_ner.training.distributed import launched_processes
from hf_crf_ner.training.progress import Progress


def compare(
    data: Split,
    shared: Mapping[str, Any],
    only: str | None,
    seeds: Sequence[int],
    folder: Path,
    progress: Progress,
) -> dict[str, Any]:
    """The results of docs/guides/comparing-heads.md. `shared` holds options of `train`, as JSON."""
    _check(data)
    shared = {"encoder": encoder_for(data.train, shared, progress), **shared}
    finished, runs = FinishedRuns(folder, data, shared), plan(_regimes(shared, only), seeds)
    # Bad options and clashing runs must show before any time is spent.
    options = {run: run.options(shared) for run in runs}
    kept = {run: finished.read(run) for run in runs}
    finished.open()
    outcomes = {}
    for number, run in enumerate(runs, 1):
        progress.say(f"Run {number} of {len(runs)}: {run.name}{', kept' if kept[run] else ''}.")
        outcomes[run] = kept[run] or perform(run, data, options[run], progress)
        if not kept[run]:
            finished.write(run, outcomes[run])
    return {
        "options": dict(shared),
        "seeds": sorted({run.seed for run in runs if run.seed is not None}),
        "data": {name: sizes_of(part) for name, part in data._asdict().items()},
        **findings(outcomes),
    }


def _regimes(shared: Mapping[str, Any], only: str | None) -> Sequence[str]:
    kind = kind_named(resolve_encoder(shared["encoder"]))
    if not (kind.can_freeze and kind.schedule):
        possible = FROZEN if kind.can_freeze else FINETUNED
        if only not in (None, possible):
            raise NerError(f"--only {only} needs a pretrained encoder; name one, or leave it out.")
        only = possible
    if only == FROZEN and (unused := [name for name in FINETUNING_OPTIONS if name in shared]):
        flag = "--" + unused[0].replace("_", "-")
        raise NerError(f"{flag} applies only to fine-tuned arms, and there are none; leave it out.")
    return REGIMES if only is None else [only]


def _check(data: Split) -> None:
    if launched_processes() > 1:
        raise NerError("compare runs in one process; start it without torchrun.")
    if not all(are_disjoint(example.spans) for example in data.train):
        raise NerError(
            "The training data has entities that overlap, and softmax cannot learn those; compare "
            "on the outer ones, with --overlaps longest."
        )
    entity_types(data.train, data.dev)
    if not any(example.spans for example in data.test):
        raise NerError("The test data has no entities to compare on; give a --test with some.")
