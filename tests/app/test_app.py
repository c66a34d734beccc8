import configparser
import gzip
import re
import runpy
import socket
import sys
from pathlib import Path
from urllib.parse import urlsplit

import openpyxl
import pytest
import yaml
from transformers import pipeline

from hf_hierzs.classifier import Classifier
from hf_hierzs.cli.main import main
from hf_hierzs.files import read_table, write_table
from hf_hierzs.taxonomy import Label, Taxonomy
from hf_hierzs.taxonomy.display import code_of

pytest.importorskip("gradio")
expect = pytest.importorskip("playwright.sync_api").expect

import httpx  # noqa: E402

from hf_hierzs.app import Limits, serving  # noqa: E402
from hf_hierzs.app.actions import Actions, Controls  # noqa: E402
from hf_hierzs.app.editing import from_text, to_text  # noqa: E402
from hf_hierzs.app.trial import run_trial  # noqa: E402

ROOT = Path(__file__).parents[2]
OUTLINE = "Food\n  Pizza\n  Sushi\nArts\n  Museums\n  Galleries\n"
SCORES = {"Food": 0.3, "Pizza": 0.9, "Sushi": 0.6, "Arts": 0.05, "Museums": 0.8, "Japanese": 0.95}
CONTROLS = Controls(OUTLINE, "0.5", "rollback", "0.1", True)
LIMITS = Limits(megabytes=0.1, rows=5, labels=20, characters=300)


@pytest.fixture(scope="module")
def classify(tiny_nli):
    return pipeline("zero-shot-hierarchical-classification", model=tiny_nli, threshold=0.5)


@pytest.fixture
def known_scores(monkeypatch):
    """Score each label by its name, and leave decoding to the real pipeline."""

    def score(classifier, texts, progress=None):
        scored = own_score(classifier, texts)
        scored.probabilities[:] = [SCORES.get(name, 0.01) for name in classifier.taxonomy.names]
        return scored

    own_score = Classifier.score
    monkeypatch.setattr(Classifier, "score", score)


@pytest.fixture
def actions(classify, tmp_path):
    (tmp_path / "cache" / "upload").mkdir(parents=True)
    return Actions(classify.classifier, LIMITS, tmp_path / "cache")


@pytest.fixture(scope="module")
def address(classify):
    with serving(classify, limits=LIMITS) as address:
        yield address


@pytest.fixture
def app(page, address):
    page.goto(address)
    page.wait_for_selector(".hz-tree")
    return page


def trial(classify, text, arguments, previous=None):
    return run_trial(classify.classifier.with_arguments(**arguments), text, previous)


def line(page, name):
    return page.locator(".hz-line").filter(has=page.get_by_text(name, exact=True))


def upload_taxonomy(page, path):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload a taxonomy").click()
    chooser.value.set_files(path)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, {"Food": "added", "Pizza": "chosen", "Sushi": "chosen", "Museums": "dropped"}),
        ({"multi_label": False}, {"Food": "added", "Pizza": "chosen", "Sushi": "set aside", "Museums": "dropped"}),
        ({"decoding": "top-down"}, {"Pizza": "dropped", "Sushi": "dropped", "Museums": "dropped"}),
        ({"decoding": "flat"}, {"Pizza": "chosen", "Sushi": "chosen", "Museums": "chosen"}),
    ],
)
def test_each_label_says_what_decoding_did_to_it(classify, known_scores, changes, expected):
    found = trial(classify, "a text", CONTROLS.arguments(LIMITS) | changes)
    assert {found.taxonomy.names[i]: status for i, status in found.statuses.items()} == expected


def test_a_large_taxonomy_shows_its_best_labels_only(classify, known_scores):
    taxonomy = Taxonomy.load({"Food": [*(f"dish {n}" for n in range(98)), "Pizza"]})
    (food,), left_out = trial(classify, "a text", CONTROLS.arguments(LIMITS) | {"taxonomy": taxonomy}).tree()
    assert (food.children[0].name, len(food.children), left_out) == ("Pizza", 16, 83)


