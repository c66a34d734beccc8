"""From labelled texts to a saved model in one call: the job behind `hierzs train`."""

import inspect
import warnings
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import create_repo
from transformers import EarlyStoppingCallback

from ..data.bundle import dataset_taxonomy, dataset_unseen, hub_errors, is_dataset, split_names
from ..fitting import fit
from ..models import Matcher
from ..models.card import record_results, record_stage
from ..models.encoders.runtime import fastest_dtype
from ..models.saving import check_free
from ..pipeline import ZeroShotHierarchicalPipeline
from ..scoring import probabilities
from ..taxonomy import Taxonomy
from .checkpoints import last_checkpoint, remove_checkpoints, remove_if_empty
from .config import HierarchyConfig, RLHRConfig, option
from .evaluation import measure
from .flat import HierarchyTrainer
from .preparing import training_matcher
from .rlhr import RLHRTrainer
from .split import Example, gold_matrix, read_split
from .stage import StageTrainer

Texts = list[tuple[str, list[str]]]
VALIDATION_SHARE, MIN_VALIDATION, MAX_VALIDATION = 0.1, 5, 2000
SAVE_SHARE = 0.1  # of a stage's steps, between checkpoints
FLAT_ONLY = ("learning_rate", "head_learning_rate", "num_train_epochs")


