"""Matchers built on a Transformers model."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import torch
from transformers import AutoModel, PreTrainedModel

from ..checkpoints.lora import has_adapters, merge_adapters
from ..encoders.token_encoder import TokenEncoder
from ..store.saved_model import SavedModel
from .matcher import Matcher


class BackboneMatcher(Matcher):
    """Shares the backbone's config and adopts its modules, so that the weights keep their names.

    What is saved therefore also loads in plain Transformers.
    """

    auto_class: ClassVar[Any] = AutoModel
    output: ClassVar[str] = "last_hidden_state"

    def __init__(self, config: Any, tokenizer: Any, options: Mapping[str, Any], backbone: PreTrainedModel) -> None:
        super().__init__(backbone.config, tokenizer, options)
        self.__dict__["backbone"] = backbone
        self._modules.update(backbone._modules)
        self._parameters.update(backbone._parameters)
        self._buffers.update(backbone._buffers)
        self._non_persistent_buffers_set.update(backbone._non_persistent_buffers_set)
        self.token_encoder = TokenEncoder(backbone, self.output, self.tokens, self.cache, self.options.get("window"))
        self.config.architectures = [type(backbone).__name__]
        if self.output == "last_hidden_state" and getattr(backbone, "pooler", None) is not None:
            backbone.pooler.requires_grad_(False)
        self.eval()

    def __setattr__(self, name: str, value: Any) -> None:
        """Keep the backbone in step when one of its modules is replaced here, as PEFT does."""
        super().__setattr__(name, value)
        if "backbone" in self.__dict__ and name in self.backbone._modules:
            setattr(self.backbone, name, value)

    def _apply(self, *args: Any, **kwargs: Any) -> Self:
        """Moving or casting replaces tensors, so the backbone must be given those that it holds outside its modules."""
        super()._apply(*args, **kwargs)
        for name in self.backbone._buffers:
            self.backbone._buffers[name] = self._buffers[name]
        for name in self.backbone._parameters:
            self.backbone._parameters[name] = self._parameters[name]
        return self

    def saved_form(self) -> SavedModel:
        """Adapters are saved merged into the weights, and a backbone's own code is saved with it."""
        saved = super().saved_form()
        if self.backbone._auto_class is not None:
            saved = replace(saved, model_with_code=self.backbone)
        if has_adapters(self) or has_adapters(self.backbone):
            merged = copy.deepcopy(self.viewed_with(self.settings, None, None))
            merge_adapters(merged.backbone)
            merged._modules.update(merged.backbone._modules)
            merge_adapters(merged)
            saved = replace(saved, weights=merged.state_dict())
        return saved

    def runs_in_int8(self) -> bool:
        self.cache.refresh(self)
        return self.token_encoder.runs_in_int8()

    def train(self, mode: bool = True) -> Self:
        self.backbone.train(mode)
        return torch.nn.Module.train(self, mode)

    def get_input_embeddings(self) -> Any:
        return self.backbone.get_input_embeddings()

    def gradient_checkpointing_enable(self, *args: Any, **kwargs: Any) -> None:
        self.backbone.gradient_checkpointing_enable(*args, **kwargs)

    def gradient_checkpointing_disable(self) -> None:
        self.backbone.gradient_checkpointing_disable()
