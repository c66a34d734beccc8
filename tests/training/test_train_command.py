import json
import os
import random
import re
from dataclasses import replace

import datasets
import pytest
import torch
from transformers import pipeline

from hf_hierzs import fit
from hf_hierzs.cli.main import main
from hf_hierzs.models import load_matcher
from hf_hierzs.store.saved_settings import AFTER_EXAMPLES
from hf_hierzs.training import HierarchyTrainer, RLHRTrainer, holdout
from hf_hierzs.training.options import RecipeOptions, precision_defaults

TASK = "zero-shot-hierarchical-classification"
QUICK = ["--max-steps", "1", "--validation-share", "0", "--device", "cpu"]


@pytest.fixture
def train(tmp_path, shops, texts, tiny_embedding, capsys):
    """Run `hierzs train` on 54 rows, and return its status, stdout and stderr."""
    shops.save(tmp_path / "taxonomy.json")
    (tmp_path / "train.jsonl").write_text("".join(json.dumps(row) + "\n" for row in texts * 3))
    files = ["--taxonomy", tmp_path / "taxonomy.json", "--train", tmp_path / "train.jsonl"]

    def train(*flags, output="model", model=tiny_embedding, usual=None):
        usual = usual or [*files, "--model", model]
        status = main([str(flag) for flag in ["train", *usual, "--output", tmp_path / output, *flags]])
        return status, *capsys.readouterr()

    return train


def test_with_few_rows_a_trial_is_compared_with_fit_and_then_all_rows_are_learned(train, tmp_path):
    status, out, err = train()
    assert status == 0
    assert err.count("Time left: ") == 1
    assert re.search(r"`fit` alone gets an example_f1 of \d\.\d+, so training adds [+-]\d", out)
    assert not (tmp_path / "model" / "checkpoints").exists()
    card = (tmp_path / "model" / "README.md").read_text()
    assert "Measured on 12 validation texts" in card and "those of a trial model" in card
    assert card.count("| texts | 54 |") == 2 and "| stage 2 | fit |" in card and "| gain_over_fit |" in card
    saved = pipeline(TASK, model=str(tmp_path / "model"))
    assert "Wineries" in saved("wine wine")["labels"]
    calibration = saved.model.settings.calibration
    assert calibration.weights == AFTER_EXAMPLES.weights and calibration.shift != 0 and len(saved.coverage) == 5


def test_label_examples_are_learned_and_new_labels_are_never_negatives(train, tmp_path, shops, monkeypatch):
    records = [
        *shops.to_records(),
        {"id": "Cakes", "name": "Cakes", "parents": ["Food"], "examples": ["good cake"]},
        {"id": "Rice", "name": "Rice", "parents": ["Food"]},
    ]
    (tmp_path / "taxonomy.json").write_text(json.dumps(records))
    trainers = []
    monkeypatch.setattr(HierarchyTrainer, "begin_run", lambda self: trainers.append(self))
    assert train(*QUICK)[0] == 0
    [trainer] = trainers
    assert trainer.train_dataset[-1]["text"] == "good cake"
    assert [label for label, unseen in zip(trainer.taxonomy.ids, trainer.unseen, strict=True) if unseen] == ["Rice"]


def test_a_teachers_answers_are_counted_and_a_fitted_model_is_fitted_anew(
    train, tmp_path, shops, texts, tiny_embedding
):
    classify, answers = pipeline(TASK, model=tiny_embedding, taxonomy=shops), tmp_path / "answers.csv"
    known = {row["text"]: row["labels"] for row in texts} | {"this": []}
    student = fit(classify, unlabeled=list(known), teacher=lambda text, _: known[text], budget=19, save_answers=answers)
    student.save_pretrained(tmp_path / "student")
    status, _, err = train(*QUICK, usual=["--train", answers, "--model", tmp_path / "student"])
    assert status == 0 and "learned anew" in err
    assert "| model-labelled rows | 19 |" in (tmp_path / "model" / "README.md").read_text()
    assert pipeline(TASK, model=str(tmp_path / "model"))("this")["labels"] == []


