"""From labelled texts to a saved model in one call: the job behind `hierzs train`."""

import shutil
import warnings
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import EarlyStoppingCallback

from ..cards import record_results
from ..data.bundle import dataset_taxonomy, is_dataset, split_names
from ..files.atomic import check_writable
from ..fitting import fit
from ..matchers import Matcher
from ..matchers.runtime import fastest_dtype
from ..pipeline import ZeroShotHierarchicalPipeline
from ..scoring import probabilities
from ..taxonomy import Taxonomy
from .config import HierarchyConfig, RLHRConfig, option
from .evaluation import measure
from .flat import HierarchyTrainer
from .preparing import training_matcher
from .rlhr import RLHRTrainer
from .split import Row, gold_matrix, read_named
from .stage import StageTrainer, last_checkpoint

Texts = list[tuple[str, list[str]]]
VALIDATION_SHARE, MIN_VALIDATION, MAX_VALIDATION = 0.1, 5, 2000
FLAT_ONLY = ("learning_rate", "head_learning_rate", "num_train_epochs")


@dataclass
class RecipeOptions(HierarchyConfig, RLHRConfig):
    """The options of `train_model`: both stages' fields, and those that tell the stages apart."""

    method: str | None = option(None, "flat, or flat and then RLHR.", choices=("flat", "rlhr"))
    fit: bool | None = option(None, "After the flat method, run hf_hierzs.fit on the trained encoder.")
    rlhr_learning_rate: float | None = option(None, "learning_rate for the RLHR stage.")
    rlhr_head_learning_rate: float | None = option(None, "head_learning_rate for the RLHR stage.")
    rlhr_num_train_epochs: float | None = option(None, "num_train_epochs for the RLHR stage.")
    patience: int | None = option(None, "Stop after this many evaluations without gain, and keep the best model.")


def train_model(
    output: str,
    train: Any,
    validation: Any = None,
    *,
    model: Any = None,
    taxonomy: Taxonomy | None = None,
    unseen: Any = None,
    resume: bool = False,
    read_options: dict[str, Any] | None = None,
    **options: Any,
) -> dict[str, float] | None:
    """Train, tune and save a model, and return its validation metrics (None on all processes but the first).

    `options` are fields of `RecipeOptions`. Checkpoints go to `output/checkpoints`, where `resume` finds them; they
    are removed on success unless an option asked for them.
    """
    check_writable(output, folder=True)
    checkpoints = Path(output, "checkpoints")
    keep_checkpoints = "save_strategy" in options or "save_steps" in options
    options = _with_run_defaults(options, output)
    given = RecipeOptions(output_dir=output, **options)
    if not resume and any(checkpoints.glob("*/checkpoint-*")):
        raise FileExistsError(f"{checkpoints} holds an earlier run. Continue it with --resume, or delete that folder.")
    taxonomy = taxonomy or (dataset_taxonomy(train) if is_dataset(train) else None)
    if taxonomy is None and model is None:
        raise ValueError("Training needs labels. Give --taxonomy FILE, or a dataset or --model that brings its own.")
    matcher = training_matcher(model, given)
    if (taxonomy := taxonomy or matcher.taxonomy) is None:
        raise ValueError(f"The model {model} was saved without a taxonomy. Give --taxonomy FILE.")
    texts, held_out = _read_splits(train, validation, taxonomy, read_options or {}, given.seed)

    with_rlhr = (given.method or matcher.training_defaults.get("method", "flat")) == "rlhr"
    with_fit = given.fit if given.fit is not None else not with_rlhr and matcher.training_defaults.get("fit", False)
    if with_rlhr:
        if given.objective == "softmax" or given.fit:
            raise ValueError("RLHR trains sigmoid scores. Use --method flat with the softmax objective or with --fit.")
        options["objective"] = "sigmoid"
    shared = {"taxonomy": taxonomy, "unseen": unseen, "train_dataset": texts, "eval_dataset": held_out or None}
    for stage in [HierarchyTrainer, RLHRTrainer][: 1 + with_rlhr]:
        args = _stage_config(stage, options, checkpoints / stage.stage_name)
        callbacks = [EarlyStoppingCallback(given.patience)] if given.patience else []
        with warnings.catch_warnings():
            if stage is RLHRTrainer:  # the first stage has said what it left out
                warnings.filterwarnings("ignore", "Dropped|Left out")
            trainer = stage(matcher, args, **shared, callbacks=callbacks)
        trainer.train(last_checkpoint(args.output_dir) if resume else None)

    metrics: dict[str, float] = {}
    if held_out and not with_fit:
        metrics = trainer.tune_thresholds() if given.tune_thresholds else trainer.evaluate()
        metrics = {key.removeprefix("eval_"): value for key, value in metrics.items()}
    if not trainer.is_world_process_zero():
        return None
    if with_fit:
        trainer.model, metrics = _fitted(trainer)
    trainer.save_model(output)
    if not keep_checkpoints:
        shutil.rmtree(checkpoints, ignore_errors=True)
    if given.push_to_hub:
        trainer.push_to_hub()
    return metrics


