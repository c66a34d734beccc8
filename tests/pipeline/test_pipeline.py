import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import datasets
import networkx as nx
import pandas as pd
import pytest
import torch
import transformers
from transformers import pipeline
from transformers.pipelines.pt_utils import KeyDataset

from hf_hierzs import Taxonomy, ZeroShotHierarchicalPipeline
from hf_hierzs.checkpoints.checkpoint import Checkpoint
from hf_hierzs.integrations.pipeline import TASK

TEXTS = ["good bread and cake", "the history of painting. wine and grapes are good food", "fish rice " * 60, "wine"]
EXACT = {"dtype": "float32", "return_all_scores": True}


@pytest.fixture(scope="module", params=["tiny_embedding", "tiny_nli"])
def classify(request, shops):
    return pipeline(TASK, model=request.getfixturevalue(request.param), taxonomy=shops, **EXACT)


def assert_same_scores(first, second):
    for a, b in zip(first, second, strict=True):
        assert a["all_scores"] == pytest.approx(b["all_scores"], abs=1e-5)


def test_a_result_has_ranked_labels_and_whole_paths(classify, shops):
    assert isinstance(classify, ZeroShotHierarchicalPipeline)
    result = classify(TEXTS[0], threshold=0)
    assert result["sequence"] == TEXTS[0]
    assert sorted(result["labels"]) == sorted(shops)
    assert (
        result["scores"]
        == sorted(result["scores"], reverse=True)
        == [result["all_scores"][i] for i in result["labels"]]
    )
    assert {path["ids"][-1] for path in result["paths"]} == {
        "Books",
        "Bakeries",
        "Wineries",
        "Museums",
        "Pizza",
        "Sushi",
    }
    assert ["Food", "Restaurants", "Pizza"] in [path["names"] for path in result["paths"]]
    assert json.loads(json.dumps(result)) == result
    assert len(classify(TEXTS[0], threshold=0, multi_label=False)["paths"]) == 1


def test_every_container_gives_what_single_texts_give(classify):
    alone = [classify(text) for text in TEXTS]
    data = datasets.Dataset.from_dict({"text": TEXTS})
    for inputs in (TEXTS, tuple(TEXTS), pd.Series(TEXTS, index=[9, 7, 5, 3]), data["text"]):
        results = classify(inputs, batch_size=3)
        assert isinstance(results, list)
        assert_same_scores(results, alone)
    assert_same_scores(list(classify(KeyDataset(data, "text"))), alone)
    assert classify([]) == []
    with pytest.raises(TypeError, match=r'data\["text"\]'):
        classify(data)


def test_an_endless_generator_streams(classify):
    assert next(classify(iter(lambda: "wine", None)))["sequence"] == "wine"


def test_blank_texts_keep_their_row_and_get_no_label(classify):
    results = classify([None, float("nan"), "", " \n", pd.NA, "nan", "\u200b\0 ", "wine \ud800"], threshold=0)
    assert [bool(result["labels"]) for result in results] == [False] * 7 + [True]


def test_a_text_past_the_limit_is_cut_and_says_so(classify):
    long, short = classify(["wine " * 10 + "bread " * 10, "wine " * 10], max_length=10)
    assert long["truncated"] and "truncated" not in short
    assert_same_scores([long], [short])
    assert "truncated" not in classify("wine " * 200)


def test_threads_get_the_serial_results_and_arguments_do_not_linger(classify):
    calls = [{}, {"taxonomy": {"Food": ["Wine"]}}, {"hypothesis_template": "about {}"}, {"max_length": 3}] * 6
    serial = [classify(TEXTS, **call) for call in calls[:4]]
    barrier = threading.Barrier(4)

    def run(call):
        barrier.wait()
        return classify(TEXTS, **call)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, calls)) == serial * 6
    assert classify(TEXTS) == serial[0] != serial[2]


def test_within_and_exclude_act_as_if_the_other_labels_were_not_there(classify, shops):
    small = shops.subset(shops.mask(["Food", "Restaurants", "Pizza"]))
    assert_same_scores(classify(TEXTS, within="restaurants", exclude=["Sushi"]), classify(TEXTS, taxonomy=small))
    with pytest.raises(ValueError, match="leave no label"):
        classify("wine", within="Pizza", exclude="Food")


