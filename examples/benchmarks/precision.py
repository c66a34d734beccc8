"""How often a target precision of 90% is missed on the test split, and how many texts are answered.

Beside it stands the simplest rule: the lowest threshold at which 90% of the drawn rows are right.
"""

import random

import numpy as np
from common import Corpus, describe_machine, heading, parser, row, texts_of
from studies import few_examples

from hf_hierzs import Classifier, fit
from hf_hierzs.fitting.guarantee import lowest_passing, outcomes

TARGET = 0.9


def scores_and_gold(classifier, rows):
    gold = np.array([classifier.taxonomy.mask(labels) for _, labels in rows])
    return classifier.score(texts_of(rows)).probabilities, gold


def judged(scores, gold, taxonomy, threshold):
    """Return the share of the texts that have a leaf at the threshold, and whether their precision is too low."""
    chosen = (scores >= threshold) & taxonomy.is_leaf
    answered, wrong = chosen.any(axis=1).sum(), (chosen & ~gold).any(axis=1).sum()
    return answered / len(scores), wrong > (1 - TARGET) * answered


def validation(classifier, corpus, test, draws):
    """The model is fitted once. Calibration keeps the order of the texts, so a draw needs only the search."""
    fitted = fit(classifier, train=few_examples(corpus))
    pool, tested = scores_and_gold(fitted, corpus.rows("validation")), scores_and_gold(fitted, test)
    guaranteed, plain = [], []
    for seed in range(draws or 200):
        drawn = np.random.default_rng(seed).choice(len(pool[0]), 400, replace=False)
        found = outcomes(pool[0][drawn], pool[1][drawn], corpus.taxonomy, fitted.settings)
        position = lowest_passing(found, TARGET, 0.95)
        guaranteed.append(judged(*tested, corpus.taxonomy, 2 if position is None else found.thresholds[position]))
        enough = found.thresholds[found.wrong <= (1 - TARGET) * found.answered]
        plain.append(judged(*tested, corpus.taxonomy, enough.min(initial=2)))
    row(corpus.name, "400 validation rows", len(plain), *np.mean(guaranteed, axis=0), *np.mean(plain, axis=0))


def train(classifier, corpus, test, draws):
    pool, found = corpus.rows("train"), []
    for seed in range(draws or 50):
        fitted = fit(classifier, train=random.Random(seed).sample(pool, 1000), target_precision=TARGET)
        found.append(judged(*scores_and_gold(fitted, test), corpus.taxonomy, fitted.settings.threshold))
    row(corpus.name, "1,000 training rows", len(found), *np.mean(found, axis=0), "", "")


PARTS = {part.__name__: part for part in (validation, train)}

if __name__ == "__main__":
    arguments = parser(__doc__, PARTS)
    arguments.add_argument("--corpora", nargs="+", default=["clinc", "banking", "gpc"])
    arguments.add_argument("--sample", type=int, help="use only so many test texts")
    arguments.add_argument("--draws", type=int)
    args = arguments.parse_args()
    describe_machine()
    heading("corpus", "from", "draws", "coverage", "missed", "plain rule: coverage", "missed")
    for name in args.corpora:
        corpus = Corpus(args.data, name)
        model = Classifier.load("sentence-transformers/all-MiniLM-L6-v2", taxonomy=corpus.taxonomy, depth="leaf")
        for part in args.parts:
            PARTS[part](model.keeping_vectors({}), corpus, corpus.rows("test", args.sample), args.draws)
