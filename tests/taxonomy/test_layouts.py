"""One small tree, written in every layout and in the ways that other publishers write each."""

import gzip
import json
import re

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from hf_hierzs.taxonomy import Taxonomy

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

NAMES = ["Billing", "Refund", "Café", "Shipping", "Late", "Very late"]
PATHS = ["Billing", "Billing > Refund", "Billing > Café", "Shipping", "Shipping > Late", "Shipping > Late > Very late"]
NUMBERS = ["1", "2", "3", "4", "5", "6"]
DOTTED = ["01", "01.1", "01.2", "02", "02.1", "02.1.1"]
PARENT_ROWS = "1,,Billing\n2,1,Refund\n3,1,Café\n4,,Shipping\n5,4,Late\n6,5,Very late\n"
LEVEL_ROWS = "Billing,Refund,\nBilling,Café,\nShipping,Late,Very late\n"
EDGE_ROWS = "Billing,Refund\nBilling,Café\nShipping,Late\nLate,Very late\n"
PARENTS = [None, 0, 0, None, 3, 4]


def pairs(template, ids, texts=NAMES):
    return "".join(template.format(*pair) + "\n" for pair in zip(ids, texts, strict=True))


def records(id_key, name_key, parent_key, as_list):
    above = [None if parent is None else NUMBERS[parent] for parent in PARENTS]
    return [
        {id_key: i, name_key: name, parent_key: ([parent] if parent else []) if as_list else parent}
        for i, name, parent in zip(NUMBERS, NAMES, above, strict=True)
    ]


def nested(name_key, children_key, ids=False, parent=None):
    return [
        {name_key: NAMES[i], children_key: nested(name_key, children_key, ids, i)} | ({"id": i + 1} if ids else {})
        for i in range(6)
        if PARENTS[i] == parent
    ]


def codes(*values):
    return "Code,Title\n" + pairs("{},{}", values), list(values)