def test_within_and_exclude_follow_their_labels_into_another_taxonomy(classify):
    old = {"Food": ["Wine", "Cake"], "Arts": []}
    limited = ZeroShotHierarchicalPipeline(classify.model, taxonomy=old, within="Food", exclude="Wine", **EXACT)
    assert set(limited("wine", old | {"Books": []})["all_scores"]) == {"Food", "Food > Cake"}
    renamed = limited("wine", {"Meals": ["Wine", "Rice"], "Arts": []}, rename={"Food": "Meals"})
    assert set(renamed["all_scores"]) == {"Meals", "Meals > Rice"}
    assert set(limited("wine", ["Books"])["all_scores"]) == {"Books"}


def test_reordering_siblings_changes_no_score(classify, shops):
    assert_same_scores(classify(TEXTS), classify(TEXTS, taxonomy=Taxonomy(reversed(shops.labels))))


def test_twins_under_different_parents_are_different_labels(classify):
    scores = classify("wine", taxonomy={"Food": ["Other", "Cake"], "Arts": ["Other", "Novel"]})["all_scores"]
    assert scores["Food > Other"] != scores["Arts > Other"]


def test_labels_come_in_many_forms(classify):
    assert set(classify("wine", candidate_labels=["a > b", "{x}"])["all_scores"]) == {"a > b", "{x}"}
    assert set(classify("wine", nx.DiGraph([("Food", "Wine")]))["all_scores"]) == {"Food", "Wine"}
    assert set(classify("wine", ["Food > Wine"])["all_scores"]) == {"Food", "Food > Wine"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"treshold": 0.5}, "Did you mean 'threshold'"),
        ({"threshold": 2}, "from 0 to 1"),
        ({"decoding": "greedy"}, "rollback, top-down, flat"),
        ({"hypothesis_template": "no slot"}, "where the label goes"),
        ({"within": "Piza"}, "Did you mean 'Pizza'"),
        ({"reranker": True}, "not a bool"),
        ({"shortlist": 0}, "1 or more"),
    ],
)
def test_bad_arguments_are_refused_before_a_stream_is_read(classify, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        classify(iter(TEXTS), **arguments)


def test_no_taxonomy_and_wrong_checkpoints_are_refused(tiny_embedding, tiny_encoder, tiny_nli, tmp_path):
    with pytest.raises(ValueError, match="no taxonomy"):
        pipeline(TASK, model=tiny_embedding)("wine")
    with pytest.raises(ValueError, match="never trained"):
        pipeline(TASK, model=tiny_encoder)
    sentiment = transformers.AutoModelForSequenceClassification.from_pretrained(
        tiny_nli, id2label=dict(enumerate(["bad", "fair", "good"]))
    )
    sentiment.save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(tiny_nli).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="class named 'entailment'"):
        pipeline(TASK, model=str(tmp_path))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("tokenizer.json", None, "lacks its tokenizer's files"),
        ("tokenizer.json", "{}", "Could not load the tokenizer"),
        ("model.safetensors", "a Git LFS pointer", "damaged"),
    ],
)
def test_a_damaged_checkpoint_is_refused(tiny_embedding, tmp_path, name, content, message):
    folder = shutil.copytree(tiny_embedding, tmp_path / "model")
    (folder / name).unlink()
    if content:
        (folder / name).write_text(content)
    with pytest.raises((OSError, ValueError), match=message):
        pipeline(TASK, model=folder)


@pytest.mark.parametrize("family", ["DebertaV2Config", "XLMRobertaConfig", "MPNetConfig"])
def test_no_blank_tokenizer_stands_in_for_missing_files(family, tmp_path):
    getattr(transformers, family)().save_pretrained(tmp_path)
    with pytest.raises(FileNotFoundError, match="lacks its tokenizer's files"):
        assert Checkpoint(tmp_path).tokenizer


def test_a_path_that_holds_no_model_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="no model folder"):
        ZeroShotHierarchicalPipeline(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match=r"no config\.json"):
        ZeroShotHierarchicalPipeline(tmp_path)


