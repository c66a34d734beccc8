import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from hf_hierzs.classifier import Classifier
from hf_hierzs.integrations.estimator import TaxonomyClassifier

WORDS = {"Bakeries": "bread cake", "Museums": "painting history", "Sushi": "fish rice"}
X = [f"{words} {filler}" for words in WORDS.values() for filler in ("a", "the", "is", "good", "of", "and")]
Y = [label for label in WORDS for _ in range(6)]


@pytest.fixture
def estimator(tiny_embedding, shops):
    return TaxonomyClassifier(shops, tiny_embedding, arguments={"dtype": "float32"})


def test_it_learns_in_a_pipeline_under_cross_validation_and_a_grid_search(estimator):
    steps = make_pipeline(FunctionTransformer(lambda texts: [text.upper() for text in texts]), estimator)
    assert cross_val_score(steps, X, Y, cv=2, error_score="raise").min() == 1
    search = GridSearchCV(estimator, {"learn": [False, True]}, cv=2, error_score="raise").fit(X, Y)
    assert search.best_params_ == {"learn": True}


def test_probabilities_cover_leaves_without_examples_and_survive_a_pickle(estimator):
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    probabilities = estimator.fit(X, Y).predict_proba(["cake", "rice", None])
    assert list(estimator.classes_) == ["Bakeries", "Books", "Museums", "Pizza", "Sushi", "Wineries"]
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert probabilities[2] == pytest.approx(1 / 6)
    copy = pickle.loads(pickle.dumps(estimator))
    assert copy.predict_proba(["cake", "rice", None]) == pytest.approx(probabilities, abs=1e-5)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([11, 21], [11, 12, 21]),
        (["Bread", "Oils"], ["Bread", "Cake", "Oils"]),
        (["Food", "Art"], ["Art", "Food"]),
        (["1", "12"], ["1", "12", "21"]),
    ],
)
def test_classes_are_spelled_as_y_is_and_are_as_deep(tiny_embedding, labels, classes):
    names = {"1": "Food", "11": "Bread", "12": "Cake", "2": "Art", "21": "Oils"}
    taxonomy = [{"id": code, "name": name, "parents": list(code[:-1])} for code, name in names.items()]
    estimator = TaxonomyClassifier(taxonomy, tiny_embedding).fit(np.array([["wine"], ["novel"]]), labels)
    assert estimator.classes_.tolist() == classes
    assert estimator.predict(["wine", "novel"]).tolist() == labels


def test_a_table_gives_fields_and_y_gives_the_labels_if_nothing_else_does(tiny_embedding):
    table = pd.DataFrame({"title": X, "note": None})
    estimator = TaxonomyClassifier(model=Classifier.load(tiny_embedding)).fit(table, pd.Series(Y))
    assert estimator.classifier_.settings.fields == ("title", "note")
    assert estimator.score(table, Y) == 1


def test_with_no_rows_it_goes_by_the_names(tiny_embedding, shops):
    estimator = TaxonomyClassifier(shops, tiny_embedding, arguments={"depth": 1}).fit()
    assert estimator.classes_.tolist() == ["Arts", "Books", "Food"]
    assert estimator.predict(["books"]).tolist() == ["Books"]


def test_bad_rows_are_refused(estimator):
    with pytest.raises(ValueError, match="Did you mean 'Sushi'"):
        estimator.fit(["fish"], ["Sushy"])
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        estimator.fit(X, Y[1:])