PLAIN = {"Billing": ["Refund", "Café"], "Shipping": {"Late": ["Very late"]}}
CASES = {
    "paths.txt": ("\n".join(PATHS), PATHS),
    "leaves-only.txt": ("# v2\nBilling>Refund\nBilling>Café\n\nShipping > Late > Very late\n", PATHS),
    "rooted.txt": ("\n".join(f"ROOT > {path}" for path in PATHS), PATHS),
    "slashes.txt": ("\n".join("/" + path.replace(" > ", "/") for path in PATHS), PATHS),
    "one-column.csv": ("Category\n" + "\n".join(f'"{path}"' for path in PATHS), PATHS),
    "dash-ids.txt": ("# Version: 1\n" + pairs("{} - {}", NUMBERS, PATHS), NUMBERS),
    "colon-ids.txt": (pairs("{}: {}", "abcdef", PATHS), list("abcdef")),
    "shop-ids.txt": (pairs("gid://shop/{}   : {}", NUMBERS, PATHS), [f"gid://shop/{i}" for i in NUMBERS]),
    "tab-ids.txt": (pairs("{}\t{}", NUMBERS, PATHS), NUMBERS),
    "path-column.csv": ("Full path,ID\n" + pairs("{1},{0}", NUMBERS, PATHS), NUMBERS),
    "indented.txt": ("Billing\n  Refund\n  Café\nShipping\n  Late\n    Very late\n", PATHS),
    "tabs.txt": ("Billing\n\tRefund\n\tCafé\nShipping\n\tLate\n\t\tVery late\n", PATHS),
    "colons.txt": ("Billing:\n  Refund\n  Café\nShipping:\n  Late:\n    Very late\n", PATHS),
    "bullets.md": ("# Topics\n\n- Billing\n  * Refund\n  * Café\n- Shipping\n  - Late\n    - Very late\n", PATHS),
    "bullets.yaml": ("- Billing\n  - Refund\n  - Café\n- Shipping\n  - Late\n    - Very late\n", PATHS),
    "margin.txt": ("Billing\n• Refund\n• Café\nShipping\n• Late\n  ◦ Very late\n", PATHS),
    "headings.md": ("# Topics\n## Billing\n- Refund\n- Café\n## Shipping\n### Late\n- Very late\n", PATHS),
    "lettered.txt": ("1. Billing\n   a. Refund\n   b. Café\n2. Shipping\n   a. Late\n      i. Very late\n", PATHS),
    "drawn.txt": ("Billing\n├── Refund\n└── Café\nShipping\n└── Late\n    └── Very late\n", PATHS),
    "numbered.txt": (pairs("{} {}", DOTTED), DOTTED),
    "plain.json": (json.dumps(PLAIN), PATHS),
    "rooted.json": (json.dumps({"root": PLAIN}), PATHS),
    "wrapped.json": (json.dumps({"version": 3, "taxonomy": PLAIN}), PATHS),
    "list.json": (json.dumps(PATHS), PATHS),
    "id-to-path.json": (json.dumps(dict(zip(NUMBERS, PATHS, strict=True))), NUMBERS),
    "children.json": (json.dumps(nested("name", "children")), PATHS),
    "children-ids.json": (json.dumps({"name": "Root", "children": nested("name", "children", ids=True)}), NUMBERS),
    "other-keys.json": (json.dumps({"categories": nested("title", "zweige", ids=True)}), NUMBERS),
    "unknown-nested.json": (json.dumps(nested("nimi", "lapset")), PATHS),
    "envelope.json": (
        json.dumps({"meta": {"code": 200}, "response": {"categories": nested("name", "categories")}}),
        PATHS,
    ),
    "path-lists.json": (json.dumps([{"path": path.split(" > ")} for path in PATHS]), PATHS),
    "details.json": (
        '{"Billing": {"description": "Bills", "Refund": [], "Café": {}}, "Shipping": {"Late": ["Very late"]}}',
        PATHS,
    ),
    "child-ids.json": (
        json.dumps(
            [
                {"id": i + 1, "name": NAMES[i], "child_ids": [c + 1 for c in range(6) if PARENTS[c] == i]}
                for i in range(6)
            ]
        ),
        NUMBERS,
    ),
    "table.md": (
        "| id | parent | name |\n|--|--|--|\n"
        + "".join(f"|{row}|\n" for row in PARENT_ROWS.replace(",", "|").splitlines()),
        NUMBERS,
    ),
    "stepped.csv": (
        "Iso,Keski,Pieni,Title\n1,,,Billing\n,2,,Refund\n,3,,Café\n4,,,Shipping\n,5,,Late\n,,6,Very late\n",
        NUMBERS,
    ),
    "source-target.csv": ("source,target\n" + EDGE_ROWS, NAMES),
    "broader.csv": ("broader,narrower\n" + EDGE_ROWS, NAMES),
    "tagged.txt": (
        "".join("parent: {}   child: {}\n".format(*row.split(",")) for row in EDGE_ROWS.splitlines()),
        NAMES,
    ),
    "records.json": (json.dumps(records("id", "name", "parents", True)), NUMBERS),
    "slugs.json": (json.dumps({"data": records("slug", "displayName", "parentSlug", False)}), NUMBERS),
    "unknown-keys.json": (json.dumps(records("tunnus", "nimi", "ylempi", True)), NUMBERS),
    "records.jsonl": ("\n".join(map(json.dumps, records("key", "label", "broader", True))), NUMBERS),
    "keyed.json": (json.dumps({r.pop("id"): r for r in records("id", "name", "parent", False)}), NUMBERS),
    "nodes.json": (
        '{"node": "root", "children": ["Billing", "Shipping"]}\n{"node": "Billing", "children": ["Refund", "Café"]}\n'
        '{"node": "Shipping", "children": ["Late"]}\n{"node": "Late", "children": ["Very late"]}\n',
        NAMES,
    ),
    "adjacency.json": (
        '{"root": ["Billing", "Shipping"], "Billing": ["Refund", "Café"], "Shipping": ["Late"], "Late": ["Very late"]}',
        NAMES,
    ),
    "plain.yaml": ("Billing: [Refund, Café]\nShipping:\n  - Late:\n      - Very late\n", PATHS),
    "yaml.txt": ("---\nBilling:\n  Refund:\n  Café: ~\nShipping:\n  Late:\n  - Very late\n", PATHS),
    "children.yml": (
        "- name: Billing\n  children: [Refund, Café]\n- name: Shipping\n  children:\n  - name: Late\n"
        "    children: [Very late]\n",
        PATHS,
    ),
    "parents.csv": ("id,parent,name\n" + PARENT_ROWS, NUMBERS),
    "titled.tsv": ("Our labels\n\nUnique ID\tParent ID\tName\n" + PARENT_ROWS.replace(",", "\t"), NUMBERS),
    "german.csv": ("Nr;Übergeordnete Nr;Bezeichnung\n" + PARENT_ROWS.replace(",", ";"), NUMBERS),
    "finnish.csv": ("Tunnus,Ylempi,Nimi\n" + PARENT_ROWS, NUMBERS),
    "headless.csv": (PARENT_ROWS, NUMBERS),
    "database.txt": (
        "category_id|parent_id|category_name\n" + PARENT_ROWS.replace(",,", ",0,").replace(",", "|"),
        NUMBERS,
    ),
    "pandas.csv": ("id,parent,name\n" + PARENT_ROWS.replace(",1,", ",1.0,"), NUMBERS),
    "by-name.csv": (
        "Category,Parent category\nBilling,\nRefund,Billing\nCafé,Billing\nShipping,\nLate,Shipping\nVery late,Late",
        NAMES,
    ),
    "levels.csv": ("Level 1,Level 2,Level 3\n" + LEVEL_ROWS, PATHS),
    "any-word.csv": ("Taso 1,Taso 2,Taso 3\n" + LEVEL_ROWS, PATHS),
    "reversed.csv": ("L3,L2,L1\n,Refund,Billing\n,Café,Billing\nVery late,Late,Shipping\n", PATHS),
    "subs.csv": ("Category,Subcategory,Sub-subcategory\n" + LEVEL_ROWS, PATHS),
    "ordinals.csv": ("Top level,Second level,Third level\n" + LEVEL_ROWS, PATHS),
    "underlined.txt": ("Topics\n======\n\nBilling\n- Refund\n- Café\nShipping\n- Late\n  - Very late\n", PATHS),
    "ranks.csv": ("Department,Shelf,Product type\n" + LEVEL_ROWS, PATHS),
    "merged-cells.csv": ("Tier 1,Tier 2,Tier 3\nBilling,Refund\n,Café\nShipping\n,Late\n,,Very late\n", PATHS),
    "bare-levels.csv": (LEVEL_ROWS, PATHS),
    "bare-levels-ids.csv": (pairs("{},{}", NUMBERS, [path.replace(" > ", ",") for path in PATHS]), NUMBERS),
    "level-pairs.csv": (
        "Segment,Segment Name,Family,Family Name,Class,Class Name\n1,Billing,2,Refund\n1,Billing,3,Café\n"
        "4,Shipping,5,Late,6,Very late\n",
        NUMBERS,
    ),
    "level-codes.csv": (
        "Level1/Code,Level2/Code,Level3/Code,Retired,Name (de),Name (en)\n1,,,,Rechnung,Billing\n,2,,,,Refund\n"
        ",9,,2020-01-01,,Gone\n,,3,,,Café\n4,,,,,Shipping\n,5,,,,Late\n,,6,,,Very late\n",
        NUMBERS,
    ),
    "depths.csv": ("Level,Name\n" + pairs("{},{}", [1, 2, 2, 1, 2, 3]), PATHS),
    "indented.csv": (
        "ID,Name\n" + pairs("{},{}", NUMBERS, ["Billing", "  Refund", "  Café", "Shipping", "  Late", "    Very late"]),
        NUMBERS,
    ),
    "dotted.csv": codes(*DOTTED),
    "sections.csv": codes("1", "1.1", "1.10", "2", "2.1", "2.1.1"),
    "ranges.csv": codes("31-33", "311", "332", "42", "423", "4231"),
    "zeros.csv": codes("1000", "1100", "1200", "2000", "2100", "2110"),
    "letters.csv": codes("A", "01", "02", "B", "05", "051"),
    "nace.csv": codes("01", "01.1", "01.2", "02", "02.1", "02.11"),
    "described-codes.csv": ("Koodi,Description_FR,Description_EN\n" + pairs("{0},Le {1},{1}", DOTTED), DOTTED),
    "unknown-codes.csv": ("Koodi,Nimike\n" + pairs("{},{}", DOTTED), DOTTED),
    "edges.txt": (EDGE_ROWS.replace(",", "\t"), NAMES),
    "edges.csv": ("parent,child\n" + EDGE_ROWS, NAMES),
    "child-first.csv": ("Child,Parent\nRefund,Billing\nCafé,Billing\nLate,Shipping\nVery late,Late\n", NAMES),
    "tree.taxonomy": ("Root\tBilling\tShipping\nBilling\tRefund\tCafé\nShipping\tLate\nLate\tVery late\n", NAMES),
}


