"""What `fit` learns from a few examples: the exact leaf, learning curves, and texts that belong nowhere.

python examples/benchmarks/few_examples.py DATA                       # the test splits
python examples/benchmarks/few_examples.py DATA --split validation    # for choosing defaults
"""

import random

import numpy as np
from common import heading, row, texts_of
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from studies import Study, few_examples, path_ends, study_parser, vectors

from hf_hierzs import fit

CURVE_SIZES = (25, 100, 400)
CURVE_SAMPLES = 3
# The rows of Infer-Retrieve-Rank's table
SKILLS_SPLITS = ("test_tech", "test_house", "test_techwolf")


def leaf_baselines(classify, corpus, train, texts):
    """Return each baseline's leaf for each text. The first two know the names too, so that every leaf can be chosen."""
    taxonomy = corpus.taxonomy
    leaves = np.flatnonzero(taxonomy.is_leaf)
    rows, labels = path_ends(train, taxonomy)
    on_leaf = taxonomy.is_leaf[labels]
    examples, labels = [train[i][0] for i in rows[on_leaf]], labels[on_leaf]

    known = vectors(classify, examples + [taxonomy.names[leaf].replace("_", " ") for leaf in leaves])
    owners = np.concatenate([labels, leaves])
    centroids = np.zeros((len(taxonomy), known.shape[1]), dtype=np.float32)
    np.add.at(centroids, owners, known)
    queries = vectors(classify, texts)
    ngrams = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True)
    svm = LinearSVC(random_state=0).fit(ngrams.fit_transform(examples), labels)
    return {
        "centroid of name and examples": leaves[(queries @ normalize(centroids[leaves]).T).argmax(axis=1)],
        "nearest example or name": owners[(queries @ known.T).argmax(axis=1)],
        "SVM on character n-grams": svm.predict(ngrams.transform(texts)),
    }


def leaves(study, split):
    table = {}
    for corpus in study.corpora:
        classify, train, rows = study.pipeline(corpus.taxonomy), few_examples(corpus), corpus.rows(split)
        cells = {"names only": classify.evaluate(rows)["leaf_accuracy"]}
        for name, predicted in leaf_baselines(classify, corpus, train, texts_of(rows)).items():
            hits = [corpus.taxonomy.ids[leaf] in gold for leaf, (_, gold) in zip(predicted, rows, strict=True)]
            cells[name] = np.mean(hits)
        metrics = fit(classify, train=train).evaluate(rows)
        cells |= {"**fit**": metrics["leaf_accuracy"], "fit, among its best five": metrics["top_5_accuracy"]}
        for name, cell in cells.items():
            table.setdefault(name, []).append(cell)
    heading("leaf accuracy", *(corpus.name for corpus in study.corpora))
    for name, cells in table.items():
        row(name, *cells)


def curve(study, split):
    heading("Example-F1 with the unlabelled texts and so many examples", 0, *CURVE_SIZES, "all")
    for corpus in study.corpora:
        train, rows = corpus.rows("train"), corpus.rows(split, study.args.sample)
        start = fit(study.pipeline(corpus.taxonomy), unlabeled=texts_of(train))

        def f1(classify, corpus=corpus, rows=rows):
            return corpus.f1(classify(texts_of(rows)), rows)

        samples = [random.Random(seed).sample(train, max(CURVE_SIZES)) for seed in range(CURVE_SAMPLES)]
        steps = [np.mean([f1(fit(start, train=sample[:size])) for sample in samples]) for size in CURVE_SIZES]
        row(corpus.name, f1(start), *steps, f1(fit(start, train=train)))


