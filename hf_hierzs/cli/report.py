"""`hierzs report`: write an error analysis as one web page."""

import argparse
import sys
from contextlib import nullcontext
from pathlib import Path

from ..batch.predictions import read_scores
from ..files.atomic import check_writable
from . import options, runs
from .progress import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    runs.add_arguments(parser, data="texts, with or without gold labels")
    parser.add_argument("--output", "-o", metavar="FILE.html", required=True, help="the page to write")
    parser.add_argument("--baseline", metavar="FILE.html", help="an earlier report: show what has changed since")
    parser.add_argument("--ignore-labels", action="store_true", help="take no column of DATA for gold labels")


def run(args: argparse.Namespace) -> None:
    if Path(args.output).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The report is a web page, so --output must end in .html, unlike {args.output}.")
    if args.ignore_labels and args.label_column:
        raise ValueError("--ignore-labels and --label-column contradict each other. Leave one of them out.")
    check_writable(args.output)
    from ..report import Outcomes, read_baseline, write_report

    baseline = None if args.baseline is None else read_baseline(args.baseline, _take_rename(args))
    spelling = baseline.with_former_spellings if baseline else None
    with baseline.advising() if baseline else nullcontext():
        found = runs.load_run(args, False if args.ignore_labels else None, spelling)
    if found is None:
        return
    scores = found.scores or read_scores(args.predictions, found.examples, found.predictions)
    outcomes = Outcomes(found.taxonomy, found.examples, found.predictions, scores, found.suggestions)
    # Names and not paths, since a report gets passed around.
    source = Path(args.predictions or args.model or "the default model").name
    title = Path(args.data).name or args.data
    write_report(args.output, outcomes, title=title, source=source, unseen=found.unseen, baseline=baseline)
    gold = "with" if outcomes.has_gold else "without"
    print(f"Wrote {args.output}: {counted(len(found.examples), 'text')}, {gold} gold labels.", file=sys.stderr)


def _take_rename(args: argparse.Namespace) -> dict[str, str]:
    rename = options.pipeline_options(args).get("rename", {})
    if args.predictions is not None:
        args.rename = None  # there is no model for it to act on as well
    return rename
