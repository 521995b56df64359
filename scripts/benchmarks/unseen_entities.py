"""Run the unseen-entity benchmark, and write the tables of docs/evidence/benchmark.md.

    pip install -e ".[benchmark]"
    python -m scripts.benchmarks.unseen_entities [--data FOLDER] [--corpora NAME ...] \
        [--taggers NAME ...]

Corpora are downloaded, unless FOLDER holds wnut17/, anem/, conll2002/, archaeo/ and sec-filings/.
NCBI disease and CrossNER are run only from its ncbi-disease/ and crossner/.
Each run is recorded in docs/evidence/results/benchmark and skipped if it is found there, so the
script resumes. The models stay in build/benchmark.
"""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hf_crf_ner as ner
from scripts.benchmarks.corpora import BUILT_IN, CORPORA, CROSSNER, FROM_FILES, Corpus
from scripts.experiments.doc_tables import CHECKOUT, EVIDENCE, filled, table

PAGE, RESULTS = EVIDENCE / "benchmark.md", EVIDENCE / "results" / "benchmark"
MODELS = CHECKOUT / "build" / "benchmark"
ENCODERS = {"en": "FacebookAI/roberta-base"} | dict.fromkeys(
    ("es", "nl"), "FacebookAI/xlm-roberta-base"
)
_KEPT_FIELDS = "freeze_encoder", "layers", "context_words", "carries_names", "decoder", "threshold"
KEPT_SCORES = ("strict_precision", "strict_recall", "strict_f1", "unseen_f1")


@dataclass(frozen=True)
class Tagger:
    title: str
    runs: dict[str, list[str]]  # For each corpus, options of `train`, of which dev picks one.

    def options(self, key: str) -> Iterator[str]:
        corpus = CORPORA[key]
        encoder = ENCODERS[corpus.language]
        for candidate in self.runs[key]:
            options = candidate.format(encoder=encoder, large=encoder.replace("base", "large"))
            options += " --decoder threshold"
            if corpus.config == "documents" and "hash" in options:
                options += " --batch-size 1"  # An article has about as many words as 55 sentences.
            yield options


def _alone(corpora: Iterable[str], *candidates: str) -> dict[str, list[str]]:
    """Runs that read each example alone. In the others, dev decides whether to use documents."""
    return {key: [f"--no-context {options}" for options in candidates] for key in corpora}


_ABLATED = "wnut", "anem"
_FROZEN = "--encoder {encoder} --scheme bioes"
_FINE_TUNED = "--encoder {encoder} --finetune --scheme bioes"
_FROZEN_LARGE = "--encoder {large} --scheme bioes --l2 1 --word-l2 5"
_FINE_TUNED_LARGE = "--encoder {large} --finetune --finetune-layers 12"


def _top(
    layers: int, epochs: int, rate: str, l2: float, word_l2: float, encoder: str = "{encoder}"
) -> str:
    """A schedule short enough for a CPU, with the penalties that dev chose for the frozen row."""
    schedule = f"--finetune-layers {layers} --epochs {epochs} --learning-rate {rate}"
    penalties = f"--word-features --l2 {l2:g} --word-l2 {word_l2:g}"
    return f"{_FINE_TUNED.format(encoder=encoder)} {schedule} {penalties}"


_FINE_TUNED_RUNS = {
    **_alone([*CROSSNER, "sec"], _FINE_TUNED),
    **_alone(["anem"], _top(8, 6, "1e-4", 1, 0.05)),
    **_alone(["spanish"], _top(4, 1, "2e-4", 3, 5)),
    **_alone(["dutch"], _top(4, 1, "2e-4", 1, 1.5) + " --batch-size 32"),
    **_alone(["archaeology"], _top(4, 1, "2e-4", 0.3, 0.5) + " --batch-size 32"),
    "ncbi": [_top(4, 3, "2e-4", 1, 1.5)],
}
_LARGE_RUNS = {
    **_alone(CROSSNER, f"{_FINE_TUNED_LARGE} --epochs 5"),
    **_alone(
        ["wnut"],
        f"{_FINE_TUNED_LARGE} --learning-rate 1e-4 --epochs 2",
        "--encoder {large} --finetune --learning-rate 3e-5 --epochs 2",
    ),
    **_alone(["anem"], _top(12, 3, "1e-4", 1, 0.05, "{large}")),
    **_alone(["spanish"], _FROZEN_LARGE, _top(4, 1, "1e-4", 1, 5, "{large}")),
    "dutch-documents": [_FROZEN_LARGE],
}
_HASH = "--encoder hash"
PEERS = {"crfsuite": "CRFsuite", "spacy": "spaCy"}
TAGGERS = {
    **{name: Tagger(title, _alone(BUILT_IN)) for name, title in PEERS.items()},
    "features": Tagger(
        "Word features", _alone(CORPORA, "--encoder none", "--encoder none --scheme bioes")
    ),
    "hash": Tagger("Hash encoder", _alone(BUILT_IN, _HASH)),
    "both": Tagger(
        "Hash encoder and word features",
        _alone(["dutch", "archaeology", "sec"], f"{_HASH} --word-features"),
    ),
    "frozen": Tagger("Frozen encoder", _alone(CORPORA, _FROZEN)),
    "fine-tuned": Tagger("Fine-tuned encoder", _FINE_TUNED_RUNS),
    "large": Tagger("Large encoder", _LARGE_RUNS),
    "plain": Tagger("A plain fit", _alone(["sec"], f"{_FROZEN} --plain-fit")),
    "plain-all": Tagger(
        "The same on all layers", _alone(["sec"], f"{_FROZEN} --plain-fit --layers all")
    ),
    "lookup": Tagger("Lookup tables", _alone(_ABLATED, f"{_HASH} --min-frequency 10")),
    "no-shape": Tagger("No shape", _alone(_ABLATED, f"{_HASH} --attributes norm,prefix,suffix")),
    "no-suffix": Tagger(
        "No shape or suffix", _alone(_ABLATED, f"{_HASH} --attributes norm,prefix")
    ),
    "norm": Tagger("The word alone", _alone(_ABLATED, f"{_HASH} --attributes norm")),
}
_VARIANTS = ["lookup", "no-shape", "no-suffix", "norm"]
_PLAIN = ["plain", "plain-all"]
_MAIN = [*PEERS, "features", "hash", "both", "frozen", "fine-tuned", "large"]
_ABLATION = ["hash", *_VARIANTS]

