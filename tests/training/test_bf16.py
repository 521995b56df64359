"""Training in bfloat16 changes the arithmetic of one run, and nothing that follows it."""

import pytest
import torch
from transformers import TrainingArguments

import hf_crf_ner as ner
from tests.builders import synthetic_examples

TRAIN = synthetic_examples(32)
KINDS = {"frozen": {}, "fine-tuned": {"finetune": True, "epochs": 1}}


@pytest.fixture
def products():
    """The types of all linear layers' results so far."""
    seen = set()

    def note(module, _, output):
        if isinstance(module, torch.nn.Linear):
            seen.add(output.dtype)

    with torch.nn.modules.module.register_module_forward_hook(note):
        yield seen


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_run_that_asks_computes_in_bf16(bert, products, kind):
    tagger = ner.train(TRAIN, encoder=bert, bf16=True, progress=False, **KINDS[kind])
    assert torch.bfloat16 in products
    assert {parameter.dtype for parameter in tagger.model.parameters()} == {torch.float32}
    assert tagger.model.config.training_summary["settings"]["bf16"] is True

    products.clear()
    tagger.predict(TRAIN)
    ner.train(TRAIN, encoder=bert, progress=False, **KINDS[kind])
    assert products == {torch.float32}


def test_the_frozen_fit_ends_near_that_of_full_precision(bert):
    rounded, exact = (
        ner.train(TRAIN, encoder=bert, bf16=bf16, progress=False).model.classifier.weight
        for bf16 in (True, False)
    )
    assert 0 < (rounded - exact).norm() < 0.05 * exact.norm()


@pytest.mark.parametrize("encoder", [None, "hash"])
def test_it_needs_a_pretrained_encoder(encoder):
    with pytest.raises(ner.NerError, match="`bf16` needs a pretrained encoder"):
        ner.train(TRAIN, encoder=encoder, bf16=True)


def test_it_does_not_override_the_arguments_of_a_trainer(bert, tmp_path):
    args = TrainingArguments(str(tmp_path))
    with pytest.raises(ner.NerError, match="`bf16` belongs in `args`"):
        ner.train(TRAIN, encoder=bert, finetune=True, bf16=True, args=args)
