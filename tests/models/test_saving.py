import json
from functools import partial
from pathlib import Path
from unittest import mock

import pytest
import torch
from huggingface_hub import ModelCard
from safetensors import SafetensorError
from transformers import pipeline

from hf_hierzs import HierarchyConfig, HierarchyTrainer, ZeroShotHierarchicalPipeline
from hf_hierzs.cli.main import main
from hf_hierzs.files import atomic
from hf_hierzs.models import hub, saved_model
from hf_hierzs.pipeline import TASK

TEXTS = ["good bread and cake", "the history of painting. wine and grapes are good food", "fish rice " * 60, "wine"]
EXACT = {"dtype": "float32", "return_all_scores": True}


@pytest.fixture(scope="module", params=["tiny_embedding", "tiny_nli"])
def classify(request, shops):
    return pipeline(TASK, model=request.getfixturevalue(request.param), taxonomy=shops, **EXACT)


def test_a_saved_pipeline_needs_nothing_more(classify, shops, tiny_nli, tmp_path):
    arguments = {"threshold": 0.2, "hypothesis_template": "about {}", "exclude": "Books", "reranker": tiny_nli}
    original = ZeroShotHierarchicalPipeline(classify.model, taxonomy=shops, shortlist=3, **arguments, **EXACT)
    original.save_pretrained(tmp_path)
    assert pipeline(TASK, model=tmp_path, **EXACT)(TEXTS) == original(TEXTS)
    assert {file.suffix for file in tmp_path.rglob("*.*")} == {".json", ".safetensors", ".md"}
    config = (tmp_path / "config.json").read_text()
    assert "custom_pipelines" not in config and str(tmp_path.parent) not in config
    assert classify.model.taxonomy is None
    assert pipeline(TASK, model=tmp_path)("wine", {"New": []}, threshold=0)["labels"] == ["New"]


def test_a_newer_format_is_refused_by_name(classify, tmp_path):
    classify.save_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    config["hierzs"]["format_version"] = 7
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match=r"format_version 7.*Upgrade"):
        pipeline(TASK, model=tmp_path)


