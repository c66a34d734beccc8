"""Labels written as paths from the top: `A > B > C`, with or without an id in front."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..graph import SEPARATOR
from ..messages import refusal, some, warn
from ..words import is_code, loose, mostly, tidy, usual_spelling
from .entries import Entry, check_count, check_step

_SPACED = re.compile(r"(?<=\s)(?:[-=>]?>|[›»→])(?=\s|$)")
# Without spaces round it, the sign in "Age >65" or ">=" belongs to the name.
ARROW = re.compile(_SPACED.pattern + r"|(?<=.)(?:[-=>]?>|[›→])(?![\d=>])")
_PREFIXES = (
    re.compile(r"([^\s>]+) +[-–—] +(.+)"),
    re.compile(r"([^>]+?): +(.+)"),
    re.compile(r"([^\s:>]+):([^:].*)"),
    re.compile(r"([^\s,;|>]+) *[,;|] *(.+)"),
    re.compile(r"([^\s>]+) +([^\s>].*)"),
)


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


def path_rows(lines: Sequence[tuple[int, str]]) -> list[PathRow]:
    """Read lines of `path`, `id - path` or `id: path`."""
    ids, texts = split_ids([text for _, text in lines])
    separator = other_separator(texts)
    rows = [
        PathRow(split_path(text, line, separator), Entry(label_id, "", line=line))
        for (line, _), label_id, text in zip(lines, ids, texts, strict=True)
    ]
    if any(ids) and not all(ids):
        inner = {row.steps[:depth] for row in rows for depth in range(len(row.steps))}
        for row in rows:
            if not row.entry.id and row.steps not in inner:
                raise refusal(
                    f"{SEPARATOR.join(row.steps)!r} has no id in front, though most lines do. "
                    "Give it one, or start the line with '# ' if it is not a label.",
                    row.entry.line,
                )
    return rows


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


def unify_spellings(rows: list[PathRow]) -> None:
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


def from_paths(rows: Sequence[PathRow]) -> list[Entry]:
    """Return an entry for each row, and one for each ancestor that has no row. The default id is the path."""
    ids: dict[tuple[str, ...], str] = {}
    for row in rows:
        for depth, label_id in enumerate(row.ids, start=1):
            if label_id:
                ids.setdefault(row.steps[:depth], label_id)
        if row.entry.id:
            ids.setdefault(row.steps, row.entry.id)
    listed = {row.steps for row in rows}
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
                # Where the ancestor's own row comes later, that row decides whether it is retired.
                entries.append(Entry(seen[steps], steps[-1], parents, row.entry.line, retired=steps in listed))
            parents = [seen[steps]]
        check_count(len(seen))
    return entries
