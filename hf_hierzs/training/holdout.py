"""Which rows a model learns from, and which measure and calibrate it."""

import warnings
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from ..data.examples import Examples
from ..fitting.fitting import MAX_KNOWN_SHARE
from ..fitting.guarantee import fewest_texts
from ..models.embedding.answers import text_keys
from ..taxonomy import Taxonomy
from .split import Row, answered

Texts = list[Row]

MIN_VALIDATION, MAX_VALIDATION = 5, 2000
GUARANTEE_SHARE = 0.25
# Stand-ins take this share of the training rows, and no label more than a part of that.
STAND_IN_SHARE, MAX_STAND_IN_ROWS, FEWEST_STAND_INS = 0.08, 400, 8
# Leaves without a text count as new labels from this share of all leaves, if the rows miss few texts by chance.
NEW_LEAF_SHARE, MAX_MISSED_SHARE = 0.05, 0.02
# In calibration a label without texts weighs as much as so many others. Around its best bonus the overall F1 hardly
# changes, while that of the new labels still climbs.
NEW_LABEL_WEIGHT = 2
FEWEST_NEW_TEXTS = 20


@dataclass(frozen=True)
class Division:
    """The trial model learns `trial`. The saved model may go on to learn all of `train`."""

    train: Texts
    trial: Texts
    validation: Texts
    stand_ins: Texts = field(default_factory=list)
    """The training rows of the `hidden` leaves, which the trial model takes for new ones."""
    hidden: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=bool))


def labeled_rows(examples: Examples, split: str) -> dict[int, Row]:
    rows = answered(examples, split)
    if not any(labels for _, labels in rows.values()):
        raise ValueError(f"No row of --{split} has a label. Check that the right column holds the labels.")
    return rows


def in_their_places(rows: Texts, source: dict[int, Row]) -> Texts:
    """Return some of the rows of `source` with blank ones between them, so that an explanation names the right row."""
    wanted = set(map(id, rows))
    return [source[number] if id(source.get(number)) in wanted else ("", []) for number in range(max(source) + 1)]


