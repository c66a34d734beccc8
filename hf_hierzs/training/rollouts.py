"""RLHR (Liu et al. 2021, section 4.2) as plain functions of scores and a taxonomy: sample, reward, loss."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
import torch
from torch.nn import functional

from ..taxonomy import Taxonomy

Path = tuple[int, ...]  # label indices from the top level down; the root is left out
Step = tuple[Path, list[int], np.ndarray]  # an open path, the labels it may go on to, and their scores


def sample_paths(
    score: Callable[[np.ndarray], np.ndarray],
    taxonomy: Taxonomy,
    rngs: Sequence[np.random.Generator],
    *,
    num_paths: int,
    sampling: str = "coins",
    seen: np.ndarray | None = None,
) -> list[list[Path]]:
    """Walk down from the root, and return each text's finished paths (equations 2 to 5).

    `score` maps `[P, 2]` (text, label) pairs to probabilities. It is called once a level, for the children of open
    paths only, and never twice for one pair. `rngs` has a generator for each text, so that a text's paths do not
    depend on its batch. Labels outside the mask `seen` are neither scored nor taken. A text may get no path.
    """
    advance = flip_coins if sampling == "coins" else draw_one
    beams: list[list[Path]] = [[()] * (1 if sampling == "coins" else num_paths) for _ in rngs]
    finished: list[list[Path]] = [[] for _ in rngs]
    scores: dict[tuple[int, int], float] = {}

    def actions(path: Path) -> list[int]:
        children = taxonomy.children[path[-1]] if path else taxonomy.top.tolist()
        return [child for child in children if seen is None or seen[child]]

    while any(beams):
        wanted = {(text, child) for text, beam in enumerate(beams) for path in beam for child in actions(path)}
        if pairs := sorted(pair for pair in wanted if pair not in scores):
            scores.update(zip(pairs, score(np.array(pairs)).tolist(), strict=True))
        for text, rng in enumerate(rngs):
            if not beams[text]:
                continue
            steps = [(p, actions(p), np.array([scores[text, child] for child in actions(p)])) for p in beams[text]]
            taken = advance(steps, rng, num_paths)
            finished[text] += [path for path, labels in zip(beams[text], taken, strict=True) if path and not labels]
            beams[text] = [(*path, label) for path, labels in zip(beams[text], taken, strict=True) for label in labels]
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


def credit(
    paths: Sequence[Sequence[Path]], rewards: Sequence[Sequence[float]], *, num_paths: int, baseline: float = 0.0
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the `[P, 2]` (text, label) pairs on the paths, and for each its paths' summed (r - b) / M."""
    weights: dict[tuple[int, int], float] = {}
    for text, (own_paths, own_rewards) in enumerate(zip(paths, rewards, strict=True)):
        for path, earned in zip(own_paths, own_rewards, strict=True):
            for label in path:
                weights[text, label] = weights.get((text, label), 0.0) + (earned - baseline) / num_paths
    return torch.tensor(list(weights), dtype=torch.long).reshape(-1, 2), torch.tensor(list(weights.values()))


def policy_loss(logits: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """The negative of equation 9, summed over texts, for the pairs and weights that `credit` gives.

    log pi is the log score of each label taken. Labels passed over and "stop" add no term, so this is a surrogate and
    not the exact policy gradient. Normalising over siblings would leave the level of the scores, which the threshold
    reads, free to drift.
    """
    return -(weights.to(logits.device) * functional.logsigmoid(logits.float())).sum()