def _with_run_defaults(options: dict[str, Any], output: str) -> dict[str, Any]:
    if options.get("resume_from_checkpoint") or "output_dir" in options:
        raise ValueError("Each stage has its own checkpoints. Use --output and --resume in place of Trainer's flags.")
    defaults: dict[str, Any] = {"save_total_limit": 1, "hub_model_id": Path(output).absolute().name}
    if not options.get("fp16"):
        defaults["bf16"] = (
            fastest_dtype(HierarchyConfig(use_cpu=options.get("use_cpu", False)).device) == torch.bfloat16
        )
    if options.get("patience"):
        strategy = options.get("eval_strategy", "epoch")
        defaults |= {"eval_strategy": strategy, "save_strategy": "best", "load_best_model_at_end": True}
    elif "save_steps" not in options:
        defaults["save_strategy"] = options.get("eval_strategy", "epoch").replace("no", "epoch")
        defaults["save_steps"] = options.get("eval_steps", 500)
    return defaults | options


def _stage_config(stage: type[StageTrainer], options: dict[str, Any], folder: Path) -> Any:
    if stage is RLHRTrainer:
        own = {name: options.get(f"rlhr_{name}") for name in FLAT_ONLY}
        slower = {name: options[name] / 10 for name in FLAT_ONLY[:2] if options.get(name) is not None}
        shared = {name: value for name, value in options.items() if name not in FLAT_ONLY}
        options = shared | slower | {name: value for name, value in own.items() if value is not None}
    names = {spec.name for spec in fields(stage.config_class)}
    known = {name: value for name, value in options.items() if name in names}
    # Tuning and pushing happen once, after the last stage.
    known |= {"output_dir": str(folder), "tune_thresholds": False, "push_to_hub": False}
    return stage.config_class(**known)


def _read_splits(
    train: Any, validation: Any, taxonomy: Taxonomy, read_options: dict[str, Any], seed: int
) -> tuple[Texts, Texts]:
    """Read both splits. Without validation data, a dataset's own split serves, else a random tenth of `train`."""

    def read(source: Any, split: str) -> Texts:
        examples = read_named(source, taxonomy, split, split=split, **read_options)
        return list(zip(examples.texts, examples.labels or [], strict=True))

    texts = read(train, "train")
    if validation is None and is_dataset(train) and "validation" in split_names(train):
        validation = train
    if validation is not None:
        return texts, read(validation, "validation")
    size = min(int(len(texts) * VALIDATION_SHARE), MAX_VALIDATION)
    if size < MIN_VALIDATION:
        warnings.warn(
            f"{len(texts)} rows are too few to spare any for tuning thresholds. Give --validation.", stacklevel=3
        )
        return texts, []
    aside = set(np.random.default_rng(seed).permutation(len(texts))[:size].tolist())
    return [row for i, row in enumerate(texts) if i not in aside], [texts[i] for i in sorted(aside)]


def _fitted(trainer: StageTrainer) -> tuple[Matcher, dict[str, float]]:
    """Fit the trained matcher on the rows that it was trained on, and measure the result."""
    taxonomy, rows = trainer.taxonomy, trainer.eval_dataset

    def named(rows: list[Row]) -> Texts:
        return [(row["text"], [taxonomy.ids[label] for label in row["labels"]]) for row in rows]

    classify = ZeroShotHierarchicalPipeline(model=trainer.model, taxonomy=taxonomy, device=trainer.args.device)
    matcher = fit(classify, train=named(trainer.train_dataset), validation=rows and named(rows)).model
    if not rows:
        return matcher, {}
    scores = probabilities(matcher, [row["text"] for row in rows], taxonomy)
    metrics = measure(scores, gold_matrix(rows, taxonomy), taxonomy, trainer.unseen, matcher.settings)
    record_results(matcher, metrics, num_texts=len(rows), tuned=True)
    return matcher, metrics
