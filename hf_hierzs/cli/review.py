"""`hierzs review`: label picked texts on a web page, while the model learns from the answers."""

import argparse
import sys
from pathlib import Path

from ..files.extras import require
from ..files.outputs import check_output
from ..review.answers import AnswerFile, sole_writer
from . import listening, options
from .pick import open_review

# Python's 5 ms would be spent at each of a request's many turns with the learner's thread.
SWITCH_SECONDS = 0.0005


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("texts", metavar="TEXTS", help="a table of texts, or a file with one a line")
    parser.add_argument(
        "--answers", metavar="FILE", required=True, help="the .csv or .jsonl file of answers; an existing one goes on"
    )
    parser.add_argument("--output", metavar="DIR", help="where the page saves the model (default: ANSWERS-model)")
    parser.add_argument("--port", type=int, default=7870, help="0 takes any free one (default: %(default)s)")
    options.add_pipeline_arguments(parser)
    options.add_file_arguments(parser, labels=False)


def run(args: argparse.Namespace) -> None:
    for module in ("fastapi", "uvicorn"):
        require(module, extra="app")
    path = Path(args.answers)
    check_output(path, None, filter(None, (args.texts, args.taxonomy, args.model)))
    folder = Path(args.output or path.with_name(Path(path.name.removesuffix(".gz")).stem + "-model"))
    with sole_writer(path), listening.bind(listening.LOOPBACK, args.port) as bound:
        source, classifier, taxonomy = open_review(args)
        from ..review.api import create_api
        from ..review.learner import Learner
        from ..review.session import Session
        from ..store.saving import check_free

        check_free(folder, taxonomy)
        answers = AnswerFile(path, taxonomy, classifier.arguments["rename"], source)
        session = Session(classifier, source, answers)
        session.classifier("A short text.")  # encodes the labels, which the first text should not wait for
        api = create_api(session, Learner(classifier, session), folder)
        interval = sys.getswitchinterval()
        sys.setswitchinterval(SWITCH_SECONDS)
        try:
            listening.run(api, bound, "Open {} in a browser. Each answer is saved at once; Ctrl+C stops the page.")
        finally:
            sys.setswitchinterval(interval)
