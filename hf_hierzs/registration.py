"""Making the task known to `transformers.pipeline`. All reliance on how that works inside is kept here.

`pipeline()` has no hook for the steps that come before a task's own class, so three of the names that it calls are
wrapped. For every other task they do what they did.
"""

import importlib
import os
from dataclasses import dataclass
from typing import Any

import torch
from transformers import AutoConfig
from transformers.utils import find_adapter_config_file

from .models import DEFAULT_MODEL
from .models.card import TASK
from .models.checkpoint import LOADING_ARGUMENTS, read_config
from .models.checkpoint_files import is_missing_path

AUTOMATIC_DEVICE_MAPS = ("auto", "balanced", "balanced_low_0", "sequential")


@dataclass(frozen=True)
class ModelRequest:
    """What `transformers.pipeline` was told about a model that is still to be loaded."""

    name: str
    options: dict[str, Any]
    device: Any
    dtype: Any


class MatcherLoader:
    """The task's model class. It leaves the loading to the pipeline, which alone is given the tokenizer and prompts."""

    @staticmethod
    def from_pretrained(name: str, config: Any = None, device_map: Any = None, **kwargs: Any) -> ModelRequest:
        dtype = kwargs.pop("dtype", kwargs.pop("torch_dtype", None))
        options = {key: kwargs.pop(key) for key in LOADING_ARGUMENTS if key in kwargs}
        # `pipeline()` has put into the config those of `model_kwargs` that name one of its fields.
        if refused := [key for key in kwargs if not hasattr(config, key)]:
            raise ValueError(
                f"model_kwargs has {refused[0]!r}, which this pipeline cannot honour. Leave it out, or load the model "
                "yourself and pass it."
            )
        return ModelRequest(name, {"config": config, **options}, _device_of(device_map), dtype)


def own_device() -> torch.device:
    """Return this process's GPU, or the CPU. Left alone, every process of a launcher would take the first GPU."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if accelerator is None or os.environ.get("ACCELERATE_USE_CPU", "").lower() == "true":
        return torch.device("cpu")
    return torch.device(accelerator.type, int(os.environ.get("LOCAL_RANK", 0)) % torch.accelerator.device_count())


def _device_of(device_map: Any) -> Any:
    """These models fit on one device, so a device map only says which."""
    if isinstance(device_map, dict):
        return next(iter(device_map.values()))
    return own_device() if device_map in AUTOMATIC_DEVICE_MAPS else device_map


def _load_model(model: Any, config: Any, model_classes: Any = None, task: Any = None, **kwargs: Any) -> Any:
    """The stock function keeps the config to itself, and after an error loads the checkpoint as a stock class."""
    if model_classes == (MatcherLoader,):
        return MatcherLoader.from_pretrained(model, config, **kwargs)
    from transformers.pipelines.base import load_model  # at the top, this would set off the registering too soon

    return load_model(model, config=config, model_classes=model_classes, task=task, **kwargs)


class _AutoConfig(AutoConfig):
    """The stock class calls a mistyped folder a malformed Hub id, and model2vec a reason to upgrade Transformers."""

    @classmethod
    def from_pretrained(cls, name: Any, **kwargs: Any) -> Any:
        if kwargs.get("_from_pipeline") == TASK:
            return read_config(name, **kwargs)
        return AutoConfig.from_pretrained(name, **kwargs)


def _find_adapter_config_file(name: Any, **kwargs: Any) -> Any:
    """Leave a path that does not exist to the next step, which reads the config and so raises for any task."""
    return None if is_missing_path(str(name)) else find_adapter_config_file(name, **kwargs)


def register(pipeline_class: type) -> None:
    pipelines: Any = importlib.import_module("transformers.pipelines")
    if TASK in pipelines.PIPELINE_REGISTRY.supported_tasks:
        return
    pipelines.PIPELINE_REGISTRY.register_pipeline(
        TASK,
        pipeline_class=pipeline_class,
        pt_model=MatcherLoader,
        default={"model": (DEFAULT_MODEL, "main")},
        type="text",
    )
    pipelines.load_model = _load_model
    pipelines.AutoConfig = _AutoConfig
    pipelines.find_adapter_config_file = _find_adapter_config_file
