import numpy as np
import pytest

from hf_hierzs import fit
from hf_hierzs.classifier import Classifier
from hf_hierzs.cli.main import main
from hf_hierzs.scoring.explain import explain_text
from hf_hierzs.text.document import Document


def scorer(weights, seen=None):
    """Return a scorer that adds up the weights of the words that a text holds."""

    def score(texts):
        if seen is not None:
            seen.extend(texts)
        return np.array([sum(weight for word, weight in weights.items() if word in text.lower()) for text in texts])

    return score


def test_words_that_raise_the_score_come_strongest_first_and_once():
    why = explain_text("Late again, late PARCEL: no refund", scorer({"parcel": 3, "late": 1, "refund": -2}))
    assert why == {"words": [("PARCEL", 3), ("late", 1)]}


@pytest.mark.parametrize(
    ("text", "word"), [("मुझे वापसी चाहिए", "वापसी"), ("我要退钱", "退"), ("zwróć opłatę", "opłatę")]
)
def test_words_are_found_in_any_script(text, word):
    assert explain_text(text, scorer({word: 1}))["words"] == [(word, 1)]


def test_the_field_is_the_one_without_which_the_score_falls_most():
    row = Document({"title": "oak", "empty": "", "notes": "a table for six"})
    assert explain_text(row, scorer({"oak": 1, "table": 2})) == {"words": [("table", 2), ("oak", 1)], "field": "notes"}


def test_a_long_text_costs_little_more_than_reading_it_and_its_key_word_is_found():
    filler = [f"w{number}" for number in range(6000)]
    text, seen = " ".join([*filler[:5000], "refund", *filler[5000:]]), []
    assert explain_text(text, scorer({"refund": 2}, seen))["words"] == [("refund", 2)]
    assert sum(map(len, seen)) < 2 * len(text)


@pytest.mark.parametrize("kind", ["embedding", "cross-encoder", "reranker"])
def test_every_kind_explains_and_changes_no_answer(kind, tiny_embedding, tiny_nli, shops):
    model = tiny_nli if kind == "cross-encoder" else tiny_embedding
    classifier = Classifier.load(model, taxonomy=shops, top_k=1, reranker=tiny_nli if kind == "reranker" else None)
    texts = ["good pizza and wine of the arts", "", "sushi"]
    results = classifier(texts, explain=True)
    first, empty, _ = (result.pop("why") for result in results)
    assert first["words"]
    assert {word for word, _ in first["words"]} <= set(texts[0].split())
    assert empty == {"words": []}
    assert results == classifier(texts)


def test_with_no_label_there_is_only_a_suggestion_to_explain(tiny_embedding, shops):
    classifier = Classifier.load(tiny_embedding, taxonomy=shops, threshold=1.0, explain=True)
    assert classifier("good sushi")["why"] == {"words": []}
    assert classifier("good sushi", top_k=1)["why"]["words"][0][0] == "sushi"


def test_rows_that_the_command_skipped_still_count_in_a_rows_number(tiny_embedding, shops, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shops.save("shops.json")
    (tmp_path / "rows.csv").write_text("text,label\nwine,Toys\na novel,Books\ncake,Toys\nfish and rice,Sushi\n")
    flags = "--taxonomy shops.json --train rows.csv --skip-unknown --output model"
    assert main(["fit", "--model", tiny_embedding, *flags.split()]) == 0
    results = Classifier.load("model")(["a novel", "fish and rice"], explain=True)
    assert [result["why"]["example_row"] for result in results] == [1, 3]


def test_a_fitted_model_names_a_row_and_never_quotes_it(tiny_embedding, shops):
    rows = [("a novel", "Books"), ("grapes tulip7731", "Wineries"), ("fish and rice", "Sushi")]
    fitted = fit(Classifier.load(tiny_embedding, taxonomy=shops, depth="leaf", top_k=1), rows)
    near, same = fitted(["grapes tulip773", "fish and rice"], explain=True)
    assert near["why"]["example_row"] == 1
    assert "remembered" not in near["why"]
    assert "tulip7731" not in str(near)
    assert same["why"]["remembered"] is True
