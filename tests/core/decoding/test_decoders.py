from itertools import combinations, pairwise, product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hf_crf_ner import CRF, NerError, Span, decode_f1
from hf_crf_ner.core.crf.chain import posterior_of
from hf_crf_ner.core.decoding.arrangement import best_disjoint
from hf_crf_ner.core.decoding.calibration import Calibration
from hf_crf_ner.core.decoding.decoders import Decoder, dinkelbach
from tests.oracles import Enumeration, labels_of, span_sets

SPANS = st.builds(
    lambda start, length, label, score: Span(start, start + length, label, score),
    st.integers(0, 6),
    st.integers(1, 3),
    st.sampled_from("XY"),
    st.floats(0.01, 1),
)
CALIBRATIONS = st.builds(Calibration, st.floats(0.3, 2), st.floats(-2, 2))


def is_disjoint(spans):
    return all(left.end <= right.start for left, right in pairwise(spans))


def subsets(items):
    return (chosen for size in range(len(items) + 1) for chosen in combinations(items, size))


def expected_f1(scores, count):
    return 2 * sum(scores) / (len(scores) + count)


@given(st.lists(SPANS, max_size=9, unique=True), st.floats(0.01, 1))
def test_interval_scheduling_equals_brute_force(spans, threshold):
    def surplus(chosen):
        return sum(span.score - threshold for span in chosen)

    chosen = best_disjoint(spans, threshold)
    assert is_disjoint(chosen)
    best = max(surplus(subset) for subset in subsets(sorted(spans)) if is_disjoint(subset))
    assert surplus(chosen) == pytest.approx(best)


@pytest.mark.parametrize("scheme", ["bio", "biluo"])
@pytest.mark.parametrize("outside", [0, 2, 6, 30])  # The last two put every span below 0.05.
@pytest.mark.parametrize("calibration", [Calibration(), Calibration(0.7, 0.8)])
def test_f1_decoding_equals_brute_force_over_a_corpus(scheme, outside, calibration):
    torch.manual_seed(outside)
    labels, lengths = labels_of(scheme, "XY"), (3, 1, 2, 0)
    crf = CRF(labels)
    rows = [torch.randn(length, len(labels), dtype=torch.float64) for length in lengths]
    for row in rows:
        row[:, 0] += outside
    raw = [Enumeration(crf, labels, row, scheme).span_marginals() for row in rows]
    tables = [{span: calibration(q) for span, q in table.items()} for table in raw]
    count = sum(sum(table.values()) for table in tables)

    def value(corpus):
        pairs = zip(tables, corpus, strict=True)
        return expected_f1([table[span] for table, spans in pairs for span in spans], count)

    best = max(product(*(span_sets(length, "XY") for length in lengths)), key=value)
    expected = [[Span(*span) for span in spans] for spans in best]
    chains = [crf(row[None]) for row in rows]
    posteriors = list(map(posterior_of, chains))
    assert sum(map(calibration.expected_count, posteriors)) == pytest.approx(count, rel=1e-9, abs=0)
    assert Decoder("f1", calibration=calibration)(posteriors) == expected
    if calibration == Calibration():
        spans, forecast = decode_f1(iter(chains))
        assert (spans, forecast) == (expected, pytest.approx(value(best), rel=1e-9, abs=0))
        assert Decoder("threshold", forecast / 2)(posteriors) == expected


@given(st.lists(st.floats(0.001, 1), min_size=10, max_size=10), st.floats(0, 3))
def test_disjoint_candidates_are_cut_at_half_the_best_f1(scores, pruned):
    count = sum(scores) + pruned
    spans = [Span(index, index + 1, "X", score) for index, score in enumerate(scores)]
    (chosen,), best = dinkelbach([spans], count)
    assert best == pytest.approx(max(expected_f1(subset, count) for subset in subsets(scores)))
    for span in spans:
        assert (span in chosen) == (span.score > best / 2) or span.score == pytest.approx(best / 2)


def test_a_corpus_without_possible_spans_forecasts_zero():
    certain = CRF(labels_of("bio"))(torch.tensor([[[1e5, 0, 0]]]))
    assert decode_f1(certain) == ([[]], 0.0)
    assert decode_f1([]) == ([], 0.0)
    with pytest.raises(NerError, match="takes a Chain"):
        decode_f1(certain.span_marginals())


@given(CALIBRATIONS, st.floats(0, 1), st.floats(0, 1))
def test_a_calibration_is_monotone_and_invertible(calibration, first, second):
    low, high = sorted([first, second])
    assert 0 <= calibration(low) <= calibration(high) + 1e-15 <= 1 + 1e-15
    assert calibration.inverse(calibration(low)) == pytest.approx(low, abs=1e-6)
