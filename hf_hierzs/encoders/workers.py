"""Threads that each run whole batches on one core.

A small model's operations are too short to share among cores: the cores wait for each other after every one, and
for far longer when another program is running.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import torch

_starting = threading.Lock()


def map_side_by_side(
    run: Callable[[list[int]], torch.Tensor], batches: Sequence[list[int]], cores: int
) -> list[torch.Tensor]:
    """Return `run(batch)` for each batch. Few are queued at a time, so that a long call does not hold up the others."""
    pool = workers(cores)
    queued = 2 * cores
    futures = [pool.submit(run, batch) for batch in batches[:queued]]
    for batch in batches[queued:]:
        futures[-queued].result()
        futures.append(pool.submit(run, batch))
    return [future.result() for future in futures]


def workers(count: int) -> ThreadPoolExecutor:
    """Return a pool of `count` threads that compute without gradients. `count` is the caller's PyTorch threads."""
    with _starting:
        return _start(count, os.getpid())


@lru_cache(maxsize=2)
def _start(count: int, _process: int) -> ThreadPoolExecutor:
    def prepare() -> None:
        torch.get_num_threads()  # a thread takes the process-wide setting on first use, which would undo the next line
        torch.set_num_threads(1)
        torch.set_grad_enabled(False)

    pool, together = ThreadPoolExecutor(count, "hierzs", prepare), threading.Barrier(count)
    list(pool.map(lambda _: together.wait(), range(count)))
    # The workers' setting is their own, but it also became the default for threads yet to start.
    torch.set_num_threads(count)
    return pool
