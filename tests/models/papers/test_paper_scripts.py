import importlib
import json
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from hf_hierzs import Taxonomy, prepare_dataset

WORDS = {"Bakeries": "bread and cake", "Pizza": "cheese pizza", "Sushi": "fish and rice", "Books": "a novel"}


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "examples")
    return importlib.import_module


@pytest.fixture
def significance(script):
    return script("benchmarks.significance")


@pytest.fixture
def dataset(shops, tmp_path):
    """Three labels to train on, and Sushi unseen."""
    rows = [json.dumps({"text": f"{text} {i}", "labels": [label]}) for i in range(4) for label, text in WORDS.items()]
    (tmp_path / "rows.jsonl").write_text("\n".join(rows))
    prepare_dataset("table", output=tmp_path / "wos", source=tmp_path / "rows.jsonl", taxonomy=shops, unseen=["Sushi"])
    return tmp_path / "wos"


def test_the_papers_tables_give_its_conclusions(significance, capsys, tmp_path):
    significance.main(["--plot", str(tmp_path / "diagrams.png")])
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()[2:]]
    assert [row[0] for row in rows if row[3] == "no"] == ["| Macro-F1"] and len(rows) == 5
    assert {row[4] for row in rows} == {"3.770"} and (tmp_path / "diagrams.png").exists()
    assert all(row[5].startswith("`BERT*` over") for row in rows if row[3] == "yes")


def test_a_table_with_a_gap_is_one_message(significance, capsys, tmp_path):
    (tmp_path / "f1.csv").write_text("dataset,a,b,c\nx,1,2,3\ny,1,,3\n")
    with pytest.raises(SystemExit, match="2"):
        significance.main([str(tmp_path / "f1.csv")])
    assert "f1.csv: could not convert" in capsys.readouterr().err


def test_the_tables_are_the_papers(significance, shared):
    paper = (shared / "papers" / "yao-2019-cooccurrence.txt").read_text().replace("Marco", "Macro")
    for metric, table in significance.PAPER.items():
        lines = re.findall(rf"^{metric}\t.*", paper, re.MULTILINE | re.IGNORECASE)
        assert [[float(cell) for cell in re.findall(r"0\.\d+", line)] for line in lines] == table


def test_the_statistic_worked_out_on_paper(significance):
    # Mean ranks of 4/3, 2 and 8/3 give a chi-square of 8/3, and so F = 2 * (8/3) / (6 - 8/3).
    result = significance.compare([[3, 2, 1], [3, 1, 2], [2, 3, 1]], "abc")
    assert result.statistic == pytest.approx(1.6) and result.groups == [["a", "b", "c"]]
    unanimous = significance.compare([[1, 2, 3]] * 4, "abc", lower_is_better=True)
    assert unanimous.differences == [("a", "c")] and unanimous.groups == [["a", "b"], ["b", "c"]]
    assert significance.compare([[1, 1, 1]] * 2, "abc").p_value == 1


def test_the_benchmarks_macro_scores_cover_every_label(script):
    predicted, gold = np.random.default_rng(0).random((2, 30, 4)) < [0.5, 0.2, 0.1, 0]
    metrics = script("benchmarks.cooccurrence").paper_metrics(predicted, gold, Taxonomy.flat(list("abcd")))
    precision, recall, *_ = precision_recall_fscore_support(gold, predicted, average="macro", zero_division=0)
    assert metrics["macro_f1"] == pytest.approx(2 * precision * recall / (precision + recall))


@pytest.mark.slow
@pytest.mark.parametrize(("paper", "last_row"), [("yao", "| transformer |"), ("liu", "+ RLHR | rollback |")])
def test_the_full_settings_run_at_tiny_size(script, paper, last_row, dataset, tiny_encoder, tmp_path, capfd):
    flags = ["--models", tiny_encoder, "--epochs", "1", "--learning-rates", "0.01", "--output", str(tmp_path / "runs")]
    script("papers").main([paper, str(dataset), *flags])
    tables = capfd.readouterr().out
    assert last_row in tables.strip().splitlines()[-1] and "nan" not in tables
