"""The time and memory that `fit` takes, and how fast a fitted model classifies.

python examples/benchmarks/fit_cost.py DATA --parts large   # alone, since a process has one peak of memory
"""

import random
import resource
import time

from common import MODEL, TASK, Corpus, describe_machine, heading, parser, row, texts_of
from transformers import pipeline

from hf_hierzs import Taxonomy, fit


def cpu_seconds(function, *arguments, **keywords):
    start = time.process_time()
    return function(*arguments, **keywords), time.process_time() - start


def small(args):
    heading("300 examples", "CPU seconds to fit", "rate when fitted, over the rate with names only")
    for name in ("clinc", "amazon", "jobs", "wos"):
        corpus = Corpus(args.data, name)
        classify, texts = (
            pipeline(TASK, model=MODEL, taxonomy=corpus.taxonomy),
            texts_of(corpus.rows("validation"))[:400],
        )
        classify("warm up")
        fitted, took = cpu_seconds(fit, classify, train=corpus.rows("train")[:300])
        fitted("warm up")
        # The two take turns, and the best of each counts, as a machine's pace drifts.
        turns = [[cpu_seconds(model, texts)[1] for model in (classify, fitted)] for _ in range(3)]
        before, after = map(min, zip(*turns, strict=True))
        row(name, f"{took:.1f}", f"{before / after:.2f}")


def large(args):
    """Each text is a label's name and a job title, so the rows are distinct and short. This measures no accuracy."""
    taxonomy = Taxonomy.load(args.data / "taxonomies" / "google-with-ids.txt")
    titles, rng = texts_of(Corpus(args.data, "jobs").rows("train")), random.Random(0)
    labels = rng.choices(taxonomy.labels, k=args.rows)
    train = [(f"{label.name} {rng.choice(titles)} {number}", [label.id]) for number, label in enumerate(labels)]
    _, took = cpu_seconds(fit, pipeline(TASK, model=MODEL, taxonomy=taxonomy), train=train)
    heading("rows", "labels", "CPU seconds", "peak memory of the process")
    row(len(train), len(taxonomy), f"{took:.0f}", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


PARTS = {part.__name__: part for part in (small, large)}

if __name__ == "__main__":
    arguments = parser(__doc__, PARTS)
    arguments.add_argument("--rows", type=int, default=100_000)
    args = arguments.parse_args()
    describe_machine()
    for part in args.parts:
        PARTS[part](args)
