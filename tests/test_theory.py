"""Results of the chapter "Named Entity Recognition" that no one module's tests cover."""

import math
from itertools import pairwise, product

import numpy as np
import pytest
import torch

import hf_crf_ner as ner
from hf_crf_ner.core.text.tagset import TagSet
from tests.builders import LABELS, batch_of, random_tagger
from tests.oracles import Enumeration, labels_of, span_sets, write_tags

EIGHT_TYPES = tuple("ABCDEFGH")


def random_chain(labels, length, seed, constrained=True):
    """A CRF with random weights, and random emissions for one row."""
    torch.manual_seed(seed)
    crf = ner.CRF(labels, constrained=constrained).double().requires_grad_(False)
    for parameter in crf.parameters():
        parameter.normal_()
    return crf, torch.randn(1, length, len(labels), dtype=torch.float64)


def recursive_count(length, types):
    counts = [1]
    for _ in range(length):
        counts.append(counts[-1] + types * sum(counts))
    return counts[-1]


@pytest.mark.parametrize(
    ("scheme", "sequences"), [("bio", 83_521), ("bioes", 1_185_921), ("biluo", 1_185_921)]
)
def test_proposition_1_eight_types_and_four_words_have_8721_span_sets(scheme, sequences):
    labels = labels_of(scheme, EIGHT_TYPES)
    assert len(set(span_sets(4, EIGHT_TYPES))) == recursive_count(4, 8) == 8_721
    # With zero scores, the partition function counts paths.
    zeros = torch.zeros(1, 4, len(labels), dtype=torch.float64)
    for constrained, count in (True, 8_721), (False, sequences):
        chain = ner.CRF(labels, constrained=constrained)(zeros)
        assert round(chain.log_partition().exp().item()) == count


@pytest.mark.parametrize("scheme", ["bio", "bioes", "biluo"])
def test_proposition_1_the_masks_count_as_the_recursion_does(scheme):
    for types, length in product((1, 2, 8), range(1, 11)):
        tagset = TagSet(labels_of(scheme, EIGHT_TYPES[:types]))
        steps = np.linalg.matrix_power(tagset.transition.astype(np.int64), length - 1)
        assert tagset.start @ steps @ tagset.end == recursive_count(length, types)


def span_set_log_probs(crf, emissions, scheme, types):
    labels, length = labels_of(scheme, types), emissions.shape[1]
    written = [write_tags(triples, length, scheme) for triples in span_sets(length, types)]
    paths = torch.tensor([[labels.index(tag) for tag in tags] for tags in written])
    return crf(emissions.expand(len(paths), -1, -1)).log_prob(paths)


@pytest.mark.parametrize("scheme", ["bioes", "biluo"])
@pytest.mark.parametrize("length", [1, 2, 5])
def test_proposition_2a_a_relabelled_bio_chain_keeps_its_probabilities(scheme, length):
    types = ("X", "Y")
    bio_labels, labels = labels_of("bio", types), labels_of(scheme, types)
    bio, emissions = random_chain(bio_labels, length, seed=length)
    coarse = [bio_labels.index(tag.translate(str.maketrans("SUEL", "BBII"))) for tag in labels]
    relabelled = ner.CRF(labels).double().requires_grad_(False)
    relabelled.transitions.copy_(bio.transitions[coarse][:, coarse])
    relabelled.start_transitions.copy_(bio.start_transitions[coarse])
    relabelled.end_transitions.copy_(bio.end_transitions[coarse])
    expected = span_set_log_probs(bio, emissions, "bio", types)
    found = span_set_log_probs(relabelled, emissions[..., coarse], scheme, types)
    torch.testing.assert_close(found, expected)
    assert expected.exp().sum().item() == pytest.approx(1)


def opening_entity(text, end):
    return ner.Example(text.split(), [ner.Span(0, end, "ORG")])


SHORT_PAIR = [opening_entity("a d", 1), opening_entity("c d", 2)]
# The last word sees "b b b" in both, yet BIO must decide there whether the entity goes on.
LONG_PAIR = [opening_entity("a b b b", 3), opening_entity("c b b b", 4)]
TWO_EACH_SIDE = ["word", "word-2", "word-1", "word+1", "word+2"]


def fitted(pair, scheme, features):
    weak = {"l2": 1e-3, "word_l2": 1e-3, "plain_fit": True}
    return ner.train(
        pair, encoder=None, scheme=scheme, word_features=features, progress=False, **weak
    )


@torch.no_grad()
def gold_probabilities(tagger, examples):
    model = tagger.model.cpu()
    losses = (model(**batch_of(tagger, [e]), num_items_in_batch=1).loss for e in examples)
    return [math.exp(-loss) for loss in losses]


BEYOND_BIO = [
    pytest.param(SHORT_PAIR, ["word"], id="the word alone"),
    pytest.param(LONG_PAIR, TWO_EACH_SIDE, id="two words of context"),
]


@pytest.mark.parametrize(("pair", "features"), BEYOND_BIO)
def test_proposition_2b_bioes_fits_a_pair_that_bio_cannot(pair, features):
    bio = gold_probabilities(fitted(pair, "bio", features), pair)
    assert bio == pytest.approx([0.499, 0.499], abs=0.002)
    assert min(gold_probabilities(fitted(pair, "bioes", features), pair)) > 0.99


