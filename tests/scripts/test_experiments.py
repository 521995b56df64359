"""The scripts behind the evidence pages' experiments on real text."""

import json
import random
from pathlib import Path

import pytest

import hf_crf_ner as ner
from scripts.benchmarks import exports, reading_memory, scaling, table_memory
from scripts.benchmarks import unseen_entities as benchmark
from scripts.benchmarks.speed import tables as speed
from scripts.experiments import (
    crf_or_softmax,
    default_options,
    documents,
    few_sentences,
    nested_entities,
    raw_text,
    redaction,
    unseen_names,
    weak_labels,
)
from scripts.experiments.doc_tables import EVIDENCE, filled
from tests.builders import synthetic_examples


@pytest.mark.parametrize(
    "script", [benchmark, unseen_names, few_sentences, nested_entities, documents, redaction]
)
def test_the_page_shows_what_the_result_files_hold(script):
    assert script.PAGE.read_text() == filled(script.PAGE, script.tables())


@pytest.mark.parametrize(
    "script",
    [
        default_options,
        raw_text,
        speed,
        exports,
        scaling,
        reading_memory,
        table_memory,
        weak_labels,
        crf_or_softmax,
    ],
)
def test_the_pages_show_what_the_result_files_hold(script):
    for name, tables in script.pages().items():
        assert (EVIDENCE / name).read_text() == filled(EVIDENCE / name, tables)


def test_a_page_that_lost_its_marks_is_refused(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("<!-- scores -->")
    with pytest.raises(SystemExit, match="one pair of marks for each of scores"):
        filled(page, {"scores": ""})


def test_the_benchmark_keeps_the_candidate_that_is_best_on_dev(tmp_path, monkeypatch):
    scores = {"a": (0.5, 0.9), "b": (0.7, 0.1), "c": (0, 1)}
    trained = []

    def train(command, check):
        trained.append(command[command.index("--decoder") - 1])
        dev, test = scores[trained[-1]]
        parts = {"dev": dev, "test": test}
        figures = {part: dict.fromkeys(benchmark.KEPT_SCORES, f1) for part, f1 in parts.items()}
        config = dict.fromkeys(("layers", "decoder"), None) | {"threshold": dev}
        config["training_summary"] = {"settings": {}, "scores": figures}
        Path(command[-1]).mkdir(exist_ok=True)
        Path(command[-1], "config.json").write_text(json.dumps(config))

    monkeypatch.setattr(benchmark.subprocess, "run", train)
    monkeypatch.setattr(benchmark, "MODELS", tmp_path)
    model, path = tmp_path / "toy", tmp_path / "toy.json"
    for candidates in "a", "ab", "abc":  # Each call resumes the one before.
        tagger = benchmark.Tagger("Toy", {"wnut": list(candidates)})
        benchmark.try_candidates(tagger, "wnut", None, path)
    result = json.loads(path.read_text())

    assert trained == ["a", "b", "c"]
    assert (result["options"], result["test"]["strict_f1"]) == ("b --decoder threshold", 0.1)
    assert len(result["dev"]) == 3
    assert json.loads((model / "config.json").read_text())["threshold"] == 0.7
    assert set(tmp_path.iterdir()) == {model, path}


def mentions(examples):
    return [(s.label, e.words[s.start : s.end]) for e in examples for s in e.spans]


def outside(example):
    inside = {word for span in example.spans for word in range(span.start, span.end)}
    return [word for place, word in enumerate(example.words) if place not in inside]


def test_mention_replacement_changes_names_alone_and_keeps_their_types():
    train = synthetic_examples(30)
    copies = unseen_names.with_mentions_replaced(train, random.Random(0))[len(train) :]
    originals = [example for example in train if example.spans]
    assert list(map(outside, copies)) == list(map(outside, originals))
    assert mentions(copies) != mentions(originals)
    assert set(mentions(copies)) <= set(mentions(train))


def test_the_study_cuts_between_documents():
    examples = [ner.Example(["a"], doc_id=name) for name in "xxxyyyyyzz"]
    train, dev = unseen_names.cut_between_documents(examples, 0.5)
    assert [example.doc_id for example in dev] == ["z", "z"]
    assert train + dev == examples
