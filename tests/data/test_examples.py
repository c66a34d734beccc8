import difflib
import json

import datasets
import numpy as np
import pandas as pd
import pytest

from hf_hierzs.batch.predictions import read_predictions
from hf_hierzs.data.examples import Examples, read_examples, read_unseen
from hf_hierzs.files import write_table
from hf_hierzs.taxonomy import Label, Taxonomy

STORE = Taxonomy(
    [
        Label("1", "Billing"),
        Label("3237", "Refund", ("1",)),
        Label("12", "Other", ("1",)),
        Label("2", "Food, Beverages & Tobacco"),
        Label("007", "Café", ("2",)),
        Label("22", "Other", ("2",)),
        Label("0", "HIV/AIDS"),
        Label("4", "NA"),
    ]
)


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("cell", "ids"),
    [
        (["Billing", "Refund"], "1 3237"),
        (np.array(["refund"]), "1 3237"),
        ('["REFUND", "NA"]', "1 4 3237"),
        ("['Refund', 'NA']", "1 4 3237"),
        ("['Refund' 'NA']", "1 4 3237"),
        ("[Refund, NA]", "1 4 3237"),
        ("Refund; NA;", "1 4 3237"),
        ("Refund|HIV/AIDS", "1 0 3237"),
        ("Food, Beverages & Tobacco", "2"),
        ("NA, Food, Beverages & Tobacco > Other, Refund", "1 2 4 3237 22"),
        ("billing>other", "1 12"),
        ("Billing / Other", "1 12"),
        ("Billing, Other", "1 12"),
        ([["Billing", "Other"]], "1 12"),
        ("1 > 3237", "1 3237"),
        ("Cafe\u0301", "2 007"),
        ("007", "2 007"),
        (3237, "1 3237"),
        (3237.0, "1 3237"),
        ("3237.0", "1 3237"),
        (0, "0"),
        ("[]", ""),
        (None, ""),
        (float("nan"), ""),
    ],
)
def test_gold_spellings(cell, ids):
    assert read_examples([("a text", cell)], STORE).labels == [ids.split()]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("Refnud", "'Refnud' is not in the taxonomy. Did you mean 'Refund'"),
        ("Billing; Refnud", "'Refnud' is not in the taxonomy"),
        ("Other", "could be any of '12', '22'"),
        ("NA > Refund", "'NA > Refund' is not in the taxonomy"),
        (3, "'3' is not in the taxonomy"),
        (True, "'True' is not in the taxonomy"),
    ],
)
def test_a_label_that_is_unknown_or_ambiguous_names_its_row(cell, message):
    with pytest.raises(ValueError, match=f"row 2: .*{message}"):
        read_examples([("a", "NA"), ("b", cell)], STORE)


def test_skipping_unknown_labels_is_opt_in(save):
    path = save("text,label\na,Refund\nb,Refnud\nc,NA\n")
    with pytest.raises(ValueError, match=r"line 3.*--skip-unknown"):
        read_examples(path, STORE)
    with pytest.warns(UserWarning, match="Skipped 1 .*line 3"):
        assert read_examples(path, STORE, skip_unknown=True) == Examples(["a", "c"], [["1", "3237"], ["4"]], (1,))


@pytest.mark.parametrize("header", ["l1,l2", "Level 1,Level 2", "Category,Sub-category"])
def test_one_column_per_level(save, header):
    path = save(f"text,{header}\na,Billing,other\nb,NA,\nc,NA,NA\nd,1,3237\n")
    assert read_examples(path, STORE).labels == [["1", "12"], ["4"], ["4"], ["1", "3237"]]


def test_levels_that_are_not_a_path_get_a_warning(save):
    with pytest.warns(UserWarning, match=r"line 2.*do not spell one path"):
        assert read_examples(save("text,l1,l2\na,NA,Refund\n"), STORE).labels == [["1", "4", "3237"]]


def test_one_named_parent_is_enough_on_a_dag(shops):
    examples = read_examples([("a", ["Food", "Wineries"]), ("b", "Wineries")], shops)
    assert examples.labels == [["Food", "Wineries"], ["Food", "Arts", "Wineries"]]


@pytest.mark.parametrize(
    "header", ["id,Text,Labels", "id,Message,category", "id,Beschwerde,Bereich", "ticket,Complaint,Gold label"]
)
def test_obvious_columns_are_found(save, header):
    path = save(f"{header}\n1,I was charged twice,Refund\n2,Where is my money,Refund\n")
    assert read_examples(path, STORE) == Examples(["I was charged twice", "Where is my money"], [["1", "3237"]] * 2)


