import threading
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from servers import run_command, running, wait_until
from transformers import pipeline

from hf_hierzs.app.review.answers import AnswerFile, text_id
from hf_hierzs.app.review.learner import Learner
from hf_hierzs.app.review.session import Session
from hf_hierzs.cli.main import main
from hf_hierzs.files import read_table, write_table
from hf_hierzs.taxonomy import Label, Taxonomy

pytest.importorskip("fastapi")
expect = pytest.importorskip("playwright.sync_api").expect

import httpx  # noqa: E402

from hf_hierzs.app.review.api import Places, create_api  # noqa: E402

TASK = "zero-shot-hierarchical-classification"
TEXTS = [
    f"{first} and {second}" for first in ("bread", "wine", "fish", "history") for second in ("cake", "rice", "a novel")
]
OWN_PAGE = {"X-Hierzs-Review": "1"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, shops):
    monkeypatch.chdir(tmp_path)
    shops.save("shops.json")
    save_texts([*TEXTS, "", TEXTS[0].upper()])


@pytest.fixture(scope="module")
def classify(tiny_embedding, shops):
    return pipeline(TASK, model=tiny_embedding, taxonomy=shops)


@pytest.fixture
def session(classify, shops):
    return Session(classify, TEXTS, AnswerFile(Path("answers.csv"), shops, {}))


def save_texts(texts):
    write_table("texts.csv", ["id", "text"], [{"id": f"0{n}", "text": text} for n, text in enumerate(texts)])


def on_disk():
    return {row["text"]: row["label"] for row in read_table("answers.csv")}


@contextmanager
def reviewing(classify, port=0):
    table = read_table("texts.csv")
    texts = [row["text"] for row in table]
    session = Session(classify, texts, AnswerFile(Path("answers.csv"), classify.taxonomy, {}))
    with running(
        create_api(session, Learner(classify, session), Places(table, ["text"], Path("model"))), port
    ) as address:
        yield address


def press(page, *keys):
    """Press keys of which the last brings another text, and return the text that they were about."""
    text = page.text_content("#text")
    for key in keys:
        page.keyboard.press(key)
    page.wait_for_function("text => document.querySelector('#text').textContent !== text", arg=text)
    return text


def suggestions(page):
    return page.locator("#suggestions .name").all_text_contents()


def test_every_fourth_text_is_random_and_skipped_ones_come_last(session, classify):
    session.prepare(classify, TEXTS[:6], reserve=2)
    questions = [session.ask() for _ in TEXTS]
    assert [question.text for question in questions[:3]] == TEXTS[:3]
    assert [question.is_random for question in questions[:4]] == [False, False, False, True]
    assert all(question.is_random for question in questions[8:])
    assert sorted(question.text for question in questions) == sorted(TEXTS)
    for question in questions[1:]:
        session.answer(question.id, ["Pizza"])
    assert session.ask() == questions[0]
    session.answer(questions[0].id, [])
    assert session.ask() is None


def test_an_answer_whose_label_is_gone_is_asked_first(classify, shops):
    write_table("answers.csv", ["text", "label"], [{"text": "from another file", "label": "Opera"}])
    session = Session(classify, TEXTS, AnswerFile(Path("answers.csv"), shops, {}))
    assert (session.ask().text, session.counts()) == ("from another file", (0, 1))


def test_answers_never_wait_for_the_learner_which_catches_up(session, classify, monkeypatch):
    from hf_hierzs import fit

    gate, calls = threading.Event(), []

    def slow_fit(classify, train, unlabeled):
        calls.append(len(train or ()))
        assert gate.wait(60)
        if len(train or ()) == 4:
            raise RuntimeError("out of memory")
        return fit(classify, train=train, unlabeled=unlabeled)

    monkeypatch.setattr("hf_hierzs.app.review.learner.fit", slow_fit)
    learner = Learner(classify, session)
    with learner.running():
        wait_until(lambda: calls)
        for label in ("Books", "Sushi", "Museums"):
            session.answer((question := session.ask()).id, [label])
        assert (len(on_disk()), learner.is_behind) == (3, True)
        gate.set()
        assert learner.up_to_date()(question.text)["paths"][0]["ids"][-1] == "Museums"
        assert calls == [0, 3]
        session.answer(session.ask().id, ["Pizza"])
        with pytest.raises(ValueError, match="could not learn from the answers: out of memory"):
            learner.up_to_date()
        session.answer(session.ask().id, ["Pizza"])
        assert learner.up_to_date() and learner.examples_learned == 5


def test_a_model_that_cannot_learn_still_suggests_and_picks(tiny_nli, shops):
    classify = pipeline(TASK, model=tiny_nli, taxonomy=shops)
    session = Session(classify, TEXTS[:3], AnswerFile(Path("answers.csv"), shops, {}))
    with (learner := Learner(classify, session)).running():
        for labels in ([], ["Pizza"]):
            session.answer(session.ask().id, labels)
            assert learner.up_to_date().model.kind == "cross-encoder"
    assert len(session.ask().guess.suggestions) == 5


