"""The fine-tune stage: running `CrfNerTrainer` with its default arguments and dev scores."""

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
from hf_crf_ner.core.model.processor import Row, joined_row, rows_in_context
from hf_crf_ner.core.runtime import quiet_transformers
from hf_crf_ner.core.text.errors import NerError
from hf_crf_ner.core.text.example import Example, context_groups
from hf_crf_ner.core.text.spans import by_depth, covered
from hf_crf_ner.core.text.tagset import TagSet
from hf_crf_ner.scoring.scores import score
from hf_crf_ner.scoring.tag_rows import flat_scores
from hf_crf_ner.tagger import Tagger
from hf_crf_ner.training.distributed import Processes
from hf_crf_ner.training.finetuning.resuming import Bookmark, checkpoint_folder, fingerprint
from hf_crf_ner.training.finetuning.trainer import AIMS, Aims, CrfNerTrainer
from hf_crf_ner.training.frozen.fit import Fitted
from hf_crf_ner.training.frozen.weights import is_of_head
from hf_crf_ner.training.name_dropout import drop_names
from hf_crf_ner.training.progress import Progress
from hf_crf_ner.training.run import Run
from hf_crf_ner.training.shortcuts.finetuning import Shortcuts
from hf_crf_ner.training.shortcuts.layers import stack_of
from hf_crf_ner.training.targets import tag_costs
from hf_crf_ner.training.workspace import own_accelerator
from hf_crf_ner.tuning.segmented import SegmentedData

_TARGETS = "targets"  # The key under which a row holds those of its sentences.
# The frozen fit already meets its margins, which would leave the encoder nothing to learn. So a new
# head is scaled down: it gives the same tags, and is less sure of them.
_STARTING_SCALE = 0.5
_SHALLOW, _USUAL_DEPTH = 6, 12  # Layers.
_PRETRAINED_RATE = 5e-5  # That of `TrainingArguments`, too.


class _OneDeviceArguments(TrainingArguments):
    """Arguments for the current GPU alone. The usual ones spread each batch over all GPUs."""

    @property
    def n_gpu(self) -> int:
        return min(int(super().n_gpu), 1)

    @property
    def device(self) -> torch.device:
        usual = super().device
        return torch.device("cuda", torch.cuda.current_device()) if usual.type == "cuda" else usual


def finetune(run: Run, fitted: Fitted | None) -> None:
    """Train all of the run's model in place, from `fitted` if the run `starts_from_fit`.

    With dev data, it ends at its best epoch.
    """
    model, processor, options, dev = run.tagger.model, run.tagger.processor, run.options, run.dev
    progress, processes = run.workspace.progress, run.workspace.processes
    if fitted:
        fitted.weights.scaled(_STARTING_SCALE if options.base is None else 1).install(model)
    rows, dev_rows, usual = _TrainingRows(run, _costs(run, fitted)), _dev_rows(run), _schedule(run)
    shortcuts = Shortcuts(model, [*rows.undropped(), *dev_rows], options)
    with (
        checkpoint_folder(options, processes) as folder,
        own_accelerator(model.device),
        shortcuts.taken(progress),
    ):
        fields = {"output_dir": str(folder), "train_sampling_strategy": usual.sampling}
        args = _arguments(run, usual, fields | shortcuts.arguments(), rows)
        if dev and not args.load_best_model_at_end:
            progress.say("`args` lacks load_best_model_at_end, so the last epoch is kept.")
        if not main_encoder(run.config).can_freeze and args.learning_rate <= _PRETRAINED_RATE:
            rate = usual.learning_rate
            progress.say(f"This encoder starts from scratch, and wants a rate near {rate:g}.")
        data = [rows.whole, rows.groups, dev_rows, options.name_dropout, options.finetune_layers]
        bookmark = Bookmark(
            folder, [_origin(run, fitted), model.config.to_dict(), args.to_dict(), data]
        )
        trainer = CrfNerTrainer(
            model=model,
            args=args,
            data_collator=rows.collate,
            train_dataset=rows,
            eval_dataset=dev_rows or None,
            processing_class=processor,
            compute_metrics=_dev_metrics(dev, dev_rows, tagset_of(run.config)) if dev else None,
            preprocess_logits_for_metrics=lambda logits, _: logits.argmax(-1),
            callbacks=[bookmark, rows, _Reporter(progress)],
        )
        trainer.remove_callback(PrinterCallback)  # Both print to standard output.
        trainer.remove_callback(ProgressCallback)
        _run(trainer, bookmark, progress, processes)
        # Trainer wraps `forward` and hooks the embeddings, in ways that cannot be pickled.
        trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False)
        with suppress(AttributeError):  # It is set only for gradient checkpointing.
            model.disable_input_require_grads()
    model.zero_grad()
    model.eval()


