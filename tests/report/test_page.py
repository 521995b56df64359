import re

import pytest

from hf_crf_ner import Example, NerError, Span
from hf_crf_ner.report.page import render_report
from tests.report.samples import GOLD, PREDICTED, PROBABILITIES


def test_the_policy_allows_only_the_style_and_script_of_the_page():
    page = render_report(GOLD, PREDICTED, title="t", probabilities=PROBABILITIES)
    policy = re.search(r'"Content-Security-Policy" content="(.*)"', page)[1].replace("&#39;", "'")
    assert re.sub("'sha256-[^']+'", "HASH", policy) == (
        "default-src 'none'; style-src HASH; script-src HASH; base-uri 'none'; form-action 'none'"
    )
    assert "://" not in page


def test_respelt_words_give_no_second_warning(recwarn):
    page = render_report([Example(["Ada"])], [Example(["ada"])], title="t")
    assert '["Ada"]' in page
    assert not recwarn


def test_misaligned_sentences_are_refused():
    with pytest.raises(NerError, match="first differ at sentence 1"):
        render_report(GOLD, PREDICTED[1:], title="t")


def test_probabilities_need_scored_predictions():
    unscored = [Example(e.words, [Span(s.start, s.end, s.label) for s in e.spans]) for e in GOLD]
    with pytest.raises(NerError, match="needs a score"):
        render_report(GOLD, unscored, title="t", probabilities=PROBABILITIES)
