"""Showing the progress of a step that turns out to be slow."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm.auto import tqdm

QUIET_SECONDS = 2


def slow_step(description: str, unit: str, items: Iterable[Any] | None = None, total: int | None = None) -> tqdm:
    """Return a bar on standard error that appears only after a few seconds, and goes when the step is done."""
    interval = 0.1 if sys.stderr.isatty() else 3  # a log file keeps every refresh
    return tqdm(
        items, desc=description, total=total, unit=f" {unit}", leave=False, delay=QUIET_SECONDS, mininterval=interval
    )
