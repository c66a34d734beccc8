import json

import pandas as pd
import pytest

from hf_hierzs import Taxonomy
from hf_hierzs.data.correspondence import read_correspondence
from hf_hierzs.data.examples import read_examples

PAIRS = (("11", "15"), ("12", "15"), ("21", "23"), ("21", "24"))
NEW = Taxonomy.from_records(
    {"id": code, "name": f"Group {code}", "parents": [code[0]] if code[1:] else []}
    for code in ["1", "15", "16", "2", "23", "24"]
)


@pytest.mark.parametrize(
    "content",
    [
        "11,15\n12,15\n21,23\n21,24\n",
        "new,old\n15,11\n15,12\n23; 24,21\n",
        "Concordance\n\n2022 Code,2022 Title,2017 Code,2017 Title\n15,Cooks,11,Chefs\n,,12,Cooks\n"
        "23,Vans,ex 21,Drivers\n24,Taxis,21*,Drivers\n16,Pilots,New,\n",
        "Rev3code,partial3,Rev4code,partial4,Detail\n11,0,15,1,\n12,0,15,1,\n21,1,23,0,vans\n21,1,24,0,\n31,0,,,gone\n",
        "source_id,target_id,rank,score\n11,16,2,.1\n11,15,1,.9\n12,15,2,.4\n12,16,3,.1\n21,23,1,.5\n21,24,,\n31,,1,\n",
        "source_id,target_id,rank,keep\n11,16,1,\n11,15,2,x\n12,16,1,no\n12,15,2,\n21,23,1,x\n21,24,3,yes\n",
    ],
)
def test_tables_with_merges_and_splits(tmp_path, content):
    (tmp_path / "table.csv").write_text(content)
    assert read_correspondence(tmp_path / "table.csv") == PAIRS


def test_dicts_pairs_and_frames(tmp_path):
    renames = {"11": "15", "12": 15, "21": ["23", "24"]}
    (tmp_path / "a.json").write_text(json.dumps(renames))
    for source in (renames, tmp_path / "a.json", PAIRS, pd.DataFrame(PAIRS, columns=["from", "to"])):
        assert read_correspondence(source) == PAIRS


def test_names_need_no_header(tmp_path):
    (tmp_path / "a.csv").write_text("Change of address,New address\nBill,Invoice\n")
    assert read_correspondence(tmp_path / "a.csv") == (("Change of address", "New address"), ("Bill", "Invoice"))


def test_the_new_taxonomy_shows_which_column_is_which(tmp_path):
    (tmp_path / "a.csv").write_text("ISCO-08,ISCO-88\n15,11\n15,12\n23,21\n24,21\n")
    assert read_correspondence(tmp_path / "a.csv", new=NEW) == PAIRS
    (tmp_path / "b.csv").write_text("First,Second,Third\n15,11,41\n15,12,42\n")
    with pytest.raises(ValueError, match="Name those two 'old' and 'new'"):
        read_correspondence(tmp_path / "b.csv", new=NEW)


def test_old_gold_labels_follow_where_they_can():
    rows = [("chef", "11"), ("van man", ["2", "21"]), ("pilot", ["2", "16"]), ("cook", "15")]
    with pytest.warns(UserWarning, match="'21' was split into '23', '24'"):
        examples = read_examples(rows, NEW, rename=(*PAIRS, ("16", "15"), ("15", "16")))
    assert examples.labels == [["1", "15"], ["1", "15"], ["1", "16"]]
    assert examples.skipped == (1,)


def test_todays_gold_labels_stay():
    with pytest.warns(UserWarning, match="`rename` moves some, such as '16'"):
        assert read_examples([("pilot", "16")], NEW, rename=(("16", "15"),)).labels == [["1", "16"]]
