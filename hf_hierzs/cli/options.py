"""The flags that several commands share, and the objects that they describe."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable
from typing import Any

from ..files import read_grid, read_text
from ..files.text import suffix_of
from ..settings import ARGUMENTS, Argument, check_depth
from ..taxonomy import Taxonomy
from . import llms

FLAGS = {name: argument for name, argument in ARGUMENTS.items() if argument.help}


def _device(text: str) -> int | str:
    import torch

    if text.removeprefix("-").isdecimal():
        if 0 < (count := torch.accelerator.device_count()) <= int(text):
            raise argparse.ArgumentTypeError(f"there is no GPU {text}; the last is {count - 1}")
        return int(text)
    try:
        torch.zeros(1, device=text).cpu()
    except (AssertionError, ImportError, RuntimeError) as error:  # torch asserts when it was built without CUDA
        raise argparse.ArgumentTypeError(f"{text!r} cannot be used here ({str(error).splitlines()[0]})") from None
    return text


def _flag_type(name: str, argument: Argument) -> Callable[[str], Any]:
    """Return what argparse calls on a word: it is parsed, and then checked as the pipeline checks it."""

    def convert(word: str) -> Any:
        try:
            return argument.check(name, argument.parse(word) if argument.parse else word)
        except (TypeError, ValueError) as error:
            raise argparse.ArgumentTypeError(str(error).removeprefix(f"{name} ").rstrip(".")) from None

    return convert


def add_pipeline_arguments(parser: argparse.ArgumentParser) -> None:
    """Add a flag for each of the pipeline's arguments. None has a default, so a saved model's own values hold."""
    group = parser.add_argument_group("model and decoding")
    group.add_argument("--model", help="a Hub id or a folder (default: a small English embedding model)")
    group.add_argument("--device", type=_device, help="cpu, cuda:0, mps, ... (default: a GPU if there is one)")
    group.add_argument(
        "--prompts",
        nargs=2,
        metavar=("QUERY", "DOCUMENT"),
        help='what an embedding model reads before a text and before a label, such as "query: " "passage: "',
    )
    for name, argument in FLAGS.items():
        typed: dict[str, Any] = {"type": _flag_type(name, argument)} if argument.parse else {}
        group.add_argument("--" + name.replace("_", "-"), help=argument.help, **typed, **argument.flag)
    group.add_argument(
        "--no-multi-label", dest="multi_label", action="store_const", const=False, help="choose one path at most"
    )
    group.add_argument("--no-clean", dest="clean", action="store_const", const=False, help="read texts as they are")
    llms.add_llm_arguments(parser)


def add_file_arguments(parser: argparse.ArgumentParser, labels: bool = True) -> None:
    group = parser.add_argument_group("reading data files (none is needed for an ordinary file)")
    group.add_argument(
        "--text-column", action="append", metavar="NAME", help="the column of texts; repeat it to join several"
    )
    if labels:
        group.add_argument(
            "--label-column",
            action="append",
            metavar="NAME",
            help="the column of gold labels; repeat it for one per level",
        )
        group.add_argument(
            "--skip-unknown", action="store_true", help="skip rows whose gold label is not in the taxonomy"
        )
    group.add_argument("--sheet", help="a workbook's sheet, by name or by number from 1")
    group.add_argument("--encoding", help="such as utf-8, cp1252 or shift_jis")
    group.add_argument("--delimiter", help="one character, or tab")


def add_taxonomy_arguments(parser: argparse.ArgumentParser, with_file: bool = True) -> None:
    group = parser.add_argument_group("taxonomy")
    if with_file:
        group.add_argument("--taxonomy", metavar="FILE", help="the labels (default: the dataset's or the model's own)")
    group.add_argument("--layout", help="the taxonomy file's layout, if it is not recognised")
    group.add_argument("--language", help="the language of the names, if the file has several")
    for option in ("sheet", "encoding", "delimiter"):
        group.add_argument(f"--taxonomy-{option}", metavar=option.upper(), help=f"the taxonomy file's {option}")


def file_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the file flags as keywords for `read_examples`."""
    return {
        "text_columns": args.text_column,
        "label_column": args.label_column,
        "skip_unknown": args.skip_unknown,
        "sheet": args.sheet,
        "encoding": args.encoding,
        "delimiter": args.delimiter,
    }


