"""The label pairs and the texts that are worth a look."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from .outcomes import Outcome, Outcomes


@dataclass(frozen=True)
class Confusion:
    """The `rows` that missed the label `gold` and got the label `chosen` wrongly, the most confident first."""

    gold: int
    chosen: int
    rows: list[Outcome]


def confusions(outcomes: Outcomes) -> list[Confusion]:
    """Pair each missed label with its wrong siblings, or else the wrong labels of its level; commonest first."""
    taxonomy, found = outcomes.taxonomy, defaultdict(list)
    for row in outcomes.rows:
        wrong = row.wrong
        for gold in row.missed:
            parents = set(taxonomy.parents[gold])
            siblings = [label for label in wrong if parents.intersection(taxonomy.parents[label])]
            for label in siblings or [label for label in wrong if taxonomy.levels[label] == taxonomy.levels[gold]]:
                found[gold, label].append(row)
    ranked = sorted(found.items(), key=lambda item: (-len(item[1]), item[0]))
    return [Confusion(gold, label, _surest(rows, label)) for (gold, label), rows in ranked]


def label_examples(outcomes: Outcomes, most: int) -> dict[int, dict[str, list[Outcome]]]:
    """Return up to `most` texts of each kind for every label that has any.

    The kinds are `wrong`, `missed` and `right`, or without gold labels the `sure` and the `unsure` ones.
    """
    found: dict[int, dict[str, list[Outcome]]] = defaultdict(lambda: defaultdict(list))
    for row in outcomes.rows:
        for label in row.chosen:
            found[label]["right" if label in row.gold else "wrong" if outcomes.has_gold else "sure"].append(row)
        for label in row.missed:
            found[label]["missed"].append(row)
    for label, kinds in found.items():
        ranked = {kind: _surest(rows, label) for kind, rows in kinds.items()}
        if outcomes.has_scores and (rest := ranked.get("sure", [])[most:]):
            ranked["unsure"] = rest[::-1]
        found[label] = {kind: rows[:most] for kind, rows in ranked.items()}
    return dict(found)


def least_certain(outcomes: Outcomes, most: int) -> list[Outcome]:
    """Return the texts whose best path scores lowest."""
    return heapq.nsmallest(most, (row for row in outcomes.rows if row.path), key=lambda row: row.score)


def surest_mistakes(outcomes: Outcomes, most: int) -> list[Outcome]:
    """Return the texts whose best path scores highest and ends at a wrong label."""
    wrong = (row for row in outcomes.rows if row.path and row.path[-1] not in row.gold)
    return heapq.nlargest(most, wrong, key=lambda row: row.score)


def _surest(rows: Iterable[Outcome], label: int) -> list[Outcome]:
    return sorted(rows, key=lambda row: -row.chosen.get(label, row.score))
