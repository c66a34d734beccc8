from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics as sk

from hf_hierzs.metrics import compute_metrics
from hf_hierzs.taxonomy import Label, Taxonomy

PREDICTIONS = [["Food", "Restaurants"], ["Food", "Wineries", "Sushi"], []]
REFERENCES = [["Pizza"], ["Wineries"], ["Books"]]


def random_taxonomy(rng, size, most_parents):
    labels = []
    for i in range(size):
        parents = rng.choice(i, min(i, rng.integers(most_parents + 1)), replace=False) if i else []
        also_top = bool(most_parents > 1 and rng.random() < 0.1)
        labels.append(Label(f"n{i}", f"n{i}", tuple(f"n{p}" for p in parents), also_top=also_top))
    return Taxonomy(labels[i] for i in rng.permutation(size))


def test_numbers_worked_out_on_paper(shops):
    # Gold becomes {Food, Restaurants, Pizza}, {Food, Arts, Wineries}, {Books}. Right: 2 of 2, 2 of 3, 0 of 0.
    # Seven labels occur; Food, Restaurants and Wineries are perfect, and the others never right.
    assert compute_metrics(PREDICTIONS, REFERENCES, shops, unseen=["Wineries", "Sushi", "Museums"]) == pytest.approx(
        {
            "example_f1": (4 / 5 + 2 / 3) / 3,
            "example_precision": (1 + 2 / 3) / 3,
            "example_recall": (2 / 3 + 2 / 3) / 3,
            "example_accuracy": (2 / 3 + 2 / 4) / 3,
            "subset_accuracy": 0,
            "hamming_loss": 4 / 27,
            "micro_f1": 8 / 12,
            "micro_precision": 4 / 5,
            "micro_recall": 4 / 7,
            "macro_f1": 3 / 7,
            "macro_precision": 3 / 7,
            "macro_recall": 3 / 7,
            # Ancestors add Arts (right) and Restaurants (wrong) to the second prediction.
            "hierarchical_f1": 5 / 7,
            "hierarchical_precision": 5 / 7,
            "hierarchical_recall": 5 / 7,
            # The first path is right but stops short; the second is one of two gold paths.
            "example_path_f1": (0 + 2 / 3) / 3,
            "example_path_precision": 2 / 3,
            "example_path_recall": (0 + 1 / 2) / 3,
            "logical_error_rate": 1 / 3,
            "level_1_macro_f1": 1 / 3,
            "level_2_macro_f1": 1,
            "level_3_macro_f1": 0,
            # The first text has its top level right; the first two have their second.
            "level_1_accuracy": 1 / 3,
            "level_2_accuracy": 1,
            "level_3_accuracy": 0,
            "coverage": 2 / 3,
            "answer_precision": 1 / 2,
            "none_precision": 0,
            "none_recall": 0,
            "unseen_micro_f1": 2 / 3,
            "unseen_macro_f1": 1 / 2,
        }
    )


def test_a_right_no_label_scores_1_and_is_counted_apart(shops):
    results = compute_metrics([[], [], ["Books"], ["Books"], ["Books"]], [[], ["Books"], [], [], ["Books"]], shops)
    assert (results["none_precision"], results["none_recall"]) == (1 / 2, 1 / 3)
    examples = {key: value for key, value in results.items() if key.startswith("example_")}
    assert examples == dict.fromkeys(examples, 2 / 5)


def test_suggestions_are_scored_on_the_texts_that_have_a_label(shops):
    def scores(*lists):
        return compute_metrics([[], [], []], [["Pizza"], ["Books"], []], shops, suggestions=lists)

    five = ["Pizza", "Sushi", "Museums", "Bakeries", "Books"]
    assert (scores(five, five, five)["leaf_accuracy"], scores(five, five, five)["top_5_accuracy"]) == (1 / 2, 1)
    assert "top_5_accuracy" not in scores(five[:2], five[:2], [])


def test_liu_et_al_forgive_false_positives_on_labels_with_no_gold_text(shops):
    results = compute_metrics(PREDICTIONS, REFERENCES, shops, unseen=["Wineries", "Sushi"], gold_labels_only=True)
    assert (results["micro_precision"], results["macro_f1"], results["unseen_micro_f1"]) == (1, 0.5, 1)
    assert results["example_f1"] == pytest.approx((4 / 5 + 2 / 3) / 3)


def test_yao_et_al_take_the_harmonic_mean_of_macro_precision_and_recall(shops):
    rows = [["Food", "Arts"], ["Food"]], [["Food", "Arts"], ["Arts"]], shops  # Food: P 1/2, R 1. Arts: P 1, R 1/2.
    assert compute_metrics(*rows)["macro_f1"] == pytest.approx(2 / 3)
    assert compute_metrics(*rows, harmonic_macro_f1=True)["macro_f1"] == pytest.approx(3 / 4)


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    taxonomy = random_taxonomy(rng, 40, most_parents=2)
    predicted = rng.random((25, 40)) < 0.06
    gold = taxonomy.with_ancestors(rng.random((25, 40)) < 0.04)
    occurring = np.flatnonzero((predicted | gold).any(axis=0))
    expected = {
        "subset_accuracy": sk.accuracy_score(gold, predicted),
        "hamming_loss": sk.hamming_loss(gold, predicted),
        "example_accuracy": sk.jaccard_score(gold, predicted, average="samples", zero_division=0),
    }
    for prefix, average in (("example", "samples"), ("micro", "micro"), ("macro", "macro")):
        scores = sk.precision_recall_fscore_support(gold, predicted, labels=occurring, average=average, zero_division=0)
        expected |= {f"{prefix}_{key}": scores[i] for i, key in enumerate(("precision", "recall", "f1"))}
    results = compute_metrics(predicted, gold, taxonomy)
    rightly_none = np.mean(~(predicted | gold).any(axis=1))  # scikit-learn scores these texts 0
    expected |= {key: value + rightly_none for key, value in expected.items() if key.startswith("example_")}
    assert {key: results[key] for key in expected} == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:F-score is ill-defined")
