"""The behaviour that users see, with published checkpoints."""

import json
import logging

import pytest
from transformers import pipeline

from hf_hierzs import Taxonomy, fit
from hf_hierzs.integrations.pipeline import TASK
from hf_hierzs.metrics import compute_metrics

pytestmark = pytest.mark.slow

SUPPORT = {
    "Billing": ["Refund", "VAT", "General"],
    "Shipping": ["Late delivery", "Lost parcel", "Other"],
    "Account": ["Password reset", "Delete account"],
}
REFUND = "I was charged twice, please send my money back."
FILLER = "The weather was mild and we walked along the river. Birds sang in the old trees while children played. " * 110


@pytest.fixture(scope="module")
def classify():
    return pipeline(TASK, taxonomy=SUPPORT)


def ends(result):
    return [path["ids"][-1] for path in result["paths"]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (REFUND, ["Billing > Refund"]),
        ("I can't log in", ["Account > Password reset"]),
        ("asdf qwer", []),
        ("Whisk two eggs with flour and milk, then fry in butter until golden.", []),
        (
            "I want a refund for the double charge. I also forgot my password.",
            ["Account > Password reset", "Billing > Refund"],
        ),
        ("My parcel is lost and I need to reset my password", ["Account > Password reset", "Shipping > Lost parcel"]),
        (FILLER, []),
        (FILLER + REFUND, ["Billing > Refund"]),
        (FILLER + REFUND + " " + FILLER, ["Billing > Refund"]),
    ],
    ids=range(9),
)
def test_support_tickets(classify, text, expected):
    assert sorted(ends(classify(text))) == expected


def test_examples_with_one_path_each_keep_only_clear_changes_of_subject(classify):
    examples = [(f"Please send my {n} euros back", ["Refund"]) for n in range(15)]
    examples += [(f"I cannot log in since {n} o'clock", ["Password reset"]) for n in range(15)]
    fitted = fit(classify, train=examples)
    assert fitted.model.recipe.topic_margin > classify.model.recipe.topic_margin
    both = "I forgot my password and cannot sign in. Also, I was charged twice and want a refund."
    assert sorted(ends(fitted(both))) == ["Account > Password reset", "Billing > Refund"]
    assert (
        fit(
            fitted, train=[*examples, *[(f"{both} ({n})", ["Refund", "Password reset"]) for n in range(3)]]
        ).model.recipe
        == classify.model.recipe
    )


def test_a_text_that_says_nothing_gets_no_label_unless_a_label_means_that(classify):
    vague = {"Product": ["Damaged item", "Wrong size"], "Account": ["Password reset"], "Shipping": ["Late delivery"]}
    fitted = fit(pipeline(TASK, model=classify.model, taxonomy=vague), unlabeled=["It broke", "Too small", "So late"])
    for model in (classify, fitted):
        assert [result["labels"] for result in model(["-", ".", "hello", "N/A", "😀", "asdf qwer"], vague)] == [[]] * 6
    assert ends(classify("late", vague)) == ["Shipping > Late delivery"]
    assert classify("hello", ["Greeting", "Complaint"])["labels"] == ["Greeting"]


@pytest.mark.parametrize("children", [["Refund", "VAT"], ["VAT"]])
def test_a_vague_text_stops_at_the_parent(classify, children):
    assert classify("A question about my bill", {"Billing": children})["labels"] == ["Billing"]


def test_a_shallow_leaf_can_beat_a_deep_one(classify):
    taxonomy = {"Refund": [], "Orders": {"Delivery": ["Late delivery", "Lost parcel"]}}
    assert classify(REFUND, taxonomy)["labels"] == ["Refund"]


def test_descriptions_and_synonyms_give_codes_a_meaning(classify):
    records = [
        {"id": "1", "name": "Q17", "description": "Refunds and money back"},
        {"id": "2", "name": "Q18", "synonyms": ["forgotten password"]},
    ]
    assert [result["labels"] for result in classify([REFUND, "I forgot my password"], records)] == [["1"], ["2"]]


def test_labels_without_examples_stay_reachable(classify):
    train = [(REFUND, ["Refund"]), ("Where is my order? It is a week late.", ["Late delivery"])]
    fitted = fit(classify, train=train, unlabeled=[REFUND, "My parcel vanished", "Close my account"])
    assert ends(fitted("I forgot my password")) == ["Account > Password reset"]
    assert ends(fitted("Please refund me")) == ["Billing > Refund"]