def _divided(rows: Texts, share: float, seed: int) -> tuple[Texts, Texts]:
    """Return the rows that are kept, and a random share of them. Rows with the same text stay on one side."""
    size = min(int(len(rows) * share), MAX_VALIDATION)
    _, groups, sizes = np.unique(text_keys([text for text, _ in rows]), return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[sizes[order] <= size]
    is_aside = np.isin(groups, order[sizes[order].cumsum() - sizes[order] < size])
    return list(compress(rows, ~is_aside)), list(compress(rows, is_aside))


def set_aside(rows: Texts, share: float, seed: int) -> Division:
    """Take a random share of the rows for validation."""
    kept, aside = _divided(rows, share, seed)
    if len(aside) < MIN_VALIDATION or not any(labels for _, labels in aside):
        warnings.warn("Too few rows have a label to spare any for tuning. Give --validation.", stacklevel=4)
        return Division(rows, rows, [])
    return Division(rows, kept, aside)


def for_guarantee(
    rows: Texts, validation: Texts | None, target: float, confidence: float, seed: int
) -> tuple[Texts, Texts]:
    """Return the rows to train on, and those that vouch for the precision, which must decide nothing else."""
    if validation is None:
        rows, validation = _divided(rows, GUARANTEE_SHARE, seed)
    if len(validation) < (needed := fewest_texts(target, confidence)):
        raise ValueError(
            f"A precision of {target} cannot be shown at a confidence of {confidence} with {len(validation):,} "
            f"held-out rows. Give --validation with at least {needed:,}, and better {10 * needed:,}."
        )
    is_learned = np.isin(text_keys([text for text, _ in validation]), text_keys([text for text, _ in rows]))
    if is_learned.mean() > MAX_KNOWN_SHARE:
        raise ValueError("The validation rows are training rows too, so they cannot show a precision. Give other rows.")
    return rows, validation


def label_examples(taxonomy: Taxonomy, wanted: np.ndarray) -> Texts:
    """Return the examples that the taxonomy gives for the wanted labels, as rows."""
    labels = (taxonomy.labels[index] for index in np.flatnonzero(wanted))
    return [(text, taxonomy.complete([label.id])) for label in labels for text in label.examples]


def label_counts(rows: Texts, taxonomy: Taxonomy) -> np.ndarray:
    indices = np.array([taxonomy.index[label] for _, labels in rows for label in labels], dtype=int)
    return np.bincount(indices, minlength=len(taxonomy))


def having(rows: Texts, marked: np.ndarray, taxonomy: Taxonomy) -> Texts:
    """Return the rows that have a marked label."""
    ids = {taxonomy.ids[label] for label in np.flatnonzero(marked)}
    return [row for row in rows if not ids.isdisjoint(row[1])]


def without(rows: Texts, marked: np.ndarray, taxonomy: Taxonomy) -> Texts:
    ids = {taxonomy.ids[label] for label in np.flatnonzero(marked)}
    return [row for row in rows if ids.isdisjoint(row[1])]


def has_new_labels(rows: Texts, taxonomy: Taxonomy) -> bool:
    """Say whether more leaves lack a text than chance explains.

    A random sample misses some rare labels, but then it also has many with just one text, and their share of the rows
    is about the share of the texts that it misses (Good 1953).
    """
    counts = label_counts(rows, taxonomy)[taxonomy.is_leaf]
    num_empty, num_single = (counts == 0).sum(), (counts == 1).sum()
    return bool(num_empty > max(num_single, NEW_LEAF_SHARE * len(counts)) and num_single < MAX_MISSED_SHARE * len(rows))


def validates_new_labels(division: Division, taxonomy: Taxonomy) -> bool:
    """Say whether validation has enough texts of labels that the trial's rows lack, stand-ins apart."""
    is_new = label_counts(division.trial + division.stand_ins, taxonomy) == 0
    return len(having(division.validation, is_new, taxonomy)) >= FEWEST_NEW_TEXTS


def with_stand_ins(division: Division, taxonomy: Taxonomy, seed: int) -> Division:
    """Hide some leaves from the trial model, unless validation has enough texts of labels that it never meets."""
    if validates_new_labels(division, taxonomy):
        return division
    counts = label_counts(division.trial, taxonomy)
    budget = min(STAND_IN_SHARE * len(division.trial), MAX_STAND_IN_ROWS)
    is_small = (counts > 0) & (counts <= max(budget / FEWEST_STAND_INS, np.median(counts[counts > 0])))
    leaves = np.random.default_rng(seed).permutation(np.flatnonzero(taxonomy.is_leaf & is_small))
    hidden = np.isin(np.arange(len(taxonomy)), leaves[counts[leaves].cumsum() <= budget])
    stand_ins = having(division.trial, hidden, taxonomy)
    if len(stand_ins) < FEWEST_NEW_TEXTS:
        return division
    return replace(division, trial=without(division.trial, hidden, taxonomy), stand_ins=stand_ins, hidden=hidden)


def without_examples(division: Division, taxonomy: Taxonomy) -> np.ndarray:
    """Mark the labels whose examples the trial does not train on: the stand-ins, if the new labels have none."""
    new_leaves = np.flatnonzero(taxonomy.is_leaf & (label_counts(division.train, taxonomy) == 0))
    if division.stand_ins and not any(taxonomy.labels[leaf].examples for leaf in new_leaves):
        return division.hidden
    return np.zeros(len(taxonomy), dtype=bool)


def calibration_rows(division: Division, taxonomy: Taxonomy) -> Texts:
    """Return the validation rows, with stand-ins for the weight of the labels without a text: half at most."""
    if not division.stand_ins:
        return division.validation
    is_new = label_counts(division.trial, taxonomy) == 0
    usual = without(division.validation, is_new, taxonomy)
    new = having(division.validation, is_new, taxonomy) + division.stand_ins
    odds = NEW_LABEL_WEIGHT * is_new[taxonomy.is_leaf].sum() / max((~is_new[taxonomy.is_leaf]).sum(), 1)
    count = max(round(len(usual) * min(odds, 1)), FEWEST_NEW_TEXTS)
    return usual + [new[i % len(new)] for i in range(count)]
