"""A progress bar with rate and time left, and the closing notes on a run."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm


@contextmanager
def progress_bar(shown: bool = True) -> Iterator[Callable[[int, int], None]]:
    """Yield a function of the rows done and the rows in all. The bar starts at the first call, so its rate is fair."""
    bar: tqdm | None = None

    def update(done: int, total: int) -> None:
        nonlocal bar
        if bar is None:
            interval = 0.1 if sys.stderr.isatty() else 10  # a log file keeps every refresh
            bar = tqdm(total=total, initial=done, unit=" rows", mininterval=interval, miniters=1, disable=not shown)
        bar.update(done - bar.n)

    try:
        yield update
    finally:
        if bar is not None:
            bar.close()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def cut_texts_warning(number: int) -> str:
    return f"{counted(number, 'text')} ran past the length limit and had the end cut off."
