"""Tables of every layout, however untidy, come back right or are refused with a flag that reads them."""

import csv
import io
import random
import re
import shlex
import warnings

import pandas as pd
import pytest

from hf_hierzs.cli.main import main
from hf_hierzs.taxonomy import Label, Taxonomy

WORDS = "Oats Wool Iron Salt Rope Clay Silk Coal Fish Tea Glass Paper Wax Honey Lead Rice Tin Hemp Oil Jute".split()
# How each level extends its parent's code, given the child's number.
CODES = {
    "dotted": lambda code, n: f"{code}.{n}" if code else str(n),
    "digits": lambda code, n: f"{code}{n}" if code else str(10 + 7 * n),
    "pairs": lambda code, n: f"{code}{n:02}",
    "letters": lambda code, n: f"{code}{n}" if code else f"K{n}",
}
EXTRA = {
    "Count": lambda rng: str(rng.randrange(2000)),
    "Share": lambda rng: f"{rng.random():.2f}",
    "Owner": lambda rng: rng.choice(["Ann", "Bo", ""]),
    "Region": lambda rng: rng.choice(["North", "South"]),
    "Unit": lambda rng: rng.choice(["kg", "m", ""]),
    "Valid from": lambda rng: "2024-01-31",
    "Notes": lambda rng: rng.choice(["", "It is sold by weight, or by the piece"]),
}


def random_tree(rng):
    """Return each label's code, parent code and path, in the order of the tree."""
    names = iter(rng.sample([f"{a} {b.lower()}" for a in WORDS for b in WORDS], 100))
    extend = CODES[rng.choice(sorted(CODES))]

    def branch(code, path):
        for n in range(1, rng.randint(2, 3) + 1):
            row = extend(code, n), code, (*path, next(names))
            yield row
            if len(path) < 2 and (n == 1 or rng.random() < 0.7):
                yield from branch(row[0], row[2])

    return list(branch("", ()))


def layouts(tree, rng):
    """Return for each layout its header, its rows, a total row, and whether the rows may come in any order."""
    number = dict(zip(["", *(code for code, *_ in tree)], ["", *rng.sample(range(100, 999), len(tree))], strict=True))
    name = {code: path[-1] for code, _, path in tree}

    def table(header, cells, total, is_free=True):
        return header.split(","), [list(cells(*row)) for row in tree], total.split(","), is_free

    def levels(path):
        return [*path, "", ""][:3]

    def stepped(path):
        return levels([""] * (len(path) - 1) + [path[-1]])

    return {
        "parents": table("ID,Parent,Name", lambda c, up, p: (number[c], number[up], p[-1]), ",,Total"),
        "coded parents": table("Code,Up,Level,Title", lambda c, up, p: (c, up, len(p), p[-1]), "TOTAL,,0,All goods"),
        "named parents": table("Name,Parent", lambda c, up, p: (p[-1], name.get(up, "")), "Total,"),
        "edges": table("Parent,Child", lambda c, up, p: (name.get(up, ""), p[-1]), "Total,"),
        "codes": table("Code,Description", lambda c, up, p: (c, p[-1]), "Total,Total trade"),
        "codes and depths": table("Tier,Code,Title", lambda c, up, p: (len(p), c, p[-1]), "0,,Total"),
        "ids and depths": table("Level,ID,Name", lambda c, up, p: (len(p), c, p[-1]), "0,Total,Total"),
        "dashes": table("Code,Dashes,Text", lambda c, up, p: (c, "-" * (len(p) - 1), p[-1]), ",,Total"),
        "indented": table("Code,Name", lambda c, up, p: (c, "  " * (len(p) - 1) + p[-1]), ",Grand total"),
        "depths": table("Level,Name", lambda c, up, p: (len(p), p[-1]), "1,Total", is_free=False),
        "paths": table("ID,Path", lambda c, up, p: (number[c], " > ".join(p)), ",Total"),
        "levels": table("Level 1,Level 2,Level 3", lambda c, up, p: levels(p), "Total,,"),
        "named levels": table("Category,Subcategory,Sub-subcategory", lambda c, up, p: levels(p), "Total,,"),
        "stepped": table("L1,L2,L3", lambda c, up, p: stepped(p), "Total,,", is_free=False),
        "stepped with codes": table("Code,L1,L2,L3", lambda c, up, p: (c, *stepped(p)), ",Total,,"),
    }


