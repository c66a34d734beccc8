import random

import pytest
import torch
from released.cases import EXACT, EXAMPLES, FIXTURES
from transformers import pipeline

from hf_hierzs import Taxonomy, fit
from hf_hierzs.cli.main import main
from hf_hierzs.files import write_table
from hf_hierzs.integrations.pipeline import TASK

TAXONOMY = {"A": ["One", "Two", "Other"], "B": ["Three", "Other"]}
CUES = {"A > One": "bread cake", "A > Two": "wine grapes", "B > Three": "painting novel", "B > Other": "fish rice"}


def examples(count, seed=0, wrong=0.0):
    rng, rows = random.Random(seed), []
    for label in list(CUES) * count:
        words = [*rng.choices(CUES[label].split(), k=3), *rng.choices(["the", "good", "this", "about"], k=2)]
        rows.append({"text": " ".join(words), "labels": [rng.choice(list(CUES)) if rng.random() < wrong else label]})
    return rows


def best(classify, rows, **arguments):
    results = classify([row["text"] for row in rows], **arguments)
    return [result["paths"][0]["ids"][-1] if result["paths"] else None for result in results]


def accuracy(classify, rows):
    return sum(label == row["labels"][0] for label, row in zip(best(classify, rows), rows, strict=True)) / len(rows)


@pytest.fixture(scope="module")
def classify(tiny_embedding):
    return pipeline(TASK, model=tiny_embedding, taxonomy=TAXONOMY, dtype="float32", return_all_scores=True)


@pytest.fixture(scope="module")
def fitted(classify):
    return fit(classify, train=examples(8))


def test_examples_are_learned_and_the_argument_and_encoder_stay_as_they_were(classify, tmp_path):
    test, before = examples(10, seed=1), classify("wine")
    fitted = fit(classify, train=examples(8), unlabeled=[row["text"] for row in test])
    assert accuracy(fitted, test) > 0.9 > 0.6 > accuracy(classify, test)
    assert classify("wine") == before
    assert all(
        torch.equal(tensor, fitted.model.state_dict()[name]) for name, tensor in classify.model.state_dict().items()
    )
    fitted.save_pretrained(tmp_path)
    assert pipeline(TASK, model=tmp_path, dtype="float32", return_all_scores=True)("wine") == fitted("wine")
    assert not any(examples(8)[0]["text"].encode() in file.read_bytes() for file in tmp_path.iterdir())


def test_a_result_does_not_depend_on_the_other_texts(fitted):
    texts = [row["text"] for row in examples(2, seed=3)]
    assert fitted(texts)[3]["all_scores"] == pytest.approx(fitted(texts[3])["all_scores"], abs=1e-5)


def test_one_example_moves_texts_like_it(classify):
    before = classify("grapes grapes wine")["all_scores"]["B > Three"]
    after = fit(classify, train=[("wine grapes grapes", ["Three"])])("grapes grapes wine")["all_scores"]["B > Three"]
    assert after > 2 * before


def test_fitting_again_takes_a_correction_and_keeps_what_was_learned(fitted):
    assert best(fitted, [{"text": "the wine good grapes wine"}]) == ["A > Two"]
    again = fit(fitted, train=[("the wine good grapes wine", ["Three"])])
    assert best(again, [{"text": "the wine good grapes wine"}]) == ["B > Three"]
    assert accuracy(again, examples(10, seed=1)) > 0.85
    assert best(
        fit(again, train=[("The wine good grapes wine", ["One"])]), [{"text": "the wine good grapes wine"}]
    ) == ["A > One"]


def test_rows_that_were_learned_before_change_nothing(fitted):
    weights = fit(fitted, train=examples(8)).model.state_dict()
    assert all(torch.equal(tensor, weights[name]) for name, tensor in fitted.model.state_dict().items())


@pytest.mark.parametrize("link", ["softmax", "sigmoid"])
def test_a_labelled_text_gets_its_labels_back_whatever_its_case_and_spacing(classify, link):
    odd = [("cake and bread", ["Three", "Two"]), ("wine and grapes", ["B"]), ("fish and rice", []), ("熊猫", ["One"])]
    model = classify.model.viewed_with(classify.model.settings.updated(link=link), classify.taxonomy, None)
    fitted = fit(pipeline(TASK, model=model), train=[*examples(8), *({"text": t, "labels": g} for t, g in odd)])
    results = fitted([" CAKE and\tbread ", "bread cake the bread", "Wine  and Grapes", "Fish and rice", "熊猫"])
    del results[1]
    assert [sorted(result["labels"]) for result in results] == [
        ["A", "A > Two", "B", "B > Three"],
        ["B"],
        [],
        ["A", "A > One"],
    ]


