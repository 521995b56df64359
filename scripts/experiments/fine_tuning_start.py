"""Fine-tune from the frozen fit and from an untrained head, for docs/evidence/fine-tuning.md.

    python -m scripts.experiments.fine_tuning_start DATA_FOLDER [CORPUS ...]

DATA_FOLDER is as for scripts/benchmarks/unseen_entities.py. Only dev data is scored. Finished
corpora are kept in docs/evidence/results, so the script resumes.
"""

import argparse
import json
import math
import random
from pathlib import Path
from typing import Any
from unittest.mock import patch

import hf_crf_ner as ner
from hf_crf_ner.training import aids, recipe
from scripts.benchmarks.corpora import CORPORA
from scripts.experiments.doc_tables import EVIDENCE, filled, table

PAGE, RESULTS = EVIDENCE / "fine-tuning.md", EVIDENCE / "results" / "fine-tuning-start.json"
TITLES = {"wnut": "WNUT 2017", "dutch": "CoNLL nl, 1,600 sentences", "anem": "AnEM"}
DUTCH_SENTENCES = 1600  # The fewest that do not count as small data.
STARTS = {"untrained": math.inf, "from_fit": 0.0}  # The `_FEWEST_REPEATED` that forces each.


def train_and_dev(corpus: str, data: Path) -> tuple[list[ner.Example], list[ner.Example]]:
    train, dev, _ = CORPORA[corpus].parts(data)
    return random.Random(0).sample(train, DUTCH_SENTENCES) if corpus == "dutch" else train, dev


def measure(train: list[ner.Example], dev: list[ner.Example]) -> dict[str, Any]:
    """Dev F1 of each model that `train` makes, before it keeps the better one."""
    scores, result = [], {"repeated": aids.repeated_share(train)}
    usual = recipe._Learnt.dev_fscore

    def noted(learnt: Any) -> float:
        scores.append(usual(learnt))
        return scores[-1]

    for start, fewest in STARTS.items():
        with (
            patch.object(aids, "_FEWEST_REPEATED", fewest),
            patch.object(recipe._Learnt, "dev_fscore", noted),
        ):
            ner.train(train, dev, finetune=True, context=False)
        result["frozen"], result[start] = scores[-2:]
    return {name: round(figure, 4) for name, figure in result.items()}


def finished() -> dict[str, Any]:
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}


def tables() -> dict[str, str]:
    results = finished()
    rows = (
        [
            title,
            f"{results[corpus]['repeated']:.0%}",
            *(f"{100 * results[corpus][model]:.1f}" for model in ("frozen", *STARTS)),
        ]
        for corpus, title in TITLES.items()
        if corpus in results
    )
    starts = "From an untrained head", "From the frozen fit"
    return {"start": table(["Dev F1", "Entities that repeat", "Frozen", *starts], rows)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("corpora", nargs="*", metavar="CORPUS", help=", ".join(TITLES))
    arguments = parser.parse_args()
    for corpus in arguments.corpora or TITLES:
        if corpus not in finished():
            result = measure(*train_and_dev(corpus, arguments.data))
            RESULTS.write_text(json.dumps(finished() | {corpus: result}, indent=1) + "\n")
    PAGE.write_text(filled(PAGE, tables()))


if __name__ == "__main__":
    main()
