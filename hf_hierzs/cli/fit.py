"""`hierzs fit`: improve a model from unlabelled texts, examples or validation data, with its encoder frozen."""

import argparse
import sys
import warnings
from typing import Any

from ..data.examples import Examples
from ..data.texts import fields_of
from . import llms, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--train", metavar="FILE", action="append", help="texts with labels (repeatable)")
    parser.add_argument("--validation", metavar="FILE", action="append", help="other labelled texts, to calibrate on")
    parser.add_argument("--unlabeled", metavar="FILE", action="append", help="texts like those to be classified")
    options.add_target_arguments(parser)
    parser.add_argument("--teacher", metavar="MODEL", help="an LLM that labels texts picked from --unlabeled")
    parser.add_argument("--budget", type=int, metavar="N", help="the most texts that are sent to the teacher")
    parser.add_argument("--save-answers", metavar="FILE", help="keep the teacher's answers, which --train reads back")
    llms.add_dry_run(parser)
    parser.add_argument("--output", metavar="DIR", required=True, help="the folder to save the model in")
    options.add_file_arguments(parser)
    options.add_pipeline_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if not (args.train or args.validation or args.unlabeled):
        raise ValueError("There is nothing to fit on. Give --train, --validation or --unlabeled.")
    from ..fitting import check_target, fit
    from ..fitting.guarantee import describe_coverage
    from ..fitting.teaching import check_teaching
    from ..store.saved_settings import UNREACHABLE_THRESHOLD
    from ..store.saving import check_free

    check_target(args.target_precision, args.confidence, bool(args.train or args.validation))
    if args.judge:
        raise ValueError("A judge is not saved with a model. Give --judge to classify, or --teacher here.")
    teacher = args.teacher and llms.build_llm(args, args.teacher)
    check_teaching(teacher, args.budget, args.unlabeled, args.save_answers, args.train)
    taxonomy = options.load_taxonomy(args, (args.train or args.validation or args.unlabeled)[0])
    check_free(args.output, taxonomy)
    classifier = options.load_classifier(args, taxonomy)

    def read(names: list[str] | None, **changes: Any) -> Examples | None:
        return options.read_data(args, options.sources(names), classifier, **changes) if names else None

    train = read(args.train)
    fields = fields_of(train.texts if train else ()) or classifier.settings.fields
    validation = read(args.validation, split="validation", fields=fields)
    unlabeled = read(args.unlabeled, labeled=False, fields=fields)
    teaching = {"teacher": teacher, "budget": args.budget, "save_answers": args.save_answers}
    target = {"target_precision": args.target_precision, "confidence": args.confidence}
    # This warning ends in the table of coverage, which one line cannot show. Both are printed below.
    warnings.filterwarnings("ignore", "A precision of .* cannot be shown on these rows")
    fitted = fit(classifier, train, validation, unlabeled, **target, **teaching)
    if args.dry_run:
        return
    fitted.save_pretrained(args.output)
    if fitted.settings.coverage:
        print(describe_coverage(fitted.settings.coverage))
    if fitted.settings.threshold == UNREACHABLE_THRESHOLD:
        warnings.warn(
            "The target precision cannot be shown on these rows, so every text will be marked for review and get "
            "suggestions. Give more rows, or choose a lower target or depth.",
            stacklevel=1,
        )
    print(f"Saved to {args.output}. Use it with --model {args.output}", file=sys.stderr)
