"""`hierzs app`: a local web page for trying texts and labelling files."""

import argparse
import signal
import time

from ..files.extras import require
from . import options
from .listening import LOOPBACK, bind


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    parser.add_argument(
        "--max-upload-mb", type=float, default=20, metavar="N", help="the largest upload (default: %(default)s)"
    )
    options.add_taxonomy_arguments(parser)
    options.add_pipeline_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if not 0 < args.max_upload_mb < float("inf"):
        raise ValueError(f"--max-upload-mb must be above 0, not {args.max_upload_mb:g}.")
    if args.port is not None:
        _check_port(args.port)
    taxonomy = options.load_taxonomy(args)
    require("gradio", extra="app")
    from transformers import pipeline

    from ..app import Limits, serving
    from ..pipeline import TASK

    classify = pipeline(TASK, taxonomy=taxonomy, **options.pipeline_options(args))
    with serving(classify, host=LOOPBACK, port=args.port, limits=Limits(megabytes=args.max_upload_mb)) as address:
        print(f"Open {address} in a browser. Ctrl+C stops the app.", flush=True)
        _wait()


def _wait() -> None:
    """Sleep until Ctrl+C. A plain `kill` is made to do the same, so that it too deletes the uploads."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        while True:
            time.sleep(3600)
    finally:
        signal.signal(signal.SIGTERM, before)


def _check_port(port: int) -> None:
    if not 0 < port < 65536:
        raise ValueError(f"--port must be from 1 to 65535, not {port}.")
    bind(LOOPBACK, port).close()
