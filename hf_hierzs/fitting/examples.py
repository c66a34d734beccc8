"""Learning from examples.

Every feature that an example adds has a closed form without that example. So each example is scored as if it were a
new text, and those scores choose the features' gains: stacking, with leave-one-out predictions.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

from ..models.embedding.features import Evidence
from ..models.embedding.head import Head
from ..models.embedding.label_mapping import NO_LABEL
from ..models.embedding.ngrams import TEXTS_AT_ONCE, common_ngrams, sparse_product, text_ngrams
from ..models.embedding.recipe import Recipe
from .gains import Choices, Prior, choices_among_best, most_probable_gains

# Many labels get fewer buckets for their n-grams, and many examples are not all kept, which bounds a model's size.
MAX_BUCKETS = 16_384
MAX_NGRAM_WEIGHTS = 16_000_000
MAX_KEPT_EXAMPLES = 4096

VECTOR_PENALTY = 0.4
NGRAM_PENALTY = 0.1
SCALES = (0.1, 0.2, 0.3, 0.5, 0.7, 1.0)

# The features whose gains are learned. Those from `unseen` on come from examples.
FEATURE_PRIORS = {
    "prior": Prior(0.95, 0.15),
    "mention": Prior(0.0, 1.5, -math.inf),
    "characters": Prior(0.0, 5.0, -math.inf),
    "index": Prior(0.0, 5.0, -math.inf),
    "inner": Prior(0.0, 1.5, -math.inf),
    "unseen": Prior(0.0, 1.5, -math.inf),
    "centroid": Prior(6.0, 7.0),
    "nearest": Prior(1.0, 3.5),
    "paraphrase": Prior(12.0, 7.0),
}
# A ridge regression speaks for the labels themselves, and for those whose vectors are like theirs.
RIDGE_PRIORS = {
    "vectors": Prior(1.0, 2.5),
    "vectors of related labels": Prior(3.0, 2.5),
    "n-grams": Prior(2.5, 3.5),
    "n-grams of related labels": Prior(5.0, 2.5),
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


def keep_vectors(head: Head, evidence: Evidence, label_sets: Sequence[Sequence[int]], rows: Sequence[int]) -> None:
    """Add the examples' vectors to those that are kept, of which each label's latest stay."""
    texts = [text for text, labels in enumerate(label_sets) for _ in labels]
    added = head.example_labels.new_tensor([label for labels in label_sets for label in labels])
    vectors = torch.cat([evidence.vectors[texts], head.example_vectors])
    labels = torch.cat([added, head.example_labels])

    by_label = np.argsort(labels.cpu().numpy(), kind="stable")
    in_order = labels.cpu().numpy()[by_label]
    ranks = np.arange(len(in_order)) - np.searchsorted(in_order, in_order)
    kept = by_label[np.argsort(ranks, kind="stable")[:MAX_KEPT_EXAMPLES]]
    head.example_vectors, head.example_labels = vectors[kept], labels[kept]
    head.example_rows = torch.cat([labels.new_tensor(rows)[texts], head.example_rows])[kept]


def closer_without_self(evidence: Evidence, centroids: torch.Tensor, own_weights: torch.Tensor) -> torch.Tensor:
    """Return the feature `centroid` for texts that are in `centroids` with `own_weights`, as if each were not."""
    products = evidence.vectors @ centroids.T
    squared_norms = centroids.square().sum(dim=1) - 2 * own_weights * products + own_weights.square()
    cosines = (products - own_weights) / squared_norms.clamp(min=1e-6).sqrt()
    return evidence.recipe.cosine_factor * (cosines - evidence.vectors @ evidence.labels.vectors.T)


def label_matrix(label_sets: Sequence[Sequence[int]], num_labels: int, device: torch.device) -> torch.Tensor:
    """Return `[texts, labels]` with 1 for each label of a text."""
    matrix = torch.zeros(len(label_sets), num_labels, device=device)
    pairs = [(row, label) for row, labels in enumerate(label_sets) for label in labels if label != NO_LABEL]
    matrix[[row for row, _ in pairs], [label for _, label in pairs]] = 1
    return matrix


def count_ngrams(head: Head, texts: Sequence[str], recipe: Recipe) -> np.ndarray:
    """Count the n-grams that enough of these distinct texts have, and return their hashes. No other is ever learned."""
    if not len(head.ngram_weights):
        num_labels = len(head.example_counts)
        buckets = min(MAX_BUCKETS, MAX_NGRAM_WEIGHTS // num_labels)
        head.ngram_weights = head.ngram_weights.new_zeros(buckets, num_labels)
        head.document_counts = head.document_counts.new_zeros(buckets)
    common = common_ngrams(texts, recipe)
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        found = text_ngrams(texts[start : start + TEXTS_AT_ONCE], head.idf, recipe, common)
        head.document_counts += head.document_counts.new_tensor(np.bincount(found.indices, minlength=found.shape[1]))
    head.num_documents += len(texts)
    return common


def learn_examples(
    head: Head,
    evidence: Evidence,
    label_sets: Sequence[Sequence[int]],
    rows: Sequence[int],
    common: np.ndarray,
    num_seen: float,
) -> None:
    """Teach `head` a block of examples, which are these `rows` of their source, after `num_seen` others.

    The regressions fit only what the model still gets wrong, so it forgets nothing.
    """
    gold = label_matrix(label_sets, len(head.example_counts), evidence.logits.device)
    num_paths = gold.sum(dim=1, keepdim=True)
    if not num_paths.any():
        keep_vectors(head, evidence, label_sets, rows)
        return
    targets = gold / num_paths.clamp(min=1)
    residuals = (targets - _tempered(head(evidence), targets)) * (num_paths > 0)

    keep_vectors(head, evidence, label_sets, rows)
    head.example_sums += gold.T @ evidence.vectors
    head.example_counts += gold.sum(dim=0)

    factor = evidence.recipe.cosine_factor
    ngrams = text_ngrams(evidence.topics.texts, head.idf, evidence.recipe, common)
    on_vectors = ridge(factor * evidence.vectors @ evidence.vectors.T, residuals, VECTOR_PENALTY)
    on_ngrams = ridge(gram_matrix(ngrams).to(gold.device), residuals, NGRAM_PENALTY)
    labels = functional.normalize(evidence.labels.vectors - evidence.labels.vectors.mean(dim=0), dim=1)

    def for_related_labels(values: torch.Tensor) -> torch.Tensor:
        return (values @ labels) @ labels.T

    held_out = head.features(evidence, head.nearest(evidence, leave_one_out=True)) | {
        "unseen": (head.example_counts == gold).float(),
        "centroid": closer_without_self(evidence, head.centroids(evidence), gold),
        "vectors": on_vectors.held_out,
        "vectors of related labels": for_related_labels(on_vectors.held_out),
        "n-grams": on_ngrams.held_out,
        "n-grams of related labels": for_related_labels(on_ngrams.held_out),
    }
    priors = {name: prior for name, prior in _priors(head, len(gold), num_seen).items() if name in held_out}
    features = [held_out[name] for name in priors]
    choices = choices_among_best(features, head.linear(evidence, ngrams), targets, list(priors.values()))
    # A handful of examples are often the model's worst mistakes, which say little about how good a feature is.
    weight = len(gold) / (len(gold) + PRIOR_EXAMPLES)
    both = [choices, _with_labels_unseen(choices, list(priors).index("unseen"))]
    gains = dict(zip(priors, most_probable_gains(both, list(priors.values()), weight), strict=True))

    def coefficients(name: str, found: Ridge) -> torch.Tensor:
        related = for_related_labels(found.coefficients)
        return gains[name] * found.coefficients + gains[f"{name} of related labels"] * related

    head.gains = {name: gains[name] for name in FEATURE_PRIORS if name in gains}
    head.vector_weights += factor * coefficients("vectors", on_vectors).T @ evidence.vectors
    head.ngram_weights += sparse_product(ngrams.T.tocsr(), coefficients("n-grams", on_ngrams))


def _tempered(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Return probabilities that are no surer than the targets bear out, or their errors would be mostly noise."""
    scale = max(SCALES, key=lambda scale: float(((scale * logits).log_softmax(dim=1) * targets).sum()))
    return (scale * logits).softmax(dim=1)


