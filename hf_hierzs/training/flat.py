"""The flat stage: training on (text, label) pairs that are drawn afresh for each step."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from .config import HierarchyConfig
from .pairs import as_pairs, path_ends, sample_negatives, sigmoid_loss, softmax_loss
from .split import Example
from .stage import Batch, StageTrainer


class HierarchyTrainer(StageTrainer):
    """Train a matcher on each text's gold labels and on wrong ones drawn from the seen labels.

    Args:
        model: A Hub id, a folder, a Transformers model, a `Classifier`, which is copied, or a pipeline or its
            `.model`, which is trained in place.
        args: A `HierarchyConfig`.
        taxonomy: Anything `Taxonomy.load` takes. Left out: the one saved with the model.
        unseen: Labels to hold out with their descendants, as a list or a file. They are never a positive or a
            negative, and training rows that have one are dropped and counted in `num_dropped`.
        train_dataset: A dataset, table or file with the columns `text` and `labels`.
        eval_dataset: The same; it may hold unseen labels. `train()` ends by tuning the thresholds on it. A dataset
            with several splits gives `train` to the one and `validation` to the other.
        **kwargs: Passed to `transformers.Trainer`: `callbacks`, `optimizers`, `compute_metrics` and so on.
    """

    config_class = HierarchyConfig
    stage_name = "flat"

    @property
    def link(self) -> str:
        return self.args.objective

    def get_batch_samples(self, epoch_iterator: Iterator, num_batches: int, device: torch.device) -> tuple[list, Any]:
        batches, num_texts = super().get_batch_samples(epoch_iterator, num_batches, device)
        if self.link == "softmax" and batches:
            # The labels of the whole step compete, so that accumulated batches match one large batch.
            candidates = np.unique(np.concatenate([self._candidates(batch["rows"]) for batch in batches]))
            batches = [batch | {"candidates": candidates} for batch in batches]
        return batches, num_texts

    def summed_loss(self, model: nn.Module, batch: Batch) -> torch.Tensor:
        rows = batch["rows"]
        golds = [row["labels"] for row in rows]
        if self.link == "sigmoid":
            pairs = as_pairs([[*gold, *wrong] for gold, wrong in zip(golds, self._negatives(rows), strict=True)])
            return sigmoid_loss(self.logits(model, rows, pairs), pairs, golds)
        candidates = batch["candidates"] if "candidates" in batch else self._candidates(rows)
        logits = self.logits(model, rows, as_pairs([candidates] * len(rows))).reshape(len(rows), -1)
        ends = [path_ends(gold, self.taxonomy) for gold in golds]
        return softmax_loss(logits / self.args.softmax_temperature, candidates, ends)

    def _negatives(self, rows: list[Example]) -> list[np.ndarray]:
        return sample_negatives(
            [row["labels"] for row in rows],
            self.taxonomy,
            self.generators(rows),
            strategy=self.args.negatives,
            count=self.args.num_negatives,
            seen=~self.unseen,
            pool_size=self.args.hard_negative_pool,
            score=self.sampler(rows),
        )

    def _candidates(self, rows: list[Example]) -> np.ndarray:
        return np.unique(as_pairs([row["labels"] for row in rows] + self._negatives(rows))[:, 1])
