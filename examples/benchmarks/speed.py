"""Speed beside sentence-transformers, on the same model and tokens.

    python examples/benchmarks/speed.py DATA

Run it on a quiet machine. Times cover everything from strings to labels, after one call to warm up.
"""

import json
import os
import sys
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

import torch
from common import MODEL, TASK, Corpus, describe_machine, heading, parser, raced, row, texts_of
from sentence_transformers import SentenceTransformer
from transformers import AutoConfig, AutoTokenizer, pipeline

from hf_hierzs import fit
from hf_hierzs.encoders.runtime import fastest_dtype

FASTEST = fastest_dtype(torch.device("cpu"))
MATRIX = torch.randn(2048, 2048).to(FASTEST)


def shortened(rows, model, tokens):
    """Cut the texts themselves, so that every contender reads the same tokens."""
    tokenizer = AutoTokenizer.from_pretrained(model)
    offsets = tokenizer(texts_of(rows), add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
    cut = [(text[: own[:tokens][-1][1]], gold) for (text, gold), own in zip(rows, offsets, strict=True)]
    return cut, [min(len(own), tokens) for own in offsets]


def operations(config, lengths):
    """Return the floating-point operations in the encoder's matrix products, for texts of so many tokens."""
    size = config.hidden_size
    per_token = 2 * (4 * size**2 + 2 * size * config.intermediate_size)
    return config.num_hidden_layers * sum((n + 2) * per_token + 4 * size * (n + 2) ** 2 for n in lengths)


def matrix_products(_texts):
    """The contender that shows the machine's limit. It returns the operations of each product."""
    return [2 * (MATRIX @ MATRIX).numel() * len(MATRIX) for _ in range(20)]


def nearest_leaf(model, corpus, batch_size):
    ids, names = corpus.leaves()
    labels = model.encode(names, convert_to_tensor=True).float()

    def nearest(texts):
        vectors = model.encode(texts, batch_size=batch_size, convert_to_tensor=True).float()
        return [[ids[i]] for i in (vectors @ labels.T).argmax(1)]

    return nearest


# Runs in a checkout of another release, and answers each line of JSON with one.
OTHER_RELEASE = """
import json, sys, hf_hierzs, transformers
classify = transformers.pipeline(sys.argv[1], model=sys.argv[2], taxonomy=sys.argv[3])
for line in sys.stdin:
    print(json.dumps(classify(json.loads(line))), flush=True)
"""


@contextmanager
def other_release(checkout, corpus):
    """Yield the default pipeline of the package in `checkout`, which runs in a process of its own."""
    command = [sys.executable, "-c", OTHER_RELEASE, TASK, MODEL, (corpus.folder / "taxonomy.json").resolve()]
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    with Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, text=True, cwd=checkout, env=environment) as process:

        def classify(texts):
            print(json.dumps(texts), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield classify


def embedding(args):
    peers = {dtype: SentenceTransformer(MODEL).to(dtype) for dtype in (torch.float32, FASTEST)}
    for name, size in (("wos", 240), ("amazon", 800), ("clinc", 4000)):
        corpus = Corpus(args.data, name)
        rows, lengths = shortened(corpus.rows("test", size), MODEL, 254)
        ours = pipeline(TASK, model=MODEL, taxonomy=corpus.taxonomy)
        contenders = {"sentence-transformers, defaults": nearest_leaf(peers[torch.float32], corpus, 32)}
        for n in (4, 16, 64):
            contenders[f"sentence-transformers, {FASTEST}, batches of {n}"] = nearest_leaf(peers[FASTEST], corpus, n)
        contenders[f"hf_hierzs, defaults ({ours.precision})"] = ours
        contenders["hf_hierzs, fitted on 300 rows"] = fit(ours, train=corpus.rows("train")[:300])
        if ours.precision == "int8":
            contenders[f"hf_hierzs, {FASTEST}"] = partial(ours, dtype=FASTEST)
        with ExitStack() as stack:
            if args.against:
                contenders[f"hf_hierzs in {args.against.name}"] = stack.enter_context(
                    other_release(args.against, corpus)
                )
            raced(contenders, texts_of(corpus.rows("validation", 30)), 1)
            results, seconds = raced(contenders | {"limit": matrix_products}, texts_of(rows), 4)
        rate = sum(results["limit"]) / seconds["limit"]
        least = operations(AutoConfig.from_pretrained(MODEL), lengths) / rate
        print(f"\n{sum(lengths) / size:.0f} tokens a text; {rate / 1e9:.0f} GFLOP/s allow {size / least:.0f} a second")
        heading(f"{size} {name} texts", "texts a second", "ratio", f"share of the {FASTEST} limit", "Example-F1")
        first = next(iter(seconds.values()))
        for title in contenders:
            took = seconds[title]
            speed = f"{size / took:.0f}", f"{first / took:.2f}", f"{least / took:.0%}"
            row(title, *speed, corpus.f1(results[title], rows))


def int8(args):
    """What int8 costs in accuracy, with names only, on whole test splits."""
    classify = pipeline(TASK, model=MODEL)
    heading("corpus", "leaf accuracy in float32", "change in int8", "Example-F1 in float32", "change in int8")
    for name in ("wos", "amazon", "debtags", "clinc", "banking", "gpc", "jobs", "polish"):
        corpus = Corpus(args.data, name)
        evaluate = partial(classify.evaluate, corpus.rows("test"), taxonomy=corpus.taxonomy)
        exact, rounded = evaluate(dtype="float32"), evaluate(dtype="int8")
        cells = [(exact[key], f"{rounded[key] - exact[key]:+.4f}") for key in ("leaf_accuracy", "example_f1")]
        row(name, *cells[0], *cells[1])


PARTS = {part.__name__: part for part in (embedding, int8)}

if __name__ == "__main__":
    arguments = parser(__doc__, PARTS)
    arguments.add_argument("--against", type=Path, help="a checkout of another release, to race as well")
    args = arguments.parse_args()
    describe_machine()
    for part in args.parts:
        PARTS[part](args)
