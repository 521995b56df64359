"""The mentions of a name in one document support each other."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

import hf_crf_ner as ner
from hf_crf_ner import CRF, Example, Span
from hf_crf_ner.core.crf.chain import posterior_of
from hf_crf_ner.core.tagging import carrying
from hf_crf_ner.core.tagging.scorer import Posteriors
from tests.builders import LABELS, random_tagger, synthetic_examples
from tests.oracles import Enumeration, labels_of

UNLIKELY = -3.0


def chain_over(rows, labels=LABELS, crf=None):
    """A `Posteriors` for these emissions, with its rows in reverse order."""
    tables = [torch.tensor(row, dtype=torch.float64).reshape(-1, len(labels)) for row in rows[::-1]]
    emissions = torch.nn.utils.rnn.pad_sequence(tables, batch_first=True)
    mask = torch.arange(emissions.shape[1]) < torch.tensor(list(map(len, tables)))[:, None]
    crf = crf or without_steps(labels)
    return Posteriors(range(len(rows))[::-1], [posterior_of(crf(emissions, mask))])


def without_steps(labels):
    crf = CRF(labels).double().requires_grad_(False)
    for parameter in crf.parameters():
        parameter.zero_()
    return crf


def scores(tag, labels=LABELS):
    """`?` leans to `O`, and a tag is all but certain."""
    if tag == "?":
        return [0.0 if label == "O" else UNLIKELY for label in labels]
    return [30.0 * (label == tag) for label in labels]


def read(*sentences, labels=LABELS):
    """Examples and emissions from sentences such as `a: Ask/O Bram/?`, of the document `a`."""
    examples, rows = [], []
    for sentence in sentences:
        document, words = sentence.split(":")
        pairs = [word.split("/") for word in words.split()]
        examples.append(Example([word for word, _ in pairs], doc_id=document or None))
        rows.append([scores(tag, labels) for _, tag in pairs])
    return examples, rows


def names_after_carrying(*sentences, labels=LABELS):
    examples, rows = read(*sentences, labels=labels)
    found = carrying.carried(chain_over(rows, labels), examples).rows(lambda b: b.best_spans())
    return [
        [" ".join([*example.words[s.start : s.end], s.label]) for s in spans]
        for example, spans in zip(examples, found, strict=True)
    ]


def test_a_name_reaches_its_other_mentions_in_its_own_document_only():
    found = names_after_carrying(
        "a: Ask/O Bram/? ./O", "a:", "a: Bram/B-PER and/O bram/?", "b: Bram/?", ": Bram/?"
    )
    assert found == [["Bram PER"], [], ["Bram PER"], [], []]


def test_sentences_without_a_document_stand_alone():
    assert names_after_carrying(": Bram/B-PER ,/O Bram/?", ": Bram/?") == [["Bram PER"] * 2, []]


def test_the_model_overrules_a_name_where_it_is_sure():
    assert names_after_carrying("a: May/B-PER", "a: May/O I/O") == [["May PER"], []]


def test_one_slip_does_not_spread_to_many_mentions():
    assert names_after_carrying("a: Lender/B-PER", *["a: Lender/?"] * 9)[1:] == [[]] * 9


def test_the_longest_name_takes_a_mention():
    found = names_after_carrying("a: Ada/B-PER ,/O Ada/B-LOC Lake/I-LOC", "a: to/O Ada/? Lake/?")
    assert {name.split()[-1] for name in found[1]} == {"LOC"}


def test_a_surname_does_not_break_off_from_a_doubtful_full_name():
    labels = labels_of("bioes", ["PER"])
    examples, rows = read("a: Quill/S-PER", "a: Ada/? Quill/?", labels=labels)
    rows[1][0][labels.index("B-PER")] = rows[1][1][labels.index("E-PER")] = -0.5
    before = chain_over(rows, labels)
    old, new = (
        each.rows(lambda batch: batch.scored([[Span(0, 2, "PER")], []]))[1][0].score
        for each in (before, carrying.carried(before, examples))
    )
    assert 0.1 < old < 0.5 < new


@pytest.mark.parametrize("scheme", ["bio", "bioes"])
def test_the_result_is_the_exact_chain_with_the_support_added(scheme):
    torch.manual_seed(0)
    labels = labels_of(scheme, "XY")
    crf = CRF(labels).double().requires_grad_(False)
    for parameter in crf.parameters():
        parameter.normal_()
    last = "I-X" if scheme == "bio" else "E-X"
    examples, rows = read(f"a: p/B-X q/{last}", "a: r/? s/?", "a: p/O q/O", labels=labels)
    examples.append(Example(["t", "p", "q"], doc_id="a"))
    rows.append((torch.randn(3, len(labels)) + 3 * torch.eye(len(labels))[0]).tolist())
    found = carrying.carried(chain_over(rows, labels, crf), examples)
    # Half of the other mentions are of type X, and the gain is shared out over two words.
    supported = torch.tensor(rows[3], dtype=torch.float64)
    supported[1:, [label.endswith("X") for label in labels]] += 8 / 2 / 2
    for place, emissions in (1, torch.tensor(rows[1])), (3, supported):
        oracle = Enumeration(crf, labels, emissions, scheme)
        spans = found.rows(lambda batch: batch.above(1e-3))[place]
        likely = {span: p for span, p in oracle.span_marginals().items() if p >= 1e-3}
        assert {(s.start, s.end, s.label): s.score for s in spans} == pytest.approx(likely)
        marginals = found.rows(lambda batch: batch.tag_marginals())[place]
        np.testing.assert_allclose(marginals, oracle.marginals(), atol=1e-8)


def carrying_tagger():
    tagger = random_tagger(None)
    tagger.model.config.carries_names = True
    return tagger


TEXTS = [" ".join(" ".join(e.words) for e in synthetic_examples(6, seed)) for seed in range(5)]


def scores_of(entities):
    return [entity.score for entity in entities]


@pytest.mark.parametrize("words_at_once", [1, 70, math.inf])
def test_a_text_gives_the_same_whatever_is_tagged_with_it(monkeypatch, words_at_once):
    monkeypatch.setattr(carrying, "_WORDS_AT_ONCE", words_at_once)
    tagger, texts = carrying_tagger(), ["", *TEXTS, ""]
    for text, found in zip(texts, tagger.tag_many(texts), strict=True):
        assert scores_of(found) == pytest.approx(scores_of(tagger.tag(text)))
    assert scores_of(tagger.tag(TEXTS[0])) != scores_of(random_tagger(None).tag(TEXTS[0]))
    assert tagger.tag_many([]) == []


def test_presets_hold_and_redaction_hides_all_that_is_tagged():
    tagger = carrying_tagger()
    fixed = [e for e in tagger.tag(TEXTS[0], preset={"ships": "LOC"}) if e.text == "ships"]
    assert [(e.label, e.score) for e in fixed] == [("LOC", 1.0)] * TEXTS[0].count("ships") != []
    hidden = tagger.redact(TEXTS[0], style="mask", repeats=False)
    assert not any(hidden[e.start : e.end].strip("* ") for e in tagger.tag(TEXTS[0]))


def reports(count, first):
    """A name is plain only after `Dr`. Elsewhere, a word just like it may be no name."""
    for number in range(first, first + count):
        name, other = (f"X{2 * number + odd:03}x" for odd in (number % 2, 1 - number % 2))
        yield Example(["Dr", name, "came"], [Span(1, 2, "PER")], doc_id=str(number))
        yield Example(["Then", name, "left"], [Span(1, 2, "PER")], doc_id=str(number))
        yield from [Example(["Then", other, "left"], doc_id=str(number))] * 2


TRAIN, DEV = list(reports(30, 0)), list(reports(10, 100))
FEATURES = {"encoder": None, "word_features": ["word-1"], "l2": 0.1}


def f1_on_dev(tagger):
    return tagger.evaluate(DEV).to_dict()["strict_f1"]


def test_dev_turns_it_on_and_the_saved_model_keeps_it(tmp_path, capsys):
    ner.train(TRAIN, DEV, **FEATURES).save(tmp_path)
    assert "Carrying names" in capsys.readouterr().err
    tagger, without = ner.load(tmp_path), ner.train(TRAIN, DEV, context=False, **FEATURES)
    recorded = tagger.model.config.training_summary["scores"]["dev"]["strict_f1"]
    assert f1_on_dev(without) < 0.7 < f1_on_dev(tagger) == recorded == 1
    text = "Dr X9x came\n\nThen X9x left\n\nThen X8x left"
    assert [entity.text for entity in tagger.tag(text)] == ["X9x", "X9x"]
    assert f1_on_dev(tagger.tune(DEV)) == 1


def test_it_stays_off_unless_dev_shows_a_gain():
    lone = [replace(example, doc_id=None) for example in DEV]
    all_plain = [example for example in DEV if example.words[0] == "Dr"] * 2
    for dev in None, lone, sorted(all_plain, key=lambda example: example.doc_id):
        assert not ner.train(TRAIN, dev, **FEATURES).model.config.carries_names


def test_a_nested_model_does_not_carry_even_if_its_base_did():
    base = ner.train(TRAIN, DEV, **FEATURES)
    nested = Example(["Dr", "Y"], [Span(0, 2, "PER"), Span(1, 2, "PER")], overlaps="keep")
    config = ner.train([*TRAIN, nested], DEV, base=base, nested=True, weigh_base=False).model.config
    assert base.model.config.carries_names
    assert (config.nesting_depth, config.carries_names) == (2, False)
