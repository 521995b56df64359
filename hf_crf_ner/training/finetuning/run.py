"""Fine-tuning with `CrfNerTrainer`: its default arguments, dev scores and resuming."""

import copy
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice, repeat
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

from hf_crf_ner.core.config import CrfNerConfig, tagset_of
from hf_crf_ner.core.encoders.interface import Schedule
from hf_crf_ner.core.encoders.kinds import main_encoder
from hf_crf_ner.core.model.processor import CrfNerProcessor
from hf_crf_ner.core.model.rows import Row, joined_row, rows_in_context
from hf_crf_ner.core.runtime.access import quiet_transformers
from hf_crf_ner.core.text.context import context_groups
from hf_crf_ner.core.text.errors import NerError
from hf_crf_ner.core.text.example import Example
from hf_crf_ner.core.text.nesting import by_depth
from hf_crf_ner.core.text.spans import covered
from hf_crf_ner.core.text.tagset import TagSet
from hf_crf_ner.scoring.predictions import flat_scores
from hf_crf_ner.scoring.scores import score
from hf_crf_ner.tagger import Tagger
from hf_crf_ner.training.distributed import Team
from hf_crf_ner.training.finetuning.resuming import Bookmark, checkpoint_folder, fingerprint
from hf_crf_ner.training.finetuning.trainer import CrfNerTrainer
from hf_crf_ner.training.isolation import own_accelerator
from hf_crf_ner.training.name_dropout import drop_names
from hf_crf_ner.training.options import Options
from hf_crf_ner.training.progress import Progress
from hf_crf_ner.training.shortcuts.finetuning import Shortcuts
from hf_crf_ner.tuning.cut_data import CutData

_PRETRAINED_RATE = 5e-5  # That of `TrainingArguments`, too.


class _OneDeviceArguments(TrainingArguments):
    """Left to themselves, the arguments take every GPU from the first, and a batch for each."""

    @property
    def n_gpu(self) -> int:
        return min(int(super().n_gpu), 1)

    @property
    def device(self) -> torch.device:
        usual = super().device
        return torch.device("cuda", torch.cuda.current_device()) if usual.type == "cuda" else usual


def finetune(
    tagger: Tagger,
    train: Sequence[Example],
    dev: CutData | None,
    options: Options,
    progress: Progress,
    team: Team,
) -> None:
    """Train the tagger's model in place."""
    model, processor, tagset = tagger.model, tagger.processor, tagset_of(tagger.model.config)
    rows = _TrainingRows([example for example in train if example.words], processor, options)
    learnable = (
        list(map(_learnable, dev.labelled(), dev.sentences, repeat(model.config))) if dev else []
    )
    dev_rows = rows_in_context(learnable, processor.encode(learnable), model.config)[1] or None
    usual = main_encoder(model.config).schedule
    assert usual is not None
    usual = usual if options.base is None else _gentler(usual)
    shortcuts = Shortcuts(model, [*rows.undropped(), *(dev_rows or ())], options)
    with (
        checkpoint_folder(options, team) as folder,
        own_accelerator(model.device),
        shortcuts.taken(progress),
    ):
        fields = {"output_dir": str(folder), "train_sampling_strategy": usual.sampling}
        fields |= shortcuts.arguments()
        args = _arguments(options, usual, fields, rows, team, model.device, has_dev=bool(dev))
        if dev and not args.load_best_model_at_end:
            progress.say("`args` lacks load_best_model_at_end, so the last epoch is kept.")
        if args.learning_rate <= _PRETRAINED_RATE < (rate := usual.learning_rate):
            progress.say(f"This encoder starts from scratch, and wants a rate near {rate:g}.")
        data = [rows.whole, rows.groups, dev_rows, options.name_dropout, options.finetune_layers]
        run = [fingerprint(model), model.config.to_dict(), args.to_dict(), data]
        bookmark = Bookmark(folder, run)
        trainer = CrfNerTrainer(
            model=model,
            args=args,
            train_dataset=rows,
            eval_dataset=dev_rows,
            processing_class=processor,
            compute_metrics=_dev_metrics(dev, dev_rows, tagset) if dev and dev_rows else None,
            preprocess_logits_for_metrics=lambda logits, _: logits.argmax(-1),
            callbacks=[bookmark, rows, _Reporter(progress)],
        )
        trainer.remove_callback(PrinterCallback)  # Both print to standard output.
        trainer.remove_callback(ProgressCallback)
        _run(trainer, bookmark, progress, team)
        # These wrap `forward` and hook the embeddings, in ways that cannot be pickled.
        trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False)
        with suppress(AttributeError):  # It is set only for gradient checkpointing.
            model.disable_input_require_grads()
    model.zero_grad()
    model.eval()


