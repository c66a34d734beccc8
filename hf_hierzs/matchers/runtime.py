"""How inference runs: precision, back end and batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from .openvino_engine import import_openvino
from .workers import workers

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
BACKENDS = ("torch", "openvino")

# A CPU is fastest while a batch's activations stay in its cache; an accelerator wants far more at once.
CPU_BATCH_TOKENS = 1024
ACCELERATOR_BATCH_TOKENS = 32768


@dataclass(frozen=True)
class Runtime:
    """Choices that change speed but, beyond rounding, no score. They are never saved."""

    dtype: str = "auto"
    backend: str = "torch"
    batch_size: int | None = None
    stores_labels: bool = False
    """Whether label vectors go to disk. In training they would be stale a step later, and displace useful ones."""

    def check(self, device: torch.device) -> None:
        if self.backend == "openvino":
            if device.type != "cpu":
                raise ValueError('The openvino back end runs on a CPU. Pass device="cpu", or leave backend out.')
            import_openvino()

    def compute_dtype(self, device: torch.device) -> torch.dtype:
        return fastest_dtype(device) if self.dtype == "auto" else DTYPES[self.dtype]


def fastest_dtype(device: torch.device) -> torch.dtype:
    """Return half precision where the hardware computes in it; emulated, it is several times slower than float32."""
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return torch.bfloat16 if major >= 8 else torch.float16 if major == 7 else torch.float32
    if device.type == "mps":
        return torch.float16
    if device.type == "cpu" and torch.backends.mkldnn.is_available():
        features = torch.cpu.get_capabilities()
        if features.get("avx512_bf16") or features.get("amx_bf16"):
            return torch.bfloat16
    return torch.float32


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
        outputs = list(workers(cores).map(run, batches))
    while len(outputs) < len(batches):
        batch = batches[len(outputs)]
        try:
            outputs.append(run(batch))
        except RuntimeError as error:
            if len(batch) == 1 or not _is_out_of_memory(error):
                raise
            budget = len(batch) * lengths[batch[0]] // 2
            batches[len(outputs) :] = batches_from(sum(map(len, outputs)))
    return torch.cat(outputs)[torch.tensor(order, device=outputs[0].device).argsort()]


def _is_out_of_memory(error: Any) -> bool:
    # MPS raises a plain RuntimeError.
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)