def paths_by_id(taxonomy):
    return {label: taxonomy.path(label) for label in taxonomy}


@pytest.mark.parametrize("name", CASES)
def test_each_layout_gives_the_same_tree(read, name):
    text, ids = CASES[name]
    assert paths_by_id(read(text, name)) == dict(zip(ids, PATHS, strict=True))


@pytest.mark.parametrize("name", CASES)
def test_a_windows_copy_reads_the_same(read, name):
    text, _ = CASES[name]
    saved = (text + "\n\n").replace("\n", "\r\n").encode("utf-16")
    assert read(gzip.compress(saved), name.upper() + ".gz") == read(text, name)


@pytest.mark.parametrize("name", ["parents.csv", "levels.csv", "dotted.csv", "merged-cells.csv", "indented.csv"])
def test_a_sheet_with_a_title_and_a_margin_reads_like_its_csv(read, tmp_path, name):
    book = openpyxl.Workbook()
    for row in [["Labels, as of May"], [], *(line.split(",") for line in CASES[name][0].splitlines())]:
        book.active.append([None, *(int(cell) if cell in NUMBERS else cell or None for cell in row)])
    book.save(tmp_path / "labels.xlsx")
    assert Taxonomy.load(tmp_path / "labels.xlsx") == read(CASES[name][0], name)


