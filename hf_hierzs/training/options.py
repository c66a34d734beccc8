"""The options of `train_model`, and the settings of each stage that follow from them and from the data."""

import inspect
import math
import os
import statistics
import warnings
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import torch

from ..encoders.runtime import fastest_dtype
from ..fitting import check_target
from ..models import Matcher
from ..text.words import words
from .config import HierarchyConfig, RLHRConfig, StageConfig, option
from .rlhr import RLHRTrainer
from .stage import StageTrainer

SAVE_SHARE = 0.1  # of a stage's steps, between checkpoints
FLAT_ONLY = ("learning_rate", "head_learning_rate", "num_train_epochs")
# With up to this many rows each one counts and a run is short, so a trial is followed by a run on all of them.
FEW_ROWS = 2000
LONG_TEXT_WORDS = 100
MAX_EPOCHS = 5


@dataclass
class RecipeOptions(HierarchyConfig, RLHRConfig):
    """The options of `train_model`: both stages' fields, and those that tell the stages apart."""

    POSITIVE = (*HierarchyConfig.POSITIVE, *RLHRConfig.POSITIVE, "rlhr_num_train_epochs", "patience")
    NOT_NEGATIVE = (*RLHRConfig.NOT_NEGATIVE, "rlhr_learning_rate", "rlhr_head_learning_rate", "validation_share")

    method: str | None = option(None, "flat, or flat and then RLHR.", choices=("flat", "rlhr"))
    fit: bool | None = option(None, "After the flat method, run hf_hierzs.fit on the trained encoder.")
    rlhr_learning_rate: float | None = option(None, "learning_rate for the RLHR stage.")
    rlhr_head_learning_rate: float | None = option(None, "head_learning_rate for the RLHR stage.")
    rlhr_num_train_epochs: float | None = option(None, "num_train_epochs for the RLHR stage.")
    patience: int | None = option(None, "Stop after this many evaluations without gain, and keep the best model.")
    validation_share: float | None = option(None, "Without validation data, hold out this share of the rows.")
    compare: bool = option(True, "Compare with hf_hierzs.fit alone on the held-out rows. Its model may then be saved.")
    new_labels: bool | None = option(None, "Whether texts are expected for the labels that have none in the data.")
    kept_share: float = option(0.5, "Before fit, keep this share of the change that training made to the weights.")
    target_precision: float | None = option(None, "Answer only where this precision holds on held-out rows.")
    confidence: float = option(0.95, "How sure a precision must be.")

    def _check(self) -> None:
        super()._check()
        check_target(self.target_precision, self.confidence, has_labels=True)
        if (self.validation_share or 0) >= 1:
            raise ValueError(f"validation_share is {self.validation_share}. Give a number below 1, such as 0.1.")
        if not 0 < self.kept_share <= 1:
            raise ValueError(f"kept_share is {self.kept_share}. Give a number above 0, and 1 at most.")


def with_run_defaults(options: dict[str, Any], output: str) -> dict[str, Any]:
    """Add the settings for checkpoints and uploads that `options` leave open."""
    if options.get("resume_from_checkpoint") or "output_dir" in options:
        raise ValueError("Each stage has its own checkpoints. Use --output and --resume in place of Trainer's flags.")
    defaults: dict[str, Any] = {"save_total_limit": 1, "hub_model_id": Path(output).resolve().name}
    evaluating = options.get("eval_strategy", "epoch" if options.get("patience") else "no")
    if options.get("patience"):
        if evaluating == "no":
            raise ValueError("--patience counts evaluations. Leave out --eval-strategy no.")
        defaults |= {"eval_strategy": evaluating, "save_strategy": "best", "load_best_model_at_end": True}
    elif evaluating != "no" and "save_steps" not in options:
        steps = options.get("eval_steps") or options.get("logging_steps", RecipeOptions.logging_steps)
        defaults |= {"save_strategy": evaluating, "save_steps": steps}  # whichever turns out best has been saved
    else:
        defaults["save_steps"] = SAVE_SHARE  # most runs last one epoch, so saving by epochs would leave none to resume
    return defaults | options


def precision_defaults(given: RecipeOptions) -> dict[str, Any]:
    """Train in bf16 where the hardware computes in it, unless the options or `accelerate launch` have chosen."""
    if given.fp16 or "ACCELERATE_MIXED_PRECISION" in os.environ:
        return {}
    return {"bf16": fastest_dtype(given.device) == torch.bfloat16}


def choose_methods(given: RecipeOptions, options: dict[str, Any], matcher: Matcher) -> None:
    """Fill in `method` and `fit`, and the objective that RLHR needs. Only an embedding model can learn from `fit`."""
    given.method = given.method or matcher.training_defaults.get("method", "flat")
    if given.method == "rlhr" and (given.objective == "softmax" or given.fit):
        raise ValueError("RLHR trains sigmoid scores. Use --method flat with the softmax objective or with --fit.")
    given.fit = given.method == "flat" and matcher.can_learn and given.fit is not False
    if given.method == "rlhr":
        options["objective"] = "sigmoid"
    elif idle := [name for name in options if name.startswith("rlhr_") or name in inspect.get_annotations(RLHRConfig)]:
        flags = ", ".join("--" + name.replace("_", "-") for name in idle)
        warnings.warn(f"The method is flat, which ignores {flags}. Give --method rlhr.", stacklevel=3)


def data_defaults(texts: list[str]) -> dict[str, Any]:
    """Return the settings under which an embedding model's softmax stage prepares it best for `fit`.

    Fewer rows need more passes to give enough steps. The head stays as it is: it would only learn to undo the
    temperature, and `fit` and calibration set the scale afterwards.
    """
    epochs = min(max(round(100 / math.sqrt(len(texts))), 1), MAX_EPOCHS)
    # With few rows all layers learn, but not the embeddings; with more the upper half does, in two thirds of the time.
    frozen_layers, learning_rate = (0.01, 1e-4) if len(texts) <= FEW_ROWS else (0.5, 2e-4)
    defaults = {
        "num_train_epochs": float(epochs),
        "frozen_layers": frozen_layers,
        "learning_rate": learning_rate,
        "head_learning_rate": 0.0,
        "softmax_temperature": 2.0,
        "train_max_length": 64,
    }
    if statistics.median(len(words(text)) for text in texts[:FEW_ROWS]) > LONG_TEXT_WORDS:
        # An encoder that is trained hard on the openings of long texts gets worse at reading them whole.
        defaults |= {"num_train_epochs": 1.0, "frozen_layers": 0.5, "learning_rate": 1e-4, "train_max_length": 128}
    return defaults


def stage_config(stage: type[StageTrainer], options: dict[str, Any], folder: str) -> StageConfig:
    if stage is RLHRTrainer:
        own = {name: options.get(f"rlhr_{name}") for name in FLAT_ONLY}
        slower = {name: options[name] / 10 for name in FLAT_ONLY[:2] if options.get(name) is not None}
        shared = {name: value for name, value in options.items() if name not in FLAT_ONLY}
        options = shared | slower | {name: value for name, value in own.items() if value is not None}
    names = {spec.name for spec in fields(stage.config_class)}
    known = {name: value for name, value in options.items() if name in names}
    # Tuning and pushing happen once, after the last stage.
    known |= {"output_dir": folder, "tune_thresholds": False, "push_to_hub": False}
    return stage.config_class(**known)
