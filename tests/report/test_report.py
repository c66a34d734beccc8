import json
import random
import re
from pathlib import Path

import pytest

from hf_hierzs.classifier import Classifier
from hf_hierzs.cli.main import main
from hf_hierzs.data.examples import Examples
from hf_hierzs.files import write_table
from hf_hierzs.report import Outcomes, confidence, mistakes, read_baseline, summary, write_report
from hf_hierzs.store.saved_settings import UNREACHABLE_THRESHOLD
from hf_hierzs.taxonomy import Label, Taxonomy

PIZZA, SUSHI = ["Food", "Restaurants", "Pizza"], ["Food", "Restaurants", "Sushi"]
ROWS = [
    ("cheese slice", PIZZA, PIZZA, [0.99, 0.98, 0.95]),
    ("fish and rice", SUSHI, PIZZA, [0.99, 0.95, 0.85]),
    ("raw fish", SUSHI, PIZZA, [0.95, 0.85, 0.55]),
    ("old paintings", ["Arts", "Museums"], ["Arts", "Museums"], [0.85, 0.55]),
    ("a novel", ["Books"], ["Arts"], [0.35]),
    ("bread", ["Food", "Bakeries"], [], []),
]
COLUMNS = ["text", "labels", "predicted_labels", "predicted_scores"]
COMMAND = ["report", "data.csv", "--taxonomy", "shops.json", "--predictions", "data.csv", "--output", "report.html"]


def save(rows, columns=COLUMNS):
    Path("data.csv").unlink(missing_ok=True)
    write_table("data.csv", columns, [dict(zip(columns, row, strict=False)) for row in rows])


def embedded(name="report.html"):
    return json.loads(re.search(r'id="data">(.*?)</script>', Path(name).read_text(encoding="utf-8"))[1])


def show(page, *flags):
    assert main([*COMMAND, *flags]) == 0
    page.goto(Path("report.html").resolve().as_uri())


def names(page):
    return page.locator("#tree bdi").all_text_contents()


def cells(locator):
    return [" ".join(text.split()) for text in locator.locator("th, td").all_text_contents()]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, shops):
    monkeypatch.chdir(tmp_path)
    shops.save("shops.json")
    save(ROWS)


@pytest.fixture
def outcomes(shops):
    texts, gold, predictions, scores = map(list, zip(*ROWS, strict=True))
    return Outcomes(shops, Examples(texts, gold), predictions, scores)


def test_confusions_pair_siblings_and_then_labels_of_one_level(outcomes, shops):
    found = [
        (shops.ids[p.gold], shops.ids[p.chosen], [r.number for r in p.rows]) for p in mistakes.confusions(outcomes)
    ]
    assert found == [("Sushi", "Pizza", [2, 3]), ("Books", "Arts", [5])]
    both = Outcomes(shops, Examples(["cake"], [["Food", "Bakeries"]]), [["Food", "Restaurants", "Arts", "Museums"]])
    assert [shops.ids[pair.chosen] for pair in mistakes.confusions(both)] == ["Restaurants"]


def test_calibration_matches_a_count_on_paper(outcomes):
    bins = confidence.calibration(outcomes)
    assert [(item.low, item.count) for item in bins] == [(0.3, 1), (0.5, 2), (0.8, 3), (0.9, 6)]
    assert [item.right for item in bins] == pytest.approx([0, 1 / 2, 2 / 3, 1])
    assert confidence.calibration_error(bins) == pytest.approx((0.35 + 0.1 + 0.55 + 0.19) / 12)


def test_the_precision_curve_keeps_ties_together_and_counts_unlabelled_texts(outcomes):
    curve = confidence.precision_curve(outcomes, -1)
    assert curve.coverage * 6 == pytest.approx([1, 2, 4, 5])
    assert curve.precision == pytest.approx([1, 1 / 2, 2 / 4, 2 / 5])
    assert curve.reaching(0.5) == pytest.approx((0.55, 4 / 6))
    assert confidence.precision_curve(outcomes, 0).reaching(0.9) == pytest.approx((0.85, 4 / 6))


def test_figures_agree_with_evaluate(outcomes, capsys):
    Path("unseen.txt").write_text("Museums\nSushi\n")
    assert main(["evaluate", *COMMAND[1:-2], "--unseen", "unseen.txt", "--json"]) == 0
    metrics = json.loads(capsys.readouterr().out)
    assert main([*COMMAND, "--unseen", "unseen.txt"]) == 0
    assert metrics.items() <= embedded()["figures"].items()
    *levels, _, unseen = summary.groups(outcomes, ["Museums", "Sushi"])
    assert [group.macro_f1 for group in levels] == pytest.approx([metrics[f"level_{n}_macro_f1"] for n in (1, 2, 3)])
    assert (unseen.micro_f1, unseen.macro_f1) == pytest.approx((metrics["unseen_micro_f1"], metrics["unseen_macro_f1"]))