def none(study, split):
    corpus = study.corpus("clinc")
    classify, pile, shots = study.pipeline(corpus.taxonomy), texts_of(corpus.rows("train")), corpus.rows("shots5")
    models = {
        "names only": classify,
        "unlabelled texts": fit(classify, unlabeled=pile),
        "the same with none_train among them": fit(classify, unlabeled=pile + texts_of(corpus.rows("none_train"))),
        "shots5": fit(classify, train=shots),
        "shots5 and none_train": fit(classify, train=shots + corpus.rows("none_train")),
    }
    heading("clinc", "out of scope, with no label", "in scope, answered")
    for name, model in models.items():
        outside, inside = (model(texts_of(corpus.rows(part))) for part in (f"none_{split}", split))
        row(
            name,
            f"{np.mean([not r['labels'] for r in outside]):.1%}",
            f"{np.mean([bool(r['labels']) for r in inside]):.1%}",
        )
    heading("names only", "in scope, answered")
    for corpus in study.corpora:
        results = study.pipeline(corpus.taxonomy)(texts_of(corpus.rows(split)))
        row(corpus.name, f"{np.mean([bool(r['labels']) for r in results]):.1%}")


def descriptions(study, split):
    heading("Example-F1", "names only", "with descriptions and examples", "and the unlabelled texts")
    for corpus in study.corpora:
        if taxonomy := study.described(corpus):
            rows, described = corpus.rows(split), study.pipeline(taxonomy)
            models = (
                study.pipeline(corpus.taxonomy),
                described,
                fit(described, unlabeled=texts_of(corpus.rows("train"))),
            )
            row(corpus.name, *(corpus.f1(model(texts_of(rows)), rows) for model in models))


def unseen(study, split):
    """Fit on 1,500 rows that have none of the labels in unseen.txt, and score the texts that have one."""
    heading(
        "Example-F1 on texts with a held-out label", "names only", "fit", "with validation data", "the same, all texts"
    )
    for corpus in study.corpora:
        if (corpus.folder / "unseen.txt").exists():
            held_out = set((corpus.folder / "unseen.txt").read_text().splitlines())
            train = [one for one in corpus.rows("train") if held_out.isdisjoint(one[1])][:1500]
            rows, classify = corpus.rows(split), study.pipeline(corpus.taxonomy)
            novel = [one for one in rows if not held_out.isdisjoint(one[1])]
            models = (
                classify,
                fit(classify, train=train),
                fit(classify, train=train, validation=corpus.rows("validation")),
            )
            cells = [corpus.f1(model(texts_of(novel)), novel) for model in models]
            row(corpus.name, *cells, corpus.f1(models[-1](texts_of(rows)), rows))


def skills(study, split):
    """RP@10 is the gold labels among the best ten, over the smaller of ten and their number."""
    corpus = study.corpus("skills")
    classify, splits = study.pipeline(corpus.taxonomy), SKILLS_SPLITS if split == "test" else (split,)
    names = vectors(classify, list(corpus.taxonomy.names))

    def suggested(model):
        return lambda texts: [[path["ids"][-1] for path in r["suggestions"]] for r in model(texts, top_k=10)]

    def nearest_names(texts):
        best = np.argsort(-vectors(classify, texts) @ names.T, axis=1)[:, :10]
        return [[corpus.taxonomy.ids[label] for label in own] for own in best]

    rankers = {"nearest names": nearest_names, "names only": suggested(classify)}
    if split == "test":
        rankers["fit on the 136 validation rows"] = suggested(fit(classify, train=corpus.rows("validation")))
    heading("RP@10", *splits)
    for name, rank in rankers.items():
        cells = []
        for rows in map(corpus.rows, splits):
            pairs = zip(rank(texts_of(rows)), rows, strict=True)
            cells.append(
                f"{100 * np.mean([len({*best} & {*gold}) / min(10, len(gold)) for best, (_, gold) in pairs]):.1f}"
            )
        row(name, *cells)


PARTS = {part.__name__: part for part in (leaves, curve, none, descriptions, unseen, skills)}

if __name__ == "__main__":
    arguments = study_parser(__doc__, PARTS)
    arguments.add_argument("--split", choices=("validation", "test"), default="test")
    arguments.add_argument("--sample", type=int, help="score the learning curves on only so many texts a corpus")
    with Study(arguments) as study:
        for part in study.args.parts:
            PARTS[part](study, study.args.split)