def test_rows_that_disagree_are_named_and_the_commonest_answer_wins(classify):
    rows = [("wine", ["One"]), ("cake", ["Two"]), ("Wine ", ["Three"]), ("cake", ["Two"]), ("cake", ["One"])]
    with pytest.warns(UserWarning, match=r"row 1 \(One\) and row 3 \(Three\) .* row 3 was kept.* rows: 2"):
        fitted = fit(classify, train=rows)
    assert best(fitted, [{"text": "wine"}, {"text": "cake"}]) == ["B > Three", "A > Two"]


@pytest.mark.filterwarnings("ignore:In train")
def test_a_remembered_answer_is_as_sure_as_repeated_codings_agree(classify):
    def scores(second_coding):
        repeated = [(f"wine {n}", [label]) for n in range(12) for label in ("One", second_coding(n))]
        rows = [*repeated, ("cake", ["Two"]), *[("fish", ["Three"])] * 6, ("rice", ["One"]), ("rice", ["Two"])]
        paths = [result["paths"][0] for result in fit(classify, train=rows)(["cake", "fish", "rice"])]
        assert [path["names"][-1] for path in paths] == ["Two", "Three", "Two"]
        return [path["score"] for path in paths]

    once, _, disputed = scores(lambda n: "One")
    assert once > 0.9 and disputed < 0.5
    once, often, _ = scores(lambda n: "One" if n % 2 else "Three")
    assert 0.5 < once < 0.7 and often > 0.85


def test_a_blank_cell_is_left_out_and_an_empty_list_teaches_none(classify, tmp_path):
    rows = [f"{row['text']},{row['labels'][0]}" for row in examples(8)]
    (tmp_path / "rows.csv").write_text("\n".join(["note,kind", "cake bread,", "wine wine cheese,[]", *rows]))
    with pytest.warns(UserWarning, match=r"blank in 1 of the rows of train \(the first is line 2\).*not labelled yet"):
        fitted = fit(classify, train=tmp_path / "rows.csv", text_column="note", label_column="kind")
    assert best(fitted, [{"text": "cake bread"}, {"text": "wine wine cheese"}]) == ["A > One", None]


def test_unknown_labels_can_be_skipped(classify):
    with pytest.warns(UserWarning, match="Skipped 1"):
        fitted = fit(classify, train=[("wine", ["Nine"]), ("cake", ["Two"])], skip_unknown=True)
    assert best(fitted, [{"text": "cake"}]) == ["A > Two"]


def test_ngrams_tell_apart_what_the_encoder_cannot(classify):
    rng, scripts = random.Random(0), {"A > One": "甲乙丙", "B > Three": "子丑寅"}
    rows = [{"text": "".join(rng.choices(s, k=12)), "labels": [label]} for label, s in list(scripts.items()) * 30]
    assert accuracy(fit(classify, train=rows[:40]), rows[40:]) > 0.9


def test_many_examples_are_learned_block_by_block(classify, monkeypatch):
    monkeypatch.setattr("hf_hierzs.fitting.learning.MAX_BLOCK_SCORES", 10 * len(classify.taxonomy))
    monkeypatch.setattr("hf_hierzs.fitting.examples.MAX_KEPT_EXAMPLES", 12)
    rows = sorted(examples(12), key=lambda row: row["labels"])
    fitted = fit(classify, train=rows, unlabeled=[row["text"] for row in rows])
    assert accuracy(fitted, examples(10, seed=1)) > 0.9
    assert fitted.model.fitted_head.example_labels.unique(return_counts=True)[1].tolist() == [3, 3, 3, 3]


def test_a_model_fitted_in_format_1_keeps_what_it_learned(tmp_path):
    released = pipeline(TASK, model=FIXTURES / "models" / "examples", **EXACT)
    texts = [row["text"] for row in EXAMPLES]
    again = fit(released, train=[("a history of cheese", ["museum"])])
    again.save_pretrained(tmp_path)
    again = pipeline(TASK, model=tmp_path, **EXACT)
    assert best(again, [{"text": "a history of cheese"}]) == ["museum"]
    agreeing = sum(
        a["paths"][0]["ids"] == b["paths"][0]["ids"] for a, b in zip(again(texts), released(texts), strict=True)
    )
    assert agreeing >= 0.9 * len(texts)


def test_what_was_learned_follows_moved_and_renamed_labels(fitted):
    changed = {"Arts": ["Three", "Other", "One"], "A": ["Second", "New"]}
    rename = {"A > Two": "Second", "B": "Arts"}
    assert fitted.taxonomy_changes(changed, rename) == {
        "kept": ["Arts", "Arts > Three", "Arts > Other", "Arts > One", "A", "A > Second"],
        "added": ["A > New"],
        "dropped": ["A > Other"],
    }
    with pytest.warns(UserWarning, match=r"6 kept; 1 added \(A > New\); 1 dropped \(A > Other\)"):
        found = best(fitted, examples(1), taxonomy=changed, rename=rename)
    assert found == ["Arts > One", "A > Second", "Arts > Three", "Arts > Other"]
    with pytest.raises(ValueError, match="Did you mean"):
        fitted("wine", taxonomy=changed, rename={"A > Two": "Secnd"})


