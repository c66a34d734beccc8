"""What users saved with format 1 (684f61f) or 2 (5af8124) is migrated, and gives the results that it gave then."""

import json
import re
import shutil
from pathlib import Path

import pytest
from released.cases import CALLS, EXACT, EXAMPLES, FIXTURES, FLAT_TRAINING, TASK, TRAINING, texts_of
from transformers import TrainerCallback, pipeline

from hf_hierzs import HierarchyConfig, HierarchyTrainer, RLHRConfig, RLHRTrainer, Taxonomy
from hf_hierzs.cli.main import main

FORMAT_1 = Path(__file__).parent / "format_1"
FORMAT_2 = Path(__file__).parent / "format_2"
MODELS = sorted(file.stem for file in (FIXTURES / "models").glob("*.jsonl"))
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def assert_holds(now, then, place, tolerance=1e-4):
    """Compare results. A result or a path may gain keys, but no label may gain a score."""
    if isinstance(then, dict):
        assert now.keys() == then.keys() if place.endswith("all_scores") else now.keys() >= then.keys(), place
        for key in then:
            assert_holds(now[key], then[key], f"{place}, {key}", tolerance)
    elif isinstance(then, list):
        assert len(now) == len(then), f"{place}: {now} was {then}"
        for i, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{place}, {i}", tolerance)
    else:
        assert now == (pytest.approx(then, abs=tolerance) if isinstance(then, float) else then), place


def in_fixed_order(result):
    """Sort by id, since rounding decides the order of labels whose scores are equal."""
    assert result["scores"] == sorted(result["scores"], reverse=True)
    chosen = sorted(zip(result["labels"], result["scores"], strict=True))
    return result | {
        "labels": [label for label, _ in chosen],
        "scores": [score for _, score in chosen],
        "paths": sorted(result["paths"], key=lambda path: path["ids"]),
    }


def assert_same_results(classify, lines, tolerance=1e-4):
    for call, arguments in CALLS.items():
        expected = [{key: line[key] for key in line if key != "call"} for line in lines if line["call"] == call]
        if expected:
            results = classify(texts_of(call), **arguments)
            assert_holds(list(map(in_fixed_order, results)), list(map(in_fixed_order, expected)), call, tolerance)


def best_paths(classify):
    return [[path["ids"] for path in result["paths"][:1]] for result in classify(texts_of("plain"))]


def run(*arguments):
    return main([str(argument) for argument in arguments])


def test_no_fixture_is_missing():
    assert len(MODELS) == 20


@pytest.mark.parametrize("name", MODELS)
def test_a_model_of_format_1_keeps_its_results_and_when_saved_again_its_best_paths(name, tmp_path):
    _, *lines = read_lines(FIXTURES / "models" / f"{name}.jsonl")
    folder = shutil.copytree(FIXTURES / "models" / name, tmp_path / name)
    classify = pipeline(TASK, model=folder, **EXACT)
    # Format 1 had an embedding model read a text as one topic when it reranked.
    assert_same_results(classify, lines, 0.02 if name == "reranked-by-embedding" else 1e-4)

    classify.save_pretrained(folder)
    assert json.loads((folder / "config.json").read_text())["hierzs"]["format_version"] == 3
    assert best_paths(pipeline(TASK, model=folder, **EXACT)) == best_paths(classify)


@pytest.mark.parametrize("name", ["names-only", "fitted"])
def test_a_model_of_format_2_keeps_its_results(name):
    _, *lines = read_lines(FORMAT_2 / f"{name}.jsonl")
    assert_same_results(pipeline(TASK, model=FORMAT_2 / name, **EXACT), lines)


def test_remembered_answers_are_found_after_migration_and_saving(tmp_path):
    pipeline(TASK, model=FORMAT_2 / "fitted").save_pretrained(tmp_path)
    rows = [*EXAMPLES[::2], {"text": "loan query flight", "labels": []}]
    results = pipeline(TASK, model=tmp_path)([row["text"].upper() for row in rows])
    assert [sorted({path["ids"][-1] for path in result["paths"]}) for result in results] == [r["labels"] for r in rows]
    assert all(score == pytest.approx(1) for result in results for score in result["scores"])


def test_an_answer_that_format_2_remembered_for_several_columns_is_found(tmp_path):
    # That format joined the columns and then cleaned them, which makes the second a sign-off.
    example = next(row for row in EXAMPLES[::2] if len(row["labels"]) == 1)
    row = {"subject": example["text"], "body": "Regards\nSupport Team"}
    pipeline(TASK, model=FORMAT_2 / "fitted").save_pretrained(tmp_path)
    for folder in (FORMAT_2 / "fitted", tmp_path):
        (path,) = pipeline(TASK, model=folder)(row)["paths"]
        assert [path["ids"][-1]] == example["labels"]
        assert path["score"] == pytest.approx(1)


