"""Labels written as paths from the top: `A > B > C`."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ..graph import SEPARATOR
from ..messages import refusal, some, warn
from ..words import is_code, loose, mostly, tidy, usual_spelling
from .entries import Entry, check_count, check_step
from .table import Column, LabelTable

_SPACED = re.compile(r"(?<=\s)(?:[-=>]?>|[›»→])(?=\s|$)")
# Without spaces round it, the sign in "Age >65" or ">=" belongs to the name.
ARROW = re.compile(_SPACED.pattern + r"|(?<=.)(?:[-=>]?>|[›→])(?![\d=>])")

# An id in front: `12 - A > B`, `12: A > B`.
_PREFIXES = (
    re.compile(r"([^\s>]+) +[-–—] +(.+)"),
    re.compile(r"([^>]+?): +(.+)"),
    re.compile(r"([^\s:>]+):([^:].*)"),
    re.compile(r"([^\s,;|>]+) *[,;|] *(.+)"),
    re.compile(r"([^\s>]+) +([^\s>].*)"),
)


def split_path(text: str, line: int = 0, separator: str = "") -> tuple[str, ...]:
    """Split at `separator`, or by default at arrows."""
    if separator:
        steps = text.removeprefix(separator).split(separator)
    else:
        steps = (_SPACED if "<" in text else ARROW).split(text)
    names = [tidy(step) for step in steps]
    if len(names) > 1 and not names[-1]:
        names.pop()
    if not all(names):
        raise refusal(f"The path {text[:200]!r} has an empty step. Name that level, or remove it.", line)
    check_step(names[-1], len(names), line)
    return tuple(names)


def other_separator(texts: Sequence[str]) -> str:
    """Return "/", "::" or the like if the texts share beginnings when split at it, so `HIV/AIDS` stays whole."""
    if any(SEPARATOR in text for text in texts):
        return ""
    texts = list(dict.fromkeys(texts))
    for separator in (" / ", "::", "/", "\\", "|"):
        split = [text for text in texts if separator in text]
        if len(split) < max(2, len(texts) / 2):
            continue
        firsts = Counter(text.removeprefix(separator).split(separator)[0].strip() for text in texts)
        if len(firsts) < len(texts) and sum(count for count in firsts.values() if count > 1) > len(texts) / 2:
            return separator
    return ""


def steps_of(column: Column, lines: Sequence[int]) -> list[tuple[str, ...]]:
    """Return the steps of each path in `column`, and none for a blank cell."""
    return [
        typed if isinstance(typed, tuple) else split_path(cell, line, column.separator) if cell else ()
        for typed, cell, line in zip(column.typed, column.cells, lines, strict=True)
    ]


def _unify_spellings(rows: list[Entry]) -> None:
    """Give one spelling to a parent that is typed again on every row, now and then in another case."""
    changed: list[str] = []
    for depth in range(max((len(row.path) for row in rows), default=0) - 1):
        alike = defaultdict(list)
        for row in (row for row in rows if len(row.path) > depth):
            alike[row.path[:depth], loose(row.path[depth])].append(row)
        for group in alike.values():
            spellings = Counter(row.path[depth] for row in group)
            ends = [row for row in group if len(row.path) == depth + 1]
            # Leaves stay apart, and so do spellings that have ids of their own.
            if len(spellings) > 1 and len(ends) < len(group) and len({row.path for row in ends if row.id}) < 2:
                usual = usual_spelling(spellings)
                changed += [name for name in spellings if name != usual]
                for row in group:
                    row.path = (*row.path[:depth], usual, *row.path[depth + 1 :])
    warn_respelled(changed)


def warn_respelled(names: Sequence[str]) -> None:
    if names:
        warn(f"Read as another spelling of the same parent: {some(names)}. Rename them if they are different labels.")


def from_paths(rows: list[Entry], exact_names: bool = False) -> list[Entry]:
    """Link `rows` by their paths, with a new entry for each ancestor that has no row. The default id is the path."""
    if not exact_names:
        _unify_spellings(rows)
    ids: dict[tuple[str, ...], str] = {}
    for row in rows:
        for depth, label_id in [*enumerate(row.path_ids, start=1), (len(row.path), row.id)]:
            if label_id:
                ids.setdefault(row.path[:depth], label_id)
    seen: dict[tuple[str, ...], str] = {}
    entries = []
    for row in rows:
        # Rows mostly share their ancestors with an earlier one, so start from the deepest that is known.
        known = next((depth for depth in range(len(row.path) - 1, 0, -1) if row.path[:depth] in seen), 0)
        parents = [seen[row.path[:known]]] if known else []
        for depth in range(known + 1, len(row.path) + 1):
            steps = row.path[:depth]
            check_step(steps[-1], depth, row.line)
            seen[steps] = ids.get(steps) or SEPARATOR.join(steps)
            if depth == len(row.path):
                label_id = row.id or (row.path_ids[-1] if row.path_ids else "") or seen[steps]
                entries.append(replace(row, id=label_id, name=steps[-1], parents=parents))
            else:
                entries.append(Entry(seen[steps], steps[-1], parents, row.line))
            parents = [seen[steps]]
        check_count(len(seen))
    return entries


def path_table(table: LabelTable, texts: list[str]) -> LabelTable:
    """Read the rows of `table` as `texts` that hold `path`, `id - path` or `id: path`."""
    ids, texts = split_ids(texts)
    table.read_as("paths", path=texts, id=ids)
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
