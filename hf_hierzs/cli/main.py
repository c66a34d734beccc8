"""Choosing a command, and turning its warnings and errors into single messages.

A command is a module of this package with `add_arguments(parser)` and `run(args)`, imported only when chosen. One
that sets `ACCEPTS_EXTRA = True` gets the flags it did not declare as `args.extra`.
"""

import argparse
import importlib
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, NoReturn

from tqdm import tqdm

from .llms import check_llm_flags, report_usage
from .options import quiet_libraries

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
    "report": "Write an error analysis as a web page.",
    "app": "Start a local web page for trying texts and labelling files.",
    "serve": "Answer HTTP requests with a model.",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See `{self.prog} --help`.\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status: 0, 2 for a user's mistake, or 130 when interrupted."""
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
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
    if getattr(command, "ACCEPTS_EXTRA", False):
        args, extra = chosen.parse_known_args(argv[1:])
        args.extra = extra
    else:
        args = chosen.parse_args(argv[1:])
    if "transformers" in sys.modules:
        quiet_libraries()
    check_llm_flags(args)
    try:
        command.run(args)
    except BaseException:
        report_usage(args, is_finished=False)
        raise
    report_usage(args, is_finished=True)


def _message(text: str, error: BaseException) -> str:
    return " ".join([*map(str.strip, text.splitlines()), *getattr(error, "__notes__", [])])


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    tqdm.write(f"warning: {' '.join(str(message).splitlines())}", file=sys.stderr)
