"""Improving a pipeline from whatever data there is, with its encoder frozen."""

import copy
import warnings
from dataclasses import replace
from typing import Any

import torch

from ..data.choosers import chooser_name
from ..data.columns import Names
from ..data.examples import read_examples
from ..files.atomic import StrPath
from ..files.progress import slow_step
from ..models import Matcher, Settings
from ..models.card import record_stage
from ..models.embedding import EmbeddingMatcher
from ..pipeline import ZeroShotHierarchicalPipeline
from ..plan import UNSAVED_ARGUMENTS, Plan
from .learning import Learner, Progress
from .picking import Pile
from .rows import Labeled, evenly_spaced, read_labeled, read_unlabeled, without_repeats
from .teaching import check_teaching, teach
from .validation import tuned_settings

# Calibration holds a score for each of its texts and each label.
MAX_CALIBRATION_SCORES = 10_000_000
MAX_UNREADABLE_SHARE = 0.1


def fit(
    classify: ZeroShotHierarchicalPipeline,
    train: Any = None,
    validation: Any = None,
    unlabeled: Any = None,
    target_precision: float | None = None,
    *,
    text_column: Names = None,
    label_column: Names = None,
    skip_unknown: bool = False,
    teacher: Any = None,
    budget: int | None = None,
    save_answers: StrPath | None = None,
) -> ZeroShotHierarchicalPipeline:
    """Return an improved copy of a pipeline that has a taxonomy. The encoder stays frozen and `classify` unchanged.

    Data may be a file, a dataset, a DataFrame, a dict of columns, or a list of dicts, of (text, labels) or of texts.

    Args:
        train: Examples, with `text` and `labels`; any number will do. Labels that have none stay reachable. An empty
            list of labels teaches "no label", and a row whose label is blank is left out.
        validation: Other examples, on which scores are calibrated and thresholds chosen.
        unlabeled: Texts like those to be classified. At most 50,000 are used, spread over all.
        target_precision: Answer only as deep as this share of the paths is right on `validation`. Results then carry
            `needs_review`, which is true for the texts that get no answer.
        text_column: The column, or columns to join, that hold the texts, if they are not found unaided.
        label_column: The column that holds the labels, or one for each level.
        skip_unknown: Leave out the rows that have a label which is not in the taxonomy.
        teacher: An `LLM`, or a function `(text, suggestions) -> labels`, that labels texts picked from `unlabeled`.
        budget: The most texts that the teacher is asked about.
        save_answers: A file for the teacher's answers, which `train` reads back. It is written after each round.
    """
    if not isinstance(classify, ZeroShotHierarchicalPipeline):
        raise TypeError(f"fit takes a zero-shot-hierarchical-classification pipeline, not a {type(classify).__name__}.")
    check_teaching(teacher, budget, unlabeled, save_answers, train)
    if train is None and validation is None and unlabeled is None:
        raise ValueError("There is nothing to fit on. Give train, validation or unlabeled.")
    check_target(target_precision, validation)
    plan = classify._plan({})
    if (taxonomy := plan.taxonomy) is None:
        raise ValueError("fit needs the pipeline's taxonomy. Pass taxonomy=... to pipeline(...).")
    if unlabeled is not None and not isinstance(classify.model, EmbeddingMatcher):
        raise ValueError(
            f"A model of the architecture {classify.model.kind!r} cannot learn from unlabelled texts. Leave them out, "
            "or fit an embedding model and give it this one as its reranker."
        )
    options = {"text_columns": text_column, "label_column": label_column, "skip_unknown": skip_unknown}
    examples = read_labeled(train, taxonomy, plan.settings, "train", **options)
    checks = read_labeled(validation, taxonomy, plan.settings, "validation", **options)
    if teacher is not None:  # it is shown the texts as they were given, and a stream can be read only once
        unlabeled = read_examples(unlabeled, split="train", labeled=False, text_columns=text_column)
    pile = read_unlabeled(unlabeled, plan.settings, text_columns=text_column)
    if isinstance(classify.model, EmbeddingMatcher):
        examples = without_repeats(examples, taxonomy)
    else:
        # Other kinds learn nothing with their weights frozen, so their examples can serve to calibrate.
        examples, checks = Labeled(), checks or examples
    if checks and not any(checks.ends):
        raise ValueError("No row to calibrate on has a label. Give some rows that do.")
    checks = checks.select(evenly_spaced(len(checks), max(1, MAX_CALIBRATION_SCORES // len(taxonomy))))
    if classify.model.settings.target_precision is not None and not checks:
        warnings.warn("The target precision no longer holds, and is dropped. Fit again with validation.", stacklevel=2)
    if teacher is None or budget is None:
        return _fitted(classify, examples, pile, checks, target_precision)

    texts = Pile(unlabeled.texts)
    student = texts.remembering(classify)

    def refit(answers: Labeled) -> ZeroShotHierarchicalPipeline:
        """The rounds only need to know what is still unsure, so they skip the unlabelled texts and calibration."""
        return _fitted(student, examples + answers, [], Labeled(), None) if examples or answers else student

    answers = teach(refit, texts, teacher, budget, examples.texts, checks.texts, save_answers)
    if getattr(teacher, "dry_run", False):
        return classify
    return _fitted(student, examples + answers, pile, checks, target_precision, chooser_name(teacher))


def _fitted(
    classify: ZeroShotHierarchicalPipeline,
    examples: Labeled,
    pile: list[str],
    checks: Labeled,
    target_precision: float | None,
    teacher: str | None = None,
) -> ZeroShotHierarchicalPipeline:
    plan = classify._plan({})
    bar = slow_step("Fitting", "texts", total=len(pile) + len(examples) + len(checks))
    # The fitted weights must be float32 and trainable, whatever mode the caller is in.
    with bar, torch.inference_mode(False), torch.no_grad(), torch.autocast(classify.device.type, enabled=False):
        matcher, settings = _learned(classify.model, plan, examples, pile, checks, bar.update)
        if checks:
            _warn_of_dropped_threshold(plan.settings, classify.model.settings)
            settings = tuned_settings(matcher, replace(plan, settings=settings), checks, target_precision, bar.update)
    matcher.settings, matcher.taxonomy, matcher.reranker = settings, plan.taxonomy, plan.reranker
    if examples.num_model_labeled:
        stage = {"stage": "fit", "rows": len(examples), "model-labelled rows": examples.num_model_labeled}
        record_stage(matcher.config, stage | ({"teacher": teacher} if teacher else {}))
    return classify._with_model(matcher, UNSAVED_ARGUMENTS)


def check_target(target_precision: float | None, validation: Any) -> None:
    if target_precision is not None and not 0 < target_precision < 1:
        raise ValueError(f"target_precision must lie between 0 and 1, as 0.9 does, not {target_precision!r}.")
    if target_precision is not None and validation is None:
        raise ValueError("A target precision is measured on validation data. Give validation as well.")


def _learned(
    model: Matcher, plan: Plan, examples: Labeled, pile: list[str], checks: Labeled, progress: Progress
) -> tuple[Matcher, Settings]:
    """Return a copy of `model` that has learned from the texts, and settings without what was tuned for the old one."""
    settings = plan.settings
    view = model.viewed_with(settings, None, None)
    if not (isinstance(view, EmbeddingMatcher) and plan.taxonomy and (examples or pile)):
        return copy.deepcopy(view), settings
    learner = Learner(view, plan.taxonomy, settings, plan.runtime, progress)
    if pile:
        learner.learn_unlabeled(pile)
    if examples:
        learner.learn_examples(examples)
        learner.weigh_unseen_labels(checks)
    # What the encoder cannot read may still be told apart by its spelling.
    learns_unreadable = sum(model.tokens.unreadable(examples.texts)) > MAX_UNREADABLE_SHARE * len(examples)
    return learner.fitted(), settings.updated(
        link=learner.link(),
        threshold=None if settings.threshold == model.settings.threshold else settings.threshold,
        target_precision=None,
        rename=(),
        rejects_unreadable=settings.rejects_unreadable and not learns_unreadable,
    )


def _warn_of_dropped_threshold(settings: Settings, saved: Settings) -> None:
    if isinstance(settings.threshold, float) and settings.threshold != saved.threshold:
        warnings.warn(
            f"Calibration changes the scores, so the threshold {settings.threshold} is dropped. To keep it, give it to "
            "the fitted model.",
            stacklevel=3,
        )
