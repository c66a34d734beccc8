"""Learning from examples.

Every signal that an example adds has a closed form without that example. So each example is scored as if it were a
new text, and those scores choose the signals' gains: stacking, with leave-one-out predictions.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

from ..models.embedding.correction import Correction, Signals
from ..models.embedding.evidence import Evidence
from ..models.embedding.moves import NO_LABEL
from ..models.embedding.spelling import ngram_counts, sparse_product
from .gains import Choices, Prior, choices_among_best, most_probable_gains

# Many labels get fewer buckets for their n-grams, and many examples are not all kept, which bounds a model's size.
MAX_BUCKETS = 16_384
MAX_SPELLING_WEIGHTS = 16_000_000
MAX_KEPT_EXAMPLES = 4096

MEANING_PENALTY = 1.0
SPELLING_PENALTY = 0.3

# One for each of the `Signals`
SIGNAL_PRIORS = {
    "prior": Prior(0.95, 0.15),
    "mention": Prior(0.0, 1.5, -math.inf),
    "inner": Prior(0.0, 1.5, -math.inf),
    "unseen": Prior(0.0, 1.5, -math.inf),
    "centroid": Prior(6.0, 7.0),
    "nearest": Prior(1.0, 3.5),
}
# A ridge regression speaks for the labels themselves, and for those whose vectors are like theirs.
RIDGE_PRIORS = {
    "meaning": Prior(1.0, 2.5),
    "meaning of related labels": Prior(3.0, 2.5),
    "spelling": Prior(2.5, 3.5),
    "spelling of related labels": Prior(5.0, 2.5),
}
# The priors say about as much as so many examples do.
PRIOR_EXAMPLES = 30
# The labels' names count as so many, so that one correction does not take over all texts that share a word with it.
ZERO_SHOT_EXAMPLES = 10
# The examples count again as if this share of the labels had none. That keeps such labels, and those that are added
# later, within reach even if every label so far has examples.
UNSEEN_SHARE = 0.3


class Ridge(NamedTuple):
    """A kernel ridge regression. Both fields are `[examples, labels]`."""

    coefficients: torch.Tensor
    held_out: torch.Tensor
    """Each example's prediction by the regression on all the others."""


def remember(correction: Correction, evidence: Evidence, label_sets: Sequence[Sequence[int]]) -> None:
    """Add the examples' vectors to those that are kept, of which each label's latest stay."""
    rows = [row for row, labels in enumerate(label_sets) for _ in labels]
    added = correction.example_labels.new_tensor([label for labels in label_sets for label in labels])
    vectors = torch.cat([evidence.vectors[rows], correction.example_vectors])
    labels = torch.cat([added, correction.example_labels])

    by_label = np.argsort(labels.cpu().numpy(), kind="stable")
    in_order = labels.cpu().numpy()[by_label]
    ranks = np.arange(len(in_order)) - np.searchsorted(in_order, in_order)
    kept = by_label[np.argsort(ranks, kind="stable")[:MAX_KEPT_EXAMPLES]]
    correction.example_vectors, correction.example_labels = vectors[kept], labels[kept]


def nearest_other(correction: Correction, evidence: Evidence) -> torch.Tensor:
    """Return `Correction.nearest` for texts that are among the examples, as if each were not."""
    similarities = evidence.similarities(correction.example_vectors)
    itself = evidence.recipe.cosine_factor * (1 - 1e-4) + evidence.recipe.cosine_offset
    return correction.nearest(similarities.masked_fill_(similarities > itself, 0))


def closer_without_self(evidence: Evidence, centroids: torch.Tensor, own_weights: torch.Tensor) -> torch.Tensor:
    """Return the signal `centroid` for texts that are in `centroids` with `own_weights`, as if each were not."""
    products = evidence.vectors @ centroids.T
    squared_norms = centroids.square().sum(dim=1) - 2 * own_weights * products + own_weights.square()
    cosines = (products - own_weights) / squared_norms.clamp(min=1e-6).sqrt()
    return evidence.recipe.cosine_factor * (cosines - evidence.vectors @ evidence.label_vectors.T)


def label_matrix(label_sets: Sequence[Sequence[int]], evidence: Evidence) -> torch.Tensor:
    """Return `[texts, labels]` with 1 for each label of a text."""
    matrix = torch.zeros_like(evidence.logits)
    pairs = [(row, label) for row, labels in enumerate(label_sets) for label in labels if label != NO_LABEL]
    matrix[[row for row, _ in pairs], [label for _, label in pairs]] = 1
    return matrix


