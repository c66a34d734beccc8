"""`hierzs app`: a local web page for trying texts and labelling files."""

import argparse
import signal
import time

from . import options
from .listening import LOOPBACK, bind


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    parser.add_argument("--max-upload-mb", type=float, default=20, metavar="N", help="the largest upload (default: 20)")
    options.add_pipeline_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if not 0 < args.max_upload_mb < float("inf"):
        raise ValueError(f"--max-upload-mb must be above 0, not {args.max_upload_mb:g}.")
    if args.port is not None:
        bind(LOOPBACK, args.port).close()
    taxonomy = options.load_taxonomy(args)
    from ..app import Limits, serving

    classifier = options.load_classifier(args, taxonomy, needs_labels=False)
    limits = Limits(megabytes=args.max_upload_mb)
    with serving(classifier, host=LOOPBACK, port=args.port or None, limits=limits) as address:
        print(f"Open {address} in a browser. Ctrl+C stops the app.", flush=True)
        _wait()


def _wait() -> None:
    """Sleep until Ctrl+C. A plain `kill` is made to do the same, so that it too deletes the uploads."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    while True:
        time.sleep(3600)
