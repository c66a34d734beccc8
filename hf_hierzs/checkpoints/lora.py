"""LoRA and the other adapters of PEFT. Inference and saving see them merged into the weights.

PEFT is optional, and is imported only for an adapter's files or for a model that holds its layers already.
"""

import sys
from collections.abc import Hashable
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn

from .checkpoint_files import CheckpointFiles

ADAPTER_CONFIG = "adapter_config.json"


def import_peft(name: str) -> Any:
    try:
        import peft
    except ImportError as error:
        raise ImportError(f"The model {name!r} is a PEFT adapter, which needs peft. Run: pip install peft") from error
    return peft


def unwrapped(model: Any) -> Any:
    """Return the model inside a `PeftModel`, with the adapter's layers in it. Anything else comes back as it is."""
    peft = sys.modules.get("peft")
    if peft is None or not isinstance(model, peft.PeftModel):
        return model
    _check_mergeable(model.active_peft_config)
    return model.get_base_model()


def has_adapters(model: nn.Module) -> bool:
    return bool(_adapter_layers(model))


def adapter_state(model: nn.Module) -> Hashable:
    """Return which adapters are on, which changes a model's output and none of its weights."""
    return tuple((layer.disable_adapters, *layer.active_adapters) for layer in _adapter_layers(model))


def merge_adapters(model: nn.Module) -> None:
    """Fold the active adapters into the weights of `model`, in place, and take out their layers."""
    layers = set(_adapter_layers(model))

    def merge_children(parent: nn.Module) -> None:
        for name, child in list(parent.named_children()):
            if child in layers:
                child = _merged_layer(child)
                setattr(parent, name, child)
            merge_children(child)

    merge_children(model)
    vars(model).pop("peft_config", None)
    model._hf_peft_config_loaded = False


def apply_adapter(model: nn.Module, adapter: CheckpointFiles) -> None:
    """Merge the adapter that these files hold into `model`, in place."""
    peft = import_peft(adapter.name)
    config = peft.PeftConfig.from_pretrained(str(adapter.require(ADAPTER_CONFIG).parent))
    _check_mergeable(config)
    if path := adapter.file("adapter_model.safetensors"):
        weights = load_file(path)
    else:
        weights = torch.load(adapter.require("adapter_model.bin"), map_location="cpu", weights_only=True)
    trainable = {name for name, parameter in model.named_parameters() if parameter.requires_grad}
    misfit = f"The adapter {adapter.name!r} does not fit its base model as a {type(model).__name__}"
    way_out = "Load the two with PEFT yourself, and pass the PeftModel."
    try:
        wrapped = peft.PeftModel(model, config)
        unused = peft.set_peft_model_state_dict(wrapped, weights).unexpected_keys
    except (KeyError, RuntimeError, ValueError) as error:
        raise ValueError(f"{misfit}. {way_out} ({error})") from error
    if unused:
        raise ValueError(f"{misfit}: there is no place for {unused[0]}. {way_out}")
    merge_adapters(model)
    # PEFT froze the base model.
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(name in trainable)


def _check_mergeable(config: Any) -> None:
    if config.is_prompt_learning or config.is_adaption_prompt:
        raise ValueError(
            f"This adapter is a {type(config).__name__}, which cannot be merged into a model's weights. Use one that "
            "can, such as LoRA."
        )


def _adapter_layers(model: nn.Module) -> list[Any]:
    if "peft" not in sys.modules:
        return []
    from peft.tuners.tuners_utils import BaseTunerLayer
    from peft.utils import AuxiliaryTrainingWrapper

    return [module for module in model.modules() if isinstance(module, BaseTunerLayer | AuxiliaryTrainingWrapper)]


def _merged_layer(layer: Any) -> nn.Module:
    is_on = not layer.disable_adapters
    if hasattr(layer, "unload_and_optionally_merge_module"):
        return layer.unload_and_optionally_merge_module(merge=is_on, safe_merge=False, adapter_names=None)
    if is_on and not layer.merged:
        layer.merge()
    return layer.get_base_layer()
