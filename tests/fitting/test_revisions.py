import random

import pytest
from transformers import pipeline

from hf_hierzs import Taxonomy, fit
from hf_hierzs.integrations.pipeline import TASK
from hf_hierzs.taxonomy.changes import changes

pytestmark = pytest.mark.filterwarnings("ignore:The taxonomy differs")
CUES = {"1": "bread cake", "2": "fish rice", "3": "wine grapes painting novel"}
OLD = {"1": "Bakeries", "2": "Sushi", "3": "Shops"}


def flat(names):
    return Taxonomy.load([{"id": label, "name": name} for label, name in names.items()])


def texts(label, count, seed=1):
    rng = random.Random(seed)
    return [" ".join(rng.choices(CUES[label].split(), k=6 + seed)) for _ in range(count)]


def best(classify, some, **arguments):
    return [result["suggestions"][0]["ids"][-1] for result in classify(some, top_k=1, **arguments)]


@pytest.fixture(scope="module")
def fitted(tiny_embedding):
    rows = [(text, [label]) for label in CUES for text in texts(label, 8, seed=0)] + [("cheese", ["2"]), ("the", ["3"])]
    return fit(pipeline(TASK, model=tiny_embedding, taxonomy=flat(OLD), dtype="float32"), train=rows)


def test_a_merged_label_has_what_both_learned_also_after_fitting_again(fitted):
    merged = {"taxonomy": flat({"1": "Food", "3": "Shops"}), "rename": {"2": "1"}}
    assert fitted.taxonomy_changes(**merged) == {"kept": ["1", "3"], "added": [], "dropped": []}
    again = fit(fitted.classifier.with_arguments(**merged), train=[("history", ["3"])])
    some = [*texts("1", 5), *texts("2", 5), "cheese", *texts("3", 5)]
    assert best(fitted, some, **merged) == [label.replace("2", "1") for label in best(fitted, some)]
    assert best(again, some[:11]).count("1") >= 10 and best(again, some[11:]) == ["3"] * 5


def test_the_text_decides_among_the_successors_of_a_split_label(fitted, tmp_path):
    split = flat({"1": "Bakeries", "2": "Sushi", "4": "wine grapes", "5": "painting novel"})
    pipeline(TASK, model=fitted.model, taxonomy=split, rename={"3": ["4", "5"]}).save_pretrained(tmp_path)
    revised = pipeline(TASK, model=tmp_path)
    assert best(revised, ["grapes wine grapes", "novel painting novel"]) == ["4", "5"]
    assert set(best(revised, texts("3", 10))) <= {"4", "5"}
    assert best(revised, texts("1", 5) + texts("2", 5)) == ["1"] * 5 + ["2"] * 5
    for model in (revised, fit(revised, train=[("history", ["5"])])):
        assert model("the")["labels"] in (["4"], ["5"])


def test_an_index_that_follows_a_split_does_not_cancel_the_successors_wording(fitted):
    indexed = fitted.classifier.with_arguments(index=[("wine grapes novel", "3")])
    split = {
        "taxonomy": flat({"1": "Bakeries", "4": "wine grapes", "5": "painting novel"}),
        "rename": {"3": ["4", "5"]},
    }
    assert best(indexed, ["grapes wine grapes", "novel painting novel"], **split) == ["4", "5"]


def test_what_was_learned_follows_the_names_when_ids_are_swapped(fitted):
    swapped = flat({"2": "Bakeries", "1": "Sushi", "3": "Shops"})
    assert best(fitted, ["cheese", *texts("1", 3)], taxonomy=swapped) == ["1", "2", "2", "2"]
    assert best(fitted, ["cheese"], taxonomy=swapped, rename={"1": "1", "2": "2"}) == ["2"]


@pytest.mark.parametrize(
    ("new", "rename", "added", "dropped"),
    [
        ({"1": "Bread shops", "2": "Sushi", "3": "Shops"}, (), [], []),
        ({"1": "Sushi", "3": "Shops"}, (), [], ["1"]),
        ({"1": "Pizza", "2": "Sushi", "3": "Shops", "7": "Bakeries"}, (), ["1"], []),
        ({"1": "Bakeries", "2": "Sushi", "3": "Shops", "4": "Books"}, (("3", "4"),), ["3"], []),
    ],
    ids=["reworded", "id reused", "moved to a new id", "rename wins"],
)
def test_labels_are_followed(new, rename, added, dropped):
    report = changes(flat(OLD), flat(new), rename)
    assert (report["added"], report["dropped"]) == (added, dropped)
