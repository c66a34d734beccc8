"""What in a taxonomy hurts accuracy, and the counts that describe it."""

import re
from collections import defaultdict
from dataclasses import dataclass

from .graph import LabelGraph
from .messages import some
from .words import is_catch_all, is_code, loose

_JOINED = re.compile(r"(?:: ?| [-–—] |\.)[^\W\d_]{3}")


@dataclass(frozen=True)
class Finding:
    """One kind of trouble, with the ids of all the labels that have it."""

    kind: str
    message: str
    labels: tuple[str, ...]


def counts(taxonomy: LabelGraph) -> dict[str, int]:
    """Count the labels. `multi_parent` counts those with two parent labels or more; the root is not one."""
    return {
        "labels": len(taxonomy),
        "top_level": len(taxonomy.top),
        "depth": taxonomy.depth,
        "multi_parent": sum(len(parents) > 1 for parents in taxonomy.parents),
        "leaves": int(taxonomy.is_leaf.sum()),
        "described": sum(bool(label.description) for label in taxonomy.labels),
    }


def review(taxonomy: LabelGraph) -> list[Finding]:
    """Return the findings, the most harmful kind first."""
    checks = (codes_for_names, twins, catch_alls, repeated_names)
    return [finding for check in checks if (finding := check(taxonomy))]


def codes_for_names(taxonomy: LabelGraph) -> Finding | None:
    ids = [label.id for label in taxonomy.labels if is_code(label.name) and not (label.description or label.synonyms)]
    return _finding(
        "codes",
        ids,
        f"Names are codes for {len(ids):,} of {len(taxonomy):,} labels ({some([taxonomy[i].name for i in ids[:3]])}). "
        "A model matches texts to words: give these labels names or descriptions, or train on labelled texts.",
    )


def twins(taxonomy: LabelGraph) -> Finding | None:
    """Find siblings whose names differ at most in case, spacing, hyphens or a plural `s`."""
    groups = defaultdict(list)
    for i, name in enumerate(taxonomy.names):
        words = loose(name).replace("&", " and ").replace("-", " ").replace("_", " ").split()
        key = "".join(word.removesuffix("s") if len(word) > 3 else word for word in words)
        for parent in (*taxonomy.parents[i], *([None] if taxonomy.is_top[i] else [])):
            groups[parent, key].append(taxonomy.ids[i])
    ids = list(dict.fromkeys(label for group in groups.values() if len(group) > 1 for label in group))
    return _finding(
        "twins",
        ids,
        f"Twins among siblings have the same name, or nearly: {_listed(taxonomy, ids)}. "
        "They split the score between them: merge them, or name what sets them apart.",
    )


def catch_alls(taxonomy: LabelGraph) -> Finding | None:
    ids = [label.id for label in taxonomy.labels if is_catch_all(label.name) and not label.description]
    return _finding(
        "catch-alls",
        ids,
        f"Catch-all labels say nothing of their texts: {_listed(taxonomy, ids)}. "
        "Describe what belongs there, or remove them: a path may stop at the parent, and a text may get no label.",
    )


def repeated_names(taxonomy: LabelGraph) -> Finding | None:
    """Find names that several labels have in different branches. A child named like its parent is not one."""
    groups = defaultdict(list)
    for i, name in enumerate(taxonomy.names):
        if all(taxonomy.names[parent] != name for parent in taxonomy.parents[i]):
            groups[name].append(i)
    repeated = {
        name: members
        for name, members in groups.items()
        if len(members) > 1 and len({taxonomy.parents[i] for i in members}) > 1 and not is_catch_all(name)
    }
    return _finding(
        "repeated-names",
        [taxonomy.ids[i] for members in repeated.values() for i in members],
        f"Names repeat under different parents ({some(list(repeated), 3)}), as they do in a DAG written out as paths. "
        "Each copy is a label of its own; if they mean one label, give it one id and several parents.",
    )


def texts_for_names(taxonomy: LabelGraph) -> Finding | None:
    """Find leaves that read like texts to classify, if most do: long ones, whole sentences, or in the first person."""
    leaves = [label for label, is_leaf in zip(taxonomy.labels, taxonomy.is_leaf, strict=True) if is_leaf]
    texts = [label for label in leaves if _is_text(label.name)]
    if len(texts) <= max(1, len(leaves) / 2):
        return None
    return _finding(
        "texts",
        [label.id for label in texts],
        f"Most labels look like texts to classify, such as {texts[0].name[:80]!r}. "
        "A taxonomy lists the categories; check that this is the right file.",
    )


def _is_text(name: str) -> bool:
    words = name.casefold().split()
    is_personal = not {"i", "my", "me", "we", "our", "you", "your"}.isdisjoint(words)
    return len(words) > 10 or (len(words) > 3 and (is_personal or name.endswith((".", "?", "!")))) or "。" in name


def joined_names(taxonomy: LabelGraph) -> Finding | None:
    """Find the names of a flat list that look like paths with an unknown separator, if most do."""
    ids = [label.id for label in taxonomy.labels if _JOINED.search(label.name)] if taxonomy.depth == 1 else []
    if len(ids) <= max(1, len(taxonomy) / 2):
        return None
    name = taxonomy[ids[0]].name[:80]
    return _finding(
        "joined", ids, f"Read as a flat list, with names such as {name!r}. If these are paths, write each as 'A > B'."
    )


def _finding(kind: str, ids: list[str], message: str) -> Finding | None:
    return Finding(kind, message, tuple(ids)) if ids else None


def _listed(taxonomy: LabelGraph, ids: list[str]) -> str:
    return some([taxonomy.path(label) for label in ids[:4]] + ids[4:], 4)