def learn_examples(
    correction: Correction, evidence: Evidence, label_sets: Sequence[Sequence[int]], num_seen: float
) -> None:
    """Teach `correction` a block of examples, after `num_seen` others.

    The regressions fit only what the model still gets wrong, so it forgets nothing.
    """
    gold = label_matrix(label_sets, evidence)
    num_paths = gold.sum(dim=1, keepdim=True)
    if not num_paths.any():
        remember(correction, evidence, label_sets)
        return
    targets = gold / num_paths.clamp(min=1)
    logits = correction(evidence, correction.nearest(evidence.similarities(correction.example_vectors)))
    residuals = (targets - logits.softmax(dim=1)) * (num_paths > 0)
    priors = _priors(correction, len(gold), num_seen)

    remember(correction, evidence, label_sets)
    correction.example_sums += gold.T @ evidence.vectors
    correction.example_counts += gold.sum(dim=0)
    _count_ngrams(correction, evidence)

    spelling = correction.spelling(evidence)
    by_meaning = _ridge(
        evidence.recipe.cosine_factor * evidence.vectors @ evidence.vectors.T, residuals, MEANING_PENALTY
    )
    by_spelling = _ridge(_gram_matrix(spelling).to(gold.device), residuals, SPELLING_PENALTY)
    labels = functional.normalize(evidence.label_vectors - evidence.label_vectors.mean(dim=0), dim=1)

    def for_related_labels(values: torch.Tensor) -> torch.Tensor:
        return (values @ labels) @ labels.T

    signals = correction.signals(evidence, nearest_other(correction, evidence))._replace(
        unseen=(correction.example_counts == gold).float(),
        centroid=closer_without_self(evidence, correction.centroids(evidence), gold),
    )
    regressions = []
    for ridge in (by_meaning, by_spelling):
        regressions += [ridge.held_out, for_related_labels(ridge.held_out)]
    choices = choices_among_best([*signals, *regressions], correction.linear(evidence, spelling), targets, priors)
    # A handful of examples are often the model's worst mistakes, which say little about how good a signal is.
    weight = len(gold) / (len(gold) + PRIOR_EXAMPLES)
    gains = most_probable_gains([choices, _with_labels_unseen(choices)], priors, weight)

    *signal_gains, meaning, meaning_related, spelled, spelled_related = gains
    correction.gains = correction.gains.new_tensor(signal_gains)
    coefficients = meaning * by_meaning.coefficients + meaning_related * for_related_labels(by_meaning.coefficients)
    correction.meaning_weights += evidence.recipe.cosine_factor * coefficients.T @ evidence.vectors
    coefficients = spelled * by_spelling.coefficients + spelled_related * for_related_labels(by_spelling.coefficients)
    correction.spelling_weights += sparse_product(spelling.T.tocsr(), coefficients)


def _priors(correction: Correction, num_new: int, num_seen: float) -> list[Prior]:
    """The more examples a model has seen, the closer its gains stay and the less a few new ones are expected to add."""
    priors = [SIGNAL_PRIORS[name] for name in Signals._fields]
    if num_seen:
        narrowing = math.sqrt(PRIOR_EXAMPLES / (PRIOR_EXAMPLES + num_seen))
        pairs = zip(correction.gains.tolist(), priors, strict=True)
        priors = [Prior(gain, prior.spread * narrowing, prior.lowest) for gain, prior in pairs]
    share = math.sqrt(num_new / (num_new + num_seen + ZERO_SHOT_EXAMPLES))
    return priors + [prior._replace(mean=prior.mean * share) for prior in RIDGE_PRIORS.values()]


def _count_ngrams(correction: Correction, evidence: Evidence) -> None:
    if not len(correction.spelling_weights):
        num_labels = len(evidence.label_vectors)
        buckets = min(MAX_BUCKETS, MAX_SPELLING_WEIGHTS // num_labels)
        correction.spelling_weights = correction.spelling_weights.new_zeros(buckets, num_labels)
        correction.document_counts = correction.document_counts.new_zeros(buckets)
    counts = ngram_counts(evidence.texts, len(correction.document_counts), evidence.recipe)
    found = np.bincount(counts.indices, minlength=counts.shape[1])
    correction.document_counts += correction.document_counts.new_tensor(found)
    correction.num_documents += len(evidence.texts)


def _gram_matrix(features: sparse.csr_array) -> torch.Tensor:
    """Return `features @ features.T`. A few dense columns at a time stay in the processor's cache."""
    slices = (features[start : start + 128] for start in range(0, features.shape[0], 128))
    columns = [sparse_product(features, torch.from_numpy(part.T.toarray(order="C"))) for part in slices]
    return torch.cat(columns, dim=1)


def _ridge(kernel: torch.Tensor, targets: torch.Tensor, penalty: float) -> Ridge:
    # MPS cannot invert by Cholesky.
    kernel = kernel.cpu()
    kernel.diagonal().add_(penalty)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel)).to(targets.device)
    coefficients = inverse @ targets
    return Ridge(coefficients, targets - coefficients / inverse.diagonal()[:, None])


def _with_labels_unseen(choices: Choices) -> Choices:
    """Return the choices as they would be if some labels, drawn at random, had no examples."""
    signals = choices.signals.copy()
    is_drawn = np.random.default_rng(0).random(choices.targets.shape) < UNSEEN_SHARE
    unseen = Signals._fields.index("unseen")
    signals[is_drawn, unseen] = 1
    signals[is_drawn, unseen + 1 :] = 0  # all the later signals come from examples
    return Choices(signals, choices.targets)
