"""Flat training and then RLHR with the settings of Liu et al. (2021), which want a GPU on a real corpus.

    python examples/train_rlhr.py --dataset wos --model google-bert/bert-base-uncased

Without --dataset it trains on a few built-in support tickets, to show the steps.
"""

import argparse

from transformers import EarlyStoppingCallback, pipeline

from hf_hierzs import HierarchyConfig, HierarchyTrainer, RLHRConfig, RLHRTrainer
from hf_hierzs.data.bundle import dataset_taxonomy, dataset_unseen

TAXONOMY = {"Billing": ["Refund", "Invoice"], "Shipping": ["Late delivery", "Lost parcel"]}
TRAIN = [
    ("Please send my money back", ["Refund"]),
    ("I returned the shoes and want to be repaid", ["Refund"]),
    ("Can I have the bill as a PDF?", ["Invoice"]),
    ("The VAT number on the invoice is wrong", ["Invoice"]),
    ("My order is a week overdue", ["Late delivery"]),
    ("It was promised for Monday and is still on its way", ["Late delivery"]),
]
VALIDATION = [("I was charged twice", ["Refund"]), ("The courier cannot find my package", ["Lost parcel"])]

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--model", default="distilbert/distilbert-base-uncased")
parser.add_argument("--dataset", help="a folder or Hub id made by `hierzs dataset`")
parser.add_argument("--unseen", help="a file of labels to hold out (default: the dataset's own)")
parser.add_argument("--output", default="rlhr-model")
parser.add_argument("--epochs", type=int, default=3, help="the most for each stage; the paper stops early")
parser.add_argument("--reward-scale", type=float, default=5, help="the paper has 5 on WOS, 20 on QCD, 30 on Yelp")
parser.add_argument("--num-paths", type=int, default=5, help="the paper has 5 with DistilBERT, 3 with BERT")
parser.add_argument("--push-to-hub", metavar="REPO")
args = parser.parse_args()

data = {"taxonomy": TAXONOMY, "unseen": ["Lost parcel"], "train_dataset": TRAIN, "eval_dataset": VALIDATION}
if args.dataset:
    data = {
        "taxonomy": dataset_taxonomy(args.dataset),
        "unseen": args.unseen or dataset_unseen(args.dataset),
        "train_dataset": args.dataset,
        "eval_dataset": args.dataset,  # its validation split
    }
both_stages = {
    "num_train_epochs": args.epochs,
    "lr_scheduler_type": "constant",
    "train_max_length": 256,
    "disable_dropout": False,
    "eval_strategy": "epoch",
    "save_strategy": "best",
    "save_total_limit": 1,
    "load_best_model_at_end": True,
}

config = HierarchyConfig(
    f"{args.output}/flat",
    learning_rate=1e-5,
    objective="sigmoid",
    negatives="uniform",
    num_negatives=10,
    hypothesis_template="{}",
    tune_thresholds=False,
    **both_stages,
)
flat = HierarchyTrainer(args.model, config, **data, callbacks=[EarlyStoppingCallback()])
flat.train()

config = RLHRConfig(
    f"{args.output}/rlhr",
    learning_rate=1e-6,
    reward_scale=args.reward_scale,
    num_paths=args.num_paths,
    sampling="draw",
    baseline="last-epoch",
    hub_model_id=args.push_to_hub,
    **both_stages,
)
trainer = RLHRTrainer(flat.model, config, **data, callbacks=[EarlyStoppingCallback()])
trainer.train()
trainer.save_model(f"{args.output}/model")
if args.push_to_hub:
    trainer.push_to_hub()

if trainer.is_world_process_zero():
    classify = pipeline("zero-shot-hierarchical-classification", model=f"{args.output}/model")
    print(classify(trainer.eval_dataset[0]["text"])["labels"])
