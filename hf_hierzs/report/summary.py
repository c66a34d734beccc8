"""The headline figures, and those for groups of labels."""

from dataclasses import dataclass

import numpy as np

from ..metrics import compute_metrics
from .outcomes import Outcomes


@dataclass(frozen=True)
class Group:
    """A set of labels. `used` counts those ever chosen, and `reached` the share of texts that got one of them."""

    name: str
    labels: int
    used: int
    reached: float
    support: int
    precision: float | None
    recall: float | None
    micro_f1: float | None
    macro_f1: float | None


def figures(outcomes: Outcomes, unseen: list[str] | None) -> dict[str, float]:
    """Return counts that need no gold labels, and with gold labels all that `hierzs evaluate` prints."""
    taxonomy, rows = outcomes.taxonomy, outcomes.rows
    found = {
        "labelled": sum(bool(row.chosen) for row in rows) / len(rows),
        "reach_a_leaf": sum(any(taxonomy.is_leaf[label] for label in row.chosen) for row in rows) / len(rows),
        "never_chosen": int((outcomes.chosen == 0).sum()),
    }
    if outcomes.has_scores and (scores := [row.score for row in rows if row.path]):
        found["median_score"] = float(np.median(scores))
    if outcomes.has_gold:
        found |= compute_metrics(
            outcomes.predictions, outcomes.examples.labels, taxonomy, unseen=unseen, suggestions=outcomes.suggestions
        )
    return found


def groups(outcomes: Outcomes, unseen: list[str] | None) -> list[Group]:
    """Return one group a level, and then the seen and the unseen labels if some are unseen."""
    taxonomy = outcomes.taxonomy
    masks = {f"Level {level}": taxonomy.levels == level for level in range(1, taxonomy.depth + 1)}
    if unseen:
        held_out = taxonomy.mask(unseen)
        masks |= {"Seen labels": ~held_out, "Unseen labels": held_out}
    return [_group(name, mask, outcomes) for name, mask in masks.items()]


def _group(name: str, mask: np.ndarray, outcomes: Outcomes) -> Group:
    right, chosen, support = (int(count[mask].sum()) for count in (outcomes.right, outcomes.chosen, outcomes.support))
    members = set(np.flatnonzero(mask).tolist())
    return Group(
        name,
        labels=len(members),
        used=int((outcomes.chosen[mask] > 0).sum()),
        reached=sum(not members.isdisjoint(row.chosen) for row in outcomes.rows) / len(outcomes.rows),
        support=support,
        precision=right / chosen if chosen else None,
        recall=right / support if support else None,
        micro_f1=2 * right / (chosen + support) if chosen + support else None,
        macro_f1=float(np.nanmean(outcomes.f1[mask])) if chosen + support else None,
    )
