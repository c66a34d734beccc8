import pickle
import random

import numpy as np
import pandas as pd
import pytest
import torch
from transformers import pipeline

from hf_hierzs import Taxonomy, fit
from hf_hierzs.classifier import Classifier
from hf_hierzs.cli.main import main
from hf_hierzs.distillation import distill, learning
from hf_hierzs.encoders.token_encoder import TokenEncoder
from hf_hierzs.models import Link
from hf_hierzs.scoring.cascade import sureness
from hf_hierzs.scoring.link import apply_link

TASK = "zero-shot-hierarchical-classification"
TAXONOMY = {"food": ["pizza", "sushi"], "arts": ["museums", "books"]}
WORDS = {
    "food > pizza": "pizza cheese bread",
    "food > sushi": "sushi fish rice",
    "arts > museums": "museums painting galleries",
    "arts > books": "books novel history",
}
REMEMBERED = [("pizza cheese bread pizza cheese", "arts > books"), ("sushi rice fish sushi rice", [])]


def rows(count, seed):
    generator = random.Random(seed)
    made = []
    for label in generator.choices(list(WORDS), k=count):
        words = generator.choices(WORDS[label].split(), k=4) + generator.choices("the a is about good".split(), k=2)
        made.append((" ".join(generator.sample(words, 6)), label))
    return made


def texts(count, seed):
    return [text for text, _ in rows(count, seed)]


def best_leaves(classify, inputs, **arguments):
    return np.array([result["suggestions"][0]["ids"][-1] for result in classify(inputs, top_k=1, **arguments)])


@pytest.fixture(scope="module", autouse=True)
def few_steps():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(learning, "STEPS", 40)
        yield


@pytest.fixture(scope="module")
def teacher(tiny_embedding):
    return fit(pipeline(TASK, model=tiny_embedding, taxonomy=TAXONOMY), train=rows(24, 0) + REMEMBERED)


@pytest.fixture(scope="module")
def fast(teacher):
    return distill(teacher, texts(1000, 1))


@pytest.fixture
def encoded(monkeypatch):
    """The number of sequences in each pass of the encoder."""
    counts, run = [], TokenEncoder.run

    def counting(self, sequences, *arguments):
        counts.append(len(sequences))
        return run(self, sequences, *arguments)

    monkeypatch.setattr(TokenEncoder, "run", counting)
    return counts


def test_the_student_alone_agrees_with_the_teacher_and_never_runs_the_encoder(teacher, fast, tmp_path, encoded):
    new = texts(200, 2)
    fast.save_pretrained(tmp_path)
    found = best_leaves(pipeline(TASK, model=str(tmp_path), defer=0), new)
    assert not encoded
    assert np.mean(found == best_leaves(teacher, new)) > 0.9
    assert teacher.classifier.matcher.student is None


def test_scores_are_as_high_as_the_teachers(teacher, fast):
    new = texts(200, 2)
    own, wanted = (c.classifier.score(new).probabilities for c in (fast.classifier.with_arguments(defer=0), teacher))
    is_leaf = teacher.taxonomy.is_leaf
    assert own[:, is_leaf].max(axis=1).mean() == pytest.approx(wanted[:, is_leaf].max(axis=1).mean(), abs=0.05)


@pytest.mark.parametrize(("defer", "share"), [(None, 0.2), (0.6, 0.6), (1, 1)])
def test_defer_is_the_share_of_texts_that_get_the_teachers_own_answer(teacher, fast, defer, share):
    new = texts(300, 3)
    own = fast.classifier.with_arguments(defer=defer).score(new).probabilities
    is_teachers = np.isclose(own, teacher.classifier.score(new).probabilities, rtol=1e-4, atol=0).all(axis=1)
    assert is_teachers.mean() == pytest.approx(share, abs=0.12)


def test_a_result_does_not_depend_on_the_other_texts(fast):
    new = [*texts(30, 4), "", "wine"]
    for text, together in zip(new, fast(new), strict=True):
        alone = fast(text)
        assert alone["labels"] == together["labels"]
        assert alone["scores"] == pytest.approx(together["scores"], abs=1e-4)