def _origin(run: Run, fitted: Fitted | None) -> list[Any]:
    """What the starting weights and the targets come from.

    A fitted head is left out, because on a GPU the same fit may differ in its last bits.
    """
    options, weights = run.options, run.tagger.model.state_dict()
    if options.fits_head:
        weights = {k: v for k, v in weights.items() if not is_of_head(k)}
    base = options.base.model.state_dict() if isinstance(options.base, Tagger) else {}
    tables = [t.teacher.tags if t.teacher else t.evidence for t in run.targets]
    soft = [table.round(decimals=1) for table in tables if table is not None]
    digest = fingerprint([*weights.values(), *base.values(), *soft])
    return [digest, fitted and fitted.setting, options.plain_fit, [t.weight for t in run.targets]]


def starts_from_fit(run: Run) -> bool:
    """A new model that needs no aids does better with an untrained head."""
    return run.options.fits_head and (run.options.base is not None or run.keeps_aids)


def _costs(run: Run, fitted: Fitted | None) -> torch.Tensor | None:
    """The margins of the frozen fit, if fine-tuning keeps them."""
    if fitted is None or run.options.plain_fit or not run.keeps_aids:
        return None
    return tag_costs(tagset_of(run.config), lenient=fitted.setting.lenient)


def _schedule(run: Run) -> Schedule:
    kind, options = main_encoder(run.config), run.options
    assert kind.schedule is not None
    if options.base is not None:
        return _gentler(kind.schedule)
    if not (kind.has_layers and run.keeps_aids):
        return kind.schedule
    # The changes of all the layers add up, so the fewer of them learn, the faster each one may.
    layers = options.finetune_layers or len(stack_of(run.tagger.model.encoder)) or _USUAL_DEPTH
    rate = kind.schedule.learning_rate * _USUAL_DEPTH / max(layers, _SHALLOW)
    return kind.schedule._replace(learning_rate=float(f"{rate:.2g}"))


