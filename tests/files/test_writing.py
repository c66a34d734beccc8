import csv
import datetime
import json

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hf_hierzs.files import parquet, read_table, write_table, writing

SUFFIXES = ["csv", "tsv.gz", "jsonl", "jsonl.gz", "json", "parquet", "xlsx"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_text_survives_every_format(tmp_path, suffix):
    texts = ["00123", 'é, "日本語"; 🎨', "two\nlines", "a\u2028b", "NA", "#N/A", " spaced ", "_x000D_ _x005F_ _x0041_"]
    rows = [{"id": f"{i:03}", "text": text} for i, text in enumerate(texts)]
    write_table(tmp_path / f"out.{suffix}", ["id", "text"], iter(rows))
    assert list(read_table(tmp_path / f"out.{suffix}")) == rows


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failed_write_leaves_the_old_file(tmp_path, suffix):
    def rows():
        yield {"text": "a"}
        raise OSError("disk full")

    path = tmp_path / f"out.{suffix}"
    path.write_text("old")
    with pytest.raises(OSError, match="disk full"):
        write_table(path, ["text"], rows())
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_csv_has_a_bom_and_no_live_formula(tmp_path):
    formulas, numbers = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1"], ["-5", "+1.5e3", "-1,50", "-"]
    write_table(tmp_path / "a.csv", ["=x"], ({"=x": value} for value in [*formulas, *numbers, -5, ["a", "é"]]))
    with open(tmp_path / "a.csv", encoding="utf-8", newline="") as file:
        cells = [row[0] for row in csv.reader(file)]
    assert cells == ["\ufeff'=x", *(f"'{formula}" for formula in formulas), *numbers, "-5", '["a", "é"]']


def test_xlsx_keeps_formulas_as_text_and_numbers_as_numbers(tmp_path):
    values = ["=1+1", -5, 2**60, datetime.datetime(2024, 1, 31, 9, tzinfo=datetime.UTC)]
    write_table(tmp_path / "a.xlsx", ["x"], ({"x": value} for value in values))
    cells = [(row[0].value, row[0].data_type) for row in openpyxl.load_workbook(tmp_path / "a.xlsx").active][1:]
    assert cells == [("=1+1", "s"), (-5, "n"), (str(2**60), "s"), ("2024-01-31T09:00:00+00:00", "s")]


@pytest.mark.parametrize(
    ("texts", "message"),
    [(["a" * 32_768], "32,768 characters"), (["a\x1b"], "control character"), (["a"] * 3, "holds 2 rows")],
)
def test_what_xlsx_cannot_hold_is_refused(tmp_path, monkeypatch, texts, message):
    monkeypatch.setattr(writing, "XLSX_ROWS", 2)
    with pytest.raises(ValueError, match=message):
        write_table(tmp_path / "a.xlsx", ["text"], ({"text": text} for text in texts))


def test_a_late_value_widens_a_parquet_column(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_BATCH", 1)
    first = {"number": 1, "mixed": 1, "late": None, "huge": 2**62 + 1, "empty": {}, "lists": []}
    second = {"number": 1.5, "mixed": "x", "late": True, "huge": 0.5, "empty": {}, "lists": ["a"]}
    write_table(tmp_path / "a.parquet", list(first), [first, second])
    assert pq.read_table(tmp_path / "a.parquet").to_pydict() == {
        "number": [1.0, 1.5],
        "mixed": ["1", "x"],
        "late": [None, True],
        "huge": [str(2**62 + 1), "0.5"],
        "empty": ["{}", "{}"],
        "lists": [[], ["a"]],
    }


def test_json_output_is_strict(tmp_path):
    write_table(tmp_path / "a.jsonl", ["a", "b"], [{"a": [float("nan")], "b": datetime.date(2024, 1, 31)}])
    assert json.loads((tmp_path / "a.jsonl").read_text()) == {"a": [None], "b": "2024-01-31"}


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"End its name with \.csv"):
        write_table(tmp_path / "a.xlsx.gz", ["a"], [])


def test_a_formula_behind_another_delimiter_is_quoted(tmp_path):
    write_table(tmp_path / "a.csv", ["text"], [{"text": "hi;=2*3;"}, {"text": "hi; you"}])
    assert (tmp_path / "a.csv").read_text("utf-8-sig").splitlines() == ["text", '"hi;=2*3;"', "hi; you"]


def test_parquet_columns_pass_through_with_their_values_and_class_names(tmp_path):
    columns = {
        "far": pa.array([3_000_000, None], pa.date32()),
        "time": pa.array([1_000_000_001, 0], pa.time64("ns")),
        "times": pa.array([[1], []], pa.list_(pa.time64("ns"))),
        "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((2, 2, 2))),
        "label": pa.array([1, 0]),
    }
    features = {"label": {"_type": "ClassLabel", "names": ["a", "b"]}}
    pq.write_table(
        pa.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})}), tmp_path / "a"
    )
    table = read_table(tmp_path / "a")
    assert [next(iter(table))[column] for column in ("far", "time")] == ["10183-09-21", "00:00:01.000000001"]
    write_table(tmp_path / "b.parquet", table.columns, table, types=table.types)
    assert pq.read_table(tmp_path / "b.parquet").equals(pq.read_table(tmp_path / "a"))
    assert read_table(tmp_path / "b.parquet").class_names == {"label": ["a", "b"]}
