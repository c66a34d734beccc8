"""The habits of publishers, databases, spreadsheets and word processors, each with the tree that it means."""

import json
import re

import openpyxl
import pytest
from openpyxl.styles import Alignment

from hf_hierzs.taxonomy import Taxonomy

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TREE = "Billing(Refund(Card) VAT) Post(Late)"
NAMES = ["Billing", "Refund", "Card", "VAT", "Post", "Late"]
PARENTS = [None, 1, 2, 1, None, 5]
COLUMNS = {"id": [1, 2, 3, 4, 5, 6], "name": NAMES, "parent": PARENTS}
ROWS = list(zip(*COLUMNS.values(), strict=True))
TABLE = "id,name,parent\n" + "".join(f"{i},{name},{parent or ''}\n" for i, name, parent in ROWS)
LEVELS = "Billing,Refund,Card{0}\nBilling,VAT,{1}{0}\nPost,Late,{1}{0}\n"


def shape(taxonomy, members=None):
    """Return the names, with each label's children in brackets."""
    return " ".join(
        taxonomy.names[i] + (f"({shape(taxonomy, taxonomy.children[i])})" if taxonomy.children[i] else "")
        for i in (taxonomy.top if members is None else members)
    )


def marked(marks, gap=" "):
    """Return the names a line each, after the `marks`, which are joined by "/"."""
    return "".join(f"{mark}{gap}{name}\n" for mark, name in zip(marks.split("/"), NAMES, strict=True))


@pytest.mark.parametrize("gap", [" ", "\t"])
@pytest.mark.parametrize(
    "marks",
    [
        "I./A./1./B./II./A.",
        "A./1./a./2./B./1.",
        "1./a./i./b./2./a.",
        "1./1)/(1)/2)/2./1)",
        "1./-/•/-/2./-",
        "•/◦/▪/◦/•/◦",
        "\uf0b7/o /\uf0a7/o /\uf0b7/o ",
        "-/\t-/\t\t-/\t-/-/\t-",
        "—/— —/— — —/— —/—/— —",
    ],
)
def test_a_new_style_of_marker_is_one_step_in(read, marks, gap):
    assert shape(read(marked(marks, gap))) == TREE


def test_the_letter_i_after_h_is_no_numeral(read):
    assert shape(read("1. Post\ng. Late\nh. Lost\ni. Torn\nj. Wet\n")) == "Post(Late Lost Torn Wet)"