def test_the_box_holds_the_friendliest_text_that_loses_nothing(shops, tmp_path):
    table = tmp_path / "labels.csv"
    table.write_text("id,name,parent\nf,Food,\np,Pizza,f\n")
    assert to_text(Taxonomy.load(table), table) == table.read_text()
    assert to_text(from_text(OUTLINE)) == OUTLINE
    coded = Taxonomy([Label("1", "Food"), Label("11", "Pizza", ("1",)), Label("12", "Sushi", ("1",))])
    assert to_text(coded) == "1 Food\n  11 Pizza\n  12 Sushi\n"
    described = Taxonomy([Label("f", "Food", description="To eat", synonyms=("Meals", "Dishes")), Label("a", "Art")])
    for taxonomy in (shops, described):
        assert to_text(taxonomy).startswith("id,name,parents")
        assert from_text(to_text(taxonomy)) == taxonomy


def test_only_an_id_that_adds_something_is_shown_as_a_code():
    ids = {"2382": "2382", "Food > Hot dogs": "", "food.hot-dogs": "", "http://example.org/kinds#k7": "k7"}
    taxonomy = Taxonomy(Label(label, "Hot dogs") for label in ids)
    assert [code_of(taxonomy, i) for i in range(len(ids))] == list(ids.values())


def test_marks_compare_the_same_label_or_say_that_they_cannot(classify, known_scores):
    def marks(*outlines):
        found = None
        for outline in outlines:
            found = trial(classify, "a text", CONTROLS.arguments(LIMITS) | {"taxonomy": from_text(outline)}, found)
        lines = [line for top in found.tree()[0] for line in top.children]
        return {line.name: line.change and round(line.change, 2) for line in lines if line.change != 0}

    reworded = OUTLINE.replace("Sushi", "Japanese")
    assert marks(OUTLINE, reworded) == marks(OUTLINE, reworded, reworded) == {"Japanese": 0.35}
    assert marks(OUTLINE, reworded + "  Opera\n") == {"Japanese": 0.35, "Opera": None}
    assert marks(OUTLINE, OUTLINE.replace("Sushi", "Soup\n  Japanese")) == {"Soup": None, "Japanese": None}
    assert marks(OUTLINE, "Pets\n  Cats\nCars\n  Vans\n") == {}


def test_decoding_is_mentioned_only_when_it_did_something(actions, known_scores):
    assert "Rollback added" in actions.try_text("a text", CONTROLS, None)[0]
    assert "Rollback" not in actions.try_text("a text", Controls(**vars(CONTROLS) | {"threshold": "1"}), None)[0]


def test_a_list_of_texts_is_no_taxonomy_unless_it_is_nested_or_the_visitor_insists(actions):
    (path := actions.cache / "upload" / "mails.txt").write_text("Where is my new parcel?\nI want my money back.\n")
    text, message = actions.open_taxonomy(str(path), OUTLINE, {})
    assert (text, "look like texts" in message, "Read " in message) == (OUTLINE, True, False)
    assert actions.open_taxonomy(str(path), OUTLINE, {"layout": "flat"})[0] == path.read_text()
    path.write_text("Orders\n  Where is my new parcel?\n  I want my money back.\n")
    assert actions.open_taxonomy(str(path), OUTLINE, {})[0] == path.read_text()


def test_columns_can_be_named(actions):
    (path := actions.cache / "upload" / "odd.csv").write_text("k,t,u\n1,Food,\n2,Pizza,1\n3,Sushi,1\n")
    text, _ = actions.open_taxonomy(str(path), OUTLINE, {"columns": "id=k,name=t,parent=u"})
    assert from_text(text).path("3") == "Food > Sushi"


def test_labels_on_one_line_get_a_hint():
    with pytest.warns(UserWarning, match="put each on its own line"):
        from_text("Food, Arts, Books")


def test_a_line_without_a_code_is_one_new_label():
    coded = from_text("11 Food\n  111 Pizza\n  112 Sushi\n21 Arts\n  211 Museums\n")
    edited = from_text(to_text(coded).replace("21 Arts", "  Soup\n21 Arts"))
    (new,) = set(edited.labels) - set(coded.labels)
    assert (len(edited), new.name, new.parents) == (6, "Soup", ("11",))


@pytest.mark.parametrize(("threshold", "heading"), [("0", "Why:"), ("1", "Nearest to a label by:")])
def test_the_words_that_decided_are_shown_also_when_no_label_fits(tiny_embedding, tmp_path, threshold, heading):
    classifier = pipeline("zero-shot-hierarchical-classification", model=tiny_embedding).classifier
    controls = Controls(**vars(CONTROLS) | {"threshold": threshold})
    html, found = Actions(classifier, LIMITS, tmp_path).try_text("the history of museums", controls, None)
    assert heading in html
    words = [word for word, _ in found.result["why"]["words"]]
    assert words and re.findall("<mark><bdi>(.*?)</bdi>", html) == words