@pytest.mark.parametrize(("pair", "features"), BEYOND_BIO)
def test_proposition_2b_no_weights_near_the_bio_fit_give_the_pair_more_than_one(pair, features):
    tagger = fitted(pair, "bio", features)
    parameters = list(tagger.model.cpu().parameters())
    optimum = torch.nn.utils.parameters_to_vector(parameters).detach()
    torch.manual_seed(0)
    totals = []
    for scale in torch.linspace(1, 4, 20):
        moved = scale * optimum + 0.5 * torch.randn_like(optimum)
        torch.nn.utils.vector_to_parameters(moved, parameters)
        totals.append(sum(gold_probabilities(tagger, pair)))
    assert max(totals) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("pair", "features"),
    [(SHORT_PAIR, ["word", "word-1"]), (LONG_PAIR, [*TWO_EACH_SIDE, "word-3"])],
)
def test_proposition_2c_bio_fits_once_the_last_word_sees_the_first(pair, features):
    assert min(gold_probabilities(fitted(pair, "bio", features), pair)) > 0.99


@pytest.mark.parametrize("scheme", ["bio", "bioes", "biluo"])
@pytest.mark.parametrize("length", [1, 2, 4])
def test_theorem_1_constraining_is_conditioning_on_validity(scheme, length):
    types = ("X", "Y")
    labels = labels_of(scheme, types)
    free, emissions = random_chain(labels, length, seed=length, constrained=False)
    constrained, _ = random_chain(labels, length, seed=length)
    every_path = Enumeration(free, labels, emissions[0], scheme, constrained=False).probabilities
    written = (write_tags(triples, length, scheme) for triples in span_sets(length, types))
    paths = [tuple(map(labels.index, tags)) for tags in written]
    valid = torch.tensor([every_path[path] for path in paths], dtype=torch.float64)
    chain = constrained(emissions)
    assert tuple(chain.viterbi()[0].tolist()) == paths[valid.argmax()]
    indicators = torch.nn.functional.one_hot(torch.tensor(paths), len(labels)).double()
    conditional = torch.einsum("p,ptk->tk", valid / valid.sum(), indicators)
    torch.testing.assert_close(chain.marginals()[0], conditional)
    log_ratio = chain.log_partition() - free(emissions).log_partition()
    torch.testing.assert_close(log_ratio[0], valid.sum().log())
    assert valid.sum() < 0.99


SENTENCE = ner.Example(["Ask", "Ada", "in", "Lake"], [ner.Span(1, 2, "PER"), ner.Span(3, 4, "LOC")])
GOLD_PATH = (0, 1, 0, 3)


def step_counts(path):
    counts = torch.zeros(len(LABELS), len(LABELS), dtype=torch.float64)
    for step in pairwise(path):
        counts[step] += 1
    return counts


def summed_loss(tagger):
    return tagger.model(**batch_of(tagger, [SENTENCE]), num_items_in_batch=1).loss


@pytest.mark.parametrize("head", ["crf", "softmax"])
def test_theorem_2_the_encoder_receives_belief_minus_truth(bert, head):
    tagger, seen = random_tagger(bert, head=head), {}
    model = tagger.model.double()

    def keep(module, inputs, emissions):
        inputs[0].retain_grad()
        seen.update(states=inputs[0], emissions=emissions.detach().reshape(-1, len(LABELS)))

    model.classifier.register_forward_hook(keep)
    summed_loss(tagger).backward()
    belief = seen["emissions"].softmax(-1)
    if head == "crf":
        table = Enumeration(model.crf, LABELS, seen["emissions"], "bio")
        belief = table.marginals()
        expected_steps = sum(p * step_counts(path) for path, p in table.probabilities.items())
        found = model.crf.transitions.grad
        torch.testing.assert_close(found, expected_steps - step_counts(GOLD_PATH))
    truth = torch.eye(len(LABELS))[list(GOLD_PATH)]
    expected = (belief - truth) @ model.classifier.weight.detach()
    torch.testing.assert_close(seen["states"].grad.reshape(expected.shape), expected)


@pytest.mark.parametrize("head", ["crf", "softmax"])
def test_theorem_2_every_encoder_weight_agrees_with_central_differences(bert, head):
    tagger, step = random_tagger(bert, head=head), 1e-6
    encoder = tagger.model.double().encoder
    summed_loss(tagger).backward()
    slopes = []
    with torch.no_grad():
        for name, weights in encoder.named_parameters():
            direction, original = torch.randn_like(weights), weights.clone()
            losses = []
            for shift in (step, -step):
                weights.copy_(original + shift * direction)
                losses.append(summed_loss(tagger).item())
            weights.copy_(original)
            slopes.append((weights.grad * direction).sum().item())
            difference = (losses[0] - losses[1]) / (2 * step)
            assert slopes[-1] == pytest.approx(difference, rel=1e-5, abs=1e-6), name
    assert np.median(np.abs(slopes)) > 0.1
