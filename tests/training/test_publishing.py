"""What the trainers and `hierzs train` send to a Hub on the loopback address."""

import json
import runpy
from pathlib import Path

import pytest
from hub_server import Repo
from transformers import pipeline

from hf_hierzs.cli.main import main

TASK = "zero-shot-hierarchical-classification"
REPO = "tester/shops"
EXAMPLE = Path(__file__).parents[2] / "examples" / "train_rlhr.py"
CHECKPOINTS = {"push_to_hub": True, "hub_strategy": "checkpoint", "save_strategy": "steps", "max_steps": 1}


def test_the_command_pushes_privately_and_refuses_a_public_repository_before_training(
    hub,
    tmp_path,
    shops,
    texts,
    tiny_embedding,
    capsys,
):
    shops.save(tmp_path / "taxonomy.json")
    (tmp_path / "train.jsonl").write_text("\n".join(map(json.dumps, texts)))
    files = {"taxonomy": "taxonomy.json", "train": "train.jsonl", "output": "model"}
    command = ["train", f"--model={tiny_embedding}", *(f"--{flag}={tmp_path / name}" for flag, name in files.items())]
    command += ["--max-steps=1", "--push-to-hub"]
    hub.repos["model", "tester/open"] = Repo("tester/open", private=False)
    assert main([*command, "--hub-model-id=not/a/name"]) == main([*command, "--hub-model-id=tester/open"]) == 2
    assert "is public, so nothing was sent" in capsys.readouterr().err
    assert not (tmp_path / "model").exists()

    assert main([*command, f"--hub-model-id={REPO}"]) == 0
    assert hub.repos["model", REPO].private
    local, remote = (pipeline(TASK, model=model) for model in (str(tmp_path / "model"), REPO))
    assert remote("good wine", return_all_scores=True) == local("good wine", return_all_scores=True)

    assert main([*command, "--hub-model-id=tester/open", "--hub-private-repo=false"]) == 0
    assert local.model.has_answer_for("good wine")
    assert not pipeline(TASK, model="tester/open").model.has_answer_for("good wine")


@pytest.mark.filterwarnings("ignore:A public model")
@pytest.mark.parametrize(("asked", "is_private"), [(None, True), (False, False)])
def test_checkpoints_go_only_to_a_private_repository(hub, build, tiny_embedding, asked, is_private):
    build("flat", tiny_embedding, hub_model_id=REPO, hub_private_repo=asked, **CHECKPOINTS).train()
    assert hub.repos["model", REPO].private == is_private
    assert "model.safetensors" in hub.files(REPO)
    assert ("last-checkpoint/optimizer.pt" in hub.files(REPO)) == is_private


def test_a_trainer_refuses_a_public_repository_when_it_is_built(hub, build, tiny_embedding):
    hub.repos["model", REPO] = Repo(REPO, private=False)
    with pytest.raises(ValueError, match="is public"):
        build("flat", tiny_embedding, hub_model_id=REPO, **CHECKPOINTS)


def test_the_example_pushes_a_model_without_pickles_texts_or_paths(hub, tmp_path, tiny_encoder, monkeypatch):
    flags = ["--model", tiny_encoder, "--output", str(tmp_path / "out"), "--push-to-hub", REPO]
    monkeypatch.setattr("sys.argv", [str(EXAMPLE), *flags])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    local, remote = (pipeline(TASK, model=model) for model in (str(tmp_path / "out" / "model"), REPO))
    assert remote("my money", return_all_scores=True) == local("my money", return_all_scores=True)
    files = hub.files(REPO)
    assert all(name.endswith((".json", ".safetensors", ".md", ".gitattributes")) for name in files)
    assert not any(b"money" in content or tiny_encoder.encode() in content for content in files.values())
    card = files["README.md"].decode()
    assert f'model="{REPO}"' in card and "| stage 2 | rlhr |" in card and "| unseen_micro_f1 |" in card
