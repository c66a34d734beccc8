"""Files whose headers or lines suggest one thing while their cells show another."""

import json

import pytest

from hf_hierzs.files import write_table
from hf_hierzs.taxonomy import Label, Taxonomy

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TREE = "Food(Bread Milk) Toys(Dolls)"


def shape(taxonomy):
    """Return the names, with each label's children in brackets."""

    def branch(i):
        children = " ".join(map(branch, taxonomy.children[i]))
        return f"{taxonomy.names[i]}({children})" if children else taxonomy.names[i]

    return " ".join(map(branch, taxonomy.top))


def coded(header, *spare):
    """Return the tree by its codes, each row followed by its cell of `spare`."""
    rows = zip(["1,Food", "11,Bread", "12,Milk", "2,Toys", "21,Dolls"], spare, strict=True)
    return header + "\n" + "".join(f"{row},{cell}\n" for row, cell in rows)


LINKS = [(0, 1), (0, 2), (3, 4)]
NAMES = ["Food", "Bread", "Milk", "Toys", "Dolls"]
FILES = {
    "bullets-in-cells.csv": coded("code,name,note", *['"Use for:\n- this\n- that\n  or these"'] * 5),
    "stanza-in-a-cell.txt": coded("code,name,note", *['"See\n[Term]\nabove"'] * 5),
    "no-header.txt": coded("", *['"It is meant for all of these things:\n  this\n  that\n  and these"'] * 5),
    "one-type.csv": coded("code,termName,termType", *["node"] * 5),
    "type-by-depth.csv": coded("code,Class name,Class sort of", "a b", "c d", "c d", "a b", "c d"),
    "leaf-type.csv": coded("code,Category name,Kind", "group", "item", "item", "group", "item"),
    "former-names.csv": coded("code,name,Deprecated since", "", "", "", "", "") + "22,Kites,2021-05\n",
    "thing.csv": "id,name,parent\na,Food,owl:Thing\nb,Bread,a\nc,Milk,a\nd,Toys,owl:Thing\ne,Dolls,d\n",
    "own-parent.csv": "id,name,parent\na,Food,a\nb,Bread,a\nc,Milk,a\nd,Toys,d\ne,Dolls,d\n",
    "own-name.csv": "name,parent\nFood,Food\nBread,Food\nMilk,Food\nToys,Toys\nDolls,Toys\n",
    "numerals.csv": "Code,Title\nI,Food\n01,Bread\n02,Milk\nII,Toys\n03,Dolls\n",
    "restart.csv": "Group code,Group,Item code,Item\n01,Food,01,Bread\n01,Food,02,Milk\n02,Toys,01,Dolls\n",
    "two-series.csv": "Group ID,Group,Item ID,Item\n1,Food,7,Bread\n1,Food,2,Milk\n2,Toys,9,Dolls\n",
    "spare-word.csv": "Aisle,Row\nFood,Bread\nFood,Milk\nToys,Dolls\n",
    "subtype.csv": 'id,label,subTypeOf,subTypes\na,Food,,"b, c"\nb,Bread,a,\nc,Milk,a,\nd,Toys,,e\ne,Dolls,d,\n',
    "slashes.tsv": "F1\tFood / Bread\nF7\tFood / Milk\nT3\tToys / Dolls\nT4\tToys\n",
    "lists.csv": "Path;Seen\n[Food];3\n[Food,Bread];1\n[Food,Milk];1\n[Toys];3\n[Toys,Dolls];1\n",
    "indents.csv": "Code,Indent,Title\n01,0,Food\n,1,Bread\n01.2,1,Milk\n02,0,Toys\n02.1,1,Dolls\n",
    "edges-with-ids.csv": "Parent ID,Parent name,Child ID,Child name\n1,Food,3,Bread\n1,Food,4,Milk\n2,Toys,5,Dolls\n",
    "tariff.csv": "Indent,Description,Unit,Duty\n0,Food,,\n1,Bread,,Free\n1,Milk,kg,Low\n0,Toys,,\n1,Dolls,,\n",
    "compounds.csv": coded("Gruppennummer,Gruppentitel,Bild", *["x.png"] * 5),
    "id-paths.csv": "id,name,path\n7,Food,/7\n2,Bread,/7/2\n9,Milk,/7/9\n4,Toys,/4\n5,Dolls,/4/5\n",
    "parent-paths.csv": "name,path\nBread,root > Food\nMilk,root > Food\nDolls,root > Toys\n",
    "spaced-edges.txt": "Root Food Toys\nFood Bread Milk\nToys Dolls\n",
    "bulleted-paths.md": "- Food > Bread\n- Food > Milk\n- Toys > Dolls\n",
    "stepped.csv": "Code,Iso,Pieni\n7,Food,\n3,,Bread\n9,,Milk\n4,Toys,\n5,,Dolls\n",
    "floats.csv": "Code,Title\n1.0,Food\n11.0,Bread\n12.0,Milk\n2.0,Toys\n21.0,Dolls\n",
    "codes-to-names.json": '{"01": "Food", "01.1": "Bread", "01.2": "Milk", "02": "Toys", "02.1": "Dolls"}',
    "only-child.json": '{"Food": ["Bread", "Milk"], "Toys": "Dolls"}',
    "merges.yaml": "- &top {name: Food, icon: a, children: [Bread, Milk]}\n- {<<: *top, name: Toys, children: [Dolls]}",
    "networkx.json": json.dumps(
        {"nodes": [{"id": n} for n in NAMES], "edges": [{"source": NAMES[a], "target": NAMES[b]} for a, b in LINKS]}
    ),
    "d3.json": json.dumps(
        {"nodes": [{"name": n} for n in NAMES], "links": [{"source": a, "target": b} for a, b in LINKS]}
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_the_cells_decide(read, name):
    assert shape(read(FILES[name], name)) == TREE


@pytest.mark.parametrize(
    ("text", "message", "tree"),
    [
        ("Food,Toys,Pets\nBread,Dolls,Cats\nMilk,,\n", "'Toys' are top labels.*'edges'", TREE + " Pets(Cats)"),
        (
            "Food,Toys\nBread,Dolls\nMilk,Kites\n",
            "layout 'edges'.*layout 'columns'",
            "Food(Toys) Bread(Dolls) Milk(Kites)",
        ),
        ("1 Food\n1.1 Bread\nRye\n1.2 Milk\n", "line 3: Read lines with no code", "Food(Bread(Rye) Milk)"),
        ("1 Food\n2 Toys\n1.1 Bread\nRye\n2.1 Dolls\n", "lines with no code", "Food(Bread(Rye)) Toys(Dolls)"),
        (coded("code,name,Obsolete term", "", "Loaves", "", "", ""), "Ignored the column 'Obsolete term'", TREE),
        (coded("code,name,Active users", 0, 12, 3, 0, 1), "Ignored the column 'Active users'", TREE),
        (
            "id,text,label\n7,it has not come,Post\n8,it came too late,Post\n9,send me a copy,Bill\n",
            "their labels",
            "Post Post Bill",
        ),
        (coded("code,name,Deleted items", 0, 0, 0, 0, 1), "that 'Deleted items' marks", "Food(Bread Milk) Toys"),
        ("code,Description,Section name\n7,Rye,Food\n9,Oats,Food\n", "If 'Description' holds the names", "Food Food"),
        (
            "Group,Class,Item,Description\n1,14,141,Rye\n1,14,142,Oats\n1,15,151,Milk\n2,27,271,Dolls\n",
            "without the columns 'Group', 'Class'",
            "Rye Oats Milk Dolls",
        ),
        ("Topic,Status\nOrder,Open\nOrder,Lost\n", "without the columns 'Status'", "Order"),
        ("id,name,parent\na,Food,\nb,Toys,b\n", "line 3: .*its own parent: 'b'", "Food Toys"),
        ("id,name,parent\na,Food,ALL\nb,Toys,ALL\n", "parent 'ALL', which has no row, as the root", "Food Toys"),
        ("L1,L2,Variety\nFood,Bread,Rye\nFood,Bread,Spelt\n", "Columns not read: 'Variety'", "Food(Bread)"),
        (
            "id,name,parent,parent 2\na,Food,,\nb,Toys,,\nc,Dough,a,b\nd,Milk,a,\n",
            "not read: 'parent 2'",
            "Food(Dough Milk) Toys",
        ),
        ("L1,L2,Note\nFood,Bread,\n,,Check this\n", "line 3: No label was found in 1 of the rows", "Food(Bread)"),
        (
            "id,text\n7,My lamp came broken\n9,When will it ship?\n",
            "look like texts",
            "My lamp came broken When will it ship?",
        ),
    ],
)
def test_a_doubt_is_named(read, text, message, tree):
    with pytest.warns(UserWarning, match=message):
        assert shape(read(text, "t.csv")) == tree


def test_codes_may_take_two_digits_a_level_after_the_dot(read):
    assert (
        shape(read("Code,Title\n01,Food\n01.01,Bread\n01.0101,Rye\n01.02,Milk\n", "t.csv")) == "Food(Bread(Rye) Milk)"
    )


def test_named_levels_may_stand_above_numbered_ones(read):
    text = "Area,Term,Kind level 1,Kind level 2\nFood,,,\nFood,Bread,,\nFood,Bread,Rye,Dark\n"
    assert shape(read(text, "t.csv")) == "Food(Bread(Rye(Dark)))"


@pytest.mark.parametrize("cell", ["yes", "01.12", "video.example/a?b=1"])
def test_flags_codes_and_links_are_no_examples(read, cell):
    assert read(f"name,included\nBread,{cell}\n", "t.csv").labels == (Label("Bread", "Bread"),)


def test_columns_can_be_asked_for(read):
    assert shape(read("Food,Toys\nBread,Dolls\nMilk,\n", "t.csv", layout="columns")) == TREE


@pytest.mark.parametrize("header", ["Chapter,Title", "Luku,Otsikko"])
def test_numerals_are_ids_and_do_not_nest(read, header):
    taxonomy = read(header + "\nI,Food\nII,Toys\nIII,Pets\nIV,Tools\n", "t.csv")
    assert (taxonomy.ids, taxonomy.depth) == (("I", "II", "III", "IV"), 1)


def test_codes_that_start_again_are_joined_but_a_slip_is_refused(read):
    assert read(FILES["restart.csv"], "t.csv").ids == ("01", "01.01", "01.02", "02", "02.01")
    rows = "".join(f"1,Food,{code},Sort {letter}\n" for code, letter in zip([11, 12, 13, 14, 14], "abcde", strict=True))
    with pytest.raises(ValueError, match="line 6: The id '14' has two names"):
        read("Group code,Group,Item code,Item\n" + rows, "t.csv")


@pytest.mark.parametrize("margin", ["  ", "- ", "\t"])
def test_a_label_in_an_outline_may_read_like_a_header(read, margin):
    text = f"Forms\n{margin}Name, code\n{margin}Size, fit\nPost\n{margin}Late, lost\n{margin}Wet, torn\n"
    assert shape(read(text)) == "Forms(Name, code Size, fit) Post(Late, lost Wet, torn)"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.json", '{"Food": ["Bread",\n{}]}', "line 2: A label under 'Food' has no name"),
        ("t.json", '[{"children": [{"name": "Rye"}]}, {"name": "Toys"}]', "A label at the top level has no name"),
        ("t.json", '{"nodes": [{"id": "a"}], "links": [{"source": "a", "target": "b"}]}', "among the nodes"),
        ("t.csv", "s,p,o\nex:a,skos:prefLabel,Rye\nex:a,skos:broader,ex:b\n", "RDF triples"),
        (
            "t.txt",
            '1,Food,"Use for:\n  this\n11,Rye,"Use for:\n  that"\n2,Toys,"And:\n  so"\n',
            "line 1: a quote opens",
        ),
        ("t.json", '{"@id": "urn:a"}\n{"@id": "urn:b"}', r"t\.json: This is not valid RDF"),
        ("t.xml", "<labels><a/></labels>", "This XML is not RDF"),
        ("t.csv", "id,name,children\n1,Food,2\n", "line 2: The child '2' of '1' is not in the taxonomy"),
        ("t.txt", r"{\rtf1\ansi Food\par Toys}", "rich-text .* Save it as plain text"),
    ],
)
def test_what_holds_no_taxonomy_is_refused(read, name, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", 'name,Includes,Also includes,Excludes\nBread,"rolls, white; rye",toast,cake\n'),
        (
            "t.csv",
            'name,ExplanatoryNoteInclusion,Exclusions\nBread,"It includes:\n- rolls, white\n- rye\n- toast",cake\n',
        ),
        ("t.csv", 'Level 1,Example,Counterexamples\nBread,"rolls, white",cake\nBread,rye,\nBread,toast,cake\n'),
        ("t.yaml", "Bread:\n  examples: ['rolls, white', rye, toast]\n  exclusions: [cake]\n"),
        ("t.json", '[{"title": "Bread", "examples": ["rolls, white", "rye", "toast"], "excludes": "cake"}]'),
    ],
)
def test_notes_become_examples_and_exclusions(read, name, text):
    assert read(text, name).labels == (
        Label("Bread", "Bread", examples=("rolls, white", "rye", "toast"), exclusions=("cake",)),
    )