def test_half_of_training_is_kept_and_spelling_and_gains_are_those_of_the_untrained_model(
    train, tmp_path, shops, texts, tiny_embedding, monkeypatch
):
    # Rounding in int8 would differ by more than these checks allow.
    monkeypatch.setattr("hf_hierzs.encoders.token_encoder.has_int8", lambda device: False)
    assert train(*QUICK, "--warmup-steps", "0")[0] == 0
    assert train(*QUICK, "--warmup-steps", "0", "--kept-share", "1", output="whole")[0] == 0
    half, whole = (load_matcher(str(tmp_path / name)) for name in ("model", "whole"))
    fitted = fit(pipeline(TASK, model=tiny_embedding, taxonomy=shops, device="cpu"), train=texts * 3).model
    start, middle, end = (torch.nn.utils.parameters_to_vector(model.parameters()) for model in (fitted, half, whole))
    assert (end - start).abs().max() > 5e-5
    torch.testing.assert_close(middle, (start + end) / 2, atol=1e-6, rtol=0)
    assert whole.fitted_head.gains == pytest.approx(fitted.fitted_head.gains)
    torch.testing.assert_close(whole.fitted_head.ngram_weights, fitted.fitted_head.ngram_weights)
    assert not torch.equal(whole.fitted_head.example_vectors, fitted.fitted_head.example_vectors)


@pytest.mark.parametrize("is_behind", [False, True])
def test_the_figures_are_those_of_the_saved_model_which_is_fits_if_training_is_behind(
    train, tmp_path, shops, texts, tiny_embedding, monkeypatch, is_behind
):
    monkeypatch.setattr("hf_hierzs.training.job.is_behind", lambda *_: is_behind)
    checks = [row | {"text": f"{row['text']} cake rice"} for row in texts]
    flags = ["--validation", write_rows(tmp_path / "checks.jsonl", checks), "--learning-rate", "3e-2", "--json"]
    metrics = json.loads(train(*flags, "--max-steps", "3")[1])
    fitted = fit(pipeline(TASK, model=tiny_embedding, taxonomy=shops), train=texts * 3, validation=checks)
    saved = pipeline(TASK, model=str(tmp_path / "model"))
    assert metrics["fit_example_f1"] == pytest.approx(fitted.evaluate(checks)["example_f1"])
    assert metrics["example_f1"] == pytest.approx(saved.evaluate(checks)["example_f1"])
    assert metrics["kept_share"] == (0 if is_behind else 0.5)
    assert all(map(torch.equal, saved.model.parameters(), fitted.model.parameters())) == is_behind
    assert ("| flat |" in (tmp_path / "model" / "README.md").read_text()) != is_behind


def test_what_an_earlier_run_tuned_or_a_pipeline_left_out_does_not_reach_the_new_model(
    train, tmp_path, shops, texts, tiny_embedding
):
    earlier = fit(pipeline(TASK, model=tiny_embedding, taxonomy=shops, exclude="Sushi"), train=texts)
    earlier.model.update(link=replace(earlier.model.settings.link, shift=3.0))
    earlier.save_pretrained(tmp_path / "earlier")
    flags = ["--max-steps", "1", "--learning-rate", "0", "--hypothesis-template", "good {}", "--json"]
    metrics = json.loads(train(*flags, model=tmp_path / "earlier")[1])
    assert metrics["gain_over_fit"] == 0
    assert json.loads(train(*flags, output="plain")[1]) == pytest.approx(metrics)
    status, out, _ = train(*flags, "--fit", "false", model=tmp_path / "earlier", output="unfitted")
    assert status == 0 and "gain_over_fit" in json.loads(out)


def test_a_sigmoid_model_does_not_get_half_of_its_old_bias_back(train, tmp_path):
    assert train(*QUICK, "--method", "rlhr", "--head-learning-rate", "0", output="sigmoid")[0] == 0
    assert train(*QUICK, model=tmp_path / "sigmoid")[0] == 0
    before, after = (load_matcher(str(tmp_path / name)).logit_head["bias"].item() for name in ("sigmoid", "model"))
    assert after == pytest.approx(before + 4)


def test_stand_ins_are_not_trained_on_through_their_examples_nor_held_against_training(
    train, tmp_path, shops, texts, monkeypatch
):
    records = [record | {"examples": [f"good {record['name']}"]} for record in shops.to_records()]
    (tmp_path / "taxonomy.json").write_text(json.dumps([*records, {"id": "Rice", "name": "Rice", "parents": ["Food"]}]))
    monkeypatch.setattr(holdout, "FEWEST_NEW_TEXTS", 2)
    monkeypatch.setattr(holdout, "STAND_IN_SHARE", 0.25)
    trainers = []
    monkeypatch.setattr(HierarchyTrainer, "begin_run", lambda self: trainers.append(self))
    flags = ["--max-steps", "1", "--learning-rate", "0", "--new-labels", "true", "--json"]
    assert train(*flags, "--validation", tmp_path / "train.jsonl")[0] == 0
    assert trainers[0].unseen.sum() == 2
    card = (tmp_path / "model" / "README.md").read_text()
    assert "| labels_that_stood_in_for_new_ones | 1 |" in card and "Measured on 45 validation texts" in card


