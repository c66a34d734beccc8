"""`hierzs serve`: a model as an HTTP service."""

import argparse
import math
from ipaddress import ip_address

from ..files.extras import require
from . import listening, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default=listening.LOOPBACK, help="default: %(default)s, this machine only")
    parser.add_argument("--port", type=int, default=8000, help="0 takes any free one (default: %(default)s)")
    parser.add_argument(
        "--allowed-host",
        action="append",
        metavar="NAME",
        help="a name that requests may call the server by (default: localhost on loopback, else any)",
    )
    limits = parser.add_argument_group("limits")
    limits.add_argument("--max-request-mb", type=float, default=2, metavar="N", help="the largest request (default: 2)")
    limits.add_argument("--max-texts", type=int, default=1000, metavar="N", help="texts in a request (default: 1000)")
    limits.add_argument("--max-open-requests", type=int, default=256, metavar="N", help="more get a 503 (default: 256)")
    options.add_pipeline_arguments(parser)


def run(args: argparse.Namespace) -> None:
    for name in ("max_request_mb", "max_texts", "max_open_requests"):
        if not 0 < getattr(args, name) < math.inf:
            raise ValueError(f"--{name.replace('_', '-')} must be above 0, not {getattr(args, name):g}.")
    require("uvicorn", extra="serve")
    require("fastapi_offline", extra="serve")
    from ..server.api import RequestLimits, create_api

    with listening.bind(args.host, args.port) as bound:
        classifier = options.load_classifier(args, options.load_taxonomy(args))
        # This encodes the labels, which no request should wait for, unless a student answers alone.
        classifier.with_settings(defer=0 if classifier.settings.defer == 0 else 1).score(["A short text."])
        is_local = ip_address(bound.getsockname()[0]).is_loopback
        hosts = [args.host, *(args.allowed_host or ([] if is_local else ["*"]))]
        api = create_api(classifier, RequestLimits(args.max_request_mb, args.max_texts, args.max_open_requests), hosts)
        listening.run(api, bound, "Serving on {0} (described at {0}/docs). Ctrl+C stops it.")
