"""The `Trainer` for CRF models."""

import filecmp
import shutil
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import SequentialSampler
from transformers import (
    DataCollatorForTokenClassification,
    PreTrainedTokenizerBase,
    Trainer,
    TrainingArguments,
)
from transformers.trainer_utils import get_last_checkpoint

from hf_crf_ner.core.config import CrfNerConfig, tagset_of
from hf_crf_ner.core.crf.heads import Head
from hf_crf_ner.core.encoders.kinds import private_by_default
from hf_crf_ner.core.model.forward import batch_of, head_of
from hf_crf_ner.core.model.processor import CrfNerProcessor
from hf_crf_ner.core.saving.card import CARD, read_card, write_card
from hf_crf_ner.core.saving.drafts import writing
from hf_crf_ner.core.text.errors import NerError, warn
from hf_crf_ner.core.text.options import as_positive, native
from hf_crf_ner.core.text.tagset import IGNORED
from hf_crf_ner.scoring.tag_rows import make_compute_metrics
from hf_crf_ner.training.distributed import check_cooperating
from hf_crf_ner.training.finetuning.resuming import damaged_file
from hf_crf_ner.training.targets import STRETCH, BatchLoss, Target
from hf_crf_ner.tuning.card_records import record, record_trainer_scores

AIMS = "aims"  # The key under which a batch may hold its `Aims`.
_HEAD_MODULES = {"classifier", "word_features", "tag_bias"}
_CARD_DETAILS = {
    "language": "language",
    "license": "license",
    "tags": "tags",
    "dataset_tags": "datasets",
}
# The files of a checkpoint that Trainer pushes itself, or that only resuming needs.
_LEFT_TO_TRAINER = ("*.safetensors", "*.bin", "*.pt", "*.pth", "trainer_state.json", CARD)


@dataclass(frozen=True)
class Aims:
    """What a batch of `train` is to learn, if that is more than the likelihood of its labels."""

    targets: Sequence[Target]  # One for each sentence.
    costs: torch.Tensor | None  # (true tags, tags): the margins, if any.


