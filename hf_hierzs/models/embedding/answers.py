"""The labels that a user gave to texts, kept under hashes of the texts, so that each gets its own labels back."""

import hashlib
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from ...taxonomy import Taxonomy
from ...taxonomy.words import loose
from ..matcher import Logits
from .moves import NO_LABEL, LabelMove

# An answer's logit is this far above zero and every other at least as far below, which no link mistakes.
CERTAIN = 15.0


def text_keys(texts: Sequence[str]) -> np.ndarray:
    """Return a 64-bit hash of each text that ignores its case and spacing."""
    digests = (hashlib.blake2b(loose(text).encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), dtype="<i8").copy()


class Answers(nn.Module):
    """One entry for each text and each of its path ends, or `NO_LABEL`, in the order of `keys`."""

    keys: torch.Tensor
    labels: torch.Tensor

    def __init__(self, size: int = 0) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(size, dtype=torch.int64))
        self.register_buffer("labels", torch.zeros(size, dtype=torch.int64))

    def find(self, keys: np.ndarray) -> dict[int, tuple[int, ...]]:
        """Return the labels of those of `keys` that are known, by their positions in `keys`."""
        known, labels = self.keys.cpu().numpy(), self.labels.cpu().numpy()
        starts = np.searchsorted(known, keys, side="left")
        ends = np.searchsorted(known, keys, side="right")
        return {i: tuple(labels[starts[i] : ends[i]].tolist()) for i in np.flatnonzero(ends > starts).tolist()}

    def add(self, keys: np.ndarray, label_sets: Sequence[Sequence[int]]) -> None:
        """Remember these answers, in place of any earlier ones for the same texts."""
        known, labels = self.keys.cpu().numpy(), self.labels.cpu().numpy()
        stays = ~np.isin(known, keys)
        all_keys = np.concatenate([known[stays], np.repeat(keys, [len(own) for own in label_sets])])
        all_labels = np.concatenate([labels[stays], *label_sets])
        order = np.argsort(all_keys, kind="stable")
        self.keys = self.keys.new_tensor(all_keys[order])
        self.labels = self.labels.new_tensor(all_labels[order])

    def path_counts(self) -> torch.Tensor:
        """Return how many paths each text has that has any."""
        return self.keys[self.labels != NO_LABEL].cpu().unique(return_counts=True)[1]

    def moved(self, move: LabelMove) -> "Answers":
        moved = Answers()
        moved.labels, kept = move.indices(self.labels)
        moved.keys = self.keys[kept]
        return moved

    def recall(self, logits: Logits, texts: Sequence[str], taxonomy: Taxonomy, with_ancestors: bool) -> Logits:
        """Replace the topics of each known text by one for each of its labels. The other labels keep their order."""
        answers = self.find(text_keys(texts)) if len(self.keys) else {}
        if not answers:
            return logits
        is_new = ~np.isin(logits.owners, list(answers))
        rows, owners = [logits.values[is_new]], logits.owners[is_new].tolist()
        for text, labels in answers.items():
            guess = logits.values[np.searchsorted(logits.owners, text)]
            for label in labels:
                row = guess - guess.max() - CERTAIN
                if label != NO_LABEL:
                    row[taxonomy.ancestry[[label]].indices if with_ancestors else label] = CERTAIN
                rows.append(row[None])
                owners.append(text)
        order = np.argsort(owners, kind="stable")
        return Logits(np.concatenate(rows)[order], np.array(owners)[order])
