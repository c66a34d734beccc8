import numpy as np
import pytest

from hf_hierzs.taxonomy import Label, Taxonomy


def marked(taxonomy, mask):
    return {taxonomy.ids[i] for i in np.flatnonzero(mask)}


def test_a_level_is_the_shortest_distance_from_the_root():
    taxonomy = Taxonomy([Label("c", "C", ("b", "a")), Label("b", "B", ("a",)), Label("a", "A")])
    assert taxonomy.levels.tolist() == [2, 2, 1]
    assert (taxonomy.depth, taxonomy.path("c")) == (2, "A > C")


def test_ancestors_and_descendants_follow_every_parent(shops):
    assert marked(shops, shops.with_ancestors(shops.mask(["Wineries"]))) == {"Wineries", "Food", "Arts"}
    assert marked(shops, shops.with_descendants(shops.mask(["Arts"]))) == {"Arts", "Wineries", "Museums"}


def test_one_marked_parent_connects_a_label(shops):
    mask = shops.mask(["Arts", "Wineries", "Restaurants", "Pizza"])
    assert marked(shops, shops.connected(mask)) == {"Arts", "Wineries"}
    assert shops.subset(mask)["Wineries"].parents == ("Arts",)


def test_only_a_gold_label_that_does_not_reach_the_root_gains_ancestors(shops):
    assert shops.complete(["Wineries", "Food"]) == ["Food", "Wineries"]
    assert shops.complete(["Wineries"]) == ["Food", "Arts", "Wineries"]


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        (7, "7"),
        (7.0, "7"),
        ("7.0", "7"),
        ("Bills > Other", "7"),
        ("post>other", "8"),
        ("Post", "Bills"),
        ("CAFE\u0301", "9"),
    ],
)
def test_a_label_is_found_by_id_then_path_then_name(given, meant):
    labels = [Label("1", "Bills"), Label("Bills", "Post"), Label("7", "Other", ("1",)), Label("8", "Other", ("Bills",))]
    assert Taxonomy([*labels, Label("9", "Café", ("1",))]).resolve(given) == meant


def test_a_tie_lists_the_candidates_and_a_typo_the_nearest():
    taxonomy = Taxonomy.load({"Billing": ["Other"], "Shipping": ["Other"]})
    with pytest.raises(ValueError, match="'Billing > Other', 'Shipping > Other'"):
        taxonomy.resolve("Other")
    with pytest.raises(ValueError, match="Did you mean 'Shipping'"):
        taxonomy.resolve("Shiping")


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([], "empty"),
        ([Label("a", "A"), Label("a", "B")], "Two labels have the id 'a'"),
        ([Label("a", "A", ("x",))], "the parent 'x'"),
        ([Label("a", "A", ("b",)), Label("b", "B", ("a",))], "cycle: a > b > a"),
    ],
)
def test_a_broken_graph_is_refused(labels, message):
    with pytest.raises(ValueError, match=message):
        Taxonomy(labels)


def test_the_fingerprint_covers_names_and_order(shops):
    assert Taxonomy(shops.labels) == shops
    assert Taxonomy(shops.labels[::-1]) != shops
    assert Taxonomy([Label("a", "A")]) != Taxonomy([Label("a", "B")])
