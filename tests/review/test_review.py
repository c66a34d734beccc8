import threading
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from servers import run_command, running, wait_until

from hf_hierzs.classifier import Classifier
from hf_hierzs.cli.main import main
from hf_hierzs.files import read_table, write_table
from hf_hierzs.review.answers import AnswerFile
from hf_hierzs.review.learner import Learner, unattended_share
from hf_hierzs.review.session import Session
from hf_hierzs.review.source import Source, text_id
from hf_hierzs.taxonomy import Label, Taxonomy

pytest.importorskip("fastapi")
expect = pytest.importorskip("playwright.sync_api").expect

import httpx  # noqa: E402

from hf_hierzs.review.api import create_api  # noqa: E402

TEXTS = [
    f"{first} and {second}" for first in ("bread", "wine", "fish", "history") for second in ("cake", "rice", "a novel")
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, shops):
    monkeypatch.chdir(tmp_path)
    shops.save("shops.json")
    save_texts([*TEXTS, "", TEXTS[0].upper()])


@pytest.fixture(scope="module")
def classify(tiny_embedding, shops):
    return Classifier.load(tiny_embedding, taxonomy=shops)


@pytest.fixture
def session(classify):
    return session_of(classify)


def session_of(classify, text_columns=None):
    source = Source(read_table("texts.csv"), text_columns)
    return Session(classify, source, AnswerFile(Path("answers.csv"), classify.taxonomy, {}, source))


def save_texts(texts):
    write_table("texts.csv", ["id", "text"], [{"id": f"0{n}", "text": text} for n, text in enumerate(texts)])


def on_disk():
    return {row["text"]: row["label"] for row in read_table("answers.csv")}


@contextmanager
def reviewing(classify, port=0, text_columns=None):
    session = session_of(classify, text_columns)
    with running(create_api(session, Learner(classify, session), Path("model")), port) as address:
        yield address


def post(address, route, headers=None, **body):
    return httpx.post(f"{address}/api/{route}", json=body, headers=headers, trust_env=False, verify=False, timeout=60)


def visit(page, address):
    page.goto(address)
    expect(page.locator("#suggestions li")).to_have_count(5)
    return page


def press(page, *keys):
    """Look at the text, press keys of which the last brings another one, and return the first."""
    page.wait_for_timeout(250)
    text = page.text_content("#text")
    for key in keys:
        page.keyboard.press(key)
    page.wait_for_function("text => document.querySelector('#text').textContent !== text", arg=text)
    return text


def suggestions(page):
    return page.locator("#suggestions .name").all_text_contents()


def test_every_fourth_text_is_random_and_skipped_ones_come_last(session, classify):
    session.prepare(classify, TEXTS[:6], num_random=2)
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
    assert session_of(classify).ask().text == "from another file"


def test_answers_never_wait_for_the_learner_which_catches_up(session, classify, monkeypatch):
    from hf_hierzs import fit

    gate, calls = threading.Event(), []

    def slow_fit(classify, train, unlabeled):
        calls.append(len(train or ()))
        assert gate.wait(60)
        if len(train or ()) == 4:
            raise RuntimeError("out of memory")
        return fit(classify, train=train, unlabeled=unlabeled)

    monkeypatch.setattr("hf_hierzs.review.learner.fit", slow_fit)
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
    session = session_of(classify := Classifier.load(tiny_nli, taxonomy=shops))
    with (learner := Learner(classify, session)).running():
        for labels in ([], ["Pizza"]):
            session.answer(session.ask().id, labels)
            assert learner.up_to_date().matcher.kind == "cross-encoder"
    assert len(session.ask().result["suggestions"]) == 5


def test_the_unattended_share_is_that_of_the_texts_and_not_of_the_answers(classify):
    classify = classify.with_arguments(depth="leaf")
    scores = sorted(result["suggestions"][0]["score"] for result in classify(TEXTS, top_k=1))
    table = ((0.8, 1.0, 0.0), (0.9, 0.1, (scores[8] + scores[9]) / 2))
    assert unattended_share(classify.with_settings(coverage=table), TEXTS) == 3 / 12
    assert unattended_share(classify, TEXTS) is None


@pytest.mark.parametrize("helper", ["judge", "reranker"])
def test_a_judge_or_a_reranker_labels_the_table_and_only_a_reranker_suggests(classify, tiny_nli, helper):
    judged = []

    def judge(text, suggestions):
        judged.append(text)
        return ["Books"]

    helped = classify.with_arguments(
        **{"judge": judge, "judge_below": 1} if helper == "judge" else {helper: tiny_nli}, threshold=0.0
    )
    plain, shown = (session_of(own).ask().result["suggestions"] for own in (classify, helped))
    assert len(shown) == 5 and (shown != plain) == (helper == "reranker")
    with reviewing(helped) as address:
        for text in TEXTS[:10]:
            assert post(address, "answer", id=text_id(text), labels=["Pizza"]).status_code == 200
        assert post(address, "save").json()["problem"] == ""
        assert "words" in post(address, "why", id=text_id(TEXTS[11])).json()
        assert "lines" in post(address, "suspects").json()
        assert not judged
        Path("labelled.csv").write_bytes(post(address, "download", format="csv").content)
    saved, rows = Classifier.load("model"), list(read_table("labelled.csv"))[10:12]
    assert (saved.reranker is not None) == (helper == "reranker")
    if helper == "judge":
        assert (sorted(judged), [row["final_id"] for row in rows]) == (sorted(TEXTS[10:]), ["Books"] * 2)
    else:
        expected = [result["paths"][0]["score"] for result in saved(TEXTS[10:])]
        assert [float(row["predicted_score"]) for row in rows] == pytest.approx(expected, abs=1e-3)


