"""`hierzs dataset`: build a dataset that `load_dataset` reads."""

import argparse
import sys

from .options import add_file_arguments, add_taxonomy_arguments, file_options, load_taxonomy


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", metavar="NAME", help="reuters21578, 20newsgroups, wos, yelp, rcv1, ag-multi, or table for your own"
    )
    parser.add_argument("--output", required=True, metavar="DIR", help="the folder to build in")
    parser.add_argument("--source", metavar="PATH", help="your copy of the data (default: download it, if it is open)")
    parser.add_argument("--unseen", metavar="FILE", help="labels to hold out of training, one a line")
    parser.add_argument("--seed", type=int, default=0, help="for the random splits (default: 0)")
    parser.add_argument("--tree", action="store_true", help="20newsgroups: keep the groups' hierarchy")
    parser.add_argument("--reviews-per-business", type=int, metavar="N", help="yelp: keep each business's first N")
    parser.add_argument("--push-to-hub", metavar="REPO", help="also upload the build to this dataset repository")
    visibility = parser.add_mutually_exclusive_group()
    visibility.add_argument("--private", action="store_const", const=True, help="push only to a private repository")
    visibility.add_argument(
        "--public", dest="private", action="store_const", const=False, help="allow your own table to be published"
    )
    add_taxonomy_arguments(parser)
    add_file_arguments(parser)


def run(args: argparse.Namespace) -> None:
    import datasets
    from huggingface_hub.utils import disable_progress_bars

    from ..data.prepare import prepare_dataset

    if not sys.stderr.isatty():
        datasets.disable_progress_bars()
        disable_progress_bars()
    options = file_options(args) | {name: getattr(args, name) for name in ("unseen", "tree", "reviews_per_business")}
    options["taxonomy"] = load_taxonomy(args)
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    folder = prepare_dataset(
        args.name, args.output, args.source, push_to_hub=args.push_to_hub, private=args.private, seed=args.seed, **given
    )
    print(folder)
