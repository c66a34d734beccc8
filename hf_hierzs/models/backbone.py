"""Matchers built on a Transformers model."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import torch
from transformers import AutoModel, PreTrainedModel

from .encoders.token_encoder import TokenEncoder
from .matcher import Matcher


class BackboneMatcher(Matcher):
    """Shares the backbone's config and adopts its modules, so that the weights keep their names.

    What is saved therefore also loads in plain Transformers.
    """

    auto_class: ClassVar[Any] = AutoModel
    output: ClassVar[str] = "last_hidden_state"

    def __init__(
        self, config: Any, tokenizer: Any, options: Mapping[str, Any], backbone: PreTrainedModel | None = None
    ) -> None:
        if backbone is None:
            backbone = self.auto_class.from_config(config, dtype=torch.float32)
        super().__init__(backbone.config, tokenizer, options)
        self.__dict__["backbone"] = backbone
        self._modules.update(backbone._modules)
        self._parameters.update(backbone._parameters)
        self.token_encoder = TokenEncoder(backbone, self.output, self.tokens, self.cache, self.options.get("window"))
        self.config.architectures = [type(backbone).__name__]
        if self.output == "last_hidden_state" and getattr(backbone, "pooler", None) is not None:
            backbone.pooler.requires_grad_(False)
        self.eval()

    def train(self, mode: bool = True) -> Self:
        self.backbone.train(mode)
        return torch.nn.Module.train(self, mode)

    def get_input_embeddings(self) -> Any:
        return self.backbone.get_input_embeddings()

    def gradient_checkpointing_enable(self, *args: Any, **kwargs: Any) -> None:
        self.backbone.gradient_checkpointing_enable(*args, **kwargs)

    def gradient_checkpointing_disable(self) -> None:
        self.backbone.gradient_checkpointing_disable()
