"""The `Trainer` for CRF models."""

from collections.abc import Sized
from typing import Any

import torch
from torch.utils.data import SequentialSampler
from transformers import (
    DataCollatorForTokenClassification,
    PreTrainedTokenizerBase,
    Trainer,
    TrainingArguments,
)

from ..core.config import tagset_of
from ..core.errors import NerError
from ..core.processor import CrfNerProcessor
from ..scoring.predictions import make_compute_metrics

_HEAD_MODULES = {"classifier", "word_features", "tag_bias"}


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
        self._head_rate, self._transition_rate = head_learning_rate, transition_learning_rate
        if len(args) < 3 and kwargs.get("data_collator") is None:
            kwargs["data_collator"] = _collator(kwargs.get("processing_class"))
        super().__init__(*args, **kwargs)
        _refuse_other_losses(self.args, self.compute_loss_func)
        if self.compute_metrics is None:
            model: Any = self.model
            self.compute_metrics = make_compute_metrics(tagset_of(model.config).labels)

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
        return SequentialSampler(eval_dataset) if isinstance(eval_dataset, Sized) else None


def _collator(processing_class: object) -> Any:
    if isinstance(processing_class, CrfNerProcessor):
        return processing_class.collate
    if isinstance(processing_class, PreTrainedTokenizerBase):
        return DataCollatorForTokenClassification(processing_class)
    return None


def _refuse_other_losses(args: TrainingArguments, compute_loss_func: object) -> None:
    for name, setting in (
        ("label_smoothing_factor", args.label_smoothing_factor),
        ("compute_loss_func", compute_loss_func),
    ):
        if setting:
            raise NerError(f"`{name}` would replace the model's own loss, CRF and all; remove it.")