class CrfNerTrainer(Trainer):
    """A `Trainer` that gives the head and the transitions their own learning rates.

    At the encoder's rate, `args.learning_rate`, they would barely leave their starting values.
    Unless told otherwise it collates with `processing_class` and reports entity scores.
    Predictions keep the data's order, even when training batches are grouped by length.
    """

    def __init__(
        self,
        *args: Any,
        head_learning_rate: float = 1e-3,
        transition_learning_rate: float = 1e-2,
        **kwargs: Any,
    ) -> None:
        self._head_rate = _as_rate("head_learning_rate", head_learning_rate)
        self._transition_rate = _as_rate("transition_learning_rate", transition_learning_rate)
        if len(args) < 3 and kwargs.get("data_collator") is None:
            kwargs["data_collator"] = _collator(kwargs.get("processing_class"))
        super().__init__(*args, **kwargs)
        _refuse_other_losses(self.args, self.compute_loss_func)
        check_cooperating(self.args.world_size)
        _warn_of_frozen_transitions(self.model)
        if self.compute_metrics is None:
            self.compute_metrics = partial(_outer_metrics, tagset_of(self._config).labels)

    @property
    def _config(self) -> CrfNerConfig:
        model: Any = self.model
        config: CrfNerConfig = model.config
        return config

    def train(self, *args: Any, **kwargs: Any) -> Any:
        """As for `Trainer`. The main settings go on the model card."""
        self._check_resumable(args[0] if args else kwargs.get("resume_from_checkpoint"))
        with writing(str(self.args.output_dir), only_failed_writes=True):
            output = super().train(*args, **kwargs)
        shared = self.args.world_size if self.accelerator.split_batches else 1
        settings = {
            "epochs": self.state.epoch,
            "batch_size": self.get_total_train_batch_size(self.args) // shared,
            "learning_rate": self.args.learning_rate,
            "head_learning_rate": self._head_rate,
            "transition_learning_rate": self._transition_rate,
            "seed": self.args.seed,
        }
        record(self._config, "settings", {k: native(value) for k, value in settings.items()})
        return output

    def _check_resumable(self, asked: Any) -> None:
        folder = Path(str(self.args.output_dir))
        checkpoint = get_last_checkpoint(folder) if asked is True and folder.is_dir() else asked
        if (
            isinstance(checkpoint, str | Path)
            and Path(checkpoint).is_dir()
            and (file := damaged_file(Path(checkpoint)))
        ):
            raise NerError(
                f"Cannot resume: {file} is damaged. Delete its folder to go on from the "
                "checkpoint before it, or leave out `resume_from_checkpoint` to start afresh."
            )

    def evaluate(self, eval_dataset: Any = None, *args: Any, **kwargs: Any) -> dict[str, float]:
        """As for `Trainer`. After training, entity scores on its own dev data go on the card."""
        metrics = super().evaluate(eval_dataset, *args, **kwargs)
        if eval_dataset is None and not self.is_in_train:
            record_trainer_scores(self._config, metrics)
        return metrics

    def create_model_card(self, *args: Any, **details: Any) -> None:
        """Write this library's card, with the `language`, `license` and tags that are given."""
        if self.is_world_process_zero():
            folder = Path(str(self.args.output_dir))
            extra = {name: details[key] for key, name in _CARD_DETAILS.items() if details.get(key)}
            write_card(folder, self._config, read_card(folder), self.hub_model_id, extra)

    def compute_loss(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """As for `Trainer`. The batches of `train` may have aims that are more than labels."""
        if (aims := inputs.pop(AIMS, None)) is None:
            return super().compute_loss(model, inputs, *args, **kwargs)
        count = kwargs.get("num_items_in_batch")
        loss, outputs = super().compute_loss(model, inputs, True, count)
        # Like the model's own loss, it is a mean over the labelled words of the whole step.
        if count is None:
            count = (inputs["labels"] != IGNORED).sum()
        elif self.args.average_tokens_across_devices:
            count = count / self.accelerator.num_processes
        change = _aims_for_labels(self.model, inputs, outputs.logits, aims)
        return loss + change / max(float(count), 1.0)

    def init_hf_repo(self, *args: Any, **kwargs: Any) -> None:
        """As for `Trainer`. For a model that stores training words, the default is private."""
        asked = self.args.hub_private_repo
        self.args.hub_private_repo = private_by_default(self._config, asked)
        try:
            super().init_hf_repo(*args, **kwargs)
        finally:
            self.args.hub_private_repo = asked

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        # Trainer pushes only the weights and the config, and `pipeline` needs the code as well.
        if self.is_world_process_zero() and self.args.hub_strategy != "end":
            _copy_missing_code(Path(checkpoint_folder), Path(str(self.args.output_dir)))
            self.create_model_card()
        super()._push_from_checkpoint(checkpoint_folder)

    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            model = self.model if model is None else model
            factory, settings = self.optimizer_cls_and_kwargs or self.get_optimizer_cls_and_kwargs(
                self.args, model
            )
            self.optimizer = factory(self._parameter_groups(model), **settings)
        return self.optimizer

    def _parameter_groups(self, model: torch.nn.Module) -> list[dict[str, Any]]:
        """The encoder's groups come first, since Trainer logs the rate of the first."""
        decayed = set(self.get_decay_parameter_names(model))
        groups: dict[tuple[float, float], list[torch.nn.Parameter]] = {}
        named = sorted(model.named_parameters(), key=lambda item: "encoder." not in item[0])
        for name, parameter in named:
            modules = set(name.split("."))
            rate, decay = self.args.learning_rate, self.args.weight_decay * (name in decayed)
            if "crf" in modules:
                rate, decay = self._transition_rate, 0.0
            elif modules & _HEAD_MODULES:
                rate = self._head_rate
            if parameter.requires_grad:
                groups.setdefault((rate, decay), []).append(parameter)
        return [
            {"params": parameters, "lr": rate, "weight_decay": decay}
            for (rate, decay), parameters in groups.items()
        ]

    def _get_eval_sampler(self, eval_dataset: Any) -> SequentialSampler | None:
        # Trainer has no public hook for this. Without the private one, only the order is lost.
        return SequentialSampler(eval_dataset) if isinstance(eval_dataset, Sized) else None


def _aims_for_labels(
    model: Any, inputs: Mapping[str, Any], logits: torch.Tensor, aims: Aims
) -> torch.Tensor:
    """How the summed loss changes when `aims` take the place of the outer chain's labels."""
    batch, whole = batch_of(model, inputs), head_of(model)
    head = Head(whole.tagset, whole.steps, whole.constrained)
    labels, emissions = batch.word_tags(inputs["labels"]), logits[batch.starts].float()
    tags = torch.where(labels == IGNORED, labels, labels % len(head.tagset))
    aimed = BatchLoss(tags, batch.words, aims.targets, head.tagset, aims.costs)
    stretch = 1.0 if aims.costs is None else STRETCH
    loss = aimed(_stretched(head, stretch), emissions * stretch)
    return loss - head.summed_loss(emissions, batch.words, tags)


def _stretched(head: Head, factor: float) -> Head:
    if head.steps is None:
        return head
    start, transitions, end = (scores * factor for scores in head.steps)
    return Head(head.tagset, (start, transitions, end), head.constrained)


def _copy_missing_code(checkpoint: Path, output: Path) -> None:
    """Files that are already there stay untouched, since an earlier push may be reading them."""

    def copy(source: str, target: str) -> None:
        if not (Path(target).is_file() and filecmp.cmp(source, target, shallow=False)):
            shutil.copyfile(source, target)

    ignore = shutil.ignore_patterns(*_LEFT_TO_TRAINER)
    shutil.copytree(checkpoint, output, ignore=ignore, copy_function=copy, dirs_exist_ok=True)


def _outer_metrics(tags: Sequence[str], prediction: Any) -> dict[str, float]:
    """Scores of the outer entities, since the logits of a nested model hold no others."""
    labels = np.asarray(prediction[1])
    outer = np.where(labels == IGNORED, labels, labels % len(tags))
    return make_compute_metrics(tags)((prediction[0], outer))


def _as_rate(name: str, rate: object) -> float:
    return 0.0 if native(rate) == 0 else as_positive(name, rate)


def _collator(processing_class: object) -> Any:
    if isinstance(processing_class, CrfNerProcessor):
        return processing_class.collate
    if isinstance(processing_class, PreTrainedTokenizerBase):
        return DataCollatorForTokenClassification(processing_class)
    return None


def _warn_of_frozen_transitions(model: Any) -> None:
    crf = [parameter for name, parameter in model.named_parameters() if "crf" in name.split(".")]
    if hasattr(model, "peft_config") and crf and not any(p.requires_grad for p in crf):
        warn('The adapter leaves the CRF frozen; add modules_to_save=["crf"] to its config.')


def _refuse_other_losses(args: TrainingArguments, compute_loss_func: object) -> None:
    for name, setting in (
        ("label_smoothing_factor", args.label_smoothing_factor),
        ("compute_loss_func", compute_loss_func),
    ):
        if setting:
            raise NerError(f"`{name}` would replace the model's own loss, CRF and all; remove it.")
