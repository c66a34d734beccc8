"""SetFit on the same encoder and examples as `train_defaults.py`. It needs `pip install setfit`.

    python examples/benchmarks/setfit_baseline.py DATA banking shots5 --steps 200

By default SetFit trains on every pair of examples, which takes a CPU hours. `--steps` stops it sooner.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from common import MODEL, Corpus, describe_machine, heading, row, texts_of
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

from hf_hierzs.encoders.runtime import fastest_dtype


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder with corpora/NAME/{taxonomy.json,SPLIT.jsonl.gz}")
    parser.add_argument("corpus", choices=["banking", "clinc"])
    parser.add_argument("examples", choices=["shots5", "shots10"])
    parser.add_argument("--steps", type=int, default=-1)
    args = parser.parse_args()
    corpus = Corpus(args.data, args.corpus)
    train, test = corpus.rows(args.examples), corpus.rows("test")

    def leaves_of(rows):
        return [np.flatnonzero(corpus.taxonomy.mask(labels) & corpus.taxonomy.is_leaf)[0] for _, labels in rows]

    start = time.process_time()
    model = SetFitModel.from_pretrained(MODEL, device="cpu")
    dataset = Dataset.from_dict({"text": texts_of(train), "label": leaves_of(train)})
    has_bf16 = fastest_dtype(torch.device("cpu")) == torch.bfloat16
    with tempfile.TemporaryDirectory() as folder:
        settings = TrainingArguments(folder, max_steps=args.steps, save_strategy="no", report_to="none")
        # With the cache on, autocast would keep using the weights of the first step.
        with torch.autocast("cpu", enabled=has_bf16, cache_enabled=False):
            Trainer(model, settings, train_dataset=dataset).train()
    minutes = (time.process_time() - start) / 60
    accuracy = np.mean(np.array(model.predict(texts_of(test))) == leaves_of(test))
    describe_machine()
    heading("run", "leaf accuracy", "CPU minutes")
    row(f"{args.corpus}:{args.examples}", float(accuracy), f"{minutes:.1f}")


if __name__ == "__main__":
    main()
