"""`hierzs distill`: train a fast student of a model on unlabelled texts."""

import argparse
import sys

from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("texts", metavar="TEXTS", help="a file of texts like those to be classified")
    parser.add_argument("--output", metavar="DIR", required=True, help="the folder to save the model in")
    options.add_file_arguments(parser, labels=False)
    options.add_pipeline_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from ..distillation import distill
    from ..store.saving import check_free

    if args.judge:
        raise ValueError("A judge is not saved with a model. Give --judge to classify.")
    taxonomy = options.load_taxonomy(args, args.texts)
    check_free(args.output, taxonomy)
    classifier = options.load_classifier(args, taxonomy)
    texts = options.read_data(args, args.texts, classifier, labeled=False).texts
    distill(classifier, texts).save_pretrained(args.output)
    print(f"Saved to {args.output}. Use it with --model {args.output}", file=sys.stderr)