def test_remembered_answers_and_index_phrases_hold_without_the_encoder(teacher, encoded, tmp_path):
    indexed = teacher.classifier.with_arguments(index=[("fish and rice", "museums")], defer=0)
    distill(indexed, texts(150, 1)).save_pretrained(tmp_path)
    fast = Classifier.load(tmp_path)
    encoded.clear()
    results = fast([REMEMBERED[0][0], REMEMBERED[1][0], "Fish and rice", " "])
    assert [set(result["labels"]) for result in results] == [
        {"arts", "arts > books"},
        set(),
        {"arts", "arts > museums"},
        set(),
    ]
    assert not encoded


def test_saved_and_pickled_models_give_the_same_results(teacher, fast, tmp_path):
    fast.save_pretrained(tmp_path)
    new = texts(40, 5)
    expected = fast(new, dtype="float32")
    for copy in (pipeline(TASK, model=str(tmp_path)), pickle.loads(pickle.dumps(fast))):
        for result, own in zip(copy(new, dtype="float32"), expected, strict=True):
            assert result["labels"] == own["labels"]
            assert result["scores"] == pytest.approx(own["scores"], abs=1e-5)
    assert fast.fingerprint != teacher.fingerprint


def test_the_student_alone_explains_its_answer(fast, encoded):
    result = fast("the novel is about history", defer=0, explain=True)
    assert result["why"]["words"][0][0] in ("novel", "history")
    assert not encoded


def test_within_restricts_the_student(fast, encoded):
    new = texts(50, 2)
    free, restricted = best_leaves(fast, new, defer=0), best_leaves(fast, new, within="arts", defer=0)
    is_within = np.char.startswith(free, "arts")
    assert (restricted[is_within] == free[is_within]).all()
    assert set(restricted) == {"arts > museums", "arts > books"}
    assert not encoded


@pytest.mark.filterwarnings("ignore:The taxonomy differs")
@pytest.mark.parametrize(
    "change",
    [
        {"taxonomy": {"food": ["pizza", "sushi", "cake"], "arts": ["museums", "books"]}},
        {"taxonomy": {"food": ["pizza"], "arts": ["museums", "books"]}},
        {"taxonomy": {"food": ["pizza", "sushi", "cake"], "arts": ["museums", "books"]}, "within": "food"},
        {"index": [("fish", "books")]},
        {"hypothesis_template": "this is about {}"},
    ],
)
def test_a_student_never_answers_for_other_labels_than_it_learned(teacher, fast, change, tmp_path):
    new = texts(20, 6)
    fast.classifier.with_arguments(**change).save_pretrained(tmp_path)
    for changed in (fast.classifier.with_arguments(**change), Classifier.load(tmp_path)):
        with pytest.warns(UserWarning, match="Distil the model again"):
            assert best_leaves(changed, new).tolist() == best_leaves(teacher, new, **change).tolist()
        with pytest.raises(ValueError, match="defer=0 allows no encoder"):
            changed(new, defer=0)


def test_learning_more_drops_the_student(fast):
    with pytest.warns(UserWarning, match="student"):
        refitted = fit(fast, train=[("wine grapes", "food > sushi")])
    with pytest.warns(UserWarning, match="has no student"):
        refitted("wine", defer=0)
    assert fast.classifier.matcher.student is not None


def test_a_target_precision_is_fitted_on_the_cascade_and_not_taken_from_the_teacher(teacher, fast, encoded):
    guaranteed = fit(fast, validation=rows(200, 7), target_precision=0.8)
    assert 0 < sum(encoded) < 100
    new = rows(200, 8)
    results = guaranteed([text for text, _ in new])
    right = [label in r["labels"] for r, (_, label) in zip(results, new, strict=True) if not r["needs_review"]]
    assert len(right) > 100
    assert np.mean(right) >= 0.8
    with pytest.warns(UserWarning, match="target precision .* is dropped"):
        assert "needs_review" not in distill(guaranteed, texts(150, 1))("pizza")


