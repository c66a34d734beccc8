"""Example-F1 for each thing a user may have, beside simple baselines on the same vectors.

python examples/benchmarks/accuracy.py DATA                       # the test splits
python examples/benchmarks/accuracy.py DATA --split validation    # for choosing defaults
"""

import random
import re

import numpy as np
from common import CORPORA, MODEL, NLI_MODEL, TASK, heading, row, texts_of, timed
from scipy.special import ndtr
from sklearn.linear_model import LogisticRegression
from studies import Study, path_ends, study_parser, vectors
from transformers import pipeline

from hf_hierzs import fit
from hf_hierzs.metrics import compute_metrics

MODELS = (
    MODEL,
    "sentence-transformers/all-MiniLM-L12-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
)


def few(corpus, train, count=4):
    """Return the first `count` training texts of each leaf."""
    kept = {i for leaf in corpus.leaves()[0] for i in [i for i, (_, gold) in enumerate(train) if leaf in gold][:count]}
    return [train[i] for i in sorted(kept)]


def nearest_leaf(corpus, classify, texts):
    ids, names = corpus.leaves()
    return [[ids[i]] for i in (vectors(classify, texts) @ vectors(classify, names).T).argmax(axis=1)]


def string_matching(corpus, texts):
    patterns = [re.compile(rf"(?<!\w){re.escape(name.lower())}(?!\w)") for name in corpus.taxonomy.names]
    labels = list(zip(corpus.taxonomy.ids, corpus.taxonomy.names, patterns, strict=True))
    return [
        [i for i, name, found in labels if name.lower() in text and found.search(text)]
        for text in map(str.lower, texts)
    ]


def upward_propagation(corpus, classify, texts, background):
    """After Bongiovanni et al. 2023: a child that beats its null distribution lifts its parent; then descend."""
    taxonomy, labels = corpus.taxonomy, vectors(classify, list(corpus.taxonomy.names))
    scores, null = vectors(classify, texts) @ labels.T, vectors(classify, background) @ labels.T
    relevant = ndtr((scores - null.mean(axis=0)) / null.std(axis=0)) > 0.99
    lifted = np.maximum(scores, 0)
    for children, parents in reversed(taxonomy.edges):
        for child, parent in zip(children, parents, strict=True):
            low, high = lifted[:, parent], lifted[:, child]
            grown = np.where(high > low, low * np.exp(high - low), low)
            lifted[:, parent] = np.where(relevant[:, child], np.maximum(low, high), grown)
    predictions = []
    for own in lifted:
        label = max(taxonomy.top, key=own.__getitem__)
        while taxonomy.children[label]:
            label = max(taxonomy.children[label], key=own.__getitem__)
        predictions.append([taxonomy.ids[label]])
    return predictions


def logistic_regression(corpus, classify, train, validation, texts):
    """A softmax over path ends. Its strength and a cut below the best class are chosen on validation data."""
    taxonomy = corpus.taxonomy
    rows, classes = path_ends(train, taxonomy)
    features = vectors(classify, texts_of(train))[rows]

    def predict(model, share, texts):
        scores = model.predict_proba(vectors(classify, texts))
        return [[taxonomy.ids[i] for i in model.classes_[own >= share * own.max()]] for own in scores]

    models = [LogisticRegression(C=strength, max_iter=100).fit(features, classes) for strength in (10, 100)]
    choices = [(model, share) for model in models for share in (1, 0.5, 0.25)]
    return predict(*max(choices, key=lambda c: corpus.f1(predict(*c, texts_of(validation)), validation)), texts)


def print_table(table, corpora):
    heading("", *(corpus.name for corpus in corpora))
    for name, cells in table.items():
        row(name, *cells)


def steps(corpora, pipelines, args):
    table = {}
    for corpus, classify in zip(corpora, pipelines, strict=True):
        train, validation, rows = corpus.rows("train"), corpus.rows("validation"), corpus.rows(args.split)
        texts, full = texts_of(rows), fit(classify, train=train)
        predictions = {
            "nearest leaf name": nearest_leaf(corpus, classify, texts),
            "**names only**": classify(texts),
            "**unlabelled texts**": fit(classify, unlabeled=texts_of(train))(texts),
            "**4 examples a leaf**": fit(classify, train=few(corpus, train))(texts),
            "**all labels**": full(texts),
            "**all labels and validation data**": fit(full, validation=validation)(texts),
        }
        for name, predicted in predictions.items():
            table.setdefault(name, []).append(corpus.f1(predicted, rows))
        for name, start in (("names only", classify), ("all labels", full)):
            results = fit(start, validation=validation, target_precision=0.9)(texts)
            for title, cell in careful_figures(corpus, results, rows).items():
                table.setdefault(f"asked for 0.9, {name}: {title}", []).append(cell)
    print_table(table, corpora)


