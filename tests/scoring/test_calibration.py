import pytest

from hf_crf_ner import Example, NerError, Span
from hf_crf_ner.scoring.calibration import calibration_error, outcomes, reliability_bins


def test_a_bin_holds_its_lower_edge_and_the_last_holds_one():
    bins = reliability_bins((tenth / 10, True) for tenth in range(11))
    assert [(b.low, b.size) for b in bins] == [(t / 10, 1 + (t == 9)) for t in range(10)]


def test_the_error_weighs_each_gap_by_the_size_of_its_bin():
    pairs = [(0.9, True), (0.9, True), (0.9, False), (0.2, True)]
    assert reliability_bins(pairs) == [
        (0.2, 0.3, 1, 0.2, 1),
        pytest.approx((0.9, 1, 3, 0.9, 2 / 3)),
    ]
    assert calibration_error(pairs) == pytest.approx(0.75 * (0.9 - 2 / 3) + 0.25 * 0.8)


def test_no_predictions_have_no_error():
    assert calibration_error([]) is None


def test_outcomes_are_strict_and_follow_the_unseen_score():
    words = list("abcdef")
    gold = [Example(words, [Span(0, 1, "X"), Span(1, 2, "X"), Span(2, 3, "X")], unknown=[5])]
    spans = [(0, 1, "X", 1 + 1e-7), (1, 2, "X", 0.8), (2, 3, "Y", 0.7), (4, 5, "X", 0.6)]
    predicted = [Example(words, [Span(*span) for span in (*spans, (5, 6, "X", 0.5))])]
    unseen = [(0.8, True), (0.7, False), (0.6, False)]
    assert outcomes(gold, predicted) == [(1, True), *unseen]
    assert outcomes(gold, predicted, [Example(["a"], [Span(0, 1, "Z")])]) == unseen


@pytest.mark.parametrize("wrong", [None, float("nan"), -0.1, 7])
def test_a_score_that_is_no_probability_is_refused(wrong):
    with pytest.raises(NerError, match="sentence 1 needs a score from 0 to 1"):
        outcomes([Example(["a"])], [Example(["a"], [Span(0, 1, "X", wrong)])])
