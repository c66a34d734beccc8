import pickle
import subprocess
import sys

import pytest
from transformers import pipeline

from hf_hierzs import Classifier, fit
from hf_hierzs.integrations.pipeline import TASK

TEXTS = ["good bread and cake", "wine and grapes"]


@pytest.fixture(scope="module")
def classifier(tiny_embedding, shops):
    return Classifier.load(tiny_embedding, taxonomy=shops, dtype="float32", return_all_scores=True)


def test_the_classifier_gives_what_the_pipeline_does(classifier, tiny_embedding, shops):
    classify = pipeline(TASK, model=tiny_embedding, taxonomy=shops, dtype="float32", return_all_scores=True)
    assert classifier(TEXTS) == classify(TEXTS) == pickle.loads(pickle.dumps(classifier))(TEXTS)
    assert classifier.fingerprint == classify.fingerprint


def test_other_arguments_make_a_copy(classifier):
    assert set(classifier.with_arguments(within="Arts")("wine")["all_scores"]) == {"Arts", "Museums", "Wineries"}
    assert "Books" in classifier("wine")["all_scores"]


def test_a_pipeline_follows_its_model_and_keeps_its_own_arguments(tiny_embedding, shops):
    classify = pipeline(TASK, model=tiny_embedding, taxonomy=shops, top_k=2)
    classify.model.update(top_k=4, threshold=0.25)
    assert (classify.arguments["top_k"], classify.arguments["threshold"]) == (2, 0.25)


def test_a_number_gets_no_label_unless_it_is_a_code_or_was_taught(classifier):
    coded = classifier.with_arguments(taxonomy=[{"id": "8322", "name": "Wine"}, {"id": "9", "name": "Bread"}])
    results = coded(["58213977", "12/03/2024", 8322], threshold=0.001)
    assert [(result["labels"], result.get("reason")) for result in results] == [([], "no match")] * 2 + [
        (["8322"], None)
    ]
    taught = fit(coded, train=[("58213977", ["9"])] + [(f"wine {letter}", ["8322"]) for letter in "abcdefghijkl"])
    assert [result["labels"] for result in taught(["58213977", "12345"])] == [["9"], []]


UNTOUCHED = """
import transformers.pipelines as pipelines
before = {name: value for name, value in vars(pipelines).items() if callable(value)}
import hf_hierzs.classifier
assert all(getattr(pipelines, name) is value for name, value in before.items())
assert "zero-shot-hierarchical-classification" in pipelines.PIPELINE_REGISTRY.supported_tasks
"""


@pytest.mark.slow
def test_importing_replaces_no_function_of_transformers():
    subprocess.run([sys.executable, "-c", UNTOUCHED], check=True)
