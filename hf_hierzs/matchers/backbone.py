"""Matchers built on a Transformers model."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import torch
from transformers import AutoModel, PreTrainedModel

from .base import Matcher
from .engines import Engine, build_engine, stock_engine
from .runtime import Runtime, in_batches
from .tokens import Row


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
        self.config.architectures = [type(backbone).__name__]
        if self.output == "last_hidden_state" and getattr(backbone, "pooler", None) is not None:
            backbone.pooler.requires_grad_(False)
        self.eval()

    @property
    def window(self) -> int:
        """The most tokens that one pass takes, special ones included."""
        positions = getattr(self.config, "max_position_embeddings", None) or 512
        # RoBERTa and its kin spend their first positions on padding.
        padding = getattr(getattr(self.backbone.base_model, "embeddings", None), "padding_idx", -1)
        return min(self.options.get("window") or positions, self.tokenizer.model_max_length, positions - padding - 1)

    def run(
        self,
        rows: Sequence[Row],
        runtime: Runtime | None,
        finish: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
    ) -> torch.Tensor:
        """Pass `rows` through the backbone in batches, and return `finish(output, attention_mask)` for each."""
        engine = stock_engine(self.backbone, self.output) if runtime is None else self.engine(runtime)
        device = self.device

        def step(batch: list[int]) -> torch.Tensor:
            inputs = self.tokens.pad([rows[i] for i in batch], device)
            return finish(engine(inputs), inputs["attention_mask"])

        lengths = [len(ids) for ids, _ in rows]
        return in_batches(step, lengths, device, runtime.batch_size if runtime else None, runtime is not None)

    def engine(self, runtime: Runtime) -> Engine:
        key = (runtime.compute_dtype(self.device), runtime.backend)
        return self.cache.get("engines", key, lambda: build_engine(self.backbone, self.output, self.tokens, *key), 2)

    def train(self, mode: bool = True) -> Self:
        self.backbone.train(mode)
        return torch.nn.Module.train(self, mode)

    def get_input_embeddings(self) -> Any:
        return self.backbone.get_input_embeddings()

    def gradient_checkpointing_enable(self, *args: Any, **kwargs: Any) -> None:
        self.backbone.gradient_checkpointing_enable(*args, **kwargs)

    def gradient_checkpointing_disable(self) -> None:
        self.backbone.gradient_checkpointing_disable()
