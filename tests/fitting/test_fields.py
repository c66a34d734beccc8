"""Rows with fields, and coding indexes."""

import random

import pytest
from transformers import pipeline

from hf_hierzs import fit
from hf_hierzs.integrations.pipeline import TASK
from hf_hierzs.models.embedding.fields import LEAST_WORTH, worth

TAXONOMY = {"Food": ["Bakeries", "Wineries"], "Arts": ["Museums", "Books"]}
CUES = {"Bakeries": "bread cake", "Wineries": "wine grapes", "Museums": "painting history", "Books": "novel"}
WORDS = " ".join(CUES.values()).split()


@pytest.fixture(scope="module")
def classify(tiny_embedding):
    return pipeline(TASK, model=tiny_embedding, taxonomy=TAXONOMY, dtype="float32", return_all_scores=True)


def junk(rng):
    return {"date": f"2024-0{rng.randint(1, 9)}-1{rng.randint(0, 9)}", "url": f"https://a.example/{rng.random()}"}


def rows(count, seed):
    """A letter decides, while the long field is made of the other labels' words as much as of its own."""
    rng = random.Random(seed)
    return [
        ({"note": " ".join(rng.choices(WORDS, k=12)), "desk": letter, **junk(rng)}, [label])
        for label, letter in list(zip(CUES, "kqxz", strict=True)) * count
    ]


def best_name(result):
    return result["paths"][0]["names"][-1] if result["paths"] else None


@pytest.mark.parametrize("value", ["2024-03-01", "SKU-99812", "https://shop.example/oak-table", "a@b.example", "12.50"])
def test_dates_ids_and_addresses_are_worth_nothing_to_the_encoder(value):
    assert worth(value) == LEAST_WORTH < worth("oak table") < worth("an oak table that seats six people")


def test_junk_fields_change_no_score_from_names(classify):
    alone = classify("good bread and cake")["all_scores"]
    assert classify({"name": "good bread and cake", **junk(random.Random(0))})["all_scores"] == pytest.approx(
        alone, abs=1e-4
    )


def test_one_short_field_can_decide_and_the_model_is_saved_with_that(classify, tmp_path):
    fit(classify, train=rows(7, seed=0)).save_pretrained(tmp_path)
    fitted, test = pipeline(TASK, model=tmp_path, depth="leaf"), rows(10, seed=1)
    results = fitted([row for row, _ in test])
    assert sum([best_name(result)] == gold for result, (_, gold) in zip(results, test, strict=True)) >= 38
    assert fitted(test[3][0])["scores"] == pytest.approx(results[3]["scores"], abs=1e-3)


def test_a_row_whose_other_fields_are_blank_is_read_as_its_text(classify):
    result = classify({"name": "wine grapes", "note": " "})
    assert result["all_scores"] == pytest.approx(classify("wine grapes")["all_scores"], abs=1e-5)


INDEX = [("fish and rice", "Museums"), ("the good example", "Books"), ("the good example", "Wineries")]


def test_a_phrase_of_the_index_gets_its_label_also_after_saving(classify, tmp_path):
    pipeline(TASK, model=classify.model, taxonomy=TAXONOMY, index=INDEX).save_pretrained(tmp_path)
    assert "fish and rice" not in (tmp_path / "config.json").read_text()
    exact, ambiguous = pipeline(TASK, model=tmp_path)(["Fish  and RICE", "the good example"])
    assert best_name(exact) == "Museums"
    assert best_name(ambiguous) in ("Books", "Wineries") and ambiguous["paths"][0]["score"] < 0.5


def test_a_phrase_attracts_texts_like_it_however_often_it_is_listed(classify):
    before, once, often = (
        classify("fish with rice", index=index)["all_scores"]["Arts > Museums"]
        for index in (None, INDEX, [*INDEX, *[("FISH AND RICE", "Museums")] * 9])
    )
    assert once > 1.5 * before and often == pytest.approx(once)


def test_an_example_wins_over_the_index_and_lowers_its_score(classify):
    indexed = pipeline(TASK, model=classify.model, taxonomy=TAXONOMY, index=[*INDEX, ("cheese", "Books")])
    fitted = fit(indexed, train=[("fish and rice", ["Bakeries"])] * 5)
    assert best_name(fitted("fish and rice")) == "Bakeries"
    assert fitted("cheese")["paths"][0]["score"] < indexed("cheese")["paths"][0]["score"] - 0.2


def test_reasons_name_the_wording_and_the_row_but_no_training_text(classify):
    indexed = pipeline(TASK, model=classify.model, taxonomy=TAXONOMY, index=INDEX)
    with pytest.warns(UserWarning, match="Skipped"):
        train = [("novel", ["Nine"]), ("wine grapes", ["Wineries"]), ("bread cake bread", ["Bakeries"])]
        classifier = fit(indexed, train=train, skip_unknown=True).classifier
    taxonomy = classifier.taxonomy
    labels = [taxonomy.names.index(name) for name in ("Bakeries", "Wineries", "Museums")]
    texts = ["bread cake bread cake", "wine grapes", "fish and rice"]
    near, known, listed = classifier.matcher.reasons(texts, labels, taxonomy, classifier.settings, classifier.runtime)
    assert near["example_row"] == 2 and "remembered" not in near and near.get("wording", "Bakeries") == "Bakeries"
    assert known["remembered"] and known["example_row"] == 1
    assert listed == {"wording": "fish and rice"}
