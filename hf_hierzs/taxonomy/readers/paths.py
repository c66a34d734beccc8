"""Labels written as paths from the top: `A > B > C`."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..graph import SEPARATOR
from ..messages import refusal, some, warn
from ..words import loose, tidy, usual_spelling
from .columns import Column
from .entries import Entry, check_count, check_step

_SPACED = re.compile(r"(?<=\s)(?:[-=>]?>|[›»→])(?=\s|$)")
# Without spaces round it, the sign in "Age >65" or ">=" belongs to the name.
ARROW = re.compile(_SPACED.pattern + r"|(?<=.)(?:[-=>]?>|[›→])(?![\d=>])")


@dataclass(slots=True)
class PathRow:
    """The names from the top down to a label, and what is known of it. `ids` may give one id a step."""

    steps: tuple[str, ...]
    entry: Entry
    ids: tuple[str, ...] = ()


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


def _unify_spellings(rows: list[PathRow]) -> None:
    """Give one spelling to a parent that is typed again on every row, now and then in another case."""
    changed: list[str] = []
    for depth in range(max((len(row.steps) for row in rows), default=0) - 1):
        spellings: dict[tuple[tuple[str, ...], str], Counter[str]] = defaultdict(Counter)
        for steps, count in Counter(row.steps[: depth + 1] for row in rows if len(row.steps) > depth).items():
            spellings[steps[:-1], loose(steps[-1])][steps[-1]] = count
        inner = {row.steps[: depth + 1] for row in rows if len(row.steps) > depth + 1}
        ids = {row.steps for row in rows if len(row.steps) == depth + 1 and row.entry.id}
        usual = {
            (*above, name): usual_spelling(names)
            for (above, _), names in spellings.items()
            if len(names) > 1
            and any((*above, name) in inner for name in names)
            and sum((*above, name) in ids for name in names) < 2
            for name in names
        }
        changed += [steps[-1] for steps, name in usual.items() if steps[-1] != name]
        for row in rows if usual else ():
            if name := usual.get(row.steps[: depth + 1]):
                row.steps = (*row.steps[:depth], name, *row.steps[depth + 1 :])
    warn_respelled(changed)


def warn_respelled(names: Sequence[str]) -> None:
    if names:
        warn(f"Read as another spelling of the same parent: {some(names)}. Rename them if they are different labels.")


def from_paths(rows: list[PathRow], exact_names: bool = False) -> list[Entry]:
    """Return an entry for each row, and one for each ancestor that has no row. The default id is the path."""
    if not exact_names:
        _unify_spellings(rows)
    ids: dict[tuple[str, ...], str] = {}
    for row in rows:
        for depth, label_id in enumerate(row.ids, start=1):
            if label_id:
                ids.setdefault(row.steps[:depth], label_id)
        if row.entry.id:
            ids.setdefault(row.steps, row.entry.id)
    seen: dict[tuple[str, ...], str] = {}
    entries = []
    for row in rows:
        parents: list[str] = []
        # Rows mostly share their ancestors with an earlier one, so start from the deepest that is known.
        known = next((depth for depth in range(len(row.steps) - 1, 0, -1) if row.steps[:depth] in seen), 0)
        if known:
            parents = [seen[row.steps[:known]]]
        for depth in range(known + 1, len(row.steps) + 1):
            steps = row.steps[:depth]
            check_step(steps[-1], depth, row.entry.line)
            seen[steps] = ids.get(steps) or SEPARATOR.join(steps)
            if depth == len(row.steps):
                label_id = row.entry.id or (row.ids[-1] if row.ids else "") or seen[steps]
                entries.append(replace(row.entry, id=label_id, name=steps[-1], parents=parents))
            else:
                entries.append(Entry(seen[steps], steps[-1], parents, row.entry.line))
            parents = [seen[steps]]
        check_count(len(seen))
    return entries
