import json
from unittest import mock

import pytest
import torch
from safetensors import SafetensorError
from transformers import pipeline

from hf_hierzs import HierarchyConfig, HierarchyTrainer, ZeroShotHierarchicalPipeline
from hf_hierzs.cli.main import main
from hf_hierzs.integrations.pipeline import TASK
from hf_hierzs.store import saved_model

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


def test_a_model_of_another_taxonomy_is_set_aside_and_still_loads(tiny_nli, tmp_path):
    wine, bread = (pipeline(TASK, model=tiny_nli, taxonomy=[name]) for name in ("Wine", "Bread"))
    wine.save_pretrained(tmp_path / "model")
    wine.save_pretrained(tmp_path / "model")
    assert [folder.name for folder in tmp_path.iterdir()] == ["model"]
    with pytest.warns(UserWarning, match=r"set aside as .*model\.old-1"):
        bread.save_pretrained(tmp_path / "model")
    assert pipeline(TASK, model=tmp_path / "model").taxonomy == bread.taxonomy
    assert pipeline(TASK, model=tmp_path / "model.old-1").taxonomy == wine.taxonomy


def test_saving_into_a_git_clone_leaves_its_read_only_files_alone(classify, tmp_path):
    classify.save_pretrained(tmp_path)
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git" / "object").touch(0o444)
    before = (tmp_path / ".git" / "object").stat()
    classify.save_pretrained(tmp_path)
    assert (tmp_path / ".git" / "object").stat() == before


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
