"""`hierzs shares`: each label's share of a file, as a table or a chart."""

import argparse
import sys
from importlib.resources import files
from pathlib import Path
from typing import Any

from ..files import write_table
from ..files.outputs import writing
from ..files.writing import output_format
from ..settings import check_depth
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("texts", metavar="TEXTS", help="a table of texts, or a file with one a line")
    parser.add_argument("--checked", metavar="FILE", help="a random sample of the texts, with the right labels")
    options.add_output_file(parser, "a table, or a chart if it ends in .html", required=False)
    options.add_file_arguments(parser)
    options.add_pipeline_arguments(parser)


def run(args: argparse.Namespace) -> None:
    is_chart = Path(args.output or "").suffix.lower() in (".html", ".htm")
    if args.output and not is_chart:
        output_format(args.output)
    # This is the level of the shares. Given to the model, it would be said to void a target precision.
    depth, args.depth = args.depth or 1, None
    taxonomy = options.load_taxonomy(args, args.texts)
    if taxonomy is not None:
        check_depth(depth, taxonomy)
    classifier = options.load_classifier(args, taxonomy)
    checked = args.checked and options.read_data(args, args.checked, classifier)
    # Only the sample need have the label column.
    texts = options.read_data(args, args.texts, classifier, labeled=False, label_column=None).texts
    from ..analysis import shares

    table = shares(classifier, texts, checked, depth).sort_values("share", ascending=False, kind="stable")
    if checked:
        note = f"The model's scores, corrected by the checked rows of {Path(args.checked).name}, with 95% intervals."
    else:
        note = "These are plain counts of the model's answers. Its mistakes bias them: correct that with --checked."
        table = table.drop(columns=["low", "high"])
    rows = table.round(6).to_dict("records")
    if is_chart:
        _write_chart(args.output, rows=rows, source=Path(args.texts).name, note=note, has_intervals=bool(checked))
    elif args.output:
        write_table(args.output, list(table.columns), rows, writer="shares")
    else:
        print(table.to_string(index=False, float_format="{:.1%}".format))
    print(f"Wrote {args.output}. {note}" if args.output else note, file=sys.stderr)


def _write_chart(path: str, **values: Any) -> None:
    import jinja2

    template = (files("hf_hierzs.analysis") / "shares.jinja").read_text(encoding="utf-8")
    with writing(path, "shares") as temporary:
        temporary.write_text(jinja2.Template(template, autoescape=True).render(values), encoding="utf-8")
