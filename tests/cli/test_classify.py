import csv
import io
import json
import os
import signal
import socket
import subprocess
import sys
import time

import pytest

from hf_hierzs.classifier import Classifier
from hf_hierzs.cli.main import main
from hf_hierzs.data.correspondence import read_correspondence
from hf_hierzs.data.examples import read_examples
from hf_hierzs.files import read_table

TEXTS = ["bread and cake", "a history of painting", "", "rice and fish", "a good novel"]


@pytest.fixture
def flags(tmp_path, monkeypatch, shops, tiny_nli):
    monkeypatch.chdir(tmp_path)
    shops.save(tmp_path / "shops.json")
    (tmp_path / "in.csv").write_text("id,text\n" + "".join(f"{i:03},{text}\n" for i, text in enumerate(TEXTS)))
    return ["--taxonomy", "shops.json", "--model", tiny_nli, "--threshold", "0.01", "--dtype", "float32"]


@pytest.fixture(scope="module")
def classify(shops, tiny_nli):
    return Classifier.load(tiny_nli, taxonomy=shops, threshold=0.01, dtype="float32")


def test_the_output_has_the_input_columns_and_the_pipeline_results(flags, classify, capfd):
    expected = classify(TEXTS)
    capfd.readouterr()
    assert main(["classify", "in.csv", "--output", "out.csv", *flags]) == 0
    out, err = capfd.readouterr()
    assert out == ""
    assert "rows/s" in err and "Loading" not in err
    assert err.splitlines()[-1].startswith("Labelled 5 rows into out.csv")
    rows = list(read_table("out.csv"))
    added = ["predicted_id", "predicted_path", "predicted_score", "predicted_labels", "predicted_scores"]
    assert list(rows[0]) == ["id", "text", *added, "reason"]
    assert [row["id"] for row in rows] == ["000", "001", "002", "003", "004"]
    assert [json.loads(row["predicted_labels"]) for row in rows] == [result["labels"] for result in expected]
    best = expected[0]["paths"][0]
    assert (rows[0]["predicted_id"], rows[0]["predicted_path"]) == (best["ids"][-1], " > ".join(best["names"]))
    assert float(rows[0]["predicted_score"]) == pytest.approx(best["score"], abs=1e-5)
    assert [rows[2][column] for column in added] == ["", "", "", "[]", "[]"]


def test_the_closing_line_of_a_large_file_names_distill(flags, monkeypatch, capsys):
    for rows, is_named in ((6, False), (5, True)):
        monkeypatch.setattr("hf_hierzs.cli.classify.LARGE_FILE", rows)
        assert main(["classify", "in.csv", "--output", "out.csv", *flags]) == 0
        assert ("hierzs distill" in capsys.readouterr().err.splitlines()[-1]) == is_named


def test_a_crosswalk_leads_a_column_of_another_taxonomy_to_ours(flags, tmp_path, shops):
    matches = "E,Out > Eat,Pizza,1,x\nE,Out > Eat,Sushi,2,x\nR,In > Read,Books,1,\n"
    (tmp_path / "crosswalk.csv").write_text("source_id,source_path,target_id,rank,keep\n" + matches)
    (tmp_path / "feed.csv").write_text("text,aisle\nwine,Eat\nwine,In > Read\nwine,R\nwine,read\n")
    more = "--rename crosswalk.csv --within-column aisle --return-all-scores --output out.jsonl"
    assert main(["classify", "feed.csv", *flags, *more.split()]) == 0
    leaves = [set(row["all_scores"]) - {"Food", "Restaurants"} for row in read_table("out.jsonl")]
    assert leaves == [{"Pizza", "Sushi"}, {"Books"}, {"Books"}, {"Books"}]
    rename = read_correspondence("crosswalk.csv", new=shops)
    with pytest.warns(UserWarning, match="split"):
        gold = read_examples("feed.csv", shops, label_column="aisle", rename=rename)
    assert gold.labels == [["Books"]] * 3


def test_a_fitted_model_takes_a_crosswalk_for_the_column_alone(flags, tmp_path, tiny_embedding, capsys):
    (tmp_path / "gold.csv").write_text("text,label\nwine,Wineries\nbread,Bakeries\n")
    assert main(["fit", "--train", "gold.csv", *flags[:2], "--model", tiny_embedding, "--output", "model"]) == 0
    (tmp_path / "crosswalk.csv").write_text("source_id,target_id,rank,keep\nRead,Books,1,\nGifts,Arts,1,no\n")
    (tmp_path / "feed.csv").write_text("text,aisle\ncake,Read\nwine,Gifts\n")
    more = "--model model --rename crosswalk.csv --within-column aisle --threshold 0 --depth leaf --output out.csv"
    assert main(["classify", "feed.csv", *more.split()]) == 0
    assert [row["predicted_id"] for row in read_table("out.csv")] == ["Books", "Wineries"]
    assert "leads nowhere from 'Gifts'" in capsys.readouterr().err


def test_a_text_gets_readable_paths(flags, classify, capsys):
    assert main(["classify", "--text", TEXTS[0], *flags]) == 0
    lines = [f"{path['score']:.2f}  {' > '.join(path['names'])}" for path in classify(TEXTS[0])["paths"]]
    assert capsys.readouterr().out.splitlines() == lines != []


