import json
import os
import string
import tempfile
from pathlib import Path

import pytest

from hf_hierzs.taxonomy import Label, Taxonomy

WORDS = """food arts shops bakeries restaurants wineries pizza sushi museums galleries books bread cake wine grapes
cheese fish rice painting history novel the a is about this example and of good"""

# Tests neither use nor displace the label vectors of whoever runs them.
os.environ["HIERZS_NO_CACHE"] = "1"
# A push that misses the local Hub server must never act as whoever runs the tests.
os.environ["HF_HUB_DISABLE_IMPLICIT_TOKEN"] = "1"
# Tests do not add to the record of which outputs this package wrote.
ASSETS = tempfile.TemporaryDirectory()
os.environ["HF_ASSETS_CACHE"] = ASSETS.name


@pytest.fixture(scope="session")
def shared():
    """The folder of public corpora and published taxonomies."""
    if not os.environ.get("HIERZS_DATA"):
        pytest.skip("HIERZS_DATA is not set")
    return Path(os.environ["HIERZS_DATA"]).resolve()


@pytest.fixture(scope="session")
def shops():
    """An uneven taxonomy in which Wineries has two parents."""
    parents = {
        "Food": (),
        "Arts": (),
        "Books": (),
        "Bakeries": ("Food",),
        "Restaurants": ("Food",),
        "Wineries": ("Food", "Arts"),
        "Museums": ("Arts",),
        "Pizza": ("Restaurants",),
        "Sushi": ("Restaurants",),
    }
    return Taxonomy(Label(name, name, above) for name, above in parents.items())


def save_tiny_bert(folder, architecture, **config):
    import torch
    import transformers

    characters = string.ascii_lowercase + string.digits
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS.split(), *characters, *string.punctuation]
    vocabulary = list(dict.fromkeys(pieces + [f"##{character}" for character in characters]))
    tokenizer = transformers.BertTokenizer(vocab={piece: i for i, piece in enumerate(vocabulary)}, model_max_length=64)
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    config = transformers.BertConfig(
        vocab_size=len(vocabulary), max_position_embeddings=64, initializer_range=0.2, **sizes, **config
    )
    torch.manual_seed(0)
    getattr(transformers, architecture)(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """A masked language model: it has no head that could classify."""
    return save_tiny_bert(tmp_path_factory.mktemp("encoder"), "BertForMaskedLM")


@pytest.fixture(scope="session")
def tiny_nli(tmp_path_factory):
    classes = {0: "contradiction", 1: "neutral", 2: "entailment"}
    return save_tiny_bert(
        tmp_path_factory.mktemp("nli"),
        "BertForSequenceClassification",
        id2label=classes,
        label2id={name: i for i, name in classes.items()},
    )


@pytest.fixture(scope="session")
def tiny_embedding(tmp_path_factory):
    """A sentence-transformers checkpoint with mean pooling."""
    folder = tmp_path_factory.mktemp("embedding")
    modules = [
        {"idx": 0, "name": "0", "path": "", "type": "sentence_transformers.models.Transformer"},
        {"idx": 1, "name": "1", "path": "1_Pooling", "type": "sentence_transformers.models.Pooling"},
    ]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "1_Pooling").mkdir()
    pooling = {"word_embedding_dimension": 32, "pooling_mode_mean_tokens": True}
    (folder / "1_Pooling" / "config.json").write_text(json.dumps(pooling))
    return save_tiny_bert(folder, "BertModel")
