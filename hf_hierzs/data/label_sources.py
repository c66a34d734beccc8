"""Where a table's labels come from: plain columns, columns of 0 and 1, an audit sheet or a corrected output."""

from dataclasses import replace

from ..files import Table
from ..files.cells import as_text
from ..files.rows import TableRow
from ..taxonomy import Taxonomy
from .columns import MODEL_LABELED, Names, find_flag_columns, find_label_columns, is_audit
from .corrections import is_output, read_outcomes
from .correspondence import Pairs
from .gold import FLAGS

_MARKED = "marked labels"


def with_labels(
    table: Table,
    texts: list[str],
    taxonomy: Taxonomy | None,
    given: Names,
    required: bool,
    split: str | None,
    rename: Pairs,
) -> tuple[Table, list[str], list[str]]:
    """Return `table` with its labels in plain columns, those columns, and the source's columns that gave them."""
    has_outcomes = taxonomy is not None and is_output(table)
    flags = {} if taxonomy is None else find_flag_columns(table, texts, taxonomy, given)
    found = list(flags) or find_label_columns(table, texts, taxonomy, given, required and not has_outcomes)
    table, columns = (_with_marked_labels(table, flags), [_MARKED]) if flags else (table, found)
    if is_audit(table):
        table = _with_audited_labels(table)
    # A test is scored against its gold labels, whatever was done to the predictions beside them.
    if taxonomy is None or not has_outcomes or (found and split == "test"):
        return table, columns, found
    rows = []
    for outcome in read_outcomes(table, taxonomy, rename):
        row = outcome.row
        if outcome.is_corrected:
            cells = dict.fromkeys(columns) | {(columns or [_MARKED])[-1]: outcome.labels, MODEL_LABELED: None}
            rows.append(row._replace(values=row.values | cells))
        elif found:
            rows.append(row)
    if not rows and required:
        raise ValueError(
            f"No row of {table.name} was corrected. Change predicted_id or predicted_path where the model is wrong, "
            "or name a column of gold labels with --label-column."
        )
    if not rows or (split == "test" and not required):
        return table, [], []
    return replace(table, rows=lambda: iter(rows)), columns or [_MARKED], found


def _with_audited_labels(table: Table) -> Table:
    """Return an audit sheet with what is in `corrected` as the label. A tick there accepts the suggestion."""

    def audited(row: TableRow) -> TableRow:
        correction = row.values.get("corrected")
        mark = as_text(correction).strip().lower()
        if not mark or mark in ("no", "false"):
            return row
        is_tick = mark in ("x", "yes", "true", "✓")
        return row._replace(values=row.values | {"label": row.values.get("suggested") if is_tick else correction})

    return replace(table, rows=lambda: map(audited, table.rows()))


def _with_marked_labels(table: Table, flags: dict[str, str]) -> Table:
    """Return `table` with a list of the labels that each row marks. `flags` maps each column to its label."""

    def marked(row: TableRow) -> TableRow:
        cells = {column: as_text(row.values.get(column)).strip().lower() for column in flags}
        if odd := [column for column, cell in cells.items() if cell and cell not in FLAGS]:
            return row._replace(problem=row.problem or f"{odd[0]!r} is {cells[odd[0]][:40]!r}, but must be 0 or 1")
        labels = [flags[column] for column, cell in cells.items() if FLAGS.get(cell)]
        return row._replace(values=row.values | {_MARKED: labels if any(cells.values()) else None})

    return replace(table, rows=lambda: map(marked, table.rows()))
