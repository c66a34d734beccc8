"""Improving a classifier from whatever data there is, with its encoder frozen."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeVar

from ..classifier import Classifier, Classifying, classifier_of
from ..data.choosers import chooser_name
from ..data.columns import Names
from ..data.examples import read_examples
from ..data.texts import fields_of, input_text
from ..files.atomic import StrPath
from ..files.progress import slow_step
from ..scoring.route import NUMBER
from ..store.card import record_stage
from ..store.saved_settings import AFTER_EXAMPLES, UNREACHABLE_THRESHOLD
from .guarantee import describe_coverage, fewest_texts
from .held_out import FOLDS, cross_validated, validated
from .learning import Progress, learn
from .rows import Labeled, read_labeled, read_unlabeled, warn_of_disagreements
from .teaching import check_teaching, teach
from .validation import calibrate, tune, with_coverage

MAX_UNREADABLE_SHARE = 0.1
FEWEST_TO_CROSS_VALIDATE = 30
# Real texts repeat, but validation data that the model knows nearly all of is its training data.
MAX_KNOWN_SHARE = 0.95

C = TypeVar("C", bound=Classifying)


@dataclass(frozen=True)
class Data:
    """What there is to fit on, with cleaned texts."""

    examples: Labeled
    validation: Labeled
    unlabeled: list[str]


def fit(
    classify: C,
    train: Any = None,
    validation: Any = None,
    unlabeled: Any = None,
    target_precision: float | None = None,
    *,
    confidence: float = 0.95,
    text_column: Names = None,
    label_column: Names = None,
    skip_unknown: bool = False,
    teacher: Any = None,
    budget: int | None = None,
    save_answers: StrPath | None = None,
) -> C:
    """Return an improved copy of a pipeline that has a taxonomy. The encoder stays frozen and `classify` unchanged.

    Data may be a file, a dataset, a DataFrame, a dict of columns, or a list of dicts, of (text, labels) or of texts.

    Args:
        train: Examples, with `text` and `labels`; any number will do. Labels that have none stay reachable. An empty
            list of labels teaches "no label", and a row whose label is blank is left out.
        validation: Other examples, on which scores are calibrated and thresholds chosen. Without them, `train` is
            cross-validated.
        unlabeled: Texts like those to be classified. At most 50,000 are used, spread over all.
        target_precision: Answer only so many texts, and only so deep, that this share of the answers is right. Results
            then carry `needs_review`, which is true for the texts that get no answer.
        confidence: How sure it must be that the target, and each precision in `coverage`, holds on new texts.
        text_column: The column, or the columns of fields, that hold the texts, if they are not found unaided.
        label_column: The column that holds the labels, or one for each level.
        skip_unknown: Leave out the rows that have a label which is not in the taxonomy.
        teacher: An `LLM`, or a function `(text, suggestions) -> labels`, that labels texts picked from `unlabeled`.
        budget: The most texts that the teacher is asked about.
        save_answers: A file for the teacher's answers, which `train` reads back. It is written after each round.
    """
    start = classifier_of(classify, "fit")
    check_teaching(teacher, budget, unlabeled, save_answers, train)
    if train is None and validation is None and unlabeled is None:
        raise ValueError("There is nothing to fit on. Give train, validation or unlabeled.")
    check_target(target_precision, confidence, train is not None or validation is not None)
    _check_model(start, has_unlabeled=unlabeled is not None)
    if teacher is not None:  # it is shown the texts as they were given, and a stream can be read only once
        unlabeled = read_examples(unlabeled, split="train", labeled=False, text_columns=text_column)
    options = {"text_columns": text_column, "label_column": label_column, "skip_unknown": skip_unknown}
    data = _read(start, train, validation, unlabeled, options)
    _check_rows(start, data, target_precision, confidence)

    classifier = _without_old_choices(start, data, target_precision)
    classifier = classifier.with_one_encoder([*data.examples.texts, *data.validation.texts, *data.unlabeled])
    if classifier.runtime.encoded is None:
        classifier = classifier.keeping_vectors({})
    answers = Labeled()
    if teacher is not None and budget is not None:
        texts = [input_text(text, position) for position, text in enumerate(unlabeled.texts)]
        refit = _refitter(classifier, data.examples)
        answers = teach(refit, texts, teacher, budget, data.examples.texts, data.validation.texts, save_answers)
        if getattr(teacher, "dry_run", False):
            return classify

    fitted = _fitted(classifier, data, answers, target_precision, confidence)
    matcher = fitted.as_matcher().with_own_weights()
    examples = data.examples + answers
    if examples.num_model_labeled:
        stage = {"stage": "fit", "rows": len(examples), "model-labelled rows": examples.num_model_labeled}
        record_stage(matcher.config, stage | ({"teacher": chooser_name(teacher)} if teacher else {}))
    if matcher.settings.threshold == UNREACHABLE_THRESHOLD:
        warnings.warn(
            f"A precision of {target_precision} cannot be shown on these rows, so every text will be marked for review "
            f"and get suggestions. Give more rows, or choose a lower target or depth.\n"
            f"{describe_coverage(matcher.settings.coverage)}",
            stacklevel=2,
        )
    kept_vectors = start.runtime.encoded if not start.settings.routes_languages else None
    return classify.with_classifier(start.with_matcher(matcher).keeping_vectors(kept_vectors))


def check_target(target_precision: float | None, confidence: float, has_labels: bool) -> None:
    if not (isinstance(confidence, Real) and 0 < confidence < 1):
        raise ValueError(f"confidence must lie between 0 and 1, as 0.95 does, not {confidence!r}.")
    if target_precision is None:
        return
    if not (isinstance(target_precision, Real) and 0 < target_precision < 1):
        raise ValueError(f"target_precision must lie between 0 and 1, as 0.9 does, not {target_precision!r}.")
    if not has_labels:
        raise ValueError("A target precision is measured on labelled rows. Give train or validation as well.")


def _check_model(classifier: Classifier, has_unlabeled: bool) -> None:
    if classifier.taxonomy is None:
        raise ValueError("fit needs the pipeline's taxonomy. Pass taxonomy=... to pipeline(...).")
    if has_unlabeled and not classifier.matcher.can_learn:
        raise ValueError(
            f"A model of the architecture {classifier.matcher.kind!r} cannot learn from unlabelled texts. Leave them "
            "out, or fit an embedding model and give it this one as its reranker."
        )


def _read(classifier: Classifier, train: Any, validation: Any, unlabeled: Any, options: dict[str, Any]) -> Data:
    taxonomy, settings = classifier.taxonomy or classifier.restricted_taxonomy, classifier.settings
    options = options | {"fields": settings.fields, "rename": settings.rename}
    examples = read_labeled(train, taxonomy, settings, "train", **options)
    # The other data must have the fields of the examples.
    options["fields"] = fields_of(examples.texts) or settings.fields
    held_out = read_labeled(validation, taxonomy, settings, "validation", **options)
    texts = read_unlabeled(unlabeled, settings, text_columns=options["text_columns"], fields=options["fields"])
    if not classifier.matcher.can_learn:  # its examples can then serve to calibrate
        return Data(Labeled(), held_out or examples, texts)
    warn_of_disagreements(examples, taxonomy)
    return Data(examples, held_out, texts)


def _check_rows(classifier: Classifier, data: Data, target: float | None, confidence: float) -> None:
    """Refuse, before the slow work, rows that cannot give what is asked."""
    if data.validation and not any(data.validation.ends):
        raise ValueError("No row to calibrate on has a label. Give some rows that do.")
    if target is None:
        return
    examples = set(data.examples.texts)
    num_known = sum(text in examples or classifier.matcher.has_answer_for(text) for text in data.validation.texts)
    if num_known > MAX_KNOWN_SHARE * len(data.validation):
        raise ValueError(
            "The model learns, or has learned, the validation rows, so they cannot show its precision on new texts. "
            "Give other rows, or leave validation out and have train cross-validated."
        )
    if not data.validation and classifier.matcher.is_trained:
        raise ValueError(
            "This model's encoder was trained, perhaps on these rows, so they cannot show its precision on new texts. "
            "Give rows that it has not seen as validation."
        )
    count = len(data.validation or _new_rows(classifier, data.examples))
    if count < (needed := fewest_texts(target, _tested_confidence(data, confidence))):
        raise ValueError(
            f"A precision of {target} cannot be shown at a confidence of {confidence} with {count:,} new rows, even if "
            f"all are right. Give at least {needed:,}, and better {10 * needed:,}."
        )


def _tested_confidence(data: Data, confidence: float) -> float:
    """The folds of a cross-validation learn from each other's rows, so their errors vary more than a binomial's."""
    return confidence if data.validation else 1 - (1 - confidence) / FOLDS


def _new_rows(classifier: Classifier, examples: Labeled) -> list[int]:
    return [row for row, text in enumerate(examples.texts) if not classifier.matcher.has_answer_for(text)]


def _without_old_choices(classifier: Classifier, data: Data, target: float | None) -> Classifier:
    """Drop what was chosen for the old scores. A threshold that the user gave stays, unless another is chosen now."""
    settings, saved = classifier.settings, classifier.matcher.settings
    if saved.target_precision is not None and target is None:
        warnings.warn("The target precision is dropped. To keep it, give target_precision again.", stacklevel=3)
    threshold = None if settings.threshold == saved.threshold else settings.threshold
    if isinstance(threshold, float) and (data.validation or target is not None):
        warnings.warn(
            f"Calibration changes the scores, so the threshold {threshold} is dropped. To keep it, give it to the "
            "fitted model.",
            stacklevel=3,
        )
        threshold = None
    return classifier.with_settings(threshold=threshold, target_precision=None, coverage=())


def _refitter(classifier: Classifier, examples: Labeled) -> Callable[[Labeled], Classifier]:
    """A teacher's rounds only need to know what is still unsure, so they skip unlabelled texts and calibration."""
    return lambda answers: _learned(classifier, Data(examples + answers, Labeled(), []))


