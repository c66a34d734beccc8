import copy

import pandas as pd
import pytest

from hf_hierzs import fit
from hf_hierzs.analysis import audit
from hf_hierzs.cli.main import main
from hf_hierzs.data.examples import read_examples
from hf_hierzs.files import read_table, write_table
from hf_hierzs.store.card import record_stage


@pytest.fixture
def spoiled(rows):
    """Rows 4 and 9, of Bakeries and Museums, have a wrong label."""
    return [(text, "Sushi" if row in (4, 9) else label) for row, (text, label) in enumerate(rows)]


def test_wrong_labels_come_first_even_for_a_model_fitted_on_them(classifier, spoiled):
    table = audit(classifier, spoiled)
    assert list(table.columns) == ["row", "label", "suggested", "doubt"]
    assert sorted(table[:2].to_numpy()[:, :3].tolist()) == [[4, "Sushi", "Bakeries"], [9, "Sushi", "Museums"]]
    assert (table["doubt"] > 0.5).equals(table["label"] != table["suggested"])
    fitted = fit(classifier, spoiled)
    pd.testing.assert_frame_equal(audit(fitted, spoiled), table, atol=1e-4)
    assert "Sushi" in fitted(spoiled[4][0])["labels"]


def test_copies_of_a_wrong_row_do_not_vouch_for_each_other(classifier, spoiled):
    table = audit(classifier, spoiled + [(spoiled[4][0].upper(), "Sushi")] * 4)
    assert set(table["row"][:6]) == {4, 9, 60, 61, 62, 63}


def test_a_row_that_disagrees_with_its_copies_is_more_suspect_and_one_that_agrees_less(classifier, rows):
    def doubt(other_label):
        return audit(classifier, [("wine", "Pizza"), ("Wine", other_label), *rows]).set_index("row")["doubt"][0]

    assert doubt("Pizza") < doubt([]) < doubt("Wineries")


def test_rows_keep_their_numbers_and_every_form_of_label_is_judged(classifier, rows):
    odd = [("wine", "Toys"), ("", "Books"), ("cheese", None)]
    odd += [("fish rice", []), ("fish rice good", "Arts"), ("novel books bread cake", ["Books", "Sushi"])]
    with pytest.warns(UserWarning, match="Skipped 1|blank in 1"):
        table = audit(classifier, odd + rows, skip_unknown=True).set_index("row")
    assert sorted(table.index) == list(range(3, 66))
    assert table["label"][[3, 4, 5]].tolist() == [[], "Arts", ["Books", "Sushi"]]
    assert table["suggested"][[3, 4]].tolist() == ["Sushi", "Food"]
    assert table["doubt"][[3, 4, 5]].min() > 0.5


def test_the_sheet_judges_the_right_rows_below_one_that_was_skipped(spoiled, model_flags, tmp_path):
    source = [{"text": text, "label": label} for text, label in [("grapes", "Toys"), *spoiled]]
    write_table(tmp_path / "coded.csv", ["text", "label"], source)
    command = ["audit", str(tmp_path / "coded.csv"), "--output", str(tmp_path / "audit.csv"), "--skip-unknown"]
    assert main([*command, *model_flags]) == 0
    first = list(read_table(tmp_path / "audit.csv"))[:2]
    assert {(line["row"], line["text"]) for line in first} == {("6", spoiled[4][0]), ("11", spoiled[9][0])}


def test_too_few_rows_and_a_trained_encoder_are_refused(classifier, rows):
    with pytest.raises(ValueError, match=r"at least 10 rows to audit .* not 3"):
        audit(classifier, rows[:3])
    trained = copy.deepcopy(classifier)
    record_stage(trained.matcher.config, {"stage": "flat"})
    with pytest.raises(ValueError, match="encoder was trained"):
        audit(trained, rows)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_the_corrected_sheet_reads_back_with_nothing_lost(suffix, spoiled, rows, shops, model_flags, tmp_path):
    odd = [("=wine", ["Books", "Wineries"]), ("cheese", None), ("grapes", "Toys")]
    source = [{"row": f"00{n}", "body": text, "category": label} for n, (text, label) in enumerate(spoiled + odd)]
    write_table(tmp_path / "coded.csv", ["row", "body", "category"], source)
    sheet = tmp_path / f"audit.{suffix}"
    command = ["audit", str(tmp_path / "coded.csv"), "--output", str(sheet), "--skip-unknown", *model_flags]
    assert main(command) == 0

    table = read_table(sheet)
    assert table.columns[:3] == ["row", "body", "label"]
    lines = {line["source_row"]: line for line in table}
    assert [(line["body"], line["label"] or None) for line in lines.values()][-2:] == odd[1:]
    lines["004"]["corrected"], lines["009"]["corrected"], lines["0062"]["label"] = "x", "Museums", "[]"
    lines["0060"]["body"] = "=wine"
    write_table(tmp_path / f"edited.{suffix}", table.columns, lines.values())
    (tmp_path / f"edited.{suffix}").replace(sheet)
    read, expected = read_examples(sheet, shops), read_examples([*rows, *odd[:2], ("grapes", [])], shops)
    assert sorted(zip(read.texts, read.labels, strict=True)) == sorted(
        zip(expected.texts, expected.labels, strict=True)
    )

    assert main(command) == 0
    assert read_examples(tmp_path / f"audit.old-1.{suffix}", shops) == read
    assert main(["audit", str(sheet), "--output", str(tmp_path / "again.csv"), "--skip-unknown", *model_flags]) == 0
    assert read_table(tmp_path / "again.csv").columns == table.columns