def test_a_model_gives_the_same_report_as_its_saved_predictions(tiny_nli):
    save(ROWS, COLUMNS[:2])
    model = ["data.csv", "--taxonomy", "shops.json", "--model", tiny_nli, "--threshold", "0"]
    assert main(["classify", *model, "--top-k", "5", "--output", "saved.xlsx"]) == 0
    assert main(["report", *model, "--output", "model.html"]) == 0
    assert main([*COMMAND[:5], "saved.xlsx", *COMMAND[6:]]) == 0
    assert embedded("model.html")["figures"] == pytest.approx(embedded()["figures"], abs=1e-5)
    assert embedded("model.html")["mean_score"] == pytest.approx(embedded()["mean_score"], abs=2e-3)
    assert str(Path(tiny_nli).parent) not in Path("model.html").read_text(encoding="utf-8")


def test_a_model_that_missed_its_target_is_shown_by_its_best_answers(tiny_embedding, shops):
    save([(labels[-1].lower(), labels) for _, labels, *_ in ROWS], COLUMNS[:2])
    plain = Classifier.load(tiny_embedding, taxonomy=shops)
    plain.save_pretrained("plain")
    plain.with_settings(target_precision=0.99, threshold=UNREACHABLE_THRESHOLD).save_pretrained("missed")
    for name in ("plain", "missed"):
        assert main(["report", "data.csv", "--model", name, "--output", f"{name}.html"]) == 0
        assert ("sends every text to review" in Path(f"{name}.html").read_text("utf-8")) == (name == "missed")
    assert embedded("missed.html") == embedded("plain.html")
    assert embedded("missed.html")["figures"]["example_f1"] > 0

    assert main(["classify", "data.csv", "--model", "missed", "--output", "saved.csv"]) == 0
    assert main([*COMMAND[:5], "saved.csv", *COMMAND[6:]]) == 0
    assert "No text got a label" in Path("report.html").read_text("utf-8")


def test_suggestions_and_texts_that_should_get_no_label_have_their_figures():
    columns = [*COLUMNS, *(f"suggestion_{n}_id" for n in range(1, 6))]
    leaves = ["Pizza", "Sushi", "Museums", "Wineries", "Books"]
    save([(*row, *leaves) for row in (*ROWS, ("thanks", [], [], []))], columns)
    assert main(COMMAND) == 0
    tiles = dict(
        re.findall(r'class="tile" id="(\w+)">.*?<b>(.*?)</b>', Path("report.html").read_text("utf-8"), re.DOTALL)
    )
    assert (tiles["leaf_accuracy"], tiles["top_5_accuracy"], tiles["none_recall"]) == ("0.167", "0.833", "1.000")
    page = Path("report.html").read_text("utf-8")
    assert "precision 0.50" in page

    # An older report has no such figures, and an example F1 that means something else for these texts.
    Path("older.html").write_text(page.replace('"none_recall"', '"unknown"'), "utf-8")
    assert main([*COMMAND, "--baseline", "older.html"]) == 0
    compared = re.findall(r'id="(\w+)"><dt>.*\n.*no change', Path("report.html").read_text("utf-8"))
    assert ("micro_f1" in compared, "example_f1" in compared) == (True, False)


def test_rows_keep_their_numbers_and_scores_when_some_are_skipped():
    save([("odd", ["Nowhere"], ["Books"], [0.1]), ROWS[4]])
    assert main([*COMMAND, "--skip-unknown"]) == 0
    assert embedded()["rows"] == {"2": {"text": "a novel", "gold": [2], "chosen": [[1, 0.35]]}}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--output", "other.csv"], "must end in .html"),
        (["--baseline", "shops.json"], "shops.json is not a report"),
        (["--baseline", "missing.html"], "missing.html"),
        (["--ignore-labels", "--label-column", "labels"], "contradict"),
        (["--threshold", "0.3"], "no effect on saved --predictions"),
    ],
)
def test_mistakes_are_one_message(flags, message, capsys):
    assert main([*(COMMAND[:-2] if "--output" in flags else COMMAND), *flags]) == 2
    assert message in capsys.readouterr().err
    assert not Path("report.html").exists()


def test_scores_that_do_not_fit_their_labels_are_refused(capsys):
    save([ROWS[0], ("raw fish", SUSHI, PIZZA, [0.9])])
    assert main(COMMAND) == 2
    assert "line 3: predicted_scores is '[0.9]'" in capsys.readouterr().err