def _fitted(
    classifier: Classifier, data: Data, answers: Labeled, target: float | None, confidence: float
) -> Classifier:
    """Learn, then calibrate and find the coverage on texts that were held out.

    Rows that choose among models cannot also vouch for the choice, so with a target they only calibrate, which keeps
    the order of the texts. A teacher's `answers` are learned, but vouch for nothing.
    """
    examples = data.examples + answers
    taxonomy = classifier.restricted_taxonomy
    with slow_step("Fitting", "texts", total=len(data.unlabeled) + len(examples) + len(data.validation)) as bar:
        start = _learned(classifier, Data(Labeled(), Labeled(), data.unlabeled), bar.update)
        fitted = _learned(start, Data(examples, data.validation if target is None else Labeled(), []), bar.update)
        held = validated(fitted, data.validation, bar.update) if data.validation else None
    if held is None:
        rows = [] if classifier.matcher.is_trained else _new_rows(start, data.examples)
        if target is None and len(rows) < FEWEST_TO_CROSS_VALIDATE:
            return fitted
        held = cross_validated(start, lambda others: _learned(start, Data(others, Labeled(), [])), examples, rows)
    if data.validation and target is None:
        settings = tune(fitted.settings, held, taxonomy, has_reranker=fitted.reranker is not None)
    else:
        settings = calibrate(fitted.settings, held, taxonomy)
    settings = with_coverage(settings, held, taxonomy, target, _tested_confidence(data, confidence))
    return fitted.with_settings(**vars(settings))


