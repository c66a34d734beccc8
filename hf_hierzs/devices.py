"""Which device a model runs on."""

import os
from typing import Any

import torch


def own_device() -> torch.device:
    """Return this process's GPU, or the CPU. Left alone, every process of a launcher would take the first GPU."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if accelerator is None or os.environ.get("ACCELERATE_USE_CPU", "").lower() == "true":
        return torch.device("cpu")
    return torch.device(accelerator.type, int(os.environ.get("LOCAL_RANK", 0)) % torch.accelerator.device_count())


def resolved_device(device: Any, current: torch.device) -> torch.device:
    """Return the device that Transformers' argument `device` names, for a model that is now on `current`."""
    if device is None or (str(device) == "cuda" and "LOCAL_RANK" in os.environ):
        return own_device()
    if not isinstance(device, int):
        return torch.device(device)
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    return current if device < 0 or accelerator is None else torch.device(accelerator.type, device)
