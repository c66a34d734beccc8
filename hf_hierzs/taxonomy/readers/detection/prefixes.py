"""Ids in front of paths or names: `12 - A > B`, `12: A > B`."""

import re

from ...graph import SEPARATOR
from ...messages import refusal
from ...words import is_code, mostly
from ..columns import Columns
from ..grid import Grid
from ..paths import ARROW, other_separator, steps_of

_PREFIXES = (
    re.compile(r"([^\s>]+) +[-–—] +(.+)"),
    re.compile(r"([^>]+?): +(.+)"),
    re.compile(r"([^\s:>]+):([^:].*)"),
    re.compile(r"([^\s,;|>]+) *[,;|] *(.+)"),
    re.compile(r"([^\s>]+) +([^\s>].*)"),
)


def path_table(grid: Grid, texts: list[str]) -> Columns:
    """Return the table of lines that hold `path`, `id - path` or `id: path`."""
    ids, texts = split_ids(texts)
    table = Columns.derived(grid, {"path": texts, "id": ids})
    table.all[0].separator = other_separator(texts)
    if any(ids) and not all(ids):
        paths = steps_of(table.all[0], table.lines)
        inner = {steps[:depth] for steps in paths for depth in range(len(steps))}
        for label_id, steps, line in zip(ids, paths, table.lines, strict=True):
            if not label_id and steps not in inner:
                raise refusal(
                    f"{SEPARATOR.join(steps)!r} has no id in front, though most lines do. "
                    "Give it one, or start the line with '# ' if it is not a label.",
                    line,
                )
    return table


def split_ids(texts: list[str]) -> tuple[list[str], list[str]]:
    """Take the ids off the front of `texts` if they have them; a text without one gets ""."""
    for kind, pattern in enumerate(_PREFIXES):
        if not mostly(map(pattern.fullmatch, texts[:200])):
            continue
        found = [pattern.fullmatch(text) for text in texts]
        ids = [match[1].strip() if match else "" for match in found]
        rests = [match[2] if match else text for match, text in zip(found, texts, strict=True)]
        # A prefix that is part of the top label's name ("Sci-Fi: Space > Aliens") goes with one first step.
        before, after = ({ARROW.split(text, maxsplit=1)[0].strip() for text in group} for group in (texts, rests))
        regrouped = len(after) < len(before)
        distinct = len(set(ids)) > len(texts) / 2
        if kind < 3 and distinct and mostly(map(is_code, ids)):
            return ids, rests
        slugs = all(label_id.islower() and " " not in label_id for label_id in ids) and len(set(ids)) == len(ids)
        has_paths = any(SEPARATOR in text for text in rests)
        if kind < 3 and has_paths and distinct and (slugs or (regrouped and all(found))):
            return ids, rests
        if has_paths and regrouped and all(map(is_code, ids)):
            return ids, rests
    return [""] * len(texts), texts
