"""The processes that `accelerate launch` or `torchrun` started.

Process 0 leads: it alone reads, writes and reports, and it sends the others their texts. So machines need no shared
disk, and a job may resume with another number of processes.
"""

import datetime
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Team:
    """This process's `rank` among `size`. The default is one process on its own."""

    rank: int = 0
    size: int = 1
    group: Any = None

    def scatter(self, shares: list[Any] | None = None) -> Any:
        """Return this process's item of the leader's `shares`."""
        if shares is not None and self.size == 1:
            return shares[0]
        mine = [None]
        self._exchange(lambda distributed: distributed.scatter_object_list(mine, shares, group=self.group))
        return mine[0]

    def gather(self, share: Any) -> list[Any]:
        """Return every process's `share` to the leader, in order of rank; the others get only their own."""
        shares = [share] * (1 if self.rank else self.size)
        if self.size > 1:
            into = None if self.rank else shares
            self._exchange(lambda distributed: distributed.gather_object(share, into, group=self.group))
        return shares

    def _exchange(self, call: Callable[[Any], None]) -> None:
        import torch.distributed

        try:
            call(torch.distributed)
        except RuntimeError as error:
            raise ConnectionError(
                f"Process {self.rank} lost contact with another of the {self.size}, whose own message says why."
            ) from error


@contextmanager
def launched_team() -> Iterator[Team]:
    """Join the processes that a launcher started, if it started several."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Team()
        return
    import torch.distributed as distributed

    # Only texts and results travel, so Gloo serves GPUs too. The others wait while the leader checks a large input.
    settings: dict[str, Any] = {"backend": "gloo", "timeout": datetime.timedelta(hours=12)}
    group = distributed.new_group(**settings) if distributed.is_initialized() else None
    if group is None:
        distributed.init_process_group(**settings)
    try:
        yield Team(distributed.get_rank(), distributed.get_world_size(), group)
    finally:
        distributed.destroy_process_group(group)
