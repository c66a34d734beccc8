"""`hierzs audit`: every row, most suspect first, as a sheet that `fit --train` reads back."""

import argparse
import sys
from itertools import repeat
from typing import Any, cast

from ..data.columns import is_audit
from ..data.examples import Examples
from ..files import Table, write_table
from ..files.cells import as_text, unescaped
from ..files.writing import Looks, check_xlsx_row, output_format
from ..tables import taxonomy_of
from ..taxonomy import SEPARATOR
from . import options
from .progress import counted

ADDED = ("label", "label_path", "suggested", "suggested_path", "doubt", "corrected")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="texts with labels: a file, a dataset folder or a Hub id")
    options.add_output_file(parser, "the sheet, such as audit.xlsx")
    options.add_file_arguments(parser)
    options.add_pipeline_arguments(parser)


def run(args: argparse.Namespace) -> None:
    is_workbook = output_format(args.output) == "xlsx"
    classifier = options.load_classifier(args, options.load_taxonomy(args, args.data))
    from ..analysis import audit

    taxonomy = taxonomy_of(classifier)
    examples = options.read_data(args, args.data, classifier)
    columns, rows = _source_rows(examples)
    for number, (place, row) in enumerate(rows.items() if is_workbook else (), 1):
        check_xlsx_row(number, row, f"{args.data}, {place}")

    verdicts = audit(classifier, examples)
    place_of = dict(zip(examples.positions, examples.places, strict=True))
    sheet = []
    for position, label, suggested, doubt in verdicts.dropna().itertuples(index=False):
        path = "; ".join(map(taxonomy.path, label if isinstance(label, list) else [label]))
        suggestion = {"suggested": suggested, "suggested_path": taxonomy.path(suggested), "doubt": round(doubt, 4)}
        sheet.append(rows.pop(place_of[position]) | {"label": as_text(label), "label_path": path} | suggestion)
    is_wide = [column in examples.text_columns or column.endswith("_path") for column in columns]
    looks = Looks({number: (50 if wide else 14, False) for number, wide in enumerate(is_wide, 1)}, repeat([]))
    write_table(args.output, columns, [*sheet, *rows.values()], writer="audit", looks=looks)
    print(
        f"Wrote {counted(len(sheet) + len(rows), 'row')} to {args.output}, most suspect first. In the first "
        f"{(verdicts['doubt'] > 0.5).sum():,}, another label scores higher. Under 'corrected', type the right label, "
        "or x to take the suggested one. Then give the sheet to `hierzs fit` as --train.",
        file=sys.stderr,
    )


def _source_rows(examples: Examples) -> tuple[list[str], dict[str, dict[str, Any]]]:
    """Return the sheet's columns, and every row of the source by its place. Its label columns become one."""
    table = cast(Table, examples.table)
    replaced = {*examples.label_columns, *(ADDED if is_audit(table) else ())}
    names = {column: column for column in table.columns if column not in replaced}
    for column in names.keys() & {*ADDED, *(() if is_audit(table) else ["row"])}:
        while names[column] in table.columns:
            names[column] = f"source_{names[column]}"
    labels = dict(zip(examples.places, map(as_text, examples.labels or ()), strict=True))
    labels |= {examples.places[index]: "" for index in examples.blank}
    rows = {}
    for number, (place, values, _) in enumerate(table.rows(), 1):
        row = {name: values.get(column) for column, name in names.items()}
        if table.format in ("csv", "tsv"):
            row = {name: cell and unescaped(cell) for name, cell in row.items()}
        as_written = SEPARATOR.join(filter(None, (as_text(values.get(column)) for column in examples.label_columns)))
        rows[place] = {"row": number, **row, "label": labels.get(place, as_written), "corrected": None}
    first = ["row", *(names[column] for column in examples.text_columns), *ADDED]
    return list(dict.fromkeys([*first, *names.values()])), rows
