"""Errors and warnings that say which file and line they are about."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

_file: ContextVar[str] = ContextVar("taxonomy_file", default="")
_is_quiet: ContextVar[bool] = ContextVar("taxonomy_is_quiet", default=False)


@contextmanager
def about(file: object) -> Iterator[None]:
    """Name `file` in the messages made inside the block, in this thread only."""
    token = _file.set(str(file))
    try:
        yield
    finally:
        _file.reset(token)


@contextmanager
def quietly() -> Iterator[None]:
    """Drop the warnings made inside the block, in this thread only."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


def refusal(message: str, line: int = 0) -> ValueError:
    """Return the error to raise. Line 0 stands for no line in particular."""
    return ValueError(_placed(message, line))


def two_ways(readings: dict[str, str], line: int = 0) -> ValueError:
    """Return the error for content that fits several layouts, given as layout to what it would mean."""
    listed = ", or ".join(f"{meaning} (layout {layout!r})" for layout, meaning in readings.items())
    return refusal(f"This could be read two ways: {listed}. Say which with --layout (`layout=` in Python).", line)


def warn(message: str, line: int = 0) -> None:
    if not _is_quiet.get():
        warnings.warn(_placed(message, line), UserWarning, stacklevel=2)


def some(items: Sequence[str], most: int = 5, spell: Callable[[str], str] = repr) -> str:
    """List the first few `items` and count the rest."""
    listed = ", ".join(spell(item[:120]) for item in items[:most])
    return listed if len(items) <= most else f"{listed} and {len(items) - most:,} more"


def _placed(message: str, line: int) -> str:
    place = ", ".join(filter(None, [_file.get(), f"line {line}" if line else ""]))
    return f"{place}: {message}" if place else message
