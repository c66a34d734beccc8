import pytest

from hf_hierzs.taxonomy import Label, Taxonomy

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TABLE = """Shop labels
id,name,parent,retired,Sort order,Synonyms
# checked in May
0,Root,,,1,
1,Food,0,,2,
2,Toys,0,,3,
3,Dough,1,,4,
3,Dough,2,,5,
4,Kites,2,yes,6,
,,,,7,

Source: our own shop
"""


def test_every_row_and_column_of_a_table_is_accounted_for(read):
    account = read(TABLE, "t.csv").account
    assert (account.layout, account.rows, account.used) == ("parents", 11, 3)
    assert account.left_out == {
        "above the header": [1],
        "header": [2],
        "comment or rule": [3],
        "root": [4],
        "repeated": [8],
        "retired": [9],
        "with no label": [10],
        "note below the table": [12],
    }
    assert str(account).splitlines()[2:] == [
        "Columns read: 'id' as id; 'name' as name; 'parent' as parent; 'retired' as retired.",
        "Columns ignored: 'Sort order', 'Synonyms' (empty).",
    ]


@pytest.mark.parametrize(
    ("text", "layout", "used", "left_out"),
    [
        ("# v2\nCategory\nA > b\nA > c\nA > b\n", "paths", 2, {"comment": [1], "header": [2], "repeated": [5]}),
        (
            "# T\n## A\nThis is what it is for.\n- b\n---\n",
            "outline",
            2,
            {"comment": [1], "paragraph": [3], "rule": [5]},
        ),
        ("A\tb\nb\tc\nA\tb\nD\n", "edges", 3, {"repeated": [3]}),
        ("[Term]\nid: a\n[Term]\nid: b\nis_obsolete: true\n", "obo", 1, {"retired": [3]}),
        ('{"root": {"A": ["b"]}}', "nested", 2, {"root": [1]}),
    ],
)
def test_lines_and_terms_are_accounted_for(read, text, layout, used, left_out):
    account = read(text).account
    assert (account.layout, account.used, account.left_out) == (layout, used, left_out)


def test_the_keys_of_nested_records_are_accounted_for():
    taxonomy = Taxonomy.load({"title": "Food", "icon": "f.png", "children": [{"title": "Bread", "slug": "b"}]})
    assert taxonomy.account.columns == [("title", "name"), ("icon", "ignored"), ("slug", "id")]


def test_a_taxonomy_built_from_labels_has_no_account():
    assert Taxonomy([Label("a", "A")]).account is None