@pytest.mark.parametrize(
    ("text", "changes", "message"),
    [
        ("a", {"taxonomy": " "}, "Paste or upload a taxonomy"),
        ("a", {"taxonomy": '{"Food": '}, ">Taxonomy, line 1: This is not valid JSON"),
        ("a", {"taxonomy": "\n".join(f"dish {n}" for n in range(21))}, "has 21 labels, and this page takes 20"),
        ("a", {"threshold": "high"}, "a number from 0 to 1"),
        ("a", {"rollback_thresholds": "0.1, 7"}, "rollback_thresholds must be"),
        ("a" * 301, {}, "301 characters"),
    ],
)
def test_a_mistake_is_shown_on_the_page(actions, text, changes, message):
    html, found = actions.try_text(text, Controls(**vars(CONTROLS) | changes), None)
    assert message in html
    assert found is None


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("long.csv", b"text\n" + b"pizza\n" * 6, ">long.csv has 6 rows"),
        ("large.csv", b"text\n" + b"a" * 200_000, "over the limit of 0.1 MB"),
        ("packed.csv.gz", gzip.compress(b"text\n" + b"a" * 3_000_000), "unpacks to more than 2 MB"),
        ("two.csv", b"a,b\nthe one text,the other text\n", "with “Text column”"),
        ("bare.csv", b"id,text\n", ">bare.csv has no rows"),
        ("mixed.csv", ("text\n" + "пицца и суши\n" * 3).encode("cp1251"), "with “Encoding”"),
        ("fake.xlsx", b"text\npizza\n", ">fake.xlsx is not a real .xlsx file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_table_that_cannot_be_taken_is_refused_by_its_name(actions, name, content, message):
    (path := actions.cache / "upload" / name).write_bytes(content)
    html, output = actions.label_table(str(path), "", "csv", CONTROLS, lambda *_: None, {})
    assert message in html
    assert output is None
    assert str(actions.cache) not in html


def test_a_path_is_never_read(actions, tmp_path):
    (private := tmp_path / "private.txt").write_text("Confidential\n")
    _, found = actions.try_text(str(private), Controls(**vars(CONTROLS) | {"taxonomy": str(private)}), None)
    assert found is None or "Confidential" not in found.taxonomy.names
    for name in (str(private), str(actions.cache / ".." / "private.txt")):
        text, message = actions.open_taxonomy(name, OUTLINE, {})
        assert text == OUTLINE
        assert "was not uploaded" in message
        assert actions.label_table(name, "", "csv", CONTROLS, lambda *_: None, {})[1] is None


@pytest.mark.slow
def test_the_server_takes_nothing_but_uploads_within_the_limit(address, tmp_path):
    (private := tmp_path / "private.txt").write_text("Confidential\n")
    with httpx.Client(base_url=f"{address}gradio_api/", trust_env=False, timeout=60) as client:

        def open_taxonomy(path):
            data = ["", {"path": path, "meta": {"_type": "gradio.FileData"}}]
            event = client.post("call/open_taxonomy", json={"data": data}).json()["event_id"]
            return client.get(f"call/open_taxonomy/{event}").text

        (uploaded,) = client.post("upload", files={"files": ("mine.txt", private.read_bytes())}).json()
        assert "Confidential" in open_taxonomy(uploaded)
        assert "event: error" in open_taxonomy(str(private))
        assert "was not uploaded" in open_taxonomy(f"{address}config")
        assert client.get("info", headers={"Host": "other.test"}).status_code == 403
        assert client.get(f"file={private}").status_code == 403
        assert client.get(f"file={address}config").text == "This server fetches nothing."
        assert client.post("upload", files={"files": ("large.txt", b"a" * 200_000)}).status_code == 413


@pytest.mark.slow
def test_trying_a_text_and_rewording_a_label(known_scores, app):
    app.fill("#taxonomy textarea", OUTLINE)
    app.fill("#text textarea", "a slice")
    app.keyboard.press("Enter")
    expect(app.locator(".hz-paths p")).to_have_text(["Food › Pizza 0.90", "Food › Sushi 0.60"])
    expect(app.locator(".hz-decoding")).to_contain_text("Rollback added Food")
    expect(line(app, "Museums")).to_have_text("Museums dropped 0.80")

    app.fill("#taxonomy textarea", OUTLINE.replace("Sushi", "Japanese"))
    app.keyboard.press("Shift+Enter")
    expect(line(app, "Japanese")).to_have_text("Japanese was Sushi chosen ▲ +0.35 0.95")
    app.fill("#text textarea", "a" * 301)
    app.keyboard.press("Shift+Enter")
    expect(app.locator("#result")).to_contain_text("this page takes 300")
    app.fill("#text textarea", "a slice")
    app.get_by_role("button", name="Decoding").click()
    app.get_by_label("top-down").check()
    expect(app.locator(".hz-paths")).to_have_text("No label fits")

    app.reload()
    expect(line(app, "Japanese")).to_have_text("Japanese dropped 0.95")
    expect(app.locator("#text textarea")).to_have_value("a slice")


@pytest.mark.slow
def test_typed_labels_outlast_an_upload_an_older_tab_and_a_refused_file(app, browser, address, tmp_path):
    box = app.locator("#taxonomy textarea")
    older = browser.new_page()
    older.goto(address)
    older.wait_for_selector(".hz-tree")
    box.fill(OUTLINE)
    older.fill("#text textarea", "a slice")
    older.click("#classify")
    older.close()

    (tmp_path / "mails.txt").write_text("Where is my new parcel?\nI want my money back.\n")
    upload_taxonomy(app, tmp_path / "mails.txt")
    expect(app.locator("#opened")).to_contain_text("look like texts")
    app.reload()
    expect(box).to_have_value(OUTLINE)
    app.get_by_role("button", name="How to read it").click()
    app.get_by_role("combobox", name="Layout").click()
    app.get_by_role("option", name="flat").click()
    expect(app.locator(".hz-tree > li")).to_have_count(6)
    expect(box).to_have_value(OUTLINE)

    deep = "".join(f"{'  ' * level}Manufacturing of things {level}\n" for level in range(7))
    (tmp_path / "deep.txt").write_text(deep)
    box.fill(typed := OUTLINE + "Books\n")
    upload_taxonomy(app, tmp_path / "deep.txt")
    expect(box).to_have_value(deep)
    app.set_viewport_size({"width": 820, "height": 900})
    assert line(app, "Manufacturing of things 6").locator(".hz-name").bounding_box()["height"] < 50
    for expected in (typed, deep):
        app.get_by_role("button", name="Undo").click()
        expect(box).to_have_value(expected)


@pytest.mark.slow
def test_uploads_with_markup_come_back_labelled(app, classify, markup, tmp_path):
    taxonomy = Taxonomy.from_records([{"id": "17", "name": markup}, {"id": "18", "name": "Pizza", "parents": ["17"]}])
    book = openpyxl.Workbook()
    sheets = {book.active: [["x", "Old", ""]], book.create_sheet("New"): [["17", markup, ""], ["18", "Pizza", "17"]]}
    for sheet, rows in sheets.items():
        for row in (["id", "name", "parent"], *rows, *([["y", "Older", "x"]] if sheet is book.active else [])):
            sheet.append(row)
    book.save(tmp_path / "labels.xlsx")
    upload_taxonomy(app, tmp_path / "labels.xlsx")
    expect(app.locator("#opened")).to_contain_text("Type another into “Sheet”")
    app.get_by_role("combobox", name="Sheet").fill("New")
    app.keyboard.press("Enter")
    expect(app.locator(".hz-name")).to_have_text([markup, "Pizza"])
    expect(app.locator(".hz-line .hz-code")).to_have_text(["17", "18"])
    expect(app.locator(".hz-account")).to_contain_text("parents")
    app.get_by_role("button", name="Decoding").click()
    threshold = app.get_by_label("Threshold").first
    expect(threshold).to_have_value("0.5")
    threshold.click()  # unlike `fill`, this waits until the box has come to rest
    threshold.fill(markup)
    app.keyboard.press("Enter")
    expect(app.locator("#result [role=alert]")).to_contain_text(markup)
    threshold.fill("0")

    texts = [markup, "good cheese", ""]
    write_table(tmp_path / "texts.csv", ["id", "text"], [{"id": f"00{n}", "text": t} for n, t in enumerate(texts)])
    app.get_by_role("tab", name="Label a table").click()
    (tmp_path / "large.csv").write_text("text\n" + "a" * 200_000)
    app.set_input_files("#table-file input[type=file]", tmp_path / "large.csv")
    expect(app.get_by_text("large.csv is over the limit of 0.1 MB")).to_be_visible()
    app.set_input_files("#table-file input[type=file]", tmp_path / "texts.csv")
    expect(app.locator("#table-file a[download]")).to_be_visible()
    app.get_by_label("xlsx", exact=True).check()
    app.get_by_role("button", name="Label the table").click()
    expect(app.locator("#summary td").first).to_have_text(markup)
    with app.expect_download() as download:
        app.get_by_text("Download the labelled table").click()
    assert download.value.suggested_filename == "texts-labelled.xlsx"
    download.value.save_as(tmp_path / "labelled.xlsx")
    rows = list(read_table(tmp_path / "labelled.xlsx"))
    assert [(row["id"], row["predicted_id"] or "") for row in rows] == [("000", "18"), ("001", "18"), ("002", "")]
    expected = classify(texts[1], taxonomy=taxonomy, threshold=0)["paths"][0]["score"]
    assert float(rows[1]["predicted_score"]) == pytest.approx(expected, abs=1e-3)
    expect(app.locator("#summary .hz-code").first).to_have_text("18")

    link = app.get_by_text("Download the labelled table")
    app.get_by_label("csv", exact=True).check()
    expect(link).to_be_hidden()
    app.get_by_role("button", name="Label the table").click()
    expect(link).to_be_visible()
    app.fill("#taxonomy textarea", OUTLINE)
    expect(link).to_be_hidden()
    expect(app.locator("#summary td, #opened p")).to_have_count(0)
    expect(app.get_by_role("combobox", name="Sheet").first).to_have_value("Automatic")


@pytest.mark.slow
def test_the_command_keeps_to_loopback_and_cleans_up(tiny_embedding, tmp_path, monkeypatch, capsys):
    (tmp_path / "labels.txt").write_text(OUTLINE)
    monkeypatch.setenv("GRADIO_SERVER_NAME", "127.0.0.2")
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "True")
    hosts, seen, resolve = set(), {}, socket.getaddrinfo

    def getaddrinfo(host, *args, **kwargs):
        hosts.add(host)
        if host != "127.0.0.1":
            raise socket.gaierror(f"{host} is not loopback")
        return resolve(host, *args, **kwargs)

    def visit():
        seen["address"] = address = capsys.readouterr().out.split()[1]
        seen["config"] = httpx.get(f"{address}config", trust_env=False).json()
        (seen["upload"],) = httpx.post(f"{address}gradio_api/upload", files={"files": b"a"}, trust_env=False).json()
        assert Path(seen["upload"]).exists()
        assert main(["app", "--port", str(urlsplit(address).port)]) == 2
        assert "Choose another --port" in capsys.readouterr().err
        raise KeyboardInterrupt

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    monkeypatch.setattr("hf_hierzs.cli.app._wait", visit)
    assert main(["app", "--model", tiny_embedding, "--taxonomy", str(tmp_path / "labels.txt")]) == 130
    assert {urlsplit(seen["address"]).hostname} == hosts == {"127.0.0.1"}
    assert seen["config"]["analytics_enabled"] is False
    assert OUTLINE in [component["props"].get("value") for component in seen["config"]["components"]]
    assert not Path(seen["upload"]).exists()


