import numpy as np
import pytest

from hf_hierzs import Taxonomy
from hf_hierzs.models import Link
from hf_hierzs.scoring.decoding import decode
from hf_hierzs.scoring.link import apply_link
from hf_hierzs.scoring.repeated_labels import merge_repeated_labels
from hf_hierzs.taxonomy import Label


def chosen(taxonomy, scores, **options):
    array = np.array([[scores.get(name, 0.0) for name in taxonomy.names]], dtype=np.float32)
    return {taxonomy.names[i] for i in np.flatnonzero(decode(array, taxonomy, **options)[0])}


VAGUE = {"Food": 0.9, "Restaurants": 0.3, "Pizza": 0.2, "Sushi": 0.1, "Bakeries": 0.15}
CLEAR = {"Food": 0.9, "Restaurants": 0.9, "Pizza": 0.9}


@pytest.mark.parametrize(
    ("scores", "options", "expected"),
    [
        (VAGUE, {}, {"Food"}),
        (VAGUE, {"depth": "leaf"}, {"Food", "Restaurants", "Pizza"}),
        (VAGUE, {"depth": 2}, {"Food", "Restaurants"}),
        (VAGUE, {"depth": "leaf", "threshold": 0.25}, set()),
        (CLEAR, {"depth": 1}, {"Food"}),
        (CLEAR, {"depth": 2, "threshold": 0.5}, {"Food", "Restaurants"}),
        ({"Books": 0.9}, {"depth": 3}, {"Books"}),
        ({"Books": 0.01}, {"depth": "leaf"}, set()),
        (VAGUE | {"Books": 0.9}, {"depth": "leaf"}, {"Books", "Food", "Restaurants", "Pizza"}),
        (VAGUE | {"Books": 0.9}, {"depth": "leaf", "multi_label": False}, {"Books"}),
    ],
)
def test_paths_end_at_the_depth_or_there_are_none(shops, scores, options, expected):
    assert chosen(shops, scores, **options) == expected


def test_a_second_branch_that_stops_short_of_the_leaf_is_no_path():
    parents = {"Food": (), "Arts": (), "Tours": ("Arts",), "Wineries": ("Food", "Tours")}
    taxonomy = Taxonomy(Label(name, name, above) for name, above in parents.items())
    scores = {"Food": 0.9, "Arts": 0.9, "Wineries": 0.9}
    assert chosen(taxonomy, scores, depth="leaf", threshold=0.5) == {"Food", "Wineries"}


def test_a_label_that_was_not_scored_is_never_chosen(shops):
    scores = VAGUE | {"Restaurants": np.nan}
    assert chosen(shops, scores, depth="leaf") == {"Food", "Bakeries"}


def test_a_big_branch_does_not_win_by_summing_small_scores():
    taxonomy = Taxonomy.load({"Big": [f"part {i}" for i in range(40)], "Small": ["Right"]})
    scores = {"Big": 0.8, "Small": 0.15, "Right": 0.15} | {f"part {i}": 0.02 for i in range(40)}
    assert chosen(taxonomy, scores) == {"Big"}
    assert chosen(taxonomy, scores, min_leaf_ratio=0.4) == {"Small"}
    partly_named = scores | {f"part {i}": 0.015 for i in range(40)}
    assert chosen(taxonomy, partly_named, min_leaf_ratio=0.4) == {"Small"}
    named_outright = {"Big": 0.8, "Small": 0.15, "Right": 0.15}
    assert chosen(taxonomy, named_outright, min_leaf_ratio=0.4) == {"Big"}


@pytest.mark.parametrize("kind", ["softmax", "sigmoid"])
def test_an_only_child_of_the_same_name_scores_as_its_parent_and_another_does_not(kind):
    taxonomy = Taxonomy.load({"Taxis": {"Taxis": ["taxis"]}, "Buses": ["Coaches"]})
    logits = merge_repeated_labels(np.array([[5, 1, 2, 2, 0]], dtype=np.float32), taxonomy, kind)
    scores = apply_link(Link(kind), logits, taxonomy)[0]
    assert scores[0] == scores[1] == scores[2] > scores[3] > scores[4]


def test_a_repeated_label_gains_nothing_from_a_parent_that_is_just_ahead():
    taxonomy = Taxonomy.load({"Taxis": ["Taxis"], "Buses": []})
    logits = merge_repeated_labels(np.array([[2.5, 2, 2.2]], dtype=np.float32), taxonomy, "softmax")
    assert logits[0, 1] < logits[0, 2]