@dataclass
class RecipeOptions(HierarchyConfig, RLHRConfig):
    """The options of `train_model`: both stages' fields, and those that tell the stages apart."""

    POSITIVE = (*HierarchyConfig.POSITIVE, *RLHRConfig.POSITIVE, "rlhr_num_train_epochs", "patience")
    NOT_NEGATIVE = (*RLHRConfig.NOT_NEGATIVE, "rlhr_learning_rate", "rlhr_head_learning_rate")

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

    `taxonomy` and `unseen` default to those that a dataset brings, and `options` are fields of `RecipeOptions`.
    Checkpoints go to `output/checkpoints`, where `resume` finds them; they are removed on success unless an option
    asked for them.
    """
    taxonomy = taxonomy or (dataset_taxonomy(train) if is_dataset(train) else None)
    check_free(output, taxonomy)
    checkpoints = Path(output, "checkpoints")
    folders = {stage: str(checkpoints / stage.stage_name) for stage in (HierarchyTrainer, RLHRTrainer)}
    keep_checkpoints = "save_strategy" in options or "save_steps" in options
    options = _with_run_defaults(options, output)
    given = RecipeOptions(output_dir=output, **options)
    if not given.fp16:
        options.setdefault("bf16", fastest_dtype(given.device) == torch.bfloat16)
    if not resume and any(map(last_checkpoint, folders.values())):
        raise FileExistsError(f"{checkpoints} holds an earlier run. Continue it with --resume, or delete that folder.")
    if taxonomy is None and model is None:
        raise ValueError("Training needs labels. Give --taxonomy FILE, or a dataset or --model that brings its own.")
    matcher = training_matcher(model, given)
    if (taxonomy := taxonomy or matcher.taxonomy) is None:
        raise ValueError(f"The model {model} was saved without a taxonomy. Give --taxonomy FILE.")
    with_rlhr, with_fit = _methods(given, options, matcher)
    if with_rlhr:
        options["objective"] = "sigmoid"
    if unseen is None and is_dataset(train):
        unseen = dataset_unseen(train)
    texts, held_out = _read_splits(train, validation, taxonomy, read_options or {}, given.seed)
    if not held_out and given.eval_strategy != "no":
        raise ValueError("--patience and --eval-strategy need validation data. Give --validation.")
    if given.push_to_hub and given.process_index == 0:
        with hub_errors(f"create {given.hub_model_id} on the Hub"):  # now, rather than after hours of training
            create_repo(given.hub_model_id, token=given.hub_token, private=given.hub_private_repo, exist_ok=True)

    shared = {"taxonomy": taxonomy, "unseen": unseen, "train_dataset": texts, "eval_dataset": held_out or None}
    for stage in list(folders)[: 1 + with_rlhr]:
        callbacks = [EarlyStoppingCallback(given.patience)] if given.patience else []
        with warnings.catch_warnings():
            if stage is RLHRTrainer:  # the first stage has said what it left out
                warnings.filterwarnings("ignore", "Dropped|Left out")
            trainer = stage(matcher, _stage_config(stage, options, folders[stage]), **shared, callbacks=callbacks)
        trainer.train(last_checkpoint(folders[stage]) if resume else None)

    metrics: dict[str, float] = {}
    if held_out and not with_fit:
        metrics = trainer.tune_thresholds() if given.tune_thresholds else trainer.evaluate()
        metrics = {key.removeprefix("eval_"): value for key, value in metrics.items()}
    trainer.accelerator.wait_for_everyone()  # others may still be reading the best checkpoint
    if not trainer.is_world_process_zero():
        return None
    if with_fit:
        trainer.model, metrics = _fitted(trainer, given.tune_thresholds)
    trainer.save_model(output)
    if not keep_checkpoints:
        for folder in folders.values():
            remove_checkpoints(folder)
    remove_if_empty(*folders.values(), checkpoints)
    if given.push_to_hub:
        with hub_errors(f"upload the model, which is saved in {output}"):
            trainer.push_to_hub()
    return metrics


def _with_run_defaults(options: dict[str, Any], output: str) -> dict[str, Any]:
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


def _methods(given: RecipeOptions, options: dict[str, Any], matcher: Matcher) -> tuple[bool, bool]:
    """Say whether RLHR follows the flat stage, and whether `fit` does."""
    if (given.method or matcher.training_defaults.get("method", "flat")) == "rlhr":
        if given.objective == "softmax" or given.fit:
            raise ValueError("RLHR trains sigmoid scores. Use --method flat with the softmax objective or with --fit.")
        return True, False
    if idle := [name for name in options if name.startswith("rlhr_") or name in inspect.get_annotations(RLHRConfig)]:
        flags = ", ".join("--" + name.replace("_", "-") for name in idle)
        warnings.warn(f"The method is flat, which ignores {flags}. Give --method rlhr.", stacklevel=3)
    return False, matcher.training_defaults.get("fit", False) if given.fit is None else given.fit


def _stage_config(stage: type[StageTrainer], options: dict[str, Any], folder: str) -> Any:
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


def _read_splits(
    train: Any, validation: Any, taxonomy: Taxonomy, read_options: dict[str, Any], seed: int
) -> tuple[Texts, Texts]:
    """Read both splits. Without validation data, a dataset's own split serves, else a random tenth of `train`."""

    def read(source: Any, split: str) -> Texts:
        examples = read_split(source, taxonomy, split, **read_options)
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


def _fitted(trainer: StageTrainer, with_thresholds: bool) -> tuple[Matcher, dict[str, float]]:
    """Fit the trained matcher on the rows that it was trained on, and measure the result."""
    taxonomy, rows = trainer.taxonomy, trainer.eval_dataset

    def named(rows: list[Example]) -> Texts:
        return [(row["text"], [taxonomy.ids[label] for label in row["labels"]]) for row in rows]

    classify = ZeroShotHierarchicalPipeline(model=trainer.model, taxonomy=taxonomy, device=trainer.args.device)
    matcher = fit(classify, train=named(trainer.train_dataset), validation=rows and named(rows)).model
    record_stage(matcher.config, {"stage": "fit", "texts": len(trainer.train_dataset)})
    if not with_thresholds:
        matcher.update(threshold=None, rollback_thresholds=None)
    if not rows:
        return matcher, {}
    scores = probabilities(matcher, [row["text"] for row in rows], taxonomy)
    metrics = measure(scores, gold_matrix(rows, taxonomy), taxonomy, trainer.unseen, matcher.settings)
    record_results(matcher.saved_form(), metrics, num_texts=len(rows), tuned=True)
    return matcher, metrics
