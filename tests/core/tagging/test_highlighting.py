"""What a notebook shows."""

import copy
import pickle
from dataclasses import asdict, make_dataclass
from xml.etree import ElementTree

import pytest

import hf_crf_ner as ner
from hf_crf_ner.core.tagging.highlighting import with_text
from tests.builders import random_tagger

TEXT = "Pay $5 & \\(x\\) to <b>Ada</b>,\r\nor $6\x1b\ud800."
ENTITY = ner.Entity("<b>Ada</b>", "<i>$", 18, 28, 0.987)


def parsed(shown):
    return ElementTree.fromstring(shown._repr_html_().replace("<br>", "\n").encode())


def test_the_text_is_shown_as_it_is_with_its_entities_marked():
    page = parsed(with_text([ENTITY], TEXT))
    expected = "Pay $5 & \\(x\\) to <b>Ada</b> <i>$ 0.99,\nor $6\\x1b\\ud800."
    assert "".join(page.itertext()) == expected
    assert ["".join(mark.itertext()) for mark in page.iter("mark")] == ["<b>Ada</b> <i>$ 0.99"]
    assert {element.tag for element in page.iter()} == {"div", "mark", "small", "span"}
    assert all(len(part) == 1 for part in page.itertext() if "$" in part or "\\" in part)


def test_an_inner_entity_is_marked_inside_its_outer_one():
    text = "Bank of Bergen"
    entities = [ner.Entity("Bergen", "LOC", 8, 14, 0.9), ner.Entity(text, "ORG", 0, 14, 0.5)]
    marks = ["".join(mark.itertext()) for mark in parsed(with_text(entities, text)).iter("mark")]
    assert marks == ["Bank of Bergen LOC 0.90 ORG 0.50", "Bergen LOC 0.90"]


def test_the_types_of_a_text_differ_in_colour():
    labels = "PER", "ORG", "LOC", "MISC", "DATE", "GPE"
    entities = [ner.Entity("a", label, at, at + 1, 1.0) for at, label in enumerate(labels)]
    marks = parsed(with_text(entities, "aaaaaa")).iter("mark")
    assert len({mark.get("style") for mark in marks}) == 6


def test_the_result_of_tag_is_still_a_list():
    tagger, text = random_tagger(None), "Ada Quill left Lake Orrin"
    shown, (plain,) = tagger.tag(text), tagger.tag_many([text])
    assert len(parsed(shown).findall("mark")) == len(plain) > 0
    assert isinstance(shown, list)
    assert (shown, repr(shown)) == (plain, repr(plain))
    assert asdict(make_dataclass("Row", ["found"])(shown)) == {"found": list(map(asdict, plain))}
    for other in plain, pickle.loads(pickle.dumps(shown)), copy.copy(shown), copy.deepcopy(shown):
        assert (type(other), other) == (list, plain)


@pytest.mark.parametrize("item", ["Ada", ENTITY, ner.Entity("Bram", "PER", 0, 4, 1.0)])
def test_a_list_that_no_longer_fits_its_text_is_shown_plainly(item):
    shown = with_text([ENTITY], TEXT)
    shown.append(item)
    assert shown._repr_html_() is None


def test_scores_are_a_table():
    spans = [ner.Span(0, 1, "<i>$"), ner.Span(1, 2, "<i>$")]
    scores = ner.score([ner.Example(["a", "b"], spans)], [ner.Example(["a", "b"], spans[:1])])
    rows = [["".join(cell.itertext()) for cell in row] for row in parsed(scores).iter("tr")]
    assert rows[-3:] == [
        ["Type (strict)", "Precision", "Recall", "F1", "Gold", "Predicted"],
        ["<i>$", "100.0", "50.0", "66.7", "2", "1"],
        ["macro average", "", "", "66.7", "", ""],
    ]
