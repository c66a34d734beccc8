import itertools
import random

import numpy as np
import pytest
import torch

from hf_hierzs import rollback
from hf_hierzs.fitting.thresholds import tune_thresholds
from hf_hierzs.models import Link, Settings
from hf_hierzs.scoring.decoding import decode
from hf_hierzs.scoring.link import apply_link
from hf_hierzs.scoring.paths import best_chain, paths
from hf_hierzs.scoring.results import build_results
from hf_hierzs.scoring.route import Scores
from hf_hierzs.taxonomy import Label, Taxonomy


def random_case(seed):
    rng = random.Random(seed)
    labels = []
    for i in range(rng.randint(1, 10)):
        parents = tuple(str(p) for p in rng.sample(range(i), min(i, rng.choice([0, 1, 1, 2, 3]))))
        labels.append(Label(str(i), f"name {i}", parents))
    rng.shuffle(labels)
    # Few distinct values, so that ties are common.
    scores = {label.id: rng.choice([0.05, 0.2, 0.3, 0.4, 0.6, 0.9]) for label in labels}
    return Taxonomy(labels), scores, [rng.choice([0, 0.1, 0.3, 0.45]) for _ in range(rng.randint(1, 3))]


def all_chains(taxonomy, label):
    parents = taxonomy[label].parents
    return [[*chain, label] for parent in parents for chain in all_chains(taxonomy, parent)] or [[label]]


def chosen_ids(taxonomy, scores, **arguments):
    chosen = decode(np.array([[scores[label] for label in taxonomy]]), taxonomy, **arguments)[0]
    return {taxonomy.ids[i] for i in np.flatnonzero(chosen)}


@pytest.mark.parametrize("block", range(4))
def test_decoders_agree_with_a_reference_that_lists_every_chain(block):
    for seed in range(100 * block, 100 * block + 100):
        taxonomy, scores, floors = random_case(seed)
        flat = {label for label in taxonomy if scores[label] >= 0.5}
        rooted = {label for label in flat if any(set(chain) <= flat for chain in all_chains(taxonomy, label))}
        floor = {i: floors[min(min(map(len, all_chains(taxonomy, i))), len(floors)) - 1] for i in taxonomy}
        repairs = []
        for orphan in flat - rooted:
            admissible = [c for c in all_chains(taxonomy, orphan) if all(scores[a] >= floor[a] for a in c[:-1])]
            weakest = [min(scores[a] for a in chain[:-1]) for chain in admissible]
            repairs.append([c for c, w in zip(admissible, weakest, strict=True) if w == max(weakest)] or [[]])
        right = [rooted.union(*chains) for chains in itertools.product(*repairs)]

        assert chosen_ids(taxonomy, scores, threshold=0.5, decoding="flat") == flat
        assert chosen_ids(taxonomy, scores, threshold=0.5, decoding="top-down") == rooted
        found = chosen_ids(taxonomy, scores, threshold=0.5, rollback_thresholds=floors)
        assert found in right
        backwards = Taxonomy(Label(x.id, x.name, x.parents[::-1]) for x in reversed(taxonomy.labels))
        assert set(rollback(scores, backwards, 0.5, floors)) == found
        single = chosen_ids(taxonomy, scores, threshold=0.5, rollback_thresholds=floors, multi_label=False)
        assert single <= found
        assert any(single == set(c) for label in single for c in all_chains(taxonomy, label)) or not found


@pytest.mark.parametrize("decoding", ["rollback", "flat"])
def test_results_of_many_texts_are_those_worked_out_for_each_text_alone(decoding):
    settings = Settings(threshold=0.35, decoding=decoding, top_k=3)
    for seed in range(60):
        taxonomy = random_case(seed)[0]
        values = np.array([np.nan, 0, 0.2, 0.4, 0.6, 0.9], dtype=np.float32)
        scores = np.random.default_rng(seed).choice(values, size=(8, len(taxonomy)))
        results = build_results(Scores(scores, scores, scores, {}, [False] * 8, ["en"] * 8), taxonomy, settings, False)
        chosen = decode(scores, taxonomy, threshold=0.35, decoding=decoding)
        for result, own, row in zip(results, chosen, scores, strict=True):
            labels = sorted(np.flatnonzero(own), key=lambda i: (-row[i], taxonomy.levels[i], taxonomy.ids[i]))
            leaves = np.flatnonzero(taxonomy.is_leaf & ~np.isnan(row))
            best = sorted(leaves, key=lambda i: (-row[i], taxonomy.ids[i]))[:3]
            assert result["labels"] == [taxonomy.ids[i] for i in labels]
            assert result["scores"] == row[labels].tolist()
            for key, chains in [
                ("paths", paths(own, row, taxonomy)),
                ("suggestions", [best_chain(leaf, row, taxonomy) for leaf in best]),
            ]:
                expected = [([taxonomy.ids[i] for i in chain], row[chain[-1]]) for chain in chains]
                assert [(path["ids"], path["score"]) for path in result[key]] == expected


