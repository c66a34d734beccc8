"""Depth, suggestions, reasons, a restriction for each text, and whole tables."""

import json

import datasets
import pandas as pd
import pytest
from transformers import pipeline

from hf_hierzs import ZeroShotHierarchicalPipeline, load_metric
from hf_hierzs.cli.main import main
from hf_hierzs.integrations.pipeline import TASK

TEXTS = ["good bread and cake", "the history of painting", "wine"]
LEAVES = {"Books", "Bakeries", "Wineries", "Museums", "Pizza", "Sushi"}


@pytest.fixture(scope="module", params=["tiny_embedding", "tiny_nli"])
def classify(request, shops):
    return pipeline(TASK, model=request.getfixturevalue(request.param), taxonomy=shops, dtype="float32")


def ends(paths):
    return [path["ids"][-1] for path in paths]


def test_suggestions_are_the_best_paths_to_the_depth_even_without_a_label(classify):
    result = classify("wine", top_k=3, threshold=1, return_all_scores=True)
    assert result["labels"] == []
    assert ends(result["suggestions"]) == sorted(LEAVES, key=result["all_scores"].get, reverse=True)[:3]
    assert set(ends(classify("wine", top_k=99, depth=1)["suggestions"])) == {"Food", "Arts", "Books"}
    assert ["Food", "Restaurants", "Pizza"] in [path["names"] for path in classify("wine", top_k=6)["suggestions"]]
    assert classify("", top_k=3)["suggestions"] == []
    assert "suggestions" not in classify("wine")


def test_pruning_and_a_shortlist_do_not_shorten_the_suggestions(classify, tiny_nli):
    for options in ({"decoding": "top-down", "threshold": 1}, {"reranker": tiny_nli, "shortlist": 1}):
        result = classify("wine", top_k=6, **options)
        assert set(ends(result["suggestions"])) == LEAVES
        assert result["labels"] == classify("wine", **options)["labels"]


def test_a_shortlist_holds_labels_that_reach_the_depth(classify, tiny_nli):
    texts = ["food", "arts", "restaurants", *TEXTS]
    for result in classify(texts, reranker=tiny_nli, shortlist=1, depth="leaf", threshold=0):
        assert len(result["paths"]) == 1 and ends(result["paths"])[0] in LEAVES


def test_a_result_without_a_label_says_why(classify):
    assert classify(None)["reason"] == "empty"
    assert "reason" not in classify("wine", threshold=0)
    for shift, options, reason in ((9, {"threshold": 1}, "unsure"), (-99, {}, "no match")):
        link = {"kind": classify.model.settings.link.kind, "shift": shift}
        model = classify.model.viewed_with(classify.model.settings.updated(link=link), classify.taxonomy, None)
        assert ZeroShotHierarchicalPipeline(model)("this is the", **options)["reason"] == reason


def test_a_script_that_the_model_cannot_read_matches_nothing(classify):
    with pytest.warns(UserWarning, match="multilingual") as caught:
        result = classify("海豚", candidate_labels=["发票", "wine"], threshold=0)
    assert (result["labels"], result["reason"]) == ([], "unreadable")
    assert "'发票'" in str(caught[0].message)
    assert classify("good wine 🙏 🙏 🙏 好", threshold=0)["labels"]
    assert classify(f"good wine – {'key' * 40}", threshold=0)["labels"]


def test_cleaning_is_on_unless_it_is_turned_off(classify):
    mail = "good bread\n\n> the history of painting"
    assert classify(mail, threshold=0)["scores"] == classify("good bread", threshold=0)["scores"]
    assert classify(mail, threshold=0)["scores"] != classify(mail, threshold=0, clean=False)["scores"]


def test_each_text_may_have_its_own_within(classify):
    lists = [["Arts"], [], ["Pizza", "Books"]]
    for inputs in (TEXTS, iter(TEXTS)):
        results = classify(inputs, within=pd.Series(lists), return_all_scores=True)
        for text, within, result in zip(TEXTS, lists, results, strict=True):
            alone = classify(text, within=within, return_all_scores=True)
            assert result["all_scores"] == pytest.approx(alone["all_scores"], abs=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"depth": "leaves"}, '"auto", "leaf" or a level'),
        ({"depth": 0}, '"auto", "leaf" or a level'),
        ({"depth": 4}, "from 1 to 3"),
        ({"top_k": 0}, "1 or more"),
        ({"within": [["Food"], ["Arts"]]}, "2 lists for 3 texts"),
        ({"within": [["Food"], ["Artz"], []]}, r"within\[1\].*Did you mean 'Arts'"),
        ({"exclude": [["Food"]]}, "a label or a list of labels"),
        ({"candidate_labels": [["Wine"], ["Cake"]]}, "within="),
    ],
)
def test_a_bad_argument_is_refused_before_anything_is_scored(classify, arguments, message, monkeypatch):
    monkeypatch.setattr("hf_hierzs.classifier.read_texts", None)
    with pytest.raises((TypeError, ValueError), match=message):
        classify(TEXTS, **arguments)


