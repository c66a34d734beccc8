import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import transformers

from hf_hierzs import Taxonomy
from hf_hierzs.models import Runtime
from hf_hierzs.models.embedding.mentions import mentions_of
from hf_hierzs.models.embedding.recipe import Recipe
from hf_hierzs.models.label_texts import readable
from hf_hierzs.pipeline import TASK

TEXTS = ["good bread and cake", "The history of painting, and a novel", "wine", "fish rice " * 60]
FLOAT32 = Runtime("float32")


def test_a_changed_taxonomy_encodes_only_the_labels_that_changed(tiny_embedding, monkeypatch):
    classify = transformers.pipeline(TASK, model=tiny_embedding)
    classify("wine", {"Food": ["Cake", "Bread"]})
    encode, encoded = classify.model.sentence_encoder.encode, []
    monkeypatch.setattr(
        classify.model.sentence_encoder, "encode", lambda texts, *rest: encoded.extend(texts) or encode(texts, *rest)
    )
    classify("wine", {"Food": ["Cake", "Fish", "Bread"]})
    assert encoded == ["Fish", "Food Fish"]


def test_names_are_read_as_words():
    names = ["Face_skincare", "SoccerPlayer", "iPhone", "McDonald", "Node.js", "_"]
    assert [readable(name) for name in names] == ["Face skincare", "Soccer Player", *names[2:]]


def test_mentions_count_whole_names_and_synonyms_but_not_catch_alls():
    records = [
        {"id": "a", "name": "Rechargeable batteries", "synonyms": ["lithium accumulators"]},
        {"id": "b", "name": "Other"},
    ]
    texts = ["one rechargeable battery", "a Lithium accumulator", "other batteries"]
    assert mentions_of(Taxonomy.load(records), Recipe())(texts).ravel() == pytest.approx([1, 0, 1, 0, 0.4**3, 0])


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