def _gentler(usual: Schedule) -> Schedule:
    """A schedule for a base, which would otherwise forget what the new data does not show."""
    return usual._replace(
        learning_rate=usual.learning_rate / 5,
        steps=usual.steps // 4,
        fewest_epochs=max(usual.fewest_epochs // 4, 3),
        most_epochs=max(usual.most_epochs // 4, 5),
    )


def _run(
    trainer: CrfNerTrainer, bookmark: Bookmark, progress: Progress, processes: Processes
) -> None:
    checkpoint = processes.from_leader(
        bookmark.checkpoint(progress.say) if processes.leads else None
    )
    with quiet_transformers():
        trainer.train(resume_from_checkpoint=None if checkpoint is None else str(checkpoint))
    bookmark.remove()


def _arguments(
    run: Run, usual: Schedule, fields: dict[str, Any], rows: "_TrainingRows"
) -> TrainingArguments:
    options, processes, device = run.options, run.workspace.processes, run.tagger.model.device
    # A temporary folder cannot be resumed from, so its checkpoints serve only for the best epoch.
    has_dev, can_resume = run.dev is not None, options.checkpoint_dir is not None
    if options.args is not None:
        args = copy.copy(options.args)
        args.seed, args.remove_unused_columns = options.seed, False
        return args
    sentences = usual.small_batch_size if usual.is_little(run.sentences) else usual.batch_size
    wanted = max(round(sentences * len(rows) / rows.sentences), 1)  # Fewer rows, with context.
    batch_size = options.batch_size or math.ceil(wanted / processes.size) * processes.size
    if batch_size % processes.size:
        raise NerError(
            f"batch_size={batch_size} must be a multiple of the {processes.size} processes."
        )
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
        save_strategy="epoch" if has_dev or can_resume else "no",
        save_only_model=not can_resume,
        save_total_limit=3,  # The best, the last, and one to fall back on.
        load_best_model_at_end=has_dev,
        metric_for_best_model="strict_f1" if has_dev else None,
        logging_strategy="epoch",
        dataloader_pin_memory=device.type == "cuda",
        use_cpu=device.type == "cpu",
        # Processes share each batch, so their number changes neither the order nor the updates.
        accelerator_config={"split_batches": True},
        ddp_find_unused_parameters=options.layers not in (None, "last", "all"),
        remove_unused_columns=False,
        report_to="none",
        seed=options.seed,
    )
    if device.type == "cuda":
        torch.cuda.set_device(device)  # Making the arguments selected the first GPU.
    return args


def _dev_rows(run: Run) -> list[Row]:
    if run.dev is None:
        return []
    learnable = list(map(_learnable, run.dev.labelled(), run.dev.sentences, repeat(run.config)))
    return rows_in_context(learnable, run.tagger.processor.encode(learnable), run.config)[1]


def _learnable(example: Example, as_tagged: Example, config: CrfNerConfig) -> Example:
    """For the dev loss only: without the entities that the model lacks the type or the depth for.

    Words that only those covered become unknown.
    """
    known = by_depth(span for span in example.spans if span.label in tagset_of(config).types)
    spans = [span for layer in known.layers[: config.nesting_depth] for span in layer]
    unknown = example.unknown | (covered(example.spans) - covered(spans))
    return Example(example.words, spans, doc_id=as_tagged.doc_id, unknown=unknown, overlaps="keep")


def _dev_metrics(
    dev: SegmentedData, rows: Sequence[Row], tagset: TagSet
) -> Callable[[Any], dict[str, float]]:
    """It scores against the examples, because the rows' labels may leave some entities out."""

    def compute_metrics(prediction: Any) -> dict[str, float]:
        pairs = zip(rows, prediction.predictions, strict=True)
        tags = (tag for row, found in pairs for tag in found[np.flatnonzero(row["word_starts"])])
        spans = [tagset.decode(islice(tags, len(sentence.words))) for sentence in dev.sentences]
        return flat_scores(score(*dev.aligned(dev.gathered(spans))))

    return compute_metrics


class _TrainingRows(TrainerCallback):
    """A data set that drops other names in each epoch, and the same ones when a run resumes."""

    def __init__(self, run: Run, costs: torch.Tensor | None) -> None:
        places = [place for place, sentence in enumerate(run.sentences) if sentence.words]
        self._examples, self._costs = [run.partly_apart[place] for place in places], costs
        self._targets = [run.targets[place] for place in places]
        self._processor, self._options, self._epoch = run.tagger.processor, run.options, 0
        self.whole, self.sentences = self._processor.encode(self._examples), len(places)
        self.groups = context_groups(self._examples, run.config.context_words)

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, index: int) -> Row:
        group = self.groups[index]
        row = joined_row(list(map(self._drawn, group)), self._processor.config)
        return row | {_TARGETS: self._targets[group.start : group.stop]}

    def collate(self, rows: Sequence[Row]) -> dict[str, Any]:
        """A batch of dev rows, or one with nothing to learn but its labels, has no `Aims`."""
        batch: dict[str, Any] = self._processor.collate(rows)
        targets = [target for row in rows for target in row.get(_TARGETS, ())]
        if any(self._costs is not None or not target.is_gold for target in targets):
            batch[AIMS] = Aims(targets, self._costs)
        return batch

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