def test_an_edit_of_the_file_reaches_the_model_and_the_table(classify):
    with reviewing(classify) as address:
        post(address, "answer", id=text_id(TEXTS[0]), labels=["Pizza"])
        path = Path("answers.csv")
        path.write_bytes(path.read_bytes().replace(b",Pizza,", b",Museums,", 1))
        Path("labelled.csv").write_bytes(post(address, "download", format="csv").content)
        post(address, "save")
    first, *_, copy = read_table("labelled.csv")
    assert [(row["final_id"], row["labelled_by"]) for row in (first, copy)] == [
        ("Museums", "person"),
        ("Museums", "copy"),
    ]
    assert "Museums" in Classifier.load("model")(TEXTS[0])["labels"]


def test_other_sites_are_not_obeyed(classify):
    answer = {"id": text_id(TEXTS[0]), "labels": ["Pizza"]}
    with reviewing(classify) as address:
        for headers in ({"Origin": "http://other.test"}, {"Host": "other.test"}):
            assert {post(address, route, headers, **answer).status_code for route in ("answer", "save", "setup")} == {
                403
            }
        assert "frame-ancestors 'none'" in httpx.get(address, trust_env=False).headers["Content-Security-Policy"]
        for wrong in ({"labels": ["Opera"]}, {"id": "unknown"}):
            assert "Reload the page" in post(address, "answer", **answer | wrong).text
        assert not Path("answers.csv").exists() and not Path("model").exists()
        assert post(address, "answer", {"Origin": address}, **answer).status_code == 200
        assert list(on_disk().values()) == ["Pizza"]


def test_the_command_refuses_what_would_lose_a_file(tiny_embedding, monkeypatch, capsys):
    command = ["review", "texts.csv", "--taxonomy", "shops.json", "--model", tiny_embedding, "--port", "0"]
    for name, message in (("texts.csv", "of the inputs"), ("shops.json", "of the inputs"), ("a.xlsx", "Name a .csv")):
        assert main([*command, "--answers", name]) == 2
        assert message in capsys.readouterr().err
    command += ["--answers", "answers.v2.csv"]
    status, (second, saved) = run_command(command, lambda at: (main(command), post(at, "save").json()), monkeypatch)
    assert (status, second, saved["saved"]) == (0, 2, "answers.v2-model")
    assert "Another `hierzs review` is writing" in capsys.readouterr().err


@pytest.mark.slow
def test_a_person_labels_by_keyboard_and_takes_the_model_and_the_table(page, classify):
    with reviewing(classify) as address:
        visit(page, address)
        second = suggestions(page)[1]
        expected = {press(page, "2", "2"): second}
        first, _, third, *_ = suggestions(page)
        expected[press(page, "Space", "Shift+Digit3", "Enter")] = f'["{first}", "{third}"]'
        for typed in ("underwear", "1110", "0 sun"):
            page.keyboard.type(typed, delay=30)
            expect(page.locator("#search")).to_have_value(typed)
            page.keyboard.press("Escape")
        expected[press(page, *"sush", "Shift+Enter", *"muse", "Enter", "Enter")] = '["Sushi", "Museums"]'
        page.click("#format")
        page.keyboard.press("Escape")
        expected[press(page, "0")] = "[]"
        place = next(n for n, name in enumerate(suggestions(page)) if name in ("Pizza", "Sushi"))
        expected[press(page, *["ArrowDown"] * place, "ArrowLeft", "Enter", "Enter")] = "Restaurants"
        skipped = press(page, "+")
        mistaken = press(page, "1")
        following = press(page, "Control+z")
        assert (page.text_content("#text"), on_disk()) == (mistaken, expected)
        page.locator("#found").get_by_text("Books").click()
        expect(page.locator("#text")).to_have_text(following)
        assert on_disk() == expected | {mistaken: "Books"}
        expect(page.locator("#answered")).to_have_text("6")

        page.get_by_role("button", name="Save the model").click()
        expect(page.locator("#model")).to_contain_text("--model model")
        saved = Classifier.load("model")
        assert saved(mistaken)["labels"] == ["Books"]
        page.select_option("#format", "xlsx")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        download.value.save_as(download.value.suggested_filename)
        press(page, "0")
        expect(page.locator("#model")).to_be_hidden()
    rows = list(read_table("texts-labelled.xlsx"))
    assert [row["id"] for row in rows] == [f"0{n}" for n in range(14)]
    by_person = {row["text"]: row["final_id"] for row in rows if row["labelled_by"] == "person"}
    assert (by_person.keys(), by_person[mistaken]) == ({*expected, mistaken}, "Books")
    (row,) = (row for row in rows if row["text"] == skipped)
    paths = saved(skipped)["paths"]
    assert (row["labelled_by"], row["final_id"] or None) == ("model", paths[0]["ids"][-1] if paths else None)


