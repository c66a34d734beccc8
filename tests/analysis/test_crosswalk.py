import numpy as np
import pytest

from hf_hierzs import Taxonomy, fit
from hf_hierzs.analysis import crosswalk
from hf_hierzs.cli.main import main
from hf_hierzs.data.correspondence import read_correspondence
from hf_hierzs.files import read_table, write_table


@pytest.fixture(scope="module")
def fitted(classifier, rows):
    return fit(classifier, rows)


def first(table):
    return dict(read_correspondence(table))


def test_a_taxonomy_matches_itself(shops, tiny_embedding):
    table = crosswalk(shops, shops, top_k=3, model=tiny_embedding)
    assert list(table.columns) == ["source_id", "target_id", "rank", "score", "source_path", "target_path"]
    assert table["rank"].tolist() == [1, 2, 3] * len(shops)
    assert (np.diff(table["score"].to_numpy().reshape(-1, 3)) <= 0).all()
    assert first(table) == {label: label for label in shops}
    assert first(crosswalk(["FOOD"], shops, model=tiny_embedding)) == {"FOOD": "Food"}


def test_a_description_speaks_for_a_leaf_and_children_for_their_parent(fitted):
    source = [
        {"id": "1", "name": "good", "parents": []},
        {"id": "11", "name": "bread cake", "parents": ["1"]},
        {"id": "12", "name": "the", "parents": ["1"], "description": "fish rice"},
    ]
    assert first(crosswalk(source, fitted)) == {"1": "Food", "11": "Bakeries", "12": "Sushi"}
    assert set(first(crosswalk(source, fitted, depth=1)).values()) == {"Food"}


def test_a_target_precision_is_no_cause_for_a_warning(fitted, shops, tmp_path, recwarn, capsys):
    certified = fitted.with_settings(target_precision=0.9)
    certified.save_pretrained(tmp_path / "model")
    shops.save(tmp_path / "shops.json")
    crosswalk(shops, certified, depth=1)
    files = [str(tmp_path / name) for name in ("shops.json", "sheet.csv", "model")]
    assert main(["crosswalk", files[0], files[0], "--output", files[1], "--model", files[2], "--depth", "1"]) == 0
    assert "target precision" not in capsys.readouterr().err + str([warning.message for warning in recwarn])


def test_rows_outweigh_a_misleading_name_and_a_label_without_rows_goes_by_its_own(fitted, rows):
    filed = {"title": [text for text, label in rows if label == "Sushi"], "shelf": ["painting history"] * 15}
    source = ["painting history", "bread cake"]
    assert first(crosswalk(source, fitted))["painting history"] == "Museums"
    table = crosswalk(source, fitted, texts=filed, source_column="shelf")
    assert first(table) == {"painting history": "Sushi", "bread cake": "Bakeries"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"top_k": 0}, "top_k must be a whole number"),
        ({"source_column": "shelf"}, "Give texts too"),
        ({"texts": [("wine", "Cellar")]}, "'Cellar' is not in the taxonomy"),
    ],
)
def test_bad_input_is_refused_before_a_model_is_loaded(arguments, message):
    with pytest.raises(ValueError, match=message):
        crosswalk(["Shelf"], ["Aisle"], model="no/such-model", **arguments)


def test_the_corrected_sheet_carries_a_fitted_model_to_a_new_taxonomy(fitted, shops, rows, model_flags, tmp_path):
    new = Taxonomy.flat(["Books", "A", "B", "C"])
    shops.save(tmp_path / "old.json")
    new.save(tmp_path / "new.json")
    files = [str(tmp_path / name) for name in ("old.json", "new.json", "sheet.xlsx")]
    assert main(["crosswalk", *files[:2], "--output", files[2], *model_flags]) == 0
    table = read_table(files[2])
    kept = {("Sushi", "A"), ("Museums", "B"), ("Bakeries", "C")}
    lines = [line | {"keep": "x" if (line["source_id"], line["target_id"]) in kept else None} for line in table]
    write_table(tmp_path / "checked.csv", table.columns, lines)
    results = fitted([text for text, _ in rows[:4]], new, rename=tmp_path / "checked.csv")
    assert [result["labels"] for result in results] == [["C"], ["B"], ["A"], ["Books"]]
