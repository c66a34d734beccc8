"""How often the best leaf is right against its score, and the default calibration itself.

The default is fitted on validation splits. A corpus is always scored, on its test split, with numbers that were fitted
without it and without any corpus that has the same texts.
"""

from itertools import product

import numpy as np
from common import Corpus, describe_machine, heading, parser, row, texts_of
from scipy.optimize import minimize
from scipy.special import expit

from hf_hierzs import Classifier, fit
from hf_hierzs.fitting import fitting
from hf_hierzs.scoring.calibration import signs
from hf_hierzs.scoring.route import linked_topics, prepared
from hf_hierzs.store.saved_settings import Calibration

CORPORA = ("clinc", "banking", "amazon", "gpc", "wos", "debtags", "isco", "jobs")
# These splits are sorted by label.
STEPS = {"clinc": 3, "banking": 3}
SAME_TEXTS = {"isco", "jobs"}
# Most taxonomies are far smaller than those of the corpora, so parts of each stand in for them: its top level,
# runs of neighbouring leaves, and random leaves.
PART_SIZES = (5, 10, 20, 40)


def calibration_error(scores, right):
    bins = np.minimum((scores * 10).astype(int), 9)
    return float(np.abs(np.bincount(bins, scores - right)).sum() / len(scores))


def observed(classifier, rows):
    """Return, for each text that is not remembered, its signs, the chance that any label fits, and if it is right."""
    taxonomy = classifier.restricted_taxonomy
    reading = classifier.read(prepared(texts_of(rows), classifier.settings))
    found = {}
    for positions, opinions in reading.parts:
        logits, probabilities = linked_topics(opinions, taxonomy, classifier.settings)
        leaves = (probabilities * taxonomy.is_leaf).argmax(axis=1)
        best, any_fits, features = signs(probabilities, logits, taxonomy)
        for topic in np.argsort(best):
            text = positions[opinions.first.owners[topic]]
            if text not in reading.recalled:
                found[text] = [*features[topic], any_fits[topic], taxonomy.ids[leaves[topic]] in rows[text][1]]
    return np.array(list(found.values()), dtype=float)


def observed_in_parts(classifier, rows):
    rng, taxonomy = np.random.default_rng(0), classifier.taxonomy
    used = sorted({label for _, labels in rows for label in labels if taxonomy.is_leaf[taxonomy.index[label]]})
    used.sort(key=taxonomy.path)
    parts = []
    if taxonomy.depth > 1:
        parts.append(observed(classifier.with_arguments(taxonomy=taxonomy.subset(taxonomy.is_top)), rows[:100]))
    for size, are_neighbours in product(PART_SIZES, (True, False)):
        first = rng.integers(len(used) - size)
        leaves = set(used[first : first + size] if are_neighbours else rng.choice(used, size, replace=False).tolist())
        inside = [(text, labels) for text, labels in rows if leaves.intersection(labels)]
        parts.append(observed(classifier.with_arguments(within=sorted(leaves)), inside))
    return np.concatenate(parts)


def fitted_calibration(samples):
    """Minimise the log loss, with each sample counting alike."""

    def loss(weights, sample):
        chances = sample[:, -2] * expit(sample[:, :-2] @ weights)
        return -np.log(np.where(sample[:, -1], chances, 1 - chances) + 1e-3).mean()

    best = minimize(lambda weights: sum(loss(weights, sample) for sample in samples), np.zeros(5)).x
    return Calibration(tuple(best.round(2).tolist()))


def measured(classifier, rows):
    """Return the accuracy, and the mean score and calibration error of the best leaf."""
    best = [result["suggestions"][:1] for result in classifier(texts_of(rows), top_k=1)]
    scores = np.array([own[0]["score"] if own else 0 for own in best])
    right = np.array([bool(own) and own[0]["ids"][-1] in gold for own, (_, gold) in zip(best, rows, strict=True)])
    return float(right.mean()), float(scores.mean()), calibration_error(scores, right)


def main():
    arguments = parser(__doc__, CORPORA)
    arguments.add_argument("--sample", type=int, default=1000, help="the most test texts of a corpus")
    arguments.add_argument("--no-test", action="store_true", help="only fit the default")
    args = arguments.parse_args()
    describe_machine()
    base = Classifier.load().keeping_vectors({})
    corpora = [Corpus(args.data, name) for name in args.parts]
    classifiers, from_names, after_examples = {}, {}, {}
    for corpus in corpora:
        classifier = classifiers[corpus.name] = base.with_arguments(taxonomy=corpus.taxonomy)
        rows = corpus.rows("validation")[:: STEPS.get(corpus.name, 1)][:600]
        from_names[corpus.name] = [observed(classifier, rows), observed_in_parts(classifier, rows)]
        after_examples[corpus.name] = [observed(fit(classifier, train=corpus.rows("train")[:300]), rows)]
    for title, samples in (("From names", from_names), ("After examples", after_examples)):
        print(title, fitted_calibration([sample for own in samples.values() for sample in own]))
    if args.no_test:
        return

    heading("corpus", "fitted on", "leaf accuracy", "mean score", "calibration error", "error with no calibration")
    for corpus in corpora:
        others = [name for name in args.parts if name != corpus.name and {name, corpus.name} != SAME_TEXTS]
        rows = corpus.rows("test", args.sample)
        default = fitted_calibration([sample for name in others for sample in from_names[name]])
        fitting.AFTER_EXAMPLES = fitted_calibration([sample for name in others for sample in after_examples[name]])
        fitted = fit(classifiers[corpus.name], train=corpus.rows("train")[:300])
        for title, model in (("names", classifiers[corpus.name].with_settings(calibration=default)), ("300", fitted)):
            row(corpus.name, title, *measured(model, rows), measured(model.with_settings(calibration=None), rows)[-1])


if __name__ == "__main__":
    main()
