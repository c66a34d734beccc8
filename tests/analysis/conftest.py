import random

import pytest

from hf_hierzs.classifier import Classifier

TOPICS = {"Bakeries": "bread cake", "Museums": "painting history", "Sushi": "fish rice", "Books": "novel books"}
FILLERS = ["the", "a", "is", "about", "this", "example", "and", "of", "good"]


@pytest.fixture(scope="session")
def classifier(tiny_embedding, shops):
    return Classifier.load(tiny_embedding, taxonomy=shops)


@pytest.fixture(scope="session")
def rows():
    """Sixty distinct texts with their labels, which take turns. Even a random encoder learns them."""
    draw = random.Random(0)
    return [(f"{TOPICS[label]} {draw.choice(FILLERS)} {n}", label) for n, label in enumerate(list(TOPICS) * 15)]


@pytest.fixture(scope="session")
def model_flags(classifier, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    classifier.save_pretrained(folder)
    return ["--model", str(folder)]
