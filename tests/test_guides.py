"""The guides' own commands, in order, with the edits that they ask of a reader."""

import json
import re
import shutil

import openpyxl
import pandas as pd
import pytest
from manuals import ROOT, blocks, post, run_shell

pytestmark = pytest.mark.slow


def shape(text):
    """Return `text` without what differs between machines: its numbers, and the words of an explanation."""
    return " ".join(re.sub(r"\d[\d.,]*|(?<=why: )[^;\n]*", "#", text).split())


class Guide:
    def __init__(self, name, monkeypatch, capsys):
        self.text = (ROOT / "docs" / "guides" / f"{name}.md").read_text(encoding="utf-8")
        self.blocks, self.monkeypatch, self.capsys = blocks(self.text), monkeypatch, capsys

    def run(self, command, visit=None):
        """Run the next block, which has `command`. Check the output that the guide shows, and return it all."""
        _, code = self.blocks.pop(0)
        assert command in code
        run_shell(code, self.monkeypatch, visit)
        printed = "".join(self.capsys.readouterr())
        if self.blocks and self.blocks[0][0] == "text":
            shown = self.blocks.pop(0)[1].splitlines()
            assert [line for line in shown if shape(line) not in shape(printed)] == [], printed
        return printed


@pytest.fixture
def open_guide(tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples" / "data", tmp_path / "examples" / "data")
    monkeypatch.chdir(tmp_path)

    def open_guide(name):
        guide = Guide(name, monkeypatch, capsys)
        guide.run("cp -r")
        return guide

    return open_guide


def table(text, heading):
    """Return the two columns of the Markdown table under `heading`, as a dict."""
    rows = text.partition(heading)[2].partition("\n\n")[0].splitlines()[2:]
    return dict(row.strip("| ").split(" | ") for row in rows)


def edit(path, column, typed):
    """Type `typed(row)` into `column` of each row for which it gives a value, as in a spreadsheet."""
    book = openpyxl.load_workbook(path)
    header, *rows = book.active.rows
    names = [cell.value for cell in header]
    for cells in rows:
        if value := typed(dict(zip(names, (cell.value for cell in cells), strict=True))):
            cells[names.index(column)].value = value
    book.save(path)


def metric(printed, name):
    return float(re.search(rf"^{name} +(\S+)", printed, re.MULTILINE)[1])


def test_support_tickets(open_guide):
    pytest.importorskip("fastapi")
    from hf_hierzs.review.source import text_id

    guide = open_guide("support-tickets")
    guide.run("hierzs classify inbox.csv")
    labelled = pd.read_excel("labelled.xlsx")
    assert set(labelled["language"].dropna()) >= {"de", "es", "fr", "it", "pl", "zh"}
    assert labelled["predicted_path"].notna().mean() > 0.85
    assert "pantalon" in guide.run("--explain")
    before = metric(guide.run("hierzs evaluate"), "leaf_accuracy")

    answer = {"id": text_id("Ich habe mein Passwort vergessen"), "labels": ["Account > Password reset"]}
    guide.run("hierzs review", lambda address: post(f"{address}/api/answer", json=answer))
    assert len(pd.read_csv("answers.csv")) == 51
    printed = guide.run("hierzs fit")
    assert "multilingual" in printed
    assert 0.6 <= before < metric(printed, "leaf_accuracy") >= 0.75

    reply = json.loads(re.search(r"^{.*", guide.run("curl"), re.MULTILINE)[0])
    assert reply["labels"] == ["Account", "Account > Offboarding"]
    assert not guide.blocks


def test_product_feed(open_guide):
    guide = open_guide("product-feed")
    guide.run("hierzs crosswalk")
    marks = table(guide.text, "| `source_path` |")

    def mark(row):
        asked = marks.get(row["source_path"], "")
        return "no" if asked.startswith("`no`") else "x" if row["target_path"].split(" > ")[-1] in asked else None

    edit("crosswalk.xlsx", "keep", mark)
    assert (pd.read_excel("crosswalk.xlsx")["keep"] == "x").sum() == 9
    edit("crosswalk.xlsx", "target_id", lambda row: (row["source_path"], row["rank"]) == ("Basecamp", 1) and "Outdoors")

    guide.run("hierzs classify week1.csv")
    week1 = pd.read_excel("week1.xlsx").set_index("title")
    assert week1.loc["Folding camp kettle 1 L", "predicted_path"] == "Outdoors > Camp cooking"
    corrections = table(guide.text, "| `title` |")
    edit("week1.xlsx", "predicted_path", lambda row: corrections.get(row["title"]))
    guide.run("hierzs fit")

    guide.run("--previous")
    week2 = pd.read_excel("week2.xlsx").set_index("title")
    counts = week2["status"].value_counts()
    assert (counts["new"], counts["changed"], counts["kept"] + counts["corrected"]) == (18, 3, 78)
    assert counts["corrected"] >= len(corrections) - 2
    assert all(week2.loc[title, "predicted_path"].endswith(name) for title, name in corrections.items())
    kept = week2[week2["status"] == "kept"]
    assert kept["predicted_id"].equals(week1.loc[kept.index, "predicted_id"])
    assert not guide.blocks


def test_occupations(open_guide):
    guide = open_guide("occupations")
    guide.run("--explain")
    guide.run("hierzs audit")
    about = (ROOT / "examples" / "data" / "README.md").read_text(encoding="utf-8")
    responses, codes = (re.findall(r"\d+", line) for line in re.findall(r"^\| (?:response|right code) .*", about, re.M))
    read = {str(response) for response in pd.read_excel("audit.xlsx")["response"][:30]}
    found = {response: code for response, code in zip(responses, codes, strict=True) if response in read}
    assert len(found) >= 8
    edit("audit.xlsx", "corrected", lambda row: found.get(str(row["response"])))

    guide.run("--target-precision")
    guide.run("hierzs classify survey.csv")
    coded = pd.read_excel("coded.xlsx")
    assert coded["needs_review"].equals(coded["predicted_id"].isna())
    assert coded["suggestion_3_id"].notna().all()
    printed = guide.run("hierzs evaluate")
    assert metric(printed, "answer_precision") >= 0.88
    assert metric(printed, "coverage") >= 0.8

    shares = re.findall(r"^ *(\d) .* (\S+)% +(\S+)% +(\S+)%$", guide.run("hierzs shares"), re.MULTILINE)
    # The shares of the groups from which the 1,000 titles were drawn.
    true_shares = {"1": 17.7, "2": 12.7, "3": 19.1, "4": 18.9, "5": 13.0, "6": 18.6}
    assert sum(float(low) <= true_shares[group] <= float(high) for group, _, low, high in shares) >= 5
    assert not guide.blocks
