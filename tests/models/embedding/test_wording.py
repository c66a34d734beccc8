import pytest
from transformers import pipeline

from hf_hierzs import Taxonomy
from hf_hierzs.models.embedding.label_vectors import weighted_phrases
from hf_hierzs.models.embedding.mentions import mentions_of
from hf_hierzs.models.embedding.recipe import Recipe
from hf_hierzs.models.embedding.wording import Typos, exceptions, unshouted, without_exceptions
from hf_hierzs.pipeline import TASK


@pytest.mark.parametrize(
    ("name", "rest", "excepted"),
    [
        ("Fruit (except Citrus) Farming", "Fruit Farming", ["Citrus"]),
        ("Cover (excluding life, health, and pets)", "Cover", ["life", "health", "pets"]),
        ("Wood products, except furniture; straw", "Wood products; straw", ["furniture"]),
        ("Exception handling (Java)", "Exception handling (Java)", []),
    ],
)
def test_an_exception_is_taken_out_of_a_name(name, rest, excepted):
    assert (without_exceptions(name), exceptions(name)) == (rest, excepted)


def test_only_a_text_all_in_capitals_is_lowered():
    assert list(map(unshouted, ["DÓNDE ESTÁ?", "NASA", "The NASA BUDGET"])) == [
        "dónde está?",
        "NASA",
        "The NASA BUDGET",
    ]


def test_a_slip_in_a_word_of_the_labels_is_mended_unless_it_is_a_word():
    typos = Typos(Taxonomy.flat(["Late delivery", "Compliant goods"]), vocabulary={"complaint"})
    assert typos.mended("Delivrey, delivry or dellivery? A complaint") == "delivery, delivery or delivery? A complaint"


@pytest.mark.parametrize("name", ["MP3", "5G", "COVID-19"])
def test_a_name_like_a_code_stays_beside_its_description(name):
    taxonomy = Taxonomy.load([{"id": "1", "name": name, "description": "Questions about it"}])
    assert any(name.lower() in phrase.lower() for phrase, _ in weighted_phrases(taxonomy, 0, Recipe()))


def test_a_text_that_is_a_path_mentions_its_last_label_most():
    taxonomy = Taxonomy.load({"Garden": {"Pond & Pump": ["Pumps", "Liners"]}, "Shoes": ["Pumps"]})
    texts = ["Garden > Pond & Pump > Pumps", "shoes/pumps", "Pond & Pump"]
    found = [taxonomy.ids[label] for label in mentions_of(taxonomy, Recipe())(texts).argmax(axis=1)]
    assert found == ["Garden > Pond & Pump > Pumps", "Shoes > Pumps", "Garden > Pond & Pump"]


def test_examples_attract_and_exclusions_repel_a_whole_branch(tiny_embedding):
    classify = pipeline(TASK, model=tiny_embedding, dtype="float32", return_all_scores=True)

    def share(food, cake):
        records = [{"id": "f", "name": "Food", **food}, {"id": "c", "name": "Cake", "parents": ["f"], **cake}]
        scores = classify("wine grapes", [*records, {"id": "a", "name": "Arts"}])["all_scores"]
        return scores["c"] / scores["a"]

    assert share({}, {"examples": ["wine grapes", "grapes wine"]}) > 2 * share({}, {})
    assert share({"exclusions": ["wine grapes"]}, {}) < share({}, {}) / 2