def test_rollback_repairs_along_the_stronger_parent_or_drops(shops):
    scores = {"Food": 0.2, "Arts": 0.3, "Wineries": 0.9, "Pizza": 0.8, "Restaurants": 0.05}
    assert rollback(scores, shops) == ["Wineries", "Arts"]
    assert rollback(scores, shops, rollback_thresholds=[0.1, 0.01]) == [
        "Wineries",
        "Pizza",
        "Arts",
        "Food",
        "Restaurants",
    ]
    assert rollback(scores, shops, rollback_thresholds=0.4) == []


def test_a_label_that_was_not_scored_is_never_chosen(shops):
    assert rollback({"Pizza": 0.9, "Food": 0.9}, shops, threshold=0, rollback_thresholds=0) == ["Food"]


@pytest.mark.parametrize(
    ("scores", "arguments", "message"),
    [
        ({"Food": 3.2}, {}, "probabilities"),
        ({"Fod": 0.5}, {}, "Did you mean 'Food'"),
        (np.zeros(4), {}, "one per label, 9"),
        ({"Food": 0.5}, {"threshold": 50}, "from 0 to 1"),
        ({"Food": 0.5}, {"rollback_thresholds": []}, "one for each level"),
    ],
)
def test_rollback_refuses_bad_input(shops, scores, arguments, message):
    with pytest.raises(ValueError, match=message):
        rollback(scores, shops, **arguments)


def test_auto_picks_the_cut_with_the_best_expected_f1(shops):
    # 2 * .9 / (1 + 1.7) = .67; 2 * 1.35 / 3.7 = .73; 2 * 1.6 / 4.7 = .68.
    assert rollback({"Food": 0.9, "Bakeries": 0.45, "Restaurants": 0.25, "Arts": 0.1}, shops, "auto") == [
        "Food",
        "Bakeries",
    ]
    assert rollback({"Food": 0.2, "Arts": 0.1}, shops, "auto") == []


def test_paths_follow_the_strongest_chain_and_may_stop_early(shops):
    scores = {"Food": 0.6, "Arts": 0.7, "Wineries": 0.55, "Restaurants": 0.58}
    array = np.array([scores.get(label, 0) for label in shops])
    found = [[shops.ids[i] for i in path] for path in paths(array > 0.5, array, shops)]
    assert found == [["Food", "Restaurants"], ["Arts", "Wineries"]]


def test_a_dag_with_exponentially_many_paths_is_decoded():
    above = [(f"{level - 1}a", f"{level - 1}b") if level else () for level in range(60)]
    taxonomy = Taxonomy(Label(f"{level}{side}", side, above[level]) for level in range(60) for side in "ab")
    assert len(rollback(dict.fromkeys(taxonomy, 0.3) | {"59a": 0.9}, taxonomy)) == 60


def test_softmax_link_sums_each_subtree_once_and_can_say_none(shops):
    logits = np.full((2, len(shops)), -20, dtype=np.float32)
    logits[0, shops.mask(["Wineries", "Pizza"])] = 10
    scores = apply_link(Link("softmax"), logits, shops)
    expected = {"Food": 1, "Arts": 0.5, "Wineries": 0.5, "Restaurants": 0.5, "Pizza": 0.5}
    assert scores[0] == pytest.approx([expected.get(label, 0) for label in shops], abs=1e-5)
    assert scores[1].max() < 1e-6


def test_tuning_finds_thresholds_for_scores_far_from_one_half(shops):
    gold = np.array([shops.mask(shops.complete([label])) for label in ("Pizza", "Museums", "Sushi", "Bakeries")] * 10)
    scores = np.where(gold, np.where(shops.is_top, 0.02, 0.08), 0.001).astype(np.float32)
    assert (decode(scores, shops, **tune_thresholds(scores, gold, shops)) == gold).all()


def test_rollback_takes_a_tensor_as_a_model_gives_it():
    scores = torch.tensor([[0.3, 0.9, 0.1]], dtype=torch.bfloat16, requires_grad=True)
    assert rollback(scores, {"Food": ["Pizza", "Sushi"]}).tolist() == [[True, True, False]]


@pytest.mark.parametrize("power", [1, 4, 40])
def test_the_automatic_cut_has_the_best_expected_f1_of_all_cuts(power):
    taxonomy = Taxonomy.load([f"label {i}" for i in range(60)])
    scores = np.random.default_rng(power).random((200, 60)) ** power
    for own, chosen in zip(scores, decode(scores, taxonomy, decoding="flat"), strict=True):
        expected = {0: 1 - own.sum()}
        expected |= {k: 2 * np.sort(own)[-k:].sum() / (k + own.sum()) for k in range(1, 61)}
        assert chosen.sum() == max(expected, key=expected.get)


def test_the_link_gives_the_same_probabilities_block_by_block(monkeypatch):
    taxonomy, _, _ = random_case(3)
    logits = np.random.default_rng(0).normal(size=(7, len(taxonomy))).astype(np.float32)
    at_once = apply_link(Link("softmax"), logits, taxonomy)
    monkeypatch.setattr("hf_hierzs.scoring.link.BLOCK_SCORES", 1)
    np.testing.assert_array_equal(apply_link(Link("softmax"), logits, taxonomy), at_once)
