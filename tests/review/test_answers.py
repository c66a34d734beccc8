import pytest

from hf_hierzs.data.columns import MODEL_LABELED
from hf_hierzs.data.examples import read_examples
from hf_hierzs.files import read_table, write_table
from hf_hierzs.review.answers import AnswerFile
from hf_hierzs.review.estimate import estimate, verdict_cells
from hf_hierzs.review.source import Source, text_id
from hf_hierzs.taxonomy import Label, Taxonomy

AWKWARD = ["=1+1", "@shop hello", 'a "quote", a; b\tc', "two\nlines", "# heading", "text", "007", "nul\0byte", "ß🙂"]
CODED = Taxonomy([Label("01", "Food"), Label("1.10", "Rice, white", ("01",)), Label("1.1", "Fish", ("01",))])


def answered(answers):
    return [(row.text, list(row.labels)) for row in answers.rows if row.labels is not None]


@pytest.mark.parametrize("name", ["answers.csv", "answers.tsv", "answers.jsonl", "answers.json"])
def test_answers_come_back_and_are_training_data(tmp_path, name):
    given = dict(zip(AWKWARD, [["1.10"], [], ["1.1", "1.10"], ["01"]] * 3, strict=False))
    for text, labels in given.items():
        AnswerFile(tmp_path / name, CODED, {}).put(text, labels, {"sampling": "random", "predicted_id": "1.1"})
    answers = AnswerFile(tmp_path / name, CODED, {})
    assert {text: list(answers.answer_to(text_id(text.upper()))) for text in given} == given
    assert read_examples(tmp_path / name, CODED).labels == [CODED.complete(labels) for labels in given.values()]


def test_a_persons_own_rows_columns_and_edits_are_kept(tmp_path, shops):
    (path := tmp_path / "answers.csv").write_text("Text,Labels,note\nold,Food > Bakeries,mine\nopen,,later\n")
    answers = AnswerFile(path, shops, {})
    assert answered(answers) == [("old", ["Bakeries"])]
    answers.put("open", ["Pizza"], {})
    path.write_bytes(path.read_bytes().replace(b"mine", b"edited meanwhile"))
    assert answers.reread()
    answers.put("new", [], {})
    assert [(row["Text"], row["Labels"], row["note"] or "") for row in read_table(path)] == [
        ("old", "Food > Bakeries", "edited meanwhile"),
        ("open", "Pizza", "later"),
        ("new", "[]", ""),
    ]
    path.unlink()
    answers.withdraw(text_id("new"))
    assert [row["Text"] for row in read_table(path)] == ["old", "open"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("order,total\n1,5\n", "is no answers file"),
        (f"text,label,{MODEL_LABELED}\na,Pizza,True\n", "a model's answers"),
    ],
)
def test_another_kind_of_table_is_refused(tmp_path, shops, content, message):
    (path := tmp_path / "other.csv").write_text(content)
    with pytest.raises(ValueError, match=message):
        AnswerFile(path, shops, {})


def test_a_failed_write_changes_nothing(tmp_path, shops, monkeypatch):
    answers = AnswerFile(tmp_path / "answers.csv", shops, {})
    answers.put("first", ["Pizza"], {})

    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.replace", full_disk)
    with pytest.raises(OSError, match="No space"):
        answers.put("second", ["Sushi"], {})
    assert answered(answers) == answered(AnswerFile(answers.path, shops, {})) == [("first", ["Pizza"])]


def test_a_changed_taxonomy_loses_no_answer(tmp_path):
    old = Taxonomy.load({"Food": ["Pizza", "Sushi", "Soup"]})
    new = Taxonomy.load({"Meals": ["Pizza", "Japanese"]})
    answers = AnswerFile(path := tmp_path / "answers.csv", old, {})
    for name in ("Pizza", "Sushi", "Soup"):
        answers.put(name.lower(), [old.resolve(name)], {})

    answers = AnswerFile(path, new, {"Sushi": "Japanese"})
    assert answered(answers) == [("pizza", ["Meals > Pizza"]), ("sushi", ["Meals > Japanese"])]
    assert answers.by_id[text_id("soup")].lost == "Food > Soup"
    answers.put("soup", ["Meals"], {})
    assert [row["earlier_answer"] for row in read_table(path)] == ["Food > Pizza", "Food > Sushi", "Food > Soup"]
    answers.withdraw(text_id("soup"))
    AnswerFile(path, new, {}).withdraw(text_id("soup"))  # a later run does not know what the row replaced
    assert AnswerFile(path, old, {}).answer_to(text_id("soup")) == ("Food > Soup",)


