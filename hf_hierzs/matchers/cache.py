"""Values computed from a model's weights, kept until those change."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import torch
from torch import nn

T = TypeVar("T")


class WeightCache:
    """Shared by threads. A copy or a pickle of it starts empty."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._stamp: Any = None
        self._shelves: dict[str, OrderedDict[Hashable, Any]] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return WeightCache, ()

    def refresh(self, module: nn.Module) -> None:
        """Forget everything if the weights of `module` have changed or moved since the last call."""
        tensors = [*module.parameters(), *module.buffers()]
        # Fused optimisers and writes through `.data` leave the version counter alone, so a sample is compared too.
        sample = torch.cat([tensor.detach().flatten()[-4:].float() for tensor in tensors])
        versions = [(tensor.data_ptr(), 0 if tensor.is_inference() else tensor._version) for tensor in tensors]
        stamp = (versions, sample.cpu().numpy().tobytes())
        with self.lock:
            if stamp != self._stamp:
                self._stamp, self._shelves = stamp, {}

    def forget(self, shelf: str) -> None:
        with self.lock:
            self._shelves.pop(shelf, None)

    def get(self, shelf: str, key: Hashable, make: Callable[[], T], keep: int = 4) -> T:
        """Return the value under `key`, made if need be. A shelf holds the `keep` values that were last used."""
        with self.lock:
            values = self._shelves.setdefault(shelf, OrderedDict())
            if key not in values:
                values[key] = make()
            values.move_to_end(key)
            while len(values) > keep:
                values.popitem(last=False)
            return values[key]
