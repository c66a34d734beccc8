"""The settings of the two training stages."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self

import torch
from accelerate.utils import parse_flag_from_env
from transformers import TrainingArguments

from ..settings import checked_arguments

# How `accelerate launch` turns on training with a sharded model.
SHARDING_VARIABLES = ("ACCELERATE_USE_FSDP", "ACCELERATE_USE_DEEPSPEED", "ACCELERATE_USE_MEGATRON_LM")


def option(default: Any, text: str, *, choices: tuple[str, ...] | None = None) -> Any:
    """A dataclass field that `HfArgumentParser` turns into a flag."""
    return field(default=default, metadata={"help": text} | ({"choices": choices} if choices else {}))


@dataclass
class StageConfig(TrainingArguments):
    """What both stages share. A field left at None takes the matcher's `training_defaults`, else `FALLBACKS`."""

    FALLBACKS: ClassVar[dict[str, Any]] = {
        "learning_rate": 3e-5,
        "num_train_epochs": 3.0,
        "per_device_train_batch_size": 8,
        "disable_dropout": False,
    }
    POSITIVE: ClassVar[tuple[str, ...]] = (
        "num_train_epochs",
        "per_device_train_batch_size",
        "per_device_eval_batch_size",
        "gradient_accumulation_steps",
        "train_max_length",
    )
    NOT_NEGATIVE: ClassVar[tuple[str, ...]] = ("learning_rate", "head_learning_rate", "frozen_layers", "seed")
    _VALID_DICT_FIELDS: ClassVar[list[str]] = [*TrainingArguments._VALID_DICT_FIELDS, "matcher_options"]

    architecture: str | None = option(None, "The kind of matcher to build from a model name, if not the model's own.")
    matcher_options: dict | str | None = field(default=None, metadata={"help": "Its options, as a dict or JSON."})
    hypothesis_template: str | None = option(None, "The sentence a label is put into; saved with the model.")
    learning_rate: float | None = option(None, "The peak learning rate.")
    head_learning_rate: float | None = option(None, "The peak learning rate of the matcher's head.")
    num_train_epochs: float | None = option(None, "Passes over the training texts.")
    per_device_train_batch_size: int | None = option(None, "Texts (not pairs) in one process's batch.")
    train_max_length: int | None = option(None, "Cut texts to this many tokens in training steps only.")
    frozen_layers: float | None = option(
        None, "Freeze the embeddings and this many of the lowest layers, or this share when below 1. 0 freezes nothing."
    )
    disable_dropout: bool | None = option(None, "Train without dropout, which is much faster on a CPU.")
    tune_thresholds: bool = option(True, "After training, tune the thresholds on the evaluation data.")

    warmup_steps: float = option(0.1, "Warm-up steps, or their share of all steps when below 1.")
    logging_steps: float = option(20, "Steps between logs, or their share of all steps when below 1.")
    restore_callback_states_from_checkpoint: bool = option(True, "Resume callbacks too, such as early stopping.")

    def __post_init__(self) -> None:
        # Transformers allows bf16 and several processes on a CPU only when told that it is on one.
        self.use_cpu: bool = self.use_cpu or not torch.accelerator.is_available()
        self.remove_unused_columns = False  # the trainers read `text` and `labels` themselves
        selects = self.load_best_model_at_end or self.save_strategy == "best"
        self.metric_for_best_model: str | None = self.metric_for_best_model or ("example_f1" if selects else None)
        self.greater_is_better: bool | None
        if self.greater_is_better is None and str(self.metric_for_best_model).endswith("error_rate"):
            self.greater_is_better = False
        self._check()
        super().__post_init__()

    def _check(self) -> None:
        checked_arguments({"hypothesis_template": self.hypothesis_template})
        if self.fsdp or self.deepspeed or any(map(parse_flag_from_env, SHARDING_VARIABLES)):
            raise ValueError(
                "Sharded training (FSDP, DeepSpeed, Megatron-LM) is not supported. Turn it off in the arguments and in "
                "the launcher's config, and use plain data-parallel training."
            )
        if self.max_steps == 0:
            raise ValueError("max_steps is 0, which would train nothing. Give a number above 0, or leave it out.")
        if self.label_smoothing_factor:
            raise ValueError("These losses have no label smoothing. Leave out label_smoothing_factor.")
        for spec in fields(self):
            value = getattr(self, spec.name)
            if value is None:
                continue
            choices = spec.metadata.get("choices")
            if choices and not hasattr(TrainingArguments, spec.name) and value not in choices:
                raise ValueError(f"{spec.name} is {value!r}. Choose one of {', '.join(choices)}.")
            if spec.name in self.POSITIVE and not 0 < value < math.inf:
                raise ValueError(f"{spec.name} is {value!r}. Give a number above 0.")
            if spec.name in self.NOT_NEGATIVE and not 0 <= value < math.inf:
                raise ValueError(f"{spec.name} is {value!r}. Give a number of 0 or more.")

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        """Return a copy whose unset fields are filled from a matcher's `training_defaults`."""
        filled = copy.copy(self)
        for name, value in self._defaults(defaults).items():
            if getattr(filled, name, False) is None:
                setattr(filled, name, value)
        filled._check()
        return filled

    def _defaults(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        return self.FALLBACKS | dict(defaults)


@dataclass
class HierarchyConfig(StageConfig):
    """Settings of `HierarchyTrainer`: `TrainingArguments`, and how pairs are drawn and scored."""

    FALLBACKS = StageConfig.FALLBACKS | {"objective": "sigmoid", "negatives": "uniform", "num_negatives": 10}
    POSITIVE = (*StageConfig.POSITIVE, "num_negatives", "hard_negative_pool", "softmax_temperature")

    objective: str | None = option(
        None,
        "sigmoid: binary cross-entropy on each pair. softmax: the labels drawn for a step compete for each text.",
        choices=("sigmoid", "softmax"),
    )
    negatives: str | None = option(
        None,
        "uniform over the seen labels; half of them siblings of gold labels; half of them hard; or all seen labels.",
        choices=("uniform", "siblings", "hard", "all"),
    )
    num_negatives: int | None = option(None, "Wrong labels drawn for each text.")
    hard_negative_pool: int = option(64, "Hard negatives are the best scored of this many random wrong labels.")
    softmax_temperature: float = option(1.0, "The softmax objective divides the logits by this.")

    def _defaults(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        # A matcher keeps what suits one objective only under that objective's name.
        usual = super()._defaults(defaults)
        return usual | usual.get(self.objective or usual["objective"], {})


@dataclass
class RLHRConfig(StageConfig):
    """Settings of `RLHRTrainer`: `TrainingArguments`, and equations 5 to 9 of Liu et al. (2021).

    Unset learning rates are a tenth of the flat stage's, as in the paper, and the run lasts one epoch. A matcher
    says otherwise under the key `"rlhr"` of its `training_defaults`.
    """

    POSITIVE = (*StageConfig.POSITIVE, "num_paths", "reward_scale", "num_rollouts")
    NOT_NEGATIVE = (*StageConfig.NOT_NEGATIVE, "drift_penalty")

    num_paths: int = option(5, "The beam: at most this many paths of a text go on at each level (the paper's M).")
    reward_scale: float = option(5.0, "The reward of a right path (the paper's lambda); a wrong one gets -1.")
    baseline: str = option(
        "none",
        "What is subtracted from each reward: the last epoch's mean, or that of the text's other rollouts.",
        choices=("none", "last-epoch", "leave-one-out"),
    )
    sampling: str = option(
        "coins", "coins: one for each child. draw: one among the children and 'stop'.", choices=("coins", "draw")
    )
    reward: str = option(
        "path", "path: equation 6, for each path. f1: the F1 of all the labels of a rollout.", choices=("path", "f1")
    )
    num_rollouts: int | None = option(None, "Rollouts of each text in a step: 1, or 8 with leave-one-out.")
    drift_penalty: float = option(0.0, "The weight of the KL divergence from the scores that the stage started with.")

    def _check(self) -> None:
        super()._check()
        if self.baseline == "leave-one-out" and self.num_rollouts == 1:
            raise ValueError("The leave-one-out baseline needs other rollouts. Give num_rollouts of 2 or more.")
        if self.reward == "f1" and (self.baseline != "leave-one-out" or self.sampling != "coins"):
            raise ValueError(
                "The reward f1 compares the label sets that coins give for one text. Give it the baseline "
                "leave-one-out and the sampling coins."
            )

    def _defaults(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        flat = super()._defaults(defaults) | defaults.get("sigmoid", {})
        slower = {name: flat[name] / 10 for name in ("learning_rate", "head_learning_rate") if flat.get(name)}
        own = {"num_train_epochs": 1.0, "num_rollouts": 8 if self.baseline == "leave-one-out" else 1}
        return flat | slower | own | flat.get("rlhr", {})
