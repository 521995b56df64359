"""The NumPy passes, against enumeration and against the torch chain."""

import numpy as np
import pytest
import torch

from hf_crf_ner import CRF
from hf_crf_ner.core.crf.chain import posterior_of
from hf_crf_ner.core.decoding.numpy_passes import messages_of
from hf_crf_ner.core.decoding.posterior import Posterior
from hf_crf_ner.core.text.tagset import TagSet
from tests.oracles import Enumeration, labels_of


def problem(labels, lengths, scale, step_scale):
    torch.manual_seed(0)
    crf, tagset = CRF(labels).double().requires_grad_(False), TagSet(labels)
    for parameter in crf.parameters():
        parameter.normal_(std=step_scale)
    steps = np.zeros(tagset.forbidden.shape)
    steps[-1, :-1], steps[:-1, -1] = crf.start_transitions.numpy(), crf.end_transitions.numpy()
    steps[:-1, :-1] = crf.transitions.numpy()
    steps[tagset.forbidden] = -np.inf
    emissions = scale * torch.randn(len(lengths), max(lengths), len(labels), dtype=torch.float64)
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    messages = messages_of(emissions[mask].numpy(), np.array(lengths), steps)
    return crf, emissions, mask, Posterior(tagset, messages)


@pytest.mark.parametrize("scheme", ["bio", "bioes"])
@pytest.mark.parametrize(("scale", "step_scale"), [(1, 1), (1000, 1), (1, 1000)])
def test_it_agrees_with_enumeration(scheme, scale, step_scale):
    labels, lengths = labels_of(scheme, "XY"), [3, 0, 4, 1, *[2] * 20, 0]
    crf, emissions, _, posterior = problem(labels, lengths, scale, step_scale)
    paths = np.split(posterior.best_path, np.cumsum(lengths))
    for row, (marginals, spans) in enumerate(
        zip(posterior.tag_marginals(), posterior.above(0.01), strict=True)
    ):
        oracle = Enumeration(crf, labels, emissions[row, : lengths[row]], scheme)
        np.testing.assert_allclose(marginals, oracle.marginals(), atol=1e-9)
        assert tuple(paths[row]) == max(oracle.scores, key=oracle.scores.get)
        likely = {span: p for span, p in oracle.span_marginals().items() if p >= 0.01}
        assert {(s.start, s.end, s.label): s.score for s in spans} == pytest.approx(likely)


def test_a_long_chain_agrees_with_the_torch_one():
    crf, emissions, mask, posterior = problem(labels_of("bioes", "ABCDEF"), [2000, 7], 10, 2)
    expected = posterior_of(crf(emissions, mask))
    assert posterior.best_spans() == expected.best_spans()
    np.testing.assert_allclose(posterior.tag_marginals()[0], expected.tag_marginals()[0], atol=1e-8)
