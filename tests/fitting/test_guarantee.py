import random

import numpy as np
import pytest
from transformers import pipeline

from hf_hierzs import Classifier, Taxonomy, fit
from hf_hierzs.cli.main import main
from hf_hierzs.files import write_table
from hf_hierzs.fitting.guarantee import Outcomes, fewest_texts, lowest_passing, outcomes
from hf_hierzs.integrations.pipeline import TASK
from hf_hierzs.models import Settings

TAXONOMY = {"A": ["One", "Two"], "B": ["Three", "Four"]}
CUES = {"A > One": "bread cake", "A > Two": "wine grapes", "B > Three": "painting novel", "B > Four": "fish rice"}
FILLERS = ["the", "good", "this", "about", "is", "a", "of", "and"]


def rows(count, seed, clear=0.7):
    """Rows that have their label's cues, and others whose label is pure chance."""
    rng, made = random.Random(seed), []
    for _ in range(count):
        label = rng.choice(list(CUES))
        cues = rng.choices(CUES[label].split(), k=3) if rng.random() < clear else rng.choices(FILLERS, k=3)
        made.append((" ".join([*cues, *rng.choices(FILLERS, k=4)]), [label]))
    return made


@pytest.fixture(scope="module")
def classify(tiny_embedding):
    return pipeline(TASK, model=tiny_embedding, taxonomy=TAXONOMY, dtype="float32", depth="leaf")


@pytest.fixture(scope="module")
def careful(classify):
    return fit(classify, train=rows(300, seed=0), target_precision=0.9)


@pytest.mark.parametrize("slope", [0.0, 0.1, 0.5])
def test_the_target_is_missed_no_more_often_than_the_confidence_allows(slope):
    """The error rate grows with the share that is answered, so each threshold's true precision is known."""
    rng, answered = np.random.default_rng(0), np.arange(1, 401)
    errors = (0.105 if not slope else 0.06) + slope * answered / 400
    precision = 1 - errors.cumsum() / answered
    missed = 0
    for _ in range(1000):
        found = Outcomes(-answered, answered, (rng.random(400) < errors).cumsum(), 400)
        position = lowest_passing(found, 0.9, 0.95)
        missed += position is not None and precision[position] < 0.9
    assert missed <= 50


def test_an_error_among_the_surest_texts_does_not_end_the_search():
    answered = np.arange(1, 401)
    assert lowest_passing(Outcomes(-answered, answered, np.ones(400, dtype=int), 400), 0.9, 0.95) == 399


def test_the_fewest_texts_are_just_enough():
    assert fewest_texts(0.9, 0.95) == 29
    for count, expected in ((28, None), (29, 28)):
        answered = np.arange(1, count + 1)
        assert lowest_passing(Outcomes(-answered, answered, 0 * answered, count), 0.9, 0.95) == expected


def test_a_text_is_right_only_if_all_its_paths_are():
    taxonomy = Taxonomy.load(TAXONOMY)
    scores = [{"A": 0.9, "A > One": 0.6, "B": 0.7}, {"B": 0.8, "B > Four": 0.5}]
    array = np.array([[own.get(label, 0) for label in taxonomy.ids] for own in scores], dtype=np.float32)
    gold = np.array([taxonomy.mask(["A", "A > One"]), taxonomy.mask(["B", "B > Three"])])
    found = outcomes(array, gold, taxonomy, Settings())
    assert found.thresholds.tolist() == pytest.approx([0.9, 0.8, 0.6, 0.5])
    assert (found.answered.tolist(), found.wrong.tolist()) == ([1, 2, 2, 2], [0, 0, 1, 2])


def test_the_target_holds_on_new_texts_from_train_alone(careful):
    metrics = careful.evaluate(rows(400, seed=1))
    assert metrics["answer_precision"] >= 0.9
    assert 0.6 < metrics["coverage"] < 0.9
    assert [result["needs_review"] for result in careful(["bread cake cake of a", "the the of a is"])] == [False, True]


def test_the_coverage_table_is_saved(careful, tmp_path):
    table = careful.coverage
    assert table["precision"].tolist() == [0.7, 0.8, 0.9, 0.95, 0.99]
    assert table["coverage"].is_monotonic_decreasing
    assert table["threshold"][2] == careful.arguments["threshold"]
    careful.save_pretrained(tmp_path)
    assert Classifier.load(tmp_path).coverage.equals(table)


def test_the_target_holds_at_a_level_from_validation(classify):
    start = classify.classifier.with_arguments(depth=1)
    fitted = fit(start, train=rows(150, seed=2), validation=rows(300, seed=3), target_precision=0.9)
    assert isinstance(fitted, Classifier)
    metrics = fitted.evaluate(rows(400, seed=4))
    assert metrics["answer_precision"] >= 0.9 and metrics["coverage"] > 0.5


def test_another_depth_voids_the_guarantee_and_says_so(careful):
    with pytest.warns(UserWarning, match="shown for another depth"):
        careful("wine", depth=1)


def test_a_target_out_of_reach_gives_the_table_and_suggestions(classify):
    with pytest.warns(UserWarning, match="(?s)cannot be shown.*precision +coverage"):
        hopeless = fit(classify, train=rows(100, seed=5, clear=0.2), target_precision=0.95)
    result = hopeless("bread cake bread")
    assert result["needs_review"] and result["suggestions"][0]["ids"][-1] == "A > One"


def test_scores_are_calibrated_without_validation_data(classify):
    fitted, test = fit(classify, train=rows(300, seed=6, clear=0.4)), rows(500, seed=7, clear=0.4)
    best = [result["suggestions"][0] for result in fitted([text for text, _ in test], top_k=1)]
    right = [path["ids"][-1] in gold for path, (_, gold) in zip(best, test, strict=True)]
    assert np.mean([path["score"] for path in best]) == pytest.approx(np.mean(right), abs=0.06)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"train": rows(20, 0), "target_precision": 0.9}, "at least 44"),
        ({"train": rows(50, 0), "target_precision": 90}, "target_precision must lie between"),
        ({"train": rows(50, 0), "confidence": 1}, "confidence must lie between"),
        ({"unlabeled": ["wine"], "target_precision": 0.9}, "Give train or validation"),
        ({"train": rows(50, 0), "validation": rows(50, 0), "target_precision": 0.9}, "has learned, the validation"),
    ],
)
def test_what_cannot_give_a_guarantee_is_refused_before_anything_is_learned(classify, arguments, message, monkeypatch):
    monkeypatch.setattr("hf_hierzs.fitting.fitting.learn", None)
    with pytest.raises(ValueError, match=message):
        fit(classify, **arguments)


def test_the_command_reads_every_train_file_and_prints_the_table(tiny_embedding, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Taxonomy.load(TAXONOMY).save("labels.json")
    for seed, name in enumerate(["a.csv", "b.csv"]):  # neither has enough rows alone
        write_table(name, ["text", "label"], [{"text": text, "label": gold[0]} for text, gold in rows(25, seed, 1)])
    command = f"fit --model {tiny_embedding} --taxonomy labels.json --train a.csv --train b.csv --output model"
    assert main([*command.split(), "--target-precision", "0.9"]) == 0
    assert "precision  coverage  threshold" in capsys.readouterr().out