def _gentler(usual: Schedule) -> Schedule:
    """For weights that can tag already, and would forget what new data does not show."""
    return usual._replace(
        learning_rate=usual.learning_rate / 5,
        steps=usual.steps // 4,
        fewest_epochs=max(usual.fewest_epochs // 4, 3),
        most_epochs=usual.most_epochs // 4,
    )


def _run(trainer: CrfNerTrainer, bookmark: Bookmark, progress: Progress, team: Team) -> None:
    checkpoint = team.from_leader(bookmark.checkpoint(progress.say) if team.leads else None)
    with quiet_transformers():
        trainer.train(resume_from_checkpoint=None if checkpoint is None else str(checkpoint))
    bookmark.remove()


def _arguments(
    options: Options,
    usual: Schedule,
    fields: dict[str, Any],
    rows: "_TrainingRows",
    team: Team,
    device: torch.device,
    *,
    has_dev: bool,
) -> TrainingArguments:
    if options.args is not None:
        args = copy.copy(options.args)
        args.seed = options.seed
        return args
    wanted = max(round(usual.batch_size * len(rows) / rows.sentences), 1)  # Fewer, with context.
    batch_size = options.batch_size or math.ceil(wanted / team.size) * team.size
    if batch_size % team.size:
        raise NerError(f"batch_size={batch_size} must be a multiple of the {team.size} processes.")
    epochs = math.ceil(usual.steps / math.ceil(len(rows) / batch_size))
    args = _OneDeviceArguments(
        **fields,
        num_train_epochs=options.epochs or min(max(epochs, usual.fewest_epochs), usual.most_epochs),
        per_device_train_batch_size=batch_size,
        per_device_eval_batch_size=batch_size,
        learning_rate=options.learning_rate or usual.learning_rate,
        warmup_steps=0.1,
        weight_decay=usual.weight_decay,
        eval_strategy="epoch" if has_dev else "no",
        save_strategy="epoch",
        save_total_limit=3,  # The best, the last, and one to fall back on.
        load_best_model_at_end=has_dev,
        metric_for_best_model="strict_f1" if has_dev else None,
        logging_strategy="epoch",
        dataloader_pin_memory=device.type == "cuda",
        use_cpu=device.type == "cpu",
        # Processes share each batch, so their number changes neither the order nor the updates.
        accelerator_config={"split_batches": True},
        ddp_find_unused_parameters=options.layers not in (None, "last", "all"),
        report_to="none",
        seed=options.seed,
    )
    if device.type == "cuda":
        torch.cuda.set_device(device)  # The arguments have just gone to the first.
    return args


def _learnable(example: Example, as_tagged: Example, config: CrfNerConfig) -> Example:
    """For the dev loss only: without the entities that the model lacks the type or the depth for.

    Words that only those covered become unknown.
    """
    known = by_depth(span for span in example.spans if span.label in tagset_of(config).types)
    spans = [span for layer in known.layers[: config.nesting_depth] for span in layer]
    unknown = example.unknown | (covered(example.spans) - covered(spans))
    return Example(example.words, spans, doc_id=as_tagged.doc_id, unknown=unknown, overlaps="keep")


def _dev_metrics(
    dev: CutData, rows: Sequence[Row], tagset: TagSet
) -> Callable[[Any], dict[str, float]]:
    """Scores against the examples, not their labels, which may leave entities out."""

    def compute_metrics(prediction: Any) -> dict[str, float]:
        pairs = zip(rows, prediction.predictions, strict=True)
        tags = (tag for row, found in pairs for tag in found[np.flatnonzero(row["word_starts"])])
        spans = [tagset.decode(islice(tags, len(sentence.words))) for sentence in dev.sentences]
        return flat_scores(score(*dev.aligned(dev.gathered(spans))))

    return compute_metrics


class _TrainingRows(TrainerCallback):
    """A data set that drops other names in each epoch, and the same ones when a run resumes."""

    def __init__(
        self, examples: Sequence[Example], processor: CrfNerProcessor, options: Options
    ) -> None:
        self._examples, self._processor, self._options = examples, processor, options
        self._epoch = 0
        self.whole, self.sentences = processor.encode(examples), len(examples)
        self.groups = context_groups(examples, options.context_words)

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, index: int) -> Row:
        return joined_row(list(map(self._drawn, self.groups[index])), self._processor.config)

    def undropped(self) -> list[Row]:
        config = self._processor.config
        return [joined_row(self.whole[group.start : group.stop], config) for group in self.groups]

    def _drawn(self, index: int) -> Row:
        example, draw = self._examples[index], f"{self._options.seed} {self._epoch} {index}"
        dropped = drop_names(example, self._options.name_dropout, draw)
        return self.whole[index] if dropped is example else self._processor.encode([dropped])[0]

    def on_epoch_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        self._epoch = int(state.epoch or 0)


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
