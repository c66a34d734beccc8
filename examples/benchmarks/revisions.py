"""A made-up revision of isco, with 20 merges and 20 splits, under a model that was fitted before it.

python examples/benchmarks/revisions.py DATA

Two sibling leaves are merged under both their names. A leaf is split into two whose names are phrases of its coding
index. The leaves are drawn from those that the training rows have.
"""

import random
import warnings
from collections import defaultdict
from dataclasses import replace

import numpy as np
from common import MODEL, Corpus, describe_machine, heading, parser, row, texts_of

from hf_hierzs import Classifier, Taxonomy, fit

CHANGES = 20


def revision(corpus):
    """Return the new taxonomy, and the successors of each merged and each split label."""
    old, rng = corpus.taxonomy, random.Random(0)
    phrases = defaultdict(list)
    for phrase, labels in corpus.rows("index"):
        phrases[labels[-1]].append(phrase)
    free = sorted({labels[-1] for _, labels in corpus.rows("train") if len(phrases[labels[-1]]) > 1})
    rng.shuffle(free)
    labels, merges, splits = {label.id: label for label in old.labels}, {}, {}
    while len(splits) < CHANGES:
        label = labels.pop(free.pop())
        splits[label.id] = [f"{label.id}a", f"{label.id}b"]
        for new, name in zip(splits[label.id], rng.sample(phrases[label.id], 2), strict=True):
            labels[new] = replace(label, id=new, name=name)
    while len(merges) < 2 * CHANGES:
        first = labels[free.pop()]
        if siblings := [label for label in free if labels[label].parents == first.parents]:
            free.remove(siblings[0])
            labels[first.id] = replace(first, name=f"{first.name}; {labels.pop(siblings[0]).name}")
            merges |= {first.id: [first.id], siblings[0]: [first.id]}
    return Taxonomy(labels.values()), merges, splits


def best_leaves(classifier, rows):
    return [result["suggestions"][0]["ids"][-1] for result in classifier(texts_of(rows), top_k=1, depth="leaf")]


if __name__ == "__main__":
    arguments = parser(__doc__, ["revision"])
    arguments.add_argument("--rows", type=int, help="fit on so many of the first training rows")
    args = arguments.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    describe_machine()
    corpus = Corpus(args.data, "isco")
    new, merges, splits = revision(corpus)
    test, successors = corpus.rows("test"), merges | splits
    start = Classifier.load(MODEL, taxonomy=corpus.taxonomy, dtype="float32").keeping_vectors({})
    fitted = fit(start, train=corpus.rows("train")[: args.rows])
    before, gold = best_leaves(fitted, test), [labels[-1] for _, labels in test]

    def share(found, wanted, among):
        pairs = zip(found, wanted, strict=True)
        return float(np.mean([now in successors.get(was, [was]) or now == was for now, was in pairs if was in among]))

    heading("", "accuracy on untouched labels", "on merged ones", "on split ones", "split labels' texts that follow")
    for title, found in {
        "Before": before,
        "After, without rename": best_leaves(fitted.with_arguments(taxonomy=new), test),
        "After, with rename": best_leaves(fitted.with_arguments(taxonomy=new, rename=successors), test),
    }.items():
        accuracies = [share(found, gold, among) for among in (set(gold) - set(successors), merges, splits)]
        row(title, *accuracies, share(found, before, splits))
