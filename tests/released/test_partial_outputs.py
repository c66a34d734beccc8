"""Partial outputs of formats 1 and 2 resume with every row that they had saved."""

import json
import shutil
from pathlib import Path

import pytest

from hf_hierzs.cli.main import main
from hf_hierzs.files import read_table

FIXTURES, FORMAT_1 = (Path(__file__).parent / name for name in ("fixtures", "format_1"))
UNSAVED = ["--model", FIXTURES / "plain", "--taxonomy", FIXTURES / "taxonomy.json"]


@pytest.mark.parametrize(
    ("partial", "arguments"),
    [
        (FIXTURES / "partial/unsaved.jsonl.partial", [FIXTURES / "rows.csv", *UNSAVED]),
        (FIXTURES / "partial/unsaved-default.jsonl.partial", [FIXTURES / "rows.csv", *UNSAVED, "--return-all-scores"]),
        (FORMAT_1 / "labelled.csv.partial", [FORMAT_1 / "rows.csv", "--model", FORMAT_1 / "embedding"]),
    ],
)
def test_the_saved_rows_are_kept_and_the_rest_are_labelled(partial, arguments, tmp_path, capsys):
    shutil.copy(partial, tmp_path / "out.jsonl.partial")
    assert main(["classify", *map(str, arguments), "--output", str(tmp_path / "out.jsonl"), "--resume"]) == 0
    said = capsys.readouterr().err
    assert "16 from an earlier run" in said and "An earlier release began" in said
    # Both releases took the first row of one input, whose header is `,text`, for the header.
    assert ("took row 1" in said) == (FIXTURES in partial.parents)
    _, *saved = map(json.loads, partial.read_text().splitlines())
    rows = list(read_table(tmp_path / "out.jsonl"))
    assert len(rows) == json.loads(partial.read_text().splitlines()[0])["job"]["way of reading the input"][3]
    for row, cells in zip(rows, saved, strict=False):
        cells.pop("truncated", None)
        assert cells.items() <= row.items()


def test_another_taxonomy_is_still_refused(tmp_path, capsys):
    shutil.copy(FORMAT_1 / "labelled.csv.partial", tmp_path)
    arguments = [FORMAT_1 / "rows.csv", *UNSAVED, "--output", tmp_path / "labelled.csv", "--resume"]
    assert main(["classify", *map(str, arguments)]) == 2
    assert "the taxonomy has changed" in capsys.readouterr().err
