import os

import pytest
import torch
from huggingface_hub import constants
from transformers import pipeline

from hf_hierzs import HierarchyConfig, HierarchyTrainer, Taxonomy, fit
from hf_hierzs.encoders import phrase_store
from hf_hierzs.encoders.sentence_encoder import SentenceEncoder
from hf_hierzs.integrations.pipeline import TASK

LABELS = ["bread", "cake", "wine grapes", "cheese", "fish", "rice"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.delenv("HIERZS_NO_CACHE")
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setattr(phrase_store, "FEWEST_PHRASES", 3)
    return tmp_path / "assets" / "hf_hierzs" / "default" / "label-vectors"


@pytest.fixture
def start(tiny_embedding, folder, monkeypatch):
    """Classify with a newly loaded pipeline, and return the scores and the label phrases that it encoded."""
    encode, phrases = SentenceEncoder.encode, []

    def recording(self, texts, side, runtime):
        phrases.extend(texts if side == "label" else [])
        return encode(self, texts, side, runtime)

    def run(labels=LABELS, change=lambda matcher: None, model=tiny_embedding, dtype="float32"):
        phrases.clear()
        classify = pipeline(TASK, model=model, return_all_scores=True, dtype=dtype)
        with torch.no_grad():
            change(classify.model)
        return classify("a history of good wine", candidate_labels=labels)["all_scores"], list(phrases)

    monkeypatch.setattr(SentenceEncoder, "encode", recording)
    return run


def test_a_new_pipeline_encodes_only_the_labels_that_changed(start, folder, monkeypatch):
    first, encoded = start()
    assert encoded == sorted(LABELS)
    assert start() == (first, [])
    changed = ["novel", *LABELS[1:]]
    scores, encoded = start(changed)
    assert encoded == ["novel"]
    assert start() == (first, [])
    (file,) = folder.iterdir()
    assert b"grapes" not in file.read_bytes()
    monkeypatch.setenv("HIERZS_NO_CACHE", "1")
    assert start(changed) == (pytest.approx(scores, abs=1e-5), sorted(changed))


@pytest.mark.parametrize(
    "other",
    [
        {"change": lambda matcher: matcher.encoder.layer[0].output.dense.weight[3, 5].add_(1)},
        {"change": lambda matcher: matcher.options.update(label_prompt="about ")},
        {"change": lambda matcher: setattr(matcher.token_encoder, "window", 3)},
        {"change": lambda matcher: matcher.tokens.backend.add_tokens(["zebra"])},
        {"dtype": "bfloat16"},
    ],
)
def test_another_encoder_has_vectors_of_its_own(start, other):
    start()
    assert start(**other)[1] == sorted(LABELS)
    assert start()[1] == []


def test_a_fitted_model_shares_the_vectors_of_its_encoder(start, tiny_embedding, tmp_path):
    classify = pipeline(TASK, model=tiny_embedding, candidate_labels=LABELS, dtype="float32")
    fit(classify, train=[("good bread", ["bread"])]).save_pretrained(tmp_path / "fitted")
    assert start(model=tmp_path / "fitted")[1] == []


@pytest.mark.parametrize(
    "damaged",
    [
        lambda data: b"",
        lambda data: data[:20],
        lambda data: data[:-20],
        lambda data: data[:-500] + b"\xff" * 8 + data[-492:],
        lambda data: data.replace(b"[6,32]", b"[32,6]"),
    ],
)
def test_a_damaged_file_is_replaced(start, folder, damaged):
    first = start()
    (file,) = folder.iterdir()
    file.write_bytes(damaged(file.read_bytes()))
    assert start() == first
    assert start()[1] == []


def test_a_cache_that_cannot_be_written_costs_only_time(start, tmp_path):
    (tmp_path / "assets").write_text("a file in the folder's place")
    assert start()[1] == start()[1] == sorted(LABELS)


def test_training_leaves_nothing_on_disk(tiny_embedding, folder, tmp_path):
    rows = [{"text": f"good {label}", "labels": [label]} for label in LABELS]
    config = HierarchyConfig(output_dir=tmp_path / "run")
    HierarchyTrainer(tiny_embedding, config, taxonomy=Taxonomy.flat(LABELS), eval_dataset=rows).evaluate()
    assert not folder.exists()


def test_an_edit_that_a_running_pipeline_misses_does_not_spoil_the_file(start, tiny_embedding, monkeypatch):
    def prune(matcher):
        matcher.encoder.layer[0].output.dense.weight.data[:-1] = 0

    running = pipeline(TASK, model=tiny_embedding, dtype="float32")
    running("wine", candidate_labels=["books"])
    prune(running.model)
    running("wine", candidate_labels=LABELS)
    scores, encoded = start(change=prune)
    assert encoded == []
    monkeypatch.setenv("HIERZS_NO_CACHE", "1")
    assert scores == pytest.approx(start(change=prune)[0], rel=1e-3)


def test_a_small_taxonomy_leaves_nothing_on_disk(start, folder):
    start(LABELS[:2])
    assert not folder.exists()


def test_the_phrases_and_files_used_longest_ago_make_room(folder, monkeypatch):
    monkeypatch.setattr(phrase_store, "MAX_PHRASES", 3)
    monkeypatch.setattr(phrase_store, "MAX_FILES", 2)

    def encoded(digit, phrases):
        asked = []
        phrase_store.encode_missing(digit * 64, phrases, lambda some: asked.extend(some) or torch.ones(len(some), 2))
        return "".join(asked)

    assert [encoded("1", phrases) for phrases in ("ab", "cd", "acd", "b")] == ["ab", "cd", "", "b"]
    encoded("2", "a")
    (folder / "mine.safetensors").touch()
    for age, name in enumerate(("mine", "1" * 64, "2" * 64)):
        os.utime(folder / f"{name}.safetensors", (age, age))
    encoded("1", "b")
    encoded("3", "a")
    assert sorted(file.stem for file in folder.iterdir()) == ["1" * 64, "3" * 64, "mine"]