def test_a_missing_extra_names_its_install_command(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "gradio", None)
    monkeypatch.delitem(sys.modules, "hf_hierzs.app")
    assert main(["app"]) == 2
    assert 'pip install ".[app]"' in capsys.readouterr().err


def test_the_space_asks_for_what_the_package_needs():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    space = ROOT / "hub_cards" / "space"
    assert set(setup["options"]["install_requires"].split()) <= set((space / "requirements.txt").read_text().split())
    card = yaml.safe_load((space / "README.md").read_text().split("---")[1])
    assert (space / card["app_file"]).is_file()
    assert f"gradio>={card['sdk_version'].removesuffix('.0')}" in setup["options.extras_require"]["app"]


@pytest.mark.slow
def test_the_space_serves_the_page(tiny_embedding, monkeypatch):
    monkeypatch.setenv("HIERZS_MODEL", tiny_embedding)
    monkeypatch.setenv("GRADIO_SERVER_NAME", "127.0.0.1")

    def visit(greeting, **_):
        raise SystemExit(httpx.get(f"{greeting.split()[-1]}config", trust_env=False).text)

    with pytest.raises(SystemExit, match="up to 2 MB and 1,000 rows"):
        runpy.run_path(str(ROOT / "hub_cards" / "space" / "app.py"), {"print": visit})
