"""Learning from unlabelled texts: self-training of the label vectors."""

import torch
from torch.nn import functional

from ..models.embedding.features import Evidence
from ..models.embedding.head import Head

ROUNDS = 3
# How much of a label's similarity to the average text is taken off, and how far it moves toward its centroid.
CENTERING = 0.8
PULL = 0.5
# The pull lengthens the label vectors, so a mention is weighed up and the whole logit down to match.
MENTION_GAIN = 2.4
SHRINK = 0.55
# For relevance, all of a label's unlabelled texts count as at most so many examples.
MAX_CENTROID_WEIGHT = 3.0


class UnlabeledLearner:
    """Takes texts block by block. It replaces what `head` had learned from unlabelled texts."""

    def __init__(self, head: Head) -> None:
        self.head = head
        self.sums = torch.zeros_like(head.unlabeled_centroids)
        self.counts = torch.zeros_like(head.unlabeled_counts)

    def learn(self, evidence: Evidence) -> torch.Tensor:
        """Assign the texts to labels and move the labels, in turns. Return the assignment."""
        # Texts that fit no label count for little, so that spam does not become what a label means.
        on_topic = (evidence.logits.amax(dim=1, keepdim=True) + 1).sigmoid()
        logits = evidence.logits
        for _ in range(ROUNDS):
            shares = logits.softmax(dim=1) * on_topic
            sums = self.sums + shares.T @ evidence.vectors
            counts = self.counts + shares.sum(dim=0)
            self._move_labels(evidence, sums, counts)
            logits = self.head.prior(evidence) / SHRINK
        self.sums, self.counts = sums, counts
        return shares

    def _move_labels(self, evidence: Evidence, sums: torch.Tensor, counts: torch.Tensor) -> None:
        """Label vectors are centred, then moved toward the centroid of the texts assigned to them."""
        recipe, labels = evidence.recipe, evidence.labels.vectors
        # Each label has about one vote in the mean, so that centring does not punish a label for being common.
        votes = 1 / (counts + 1)
        mean = votes @ sums / (votes @ counts).clamp(min=1e-6)
        centering = CENTERING * recipe.cosine_factor * (labels - labels.mean(dim=0)) @ mean
        directions = functional.normalize(sums - counts[:, None] * mean, dim=1)
        pulls = directions * (PULL * recipe.cosine_factor**0.5 * counts / (counts + 1))[:, None]
        bias = (-centering - pulls @ mean) / recipe.temperature

        head = self.head
        head.unlabeled_gains = SHRINK * counts.new_tensor([1.0, MENTION_GAIN])
        head.unlabeled_weights = SHRINK * pulls / recipe.temperature
        head.unlabeled_bias = SHRINK * bias
        head.unlabeled_centroids = sums * centroid_weights(counts)[:, None]
        head.unlabeled_counts = counts


def centroid_weights(counts: torch.Tensor) -> torch.Tensor:
    """Return what one unlabelled text weighs in the centroid of each label that has `counts` of them."""
    return MAX_CENTROID_WEIGHT / (counts + MAX_CENTROID_WEIGHT)
