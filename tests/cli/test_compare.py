import json
import random
import shutil
import warnings
from functools import wraps
from statistics import fmean, stdev

import pytest
from matplotlib.image import imread
from seqeval.metrics.sequence_labeling import get_entities

import hf_crf_ner as ner
from hf_crf_ner import Example, Span
from hf_crf_ner.cli.main import main
from hf_crf_ner.core.encoders.transformer.encoder import Transformer
from hf_crf_ner.report.comparison import comparison_table
from hf_crf_ner.tagger import scorer_of
from hf_crf_ner.training.comparison import arms, experiment
from tests.builders import (
    LABELS,
    NAMES,
    assert_same_weights,
    batch_of,
    random_tagger,
    synthetic_examples,
)

HEADS = ["softmax", "constrained softmax", "CRF"]


def name_lists(count, seed, names=NAMES):
    """Nearly all entities, so that even a tiny random encoder soon finds some."""
    coin, examples = random.Random(seed), []
    for _ in range(count):
        words, spans = ["Ask"], []
        for label in coin.choices(list(names), k=3):
            first = len(words)
            words += coin.choice(names[label]).split()
            spans.append(Span(first, len(words), label))
        examples.append(Example(words, spans))
    return examples


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder, new_names = tmp_path_factory.mktemp("corpus"), {"PER": ["Ada Varga", "Ines Marsh"]}
    ner.write(name_lists(40, 0), folder / "train.conll")
    ner.write(name_lists(15, 1), folder / "dev.conll")
    ner.write(name_lists(20, 2) + name_lists(5, 3, new_names), folder / "test.conll")
    return folder


@pytest.fixture(scope="module")
def line(corpus, bert):
    schedule = "--epochs 2 --batch-size 3 --learning-rate 1e-2"
    return f"compare {corpus} --encoder {bert} {schedule} --seeds 2 --seed 5"


@pytest.fixture(scope="module")
def finished(line, tmp_path_factory):
    folder = tmp_path_factory.mktemp("comparison")
    assert main(f"{line} -o {folder}".split()) == 0
    return folder


@pytest.fixture
def results(finished):
    return json.loads((finished / "results.json").read_text())


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(line, code=0):
        capsys.readouterr()
        assert main(line.split()) == code
        return capsys.readouterr()

    return call


def scores_of(tagger, corpus):
    test = ner.read(corpus / "test.conll")
    predicted = tagger.predict(test, decoder="viterbi")
    return ner.score(test, predicted, ner.read(corpus / "train.conll")).to_dict()


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("regime", ["frozen", "fine-tuned"])
def test_an_arm_scores_what_train_would(regime, head, results, corpus, bert):
    options = {"head": head.split()[-1].lower(), "constrained": head != "softmax", "seed": 6}
    if regime == "frozen":
        options |= {"dev": corpus / "dev.conll"}
    else:
        options |= {"finetune": True, "epochs": 2, "batch_size": 3, "learning_rate": 1e-2}
        options |= {"word_features": True}
    expected = scores_of(ner.train(corpus / "train.conll", encoder=bert, **options), corpus)
    arm = results["arms"][f"{regime} {head}"]
    assert expected["strict_f1"] > 0
    assert arm["all"]["runs"][-1] == pytest.approx(expected["strict_f1"], abs=1e-5)
    assert arm["unseen"]["runs"][-1] == pytest.approx(expected["unseen_f1"], abs=1e-5)


def test_a_frozen_fit_needs_no_second_seed(corpus, bert):
    first, second = (ner.train(corpus, encoder=bert, decoder="viterbi", seed=s) for s in (1, 2))
    assert_same_weights(first.model, second.model)


def test_fine_tuned_heads_read_the_same_batches(run, line, monkeypatch):
    seen, forward = {}, ner.CrfNerModel.forward

    @wraps(forward)  # Trainer reads its signature.
    def watching(model, input_ids, **inputs):
        if model.training:
            seen.setdefault(model.config.head, []).append(input_ids.tolist())
        return forward(model, input_ids, **inputs)

    monkeypatch.setattr(ner.CrfNerModel, "forward", watching)
    run(f"{line} --only fine-tuned --seeds 1")
    assert len(seen["crf"]) == 2 * 14
    assert seen["crf"] == seen["softmax"]


def test_the_frozen_arms_share_one_pass_of_the_encoder(run, corpus, bert, monkeypatch):
    read, words = Transformer.word_states, []

    def counting(*arguments):
        words.append(len(states := read(*arguments)))
        return states

    monkeypatch.setattr(Transformer, "word_states", counting)
    run(f"compare {corpus} --encoder {bert} --only frozen")
    assert sum(words) == sum(len(e.words) for file in corpus.iterdir() for e in ner.read(file))


def test_results_that_are_not_ours_stay_unless_overwritten(run, corpus, tmp_path):
    (tmp_path / "results.txt").write_text("Mine.")
    assert "--overwrite" in run(f"compare {corpus} --encoder none -o .", code=2).err
    assert (tmp_path / "results.txt").read_text() == "Mine."


