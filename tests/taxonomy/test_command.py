import json

import pytest

from hf_hierzs.cli.main import main
from hf_hierzs.taxonomy import Taxonomy
from hf_hierzs.taxonomy.drawing import draw
from hf_hierzs.taxonomy.review import review

TABLE = "id,parent,name\n1,,Billing\n2,1,Refund\n3,1,Refunds\n4,1,Other\n5,,Post\n6,5|1,X17\n7,6,Late\n"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "labels.csv").write_text(TABLE)
    return str(tmp_path / "labels.csv")


def test_the_tree_is_drawn_with_its_findings(file, capsys):
    assert main(["taxonomy", file]) == 0
    tree, summary = capsys.readouterr().out.split("\n\n")
    assert tree.splitlines() == [
        "Billing [1]",
        "├── Refund [2]",
        "├── Refunds [3]",
        "├── Other [4]",
        "└── X17 [6]",
        "    └── Late [7]",
        "Post [5]",
        "└── X17 [6] (children shown above)",
    ]
    assert summary.startswith("7 labels, 2 on top, depth 3, 1 with several parents\n- Names are codes")
    assert summary.splitlines()[-3:] == [
        "Read as 'parents': 7 of 8 rows gave a label.",
        "Other rows: 1 header (line 1).",
        "Columns read: 'id' as id; 'parent' as parent; 'name' as name.",
    ]


def test_json_has_the_counts_and_the_labels_of_each_finding(file, capsys):
    assert main(["taxonomy", file, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert [report[key] for key in ("labels", "top_level", "depth", "multi_parent")] == [7, 2, 3, 1]
    found = {finding["kind"]: finding["labels"] for finding in report["findings"]}
    assert found == {"codes": ["6"], "twins": ["2", "3"], "catch-alls": ["4"]}
    assert (report["account"]["layout"], report["account"]["left_out"]) == ("parents", {"header": [1]})


def test_output_converts_but_never_replaces_the_input(file, tmp_path, capsys):
    output = str(tmp_path / "labels.json")
    assert main(["taxonomy", file, "--output", output]) == 0
    assert Taxonomy.load(output) == Taxonomy.load(file)
    assert main(["taxonomy", output, "--output", output]) == 2
    assert "input" in capsys.readouterr().err


@pytest.mark.filterwarnings("default::UserWarning")
def test_warnings_and_refusals_are_one_line_on_stderr(tmp_path, capsys):
    file = tmp_path / "edges.txt"
    file.write_text("Root\tC1\tC2\nC1\tC11\n")
    assert main(["taxonomy", str(file), "--json"]) == 0
    out, err = capsys.readouterr()
    assert err.splitlines() == [f"warning: {note}" for note in json.loads(out)["warnings"]] != []
    file.write_text("A\tB\nB\tA\n")
    assert main(["taxonomy", str(file)]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert "edges.txt, line 2: The taxonomy has a cycle" in err


def test_a_sound_taxonomy_has_no_findings_and_can_be_drawn_in_part(shops):
    assert review(shops) == []
    assert list(draw(shops, depth=1)) == ["Food (+3)", "Arts (+2)", "Books"]