def test_a_model_of_format_2_scores_several_columns_as_their_joined_text():
    classify = pipeline(TASK, model=FORMAT_2 / "fitted", **EXACT)
    row = {"subject": "fish and rice for the museum", "body": "Regards\nWine Books"}
    assert classify(row)["all_scores"] == pytest.approx(classify("\n".join(row.values()))["all_scores"], abs=1e-6)


def test_recorded_results_survive_unless_the_model_was_changed(tmp_path):
    folder = shutil.copytree(FIXTURES / "models" / "trained-flat", tmp_path / "old")
    pipeline(TASK, model=folder).save_pretrained(tmp_path / "once")
    pipeline(TASK, model=tmp_path / "once").save_pretrained(tmp_path / "twice")
    assert "Measured on 30 validation texts" in (tmp_path / "twice" / "README.md").read_text()

    config = json.loads((folder / "config.json").read_text())
    config["hierzs"]["settings"]["threshold"] = 0.9
    (folder / "config.json").write_text(json.dumps(config))
    pipeline(TASK, model=folder).save_pretrained(tmp_path / "changed")
    assert "None were measured" in (tmp_path / "changed" / "README.md").read_text()


@pytest.mark.parametrize("name", ["names-only", "trained-flat"])
def test_a_card_of_the_release_is_replaced_as_our_own(name, tmp_path):
    folder = shutil.copytree(FIXTURES / "models" / name, tmp_path / name)
    pipeline(TASK, model=folder, taxonomy=["Zebras"]).save_pretrained(folder)
    assert "Zebras" in (folder / "README.md").read_text()


def test_a_report_serves_as_a_baseline(tmp_path, capsys):
    records = Taxonomy.load(FIXTURES / "taxonomy.json").to_records()
    reworded = [record | {"name": "Raw fish"} if record["id"] == "sushi" else record for record in records]
    Taxonomy.load(reworded).save(tmp_path / "reworded.json")
    flags = ["--model", FIXTURES / "plain", "--taxonomy", tmp_path / "reworded.json", "--output", tmp_path / "new.html"]
    assert run("report", FIXTURES / "gold.csv", *flags, "--baseline", FIXTURES / "report.html") == 0
    assert "covers other texts" not in capsys.readouterr().err
    page = (tmp_path / "new.html").read_text()
    assert "Since report.html" in page
    assert re.search("<del>.*Sushi.*</del>", page)


class Steps(TrainerCallback):
    def __init__(self):
        self.taken = []

    def on_step_end(self, args, state, control, **kwargs):
        self.taken.append(state.global_step)


@pytest.mark.parametrize(
    ("name", "trainer", "model", "config", "options"),
    [
        ("flat", HierarchyTrainer, "plain", HierarchyConfig, FLAT_TRAINING),
        ("rlhr", RLHRTrainer, "models/cross-encoder", RLHRConfig, TRAINING),
    ],
)
def test_a_trainer_checkpoint_resumes_to_the_same_end(name, trainer, model, config, options, tmp_path):
    folder = shutil.copytree(FIXTURES / "runs" / name, tmp_path / name)
    args, steps = config(output_dir=str(folder), save_strategy="no", tune_thresholds=False, **options), Steps()
    data = {"taxonomy": FIXTURES / "taxonomy.json", "train_dataset": EXAMPLES}
    trainer = trainer(str(FIXTURES / model), args, callbacks=[steps], **data)
    trainer.train(resume_from_checkpoint=True)
    assert steps.taken == [3, 4]
    scores = [result["all_scores"] for result in pipeline(TASK, model=trainer.model, **EXACT)(texts_of("short"))]
    assert_holds(scores, json.loads((FIXTURES / "runs" / f"{name}.json").read_text()), name, tolerance=2e-3)


@pytest.mark.parametrize("name", ["embedding", "cross-encoder"])
def test_models_saved_in_format_version_1_keep_their_scores(name):
    expected = json.loads((FORMAT_1 / f"{name}.json").read_text())
    results = pipeline(TASK, model=FORMAT_1 / name, **EXACT)([result["sequence"] for result in expected])
    for result, then in zip(results, expected, strict=True):
        assert result["all_scores"] == pytest.approx(then["all_scores"], abs=1e-5)
        assert result["labels"] == then["labels"]
