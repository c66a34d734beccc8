"""The RLHR stage: policy gradient over paths from the root (Liu et al. 2021)."""

import copy
import math
import warnings
from collections import Counter
from typing import Any

import torch
from torch import nn
from transformers import TrainerCallback, TrainerControl, TrainerState
from transformers.trainer_callback import ExportableState

from ..fitting.calibration import calibrated_settings
from .config import RLHRConfig
from .pairs import as_pairs, sample_negatives
from .rollouts import (
    Credit,
    Path,
    drift,
    f1_reward,
    leave_one_out,
    path_credit,
    policy_loss,
    reward,
    sample_paths,
    set_credit,
)
from .split import gold_matrix
from .stage import Batch, StageTrainer

CALIBRATION_TEXTS, CALIBRATION_NEGATIVES = 128, 10


class RewardBaseline(TrainerCallback, ExportableState):
    """The last epoch's mean reward per path. As a callback, it is saved in checkpoints."""

    def __init__(self) -> None:
        self.epoch, self.total, self.count, self.value = 0, 0.0, 0.0, 0.0

    def state(self) -> dict[str, Any]:
        return {"args": {}, "attributes": dict(vars(self))}

    def on_train_begin(self, args: RLHRConfig, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        fresh = RewardBaseline().state()
        saved = state.stateful_callbacks.setdefault(type(self).__name__, fresh) if state.global_step else fresh
        self.__dict__.update(saved["attributes"])

    def on_epoch_begin(self, args: RLHRConfig, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        # A resumed run announces the epoch that it is in the middle of as well.
        if (epoch := int(state.epoch or 0)) > self.epoch:
            self.value = self.total / self.count if self.count else self.value
            self.epoch, self.total, self.count = epoch, 0.0, 0.0


class RLHRTrainer(StageTrainer):
    """Sample paths from the root with the matcher's own scores, and reinforce those that lie within a gold path.

    It takes the arguments of `HierarchyTrainer`, with an `RLHRConfig`; an unseen label is never an action. Start from
    a model that the flat stage trained with the sigmoid objective, or from an NLI checkpoint. A model whose
    labels compete, as the default one's do, has its scores calibrated as sigmoid ones first, with a warning.

    Logs gain `reward` (mean per path), `right_paths` (their share), `path_length`, `paths_per_text` and `baseline`.
    """

    config_class = RLHRConfig
    stage_name = "rlhr"

    def __init__(self, model: Any = None, args: RLHRConfig | None = None, **kwargs: Any) -> None:
        super().__init__(model, args, **kwargs)
        self.add_callback(RewardBaseline())
        self._since_log: Counter[str] = Counter()
        if self.train_dataset is not None and self.model_init is None:
            self._calibrate_link()

    def _calibrate_link(self) -> None:
        """Fit a new link's scale and shift to pairs like the flat stage's, or rollouts might never leave the root."""
        if self.starting_link == self.link:
            return
        warnings.warn(
            "This model's labels compete in a softmax, but RLHR judges each alone. Its scores were calibrated for "
            "that, and it may still end up worse than it was. Train it first with HierarchyTrainer and "
            'objective="sigmoid".',
            stacklevel=3,
        )
        rows = self.train_dataset[:: math.ceil(len(self.train_dataset) / CALIBRATION_TEXTS)]
        golds, score = [row["labels"] for row in rows], self.sampler(rows)
        rngs, count, seen = self.generators(rows), CALIBRATION_NEGATIVES, ~self.unseen
        negatives = sample_negatives(
            golds, self.taxonomy, rngs, strategy="uniform", count=count, seen=seen, score=score
        )
        pairs = as_pairs([[*gold, *wrong] for gold, wrong in zip(golds, negatives, strict=True)])
        right = gold_matrix(rows, self.taxonomy)[*pairs.T]
        self.model.settings = calibrated_settings(self.model.settings, score(pairs), right, self.taxonomy)

    @property
    def _rewards(self) -> RewardBaseline:
        # Looked up each time, because resuming replaces the object.
        return next(callback for callback in self.callback_handler.callbacks if isinstance(callback, RewardBaseline))

    @property
    def baseline(self) -> float:
        """What is now subtracted from each reward, unless each rollout has a leave-one-out baseline of its own."""
        return self._rewards.value if self.args.baseline == "last-epoch" else 0.0

    def begin_run(self) -> None:
        if self.model_init is not None:
            self._calibrate_link()
        if self.args.drift_penalty:
            self._start = copy.deepcopy(self.model).requires_grad_(False)

    def summed_loss(self, model: nn.Module, batch: Batch) -> torch.Tensor:
        rows, args = batch["rows"], self.args
        rollouts = sample_paths(
            self.sampler(rows),
            self.taxonomy,
            self.generators(rows),
            num_paths=args.num_paths,
            sampling=args.sampling,
            seen=~self.unseen,
            num_rollouts=args.num_rollouts,
        )
        golds = [row["labels"] for row in rows for _ in range(args.num_rollouts)]
        credit = self._credit(rollouts, golds)
        logits = self.logits(model, rows, credit.pairs)
        loss = policy_loss(logits, credit)
        if args.drift_penalty and len(logits):
            start = self.sampler(rows, self._start)(credit.pairs.numpy())
            loss = loss + args.drift_penalty * drift(logits, torch.from_numpy(start).float().to(logits.device))
        return loss

    def _credit(self, rollouts: list[list[Path]], golds: list[list[int]]) -> Credit:
        """Reward the rollouts, subtract the baseline, and share the result among their labels."""
        args = self.args
        judged = list(zip(rollouts, golds, strict=True))
        path_rewards = [[reward(path, gold, args.reward_scale) for path in paths] for paths, gold in judged]
        rewards = [[f1_reward(paths, gold)] for paths, gold in judged] if args.reward == "f1" else path_rewards
        if args.baseline == "leave-one-out":
            baselines = leave_one_out(rewards, args.num_rollouts).tolist()
        else:
            baselines = [self.baseline] * len(rollouts)
        advantages = [[earned - baseline for earned in own] for own, baseline in zip(rewards, baselines, strict=True)]
        self._count(rollouts, rewards, num_right=sum(earned > 0 for own in path_rewards for earned in own))
        if args.reward == "f1":
            return set_credit(rollouts, [own for [own] in advantages], self.taxonomy, num_rollouts=args.num_rollouts)
        return path_credit(rollouts, advantages, num_paths=args.num_paths, num_rollouts=args.num_rollouts)

    def _count(self, rollouts: list[list[Path]], rewards: list[list[float]], num_right: int) -> None:
        counts = {
            "reward": sum(map(sum, rewards)),
            "rewards": sum(map(len, rewards)),
            "right_paths": num_right,
            "labels": sum(len(path) for paths in rollouts for path in paths),
            "paths": sum(map(len, rollouts)),
            "rollouts": len(rollouts),
        }
        totals = dict(zip(counts, self.summed_over_processes(list(counts.values())), strict=True))
        self._since_log.update(totals)
        self._rewards.total += totals["reward"]
        self._rewards.count += totals["rewards"]

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        totals = self._since_log
        if totals["rollouts"] and ("loss" in logs or "train_loss" in logs):
            logs |= {
                "reward": totals["reward"] / max(totals["rewards"], 1),
                "right_paths": totals["right_paths"] / max(totals["paths"], 1),
                "path_length": totals["labels"] / max(totals["paths"], 1),
                "paths_per_text": totals["paths"] / totals["rollouts"],
            }
            if self.args.baseline != "leave-one-out":
                logs["baseline"] = self.baseline
            self._since_log = Counter()
            if not totals["paths"]:
                warnings.warn(
                    "RLHR sampled no path, so it learned nothing: every top-level label scores near 0. Train the flat "
                    "stage first, with the sigmoid objective.",
                    stacklevel=2,
                )
        super().log(logs, start_time)
