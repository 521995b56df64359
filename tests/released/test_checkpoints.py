"""Every release opens the models that earlier ones saved, and finds the same entities."""

import json
from dataclasses import asdict
from pathlib import Path

import pytest

import hf_crf_ner as ner
from hf_crf_ner.core.config import FORMAT_VERSION

FOLDERS = sorted(Path(__file__).parent.glob("format-*/*/"))


def assert_tags_as_it_did(tagger, folder):
    for text, entities in json.loads((folder / "expected.json").read_text()).items():
        expected = [pytest.approx(entity, abs=1e-4) for entity in entities]
        assert list(map(asdict, tagger.tag(text))) == expected != []


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_it_opens_and_can_be_saved_again(folder, tmp_path):
    tagger = ner.load(folder)
    assert_tags_as_it_did(tagger, folder)
    tagger.save(tmp_path)
    assert_tags_as_it_did(ner.load(tmp_path), folder)


def test_every_format_version_has_its_checkpoints():
    versions = {folder.parent.name for folder in FOLDERS}
    assert versions == {f"format-{version}" for version in range(1, FORMAT_VERSION + 1)}
