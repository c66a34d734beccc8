"""Dividing the rows, and calibrating labels that have no text."""

import numpy as np
import pytest

from hf_hierzs import Taxonomy
from hf_hierzs.training import holdout
from hf_hierzs.training.finishing import compared, is_behind
from hf_hierzs.training.holdout import Division
from hf_hierzs.training.options import data_defaults

LABELS = Taxonomy.load([f"label {number}" for number in range(100)])


def rows_of(counts, word="text"):
    return [(f"{word} {label} {i}", [LABELS.ids[label]]) for label, count in enumerate(counts) for i in range(count)]


def test_a_repeated_text_is_not_on_both_sides():
    rows = [(text.upper() if copy else text, labels) for text, labels in rows_of([1] * 50) for copy in range(2)]
    division = holdout.set_aside(rows, 0.2, seed=0)
    assert (len(division.trial), len(division.validation)) == (80, 20)
    assert not {text.lower() for text, _ in division.trial} & {text.lower() for text, _ in division.validation}


def test_labels_are_new_when_chance_does_not_explain_their_lack_of_texts():
    assert holdout.has_new_labels(rows_of([10] * 90), LABELS)
    assert not holdout.has_new_labels(rows_of([10] * 60 + [1] * 30), LABELS)
    assert not holdout.has_new_labels(rows_of([5] * 20 + [1] * 20), LABELS)
    assert not holdout.has_new_labels(rows_of([10] * 98), LABELS)


def test_stand_ins_are_whole_labels_that_weigh_double():
    rows, validation = rows_of([10] * 90), rows_of([2] * 90, "other")
    division = holdout.with_stand_ins(Division(rows, rows, validation), LABELS, seed=0)
    assert division.hidden.sum() == 7
    assert sorted(division.trial + division.stand_ins) == sorted(rows)
    assert not holdout.having(division.trial, division.hidden, LABELS)
    mixed = holdout.calibration_rows(division, LABELS)
    assert len(holdout.having(mixed, division.hidden, LABELS)) / len(mixed) == pytest.approx(34 / (34 + 83), abs=0.005)


def test_validation_texts_of_new_labels_need_no_stand_ins():
    rows = rows_of([10] * 90)
    assert not holdout.with_stand_ins(Division(rows, rows, rows_of([2] * 100, "other")), LABELS, seed=0).stand_ins


def test_the_comparison_is_paired_by_text():
    fitted = np.array([0.0, 0.2, 0.4, 0.6])
    figures = compared(np.array([0.1, 0.5, 0.5, 0.9]), fitted)
    assert figures == pytest.approx({"fit_example_f1": 0.3, "gain_over_fit": 0.2, "gain_over_fit_margin": 0.098})


def test_training_is_behind_only_by_more_than_chance_on_enough_rows():
    def behind(losses, wins, ties):
        gains = np.array([-1.0] * losses + [1.0] * wins + [0.0] * ties)
        return is_behind(gains, np.zeros(len(gains)))

    assert [behind(6, 1, 30), behind(6, 5, 30), behind(6, 1, 10), behind(1, 6, 30)] == [True, False, False, False]


def test_fewer_rows_get_more_passes_and_long_texts_one():
    def epochs(count, text="a text"):
        return data_defaults([text] * count)["num_train_epochs"]

    assert [epochs(count) for count in (20, 400, 1500, 6000)] == [5, 5, 3, 1]
    assert epochs(400, "word " * 200) == epochs(400, "退款" * 100) == 1
