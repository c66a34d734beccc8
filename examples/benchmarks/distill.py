"""Rate, accuracy, calibration and memory of distilled models.

    OMP_NUM_THREADS=1 python examples/benchmarks/distill.py DATA

The teacher is `fit` on shots5 or 300 rows, and the student sees the training texts. Rates are texts a CPU second, from
a DataFrame of the test texts to a labelled one. The baselines learn the teacher's best leaves, and neither clean the
texts nor give paths. DATA must also hold taxonomies/google-with-ids.txt. It needs model2vec.
"""

import gc
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from calibration import calibration_error
from common import MODEL, Corpus, describe_machine, heading, parser, row, texts_of
from scale import MEASURED
from transformers import AutoModel, AutoTokenizer

from hf_hierzs import Taxonomy, distill, fit
from hf_hierzs.classifier import Classifier

os.environ["TOKENIZERS_PARALLELISM"] = "false"
# sentence-transformers only encodes, so a part of the texts is enough to time it.
ENCODED_TEXTS = 400


def distilled(args, name):
    """Return the folder of a corpus's distilled model, which also holds the teacher's labels for the baselines."""
    corpus, folder = Corpus(args.data, name), args.models / name
    if not folder.exists():
        rows = corpus.rows("shots5") if name in ("clinc", "banking") else corpus.rows("train")[:300]
        teacher = fit(Classifier.load(taxonomy=corpus.taxonomy), train=rows)
        texts = texts_of(corpus.rows("train"))
        distill(teacher, texts).save_pretrained(folder)
        (folder / "labels.json").write_text(json.dumps(best_leaves(teacher, pd.DataFrame({"text": texts}))[0]))
    return folder


def best_leaves(classifier, frame):
    table = classifier.label(frame, top_k=1)
    return table["suggestion_1_id"].tolist(), table["suggestion_1_score"].fillna(0).tolist()


def static_model():
    """Make a model2vec model of the teacher's encoder by its recipe: each token alone, PCA, and weights by rank.

    Its own `distill` needs an earlier Transformers than this package does.
    """
    from model2vec import StaticModel
    from sklearn.decomposition import PCA

    encoder, tokenizer = AutoModel.from_pretrained(MODEL), AutoTokenizer.from_pretrained(MODEL)
    framed = torch.tensor([[tokenizer.cls_token_id, i, tokenizer.sep_token_id] for i in range(len(tokenizer))])
    with torch.no_grad():
        vectors = torch.cat([encoder(batch).last_hidden_state.mean(dim=1) for batch in framed.split(512)])
    zipf = 1 / np.arange(2, len(vectors) + 2, dtype=np.float32)
    weights = 1e-4 / (1e-4 + zipf / zipf.sum())
    weighted = PCA(256, random_state=0).fit_transform(vectors.numpy()) * weights[:, None]
    return StaticModel(weighted, tokenizer.backend_tokenizer, normalize=True)


def baselines(args, texts, labels):
    """Return functions like `best_leaves` that have learned the teacher's `labels`."""
    from model2vec import StaticModel
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import LinearSVC

    if not (args.models / "static").exists():
        static_model().save_pretrained(args.models / "static")
    embed = StaticModel.from_pretrained(args.models / "static").encode
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit(texts)
    labels = [label or "" for label in labels]

    def trained(features, head):
        head.fit(features(texts), labels)
        return lambda frame: (frame.assign(label=head.predict(features(frame["text"].tolist())))["label"].tolist(), [])

    return {
        "model2vec, logistic regression": trained(embed, LogisticRegression(C=30, max_iter=200)),
        "TF-IDF, linear SVM": trained(words.transform, LinearSVC()),
    }


