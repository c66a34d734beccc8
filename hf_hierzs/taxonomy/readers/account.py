"""The account of a read: what became of every row and every column."""

from collections import defaultdict
from dataclasses import dataclass

from ..messages import some, warn
from .entries import Entry
from .table import IGNORED, LabelTable

_EMPTY = "empty"
_NO_LABEL = "with no label"


@dataclass(frozen=True)
class Account:
    """How a taxonomy was read. `str(account)` says it in a few lines.

    Of the `rows` that are not blank (lines, records or terms), `used` gave a label. `left_out` has the line of each
    other row under its reason; line 0 stands for a source that has no lines. `columns` pairs each header or key
    with its role, which is "ignored" or "empty" for one that was not read.
    """

    layout: str
    rows: int
    used: int
    left_out: dict[str, list[int]]
    columns: list[tuple[str, str]]

    def __str__(self) -> str:
        text = [f"Read as {self.layout!r}: {self.used:,} of {self.rows:,} rows gave a label."]
        if self.left_out:
            text.append(f"Other rows: {'; '.join(_counted(*reason) for reason in self.left_out.items())}.")
        titles = defaultdict(list)
        for title, role in self.columns:
            titles[role].append(repr(title))
        ignored = titles.pop(IGNORED, []) + [f"{title} (empty)" for title in titles.pop(_EMPTY, [])]
        if titles:
            roles = (f"{some(named, 3, str)} as {role}" for role, named in titles.items())
            text.append(f"Columns read: {'; '.join(roles)}.")
        if ignored:
            text.append(f"Columns ignored: {some(ignored, 20, str)}.")
        return "\n".join(text)


def _counted(reason: str, lines: list[int]) -> str:
    places = [str(line) for line in dict.fromkeys(lines) if line]
    where = f" ({'line' if len(places) == 1 else 'lines'} {some(places, 3, str)})" if places else ""
    return f"{len(lines):,} {reason}{where}"


def account_for(table: LabelTable, entries: list[Entry], dropped: dict[str, str]) -> Account:
    """Trace each row to its `entries`, and warn of rows that the reader made nothing of."""
    lines = table.lines if table.content is None else [entry.line for entry in entries]
    reasons = [_NO_LABEL] * len(lines)
    seen = set()
    for entry in entries:
        if entry.row is None:
            continue
        reason = "retired" if entry.retired else dropped.get(entry.id, "repeated" if entry.id in seen else "")
        if not reason:
            seen.add(entry.id)
        if reasons[entry.row]:  # one new label is enough for a row that names several
            reasons[entry.row] = reason
    left_out = defaultdict(list, {reason: list(found) for reason, found in table.left_out.items()})
    rows = len(lines) + sum(map(len, left_out.values()))
    for line, reason in zip(lines, reasons, strict=True):
        if reason:
            left_out[reason].append(line)
    if empty := left_out.get(_NO_LABEL):
        warn(f"No label was found in {len(empty):,} of the rows, such as this. Name each, or remove it.", empty[0])
    roles = {c: c.role.replace("level", f"level {c.level}") or (IGNORED if c.values else _EMPTY) for c in table.all}
    columns = [(str(column), role) for column, role in roles.items() if column.number]
    return Account(table.layout, rows, reasons.count(""), dict(left_out), list(dict.fromkeys(columns)))
