import json
import os

import datasets
import pytest
from transformers import pipeline

from hf_hierzs.cli.main import main
from hf_hierzs.training import HierarchyTrainer, RLHRTrainer

TASK = "zero-shot-hierarchical-classification"


@pytest.fixture
def train(tmp_path, shops, texts, tiny_embedding, capsys):
    """Run `hierzs train` on 54 rows, and return its status, stdout and stderr."""
    shops.save(tmp_path / "taxonomy.json")
    (tmp_path / "train.jsonl").write_text("".join(json.dumps(row) + "\n" for row in texts * 3))
    usual = ["--taxonomy", tmp_path / "taxonomy.json", "--train", tmp_path / "train.jsonl", "--model", tiny_embedding]

    def train(*flags, output="model", usual=usual):
        status = main([str(flag) for flag in ["train", *usual, "--output", tmp_path / output, *flags]])
        return status, *capsys.readouterr()

    return train


def test_the_defaults_train_tune_and_save_with_validation_rows_set_aside(train, tmp_path):
    status, out, _ = train("--json")
    assert status == 0
    assert json.loads(out)["example_f1"] > 0.8
    assert not (tmp_path / "model" / "checkpoints").exists()
    card = (tmp_path / "model" / "README.md").read_text()
    assert "Measured on 5 validation texts" in card and "| texts | 49 |" in card and "| stage 2 | fit |" in card
    assert "Wineries" in pipeline(TASK, model=str(tmp_path / "model"))("good wine")["labels"]


def test_a_dataset_brings_its_taxonomy_and_splits_and_flags_reach_their_stage(train, tmp_path, shops, texts, tiny_nli):
    splits = {"train": datasets.Dataset.from_list(texts), "validation": datasets.Dataset.from_list(texts[:6])}
    datasets.DatasetDict(splits).save_to_disk(tmp_path / "data")
    shops.save(tmp_path / "data" / "taxonomy.json")
    (tmp_path / "data" / "unseen.txt").write_text("Sushi\n")
    flags = "--method rlhr --learning_rate 0.002 --reward-scale 7 --num-train-epochs 1 --patience 2 --bf16 false"
    usual = ["--train", tmp_path / "data", "--model", tiny_nli]
    status, out, err = train(*flags.split(), usual=usual)
    assert status == 0
    assert "unseen_micro_f1" in out and "loss" not in out
    assert err.count("warning: Dropped 3 of 18 training rows") == 1
    flat, rlhr = (tmp_path / "model" / "README.md").read_text().split("| stage 2 | rlhr |")
    assert "rate | 0.002 |" in flat and "rate | 0.0002 |" in rlhr and "scale | 7 |" in rlhr
    assert "Measured on 6 validation texts" in rlhr

    (tmp_path / "other.txt").write_text("Restaurants\n")
    quick = ["--method", "flat", "--max-steps", "1"]
    assert "Dropped 6 of 18" in train(*quick, "--unseen", tmp_path / "other.txt", usual=usual)[2]
    status, out, err = train(*quick, "--no-unseen", "--num-paths", "3", usual=usual)
    assert status == 0 and "unseen" not in out + err
    assert "The method is flat, which ignores --num-paths" in err


def test_only_the_runs_own_checkpoints_are_removed(train, tmp_path):
    (tmp_path / "model" / "checkpoints" / "checkpoint-500").mkdir(parents=True)
    assert train("--fit", "false")[0] == 0
    assert os.listdir(tmp_path / "model" / "checkpoints") == ["checkpoint-500"]


def test_thresholds_stay_untuned_if_asked_though_fit_follows(train, tmp_path):
    assert train("--tune-thresholds", "false", "--validation", tmp_path / "train.jsonl")[0] == 0
    settings = pipeline(TASK, model=str(tmp_path / "model")).model.settings
    assert settings.threshold is settings.rollback_thresholds is None


@pytest.mark.parametrize(
    ("stage", "flags"),
    [(HierarchyTrainer, []), (RLHRTrainer, ["--method", "rlhr", "--num-train-epochs", "1.5"])],
    ids=["within the only epoch", "in the second stage"],
)
def test_an_interrupted_run_resumes_to_the_same_model(train, tmp_path, monkeypatch, stage, flags):
    assert train(*flags, output="unbroken")[0] == 0
    loss = stage.summed_loss

    def interrupted(self, *arguments):
        if self.state.global_step == 1:
            raise KeyboardInterrupt
        return loss(self, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(stage, "summed_loss", interrupted)
        assert train(*flags)[0] == 130
    assert "Continue it with --resume" in train(*flags)[2]
    assert train(*flags, "--resume")[0] == 0
    first, second = ((tmp_path / name / "model.safetensors").read_bytes() for name in ("unbroken", "model"))
    assert first == second


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--lerning-rate 1", "Unrecognised arguments: --lerning-rate 1. Did you mean --learning-rate?"),
        ("--epochs 1", "Did you mean --num-train-epochs?"),
        ("--matcher-options [1]", "Give a JSON object"),
        ("--word-vectors glove.txt", "Choose its architecture too"),
        ("--gradient-accumulation-steps 0", "gradient_accumulation_steps is 0"),
        ("--patience 1 --eval-strategy no", "--patience counts evaluations"),
        ("--patience 1 --metric-for-best-model f1", "metric_for_best_model is 'f1'"),
        ("--method rlhr --rlhr-learning-rate -1", "rlhr_learning_rate is -1"),
        ("--negatives easy", "invalid choice: 'easy'"),
        ("--label-column topic", "'topic'"),
        ("--method rlhr --objective softmax", "RLHR trains sigmoid scores"),
        ("--method rlhr --num-paths 0", "num_paths is 0"),
        ("--learning-rate 1e30 --num-train-epochs 3", "not finite"),
    ],
)
def test_a_mistake_is_one_message_and_saves_no_model(train, tmp_path, flags, message):
    status, out, err = train(*flags.split())
    assert (status, out) == (2, "")
    assert message in err.splitlines()[-1]
    assert not (tmp_path / "model" / "model.safetensors").exists()
    assert "not finite" in message or not list(tmp_path.glob("model/checkpoints/*/*"))  # it stopped before training


def test_a_users_own_taxonomy_file_is_not_replaced(train, tmp_path):
    before = (tmp_path / "taxonomy.json").read_bytes()
    status, _, err = train(output=".")
    assert status == 2 and "a folder of its own" in err
    assert (tmp_path / "taxonomy.json").read_bytes() == before
