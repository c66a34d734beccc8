"""Improving a pipeline from whatever data there is, with its encoder frozen."""

import copy
import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ..data.examples import read_examples
from ..data.texts import input_text
from ..models import Link, Matcher, Settings
from ..models.saved_settings import UNREACHABLE_THRESHOLD
from ..pipeline import ZeroShotHierarchicalPipeline
from ..plan import UNSAVED_ARGUMENTS, Plan
from ..scoring import route
from ..scoring.decoding import decode
from ..scoring.link import best_of_topics, noise_level
from ..taxonomy import Taxonomy
from .calibration import calibrate, example_f1, precision_threshold, tune_thresholds
from .learning import FitData, Labeled, learn, path_ends

MAX_UNLABELED = 50_000
FEWEST_FOR_THRESHOLDS = 30
RERANKER_WEIGHTS = (0.15, 0.0, 0.3, 0.5, 0.75, 1.0)
# A model is surer of its own examples than of new texts.
SCALE_AFTER_EXAMPLES = 0.8


def fit(
    classify: ZeroShotHierarchicalPipeline,
    train: Any = None,
    validation: Any = None,
    unlabeled: Any = None,
    target_precision: float | None = None,
) -> ZeroShotHierarchicalPipeline:
    """Return an improved copy of a pipeline that has a taxonomy. The encoder stays frozen and `classify` unchanged.

    Data may be a file, a dataset, a DataFrame, a dict of columns, or a list of dicts, of (text, labels) or of texts.

    Args:
        train: Examples, with `text` and `labels`; any number will do. Labels that have none stay reachable.
        validation: Other examples, on which scores are calibrated and thresholds chosen.
        unlabeled: Texts like those to be classified. At most 50,000 are used, spread over all.
        target_precision: Answer only as deep as this share of the paths is right on `validation`. Results then carry
            `needs_review`, which is true for the texts that get no answer.
    """
    if not isinstance(classify, ZeroShotHierarchicalPipeline):
        raise TypeError(f"fit takes a zero-shot-hierarchical-classification pipeline, not a {type(classify).__name__}.")
    if train is None and validation is None and unlabeled is None:
        raise ValueError("There is nothing to fit on. Give train, validation or unlabeled.")
    check_target(target_precision, validation)
    plan = classify._plan({})
    if (taxonomy := plan.taxonomy) is None:
        raise ValueError("fit needs the pipeline's taxonomy. Pass taxonomy=... to pipeline(...).")
    data = FitData(
        taxonomy, _labeled(train, taxonomy, "train"), _labeled(validation, taxonomy, "validation"), _texts(unlabeled)
    )
    if not data.train.gold.any(axis=1).all():
        kept = data.train.gold.any(axis=1)
        data = replace(data, train=Labeled(np.array(data.train.texts, object)[kept].tolist(), data.train.gold[kept]))
    # Learning needs gradients and float32, whatever mode the caller is in.
    with torch.inference_mode(False), torch.autocast(classify.device.type, enabled=False):
        return _fitted(classify, plan, data, target_precision)


def check_target(target_precision: float | None, validation: Any) -> None:
    if target_precision is not None and not 0 < target_precision < 1:
        raise ValueError(f"target_precision must lie between 0 and 1, as 0.9 does, not {target_precision!r}.")
    if target_precision is not None and validation is None:
        raise ValueError("A target precision is measured on validation data. Give validation as well.")


def _fitted(
    classify: ZeroShotHierarchicalPipeline, plan: Plan, data: FitData, target_precision: float | None
) -> ZeroShotHierarchicalPipeline:
    matcher, settings = copy.deepcopy(classify.model.viewed_with(plan.settings, None, None)), plan.settings
    with torch.no_grad():
        learned = learn(matcher, data, settings, plan.runtime)
    if learned or data.unlabeled:
        settings = _after_learning(settings, data, classify.model.settings)
    checks = data.validation if data.validation.texts or learned else data.train
    if checks.texts:
        if isinstance(plan.settings.threshold, float) and plan.settings.threshold != classify.model.settings.threshold:
            warnings.warn(
                f"Calibration changes the scores, so the threshold {plan.settings.threshold} is dropped. To keep it, "
                "give it to the fitted model.",
                stacklevel=3,
            )
        settings = _calibrated(matcher, replace(plan, settings=settings), checks, target_precision)
    elif learned:
        sample = _spread(data.train.texts, 256)
        parts = _logits(matcher, sample, replace(plan, settings=settings))
        settings = settings.updated(link=_admitting(settings.link, parts, np.ones(len(sample), dtype=bool)))
    matcher.settings, matcher.taxonomy, matcher.reranker = settings, data.taxonomy, plan.reranker
    return classify._with_model(matcher, UNSAVED_ARGUMENTS)


