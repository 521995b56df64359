"""The convex fit: it finds the one optimum of its penalised loss."""

import shutil
from dataclasses import replace
from math import log

import pytest
import torch
from transformers import AutoModel

import hf_crf_ner as ner
from hf_crf_ner.core.config import tagset_of
from hf_crf_ner.core.encoders.attributes import family_sizes, feature_names
from hf_crf_ner.core.encoders.kinds import main_encoder
from hf_crf_ner.core.encoders.word_features import occurring_keys
from hf_crf_ner.core.model import forward
from hf_crf_ner.core.text.tagset import TagSet
from hf_crf_ner.training.frozen.fit import search
from hf_crf_ner.training.frozen.problem import Problem, Setting
from hf_crf_ner.training.frozen.solver import tag_covariance
from hf_crf_ner.training.options import Options
from hf_crf_ner.training.targets import Target, tag_costs
from tests.builders import assert_same_weights, batch_of, synthetic_examples
from tests.training.runs import run_of

TRAIN, DEV = synthetic_examples(40), synthetic_examples(15, seed=1)
PARTLY_KNOWN = [ner.Example(["Ask", "Bram", "today"], unknown=[1]), ner.Example([])]


def problem_of(run):
    return Problem(run.tagger.model, run.encode(run.sentences), run.workspace, plain=False)


@pytest.mark.parametrize("head", ["crf", "softmax"])
def test_two_starts_reach_one_optimum(bert, head):
    with run_of(TRAIN, encoder=bert, head=head) as run:
        problem = problem_of(run).towards(run.targets)
        first = problem.fit(Setting(1.0, 2.0), 1e-9)
        far = [{name: 3 * torch.randn_like(table) for name, table in first.solutions[0].items()}]
        second = problem.fit(Setting(1.0, 2.0), 1e-9, first._replace(solutions=far))
    torch.testing.assert_close(first.solutions, second.solutions, atol=5e-3, rtol=0)
    assert all(table.abs().max() > 0.1 for table in first.solutions[0].values())


def test_a_weight_counts_a_sentence_so_many_times_at_every_depth():
    spans = [ner.Span(0, 3, "PER"), ner.Span(2, 3, "LOC")]
    nested = ner.Example(["Bram", "of", "Bergen", "waved"], spans, overlaps="keep")
    wrong = replace(nested, spans=spans[:1])
    found = []
    for extra, weights in ([nested, nested], [1, 1]), ([wrong, nested], [0, 2]):
        with run_of(extra + TRAIN[:9], encoder=None, nested=True) as run:
            targets = [Target(weight=weight) for weight in weights] + run.targets[2:]
            fit = problem_of(run).towards(targets).fit(Setting(1.0, 1.0), 1e-7)
            rows = fit.weights.posteriors(run.config, run.encode([nested]))
            found.append([s.score for s in rows.rows(lambda batch: batch.scored([spans]))[0]])
    assert found[0] == pytest.approx(found[1], abs=0.01)