@pytest.mark.parametrize(
    "codes",
    [
        "1.0/1.1/1.1.1/1.2/2.0/2.1",
        "100/110/111/120/200/210",
        "0300/0310/0311/0320/3000/3010",
        "A/01/011/02/B/05",
        "C/10/101/11/D/35",
    ],
)
def test_codes_nest_in_lines_as_in_a_table(read, codes):
    for name, text in {"t.csv": "Code,Title\n" + marked(codes, ","), "t.tsv": marked(codes, "\t")}.items():
        assert shape(read(text, name)) == TREE
    if not codes.startswith("03"):
        assert read(marked(codes)) == read(marked(codes, "\t"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("dashes.txt", marked("/-/--/-//-", "")),
        ("header.csv", "Category\n" + marked("/  /    /  //  ", "")),
        ("headings.md", "## Billing\n1. Refund\n   - Card\n2. VAT\n## Post\n1. Late\n"),
        ("plain.md", "## Billing\nRefund\n- Card\nVAT\n## Post\nLate\n"),
        ("links.md", re.sub(r"\w+", r"[\g<0>](#x)", marked("-/  -/    -/  -/-/  -"))),
        ("check-digit.csv", "Code,Name\n" + marked("0300000-1/0310000-2/0311000-5/0320000-3/3000000-9/3010000-0", ",")),
        ("groups.csv", "Code,Name\n" + marked("10-0000/10-1000/10-1010/10-2000/11-0000/11-1000", ",")),
        ("wildcards.csv", "Code,Name\n" + marked("00-XX/00Axx/00A05/00-01/01-XX/01Axx", ",")),
        ("formulas.csv", "Code,Name\n" + marked('="01"/="011"/="0111"/="012"/="02"/="021"', ",")),
        ("humps.csv", "SICCode,SICTitle\n" + marked("11/111/1111/112/21/211", ",")),
        ("ranks.csv", "Section,Division,Group,Title\n" + marked("A,,/A,01,/A,01,011/A,02,/B,,/B,05,", ",")),
        ("no-title.csv", "Major Group,Minor Group,Broad Job,\n" + marked("7,,/,3,/,,9/,4,/8,,/,1,", ",")),
        ("staircase.csv", marked("A/,01/,,011/,02/B/,06", ",")),
        ("own-parent.csv", "ID,ParentID,Level,Name\n" + marked("7,7,1/3,7,2/9,3,3/4,7,2/8,8,1/1,8,2", ",")),
        ("twice.csv", "Code,Name,Code,Name,Code,Name\n7,Billing,3,Refund,9,Card\n7,Billing,4,VAT\n8,Post,1,Late\n"),
        ("subs.csv", "Category,Subcategory,Subcategory\n" + LEVELS.format("", "")),
        ("nulls.csv", "L1,L2,L3\n" + LEVELS.format("", "NULL")),
        ("examples.csv", "Area,Topic,Issue,Example\n" + LEVELS.format(",a", "") + LEVELS.format(",b", "")),
        ("exclusions.csv", "Area,Topic,Issue,Excludes\n" + LEVELS.format(",Gifts", "")),
        ("cells.csv", 'Name,Children\nBilling,"Refund\nVAT"\nRefund,Card\nPost,Late\n'),
        ("slashes.csv", "id,name\n7,Billing / Refund / Card\n9,Billing / VAT\n12,Post / Late\n"),
        ("columns.json", json.dumps(COLUMNS)),
        ("pandas.json", json.dumps({key: dict(enumerate(cells)) for key, cells in COLUMNS.items()})),
        ("rows.json", json.dumps([list(COLUMNS), *ROWS])),
        ("false.json", json.dumps([{"id": i, "name": name, "parent_id": up or False} for i, name, up in ROWS])),
        ("to-parent.json", json.dumps({name: up and NAMES[up - 1] for _, name, up in ROWS})),
        ("oid.json", json.dumps([{"_id": {"$oid": i}, "name": n, "parent": up and {"$oid": up}} for i, n, up in ROWS])),
    ],
)
def test_each_habit_gives_the_same_tree(read, name, text):
    assert shape(read(text, name)) == TREE


def test_levels_may_run_from_right_to_left(read):
    text = "Detail,Subcategory,Category\nCard,Refund,Billing\nCash,Refund,Billing\n,Late,Post\n"
    assert shape(read(text, "t.csv")) == "Billing(Refund(Card Cash)) Post(Late)"


def test_a_second_column_of_names_is_no_level(read):
    assert shape(read("id,name,name\n1,Billing,Rechnung\n2,Post,Post\n", "t.csv")) == "Billing Post"


def test_rows_may_come_in_groups_and_point_to_their_children(read):
    rows = [
        {"id": i, "name": name, "parent_id": up, "children": [{"id": c, "name": n} for c, n, p in ROWS if p == i]}
        for i, name, up in ROWS
    ]
    groups = [{"name": part[0]["name"], "categories": part} for part in (rows[:4], rows[4:])]
    assert shape(read(json.dumps({"version": "1", "verticals": groups}), "t.json")) == TREE


def test_a_sheet_is_read_as_it_is_shown(tmp_path):
    def load(rows, **styles):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for style, values in styles.items():
            for (cell, *_), value in zip(book.active.iter_rows(min_row=2), values, strict=True):
                setattr(cell, style, value)
        book.save(tmp_path / "t.xlsx")
        return Taxonomy.load(tmp_path / "t.xlsx")

    indents = [Alignment(indent=steps) for steps in (0, 1, 2, 1, 0, 1)]
    assert shape(load([["Topic"], *([name] for name in NAMES)], alignment=indents)) == TREE
    rows = [["Code", "Title"], [1, "Billing"], [1.1, "Refund"], [1.1, "VAT"]]
    assert load(rows, number_format=["00", "00.0", "00.00"]).ids == ("01", "01.1", "01.10")


