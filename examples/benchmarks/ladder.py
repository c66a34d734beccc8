"""The README's ladder: leaf accuracy and Example-F1 at each step from names to all the labels, with a frozen encoder.

python examples/benchmarks/ladder.py DATA
"""

from common import heading, row, texts_of
from studies import Study, study_parser, vectors

from hf_hierzs import fit
from hf_hierzs.metrics import compute_metrics


def nearest_leaf_name(classify, corpus, test):
    ids, names = corpus.leaves()
    best = (vectors(classify, texts_of(test)) @ vectors(classify, names).T).argmax(axis=1)
    predictions = [corpus.taxonomy.complete([ids[leaf]]) for leaf in best]
    suggestions = [[ids[leaf]] for leaf in best]
    return compute_metrics(predictions, [gold for _, gold in test], corpus.taxonomy, suggestions=suggestions)


def ladder(study, corpus):
    classify, train, test = study.pipeline(corpus.taxonomy), corpus.rows("train"), corpus.rows("test")
    steps = {"Baseline: the nearest leaf name": nearest_leaf_name(classify, corpus, test)}
    steps["Label names only"] = classify.evaluate(test)
    steps["Unlabelled texts"] = fit(classify, unlabeled=texts_of(train)).evaluate(test)
    if described := study.described(corpus):
        steps["An LLM's descriptions"] = study.pipeline(described).evaluate(test)
    steps["300 examples"] = fit(classify, train=train[:300]).evaluate(test)
    steps[f"{len(train):,} examples"] = fit(classify, train=train).evaluate(test)
    heading(corpus.name, "leaf accuracy", "Example-F1")
    for title, metrics in steps.items():
        row(title, metrics["leaf_accuracy"], metrics["example_f1"])


if __name__ == "__main__":
    with Study(study_parser(__doc__, ["ladder"], corpora=["amazon"])) as study:
        for corpus in study.corpora:
            ladder(study, corpus)