# The best of the hash and lookup variants in the authors' metric files:
# github.com/explosion/projects at a8369cd, benchmarks/ner_embeddings/metrics.
_IN_PAPER = "wnut", "anem", "spanish", "dutch-documents", "archaeology"
PAPER = {
    "Paper, no vectors": ("19 / 17", "56 / 23", "78 / 65", "75 / 59", "82 / 35"),
    "Paper, vectors": ("36 / 34", "62 / 35", "85 / 74", "84 / 73", "83 / 43"),
}


def measure_peer(name: str, corpus: Corpus, data: Path | None, model: Path) -> dict[str, Any]:
    from scripts.benchmarks.peers import CrfSuite, Spacy

    train, dev, test = corpus.parts(data)
    peer = (
        CrfSuite(train, model) if name == "crfsuite" else Spacy(train, dev, corpus.language, model)
    )
    parts = {"dev": dev, "test": test}
    scores = {k: ner.score(gold, peer.predict(gold), train).to_dict() for k, gold in parts.items()}
    return {part: _kept(figures) for part, figures in scores.items()}


def measure(options: str, corpus: Corpus, data: Path | None, model: Path) -> dict[str, Any]:
    line = ["train", *corpus.flags(data), *shlex.split(options), "-o", str(model)]
    subprocess.run([sys.executable, "-m", "hf_crf_ner", *line], check=True)
    config = json.loads((model / "config.json").read_text())
    summary = config["training_summary"]
    settings = summary["settings"] | {k: config.get(k) for k in _KEPT_FIELDS}
    scores = {part: _kept(figures) for part, figures in summary["scores"].items()}
    return {"options": options, "settings": settings, **scores}


def try_candidates(tagger: Tagger, key: str, data: Path | None, path: Path) -> None:
    """Adds to the file at `path` the candidates that it lacks.

    Only the best on dev, by the mean of all and unseen F1, keeps its model and its test scores.
    """
    result = json.loads(path.read_text()) if path.exists() else {"dev": {}}
    tried, model, draft = result["dev"], MODELS / path.stem, MODELS / f"{path.stem}-draft"
    for options in tagger.options(key):
        if options in tried:
            continue
        run = measure(options, CORPORA[key], data, draft)
        tried[options] = run.pop("dev")
        if options == max(tried, key=lambda k: tried[k]["strict_f1"] + tried[k]["unseen_f1"]):
            result = run | {"dev": tried}
            shutil.rmtree(model, ignore_errors=True)
            draft.rename(model)
        shutil.rmtree(draft, ignore_errors=True)
        _write(result, path)


def _write(result: dict[str, Any], path: Path) -> None:
    path.write_text(json.dumps(result, indent=1) + "\n")


def _kept(scores: dict[str, Any]) -> dict[str, float]:
    return {key: round(scores[key], 4) for key in KEPT_SCORES}


def _cell(corpus: str, tagger: str) -> str:
    if not (path := RESULTS / f"{corpus}-{tagger}.json").exists():
        return "not run"
    test = json.loads(path.read_text())["test"]
    return f"{100 * test['strict_f1']:.1f} / {100 * test['unseen_f1']:.1f}"


def tables() -> dict[str, str]:
    def ours(taggers: list[str], corpora: Any) -> list[list[str]]:
        return [[TAGGERS[t].title, *(_cell(c, t) for c in corpora)] for t in taggers]

    def header(corpora: Any) -> list[str]:
        return ["All / unseen F1", *(CORPORA[corpus].title for corpus in corpora)]

    papers = [
        [title, *(dict(zip(_IN_PAPER, cells, strict=True)).get(c, "") for c in BUILT_IN)]
        for title, cells in PAPER.items()
    ]
    return {
        "benchmark": table(header(BUILT_IN), papers + ours(_MAIN, BUILT_IN)),
        "further": table(
            header(FROM_FILES), ours(["features", "frozen", "fine-tuned", "large"], FROM_FILES)
        ),
        "sec": table(header(["sec"]), ours(["frozen", *_PLAIN], ["sec"])),
        "ablation": table(header(_ABLATED), ours(_ABLATION, _ABLATED)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--corpora", nargs="*", choices=CORPORA, default=None)
    parser.add_argument("--taggers", nargs="*", choices=TAGGERS, default=TAGGERS)
    arguments = parser.parse_args()
    corpora = arguments.corpora or (CORPORA if arguments.data else BUILT_IN)
    for folder in RESULTS, MODELS:
        folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.taggers:
        tagger = TAGGERS[name]
        for key in filter(tagger.runs.__contains__, corpora):
            corpus, path = CORPORA[key], RESULTS / f"{key}-{name}.json"
            if name not in PEERS:
                try_candidates(tagger, key, arguments.data, path)
            elif not path.exists():
                _write(measure_peer(name, corpus, arguments.data, MODELS / path.stem), path)
    PAGE.write_text(filled(PAGE, tables()))


if __name__ == "__main__":
    main()