def test_gold_labels_keep_their_first_wording_through_a_chain_of_baselines(capsys):
    gold = ["sushi", "Food > Sushi", "Food / Sushi", "Food>Pizza"]
    for top, name in (("Food", "Sushi"), ("Food", "Japanese"), ("Meals", "Japanese"), ("Meals", "Raw fish")):
        Taxonomy.load({top: ["Pizza", name]}).save("shops.json")
        save([("fish", label, [top, name], [0.9, 0.8]) for label in gold])
        assert main([*COMMAND, *(["--baseline", "report.html"] if name != "Sushi" else [])]) == 0
        assert embedded()["support"] == [4, 1, 3]
    assert main(COMMAND) == 2
    assert "'sushi' is not in the taxonomy" in capsys.readouterr().err


def test_only_an_untouched_report_is_replaced():
    Path("report.html").write_text("<p>My notes</p>")
    for rows in (ROWS, ROWS[1:]):
        save(rows)
        assert main(COMMAND) == 0
    assert {path.name: path.read_text() for path in Path().glob("*old*")} == {"report.old-1.html": "<p>My notes</p>"}


def test_a_baseline_that_cannot_be_compared_is_said_so(capsys):
    assert main(COMMAND) == 0
    save(ROWS[1:])
    assert main([*COMMAND, "--baseline", "report.html"]) == 0
    assert "covers other texts" in capsys.readouterr().err
    assert main([*COMMAND, "--baseline", "report.html", "--ignore-labels"]) == 0
    assert "only one of the two reports has gold labels" in capsys.readouterr().err


@pytest.mark.slow
def test_the_page_shows_each_part_and_loads_nothing(page):
    Path("unseen.txt").write_text("Museums\nSushi\n")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    show(page, "--unseen", "unseen.txt")
    assert page.inner_text("#micro_f1 b") == "0.692"  # 9 right of 12 chosen and 14 gold
    assert cells(page.locator("#levels tr").last) == [
        "Unseen labels",
        "2",
        "1",
        "3",
        "–",
        "1.000",
        "0.333",
        "0.500",
        "0.500",
    ]
    assert cells(page.locator("#levels tr").nth(1))[4] == "0.667"  # 4 of 6 have just the right top-level label
    food, arts = (page.locator(f"#map [data-label='{i}'] rect") for i in (0, 1))
    assert food.bounding_box()["width"] == pytest.approx(4 * arts.bounding_box()["width"], rel=0.02)
    assert food.get_attribute("fill") != arts.get_attribute("fill")
    assert page.locator("#calibration circle").count() == 4
    assert "keep 17%, cut at 0.950" in page.inner_text("#coverage table")

    pair = page.locator(".pair", has_text="Sushi → Pizza")
    pair.locator("summary").click()
    assert pair.locator("li > p:first-child").all_inner_texts() == ["fish and rice", "raw fish"]
    pair.get_by_role("link", name="Sushi").first.click()
    assert page.inner_text("[aria-selected=true] bdi") == "Sushi"
    assert "raw fish" in page.inner_text("#detail [data-kind=missed]")
    assert page.inner_text("#detail [data-kind=missed] summary") == "Missed: 2"
    assert requests == [page.url]


@pytest.mark.slow
def test_the_tree_works_by_keyboard(page):
    show(page)
    assert page.inner_text("#detail h3") == "Pizza"  # no leaf has more errors
    page.focus("#order")
    for key in ("Tab", "ArrowLeft", "ArrowLeft", "ArrowLeft", "ArrowLeft"):
        page.keyboard.press(key)
    assert names(page) == ["Food", "Arts", "Books"]
    for key in ("ArrowRight", "End", "ArrowUp", "Enter", "ArrowDown"):
        page.keyboard.press(key)
    assert names(page) == ["Food", "Restaurants", "Bakeries", "Wineries", "Arts", "Museums", "Wineries", "Books"]
    assert page.inner_text("#detail h3") == page.inner_text(":focus bdi") == "Museums"
    page.keyboard.type("/RESTAURANTS sú")
    assert names(page) == ["Sushi"]
    for path in ("Restaurants › Sushi", "Food>Restaurants>Sushi"):
        page.fill("#search", path)
        assert names(page) == ["Sushi"]
    page.keyboard.press("Enter")
    assert page.inner_text("#detail h3") == "Sushi"


