"""Fitting a student to the teacher's best logits for some texts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from ..encoders.tokens import Tokens
from ..files.progress import slow_step
from ..models import Link
from ..models.student import Student, token_counts
from ..scoring.link import noise_level
from ..store.privacy import FEWEST_TEXTS
from ..text.document import fields_in

RANK = 128
# In the loss, whether any label fits counts so much beside which one does.
ANY_LABEL_WEIGHT = 0.2
# More texts make the batches larger, so that each text is still met so many times.
STEPS = 250
EPOCHS = 5
MIN_BATCH_SIZE = 128
TEXTS_AT_ONCE = 1024


class Targets(NamedTuple):
    """The teacher's best labels for some texts. All its logits for 100,000 texts could take gigabytes."""

    texts: list[str]
    labels: torch.Tensor
    """`[texts, best]`, best first."""
    logits: torch.Tensor


def blank_student(texts: Sequence[str], tokens: Tokens, embeddings: torch.Tensor, num_labels: int) -> Student:
    """Return an untrained student that has a vector for each token that enough of the distinct `texts` have."""
    size = len(embeddings)
    names = sorted({name for text in texts for name in fields_in(text)})
    frequencies = np.zeros(size, dtype=np.int64)
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        documents = [fields_in(text) for text in texts[start : start + TEXTS_AT_ONCE]]
        counts = [token_counts([fields.get(name, "") for fields in documents], tokens, size) for name in names]
        frequencies += np.bincount(sum(counts[1:], counts[0]).indices, minlength=size)
    is_common = frequencies >= FEWEST_TEXTS
    student = Student(
        embeddings=list(embeddings.shape),
        common_tokens=int(is_common.sum()),
        rank=RANK,
        labels=num_labels,
        fields=[name for name in names if name],
    )
    student.rows[:] = torch.from_numpy(is_common.cumsum() * is_common)
    student.idf[:] = torch.from_numpy(1 + np.log(len(texts) / np.maximum(frequencies, FEWEST_TEXTS - 1)))
    student.label_vectors.normal_(std=RANK**-0.5, generator=torch.Generator().manual_seed(0))
    return student.to(embeddings.device)


def train(student: Student, targets: Targets, tokens: Tokens, embeddings: torch.Tensor, link: Link) -> None:
    """Minimise the cross-entropy with the teacher, and then fit the level of the best logit."""
    # A rare token must leave no trace, not even of its embedding.
    common_embeddings = embeddings.detach() * (student.rows > 0)[:, None]
    groups = [
        {"params": [student.token_vectors], "lr": 0.02},
        {"params": [student.projection], "lr": 0.05},
        {"params": [student.label_vectors, student.label_bias, student.field_gains], "lr": 0.01},
    ]
    optimizer = torch.optim.Adam(groups, eps=1e-4, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, STEPS)
    student.requires_grad_(True)
    for rows in slow_step("Training the student", "steps", _batches(len(targets.texts))):
        logits, _ = student([targets.texts[row] for row in rows], tokens, common_embeddings)
        _loss(logits, targets.labels[rows].to(logits.device), targets.logits[rows].to(logits.device), link).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    student.requires_grad_(False)
    starts = range(0, len(targets.texts), TEXTS_AT_ONCE)
    signs = [student(targets.texts[start : start + TEXTS_AT_ONCE], tokens, common_embeddings)[1] for start in starts]
    student.level_weights[:] = _level_weights(torch.cat(signs).cpu().numpy(), targets.logits[:, 0].numpy())


def _batches(count: int) -> list[np.ndarray]:
    size = max(min(MIN_BATCH_SIZE, count), math.ceil(EPOCHS * count / STEPS))
    random = np.random.default_rng(0)
    order = np.concatenate([random.permutation(count) for _ in range(math.ceil(STEPS * size / count))])
    return np.split(order[: STEPS * size], STEPS)


def _loss(logits: torch.Tensor, labels: torch.Tensor, teacher_logits: torch.Tensor, link: Link) -> torch.Tensor:
    if link.kind == "softmax":
        totals = logits.logsumexp(dim=1)
        which = totals - (teacher_logits.softmax(dim=1) * logits.gather(1, labels)).sum(dim=1)
        any_fits = (teacher_logits[:, 0] + link.shift - noise_level(link, logits.shape[1])).sigmoid()
        return which.mean() + ANY_LABEL_WEIGHT * functional.binary_cross_entropy_with_logits(totals, any_fits)
    wanted = torch.zeros_like(logits).scatter(1, labels, (link.scale * teacher_logits + link.shift).sigmoid())
    losses = functional.binary_cross_entropy_with_logits(link.scale * logits + link.shift, wanted, reduction="none")
    return losses.sum(dim=1).mean()


def _level_weights(signs: np.ndarray, levels: np.ndarray) -> torch.Tensor:
    """Regress the teacher's best logit on the student's `signs`, the last of which is 1.

    Least squares pulls toward the mean, under which hardly a text would get no label, so the spread is restored.
    """
    weights = np.linalg.lstsq(signs.astype(float), levels, rcond=1e-4)[0]
    weights *= levels.std() / max((signs @ weights).std(), 0.1)
    weights[-1] += levels.mean() - (signs @ weights).mean()
    return torch.from_numpy(weights).float()
