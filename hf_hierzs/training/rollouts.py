"""RLHR (Liu et al. 2021, section 4.2) as plain functions of scores and a taxonomy: sample, reward, loss."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch.nn import functional

from ..taxonomy import Taxonomy

Path = tuple[int, ...]  # label indices from the top level down; the root is left out
Step = tuple[Path, list[int], np.ndarray]  # an open path, the labels it may go on to, and their scores


class Credit(NamedTuple):
    """What the loss is made of."""

    pairs: torch.Tensor
    """`[P, 2]` of (text, label)."""
    weights: torch.Tensor
    """`[P, 2]`: of the log chance that the label is taken, and that it is passed over."""

    @classmethod
    def of(cls, weights: Mapping[tuple[int, int], list[float]]) -> Self:
        pairs = torch.tensor(list(weights), dtype=torch.long)
        return cls(pairs.reshape(-1, 2), torch.tensor(list(weights.values()), dtype=torch.float32).reshape(-1, 2))


def sample_paths(
    score: Callable[[np.ndarray], np.ndarray],
    taxonomy: Taxonomy,
    rngs: Sequence[np.random.Generator],
    *,
    num_paths: int,
    sampling: str = "coins",
    seen: np.ndarray | None = None,
    num_rollouts: int = 1,
) -> list[list[Path]]:
    """Walk down from the root, and return each rollout's finished paths (equations 2 to 5).

    The first `num_rollouts` lists are those of the first text, and so on.

    `score` maps `[P, 2]` (text, label) pairs to probabilities. It is called once a level, for the children of open
    paths only, and never twice for one pair. `rngs` has a generator for each text, so that a text's paths do not
    depend on its batch. Labels outside the mask `seen` are neither scored nor taken. A rollout may get no path.
    """
    advance = flip_coins if sampling == "coins" else draw_one
    texts = [text for text in range(len(rngs)) for _ in range(num_rollouts)]
    beams: list[list[Path]] = [[()] * (1 if sampling == "coins" else num_paths) for _ in texts]
    finished: list[list[Path]] = [[] for _ in texts]
    scores: dict[tuple[int, int], float] = {}

    def actions(path: Path) -> list[int]:
        children = taxonomy.children[path[-1]] if path else taxonomy.top.tolist()
        return [child for child in children if seen is None or seen[child]]

    while any(beams):
        wanted = {
            (text, child) for text, beam in zip(texts, beams, strict=True) for path in beam for child in actions(path)
        }
        if pairs := sorted(pair for pair in wanted if pair not in scores):
            scores.update(zip(pairs, score(np.array(pairs)).tolist(), strict=True))
        for rollout, text in enumerate(texts):
            if not (beam := beams[rollout]):
                continue
            steps = [(path, actions(path), np.array([scores[text, child] for child in actions(path)])) for path in beam]
            taken = advance(steps, rngs[text], num_paths)
            finished[rollout] += [path for path, labels in zip(beam, taken, strict=True) if path and not labels]
            beams[rollout] = [(*path, label) for path, labels in zip(beam, taken, strict=True) for label in labels]
    return finished


def flip_coins(steps: list[Step], rng: np.random.Generator, num_paths: int) -> list[list[int]]:
    """Take each child with the probability of its score, then thin those taken at random to `num_paths`."""
    heads = [
        (position, children[i])
        for position, (_, children, scores) in enumerate(steps)
        for i in np.flatnonzero(rng.random(len(children)) < scores)
    ]
    taken: list[list[int]] = [[] for _ in steps]
    for i in sorted(rng.permutation(len(heads))[:num_paths]):
        taken[heads[i][0]].append(heads[i][1])
    return taken


def draw_one(steps: list[Step], rng: np.random.Generator, num_paths: int) -> list[list[int]]:
    """Let each path take one child in proportion to its score, or stop in proportion to the chance that none fits."""
    taken = []
    for _, children, scores in steps:
        bounds = np.cumsum([*scores, np.prod(1 - scores)])
        choice = int(np.searchsorted(bounds, rng.random() * bounds[-1], side="right"))
        taken.append(children[choice : choice + 1])
    return taken


def reward(path: Path, gold: Collection[int], reward_scale: float) -> float:
    """Equation 6. A path of gold labels lies within some gold path, whichever parents it went through."""
    return reward_scale if all(label in gold for label in path) else -1.0


def f1_reward(paths: Sequence[Path], gold: Collection[int]) -> float:
    """Return the Example-F1 of all the labels on a rollout's paths. A right "no label" earns 1."""
    chosen = {label for path in paths for label in path}
    size = len(chosen) + len(gold)
    return 2 * len(chosen.intersection(gold)) / size if size else 1.0


