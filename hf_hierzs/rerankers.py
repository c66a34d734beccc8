"""Loading the rerankers that a classifier's arguments name."""

import os
from collections.abc import Mapping
from typing import Any

import torch

from .checkpoints.checkpoint_files import ACCESS_ARGUMENTS
from .encoders.cache import WeightCache
from .models import Matcher, load_matcher


class RerankerLoader:
    """Loads each reranker once, with the first model's access to the Hub.

    Trust in remote code goes to the reranker that was named with the model, and not to one that a later call names.
    That one is also held for good, so that a copy or a pickle need not find its files again.
    """

    def __init__(self, loading: Mapping[str, Any], trusted: Any) -> None:
        self._access: dict[str, Any] = {name: loading.get(name) for name in ACCESS_ARGUMENTS}
        self._recent = WeightCache()
        self._held: dict[str, Matcher] = {}
        if isinstance(trusted, str | os.PathLike):
            trust = loading.get("trust_remote_code")
            self._held[str(trusted)] = load_matcher(trusted, trust_remote_code=trust, **self._access)

    def load(self, source: Any, device: torch.device) -> Matcher | None:
        if source is None or source is False:
            return None
        # Importing `Pipeline` here would register the task, and so import this module in a circle.
        source = source.model if hasattr(source, "task") else getattr(source, "matcher", source)
        if isinstance(source, Matcher):
            matcher = load_matcher(source)
        else:
            key: Any = source if isinstance(source, torch.nn.Module) else str(source)
            matcher = self._held.get(key) or self._recent.get("all", key, lambda: load_matcher(source, **self._access))
        return matcher if matcher.device == device else matcher.to(device)
