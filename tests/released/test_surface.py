"""A program written against the first release (684f61f) finds every name, argument and flag that it used."""

import dataclasses
import json
import pkgutil

import pytest
from released import surface
from released.cases import FIXTURES, TASK
from transformers import pipeline

import hf_hierzs

RELEASED = json.loads((FIXTURES / "surface.json").read_text())
ARGUMENT_VALUES = {
    "taxonomy": FIXTURES / "taxonomy.json",
    "candidate_labels": "Food, Arts",
    "threshold": "auto",
    "rollback_thresholds": [0.2, 0.1],
    "decoding": "top-down",
    "multi_label": False,
    "hypothesis_template": "about {}",
    "return_all_scores": True,
    "within": "food",
    "exclude": ["sushi"],
    "rename": {},
    "max_length": 10,
    "reranker": False,
    "shortlist": 2,
    "backend": "torch",
    "dtype": "bfloat16",
    "batch_size": 2,
}


def assert_takes_the_same_calls(function, released):
    then = [parameter.split() for parameter in released]
    now = [parameter.split() for parameter in surface.parameters(function)]

    def names(parameters, *wanted):
        return [name for name, kind, need in parameters if kind in wanted or need in wanted]

    positional = names(then, "POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
    assert names(now, "POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")[: len(positional)] == positional, function
    assert set(names(now, "required")) <= set(names(then, "required")), function
    assert set(names(then, "KEYWORD_ONLY")) <= {name for name, _, _ in now} or names(now, "VAR_KEYWORD"), function
    for kind in ("VAR_POSITIONAL", "VAR_KEYWORD"):
        assert names(now, kind) or not names(then, kind), function


def test_every_export_stays():
    assert set(hf_hierzs.__all__) >= set(RELEASED["exports"])


@pytest.mark.parametrize("path", RELEASED["objects"])
def test_an_export_or_a_documented_import_takes_the_same_calls(path):
    value, released = pkgutil.resolve_name(path), RELEASED["objects"][path]
    if "parameters" in released:
        assert_takes_the_same_calls(value, released["parameters"])
        return
    for name, parameters in released["methods"].items():
        assert_takes_the_same_calls(getattr(value, name), parameters)
    holder = hf_hierzs.Taxonomy.load(["Food"]) if value is hf_hierzs.Taxonomy else value
    assert [name for name in released["attributes"] if not hasattr(holder, name)] == []
    if released["fields"]:
        assert {field.name for field in dataclasses.fields(value)} >= set(released["fields"])


def test_every_pipeline_argument_goes_to_the_constructor_and_to_the_call():
    folder = FIXTURES / "models" / "names-only"
    plain = pipeline(TASK, model=folder)
    for name in RELEASED["pipeline_arguments"]:
        argument = {name: ARGUMENT_VALUES[name]}
        assert pipeline(TASK, model=plain.model, **argument)("good bread") == plain("good bread", **argument), name


def test_the_settings_of_a_model_can_be_updated_as_in_the_papers_example():
    classify = pipeline(TASK, model=FIXTURES / "models" / "cnn")
    classify.model.update(max_length=1, threshold=0.0, decoding="flat")
    result = classify("good bread")
    assert result["truncated"]
    assert len(result["labels"]) == len(classify.taxonomy)


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_every_flag_stays(command):
    now, then = surface.flags(command), RELEASED["commands"][command]
    assert then.keys() - now.keys() == set()
    for name, flag in now.items():
        released = then.get(name, {"required": False, "choices": None})
        assert released["required"] or not flag["required"], name
        if released["choices"] and flag["choices"]:
            assert set(flag["choices"]) >= set(released["choices"]), name
