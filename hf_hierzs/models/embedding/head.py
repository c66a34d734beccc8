"""What `fit` learns on top of a frozen encoder, and how that changes the zero-shot logits."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import nn
from torch.nn import functional

from .answers import Answers
from .features import Evidence
from .label_mapping import NO_LABEL, LabelMapping
from .ngrams import inverse_frequencies, sparse_product, text_ngrams
from .token_weights import TokenWeights

# How often a text that is a phrase of the coding index has that phrase's label, until examples show it
INDEX_SCORE = 0.9
# Logits for each unit of `none_likeness`
NONE_STEEPNESS = 40.0
# A text whose similarity to an example falls short of a copy's by less than this says the same in other words.
PARAPHRASE_DISTANCE = 0.1


class Head(nn.Module):
    """A logit is the `features` times their `gains`, plus linear functions of the text's vector and of its n-grams.

    Logits say which label fits best. Whether any fits is a question of its own, which `relevance` answers.
    """

    # From unlabelled texts
    unlabeled_gains: torch.Tensor
    """Of the zero-shot logit and of a mention."""
    unlabeled_weights: torch.Tensor
    unlabeled_bias: torch.Tensor
    unlabeled_centroids: torch.Tensor
    unlabeled_counts: torch.Tensor
    # From examples
    example_sums: torch.Tensor
    example_counts: torch.Tensor
    example_vectors: torch.Tensor
    example_labels: torch.Tensor
    example_rows: torch.Tensor
    """The row of `train` that each vector is of, or -1 where that is not known."""
    vector_weights: torch.Tensor
    ngram_weights: torch.Tensor
    document_counts: torch.Tensor
    num_documents: torch.Tensor
    rare_below: torch.Tensor
    """In a migrated head, buckets that fewer texts filled hold rare n-grams. Fitting leaves none."""
    index_score: torch.Tensor
    # From either
    relevance_margin: torch.Tensor
    """Texts resemble other texts more than they do a name, so a label that has texts needs this much more."""

    def __init__(
        self,
        size: int,
        labels: int,
        buckets: int = 0,
        examples: int = 0,
        answers: int = 0,
        tokens: int = 0,
        gains: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__()
        self.gains = dict(gains or {"prior": 1.0})
        for name in ("unlabeled_weights", "unlabeled_centroids", "example_sums", "vector_weights"):
            self.register_buffer(name, torch.zeros(labels, size))
        for name in ("unlabeled_bias", "unlabeled_counts", "example_counts"):
            self.register_buffer(name, torch.zeros(labels))
        for name in ("example_labels", "example_rows"):
            self.register_buffer(name, torch.zeros(examples, dtype=torch.int64))
        for name in ("num_documents", "rare_below", "relevance_margin"):
            self.register_buffer(name, torch.zeros(()))
        self.register_buffer("unlabeled_gains", torch.tensor([1.0, 0.0]))
        self.register_buffer("example_vectors", torch.zeros(examples, size))
        self.register_buffer("ngram_weights", torch.zeros(buckets, labels))
        self.register_buffer("document_counts", torch.zeros(buckets))
        self.register_buffer("index_score", torch.tensor(INDEX_SCORE))
        self.answers = Answers(answers)
        self.tokens = TokenWeights(labels, tokens) if tokens else None

    @property
    def options(self) -> dict[str, Any]:
        """The arguments, besides the size of a vector, that build a head into which this one's weights load."""
        return {
            "labels": len(self.example_counts),
            "buckets": len(self.ngram_weights),
            "examples": len(self.example_labels),
            "answers": len(self.answers.keys),
            "tokens": len(self.tokens.center) if self.tokens else 0,
            "gains": dict(self.gains),
        }

    @property
    def idf(self) -> np.ndarray:
        return inverse_frequencies(self.document_counts.cpu().numpy(), float(self.num_documents))

    def forward(self, evidence: Evidence, nearest: torch.Tensor | None = None) -> torch.Tensor:
        """Return `[texts, labels]` logits. `nearest` is the result of the method of that name."""
        if not self.num_documents:
            return self.prior(evidence)
        logits = self.linear(evidence, text_ngrams(evidence.topics.texts, self.idf, evidence.recipe))
        for name, values in self.features(evidence, self.nearest(evidence) if nearest is None else nearest).items():
            if self.gains.get(name):
                logits.add_(values, alpha=self.gains[name])
        return logits

    def features(self, evidence: Evidence, nearest: torch.Tensor) -> dict[str, torch.Tensor]:
        """Return the features of `evidence`, and those that texts have added."""
        identical = evidence.recipe.cosine_factor + evidence.recipe.cosine_offset
        return evidence.features | {
            "prior": self.prior(evidence),
            "unseen": (self.example_counts == 0).float(),
            "centroid": _gain_over_label_vectors(evidence, self.centroids(evidence)),
            "nearest": nearest[:, :NO_LABEL].square(),
            "paraphrase": (1 - (identical - nearest[:, :NO_LABEL]) / PARAPHRASE_DISTANCE).clamp_(min=0),
        }

    def prior(self, evidence: Evidence) -> torch.Tensor:
        """Return the zero-shot logits, adapted to any unlabelled texts."""
        if not self.unlabeled_counts.any():
            return evidence.logits
        learned = functional.linear(evidence.vectors, self.unlabeled_weights, self.unlabeled_bias)
        zero_shot, mention = self.unlabeled_gains.tolist()
        return learned.add_(evidence.logits, alpha=zero_shot).add_(evidence.features["mention"], alpha=mention)

    def linear(self, evidence: Evidence, ngrams: sparse.csr_array) -> torch.Tensor:
        return sparse_product(ngrams, self.ngram_weights).addmm(evidence.vectors, self.vector_weights.T)

    def centroids(self, evidence: Evidence) -> torch.Tensor:
        """Return the sum of each label's examples and of its own vector, which counts as `label_weight` of them."""
        return self.example_sums.add(evidence.labels.vectors, alpha=evidence.recipe.label_weight)

    def nearest(self, evidence: Evidence, leave_one_out: bool = False) -> torch.Tensor:
        """Return the similarity to each label's nearest example, or 0. The last column is for `NO_LABEL`."""
        similarities = evidence.similarities(self.example_vectors)
        if leave_one_out:
            itself = evidence.recipe.cosine_factor * (1 - 1e-4) + evidence.recipe.cosine_offset
            similarities.masked_fill_(similarities > itself, 0)
        columns = len(self.example_counts) + 1
        index = (self.example_labels % columns).expand_as(similarities)
        return similarities.new_zeros(len(similarities), columns).scatter_reduce(1, index, similarities, "amax")

    def relevance(self, evidence: Evidence, nearest: torch.Tensor) -> torch.Tensor:
        """Return for each text the best zero-shot logit that it gets with centroids in place of the label vectors."""
        closer = _gain_over_label_vectors(evidence, self.centroids(evidence) + self.unlabeled_centroids)
        has_texts = (self.example_sums.any(dim=1) + self.unlabeled_counts).clamp(max=1)
        best = self.best_logit(evidence, closer, nearest, self.relevance_margin * has_texts)
        is_nearest_to_none = nearest[:, NO_LABEL] > nearest[:, :NO_LABEL].amax(dim=1)
        if not is_nearest_to_none.any():
            return best
        ceiling = (evidence.recipe.none_likeness - self._likeness_to_none(evidence)) * NONE_STEEPNESS
        return torch.where(is_nearest_to_none, best.minimum(ceiling), best)

    def _likeness_to_none(self, evidence: Evidence) -> torch.Tensor:
        """Return each text's highest partial correlation with an example of "no label", given its best label.

        "Thanks, the refund arrived" and "I want a refund" are alike, but only in what the label Refund explains.
        """
        examples = self.example_vectors[self.example_labels == NO_LABEL]
        examples = torch.cat([examples, functional.normalize(examples.sum(dim=0, keepdim=True))])
        best = evidence.logits.argmax(dim=1, keepdim=True)
        text_to_label = evidence.features["similarity"].gather(1, best).clamp(-0.9, 0.9)
        example_to_label = evidence.recipe.similarities(evidence.labels.vectors[best[:, 0]], examples).clamp(-0.9, 0.9)
        unexplained = evidence.similarities(examples).clamp(max=1) - text_to_label * example_to_label
        return (unexplained / ((1 - text_to_label**2) * (1 - example_to_label**2)).sqrt()).amax(dim=1)

    def best_logit(
        self, evidence: Evidence, closer: torch.Tensor, nearest: torch.Tensor, margins: torch.Tensor | float = 0.0
    ) -> torch.Tensor:
        """Return each text's best logit after adding `closer`, a gain in similarity, and taking off `margins`.

        A text is marked down by as much as an example of "no label" is nearer to it than any label or other example.
        """
        recipe = evidence.recipe
        mention_gain = max(self.gains.get("mention", 0) + float(self.unlabeled_gains[1]), 0)
        logits = evidence.logits.add(closer.clamp_(min=0), alpha=recipe.centroid_relevance / recipe.temperature)
        best = logits.add_(evidence.features["mention"], alpha=mention_gain).sub_(margins).amax(dim=1)
        to_labels = evidence.logits.amax(dim=1) * recipe.temperature + recipe.origin
        excess = nearest[:, NO_LABEL] - torch.maximum(to_labels, nearest[:, :NO_LABEL].amax(dim=1))
        return best - excess.clamp(min=0) * recipe.none_penalty / recipe.temperature

    def copy(self) -> "Head":
        """Return a head that shares these tensors, but can be given others."""
        other = copy.copy(self)
        other._buffers, other._modules, other.gains = dict(self._buffers), dict(self._modules), dict(self.gains)
        return other

    def without_rare_ngrams(self) -> "Head":
        is_kept = self.document_counts >= self.rare_below
        other = self.copy()
        other.ngram_weights = self.ngram_weights.masked_fill(~is_kept[:, None], 0)
        other.document_counts = self.document_counts * is_kept
        other.rare_below = torch.zeros_like(self.rare_below)
        other.tokens = self.tokens and self.tokens.without_rare()
        return other

    def moved(self, mapping: LabelMapping) -> "Head":
        """Return this head for another taxonomy. An added label has no texts, but its parent's weights."""
        moved = self.copy()
        for name in ("unlabeled_centroids", "unlabeled_counts", "example_sums", "example_counts"):
            setattr(moved, name, mapping.total(getattr(self, name)))
        moved.unlabeled_weights = mapping.mean(self.unlabeled_weights, inherit=True)
        moved.unlabeled_bias = mapping.mean(self.unlabeled_bias, inherit=True)
        moved.vector_weights = mapping.total(self.vector_weights, inherit=True)
        moved.ngram_weights = mapping.total(self.ngram_weights.T, inherit=True).T.contiguous()
        entries, moved.example_labels = mapping.entries(self.example_labels)
        moved.example_vectors, moved.example_rows = self.example_vectors[entries], self.example_rows[entries]
        moved.answers = self.answers.moved(mapping)
        moved.tokens = self.tokens and self.tokens.moved(mapping)
        return moved


def _gain_over_label_vectors(evidence: Evidence, centroids: torch.Tensor) -> torch.Tensor:
    differences = functional.normalize(centroids, dim=1) - evidence.labels.vectors
    return (evidence.vectors * evidence.recipe.cosine_factor) @ differences.T
