"""Scripts that were written for `AutoModelForTokenClassification`, and the one that we ship."""

import json
import runpy
from pathlib import Path

import pytest
import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from seqeval.metrics import f1_score
from transformers import (
    AutoTokenizer,
    DataCollatorForTokenClassification,
    Trainer,
    TrainingArguments,
    set_seed,
)

import hf_crf_ner as ner
from hf_crf_ner.core.example import tags_of
from tests.builders import assert_same_weights, random_tagger, synthetic_examples

LABELS = ["I-LOC", "B-PER", "O", "B-LOC", "I-PER"]
TRAIN, DEV = synthetic_examples(200), synthetic_examples(12, seed=1)
run_ner = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "run_ner.py"))["main"]


def aligned(tokenizer, example):
    encoded, tags = (
        tokenizer(list(example.words), is_split_into_words=True),
        tags_of(example, "bio"),
    )
    words = encoded.word_ids()
    labels = [
        -100 if word in (None, before) else LABELS.index(tags[word])
        for before, word in zip([None, *words], words, strict=False)
    ]
    return {**encoded, "labels": labels}


def seqeval_f1(prediction):
    logits, gold = prediction
    truth, guessed = (
        [[LABELS[i] for i in row[kept]] for row, kept in zip(ids, gold != -100, strict=True)]
        for ids in (gold, logits.argmax(-1))
    )
    return {"f1": f1_score(truth, guessed, zero_division=0)}


def stock_trainer(encoder, folder, **settings):
    set_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    defaults = {"use_cpu": True, "dataloader_pin_memory": False, "learning_rate": 5e-3}
    return Trainer(
        model=ner.CrfNerModel.from_encoder(encoder, labels=LABELS),  # The one changed line.
        args=TrainingArguments(folder, **defaults | settings),
        train_dataset=Dataset.from_list([aligned(tokenizer, e) for e in TRAIN]),
        eval_dataset=Dataset.from_list([aligned(tokenizer, e) for e in DEV]),
        data_collator=DataCollatorForTokenClassification(tokenizer),
        compute_metrics=seqeval_f1,
    )


@pytest.mark.filterwarnings("ignore:`gradient_checkpointing` is deprecated")
@pytest.mark.parametrize(
    "settings", [{"activation_checkpointing": True}, {"bf16": True, "gradient_checkpointing": True}]
)
def test_a_stock_script_learns_and_keeps_the_best_model(bert, tmp_path, settings):
    each_epoch = {"eval_strategy": "epoch", "save_strategy": "epoch", "num_train_epochs": 4}
    best = {"load_best_model_at_end": True, "metric_for_best_model": "f1", "save_total_limit": 1}
    trainer = stock_trainer(bert, tmp_path / "run", **each_epoch, **best, **settings)
    trainer.train()
    assert trainer.evaluate()["eval_f1"] == trainer.state.best_metric > 0.6
    trainer.save_model(tmp_path / "model")
    tagger = ner.load(tmp_path / "model")
    assert list(tagger.model.config.id2label.values()) == LABELS
    f1 = ner.score(DEV, tagger.predict(DEV)).to_dict()["strict_f1"]
    assert f1 == pytest.approx(trainer.state.best_metric, abs=0.1 if "bf16" in settings else 1e-9)


def test_a_stock_script_resumes_exactly(bert, tmp_path):
    whole, resumed = (stock_trainer(bert, tmp_path, max_steps=8, save_steps=4) for _ in range(2))
    whole.train()
    resumed.train(resume_from_checkpoint=str(tmp_path / "checkpoint-4"))
    assert_same_weights(whole.model, resumed.model)


def test_an_adapter_that_forgets_the_crf_is_warned_of(bert, tmp_path):
    config = LoraConfig(task_type="TOKEN_CLS", target_modules=["query"])
    with pytest.warns(ner.DataWarning, match="modules_to_save"):
        ner.CrfNerTrainer(
            get_peft_model(random_tagger(bert).model, config), TrainingArguments(tmp_path)
        )


def test_processes_that_would_train_alone_are_refused(bert, tmp_path, monkeypatch):
    args = TrainingArguments(tmp_path)
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(ner.NerError, match="use_cpu=True"):
        ner.CrfNerTrainer(random_tagger(bert).model, args)


@pytest.mark.parametrize(
    "flags", ["--scheme biluo", "--lora_rank 2", "--head softmax --freeze_encoder"]
)
def test_run_ner_trains_evaluates_and_predicts(bert, tmp_path, flags, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ner.write(TRAIN[:40], "train.conll")
    ner.write(DEV, "dev.conll")
    common = "--validation_file dev.conll --test_file dev.conll --do_eval --use_cpu "
    common += "--no_dataloader_pin_memory"
    training = f"--train_file train.conll --do_train --do_predict --output_dir out {flags}"
    run_ner([*f"{common} {training} --learning_rate 1e-2".split(), "--model_name_or_path", bert])
    tagger, start = ner.load("out"), ner.CrfNerModel.from_encoder(bert, labels=LABELS).encoder
    predicted = tagger.predict(DEV)
    assert [e.spans for e in ner.read("out/predictions.conll")] == [e.spans for e in predicted]
    pairs = zip(start.parameters(), tagger.model.encoder.cpu().parameters(), strict=True)
    assert all(torch.equal(*pair) for pair in pairs) == ("freeze" in flags)
    assert "softmax" in flags or tagger.model.crf.transitions.abs().max() > 0.01
    run_ner(f"{common} --model_name_or_path out --output_dir again".split())
    first, second = (json.loads(Path(f, "eval_results.json").read_text()) for f in ("out", "again"))
    assert first["eval_loss"] == pytest.approx(second["eval_loss"], rel=1e-4)
    assert f"{100 * first['eval_strict_f1']:.1f} |" in Path("out/README.md").read_text()
