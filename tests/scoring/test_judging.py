import pandas as pd
import pytest
from llm_server import failure, good_reply, loopback_llm
from transformers import pipeline

from hf_hierzs import fit
from hf_hierzs.batch import open_job
from hf_hierzs.cli.main import main
from hf_hierzs.files import read_table
from hf_hierzs.integrations.pipeline import TASK

TEXTS = ["good bread", "a novel", "fish and rice", "the history of wine", "cheese", "a painting"]


@pytest.fixture(scope="module")
def classify(tiny_embedding, shops):
    return pipeline(TASK, model=tiny_embedding, taxonomy=shops, dtype="float32")


def says(labels):
    return {"judge": lambda text, suggestions: labels, "judge_below": 1}


def ends(paths):
    return [path["ids"][-1] for path in paths]


def test_only_the_texts_under_the_bound_are_asked_and_changed(classify):
    own, asked = classify(TEXTS, top_k=10), {}
    bound = sorted(result["suggestions"][0]["score"] for result in own)[3]

    def judge(text, suggestions):
        asked[text] = suggestions
        return ["Sushi"]

    *results, blank = classify([*TEXTS, " "], top_k=10, judge=judge, judge_below=bound)
    assert len(asked) == 3
    assert blank["reason"] == "empty"
    for result, before in zip(results, own, strict=True):
        if before["suggestions"][0]["score"] >= bound:
            assert result == before
            continue
        assert asked[result["sequence"]] == before["suggestions"]
        assert (result["judged"], result["labels"]) == (True, ["Food", "Restaurants", "Sushi"])
        assert ends(result["suggestions"]) == ["Sushi", *(end for end in ends(before["suggestions"]) if end != "Sushi")]
        assert "reason" not in result


@pytest.mark.parametrize(
    ("labels", "arguments", "expected"),
    [
        (["Books", "Food", "food > restaurants > pizza", "Books"], {}, ["Books", "Pizza"]),
        ("Restaurants", {}, ["Restaurants"]),
        (["Books", "Pizza"], {"multi_label": False}, ["Books"]),
        (["Sushi", "Pizza", "Books"], {"depth": 2}, ["Restaurants", "Books"]),
        (["Restaurants"], {"depth": "leaf", "exclude": "Pizza"}, ["Sushi"]),
        ([], {}, []),
    ],
)
def test_an_answer_becomes_paths_within_the_other_arguments(labels, arguments, expected, classify):
    result = classify("wine", top_k=2, return_all_scores=True, **says(labels), **arguments)
    assert (result["judged"], ends(result["paths"])) == (True, expected)
    assert result.get("reason") == (None if expected else "no match")
    assert result["scores"] == [result["all_scores"][label] for label in result["labels"]]
    assert len(set(ends(result["suggestions"]))) == 2


@pytest.mark.parametrize(
    ("judge", "message"),
    [
        (lambda *_: ["Tacos"], "'Tacos' is not in the taxonomy"),
        (lambda *_: ["Books"], "'Books' is not in the taxonomy"),
        (lambda *_: None, "returned None"),
        (lambda *_: 1 / 0, "raised ZeroDivisionError"),
    ],
)
def test_a_text_that_the_judge_cannot_decide_keeps_our_answer_and_says_so(judge, message, classify):
    with pytest.warns(UserWarning, match=message):
        result = classify("wine", exclude="Books", judge=judge, judge_below=1)
    assert message in result.pop("judge_error")
    assert result == classify("wine", exclude="Books") | {"judged": False}


def test_the_bounds_send_no_text_and_every_text(classify):
    sure = {"taxonomy": ["wine"], "judge": lambda *_: [], "top_k": 1}
    assert "judged" not in classify("wine", judge_below=0, **sure)
    assert classify("wine", judge_below=1, **sure)["judged"]


def test_a_judge_is_in_the_fingerprint_only_when_given_and_outlasts_fitting(classify, tiny_embedding, shops):
    def load(**arguments):
        return pipeline(TASK, model=tiny_embedding, taxonomy=shops, dtype="float32", **arguments)

    judged = load(**says(["Books"]))
    assert load(judge_below=0.3).fingerprint == classify.fingerprint
    assert len({other.fingerprint for other in (classify, judged, load(judge=judged.arguments["judge"]))}) == 3
    assert judged("wine", judge=False) == classify("wine")
    assert fit(judged, train=[("wine", "Wineries"), ("bread", "Bakeries")])("fish")["labels"] == ["Books"]
    with pytest.raises(TypeError, match="judge must be an LLM"):
        classify("wine", judge="model-name")
    with pytest.raises(ValueError, match="judge_below must be a number from 0 to 1"):
        classify("wine", judge_below=25)


def test_tables_say_which_rows_were_judged_and_only_their_texts_are_asked(tiny_embedding, shops, tmp_path):
    asked = []

    def judge(text, suggestions):
        asked.append(text)
        return ["Books"] if "novel" in text else None

    classify = pipeline(TASK, model=tiny_embedding, taxonomy=shops, judge=judge, judge_below=1)
    frame = pd.DataFrame({"id": [1, 2, 3], "text": ["", "a novel", "wine"]})
    frame.to_csv(tmp_path / "in.csv", index=False)
    with pytest.warns(UserWarning, match="unanswered"):
        in_memory = classify.label(frame)
    with pytest.warns(UserWarning, match="unanswered"), open_job(tmp_path / "in.csv", tmp_path / "out.parquet") as job:
        summary = job.run(classify.classifier)
    assert asked == ["a novel", "wine"] * 2
    assert (summary.judged, summary.undecided) == (1, 1)
    for table in (in_memory, pd.read_parquet(tmp_path / "out.parquet")):
        assert table["judged"].tolist() == [False, True, False]
        assert table["judge_error"].notna().tolist() == [False, False, True]


def test_a_bulk_run_stops_at_a_wrong_key_and_resumes_without_asking_twice(tiny_embedding, shops, tmp_path, capsys):
    texts = [f"bread {i}" for i in range(50)]
    pd.DataFrame({"text": texts}).to_csv(tmp_path / "in.csv", index=False)
    shops.save(tmp_path / "labels.json")
    with loopback_llm() as server:
        command = ["classify", f"{tmp_path}/in.csv", "-o", f"{tmp_path}/out.csv", "--model", tiny_embedding]
        command += ["--taxonomy", f"{tmp_path}/labels.json", "--llm-url", server.url, "--llm-concurrency", "1"]
        command += ["--llm-cache", f"{tmp_path}/cache", "--judge-below", "1"]
        assert main(command) == 2
        assert "needs an LLM" in capsys.readouterr().err
        assert main([*command, "--judge", "big", "--dry-run"]) == 0
        assert "would take about 6 requests" in capsys.readouterr().err
        assert not server.requests
        assert not list(tmp_path.glob("out*"))

        server.script, server.reply = [good_reply] * 3, failure(401)
        assert main([*command, "--judge", "big"]) == 2
        assert "16 rows are saved" in capsys.readouterr().err
        assert main([*command, "--judge", "other", "--resume"]) == 2
        server.requests, server.reply = server.requests[:3], good_reply
        assert main([*command, "--judge", "big", "--resume"]) == 0
    assert "50 decided by the judge" in capsys.readouterr().err
    assert sorted(item["text"] for request in server.requests for item in request.items) == sorted(texts)
    rows = [row.values for row in read_table(tmp_path / "out.csv").rows()]
    assert [(row["text"], row["predicted_id"]) for row in rows] == [(text, "Bakeries") for text in texts]