def test_parquet_records_are_read(tmp_path):
    pyarrow.parquet.write_table(
        pyarrow.Table.from_pylist(records("id", "name", "parents", True)), tmp_path / "t.parquet"
    )
    assert paths_by_id(Taxonomy.load(tmp_path / "t.parquet")) == dict(zip(NUMBERS, PATHS, strict=True))


ODD = ["Food, Beverages & Tobacco", "HIV/AIDS", "Node.js", "NA", "null", "007", "No", "Age >65", "{x}"]


@pytest.mark.parametrize(
    ("name", "head", "row"),
    [
        ("paths.txt", "", "Top > {}"),
        ("paths.csv", "", "Top > {}"),
        ("outline.txt", "Top\n", "  {}"),
        ("edges.tsv", "", "Top\t{}"),
        ("levels.csv", "Level 1,Level 2\n", 'Top,"{}"'),
        ("parents.csv", "name,parent\nTop,\n", '"{}",Top'),
        ("nested.yaml", "Top:\n", "  - {}"),
        ("flat.txt", "Top\n", "{}"),
    ],
)
def test_names_stay_as_typed(read, name, head, row):
    assert read(head + "\n".join(row.format(odd) for odd in ODD), name).names == ("Top", *ODD)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", "id,name,definition,synonyms\nr,Refund,Money that is paid back,repayment; chargeback\n"),
        ("t.csv", "Level 1,Description,Keywords\nRefund,Money that is paid back,repayment|chargeback\n"),
        ("t.csv", 'name,scope note,altLabels\nRefund,Money that is paid back,"repayment\nchargeback"\n'),
        ("t.yaml", "Refund:\n  description: Money that is\n    paid back\n  synonyms: [repayment, chargeback]\n"),
        (
            "t.json",
            '{"name": "Refund", "desc": "Money that is paid back", "aliases": ["repayment", "chargeback"], '
            '"children": [{"name": "Late"}]}',
        ),
    ],
)
def test_descriptions_and_synonyms_are_kept(read, name, text):
    label = read(text, name)["Refund"]
    assert (label.description, label.synonyms) == ("Money that is paid back", ("repayment", "chargeback"))


def test_names_come_in_the_language_asked_for_else_in_the_first_english(read):
    text = "code,Name (de),Name (en-GB),Name (en-US),Name (fr)\nA,Farbe,colour,color,couleur\nB,,grey,gray,gris\n"
    assert read(text, "t.csv").names == ("colour", "grey")
    assert read(text, "t.csv", language="en_US").names == ("color", "gray")
    assert read(text, "t.csv", language="German").names == ("Farbe", "grey")
    with pytest.raises(ValueError, match=r"no names in the language 'ja'.*de, en-gb, en-us, fr"):
        read(text, "t.csv", language="ja")