def untidy(header, rows, total, is_free, rng):
    """Return a CSV text, and whether its rows are still in the order of the tree."""
    order = rng.choice(["tree", "shuffled", "reversed", "sorted"]) if is_free else "tree"
    column = rng.randrange(len(header))
    rows = {
        "tree": rows[:],
        "shuffled": rng.sample(rows, len(rows)),
        "reversed": rows[::-1],
        "sorted": sorted(rows, key=lambda row: str(row[column])),
    }[order]
    if rng.random() < 0.5:
        rows.insert(rng.choice([0, len(rows)]), total)
    header, rows = header[:], [row[:] for row in rows]
    for title in rng.sample(sorted(EXTRA), rng.randint(0, 3)):
        place = rng.randint(0, len(header))
        header.insert(place, title)
        for row in rows:
            row.insert(place, EXTRA[title](rng))
    stream = io.StringIO()
    csv.writer(stream, delimiter=rng.choice(",;\t|")).writerows(
        [*rng.choice([[], [["Goods, 2024"], []]]), header, *rows]
    )
    return stream.getvalue(), order == "tree"


def flags_in(error):
    """Return the options of each flag that a refusal offers."""
    offered = re.findall(r"--columns (.+?)(?: --layout (\w+))? reads", str(error))
    return [{"columns": shlex.split(columns)[0], "layout": layout or None} for columns, layout in offered]


@pytest.mark.parametrize("seed", range(20))
def test_an_untidy_table_is_right_or_refused_but_never_wrong(read, seed):
    rng = random.Random(seed)
    tree = random_tree(rng)
    right = {" > ".join(path) for *_, path in tree}
    for layout, table in layouts(tree, rng).items():
        text, is_in_order = untidy(*table, rng)
        with warnings.catch_warnings(action="ignore"):
            try:
                taxonomy = read(text, "t.csv")
            except ValueError as error:
                assert not is_in_order, (layout, text)
                taxonomy = read(text, "t.csv", **flags_in(error)[0])
        assert {taxonomy.path(label) for label in taxonomy} == right, (layout, text)


ANIMALS = "Fish(Cod(Dried) Eel) Nuts"


