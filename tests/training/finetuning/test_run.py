import copy
from dataclasses import replace

import pytest
import torch
from transformers import TrainerCallback, TrainingArguments

import hf_crf_ner as ner
from hf_crf_ner import CrfNerTrainer, Example, Span
from hf_crf_ner.training import recipe
from hf_crf_ner.training.finetuning import run as finetuning
from hf_crf_ner.training.frozen.fit import fit_head
from hf_crf_ner.training.frozen.losses import OuterLoss
from hf_crf_ner.training.frozen.weights import HeadWeights
from hf_crf_ner.training.targets import Target, gold_evidence
from hf_crf_ner.tuning.fitting import Tuned
from tests.builders import (
    LABELS,
    assert_same_weights,
    random_tagger,
    rig,
    synthetic_examples,
)
from tests.training.runs import run_of

TRAIN, DEV = synthetic_examples(32), synthetic_examples(10, seed=1)
QUICK = {"finetune": True, "epochs": 3, "batch_size": 8, "learning_rate": 0.01}


def arguments(folder, **given):
    quiet = {"report_to": "none", "disable_tqdm": True, "dataloader_pin_memory": False}
    return TrainingArguments(str(folder), **{"save_strategy": "no"} | quiet | given)


def trainer_for(tagger, args, examples=TRAIN, **options):
    rows = tagger.processor.encode(examples)
    return CrfNerTrainer(
        tagger.model, args, train_dataset=rows, processing_class=tagger.processor, **options
    )


@pytest.mark.parametrize("frozen", [False, True])
def test_transitions_move_far_more_than_the_encoder(bert, tmp_path, frozen):
    tagger = random_tagger(bert, freeze_encoder=frozen)
    before = copy.deepcopy(tagger.model.state_dict())
    trainer_for(tagger, arguments(tmp_path, max_steps=1)).train()
    after = tagger.model.cpu().state_dict()

    def moved(part):
        return max((after[k] - before[k]).abs().max().item() for k in before if part in k)

    assert moved("crf.transitions") == pytest.approx(1e-2, rel=0.01)
    assert moved("classifier") == pytest.approx(1e-3, rel=0.01)
    assert moved("encoder") == (0 if frozen else pytest.approx(5e-5, rel=0.01))


def test_every_group_has_its_own_decay(bert, tmp_path):
    trainer = trainer_for(random_tagger(bert), arguments(tmp_path, weight_decay=0.3))
    groups = [(g["lr"], g["weight_decay"]) for g in trainer.create_optimizer().param_groups]
    assert groups == [(5e-5, 0.3), (5e-5, 0), (1e-3, 0.3), (1e-3, 0), (1e-2, 0)]


