"""The RLHR stage: policy gradient over paths from the root (Liu et al. 2021)."""

import math
import warnings
from typing import Any

import numpy as np
import torch
from scipy.special import logit
from torch import nn
from transformers import TrainerCallback
from transformers.trainer_callback import ExportableState

from ..fitting.calibration import calibrate
from ..scoring.link import apply_link
from .config import RLHRConfig
from .pairs import as_pairs, sample_negatives
from .rollouts import credit, policy_loss, reward, sample_paths
from .split import gold_matrix
from .stage import Batch, StageTrainer

CALIBRATION_TEXTS, CALIBRATION_NEGATIVES = 128, 10


class RewardBaseline(TrainerCallback, ExportableState):
    """The last epoch's mean reward per path. As a callback, it is saved in checkpoints."""

    def __init__(self) -> None:
        self.epoch, self.total, self.count, self.value = 0, 0.0, 0.0, 0.0

    def state(self) -> dict[str, Any]:
        return {"args": {}, "attributes": dict(vars(self))}

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        fresh = RewardBaseline().state()
        saved = state.stateful_callbacks.setdefault(type(self).__name__, fresh) if state.global_step else fresh
        self.__dict__.update(saved["attributes"])

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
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

    def __init__(self, model: Any = None, args: Any = None, **kwargs: Any) -> None:
        super().__init__(model, args, **kwargs)
        self.add_callback(RewardBaseline())
        self._since_log = np.zeros(5)
        if self.train_dataset is not None and self.starting_link != self.link:
            warnings.warn(
                "This model's labels compete in a softmax, but RLHR judges each alone. Its scores were calibrated for "
                "that, and it may still end up worse than it was. Train it first with HierarchyTrainer and "
                'objective="sigmoid".',
                stacklevel=2,
            )
            self._calibrate_link()

    def _calibrate_link(self) -> None:
        """Fit the link's scale and shift to pairs like the flat stage's, or rollouts might never leave the root."""
        rows = self.train_dataset[:: math.ceil(len(self.train_dataset) / CALIBRATION_TEXTS)]
        golds, score = [row["labels"] for row in rows], self.sampler(rows)
        rngs, count, seen = self.generators(rows), CALIBRATION_NEGATIVES, ~self.unseen
        negatives = sample_negatives(
            golds, self.taxonomy, rngs, strategy="uniform", count=count, seen=seen, score=score
        )
        pairs = as_pairs([[*gold, *wrong] for gold, wrong in zip(golds, negatives, strict=True)])
        logits, right = logit(score(pairs).clip(1e-15, 1 - 1e-15)), gold_matrix(rows, self.taxonomy)[*pairs.T]
        self.model.update(
            link=calibrate(self.model.settings.link, lambda link: apply_link(link, logits, self.taxonomy), right)
        )

    @property
    def _rewards(self) -> RewardBaseline:
        # Looked up each time, because resuming replaces the object.
        return next(callback for callback in self.callback_handler.callbacks if isinstance(callback, RewardBaseline))

    @property
    def baseline(self) -> float:
        """What is now subtracted from each reward."""
        return self._rewards.value if self.args.baseline == "last-epoch" else 0.0

    def summed_loss(self, model: nn.Module, batch: Batch) -> torch.Tensor:
        rows, args = batch["rows"], self.args
        paths = sample_paths(
            self.sampler(rows),
            self.taxonomy,
            self.generators(rows),
            num_paths=args.num_paths,
            sampling=args.sampling,
            seen=~self.unseen,
        )
        rewards = [
            [reward(path, row["labels"], args.reward_scale) for path in own]
            for row, own in zip(rows, paths, strict=True)
        ]
        pairs, weights = credit(paths, rewards, num_paths=args.num_paths, baseline=self.baseline)
        self._count([len(path) for own in paths for path in own], [r for own in rewards for r in own], len(rows))
        return policy_loss(self.logits(model, rows, pairs), weights)

    def _count(self, lengths: list[int], rewards: list[float], num_texts: int) -> None:
        right = sum(earned > 0 for earned in rewards)
        totals = self.summed_over_processes([sum(rewards), right, sum(lengths), len(rewards), num_texts])
        self._since_log += totals
        self._rewards.total += totals[0]
        self._rewards.count += totals[3]

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        *sums, paths, texts = self._since_log.tolist()
        if texts and ("loss" in logs or "train_loss" in logs):
            names = ("reward", "right_paths", "path_length")
            logs |= {name: total / max(paths, 1) for name, total in zip(names, sums, strict=True)}
            logs |= {"paths_per_text": paths / texts, "baseline": self.baseline}
            self._since_log[:] = 0
            if not paths:
                warnings.warn(
                    "RLHR sampled no path, so it learned nothing: every top-level label scores near 0. Train the flat "
                    "stage first, with the sigmoid objective.",
                    stacklevel=2,
                )
        super().log(logs, start_time)