def test_answers_follow_their_labels_when_ids_are_swapped_but_not_through_a_split(tmp_path):
    answers = AnswerFile(path := tmp_path / "answers.csv", Taxonomy([Label("1", "Cooks"), Label("3", "Drivers")]), {})
    answers.put("van man", ["3"], {})
    swapped = Taxonomy([Label("3", "Cooks"), Label("1", "Drivers")])
    assert answered(AnswerFile(path, swapped, {})) == [("van man", ["1"])]
    split = Taxonomy([Label("1", "Cooks"), Label("3", "Van drivers"), Label("4", "Bus drivers")])
    assert [row.lost for row in AnswerFile(path, split, {"3": ["3", "4"]}).rows] == ["Drivers"]


def test_an_edited_label_wins_over_the_cells_beside_it(tmp_path, shops):
    answers = AnswerFile(path := tmp_path / "answers.csv", shops, {})
    answers.put("raw fish", ["Pizza"], {"sampling": "random", "predicted_id": "Pizza"})
    written = path.read_text("utf-8")
    path.write_text(written.replace("fish,Pizza", "fish,sushi"), "utf-8")
    (row,) = AnswerFile(path, shops, {}).rows
    assert (row.labels, row.cells["predicted_right"], row.cells["earlier_answer"]) == (("Sushi",), "no", "Pizza")
    path.write_text(written.replace("fish,Pizza", "fish,Shushi"), "utf-8")
    assert [(row.labels, row.lost) for row in AnswerFile(path, shops, {}).rows] == [(None, "Shushi")]


@pytest.mark.parametrize("fields", [("title", "body"), ("title", "Text")])
def test_fields_keep_their_names_beside_the_rows_of_an_earlier_release(tmp_path, shops, fields):
    (path := tmp_path / "answers.csv").write_text(
        "text,label,answer_paths,sampling,predicted_id,predicted_right,suggestion_right,answered_at\n"
        '"Rolls\nwith seeds",Bakeries,Food > Bakeries,random,Bakeries,yes,yes,2026-01-05T10:00:00Z\n'
    )
    rows = [dict(zip(fields, values, strict=True)) for values in (("Rolls", "with seeds"), ("Maki", "=raw fish"))]
    write_table(tmp_path / "texts.jsonl", fields, rows)
    source = Source(read_table(tmp_path / "texts.jsonl"), fields)
    AnswerFile(path, shops, {}, source).put(source.texts[1], ["Sushi"], {})
    answers = AnswerFile(path, shops, {}, source)
    assert list(map(answers.answer_to, source.ids)) == [("Bakeries",), ("Sushi",)]
    assert answers.rows[0].cells["predicted_right"] == "yes"
    assert [list(text.fields.values()) for text in read_examples(path, shops, text_columns=fields).texts] == [
        list(row.values()) for row in rows
    ]


def test_only_the_latest_random_texts_count_toward_the_estimate():
    def rows(count, guess, labels, is_random=True):
        cells = {"sampling": "random" if is_random else "picked", "predicted_id": guess, "suggested_id": "b"}
        return [cells | verdict_cells(cells, labels)] * count

    assert estimate(rows(4, "a", ["a"]) + rows(99, "a", ["b"], is_random=False)) == {"size": 4}
    sample = rows(30, "a", ["b", "a"]) + rows(10, None, []) + rows(5, "a", []) + rows(5, None, ["a"])
    found = estimate(rows(20, "a", ["b"]) + sample + rows(99, "a", ["b"], is_random=False))
    assert (found["size"], found["right"], found["suggestion_right"]) == (50, 0.8, 0.6)
    assert (found["low"], found["high"]) == pytest.approx((0.670, 0.888), abs=1e-3)  # Wilson's interval for 40 of 50
