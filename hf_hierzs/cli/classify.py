"""`hierzs classify`: label a file, standard input or texts on the command line."""

import argparse
import io
import re
import sys
import warnings
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..batch import Job, Summary, Team, launched_team, open_job, serve
from ..files.cells import to_json
from ..taxonomy import SEPARATOR
from . import llms, options
from .progress import counted, cut_texts_warning, progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input",
        nargs="?",
        metavar="INPUT",
        help="CSV, TSV, JSON, JSON Lines, Parquet, xlsx or one text a line; - for standard input",
    )
    parser.add_argument("--text", action="append", help="a text to label in place of a file (repeatable)")
    parser.add_argument("--output", "-o", metavar="FILE", help="its suffix picks the format (default: standard output)")
    parser.add_argument(
        "--format",
        choices=["paths", "csv", "tsv", "jsonl", "json"],
        help="for standard output (default: paths for --text or a terminal, else the input's csv or tsv, else jsonl)",
    )
    parser.add_argument("--resume", action="store_true", help="finish an interrupted run; refuse if anything changed")
    parser.add_argument("--within-column", metavar="NAME", help="a column with the labels that each row keeps to")
    llms.add_dry_run(parser)
    options.add_taxonomy_arguments(parser)
    options.add_pipeline_arguments(parser)
    options.add_file_arguments(parser, labels=False)


def run(args: argparse.Namespace) -> None:
    if (args.input is None) == (args.text is None):
        raise ValueError('Give one thing to classify: a file, - for standard input, or --text "...".')
    output = None if args.output == "-" else args.output
    if output is not None and args.format:
        raise ValueError("--format is for standard output. The suffix of --output picks a file's format.")
    if output is not None and args.taxonomy and Path(output).resolve() == Path(args.taxonomy).resolve():
        raise ValueError(f"The output {output} is the taxonomy. Give it a name of its own.")
    if args.within_column and (args.within or args.text):
        raise ValueError("--within-column names a column of the input file, and takes the place of --within.")
    taxonomy = options.load_taxonomy(args)
    source: Any = args.input
    reading = {name: getattr(args, name) for name in ("sheet", "encoding", "delimiter")}
    reading |= {"text_columns": args.text_column, "within_column": args.within_column}
    if args.text is not None:
        source, reading = io.BytesIO(to_json([{"text": text} for text in args.text]).encode(errors="replace")), {}
    with launched_team() as team:
        if team.rank:
            serve(options.build_pipeline(args, taxonomy), team)
            return
        if args.dry_run:
            with open_job(source, None, **reading) as job, progress_bar() as progress:
                deque(job.results(options.build_pipeline(args, taxonomy), team=team, progress=progress), maxlen=0)
            return
        with open_job(source, output, resume=args.resume, **reading) as job:
            summary = _label(args, job, options.build_pipeline(args, taxonomy), team, output)
    if args.text is None or output is not None:
        print(_closing_line(summary, team, output), file=sys.stderr)
    if summary.truncated:
        warnings.warn(cut_texts_warning(summary.truncated), stacklevel=1)
    for problem in summary.problems:
        warnings.warn(f"{job.table.name}, {problem}.", stacklevel=1)


def _label(args: argparse.Namespace, job: Job, classify: Any, team: Team, output: str | None) -> Summary:
    format = args.format or ("paths" if args.text is not None or sys.stdout.isatty() else job.table.format)
    # On a terminal the results themselves show progress, and a bar would be mixed in with them.
    with progress_bar(shown=args.text is None and (output is not None or not sys.stdout.isatty())) as progress:
        if output is not None:
            return job.run(classify, team=team, progress=progress)
        if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        if format == "paths":
            _print_paths(job.results(classify, team=team, progress=progress), with_texts=job.num_rows > 1)
            return job.summary
        format = args.format or (format if format in ("csv", "tsv") else "jsonl")
        return job.stream(classify, sys.stdout, format, team=team, progress=progress)


def _print_paths(results: Iterable[tuple[str, dict[str, Any]]], with_texts: bool) -> None:
    for text, result in results:
        lines = [_path_line(path) for path in result["paths"]]
        # Flat decoding may choose labels that form no path.
        lines = lines or [f"{score:.2f}  {i}" for i, score in zip(result["labels"], result["scores"], strict=True)]
        lines = lines or [f"(not labelled: {result['error']})" if "error" in result else "(no label)"]
        if "reason" in result and "error" not in result:
            lines.append(f"reason: {result['reason']}")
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


def _closing_line(summary: Summary, team: Team, output: str | None) -> str:
    counts = {
        "from an earlier run": summary.resumed,
        "with no label": summary.unlabeled,
        "to review": summary.needs_review,
        "decided by the judge": summary.judged,
        "that the judge left to the model (see judge_error)": summary.undecided,
        "bad (see predicted_error)": summary.failed,
    }
    details = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    processes = f" on {team.size} processes" if team.size > 1 else ""
    place = f" into {output}" if output is not None else ""
    return f"Labelled {counted(summary.rows, 'row')}{processes}{place}{': ' if details else ''}{details}."