def leave_one_out(rewards: Sequence[Sequence[float]], num_rollouts: int) -> np.ndarray:
    """Return for each rollout the mean of the rewards of its text's other rollouts, or 0 if they have none."""
    totals = np.reshape([sum(own) for own in rewards], (-1, num_rollouts))
    counts = np.reshape([len(own) for own in rewards], (-1, num_rollouts))
    other_totals = totals.sum(axis=1, keepdims=True) - totals
    other_counts = counts.sum(axis=1, keepdims=True) - counts
    return (other_totals / np.maximum(other_counts, 1)).ravel()


def path_credit(
    rollouts: Sequence[Sequence[Path]], advantages: Sequence[Sequence[float]], *, num_paths: int, num_rollouts: int = 1
) -> Credit:
    """Equation 9: each label on a path gets that path's advantage, over M.

    Labels passed over and "stop" add no term, so this is a surrogate and not the exact policy gradient. Normalising
    over siblings would leave the level of the scores, which the threshold reads, free to drift.
    """
    weights: dict[tuple[int, int], list[float]] = defaultdict(lambda: [0.0, 0.0])
    for rollout, (paths, own_advantages) in enumerate(zip(rollouts, advantages, strict=True)):
        for path, advantage in zip(paths, own_advantages, strict=True):
            for label in path:
                weights[rollout // num_rollouts, label][0] += advantage / (num_paths * num_rollouts)
    return Credit.of(weights)


def set_credit(
    rollouts: Sequence[Sequence[Path]], advantages: Sequence[float], taxonomy: Taxonomy, *, num_rollouts: int
) -> Credit:
    """Give a rollout's advantage to the labels that it took, and to those that it was offered and passed over.

    A label that none of a text's rollouts took is left out: it explains no difference between their rewards, and most
    labels are such, so a cross-encoder is spared most of its passes.
    """
    weights: dict[tuple[int, int], list[float]] = defaultdict(lambda: [0.0, 0.0])
    chosen = [{label for path in paths for label in path} for paths in rollouts]
    top = set(taxonomy.top.tolist())
    for rollout, (taken, advantage) in enumerate(zip(chosen, advantages, strict=True)):
        text = rollout // num_rollouts
        for label in sorted(set().union(*chosen[text * num_rollouts : (text + 1) * num_rollouts])):
            if label in taken:
                weights[text, label][0] += advantage / num_rollouts
            elif label in top or not taken.isdisjoint(taxonomy.parents[label]):
                weights[text, label][1] += advantage / num_rollouts
    return Credit.of(weights)


def policy_loss(logits: torch.Tensor, credit: Credit) -> torch.Tensor:
    """The negative of the advantages times log pi, summed over texts. `logits` are those of `credit.pairs`."""
    log_chances = functional.logsigmoid(torch.stack([logits, -logits], dim=1).float())
    return -(credit.weights.to(logits.device) * log_chances).sum()


def drift(logits: torch.Tensor, start: torch.Tensor) -> torch.Tensor:
    """Return the KL divergence of the scores of `logits` from the scores `start`, summed over the pairs."""
    cross_entropy = functional.binary_cross_entropy_with_logits(logits.float(), start, reduction="sum")
    entropy = torch.special.entr(start) + torch.special.entr(1 - start)
    return cross_entropy - entropy.sum()
