"""The sampler and the loss against a full enumeration of what can happen on a small DAG."""

from collections import Counter
from itertools import combinations, product
from math import prod

import numpy as np
import pytest
import torch

from hf_hierzs.taxonomy import Label, Taxonomy
from hf_hierzs.training.rollouts import (
    drift,
    f1_reward,
    leave_one_out,
    path_credit,
    policy_loss,
    reward,
    sample_paths,
    set_credit,
)

# A and B are on top; D has both as parents, and E is below D.
GRAPH = Taxonomy(Label(n, n, tuple(above)) for n, above in {"A": "", "B": "", "C": "A", "D": "AB", "E": "D"}.items())
CHILDREN = {None: [0, 1], 0: [2, 3], 1: [3], 2: [], 3: [4], 4: []}
SCORES = np.array([0.7, 0.4, 0.5, 0.6, 0.3])
GOLD = {1, 3}
TRIALS = 4000


def coin_outcomes(beam, num_paths):
    """Yield (probability, finished paths) for every way the coins and the thinning can fall."""
    if not beam:
        yield 1.0, ()
        return
    longer = [(*path, child) for path in beam for child in CHILDREN[path[-1] if path else None]]
    for coins in product([False, True], repeat=len(longer)):
        chance = prod(SCORES[p[-1]] if up else 1 - SCORES[p[-1]] for p, up in zip(longer, coins, strict=True))
        heads = [path for path, up in zip(longer, coins, strict=True) if up]
        subsets = list(combinations(heads, min(num_paths, len(heads))))
        for kept in subsets:
            stopped = tuple(path for path in beam if path and all(other[:-1] != path for other in kept))
            for later, paths in coin_outcomes(kept, num_paths):
                yield chance * later / len(subsets), stopped + paths


def walks(path):
    children = CHILDREN[path[-1] if path else None]
    stop = prod(1 - SCORES[child] for child in children)
    total = stop + sum(SCORES[child] for child in children)
    yield stop / total, path
    for child in children:
        for later, whole in walks((*path, child)):
            yield SCORES[child] / total * later, whole


def enumerated(sampling, num_paths):
    if sampling == "coins":
        outcomes = coin_outcomes([()], num_paths)
    else:
        joint = product(list(walks(())), repeat=num_paths)
        outcomes = ((prod(p for p, _ in each), [path for _, path in each if path]) for each in joint)
    exact = Counter()
    for chance, paths in outcomes:
        exact[tuple(sorted(paths))] += chance
    assert sum(exact.values()) == pytest.approx(1)
    return exact


def gradient(paths, num_paths, baseline):
    logits = torch.logit(torch.tensor(SCORES)).requires_grad_()
    advantages = [[reward(path, GOLD, 3.0) - baseline for path in own] for own in paths]
    credit = path_credit(paths, advantages, num_paths=num_paths)
    policy_loss(logits[credit.pairs[:, 1]], credit).backward()
    return logits.grad.numpy() / len(paths)


@pytest.fixture(scope="module", params=[("coins", 1), ("coins", 2), ("draw", 2)], ids=str)
def case(request):
    sampling, num_paths = request.param
    rngs = [np.random.default_rng(0)] * TRIALS
    paths = sample_paths(lambda pairs: SCORES[pairs[:, 1]], GRAPH, rngs, num_paths=num_paths, sampling=sampling)
    return num_paths, paths, enumerated(sampling, num_paths)


def test_sampled_paths_follow_the_enumerated_distribution(case):
    _, paths, exact = case
    counts = Counter(tuple(sorted(own)) for own in paths)
    assert set(counts) <= set(exact)
    for outcome, chance in exact.items():
        assert counts[outcome] / TRIALS == pytest.approx(chance, abs=4 * (chance / TRIALS) ** 0.5)


@pytest.mark.parametrize("baseline", [0.0, 0.5])
def test_expected_gradient_is_the_documented_one(case, baseline):
    num_paths, paths, exact = case
    expected = np.zeros(len(SCORES))
    for outcome, chance in exact.items():
        for path in outcome:
            earned = 3.0 if path in [(1,), (1, 3)] else -1.0
            expected[list(path)] -= chance * (earned - baseline) * (1 - SCORES[list(path)]) / num_paths
    weighted = sum(chance * gradient([outcome], num_paths, baseline) for outcome, chance in exact.items())
    assert weighted == pytest.approx(expected, abs=1e-6)
    assert gradient(paths, num_paths, baseline) == pytest.approx(expected, abs=0.03)


