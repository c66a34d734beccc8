"""Values computed from a model's weights, kept until those change."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

import torch
from torch import nn

from ..checkpoints.lora import adapter_state

T = TypeVar("T")


class _Entry:
    """A value that is made once. Only the threads that want this value wait for it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_made = False
        self._value: Any = None

    def get(self, make: Callable[[], T]) -> T:
        with self._lock:
            if not self._is_made:
                self._value = make()
                self._is_made = True
            return self._value


class WeightCache:
    """Shared by threads. A copy or a pickle of it starts empty."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stamp: Any = None
        self._groups: dict[str, OrderedDict[Hashable, _Entry]] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return WeightCache, ()

    def refresh(self, module: nn.Module) -> None:
        """Forget everything if the weights of `module` have changed or moved since the last call."""
        tensors = _tensors(module)
        # Fused optimisers and writes through `.data` leave the version counter alone, so a sample is compared too.
        with torch.no_grad():
            sample = torch.cat([tensor.flatten()[-4:].float() for tensor in tensors])
        versions = [(tensor.data_ptr(), 0 if tensor.is_inference() else tensor._version) for tensor in tensors]
        stamp = (versions, sample.cpu().numpy().tobytes(), adapter_state(module))
        with self._lock:
            if stamp != self._stamp:
                self._stamp = stamp
                self._groups = {}

    def forget(self, group: str) -> None:
        with self._lock:
            self._groups.pop(group, None)

    def share(self, group: str, other: "WeightCache") -> None:
        """Take over a group of `other`, whose values hold for these weights too."""
        with other._lock:
            entries = OrderedDict(other._groups.get(group, ()))
        with self._lock:
            self._groups[group] = entries

    def get(self, group: str, key: Hashable, make: Callable[[], T], keep: int = 4) -> T:
        """Return the value under `key`, made if need be. A group holds the `keep` values that were last used."""
        with self._lock:
            entries = self._groups.setdefault(group, OrderedDict())
            entry = entries.setdefault(key, _Entry())
            entries.move_to_end(key)
            while len(entries) > keep:
                entries.popitem(last=False)
        return entry.get(make)


def _tensors(module: nn.Module) -> list[torch.Tensor]:
    """Return the parameters. PyTorch's own method also names them, which takes several times as long."""
    tensors = [tensor for tensor in module._parameters.values() if tensor is not None]
    for child in module._modules.values():
        if child is not None:
            tensors += _tensors(child)
    return tensors


def hash_tensors(digest: Any, tensors: Iterable[torch.Tensor]) -> None:
    """Add the bytes of `tensors` to a hashlib `digest`."""
    for tensor in tensors:
        digest.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy())
