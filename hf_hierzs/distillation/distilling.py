"""From a model and unlabelled texts to the same model with a student in front."""

import random
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import asdict
from itertools import compress
from typing import Any, TypeVar

import numpy as np
import torch
from scipy.optimize import minimize_scalar

from ..classifier import Classifier, Classifying, classifier_of
from ..data.columns import Names
from ..data.examples import read_texts
from ..data.texts import fields_of
from ..files.progress import slow_step
from ..models import Logits, Settings
from ..models.student import Student
from ..scoring.calibration import calibrated
from ..scoring.cascade import basis, sureness
from ..scoring.link import best_of_topics
from ..scoring.route import Opinions, Scores, chunks, linked_topics, prepared
from ..taxonomy.words import loose
from .learning import Targets, blank_student, train

FEWEST_TEXTS = 100
MOST_TEXTS = 100_000
MOST_HELD_OUT = 1000
MOST_OFF_TOPIC = 5000
BEST_LABELS = 32
# Stands for a label that the teacher cannot score.
LOWEST_LOGIT = -30.0

C = TypeVar("C", bound=Classifying)


def distill(classify: C, texts: Any, *, text_column: Names = None) -> C:
    """Return a copy of a pipeline in which a fast student answers the texts that it is sure of.

    The student learns the pipeline's scores for `texts`, which should be like those to be classified: a list, a file,
    a dataset or a DataFrame. The argument `defer` of the copy says what share of such texts still goes to the encoder.
    A tenth of the texts is held out, to calibrate on and to print the rate and the agreement with the teacher.
    """
    start = classifier_of(classify, "distill")
    if start.taxonomy is None:
        raise ValueError("distill needs the pipeline's taxonomy. Pass taxonomy=... to pipeline(...).")
    texts = _distinct(prepared(read_texts(texts, text_column, start.settings.fields), start.settings))
    if len(texts) < FEWEST_TEXTS:
        raise ValueError(
            f"Too few texts to distil: {len(texts)} are distinct and not empty. Give at least {FEWEST_TEXTS}, and "
            "better 40 for each label. They need no labels."
        )
    chosen = _without_guarantee(start).with_one_encoder(texts)
    chosen = chosen.with_settings(fields=chosen.settings.fields or fields_of(texts))
    # The student learns every label, so that a later call may restrict them in any way.
    teacher = chosen.keeping_vectors(None).with_settings(defer=1.0, within=(), exclude=(), decoding="rollback")
    count = min(len(texts) // 10, MOST_HELD_OUT)
    held_out, lessons = texts[:count], texts[count:]

    with torch.inference_mode(False), torch.enable_grad(), torch.autocast(start.device.type, enabled=False):
        student = _trained_student(teacher, lessons)
        scored, teacher_rate = _timed(teacher.score, held_out)
        _calibrate(student, teacher, held_out, scored.for_suggestions)
        matcher = chosen.as_matcher().with_student(student).with_own_weights()
    distilled = start.keeping_vectors(None).with_matcher(matcher)
    _, rate = _timed(distilled.with_arguments(defer=0).score, held_out)
    print(
        f"On {count:,} held-out texts the student alone (defer=0) scores {rate:,.0f} a second, and the teacher "
        f"{teacher_rate:,.0f}. They agree on the best leaf for {student.options['agreement']:.1%}, and for "
        f"{student.options['agreement_by_default']:.1%} at defer={Settings.defer}.",
        file=sys.stderr,
    )
    return classify.with_classifier(distilled)


def _distinct(texts: list[str]) -> list[str]:
    """Return the different texts in a seeded random order."""
    distinct = list({loose(text): text for text in texts if text.strip()}.values())
    random.Random(0).shuffle(distinct)
    return distinct[:MOST_TEXTS]


def _without_guarantee(classifier: Classifier) -> Classifier:
    if classifier.settings.target_precision is None:
        return classifier.with_settings(coverage=())
    warnings.warn(
        "The target precision was shown for the teacher alone, and is dropped. Fit the distilled model with validation "
        "and target_precision.",
        stacklevel=3,
    )
    return classifier.with_settings(threshold=None, target_precision=None, coverage=())


def _trained_student(teacher: Classifier, texts: list[str]) -> Student:
    tokens, embeddings = teacher.matcher.tokens, teacher.matcher.get_input_embeddings().weight
    real = _ask(teacher, texts)
    if len(real.texts) < len(texts) / 2:
        raise ValueError(
            f"The model can read only {len(real.texts):,} of {len(texts):,} texts. Check the text column, or distil a "
            "multilingual model."
        )
    unchecked = teacher.with_settings(languages=None, rejects_unreadable=False)
    made = _ask(unchecked, _off_topic(real.texts, tokens.vocabulary))
    both = Targets(
        real.texts + made.texts, torch.cat([real.labels, made.labels]), torch.cat([real.logits, made.logits])
    )
    student = blank_student(real.texts, tokens, embeddings, len(teacher.restricted_taxonomy))
    train(student, both, tokens, embeddings, teacher.settings.link)
    return student


def _calibrate(student: Student, teacher: Classifier, texts: list[str], teacher_scores: np.ndarray) -> None:
    """Set the student's sharpness and its percentiles of sureness from held-out texts, and record how it did."""
    taxonomy, settings = teacher.restricted_taxonomy, teacher.settings
    tokens, embeddings = teacher.matcher.tokens, teacher.matcher.get_input_embeddings().weight
    is_read = ~np.isnan(teacher_scores).all(axis=1)
    texts = list(compress(texts, is_read))
    wanted = np.nan_to_num(teacher_scores[is_read][:, taxonomy.is_leaf])
    student.sharpness.fill_(_best_sharpness(student.logits(texts, tokens, embeddings), wanted, teacher))
    logits = student.logits(texts, tokens, embeddings)
    margins = sureness(logits, taxonomy, settings.link)
    student.sureness[:] = torch.from_numpy(np.percentile(margins, range(101))).float()
    agrees = _leaf_scores(logits, teacher).argmax(axis=1) == wanted.argmax(axis=1)
    is_deferred = margins <= np.quantile(margins, Settings.defer)
    student.options |= {
        "basis": basis(taxonomy, settings),
        "link": asdict(settings.link),
        "agreement": round(float(agrees.mean()), 3),
        "agreement_by_default": round(float((agrees | is_deferred).mean()), 3),
    }


def _ask(teacher: Classifier, texts: list[str]) -> Targets:
    """Return the teacher's best logits for those of the texts that it can read."""
    taxonomy = teacher.restricted_taxonomy
    size = min(BEST_LABELS, len(taxonomy))
    read, labels, logits = [], [torch.zeros(0, size, dtype=torch.int64)], [torch.zeros(0, size)]
    with slow_step("Asking the teacher", "texts", total=len(texts)) as bar:
        for chunk in chunks(texts, taxonomy):
            for rows, found in teacher.read(chunk, bar.update).parts:
                blended, _ = linked_topics(found, taxonomy, teacher.settings)
                values = torch.from_numpy(best_of_topics(blended, found.first.owners))
                best = values.nan_to_num(LOWEST_LOGIT, neginf=LOWEST_LOGIT).topk(size)
                read += [chunk[row] for row in rows]
                labels.append(best.indices)
                logits.append(best.values)
    return Targets(read, torch.cat(labels), torch.cat(logits))


def _off_topic(texts: list[str], vocabulary: Iterable[str]) -> list[str]:
    """Return the openings of some texts with random words in them, so that the student meets texts with no label."""
    generator = random.Random(0)
    words = sorted(filter(str.isalpha, vocabulary))
    made = []
    for text in texts[: min(max(len(texts) // 5, FEWEST_TEXTS), MOST_OFF_TOPIC)]:
        share = generator.uniform(0.3, 1)
        opening = text.split()[: generator.randint(1, 12)]
        made.append(" ".join(generator.choice(words) if generator.random() < share else word for word in opening))
    return made


def _leaf_scores(logits: np.ndarray, teacher: Classifier) -> np.ndarray:
    taxonomy, settings = teacher.restricted_taxonomy, teacher.settings
    logits, linked = linked_topics(Opinions(Logits(logits, np.arange(len(logits)))), taxonomy, settings)
    return calibrated(linked, logits, taxonomy, settings.calibration)[:, taxonomy.is_leaf]


def _best_sharpness(logits: np.ndarray, wanted: np.ndarray, teacher: Classifier) -> float:
    """Return the factor on the gaps between `logits` at which the best leaves score what the teacher gives them."""
    levels = logits.max(axis=1, keepdims=True)
    best = np.arange(len(logits)), _leaf_scores(logits, teacher).argmax(axis=1)

    def loss(sharpness: float) -> float:
        scores = _leaf_scores(levels + np.float32(sharpness) * (logits - levels), teacher)[best].clip(1e-4, 1 - 1e-4)
        return -np.mean(wanted[best] * np.log(scores) + (1 - wanted[best]) * np.log1p(-scores))

    return minimize_scalar(loss, bounds=(0.25, 2), options={"xatol": 0.02}).x


def _timed(score: Callable[[list[str]], Scores], texts: list[str]) -> tuple[Scores, float]:
    """Return the scores, and how many texts were scored in a second."""
    started = time.perf_counter()
    return score(texts), len(texts) / (time.perf_counter() - started)