@pytest.mark.slow
def test_earlier_answers_are_found_and_changed_and_suspects_gone_through(page, classify):
    words = ("pizza", "museums", "books")
    given = {f"{word} " * 6 + str(n): word.title() for word in words for n in range(8)}
    planted = {"pizza " * 6 + "a": "Books", "museums " * 6 + "b": "Pizza"}
    given, changed = given | planted, "museums " * 6 + "3"
    write_table("answers.csv", ["text", "label"], [{"text": text, "label": label} for text, label in given.items()])
    with reviewing(classify) as address:
        open_text = visit(page, address).text_content("#text")
        page.get_by_role("button", name="Answers").click()
        page.fill("#history-search", "arts MUSEUMS 3")
        expect(page.locator("#history li")).to_have_count(1)
        page.click("#history .answer")
        expect(page.locator("#earlier")).to_have_text("Its answer so far: Museums")
        assert press(page, *"wine", "Enter") == changed
        assert page.text_content("#text") == open_text
        assert list(on_disk().items()) == list((given | {changed: "Wineries"}).items())

        page.get_by_role("button", name="Suspects").click()
        page.locator("#suspects .answer").first.click()
        expect(page.locator("#earlier")).to_contain_text("prefers")
        corrected, kept = press(page, "1"), press(page, "Enter")
        assert {corrected, kept} == planted.keys()
        assert (on_disk()[corrected], on_disk()[kept]) == (corrected.split()[0].title(), given[kept])
        page.get_by_role("button", name="Answers").click()
        page.click("#history .answer")
        page.get_by_role("button", name="Back to new texts").click()
        expect(page.locator("#text")).to_have_text(open_text)
        left = {line["text"] for line in post(address, "suspects").json()["lines"]}
        assert left.isdisjoint({corrected, kept, changed})


@pytest.mark.slow
def test_a_reload_a_second_tab_and_a_restart_lose_nothing(page, browser, classify):
    with reviewing(classify) as address:
        shown = visit(page, address).text_content("#text")
        page.reload()
        expect(page.locator("#text")).to_have_text(shown)
    page.keyboard.press("1")
    expect(page.locator("#problem")).to_contain_text("Your answer was not saved. The server does not answer")

    with reviewing(classify, urlsplit(address).port):
        other = visit(browser.new_page(), address)
        assert press(other, "0") != shown
        expect(page.locator("#problem")).to_have_text("Your answer was not saved.")
        # A duplicated tab starts on the same text.
        post(address, "answer", id=text_id(shown), labels=["Books"])
        page.keyboard.press("0")
        expect(page.locator("#earlier")).to_have_text("Its answer so far: Books")
        assert on_disk()[shown] == "Books"
        press(page, "0")
        assert (len(on_disk()), on_disk()[shown]) == (2, "[]")
        expect(page.locator("#problem")).to_be_hidden()


@pytest.mark.slow
def test_fields_reasons_and_codes_show_on_a_phone_and_markup_stays_text(page, tiny_embedding, markup):
    taxonomy = Taxonomy([Label("10", markup), Label("1010", f"a{markup}", ("10",), description=f"b{markup}")])
    write_table("texts.csv", ["title", "body", markup], [{"title": "good bread", "body": markup, markup: "w" * 99}])
    page.set_viewport_size({"width": 340, "height": 700})
    page.route("**/api/why", lambda route: route.fulfill(json={"label": "1010", "words": [["bread", 2], ["oo", 1]]}))
    with reviewing(Classifier.load(tiny_embedding, taxonomy=taxonomy), text_columns=["title", "body"]) as address:
        page.goto(address)
        expect(page.locator("#text mark")).to_have_text(["bread"])
        page.get_by_text("Other columns").click()
        page.get_by_label(markup, exact=True).check()
        expect(page.locator("#text p")).to_have_text(["title", "good bread", "body", markup, markup, "w" * 99])
        assert page.evaluate("document.documentElement.scrollWidth") == 340
        expect(page.locator("#suggestions bdi, #suggestions .description")).to_have_text(
            ["1010", f"a{markup}", markup, f"b{markup}"]
        )
        page.locator("#suggestions .above bdi").click()
        expect(page.locator("#text")).to_contain_text("Every text has an answer")
    assert [(row["title"], row["body"], row["label"]) for row in read_table("answers.csv")] == [
        ("good bread", markup, "10")
    ]