@pytest.mark.parametrize("head", ["crf", "softmax"])
@pytest.mark.parametrize("with_encoder", [True, False])
def test_the_saved_weights_are_stationary_under_the_documented_loss(
    bert, head, with_encoder, monkeypatch
):
    monkeypatch.setattr("hf_crf_ner.training.frozen.fit.final_tolerance", lambda _: 1e-6)
    data, l2, word_l2 = TRAIN + PARTLY_KNOWN, 0.5, 2.0
    encoder = bert if with_encoder else None
    tagger = ner.train(data, encoder=encoder, head=head, l2=l2, word_l2=word_l2)
    model, inputs = tagger.model.cpu(), batch_of(tagger, data)
    batch, tagset = forward.batch_of(model, inputs), tagset_of(model.config)
    tags, costs = batch.word_tags(inputs["labels"]), tag_costs(tagset)
    margins = torch.stack([costs[t] if t >= 0 else 0 * costs[0] for t in tags[batch.words]])
    own = forward.head_of(model)
    stretched = replace(own, steps=own.steps and tuple(1.4 * scores for scores in own.steps))
    scores = 1.4 * forward.emissions_of(model, batch) + margins
    stretched.summed_loss(scores, batch.words, tags).backward()
    shared = tag_covariance(tagset)

    def assert_balanced(gradient, weights, penalty):
        torch.testing.assert_close(gradient, -penalty * weights, atol=0.01, rtol=0)

    features = model.word_features.weight
    affixes = occurring_keys(data, feature_names(["affixes"]))
    is_heavier = torch.isin(model.word_features.keys, affixes)[:, None] & (not with_encoder)
    assert_balanced(features.grad @ shared, features, word_l2 * torch.where(is_heavier, 4, 1))
    for parameter in model.crf.parameters() if head == "crf" else ():
        assert_balanced(parameter.grad, parameter, l2)
    if with_encoder:  # The penalty is on the weights of standardised states, divided by 10.
        states = main_encoder(model.config).word_states(model, batch)
        mean, scale = states.mean(0), 0.1 / states.std(0, correction=0)
        weight, bias = model.classifier.weight, model.classifier.bias
        assert_balanced(shared @ (weight.grad - bias.grad.outer(mean)) * scale, weight / scale, l2)
        assert_balanced(bias.grad, bias + weight @ mean, l2)
    else:
        assert_balanced(model.tag_bias.grad, model.tag_bias, l2)


@pytest.mark.parametrize("head", ["crf", "softmax"])
def test_a_plain_fit_is_stationary_under_the_models_own_loss(head, monkeypatch):
    monkeypatch.setattr("hf_crf_ner.training.frozen.fit.final_tolerance", lambda _: 1e-6)
    tagger = ner.train(TRAIN + PARTLY_KNOWN, encoder=None, head=head, l2=0.5, plain_fit=True)
    model = tagger.model.cpu()
    model(**batch_of(tagger, TRAIN + PARTLY_KNOWN), num_items_in_batch=1).loss.backward()
    for weights in model.parameters():
        torch.testing.assert_close(weights.grad, -0.5 * weights, atol=0.01, rtol=0)


def test_affixes_are_a_family_only_at_one_end_of_one_word():
    names = ["prefix1", "prefix4", "suffix3", "suffix3-1", "word-1", "word-2"]
    assert family_sizes(names) == [2, 2, 1, 1, 1, 1]


def test_tags_share_weights_by_type_and_by_prefix_in_any_order():
    tagset = TagSet(["I-A", "O", "B-A", "B-B", "I-B"])
    assert tag_covariance(tagset)[0].tolist() == pytest.approx([0.5, 0, 0.35, 0.125, 0.2])
    assert tag_covariance(tagset)[1].tolist() == [0, 0.5, 0, 0, 0]
    assert tag_costs(tagset)[:2].tolist() == [[0, 3, 0, 3, 3], [2, 0, 2, 2, 2]]


def test_a_word_seen_only_inside_a_name_is_likelier_to_open_one():
    cities = [["Port", "Vell"], ["Oster"], ["New", "Vell"], ["Marn"], ["Old", "Vell"]]
    data = [ner.Example(words, [ner.Span(0, len(words), "CITY")]) for words in cities]
    data += [ner.Example([word]) for word in ["a", "few", "more", "plain", "words", "are", "here"]]

    def lead_over_a_new_word(**options):
        tagger = ner.train(data, encoder=None, word_features=["word"], l2=0.1, **options)
        [seen], [new] = (tagger.candidates(word, min_score=0.01) for word in ("Vell", "Zed"))
        return seen.score / new.score

    assert lead_over_a_new_word() > 1.8 > 1.5 > lead_over_a_new_word(plain_fit=True)


