"""How inference runs: its precision and the size of its batches."""

from dataclasses import dataclass, field
from typing import Any

import torch

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16, "int8": torch.int8}


@dataclass(frozen=True)
class Runtime:
    """Choices that change speed but, beyond rounding, no score. They are never saved."""

    dtype: str = "auto"
    batch_size: int | None = None
    stores_labels: bool = False
    """Whether label vectors go to disk. In training they would be stale a step later, and displace useful ones."""
    encoded: dict[Any, torch.Tensor] | None = field(default=None, compare=False, repr=False)
    """Where the encoder keeps its vectors, for a caller that reads the same texts again with the same encoder."""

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


def has_int8(device: torch.device) -> bool:
    """Say whether `device` is a CPU that multiplies bytes without overflow, and faster than floats."""
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    features = torch.cpu.get_capabilities()
    return any(features.get(name) for name in ("avx512_vnni", "avx_vnni", "amx_int8"))
