import math

import numpy as np
import pytest
import torch
from torch import nn
from transformers import AutoModelForSequenceClassification

from hf_hierzs import init_from_cooccurrence
from hf_hierzs.models.papers.cooccurrence import target_cosines

SETS = [[0, 1], [0, 1, 2], [0], [2, 3], [3], [4], [1, 2], [], [5, 4], [5]]  # label 6 has no text


def gram(layer):
    return (layer.weight @ layer.weight.T).detach()


def gradient_descent(target, features):
    """Figure 3 of the paper, with the derivative of the Frobenius norm written out."""
    weights, previous = np.random.default_rng(0).normal(0, 0.3, (features, len(target))), math.inf
    while True:
        residual = weights.T @ weights - target
        if abs((error := np.linalg.norm(residual)) - previous) <= 1e-9:
            return weights.T @ weights, error
        weights, previous = weights - 1e-3 * 2 * weights @ residual / error, error


def test_the_target_is_equation_13():
    target = target_cosines([[0, 1], [0, 1, 1], [0], [1], [2, 3]], 5)
    # Labels 0 and 1 share two texts out of four: C = 1/2, and the angle is a third of pi.
    expected = [[1, 0.5, -1, -1, -1], [0.5, 1, -1, -1, -1], [-1, -1, 1, 1, -1], [-1, -1, 1, 1, -1], [-1, -1, -1, -1, 1]]
    np.testing.assert_allclose(target, expected, atol=1e-6)


@pytest.mark.parametrize("features", [2, 7, 20])
def test_the_closed_form_is_where_the_papers_descent_ends(features):
    target = target_cosines(SETS, 7).double().numpy()
    descended, error = gradient_descent(target, features)
    ours = gram(init_from_cooccurrence(nn.Linear(features, 7), SETS)).numpy()
    assert np.linalg.norm(ours - target) <= error + 1e-6
    np.testing.assert_allclose(ours, descended, atol=0.02)


def test_only_the_weights_change_and_the_same_way_each_time():
    layer, other = nn.Linear(12, 7, dtype=torch.bfloat16), nn.Linear(12, 7, dtype=torch.bfloat16, bias=False)
    weight, bias, state = layer.weight, layer.bias.clone(), torch.get_rng_state()
    init_from_cooccurrence(layer, SETS)
    init_from_cooccurrence(other, (torch.tensor(labels) for labels in SETS))
    assert layer.weight is weight and weight.requires_grad and weight.dtype == torch.bfloat16
    assert layer.bias.equal(bias) and torch.get_rng_state().equal(state) and weight.equal(other.weight)


def test_a_stock_head_gets_label_vectors_that_follow_the_counts(tiny_encoder):
    model = AutoModelForSequenceClassification.from_pretrained(tiny_encoder, num_labels=7)
    products = gram(init_from_cooccurrence(model.classifier, SETS))
    assert products[0, 1] > 0 > products[0, 4]
    assert model(torch.tensor([[2, 7, 3]])).logits.isfinite().all()


def test_many_labels_most_of_them_without_a_text():
    layer = init_from_cooccurrence(nn.Linear(64, 600), [[i, i + 1] for i in range(0, 100, 2)])
    assert layer.weight.isfinite().all() and gram(layer)[0, 1] > 0.9


@pytest.mark.parametrize(
    ("label_sets", "error", "message"),
    [
        ([[0], [3]], ValueError, "Row 1 has the label 3"),
        ([[-1]], ValueError, "outputs are 0 to 2"),
        ([[], []], ValueError, "no label to count"),
        ([0, 1], TypeError, "a list of label indices"),
        ([["earn"]], TypeError, "not names"),
        (np.eye(3, dtype=bool), TypeError, "multi-hot"),
        (np.eye(3, dtype=int), ValueError, "multi-hot"),
    ],
)
def test_what_is_not_label_indices_is_refused(label_sets, error, message):
    with pytest.raises(error, match=message):
        init_from_cooccurrence(nn.Linear(4, 3), label_sets)


def test_a_head_of_several_layers_is_told_which_to_pass():
    head = nn.ModuleDict({"dense": nn.Linear(4, 4), "out_proj": nn.Linear(4, 3)})
    with pytest.raises(TypeError, match=r"\.out_proj"):
        init_from_cooccurrence(head, [[0]])
