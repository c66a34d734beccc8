"""The flags that several commands share, and the objects that they describe."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..data.bundle import dataset_taxonomy, is_dataset
from ..data.correspondence import read_correspondence
from ..data.examples import Examples, read_examples
from ..files.atomic import check_writable
from ..settings import ARGUMENTS, Argument, check_depth
from ..taxonomy import Taxonomy
from . import llms
from .progress import quiet_libraries

if TYPE_CHECKING:
    from ..classifier import Classifier

FLAGS = {name: argument for name, argument in ARGUMENTS.items() if argument.help}
NO_LABELS = "There are no labels to choose from. Give --taxonomy FILE, or a --model that was saved with a taxonomy."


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


def add_pipeline_arguments(parser: argparse.ArgumentParser, taxonomy_flag: bool = True) -> None:
    """Add a flag for each of the pipeline's arguments. None has a default, so a saved model's own values hold."""
    add_taxonomy_arguments(parser, taxonomy_flag)
    group = parser.add_argument_group("model and decoding")
    group.add_argument("--model", help="a Hub id or a folder (default: a small model that suits the language)")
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
        "--text-column", action="append", metavar="NAME", help="the column of texts; repeat it for several fields"
    )
    parser.set_defaults(label_column=None, skip_unknown=False)
    if labels:
        group.add_argument(
            "--label-column", action="append", metavar="NAME", help="the column of gold labels; repeat it for levels"
        )
        group.add_argument("--skip-unknown", action="store_true", help="skip rows whose label is not in the taxonomy")
    group.add_argument("--sheet", help="a workbook's sheet, by name or by number from 1")
    group.add_argument("--encoding", help="such as utf-8, cp1252 or shift_jis")
    group.add_argument("--delimiter", help="one character, or tab")


def add_output_file(parser: argparse.ArgumentParser, help: str, required: bool = True) -> None:
    """Add `--output`, whose place is checked at once."""

    def writable(path: str) -> str:
        check_writable(path)
        return path

    parser.add_argument("--output", "-o", type=writable, metavar="FILE", required=required, help=help)


def add_target_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target-precision", type=float, metavar="X", help="answer only where this precision holds")
    parser.add_argument("--confidence", type=float, default=0.95, metavar="X", help="of that precision (default: 0.95)")


def add_taxonomy_arguments(parser: argparse.ArgumentParser, taxonomy_flag: bool = True) -> None:
    group = parser.add_argument_group("taxonomy")
    if taxonomy_flag:
        group.add_argument("--taxonomy", metavar="FILE", help="the labels (default: the dataset's or the model's own)")
    group.add_argument("--layout", help="the taxonomy file's layout, if it is not recognised")
    group.add_argument("--language", help="the language of the names, if the file has several")
    group.add_argument(
        "--taxonomy-columns",
        metavar="ROLE=COLUMN,...",
        help="what the taxonomy file's columns are, as in id=CODE,name=TEXT,parent=UP",
    )
    for option in ("sheet", "encoding", "delimiter"):
        group.add_argument(f"--taxonomy-{option}", metavar=option.upper(), help=f"the taxonomy file's {option}")


def format_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the flags that say how a file is saved, as keywords for `read_table`."""
    return {"sheet": args.sheet, "encoding": args.encoding, "delimiter": args.delimiter}


def file_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the file flags as keywords for `read_examples`."""
    columns = {"text_columns": args.text_column, "label_column": args.label_column, "skip_unknown": args.skip_unknown}
    return columns | format_options(args)


def sources(names: list[str]) -> str | list[Path]:
    """Return the values of a repeated flag as `read_examples` takes them. One alone may be a dataset on the Hub."""
    return names[0] if len(names) == 1 else [Path(name) for name in names]


def read_data(args: argparse.Namespace, source: Any, classifier: "Classifier", **changes: Any) -> Examples:
    """Read `source` by the file flags and the classifier's fields and labels. `changes` go to `read_examples`."""
    options: dict[str, Any] = file_options(args) | {"split": "train", "fields": classifier.settings.fields}
    if changes.get("labeled") is not False:
        options |= {"taxonomy": classifier.taxonomy, "rename": classifier.settings.rename}
    return read_examples(source, **(options | changes))


def load_taxonomy(args: argparse.Namespace, data: str | None = None) -> Taxonomy | None:
    """Return the taxonomy of `--taxonomy`, else that of the dataset `data`, else None."""
    if args.taxonomy is None:
        return dataset_taxonomy(data) if data and is_dataset(data) else None
    reading = {name: getattr(args, f"taxonomy_{name}") for name in ("sheet", "encoding", "delimiter", "columns")}
    return Taxonomy.from_file(args.taxonomy, layout=args.layout, language=args.language, **reading)


def given_flags(args: argparse.Namespace) -> dict[str, Any]:
    """Return the pipeline flags that the user gave."""
    names = ("model", "device", "prompts", *FLAGS)
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def load_classifier(args: argparse.Namespace, taxonomy: Taxonomy | None, needs_labels: bool = True) -> "Classifier":
    """Load the classifier that the flags describe. With no `taxonomy`, the model may bring its own."""
    options = given_flags(args)
    if "prompts" in options:
        options["prompts"] = dict(zip(("query", "document"), args.prompts, strict=True))
    if "rollback_thresholds" in options:
        options["rollback_thresholds"] = [value for values in args.rollback_thresholds for value in values]
    if "judge" in options:
        options["judge"] = llms.build_llm(args, args.judge)
    # Mistakes are refused before the slow loading. A saved model's own labels may be what makes a table clear.
    if args.rename is not None and args.model is None:
        read_correspondence(args.rename, new=taxonomy)
    if taxonomy is not None:
        options["taxonomy"] = taxonomy
        check_depth(options.get("depth", "auto"), taxonomy)
        taxonomy.mask([*options.get("within", ()), *options.get("exclude", ())])
    elif needs_labels and args.model is None:
        raise ValueError(NO_LABELS)
    from ..checkpoints.checkpoint_files import check_folder
    from ..classifier import Classifier

    for name in ("model", "reranker"):
        check_folder(options.get(name, ""))
    quiet_libraries()
    classifier = Classifier.load(**options)
    if needs_labels and classifier.taxonomy is None:
        raise ValueError(NO_LABELS)
    return classifier