@pytest.mark.slow
def test_without_gold_labels_it_shows_where_texts_went(page):
    show(page, "--ignore-labels")
    assert cells(page.locator("#destinations tr").nth(1)) == ["Food › Restaurants › Pizza", "3"]
    assert page.locator("#uncertain li > p:first-child").all_inner_texts()[:2] == ["a novel", "raw fish"]
    assert "bread" in page.text_content("#unlabelled")
    page.get_by_text("List them all").click()
    assert names(page) == ["Books", "Bakeries", "Wineries", "Sushi"]
    assert "F1" not in page.inner_text("main")


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--ignore-labels"]])
def test_predictions_with_no_scores_or_no_labels_still_make_a_page(page, flags):
    save(ROWS, COLUMNS[:3])
    show(page, *flags)
    assert "no predicted_scores" in page.inner_text(".notice")
    save(ROWS[-1:])
    show(page, *flags)
    assert page.inner_text("#labelled b") == "0.000"
    assert "Books" in names(page)


@pytest.mark.slow
def test_a_reworded_label_is_followed_from_the_baseline(page):
    for name, second, flags in (("Sushi", "Pizza", []), ("Japanese", "Japanese", ["--baseline", "report.html"])):
        Taxonomy.load({"Food": ["Pizza", name]}).save("shops.json")  # its id is its path, and changes too
        save([("cheese", "Pizza", ["Food", "Pizza"], [0.9, 0.8]), ("fish", name, ["Food", second], [0.9, 0.8])])
        show(page, *flags)
    assert page.inner_text("#edited del") == "Sushi"
    assert cells(page.locator("#edited tr").last)[1:] == ["0.00", "1.00", "▲ +1.00"]
    assert page.inner_text("#micro_f1 .change") == "▲ +0.250"
    page.select_option("#show", "moved")
    assert names(page) == ["Pizza", "Japanese"]
    page.fill("#search", "sushi")
    assert names(page) == ["Japanese"]


@pytest.mark.parametrize(
    ("missed", "expected"),
    [((2, 1), ["0.99", "1.00", "▲ +0.01"]), ((1, 0), None), ((140, 130), ["0.13", "0.24", "▲ +0.11"])],
)
def test_a_change_is_the_difference_of_the_figures_beside_it(missed, expected):
    for count, flags in zip(missed, ([], ["--baseline", "report.html"]), strict=True):
        save([(f"novel {n}", ["Books"], *(([], []) if n < count else (["Books"], [0.9]))) for n in range(150)])
        assert main([*COMMAND, *flags]) == 0
    table = re.search(r'id="moved">(.*?)</table>', Path("report.html").read_text("utf-8"), re.DOTALL)
    assert (table and re.findall(r"(?:[▲▼] .)?\d\.\d\d|no change", table[1])) == expected


@pytest.mark.slow
@pytest.mark.parametrize("gold", [[["a"]], None])
def test_markup_stays_text(page, markup, gold):
    taxonomy = Taxonomy([Label("a", f"a{markup}"), Label(markup, markup, description=markup, synonyms=(markup,))])
    Taxonomy([Label("a", "a"), Label(markup, f"old{markup}")]).save("shops.json")
    save([(markup, gold and gold[0], ["a"], [0.9])])
    assert main(COMMAND) == 0

    outcomes = Outcomes(taxonomy, Examples([markup], gold), [[markup]], [[0.9]])
    write_report("report.html", outcomes, title=markup, source=markup, baseline=read_baseline("report.html"))
    assert read_baseline("report.html").taxonomy == taxonomy
    page.goto(Path("report.html").resolve().as_uri())
    page.locator("#tree .line").get_by_text(markup, exact=True).click()
    for place in ("h1", "#detail h3", "#detail .texts p", "#uncertain p"):
        assert page.locator(place).first.text_content() == markup


@pytest.mark.slow
def test_five_thousand_labels_are_all_in_reach_but_few_are_drawn(page):
    taxonomy = Taxonomy.load({"Top": [f"label {n}" for n in range(4999)]})
    pick = random.Random(0).choice
    gold, chosen = ([["Top", pick(taxonomy.ids[1:])] for _ in range(3000)] for _ in range(2))
    texts = [f"{n} " + "word " * 500 for n in range(3000)]
    outcomes = Outcomes(taxonomy, Examples(texts, gold), chosen, [[0.9, 0.5]] * 3000)
    write_report("report.html", outcomes, title="many", source="chance")
    assert Path("report.html").stat().st_size < 3_000_000
    page.goto(Path("report.html").resolve().as_uri())
    drawn = len(names(page))
    assert drawn < 1000
    page.click("#more")
    assert len(names(page)) > drawn
    page.fill("#search", "label 4998")
    assert names(page) == ["label 4998"]
    page.fill("#search", "Top")
    page.keyboard.press("Enter")
    assert page.inner_text("#detail [data-kind=right] summary") == "Right: 3,000 (a sample of 2)"