def test_other_sites_are_not_obeyed(classify):
    answer = {"id": text_id(TEXTS[0]), "labels": ["Pizza"]}
    with reviewing(classify) as address, httpx.Client(base_url=address, trust_env=False, verify=False) as client:
        for headers in ({}, OWN_PAGE | {"Origin": "http://other.test"}, OWN_PAGE | {"Host": "other.test"}):
            assert client.post("/api/answer", json=answer, headers=headers).status_code in (400, 403)
            assert client.post("/api/save", headers=headers).status_code in (400, 403)
            assert client.get("/api/setup", headers=headers).status_code in (400, 403)
        preflight = {"Origin": "http://other.test", "Access-Control-Request-Method": "POST"}
        assert "access-control-allow-origin" not in client.options("/api/answer", headers=preflight).headers
        assert "frame-ancestors 'none'" in client.get("/").headers["Content-Security-Policy"]
        for wrong in ({"labels": ["Opera"]}, {"id": "unknown"}):
            assert "Reload the page" in client.post("/api/answer", json=answer | wrong, headers=OWN_PAGE).text
        assert not Path("answers.csv").exists() and not Path("model").exists()
        assert client.post("/api/answer", json=answer, headers=OWN_PAGE | {"Origin": address}).status_code == 200
        assert list(on_disk().values()) == ["Pizza"]


def test_the_command_refuses_what_would_lose_a_file(tiny_embedding, monkeypatch, capsys):
    command = ["review", "texts.csv", "--taxonomy", "shops.json", "--model", tiny_embedding, "--port", "0"]
    for name, message in (("texts.csv", "written over"), ("shops.json", "written over"), ("a.xlsx", "Name a .csv")):
        assert main([*command, "--answers", name]) == 2
        assert message in capsys.readouterr().err
    command += ["--answers", "answers.csv"]
    assert run_command(command, lambda _: main(command), monkeypatch) == (0, 2)
    assert "Another `hierzs review` is writing" in capsys.readouterr().err


@pytest.mark.slow
def test_a_person_labels_by_keyboard_and_takes_the_model_and_the_table(page, classify, shops):
    with reviewing(classify) as address:
        page.goto(address)
        expect(page.locator("#suggestions li")).to_have_count(5)
        expected = {}
        second = suggestions(page)[1]
        expected[press(page, "2")] = second
        assert on_disk() == expected
        first, _, third, *_ = suggestions(page)
        expected[press(page, "Space", "Shift+Digit3", "Enter")] = f'["{first}", "{third}"]'
        expected[press(page, "/", *"sush", "Enter")] = "Sushi"
        expected[press(page, "n")] = "[]"
        place = next(n for n, name in enumerate(suggestions(page)) if name in ("Pizza", "Sushi"))
        expected[press(page, *["ArrowDown"] * place, "ArrowLeft", "Enter")] = "Restaurants"
        skipped = press(page, "s")
        mistaken = press(page, "1")
        following = press(page, "u")
        assert (page.text_content("#text"), on_disk()) == (mistaken, expected)
        page.locator("#found").get_by_text("Books").click()
        expect(page.locator("#text")).to_have_text(following)
        assert on_disk() == expected | {mistaken: "Books"}
        expect(page.locator("#answered")).to_have_text("6")

        page.get_by_role("button", name="Save the model").click()
        expect(page.locator("#notice")).to_contain_text("--model model")
        assert pipeline(TASK, model="model")(mistaken)["labels"] == ["Books"]
        page.select_option("#format", "xlsx")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download the table").click()
        download.value.save_as(download.value.suggested_filename)
    rows = list(read_table("texts-labelled.xlsx"))
    assert [row["id"] for row in rows] == [f"0{n}" for n in range(14)]
    by_person = {row["text"].lower(): row["final_id"] for row in rows if row["labelled_by"] == "person"}
    assert by_person.keys() == {text.lower() for text in on_disk()}
    assert by_person[mistaken.lower()] == "Books"
    (row,) = (row for row in rows if row["text"] == skipped)
    paths = pipeline(TASK, model="model")(skipped)["paths"]
    assert (row["labelled_by"], row["final_id"] or None) == ("model", paths[0]["ids"][-1] if paths else None)


@pytest.mark.slow
def test_a_reload_a_second_tab_and_a_restart_lose_nothing(page, browser, classify):
    with reviewing(classify) as address:
        page.goto(address)
        expect(page.locator("#suggestions li")).to_have_count(5)
        first = press(page, "n")
        shown = page.text_content("#text")
        page.reload()
        expect(page.locator("#text")).to_have_text(shown)

        other = browser.new_page()
        other.goto(address)
        expect(other.locator("#suggestions li")).to_have_count(5)
        second = press(other, "n")
        assert on_disk().keys() == {first, second} and second != shown
        # A duplicated tab starts on the same text.
        httpx.post(
            f"{address}/api/answer",
            json={"id": text_id(shown), "labels": ["Books"]},
            headers=OWN_PAGE,
            trust_env=False,
            verify=False,
        )
        page.keyboard.press("n")
        expect(page.locator("#earlier")).to_have_text("Its answer so far: Books")
        assert on_disk()[shown] == "Books"
        press(page, "n")
        assert on_disk()[shown] == "[]"

    page.keyboard.press("1")
    expect(page.locator("#problem")).to_contain_text("Not saved. The server does not answer")
    with reviewing(classify, urlsplit(address).port):
        last = press(page, "n")
        assert on_disk().keys() == {first, second, shown, last}
        expect(page.locator("#problem")).to_be_hidden()


@pytest.mark.slow
def test_codes_and_descriptions_show_and_markup_stays_text(page, tiny_embedding, markup):
    taxonomy = Taxonomy([Label("10", markup), Label("1010", f"a{markup}", ("10",), description=f"b{markup}")])
    save_texts([markup])
    with reviewing(pipeline(TASK, model=tiny_embedding, taxonomy=taxonomy)) as address:
        page.goto(address)
        expect(page.locator("#text")).to_have_text(markup)
        expect(page.locator("#suggestions bdi, #suggestions .description")).to_have_text(
            ["1010", f"a{markup}", markup, f"b{markup}"]
        )
        page.locator("#suggestions .above bdi").click()
        expect(page.locator("#text")).to_contain_text("Every text has an answer")
    assert on_disk() == {markup: "10"}
