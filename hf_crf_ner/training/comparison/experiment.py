"""Running the arms of a comparison, and keeping each finished run so that it can resume."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hf_crf_ner.core.saving.drafts import writing
from hf_crf_ner.core.text.errors import NerError
from hf_crf_ner.core.text.example import is_raw
from hf_crf_ner.core.text.spans import are_disjoint
from hf_crf_ner.data.counting import sizes_of
from hf_crf_ner.data.files.atomic import write_text
from hf_crf_ner.data.parsing.predictions import check_gold
from hf_crf_ner.data.splitting import Split
from hf_crf_ner.training.comparison.arms import (
    FINETUNED,
    FINETUNING_OPTIONS,
    FROZEN,
    REGIMES,
    Outcome,
    Training,
    perform,
    plan,
)
from hf_crf_ner.training.comparison.findings import findings
from hf_crf_ner.training.distributed import join, launched_processes
from hf_crf_ner.training.options import Options
from hf_crf_ner.training.preparing import entity_types
from hf_crf_ner.training.progress import Progress
from hf_crf_ner.training.request import checked_request
from hf_crf_ner.training.starting import default_encoder
from hf_crf_ner.training.workspace import open_workspace
from hf_crf_ner.tuning.segmented import check_dev

_FORMAT_VERSION = 1
# Raise this when the same options come to train another model, so that old runs are not mixed in.
_RECIPE = 3


def compare(
    data: Split,
    shared: Mapping[str, Any],
    only: str | None,
    seeds: Sequence[int],
    folder: Path,
    progress: Progress,
    *,
    overwrite: bool = False,
) -> dict[str, Any]:
    """The results of docs/reference/comparing.md. `shared` holds options of `train`, as JSON."""
    _check(data, has_base="base" in shared)
    if "base" not in shared and "encoder" not in shared and "encoder_revision" not in shared:
        shared = {"encoder": default_encoder(data.train, None, progress), **shared}
    # A base is opened once, for all the arms.
    start = {k: v for k, v in shared.items() if k not in FINETUNING_OPTIONS}
    options = checked_request({**start, "progress": progress.shown}).options
    opened = {} if options.base is None else {"base": options.base, "encoder_revision": None}
    finished = FinishedRuns(folder, data, shared, overwrite=overwrite)
    runs = plan(_regimes(options, shared, only), seeds)
    # Bad options and clashing runs must show before any time is spent.
    requests = {run: checked_request(run.arguments(shared) | opened) for run in runs}
    kept = {run: finished.read(run) for run in runs}
    finished.open()
    outcomes = {}
    with open_workspace(options, *join(options.wanted_device)) as workspace:
        for number, run in enumerate(runs, 1):
            progress.say(f"Run {number} of {len(runs)}: {run.name}{', kept' * bool(kept[run])}.")
            outcomes[run] = kept[run] or perform(run, data, requests[run], workspace)
            if not kept[run]:
                finished.write(run, outcomes[run])
    return {
        "options": dict(shared),
        "seeds": sorted({run.seed for run in runs if run.seed is not None}),
        "data": {name: sizes_of(part) for name, part in data._asdict().items()},
        **findings(outcomes),
    }


def _regimes(options: Options, shared: Mapping[str, Any], only: str | None) -> Sequence[str]:
    if options.features_alone or not options.fits_head:
        possible = FROZEN if options.features_alone else FINETUNED
        if only not in (None, possible):
            raise NerError(f"--only {only} needs a pretrained encoder; name one, or leave it out.")
        only = possible
    if only == FROZEN and (unused := [name for name in FINETUNING_OPTIONS if name in shared]):
        flag = "--" + unused[0].replace("_", "-")
        raise NerError(f"{flag} applies only to fine-tuned arms, and there are none; leave it out.")
    return REGIMES if only is None else [only]


def _check(data: Split, *, has_base: bool) -> None:
    if launched_processes() > 1:
        raise NerError("compare runs in one process; start it without torchrun.")
    if not all(are_disjoint(example.spans) for example in data.train):
        raise NerError(
            "The training data has entities that overlap, and softmax cannot learn those; compare "
            "on the outer ones, with --overlaps longest."
        )
    check_gold([*data.dev, *data.test])
    types = entity_types(data.train)
    if not has_base:
        check_dev(data.dev, types)
    if not any(example.spans for example in data.test):
        raise NerError("The test data has no entities to compare on; give a --test with some.")


class FinishedRuns:
    """Holds counts for each test sentence: no text, and no weights."""

    def __init__(
        self, folder: Path, data: Split, shared: Mapping[str, Any], *, overwrite: bool
    ) -> None:
        """With `overwrite`, a run of other data or options is done again, and not refused."""
        self._overwrite = overwrite
        self._folder, self._shared, self._data = folder / "runs", shared, _digest(data)

    def read(self, run: Training) -> dict[str, Outcome] | None:
        """The run's outcomes, or None if it is still to do."""
        path = self._path(run)
        try:
            noted = json.loads(path.read_bytes())
            _check_version(path, noted["format_version"])
            setup, outcomes = noted["setup"], {head: noted["heads"][head] for head in run.heads}
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValueError, LookupError, TypeError):
            raise NerError(f"{path}: cannot be read; delete it to repeat that run.") from None
        if setup != self._setup(run):
            if self._overwrite:
                return None
            raise NerError(
                f"{path}: this run had other data or options; repeat those, choose another "
                "output folder, or replace it with --overwrite."
            )
        return outcomes

    def open(self) -> None:
        """Find out before any training that the folder cannot be made."""
        with writing(self._folder.parent):
            self._folder.mkdir(parents=True, exist_ok=True)

    def write(self, run: Training, outcomes: Mapping[str, Outcome]) -> None:
        noted = {"format_version": _FORMAT_VERSION, "setup": self._setup(run), "heads": outcomes}
        write_text(self._path(run), json.dumps(noted, separators=(",", ":")) + "\n")

    def _path(self, run: Training) -> Path:
        return self._folder / (re.sub(r"\W+", "-", run.name.lower()) + ".json")

    def _setup(self, run: Training) -> dict[str, Any]:
        return {"data": self._data, "recipe": _RECIPE, **run.arguments(self._shared)}


def _check_version(path: Path, version: int) -> None:
    if version > _FORMAT_VERSION:
        raise NerError(
            f"{path}: it has format_version {version}, and this hf_crf_ner reads up to "
            f"{_FORMAT_VERSION}; upgrade hf_crf_ner, or choose another output folder."
        )


def _digest(data: Split) -> str:
    parts = [
        [(e.words, [(s.start, s.end, s.label) for s in e.spans], sorted(e.unknown)) for e in part]
        for part in data
    ]
    texts = [(e.text, e.offsets) for part in data for e in part if is_raw(e)]
    return hashlib.sha256(json.dumps([*parts, *texts]).encode()).hexdigest()