@pytest.mark.parametrize("head", ["crf", "softmax"])
def test_one_batch_of_four_equals_four_accumulated(bert, tmp_path, head):
    examples = [Example(["Lake"] * length, [Span(0, 2, "LOC")]) for length in (2, 3, 5, 9)]
    models = []
    for size in (4, 1):
        tagger = random_tagger(bert, head=head)
        for module in tagger.model.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0.0
        steps = {"per_device_train_batch_size": size, "gradient_accumulation_steps": 4 // size}
        args = arguments(
            tmp_path, optim="sgd", max_steps=1, max_grad_norm=0, learning_rate=0.1, **steps
        )
        trainer_for(tagger, args, examples, head_learning_rate=0.1).train()
        models.append(tagger.model.cpu())
    assert_same_weights(*models, atol=1e-5)
    assert not torch.allclose(models[0].classifier.bias, random_tagger(bert).model.classifier.bias)


@pytest.mark.parametrize("setting", ["label_smoothing_factor", "compute_loss_func"])
def test_settings_that_bypass_the_loss_are_refused(bert, tmp_path, setting):
    smoothing = {setting: 0.1} if setting == "label_smoothing_factor" else {}
    function = {} if smoothing else {setting: print}
    with pytest.raises(ner.NerError, match=setting):
        trainer_for(random_tagger(bert), arguments(tmp_path, **smoothing), **function)


def test_predictions_keep_their_order_and_come_with_scores(bert, tmp_path):
    tagger = random_tagger(bert, word_features=True)
    args = arguments(tmp_path, train_sampling_strategy="group_by_length")
    output = trainer_for(tagger, args).predict(tagger.processor.encode(TRAIN))
    predicted = tagger.predict(TRAIN)
    for logits, row in zip(output.predictions, tagger.processor.encode(predicted), strict=True):
        pairs = zip(logits.argmax(-1), row["labels"], strict=False)
        assert all(label in (-100, tag) for tag, label in pairs)
    expected = ner.score(TRAIN, predicted).to_dict()["partial_f1"]
    assert output.metrics["test_partial_f1"] == expected > 0


def test_the_trainer_serves_the_decoded_path(bert, tmp_path):
    tagger = rig(random_tagger(bert), [[2, 1, -9, -9, -9], [0, 0, 3, -9, -9], [9, 0, 0, 0, 0]])
    rows = tagger.processor.encode([Example(["Old", "Lake", "waved"])], labels=False)
    tags = trainer_for(tagger, arguments(tmp_path)).predict(rows).predictions.argmax(-1)[0, 1:-1]
    assert [LABELS[tag] for tag in tags] == ["B-PER", "I-PER", "O"]
    assert [entity.text for entity in tagger.tag("Old Lake waved")] == ["Old Lake"]


def test_finetuning_learns_and_saves_the_same_kind_of_checkpoint(
    bert, tmp_path, capsys, monkeypatch
):
    tie_with_frozen_fit = Tuned(None, 0.5)
    monkeypatch.setattr(recipe, "tune", lambda *_: tie_with_frozen_fit)
    options = QUICK | {"epochs": 12, "batch_size": 4, "word_features": False}
    tagger = ner.train(TRAIN, DEV, encoder=bert, **options)
    out, err = capsys.readouterr()
    assert out == ""
    assert err.count("by Viterbi\n") == 12
    assert ner.score(DEV, tagger.predict(DEV)).to_dict()["strict_f1"] > 0.6
    assert not tagger.model.config.freeze_encoder
    tagger.save(tmp_path)
    frozen = ner.train(TRAIN, encoder=bert, word_features=False)
    assert ner.load(tmp_path).model.state_dict().keys() == frozen.model.state_dict().keys()


def test_batches_are_grouped_by_length_if_they_cannot_be_packed(encoder_of, monkeypatch):
    collate, spreads = ner.CrfNerProcessor.collate, []

    def noting(processor, rows):
        spreads.append(len({len(row["input_ids"]) for row in rows}))
        return collate(processor, rows)

    monkeypatch.setattr(ner.CrfNerProcessor, "collate", noting)
    data = [Example(["Lake"] * (1 + index % 2 * 9), [Span(0, 1, "LOC")]) for index in range(128)]
    ner.train(data, encoder=encoder_of("deberta-v2"), **QUICK | {"epochs": 1})
    assert spreads[-16:].count(1) >= 12  # The frozen fit's batches come first.


def test_the_seed_decides_the_result(bert, tmp_path):
    def weights(**options):
        return ner.train(TRAIN, encoder=bert, finetune=True, **options).model.classifier.weight

    args = arguments(tmp_path, max_steps=2, seed=5, use_cpu=True)
    assert torch.equal(weights(args=args), weights(args=args, seed=5))
    assert not torch.equal(weights(args=args), weights(args=args, seed=6))
    assert args.seed == 5


class AfterEachEpoch(TrainerCallback):
    def __init__(self, action):
        self.action = action

    def on_save(self, args, state, control, model, **_):
        self.action(round(state.epoch), model)


def watch(monkeypatch, action):
    class Watched(CrfNerTrainer):
        def train(self, **options):
            self.add_callback(AfterEachEpoch(action))
            return super().train(**options)

    monkeypatch.setattr(finetuning, "CrfNerTrainer", Watched)


def test_the_best_epoch_is_kept(bert, monkeypatch):
    f1s, snapshots = iter([0.2, 0.9, 0.5, 0.1]), {}
    monkeypatch.setattr(finetuning, "flat_scores", lambda _: {"strict_f1": next(f1s)})
    tie_with_frozen_fit = Tuned(None, 0.5)
    monkeypatch.setattr(recipe, "tune", lambda *_: tie_with_frozen_fit)
    watch(monkeypatch, lambda epoch, model: snapshots.update({epoch: copy.deepcopy(model)}))
    tagger = ner.train(TRAIN, DEV, encoder=bert, **QUICK | {"epochs": 4})
    assert_same_weights(tagger.model, snapshots[2])


@pytest.mark.parametrize("dev", [None, DEV])
def test_finetuning_starts_from_the_frozen_model_made_less_sure(bert, dev, monkeypatch):
    starts = []
    monkeypatch.setattr(
        finetuning, "_run", lambda trainer, *_: starts.append(copy.deepcopy(trainer.model))
    )
    ner.train(TRAIN, dev, encoder=bert, finetune=True)
    frozen = ner.train(TRAIN, dev, encoder=bert, word_features=None if dev else False).model
    assert bool(frozen.config.word_features) == bool(dev)
    HeadWeights.of(frozen, frozen.device).scaled(0.5).install(frozen)
    assert_same_weights(starts[0], frozen, atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"head": "softmax"}, {"plain_fit": True}])
