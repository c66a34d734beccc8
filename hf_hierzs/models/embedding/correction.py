"""What `fit` learns on top of a frozen encoder, and how that changes the zero-shot logits."""

import copy
from typing import NamedTuple

import torch
from scipy import sparse
from torch import nn
from torch.nn import functional

from ...taxonomy import Taxonomy
from ...taxonomy.changes import Renames
from .answers import Answers
from .evidence import Evidence
from .moves import NO_LABEL, LabelMove
from .spelling import ngram_counts, sparse_product, tf_idf


class Signals(NamedTuple):
    """What speaks for a label. Each is `[texts, labels]`, or `[labels]` if it is the same for every text."""

    prior: torch.Tensor
    """The zero-shot logit, adapted to any unlabelled texts."""
    mention: torch.Tensor
    inner: torch.Tensor
    unseen: torch.Tensor
    """1 for a label without examples."""
    centroid: torch.Tensor
    """How much more similar the text is to the centroid of a label's vector and examples than to its vector alone."""
    nearest: torch.Tensor
    """The squared similarity to the label's nearest example."""


class Correction(nn.Module):
    """A logit is the `Signals` times their `gains`, plus linear functions of the text's vector and of its n-grams.

    Logits say which label fits best. Whether any fits is a question of its own, which `relevance` answers.
    """

    # From unlabelled texts
    pile_gains: torch.Tensor
    """Of the zero-shot logit and of a mention."""
    pile_weights: torch.Tensor
    pile_bias: torch.Tensor
    pile_centroids: torch.Tensor
    pile_counts: torch.Tensor
    # From examples
    gains: torch.Tensor
    example_sums: torch.Tensor
    example_counts: torch.Tensor
    example_vectors: torch.Tensor
    example_labels: torch.Tensor
    meaning_weights: torch.Tensor
    spelling_weights: torch.Tensor
    document_counts: torch.Tensor
    num_documents: torch.Tensor
    # From either
    relevance_margin: torch.Tensor
    """Texts resemble other texts more than they do a name, so a label that has texts needs this much more."""

    def __init__(self, labels: int, size: int, buckets: int = 0, examples: int = 0, answers: int = 0) -> None:
        super().__init__()
        self.register_buffer("pile_gains", torch.tensor([1.0, 0.0]))
        self.register_buffer("gains", torch.eye(len(Signals._fields))[0].clone())
        for name in ("pile_weights", "pile_centroids", "example_sums", "meaning_weights"):
            self.register_buffer(name, torch.zeros(labels, size))
        for name in ("pile_bias", "pile_counts", "example_counts"):
            self.register_buffer(name, torch.zeros(labels))
        self.register_buffer("example_vectors", torch.zeros(examples, size))
        self.register_buffer("example_labels", torch.zeros(examples, dtype=torch.int64))
        self.register_buffer("spelling_weights", torch.zeros(buckets, labels))
        self.register_buffer("document_counts", torch.zeros(buckets))
        self.register_buffer("num_documents", torch.zeros(()))
        self.register_buffer("relevance_margin", torch.zeros(()))
        self.answers = Answers(answers)

    @property
    def sizes(self) -> dict[str, int]:
        """The arguments that build a correction into which this one's weights load."""
        labels, size = self.example_sums.shape
        return {
            "labels": labels,
            "size": size,
            "buckets": len(self.spelling_weights),
            "examples": len(self.example_labels),
            "answers": len(self.answers.keys),
        }

    def forward(self, evidence: Evidence, nearest: torch.Tensor) -> torch.Tensor:
        """Return `[texts, labels]` logits. `nearest` is the result of the method of that name."""
        if not self.num_documents:
            return self.prior(evidence)
        logits = self.linear(evidence, self.spelling(evidence))
        for gain, signal in zip(self.gains.tolist(), self.signals(evidence, nearest), strict=True):
            logits.add_(signal, alpha=gain)
        return logits

    def prior(self, evidence: Evidence) -> torch.Tensor:
        if not self.pile_counts.any():
            return evidence.logits
        learned = functional.linear(evidence.vectors, self.pile_weights[evidence.asked], self.pile_bias[evidence.asked])
        zero_shot_gain, mention_gain = self.pile_gains.tolist()
        return learned.add_(evidence.logits, alpha=zero_shot_gain).add_(evidence.mentions, alpha=mention_gain)

    def signals(self, evidence: Evidence, nearest: torch.Tensor) -> Signals:
        return Signals(
            prior=self.prior(evidence),
            mention=evidence.mentions,
            inner=evidence.is_inner.float(),
            unseen=(self.example_counts[evidence.asked] == 0).float(),
            centroid=_gain_over_label_vectors(evidence, self.centroids(evidence)),
            nearest=nearest[:, :NO_LABEL][:, evidence.asked].square(),
        )

    def linear(self, evidence: Evidence, spelling: sparse.csr_array) -> torch.Tensor:
        by_spelling = sparse_product(spelling, self.spelling_weights)[:, evidence.asked]
        return by_spelling.addmm(evidence.vectors, self.meaning_weights[evidence.asked].T)

    def spelling(self, evidence: Evidence) -> sparse.csr_array:
        """Return the texts' `[texts, buckets]` n-gram features."""
        counts = ngram_counts(evidence.texts, len(self.spelling_weights), evidence.recipe)
        return tf_idf(counts, self.document_counts.cpu().numpy(), float(self.num_documents))

    def centroids(self, evidence: Evidence) -> torch.Tensor:
        """Return the sum of each label's examples and of its own vector, which counts as `label_weight` of them."""
        return self.example_sums[evidence.asked].add(evidence.label_vectors, alpha=evidence.recipe.label_weight)

    def nearest(self, similarities: torch.Tensor) -> torch.Tensor:
        """Reduce similarities to `example_vectors` to each label's highest, or 0. The last column is for `NO_LABEL`."""
        columns = len(self.example_counts) + 1
        index = (self.example_labels % columns).expand_as(similarities)
        return similarities.new_zeros(len(similarities), columns).scatter_reduce(1, index, similarities, "amax")

    def relevance(self, evidence: Evidence, nearest: torch.Tensor) -> torch.Tensor:
        """Return for each text the best zero-shot logit that it gets with centroids in place of the label vectors."""
        closer = _gain_over_label_vectors(evidence, self.centroids(evidence) + self.pile_centroids)
        has_texts = (self.example_counts + self.pile_counts).clamp(max=1)
        return self.best_logit(evidence, closer, nearest, self.relevance_margin * has_texts)

    def best_logit(
        self, evidence: Evidence, closer: torch.Tensor, nearest: torch.Tensor, margins: torch.Tensor | float = 0.0
    ) -> torch.Tensor:
        """Return each text's best logit after adding `closer`, a gain in similarity, and taking off `margins`.

        A text is marked down by as much as an example of "no label" is nearer to it than any label or other example.
        """
        recipe = evidence.recipe
        mention_gain = max(Signals(*self.gains).mention + self.pile_gains[1], 0)
        logits = evidence.logits.add(closer.clamp_(min=0), alpha=recipe.centroid_relevance / recipe.temperature)
        best = logits.add_(evidence.mentions, alpha=float(mention_gain)).sub_(margins).amax(dim=1)
        to_labels = evidence.logits.amax(dim=1) * recipe.temperature + recipe.origin
        excess = nearest[:, NO_LABEL] - torch.maximum(to_labels, nearest[:, :NO_LABEL].amax(dim=1))
        return best - excess.clamp(min=0) * recipe.none_penalty / recipe.temperature

    def copy_gains_and_spelling(self, other: "Correction") -> None:
        """Take over all that does not rest on an encoder's vectors, from a correction that learned the same texts."""
        for name in ("gains", "spelling_weights", "document_counts"):
            setattr(self, name, getattr(other, name).clone())

    def moved(self, old: Taxonomy, new: Taxonomy, rename: Renames) -> "Correction":
        """Return this correction for another taxonomy. An added label has no texts, but its parent's weights."""
        if old == new and not rename:
            return self
        move = LabelMove(old, new, rename)
        moved = copy.copy(self)
        moved._buffers = dict(self._buffers)
        moved._modules = {"answers": self.answers.moved(move)}
        for name in ("pile_centroids", "pile_counts", "example_sums", "example_counts"):
            setattr(moved, name, move.own(getattr(self, name)))
        for name in ("pile_weights", "pile_bias", "meaning_weights"):
            setattr(moved, name, move.inherited(getattr(self, name)))
        moved.spelling_weights = move.inherited(self.spelling_weights, dim=1)
        moved.example_labels, kept = move.indices(self.example_labels)
        moved.example_vectors = self.example_vectors[kept]
        return moved


def _gain_over_label_vectors(evidence: Evidence, centroids: torch.Tensor) -> torch.Tensor:
    differences = functional.normalize(centroids, dim=1) - evidence.label_vectors
    return (evidence.vectors * evidence.recipe.cosine_factor) @ differences.T
