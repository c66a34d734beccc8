"""Leaf accuracy with fields (offers) and with a coding index (isco), and the scores of remembered texts.

python examples/benchmarks/fields_and_indexes.py DATA
"""

import gzip
import json
import random
import time
import warnings

import numpy as np
from common import Corpus, describe_machine, heading, parser, row, texts_of

from hf_hierzs import Classifier, fit

FIELDS = ("name", "description", "shop_category", "url")
FEW = 300


def load(corpus, **arguments):
    return Classifier.load(taxonomy=corpus.taxonomy, dtype="float32", **arguments)


def accuracy(classifier, rows):
    return classifier.evaluate(rows)["leaf_accuracy"]


def with_junk(record, rng):
    date = f"202{rng.randrange(5)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
    return record | {"date": date, "id": f"{rng.getrandbits(32):x}", "image": f"https://a.example/{rng.random()}.jpg"}


def fields(args):
    corpus, rng = Corpus(args.data, "offers"), random.Random(0)
    start = load(corpus).keeping_vectors({})
    readings = {
        "The name alone": lambda record: record["name"],
        "Four columns, joined": lambda record: "\n".join(record.values()),
        "Four fields": lambda record: record,
        "Those and three of junk": lambda record: with_junk(record, rng),
    }

    def rows(split, size, reading):
        with gzip.open(corpus.folder / f"{split}.jsonl.gz", "rt") as lines:
            records = [json.loads(line) for line in lines][:size]
        return [(reading({name: record[name] for name in FIELDS}), record["labels"]) for record in records]

    heading("offers", "names only", f"{FEW} rows")
    for title, reading in readings.items():
        test = rows(args.split, args.sample, reading)
        row(title, accuracy(start, test), accuracy(fit(start, train=rows("train", FEW, reading)), test))


def index(args):
    corpus = Corpus(args.data, "isco")
    train, test, phrases = corpus.rows("train"), corpus.rows(args.split)[: args.sample], corpus.rows("index")
    plain = load(corpus).keeping_vectors({})
    indexed = plain.with_arguments(index=[(phrase, labels[-1]) for phrase, labels in phrases])
    heading("isco", "no rows", f"{FEW} rows", f"{len(train):,} rows")
    for title, start in {"Names": plain, "Names and the index": indexed}.items():
        fitted = [fit(start, train=rows) for rows in (train[:FEW], train)]
        row(title, *(accuracy(model, test) for model in (start, *fitted)))

    known = [(text, gold) for text, gold in test if fitted[-1].matcher.has_answer_for(text)]
    paths = [result["paths"][0] for result in fitted[-1](texts_of(known))]
    scores = np.array([path["score"] for path in paths])
    is_right = np.array([path["ids"][-1] in gold for path, (_, gold) in zip(paths, known, strict=True)])
    heading("remembered texts", "number", "mean score", "right")
    for title, chosen in {
        "Under 0.5": scores < 0.5,
        "0.5 to 0.7": abs(scores - 0.6) <= 0.1,
        "Over 0.7": scores > 0.7,
    }.items():
        row(title, chosen.sum(), float(scores[chosen].mean()), float(is_right[chosen].mean()))


def speed(args):
    """The index is made up to 20,000 phrases with the training titles and with variants of its own phrases."""
    corpus = Corpus(args.data, "isco")
    phrases = corpus.rows("index")
    variants = [(f"{prefix} {phrase}", labels) for prefix in ("senior", "trainee") for phrase, labels in phrases]
    pairs = {text.lower(): labels[-1] for text, labels in [*phrases, *corpus.rows("train"), *variants]}
    plain, texts = load(corpus, batch_size=256), texts_of(corpus.rows(args.split)[: args.sample])
    heading("isco", "CPU milliseconds a text")
    for title, classifier in {
        "No index": plain,
        "20,000 phrases": plain.with_arguments(index=[*pairs.items()][:20_000]),
    }.items():
        classifier([*texts[:10], "Se busca ingeniero de software"])  # both encoders read the phrases once
        start = time.process_time()
        classifier(texts)
        row(title, 1000 * (time.process_time() - start) / len(texts))


PARTS = {part.__name__: part for part in (fields, index, speed)}

if __name__ == "__main__":
    arguments = parser(__doc__, PARTS)
    arguments.add_argument("--split", default="test")
    arguments.add_argument("--sample", type=int, help="score only so many of the first texts")
    args = arguments.parse_args()
    warnings.filterwarnings("ignore", "In train")
    describe_machine()
    for part in args.parts:
        PARTS[part](args)
