import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import transformers

from hf_hierzs import Taxonomy
from hf_hierzs.integrations.pipeline import TASK
from hf_hierzs.models.embedding.label_vectors import weighted_phrases
from hf_hierzs.models.embedding.recipe import Recipe


def test_a_changed_taxonomy_encodes_only_the_labels_that_changed(tiny_embedding, monkeypatch):
    classify = transformers.pipeline(TASK, model=tiny_embedding)
    classify("wine", {"Food": ["Cake", "Bread"]})
    encode, encoded = classify.model.sentence_encoder.encode, []
    monkeypatch.setattr(
        classify.model.sentence_encoder, "encode", lambda texts, *rest: encoded.extend(texts) or encode(texts, *rest)
    )
    classify("wine", {"Food": ["Cake", "Fish", "Bread"]})
    assert encoded == ["Fish", "Food Fish"]


def test_other_calls_go_on_while_one_thread_encodes_new_labels(tiny_embedding, monkeypatch):
    classify = transformers.pipeline(TASK, model=tiny_embedding)
    encode, busy, release = classify.model.sentence_encoder.encode, threading.Event(), threading.Event()

    def slow_for_novels(texts, *rest):
        if "Novel" in texts:
            busy.set()
            release.wait(60)
        return encode(texts, *rest)

    monkeypatch.setattr(classify.model.sentence_encoder, "encode", slow_for_novels)
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(classify, "wine", ["Novel"])
        busy.wait(60)
        assert classify("wine", ["Cake"], threshold=0)["labels"] == ["Cake"]
        assert not slow.done()
        release.set()


def test_encoding_labels_shows_progress_once_it_is_slow(tiny_embedding, monkeypatch, capsys):
    classify = transformers.pipeline(TASK, model=tiny_embedding)
    classify("wine", ["Cake"])
    assert "Encoding labels" not in capsys.readouterr().err
    monkeypatch.setattr("hf_hierzs.files.progress.QUIET_SECONDS", 0)
    classify("wine", ["Bread"])
    assert "Encoding labels" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["MP3", "5G", "COVID-19"])
def test_a_name_like_a_code_stays_beside_its_description(name):
    taxonomy = Taxonomy.load([{"id": "1", "name": name, "description": "Questions about it"}])
    assert any(name.lower() in phrase.lower() for phrase, _ in weighted_phrases(taxonomy, 0, Recipe()))


def test_examples_attract_and_exclusions_repel_a_whole_branch(tiny_embedding):
    classify = transformers.pipeline(TASK, model=tiny_embedding, dtype="float32", return_all_scores=True)

    def share(food, cake):
        records = [{"id": "f", "name": "Food", **food}, {"id": "c", "name": "Cake", "parents": ["f"], **cake}]
        scores = classify("wine grapes", [*records, {"id": "a", "name": "Arts"}])["all_scores"]
        return scores["c"] / scores["a"]

    assert share({}, {"examples": ["wine grapes", "grapes wine"]}) > 2 * share({}, {})
    assert share({"exclusions": ["wine grapes"]}, {}) < share({}, {}) / 2
