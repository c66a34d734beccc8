"""Training on two ranks."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

pytestmark = pytest.mark.slow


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
