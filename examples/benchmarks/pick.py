"""Picked texts against random ones, and how long picking takes.

    python examples/benchmarks/pick.py DATA

In each trial, 100 texts of a random 2,000 training texts get their gold labels: picked in rounds of 25, or at random.
"""

import random
import time
from statistics import mean

from common import MODEL, Corpus, describe_machine, heading, parser, row, texts_of

from hf_hierzs import fit, pick
from hf_hierzs.classifier import Classifier

CORPORA = ("amazon", "banking", "clinc", "debtags", "gpc", "isco", "jobs", "wos")
POOL, ROUNDS, ROUND_SIZE, NUM_MEASURED = 2000, 4, 25, 1000


def picked_and_random(corpus, split, trials, dtype):
    """Return the Example-F1 with no labels, and the means for random and for picked ones."""
    train, test = corpus.rows("train"), corpus.rows(split, NUM_MEASURED)
    start = Classifier.load(MODEL, taxonomy=corpus.taxonomy, dtype=dtype).keeping_vectors({})

    def measure(classify):
        return corpus.f1(classify(texts_of(test)), test)

    at_random, picked = [], []
    for seed in range(trials):
        pool = random.Random(seed).sample(train, min(POOL, len(train)))
        at_random.append(measure(fit(start, train=pool[: ROUNDS * ROUND_SIZE])))
        classify, examples = start, []
        for _ in range(ROUNDS):
            indices = pick(classify, texts_of(pool), ROUND_SIZE, labeled=texts_of(examples))
            examples += [pool[index] for index in indices]
            classify = fit(start, train=examples)
        picked.append(measure(classify))
    return measure(start), mean(at_random), mean(picked)


def speed(corpus):
    train = texts_of(corpus.rows("train"))
    texts = [f"{train[i % len(train)]} {i // len(train)}" for i in range(100_000)]
    classify = Classifier.load(MODEL, taxonomy=corpus.taxonomy).keeping_vectors({})
    start = time.process_time()
    indices = pick(classify, texts, ROUND_SIZE)
    middle = time.process_time()
    pick(classify, texts, ROUND_SIZE, labeled=[texts[index] for index in indices])
    end = time.process_time()
    row(corpus.name, len(corpus.taxonomy), len(texts), f"{middle - start:.1f}", f"{end - middle:.1f}")


def main():
    arguments = parser(__doc__, ("accuracy", "speed"))
    arguments.add_argument("--corpora", nargs="+", choices=CORPORA, default=CORPORA)
    arguments.add_argument("--split", choices=("validation", "test"), default="test")
    arguments.add_argument("--trials", type=int, default=3)
    arguments.add_argument("--dtype", default="auto")
    args = arguments.parse_args()
    describe_machine()
    if "accuracy" in args.parts:
        heading("corpus", "no labels", "100 random", "100 picked", "gain, in points")
        gains = []
        for name in args.corpora:
            before, at_random, picked = picked_and_random(Corpus(args.data, name), args.split, args.trials, args.dtype)
            gains.append(100 * (picked - at_random))
            row(name, before, at_random, picked, f"{gains[-1]:+.1f}")
        row("mean", "", "", "", f"{mean(gains):+.1f}")
    if "speed" in args.parts:
        heading("corpus", "labels", "texts", "first round, with encoding (CPU s)", "next round (CPU s)")
        for name in ("amazon", "jobs"):
            speed(Corpus(args.data, name))


if __name__ == "__main__":
    main()
