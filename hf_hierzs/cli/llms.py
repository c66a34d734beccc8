"""The flags that say how to reach an LLM, shared by the commands that can use one."""

import argparse
import json
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..llm import LLM

# The argument of `LLM` that each flag sets.
FLAGS = {
    "llm_context": "context_tokens",
    "llm_concurrency": "concurrency",
    "llm_batch_size": "batch_size",
    "llm_timeout": "timeout",
    "llm_cache": "cache",
    "llm_parameters": "parameters",
}


def add_llm_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "reaching an LLM", "The key is OPENAI_API_KEY for OpenAI, HF_TOKEN for the Hub, else HIERZS_LLM_API_KEY."
    )
    group.add_argument("--llm-url", metavar="URL", help="such as http://localhost:11434/v1 (default: OpenAI's)")
    group.add_argument("--llm-context", type=int, metavar="N", help="the tokens that the server takes (default: 32000)")
    group.add_argument("--llm-concurrency", type=int, metavar="N", help="requests under way at once (default: 8)")
    group.add_argument("--llm-batch-size", type=int, metavar="N", help="texts or labels in a request (default: 10)")
    group.add_argument("--llm-timeout", type=float, metavar="SECONDS", help="the wait for one reply (default: 300)")
    group.add_argument("--llm-cache", metavar="DIR", help="where answers are kept (default: the Hugging Face cache)")
    group.add_argument("--llm-parameters", type=json_object, metavar="JSON", help="more fields for each request")


def json_object(text: str) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(value := json.loads(text), dict):
            return value
    raise argparse.ArgumentTypeError('must be a JSON object, as in {"name": 1}')


def add_dry_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="count the LLM's requests; send and write nothing")


def build_llm(args: argparse.Namespace, model: str) -> "LLM":
    """Return the LLM of this name, which is made once and kept in `args` for `report_usage`."""
    from ..llm import LLM

    options = {name: value for flag, name in FLAGS.items() if (value := getattr(args, flag)) is not None}
    built = vars(args).setdefault("llms", {})
    if model not in built:
        built[model] = LLM(model, args.llm_url, dry_run=getattr(args, "dry_run", False), **options)
    return built[model]


def check_llm_flags(args: argparse.Namespace) -> None:
    """Refuse a flag that would do nothing because no LLM is named."""
    if not hasattr(args, "llm_url") or any(getattr(args, name, None) for name in ("llm", "teacher", "judge")):
        return
    for name in ("judge_below", "llm_url", *FLAGS, "dry_run"):
        value = getattr(args, name, None)
        if value is not None and value is not False:
            naming = "--teacher" if hasattr(args, "teacher") else "--judge"
            raise ValueError(f"--{name.replace('_', '-')} needs an LLM. Name one with {naming} MODEL.")


def report_usage(args: argparse.Namespace, is_finished: bool) -> None:
    """Say what the command's LLMs used. After a failure that is only said if something was paid for."""
    for llm in getattr(args, "llms", {}).values():
        if not is_finished and (llm.dry_run or not llm.usage.requests):
            continue
        if llm.dry_run:
            print(f"{llm.name} at {llm.base_url} would take about {llm.usage}. Nothing was sent.", file=sys.stderr)
        else:
            print(f"{llm.name}: {llm.usage}.", file=sys.stderr)
