"""What a command writes to standard error: a progress bar, warnings, and the closing notes on a run."""

import sys
import warnings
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


def show_warning(message: Warning | str, *_: object, **__: object) -> None:
    """Write a warning as one line above any bars. This takes the place of `warnings.showwarning`."""
    # tqdm then draws every bar, but ends the line only of those whose delay is over.
    for bar in tqdm._instances:
        bar.delay = 0
    tqdm.write(f"warning: {' '.join(str(message).splitlines())}", file=sys.stderr)


def quiet_libraries() -> None:
    """Keep Transformers' loading bars and logs off the output. A terminal still shows downloads."""
    from huggingface_hub import utils as hub
    from transformers.utils import logging

    show_downloads = sys.stderr.isatty() and not hub.are_progress_bars_disabled()
    logging.set_verbosity_error()
    hub.logging.set_verbosity_error()
    logging.disable_progress_bar()
    if show_downloads:
        hub.enable_progress_bars()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def warn_of_cut_texts(number: int) -> None:
    if number:
        warnings.warn(f"{counted(number, 'text')} ran past the length limit and had the end cut off.", stacklevel=2)
