"""Making the task known to `transformers.pipeline`. All reliance on how that works inside is kept here."""

from typing import Any

import torch
from transformers.pipelines import PIPELINE_REGISTRY

from .models import DEFAULT_MODEL, load_matcher
from .models.checkpoint import HUB_ARGUMENTS
from .pipeline import TASK, ZeroShotHierarchicalPipeline


class MatcherLoader:
    """The model class that `pipeline()` is given."""

    @staticmethod
    def from_pretrained(name: str, **kwargs: Any) -> Any:
        wanted = {key: kwargs[key] for key in ("config", "trust_remote_code", *HUB_ARGUMENTS) if key in kwargs}
        try:
            matcher = load_matcher(name, **wanted)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            # `pipeline()` would swallow these and load the checkpoint as a stock class. The pipeline raises them.
            if kwargs.get("device_map") is not None:
                raise
            return error
        # These models fit on one device, so a device map only says which.
        place = kwargs.get("device_map")
        if place in ("auto", "balanced", "sequential"):
            place = torch.accelerator.current_accelerator(check_available=True)
        return matcher.to(next(iter(place.values())) if isinstance(place, dict) else place)


def register() -> None:
    if TASK not in PIPELINE_REGISTRY.supported_tasks:
        PIPELINE_REGISTRY.register_pipeline(
            TASK,
            pipeline_class=ZeroShotHierarchicalPipeline,
            pt_model=MatcherLoader,
            default={"model": (DEFAULT_MODEL, "main")},
            type="text",
        )
