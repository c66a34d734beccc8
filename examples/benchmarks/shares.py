"""How often the intervals of the top level's shares hold the truth, and how wide they are.

python examples/benchmarks/shares.py DATA

The file is a seeded sample of the test split. Checked rows are drawn from it with replacement, so a small file does not
flatter the intervals. The sample's own interval is Wilson's. Widths and errors are in points, averaged over labels.
"""

import numpy as np
from common import MODEL, Corpus, describe_machine, heading, parser, row, texts_of
from scipy.stats import binomtest

from hf_hierzs import fit, shares
from hf_hierzs.analysis.prevalence import corrected_shares
from hf_hierzs.classifier import Classifier


def measure(classifier, rows, sizes, draws):
    taxonomy = classifier.taxonomy
    gold = np.array([taxonomy.mask(labels)[taxonomy.top] for _, labels in rows])
    truth = gold.mean(axis=0)
    counted = shares(classifier, texts_of(rows))["share"].to_numpy()
    # `shares` would score the whole file again for each draw.
    scores = np.nan_to_num(classifier.score(texts_of(rows)).probabilities[:, taxonomy.top])
    for size in sizes:
        samples = np.random.default_rng(0).integers(len(rows), size=(draws, size))
        share, low, high = np.stack([corrected_shares(scores.mean(axis=0), scores[i], gold[i]) for i in samples], 1)
        wilson = np.array([binomtest(count, size).proportion_ci(method="wilson") for count in range(size + 1)])
        own_low, own_high = np.moveaxis(wilson[gold[samples].sum(axis=1)], 2, 0)
        held, own_held = (low <= truth) & (truth <= high), (own_low <= truth) & (truth <= own_high)
        points = (high - low, own_high - own_low, abs(share - truth), abs(counted - truth))
        yield size, held.mean(), held.mean(axis=0).min(), own_held.mean(), *(f"{100 * p.mean():.2f}" for p in points)


def main():
    arguments = parser(__doc__, ["clinc", "gpc"])
    arguments.add_argument("--texts", type=int, default=2000)
    arguments.add_argument("--checked", type=int, nargs="+", default=[100, 300])
    arguments.add_argument("--draws", type=int, default=300)
    args = arguments.parse_args()
    describe_machine()
    held = ("held", "held, worst label", "held, sample alone")
    heading("corpus", "model", "checked", *held, "width", "width, sample alone", "error", "error of counting")
    for name in args.parts:
        corpus = Corpus(args.data, name)
        rows = corpus.rows("test", args.texts)
        names = Classifier.load(MODEL, taxonomy=corpus.taxonomy).keeping_vectors({})
        for title, classifier in {"names": names, "300 rows": fit(names, corpus.rows("train")[:300])}.items():
            for figures in measure(classifier, rows, args.checked, args.draws):
                row(name, title, *figures)


if __name__ == "__main__":
    main()
