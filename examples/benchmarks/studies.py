"""What the benchmarks of accuracy share: all the corpora, a pipeline that encodes nothing twice, and samples."""

import json
import random
from array import array
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from common import MODEL, TASK, Corpus, describe_machine, parser
from transformers import pipeline

from hf_hierzs import Taxonomy
from hf_hierzs.encoders.sentence_encoder import SentenceEncoder
from hf_hierzs.models import Runtime

ALL_CORPORA = ("clinc", "banking", "amazon", "gpc", "jobs", "polish", "wos", "debtags")


class Study:
    """Parses the arguments and holds the model. Use it in a `with` block, at whose end the vectors are saved."""

    def __init__(self, arguments):
        self.args = arguments.parse_args()
        self.model = pipeline(TASK, model=MODEL).model
        self.corpora = [Corpus(self.args.data, name) for name in self.args.corpora]
        self.vectors = {}
        describe_machine()
        print("Precision:", self.pipeline(None).precision)

    def __enter__(self):
        """The encoder is frozen throughout, so remembering its vectors changes no figure and saves most of the time."""
        if self.args.vectors and self.args.vectors.exists():
            saved = np.load(self.args.vectors)
            keys = np.split(saved["tokens"], saved["ends"][:-1])
            self.vectors = dict(zip((key.tobytes() for key in keys), saved["vectors"], strict=True))
        self.num_loaded = len(self.vectors)
        encode, known = SentenceEncoder.encode_ids, self.vectors

        def remembering(encoder, token_ids, side, runtime):
            if encoder.token_encoder.backbone.name_or_path != MODEL or runtime.batch_size:
                return encode(encoder, token_ids, side, runtime)
            keys = [array("i", ids).tobytes() for ids in token_ids]
            if new := {key: ids for key, ids in zip(keys, token_ids, strict=True) if key not in known}:
                known.update(zip(new, encode(encoder, list(new.values()), side, runtime).cpu().numpy(), strict=True))
            return torch.from_numpy(np.stack([known[key] for key in keys])).to(self.model.device)

        self.encode_ids, SentenceEncoder.encode_ids = encode, remembering
        return self

    def __exit__(self, *_):
        SentenceEncoder.encode_ids = self.encode_ids
        if self.args.vectors and len(self.vectors) > self.num_loaded:
            tokens = np.frombuffer(b"".join(self.vectors), dtype=np.int32)
            ends = np.cumsum([len(key) // 4 for key in self.vectors])
            np.savez(self.args.vectors, tokens=tokens, ends=ends, vectors=np.stack(list(self.vectors.values())))

    def pipeline(self, taxonomy, **recipe):
        """Return the default pipeline, with any numbers of its recipe changed."""
        model = self.model.with_recipe(**recipe)
        return pipeline(TASK, model=model, taxonomy=taxonomy, dtype=self.args.dtype)

    def corpus(self, name):
        return Corpus(self.args.data, name)

    def described(self, corpus):
        """Return the taxonomy with the descriptions and examples that a large model wrote for it, if there are any."""
        file = self.args.data / "llm" / f"{corpus.name}-descriptions.jsonl"
        if not file.exists():
            return None
        written = {record["id"]: record for record in map(json.loads, file.read_text().splitlines())}
        return Taxonomy(
            replace(label, description=written[label.id]["description"], examples=tuple(written[label.id]["examples"]))
            if label.id in written
            else label
            for label in corpus.taxonomy.labels
        )


def study_parser(description, parts, corpora=ALL_CORPORA):
    arguments = parser(description, parts)
    arguments.add_argument("--corpora", nargs="+", choices=ALL_CORPORA, default=corpora)
    arguments.add_argument("--dtype", default="auto")
    arguments.add_argument(
        "--vectors", type=Path, help="an .npz file that keeps the vectors of one --dtype between runs"
    )
    return arguments


@torch.no_grad()
def vectors(classify, texts):
    """Return the encoder's own vectors, for the baselines."""
    return classify.model.sentence_encoder.encode(texts, "text", Runtime(classify.precision)).cpu().numpy()


def path_ends(rows, taxonomy):
    """Return the row and the label of each gold label that has no gold descendant."""
    gold = np.array([taxonomy.mask(labels) for _, labels in rows])
    return (gold & (gold.astype(np.float32) @ taxonomy.ancestry < 2)).nonzero()


def few_examples(corpus):
    """Return the published five examples a label, or else the first 300 training rows."""
    return corpus.rows("shots5") if (corpus.folder / "shots5.jsonl.gz").exists() else corpus.rows("train")[:300]


def joined_pairs(rows, count):
    """Return texts that are two rows, one after the other, with the labels of both."""
    rng = random.Random(0)
    pairs = (rng.sample(rows, 2) for _ in range(count))
    return [(f"{first[0]}\n\n{second[0]}", sorted({*first[1], *second[1]})) for first, second in pairs]
