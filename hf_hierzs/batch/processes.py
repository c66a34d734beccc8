"""The processes that `accelerate launch` or `torchrun` started.

Process 0 leads: it alone reads, writes and reports, and it sends the others their texts. So machines need no shared
disk, and a job may resume with another number of processes.
"""

import datetime
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Processes:
    """This process's `rank` among `size`. The default is one process on its own."""

    rank: int = 0
    size: int = 1

    def scatter(self, shares: list[Any] | None = None) -> Any:
        """Return this process's item of the leader's `shares`."""
        if shares is not None and self.size == 1:
            return shares[0]
        mine = [None]
        self._exchange("scatter_object_list", mine, shares)
        return mine[0]

    def gather(self, share: Any) -> list[Any]:
        """Return every process's `share` to the leader, in order of rank; the others get only their own."""
        shares = [share] * (1 if self.rank else self.size)
        if self.size > 1:
            self._exchange("gather_object", share, None if self.rank else shares)
        return shares

    def _exchange(self, function: str, *arguments: Any) -> None:
        import torch.distributed

        try:
            getattr(torch.distributed, function)(*arguments)
        except RuntimeError as error:
            raise ConnectionError(
                f"Process {self.rank} lost contact with another of the {self.size}, whose own message says why."
            ) from error


@contextmanager
def launched_processes() -> Iterator[Processes]:
    """Join the processes that a launcher started, if it started several."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Processes()
        return
    # Imported later, this module would keep the group alive, whose threads could then abort the process at exit.
    import torch.distributed.nn  # noqa: F401
    from torch import distributed

    # Only texts and results travel, so Gloo serves GPUs too. The others wait while the leader checks a large input.
    distributed.init_process_group("gloo", timeout=datetime.timedelta(hours=12))
    try:
        yield Processes(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
