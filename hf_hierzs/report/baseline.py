"""An earlier report, read back from the data inside its page, and what has changed since."""

import json
import re
import warnings
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..files import read_text
from ..files.atomic import StrPath
from ..taxonomy import Label, Taxonomy
from ..taxonomy.changes import Renames
from ..taxonomy.messages import some
from ..taxonomy.rewording import Pairing, Reworded, spellings
from .outcomes import Outcomes

FORMAT_VERSION = 1
RENAME_ADVICE = "give --rename FILE, a table with a row of `old name,new name` for each reworded label"


@dataclass(frozen=True)
class Baseline:
    """`values` has each label's F1 or, without gold labels, its number of texts.

    `former` has, by id, the spellings that labels had in the baselines before this one. `rename` holds the user's word
    on which label became which.
    """

    name: str
    taxonomy: Taxonomy
    has_gold: bool
    digest: str
    figures: dict[str, float]
    values: list[float | None]
    former: dict[str, list[str]]
    rename: Renames = ()

    def pairing(self, taxonomy: Taxonomy) -> Pairing:
        # A rename file may also hold pairs that an earlier report or a fitted model needed.
        return Pairing(self.taxonomy, taxonomy, tuple(pair for pair in self.rename if self.taxonomy.matches(pair[0])))

    def former_spellings(self, taxonomy: Taxonomy) -> dict[str, list[str]]:
        """Return, by id, how labels of `taxonomy` were spelled in this report or those before it, and no longer are."""
        found = {}
        for i, was in enumerate(self.pairing(taxonomy).source):
            if was >= 0:
                earlier = spellings(self.taxonomy, was).union(self.former.get(self.taxonomy.ids[was], ()))
                found[taxonomy.ids[i]] = sorted(earlier - spellings(taxonomy, i))
        return {label: texts for label, texts in found.items() if texts}

    def with_former_spellings(self, taxonomy: Taxonomy) -> Taxonomy:
        """Return a taxonomy for reading gold labels, which keep their wording when the taxonomy's changes."""
        return Reworded(taxonomy, self.former_spellings(taxonomy))


@dataclass(frozen=True)
class Comparison:
    """By label index: the earlier `values`, and the earlier wording of the `edited` labels (None for a new one).

    `guessed` has the edited labels whose earlier wording is not certain, and `figures` the earlier headline figures.
    """

    baseline: Baseline
    same_texts: bool
    values: list[float | None]
    edited: dict[int, Label | None]
    moved: list[int]
    removed: int
    guessed: list[int]
    figures: dict[str, float]


def label_values(outcomes: Outcomes) -> list[float | None]:
    """Return what two reports compare for each label."""
    if not outcomes.has_gold:
        return outcomes.chosen.tolist()
    return [None if np.isnan(f1) else round(f1, 4) for f1 in outcomes.f1.tolist()]


def rounded(value: float, digits: int = 2) -> float:
    """Round halves up, as `tree.js` does. A change is the difference of two rounded figures, so all three agree."""
    return round(value + 1e-9, digits)


def saved_for_later(outcomes: Outcomes, figures: dict[str, float], baseline: Baseline | None) -> dict[str, Any]:
    """Return the part of a page's data that `read_baseline` reads."""
    return {
        "format_version": FORMAT_VERSION,
        "taxonomy": outcomes.taxonomy.to_records(),
        "has_gold": outcomes.has_gold,
        "digest": outcomes.digest,
        "figures": figures,
        "values": label_values(outcomes),
        "former": baseline.former_spellings(outcomes.taxonomy) if baseline else {},
    }


def read_baseline(path: StrPath, rename: Renames = ()) -> Baseline:
    """Read a page that `write_report` wrote."""
    found = re.search(r'<script type="application/json" id="data">([^<]*)</script>', read_text(path))
    try:
        data = json.loads(found[1] if found else "")
        if data["format_version"] == FORMAT_VERSION:
            fields = {name: data[name] for name in ("has_gold", "digest", "figures", "values", "former")}
            taxonomy = Taxonomy.from_records(data["taxonomy"])
            return Baseline(Path(path).name, taxonomy, rename=rename, **fields)
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"{path} is not a report. Give a page that `hierzs report` wrote.") from None
    raise ValueError(f"{path} was written by another version of hf_hierzs. Write it again with this one.")


def compare(outcomes: Outcomes, baseline: Baseline) -> Comparison | None:
    """Follow each label back to the baseline. `moved` has those whose value changed, the most texts affected first."""
    if baseline.has_gold != outcomes.has_gold:
        warnings.warn(f"Not compared with {baseline.name}: only one of the two reports has gold labels.", stacklevel=3)
        return None
    if baseline.digest != outcomes.digest and outcomes.examples.skipped:
        warnings.warn(
            f"Not compared with {baseline.name}: it covers other texts, since rows were skipped here. To keep the rows "
            f"of a reworded label, {RENAME_ADVICE}. Otherwise write both reports from the same rows.",
            stacklevel=3,
        )
        return None
    if baseline.digest != outcomes.digest:
        warnings.warn(f"{baseline.name} covers other texts, which alone can change the figures.", stacklevel=3)
    old, new = baseline.taxonomy, outcomes.taxonomy
    pairing = baseline.pairing(new)
    _question_guesses(pairing, outcomes)
    source = pairing.source
    before = [None if i < 0 else baseline.values[i] for i in source]
    earlier = [None if i < 0 else old.labels[i] for i in source]
    edited = {i: was for i, was in enumerate(earlier) if was is None or _wording(was) != _wording(new.labels[i])}
    weights = outcomes.support if outcomes.has_gold else np.ones(len(new))
    pairs = zip(label_values(outcomes), before, strict=True)
    change = [0 if now is None or was is None else abs(rounded(now) - rounded(was)) for now, was in pairs]
    moved = sorted(np.flatnonzero(change).tolist(), key=lambda i: -change[i] * weights[i])
    same_texts = baseline.digest == outcomes.digest
    figures = dict(baseline.figures)
    if "none_recall" not in figures and not all(row.gold for row in outcomes.rows):
        figures.pop("example_f1", None)  # reports without that figure scored a right "no label" as 0, and not as 1
    return Comparison(baseline, same_texts, before, edited, moved, len(pairing.removed), pairing.guessed, figures)


def _question_guesses(pairing: Pairing, outcomes: Outcomes) -> None:
    """Ask about the labels that were paired by a guess, and stop if the texts speak against one."""
    old, new = pairing.old, pairing.new
    rivals = {i for i, was in enumerate(pairing.source) if was < 0}.union(pairing.guessed)
    chosen_for: dict[int, Counter[int]] = {i: Counter() for i in pairing.guessed}
    for row in outcomes.rows:
        for gold in row.gold.intersection(chosen_for):
            chosen_for[gold].update(i for i in row.chosen if i in rivals and new.parents[i] == new.parents[gold])
    for i, counts in chosen_for.items():
        favourite = max([i, *counts], key=counts.__getitem__)
        if favourite != i:
            raise ValueError(
                f"Did {old.names[pairing.source[i]]!r} become {new.names[i]!r} or {new.names[favourite]!r}? "
                f"The taxonomy suggests the first, and its texts the second. To say which, {RENAME_ADVICE}."
            )
    if pairing.guessed:
        pairs = some([f"{old.names[pairing.source[i]]} → {new.names[i]}" for i in pairing.guessed])
        warnings.warn(
            f"Several siblings changed at once. Are these the same labels: {pairs}? If not, {RENAME_ADVICE}.",
            stacklevel=4,
        )


def _wording(label: Label) -> tuple[object, ...]:
    return label.name, label.description, label.synonyms