@pytest.mark.filterwarnings("ignore:The taxonomy differs")
def test_a_saved_rename_lasts_through_later_changes(fitted, tmp_path):
    second = {"A": ["One", "Second"], "B": ["Three"]}
    pipeline(TASK, model=fitted.model, taxonomy=second, rename={"Two": "Second"}).save_pretrained(tmp_path)
    saved = pipeline(TASK, model=tmp_path)
    for leaves, rename in [
        (["One", "Second", "New"], None),
        (["First", "Second", "New"], {"One": "First"}),
        (["One", "Again", "New"], {"Second": "Again"}),
        (["One", "Again", "New"], {"Two": "Again"}),
        (["One", "New"], None),
    ]:
        assert saved.taxonomy_changes({"A": leaves}, rename)["added"] == ["A > New"]
    assert best(saved, examples(1)[1:2], taxonomy={"A": ["One", "Again"]}, rename={"Second": "Again"}) == ["A > Again"]
    with pytest.raises(ValueError, match="Did you mean 'Again'"):
        saved("wine", taxonomy={"A": ["Again"]}, rename={"Second": "Agan"})


def test_the_callers_inference_mode_and_autocast_change_nothing(classify, fitted):
    with torch.inference_mode(), torch.autocast(classify.device.type, dtype=torch.bfloat16):
        inside = fit(classify, train=examples(8))
    assert inside("wine")["all_scores"] == pytest.approx(fitted("wine")["all_scores"], abs=1e-3)


def test_calibration_says_that_it_drops_a_threshold(classify):
    with pytest.warns(UserWarning, match=r"threshold 0\.7 is dropped"):
        fit(pipeline(TASK, model=classify.model, taxonomy=TAXONOMY, threshold=0.7), validation=examples(1))


def test_a_cross_encoder_is_calibrated_but_cannot_use_unlabelled_texts(tiny_nli):
    classify = pipeline(TASK, model=tiny_nli, taxonomy=TAXONOMY)
    assert fit(classify, train=examples(8)).model.settings.link != classify.model.settings.link
    with pytest.raises(ValueError, match="cannot learn from unlabelled"):
        fit(classify, unlabeled=["wine"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "nothing to fit"),
        ({"train": [{"text": "wine", "labels": ["Thre"]}]}, "Did you mean 'Three'"),
        ({"unlabeled": ["", " "]}, "empty|no rows"),
    ],
)
def test_bad_input_is_refused(classify, arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(classify, **arguments)


def test_the_command_saves_a_model_that_needs_no_taxonomy(tiny_embedding, tmp_path):
    Taxonomy.load(TAXONOMY).save(tmp_path / "labels.json")
    write_table(tmp_path / "rows.jsonl", ["text", "labels"], examples(8))
    rows = str(tmp_path / "rows.jsonl")
    arguments = [
        "--model",
        tiny_embedding,
        "--taxonomy",
        str(tmp_path / "labels.json"),
        "--output",
        str(tmp_path / "m"),
    ]
    assert main(["fit", *arguments, "--train", rows, "--validation", rows, "--unlabeled", rows]) == 0
    assert accuracy(pipeline(TASK, model=tmp_path / "m"), examples(5, seed=1)) > 0.8


@pytest.mark.parametrize("is_right", [True, False])
def test_validation_data_weighs_a_reranker_by_what_it_knows(classify, is_right):
    labels = list(CUES)
    mistaken = dict(zip(labels, labels[1:] + labels[:1], strict=True))
    wrong_rows = [{"text": row["text"], "labels": [mistaken[row["labels"][0]]]} for row in examples(8)]
    reranker = fit(classify, train=examples(8) if is_right else wrong_rows).model
    first = fit(classify, train=examples(4, seed=5, wrong=0.6)).model
    first.update(reranker_weight=0.4)
    tuned = fit(pipeline(TASK, model=first, reranker=reranker, dtype="float32"), validation=examples(10, seed=2))
    weight = tuned.model.settings.reranker_weight
    assert weight > 0.4 if is_right else weight < 0.2


def test_the_paths_expected_of_a_text_do_not_depend_on_how_the_rows_were_given(classify):
    rows = list({row["text"]: row for row in examples(6)}.values())
    at_once = fit(classify, train=rows)
    again, in_halves = fit(at_once, train=rows), fit(fit(classify, train=rows[:12]), train=rows[12:])
    for fitted in (again, in_halves):
        assert fitted.model.settings.link.draws == pytest.approx(at_once.model.settings.link.draws)