def rates(args):
    from sentence_transformers import SentenceTransformer

    encoder = SentenceTransformer(MODEL, device="cpu")
    heading("corpus", "model", "leaf accuracy", "calibration error", "rate", "x sentence-transformers", "x teacher")
    for name in args.corpora:
        corpus, folder = Corpus(args.data, name), distilled(args, name)
        test = corpus.rows("test", args.size)
        frame = pd.DataFrame({"text": texts_of(test)})
        warm_up = pd.DataFrame({"text": texts_of(corpus.rows("validation", 16))})
        # Each is loaded apart, so that none finds the test words tokenised by another.
        defers = {"teacher": 1, "default": None, "defer=0": 0}
        models = {title: partial(best_leaves, Classifier.load(folder, defer=defer)) for title, defer in defers.items()}
        models |= baselines(args, texts_of(corpus.rows("train")), json.loads((folder / "labels.json").read_text()))
        runs = {title: rated(model, frame, warm_up) for title, model in models.items()}
        sample = frame.sample(min(ENCODED_TEXTS, len(frame)), random_state=0)
        _, encoder_rate = rated(lambda part: encoder.encode(part["text"].tolist()), sample, warm_up)
        for title, ((leaves, scores), rate) in runs.items():
            is_right = np.array([leaf in gold for leaf, (_, gold) in zip(leaves, test, strict=True)])
            error = calibration_error(np.array(scores), is_right) if scores else ""
            ratios = (f"{rate / other:.1f}" for other in (encoder_rate, runs["teacher"][1]))
            row(name, title, is_right.mean(), error, f"{rate:,.0f}", *ratios)


def rated(model, frame, warm_up):
    model(warm_up)
    gc.collect()  # or one contender would pay for the garbage of those before it
    started = time.process_time()
    return model(frame), len(frame) / (time.process_time() - started)


def off_topic(args):
    corpus, fast = Corpus(args.data, "clinc"), Classifier.load(distilled(args, "clinc"))
    heading("clinc, share with no label", "out of scope", "in scope")
    for defer in (1, 0.2, 0):
        results = (fast(texts_of(corpus.rows(split, 1000)), defer=defer) for split in ("none_test", "test"))
        row(f"defer={defer}", *(np.mean([not result["labels"] for result in own]) for own in results))


def command(*arguments):
    """Return the CPU seconds and the peak GB of a `hierzs` command."""
    before = sum(os.times()[2:4])
    output = subprocess.check_output([sys.executable, "-c", MEASURED, *map(str, arguments)])
    return f"{sum(os.times()[2:4]) - before:.0f}", f"{int(output.split()[-1]) * 1024 / 1e9:.2f}"


def large(args):
    """The texts are two words of labels' names and the encoder has one layer, since more would mostly add time."""
    model = args.models / "one-layer"
    AutoModel.from_pretrained(MODEL, num_hidden_layers=1).save_pretrained(model)
    AutoTokenizer.from_pretrained(MODEL).save_pretrained(model)
    google = args.data / "taxonomies" / "google-with-ids.txt"
    words = sorted({word for name in Taxonomy.load(google).names for word in name.lower().split() if word.isalpha()})
    generator = random.Random(0)
    texts = list(dict.fromkeys(" ".join(generator.sample(words, 2)) for _ in range(110_000)))[:100_000]
    pd.DataFrame({"text": texts}).to_csv(args.models / "a.csv")
    output = args.models / "large"
    measured = command("distill", args.models / "a.csv", "--model", model, "--taxonomy", google, "--output", output)
    size = sum(tensor.nbytes for tensor in Classifier.load(output).matcher.student.state_dict().values())
    heading("distilling", "CPU seconds", "peak GB", "student's MB")
    row("100,000 texts, 5,595 labels", *measured, f"{size / 1e6:.1f}")


def million(args):
    texts, model = texts_of(Corpus(args.data, "clinc").rows("test")), distilled(args, "clinc")
    heading("CSV to Parquet, --defer 0", "CPU seconds", "peak GB")
    for count in (100_000, 1_000_000):
        pd.DataFrame({"text": [f"{texts[i % len(texts)]} {i}" for i in range(count)]}).to_csv(args.models / "b.csv")
        output = args.models / f"{count}.parquet"
        row(
            f"{count:,} rows",
            *command("classify", args.models / "b.csv", "--model", model, "--defer", 0, "--output", output),
        )


PARTS = {part.__name__: part for part in (rates, off_topic, large, million)}

if __name__ == "__main__":
    arguments = parser(__doc__, PARTS)
    arguments.add_argument("--corpora", nargs="+", default=["clinc", "banking", "gpc", "amazon"])
    arguments.add_argument("--size", type=int, help="use a sample of so many test texts")
    arguments.add_argument("--models", type=Path, help="a folder that keeps the models from one run to the next")
    args = arguments.parse_args()
    describe_machine()
    with tempfile.TemporaryDirectory() as scratch:
        args.models = args.models or Path(scratch)
        args.models.mkdir(exist_ok=True)
        for name in args.parts:
            PARTS[name](args)
