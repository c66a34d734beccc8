"""From labelled texts to a saved model in one call: the job behind `hierzs train`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import create_repo

from ..data.bundle import dataset_taxonomy, dataset_unseen, hub_errors, is_dataset, split_names
from ..models.saving import check_free
from ..taxonomy import Taxonomy
from .checkpoints import last_checkpoint, remove_checkpoints, remove_if_empty
from .holdout import Texts
from .job import CHOSEN_SETTINGS, STAGE_FOLDERS, Job
from .options import RecipeOptions, methods, precision_defaults, with_run_defaults
from .preparing import training_matcher
from .split import SET_NAMES, answered, read_split, unseen_mask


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
    report: Callable[[str], object] = print,
    **options: Any,
) -> dict[str, float] | None:
    """Train, tune and save a model, and return its validation metrics (None on all processes but the first).

    `taxonomy` and `unseen` default to those that a dataset brings, and `options` are fields of `RecipeOptions`.
    Checkpoints go to `output/checkpoints`, where `resume` finds them; they are removed on success unless an option
    asked for them. `report` is told how long the run will take.
    """
    taxonomy = taxonomy or (dataset_taxonomy(train) if is_dataset(train) else None)
    check_free(output, taxonomy)
    checkpoints = Path(output, "checkpoints")
    keep_checkpoints = options.get("save_strategy", "no") != "no" or "save_steps" in options
    options = with_run_defaults(options, output)
    given = RecipeOptions(output_dir=output, **options)
    options = precision_defaults(given) | options
    has_begun = any(last_checkpoint(str(checkpoints / name)) for name in STAGE_FOLDERS)
    if has_begun and not resume:
        raise FileExistsError(f"{checkpoints} holds an earlier run. Continue it with --resume, or delete that folder.")
    if taxonomy is None and model is None:
        raise ValueError("Training needs labels. Give --taxonomy FILE, or a dataset or --model that brings its own.")
    matcher = training_matcher(model, given)
    if (taxonomy := taxonomy or matcher.taxonomy) is None:
        raise ValueError(f"The model {model} was saved without a taxonomy. Give --taxonomy FILE.")
    with_rlhr, with_fit = methods(given, options, matcher)
    if with_rlhr:
        options["objective"] = "sigmoid"
    if unseen is None and is_dataset(train):
        unseen = dataset_unseen(train)
    if validation is None and is_dataset(train) and "validation" in split_names(train):
        validation = train
    rows, num_model_labeled = _read(train, taxonomy, "train", read_options or {})
    checks = None if validation is None else _read(validation, taxonomy, "validation", read_options or {})[0]

    is_earlier_run = has_begun and not (checkpoints / CHOSEN_SETTINGS).exists()
    held_out = unseen_mask(unseen, taxonomy)
    job = Job(
        matcher, taxonomy, held_out, given, options, checkpoints, with_rlhr, with_fit, num_model_labeled, is_earlier_run
    )
    job.plan(rows, checks)
    if given.push_to_hub and given.process_index == 0:
        with hub_errors(f"create {given.hub_model_id} on the Hub"):  # now, rather than after hours of training
            create_repo(given.hub_model_id, token=given.hub_token, private=given.hub_private_repo, exist_ok=True)
    finished = job.run(report)
    if finished is None:
        return None
    trainer, metrics = finished
    trainer.save_model(output)
    if not keep_checkpoints:
        for name in STAGE_FOLDERS:
            remove_checkpoints(str(checkpoints / name))
        (checkpoints / CHOSEN_SETTINGS).unlink(missing_ok=True)
    remove_if_empty(*(checkpoints / name for name in STAGE_FOLDERS), checkpoints)
    if given.push_to_hub:
        with hub_errors(f"upload the model, which is saved in {output}"):
            trainer.push_to_hub()
    return metrics


def _read(source: Any, taxonomy: Taxonomy, split: str, options: dict[str, Any]) -> tuple[Texts, int]:
    """Return the rows that have an answer, and how many of them a model labelled."""
    examples = read_split(source, taxonomy, split, **options)
    # Blank texts keep their places among the training rows, where a trainer counts them.
    rows = [(text, labels) for _, text, labels in answered(examples, split) if split == "train" or text.strip()]
    if not rows:
        raise ValueError(f"The {SET_NAMES[split]} set is empty. Give it at least one text with its labels.")
    return rows, examples.num_model_labeled
