import numpy as np
import pandas as pd
import pytest
from transformers import pipeline

from hf_hierzs import fit, pick
from hf_hierzs.encoders.token_encoder import TokenEncoder
from hf_hierzs.fitting import picking
from hf_hierzs.integrations.pipeline import TASK

WORDS = ["bread", "cake", "wine", "grapes", "fish", "rice", "painting", "novel"]
TEXTS = [f"{first} and {second}" for first in WORDS for second in WORDS]


@pytest.fixture(scope="module")
def classify(tiny_embedding, shops):
    return pipeline(TASK, model=tiny_embedding, taxonomy=shops, dtype="float32")


def unit_vectors(count, seed=0):
    vectors = np.random.default_rng(seed).normal(size=(count, 6)).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize("seed", range(3))
def test_the_lazy_search_chooses_what_the_plain_greedy_one_does(seed):
    vectors, covered = unit_vectors(60, seed), unit_vectors(3, seed + 10)
    weights = np.random.default_rng(seed).random(60)

    def coverage(chosen):
        return (np.maximum(vectors @ np.concatenate([covered, vectors[chosen]]).T, 0) ** 2).max(axis=1) @ weights

    expected = []
    for _ in range(8):
        expected.append(max(range(60), key=lambda index: coverage([*expected, index])))
    assert picking.cover(vectors, weights, 8, covered) == expected


def test_a_large_unsure_group_comes_first_unless_it_is_covered():
    vectors = np.eye(3, dtype=np.float32)[[0, 0, 0, 0, 1, 1, 1, 2]]
    doubt = np.array([0.1] * 4 + [0.9] * 4)
    assert vectors[picking.cover(vectors, doubt, 3, vectors[:0])].argmax(axis=1).tolist() == [1, 2, 0]
    assert vectors[picking.cover(vectors, doubt, 2, vectors[[4]])].argmax(axis=1).tolist() == [2, 0]


@pytest.mark.parametrize("model", ["tiny_embedding", "tiny_nli"])
def test_blanks_duplicates_and_labelled_texts_are_never_picked(model, request, shops):
    classify = pipeline(TASK, model=request.getfixturevalue(model), taxonomy=shops)
    texts = ["wine", "", "Wine ", None, "bread  cake", "bread cake", float("nan"), "novel", "fish"]
    assert sorted(pick(classify, texts, 25)) == [0, 4, 7, 8]
    assert sorted(pick(classify, texts, 25, labeled=["NOVEL", "not among them"])) == [0, 4, 8]
    assert len(pick(classify, ["<p>good wine</p>", "<div>good wine</div>"], 2, labeled=["bread"])) == 1
    assert pick(classify, ["", None], 3) == pick(classify, [], 3) == []


def test_indices_are_positions_in_any_kind_of_column(classify, tmp_path):
    expected = pick(classify, TEXTS, 5)
    frame = pd.DataFrame({"text": TEXTS}, index=range(100, 164))
    frame.to_csv(tmp_path / "texts.csv", index=False)
    for source in (frame, frame["text"], np.array(TEXTS), iter(TEXTS), tmp_path / "texts.csv"):
        assert pick(classify, source, 5) == expected
    assert len(set(expected)) == 5
    assert all(type(index) is int for index in expected)


def test_more_can_be_picked_than_one_sample_gives(classify, monkeypatch):
    monkeypatch.setattr(picking, "SAMPLE_SIZE", 16)
    assert len(set(pick(classify, TEXTS, 50))) == 50


def test_rounds_with_kept_vectors_encode_no_text_twice(classify, monkeypatch):
    classifier, train = classify.classifier.keeping_vectors({}), [(TEXTS[0], "Bakeries"), (TEXTS[18], "Wineries")]
    first = pick(classifier, TEXTS, 4)
    assert first == pick(classify, TEXTS, 4)
    fit(classifier, train=train)

    monkeypatch.setattr(TokenEncoder, "run", lambda *_: pytest.fail("Something was encoded again."))
    labeled, skipped = [TEXTS[i] for i in first[:2]], [TEXTS[i] for i in first[2:]]
    second = pick(fit(classifier, train=train), TEXTS, 60, labeled=labeled, skipped=skipped)
    assert sorted(first + second) == list(range(64))


def test_mistakes_are_named(classify, tiny_embedding):
    with pytest.raises(ValueError, match="count must be a whole number"):
        pick(classify, TEXTS, 0)
    with pytest.raises(TypeError, match="pick takes a zero-shot"):
        pick(TEXTS, classify.taxonomy, 3)
    with pytest.raises(ValueError, match="no taxonomy"):
        pick(pipeline(TASK, model=tiny_embedding), TEXTS, 3)
