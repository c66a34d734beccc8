"""The files of real publishers, read with no option."""

import re
import warnings

import pytest

from hf_hierzs.taxonomy import Taxonomy
from hf_hierzs.taxonomy.review import counts

UAT = "http://astrothesaurus.org/uat/"
# For each file: counts, some labels as id to name and parents, and the warnings.
FILES = {
    "google-with-ids.txt": ({"labels": 5595, "top_level": 21, "depth": 7}, {"3237": ("Live Animals", "1")}, []),
    "iab-content-3.1.tsv": (
        {"labels": 704, "top_level": 37},
        {"376": ("Public Radio", "SPSHQ5"), "497": ("Horse Racing", "483")},
        ["disagree for '376', '497';"],
    ),
    "iab-ad-product-2.0.tsv": (
        {"labels": 583},
        {"1000": ("Ad Safety Risk",), "1037": ("Aerospace and Defense", "1036")},
        ["the parent column wins", "parent of '1000', '1037' is"],
    ),
    "yelp-categories.json": (
        {"labels": 1565, "top_level": 22, "multi_parent": 16},
        {"3dprinting": ("3D Printing", "localservices")},
        [],
    ),
    "uat.rdf": ({"labels": 2275, "multi_parent": 332}, {UAT + "206": ("Caustic crossing", UAT + "2151")}, []),
    "uat.csv": (
        {"labels": 3297, "top_level": 11},
        {"Astrophysical processes > Astrophysical magnetism": ("Astrophysical magnetism", "Astrophysical processes")},
        ["Names repeat"],
    ),
    "eco.obo": ({"labels": 2196}, {"ECO:0000002": ("direct assay evidence", "ECO:0000006")}, []),
    "naics-2022.xlsx": (
        {"labels": 2125, "top_level": 20},
        {
            "31-33": ("Manufacturing",),
            "321": ("Wood Product Manufacturing", "31-33"),
            "11111": ("Soybean Farming", "1111"),
        },
        [],
    ),
    "cofog.csv": (
        {"labels": 188, "top_level": 10},
        {"01": ("General public services",), "01.2": ("Foreign economic aid", "01")},
        [],
    ),
    "iptc-media-topics.xlsx": (
        {"labels": 1099, "top_level": 17},
        {"medtop:20000003": ("animation", "medtop:20000002")},
        [],
    ),
    "rcv1.taxonomy": ({"labels": 103, "top_level": 4}, {"C1511": ("C1511", "C151")}, ["Names are codes"]),
    "bgc-edges.txt": ({"labels": 152}, {"Humor": ("Humor",), "Cooking": ("Cooking", "Nonfiction")}, []),
    "isco-groups.csv": (
        {"labels": 619, "top_level": 10, "depth": 4},
        {"0": ("Armed forces occupations",), "011": ("Commissioned armed forces officers", "01")},
        [],
    ),
    "../raw/rlhr/yelp/taxonomy.json": (
        {"labels": 537, "multi_parent": 12},
        {"Hotels": ("Hotels", "Hotels & Travel", "Event Planning & Services")},
        [],
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_a_published_file_gives_its_labels(shared, tmp_path, name):
    numbers, pinned, expected = FILES[name]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        taxonomy = Taxonomy.load(shared / "taxonomies" / name)
    assert numbers.items() <= counts(taxonomy).items()
    assert {i: (taxonomy[i].name, *taxonomy[i].parents) for i in pinned if i in taxonomy} == pinned
    messages = [str(warning.message) for warning in caught if warning.category is UserWarning]
    assert len(messages) == len(expected)
    assert all(map(re.search, expected, messages))
    taxonomy.save(tmp_path / "converted.json")
    with warnings.catch_warnings(action="ignore"):
        assert Taxonomy.load(tmp_path / "converted.json") == taxonomy


def test_published_translations_are_read_when_asked_for(shared):
    cofog = Taxonomy.load(shared / "taxonomies/cofog.csv", language="fr")
    assert cofog["01.2"].name == "Aide économique extérieure"
    topics = Taxonomy.load(shared / "taxonomies/iptc-media-topics.xlsx", language="de")
    assert (len(topics), topics["medtop:20000002"].name) == (1099, "Kunst und Unterhaltung")
    assert topics["medtop:20000002"].description == "Alle Formen von Kunst und Unterhaltung"
