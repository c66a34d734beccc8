"""What the user says that each column is: `columns={"id": "CODE"}`, or `--columns id=CODE,name=TEXT`."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from ....files.names import listed, matching_column
from ...messages import refusal
from ..table import IGNORED, Column, LabelTable
from ..vocabulary import read_header

_DETAILS = ("description", "synonyms", "examples", "exclusions", "retired")
_ROLES = ("id", "name", "parent", "children", "depth", "path", *_DETAILS)
_LEVEL = re.compile(r"level[1-9]\d?(_id)?")


def parse_columns(columns: Mapping[str, Any] | str | None) -> dict[str, str]:
    """Return the header, or the number from 1, for each role. An empty one says that no column has the role."""
    if isinstance(columns, str):
        pairs = [part.partition("=") for part in re.split(r",(?=\s*\w+\s*=)", columns)]
        if not all(sign for _, sign, _ in pairs) or len({role for role, *_ in pairs}) < len(pairs):
            raise ValueError(f"--columns names each role once, as in id=CODE,name=TEXT,parent=UP; got {columns!r}.")
        columns = {role: name for role, _, name in pairs}
    if not isinstance(columns, Mapping | None):
        raise TypeError(f'columns must be a dict such as {{"id": "CODE", "name": "TEXT"}}, not {columns!r}.')
    stated = {str(role).strip().lower(): str(name or "").strip() for role, name in (columns or {}).items()}
    if unknown := [role for role in stated if role not in _ROLES and not _LEVEL.fullmatch(role)]:
        roles = ", ".join((*_ROLES, "level1", "level1_id", "level2"))
        raise ValueError(f"A column cannot be {unknown[0]!r}. Choose from: {roles} and so on.")
    return stated


def apply_stated(table: LabelTable, stated: Mapping[str, str]) -> None:
    """Read each stated column as if its role were its header. Two that place a label leave nothing to detection."""
    chosen = {role: _find(table, name) for role, name in stated.items() if name}
    if len(set(chosen.values())) < len(chosen):
        raise refusal("--columns gives one column two roles. Give it one.")
    is_whole = len(chosen.keys() - set(_DETAILS)) > 1
    for column in table.all:
        kind = "retired" if column.kind == "status" else column.kind
        if column not in chosen.values() and (kind in stated or (is_whole and kind not in _DETAILS)):
            column.role = IGNORED
    for role, column in chosen.items():
        # "ID" may only count the rows, and "Active" marks the labels that are not retired.
        if not (role == "id" and column.header.is_plain_id) and (role, column.kind) != ("retired", "status"):
            column.header = read_header("code" if role == "id" else role)
        column.kind, column.is_stated = column.header.kind, True
        if role == "depth" and any(map(str.isalpha, "".join(column.values))):
            ranks = list(dict.fromkeys(column.cells))  # such as "Section" and "Division", in the order they come
            column.rewrite([str(ranks.index(cell)) for cell in column.cells])
        elif role == "depth" and "" in column.cells and any(map(str.isdecimal, column.values)):
            raise refusal(f"The row has no depth in {column.title!r}.", table.lines[column.cells.index("")])


def _find(table: LabelTable, name: str) -> Column:
    known = {str(column.number): column for column in table.all} | {c.title: c for c in reversed(table.all) if c.title}
    if key := matching_column(name, known):
        return known[key]
    raise refusal(f"There is no column {name!r}. The columns are {listed(list(map(str, table.all)))}.")


def as_flag(titles: list[str], roles: Mapping[str, Column]) -> str:
    """Return the `--columns` that gives some of the columns under `titles` these `roles`, ready for a shell."""
    clear = [title for title in titles if titles.count(title) == 1 and re.fullmatch(r"[^=,]*[^\d=,][^=,]*", title)]
    pairs = (f"{role}={column.title if column.title in clear else column.number}" for role, column in roles.items())
    return "--columns " + shlex.quote(",".join(pairs))
