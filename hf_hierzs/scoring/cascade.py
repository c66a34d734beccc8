"""Which texts a distilled model's student answers, and which it leaves to the encoder. Each is judged alone."""

import hashlib
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..models import Link, Logits, Matcher, Settings
from ..taxonomy import Taxonomy
from .link import apply_link

STALE = "The taxonomy, index, rename or hypothesis_template is not the one that the student was distilled with"


def student_answers(
    matcher: Matcher, texts: Sequence[str], rows: list[int], taxonomy: Taxonomy, settings: Settings
) -> tuple[list[int], Logits | None, list[int]]:
    """Return those `rows` of `texts` that the student answers, its logits for them, and the rows that it defers."""
    student, whole, defer = matcher.student, matcher.taxonomy, settings.defer
    if student is None and defer == 0:
        warnings.warn("This model has no student, so the encoder runs in spite of defer=0. Distil it.", stacklevel=2)
    if student is None or defer == 1 or not rows:
        return [], None, rows
    columns = None if whole is None else _columns(whole, taxonomy, bool(settings.within or settings.exclude))
    if whole is None or columns is None or student.options["basis"] != basis(whole, settings):
        if defer == 0:
            raise ValueError(f"{STALE}, and defer=0 allows no encoder. Distil the model again, or give defer=1.")
        warnings.warn(f"{STALE}, so the encoder reads every text. Distil the model again.", stacklevel=2)
        return [], None, rows
    logits = student.logits([texts[row] for row in rows], matcher.tokens, matcher.get_input_embeddings().weight)
    is_sure = np.ones(len(rows), dtype=bool)
    if defer:
        percentiles = student.sureness.float().cpu().numpy()
        floor = np.interp(defer, np.linspace(0, 1, len(percentiles)), percentiles)
        is_sure = sureness(logits, whole, Link(**student.options["link"])) > floor
        # The student has learned little about the labels that come after its best one.
        is_sure &= np.isin(logits.argmax(axis=1), columns)
    sure, deferred = np.compress(is_sure, rows).tolist(), np.compress(~is_sure, rows).tolist()
    found = Logits(logits[is_sure].take(columns, axis=1), np.arange(len(sure))) if sure else None
    return sure, found, deferred


def sureness(logits: np.ndarray, taxonomy: Taxonomy, link: Link) -> np.ndarray:
    """Return by how much each text's likeliest answer, a leaf or no label, leads the next."""
    # The student knows less well than the teacher whether any label fits.
    scores = apply_link(replace(link, sharpness=1.0), logits, taxonomy)
    no_label = (1 - np.maximum(scores[:, taxonomy.top].sum(axis=1), scores.max(axis=1))).clip(0)
    second, best = np.partition(np.column_stack([scores[:, taxonomy.is_leaf], no_label]), -2, axis=1)[:, -2:].T
    return best - second


def basis(taxonomy: Taxonomy, settings: Settings) -> str:
    """Hash what a student's answers rest on besides the teacher's weights."""
    return _hashed(taxonomy.fingerprint, settings.hypothesis_template, settings.rename, settings.index)


@lru_cache(maxsize=8)
def _hashed(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()


@lru_cache(maxsize=64)
def _columns(whole: Taxonomy, part: Taxonomy, is_restricted: bool) -> np.ndarray | None:
    """Return where the labels of `part` stand in `whole`, or None if it is another taxonomy."""
    is_kept = np.array([label in part for label in whole.ids])
    expected = whole.subset(is_kept) if is_restricted and is_kept[whole.top].any() else whole
    return np.flatnonzero(is_kept) if part == expected else None
