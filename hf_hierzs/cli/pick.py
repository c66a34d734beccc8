"""`hierzs pick`: the texts most worth labelling, as a spreadsheet with suggestions."""

import argparse
import sys
import warnings
from pathlib import Path
from typing import Any

from ..app.review.answers import model_labelled_refusal
from ..app.review.session import SUGGESTIONS
from ..app.review.sheet import NONE, answered_row, as_in_source, check_replaceable, question_row, write_sheet
from ..data.examples import read_examples
from ..files.atomic import check_writable
from ..files.writing import output_format
from ..taxonomy import Taxonomy
from . import options
from .progress import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("texts", metavar="TEXTS", help="a table of texts, or a file with one a line")
    parser.add_argument("--count", type=int, default=50, metavar="N", help="how many to pick (default: %(default)s)")
    parser.add_argument(
        "--output", "-o", metavar="FILE", required=True, help="the sheet to fill in, such as round1.xlsx"
    )
    parser.add_argument(
        "--answers",
        action="append",
        default=[],
        metavar="FILE",
        help="an earlier sheet or answers file (repeatable): it is learned from, and copied to the end of the new one",
    )
    options.add_taxonomy_arguments(parser)
    options.add_pipeline_arguments(parser)
    options.add_file_arguments(parser, labels=False)


def run(args: argparse.Namespace) -> None:
    if args.count < 1:
        raise ValueError(f"--count must be 1 or more, not {args.count}.")
    output = Path(args.output)
    output_format(output)
    check_writable(output)
    check_replaceable(output)
    taxonomy = options.load_taxonomy(args, args.texts)
    reading = {name: getattr(args, name) for name in ("sheet", "encoding", "delimiter")}
    texts = read_examples(args.texts, split="train", labeled=False, text_columns=args.text_column, **reading).texts
    from ..app.review.learner import fitted_on
    from ..fitting.picking import Pile

    pile = Pile(texts)
    classify: Any = pile.remembering(options.build_pipeline(args, taxonomy))
    answers = [answer for path in args.answers for answer in _read_answers(path, classify.taxonomy)]
    answers = as_in_source(answers, pile.texts)
    if answers:
        classify = pile.remembering(fitted_on(classify, answers, []))

    picked = pile.pick(classify, args.count, labeled=[text for text, _ in answers])
    if not picked:
        raise ValueError(f"There is nothing to pick: every text of {args.texts} is empty or has an answer.")
    if len(picked) < args.count:
        warnings.warn(f"Only {counted(len(picked), 'distinct text')} had no answer yet.", stacklevel=1)
    top_k = classify.arguments["top_k"] or SUGGESTIONS
    results = classify([pile.texts[index] for index in picked], top_k=top_k, judge=False)
    rows = [question_row(index + 1, pile.texts[index], result) for index, result in zip(picked, results, strict=True)]
    rows += [answered_row(text, labels, classify.taxonomy) for text, labels in answers]
    write_sheet(output, rows, max(1, *(len(result["suggestions"]) for result in results)))
    earlier = f" and {counted(len(answers), 'earlier answer')}" if answers else ""
    print(
        f"Wrote {counted(len(picked), 'text')}{earlier} to {output}. Fill in its column 'label', with {NONE} where no "
        "label fits. Then give it to `hierzs fit` as --train, or to `hierzs pick` as --answers.",
        file=sys.stderr,
    )


def _read_answers(path: str, taxonomy: Taxonomy) -> list[tuple[str, list[str]]]:
    examples = read_examples(path, taxonomy)
    if examples.num_model_labeled:
        raise model_labelled_refusal(path)
    blank = set(examples.blank)
    rows = enumerate(zip(examples.texts, examples.labels or [], strict=True))
    return [(text, labels) for row, (text, labels) in rows if row not in blank and text]
