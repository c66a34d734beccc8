import numpy as np
import pytest
from scipy.special import expit

from hf_hierzs import Taxonomy
from hf_hierzs.fitting.calibration import platt_scaling
from hf_hierzs.models import Link
from hf_hierzs.scoring.calibration import calibrated
from hf_hierzs.scoring.link import apply_link
from hf_hierzs.store.saved_settings import FROM_NAMES, Calibration

LINK = Link("softmax", draws=1.3)


def scores_of(logits, taxonomy, calibration):
    logits = np.array(logits, dtype=np.float32)
    probabilities = apply_link(LINK, logits, taxonomy)
    return probabilities, calibrated(probabilities, logits, taxonomy, calibration)


@pytest.mark.parametrize("calibration", [FROM_NAMES, Calibration(FROM_NAMES.weights, 0.7, -0.5)])
def test_calibration_keeps_the_order_of_a_texts_labels(shops, calibration):
    logits = np.random.default_rng(0).normal(0, 6, (300, len(shops)))
    probabilities, scores = scores_of(logits, shops, calibration)
    assert ((scores >= 0) & (scores <= 1)).all()
    assert (np.diff(np.take_along_axis(scores, probabilities.argsort(axis=1), axis=1), axis=1) >= -1e-6).all()
    assert scores[:1] == pytest.approx(scores_of(logits[:1], shops, calibration)[1])


@pytest.mark.parametrize("size", [1, 2, 10, 500])
def test_a_text_that_fits_no_label_keeps_a_low_score(size):
    taxonomy = Taxonomy.flat([f"label {i}" for i in range(size)])
    assert scores_of([[-1.5] + [-6] * (size - 1)], taxonomy, FROM_NAMES)[1].max() < 0.01


def test_platt_scaling_finds_the_map_that_made_the_labels():
    rng = np.random.default_rng(0)
    odds = rng.normal(0, 3, 20_000)
    right = rng.random(len(odds)) < expit(0.5 * odds - 1)
    assert platt_scaling(odds, right, (0.2, 0.3)) == pytest.approx((0.5, -1), abs=0.05)
    assert platt_scaling(odds[:2], right[:2], (0.2, 0.3)) == pytest.approx((1, 0), abs=0.2)


def test_calibration_keeps_the_order_across_a_texts_topics(shops):
    logits = np.random.default_rng(0).normal(0, 3, (600, len(shops))).astype(np.float32)
    probabilities, owners = apply_link(LINK, logits, shops), np.arange(600) // 3
    scores = calibrated(probabilities, logits, shops, FROM_NAMES, owners).reshape(200, -1)
    in_order = np.take_along_axis(scores, probabilities.reshape(200, -1).argsort(axis=1), axis=1)
    assert (np.diff(in_order, axis=1) >= -1e-6).all()