def test_a_rare_token_leaves_no_trace(teacher):
    matcher = teacher.classifier.matcher
    tokens, embeddings = matcher.tokens, matcher.get_input_embeddings().weight

    def weights(word, count):
        own = [f"{text} {word}" if row < count else text for row, text in enumerate(texts(50, 1))]
        logits, labels = torch.randn(50, 4, generator=torch.Generator().manual_seed(0)).topk(4)
        student = learning.blank_student(own, tokens, embeddings, 4)
        learning.train(student, learning.Targets(own, labels, logits), tokens, embeddings, Link("softmax"))
        return torch.cat([tensor.flatten().float() for tensor in student.state_dict().values()])

    torch.testing.assert_close(weights("wine", 2), weights("cake", 2), atol=1e-4, rtol=0)
    assert not torch.allclose(weights("wine", 3), weights("cake", 3), atol=0.1)


def test_the_student_learns_when_a_lone_label_does_not_fit(teacher):
    matcher, taxonomy, link = teacher.classifier.matcher, Taxonomy.flat(["pizza"]), Link("softmax")
    tokens, embeddings = matcher.tokens, matcher.get_input_embeddings().weight
    logits = torch.tensor([[4.0 if label == "food > pizza" else -4.0] for _, label in rows(300, 1)])
    targets = learning.Targets(texts(300, 1), torch.zeros(300, 1, dtype=torch.int64), logits)
    student = learning.blank_student(targets.texts, tokens, embeddings, 1)
    learning.train(student, targets, tokens, embeddings, link)
    found = student.logits(texts(100, 2), tokens, embeddings)
    assert (apply_link(link, found, taxonomy)[:, 0] > 0.5).tolist() == [x == "food > pizza" for _, x in rows(100, 2)]
    fits, borderline, does_not = sureness(np.array([[4.0], [0.0], [-4.0]]), taxonomy, link)
    assert min(fits, does_not) > 0.9 > 0.2 > borderline


def test_the_student_learns_which_field_decides(tiny_embedding):
    def documents(count, seed):
        noise = texts(count, seed + 100)
        return [
            ({"title": text, "note": other}, label)
            for (text, label), other in zip(rows(count, seed), noise, strict=True)
        ]

    teacher = fit(Classifier.load(tiny_embedding, taxonomy=TAXONOMY), train=documents(120, 0))
    fast = distill(teacher, pd.DataFrame([fields | {"id": 7} for fields, _ in documents(600, 1)]))
    new = [fields for fields, _ in documents(100, 2)]
    assert np.mean(best_leaves(fast, new, defer=0) == best_leaves(teacher, new)) > 0.85


@pytest.mark.parametrize("role", ["model", "reranker"])
def test_a_cross_encoder_teaches_too(tiny_embedding, tiny_nli, role):
    teacher = Classifier.load(**{"model": tiny_embedding, role: tiny_nli}, taxonomy=TAXONOMY)
    fast, new = distill(teacher, texts(150, 1)), texts(50, 2)
    own, wanted = fast.with_arguments(defer=0.5).score(new).probabilities, teacher.score(new).probabilities
    assert 0 < np.abs(own - wanted).mean() < 0.05


def test_too_few_texts_are_refused_before_any_work(teacher, encoded):
    with pytest.raises(ValueError, match=r"Too few texts to distil: 2 are distinct.*at least 100"):
        distill(teacher, ["pizza", "Pizza ", "", None, "sushi"] * 100)
    assert not encoded


def test_the_command_saves_a_model_and_reports_on_it(teacher, tmp_path, capsys):
    teacher.save_pretrained(tmp_path / "teacher")
    pd.DataFrame({"text": texts(150, 1)}).to_csv(tmp_path / "texts.csv")
    arguments = [tmp_path / "texts.csv", "--model", tmp_path / "teacher", "--defer", 0, "--output", tmp_path / "fast"]
    assert main(["distill", *map(str, arguments)]) == 0
    assert "agree on the best leaf" in capsys.readouterr().err
    loaded = Classifier.load(tmp_path / "fast")
    assert loaded.settings.defer == 0
    assert loaded.matcher.student.options["agreement"] > 0.7
