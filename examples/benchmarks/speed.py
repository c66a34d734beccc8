"""Speed beside sentence-transformers and Transformers' own zero-shot pipeline, on the same models and tokens.

    python examples/benchmarks/speed.py DATA

Run it on a quiet machine. Times cover everything from strings to labels, after one call to warm up.
"""

import importlib.util
from unittest import mock

import torch
from common import MODEL, NLI_MODEL, TASK, Corpus, describe_machine, heading, parser, row, texts_of, timed
from other_engines import ENGINES
from sentence_transformers import SentenceTransformer
from transformers import AutoTokenizer, pipeline

from hf_hierzs import Taxonomy
from hf_hierzs.matchers import backbone
from hf_hierzs.matchers.runtime import fastest_dtype

NLI_TOKENS = 64
FASTEST = fastest_dtype(torch.device("cpu"))


def shortened(rows, model, tokens):
    """Cut the texts themselves, so that every contender reads the same tokens."""
    tokenizer = AutoTokenizer.from_pretrained(model)
    offsets = tokenizer(texts_of(rows), add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
    cut = [(text[: own[:tokens][-1][1]], gold) for (text, gold), own in zip(rows, offsets, strict=True)]
    return cut, [min(len(own), tokens) for own in offsets]


def matrix_product_limit(config, lengths):
    """Return the texts a second that this machine's best matrix product would allow."""
    left, right = torch.randn(2, 2048, 2048).to(FASTEST)
    _, seconds = timed(lambda: left @ right, repeats=10)
    rate, size = 2 * 2048**3 / seconds, config.hidden_size
    per_token = 2 * (4 * size**2 + 2 * size * config.intermediate_size)
    work = config.num_hidden_layers * sum((n + 2) * per_token + 4 * size * (n + 2) ** 2 for n in lengths)
    return rate, len(lengths) * rate / work


def embedding(args):
    classify = pipeline(TASK, model=MODEL)
    peers = {dtype: SentenceTransformer(MODEL).to(dtype) for dtype in (torch.float32, FASTEST)}
    for name, size in (("wos", 100), ("amazon", 300)):
        corpus = Corpus(args.data, name)
        rows, lengths = shortened(corpus.rows("test", size), MODEL, 254)
        texts, (ids, names) = texts_of(rows), corpus.leaves()

        def peer(dtype, batch_size, texts=texts, ids=ids, names=names):
            model = peers[dtype]
            labels = model.encode(names, convert_to_tensor=True).float()

            def nearest(some=texts):
                vectors = model.encode(some, batch_size=batch_size, convert_to_tensor=True).float()
                return [[ids[i]] for i in (vectors @ labels.T).argmax(1)]

            return nearest

        def ours(texts=texts, taxonomy=corpus.taxonomy, **options):
            return lambda some=texts: classify(some, taxonomy, **options)

        contenders = {"sentence-transformers, defaults": peer(torch.float32, 32)}
        contenders |= {f"sentence-transformers, {FASTEST}, batches of {n}": peer(FASTEST, n) for n in (4, 8, 16)}
        contenders["hf_hierzs, defaults"] = ours()
        if torch.float32 != FASTEST:
            contenders["hf_hierzs, float32"] = ours(dtype="float32")
        if importlib.util.find_spec("openvino"):
            contenders["hf_hierzs, openvino"] = ours(backend="openvino")
        rate, limit = matrix_product_limit(classify.model.config, lengths)
        print(f"\n{sum(lengths) / size:.0f} tokens a text; {rate / 1e9:.0f} GFLOP/s allow {limit:.0f} texts a second")
        heading(f"{size} {name} texts", "texts a second", "ratio", "share of the limit", "Example-F1")
        first = None
        for title, run in contenders.items():
            run(texts[:8])
            predictions, seconds = timed(run, repeats=2)
            first = first or seconds
            share = f"{size / seconds / limit:.0%}"
            row(title, f"{size / seconds:.0f}", f"{first / seconds:.2f}", share, corpus.f1(predictions, rows))


def engines(args):
    """Other ways to run the encoder, each put in the place of the default one. ONNX Runtime must be installed."""
    corpus = Corpus(args.data, "amazon")
    rows, _ = shortened(corpus.rows("test", 200), MODEL, 254)
    texts, first = texts_of(rows), None
    heading("200 amazon texts", "seconds to set up", "texts a second", "ratio", "Example-F1", "largest drift")
    for title, build in ENGINES.items():
        with mock.patch.object(backbone, "build_engine", build):
            classify = pipeline(TASK, model=MODEL, taxonomy=corpus.taxonomy, return_all_scores=True)
            _, setup = timed(lambda c=classify: c(texts[:20]))
            results, seconds = timed(lambda c=classify: c(texts), repeats=2)
            # How far a score moves when its text is classified alone.
            pairs = [(result["all_scores"], classify(result["sequence"])["all_scores"]) for result in results[:20]]
        drift = max(abs(among[label] - alone[label]) for among, alone in pairs for label in among)
        first = first or seconds
        row(title, f"{setup:.0f}", f"{200 / seconds:.0f}", f"{first / seconds:.2f}", corpus.f1(results, rows), drift)


def nli(args):
    """The stock pipeline is given the leaves only, and its best leaf is taken with its ancestors."""
    stock = pipeline("zero-shot-classification", model=args.nli, dtype="float32")
    alone, reranked = pipeline(TASK, model=args.nli), pipeline(TASK, model=MODEL, reranker=args.nli)
    for name, size in (("wos", args.sample), ("amazon", args.sample)):
        corpus = Corpus(args.data, name)
        rows, _ = shortened(corpus.rows("test", size), args.nli, NLI_TOKENS)
        texts, taxonomy, (ids, names) = texts_of(rows), corpus.taxonomy, corpus.leaves()
        leaves = dict(zip(names, ids, strict=True))

        def peer(texts, labels, batch_size):
            return stock(texts, labels, multi_label=True, batch_size=batch_size)

        best = min((4, 16, 64), key=lambda n, t=texts, labels=names: timed(lambda: peer(t[:1], labels[:64], n))[1])
        flat = Taxonomy.flat(list(leaves))
        contenders = {
            f"Transformers, batches of {best}, best leaf": lambda t=texts, x=leaves, n=best: [
                [x[r["labels"][0]]] for r in peer(t, list(x), n)
            ],
            "hf_hierzs, the same leaves, best leaf": lambda t=texts, x=leaves, flat=flat: [
                [x[r["labels"][0]]] for r in alone(t, flat, threshold=0, multi_label=False)
            ],
            "hf_hierzs, as a reranker": lambda t=texts, taxonomy=taxonomy: reranked(t, taxonomy),
        }
        alone("warm up", candidate_labels=["a"])
        reranked("warm up", taxonomy)
        heading(f"{size} {name} texts, {len(leaves)} leaf names", "seconds a text", "ratio", "Example-F1")
        first = None
        for title, run in contenders.items():
            predictions, seconds = timed(run)
            first = first or seconds
            row(title, seconds / size, f"{first / seconds:.1f}", corpus.f1(predictions, rows))


PARTS = {part.__name__: part for part in (embedding, engines, nli)}

if __name__ == "__main__":
    arguments = parser(__doc__, PARTS)
    arguments.add_argument("--nli", default=NLI_MODEL)
    arguments.add_argument("--sample", type=int, default=4, help="texts a corpus for the NLI model")
    args = arguments.parse_args()
    describe_machine()
    for part in args.parts:
        PARTS[part](args)