def test_agrees_with_hiclass():
    from hiclass import metrics as hiclass

    rng = np.random.default_rng(0)
    taxonomy = random_taxonomy(rng, 30, most_parents=1)
    chains = [[taxonomy.ids[i] for i in taxonomy.chain(end)] for end in rng.integers(30, size=200)]
    predicted, gold = np.array([chain + [""] * (taxonomy.depth - len(chain)) for chain in chains]).reshape(2, 100, -1)
    results = compute_metrics(predicted, gold, taxonomy)
    for key in ("precision", "recall", "f1"):
        assert results[f"hierarchical_{key}"] == pytest.approx(getattr(hiclass, key)(gold, predicted))
    assert results["example_f1"] == pytest.approx(hiclass.f1(gold, predicted, average="macro"))


def list_paths(labels, taxonomy):
    open_paths, paths = [(i,) for i in labels if taxonomy.is_top[i]], []
    while open_paths:
        path = open_paths.pop()
        longer = [(*path, child) for child in taxonomy.children[path[-1]] if child in labels]
        open_paths += longer
        paths += [] if longer else [path]
    return paths


@pytest.mark.parametrize("seed", range(40))
def test_path_scores_agree_with_listing_every_path(seed):
    rng = np.random.default_rng(seed)
    taxonomy = random_taxonomy(rng, 10, most_parents=3)
    rows = rng.random((2, 1, 10)) < 0.6
    predicted = set(np.flatnonzero(rows[0]))
    gold = {taxonomy.index[label] for label in taxonomy.complete(np.array(taxonomy.ids)[rows[1, 0]])}
    right = [set(path) <= gold for path in list_paths(predicted, taxonomy)]
    found = [set(path) <= predicted for path in list_paths(gold, taxonomy)]
    results = compute_metrics(*rows, taxonomy)
    assert results["example_path_precision"] == pytest.approx(np.mean(right or [0]))
    assert results["example_path_recall"] == pytest.approx(np.mean(found or [0]))
    assert results["logical_error_rate"] == len(predicted.difference(*list_paths(predicted, taxonomy)))


def test_a_dag_with_too_many_paths_to_list():
    layers = [(), *((f"a{i}", f"b{i}") for i in range(60))]
    ladder = Taxonomy(Label(name, name, above) for above, layer in pairwise(layers) for name in layer)
    results = compute_metrics([[label for label in ladder if label != "a30"]], [list(ladder)], ladder)
    assert (results["example_path_precision"], results["example_path_recall"]) == (1, 0.5)


def test_a_reference_that_reaches_the_root_does_not_gain_its_other_parent(shops):
    assert compute_metrics([["Food", "Wineries"]], [["Food", "Wineries"]], shops)["subset_accuracy"] == 1


def test_namesakes_under_different_parents_are_different_labels():
    taxonomy = Taxonomy([Label("b", "Billing"), Label("s", "Shipping"), *(Label(f"{p}o", "Other", (p,)) for p in "bs")])
    assert compute_metrics([["Billing", "Billing > Other"]], [["Shipping > Other"]], taxonomy)["example_f1"] == 0
    with pytest.raises(ValueError, match="could be any of 'bo', 'so'"):
        compute_metrics([["Other"]], [["so"]], taxonomy)


def test_every_spelling_gives_the_same_scores(shops):
    hot = np.array([shops.mask(row) for row in PREDICTIONS])
    spellings = [
        hot,
        hot.astype(int),
        hot.astype(float),
        hot.tolist(),
        list(hot),
        sparse.csr_array(hot),
        [{"labels": row} for row in PREDICTIONS],
        [("food", "Food > Restaurants", "Food"), {"Food", "Arts > Wineries", "SUSHI"}, None],
    ]
    expected = compute_metrics(PREDICTIONS, REFERENCES, shops)
    for predictions in spellings:
        assert compute_metrics(predictions, ["Pizza", "Wineries", "Books"], shops) == expected


def test_numbers_are_ids_not_positions():
    taxonomy = Taxonomy([Label("2", "Two"), Label("0", "Zero"), Label("1", "One")])
    assert compute_metrics([[0], [2.0]], [["Zero"], ["Two"]], taxonomy)["subset_accuracy"] == 1


def test_empty_predictions_score_zero(shops):
    results = compute_metrics([[], []], [["Pizza"], ["Books"]], shops, unseen=["Sushi"], harmonic_macro_f1=True)
    assert [key for key, value in results.items() if value != 0] == ["hamming_loss"]
    assert compute_metrics([[]], [[]], shops)["micro_f1"] == 0


def test_without_a_taxonomy_only_flat_scores_are_given():
    results = compute_metrics([["a", "b"]], [["a"]])
    assert results["example_precision"] == 0.5
    assert "logical_error_rate" not in results


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ([["Piza"]], r"predictions\[0\].*Did you mean 'Pizza'"),
        ([[], []], "2 predictions for 1 references"),
        (np.full((1, 9), 0.7), "Threshold scores first"),
        (np.ones((1, 4)), "4 columns, but the taxonomy has 9"),
        ([[1, 0, 0, 0, 0, 0, 0, 0, 0]], "as booleans or a 2-D array"),
        ([[["Food", "Bakeries"]]], "Write a path as one string"),
        ("Food", "one list of labels per text"),
    ],
)
def test_mistakes_are_explained(shops, predictions, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compute_metrics(predictions, [["Food"]], shops)
