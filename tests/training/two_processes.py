"""Run by test_processes.py under a launcher: both stages on two ranks. Each rank saves what it ended with."""

import json
import sys
from pathlib import Path

import torch

from hf_hierzs.cli.main import main
from hf_hierzs.training import HierarchyConfig, HierarchyTrainer, RLHRConfig, RLHRTrainer, evaluation, rlhr

folder = Path(sys.argv[1])
job = json.loads((folder / "job.json").read_text())
data = {"taxonomy": str(folder / "taxonomy.json"), "train_dataset": job["train"], "eval_dataset": job["train"][:5]}
options = {"use_cpu": True, "per_device_train_batch_size": 3, "num_train_epochs": 2, "save_strategy": "epoch"}
report = {"scored": []}


def weights(trainer):
    return torch.cat([parameter.detach().flatten() for parameter in trainer.model.parameters()])


def counted(matcher, texts, taxonomy, *rest, read=evaluation.read_texts, **options):
    report["scored"].append(len(texts))
    return read(matcher, texts, taxonomy, *rest, **options)


def none_on_the_second_rank(*args, sample=rlhr.sample_paths, **kwargs):
    return [paths if torch.distributed.get_rank() == 0 else [] for paths in sample(*args, **kwargs)]


evaluation.read_texts, rlhr.sample_paths = counted, none_on_the_second_rank
for name, model in job["models"].items():
    flat = HierarchyTrainer(model, HierarchyConfig(str(folder / name / "flat"), objective="sigmoid", **options), **data)
    report[name] = [weights(flat)]
    flat.train()
    report[name].append(weights(flat))
    config = RLHRConfig(str(folder / name / "rlhr"), baseline="last-epoch", gradient_accumulation_steps=2, **options)
    trainer = RLHRTrainer(flat.model, config, **data)
    trainer.train()
    report[name].append(weights(trainer))
    trainer.save_model(str(folder / name / "model"))

report |= {"world_size": trainer.args.world_size, "baseline": trainer.baseline, "metrics": trainer.evaluate()}
report["status"] = main(["train", *job["flags"]])
torch.save(report, folder / f"rank-{trainer.args.process_index}.pt")
torch.distributed.destroy_process_group()
