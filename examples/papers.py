"""The experiments of both papers at their full settings, which want one GPU.

    python examples/papers.py yao reuters21578 rcv1 ag-multi 20newsgroups --word-vectors GoogleNews-vectors.bin.gz
    python examples/papers.py liu wos yelp

Datasets are folders made by `hierzs dataset`. Each finished model leaves its test metrics in --output, so a stopped
run goes on from there. `--epochs 1 --models NAME` on a few rows tries the steps on a CPU.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from benchmarks.cooccurrence import print_table, report, score
from transformers import EarlyStoppingCallback

from hf_hierzs import HierarchyConfig, HierarchyTrainer, ZeroShotHierarchicalPipeline
from hf_hierzs.data.bundle import dataset_taxonomy, dataset_unseen, load_split
from hf_hierzs.metrics import compute_metrics

BERT, DISTILBERT = "google-bert/bert-base-uncased", "distilbert/distilbert-base-uncased"
# Neither paper gives the word-level models' learning rates, epochs or text length; Yao et al. choose the rate on
# validation data, and train BERT as its own paper does. The layer sizes and dropout that they give are the defaults.
WORD_LEVEL = {"rates": [3e-4, 1e-3, 3e-3], "num_train_epochs": 30, "lr_scheduler_type": "constant"}
TRANSFORMER = {"rates": [2e-5, 3e-5, 5e-5], "num_train_epochs": 4, "weight_decay": 0.01, "disable_dropout": False}
TOKENS = 510
REWARD_SCALES = {"wos": 5, "qcd": 20, "yelp": 30}
LIU_COLUMNS = {
    "ZS Ma-F": "unseen_macro_f1",
    "ZS Mi-F": "unseen_micro_f1",
    "GZS Ma-F": "macro_f1",
    "GZS Mi-F": "micro_f1",
    "EBF": "example_f1",
    "Err": "logical_error_rate",
}


def best_flat_model(args, dataset, architecture, options):
    """Train with early stopping at each learning rate, and return the model that is best on the validation split."""
    settings, start = dict(WORD_LEVEL), args.models and args.models[0]
    if architecture == "transformer":
        settings, start, options = dict(TRANSFORMER), start or BERT, options | {"pooling": "cls"}
    elif args.word_vectors:
        options = options | {"word_vectors": args.word_vectors, "max_words": args.max_words}
    settings["num_train_epochs"] = args.epochs or settings["num_train_epochs"]
    data = {"train_dataset": load_split(dataset, "train"), "eval_dataset": load_split(dataset, "validation")}
    data |= {"taxonomy": dataset_taxonomy(dataset), "unseen": dataset_unseen(dataset)}
    rates, best, best_score = settings.pop("rates"), None, -1.0
    for rate in args.learning_rates or rates:
        with tempfile.TemporaryDirectory(dir=args.output) as checkpoints:
            config = HierarchyConfig(
                checkpoints,
                architecture=architecture,
                matcher_options=options,
                learning_rate=rate,
                head_learning_rate=rate,
                train_max_length=TOKENS,
                eval_strategy="epoch",
                save_strategy="best",
                save_total_limit=1,
                load_best_model_at_end=True,
                tune_thresholds=False,
                **settings,
            )
            trainer = HierarchyTrainer(start, config, **data, callbacks=[EarlyStoppingCallback(3)])
            trainer.model.update(max_length=TOKENS, threshold=0.5, decoding="flat")
            trainer.train()
        if trainer.state.best_metric > best_score:
            best, best_score = trainer.model, trainer.state.best_metric
    return best


def kept(args, dataset, name, measure):
    """Return what `measure()` gives, from --output if an earlier call left it there."""
    file = args.output / f"{dataset.name}-{name.replace('*', '-init')}.json"
    if not file.exists():
        with redirect_stdout(sys.stderr):
            file.write_text(json.dumps(measure()))
    return json.loads(file.read_text())


def yao(args, dataset):
    """Tables 3 to 6."""

    def measure(architecture, init):
        model = best_flat_model(args, dataset, architecture, {"cooccurrence": init})
        return score(model, [(row["text"], row["labels"]) for row in load_split(dataset, "test")])

    arms = {kind + "*" * init: (kind, init) for kind in ("xml-cnn", "han", "transformer") for init in (False, True)}
    report({name: [kept(args, dataset, name, partial(measure, *arm))] for name, arm in arms.items()})


def liu(args, dataset):
    """Tables 2 and 3: flat predictions, and those after rollback."""
    taxonomy, unseen, test = dataset_taxonomy(dataset), dataset_unseen(dataset), load_split(dataset, "test")

    def measure(model):
        classify, metrics = ZeroShotHierarchicalPipeline(model, threshold=0.5), {}
        for decoding in ("flat", "rollback"):
            predicted = classify(list(test["text"]), decoding=decoding)
            metrics[decoding] = compute_metrics(predicted, test["labels"], taxonomy, unseen, gold_labels_only=True)
        return metrics

    def baseline(architecture):
        return measure(best_flat_model(args, dataset, architecture, {}))

    def both_stages(model):
        folder = args.output / f"{dataset.name}-{Path(model).name}"
        flags = {"--model": model, "--dataset": dataset, "--output": folder}
        flags["--reward-scale"] = args.reward_scale or REWARD_SCALES[dataset.name]
        flags |= {"--num-paths": 3 if model == BERT else 5, "--epochs": args.epochs or 10}
        script = [sys.executable, Path(__file__).with_name("train_rlhr.py")]
        subprocess.run(script + [f"{flag}={value}" for flag, value in flags.items()], check=True, stdout=sys.stderr)
        best_flat = max((folder / "flat").glob("checkpoint-*"), key=lambda checkpoint: checkpoint.stat().st_mtime)
        return {"": measure(best_flat), " + RLHR": measure(folder / "model")}

    results = {name: kept(args, dataset, name, partial(baseline, name)) for name in ("cnn", "cnn-lwan", "zagcnn")}
    for model in args.models or (DISTILBERT, BERT):
        stages = kept(args, dataset, Path(model).name, partial(both_stages, model))
        results |= {Path(model).name + stage: metrics for stage, metrics in stages.items()}
    rows = [
        [name, decoding, *(f"{metrics[key]:.4f}" for key in LIU_COLUMNS.values())]
        for name, by_decoding in results.items()
        for decoding, metrics in by_decoding.items()
    ]
    print_table(["Model", "Decoding", *LIU_COLUMNS], rows)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paper", choices=["yao", "liu"])
    parser.add_argument("datasets", nargs="+", type=Path)
    parser.add_argument("--output", type=Path, default=Path("paper-runs"), help="a folder for one set of settings")
    parser.add_argument("--word-vectors", help="Yao et al. use word2vec's (default: a checkpoint's input embeddings)")
    parser.add_argument("--max-words", type=int, default=1_000_000, help="how many of that file's words are kept")
    parser.add_argument("--models", nargs="+", help="checkpoints in place of the papers' BERT and DistilBERT")
    parser.add_argument("--epochs", type=int, help="the most for any stage")
    parser.add_argument("--learning-rates", nargs="+", type=float, help="the rates to choose among")
    parser.add_argument("--reward-scale", type=float, help="needed unless the folder is named wos, qcd or yelp")
    args = parser.parse_args(argv)
    for dataset in args.datasets:
        if not (dataset / "taxonomy.json").is_file():
            parser.error(f"{dataset} is not a dataset folder. Build it with `hierzs dataset`.")
        if args.paper == "liu" and not (dataset / "unseen.txt").is_file():
            parser.error(f"{dataset} has no unseen labels. Build it with `hierzs dataset --unseen FILE`.")
        if args.paper == "liu" and not args.reward_scale and dataset.name not in REWARD_SCALES:
            parser.error(f"The paper has no reward scale for {dataset.name}. Give --reward-scale.")
    args.output.mkdir(parents=True, exist_ok=True)
    for dataset in args.datasets:
        print(f"## {dataset.name}\n")
        {"yao": yao, "liu": liu}[args.paper](args, dataset)


if __name__ == "__main__":
    main()