def test_the_figures_agree_with_each_other(results):
    assert results["seeds"] == [5, 6]
    for name, arm in results["arms"].items():
        scores = arm["all"]["runs"]
        assert len(scores) == len(arm["seconds"]) == (1 if "frozen" in name else 2)
        assert arm["all"]["mean"] == pytest.approx(fmean(scores), abs=1e-4)
        assert "frozen" in name or arm["all"]["sd"] == pytest.approx(stdev(scores), abs=1e-4)
        assert name.split(" ", 1)[1] == "softmax" or not any(arm["invalid_sequences"])
    assert len(results["differences"]) == 9
    for row in results["differences"]:
        new, old = (results["arms"][row[side]]["all"]["mean"] for side in ("arm", "minus"))
        assert row["all"]["mean"] == pytest.approx(new - old, abs=1e-4)
        assert row["all"]["low"] <= row["all"]["mean"] <= row["all"]["high"]


def test_invalid_sequences_are_those_with_a_stray_inside_tag(bert):
    tagger, test = random_tagger(bert, head="softmax", constrained=False), synthetic_examples(30)
    batch = batch_of(tagger, test, labels=False)
    best = zip(tagger.model(**batch).logits.argmax(-1), batch["word_starts"].bool(), strict=True)
    rows = [[LABELS[tag] for tag in tags[starts]] for tags, starts in best]
    stray = sum(any(row[first][0] == "I" for _, first, _ in get_entities(row)) for row in rows)
    scorer = scorer_of(tagger)
    batches = scorer.posteriors([ner.Example(example.words) for example in test]).batches
    assert sum(arms._invalid_sequences(batch, scorer.tagset) for batch in batches) == stray > 0


def test_it_repeats_only_the_missing_runs(run, line, finished, results, tmp_path, monkeypatch):
    shutil.copytree(finished, tmp_path / "comparison")
    (tmp_path / "comparison" / "runs" / "fine-tuned-crf-seed-6.json").unlink()
    done = []
    monkeypatch.setattr(
        experiment, "perform", lambda run, *rest: done.append(run.name) or arms.perform(run, *rest)
    )
    resumed = json.loads(run(f"{line} --json").out)
    assert done == ["fine-tuned CRF, seed 6"]
    assert resumed["differences"] == results["differences"]


def test_the_table_and_the_plot(run, line, finished, results):
    out, err = run(f"{line} -o {finished} --quiet")
    assert (out, err) == ((finished / "results.txt").read_text(), "")
    crf = results["arms"]["fine-tuned CRF"]["all"]
    assert f"{100 * crf['mean']:.1f} ± {100 * crf['sd']:.1f}" in out
    assert "fine-tuned: CRF - constrained softmax" in out
    assert imread(finished / "results.png").std() > 0


@pytest.mark.parametrize("change", ["--epochs 3", "--scheme bioes", "--test {corpus}/dev.conll"])
def test_runs_of_another_experiment_are_neither_used_nor_lost(run, line, finished, corpus, change):
    before = {path: path.read_bytes() for path in finished.rglob("*.*")}
    err = run(f"{line} -o {finished} {change.format(corpus=corpus)}", code=2).err
    assert "had other data or options" in err
    assert {path: path.read_bytes() for path in finished.rglob("*.*")} == before


def test_an_arm_that_learnt_nothing_is_pointed_out(results):
    for arm in results["arms"].values():
        arm["all"]["runs"] = [0.5, 0.6]
    assert "no right entity" not in comparison_table(results)
    results["arms"]["fine-tuned CRF"]["all"]["runs"][1] = 0.0
    assert "no right entity in some run: fine-tuned CRF." in comparison_table(results)


def test_a_warning_that_every_run_raises_is_shown_once(run, corpus, monkeypatch):
    def perform(*arguments):
        with warnings.catch_warnings():  # This makes Python forget what it has shown.
            warnings.warn("Mind the data.", ner.DataWarning, stacklevel=1)
        return arms.perform(*arguments)

    monkeypatch.setattr(experiment, "perform", perform)
    assert run(f"compare {corpus} --encoder none").err.count("Mind the data.") == 1


def test_a_damaged_run_is_named(run, line, finished, tmp_path):
    shutil.copytree(finished, tmp_path / "comparison")
    (tmp_path / "comparison" / "runs" / "frozen-crf.json").write_text("{")
    assert "frozen-crf.json: cannot be read; delete it" in run(line, code=2).err


def test_a_run_of_a_newer_format_is_refused(run, line, finished, tmp_path):
    shutil.copytree(finished, tmp_path / "comparison")
    path = tmp_path / "comparison" / "runs" / "frozen-crf.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2}))
    assert "frozen-crf.json: it has format_version 2" in run(line, code=2).err


def test_one_file_is_enough_and_needs_no_unseen_name(run, corpus):
    out, err = run(f"compare {corpus / 'train.conll'} --encoder none --json")
    results = json.loads(out)
    assert "No test data: holding out 4 training examples." in err
    assert [part["sentences"] for part in results["data"].values()] == [32, 4, 4]
    assert list(results["arms"]) == [f"frozen {head}" for head in HEADS]
    assert results["arms"]["frozen CRF"]["unseen"] is results["differences"][0]["unseen"] is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--seeds 0", "give 1 or more"),
        ("--nested", "--nested; see `hf-crf-ner compare --help`"),
        ("--epochs -1", "must be a number above 0"),
        ("--encoder none --only fine-tuned", "needs a pretrained encoder"),
        ("--only frozen --epochs 2", "--epochs applies only to fine-tuned arms"),
        ("-o {corpus}/results", "inside an input folder"),
    ],
)
def test_a_mistake_shows_before_any_training(run, corpus, tmp_path, options, message):
    assert message in run(f"compare {corpus} {options.format(corpus=corpus)}", code=2).err
    assert not list(tmp_path.iterdir())
