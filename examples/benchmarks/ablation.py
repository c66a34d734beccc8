"""What each part of the default recipe and of `fit` is worth on validation data, leaving out one corpus at a time.

python examples/benchmarks/ablation.py DATA

A part is switched off or made neutral, and the loss is in points of the mean of Example-F1 and leaf accuracy. For each
corpus in turn, the other corpora vote to keep the part if it gains them 0.1 points. "Held out" is what those
decisions gain on the corpus that had no vote.
"""

from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from unittest import mock

import numpy as np
from common import heading, row, texts_of
from studies import Study, few_examples, joined_pairs, study_parser

from hf_hierzs import Taxonomy, fit
from hf_hierzs.fitting import examples, learning, unlabeled
from hf_hierzs.fitting.gains import Prior
from hf_hierzs.models.embedding.recipe import WEIGHTS

WORTH_KEEPING = 0.1
OFF = Prior(0.0, 1e-6)


def without_gain(priors, *names):
    return mock.patch.dict(priors, dict.fromkeys(names, OFF))


def without_weight(feature):
    return {"weights": WEIGHTS | {feature: 0.0}}


# A change is either numbers of the recipe, or a patch of the learner.
NAMES = {
    "the path in a label's vector": {"path_weight": 1.0},
    "mentions": without_weight("mention"),
    "characters": without_weight("characters"),
    "exact names and paths": {"exact_mentions": False},
    "the penalty on blank texts": {"blank_penalty": 0.0},
}
TOPICS = {
    "several topics": {"topic_margin": 9.0},
    "dropping filler": {"filler_margin": 9.0},
    "a floor for a second topic": {"topic_floor": -9.0},
    "short texts need a larger shift": {"shift_length_power": 0.0},
    "bounds on that length": {"shift_length_bounds": (1, 10**6)},
}
UNLABELED = {
    "rounds of self-training": mock.patch.object(unlabeled, "ROUNDS", 1),
    "centring": mock.patch.object(unlabeled, "CENTERING", 0.0),
    "the pull to centroids": mock.patch.object(unlabeled, "PULL", 0.0),
    "more weight on mentions": mock.patch.object(unlabeled, "MENTION_GAIN", 0.0),
    "shrinking the logits": mock.patch.object(unlabeled, "SHRINK", 1.0),
}
EXAMPLES = {
    "gains chosen by the examples": mock.patch.object(examples, "PRIOR_EXAMPLES", 1e12),
    "centroids": without_gain(examples.FEATURE_PRIORS, "centroid"),
    "the nearest example": without_gain(examples.FEATURE_PRIORS, "nearest"),
    "regression on vectors": without_gain(examples.RIDGE_PRIORS, "vectors", "vectors of related labels"),
    "regression on n-grams": without_gain(examples.RIDGE_PRIORS, "n-grams", "n-grams of related labels"),
    "related labels": without_gain(examples.RIDGE_PRIORS, "vectors of related labels", "n-grams of related labels"),
    "weight on a text's opening": {"ngram_fade": 1e9},
    "a sharper link": mock.patch.object(learning, "SCALE_AFTER_EXAMPLES", 1.0),
    "wider margins for one subject": mock.patch.object(learning, "FEWEST_FOR_ONE_SUBJECT", 10**9),
}
LABEL_FIELDS = {"a label's examples": {"example_weight": 0.0}, "a label's exclusions": without_weight("exclusion")}


def quality(classify, rows):
    metrics = classify.evaluate(rows)
    return 50 * (metrics["example_f1"] + metrics["leaf_accuracy"])


def ablate(study, title, changes, measure):
    """`measure` takes a corpus and numbers of the recipe."""

    def qualities(change):
        is_recipe = isinstance(change, dict)
        with nullcontext() if is_recipe else change:
            return np.array([measure(corpus, change if is_recipe else {}) for corpus in study.corpora])

    heading(title, *(corpus.name for corpus in study.corpora), "mean", "votes to keep", "held out")
    whole = qualities({})
    for name, change in changes.items():
        gains = whole - qualities(change)
        keeps = (gains.sum() - gains) / (len(gains) - 1) >= WORTH_KEEPING
        row(
            name,
            *(f"{gain:+.1f}" for gain in gains),
            f"{gains.mean():+.2f}",
            keeps.sum(),
            f"{(gains * keeps).mean():+.2f}",
        )


def names(study, sample):
    def measure(corpus, recipe):
        return quality(study.pipeline(corpus.taxonomy, **recipe), sample(corpus))

    ablate(study, "names only", NAMES, measure)


def topics(study, sample):
    """Cutting texts pays only where they have two subjects, so a fifth of these have."""

    def measure(corpus, recipe):
        rows = sample(corpus)[:240]
        return quality(study.pipeline(corpus.taxonomy, **recipe), rows + joined_pairs(rows, 60))

    ablate(study, "a fifth with two subjects", TOPICS, measure)


def unlabelled(study, sample):
    texts = cache(lambda corpus: texts_of(corpus.rows("train"))[:1500])

    def measure(corpus, recipe):
        return quality(fit(study.pipeline(corpus.taxonomy, **recipe), unlabeled=texts(corpus)), sample(corpus))

    ablate(study, "1,500 unlabelled texts", UNLABELED, measure)


def labelled(study, sample):
    train = cache(few_examples)

    def measure(corpus, recipe):
        return quality(fit(study.pipeline(corpus.taxonomy, **recipe), train=train(corpus)), sample(corpus))

    ablate(study, "a few examples", EXAMPLES, measure)


def label_fields(study, sample):
    """As a user might, give each label two of its own texts among the first 300, and two that it wrongly got."""

    @cache
    def edited(corpus):
        rows = corpus.rows("train")[:300]
        results = study.pipeline(corpus.taxonomy)(texts_of(rows))
        own, wrong = ({label: [] for label in corpus.taxonomy} for _ in range(2))
        for (text, gold), result in zip(rows, results, strict=True):
            for label in gold:
                own[label].append(text)
            for label in {path["ids"][-1] for path in result["paths"]} - set(gold):
                wrong[label].append(text)
        return Taxonomy(
            replace(label, examples=tuple(own[label.id][:2]), exclusions=tuple(wrong[label.id][:2]))
            if is_leaf
            else label
            for label, is_leaf in zip(corpus.taxonomy.labels, corpus.taxonomy.is_leaf, strict=True)
        )

    def measure(corpus, recipe):
        return quality(study.pipeline(edited(corpus), **recipe), sample(corpus))

    ablate(study, "in the taxonomy", LABEL_FIELDS, measure)


PARTS = {part.__name__: part for part in (names, topics, unlabelled, labelled, label_fields)}

if __name__ == "__main__":
    arguments = study_parser(__doc__, PARTS)
    arguments.add_argument("--sample", type=int, default=600, help="validation texts a corpus")
    with Study(arguments) as study:
        for part in study.args.parts:
            PARTS[part](study, cache(lambda corpus: corpus.rows("validation", study.args.sample)))