@pytest.fixture
def flags(tiny_embedding, shops, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shops.save("shops.json")
    return ["--model", tiny_embedding, "--taxonomy", "shops.json", "--dtype", "float32"]


@pytest.fixture(scope="module")
def embedding(tiny_embedding, shops):
    return pipeline(TASK, model=tiny_embedding, taxonomy=shops, dtype="float32")


def test_a_table_gets_the_columns_of_the_command(embedding, flags, capsys):
    columns = {"text": [*TEXTS, None], "area": ["Arts", None, "Pizza; Books", "Food"], "reason": list("abcd")}
    frame = pd.DataFrame(columns, index=[7, 7, 3, 1])
    frame.to_csv("in.csv", index=False)
    options = ["--top-k", "2", "--depth", "leaf", "--within-column", "area", "--format", "jsonl"]
    assert main(["classify", "in.csv", *flags, *options]) == 0
    written = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert {written[0]["suggestion_1_id"], written[0]["suggestion_2_id"]} == {"Wineries", "Museums"}
    assert (written[3]["reason"], written[3]["predicted_reason"]) == ("d", "empty")

    labelled = embedding.label(frame, top_k=2, depth="leaf", within_column="area")
    dataset = embedding.label(datasets.Dataset.from_dict(columns), top_k=2, depth="leaf", within_column="area")
    assert list(labelled.index) == [7, 7, 3, 1] and list(frame.columns) == list(columns)
    assert list(labelled.columns) == dataset.column_names == list(written[0])
    for name in ("predicted_labels", "suggestion_2_path", "predicted_reason"):
        cells = labelled[name].astype(object).where(labelled[name].notna(), None)
        assert list(cells) == list(dataset[name]) == [row[name] for row in written]
    assert list(embedding.label(frame[:0], top_k=2).columns) == list(labelled.columns)
    assert set(embedding.label(dataset.select_columns("text"), return_all_scores=True)[0]["all_scores"]) > LEAVES
    with pytest.raises(TypeError, match="DataFrame or a Dataset"):
        embedding.label(TEXTS)


def test_labelling_again_keeps_a_users_reason_and_sets_old_suggestions_aside(embedding):
    once = embedding.label(pd.DataFrame({"text": ["wine"], "reason": ["mine"]}), top_k=2)
    with pytest.warns(UserWarning, match="previous_"):
        twice = embedding.label(once, text_column="text", top_k=1)
    assert list(twice["reason"]) == ["mine"]
    assert {"previous_predicted_reason", "predicted_reason", "previous_suggestion_2_id"} <= set(twice.columns)
    assert "suggestion_2_id" not in twice.columns


def test_a_table_has_every_suggestion_and_an_empty_one_has_the_columns(embedding):
    narrow = ZeroShotHierarchicalPipeline(embedding.model, taxonomy=embedding.taxonomy, within="Books", top_k=3)
    assert "suggestion_3_id" in narrow.label(pd.DataFrame({"text": ["wine"]}), within=["Food"]).columns
    assert "predicted_id" in embedding.label(datasets.Dataset.from_dict({"text": ["wine"]}).select([])).column_names


def test_evaluate_returns_what_the_command_prints(embedding, shops, flags, capsys):
    results = embedding(TEXTS, top_k=6)
    gold = [ends(result["suggestions"])[rank] for result, rank in zip(results, (0, 4, 5), strict=True)]
    frame = pd.DataFrame({"text": TEXTS, "label": gold})
    frame.to_csv("gold.csv", index=False)
    metrics = embedding.evaluate(frame)
    assert (metrics["leaf_accuracy"], metrics["top_5_accuracy"]) == pytest.approx((1 / 3, 2 / 3))
    assert metrics == load_metric().compute(predictions=results, references=gold, taxonomy=shops)
    assert main(["evaluate", "gold.csv", *flags, "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == metrics
