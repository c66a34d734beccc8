"""An earlier report, read back from the data inside its page, and what has changed since."""

import json
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..files import read_text
from ..files.atomic import StrPath
from ..taxonomy import Label, Taxonomy
from ..taxonomy.rewording import Reworded, before_rewording, spellings
from .outcomes import Outcomes

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Baseline:
    """`values` has each label's F1 or, without gold labels, its number of texts.

    `former` has, by id, the spellings that labels had in the baselines before this one.
    """

    name: str
    taxonomy: Taxonomy
    has_gold: bool
    digest: str
    figures: dict[str, float]
    values: list[float | None]
    former: dict[str, list[str]]

    def former_spellings(self, taxonomy: Taxonomy) -> dict[str, list[str]]:
        """Return, by id, how labels of `taxonomy` were spelled in this report or those before it, and no longer are."""
        found = {}
        for i, was in enumerate(before_rewording(self.taxonomy, taxonomy)):
            if was >= 0:
                earlier = spellings(self.taxonomy, was).union(self.former.get(self.taxonomy.ids[was], ()))
                found[taxonomy.ids[i]] = sorted(earlier - spellings(taxonomy, i))
        return {label: texts for label, texts in found.items() if texts}

    def with_former_spellings(self, taxonomy: Taxonomy) -> Taxonomy:
        """Return a taxonomy for reading gold labels, which keep their wording when the taxonomy's changes."""
        return Reworded(taxonomy, self.former_spellings(taxonomy))


@dataclass(frozen=True)
class Comparison:
    """By label index: the earlier `values`, and the earlier wording of the `edited` labels (None for a new one)."""

    baseline: Baseline
    same_texts: bool
    values: list[float | None]
    edited: dict[int, Label | None]
    moved: list[int]
    removed: int


def label_values(outcomes: Outcomes) -> list[float | None]:
    """Return what two reports compare for each label."""
    if not outcomes.has_gold:
        return outcomes.chosen.tolist()
    return [None if np.isnan(f1) else round(f1, 4) for f1 in outcomes.f1.tolist()]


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


def read_baseline(path: StrPath) -> Baseline:
    """Read a page that `write_report` wrote."""
    found = re.search(r'<script type="application/json" id="data">([^<]*)</script>', read_text(path))
    try:
        data = json.loads(found[1] if found else "")
        if data["format_version"] == FORMAT_VERSION:
            fields = {name: data[name] for name in ("has_gold", "digest", "figures", "values", "former")}
            return Baseline(Path(path).name, Taxonomy.from_records(data["taxonomy"]), **fields)
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"{path} is not a report. Give a page that `hierzs report` wrote.") from None
    raise ValueError(f"{path} was written by another version of hf_hierzs. Write it again with this one.")


def compare(outcomes: Outcomes, baseline: Baseline) -> Comparison | None:
    """Follow each label back to the baseline. `moved` has those whose value changed, the most texts affected first."""
    if baseline.has_gold != outcomes.has_gold:
        warnings.warn(f"Not compared with {baseline.name}: only one of the two reports has gold labels.", stacklevel=3)
        return None
    if baseline.digest != outcomes.digest:
        warnings.warn(f"{baseline.name} covers other texts, which alone can change the figures.", stacklevel=3)
    old, new = baseline.taxonomy, outcomes.taxonomy
    source = before_rewording(old, new)
    before = [None if i < 0 else baseline.values[i] for i in source]
    earlier = [None if i < 0 else old.labels[i] for i in source]
    edited = {i: was for i, was in enumerate(earlier) if was is None or _wording(was) != _wording(new.labels[i])}
    weights = outcomes.support if outcomes.has_gold else np.ones(len(new))
    change = np.abs(np.array(label_values(outcomes), dtype=float) - np.array(before, dtype=float))
    moved = sorted(np.flatnonzero(change > 0).tolist(), key=lambda i: -change[i] * weights[i])
    removed = len(old) - sum(i >= 0 for i in source)
    return Comparison(baseline, baseline.digest == outcomes.digest, before, edited, moved, removed)


def _wording(label: Label) -> tuple[object, ...]:
    return label.name, label.description, label.synonyms
