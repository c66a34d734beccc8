import gzip

import numpy as np
import pytest
import torch

from hf_hierzs import HierarchyConfig, HierarchyTrainer, ZeroShotHierarchicalPipeline
from hf_hierzs.models import load_matcher, loading
from hf_hierzs.models.papers.word_vectors import file_vectors, standardised

WORDS = ["bread", "café", "wine", ",", "at home"]
VECTORS = np.random.default_rng(0).normal(size=(5, 4)).astype("<f4")
GLOVE = "".join(f"{word} {' '.join(map(str, row))}\n" for word, row in zip(WORDS, VECTORS, strict=True)).encode()
RECORDS = [word.replace(" ", "_").encode() + b" " + row.tobytes() for word, row in zip(WORDS, VECTORS, strict=True)]
FORMATS = {
    "glove": GLOVE,
    "windows": b"\xef\xbb\xbf" + GLOVE.replace(b"\n", b"\r\n"),
    "word2vec text": b"5 4\n" + GLOVE.replace(b"\n", b" \n"),
    "word2vec binary": b"5 4\n" + b"\n".join(RECORDS),
    "binary without line ends, gzipped": gzip.compress(b"5 4\n" + b"".join(RECORDS)),
}


@pytest.fixture
def write(tmp_path):
    def write(content):
        (tmp_path / "vectors").write_bytes(content)
        return tmp_path / "vectors"

    return write


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_vectors(write, name):
    tokenizer, vectors = file_vectors(write(FORMATS[name]), 100)
    found = vectors[tokenizer("Wine, CAFÉ bread nonsense")["input_ids"]]
    np.testing.assert_allclose(found, [*VECTORS[[2, 3, 1, 0]], VECTORS.mean(axis=0)], atol=1e-6)


def test_case_is_kept_when_the_file_has_it_and_max_words_cuts(write):
    tokenizer, _ = file_vectors(write(b"Apple 1 0\napple 0 1\npear 1 1\n"), 2)
    assert tokenizer.tokenize("Apple apple pear") == ["Apple", "apple", "[UNK]"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "fewer than two"),
        (b"a 1 2\nb 1\n", "Line 2 of"),
        (b"some plain prose\n", "Line 1 of"),
        (b"a 1 2\nb nan 2\n", "not finite for 'b'"),
        (FORMATS["word2vec binary"][:-3], "ends after 4 of its 5"),
        (b"PK\x03\x04....", "zip archive"),
    ],
)
def test_a_broken_file_is_named(write, content, message):
    with pytest.raises(ValueError, match=message):
        file_vectors(write(content), 100)


def test_projection_keeps_the_directions_that_vary():
    vectors = torch.tensor([[3.0, 0.1], [-3.0, 0.1], [3.0, -0.1], [-3.0, -0.1]]) + 5
    assert (standardised(vectors, 1)[:, 0] * standardised(vectors, 1)[0]).tolist() == pytest.approx([1, -1, 1, -1])


def test_a_model_on_a_file_needs_no_checkpoint_and_outlives_the_file(write, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "DEFAULT_MODEL", str(tmp_path / "absent"))
    file = write(GLOVE)
    config = HierarchyConfig(
        tmp_path / "run", architecture="cnn", matcher_options={"word_vectors": file}, max_steps=1, save_strategy="no"
    )
    trainer = HierarchyTrainer(None, config, taxonomy=["Bread", "Wine"], train_dataset=[("bread", ["Bread"])])
    trainer.train()
    trainer.save_model(tmp_path / "model")
    file.unlink()
    loaded = load_matcher(tmp_path / "model")
    before, after = (ZeroShotHierarchicalPipeline(model, return_all_scores=True) for model in (trainer.model, loaded))
    assert before("Wine, café") == after("Wine, café") and loaded.settings.base_model is None
    with pytest.warns(UserWarning, match="no word of 'Quarks'"):
        after("bread", candidate_labels=["Wine", "Quarks"])
