"""How many of 100 wrong labels, planted in 2,000 training rows, are among the 100 most suspect.

python examples/benchmarks/audit.py DATA

A wrong label is drawn evenly from the others that occur. cleanlab is given five-fold probabilities of a logistic
regression on the same encoder's vectors, at the best of three regularisations.
"""

import warnings

import numpy as np
from cleanlab.rank import get_label_quality_scores
from common import MODEL, Corpus, describe_machine, heading, parser, row, texts_of
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict

from hf_hierzs import audit
from hf_hierzs.classifier import Classifier

ROWS, ERRORS = 2000, 100


def planted(labels, seed):
    random = np.random.default_rng(seed)
    wrong, spoiled = random.choice(len(labels), ERRORS, replace=False), labels.copy()
    for i in wrong:
        spoiled[i] = random.choice(np.setdiff1d(labels, labels[i]))
    return spoiled, wrong


def cleanlab_orders(vectors, labels):
    classes = np.unique(labels, return_inverse=True)[1]
    for strength in (1, 10, 100):
        model = LogisticRegression(C=strength, max_iter=400)
        probabilities = cross_val_predict(model, vectors, classes, cv=KFold(5), method="predict_proba")
        yield np.argsort(get_label_quality_scores(classes, probabilities))


def main():
    arguments = parser(__doc__, ["banking", "isco"])
    arguments.add_argument("--trials", type=int, default=3)
    args = arguments.parse_args()
    warnings.filterwarnings("ignore", "Number of classes in training fold")
    describe_machine()
    heading("corpus", "audit", "cleanlab")
    for name in args.parts:
        corpus = Corpus(args.data, name)
        rows = corpus.rows("train")[:ROWS]
        texts, labels = texts_of(rows), np.array([gold[-1] for _, gold in rows])
        classifier = Classifier.load(MODEL, taxonomy=corpus.taxonomy).keeping_vectors({})
        vectors, found = classifier.vectors(texts), []
        for seed in range(args.trials):
            spoiled, wrong = planted(labels, seed)
            orders = [audit(classifier, {"text": texts, "labels": spoiled})["row"], *cleanlab_orders(vectors, spoiled)]
            found.append([np.isin(order[:ERRORS], wrong).sum() for order in orders])
        ours, *theirs = np.array(found).T
        row(name, *(", ".join(map(str, counts)) for counts in (ours, max(theirs, key=sum))))


if __name__ == "__main__":
    main()