def _labeled(source: Any, taxonomy: Taxonomy, split: str) -> Labeled:
    if source is None:
        return Labeled([], np.zeros((0, len(taxonomy)), dtype=bool))
    examples = read_examples(source, taxonomy, split=split)
    rows = [(text, labels) for text, labels in zip(examples.texts, examples.labels or [], strict=True) if text.strip()]
    if not any(labels for _, labels in rows):
        raise ValueError(f"No row of {split} has both a text and a label. Give texts without labels as unlabeled.")
    return Labeled([input_text(text) for text, _ in rows], np.array([taxonomy.mask(labels) for _, labels in rows]))


def _texts(source: Any) -> list[str]:
    if source is None:
        return []
    texts = [input_text(text) for text in read_examples(source, split="train", labeled=False).texts if text.strip()]
    if not texts:
        raise ValueError("Every text of unlabeled is empty. Check the text column.")
    return _spread(texts, MAX_UNLABELED)


def _spread(texts: list[str], limit: int) -> list[str]:
    return texts[:: math.ceil(len(texts) / limit)]


def _logits(matcher: Matcher, texts: list[str], plan: Plan) -> list[route.Opinions]:
    return [
        route.opinions(matcher, chunk, plan.restricted_taxonomy, plan.settings, plan.runtime, plan.reranker)
        for chunk in route.chunks(texts, plan.restricted_taxonomy)
    ]


def _admitting(link: Link, parts: list[route.Opinions], has_label: np.ndarray) -> Link:
    """Lower the "none of these" level if more than the odd text that has a label falls under it."""
    if link.kind != "softmax" or not has_label.any():
        return link
    best = [best_of_topics(*part.first).max(axis=1) for part in parts]
    weakest = float(np.quantile(np.concatenate(best)[has_label], 0.01))
    return replace(link, shift=max(link.shift, noise_level(link, parts[0].first.values.shape[1]) + 0.5 - weakest))


def _after_learning(settings: Settings, data: FitData, saved: Settings) -> Settings:
    """Drop what was tuned for the old scores, and expect as many paths a text as the examples have."""
    link = replace(settings.link, scale=SCALE_AFTER_EXAMPLES if data.train.texts else 1.0)
    if data.train.texts and link.kind == "softmax":
        link = replace(link, draws=float(path_ends(data.train.gold, data.taxonomy).sum(axis=1).mean()))
    if saved.target_precision is not None and not data.validation.texts:
        warnings.warn("The target precision no longer holds, and is dropped. Fit again with validation.", stacklevel=4)
    threshold = None if settings.threshold == saved.threshold else settings.threshold
    return settings.updated(link=link, threshold=threshold, target_precision=None, rename=())


def _calibrated(matcher: Matcher, plan: Plan, checks: Labeled, target: float | None) -> Settings:
    taxonomy, settings = plan.restricted_taxonomy, plan.settings.updated(threshold=None, target_precision=target)
    gold = checks.gold[:, [(plan.taxonomy or taxonomy).index[label] for label in taxonomy.ids]]
    parts = _logits(matcher, checks.texts, replace(plan, settings=settings))

    def scores_with(**changes: Any) -> np.ndarray:
        return np.concatenate([route.linked(part, taxonomy, settings.updated(**changes)) for part in parts])

    if plan.reranker is not None and len(gold) >= FEWEST_FOR_THRESHOLDS:
        quality = {
            w: example_f1(decode(scores_with(reranker_weight=w), taxonomy), gold).mean() for w in RERANKER_WEIGHTS
        }
        settings = settings.updated(reranker_weight=max(quality, key=quality.__getitem__))
    link = calibrate(_admitting(settings.link, parts, gold.sum(axis=1) > 0), lambda x: scores_with(link=x), gold)
    scores, settings = scores_with(link=link), settings.updated(link=link)
    if len(gold) >= FEWEST_FOR_THRESHOLDS:
        settings = settings.updated(**tune_thresholds(scores, gold, taxonomy))
    if target is None:
        return settings
    cut = precision_threshold(
        scores,
        gold,
        taxonomy,
        target,
        decoding=settings.decoding,
        rollback_thresholds=settings.rollback_thresholds,
        multi_label=settings.multi_label,
        depth=settings.depth,
    )
    if cut is None:
        warnings.warn(
            f"No threshold reaches a precision of {target} on these {len(gold)} validation texts, so every text will "
            "be marked for review. Give more validation texts or some examples, or lower the target.",
            stacklevel=4,
        )
    return settings.updated(threshold=UNREACHABLE_THRESHOLD if cut is None else cut)