@pytest.mark.parametrize("rows", ["c,a|b,C\n", 'c,"a, b",C\n', "c,a,C\nc,b,C\n", "c,\"['a', 'b']\",C\n"])
def test_a_label_can_have_two_parents(read, rows):
    assert read("id,parent,name\na,,A\nb,,B\n" + rows, "t.csv")["c"].parents == ("a", "b")


def test_a_child_of_the_root_and_of_a_label_is_on_top_too(read):
    taxonomy = read("Root\tFood\tWine\nFood\tWine\tBread\n")
    assert taxonomy["Wine"].also_top
    assert taxonomy.levels.tolist() == [1, 1, 2]


def test_a_root_beside_other_top_labels_is_a_label(read):
    assert read("Root > Carrot\nLeaf > Kale\n").ids == ("Root", "Root > Carrot", "Leaf", "Leaf > Kale")


@pytest.mark.parametrize("ids", [range(1, 25), range(100, 124), [f"C{i}" for i in range(1, 25)]])
def test_ids_that_only_count_rows_are_not_codes(read, ids):
    taxonomy = read("code,name\n" + pairs("{},Topic {}", ids, "abcdefghijklmnopqrstuvwx"), "t.csv")
    assert (len(taxonomy), taxonomy.depth) == (24, 1)


def test_the_parent_column_wins_over_the_levels_unless_it_is_unusable(read):
    text = "ID,Parent,Name,Tier 1,Tier 2\n1,1,A,A\n2,,B,B\n3,2,C,A,C\n4,99,D,B,D\n"
    with pytest.warns(UserWarning) as caught:
        taxonomy = read(text, "t.csv")
    assert [label.parents for label in taxonomy.labels] == [(), (), ("2",), ("2",)]
    assert "t.csv, line 4: The parent column and the level columns disagree for '3'" in str(caught[0].message)
    assert "t.csv, line 2: The parent of '1', '4'" in str(caught[1].message)


@pytest.mark.parametrize(
    ("text", "message", "size"),
    [
        ("Food > Wine\nArts > Wine\n", "Names repeat.*'Wine'", 4),
        ("name,parent\nA,\nB,\nOther,A\nOther,B\n", "one label with several parents: 'Other'", 3),
        ("Billing\n Refund\nPost\n", "line 2: Read 'Refund' as a top label", 3),
        ('{"name": "A", "topics": ["x"], "children": [{"name": "B"}]}', "Keys of 'A' not read: 'topics'", 2),
        ("Root\tC1\tC2\nC1\tC11\n", "Names are codes for 3 of 3", 3),
        ("Billing > Refund\nbilling > VAT\nBilling > Fees\n", "another spelling.*'billing'", 4),
        ("Billing\tRefund\nbilling\tVAT\nBilling\tFees\n", "another spelling.*'billing'", 4),
        ("Osasto;Aihe\nA;w\nA;x\nB;y\nB;z\n", "line 1: Read 'Osasto', 'Aihe' as a header", 6),
        ("Humor;Jokes\nA;w\nA;x\n", "line 1: Read 'Humor', 'Jokes' as labels", 5),
        ('{"Food": ["Wine"], "Wine": ["Red"]}', "both a top label and a separate child: 'Wine'", 4),
        ("id,name,hylly\n1,Milk,Dairy\n2,Brie,Dairy\n", "flat list, without the columns 'hylly'", 2),
    ],
)
def test_a_doubtful_reading_comes_with_a_warning(read, text, message, size):
    with pytest.warns(UserWarning) as caught:
        assert len(read(text)) == size
    assert re.search(message, str(caught[0].message))


def test_catch_alls_in_two_branches_are_two_labels(read):
    assert read("Billing > Other\nShipping > Other\n").matches("Other") == ["Billing > Other", "Shipping > Other"]


def test_an_outline_may_describe_its_labels(read):
    taxonomy = read("- Billing\n  - **Refund:** the customer wants money back\n")
    assert taxonomy["Billing > Refund"].description == "the customer wants money back"


def test_labels_may_be_called_like_the_headers(read):
    assert read("ID,Name,Parent\n1,Name,\n2,Parent,1\n3,ID,1\n", "t.csv").names == ("Name", "Parent", "ID")


def test_one_edge_among_many_lone_names_is_an_edge(read):
    assert read("Humor\nPoetry\nFood\tWine\nArt\nMusic\n")["Wine"].parents == ("Food",)