def test_finetuning_has_the_objective_of_the_frozen_fit(bert, monkeypatch, options):
    losses = []

    def note_loss(trainer, *_):
        for module in trainer.model.train().modules():
            if isinstance(module, torch.nn.Dropout):
                module.eval()
        trainer.model.encoder.eval()
        batch = trainer.data_collator([trainer.train_dataset[i] for i in range(len(TRAIN))])
        losses.append(trainer.compute_loss(trainer.model, batch).item())

    monkeypatch.setattr(finetuning, "_run", note_loss)
    with run_of(TRAIN, encoder=bert, finetune=True, **options) as run:
        finetuning.finetune(run, fit_head(run))
        inputs, cpu = run.encode(TRAIN), torch.device("cpu")
        head = HeadWeights.of(run.tagger.model, cpu).outer
        loss = OuterLoss(run.config, inputs, run.targets, cpu, margins="plain_fit" not in options)
        steps = head.steps[:0] if "head" in options else head.steps
        expected = loss(head.emissions(inputs), steps)[0] / sum(inputs.lengths)
    assert losses == [pytest.approx(expected, rel=1e-3)]


@pytest.mark.parametrize(
    ("sentences", "layers", "expected"),
    [
        (32, 2, (8, 10, 1e-4)),
        (600, 12, (8, 4, 5e-5)),
        (1599, 24, (8, 3, 2.5e-5)),
        (1600, 2, (16, 3, 1e-4)),
    ],
)
def test_the_schedule_suits_the_data_and_the_depth(bert, monkeypatch, sentences, layers, expected):
    seen = []
    monkeypatch.setattr(finetuning, "_run", lambda trainer, *_: seen.append(trainer.args))
    monkeypatch.setattr(finetuning, "stack_of", lambda _: range(layers))
    with run_of(synthetic_examples(sentences), encoder=bert, finetune=True) as run:
        finetuning.finetune(run, None)
    [args] = seen
    assert (args.train_batch_size, args.num_train_epochs, args.learning_rate) == expected


def with_new_names(count):
    return [Example(["Ask", f"Name{number}"], [Span(1, 2, "PER")]) for number in range(count)]


@pytest.fixture
def trainer_on_much(bert, monkeypatch):
    """The trainer that `train` sets up for some data, if that counts as much."""
    seen = []
    monkeypatch.setattr(finetuning, "_run", lambda trainer, *_: seen.append(trainer))
    monkeypatch.setattr(finetuning.Schedule, "is_little", lambda *_: False)

    def set_up(*data, **options):
        ner.train(*data, encoder=bert, finetune=True, **options)
        return seen.pop()

    return set_up