def test_two_likely_text_columns_must_be_named_and_can_be_joined(save):
    path = save("Subject,Body\nAbout my last bill,I was charged twice\n,Where is my money\n")
    with pytest.raises(ValueError, match=r"'Subject', 'Body'.*--text-column"):
        read_examples(path, labeled=False)
    joined = read_examples(path, text_columns=["subject", "body"], labeled=None)
    assert joined == Examples(["About my last bill\nI was charged twice", "Where is my money"])
    with pytest.raises(ValueError, match=r"no column 'title'. Its columns are 'Subject', 'Body'"):
        read_examples(path, text_columns="title")


def test_row_numbers_are_not_taken_for_labels(save):
    with pytest.raises(ValueError, match="holds the gold labels"):
        read_examples(save("n,text\n1,a\n2,b\n"), STORE)


def test_blank_texts_keep_their_rows():
    frame = pd.DataFrame({"text": [None, float("nan"), pd.NA, "", "  ", "nan", "a"]})
    assert read_examples(frame, labeled=None).texts == [""] * 6 + ["a"]


def test_every_kind_of_source_gives_the_same_examples(tmp_path):
    columns = {"text": ["a", "b"], "labels": [["3237"], []]}
    expected = Examples(["a", "b"], [["1", "3237"], []])
    # The class numbered 1 is "3237": it must not be read as the id "1".
    features = datasets.Features(
        text=datasets.Value("string"), labels=datasets.List(datasets.ClassLabel(names=["4", "3237"]))
    )
    dataset = datasets.Dataset.from_dict({"text": ["a", "b"], "labels": [[1], []]}, features)
    dataset.to_parquet(tmp_path / "a.parquet")
    frame = pd.DataFrame(columns)
    for source in (columns, frame, frame.to_dict("records"), zip(*columns.values(), strict=True), expected):
        assert read_examples(source, STORE) == expected
    for source in (dataset, dataset.with_format("numpy"), datasets.DatasetDict(test=dataset), tmp_path / "a.parquet"):
        assert read_examples(source, STORE, split="test") == expected
    with pytest.raises(TypeError, match="Cannot read examples from a int"):
        read_examples(7)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "# held out\nrefund\n\nFood, Beverages & Tobacco\n"),
        ("a.json", '{"unseen": [3237, "2"]}'),
        ("a.csv", "label\nRefund\nFood, Beverages & Tobacco\n"),
    ],
)
def test_unseen_files(save, name, content):
    assert read_unseen(save(content, name), STORE) == ["3237", "2"]


def test_predictions_are_read_as_given_and_checked_against_the_data(save):
    rows = [{"text": "a", "predicted_labels": ["3237"]}, {"text": "b", "predicted_labels": []}]
    path = save("\n".join(map(json.dumps, rows)), "out.jsonl")
    assert read_predictions(path, STORE, Examples(["a", "b"])) == ([["3237"], []], None, None)
    assert read_predictions(path, STORE, Examples(["b"], skipped=(0,))).labels == [[]]
    with pytest.raises(ValueError, match="has 2 rows and the data has 1"):
        read_predictions(path, STORE, Examples(["a"]))
    with pytest.raises(ValueError, match="in the same order"):
        read_predictions(path, STORE, Examples(["b", "a"]))


def test_predictions_are_checked_in_the_columns_of_a_models_fields(save):
    path = save("name,brand,description,label,predicted_id\nMug,Acme,Holds a pint of tea,Refund,3237\n")
    examples = read_examples(path, STORE, fields=("name", "brand"))
    assert read_predictions(path, STORE, examples).labels == [["1", "3237"]]


DOTTED = Taxonomy([Label("1", "Billing"), Label("1.1", "Refund", ("1",)), Label("1.10", "VAT", ("1",))])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("header", "cells", "ids"),
    [
        ("Aihe,Alue", "Other,Billing", "1 12"),
        ("queue,category", "Billing,Other", "1 12"),
        ("label,model_says", "Billing,Refund", "1"),
        ("label,label_text", "0,Refund", "1 3237"),
        ("label_id,label_name", "12,Other", "1 12"),
        ("l1,l2", "Billing,nan", "1"),
        ("l1,l2", "Billing,NULL", "1"),
        ("label", "-", ""),
        ("label", "3237.00", "1 3237"),
    ],
)
def test_label_columns_are_chosen_by_what_they_hold(save, header, cells, ids):
    assert read_examples(save(f"text,{header}\npay me back,{cells}\n"), STORE).labels == [ids.split()]