@pytest.mark.parametrize(
    ("header", "kept", "gone"),
    [
        ("retired", "FALSCH", "WAHR"),
        ("deleted_at", "0000-00-00 00:00:00", "2020-01-01"),
        ("withdrawn", "31.12.9999", "31.12.2020"),
        ("deleted", "\\N", "x"),
        ("active", "t", "f"),
    ],
)
def test_retired_rows_are_told_from_the_others(read, header, kept, gone):
    assert read(f"id,name,parent,{header}\n1,A,,{kept}\n2,B,1,{gone}\n", "t.csv").names == ("A",)


def test_prose_describes_the_label_above_it(read):
    taxonomy = read("# Topics\nThese are all that we use.\n## Post\nWhere it is and when\nit will come.\n- Late\n")
    assert shape(taxonomy) == "Post(Late)"
    assert taxonomy["Post"].description == "Where it is and when it will come."
    assert read("Topic,When to use\nPost,It has not come yet\n", "t.csv")["Post"].description == "It has not come yet"


def test_fillers_and_slashes_are_names_where_they_are_rare(read):
    assert shape(read("L1,L2\nSize,N/A\nSize,Big\n", "t.csv")) == "Size(N/A Big)"
    assert shape(read("HIV/AIDS\nHIV/AIDS\nFlu\n")) == "HIV/AIDS Flu"
    assert shape(read("Name\n  Change\nAddress\n")) == "Name(Change) Address"


@pytest.mark.parametrize(
    ("text", "message", "tree"),
    [
        (TABLE + "\nSource: our desk\nMay 2024\n", "line 9: Skipped the notes from 'Source: our desk'", TREE),
        ("Our list\nMay 2024\n\n" + marked("1/11/111/12/2/21", ","), "line 1: Skipped 'Our list', 'May 2024'", TREE),
        ("L1,L2\nA,b\nA,c\nTotal,\n", "line 4: Left out 'Total' as a total", "A(b c)"),
        ("L1,L2\nA,b\nA,c\n\nGifts,\n", "line 5: Read 'Gifts' as a label", "A(b c) Gifts"),
        ("Our list\n\n- A\n\n- B\n", "line 1: Read 'Our list' as a label", "Our list(A B)"),
        ("Our list\n\nA\n  b\n", "line 1: Read 'Our list' as a label", "Our list A(b)"),
        ("Category,Subcategory,Team\nA,b,Ops\nA,c,Ops\n", "Columns not read: 'Team'", "A(b c)"),
        ("Category,Subcategory,Detail\nA,b,x\na,b,y\n", "another spelling.*'a'", "A(b(x y))"),
        ("Code;Title\n1;A\n01. Feb;B\n", "line 3: Some ids are dates: '01. Feb'", "A B"),
        ("Post:Late\nPost:Lost\n", "flat list, with names such as 'Post:Late'", "Post:Late Post:Lost"),
    ],
)
def test_a_guess_comes_with_a_warning(read, text, message, tree):
    with pytest.warns(UserWarning, match=message):
        assert shape(read(text, "t.csv")) == tree


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Code,Title\n1,A\n1.1,B\n01.1.1,C\n", r"line 4: The code '01.1.1' \(C\) has no parent.*dropped zeros"),
        ("Code,Title\nA,Farms\n1,Crops\n11,Rice\nC,Works\n10,Food\n101,Meat\n", "'10' is in section 'C'"),
        ("id,name,parent,deleted\n1,A,,EPÄTOSI\n2,B,1,TOSI\n", "Every label is marked as retired"),
        ('[{"id": 1, "children": [{"id": 2, "name": "B"}]}]', "line 1: The label '1' has no name"),
    ],
)
def test_damage_is_refused(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize(("name", "header", "before"), [("shop.txt", "", ""), ("shop.csv", "id,path\n", "{},")])
def test_paths_escaped_for_html(read, name, header, before):
    paths = ["Home &amp; Garden", "Home &amp; Garden &gt; Tools", "Home &amp; Garden &gt; Tools &gt; Saws", "Toys"]
    text = header + "".join(f"{before.format(i + 1)}{path}\n" for i, path in enumerate(paths))
    assert shape(read(text, name)) == "Home & Garden(Tools(Saws)) Toys"