def test_a_path_is_right_through_any_gold_parent():
    both = {0, 1, 3}
    assert [reward(path, both, 5) for path in [(0, 3), (1, 3), (0,), (0, 3, 4), (0, 2)]] == [5, 5, 5, -1, -1]
    assert reward((0, 3), GOLD, 5) == -1


@pytest.mark.parametrize("sampling", ["coins", "draw"])
def test_only_seen_children_of_open_paths_are_scored_and_each_once(sampling):
    asked = []

    def score(pairs):
        asked.extend(pairs[:, 1].tolist())
        return np.ones(len(pairs))

    seen = np.array([True, True, False, True, False])
    [paths] = sample_paths(score, GRAPH, [np.random.default_rng(0)], num_paths=20, sampling=sampling, seen=seen)
    assert asked == [0, 1, 3]
    assert set(paths) == {(0, 3), (1, 3)}


@pytest.mark.parametrize("sampling", ["coins", "draw"])
def test_scores_of_zero_give_no_path_and_no_loss(sampling):
    rngs = [np.random.default_rng(0)]
    paths = sample_paths(lambda pairs: np.zeros(len(pairs)), GRAPH, rngs, num_paths=3, sampling=sampling)
    assert paths == [[]]
    assert not gradient(paths, 3, 0.0).any()


def test_the_rollouts_of_a_text_differ_and_share_its_scores():
    asked = []

    def score(pairs):
        asked.extend(map(tuple, pairs.tolist()))
        return np.where(pairs[:, 0] == 0, SCORES[pairs[:, 1]], 0.0)

    rollouts = sample_paths(score, GRAPH, [np.random.default_rng(0)] * 2, num_paths=5, num_rollouts=6)
    assert len(set(map(tuple, rollouts[:6]))) > 2
    assert rollouts[6:] == [[]] * 6
    assert len(asked) == len(set(asked))


def test_the_f1_reward_counts_each_label_of_a_rollout_once():
    assert f1_reward([(0, 3), (1, 3)], GOLD) == pytest.approx(2 * 2 / (3 + 2))
    assert (f1_reward([], GOLD), f1_reward([], []), f1_reward([(0,)], [])) == (0, 1, 0)


def test_leave_one_out_averages_the_other_rollouts_of_the_same_text():
    rewards = [[5, -1], [5], [], [-1], [], []]
    assert leave_one_out(rewards, 3).tolist() == [5, 2, 3, 0, -1, -1]


def test_the_f1_loss_follows_the_gradient_of_the_expected_f1():
    def expected_f1(scores):
        total = 0
        for coins in product([False, True], repeat=3):
            chance = prod(score if up else 1 - score for score, up in zip(scores, coins, strict=True))
            total = total + chance * f1_reward([(label,) for label in range(3) if coins[label]], {0, 2})
        return total

    flat, logits = Taxonomy.load(["A", "B", "C"]), torch.logit(torch.tensor(SCORES[:3])).requires_grad_()
    [exact] = torch.autograd.grad(expected_f1(logits.sigmoid()), logits)
    rngs = [np.random.default_rng(0)] * 1000
    rollouts = sample_paths(lambda pairs: SCORES[pairs[:, 1]], flat, rngs, num_paths=3, num_rollouts=4)
    rewards = [[f1_reward(paths, {0, 2})] for paths in rollouts]
    credit = set_credit(rollouts, np.ravel(rewards) - leave_one_out(rewards, 4), flat, num_rollouts=4)
    policy_loss(logits[credit.pairs[:, 1]], credit).backward()
    assert (-logits.grad / len(rngs)).tolist() == pytest.approx(exact.tolist(), abs=0.008)


def test_a_label_is_passed_over_only_where_its_parent_was_taken():
    credit = set_credit([[(0, 2)], [(0,)], [(1,)]], [3.0, 6.0, -9.0], GRAPH, num_rollouts=3)
    weights = dict(zip(credit.pairs[:, 1].tolist(), credit.weights.tolist(), strict=True))
    assert weights == {0: [3, -3], 1: [-3, 3], 2: [1, 2]}


def test_drift_is_the_divergence_from_the_starting_scores():
    start = torch.tensor([0.5, 1.0])
    assert drift(torch.tensor([0.0, 50.0]), start) == pytest.approx(0, abs=1e-6)
    assert drift(torch.logit(torch.tensor([0.2, 0.5])), start) == pytest.approx(np.log(1.25) + np.log(2), abs=1e-6)
