"""Training on WNUT: the default recipe, and fine-tuning beside the stock Trainer recipe."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import transformers as hf
from seqeval.metrics import f1_score
from torch.optim import AdamW
from torch.optim.optimizer import register_optimizer_step_post_hook

import hf_crf_ner as ner
from scripts.experiments.default_options import COMMAND

from .stock import strict_f1

ENCODER, EPOCHS, HALF = "distilbert/distilroberta-base", 3, 3
Parts = Sequence[Sequence[ner.Example]]  # Train, dev and test.
Judge = Callable[[Sequence[ner.Example]], float]


def cost_of(command: list[Any]) -> dict[str, float]:
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"seconds": round(time.perf_counter() - start), "peak_gb": round(peak / 1e9, 2)}


def time_frozen_recipe(train: Path, dev: Path) -> dict[str, float]:
    """The whole command, in a new process. A short first run compiles the kernels."""
    command = [*COMMAND, "train", "--dev", dev]
    with tempfile.TemporaryDirectory() as models:
        cost_of([*command, dev, "--encoder", "none", "-o", f"{models}/first"])
        return cost_of([*command, train, "-o", f"{models}/timed"])


def bio_tags(example: ner.Example) -> list[str]:
    tags = ["O"] * len(example.words)
    for span in example.spans:
        tags[span.start : span.end] = [f"I-{span.label}"] * (span.end - span.start)
        tags[span.start] = f"B-{span.label}"
    return tags


def stock_row(example: ner.Example, tokenizer: Any, labels: list[str]) -> dict[str, list[int]]:
    encoded, tags = tokenizer(list(example.words), is_split_into_words=True), bio_tags(example)
    words = pairwise([None, *encoded.word_ids()])
    ids = [-100 if at in (None, before) else labels.index(tags[at]) for before, at in words]
    return {**encoded, "labels": ids}


def stock(parts: Parts, epochs: int) -> Judge:
    """A softmax token classifier in float32, with our batches, and the best epoch on dev."""
    labels = sorted({tag for part in parts for example in part for tag in bio_tags(example)})
    tokenizer = hf.AutoTokenizer.from_pretrained(ENCODER, add_prefix_space=True)

    def rows(examples: Sequence[ner.Example]) -> list[dict[str, list[int]]]:
        return [stock_row(example, tokenizer, labels) for example in examples]

    def metrics(output: Any) -> dict[str, float]:
        names, known = np.array(labels), output.label_ids != -100
        tables = output.label_ids, output.predictions.argmax(-1)
        gold, found = ([list(names[r[k]]) for r, k in zip(t, known, strict=True)] for t in tables)
        return {"f1": f1_score(gold, found)}

    hf.set_seed(42)
    with tempfile.TemporaryDirectory() as folder:
        args = hf.TrainingArguments(
            folder,
            num_train_epochs=epochs,
            per_device_train_batch_size=16,
            warmup_steps=0.1,
            weight_decay=0.01,
            train_sampling_strategy="group_by_length",
            eval_strategy="epoch",
            save_strategy="epoch",
            load_best_model_at_end=True,
            metric_for_best_model="f1",
            disable_tqdm=True,
            dataloader_pin_memory=False,
        )
        trainer = hf.Trainer(
            hf.AutoModelForTokenClassification.from_pretrained(ENCODER, num_labels=len(labels)),
            args,
            hf.DataCollatorForTokenClassification(tokenizer),
            rows(parts[0]),
            rows(parts[1]),
            compute_metrics=metrics,
        )
        trainer.train()
    return lambda examples: round(trainer.predict(rows(examples)).metrics["test_f1"], 4)


def ours(parts: Parts, epochs: int, **options: Any) -> Judge:
    tagger = ner.train(parts[0], parts[1], finetune=True, epochs=epochs, **options)
    return lambda examples: strict_f1(examples, tagger.predict(examples))


RECIPES = {"stock": stock, "all_layers": ours, "half": partial(ours, finetune_layers=HALF)}


def timed(name: str, parts: Parts, epochs: int) -> tuple[dict[str, float], Judge]:
    """An epoch runs from its first update to its last, and so leaves out dev and checkpoints."""
    updates, start = [], time.perf_counter()

    def note(optimizer: object, *_: object) -> None:
        if isinstance(optimizer, AdamW):  # Calibration has another.
            updates.append(time.perf_counter())

    with register_optimizer_step_post_hook(note):
        judge = RECIPES[name](parts, epochs)
    whole = time.perf_counter() - start
    epoch = median(times[-1] - times[0] for times in np.split(np.array(updates), epochs))
    return {"epoch_seconds": round(epoch, 1), "whole_seconds": round(whole)}, judge


def time_finetuning(parts: Parts) -> dict[str, dict[str, float]]:
    results = {}
    for name in RECIPES:
        seconds, judge = timed(name, parts, EPOCHS)
        results[name] = seconds | {"dev_f1": judge(parts[1]), "test_f1": judge(parts[2])}
    return results


def time_epoch(train: Sequence[ner.Example]) -> dict[str, float]:
    """Seconds for one epoch on every second sentence: quicker, as nothing is tested."""
    parts = [train[::2], train[1:64:2]]
    return {name: timed(name, parts, epochs=1)[0]["epoch_seconds"] for name in RECIPES}
