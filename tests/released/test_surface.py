"""A program that was written against the latest release keeps working."""

import json
from pathlib import Path

import pytest

from tests.released import surface

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD", "VAR_POSITIONAL")
# transformers reads these off the class, under whichever names the installed version has.
THEIR_MEMBERS = {"sub_configs_defaults"}
# Defaults that were changed on purpose. The changelog gives each one's upgrade step.
NEW_DEFAULTS = {("train", "--private"): None}
NEW_KEYWORD_DEFAULTS = {"context": "None"}


def recorded(part):
    return json.loads(Path(__file__).with_name("surface.json").read_text())[part]


def assert_takes_every_old_call(old, new, place):
    changed = NEW_KEYWORD_DEFAULTS.keys() & old.keys()
    old = old | {name: old[name] | {"default": NEW_KEYWORD_DEFAULTS[name]} for name in changed}
    assert {name: new.get(name) for name in old} == old, place
    before, now = ([n for n, p in side.items() if p["kind"] in POSITIONAL] for side in (old, new))
    assert now[: len(before)] == before, place
    for name in new.keys() - old.keys():
        assert "default" in new[name] or new[name]["kind"].startswith("VAR"), f"{place}: {name}"


def test_names_and_arguments():
    today = surface.python_names()
    for name, old in recorded("python").items():
        assert_takes_every_old_call(old["parameters"], today[name]["parameters"], name)
        for member in old["members"].keys() - THEIR_MEMBERS:
            before, now = old["members"][member], today[name]["members"][member]
            assert_takes_every_old_call(before or {}, now or {}, f"{name}.{member}")


def test_commands_and_flags():
    today = surface.commands()
    for name, old in recorded("commands").items():
        new = today[name]
        assert new["required"] == old["required"], name
        for before, now in zip(old["positional"], new["positional"], strict=True):
            assert now == before or (before, now) == (None, "?"), name  # It may become optional.
        for flag, before in old["flags"].items():
            now = new["flags"][flag]
            default = NEW_DEFAULTS.get((name, flag), before["default"])
            assert now["values"] == before["values"], flag
            # A flag that can now be repeated starts from an empty list.
            assert now["default"] == default or (default, now["default"]) == (None, []), flag
            assert now["choices"] is None or set(now["choices"]) >= set(before["choices"]), flag


@pytest.mark.filterwarnings("ignore::hf_crf_ner.DataWarning")
def test_json_keys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    today = surface.json_keys()
    for command, keys in recorded("json").items():
        # `compare` lists the options that depart from the default recipe, which it now uses.
        kept = {key for key in keys if not key.endswith("/settings[]/plain_fit")}
        assert kept - set(today[command]) == set(), command
