"""Learning what each field of a row is worth, for its meaning and for its character n-grams."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from ..models.embedding.features import Evidence
from ..models.embedding.fields import Fields, pertinence, worth
from ..models.embedding.ngrams import field_ngrams, inverse_frequencies
from .examples import MAX_BUCKETS, NGRAM_PENALTY, VECTOR_PENALTY, gram_matrix, label_matrix, ridge

MAX_ROWS = 400
STEPS = 20
# The spreads of normal priors on the logarithms of the fields' weights and of the gains
WEIGHT_SPREAD = 1.5
GAIN_SPREAD = 0.5
# A handful of rows favour any field by chance, so with this many the weights have half their spread.
HALF_SPREAD_ROWS = 100
# Of the zero-shot logit, the regression on vectors and that on n-grams
GAINS = (0.8, 8.0, 8.0)


def field_weights(
    fields: Fields, evidence: Evidence, label_sets: Sequence[Sequence[int]], common: np.ndarray
) -> dict[str, list[float]]:
    """Return the weights under which a model of all the other rows best predicts each row's labels.

    `evidence` is of the values of `fields`, and `common` are the n-grams that may be learned.
    """
    recipe, labels = evidence.recipe, evidence.labels.vectors.cpu()
    names = list(dict.fromkeys(fields.names))
    columns = np.array([names.index(name) for name in fields.names])
    shape = (len(names), len(label_sets))
    vectors, is_present = torch.zeros(*shape, labels.shape[1]), torch.zeros(shape)
    worths = torch.tensor([worth(value) for value in fields.values])
    weights = worths * pertinence(evidence.features["similarity"]).cpu()
    vectors[columns, fields.owners] = evidence.vectors.cpu() * weights[:, None]
    is_present[columns, fields.owners] = 1

    found = field_ngrams(fields.values, np.ones(MAX_BUCKETS), recipe, common)
    counts = np.bincount(found.indices, minlength=MAX_BUCKETS).clip(max=len(label_sets))
    ngrams = field_ngrams(fields.values, inverse_frequencies(counts, len(label_sets)), recipe, common)
    kernels = torch.zeros(*shape, len(label_sets))
    for column, kernel in enumerate(kernels):
        rows = fields.owners[columns == column]
        kernel[np.ix_(rows, rows)] = gram_matrix(ngrams[np.flatnonzero(columns == column)])
    gold = label_matrix(label_sets, len(labels), labels.device)
    targets = gold / gold.sum(dim=1, keepdim=True)

    spread = WEIGHT_SPREAD * len(targets) / (len(targets) + HALF_SPREAD_ROWS)
    log_weights = torch.zeros(len(names), 2, requires_grad=True)
    log_gains = torch.zeros(len(GAINS), requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [log_weights, log_gains], max_iter=STEPS, tolerance_change=0.01, line_search_fn="strong_wolfe"
    )

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        of_vectors, of_ngrams = log_weights.exp().T
        pooled = functional.normalize(torch.einsum("f,frd->rd", of_vectors, vectors))
        zero_shot = recipe.cosine_factor * pooled @ labels.T / recipe.temperature
        residuals = targets - zero_shot.softmax(dim=1)
        shares = functional.normalize(of_ngrams[:, None] * is_present, dim=0)
        kernel = (shares[:, :, None] * kernels * shares[:, None, :]).sum(dim=0)
        on_vectors = ridge(recipe.cosine_factor * pooled @ pooled.T, residuals, VECTOR_PENALTY)
        on_ngrams = ridge(kernel, residuals, NGRAM_PENALTY)
        gains = torch.tensor(GAINS) * log_gains.exp()
        logits = gains[0] * zero_shot + gains[1] * on_vectors.held_out + gains[2] * on_ngrams.held_out
        penalty = (log_weights / spread).square().sum() + (log_gains / GAIN_SPREAD).square().sum()
        total = functional.cross_entropy(logits, targets, reduction="sum") + penalty / 2
        total.backward()
        return total.detach()

    optimizer.step(loss)
    relative = (log_weights - log_weights.amax(dim=0)).exp().clamp(min=1e-3).detach()
    return {name: [round(weight, 4) for weight in own] for name, own in zip(names, relative.tolist(), strict=True)}
