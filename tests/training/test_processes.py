"""What needs other processes: two ranks, and a push that a new process loads."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hub_server import loopback_hub
from huggingface_hub import ModelCard
from transformers import pipeline

pytestmark = pytest.mark.slow
TASK = "zero-shot-hierarchical-classification"
EXAMPLE = Path(__file__).parents[2] / "examples" / "train_rlhr.py"


def run(*arguments, env):
    done = subprocess.run([sys.executable, *map(str, arguments)], env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


def train_flags(folder, taxonomy, texts, model):
    """Write the files for `hierzs train`, with five validation rows, and return its flags."""
    taxonomy.save(folder / "taxonomy.json")
    for name, rows in {"train": texts, "validation": texts[:5]}.items():
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    files = {"taxonomy": "taxonomy.json", "train": "train.jsonl", "validation": "validation.jsonl", "output": "model"}
    return [f"--model={model}", *(f"--{flag}={folder / name}" for flag, name in files.items())]


def test_two_ranks_end_with_equal_weights_though_one_samples_no_path(
    build, tmp_path, shops, texts, sigmoid_embedding, tiny_nli
):
    models = {"embedding": sigmoid_embedding, "nli": tiny_nli}
    flags = [*train_flags(tmp_path, shops, texts, sigmoid_embedding), "--use-cpu", "--patience=1"]
    (tmp_path / "job.json").write_text(json.dumps({"train": texts, "models": models, "flags": flags}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = f"-m torch.distributed.run --nproc_per_node 2 --master_addr 127.0.0.1 --master_port {port}".split()
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "OMP_NUM_THREADS": "1"}
    run(*launch, Path(__file__).with_name("two_processes.py"), tmp_path, env=os.environ | loopback)

    first, second = (torch.load(tmp_path / f"rank-{rank}.pt") for rank in (0, 1))
    assert first["world_size"] == second["world_size"] == 2
    for name in models:
        start, after_flat, after_rlhr = first[name]
        assert not torch.equal(start, after_flat) and not torch.equal(after_flat, after_rlhr)
        assert all(map(torch.equal, first[name], second[name]))
        assert len(list((tmp_path / name / "flat" / "checkpoint-3").glob("rng_state_*.pth"))) == 2
    assert first["status"] == second["status"] == 0
    assert "Measured on 5 validation texts" in (tmp_path / "model" / "README.md").read_text()
    assert first["baseline"] == second["baseline"] != 0
    assert (set(first["scored"]), set(second["scored"])) == ({3}, {2})
    alone = build("rlhr", str(tmp_path / "nli" / "model"), train_dataset=None).evaluate(texts[:5])
    for key in ("eval_example_f1", "eval_micro_f1", "eval_loss"):
        assert first["metrics"][key] == second["metrics"][key] == pytest.approx(alone[key], abs=0.01)


def test_the_command_and_a_pipeline_push_models_that_a_new_process_loads(tmp_path, shops, texts, tiny_embedding):
    flags = [*train_flags(tmp_path, shops, texts, tiny_embedding), "--push-to-hub"]
    push = f"""
import json, os, transformers
from hf_hierzs.cli.main import main
assert main(["train", *{flags!r}, "--hub-model-id=not/a/name"]) == 2
assert not os.path.exists({str(tmp_path / "model")!r})  # it stopped before training
assert main(["train", *{flags!r}, "--hub-model-id=user/trained"]) == 0
trained = transformers.pipeline({TASK!r}, model={str(tmp_path / "model")!r})
plain = transformers.pipeline({TASK!r}, {tiny_embedding!r}, taxonomy={{"Food": ["Wine", "Fish"]}}, threshold=0.123)
plain.push_to_hub("user/plain")
print(json.dumps([classify("good wine", return_all_scores=True) for classify in (trained, plain)]))
"""
    load = f"""
import json, hf_hierzs, transformers
loaded = [transformers.pipeline({TASK!r}, model=repo) for repo in ("user/trained", "user/plain")]
assert loaded[1].model.settings.threshold == 0.123
print(json.dumps([classify("good wine", return_all_scores=True) for classify in loaded]))
"""
    with loopback_hub(tmp_path) as hub:
        local, remote = (json.loads(run("-c", code, env=hub.env).splitlines()[-1]) for code in (push, load))
        assert b"| stage 2 | fit |" in hub.files("user/trained")["README.md"]
    assert remote == local


def test_the_example_pushes_a_model_that_a_new_process_loads(tmp_path, tiny_encoder):
    load = f"""
import json, hf_hierzs, transformers
classify = transformers.pipeline({TASK!r}, model="user/tickets")
classify.push_to_hub("user/copy")
print(json.dumps(classify("my money", return_all_scores=True)))
"""
    with loopback_hub(tmp_path) as hub:
        run(
            EXAMPLE, "--model", tiny_encoder, "--output", tmp_path / "out", "--push-to-hub", "user/tickets", env=hub.env
        )
        remote = json.loads(run("-c", load, env=hub.env).splitlines()[-1])
        pushed = {repo: hub.files(repo) for repo in ("user/tickets", "user/copy")}

    local = pipeline(TASK, model=str(tmp_path / "out" / "model"))("my money", return_all_scores=True)
    assert remote["labels"] == local["labels"]
    assert remote["all_scores"] == pytest.approx(local["all_scores"], abs=1e-5)
    for repo, files in pushed.items():
        assert all(name.endswith((".json", ".safetensors", ".md", ".gitattributes")) for name in files)
        assert not any(b"money" in content or tiny_encoder.encode() in content for content in files.values())
        card = ModelCard(files["README.md"].decode()).text
        assert f'model="{repo}"' in card
        assert "| stage 2 | rlhr |" in card and "| unseen_micro_f1 |" in card
