"""Choosing a command, and turning its warnings and errors into single messages.

A command is a module of this package with `add_arguments(parser)` and `run(args)`, imported only when chosen. One
whose parser has a default for `extra` gets the flags it did not declare there.
"""

import argparse
import importlib
import os
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from typing import Any, NoReturn

from ..files.outputs import check_output
from .llms import check_llm_flags, report_usage
from .progress import show_warning

COMMANDS = {
    "classify": "Label a file, standard input or one text.",
    "evaluate": "Score a model, or the output of classify, against gold labels.",
    "taxonomy": "Show a taxonomy and what is wrong with it, or convert it.",
    "describe": "Have an LLM write descriptions and examples for a taxonomy's labels.",
    "dataset": "Build a dataset that datasets.load_dataset reads.",
    "review": "Label the most useful texts on a local web page, while a model learns from the answers.",
    "pick": "Write the texts most worth labelling as a spreadsheet to fill in.",
    "fit": "Improve a model from a few examples, leaving its encoder frozen.",
    "train": "Train a model, tune its thresholds and save it.",
    "distill": "Train a fast student of a model on unlabelled texts.",
    "audit": "Write the labelled rows most likely to be wrong as a sheet to correct.",
    "shares": "Estimate each label's share of a file, with intervals from a checked sample.",
    "crosswalk": "Match the labels of one taxonomy to those of another, as a sheet to check.",
    "report": "Write an error analysis as a web page.",
    "app": "Start a local web page for trying texts and labelling files.",
    "serve": "Answer HTTP requests with a model.",
}
# The flags that name what a command writes, and those whose file may be that output as well.
OUTPUT_FLAGS = ("output", "save_answers")
NO_INPUT_FLAGS = ("text", "previous", "baseline")


class _StoreOnce(argparse.Action):
    """Stores a flag's value, and refuses a second one, which argparse would let replace the first in silence."""

    def __call__(self, parser: Any, namespace: Any, values: Any, flag: str | None = None) -> None:
        value = self.const if self.nargs == 0 else values
        if parser.given.setdefault(self.dest, value) != value:
            parser.error(f"{flag} takes one value, and was given both {parser.given[self.dest]} and {value}")
        setattr(namespace, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.given: dict[str, Any] = {}
        self.register("action", None, _StoreOnce)
        self.register("action", "store_const", partial(_StoreOnce, nargs=0))

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See `{self.prog} --help`.\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status: 0, 2 for a user's mistake, or 130 when interrupted."""
    with warnings.catch_warnings():
        warnings.showwarning = show_warning
        try:
            _run(list(sys.argv[1:] if argv is None else argv))
            sys.stdout.flush()
        except SystemExit as stop:
            if not isinstance(stop.code, int | None):
                raise
            return stop.code or 0
        except BrokenPipeError:
            # The reader, such as `head`, has had enough. Python would complain when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except KeyboardInterrupt as stop:
            print(_message("Interrupted.", stop), file=sys.stderr)
            return 130
        except (ValueError, TypeError, OSError, ImportError) as error:
            if os.environ.get("HIERZS_DEBUG"):
                raise
            print(_message(f"error: {error}", error), file=sys.stderr)
            return 2
    return 0


def _run(argv: list[str]) -> None:
    parser = _Parser(prog="hierzs", description="Classify texts into a taxonomy of labels, with no training needed.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('hf_hierzs')}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    parsers = {
        name: commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for name, summary in COMMANDS.items()
    }
    if not argv or argv[0] not in COMMANDS:
        parser.parse_args(argv or ["--help"])
        parser.error("the command must come first")
    command = importlib.import_module(f"{__package__}.{argv[0]}")
    chosen = parsers[argv[0]]
    command.add_arguments(chosen)
    args, extra = chosen.parse_known_args(argv[1:])
    if extra and "extra" not in args:
        chosen.error(f"unrecognized arguments: {' '.join(extra)}")
    args.extra = extra
    check_llm_flags(args)
    _check_outputs(argv[0], args)
    try:
        command.run(args)
    except BaseException:
        report_usage(args, is_finished=False)
        raise
    report_usage(args, is_finished=True)


def _check_outputs(command: str, args: argparse.Namespace) -> None:
    """Refuse an output that any other argument names."""
    for flag in OUTPUT_FLAGS:
        if output := getattr(args, flag, None):
            others = [value for name, value in vars(args).items() if name not in (flag, *NO_INPUT_FLAGS)]
            words = [word for value in others for word in (value if isinstance(value, list) else [value])]
            check_output(output, command, [word for word in words if isinstance(word, str)])


def _message(text: str, error: BaseException) -> str:
    return " ".join([*map(str.strip, text.splitlines()), *getattr(error, "__notes__", [])])
