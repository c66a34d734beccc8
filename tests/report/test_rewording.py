import json
import re
from pathlib import Path

import pytest

from hf_hierzs.cli.main import main
from hf_hierzs.files import write_table
from hf_hierzs.taxonomy import Label, Taxonomy
from hf_hierzs.taxonomy.rewording import Pairing

BEFORE = {"Food": ["Pizza", "Sushi", "Bread rolls"], "Arts": ["Museums", "Cinema"]}
GOLD = ["Pizza", "Sushi", "Sushi", "Bread rolls", "Museums", "Cinema"]


def paired(old, new):
    """Return the changed names from new to old, and the guessed ones."""
    pairing = Pairing(Taxonomy.load(old), Taxonomy.load(new))
    former = [None if i < 0 else pairing.old.names[i] for i in pairing.source]
    changed = {now: was for now, was in zip(pairing.new.names, former, strict=True) if now != was}
    return changed, {pairing.new.names[i] for i in pairing.guessed}


@pytest.mark.parametrize(
    ("edit", "changed", "guessed"),
    [
        (
            {"Food": ["Pizza", "Japanese", "Bread rolls"], "Arts": ["Opera", "Museums", "Cinema"]},
            {"Japanese": "Sushi", "Opera": None},
            set(),
        ),
        ({"Food": ["Japanese", "Bread rolls"], "Arts": ["Museums", "Cinema", "Pizza"]}, {"Japanese": "Sushi"}, set()),
        (
            {"Food": ["Pizza", "Japanese", "Bread rolls", "Soup"]},
            {"Japanese": "Sushi", "Soup": None},
            {"Japanese"},
        ),
        (
            {"Food": ["Pizza", "Fresh bread", "Japanese"]},
            {"Fresh bread": "Bread rolls", "Japanese": "Sushi"},
            {"Fresh bread", "Japanese"},
        ),
        ({"Food": ["Pizza", "Japanese", "Soup", "Bread rolls"]}, {"Japanese": None, "Soup": None}, set()),
    ],
)
def test_a_reworded_label_is_followed_through_other_edits(edit, changed, guessed):
    assert paired(BEFORE, BEFORE | edit) == (changed, guessed)


def test_children_and_descriptions_tell_swapped_siblings_apart():
    new = {"Culture": ["Museums", "Films"], "Meals": BEFORE["Food"]}
    assert paired(BEFORE, new) == ({"Culture": "Arts", "Meals": "Food", "Films": "Cinema"}, set())
    old = Taxonomy([Label("a", "a", description="first"), Label("b", "b", description="second")])
    new = Taxonomy([Label("c", "c", description="second"), Label("d", "d", description="first")])
    assert paired(old, new) == ({"c": "b", "d": "a"}, set())


@pytest.fixture
def report(tmp_path, monkeypatch, capsys):
    """Write the baseline, in which one Sushi is missed, and return a function that writes the next report."""
    monkeypatch.chdir(tmp_path)

    def write(edit, predicted, *flags):
        (taxonomy := Taxonomy.load(BEFORE | edit)).save("labels.json")
        rows = [
            {"text": f"text {n}", "labels": gold, "predicted_labels": taxonomy.complete([label])}
            for n, (gold, label) in enumerate(zip(GOLD, predicted, strict=True))
        ]
        write_table("data.csv", list(rows[0]), rows)
        command = ["report", "data.csv", "--taxonomy", "labels.json", "--predictions", "data.csv"]
        status = main([*command, "--output", "after.html", *flags])
        page = Path("after.html").read_text(encoding="utf-8") if status == 0 else ""
        return status, capsys.readouterr().err, page

    write({}, ["Pizza", "Pizza", *GOLD[2:]])
    Path("after.html").rename("before.html")
    return lambda edit, predicted, *flags: write(edit, predicted, "--baseline", "before.html", *flags)


def f1_of(page, name):
    """Return a label's F1 in the baseline and now."""
    data = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])
    index = [label["name"] for label in data["taxonomy"]].index(name)
    return data["before"][index], data["values"][index]


def test_rewording_one_label_and_adding_another_gives_the_true_change(report):
    edit = {"Food": ["Pizza", "Japanese", "Bread rolls"], "Arts": ["Museums", "Cinema", "Opera"]}
    status, messages, page = report(edit, ["Pizza", "Japanese", "Japanese", *GOLD[3:]])
    assert (status, "warning" in messages) == (0, False)
    assert f1_of(page, "Japanese") == (0.6667, 1)


def test_a_label_that_cannot_be_followed_leads_to_rename_and_never_to_a_false_gain(report):
    edit, predicted = {"Food": ["Pizza", "Soup", "Japanese", "Bread rolls"]}, ["Pizza", "Soup", "Soup", *GOLD[3:]]
    status, messages, _ = report(edit, predicted)
    assert (status, "--rename" in messages, "--skip-unknown" in messages) == (2, True, False)
    status, messages, page = report(edit, predicted, "--skip-unknown")
    assert (status, "Not compared" in messages, 'id="changes"' in page) == (0, True, False)
    Path("rename.csv").write_text("Sushi,Japanese\n")
    assert f1_of(report(edit, predicted, "--rename", "rename.csv")[2], "Japanese") == (0.6667, 0)


def test_siblings_that_were_reworded_together_raise_a_question(report):
    predicted = ["Italian", "Japanese", "Japanese", *GOLD[3:]]
    status, messages, page = report({"Food": ["Italian", "Japanese", "Bread rolls"]}, predicted)
    assert (status, "'Pizza → Italian', 'Sushi → Japanese'?" in messages, ">guessed<" in page) == (0, True, True)

    swapped = {"Food": ["Japanese", "Italian", "Bread rolls"]}
    status, messages, _ = report(swapped, predicted)
    assert (status, "Did 'Pizza' become 'Japanese' or 'Italian'?" in messages) == (2, True)
    Path("rename.csv").write_text("Pizza,Italian\nSushi,Japanese\n")
    status, messages, page = report(swapped, predicted, "--rename", "rename.csv")
    assert (status, "warning" in messages, f1_of(page, "Japanese")) == (0, False, (0.6667, 1))