def test_a_parent_in_another_column_settles_a_shared_name(save):
    with pytest.warns(UserWarning, match="do not spell one path"):
        examples = read_examples(save("text,tag1,tag2,tag3\npay me back,Other,NA,Billing\n"), STORE)
    assert examples.labels == [["1", "4", "12"]]


def test_a_fraction_is_an_id_only_as_written(save):
    assert read_examples([("a text", "[1.10]")], DOTTED).labels == [["1", "1.10"]]
    assert read_unseen(save("[1.10]", "unseen.json"), DOTTED) == ["1.10"]
    with pytest.raises(ValueError, match=r"The number 1\.1 could be any of '1\.1', '1\.10'"):
        read_examples([("a text", 1.1)], DOTTED)


def test_unseen_labels_may_share_one_row(save):
    assert read_unseen(save("Refund,VAT\n"), DOTTED) == ["1.1", "1.10"]


def test_no_column_is_guessed_beside_a_nested_record():
    with pytest.raises(ValueError, match="Cannot tell which column"):
        read_examples([{"channel": "web", "data": {"text": "pay me back"}}], labeled=False)


def test_a_decimal_comma_is_not_taken_for_a_list():
    taxonomy = Taxonomy([Label("1", "A"), Label("2", "B"), Label("1.2", "C", ("1",))])
    with pytest.raises(ValueError, match=r"'1,2', which could be the id '1\.2'"):
        read_examples([("a", "1,2"), ("b", "2")], taxonomy, skip_unknown=True)
    assert read_examples([("a", "1,2"), ("b", "1.2")], taxonomy).labels == [["1", "2"], ["1", "1.2"]]


@pytest.mark.parametrize(
    "cells", [([0, 1, 1], [1, 0, 0]), ("[0.0, 1.0, 0.0]", "[1.0, 0.0, 0.0]"), ("0,1,0", "1,0,0"), ([0, 1], [1, 1])]
)
def test_lists_of_zeros_and_ones_are_not_taken_for_ids(cells):
    taxonomy = Taxonomy(Label(str(i), name) for i, name in enumerate("ABC"))
    with pytest.raises(ValueError, match="lists of 0 and 1"):
        read_examples({"text": ["a", "b"], "labels": cells}, taxonomy)
    assert read_examples({"text": ["a", "b"], "labels": [[0, 1], [1]]}, taxonomy).labels == [["0", "1"], ["1"]]


def test_marks_may_be_in_any_spreadsheets_words_and_a_column_with_others_is_named():
    columns = {"text": ["a", "b"], "Refund": ["WAHR", "FALSCH"], "Café": ["N", "Y"], "Billing": ["maybe", ""]}
    with pytest.warns(UserWarning, match="were not read: 'Billing'"):
        assert read_examples(columns, STORE).labels == [["1", "3237"], ["2", "007"]]


def test_a_column_for_each_label_marks_the_gold_labels():
    columns = {"text": ["a", "b", "c"], "refund": [1, 0, 0], "VAT": ["", "x", ""], "urgent": [0, 1, 0]}
    with pytest.warns(UserWarning, match="were not read: 'urgent'"):
        assert read_examples(columns, DOTTED).labels == [["1", "1.1"], ["1", "1.10"], []]


def test_a_label_that_looks_like_a_formula_is_read_back_from_csv(tmp_path):
    write_table(tmp_path / "a.csv", ["text", "label"], [{"text": "a", "label": "-ve"}])
    assert read_examples(tmp_path / "a.csv", Taxonomy.flat(["+ve", "-ve"])).labels == [["-ve"]]


def test_skipping_looks_for_the_nearest_label_only_once(monkeypatch):
    searches = []
    monkeypatch.setattr(difflib, "get_close_matches", lambda word, *_, **__: searches.append(word) or [])
    with pytest.warns(UserWarning, match="Skipped 3"):
        read_examples([("a", "x"), ("b", "y"), ("c", "z"), ("d", "VAT")], DOTTED, skip_unknown=True)
    assert searches == ["x"]


@pytest.mark.parametrize("name", ["answers.csv", "answers.tsv", "answers.jsonl", "answers.xlsx"])
def test_a_labelled_text_that_looks_like_a_formula_is_read_back_as_it_was(tmp_path, name):
    texts = ["@support where is my refund", "- charged twice", "'quoted' words"]
    write_table(tmp_path / name, ["text", "label"], [{"text": text, "label": "Refund"} for text in texts])
    assert read_examples(tmp_path / name, STORE).texts == texts
