import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import evaluate
import numpy as np
import pytest
import torch
from transformers import EvalPrediction

from hf_hierzs.metrics import compute_metrics
from hf_hierzs.metrics.module import load_metric

PREDICTED = [[], ["Food", "Restaurants"], ["Books"], ["Sushi"]]
GOLD = [["Museums"], ["Pizza"], ["Books"], ["Sushi"]]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(evaluate.config, "HF_METRICS_CACHE", tmp_path)


def test_compute_takes_the_options(shops):
    options = {"taxonomy": shops, "unseen": ["Sushi"], "gold_labels_only": True, "harmonic_macro_f1": True}
    metric = load_metric()
    assert isinstance(metric, evaluate.Metric)
    expected = compute_metrics(PREDICTED, GOLD, **options)
    assert metric.compute(predictions=PREDICTED, references=GOLD, **options) == expected
    assert load_metric(**options).compute(predictions=PREDICTED, references=GOLD) == expected


def test_batches_may_differ_in_form_and_a_string_is_one_label(shops):
    metric = load_metric(taxonomy=shops)
    metric.add(prediction=[], reference=np.array(["Museums"]))
    metric.add_batch(predictions=torch.tensor(shops.mask(PREDICTED[1])[None]).bfloat16(), references=[GOLD[1]])
    metric.add_batch(predictions=[["Books"], "Sushi"], references=[shops.mask(["Books"]).tolist(), "Sushi"])
    assert metric.compute() == compute_metrics(PREDICTED, GOLD, shops)


@pytest.mark.parametrize("in_memory", [True, False])
def test_a_mistake_does_not_spoil_the_next_call(shops, in_memory):
    metric = load_metric(taxonomy=shops, keep_in_memory=in_memory)
    with pytest.raises(ValueError, match="2 predictions for 1 references"):
        metric.add_batch(predictions=[[], []], references=[[]])
    with pytest.raises(ValueError, match="Did you mean 'Pizza'"):
        metric.compute(predictions=[["Piza"]], references=[["Pizza"]])
    assert metric.compute(predictions=PREDICTED, references=GOLD) == compute_metrics(PREDICTED, GOLD, shops)
    with pytest.raises(TypeError, match="no option 'taxonomie'"):
        load_metric(taxonomie=shops)


def test_combine(shops):
    both = evaluate.combine({"ours": load_metric(), "paper": load_metric(gold_labels_only=True)})
    both.add(["Books", "Arts"], ["Books"])
    both.add_batch([["Books"]], [["Books"]])
    results = both.compute(taxonomy=shops)
    assert (results["ours_micro_precision"], results["paper_micro_precision"]) == (2 / 3, 1)


def test_as_a_trainers_compute_metrics(shops):
    predicted, gold = (np.array([shops.mask(row) for row in rows], dtype=np.float32) for rows in (PREDICTED, GOLD))
    for scores in (predicted * 0.6 - 0.3, predicted * 0.2 + 0.4, predicted > 0, (predicted - 0.5, None)):
        assert load_metric(taxonomy=shops)(EvalPrediction(scores, gold)) == compute_metrics(PREDICTED, GOLD, shops)


RANK_1 = """
import sys
from hf_hierzs.metrics.module import load_metric
metric = load_metric(num_process=2, process_id=1, cache_dir=sys.argv[1], timeout=300)
assert metric.compute(predictions=[["Books"], ["Sushi"]], references=[["Books"], ["Sushi"]]) is None
"""


@pytest.mark.slow
def test_two_processes(shops, tmp_path):
    with ThreadPoolExecutor() as pool:
        other = pool.submit(subprocess.run, [sys.executable, "-c", RANK_1, tmp_path], check=True)
        metric = load_metric(num_process=2, process_id=0, cache_dir=str(tmp_path), timeout=300)
        metric.add_batch(predictions=PREDICTED[:2], references=GOLD[:2])
        assert metric.compute(taxonomy=shops) == compute_metrics(PREDICTED, GOLD, shops)
        other.result()
