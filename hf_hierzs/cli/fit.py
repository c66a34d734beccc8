"""Improve a model from unlabelled texts, examples or validation data, with its encoder frozen."""

import argparse
import sys

from ..data.examples import Examples, read_examples
from ..taxonomy import Taxonomy
from . import llms, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--train", metavar="FILE", help="texts with labels; any number will do")
    parser.add_argument("--validation", metavar="FILE", help="other texts with labels, to calibrate on")
    parser.add_argument("--unlabeled", metavar="FILE", help="texts like those to be classified")
    parser.add_argument(
        "--target-precision", type=float, metavar="X", help="answer only where this precision holds on --validation"
    )
    parser.add_argument("--teacher", metavar="MODEL", help="an LLM that labels texts picked from --unlabeled")
    parser.add_argument("--budget", type=int, metavar="N", help="the most texts that are sent to the teacher")
    parser.add_argument("--save-answers", metavar="FILE", help="keep the teacher's answers, which --train reads back")
    llms.add_dry_run(parser)
    parser.add_argument("--output", metavar="DIR", required=True, help="the folder to save the model in")
    options.add_taxonomy_arguments(parser)
    options.add_file_arguments(parser)
    options.add_pipeline_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if not (args.train or args.validation or args.unlabeled):
        raise ValueError("There is nothing to fit on. Give --train, --validation or --unlabeled.")
    from ..fitting import check_target, fit
    from ..fitting.teaching import check_teaching
    from ..models.saving import check_free

    check_target(args.target_precision, args.validation)
    if args.judge:
        raise ValueError("A judge is not saved with a model. Give --judge to classify, or --teacher here.")
    teacher = args.teacher and llms.build_llm(args, args.teacher)
    check_teaching(teacher, args.budget, args.unlabeled, args.save_answers, args.train)
    taxonomy = options.load_taxonomy(args, args.train or args.validation or args.unlabeled)
    check_free(args.output, taxonomy)
    classify = None if taxonomy else options.build_pipeline(args, None)
    taxonomy = taxonomy or (classify and classify.taxonomy)
    train, validation, unlabeled = (_read(args, name, taxonomy) for name in ("train", "validation", "unlabeled"))
    classify = classify or options.build_pipeline(args, taxonomy)
    teaching = {"teacher": teacher, "budget": args.budget, "save_answers": args.save_answers}
    fitted = fit(classify, train, validation, unlabeled, args.target_precision, **teaching)
    if args.dry_run:
        return
    fitted.save_pretrained(args.output)
    print(f"Saved to {args.output}. Use it with --model {args.output}", file=sys.stderr)


def _read(args: argparse.Namespace, name: str, taxonomy: Taxonomy | None) -> Examples | None:
    if (source := getattr(args, name)) is None:
        return None
    split, labeled = ("train", False) if name == "unlabeled" else (name, True)
    return read_examples(source, taxonomy, split=split, labeled=labeled, **options.file_options(args))