def _priors(head: Head, num_new: int, num_seen: float) -> dict[str, Prior]:
    """The more examples a model has seen, the closer its gains stay and the less a few new ones are expected to add."""
    priors = dict(FEATURE_PRIORS)
    if num_seen:
        narrowing = math.sqrt(PRIOR_EXAMPLES / (PRIOR_EXAMPLES + num_seen))
        for name, prior in FEATURE_PRIORS.items():
            priors[name] = Prior(head.gains.get(name, 0.0), prior.spread * narrowing, prior.lowest)
    share = math.sqrt(num_new / (num_new + num_seen + ZERO_SHOT_EXAMPLES))
    return priors | {name: prior._replace(mean=prior.mean * share) for name, prior in RIDGE_PRIORS.items()}


def gram_matrix(features: sparse.csr_array) -> torch.Tensor:
    """Return `features @ features.T`. A few dense columns at a time stay in the processor's cache."""
    slices = (features[start : start + 128] for start in range(0, features.shape[0], 128))
    columns = [sparse_product(features, torch.from_numpy(part.T.toarray(order="C"))) for part in slices]
    return torch.cat(columns, dim=1)


def ridge(kernel: torch.Tensor, targets: torch.Tensor, penalty: float) -> Ridge:
    # MPS cannot invert by Cholesky.
    kernel = kernel.cpu() + penalty * torch.eye(len(kernel))
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel)).to(targets.device)
    coefficients = inverse @ targets
    return Ridge(coefficients, targets - coefficients / inverse.diagonal()[:, None])


def _with_labels_unseen(choices: Choices, unseen: int) -> Choices:
    """Return the choices as they would be if some labels, drawn at random, had no examples."""
    features = choices.features.copy()
    is_drawn = np.random.default_rng(0).random(choices.targets.shape) < UNSEEN_SHARE
    features[is_drawn, unseen] = 1
    features[is_drawn, unseen + 1 :] = 0  # all the later features come from examples
    return Choices(features, choices.targets)
