"""`hierzs review`: label picked texts on a web page, while the model learns from the answers."""

import argparse
import sys
import warnings
from pathlib import Path

from ..app.review.answers import AnswerFile, check_answers_path, sole_writer
from ..app.review.session import Session
from ..data.columns import find_text_columns, text_of
from ..data.sources import open_source
from ..files.extras import require
from . import listening, options
from .progress import counted

# Python's 5 ms would be spent at each of a request's many turns with the learner's thread.
SWITCH_SECONDS = 0.0005


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("texts", metavar="TEXTS", help="a table of texts, or a file with one a line")
    parser.add_argument(
        "--answers", metavar="FILE", required=True, help="the .csv or .jsonl file of answers; an existing one goes on"
    )
    parser.add_argument("--output", metavar="DIR", help="where the page saves the model (default: ANSWERS-model)")
    parser.add_argument("--port", type=int, default=7870, help="0 takes any free one (default: %(default)s)")
    options.add_taxonomy_arguments(parser)
    options.add_pipeline_arguments(parser)
    options.add_file_arguments(parser, labels=False)


def run(args: argparse.Namespace) -> None:
    for module in ("fastapi", "uvicorn"):
        require(module, extra="app")
    path = Path(args.answers)
    check_answers_path(path)
    if path.resolve() in (Path(other).resolve() for other in (args.texts, args.taxonomy) if other):
        raise ValueError(f"The answers would be written over {path}. Give --answers a file of its own.")
    taxonomy = options.load_taxonomy(args, args.texts)
    folder = Path(args.output or path.with_name(f"{path.name.split('.')[0]}-model"))
    reading = {name: getattr(args, name) for name in ("sheet", "encoding", "delimiter")}
    table = open_source(args.texts, "train", expected=args.text_column or (), **reading)
    text_columns = find_text_columns(table, args.text_column)
    texts = [text_of(row.values, text_columns) for row in table.checked_rows()]
    from ..app.review.api import Places, create_api
    from ..app.review.learner import Learner
    from ..models.saving import check_free

    check_free(folder, taxonomy)
    with sole_writer(path), listening.bind(listening.LOOPBACK, args.port) as bound:
        classify = options.build_pipeline(args, taxonomy)
        session = Session(classify, texts, AnswerFile(path, classify.taxonomy, classify.arguments["rename"]))
        _warn_of_lost_labels(session.answers)
        classify("A short text.", judge=False)  # encodes the labels, which the first text should not wait for
        api = create_api(session, Learner(classify, session), Places(table, text_columns, folder))
        interval = sys.getswitchinterval()
        sys.setswitchinterval(SWITCH_SECONDS)
        try:
            listening.run(api, bound, "Open {} in a browser. Each answer is saved at once; Ctrl+C stops the page.")
        finally:
            sys.setswitchinterval(interval)


def _warn_of_lost_labels(answers: AnswerFile) -> None:
    if lost := [row.lost for row in answers.by_id.values() if row.lost]:
        warnings.warn(
            f"{answers.path} has {counted(len(lost), 'answer')} with a label that is not in the taxonomy, such as "
            f"{lost[0]!r}. They stay in the file, and the page asks for them first. If the label was only reworded, "
            "give --rename.",
            stacklevel=1,
        )