def shape(taxonomy, members=None):
    return " ".join(
        taxonomy.names[i] + (f"({shape(taxonomy, taxonomy.children[i])})" if taxonomy.children[i] else "")
        for i in (taxonomy.top if members is None else members)
    )


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "by-level.csv",
            "Level,Code,Name\n0,ALL,Total\n2,03,Fish\n2,08,Nuts\n4,0301,Cod\n4,0302,Eel\n6,030110,Dried\n",
        ),
        ("dashes.csv", "Row,Code,Dash,Text\n50,03,,Fish\n20,,-,Cod\n90,03 1,- -,Dried\n70,03 2,-,Eel\n10,08,,Nuts\n"),
        ("quote.csv", 'code|name|note\n3|Fish|\n31|Cod|"Fresh" or not\n311|Dried|\n32|Eel|\n8|Nuts|\n'),
        ("aligned.txt", "01 F1    0 Fish\n02 F10   0 Cod\n03 F100  1 Dried\n04 F11   1 Eel\n05 N1    1 Nuts\n"),
        ("plain-line.txt", "11 Fish\n  111 Cod\n    Dried\n  112 Eel\n21 Nuts\n"),
        ("unsorted.txt", "31 Fish\n  319 Cod\n    3191 Dried\n  312 Eel\n21 Nuts\n"),
        ("flags.csv", "Code,Name,Leaf,Price\n1,Fish,0,1.5\n11,Cod,0,2\n111,Dried,1,2\n12,Eel,1,3\n2,Nuts,1,4\n"),
        ("units.csv", "Code,Zone,Unit,Description\n03,N,,Fish\n031,S,m,Cod\n0311,N,m,Dried\n032,S,,Eel\n08,W,t,Nuts\n"),
        ("see-also.csv", "Code,Name,See also\n3,Fish,\n31,Cod,8\n311,Dried,\n32,Eel,\n8,Nuts,\n"),
        (
            "bars.csv",
            "id,parent,name,Tier 1,Tier 2,Tier 3\n1,,Fish,Fish\n2,1,Fish | Cod |,Fish,Cod\n"
            "3,2,Cod | Dried |,Fish,Cod,Dried\n4,1,Eel,Fish,Eel\n5,,Nuts,Nuts\n",
        ),
        (
            "languages.json",
            '{"f": {"name": {"en": "Fish", "id": "Ikan"}}, "c": {"name": {"en": "Cod"}, "parents": ["f"], '
            '"group_1": "x", "group_2": "y"}, "d": {"name": {"en": "Dried"}, "parents": ["c"]}, '
            '"e": {"name": {"en": "Eel", "xx": "E"}, "parents": ["f"]}, "n": {"name": {"en": "Nuts"}}}',
        ),
    ],
)
def test_publishers_files_need_no_option(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(as a total|Columns not read: 'See also')")
        assert shape(Taxonomy.load(tmp_path / name)) == ANIMALS


def test_numbers_that_nest_by_accident_leave_the_order_to_decide(read):
    text = "ID,Level,Name\n2,1,Fish\n47,2,Cod\n4,3,Dried\n25,2,Eel\n7,1,Nuts\n"
    assert shape(read(text, "t.csv")) == ANIMALS
    with pytest.raises(ValueError, match="'12' is read as 'Nuts > Pecan', but its code is under '1'"):
        read("ID,Level,Name\n1,1,Fish\n13,2,Cod\n2,1,Nuts\n12,2,Pecan\n", "t.csv")


def test_a_line_without_a_code_leaves_the_others_theirs(read):
    taxonomy = read("11 Fish\n  111 Cod\nCrabs\n    1111 Dried\n  112 Eel\n")
    assert {label.id: label.parents for label in taxonomy.labels} == {
        "11": (),
        "111": ("11",),
        "Crabs": (),
        "1111": ("111",),
        "112": ("11",),
    }


def test_notes_after_a_colon_are_read_alike(read):
    taxonomy = read("Post: letters, parcels and stamps\nBank: loans\n")
    assert [(x.name, x.description) for x in taxonomy.labels] == [
        ("Post", "letters, parcels and stamps"),
        ("Bank", "loans"),
    ]


@pytest.mark.parametrize(
    ("text", "message", "tree"),
    [
        ("Code,Name,Kind\n51,Cook,Main\n51,Chef,Other\n72,Smith,Main\n72,Forger,Other\n", "--index", "Cook Smith"),
        ("label,text\n51,Cooks in a hotel\n51,Makes soup\n72,Forges iron\n72,Shoes horses\n", "--index", None),
        ("Key,Code,Name\nk7,,Misc\nk8,F1,Fish\nk9,F1.1,Cod\n", "'Misc' has no id", "Misc Fish(Cod)"),
        (
            "Code,L1,L2\n01,Fish,\n02,Nuts,\n01.1,,Cod\n",
            "line 4: '01.1' is read as 'Nuts > Cod', but its code is",
            None,
        ),
        (
            "Level,Code,Name\n1,01,Fish\n2,01.1,Cod\n1,02,Nuts\n3,01.2,Eel\n2,01.2.1,Big\n",
            "--columns",
            "Fish(Cod Eel(Big)) Nuts",
        ),
        (
            "Code,Name,Was\n1,Fish,\n1.1,Cod,2\n2,Nuts,\n2.1,Pecan,1\n",
            "its code is under",
            "Fish(Cod) Nuts(Pecan)",
        ),
        (
            "Level,Name\n1,Ale\n2,Bun\n2,Cod\n1,Dip\n2,Eel\n2,Fig\n",
            "sorted by level or by name",
            "Ale(Bun Cod) Dip(Eel Fig)",
        ),
        ("Code,Name\n01,Cod\n011,Dried\n02,Pecan\nA,Fish\nB,Nuts\n", "No code is under 'A'", None),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_refusal_offers_flags_that_read_the_file(read, text, message, tree):
    with pytest.raises(ValueError, match=message) as refusal:
        read(text, "t.csv")
    readings = [shape(read(text, "t.csv", **options)) for options in flags_in(refusal.value)]
    assert readings and (tree is None or tree in readings)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Code,Parent,Name\n01,,A\n01.1,01,b\n01.2,01,c\n02,,D\n01.3,02,e\n", "line 6: .* its code is under '01'"),
        ("ID,Parent,Level,Name\n7,,1,A\n4,7,2,b\n9,,2,c\n", "line 4: '9' is read as 'c', but its depth is 2"),
        ("Edition 8,English title\n51,Cook\n51,Chef\n72,Smith\n72,Forger\n", "give it as --index"),
        ("id,title,notes\n1,Late,Where is my order now?\n2,Bill,I need a copy of it\n", "look like texts"),
    ],
)
def test_a_doubtful_table_is_read_with_a_warning(read, text, message):
    with pytest.warns(UserWarning, match=message):
        read(text, "t.csv")


ODD = "K,T,U,Parent,W,Old\n3,Fish,,x,sea,\n9,Cod,3,y,,\n4,Dried,9,y,,\n5,Eel,3,x,,\n7,Nuts,,z,,\n8,Figs,,z,,yes\n"


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (ODD, {"id": "K", "name": "T", "parent": "U", "retired": "old"}),
        (ODD, "parent=U, retired=Old"),
        (ODD.partition("\n")[2], {"id": 1, "name": 2, "parent": 3, "retired": 6}),
        ("Z,Y,X\n,,Fish\nDried,Cod,Fish\n,Eel,Fish\n,,Nuts\n", "level1=X,level2=Y,level3=Z"),
        ("Art,Wort\nTeil,Fish\nFach,Cod\nZelle,Dried\nFach,Eel\nTeil,Nuts\n", "name=Wort,depth=Art"),
        ("a,b,Deleted\nFish/Cod/Dried,x,1\nFish/Eel,y,1\nNuts,z,1\n", "path=a,retired="),
    ],
)
def test_stated_columns_read_any_table(read, text, columns):
    assert shape(read(text, "t.csv", columns=columns)) == ANIMALS


def test_stated_columns_in_a_frame_and_on_the_command_line(tmp_path, capsys):
    frame = pd.DataFrame({"K": ["a"], "T": ["Fish"], "W": ["cod; eel"]})
    taxonomy = Taxonomy.load(frame, columns={"id": "K", "name": "T", "synonyms": "W"})
    assert taxonomy.labels == (Label("a", "Fish", synonyms=("cod", "eel")),)
    (tmp_path / "t.csv").write_text(ODD)
    assert main(["taxonomy", str(tmp_path / "t.csv"), "--columns", "id=K,name=T,parent=U"]) == 0
    assert "6 labels, 3 on top, depth 3" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        (ODD, "id=K,name=Title", "no column 'Title'. The columns are 'K', 'T'"),
        (ODD, "code=K", "cannot be 'code'. Choose from: id, name"),
        (ODD, "K,T", "as in id=CODE"),
        (ODD, "id=K,id=T", "each role once"),
        (ODD, "id=K,parent=K", "one column two roles"),
        ("Fish\n  Cod\n", "name=1", "--columns is for a table"),
    ],
)
def test_a_wrong_statement_is_explained(read, text, columns, message):
    with pytest.raises(ValueError, match=message):
        read(text, "t.csv", columns=columns)
