"""The case study's script, at toy size."""

import json
import runpy
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[1] / "scripts"
PUBLISHED = Path(__file__).parents[1] / "docs"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    return runpy.run_path(str(SCRIPTS / "finance_study.py"))


def test_the_page_is_what_the_script_writes_from_the_results(script, tmp_path):
    script["publish"](json.loads((PUBLISHED / "results" / "finance.json").read_text()), tmp_path)
    page = "finance-study.md"
    assert (tmp_path / page).read_bytes() == (PUBLISHED / page).read_bytes()


# So little pretraining text leaves most words out of the vocabulary.
@pytest.mark.filterwarnings("ignore:The encoder .* does not suit")
def test_parts_run_at_toy_size_and_are_kept(script, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "datasets")
    documents = {"train": 3, "validation": 1, "test_seen": 2, "test_unseen": 2, "unlabeled": 40}
    scale = script["Scale"](documents, pretraining_epochs=1, finetuning_epochs=1, seeds=1)
    study, experiments = script["Study"]("lowercased", tmp_path, scale), script["experiments"]
    names = ("softmax_unconstrained", "headline")
    recipes = {name: script["LOWERCASED_TAGGERS"][name] for name in names}

    study.pretrain()
    taggers = experiments.fixed_taggers(study, recipes)
    assert 0 < taggers["softmax_unconstrained"]["test_seen"]["invalid"] <= 1
    assert 0 < taggers["headline"]["test_unseen"]["f_star"] <= 1
    assert [len(runs) for runs in experiments.finetuned_heads(study).values()] == [1, 1]

    monkeypatch.setattr(study, "fit", lambda recipe: pytest.fail("A finished part ran again."))
    assert experiments.fixed_taggers(study, recipes) == taggers
