import json
import subprocess
import sys

import datasets
import pytest
from hub_server import loopback_hub

from hf_hierzs.classifier import Classifier
from hf_hierzs.cli.main import main
from hf_hierzs.store.saved_settings import UNREACHABLE_THRESHOLD


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, shops):
    monkeypatch.chdir(tmp_path)
    shops.save(tmp_path / "shops.json")
    (tmp_path / "gold.csv").write_text("text,label\ncheese,Pizza\na novel,books\n")
    (tmp_path / "out.csv").write_text('text,predicted_labels\ncheese,"[""Food""]"\na novel,"[""Books""]"\n')
    (tmp_path / "unseen.txt").write_text("Books\n")


def metrics(capsys, *arguments):
    assert main(["evaluate", *arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_saved_predictions_are_scored_against_completed_gold_labels(capsys):
    arguments = ["gold.csv", "--taxonomy", "shops.json", "--predictions", "out.csv", "--unseen", "unseen.txt"]
    scores = metrics(capsys, *arguments)
    assert scores["example_f1"] == pytest.approx((2 * 1 / (1 + 3) + 1) / 2)
    assert scores["unseen_micro_f1"] == 1
    assert main(["evaluate", *arguments]) == 0
    assert ["example_f1", "0.7500"] in [line.split() for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize("output", ["out.xlsx", "out.parquet"])
def test_a_model_scores_the_same_as_its_saved_output(capsys, tiny_nli, output):
    data, model = ["gold.csv", "--taxonomy", "shops.json"], ["--model", tiny_nli, "--threshold", "0.01"]
    assert main(["classify", *data, *model, "--top-k", "5", "--output", output]) == 0
    direct = metrics(capsys, *data, *model)
    assert direct["example_recall"] > 0
    assert direct == metrics(capsys, *data, "--predictions", output)


def test_a_model_that_missed_its_target_is_scored_by_its_best_answers(capsys, tiny_nli, shops):
    plain = Classifier.load(tiny_nli, taxonomy=shops, depth="leaf")
    expected = plain.evaluate("gold.csv")
    assert expected["coverage"] > 0
    silent = plain.with_settings(threshold=UNREACHABLE_THRESHOLD, target_precision=0.99)
    silent.save_pretrained("model")
    with pytest.warns(UserWarning, match="labels no text unattended"):
        assert silent.evaluate("gold.csv") == expected | {"coverage": 0}
    assert metrics(capsys, "gold.csv", "--model", "model") == expected | {"coverage": 0}


@pytest.mark.parametrize("columns", ["--text-column subject", "--text-column text --text-column subject"])
def test_predictions_are_checked_against_the_named_text_columns(tmp_path, capsys, columns):
    (tmp_path / "gold.csv").write_text("subject,text,label\n=novel,a good story,Books\n")
    (tmp_path / "out.csv").write_text("subject,text,predicted_id\n'=novel,a good story,Books\n")
    arguments = ["gold.csv", "--taxonomy", "shops.json", "--predictions", "out.csv", *columns.split()]
    assert metrics(capsys, *arguments)["example_f1"] == 1
    (tmp_path / "out.csv").write_text("subject,text,predicted_id\ncheese,a good story,Books\n")
    assert main(["evaluate", *arguments]) == 2


def test_a_dataset_folder_brings_its_taxonomy_and_unseen_labels(tmp_path, capsys, shops):
    splits = {"test": ["Pizza", "Books"], "validation": ["Food", "Books"]}
    parts = {
        name: datasets.Dataset.from_dict({"text": ["cheese", "a novel"], "labels": labels})
        for name, labels in splits.items()
    }
    datasets.DatasetDict(parts).save_to_disk("bundle")
    shops.save(tmp_path / "bundle" / "taxonomy.json")
    (tmp_path / "unseen.txt").rename(tmp_path / "bundle" / "unseen.txt")
    scores = metrics(capsys, "bundle", "--predictions", "out.csv")
    assert (scores["example_f1"], scores["unseen_micro_f1"]) == (0.75, 1)
    assert metrics(capsys, "bundle", "--predictions", "out.csv", "--split", "validation")["example_f1"] == 1


UPLOAD_AND_EVALUATE = """
import sys, huggingface_hub
from hf_hierzs.cli.main import main
huggingface_hub.create_repo("me/shops", repo_type="dataset")
for file, name in {"gold.csv": "test.csv", "shops.json": "taxonomy.json"}.items():
    huggingface_hub.upload_file(path_or_fileobj=file, path_in_repo=name, repo_id="me/shops", repo_type="dataset")
sys.exit(main(["evaluate", "me/shops", "--predictions", "out.csv", "--json"]))
"""


@pytest.mark.slow
def test_a_hub_id_brings_its_taxonomy(tmp_path):
    with loopback_hub(tmp_path) as hub:
        run = subprocess.run([sys.executable, "-c", UPLOAD_AND_EVALUATE], env=hub.env, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout)["example_f1"] == 0.75


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("gold.csv --predictions out.csv", "Give --taxonomy"),
        ("gold.csv --taxonomy shops.json --predictions gold.csv", "no column 'predicted_labels'"),
        ("gold.csv --taxonomy shops.json --predictions out.csv --threshold 0.5", "--threshold has no effect"),
        ("gold.csv --taxonomy shops.json --split train --model absent", "--split is for a dataset"),
        ("out.csv --taxonomy shops.json", "holds the gold labels"),
        ("missing.csv --model absent", "There is no file missing.csv"),
    ],
)
def test_mistakes_are_one_line(capsys, arguments, message):
    assert main(["evaluate", *arguments.split()]) == 2
    out, err = capsys.readouterr()
    assert out == "" and message in err and len(err.splitlines()) == 1