def test_an_interrupted_save_leaves_the_previous_model_and_other_files(classify, tmp_path, monkeypatch):
    def contents():
        return {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}

    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "mine.txt").write_text("keep")
    classify.save_pretrained(tmp_path)
    classify.save_pretrained(tmp_path)
    before = contents()
    assert before[tmp_path / "notes" / "mine.txt"] == b"keep"

    def fail(weights, path, **_):
        path.write_bytes(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(saved_model, "save_file", fail)
    with pytest.raises(KeyboardInterrupt):
        classify.save_pretrained(tmp_path)
    assert contents() == before


@pytest.mark.parametrize("from_inside", [False, True])
def test_saving_again_drops_the_old_reranker_and_keeps_a_readme_of_the_users(
    tiny_nli, tmp_path, monkeypatch, from_inside
):
    if from_inside:
        monkeypatch.chdir(tmp_path)
    pipeline(TASK, model=tiny_nli, taxonomy=["Wine"], reranker=tiny_nli).save_pretrained(tmp_path)
    plain = pipeline(TASK, model=tiny_nli, taxonomy=["Bread"])
    plain.save_pretrained(tmp_path)
    assert not (tmp_path / "reranker").exists() and "Bread" in (tmp_path / "README.md").read_text()
    (tmp_path / "README.md").write_text(f"My notes on {TASK}")
    with pytest.warns(UserWarning, match="is kept"):
        plain.save_pretrained(tmp_path)
    assert (tmp_path / "README.md").read_text() == f"My notes on {TASK}"
    assert pipeline(TASK, model=tmp_path).taxonomy == plain.taxonomy


@pytest.mark.parametrize("name", ["config.json", "taxonomy.json", "reranker"])
def test_saving_never_replaces_a_users_file_of_the_same_name(tiny_nli, tmp_path, name):
    (tmp_path / name).write_text('{"mine": []}')
    with pytest.raises(FileExistsError, match=f"replace .*{name}"):
        pipeline(TASK, model=tiny_nli, taxonomy=["Wine"], reranker=tiny_nli).save_pretrained(tmp_path)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {name: '{"mine": []}'}


def test_a_first_save_that_was_cut_short_can_be_repeated(tiny_nli, tmp_path):
    original = pipeline(TASK, model=tiny_nli, taxonomy=["Wine"], reranker=tiny_nli)
    original.save_pretrained(tmp_path)
    (tmp_path / "config.json").unlink()
    original.save_pretrained(tmp_path)
    assert pipeline(TASK, model=tmp_path).taxonomy == original.taxonomy


def test_saving_can_push_too(classify, tmp_path, monkeypatch):
    pushes = []
    monkeypatch.setattr(classify, "push_to_hub", lambda repo_id, **options: pushes.append((repo_id, options)))
    classify.save_pretrained(tmp_path / "shops", push_to_hub=True, private=True, safe_serialization=True)
    assert pushes == [("shops", {"private": True})]


@pytest.fixture
def trainer(tiny_embedding, tmp_path):
    args = HierarchyConfig(output_dir=str(tmp_path), hub_model_id="user/shops")
    return HierarchyTrainer(tiny_embedding, args, taxonomy=["Wine"], train_dataset=[("wine", ["Wine"])])


def test_every_way_of_saving_keeps_a_readme_of_the_users(trainer, tmp_path):
    (tmp_path / "README.md").write_text("My notes")
    for save in (trainer.save_model, trainer.create_model_card, lambda: trainer.model.save_pretrained(tmp_path)):
        with pytest.warns(UserWarning, match="is kept"):
            save()
        assert (tmp_path / "README.md").read_text() == "My notes"


@pytest.mark.parametrize("has_model", [False, True])
def test_the_next_save_removes_what_a_kill_left_but_not_a_running_saves_files(classify, tmp_path, has_model):
    folder = tmp_path / "model"
    if has_model:
        classify.save_pretrained(folder)
    for hidden in (folder / ".tmp-a_b3c4d5", tmp_path / ".tmp-0123abcd-model"):
        hidden.mkdir(parents=True)
        (hidden / "model.safetensors").write_text("half")
    with atomic.scratch_folder(tmp_path, "-model") as running:
        classify.save_pretrained(folder)
        assert list(tmp_path.rglob(".tmp-*")) == [running.parent]


def test_a_users_folder_that_is_named_like_a_leftover_is_kept(classify, tmp_path):
    (tmp_path / ".tmp-download").mkdir()
    (tmp_path / ".tmp-download" / "tickets.csv").write_text("mine")
    (tmp_path / ".tmp-a1b2c3d4" / "new").mkdir(parents=True)
    (tmp_path / ".tmp-a1b2c3d4" / "lock").touch()
    classify.save_pretrained(tmp_path)
    assert [file.name for file in tmp_path.glob(".tmp-*/*")] == ["tickets.csv"]


def test_a_folder_that_a_kill_left_between_two_renames_comes_back(classify, tmp_path):
    classify.save_pretrained(tmp_path / "model")
    (tmp_path / "model" / "mine.txt").write_text("keep")
    (tmp_path / "model").rename(tmp_path / ".old-0123abcd-model")
    classify.save_pretrained(tmp_path / "model")
    assert [file.name for file in tmp_path.iterdir()] == ["model"]
    assert (tmp_path / "model" / "mine.txt").read_text() == "keep"


def test_a_write_that_fails_is_one_message(tiny_embedding, tmp_path, monkeypatch, capsys):
    (tmp_path / "labels.txt").write_text("Wine\nBread\n")
    (tmp_path / "rows.csv").write_text("text,label\nwine,Wine\n")
    monkeypatch.setattr(saved_model, "save_file", mock.Mock(side_effect=SafetensorError("No space left on device")))
    monkeypatch.chdir(tmp_path)
    flags = ["--model", tiny_embedding, "--taxonomy", "labels.txt", "--train", "rows.csv", "--output", "out"]
    assert main(["fit", *flags]) == 2
    assert "error: Could not save the model in out (No space left on device)" in capsys.readouterr().err
    assert not list(tmp_path.rglob(".tmp-*"))


def test_weights_that_are_not_finite_are_never_saved(tiny_embedding, tmp_path):
    classify = pipeline(TASK, model=tiny_embedding)
    classify.model.logit_head["bias"].data.fill_(torch.nan)
    with pytest.raises(ValueError, match=r"logit_head\.bias are not finite"):
        classify.save_pretrained(tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def api(monkeypatch):
    """Stands in for the Hub's client. An upload returns its card."""
    api = mock.create_autospec(hub.HfApi)
    monkeypatch.setattr(hub, "HfApi", api)
    api.return_value.create_repo.return_value.repo_id = "user/shops"
    api.return_value.upload_folder.side_effect = lambda **kwargs: ModelCard.load(
        Path(kwargs["folder_path"], "README.md")
    )
    return api.return_value


@pytest.fixture(params=["pipeline", "trainer"])
def push(request, trainer):
    if request.param == "pipeline":
        return partial(ZeroShotHierarchicalPipeline(trainer.model).push_to_hub, "user/shops")
    trainer.hub_model_id = "user/shops"
    return trainer.push_to_hub


def test_a_push_takes_pull_requests_branches_and_tags(api, push):
    card = push(create_pr=True, tags=["retail"], license="mit")
    assert api.upload_folder.call_args.kwargs["create_pr"]
    assert {"retail", TASK} <= set(card.data.tags) and card.data.license == "mit"
    push(revision="refs/pr/1")
    assert api.upload_folder.call_args.kwargs["revision"] == "refs/pr/1"
    api.create_branch.assert_not_called()
    push(revision="trial")
    api.create_branch.assert_called_once_with("user/shops", branch="trial", exist_ok=True)


def test_a_mistyped_push_argument_makes_no_repository(api, classify):
    with pytest.raises(TypeError, match="no argument 'tag'"):
        classify.push_to_hub("user/shops", tag="retail")
    api.create_repo.assert_not_called()