def test_a_multilingual_model_gives_one_path_in_three_languages():
    classify = pipeline(TASK, model="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", taxonomy=SUPPORT)
    tickets = ["I forgot my password", "He olvidado mi contraseña", "パスワードを忘れました"]
    assert [ends(result) for result in classify(tickets)] == [["Account > Password reset"]] * 3
    assert ends(classify("HE OLVIDADO MI CONTRASEÑA")) == ["Account > Password reset"]


def test_a_model_with_crowded_cosines_is_put_on_the_same_scale():
    classify = pipeline(TASK, model="intfloat/e5-small-v2", taxonomy=SUPPORT)
    result = classify("I forgot my password", return_all_scores=True)
    assert ends(result) == ["Account > Password reset"]
    assert result["scores"][-1] > 0.8 and result["all_scores"]["Billing"] < 0.1
    assert classify("hello")["labels"] == []


def test_a_clear_text_is_found_among_thousands_of_labels(classify, shared):
    result = classify("Stainless steel electric kettle, 1.7 litres", shared / "taxonomies" / "google-with-ids.txt")
    assert result["paths"][0]["names"][-1] == "Electric Kettles"


def test_the_yelp_dag_end_to_end(classify, shared):
    folder = shared / "raw" / "rlhr" / "yelp"
    taxonomy = Taxonomy.load(folder / "taxonomy.json")
    rows = [json.loads(line) for line in (folder / "sample-data.json").read_text().splitlines()]
    predictions = [result["labels"] for result in classify([row["text"] for row in rows], taxonomy)]
    metrics = compute_metrics(predictions, [row["category"] for row in rows], taxonomy)
    assert metrics["logical_error_rate"] == 0 and metrics["example_f1"] > 0.15
    shared_label = next(label for label in taxonomy.labels if len(label.parents) > 1)
    result = classify(shared_label.name, taxonomy)
    assert set(shared_label.parents) <= set(result["labels"])
    assert ends(result).count(shared_label.id) == 1


def test_a_slip_an_exception_and_a_lone_label(classify):
    assert ends(classify("lost my pasword")) == ["Account > Password reset"]
    farms = ["Fruit (except Citrus) Farming", "Orange Groves", "Cattle Ranching"]
    assert [ends(result) for result in classify(["Citrus farming", "apple farm"], farms)] == [[farms[1]], [farms[0]]]
    assert [ends(result) for result in classify(["Close my account", "I want my money back"], ["Refund"])] == [
        [],
        ["Refund"],
    ]


def test_one_correction_reaches_its_paraphrases_and_no_further(classify):
    fitted = fit(classify, train=[("My refund has not arrived", ["Late delivery"]), ("Thanks, the parcel came", [])])
    assert "Shipping > Late delivery" in ends(fitted("My refund still has not arrived"))
    texts = ["Please give me a refund", "I forgot my password", "Thank you, the parcel came!"]
    assert [ends(result) for result in fitted(texts)] == [["Billing > Refund"], ["Account > Password reset"], []]


def test_fitting_keeps_rejection(classify, shared):
    folder = shared / "corpora" / "clinc"
    start = pipeline(TASK, model=classify.model, taxonomy=folder / "taxonomy.json")
    fitted = fit(start, train=folder / "shots5.jsonl.gz")
    before, after = (model.evaluate(folder / "none_validation.jsonl.gz")["none_recall"] for model in (start, fitted))
    assert after > before > 0.4


def test_a_path_gets_its_own_label_and_not_the_parent_of_that_name(classify):
    garden = {"Garden": {"Pond & Fountain": ["Fountains", "Pond Liners", "Pond & Fountain Accessories"]}}
    assert ends(classify("Garden > Pond & Fountain > Fountains", garden)) == ["Garden > Pond & Fountain > Fountains"]


def test_a_rare_word_is_no_empty_text(classify):
    aisles = ["Produce", "Dairy", "Bakery", "Meat and fish", "Frozen", "Drinks"]
    results = classify(["leek", "haddock", "kefir", "hello"], aisles, depth="leaf")
    assert [ends(result)[:1] for result in results] == [["Produce"], ["Meat and fish"], ["Dairy"], []]


def test_the_default_model_loads_without_a_warning(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    assert pipeline(TASK).classifier.settings.routes_languages
    assert "No model was supplied" not in caplog.text
    assert not pipeline(TASK, model="sentence-transformers/all-MiniLM-L6-v2").classifier.settings.routes_languages
