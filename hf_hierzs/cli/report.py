"""`hierzs report`: write an error analysis as one web page."""

import argparse
import sys
from pathlib import Path

from ..data.correspondence import read_correspondence
from . import options, runs
from .progress import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    runs.add_arguments(parser, data="texts, with or without gold labels")
    options.add_output_file(parser, "the page to write, such as report.html")
    parser.add_argument("--baseline", metavar="FILE.html", help="an earlier report: show what has changed since")
    parser.add_argument("--ignore-labels", action="store_true", help="take no column of DATA for gold labels")


def run(args: argparse.Namespace) -> None:
    if Path(args.output).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The report is a web page, so --output must end in .html, unlike {args.output}.")
    if args.ignore_labels and args.label_column:
        raise ValueError("--ignore-labels and --label-column contradict each other. Leave one of them out.")
    from ..report import Outcomes, read_baseline, write_report
    from ..report.baseline import RENAME_ADVICE

    baseline = None
    if args.baseline is not None:
        baseline = read_baseline(args.baseline, read_correspondence(args.rename or ()))
        if args.predictions is not None:
            args.rename = None  # there is no model for it to act on as well
    spelling = baseline.with_former_spellings if baseline else None
    try:
        found = runs.load_run(args, False if args.ignore_labels else None, spelling, with_scores=True)
    except ValueError as error:
        # The usual advice for an unknown gold label is to skip its rows, which would compare different texts.
        cause, usual_advice, _ = str(error).partition(" To leave out such rows")
        if baseline and usual_advice:
            raise ValueError(f"{cause} If it was reworded since {baseline.name}, {RENAME_ADVICE}.") from None
        raise
    if found is None:
        return
    outcomes = Outcomes(found.taxonomy, found.examples, *found.predictions)
    # Names and not paths, since a report gets passed around.
    source = Path(args.predictions or args.model or "the default model").name
    title = Path(args.data).name or args.data
    write_report(
        args.output,
        outcomes,
        title=title,
        source=source,
        unseen=found.unseen,
        baseline=baseline,
        misses_target=found.misses_target,
    )
    gold = "with" if outcomes.has_gold else "without"
    print(f"Wrote {args.output}: {counted(len(found.examples), 'text')}, {gold} gold labels.", file=sys.stderr)
