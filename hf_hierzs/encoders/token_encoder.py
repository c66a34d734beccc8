"""Running a Transformers model over sequences of tokens."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from transformers import PreTrainedModel

from .batches import in_batches
from .cache import WeightCache
from .engines import Engine, build_engine, build_int8_engine, stock_engine
from .runtime import Runtime, fastest_dtype, has_int8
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
        # XLNet has -1 for "no limit".
        positions = max(getattr(backbone.config, "max_position_embeddings", None) or 0, 0) or 512
        # RoBERTa and its kin spend their first positions on padding.
        padding = getattr(getattr(backbone.base_model, "embeddings", None), "padding_idx", None)
        self.positions = positions if padding is None else positions - padding - 1
        self.window = min(window or tokens.model_max_length, self.positions)
        # T5 says so itself. It clips what overflows, so its output would not show it.
        self.overflows_float16 = bool(backbone._keep_in_fp32_modules)

    @property
    def device(self) -> torch.device:
        return self.backbone.device

    def runs_in_int8(self) -> bool:
        """Say whether this CPU has int8 products, and this model keeps its vectors in them."""
        if self.output != "last_hidden_state" or not has_int8(self.device):
            return False
        # The engine is kept, so a caller's autocast would round its scales for good.
        with torch.autocast(self.device.type, enabled=False):
            return self._engine(torch.int8) is not None

    def run(self, sequences: Sequence[Framed], reduce: Reduce, runtime: Runtime) -> torch.Tensor:
        """Return a row for each sequence, from the fastest engine."""
        dtype = runtime.compute_dtype(self.device)
        if dtype == torch.float16 and not self.overflows_float16:
            rows = self._run_in(dtype, sequences, reduce, runtime)
            if self._fits_float16(rows):
                return rows
        rows = self._run_in(torch.float32 if dtype == torch.float16 else dtype, sequences, reduce, runtime)
        if not rows.isfinite().all():
            raise ValueError("The model gives numbers that are not finite, so its weights are damaged. Load it again.")
        return rows

    def run_for_training(self, sequences: Sequence[Framed], reduce: Reduce) -> torch.Tensor:
        """Return a row for each sequence, from the weights themselves."""
        engine = stock_engine(self.backbone, self.output)
        run = partial(self._run, engine, sequences, reduce, batch_size=None, side_by_side=False)
        device_type = self.device.type
        if not torch.is_autocast_enabled(device_type) or torch.get_autocast_dtype(device_type) != torch.float16:
            return run()
        if not self.overflows_float16 and self._fits_float16(rows := run()):
            return rows
        with torch.autocast(device_type, enabled=False):
            return run()

    def _fits_float16(self, rows: torch.Tensor) -> bool:
        """Say whether `rows` came through float16 whole. If they did not, float32 takes its place from now on."""
        if rows.isfinite().all():
            return True
        self.overflows_float16 = True
        warnings.warn("This model overflows in float16, so it is run in float32, which is slower.", stacklevel=2)
        return False

    def _run_in(
        self, dtype: torch.dtype, sequences: Sequence[Framed], reduce: Reduce, runtime: Runtime
    ) -> torch.Tensor:
        # Training may have moved the weights to where int8 no longer serves.
        engine = self._engine(dtype) or self._engine(fastest_dtype(self.device))
        return self._run(engine, sequences, reduce, batch_size=runtime.batch_size, side_by_side=True)

    def _engine(self, dtype: torch.dtype) -> Any:
        if dtype == torch.int8:
            build: Callable[[], Any] = partial(build_int8_engine, self.backbone, self.tokens)
        else:
            build = partial(build_engine, self.backbone, self.output, self.tokens, dtype)
        return self.cache.get("engines", dtype, build, keep=3)

    def _run(
        self, engine: Engine, sequences: Sequence[Framed], reduce: Reduce, batch_size: int | None, side_by_side: bool
    ) -> torch.Tensor:
        device = self.device

        def run_batch(batch: list[int]) -> torch.Tensor:
            inputs = self.tokens.pad([sequences[i] for i in batch], device)
            return reduce(engine(inputs), inputs["attention_mask"])

        lengths = [len(ids) for ids, _ in sequences]
        return in_batches(run_batch, lengths, device, batch_size, side_by_side)
