"""`hierzs serve`: a model as an HTTP service."""

import argparse
import math

from ..files.extras import require
from . import listening, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default=listening.LOOPBACK, help="default: %(default)s, this machine only")
    parser.add_argument("--port", type=int, default=8000, help="0 takes any free one (default: %(default)s)")
    limits = parser.add_argument_group("limits")
    limits.add_argument(
        "--max-request-mb", type=float, default=2, metavar="N", help="the largest request (default: %(default)s)"
    )
    limits.add_argument(
        "--max-texts", type=int, default=1000, metavar="N", help="the most texts in a request (default: %(default)s)"
    )
    limits.add_argument(
        "--max-open-requests", type=int, default=256, metavar="N", help="further ones get a 503 (default: %(default)s)"
    )
    options.add_taxonomy_arguments(parser)
    options.add_pipeline_arguments(parser)


def run(args: argparse.Namespace) -> None:
    for name in ("max_request_mb", "max_texts", "max_open_requests"):
        if not 0 < getattr(args, name) < math.inf:
            raise ValueError(f"--{name.replace('_', '-')} must be above 0, not {getattr(args, name):g}.")
    require("uvicorn", extra="serve")
    from ..server.api import RequestLimits, create_api

    with listening.bind(args.host, args.port) as bound:
        classify = options.build_pipeline(args, options.load_taxonomy(args))
        classify("A short text.", judge=False)  # encodes the labels, which the first request should not wait for
        api = create_api(classify, RequestLimits(args.max_request_mb, args.max_texts, args.max_open_requests))
        listening.run(api, bound, "Serving on {0} (described at {0}/docs). Ctrl+C stops it.")
