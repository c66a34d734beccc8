"""Cutting sequences into batches of like length, and running those."""

from collections.abc import Callable, Sequence

import torch

from .workers import map_side_by_side

# A CPU is fastest while a batch's activations stay in its cache; an accelerator wants far more at once.
CPU_BATCH_TOKENS = 1024
ACCELERATOR_BATCH_TOKENS = 32768


def in_batches(
    run: Callable[[list[int]], torch.Tensor],
    lengths: Sequence[int],
    device: torch.device,
    batch_size: int | None,
    side_by_side: bool = False,
) -> torch.Tensor:
    """Call `run` on batches of indices of like length, and return its rows in the original order.

    A batch holds at most `batch_size` rows and a fixed number of tokens, which is halved when memory runs out.
    With `side_by_side`, which rules out gradients, a CPU gives each core batches of its own.
    """
    order = sorted(range(len(lengths)), key=lambda i: -lengths[i])
    budget = CPU_BATCH_TOKENS if device.type == "cpu" else ACCELERATOR_BATCH_TOKENS

    def batches_from(start: int) -> list[list[int]]:
        batches = []
        while start < len(order):
            size = min(max(budget // max(lengths[order[start]], 1), 1), batch_size or len(order))
            batches.append(order[start : start + size])
            start += size
        return batches

    batches, cores = batches_from(0), torch.get_num_threads()
    outputs: list[torch.Tensor] = []
    if side_by_side and device.type == "cpu" and 1 < cores <= len(batches):
        outputs = map_side_by_side(run, batches, cores)
    while len(outputs) < len(batches):
        batch = batches[len(outputs)]
        try:
            outputs.append(run(batch))
        except RuntimeError as error:
            # MPS raises a plain RuntimeError.
            if len(batch) == 1 or not (isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)):
                raise
            budget = len(batch) * lengths[batch[0]] // 2
            batches[len(outputs) :] = batches_from(sum(map(len, outputs)))
    return torch.cat(outputs)[torch.tensor(order, device=outputs[0].device).argsort()]
