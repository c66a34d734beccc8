"""Learning an adapter from unlabelled texts and from examples. The evidence comes in chunks of texts."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from ..models import Matcher, Runtime, Settings
from ..models.embedding import EmbeddingMatcher, format_1
from ..models.embedding.adapter import Adapter, Evidence
from ..models.embedding.recipe import Recipe
from ..taxonomy import Taxonomy

# Hashed token counts catch brands and jargon that a sentence vector blurs. Many labels get fewer buckets.
MAX_BUCKETS = 2039
MAX_WEIGHTS = 8_000_000

# Unlabelled texts: how much of a label's pull on the average text is removed, and how far it moves to its centroid.
CENTERING, ROUNDS, PULL, PULL_PRIOR = 0.85, 3, 0.9, 3.0
# The pull lengthens the label vectors, so a mention is weighed up and the whole logit down to match.
MENTION_GAIN, SHRINK = 3.6, 0.5
# Examples: the same pull, and the penalties that hold each kind of weight to the zero-shot model.
EXAMPLE_PULL, EXAMPLE_PULL_PRIOR = 0.35, 2.0
OFFSET_PENALTY, MAP_PENALTY, BIAS_PENALTY, GAIN_PENALTY = 0.04, 0.1, 0.1, 0.05
STEPS = 30
# Labels without examples get this share of what examples add to a right label, unless validation data can tell.
NOVELTY, FEWEST_NOVEL = 0.35, 10
# When fewer than this share of the leaves lack examples, those are more likely rare than new, and get less.
RARE_SHARE = 0.2


# Where the examples show that texts have one path, passages must differ far more to be read apart.
ONE_SUBJECT = {"topic_margin": 0.25, "topic_floor": 0.23, "filler_margin": 0.35}
FEWEST_FOR_ONE_SUBJECT = 30


@dataclass(frozen=True)
class Labeled:
    texts: list[str]
    gold: np.ndarray
    """`[texts, labels]` booleans, ancestors included."""


@dataclass(frozen=True)
class FitData:
    """What `fit` was given. A part that was not given is empty."""

    taxonomy: Taxonomy
    train: Labeled
    validation: Labeled
    unlabeled: list[str]


def learn(matcher: Matcher, data: FitData, settings: Settings, runtime: Runtime) -> bool:
    """Teach `matcher` what it can learn with its encoder frozen, and say whether the examples were used."""
    if not isinstance(matcher, EmbeddingMatcher):
        if data.unlabeled:
            raise ValueError(
                f"A model of the architecture {matcher.kind!r} cannot learn from unlabelled texts. Leave them out, or "
                "fit an embedding model and give it this one as its reranker."
            )
        return False
    if not data.train.texts and not data.unlabeled:
        return False
    taxonomy, size = data.taxonomy, matcher.sentence_pooling.size
    adapter = matcher.adapter_for(taxonomy, settings) or Adapter(len(taxonomy), size).to(matcher.device)
    features = size + buckets(taxonomy) if data.train.texts and len(adapter.center) == size else 0
    whole = matcher.with_recipe(matcher.options["recipe"] | format_1.WHOLE_TEXT)

    def read(texts: Sequence[str]) -> list[Evidence]:
        chunks = (texts[start : start + 1024] for start in range(0, len(texts), 1024))
        return [whole.evidence(chunk, taxonomy, settings, runtime, features)[0] for chunk in chunks]

    matcher.use_adapter(_learn_adapter(adapter, data, read, matcher.recipe.temperature), taxonomy)
    if len(data.train.texts) >= FEWEST_FOR_ONE_SUBJECT:
        has_one = path_ends(data.train.gold, taxonomy).sum(axis=1).mean() < 1.05
        margins = {name: value if has_one else getattr(Recipe, name) for name, value in ONE_SUBJECT.items()}
        matcher.options["recipe"] = matcher.options["recipe"] | margins
    return bool(data.train.texts)


def buckets(taxonomy: Taxonomy) -> int:
    return min(MAX_BUCKETS, MAX_WEIGHTS // len(taxonomy))


def _learn_adapter(
    adapter: Adapter, data: FitData, read: Callable[[Sequence[str]], list[Evidence]], temperature: float
) -> Adapter:
    """Return `adapter` improved by the unlabelled texts and then by the examples."""
    taxonomy, train, validation = data.taxonomy, data.train, data.validation
    if data.unlabeled:
        adapter = learn_unlabeled(adapter, read(data.unlabeled), temperature)
    if train.texts:
        adapter = learn_examples(adapter, read(train.texts), train.gold, taxonomy, temperature)
        ends = path_ends(validation.gold, taxonomy)
        is_novel = (ends & ~adapter.has_examples.cpu().numpy()).any(axis=1)
        if is_novel.sum() >= FEWEST_NOVEL:
            adapter.novelty = _tuned_novelty(adapter, read(validation.texts), ends, is_novel)
    return adapter


def _tuned_novelty(
    adapter: Adapter, chunks: Sequence[Evidence], ends: np.ndarray, is_novel: np.ndarray
) -> torch.Tensor:
    """Return the novelty that serves the texts whose labels had no examples and the other texts equally well."""
    logits = torch.cat([adapter(chunk) for chunk in chunks])
    right = torch.from_numpy(ends).to(logits.device)

    def quality(change: float) -> float:
        shares = (2 * (logits + change * ~adapter.has_examples)).softmax(dim=1)
        hits = (shares * right).sum(dim=1).cpu().numpy()
        return sum(hits[kind].mean() for kind in (is_novel, ~is_novel) if kind.any())

    # With novel texts alone nothing would hold the bonus back.
    changes = np.arange(-4, 6.1 if (~is_novel).sum() >= FEWEST_NOVEL else 1.1, 0.25).tolist()
    return adapter.novelty + max(changes, key=quality)


def learn_unlabeled(adapter: Adapter, chunks: Sequence[Evidence], temperature: float) -> Adapter:
    """Move each label toward the texts that it attracts, and away from those that every label does."""
    start, vectors = _centered(adapter, chunks), chunks[0].label_vectors
    size = vectors.shape[1]
    start.bias = start.bias - CENTERING * (vectors - vectors.mean(dim=0)) @ start.center[:size] / temperature
    start.gains[1] += MENTION_GAIN
    adapter = start
    for _ in range(ROUNDS):
        shares = (adapter(chunk).softmax(dim=1) * _on_topic(chunk) for chunk in chunks)
        adapter = _pulled(start, chunks, shares, PULL, PULL_PRIOR, temperature)
    for weights in (adapter.gains, adapter.offsets, adapter.bias, adapter.novelty):
        weights *= SHRINK
    return adapter


def _on_topic(chunk: Evidence) -> torch.Tensor:
    """Weigh down texts that fit no label, so that spam in the pile does not become what a label means."""
    return (chunk.logits.amax(dim=1, keepdim=True) + 1).sigmoid()


def learn_examples(
    adapter: Adapter, chunks: Sequence[Evidence], gold: np.ndarray, taxonomy: Taxonomy, temperature: float
) -> Adapter:
    """Fit a softmax over the labels that have examples, whose weights shrink toward `adapter`'s.

    A label's weights are the sum of its own, its ancestors', and a map of its vector that all labels share. Those
    without examples are left out of the softmax, so nothing teaches the model to avoid them.
    """
    start, vectors = _centered(adapter, chunks), chunks[0].label_vectors
    size, device = vectors.shape[1], vectors.device
    ends = torch.from_numpy(path_ends(gold, taxonomy)).to(device).split([len(chunk.logits) for chunk in chunks])
    seen = torch.from_numpy(gold.any(axis=0)).to(device)
    ancestors = torch.from_numpy(np.stack(taxonomy.ancestry.nonzero()).astype(np.int64)).to(device)
    shapes = (start.offsets.shape, (size, size), (len(taxonomy),), (3,))
    own, shared, bias, gains = parameters = [torch.zeros(shape, device=device, requires_grad=True) for shape in shapes]
    # The optimiser converges in few steps only if a unit of each parameter moves the logits about equally.
    gain_units = torch.tensor([0.05, 1.0, 1.0], device=device)

    def current() -> dict[str, torch.Tensor]:
        inherited = start.offsets.index_add(0, ancestors[0], own[ancestors[1]])
        mapped = nn.functional.pad(vectors @ shared, (0, own.shape[1] - size))
        return {
            "offsets": inherited + mapped,
            "bias": start.bias + 0.3 * bias,
            "gains": start.gains + gains * gain_units,
        }

    def closure() -> torch.Tensor:
        optimizer.zero_grad()
        weights = current()
        # Chunks give their gradients to detached weights one by one, so memory holds a single chunk's graph.
        leaves = {name: weight.detach().requires_grad_() for name, weight in weights.items()}
        penalties = zip((OFFSET_PENALTY, MAP_PENALTY, BIAS_PENALTY, GAIN_PENALTY), parameters, strict=True)
        penalty = torch.stack([strength * weights.square().sum() for strength, weights in penalties]).sum() / len(gold)
        total = penalty.detach()
        for chunk, right in zip(chunks, ends, strict=True):
            logits = torch.func.functional_call(start, leaves, (chunk,)).masked_fill(~seen, -1e4)
            loss = -(_shares(right) * logits.log_softmax(dim=1)).sum() / len(gold)
            loss.backward()
            total = total + loss.detach()
        torch.autograd.backward([penalty, *weights.values()], [None, *(leaf.grad for leaf in leaves.values())])
        return total

    optimizer = torch.optim.LBFGS(parameters, max_iter=STEPS, history_size=6, line_search_fn="strong_wolfe")
    with torch.enable_grad():
        optimizer.step(closure)
    fitted = copy.deepcopy(start)
    fitted.load_state_dict(current(), strict=False)
    fitted = _pulled(fitted, chunks, map(_shares, ends), EXAMPLE_PULL, EXAMPLE_PULL_PRIOR, temperature)
    fitted.has_examples = start.has_examples | seen
    fitted.novelty = NOVELTY * _mean_gain(fitted, chunks, ends)
    missing = 1 - float(fitted.has_examples.cpu().numpy()[taxonomy.is_leaf].mean())
    fitted.bias -= max(0.0, 1 - missing / RARE_SHARE) * fitted.novelty * ~fitted.has_examples
    return fitted


def path_ends(gold: np.ndarray, taxonomy: Taxonomy) -> np.ndarray:
    """Keep the labels of `[texts, labels]` that have no marked descendant."""
    return gold & (gold.astype(np.float32) @ taxonomy.ancestry < 2)


def _shares(right: torch.Tensor) -> torch.Tensor:
    return right / right.sum(dim=1, keepdim=True).clamp(min=1)


def _mean_gain(adapter: Adapter, chunks: Sequence[Evidence], ends: Sequence[torch.Tensor]) -> torch.Tensor:
    """Return how much more logit a right label gets than it would as a label without examples."""
    gains = [
        ((c.features - adapter.center) @ adapter.offsets.T + adapter.bias)[r] for c, r in zip(chunks, ends, strict=True)
    ]
    return torch.cat(gains).mean().clamp(min=0)


def _centered(adapter: Adapter, chunks: Sequence[Evidence]) -> Adapter:
    """Return an adapter that gives the same logits, but measures the chunks' features from their mean."""
    total = torch.stack([chunk.features.sum(dim=0) for chunk in chunks]).sum(dim=0)
    mean = total / sum(len(chunk.features) for chunk in chunks)
    size = len(adapter.center)
    centered = copy.deepcopy(adapter)
    centered.bias = adapter.bias + adapter.offsets @ (mean[:size] - adapter.center)
    centered.center, centered.offsets = mean, nn.functional.pad(adapter.offsets, (0, len(mean) - size))
    return centered


def _pulled(
    adapter: Adapter,
    chunks: Sequence[Evidence],
    shares: Iterable[torch.Tensor],
    pull: float,
    prior: float,
    temperature: float,
) -> Adapter:
    """Move each label's vector toward the centroid of its `shares` of the texts, the further the more it has."""
    size = chunks[0].label_vectors.shape[1]
    sums, counts = torch.zeros_like(chunks[0].label_vectors), torch.zeros_like(adapter.bias)
    for chunk, share in zip(chunks, shares, strict=True):
        sums += share.T @ (chunk.features - adapter.center)[:, :size]
        counts += share.sum(dim=0)
    pulled = copy.deepcopy(adapter)
    weights = pull * counts / (counts + prior)
    pulled.offsets[:, :size] += nn.functional.normalize(sums, dim=1) * weights[:, None] / temperature
    return pulled
