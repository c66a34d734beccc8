import networkx as nx
import numpy as np
import pandas as pd
import pytest

from hf_hierzs.taxonomy import Label, Taxonomy

IDS = ("Billing", "Billing > Refund", "Billing > VAT")


@pytest.mark.parametrize(
    "source",
    [
        {"Billing": ["Refund", "VAT"]},
        {"Billing": {"Refund": None, "VAT": {}}},
        {"Billing": {"VAT", "Refund"}},
        {"root": {"Billing": ("Refund", "VAT")}},
        {"Billing": {"description": "Bills", "children": ["Refund", "VAT"]}},
        {"name": "Billing", "children": [{"name": "Refund"}, "VAT"]},
        [{"Billing": ["Refund", "VAT"]}],
        ["Billing > Refund", "Billing>VAT"],
        {"Billing > Refund": "Money back", "Billing > VAT": "Sales tax"},
        [("Billing", "Refund"), ("Billing", "VAT")],
        np.array(["Billing > Refund", "Billing > VAT"]),
        pd.DataFrame({"level 1": ["Billing"] * 3, "level 2": [None, "Refund", "VAT"]}).convert_dtypes(),
    ],
)
def test_python_objects_give_path_ids(source):
    assert Taxonomy.load(source).ids == IDS


def test_a_misspelt_option_is_refused():
    with pytest.raises(TypeError, match="layuot"):
        Taxonomy.load(["A", "B"], layuot="flat")


def test_a_taxonomy_is_passed_through(shops):
    assert Taxonomy.load(shops) is shops


@pytest.mark.parametrize("key", ["Name", "name", "Title", "Children", "Description", "Parents", "id", "Status", "Data"])
def test_a_label_may_be_called_like_a_field(key):
    assert Taxonomy.load({key: ["A", "B"]}).names == (key, "A", "B")
    assert Taxonomy.load({"Top": {key: ["A"], "Other": []}}).names == ("Top", key, "A", "Other")


@pytest.mark.parametrize("key", ["examples", "exclusions"])
def test_a_lone_key_for_examples_is_a_child_unless_it_lists_sentences(key):
    for below in (["Python"], {"Python": []}):
        assert Taxonomy.load({"Docs": {key: below}}).names == ("Docs", key, "Python")
    assert Taxonomy.load({"Docs": {key: "Code that shows it in use"}}).names == ("Docs", key)
    for fields in ({key: ["Where do I find the manual?"]}, {key: ["manual"], "description": "Help"}):
        (label,) = Taxonomy.load({"Docs": fields}).labels
        assert list(getattr(label, key)) == fields[key]


@pytest.mark.parametrize("source", [["US > East", "us > Team"], [["US", "East"], ["us", "Team"]]])
def test_paths_in_a_list_keep_their_case(source):
    assert Taxonomy.load(source).ids == ("US", "US > East", "us", "us > Team")


def test_a_sentence_under_a_name_is_its_description():
    taxonomy = Taxonomy.load({"Billing": {"Refund": "The customer wants money back", "VAT": "Sales tax"}})
    assert [label.description for label in taxonomy.labels] == ["", "The customer wants money back", "Sales tax"]


def test_a_graph_gives_its_nodes_as_ids():
    graph = nx.DiGraph([("root", "Food"), ("root", "Arts"), ("Food", 7), ("Arts", 7)])
    graph.nodes[7].update(name="Wine", description="Of grapes")
    assert Taxonomy.load(graph).labels == (
        Label("Food", "Food"),
        Label("Arts", "Arts"),
        Label("7", "Wine", ("Food", "Arts"), "Of grapes"),
    )


@pytest.mark.parametrize("source", [None, 3, b"A", nx.Graph([(1, 2)])])
def test_other_objects_are_refused(source):
    with pytest.raises(TypeError, match="DiGraph"):
        Taxonomy.load(source)


def test_a_dict_that_holds_itself_is_refused():
    loop = {}
    loop["A"] = loop
    with pytest.raises(ValueError, match="64 levels"):
        Taxonomy.load(loop)


def test_flat_names_are_kept_whole():
    assert Taxonomy.flat(["a > b", "root", "a > b"]).labels == (Label("a > b", "a > b"), Label("root", "root"))
    with pytest.raises(TypeError, match="Put it in a list"):
        Taxonomy.flat("abc")


@pytest.mark.parametrize(
    "labels",
    [
        [
            Label("01", "Café", description="One\n\nTwo", synonyms=("a, b", "c")),
            Label("0", "x", ("01",), also_top=True),
        ],
        [Label("a", "A", examples=("Where is it?\nThanks", "a; b"), exclusions=("c",), model_written=("examples",))],
        [Label("1", "A"), Label("1.1", "B"), Label("x > y", "x > y")],
    ],
)
def test_a_saved_taxonomy_comes_back_the_same(tmp_path, labels):
    taxonomy = Taxonomy(labels)
    taxonomy.save(tmp_path / "t.json")
    assert Taxonomy.load(tmp_path / "t.json").labels == taxonomy.labels


def test_examples_and_exclusions_are_saved_only_where_a_label_has_them():
    taxonomy = Taxonomy([Label("a", "A"), Label("b", "B", examples=("yes",), exclusions=("no",))])
    assert taxonomy.to_records() == [
        {"id": "a", "name": "A", "parents": []},
        {"id": "b", "name": "B", "parents": [], "examples": ["yes"], "exclusions": ["no"]},
    ]
    assert Taxonomy.from_records(taxonomy.to_records()).labels == taxonomy.labels


def test_from_records_changes_nothing():
    taxonomy = Taxonomy([Label("root", "root"), Label("a", " a ", ("root",), synonyms=("b",))])
    assert Taxonomy.from_records(taxonomy.to_records()).labels == taxonomy.labels
