from pathlib import Path

import pytest

from hf_hierzs.classifier import Classifier
from hf_hierzs.cli.main import main
from hf_hierzs.data.examples import read_examples
from hf_hierzs.files import read_table, write_table
from hf_hierzs.taxonomy import Label, Taxonomy

TEXTS = {"001": "bread and cake", "002": "a history of painting", "003": "=rice and fish", "004": "a good novel"}


@pytest.fixture
def run(tmp_path, monkeypatch, shops, tiny_nli, capsys):
    """Runs `classify` on texts by id. It returns the rows by id, and keeps what was encoded and said."""
    monkeypatch.chdir(tmp_path)
    shops.save("shops.json")
    classify = Classifier.classify

    def recording(self, texts):
        run.encoded += [text for text in texts if text != "A short text."]
        return classify(self, texts)

    def run(texts, *flags, output="out.csv", status=0):
        run.encoded = []
        pairs = texts.items() if isinstance(texts, dict) else texts
        Path("in.csv").write_text("id,text,status\n" + "".join(f"{key},{text},open\n" for key, text in pairs))
        model = ["--taxonomy", "shops.json", "--model", tiny_nli, "--threshold", "0", "--depth", "leaf"]
        assert main(["classify", "in.csv", "--output", output, "--no-multi-label", *model, *flags]) == status
        run.said = capsys.readouterr().err
        return {} if status else {row["id"]: row for row in read_table(output)}

    monkeypatch.setattr(Classifier, "classify", recording)
    return run


def edit(path, changes):
    """Change cells by row id, as a person would."""
    table = read_table(path)
    rows = [row | changes.get(row["id"], {}) for row in table]
    Path(path).unlink()
    write_table(path, table.columns, rows)


def other_than(row, shops):
    return next(label for label in ("Museums", "Sushi") if label != row["predicted_id"])


def column(rows, name):
    return [row[name] or None for row in rows.values()]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "jsonl"])
def test_only_new_and_changed_rows_are_encoded_and_corrections_last(run, shops, suffix):
    output = f"out.{suffix}"
    first = run(TEXTS, "--top-k", "2", output=output)
    right = other_than(first["001"], shops)
    edit(output, {"001": {"predicted_id": right}})
    again = ["--previous", output, "--key", "id", "--top-k", "2"]
    texts = TEXTS | {"002": "wine", "005": "grapes"}
    second = run(texts, *again, output=output)
    assert run.encoded == ["wine", "grapes"]
    assert column(second, "predicted_status") == ["corrected", "changed", "kept", "kept", "new"]
    assert column(second, "previous_id") == [right, *column(first, "predicted_id")[1:], None]
    assert "2 kept, 1 corrected, 1 new, 1 changed" in run.said and f"out.old-1.{suffix}" in run.said
    assert second["001"]["predicted_path"] == shops.path(right) and column(second, "status") == ["open"] * 5
    assert first["003"].items() <= second["003"].items()

    third = run(texts, *again, "--relabel", output=output)
    assert run.encoded == list(texts.values())[1:]
    assert column(third, "predicted_status") == ["corrected", "kept", "kept", "kept", "kept"]
    assert third["001"]["predicted_id"] == right


def test_relabelling_reports_the_labels_that_moved(run):
    first = run(TEXTS)
    label = first["001"]["predicted_id"]
    second = run(TEXTS, "--previous", "out.csv", "--relabel", "--exclude", label)
    assert (second["001"]["predicted_status"], second["001"]["previous_id"]) == ("changed", label)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({"predicted_path": "food"}, "Food"),
        ({"predicted_id": "Food", "predicted_path": "Food"}, "Food"),
        ({"predicted_id": "", "predicted_path": "Food"}, "Food"),
        ({"predicted_labels": "Food"}, "Food"),
        ({"predicted_id": ""}, ""),
    ],
)
def test_each_way_to_correct_holds_for_every_row_with_that_text(run, cells, expected):
    run(TEXTS)
    edit("out.csv", {"002": cells})
    rows = run({"7": "a history  of painting", "8": TEXTS["002"], "9": TEXTS["001"]}, "--previous", "out.csv")
    assert column(rows, "predicted_status") == ["corrected", "corrected", "kept"] and not run.encoded
    assert rows["7"]["predicted_id"] == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"predicted_id": "Pizzza"}, "out.csv, line 3: The label 'Pizzza' is not in the taxonomy"),
        ({"predicted_path": "Food > Pizzza"}, "out.csv, line 3: The label 'Food > Pizzza' is not in the taxonomy"),
        ({"predicted_id": "Food", "predicted_path": "Arts"}, "line 3: predicted_id is 'Food', but predicted_path is"),
        ({"id": "001"}, "out.csv, line 3 repeats the key '001' of line 2"),
    ],
)
def test_a_bad_correction_or_key_is_refused_by_line(run, cells, message):
    run(TEXTS)
    edit("out.csv", {"002": cells})
    run(TEXTS, "--previous", "out.csv", "--key", "id", status=2)
    assert message in run.said and not run.encoded


def test_a_key_that_the_input_repeats_is_refused(run):
    run(TEXTS)
    run([("1", "wine"), ("1", "cake")], "--previous", "out.csv", "--key", "id", status=2)
    assert "in.csv, line 3 repeats the key '1' of line 2" in run.said


def test_what_a_spreadsheet_does_on_saving_is_no_change(run):
    first = run(TEXTS)
    saved = {i: {"id": i[-1], "predicted_score": first[i]["predicted_score"].replace(".", ",")} for i in TEXTS}
    edit("out.csv", saved)
    assert column(run(TEXTS, "--previous", "out.csv", "--key", "id"), "predicted_status") == ["kept"] * 4


def test_a_correction_that_no_row_takes_is_named_and_its_file_is_kept(run, shops):
    first = run(TEXTS)
    edit("out.csv", {"004": {"predicted_id": other_than(first["004"], shops)}})
    run(TEXTS, "--previous", "out.csv", output="second.csv")
    run({"001": TEXTS["001"]}, "--previous", "second.csv", output="second.csv")
    assert "1 of the corrections in second.csv" in run.said and "line 5" in run.said
    assert Path("second.old-1.csv").exists()


def test_a_reworded_label_is_kept_and_a_removed_one_is_labelled_anew(run):
    def use(*labels):
        Path("shops.json").unlink()
        Taxonomy([Label("top", "Shops"), *(Label(i, name, ("top",)) for i, name in labels)]).save("shops.json")

    use(("1", "Bakery"))
    run(TEXTS)
    use(("1", "Bread and cake"))
    rows = run(TEXTS, "--previous", "out.csv")
    assert not run.encoded and set(column(rows, "predicted_path")) == {"Shops > Bread and cake"}
    use(("2", "Wine"))
    rows = run(TEXTS, "--previous", "out.csv")
    assert set(column(rows, "predicted_status")) == {"changed"} and set(column(rows, "previous_id")) == {"1"}


def test_fit_learns_only_the_corrected_rows_of_an_output(run, shops):
    right = other_than(run(TEXTS)["003"], shops)
    edit("out.csv", {"003": {"predicted_id": right}})
    run(TEXTS, "--previous", "out.csv", output="second.xlsx")
    for path in ("out.csv", "second.xlsx"):
        examples = read_examples(path, shops)
        assert (examples.texts, examples.labels) == ([TEXTS["003"]], [shops.complete([right])])