def test_standard_input_to_standard_output_with_a_bad_row_and_a_cut_text(flags, monkeypatch, capsys):
    lines = ['{"text": "cake"}', '{"text": ', json.dumps({"text": "good wine " * 50_000})]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\n".join(lines).encode())))
    assert main(["classify", "-", *flags]) == 0
    out, err = capsys.readouterr()
    rows = [json.loads(line) for line in out.splitlines()]
    assert ["predicted_error" in row for row in rows] == [False, True, False]
    assert "1 bad" in err and "line 2: this is not JSON" in err and "1 text ran past the length limit" in err


def test_csv_goes_to_standard_output_as_csv(flags, capsys):
    assert main(["classify", "in.csv", *flags]) == 0
    assert [row["text"] for row in csv.DictReader(io.StringIO(capsys.readouterr().out))] == TEXTS


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give one thing to classify"),
        (["missing.csv"], "There is no file missing.csv"),
        (["in.csv", "--text-column", "body"], "no column 'body'"),
        (["in.csv", "--taxonomy", "cycle.json"], "cycle"),
        (["in.csv", "--output", "out.doc"], "which format"),
        (["in.csv", "--output", "in.csv"], "one of the inputs"),
        (["in.csv", "--output", "shops.json"], "one of the inputs"),
        (["in.csv", "--output", "in.csv/out.csv"], "is not a folder"),
        (["in.csv", "--resume"], "--resume needs --output"),
        (["in.csv", "--key", "id"], "need --previous"),
        (["in.csv", "--previous", "in.csv"], "lacks predicted_id"),
        (["in.csv", "--threshold", "7"], "a number from 0 to 1, not 7"),
        (["in.csv", "--device", "abacus"], "'abacus' cannot be used here"),
        (["in.csv", "--model", "./absent"], "no model folder ./absent"),
        (["in.csv", "--model", "models/new/absent"], "no model folder models/new/absent"),
        (["in.csv", "--reranker", "."], "has no config.json"),
        (["in.csv", "--device", "meta"], "'meta' cannot be used here"),
        (["in.csv", "--rename", "cycle.json"], "Cannot tell which columns"),
        (["--text", "a\x1b", "--output", "out.xlsx"], "control character"),
    ],
)
def test_mistakes_are_one_line_and_come_before_the_model(flags, tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.setattr(Classifier, "load", lambda *_, **__: pytest.fail("the model was loaded"))
    cycle = [{"id": "a", "name": "A", "parents": ["b"]}, {"id": "b", "name": "B", "parents": ["a"]}]
    (tmp_path / "cycle.json").write_text(json.dumps(cycle))
    taxonomy = [] if "--taxonomy" in arguments else ["--taxonomy", "shops.json"]
    assert main(["classify", *taxonomy, *arguments]) == 2
    out, err = capsys.readouterr()
    assert out == "" and message in err and len(err.splitlines()) == 1
    assert sorted(os.listdir()) == ["cycle.json", "in.csv", "shops.json"]


def test_only_the_given_flags_reach_the_pipeline(flags, tmp_path, monkeypatch, shops):
    calls = []

    def record(**given):
        calls.append(given)
        raise ValueError("enough")

    monkeypatch.setattr(Classifier, "load", record)
    (tmp_path / "renames.csv").write_text("Old label;New label\nPizza;Pizzerias, Italian\n")
    more = "--no-multi-label --rollback-thresholds 0.1,0.2 0.3 --within Food --device 0 --rename renames.csv"
    for arguments in ([], more.split()):
        main(["classify", "in.csv", "--taxonomy", "shops.json", *arguments])
    assert calls[0] == {"taxonomy": shops}
    assert calls[1] == {
        "taxonomy": shops,
        "multi_label": False,
        "rollback_thresholds": [0.1, 0.2, 0.3],
        "within": ["Food"],
        "device": 0,
        "rename": "renames.csv",
    }


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_a_killed_job_resumes_on_two_processes_with_one_ordered_output(flags, tmp_path, classify):
    texts = [f"{TEXTS[i % 5]} wine {i}" for i in range(1500)]
    (tmp_path / "in.txt").write_text("\n".join(texts))
    command = ["-m", "hf_hierzs", "classify", "in.txt", "--output", "out.parquet", "--device", "cpu", *flags]
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}

    partial = tmp_path / "out.parquet.partial"
    with subprocess.Popen([sys.executable, *command, "--batch-size", "1"], env=env) as alone:
        while alone.poll() is None and not (partial.exists() and partial.stat().st_size > 2000):
            time.sleep(0.05)
        alone.kill()
    assert alone.returncode == -signal.SIGKILL and not (tmp_path / "out.parquet").exists()

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    launch = ["-m", "torch.distributed.run", "--nproc_per_node=2", "--master_addr=127.0.0.1", "--master_port", port]
    both = subprocess.run(
        [sys.executable, *launch, *command, "--resume"], env=env, capture_output=True, text=True, timeout=600
    )
    assert both.returncode == 0, both.stderr
    assert both.stderr.count("Labelled 1,500 rows on 2 processes") == 1
    assert "from an earlier run" in both.stderr
    rows = list(read_table("out.parquet"))
    assert [row["text"] for row in rows] == texts
    for row, result in zip(rows, classify(texts), strict=True):
        assert row["predicted_scores"] == pytest.approx(result["scores"], abs=1e-4) and result["scores"]