def careful_figures(corpus, results, rows):
    metrics = compute_metrics([r["labels"] for r in results], [gold for _, gold in rows], corpus.taxonomy)
    right = [p["ids"][-1] in gold for r, (_, gold) in zip(results, rows, strict=True) for p in r["paths"]]
    answered = np.mean([not result["needs_review"] for result in results])
    return {
        "path precision": float(np.mean(right or [0])),
        "label precision": metrics["micro_precision"],
        "texts answered": f"{answered:.0%}",
        "label recall": f"{metrics['micro_recall']:.0%}",
    }


def baselines(corpora, pipelines, args):
    table = {}
    for corpus, classify in zip(corpora, pipelines, strict=True):
        train, validation, rows = corpus.rows("train"), corpus.rows("validation"), corpus.rows(args.split)
        texts, four = texts_of(rows), few(corpus, train)
        background = [text for other in corpora if other is not corpus for text in texts_of(other.rows("validation"))]
        predictions = {
            "string matching": string_matching(corpus, texts),
            "upward score propagation": upward_propagation(corpus, classify, texts, background),
            "logistic regression, 4 a leaf": logistic_regression(corpus, classify, four, validation, texts),
            "logistic regression, all labels": logistic_regression(corpus, classify, train, validation, texts),
        }
        for name, predicted in predictions.items():
            table.setdefault(name, []).append(corpus.f1(predicted, rows))
    print_table(table, corpora)


def none(corpora, pipelines, args):
    heading("texts with no label", *(f"{name} taxonomy" for name in CORPORA))
    for corpus in corpora:
        texts = texts_of(corpus.rows(args.split))
        row(f"{corpus.name} texts", *(f"{np.mean([not r['labels'] for r in other(texts)]):.1%}" for other in pipelines))


def pairs(corpora, pipelines, args):
    rows, classify, rng = corpora[1].rows(args.split), pipelines[1], random.Random(0)
    drawn = [(a, b) for a, b in (rng.sample(rows, 2) for _ in range(600)) if a[1][0] != b[1][0]][:400]
    heading("joined by", "both departments, apart", "joined", "ratio")
    first, second = (classify([pair[side][0] for pair in drawn]) for side in (0, 1))
    apart = np.mean(
        [a[1][0] in x["labels"] and b[1][0] in y["labels"] for (a, b), x, y in zip(drawn, first, second, strict=True)]
    )
    for name, glue in (("a space", " "), ("a blank line", "\n\n")):
        results = classify([a[0] + glue + b[0] for a, b in drawn])
        joined = np.mean([{a[1][0], b[1][0]} <= set(r["labels"]) for (a, b), r in zip(drawn, results, strict=True)])
        row(name, apart, joined, joined / apart)


def reranker(corpora, pipelines, args):
    second = pipeline(TASK, model=args.reranker)
    heading(f"{args.sample} texts", "names only", "reranked", "gain, with its standard error")
    for corpus, classify in zip(corpora, pipelines, strict=True):
        rows = corpus.rows(args.split, args.sample)
        before, after = (
            np.array([corpus.f1([result], [one]) for result, one in zip(results, rows, strict=True)])
            for results in (classify(texts_of(rows)), classify(texts_of(rows), reranker=second))
        )
        gain = after - before
        row(corpus.name, before.mean(), after.mean(), f"{gain.mean():+.3f} ± {gain.std() / len(rows) ** 0.5:.3f}")


def rollback(corpora, pipelines, args):
    corpus = corpora[0]
    rows, classify = corpus.rows(args.split, 8), pipeline(TASK, model=args.reranker, max_length=48, threshold=0.5)
    heading("NLI model alone, 8 wos texts", "Example-F1", "logical errors a text")
    for decoding in ("flat", "top-down", "rollback"):
        labels = [result["labels"] for result in classify(texts_of(rows), corpus.taxonomy, decoding=decoding)]
        metrics = compute_metrics(labels, [gold for _, gold in rows], corpus.taxonomy)
        row(decoding, metrics["example_f1"], metrics["logical_error_rate"])


def models(corpora, pipelines, args):
    heading(f"names only, {args.sample} texts", *CORPORA, "time")
    for name in MODELS:
        classify, cells, seconds = pipeline(TASK, model=name), [], 0
        for corpus in corpora:
            rows = corpus.rows(args.split, args.sample)
            classify("warm up", corpus.taxonomy)
            # A batch size of its own keeps the vectors that other parts remembered out of the timing.
            results, took = timed(lambda c=classify, r=rows, t=corpus.taxonomy: c(texts_of(r), t, batch_size=512))
            cells.append(corpus.f1(results, rows))
            seconds += took
        row(name, *cells, f"{seconds:.0f} s")


PARTS = {part.__name__: part for part in (steps, baselines, none, pairs, reranker, rollback, models)}

if __name__ == "__main__":
    arguments = study_parser(__doc__, PARTS, CORPORA)
    arguments.add_argument("--split", choices=("validation", "test"), default="test")
    arguments.add_argument("--sample", type=int, default=100, help="texts a corpus for the reranker and the models")
    arguments.add_argument("--reranker", default=NLI_MODEL)
    with Study(arguments) as study:
        pipelines = [study.pipeline(corpus.taxonomy) for corpus in study.corpora]
        for part in study.args.parts:
            PARTS[part](study.corpora, pipelines, study.args)