def test_on_many_new_names_finetuning_has_none_of_the_frozen_fits_aids(trainer_on_much):
    trainer = trainer_on_much(with_new_names(32), with_new_names(40)[32:])
    config = trainer.model.config
    assert (config.word_features, config.layers, config.pooling) == (None, None, "first")
    assert trainer.args.learning_rate == 5e-5
    assert not trainer.model.crf.transitions.any()
    assert "aims" not in trainer.data_collator([trainer.train_dataset[0]])


@pytest.mark.parametrize(
    ("train", "options"),
    [(with_new_names(32), {"finetune_layers": 1}), (with_new_names(20) + with_new_names(4), {})],
    ids=["a few layers learn", "a third of the entities repeat"],
)
def test_other_runs_keep_those_aids_on_any_data(trainer_on_much, train, options):
    trainer = trainer_on_much(train, **options)
    assert trainer.model.config.pooling == "mean"
    assert trainer.model.crf.transitions.any()
    assert "aims" in trainer.data_collator([trainer.train_dataset[0]])


def test_copies_in_other_cases_do_not_count_as_repeats(trainer_on_much):
    train = [Example(["Ask", f"name{number}"], [Span(1, 2, "PER")]) for number in range(32)]
    assert trainer_on_much(train, all_cases=True).model.config.pooling == "first"


def test_the_model_without_finetuning_is_kept_if_dev_prefers_it(bert, capsys):
    same = {"encoder": bert, "word_features": False}
    frozen = ner.train(TRAIN, DEV, **same)
    ruined = ner.train(TRAIN, DEV, finetune=True, epochs=1, learning_rate=10, **same)
    assert "Keeping the frozen fit" in capsys.readouterr().err
    assert_same_weights(ruined.model, frozen.model)
    assert ruined.model.config.to_dict() == frozen.model.config.to_dict()


def test_finetuning_learns_the_targets_in_place_of_the_labels():
    options = {"encoder": ner.HashEncoder(width=16, depth=1), "finetune": True, "epochs": 2}
    wrong = [replace(example, spans=example.spans[:1]) for example in TRAIN]
    with run_of(TRAIN, **options) as gold:
        finetuning.finetune(gold, None)
    with run_of(wrong, **options) as run:
        tags = (torch.tensor(run.scorer.tagset.encode(e.spans, len(e.words))) for e in TRAIN)
        targets = [Target(gold_evidence(row, len(LABELS))) for row in tags]
        finetuning.finetune(replace(run, targets=targets), None)
    assert_same_weights(run.tagger.model, gold.tagger.model, atol=2e-3)


@pytest.mark.parametrize("same_run", [True, False])
def test_an_interrupted_run_resumes_exactly(bert, tmp_path, monkeypatch, same_run, capsys):
    def interrupt(epoch, model):
        if epoch == 2:
            raise KeyboardInterrupt

    options = QUICK | {"encoder": bert, "checkpoint_dir": tmp_path / "run", "epochs": 4}
    whole = ner.train(TRAIN, **options)
    watch(monkeypatch, interrupt)
    with pytest.raises(KeyboardInterrupt):
        ner.train(TRAIN if same_run else TRAIN[::-1], **options)
    next(tmp_path.rglob("checkpoint-8")).with_name("checkpoint-12").mkdir()  # Half written.
    epochs = []
    watch(monkeypatch, lambda epoch, model: epochs.append(epoch))
    resumed = ner.train(TRAIN, **options)
    assert epochs == ([3, 4] if same_run else [1, 2, 3, 4])
    assert ("Resuming" if same_run else "Starting afresh") in capsys.readouterr().err
    assert_same_weights(resumed.model, whole.model, atol=1e-4 if torch.cuda.is_available() else 0)
    assert list(tmp_path.iterdir()) == []