def load_taxonomy(args: argparse.Namespace, data: str | None = None) -> Taxonomy | None:
    """Return the taxonomy of `--taxonomy`, else that of the dataset `data`, else None."""
    if args.taxonomy is not None:
        return Taxonomy.from_file(
            args.taxonomy,
            layout=args.layout,
            language=args.language,
            sheet=args.taxonomy_sheet,
            encoding=args.taxonomy_encoding,
            delimiter=args.taxonomy_delimiter,
        )
    if data is None:
        return None
    from ..data.bundle import dataset_taxonomy, is_dataset

    return dataset_taxonomy(data) if is_dataset(data) else None


def pipeline_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the pipeline flags that the user gave, as keywords for `pipeline`."""
    names = ("model", "device", "prompts", *FLAGS)
    options = {name: value for name in names if (value := getattr(args, name, None)) is not None}
    if "prompts" in options:
        options["prompts"] = dict(zip(("query", "document"), options["prompts"], strict=True))
    if "rollback_thresholds" in options:
        options["rollback_thresholds"] = [value for values in options["rollback_thresholds"] for value in values]
    if "judge" in options:
        options["judge"] = llms.build_llm(args, options["judge"])
    if "rename" in options:
        options["rename"] = _read_renames(options["rename"])
    return options


def build_pipeline(args: argparse.Namespace, taxonomy: Taxonomy | None) -> Any:
    """Load the pipeline that the flags describe. With no `taxonomy`, the model must bring its own."""
    options = pipeline_options(args)
    missing = "There are no labels to choose from. Give --taxonomy FILE, or a --model that was saved with a taxonomy."
    if taxonomy is not None:
        options["taxonomy"] = taxonomy
        check_depth(options.get("depth", "auto"), taxonomy)
        taxonomy.mask([*options.get("within", ()), *options.get("exclude", ())])  # refuses unknown labels
    elif "model" not in options:
        raise ValueError(missing)
    from transformers import pipeline

    from ..models.checkpoint_files import check_folder
    from ..pipeline import TASK

    for name in ("model", "reranker"):
        check_folder(options.get(name, ""))
    quiet_libraries()
    classify = pipeline(TASK, **options)
    if classify.taxonomy is None:
        raise ValueError(missing)
    return classify


def quiet_libraries() -> None:
    """Keep Transformers' loading bars and logs off the output. A terminal still shows downloads."""
    from huggingface_hub import utils as hub
    from transformers.utils import logging

    show_downloads = sys.stderr.isatty() and not hub.are_progress_bars_disabled()
    logging.set_verbosity_error()
    hub.logging.set_verbosity_error()
    logging.disable_progress_bar()
    if show_downloads:
        hub.enable_progress_bars()


def _read_renames(path: str) -> dict[str, str]:
    if suffix_of(path) == ".json":
        try:
            renames = json.loads(read_text(path))
        except json.JSONDecodeError as error:
            raise ValueError(f"{path}, line {error.lineno}: this is not JSON ({error.msg}).") from None
        if not isinstance(renames, dict) or not all(isinstance(new, str) for new in renames.values()):
            raise ValueError(f'{path} must hold one object, such as {{"old label": "new label"}}.')
        return renames
    renames = {}
    for position, (line, cells) in enumerate(read_grid(path)):
        pair = [cell.strip() for cell in cells if cell.strip()]
        if len(pair) != 2:
            raise ValueError(f"{path}, line {line}: expected an old label and a new label, but found {pair}.")
        old, new = pair
        words = tuple(cell.casefold().replace("_", " ").split()[0] for cell in pair if cell.strip("_ "))
        if position == 0 and words in (("old", "new"), ("from", "to"), ("before", "after"), ("label", "new")):
            continue
        if renames.setdefault(old, new) != new:
            raise ValueError(f"{path}, line {line}: {old!r} is renamed twice, to {renames[old]!r} and to {new!r}.")
    return renames
