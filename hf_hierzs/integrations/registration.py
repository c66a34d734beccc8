"""Making the task known to `transformers.pipeline`. All reliance on how that works inside is kept here."""

import inspect
import logging
from dataclasses import dataclass
from typing import Any

from transformers import AutoModel

from ..checkpoints.checkpoint import LOADING_ARGUMENTS
from ..devices import own_device
from ..encoders.profiles import ENGLISH_ENCODER, PROFILES
from ..store.card import TASK

DEFAULT_REVISION = PROFILES[ENGLISH_ENCODER].revision
AUTOMATIC_DEVICE_MAPS = ("auto", "balanced", "balanced_low_0", "sequential")


class _DefaultName(str):
    """The default model's name, which its type tells from the same name given by a user."""


@dataclass(frozen=True)
class ModelRequest:
    """What `transformers.pipeline` was told about a model that is still to be loaded."""

    name: str | None
    config: Any
    options: dict[str, Any]
    device: Any
    dtype: Any

    def loading_arguments(self) -> dict[str, Any]:
        # `pipeline()` has put into the config those of `model_kwargs` that name one of its fields.
        if refused := [key for key in self.options if key not in LOADING_ARGUMENTS and not hasattr(self.config, key)]:
            raise ValueError(
                f"model_kwargs has {refused[0]!r}, which this pipeline cannot honour. Leave it out, or load the model "
                "yourself and pass it."
            )
        return {"config": self.config} | {key: self.options[key] for key in LOADING_ARGUMENTS if key in self.options}


class MatcherLoader(AutoModel):
    """The task's model class. It leaves the loading to the pipeline, which alone is given the tokenizer and prompts.

    It must not raise, or Transformers would load the checkpoint as a stock class. Only an auto class is given
    `code_revision`.
    """

    @classmethod
    def from_pretrained(cls, name: str, device_map: Any = None, _from_pipeline: Any = None, **kwargs: Any) -> Any:
        # The caller, `load_model`, is given the user's `config` and does not pass it on.
        config = inspect.stack(context=0)[1].frame.f_locals.get("config")
        dtype = kwargs.pop("dtype", kwargs.pop("torch_dtype", None))
        source = None if isinstance(name, _DefaultName) else name
        return ModelRequest(source, config, kwargs, _device_of(device_map), dtype)


def _device_of(device_map: Any) -> Any:
    """These models fit on one device, so a device map only says which."""
    if isinstance(device_map, dict):
        return next(iter(device_map.values()))
    return own_device() if device_map in AUTOMATIC_DEVICE_MAPS else device_map


def _is_not_about_our_default(record: logging.LogRecord) -> bool:
    """Transformers advises naming a model and a revision. Ours is pinned, and naming none lets the language choose."""
    return f"defaulted to {ENGLISH_ENCODER} and revision {DEFAULT_REVISION}" not in str(record.msg)


def register(pipeline_class: type) -> None:
    from transformers.pipelines import PIPELINE_REGISTRY  # at the top, this would set off the registering too soon

    if TASK in PIPELINE_REGISTRY.supported_tasks:
        return
    default = {"model": (_DefaultName(ENGLISH_ENCODER), DEFAULT_REVISION)}
    PIPELINE_REGISTRY.register_pipeline(TASK, pipeline_class, pt_model=MatcherLoader, default=default, type="text")
    logging.getLogger("transformers.pipelines").addFilter(_is_not_about_our_default)
