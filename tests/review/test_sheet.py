from pathlib import Path

import openpyxl
import pytest

from hf_hierzs.cli.main import main
from hf_hierzs.data.examples import read_examples
from hf_hierzs.files import read_table, write_table

TEXTS = [f"{first} and {second}" for first in ("=bread", "wine\x07", "fish") for second in ("cake", "rice", "a novel")]


@pytest.fixture
def pick(tmp_path, monkeypatch, shops, tiny_embedding):
    monkeypatch.chdir(tmp_path)
    shops.save("shops.json")
    write_table("texts.jsonl", ["text"], [{"text": text} for text in ["", *TEXTS, TEXTS[0].upper()]])
    return lambda *flags: main(["pick", "texts.jsonl", "--taxonomy", "shops.json", "--model", tiny_embedding, *flags])


def answers_in(path, taxonomy):
    examples = read_examples(path, taxonomy)
    return {text: examples.labels[row] for row, text in enumerate(examples.texts) if row not in examples.blank}


def test_a_half_filled_workbook_is_training_data_and_starts_the_next_round(pick, shops, tiny_embedding, capsys):
    assert pick("--count", "8", "--output", "first.xlsx") == 0
    book = openpyxl.load_workbook("first.xlsx")
    sheet = book.active
    (choices,) = sheet.data_validations.dataValidation
    assert (str(choices.sqref), choices.formula1, sheet["H1"].value) == ("C2:C9", "$D2:$H2", "suggestion_5_path")
    assert {cell.data_type for cell in sheet["B"]} == {"s"}
    assert sheet["C2"].number_format == "@"
    sheet["C2"], sheet["C3"], sheet["C5"] = sheet["E2"].value, "pizza; Books", "[]"
    book.save("first.xlsx")
    answers = answers_in("first.xlsx", shops)
    assert list(answers.values()) == [shops.complete([sheet["J2"].value]), shops.complete(["Pizza", "Books"]), []]
    assert (
        main(
            ["fit", "--train", "first.xlsx", "--taxonomy", "shops.json", "--model", tiny_embedding, "--output", "model"]
        )
        == 0
    )

    assert pick("--count", "99", "--answers", "first.xlsx", "--output", "second.xlsx") == 0
    assert "Only 6 distinct texts" in capsys.readouterr().err
    assert len({row["text"] for row in read_table("second.xlsx")}) == len(list(read_table("second.xlsx"))) == 9
    assert answers_in("second.xlsx", shops) == answers
    assert pick("--output", "first.xlsx") == 0
    assert answers_in("first.old-1.xlsx", shops) == answers


def test_fields_and_other_columns_are_kept_and_never_pass_for_answers(pick, shops):
    rows = [
        {"sku": f"0{n}", "title": "new", "body": text, "label": "Books", "dept": "Food"} for n, text in enumerate(TEXTS)
    ]
    write_table("texts.jsonl", list(rows[0]), rows)
    fields = ["--text-column", "title", "--text-column", "body"]
    assert pick(*fields, "--count", "3", "--output", "first.xlsx") == 0
    book = openpyxl.load_workbook("first.xlsx")
    assert [cell.value for cell in book.active[1][:4]] == ["row", "title", "body", "label"]
    assert str(book.active.data_validations.dataValidation[0].sqref) == "D2:D4"
    book.active["D2"] = "Bakeries"
    book.save("first.xlsx")
    assert list(answers_in("first.xlsx", shops).values()) == [["Food", "Bakeries"]]

    assert pick(*fields, "--count", "8", "--answers", "first.xlsx", "--output", "second.jsonl") == 0
    written = sorted(read_table("second.jsonl"), key=lambda row: row["row"])
    assert [(row["sku"], row["body"], row["source_label"]) for row in written] == [
        (row["sku"], row["body"], "Books") for row in rows
    ]


def test_rows_point_to_their_source_and_an_untouched_sheet_may_be_replaced(pick):
    for count in (2, 3):
        assert pick("--count", str(count), "--output", "sheet.jsonl") == 0
    rows = list(read_table("sheet.jsonl"))
    assert [row["text"] for row in rows] == [TEXTS[row["row"] - 2] for row in rows]
    assert (len(rows), list(Path().glob("*old*"))) == (3, [])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--count", "0", "--output", "a.csv"], "1 or more"),
        (["--output", "a.doc"], "which format"),
        (["--output", "texts.jsonl"], "one of the inputs"),
    ],
)
def test_mistakes_are_one_message(pick, flags, message, capsys):
    assert pick(*flags) == 2
    assert message in capsys.readouterr().err
    assert not Path("a.csv").exists()
