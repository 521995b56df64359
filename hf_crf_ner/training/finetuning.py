"""Fine-tuning with `CrfNerTrainer`: its default arguments, dev scores and resuming."""

import copy
import math
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import (
    PrinterCallback,
    ProgressCallback,
    TrainerCallback,
    TrainerControl,
    TrainerState,
    TrainingArguments,
)

from ..core.config import tagset_of
from ..core.example import Example, with_predictions
from ..core.folders import writing
from ..core.pretrained import quiet_transformers
from ..core.processor import Row
from ..core.tagger import Tagger
from ..core.tagset import TagSet
from ..scoring.predictions import flat_scores
from ..scoring.scores import score
from .options import Options
from .progress import Progress
from .resuming import Bookmark
from .trainer import CrfNerTrainer

_BATCH_SIZE = 16
_LEARNING_RATE = 5e-5
# Small data gets more epochs, to make up this many steps.
_STEPS = 600
_FEWEST_EPOCHS, _MOST_EPOCHS = 3, 20


def finetune(
    tagger: Tagger,
    train: Sequence[Example],
    dev: Sequence[Example] | None,
    options: Options,
    progress: Progress,
) -> dict[str, Any]:
    """Train the tagger's model in place. Returns the main settings used."""
    model, processor, tagset = tagger.model, tagger.processor, tagset_of(tagger.model.config)
    rows = processor.encode(example for example in train if example.words)
    dev_rows = processor.encode(_learnable(example, tagset) for example in dev) if dev else None
    with _checkpoint_folder(options) as folder:
        args = _arguments(options, folder, len(rows), has_dev=bool(dev))
        if dev and not args.load_best_model_at_end:
            progress.say("`args` lacks load_best_model_at_end, so the last epoch is kept.")
        run = [options.encoder, model.config.to_dict(), args.to_dict(), rows, dev_rows]
        bookmark = Bookmark(folder, run)
        trainer = CrfNerTrainer(
            model=model,
            args=args,
            train_dataset=rows,
            eval_dataset=dev_rows,
            processing_class=processor,
            compute_metrics=_dev_metrics(dev, dev_rows, tagset) if dev and dev_rows else None,
            preprocess_logits_for_metrics=lambda logits, _: logits.argmax(-1),
            callbacks=[bookmark, _Reporter(progress)],
        )
        trainer.remove_callback(PrinterCallback)  # Both print to standard output.
        trainer.remove_callback(ProgressCallback)
        _run(trainer, bookmark, progress)
    # Mixed precision wraps `forward`, which would outlive the run and cannot be pickled.
    trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False)
    model.zero_grad()
    model.eval()
    return {
        "epochs": args.num_train_epochs if args.max_steps <= 0 else trainer.state.epoch,
        "batch_size": args.train_batch_size * args.gradient_accumulation_steps * args.world_size,
        "learning_rate": args.learning_rate,
    }


def _run(trainer: CrfNerTrainer, bookmark: Bookmark, progress: Progress) -> None:
    checkpoint = bookmark.checkpoint()
    if checkpoint is not None:
        progress.say(f"Resuming from {checkpoint}.")
    elif bookmark.exists():
        progress.say("Starting afresh: the interrupted run there had other data or options.")
    with quiet_transformers():
        trainer.train(resume_from_checkpoint=None if checkpoint is None else str(checkpoint))
    bookmark.remove()


@contextmanager
def _checkpoint_folder(options: Options) -> Iterator[Path]:
    """Where Trainer saves. Unless it is the caller's `output_dir`, success cleans it up."""
    given = options.checkpoint_dir if options.args is None else options.args.output_dir
    if given is None:
        with tempfile.TemporaryDirectory(prefix="hf-crf-ner-") as scratch:
            yield Path(scratch)
        return
    folder = Path(given).resolve()
    with writing(given):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    if options.args is not None:
        yield folder
        return
    # Trainer prunes old checkpoints, so it gets a folder that holds nobody else's.
    own = folder / "hf-crf-ner-run"
    own.mkdir(exist_ok=True)
    yield own
    shutil.rmtree(own)
    with suppress(OSError):
        folder.rmdir()


def _arguments(options: Options, folder: Path, rows: int, *, has_dev: bool) -> TrainingArguments:
    if options.args is not None:
        args = copy.copy(options.args)
        args.seed = options.seed
        return args
    batch_size = options.batch_size or _BATCH_SIZE
    epochs = math.ceil(_STEPS / math.ceil(rows / batch_size))
    return TrainingArguments(
        output_dir=str(folder),
        num_train_epochs=options.epochs or min(max(epochs, _FEWEST_EPOCHS), _MOST_EPOCHS),
        per_device_train_batch_size=batch_size,
        per_device_eval_batch_size=batch_size,
        learning_rate=options.learning_rate or _LEARNING_RATE,
        warmup_steps=0.1,
        weight_decay=0.01,
        train_sampling_strategy="group_by_length",
        eval_strategy="epoch" if has_dev else "no",
        save_strategy="epoch",
        save_total_limit=2,
        load_best_model_at_end=has_dev,
        metric_for_best_model="strict_f1" if has_dev else None,
        logging_strategy="epoch",
        dataloader_pin_memory=torch.cuda.is_available(),
        report_to="none",
        seed=options.seed,
    )


def _learnable(example: Example, tagset: TagSet) -> Example:
    """For the dev loss only: entities of types that the model lacks become unknown words."""
    foreign = [span for span in example.spans if span.label not in tagset.types]
    unknown = {word for span in foreign for word in range(span.start, span.end)}
    spans = set(example.spans).difference(foreign)
    return Example(example.words, spans, unknown=example.unknown | unknown)


def _dev_metrics(
    dev: Sequence[Example], rows: Sequence[Row], tagset: TagSet
) -> Callable[[Any], dict[str, float]]:
    """Scores against the examples, not their labels, which may leave entities out."""

    def compute_metrics(prediction: Any) -> dict[str, float]:
        predicted = [
            with_predictions(example, tagset.decode(tags[np.flatnonzero(row["word_starts"])]))
            for example, row, tags in zip(dev, rows, prediction.predictions, strict=True)
        ]
        return flat_scores(score(dev, predicted))

    return compute_metrics


class _Reporter(TrainerCallback):
    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        self._bar = self._progress.bar("Fine-tuning", state.max_steps, state.global_step)

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        self._bar.update()

    def on_evaluate(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **results: Any
    ) -> None:
        f1 = results["metrics"]["eval_strict_f1"]
        self._progress.say(f"  epoch {state.epoch or 0:.3g}: dev F1 {100 * f1:.1f} by Viterbi")

    def on_train_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        self._bar.close()
