"""The layouts in which a row's place follows from its code, its depth, its path or its column."""

from ...graph import SEPARATOR
from ...messages import refusal
from ..codes import code_parents, link_codes
from ..columns import Detection
from ..entries import Entry, check_step
from ..paths import PathRow, from_paths, steps_of


def read_flat(detection: Detection) -> list[Entry]:
    entries = detection.table.entries()
    if not detection.table.with_role("id"):
        for entry in entries:
            entry.id = entry.name
    return entries


def read_codes(detection: Detection) -> list[Entry]:
    return link_codes(detection.table.entries(), code_parents(detection.table.texts("id")))


def read_outline(detection: Detection) -> list[Entry]:
    """Put each row under the nearest one above it that has a smaller depth. The default id is the path.

    Markdown headings have negative depths. Only they may come back out to a depth that no row above has.
    """
    entries = detection.table.entries()
    above: list[tuple[int, str, str]] = []  # the depth, id and path of each open label
    for entry, depth in zip(entries, map(int, detection.table.texts("depth")), strict=True):
        closed = depth
        while above and above[-1][0] >= depth:
            closed = above.pop()[0]
        if closed != depth >= 0:
            raise refusal(
                f"The indentation of {entry.name!r} matches no line above it. Line it up with its siblings.", entry.line
            )
        check_step(entry.name, len(above) + 1, entry.line)
        path = above[-1][2] + SEPARATOR + entry.name if above else entry.name
        entry.id = entry.id or path
        entry.parents = [above[-1][1]] if above else []
        above.append((depth, entry.id, path))
    return entries


def read_paths(detection: Detection) -> list[Entry]:
    """Read a column whose paths lead to the row's label or to its parent, by names or by ids."""
    table = detection.table
    column = next(column for column in table.all if column.role in ("path", "parent path", "path of ids"))
    rows = [PathRow(steps, entry) for steps, entry in zip(steps_of(column, table.lines), table.entries(), strict=True)]
    if column.role == "path of ids":
        ids = {row.steps: row.entry.id or cell for row, cell in zip(rows, column.cells, strict=True)}
        for row in rows:
            above = row.steps[:-1]
            row.entry.id = ids[row.steps]
            row.entry.parents = [ids.get(above, SEPARATOR.join(above))] if above else []
        return [row.entry for row in rows]
    for row in rows:
        if column.role == "parent path":
            row.steps += (row.entry.name,)
        if not row.steps:
            known = row.entry.id or row.entry.description
            raise refusal(f"The row of {known!r} has no path. Give it one.", row.entry.line)
    return from_paths(rows, detection.exact_names)


def read_columns(detection: Detection) -> list[Entry]:
    """Read one column for each top label, which stands in the first row above its children."""
    rows = []
    for column in detection.table.all:
        top = column.cells[0]
        for row, (cell, line) in enumerate(zip(column.cells, detection.table.lines, strict=True)):
            if cell and not top:
                raise refusal(f"The column of {cell!r} has no top label in its first row. Give it one.", line)
            if cell:
                rows.append(PathRow((top, cell) if row else (top,), Entry("", "", line=line, row=row)))
    return from_paths(rows)
