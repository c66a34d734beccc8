import json
from itertools import pairwise

import pytest

from hf_hierzs.taxonomy import Taxonomy
from hf_hierzs.taxonomy.readers import entries


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.tsv", "A\tB\nB\tC\nC\tA\n", r"line 3: .*cycle: A > B > C > A"),
        ("t.csv", "id,parent,name\n1,,A\n2,3,B\n3,2,C\n", r"line 4: .*cycle: 2 > 3 > 2"),
        ("t.csv", "id,parent,name\n1,,A\n\n2,7,B\n", r"line 4: The label '2' has the parent '7', which is not"),
        ("t.csv", "id,parent,name\n1,,A\n2,0,B\n", r"line 3: The label '2' has the parent '0'"),
        ("t.csv", "name,parent\nA,\nB,Aa\n", r"line 3: The label 'B' has the parent 'Aa'"),
        ("t.csv", "id,parent,name\n1,,A\n1,,B\n", r"line 3: The id '1' has two names, 'A' \(line 2\) and 'B'"),
        ("t.csv", "id,parent,name\n1,,A\n2,1,\n", r"line 3: The label '2' has no name"),
        (
            "t.csv",
            "id,parent,name\n1,,A\n2,1,Food, drink\n3,1,C\n",
            r"line 3: .*'drink' has more cells than the header",
        ),
        ("t.csv", "code,name\n01,A\n01.1,B\n02.1,C\n", r"line 4: The code '02.1' \(C\) has no parent"),
        ("t.csv", "code,name\n11,A\n111,B\n112,B2\n113,B3\n221,C\n", r"line 6: The code '221' \(C\) has no parent"),
        ("t.csv", "L1,L2,L3\nA,B,\nA,,C\n", r"line 3: The label 'C' has no parent at level 2"),
        ("t.csv", "Level,Name\n1,A\n1,B\n2,C\n2,D\n", r"sorted by level"),
        ("t.txt", "1 - A\n2 - A > B\n2 - A > C\n", r"line 3: The id '2' has two names"),
        ("t.txt", "1 - A\n2 - A > B\nA > C\n", r"line 3: 'A > C' has no id"),
        ("t.txt", "A > B\nA >  > C\n", r"line 2: .*empty step"),
        ("t.txt", "A\n    B\n  C\n", r"line 3: The indentation of 'C'"),
        (
            "t.json",
            '[\n{"id": "a", "name": "A"},\n{"id": "b", "name": "B", "parents": ["x"]}\n]',
            r"line 3: .*'b'.*'x'",
        ),
        ("t.json", '{"A": ["x"],\n "B": ["y"],,}', r"line 2: This is not valid JSON"),
        ("t.json", '{"A": ["x"], "A": ["y"]}', r"line 1: 'A' is a key twice"),
        ("t.json", '{"Billing": "Refund"}', r"'Refund' under 'Billing' could be read two ways"),
        ("t.yaml", "A:\n  - x\nB:\n  y\n  z\n", r"line 4: YAML joins these lines"),
        ("t.yaml", "A:\n  - x\n B: [\n", r"line 3: This is not valid YAML"),
        ("t.yaml", "A: !!python/name:os.getcwd ''\n", r"line 1: The YAML tag"),
        ("t.yaml", "A: &a\n  B: *a\n", r"line 2: The alias \*a"),
        ("t.obo", "[Term]\nid: X:1\nname: a\n\n[Term]\nid: X:2\nis_a: X:9\n", r"line 5: .*'X:2'.*'X:9'"),
    ],
)
def test_a_refusal_names_the_file_the_line_and_the_label(read, name, text, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        read(text, name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.txt", ""),
        ("t.txt", "# nothing\n"),
        ("t.json", "[]"),
        ("t.json", "{}"),
        ("t.json", ""),
        ("t.yaml", ""),
        ("t.csv", "id,parent,name\n"),
    ],
)
def test_an_empty_taxonomy_is_refused(read, name, text):
    with pytest.raises(ValueError, match=f"{name}: The taxonomy is empty"):
        read(text, name)


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("A\tb\tc\nD\te\tf\n", {"levels": (6, 3), "edges": (6, 2)}),
        ("A\tOther\nA\tx\nB\tOther\n", {"levels": (5, 2), "edges": (4, 2)}),
        ("x\tA\ny\tA\n", {"edges": (3, 2), "child-parent": (3, 2)}),
        ("id,name\n1,A\n2,B\n12,C\n25,D\n", {"codes": (4, 2), "flat": (4, 1)}),
    ],
)
def test_a_file_that_reads_two_ways_needs_its_layout_stated(read, text, sizes):
    with pytest.raises(ValueError, match=r"line \d: This could be read two ways") as refusal:
        read(text)
    for layout, size in sizes.items():
        assert f"layout {layout!r}" in str(refusal.value)
        taxonomy = read(text, layout=layout)
        assert (len(taxonomy), taxonomy.depth) == size


def test_a_wrong_option_or_path_is_explained(read):
    with pytest.raises(ValueError, match=r"no layout 'tree'.*outline"):
        read("A\n", layout="tree")
    with pytest.raises(ValueError, match="'id', 'name' do not fit the layout 'levels'"):
        read("id,name\n1,A\n", layout="levels")
    with pytest.raises(FileNotFoundError, match="put them in a list"):
        Taxonomy.load("Billing > Refund")


def chains(depth):
    names = [f"step {chr(97 + i % 26) * (1 + i // 26)}" for i in range(depth)]
    return {
        "t.txt": " > ".join(names),
        "t.tsv": "\n".join(f"{a}\t{b}" for a, b in pairwise(names)),
        "t.md": "\n".join(" " * i + f"- {name}" for i, name in enumerate(names)),
        "t.json": "".join(f'{{"name": "{name}", "children": [' for name in names) + "]}" * depth,
        "t.yaml": "".join(f"{{{name}: " for name in names) + "}" * depth,
    }


@pytest.mark.parametrize("name", chains(1))
def test_depth_is_limited_to_64(read, name):
    assert read(chains(64)[name], name).depth == 64
    for depth in (65, 1500):
        with pytest.raises(ValueError, match=f"{name}.*64"):
            read(chains(depth)[name], name)


@pytest.mark.parametrize("text", ["\n".join("abcdefg"), "a\tb\tc\td\nb\te\tf\tg", json.dumps({"a": list("bcdefg")})])
def test_the_number_of_labels_is_limited(read, monkeypatch, text):
    monkeypatch.setattr(entries, "MAX_LABELS", 5)
    with pytest.raises(ValueError, match="more than 5 labels"):
        read(text)


def test_yaml_aliases_work_but_cannot_multiply_without_end(read):
    assert read("A: &same [Other]\nB: *same\n", "t.yaml").ids == ("A", "A > Other", "B", "B > Other")
    levels = [f"k{i}: &k{i} [{', '.join([f'*k{i - 1}'] * 9)}]" for i in range(1, 12)]
    with pytest.raises(ValueError, match="aliases expand to more than 1,000,000"):
        read("\n".join(["k0: &k0 [x]", *levels]), "t.yaml")