def _learned(classifier: Classifier, data: Data, progress: Progress = lambda count: None) -> Classifier:
    """Return a classifier that has learned the examples and unlabelled texts. It shares the encoder."""
    if not (data.examples or data.unlabeled):
        return classifier
    taxonomy = classifier.taxonomy or classifier.restricted_taxonomy
    model, settings, runtime = classifier.matcher, classifier.settings, classifier.runtime
    matcher = learn(model, taxonomy, settings, runtime, data.examples, data.unlabeled, data.validation, progress)
    matcher.taxonomy, matcher.reranker = taxonomy, classifier.reranker
    matcher.update(fields=fields_of([*data.examples.texts, *data.unlabeled]) or settings.fields)
    if data.examples and settings.link.kind == "softmax":
        matcher.update(calibration=AFTER_EXAMPLES)
    # What the encoder cannot read may still be told apart by its characters.
    if sum(model.tokens.unreadable(data.examples.texts)) > MAX_UNREADABLE_SHARE * len(data.examples):
        matcher.update(rejects_unreadable=False)
    if sum(bool(NUMBER.fullmatch(text)) for text in data.examples.texts) > MAX_UNREADABLE_SHARE * len(data.examples):
        matcher.update(rejects_numbers=False)
    return classifier.with_matcher(matcher)
