"""`hierzs classify`: label a file, standard input or texts on the command line."""

import argparse
import io
import re
import sys
import warnings
from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ..batch import Job, launched_processes, open_job, serve
from ..batch.rerun import STATUSES
from ..data.columns import find_text_columns
from ..data.correspondence import read_correspondence
from ..data.output_columns import added_cells
from ..files.cells import to_json
from ..taxonomy import SEPARATOR
from . import llms, options
from .progress import counted, progress_bar, warn_of_cut_texts

if TYPE_CHECKING:
    from ..classifier import Classifier

LARGE_FILE = 10_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", nargs="?", metavar="INPUT", help="a table or one text a line; - for standard input")
    parser.add_argument("--text", action="append", help="a text to label in place of a file (repeatable)")
    parser.add_argument("--output", "-o", metavar="FILE", help="its suffix picks the format (default: standard output)")
    parser.add_argument(
        "--format",
        choices=["paths", "csv", "tsv", "jsonl", "json"],
        help="for standard output (default: paths for --text or a terminal, else the input's csv or tsv, else jsonl)",
    )
    parser.add_argument("--resume", action="store_true", help="finish an interrupted run; refuse if anything changed")
    parser.add_argument("--within-column", metavar="NAME", help="a column with the labels that each row keeps to")
    again = parser.add_argument_group("running a job again")
    again.add_argument("--previous", metavar="FILE", help="an earlier output: unchanged rows keep their label from it")
    again.add_argument("--key", metavar="COLUMN", help="the column that identifies a row (default: its text)")
    again.add_argument("--relabel", action="store_true", help="label all rows anew, except the corrected ones")
    llms.add_dry_run(parser)
    options.add_pipeline_arguments(parser)
    options.add_file_arguments(parser, labels=False)


def run(args: argparse.Namespace) -> None:
    if (args.input is None) == (args.text is None):
        raise ValueError('Give one thing to classify: a file, - for standard input, or --text "...".')
    output = None if args.output == "-" else args.output
    if output is not None and args.format:
        raise ValueError("--format is for standard output. The suffix of --output picks a file's format.")
    if args.within_column and (args.within or args.text):
        raise ValueError("--within-column names a column of the input file, and takes the place of --within.")
    taxonomy = options.load_taxonomy(args)
    source: Any = args.input
    reading = options.format_options(args) | {"text_columns": args.text_column, "within_column": args.within_column}
    if args.text is not None:
        source, reading = io.BytesIO(to_json([{"text": text} for text in args.text]).encode(errors="replace")), {}
    reading |= {name: getattr(args, name) for name in ("previous", "key", "relabel")}
    crosswalk = None
    if args.within_column and taxonomy is None:  # the model keeps its own labels, so only the column's can be meant
        crosswalk, args.rename = args.rename, None
    with launched_processes() as processes:
        if processes.rank:
            serve(options.load_classifier(args, taxonomy), processes)
            return
        if args.dry_run:
            output, args.resume = None, False
        with open_job(source, output, resume=args.resume, **reading) as job:
            if args.model is None:  # only a fitted model could settle which columns are the texts
                find_text_columns(job.table, job.text_columns)
            job.processes = processes
            classifier = options.load_classifier(args, taxonomy)
            if crosswalk is not None:
                job.within_rename = read_correspondence(crosswalk, new=classifier.taxonomy)
            _label(args, job, classifier)
    if not args.dry_run and (args.text is None or output is not None):
        print(_closing_line(job, classifier), file=sys.stderr)
    warn_of_cut_texts(job.summary.truncated)
    for problem in job.summary.problems:
        warnings.warn(f"{job.table.name}, {problem}.", stacklevel=1)


def _label(args: argparse.Namespace, job: Job, classifier: "Classifier") -> None:
    is_terminal = sys.stdout.isatty()
    usual = job.table.format if job.table.format in ("csv", "tsv") else "jsonl"
    format = args.format or ("paths" if args.text is not None or is_terminal else usual)
    prints_results = job.output is None and not args.dry_run
    if prints_results and not is_terminal and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    # On a terminal the results themselves show progress, and a bar would be mixed in with them.
    with progress_bar(shown=args.text is None and not (prints_results and is_terminal)) as progress:
        if job.output is not None:
            job.run(classifier, progress)
        elif args.dry_run:
            deque(job.results(classifier, progress), maxlen=0)
        elif format == "paths":
            _print_paths(job.results(classifier, progress), with_texts=job.num_rows > 1)
        else:
            job.stream(classifier, sys.stdout, format, progress)


def _print_paths(results: Iterable[tuple[str, dict[str, Any]]], with_texts: bool) -> None:
    for text, result in results:
        lines = [_path_line(path) for path in result["paths"]]
        # Flat decoding may choose labels that form no path.
        lines = lines or [f"{score:.2f}  {i}" for i, score in zip(result["labels"], result["scores"], strict=True)]
        lines = lines or [f"(not labelled: {result['error']})" if "error" in result else "(no label)"]
        if "reason" in result and "error" not in result:
            lines.append(f"reason: {result['reason']}")
        cells = added_cells(result)
        lines += [f"{key}: {cells[key]}" for key in ("language", "why", "status") if cells.get(key)]
        if suggestions := result.get("suggestions"):
            lines += ["suggestions:", *(f"  {_path_line(path)}" for path in suggestions)]
        if result.get("needs_review"):
            lines.append("(needs review)")
        if "judged" in result:
            lines.append("(decided by the judge)" if result["judged"] else "(the judge could not decide)")
        if scores := result.get("all_scores"):
            lines += ["all scores:", *(f"  {scores[i]:.4f}  {i}" for i in sorted(scores, key=scores.get, reverse=True))]
        if with_texts:
            short = " ".join(text[:1000].split()) or "(blank)"
            lines = [short if len(short) <= 100 else f"{short[:97]}...", *(f"  {line}" for line in lines)]
        for line in lines:
            print(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", line))  # a text must not drive the terminal


def _path_line(path: dict[str, Any]) -> str:
    return f"{path['score']:.2f}  {SEPARATOR.join(path['names'])}"


def _closing_line(job: Job, classifier: "Classifier") -> str:
    summary, processes, output = job.summary, job.processes, job.output
    counts = {
        "from an earlier run": summary.resumed,
        "with no label": summary.unlabeled,
        "to review": summary.needs_review,
        "decided by the judge": summary.judged,
        "that the judge left to the model (see judge_error)": summary.undecided,
        "bad (see predicted_error)": summary.failed,
    }
    statuses = [f"{summary.statuses[status]:,} {status}" for status in STATUSES if summary.statuses]
    details = ", ".join([*statuses, *(f"{count:,} {what}" for what, count in counts.items() if count)])
    spread = f" on {processes.size} processes" if processes.size > 1 else ""
    place = f" into {output}" if output is not None else ""
    line = f"Labelled {counted(summary.rows, 'row')}{spread}{place}{': ' if details else ''}{details}."
    if summary.rows >= LARGE_FILE and classifier.matcher.student is None:
        return f"{line} For files this large, `hierzs distill` makes a much faster model."
    return line
