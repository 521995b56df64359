import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_crf_ner import Entity, NerError
from hf_crf_ner.core.tagging.redaction import redacted, stretched
from tests.builders import random_tagger

TEXT = "Ada Quill left Lake Orrin"


def at(text, *spans):
    return [Entity(text[a:b], label, a, b, score) for a, b, label, score in spans]


@pytest.fixture(scope="module")
def tagger():
    return random_tagger(None)


@pytest.mark.parametrize(
    ("style", "expected"),
    [
        ("type", "[PER] met [PER] in [LOC]. [PER]!"),
        ("mask", "***\n***** met **** in ****. *********!"),
        ("number", "[PER_1] met [PER_2] in [LOC_1]. [PER_1]!"),
    ],
)
def test_the_styles(style, expected):
    text = "Ada\nQuill met Bram in Bram. ADA QUILL!"
    spans = (0, 9, "PER", 1), (14, 18, "PER", 1), (22, 26, "LOC", 1), (28, 37, "PER", 1)
    assert redacted(text, at(text, *spans), style) == expected


@pytest.mark.parametrize(
    ("other", "number"),
    [
        ("Zoe\u0308 Strauß", 1),
        ("ZOË \u00a0STRAUSS", 1),
        ("Ｚoë Strau\u00adß", 1),
        ("Zoe Strauß", 2),
        ("Strauß", 2),
    ],
)
def test_spellings_of_one_name_share_a_number(other, number):
    text = f"Zoë Strauß, {other}"
    entities = at(text, (0, 10, "P", 1), (12, len(text), "P", 1))
    assert redacted(text, entities, "number") == f"[P_1], [P_{number}]"


def test_a_doubtful_span_neither_fuses_names_nor_renames_them():
    text = "Dr Ada and Bram saw Ada"
    spans = (3, 6, "P", 0.9), (11, 15, "P", 0.8), (0, 15, "ORG", 0.1), (20, 23, "P", 0.9)
    assert redacted(text, at(text, *spans), "number") == "[P_1] [P_2] saw [P_1]"


@pytest.mark.parametrize(
    ("style", "expected"),
    [("type", "[ORG], [LOC]"), ("number", "[ORG_1], [LOC_1]"), ("mask", "*" * 14 + ", " + "*" * 7)],
)
def test_a_firm_outer_entity_stands_for_those_inside_it(style, expected):
    text = "Bank of Bergen, in Oslo"
    spans = (0, 14, "ORG", 0.4), (8, 14, "LOC", 0.9), (16, 23, "ORG", 0.01), (19, 23, "LOC", 0.9)
    assert redacted(text, stretched(text, at(text, *spans), nests=True), style) == expected


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(1, 4), st.floats(0, 1)), max_size=6))
def test_exactly_the_characters_of_some_span_are_hidden(drawn):
    text, spans = "abcdefghijk", [(a, a + length, "X", p) for a, length, p in drawn]
    kept = ["*" if any(s[0] <= i < s[1] for s in spans) else c for i, c in enumerate(text)]
    assert redacted(text, at(text, *spans), "mask") == "".join(kept)


@pytest.mark.parametrize("types", [None, ["PER"], "LOC"])
def test_a_threshold_hides_every_span_that_reaches_it(tagger, types):
    spans = tagger.candidates(TEXT, min_score=0)
    for threshold in 0.02, 0.1, 0.3, 0.6:
        due = [s for s in spans if s.score >= threshold and s.label in (types or "PER LOC")]
        kept = ["*" if any(s.start <= i < s.end for s in due) else c for i, c in enumerate(TEXT)]
        masked = tagger.redact(TEXT, style="mask", threshold=threshold, types=types)
        assert all(a == b for a, b, c in zip(masked, kept, TEXT, strict=True) if c != " ")


def test_viterbi_hides_what_tag_finds(tagger):
    expected = TEXT
    for entity in reversed(tagger.tag(TEXT)):
        expected = f"{expected[: entity.start]}[{entity.label}]{expected[entity.end :]}"
    assert tagger.redact(TEXT) == expected != TEXT
    assert tagger.redact("") == ""


@pytest.mark.parametrize("preset", [{"Ada Quill": "PER"}, [(0, 9, "PER")]])
def test_a_preset_is_hidden_at_any_threshold(tagger, preset):
    assert tagger.redact(TEXT, threshold=1, preset=preset) == "[PER] left Lake Orrin"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"style": "stars"}, "use 'type', 'mask', 'number'"),
        ({"types": ["PERSON"]}, "no type 'PERSON' for redaction; use one of .*'PER'"),
        ({"types": []}, "nothing would be hidden"),
        ({"text": [TEXT]}, "one string at a time"),
    ],
)
def test_bad_options(tagger, options, message):
    with pytest.raises(NerError, match=message):
        tagger.redact(**{"text": TEXT} | options)
