import pytest
from llm_server import CUES, loopback_llm
from transformers import pipeline

from hf_hierzs import fit
from hf_hierzs.cli.main import main
from hf_hierzs.files import read_table, write_table
from hf_hierzs.integrations.pipeline import TASK

FILLERS = ["", "the", "a", "good", "this", "about", "this is", "the good", "a good", "about the", "example"]
PILE = [f"{filler} {cue} {cue}".strip() for cue in CUES for filler in FILLERS]
RIGHT = {text: CUES[text.split()[-1]].split(" > ")[-1] for text in PILE}


@pytest.fixture(scope="module")
def classify(tiny_embedding, shops):
    return pipeline(TASK, model=tiny_embedding, taxonomy=shops, dtype="float32")


class Teacher:
    def __init__(self, answer=lambda text: [RIGHT[text]]):
        self.answer, self.asked = answer, []

    def __call__(self, text, suggestions):
        assert suggestions[0].keys() == {"ids", "names", "score"}
        self.asked.append(text)
        return self.answer(text)


def accuracy(classify):
    return sum(result["suggestions"][0]["ids"][-1] == RIGHT[result["sequence"]] for result in classify(PILE, top_k=1))


def card_of(classify, folder):
    classify.save_pretrained(folder)
    return (folder / "README.md").read_text()


def test_a_student_learns_within_the_budget_and_its_answers_can_teach_again(classify, tmp_path):
    teacher, known, file = Teacher(), PILE[0], tmp_path / "answers.csv"
    student = fit(classify, [(known, RIGHT[known])], unlabeled=PILE * 2, teacher=teacher, budget=30, save_answers=file)
    assert len(teacher.asked) == len(set(teacher.asked) - {known}) == 30
    assert accuracy(student) > 0.9 * len(PILE) > 1.5 * accuracy(classify)
    assert "| model-labelled rows | 30 |" in card_of(student, tmp_path / "student")
    assert student.classifier.runtime.encoded is None

    rows = [row.values for row in read_table(file).rows()]
    assert [(row["text"], row["model_labeled"]) for row in rows] == [(text, "Teacher") for text in teacher.asked]
    again = fit(classify, train=file)
    assert accuracy(again) > 0.9 * len(PILE)
    assert "| model-labelled rows | 30 |" in card_of(again, tmp_path / "again")
    assert "model-labelled" not in card_of(fit(classify, train=list(RIGHT.items())), tmp_path / "plain")


def test_unanswered_texts_count_against_the_budget_but_are_not_learned(classify, tmp_path):
    teacher = Teacher(lambda text: ["Tacos"] if "fish" in text else [] if "novel" in text else [RIGHT[text]])
    with pytest.warns(UserWarning, match="unanswered"):
        fit(classify, unlabeled=PILE, teacher=teacher, budget=1000, save_answers=tmp_path / "answers.jsonl")
    assert sorted(teacher.asked) == sorted(PILE)
    saved = {row.values["text"]: row.values["labels"] for row in read_table(tmp_path / "answers.jsonl").rows()}
    assert saved == {text: [] if "novel" in text else [RIGHT[text]] for text in PILE if "fish" not in text}


def test_a_teacher_that_answers_nothing_is_not_asked_on(classify):
    teacher = Teacher(lambda text: 1 / 0)
    with pytest.warns(UserWarning, match="unanswered"), pytest.raises(OSError, match=r"none of 25 texts.*Zero"):
        fit(classify, unlabeled=PILE, teacher=teacher, budget=60)
    assert len(teacher.asked) == 25

    tiring = Teacher(lambda text: [RIGHT[text]] if len(tiring.asked) <= 25 else None)
    with pytest.warns(UserWarning, match="unanswered|learns from the 25 earlier answers") as caught:
        assert accuracy(fit(classify, unlabeled=iter(PILE), teacher=tiring, budget=60)) > accuracy(classify)
    assert (len(tiring.asked), len(caught)) == (50, 2)


def test_mistakes_are_refused_before_the_teacher_is_paid(classify, tmp_path):
    teacher, mine = Teacher(), tmp_path / "mine.csv"
    mine.write_text("text,labels\nwine,Wineries\n")
    for changes, message in [
        ({"budget": None}, "budget must be the most texts"),
        ({"teacher": None}, "Give teacher as well"),
        ({"teacher": "model-name"}, "teacher must be an LLM"),
        ({"unlabeled": None, "train": mine}, "Give unlabeled as well"),
        ({"save_answers": mine, "train": mine}, "would overwrite"),
        ({"save_answers": tmp_path / "answers.docx"}, "Cannot tell which format"),
        ({"validation": [("wine", "Tacos")]}, "not in the taxonomy"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            fit(classify, **{"unlabeled": PILE, "teacher": teacher, "budget": 5, **changes})
    assert not teacher.asked


def test_the_command_counts_first_and_a_rerun_asks_nothing(tiny_embedding, shops, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shops.save("labels.json")
    write_table("pile.csv", ["text"], [{"text": text} for text in PILE])
    with loopback_llm() as server:
        command = f"fit --taxonomy labels.json --unlabeled pile.csv --teacher big --budget 30 --llm-url {server.url}"
        command = [
            *command.split(),
            "--llm-cache",
            "cache",
            "--save-answers",
            "answers.xlsx",
            "--model",
            tiny_embedding,
        ]
        assert main([*command, "--output", "first", "--dry-run"]) == 0
        assert "would take about 4 requests" in capsys.readouterr().err
        assert not server.requests
        assert not {"first", "answers.xlsx"} & {file.name for file in tmp_path.iterdir()}
        assert main([*command, "--output", "first"]) == main([*command, "--output", "second"]) == 0
    assert len(server.requests) == 4
    assert "0 requests, 0 tokens in and 0 out, 30 answered from the cache" in capsys.readouterr().err
    assert "| teacher | big |" in (tmp_path / "second" / "README.md").read_text()
