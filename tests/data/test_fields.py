import pickle

import pandas as pd
import pytest

from hf_hierzs import Taxonomy
from hf_hierzs.data.examples import read_examples, read_texts
from hf_hierzs.data.texts import fields_of, input_text

SHOP = Taxonomy.load({"Billing": ["Refund", "Invoice"], "Shipping": ["Late delivery"]})


def write(folder, name, content):
    (folder / name).write_text(content, encoding="utf-8")
    return folder / name


def test_several_columns_stay_apart(tmp_path):
    path = write(tmp_path, "a.csv", "subject,body,label\n'@desk,my money,Refund\n,a bill,Invoice\n")
    first, second = read_examples(read_examples(path, SHOP, text_columns=["subject", "body"]), SHOP).texts
    assert first == "@desk\nmy money" and first.fields == {"subject": "@desk", "body": "my money"}
    assert second == "a bill" and pickle.loads(pickle.dumps(second)).fields == {"subject": "", "body": "a bill"}


def test_a_dict_is_a_document_of_the_models_fields():
    row = {"Title": "Oak table", "price": 12.0, "tags": ["wood", None, "brown"], "note": pd.NA}
    assert input_text(row).fields == {"Title": "Oak table", "price": "12", "tags": "wood\nbrown", "note": ""}
    assert input_text(row, fields=("title", "note")).fields == {"title": "Oak table", "note": ""}
    assert input_text({"title": " ", "note": None}) == ""
    with pytest.raises(ValueError, match="Input 3 lacks 'brand'"):
        input_text(row, 3, fields=("title", "brand"))
    assert fields_of(read_examples([(row, "Refund"), ("plain", "Invoice")], SHOP).texts) == tuple(row)


def test_a_models_fields_are_found_in_the_next_file(tmp_path):
    fields = ("subject", "body")
    (text,) = read_texts(write(tmp_path, "a.csv", "Body,id,Subject\nmy money,1,Help\n"), fields=fields)
    assert text.fields == {"subject": "Help", "body": "my money"}
    assert read_texts(write(tmp_path, "b.txt", "my money\n"), fields=fields) == ["my money"]
    with pytest.raises(ValueError, match=r"c\.csv lacks 'subject'.*--text-column"):
        read_texts(write(tmp_path, "c.csv", "text,body\nHelp,my money\n"), fields=fields)


def test_several_files_are_read_as_one(tmp_path):
    first = write(tmp_path, "a.csv", "text,label\nmy money,Refund\nhello,Greeting\n")
    second = write(tmp_path, "b.jsonl", '{"body": "hm", "category": null}\n{"body": "a bill", "category": "Invoice"}')
    with pytest.warns(UserWarning, match="Skipped 1"):
        examples = read_examples([str(first), str(second)], SHOP, skip_unknown=True)
    assert examples.texts == ["my money", "hm", "a bill"]
    assert (examples.skipped, examples.blank, examples.places[2]) == ((1,), (1,), f"line 2 of {second}")
    with pytest.raises(FileNotFoundError, match=r"gone\.csv"):
        read_examples([str(tmp_path / "gone.csv"), str(second)], SHOP)


def test_an_audit_sheet_gives_its_corrected_labels(tmp_path):
    header = "row,note,label,suggested,suggested_path,doubt,corrected\n"
    rows = [f"4,a bill,Refund,Invoice,Billing > Invoice and more,0.9,{cell}\n" for cell in ("", "x", "Shipping", "[]")]
    examples = read_examples(write(tmp_path, "a.csv", header + "".join(rows)), SHOP)
    assert examples.texts == ["a bill"] * 4
    assert [labels[-1:] for labels in examples.labels] == [
        ["Billing > Refund"],
        ["Billing > Invoice"],
        ["Shipping"],
        [],
    ]


OUTPUT = "predicted_id,predicted_path,predicted_score,predicted_labels,predicted_scores"
SAID = '0.8,"[""Billing"", ""Billing > Refund""]","[0.9, 0.8]"'


def test_an_output_gives_the_rows_that_a_person_corrected(tmp_path):
    rows = [f"my money,Billing > Refund,Billing > Refund,{SAID}", f"a bill,Billing > Refund,Invoice,{SAID}"]
    examples = read_examples(write(tmp_path, "a.csv", "\n".join([f"text,{OUTPUT}", *rows])), SHOP, split="train")
    assert (examples.texts, examples.labels) == (["a bill"], [["Billing", "Billing > Invoice"]])
    with pytest.raises(ValueError, match=r"No row of .*b\.csv was corrected"):
        read_examples(write(tmp_path, "b.csv", f"text,{OUTPUT}\n{rows[0]}"), SHOP, split="train")
    with_gold = write(tmp_path, "c.csv", "\n".join([f"label,text,{OUTPUT}", *(f"Shipping,{row}" for row in rows)]))
    assert read_examples(with_gold, SHOP, split="train").labels == [["Shipping"], ["Billing", "Billing > Invoice"]]
    assert read_examples(with_gold, SHOP, split="test").labels == [["Shipping"], ["Shipping"]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("fasttext.txt", "__label__late_delivery where is it\nsend both __label__Refund __label__Invoice\n"),
        ("no-header.tsv", "where is it\tLate delivery\nsend both\tRefund; Invoice\n"),
        (
            "studio.csv",
            'id,text,topic\n1,where is it,"[{""taxonomy"": [[""Shipping"", ""Late delivery""]]}]"\n'
            '2,send both,"{""choices"": [""Refund"", ""Invoice""]}"\n',
        ),
    ],
)
def test_gold_labels_as_other_tools_write_them(tmp_path, name, content):
    examples = read_examples(write(tmp_path, name, content), SHOP)
    assert examples.texts == ["where is it", "send both"]
    assert [[SHOP[label].name for label in labels[1:]] for labels in examples.labels] == [
        ["Late delivery"],
        ["Refund", "Invoice"],
    ]


def test_uris_in_brackets_and_codes_that_lost_their_zeros(tmp_path):
    taxonomy = Taxonomy.load(write(tmp_path, "t.tsv", "<urn:x:1>\towls\n<urn:x:2>\tbats\n"))
    gold = write(tmp_path, "a.tsv", "Both fly at night\t<urn:x:1> <urn:x:2>\n")
    assert read_examples(gold, taxonomy).labels == [["urn:x:1", "urn:x:2"]]
    codes = Taxonomy.flat(["0420", "01.2", "07", "007"])
    assert read_examples([("a", 420), ("b", "1.2")], codes).labels == [["0420"], ["01.2"]]
    with pytest.raises(ValueError, match="'7' could be any of '07', '007'"):
        read_examples([("a", 7)], codes)
