import pytest
import torch
from torch.nn import functional

from hf_crf_ner.training.shortcuts.dropout import QuickDropout


@pytest.mark.parametrize("rate", [0.1, 0.5])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_it_drops_at_the_rate_and_scales_the_rest(rate, dtype):
    values = torch.ones(301, 333, dtype=dtype, requires_grad=True)
    torch.manual_seed(0)
    with QuickDropout():
        first, second = torch.nn.Dropout(rate)(values), torch.nn.Dropout(rate)(values)
    first.sum().backward()
    assert first.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], rel=0.01)
    assert (first == 0).float().mean() == pytest.approx(rate, abs=0.005)
    assert (first + second == 0).float().mean() == pytest.approx(rate**2, abs=0.005)
    assert values.grad.equal(first)


def test_torchs_seed_repeats_it_and_evaluation_has_none():
    values, draws = torch.ones(99), []
    with QuickDropout():
        for seed in 0, 0, 1:
            torch.manual_seed(seed)
            draws.append(functional.dropout(values).tolist())
        assert functional.dropout(values, training=False).equal(values)
    assert draws[0] == draws[1] != draws[2]


BLOCKS = torch.block_diag(torch.ones(2, 2), torch.ones(3, 3)).bool()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scale": 2.0},
        {"attn_mask": BLOCKS},
        {"attn_mask": torch.where(BLOCKS, 0.5, -torch.inf)},
        {"is_causal": True},
    ],
)
def test_attention_is_torchs_own_on_average(options):
    torch.manual_seed(0)
    parts = torch.randn(3, 1, 2, 5, 4)
    expected = functional.scaled_dot_product_attention(*parts, **options)[0]
    with QuickDropout():
        copies = parts.expand(-1, 5000, -1, -1, -1)
        found = functional.scaled_dot_product_attention(*copies, dropout_p=0.1, **options)
    assert found.std(0).min() > 0
    torch.testing.assert_close(found.mean(0), expected, atol=0.04, rtol=0)
