"""The labels that a user gave to texts, kept under hashes of the texts, so that each gets its own labels back."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from ...taxonomy.words import loose
from ..recalled import Recalled
from .label_mapping import NO_LABEL, LabelMapping

COLUMNS = {"keys": torch.int64, "labels": torch.int64, "paths": torch.int64, "scores": torch.float32}


def text_keys(texts: Sequence[str]) -> np.ndarray:
    """Return a 64-bit hash of each text that ignores its case and spacing."""
    digests = (hashlib.blake2b(loose(text).encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), dtype="<i8").copy()


class Answers(nn.Module):
    """One entry for each text and each of its path ends, or `NO_LABEL`, in the order of `keys`."""

    keys: torch.Tensor
    labels: torch.Tensor
    paths: torch.Tensor
    """Numbers a text's paths. Entries with the same number are the successors of a label that was split."""
    scores: torch.Tensor

    def __init__(self, size: int = 0) -> None:
        super().__init__()
        for name, dtype in COLUMNS.items():
            self.register_buffer(name, torch.zeros(size, dtype=dtype))

    def find(self, keys: np.ndarray) -> dict[int, Recalled]:
        """Return the answers to those of `keys` that are known, by their positions in `keys`."""
        known, labels, paths, scores = (getattr(self, name).cpu().numpy() for name in COLUMNS)
        starts = np.searchsorted(known, keys, side="left")
        ends = np.searchsorted(known, keys, side="right")
        found = {}
        for text in np.flatnonzero(ends > starts).tolist():
            choices = defaultdict(list)
            for entry in range(starts[text], ends[text]):
                if labels[entry] != NO_LABEL:
                    choices[paths[entry]].append(int(labels[entry]))
            found[text] = Recalled(tuple(dict.fromkeys(map(tuple, choices.values()))), float(scores[starts[text]]))
        return found

    def add(self, keys: np.ndarray, label_sets: Sequence[Sequence[int]], scores: np.ndarray) -> None:
        """Remember these answers, in place of any earlier ones for the same texts."""
        sizes = [len(own) for own in label_sets]
        added = {
            "keys": np.repeat(keys, sizes),
            "labels": np.concatenate(label_sets),
            "paths": np.concatenate([np.arange(size) for size in sizes]),
            "scores": np.repeat(scores, sizes),
        }
        known = self.keys.cpu().numpy()
        stays = ~np.isin(known, keys)
        order = np.argsort(np.concatenate([known[stays], added["keys"]]), kind="stable")
        for name, values in added.items():
            column = getattr(self, name)
            setattr(self, name, column.new_tensor(np.concatenate([column.cpu().numpy()[stays], values])[order]))

    def path_counts(self) -> np.ndarray:
        """Return how many paths each text has that has any."""
        paths = torch.stack([self.keys, self.paths])[:, self.labels != NO_LABEL].cpu().numpy()
        return np.unique(np.unique(paths, axis=1)[0], return_counts=True)[1]

    def moved(self, mapping: LabelMapping) -> "Answers":
        moved = Answers()
        entries, moved.labels = mapping.entries(self.labels)
        moved.keys, moved.paths, moved.scores = self.keys[entries], self.paths[entries], self.scores[entries]
        return moved
