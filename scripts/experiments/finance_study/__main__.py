"""Rerun the case study of the chapter "Named Entity Recognition" on the synthetic finance corpus.

    python -m scripts.experiments.finance_study [--gap]

It writes docs/evidence/finance-study.md, and its figures and plots in results/finance-study beside
it. Finished parts are kept in build/finance-study, so it resumes; delete that folder to measure
afresh.
"""

import argparse
import json
import platform
from dataclasses import asdict
from pathlib import Path

import datasets
import torch
import transformers

from scripts.experiments.doc_tables import CHECKOUT, EVIDENCE

from . import experiments
from .gap import measure_gap
from .page import write_page
from .plots import write_plots
from .recipes import CASED_TAGGERS, LOWERCASED_TAGGERS
from .study import Result, Scale, Study


def study_lowercased(study: Study) -> Result:
    """The chapter's text is lowercased, so nearly all of its experiments are here."""
    pretraining = experiments.pretraining(study)
    taggers = experiments.fixed_taggers(study, LOWERCASED_TAGGERS)
    sweep = experiments.dropout_sweep(study)
    finetuned = experiments.finetuned_heads(study)
    measured = [*taggers.values()]
    measured += [run for by_rate in sweep.values() for run in by_rate.values()]
    measured += [run for runs in finetuned.values() for run in runs]
    return {
        "pretraining": pretraining,
        "taggers": taggers,
        "sweep": sweep,
        "finetuned": finetuned,
        "best": experiments.best_on_validation(study, experiments.FIRST_SEARCH, measured),
    }


def study_cased(study: Study) -> Result:
    pretraining = experiments.pretraining(study)
    taggers = experiments.fixed_taggers(study, CASED_TAGGERS)
    best = experiments.best_on_validation(study, experiments.FIRST_SEARCH, list(taggers.values()))
    return {"pretraining": pretraining, "taggers": taggers, "best": best}


def study_blind(study: Study) -> Result:
    """With a blind encoder, the names of `validation` and `test_unseen` are equally new."""
    pretraining = experiments.pretraining(study)
    best = experiments.best_on_validation(study, experiments.BLIND_SEARCH)
    return {"pretraining": pretraining, "best": best}


def study_gap(work: Path, scale: Scale) -> Result:
    study = Study("lowercased", work, scale)
    return {**measure_gap(study), "seconds": study.processor_seconds}


def processor_name() -> str:
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def run_study(work: Path, scale: Scale) -> Result:
    lowercased, cased = Study("lowercased", work, scale), Study("cased", work, scale)
    results = {"lowercased": study_lowercased(lowercased), "cased": study_cased(cased)}
    blind = [Study(config, work, scale, blind=True) for config in results]
    for study in blind:
        results[study.config]["blind"] = study_blind(study)
    seconds = sum(study.processor_seconds for study in (lowercased, cased, *blind))
    return {"processor": processor_name(), "seconds": seconds, "scale": asdict(scale), **results}


def publish(results: Result, docs: Path) -> None:
    folder = docs / "results" / "finance-study"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.json").write_text(json.dumps(results, indent=1) + "\n")
    write_plots(results["lowercased"], folder)
    write_page(results, docs / "finance-study.md")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--work", type=Path, default=CHECKOUT / "build" / "finance-study")
    parser.add_argument("--docs", type=Path, default=EVIDENCE, help="the folder of the page")
    parser.add_argument(
        "--gap", action="store_true", help="measure the gap to the chapter, and keep other figures"
    )
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # The figures then do not depend on the number of cores.
    datasets.disable_progress_bars()
    transformers.logging.disable_progress_bar()
    published = EVIDENCE / "results" / "finance-study" / "results.json"
    results = (
        json.loads(published.read_text()) if arguments.gap else run_study(arguments.work, Scale())
    )
    publish(results | {"gap": study_gap(arguments.work, Scale())}, arguments.docs)


if __name__ == "__main__":
    main()
