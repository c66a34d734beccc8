from collections import Counter
from math import log

import numpy as np
import pytest
import torch

from hf_hierzs.training.pairs import as_pairs, path_ends, sample_negatives, sigmoid_loss, softmax_loss


def negatives(shops, strategy, count, texts=1):
    """Wrong labels for texts about Arts > Museums, with Sushi unseen and later labels scoring higher."""
    gold = [shops.index["Arts"], shops.index["Museums"]]
    drawn = sample_negatives(
        [gold] * texts,
        shops,
        [np.random.default_rng(0)] * texts,
        strategy=strategy,
        count=count,
        seen=~shops.mask(["Sushi"]),
        score=lambda pairs: pairs[:, 1] / 10,
    )
    return [[shops.ids[label] for label in own] for own in drawn]


@pytest.mark.parametrize("strategy", ["uniform", "siblings", "hard", "all"])
def test_asking_for_too_many_gives_each_seen_wrong_label_once(shops, strategy):
    [drawn] = negatives(shops, strategy, 50)
    assert sorted(drawn) == ["Bakeries", "Books", "Food", "Pizza", "Restaurants", "Wineries"]


def test_uniform_negatives_are_uniform(shops):
    counts = Counter(label for own in negatives(shops, "uniform", 2, texts=1500) for label in own)
    assert list(counts.values()) == pytest.approx([500] * 6, abs=70)


def test_half_the_negatives_are_wrong_turns_on_the_gold_path(shops):
    drawn = negatives(shops, "siblings", 2, texts=100)
    assert {first for first, _ in drawn} == {"Food", "Books", "Wineries"}
    assert "Pizza" in {second for _, second in drawn}


def test_half_the_negatives_are_the_best_scored(shops):
    assert negatives(shops, "hard", 4)[0][:2] == ["Pizza", "Wineries"]


def test_path_ends_are_gold_labels_without_a_gold_child(shops):
    gold = [shops.index[name] for name in ["Food", "Arts", "Books", "Wineries"]]
    assert [shops.ids[label] for label in path_ends(gold, shops)] == ["Books", "Wineries"]


def test_each_text_weighs_the_same_in_the_sigmoid_loss():
    loss = sigmoid_loss(torch.tensor([log(3), log(3), 0.0]), as_pairs([[0, 1], [2]]), [[0], []])
    assert loss.item() == pytest.approx(-(log(3 / 4) + log(1 / 4)) / 2 + log(2))


def test_softmax_loss_shares_the_target_and_knows_none():
    logits = torch.tensor([[2.0, 5.0], [2.0, 5.0]]).log()
    loss = softmax_loss(logits, np.array([4, 7]), [[4, 7], []])
    assert loss.item() == pytest.approx(-(log(2 / 8) + log(5 / 8)) / 2 - log(1 / 8))
