"""Showing the progress of a step that turns out to be slow."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm.auto import tqdm

QUIET_SECONDS = 2


def slow_step(description: str, unit: str, items: Iterable[Any] | None = None, total: int | None = None) -> tqdm:
    """Return a bar on standard error that appears only after a few seconds, and goes when the step is done."""
    is_log = not sys.stderr.isatty()  # which keeps every refresh, and where a bar cannot be erased
    interval = 3 if is_log else 0.1
    return tqdm(
        items, desc=description, total=total, unit=f" {unit}", leave=is_log, delay=QUIET_SECONDS, mininterval=interval
    )
