"""Random taxonomies, written in each layout, come back whole; damaged files never crash a reader."""

import csv
import io
import json
import random

import networkx as nx
import pytest
import yaml

from hf_hierzs.taxonomy import Label, Taxonomy
from hf_hierzs.taxonomy.drawing import draw

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FIELD_WORDS = ["Family", "Children", "Name", "Type", "Parent", "Level"]
WORDS = [*FIELD_WORDS, "Food", "No", "NA", "null", "Café", "日本", "HIV/AIDS", "Node.js", "R&D", "Kids'", "C++"]
SPARE = {
    "Notes": ["", "Use for:\n- this, that\n  and more", 'Say "so"; or > not', "Name,Parent\n1,2"],
    "Examples": ["", "one\ntwo", "a; b"],
    "Owner": ["Ann", "Bo", ""],
    "Created": ["2024-01-31"],
    "Priority": ["High", "Low"],
    "Row type": ["group", "item"],
    "Deprecated names": ["", "Old name"],
}
SEEDS = range(25)


def random_taxonomy(seed, most_parents=1):
    """Return labels with distinct names, each after its parents, and at least three levels."""
    rng = random.Random(seed)
    names = dict.fromkeys(rng.choice([" ", ", ", " & "]).join(rng.sample(WORDS, rng.randint(1, 2))) for _ in range(30))
    ids = [str(number) for number in rng.sample(range(1, 5000), len(names))]
    labels = []
    for i, name in enumerate(names):
        count = rng.randint(1, most_parents) if rng.random() < 0.85 else 0
        parents = [[], ids[:1], ids[1:2], ids[1:2], []][i] if i < 5 else rng.sample(ids[:i], count)
        labels.append(Label(ids[i], name, tuple(parents)))
    return Taxonomy(labels)


def links(taxonomy):
    return {(label.name, frozenset(taxonomy[parent].name for parent in label.parents)) for label in taxonomy.labels}


def table(header, rows, rng):
    """Return a table in any order, with some columns that are no part of the hierarchy."""
    spare = rng.sample(sorted(SPARE), rng.randint(0, 3))
    rows = [(row + [""] * len(header))[: len(header)] + [rng.choice(SPARE[title]) for title in spare] for row in rows]
    header = header + spare
    order = rng.sample(range(len(header)), len(header))
    rng.shuffle(rows)
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=rng.choice(",;\t"), quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]))
    writer.writerows(rng.choice([[], [["Our labels"], []]]))
    writer.writerows([row[i] for i in order] for row in [header, *rows])
    return stream.getvalue()


def graph_files(taxonomy, rng):
    labels = taxonomy.labels
    edges = [[taxonomy[parent].name, label.name] for label in labels for parent in label.parents]
    lone = [[label.name] for label in labels if not label.parents]
    return {
        "parents.csv": table(["ID", "Name", "Parent"], [[x.id, x.name, "|".join(x.parents)] for x in labels], rng),
        "edges.csv": table(["Parent", "Child"], edges + [["", *row] for row in lone], rng),
        "edges.txt": "\n".join("\t".join(row) for row in edges + lone),
        "records.json": json.dumps(taxonomy.to_records(), indent=rng.choice([None, 1])),
        "records.yaml": yaml.safe_dump(taxonomy.to_records(), allow_unicode=True),
        "terms.obo": "".join(
            f"[Term]\nid: {x.id}\nname: {x.name}\n" + "".join(f"is_a: {p}\n" for p in x.parents) for x in labels
        ),
    }


def tree_files(taxonomy, rng):
    def nested(members):
        return {taxonomy.names[i]: nested(taxonomy.children[i]) for i in members}

    def outline(members, margin):
        return "".join(
            f"{margin}- {taxonomy.names[i]}\n" + outline(taxonomy.children[i], margin + "  ") for i in members
        )

    def records(members):
        return [
            {"title": taxonomy.names[i], "icon": "a.png", "children": records(taxonomy.children[i])} for i in members
        ]

    paths = [taxonomy.path(label) for label in taxonomy]
    codes = [".".join(str(step + 1) for step in taxonomy.chain(i)) for i in range(len(taxonomy))]
    coded = [[code, name] for code, name in zip(codes, taxonomy.names, strict=True)]
    header = [f"Level {level + 1}" for level in range(taxonomy.depth)]
    return {
        "paths.txt": "\n".join(rng.sample(paths, len(paths))),
        "ids.txt": "\n".join(f"{label} - {path}" for label, path in zip(taxonomy, paths, strict=True)),
        "levels.csv": table(header, [path.split(" > ") for path in paths], rng),
        "paths.csv": table(["Path"], [[path] for path in paths], rng),
        "codes.csv": table(["Code", "Title"], coded, rng),
        "codes.txt": "\n".join(map(" ".join, coded)),
        "children.json": json.dumps(records(taxonomy.top)),
        "indented.txt": outline(taxonomy.top, "").replace("- ", ""),
        "nested.json": json.dumps(nested(taxonomy.top)),
        "nested.yaml": yaml.safe_dump(nested(taxonomy.top), allow_unicode=True),
        "outline.md": outline(taxonomy.top, ""),
    }


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("write", "most_parents"), [(tree_files, 1), (graph_files, 1), (graph_files, 3)])
def test_a_random_taxonomy_survives_each_layout(read, seed, write, most_parents):
    taxonomy = random_taxonomy(seed, most_parents)
    for name, text in write(taxonomy, random.Random(seed)).items():
        result = read(text, name)
        assert links(result) == links(taxonomy), name
        if name.endswith((".txt", ".md")):
            assert result.account.rows == len(text.splitlines()), name
        assert result.account.rows == result.account.used + sum(map(len, result.account.left_out.values())), name


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_file_is_read_or_refused_by_name(read, seed):
    rng, taxonomy = random.Random(seed), random_taxonomy(seed)
    for name, text in (tree_files(taxonomy, rng) | graph_files(taxonomy, rng)).items():
        for _ in range(3):
            cut = rng.randrange(len(text))
            text = text[:cut] + rng.choice(["", *'\n\t,">:[{-#']) + text[cut + rng.choice([0, 1, 40]) :] + " "
            try:
                read(text, name)
            except ValueError as error:
                assert name in str(error)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_arrays_agree_with_networkx(seed):
    taxonomy = random_taxonomy(seed, most_parents=3)
    graph = nx.DiGraph((parent, label.id) for label in taxonomy.labels for parent in label.parents or ["root"])
    distances = nx.shortest_path_length(graph, "root")
    assert taxonomy.levels.tolist() == [distances[label] for label in taxonomy]
    for label, row in zip(taxonomy, taxonomy.ancestry.toarray(), strict=True):
        assert {taxonomy.ids[i] for i in row.nonzero()[0]} == nx.ancestors(graph, label) - {"root"} | {label}


def test_a_dag_with_too_many_paths_to_list_is_read_and_drawn(read):
    rows = [
        f"{a} {level}\t{b} {level + 1}" for level in range(59) for a in ("left", "right") for b in ("left", "right")
    ]
    taxonomy = read("\n".join(rows))
    assert (len(taxonomy), taxonomy.depth) == (120, 60)
    assert len(list(draw(taxonomy))) == len(rows) + 2
