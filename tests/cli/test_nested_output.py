"""What the commands print of entities inside entities. A stand-in gives the entities."""

import json
import sys

import pytest

import hf_crf_ner as ner
from hf_crf_ner.cli.main import main
from tests.builders import random_tagger

TEXT = "Bergen Bank left"
FOUND = [ner.Entity("Bergen Bank", "ORG", 0, 11, 0.5), ner.Entity("Bergen", "LOC", 0, 6, 0.75)]


@pytest.fixture(autouse=True)
def nesting_model(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hf_crf_ner.cli.tagging.job.load_model", lambda *_: random_tagger(None))
    monkeypatch.setattr(ner.Tagger, "tag_many", lambda _, texts, **__: [FOUND for _ in texts])
    (tmp_path / "a.txt").write_text(TEXT)
    (tmp_path / "a.csv").write_text(f"id,body\n1,{TEXT}\n")


def test_brackets_nest_and_the_outer_colour_returns(capsys, monkeypatch):
    assert main(["tag", "model", "a.txt"]) == 0
    assert capsys.readouterr().out == "[[Bergen](LOC 0.75) Bank](ORG 0.50) left\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert main(["tag", "model", "a.txt"]) == 0
    _, outer, inner, again, plain = capsys.readouterr().out.split("\x1b")
    assert (again[:6], plain) == (outer[:6], "[0m left\n")
    assert inner.endswith("[Bergen](LOC 0.75)")


def test_a_table_lists_them_all(tmp_path):
    assert main(["tag", "model", "a.csv", "--text-column", "body", "-o", "b.jsonl"]) == 0
    entities = json.loads((tmp_path / "b.jsonl").read_text())["entities"]
    assert [ner.Entity(**entity) for entity in entities] == FOUND


@pytest.mark.parametrize("offsets", [None, [(0, 6), (7, 11), (12, 16)]])
def test_an_audit_shows_a_doubt_inside_its_outer_entity(capsys, monkeypatch, offsets):
    spans = [ner.Span(0, 2, "ORG")]
    ner.write([ner.Example(TEXT.split(), spans, text=TEXT, offsets=offsets)], "a.jsonl")
    suggested = [{"start": 0, "end": 6 if offsets else 1, "label": "LOC"}]
    doubt = {"example": 0, "place": "", "kind": "missed", "score": 1, "gold": []}
    found = [doubt | {"suggested": suggested}]
    monkeypatch.setattr("hf_crf_ner.labelling.auditing.audit", lambda *_, **__: found)
    assert main(["audit", "a.jsonl"]) == 0
    assert "suggested:  [[Bergen|LOC] Bank|ORG] left" in capsys.readouterr().out
