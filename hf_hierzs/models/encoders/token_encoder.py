"""Running a Transformers model over sequences of tokens."""

from collections.abc import Callable, Sequence

import torch
from transformers import PreTrainedModel

from ..cache import WeightCache
from .batches import in_batches
from .engines import Engine, build_engine, stock_engine
from .runtime import Runtime
from .tokens import Framed, Tokens

Reduce = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
"""Maps a batch's output and attention mask to one row for each sequence."""


class TokenEncoder:
    """Gives the `output` of `backbone`. `window` is the most tokens that one pass takes, special ones included."""

    def __init__(
        self, backbone: PreTrainedModel, output: str, tokens: Tokens, cache: WeightCache, window: int | None = None
    ) -> None:
        self.backbone = backbone
        self.output = output
        self.tokens = tokens
        self.cache = cache
        positions = getattr(backbone.config, "max_position_embeddings", None) or 512
        # RoBERTa and its kin spend their first positions on padding.
        padding = getattr(getattr(backbone.base_model, "embeddings", None), "padding_idx", -1)
        self.window = min(window or positions, tokens.model_max_length, positions - padding - 1)

    @property
    def device(self) -> torch.device:
        return self.backbone.device

    def run(self, sequences: Sequence[Framed], reduce: Reduce, runtime: Runtime) -> torch.Tensor:
        """Return a row for each sequence, from the fastest engine."""
        dtype = runtime.compute_dtype(self.device)
        engine = self.cache.get(
            "engines", dtype, lambda: build_engine(self.backbone, self.output, self.tokens, dtype), 2
        )
        return self._run(engine, sequences, reduce, batch_size=runtime.batch_size, side_by_side=True)

    def run_for_training(self, sequences: Sequence[Framed], reduce: Reduce) -> torch.Tensor:
        """Return a row for each sequence, from the weights themselves."""
        engine = stock_engine(self.backbone, self.output)
        return self._run(engine, sequences, reduce, batch_size=None, side_by_side=False)

    def _run(
        self, engine: Engine, sequences: Sequence[Framed], reduce: Reduce, batch_size: int | None, side_by_side: bool
    ) -> torch.Tensor:
        device = self.device

        def run_batch(batch: list[int]) -> torch.Tensor:
            inputs = self.tokens.pad([sequences[i] for i in batch], device)
            return reduce(engine(inputs), inputs["attention_mask"])

        lengths = [len(ids) for ids, _ in sequences]
        return in_batches(run_batch, lengths, device, batch_size, side_by_side)