@pytest.mark.parametrize(
    "header",
    ["Does not include", "Negative examples", "When not to use", "Umfasst nicht", "Ne comprend pas", "No incluye"],
)
def test_a_negated_header_gives_exclusions(read, header):
    assert read(f"name,Includes,{header}\nBread,rye,cake\n", "t.csv").labels == (
        Label("Bread", "Bread", examples=("rye",), exclusions=("cake",)),
    )


def test_codes_are_no_descriptions(read):
    assert read("Code,Desc UI,Term\nA01,D0018,Bread\n", "t.csv").labels == (Label("A01", "Bread"),)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_sheet_with_one_item_a_line_gives_back_its_labels(tmp_path, suffix):
    labels = (
        Label("a, b", "=Food", (), "- Things to eat", ("grub, nosh",), examples=("Is it ripe; or not?",)),
        Label("-t", "Toys", examples=("- one", "[two]"), exclusions=("a|b",), model_written=("examples",)),
        Label("c", "Dough", ("a, b", "-t"), examples=('["x"] is stuck', "@you")),
    )
    rows = [
        {key: "".join(f"{item}\n" for item in cell) if isinstance(cell, list) else cell for key, cell in record.items()}
        | {"checked by": "Ann"}
        for record in Taxonomy(labels).to_records()
    ]
    columns = [
        "id",
        "name",
        "parents",
        "description",
        "synonyms",
        "examples",
        "exclusions",
        "model_written",
        "checked by",
    ]
    write_table(tmp_path / f"t.{suffix}", columns, rows)
    assert Taxonomy.load(tmp_path / f"t.{suffix}").labels == labels
