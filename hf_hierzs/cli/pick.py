"""`hierzs pick`: the texts most worth labelling, as a spreadsheet with suggestions."""

import argparse
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from ..data.examples import read_examples
from ..data.output_columns import as_first_written
from ..data.sources import open_source
from ..files.writing import output_format
from ..review.answers import model_labelled_refusal
from ..review.sheet import NONE, write_sheet
from ..review.source import Source, text_id
from ..tables import taxonomy_of
from ..taxonomy import Taxonomy
from . import options
from .progress import counted

if TYPE_CHECKING:
    from ..classifier import Classifier


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("texts", metavar="TEXTS", help="a table of texts, or a file with one a line")
    parser.add_argument("--count", type=int, default=50, metavar="N", help="how many to pick (default: %(default)s)")
    options.add_output_file(parser, "the sheet to fill in, such as round1.xlsx")
    parser.add_argument(
        "--answers", action="append", default=[], metavar="FILE", help="an earlier sheet to build on (repeatable)"
    )
    options.add_pipeline_arguments(parser)
    options.add_file_arguments(parser, labels=False)


def run(args: argparse.Namespace) -> None:
    if args.count < 1:
        raise ValueError(f"--count must be 1 or more, not {args.count}.")
    output = Path(args.output)
    output_format(output)
    source, classifier, taxonomy = open_review(args)
    from ..fitting import pick
    from ..review.learner import fitted_on
    from ..review.session import SUGGESTIONS

    answers = [answer for path in args.answers for answer in _read_answers(path, source, taxonomy)]
    classifier = classifier.keeping_vectors({})
    if answers:
        classifier = fitted_on(classifier, answers, [])
    picked = pick(classifier, source.texts, args.count, labeled=[text for text, _ in answers])
    if not picked:
        raise ValueError(f"There is nothing to pick: every text of {args.texts} is empty or has an answer.")
    if len(picked) < args.count:
        warnings.warn(f"Only {counted(len(picked), 'distinct text')} had no answer yet.", stacklevel=1)
    top_k = classifier.arguments["top_k"] or SUGGESTIONS
    results = classifier([source.texts[index] for index in picked], top_k=top_k, judge=False)
    write_sheet(output, source, dict(zip(picked, results, strict=True)), answers, taxonomy)
    earlier = f" and {counted(len(answers), 'earlier answer')}" if answers else ""
    print(
        f"Wrote {counted(len(picked), 'text')}{earlier} to {output}. Fill in its column 'label', with {NONE} where no "
        "label fits. Then give it to `hierzs fit` as --train, or to `hierzs pick` as --answers.",
        file=sys.stderr,
    )


def open_review(args: argparse.Namespace) -> tuple[Source, "Classifier", Taxonomy]:
    """Return the texts that `pick` or `review` was given, a classifier with one encoder for them, and its taxonomy."""
    taxonomy = options.load_taxonomy(args, args.texts)
    table = open_source(args.texts, "train", expected=args.text_column or (), **options.format_options(args))
    classifier = options.load_classifier(args, taxonomy)
    source = Source(as_first_written(table), args.text_column, classifier.settings.fields)
    return source, classifier.with_one_encoder(source.texts), taxonomy_of(classifier)


def _read_answers(path: str, source: Source, taxonomy: Taxonomy) -> list[tuple[str, list[str]]]:
    """Return a file's answers, with their texts as the source has them where a sheet has cut or joined them."""
    examples = read_examples(path, taxonomy)
    if examples.num_model_labeled:
        raise model_labelled_refusal(path)
    blank = set(examples.blank)
    rows = enumerate(zip(examples.texts, examples.labels or [], strict=True))
    return [(source.text(text_id(text)) or text, labels) for row, (text, labels) in rows if row not in blank and text]
