"""Putting the analysis on a page. The templates draw the fixed parts, and `tree.js` draws the labels from `data`."""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterable
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from ..files.atomic import StrPath
from ..files.outputs import writing
from . import confidence, mistakes, summary
from .baseline import Baseline, Comparison, compare, rounded, saved_for_later
from .mistakes import Confusion
from .outcomes import Outcome, Outcomes

# These bound the page's size, however many texts there are.
TEXT_LENGTH = 320
LISTED_ROWS = 30
PAIRS_PER_LEVEL = 10
MIX_UPS_PER_LABEL = 4
CURVE_POINTS = 200


def write_report(
    path: StrPath,
    outcomes: Outcomes,
    *,
    title: str,
    source: str,
    unseen: list[str] | None = None,
    baseline: Baseline | None = None,
    misses_target: bool = False,
) -> None:
    """Write one HTML file that loads nothing else. `title` names the texts, and `source` what labelled them.

    `misses_target` says that the model labels nothing unattended, and that `outcomes` are its best answers.
    """
    figures = summary.figures(outcomes, unseen)
    comparison = None if baseline is None else compare(outcomes, baseline)
    pairs = mistakes.confusions(outcomes)
    script, style = ((files(__package__) / name).read_text(encoding="utf-8") for name in ("tree.js", "page.css"))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False, "allow_nan": False}
    environment.filters |= {"excerpt": _excerpt, "rounded": rounded, "count": "{:,}".format, "percent": "{:.0%}".format}
    environment.globals |= {
        "outcomes": outcomes,
        "taxonomy": outcomes.taxonomy,
        "confidence": confidence,
        "thinned": _thinned,
    }
    page = environment.get_template("page.jinja").render(
        title=title,
        source=source,
        misses_target=misses_target,
        figures=figures,
        groups=summary.groups(outcomes, unseen),
        comparison=comparison,
        pairs=_commonest_by_level(pairs, outcomes),
        least_certain=mistakes.least_certain(outcomes, LISTED_ROWS),
        surest_mistakes=mistakes.surest_mistakes(outcomes, LISTED_ROWS),
        unlabelled=[row for row in outcomes.rows if not row.chosen],
        destinations=Counter(row.path[-1] for row in outcomes.rows if row.path).most_common(15),
        unused=_unused_branches(outcomes),
        listed_rows=LISTED_ROWS,
        data=saved_for_later(outcomes, figures, baseline) | _tree_data(outcomes, pairs, unseen, comparison),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with writing(path, "report") as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")


def _tree_data(
    outcomes: Outcomes, pairs: list[Confusion], unseen: list[str] | None, comparison: Comparison | None
) -> dict[str, Any]:
    """Return what `tree.js` needs. Lists are by label index, and each text is stored once, under its row number."""
    taxonomy = outcomes.taxonomy
    examples = mistakes.label_examples(outcomes, most=5 if len(taxonomy) <= 1000 else 2)
    shown = {row.number: row for kinds in examples.values() for rows in kinds.values() for row in rows}
    return {
        "has_scores": outcomes.has_scores,
        "children": taxonomy.children,
        "top": taxonomy.top.tolist(),
        "chains": [taxonomy.chain(i) for i in range(len(taxonomy))],
        "unseen": [taxonomy.index[label] for label in unseen or ()],
        "support": outcomes.support.tolist(),
        "chosen": outcomes.chosen.tolist(),
        "right": outcomes.right.tolist(),
        "mean_score": [None if np.isnan(score) else round(score, 3) for score in outcomes.mean_score.tolist()],
        "before": comparison and comparison.values,
        "lost_to": _mix_ups((pair.gold, pair.chosen, len(pair.rows)) for pair in pairs),
        "taken_from": _mix_ups((pair.chosen, pair.gold, len(pair.rows)) for pair in pairs),
        "examples": {
            label: {kind: [row.number for row in rows] for kind, rows in kinds.items()}
            for label, kinds in examples.items()
        },
        "rows": {number: _row_data(row, outcomes) for number, row in shown.items()},
    }


def _row_data(row: Outcome, outcomes: Outcomes) -> dict[str, Any]:
    return {
        "text": _excerpt(row.text),
        "gold": outcomes.ends(sorted(row.gold)),
        "chosen": [(label, round(row.chosen[label], 2)) for label in outcomes.ends(row.chosen)],
    }


def _mix_ups(counts: Iterable[tuple[int, int, int]]) -> dict[int, list[tuple[int, int]]]:
    found: dict[int, list[tuple[int, int]]] = {}
    for label, other, count in counts:
        if len(found.setdefault(label, [])) < MIX_UPS_PER_LABEL:
            found[label].append((other, count))
    return found


def _commonest_by_level(pairs: list[Confusion], outcomes: Outcomes) -> list[tuple[int, list[Confusion]]]:
    """Keep the levels apart, or the top level's larger counts would hide every other pair."""
    levels: dict[int, list[Confusion]] = {}
    for pair in pairs:
        levels.setdefault(int(outcomes.taxonomy.levels[pair.gold]), []).append(pair)
    return [(level, levels[level][:PAIRS_PER_LEVEL]) for level in sorted(levels)]


def _unused_branches(outcomes: Outcomes) -> list[tuple[int, int]]:
    """Return each highest label that was never chosen, with the number of such labels below it; the largest first."""
    taxonomy, unused = outcomes.taxonomy, outcomes.chosen == 0
    below = unused.astype(np.float32) @ taxonomy.ancestry - 1
    heads = [i for i in np.flatnonzero(unused).tolist() if not unused[list(taxonomy.parents[i])].any()]
    return sorted(((i, int(below[i])) for i in heads), key=lambda item: (-outcomes.support[item[0]], -item[1]))


def _thinned(curve: confidence.Curve) -> list[tuple[float, float]]:
    kept = np.unique(np.linspace(0, len(curve.cuts) - 1, CURVE_POINTS).round().astype(int))
    return list(zip(curve.coverage[kept].tolist(), curve.precision[kept].tolist(), strict=True))


def _excerpt(text: str) -> str:
    words = " ".join(text[: 10 * TEXT_LENGTH].split()) or "(blank)"
    return words if len(words) <= TEXT_LENGTH else f"{words[: TEXT_LENGTH - 1]}…"