def test_a_model_instance_is_accepted(tiny_nli, shops):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(tiny_nli)
    given = pipeline(TASK, model=model, tokenizer=transformers.AutoTokenizer.from_pretrained(tiny_nli), **EXACT)
    assert given(TEXTS, shops) == pipeline(TASK, model=tiny_nli, **EXACT)(TEXTS, shops)


def test_a_saved_model_loaded_by_plain_transformers_says_what_it_lost(tiny_nli, shops, tmp_path):
    pipeline(TASK, model=tiny_nli, taxonomy=shops).save_pretrained(tmp_path)
    with pytest.warns(UserWarning, match="without its taxonomy"):
        pipeline(TASK, model=transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path))


def test_a_callers_autocast_changes_no_score(classify):
    with torch.autocast(classify.device.type, dtype=torch.bfloat16):
        inside = classify(TEXTS)
    assert inside == classify(TEXTS)


def test_the_fingerprint_covers_what_a_result_holds(classify, shops):
    without_all_scores = ZeroShotHierarchicalPipeline(classify.model, taxonomy=shops, dtype="float32")
    assert without_all_scores.fingerprint != classify.fingerprint


def test_half_precision_leaves_the_weights_alone(classify):
    for half, full in zip(classify(TEXTS, dtype="bfloat16"), classify(TEXTS), strict=True):
        assert half["all_scores"] == pytest.approx(full["all_scores"], abs=0.1)
    assert {parameter.dtype for parameter in classify.model.parameters()} == {torch.float32}


def test_caches_go_stale_when_weights_change(tiny_embedding, shops, tmp_path):
    classify = pipeline(TASK, model=tiny_embedding, taxonomy=shops, **EXACT)
    before, fingerprint = classify(TEXTS), classify.fingerprint
    classify.model.backbone.encoder.layer[0].output.dense.weight.data.mul_(2)
    classify.save_pretrained(tmp_path)
    assert before != classify(TEXTS) == pipeline(TASK, model=tmp_path, **EXACT)(TEXTS)
    assert classify.fingerprint != fingerprint


def test_a_reranker_scores_a_bounded_number_of_labels(tiny_embedding, tiny_nli):
    taxonomy = {f"food {i}": [f"wine {i} {j}" for j in range(20)] for i in range(20)}
    classify = pipeline(TASK, model=tiny_embedding, taxonomy=taxonomy, **EXACT)
    first, second = classify("wine"), classify("wine", reranker=tiny_nli, shortlist=4, threshold=0)
    assert 4 <= len(second["all_scores"]) <= 8
    assert set(second["labels"]) == set(second["all_scores"])
    assert second["all_scores"] != {label: first["all_scores"][label] for label in second["all_scores"]}


def test_top_down_scores_only_the_children_of_accepted_labels(tiny_nli, shops):
    classify = pipeline(TASK, model=tiny_nli, taxonomy=shops, **EXACT)
    for text in TEXTS:
        scores = classify(text)["all_scores"]
        cut = (scores["Food"] + scores["Arts"]) / 2
        result = classify(text, threshold=cut, decoding="top-down")
        accepted = shops.connected(shops.mask(label for label in shops if scores[label] >= cut))
        assert set(result["labels"]) == {shops.ids[i] for i in accepted.nonzero()[0]}
        wanted = {x.id for x in shops.labels if not x.parents or set(x.parents) & set(result["labels"])}
        assert set(result["all_scores"]) == wanted != set(shops)


def test_a_checkpoint_without_a_pooler_has_the_same_fingerprint_each_time(tiny_embedding, tmp_path):
    folder = shutil.copytree(tiny_embedding, tmp_path / "model")
    transformers.BertModel.from_pretrained(tiny_embedding, add_pooling_layer=False).save_pretrained(folder)
    assert pipeline(TASK, model=folder).fingerprint == pipeline(TASK, model=folder).fingerprint


def test_the_arguments_can_be_passed_back_even_when_no_threshold_met_the_target(classify, shops):
    model = classify.model.viewed_with(
        classify.model.settings.updated(threshold=2.0, target_precision=0.9), shops, None
    )
    careful = ZeroShotHierarchicalPipeline(model, exclude="Books")
    assert careful.arguments["exclude"] == ("Books",)
    assert careful(TEXTS, **careful.arguments) == careful(TEXTS)