def test_the_encoder_is_untouched_and_runs_once_whatever_is_tried(bert, monkeypatch):
    pretrained, rows = AutoModel.from_pretrained(bert, add_pooling_layer=False), []
    forward = type(pretrained).forward

    def counting(self, input_ids, **kwargs):
        rows.append(len(input_ids))
        return forward(self, input_ids, **kwargs)

    monkeypatch.setattr(type(pretrained), "forward", counting)
    tagger = ner.train(TRAIN, DEV, encoder=bert, window=32)
    assert_same_weights(tagger.model.encoder.cpu(), pretrained)
    lengths = [len(row["input_ids"]) for row in tagger.processor.encode(TRAIN + DEV)]
    # The first call only checks that the encoder can read text.
    assert sum(rows[1:]) == sum(1 if length <= 32 else 2 for length in lengths)


def test_states_that_do_not_fit_in_memory_are_mapped_from_disk(bert, monkeypatch, capsys):
    options = {"encoder": bert, "l2": 1, "word_features": False}
    in_memory = ner.train(TRAIN, DEV, **options)
    monkeypatch.setattr("hf_crf_ner.training.frozen.storage.free_memory", lambda: 0)
    monkeypatch.setattr("torch.cuda.mem_get_info", lambda _: (0, 0))
    assert_same_weights(ner.train(TRAIN, DEV, **options).model, in_memory.model, atol=1e-3)
    assert capsys.readouterr().err.count("in a temporary file") == 2  # Train and dev.

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.posix_fallocate", full_disk, raising=False)
    with pytest.raises(ner.NerError, match=r"No space left.*TMPDIR"):
        ner.train(TRAIN, **options)


@pytest.mark.parametrize(
    ("given", "best", "path"),
    [
        ({}, 1.5, [None, 5, 1.5, 0.5]),  # They help at once, so their penalty only falls.
        ({}, 150, [None, 5, 15, 50, 150, 500]),
        ({"word_features": True}, 1.5, [5, 15, 1.5, 0.5]),
    ],
)
def test_the_search_takes_the_penalty_of_word_features_the_likely_way(given, best, path):
    tried = []

    def trial(setting):
        tried.append(setting.word_l2)
        return 10 - (2 if setting.word_l2 is None else abs(log(setting.word_l2 / best))), None

    chosen, _ = search(trial, Options(l2=1, **given))
    assert (chosen.word_l2, tried) == (best, path)


def test_an_encoder_that_overflows_in_float16_is_read_again_in_float32(bert, tmp_path, monkeypatch):
    encoder = AutoModel.from_pretrained(bert)
    with torch.no_grad():
        encoder.encoder.layer[0].intermediate.dense.weight *= 1e7
    shutil.copytree(bert, tmp_path, dirs_exist_ok=True)
    encoder.save_pretrained(tmp_path)
    expected = ner.train(TRAIN, encoder=tmp_path, device="cpu")
    monkeypatch.setattr("hf_crf_ner.training.frozen.inputs.mixed_precision", lambda _: torch.half)
    assert_same_weights(ner.train(TRAIN, encoder=tmp_path, device="cpu").model, expected.model)


def test_dev_may_spare_outside_words_their_margin_if_labels_seem_to_be_missing(capsys):
    whole, dev = synthetic_examples(120), synthetic_examples(40, seed=1)
    sparse = [e if index % 3 == 0 else ner.Example(e.words) for index, e in enumerate(whole)]
    ner.train(whole, dev, encoder=None)
    assert "missing labels" not in capsys.readouterr().err
    ner.train(sparse, dev, encoder=None)
    assert "allowing for missing labels" in capsys.readouterr().err

    def names_found(lenient):
        with run_of(sparse, encoder=None) as run:
            problem = Problem(run.tagger.model, run.encode(sparse), run.workspace, plain=False)
            fit = problem.towards(run.targets).fit(Setting(1, 1, lenient), 1e-3)
            fit.weights.install(run.tagger.model)
        return sum(len(example.spans) for example in run.tagger.predict(dev))

    assert names_found(lenient=True) > names_found(lenient=False)