def test_a_cross_encoder_is_calibrated_on_the_held_out_rows(train, tmp_path, shops, texts, tiny_nli):
    flags = ["--method", "flat", "--max-steps", "1", "--validation", tmp_path / "train.jsonl", "--json"]
    raw = json.loads(train(*flags, "--tune-thresholds", "false", model=tiny_nli, output="raw")[1])
    assert json.loads(train(*flags, model=tiny_nli)[1])["loss"] < raw["loss"] - 0.01
    results = pipeline(TASK, model=str(tmp_path / "model"))([row["text"] for row in texts], return_all_scores=True)
    num_gold = sum(len(shops.complete(row["labels"])) for row in texts)
    assert sum(sum(result["all_scores"].values()) for result in results) == pytest.approx(num_gold, rel=0.1)


def write_rows(file, rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def test_the_rows_that_vouch_for_a_precision_are_not_learned(train, tmp_path, texts):
    rows = [row | {"text": f"{row['text']} {number}"} for row in texts for number in range(8)]
    write_rows(tmp_path / "train.jsonl", rows)
    status, out, _ = train("--max-steps", "1", "--target-precision", "0.6", "--confidence", "0.8")
    assert status == 0 and "answer_precision" in out and re.search(r"\n +0.6 +[\d.]+% +0\.\d+", out)
    classify = pipeline(TASK, model=str(tmp_path / "model"))
    assert "needs_review" in classify("good wine")
    assert sum(not classify.model.has_answer_for(row["text"]) for row in rows) == len(rows) // 4
    assert "Measured on 36 validation texts" in (tmp_path / "model" / "README.md").read_text()

    status, _, err = train("--target-precision", "0.6", "--validation", tmp_path / "train.jsonl")
    assert status == 2 and "are training rows too" in err and "Time left" not in err


def test_a_precision_that_cannot_be_shown_still_gives_figures(train, tmp_path, texts):
    choice = random.Random(0).choice
    rows = [choice(texts) | {"text": f"{row['text']} {number}"} for row in texts for number in range(6)]
    write_rows(tmp_path / "train.jsonl", rows)
    status, out, err = train(*QUICK, "--target-precision", "0.9", "--confidence", "0.8", "--json")
    metrics = json.loads(out)
    assert status == 0 and "cannot be shown" in err
    assert metrics["coverage"] == 0 < metrics["example_f1"]


def test_several_files_their_fields_and_an_index_reach_the_model(train, tmp_path, texts):
    rows = [{"title": row["text"], "note": "this", "labels": row["labels"]} for row in texts]
    write_rows(tmp_path / "train.jsonl", [{"title": "a", "note": "a", "labels": None}, *rows[:9]])
    (tmp_path / "index.csv").write_text("phrase,label\ngrapes,Museums\n")
    flags = ["--train", write_rows(tmp_path / "more.jsonl", rows[9:]), "--index", tmp_path / "index.csv"]
    assert train("--max-steps", "1", *flags, "--text-column", "title", "--text-column", "note")[0] == 0
    classify = pipeline(TASK, model=str(tmp_path / "model"))
    assert "| texts | 18 |" in (tmp_path / "model" / "README.md").read_text()
    assert classify("grapes")["paths"][0]["ids"][-1] == "Museums"
    assert classify({"title": rows[13]["title"], "note": "this"}, explain=True)["why"]["example_row"] == 14
    with pytest.raises(ValueError, match="lacks 'note'"):
        classify({"title": "wine"})


def test_a_command_that_keeps_its_checkpoints_runs_twice_and_no_other_model_is_lost(train, tmp_path, shops, texts):
    flags = [*QUICK, "--save-steps", "1"]
    assert train(*flags)[0] == 0
    status, _, err = train(*flags)
    assert status == 0 and "add --resume" in err
    assert (tmp_path / "model" / "checkpoints.old-1" / "flat" / "checkpoint-1").is_dir()
    assert not (tmp_path / "model.old-1").exists()

    fit(pipeline(TASK, model=str(tmp_path / "model")), train=texts).save_pretrained(tmp_path / "fitted")
    before = (tmp_path / "fitted" / "model.safetensors").read_bytes()
    assert "set aside" in train(*QUICK, output="fitted")[2]
    assert (tmp_path / "fitted.old-1" / "model.safetensors").read_bytes() == before


def test_rows_that_nearly_all_say_no_label_are_learned_without_tuning(train, tmp_path, texts):
    rows = [texts[0], *({"text": "this " * count, "labels": []} for count in range(1, 60))]
    (tmp_path / "train.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    status, _, err = train("--max-steps", "1", "--save-strategy", "no")
    assert status == 0 and "Too few rows have a label" in err
    assert not (tmp_path / "model" / "checkpoints").exists()


def test_label_examples_without_any_row_to_fit_on_are_refused_before_training(train, tmp_path, shops):
    records = [record | {"examples": ["good cake"]} for record in shops.to_records()]
    (tmp_path / "taxonomy.json").write_text(json.dumps(records))
    (tmp_path / "train.jsonl").write_text(json.dumps({"text": "fish rice", "labels": ["Sushi"]}))
    (tmp_path / "unseen.txt").write_text("Sushi")
    status, _, err = train(*QUICK, "--unseen", tmp_path / "unseen.txt")
    assert status == 2 and "Every training row has an unseen label" in err


def test_the_launchers_precision_is_honoured(monkeypatch):
    monkeypatch.setattr("hf_hierzs.training.options.fastest_dtype", lambda device: torch.bfloat16)
    assert precision_defaults(RecipeOptions()) == {"bf16": True}
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", "no")
    assert precision_defaults(RecipeOptions()) == {}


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
    assert train(*QUICK, "--fit", "false")[0] == 0
    assert os.listdir(tmp_path / "model" / "checkpoints") == ["checkpoint-500"]


def test_thresholds_stay_untuned_if_asked_though_fit_follows(train, tmp_path):
    assert train("--tune-thresholds", "false", "--max-steps", "1", "--validation", tmp_path / "train.jsonl")[0] == 0
    settings = pipeline(TASK, model=str(tmp_path / "model")).model.settings
    assert settings.threshold is settings.rollback_thresholds is None


@pytest.mark.parametrize(
    ("stage", "flags"),
    [
        (HierarchyTrainer, ["--num-train-epochs", "1", "--compare", "false"]),
        (RLHRTrainer, ["--method", "rlhr", "--num-train-epochs", "1.5", "--compare", "false"]),
    ],
    ids=["after the trial", "in the second stage"],
)
def test_an_interrupted_run_resumes_to_the_same_model(train, tmp_path, monkeypatch, stage, flags):
    assert train(*flags, output="unbroken")[0] == 0
    loss = stage.summed_loss

    def interrupted(self, *arguments):
        if self.state.global_step == 1 and not self.args.output_dir.endswith("trial"):
            raise KeyboardInterrupt
        return loss(self, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(stage, "summed_loss", interrupted)
        assert train(*flags)[0] == 130
    assert train(*flags, "--resume")[0] == 0
    first, second = ((tmp_path / name / "model.safetensors").read_bytes() for name in ("unbroken", "model"))
    assert first == second


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--lerning-rate 1", "Unrecognised arguments: --lerning-rate. Did you mean --learning-rate?"),
        ("--epochs 1", "Did you mean --num-train-epochs?"),
        ("--matcher-options [1]", "must be a JSON object"),
        ("--word-vectors glove.txt", "Choose its architecture too"),
        ("--gradient-accumulation-steps 0", "gradient_accumulation_steps is 0"),
        ("--patience 1 --eval-strategy no", "--patience counts evaluations"),
        ("--patience 1 --metric-for-best-model f1", "metric_for_best_model is 'f1'"),
        ("--method rlhr --rlhr-learning-rate -1", "rlhr_learning_rate is -1"),
        ("--negatives easy", "invalid choice: 'easy'"),
        ("--label-column topic", "'topic'"),
        ("--method rlhr --objective softmax", "RLHR trains sigmoid scores"),
        ("--method rlhr --num-paths 0", "num_paths is 0"),
        ("--method rlhr --reward f1", "Give it the baseline leave-one-out"),
        ("--validation-share 1", "Give a number below 1"),
        ("--target-precision 90", "between 0 and 1"),
        ("--target-precision 0.9 --confidence 1", "between 0 and 1"),
        ("--target-precision 0.9", "with 15 held-out rows. Give --validation with at least 29"),
        ("--index missing.csv", "missing.csv"),
        ("--kept-share 0", "kept_share is 0"),
        ("--kept-share 1 --fit false", "with fit after it"),
        ("--device tpu", "--device is 'tpu', which cannot be used here"),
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
    before = json.dumps(json.loads((tmp_path / "taxonomy.json").read_text()), indent=4).encode()
    (tmp_path / "taxonomy.json").write_bytes(before)
    status, _, err = train(output=".")
    assert status == 2 and "a folder of its own" in err
    assert (tmp_path / "taxonomy.json").read_bytes() == before
