"""What runs a backbone at inference. An engine never alters the weights that are trained and saved."""

import copy
from collections.abc import Callable, Sequence

import torch
from transformers import PreTrainedModel

from ..checkpoints.lora import has_adapters, merge_adapters
from .fused import FusedBert, can_fuse
from .int8 import CALIBRATION_TEXTS, quantized_encoder
from .runtime import fastest_dtype
from .tokens import Tokens

Engine = Callable[[dict[str, torch.Tensor]], torch.Tensor]

# In int8, the mean token vector of each of these must keep so high a cosine with the exact one.
INT8_CHECK_TEXTS = (
    "Voters queued for hours before the ballots were counted, and the orchestra opened with a violin concerto.",
    "USB-C cable 2m (black), 3 for £9",
    "Zwrot pieniędzy za zamówienie",
    "Dentistry",
)
MIN_INT8_COSINE = 0.995


def stock_engine(backbone: PreTrainedModel, output: str) -> Engine:
    return lambda inputs: getattr(backbone(**inputs), output)


def build_engine(backbone: PreTrainedModel, output: str, tokens: Tokens, dtype: torch.dtype) -> Engine:
    """Return the fastest way to compute `output` from padded inputs in `dtype`."""
    exact = inference_copy(backbone, torch.float32 if backbone.device.type == "cpu" else dtype)
    sample = tokens.pad([tokens.frame(ids) for ids in tokens.ids(["a good history of bread", "wine"], 8)], exact.device)
    if can_fuse(exact) and (fused := _fused_engine(exact, output, dtype, sample)):
        return fused
    return stock_engine(inference_copy(exact, dtype), output)


def build_int8_engine(backbone: PreTrainedModel, tokens: Tokens) -> Engine | None:
    """Return an engine for `last_hidden_state` in int8, if the model has one whose vectors stay near the exact ones."""
    exact = inference_copy(backbone, torch.float32)
    if not can_fuse(exact) or exact.config.model_type == "deberta-v2":
        return None

    def inputs_of(texts: Sequence[str]) -> dict[str, torch.Tensor]:
        return tokens.pad([tokens.frame(ids) for ids in tokens.ids(texts, 32)], exact.device)

    try:
        sample = inputs_of(INT8_CHECK_TEXTS)
        engine = quantized_encoder(exact, fastest_dtype(exact.device), inputs_of(CALIBRATION_TEXTS))
        mask = sample["attention_mask"][..., None]
        found = (engine(sample).float() * mask).sum(dim=1)
        expected = (exact(**sample).last_hidden_state * mask).sum(dim=1)
    except (AttributeError, IndexError, RuntimeError, TypeError):
        return None
    return engine if torch.cosine_similarity(found, expected).min() >= MIN_INT8_COSINE else None


def inference_copy(backbone: PreTrainedModel, dtype: torch.dtype) -> PreTrainedModel:
    """Return the model in `dtype` and without dropout or adapters, sharing every weight that needs no conversion."""
    if has_adapters(backbone):
        backbone = copy.deepcopy(backbone)
        merge_adapters(backbone)
    weights = {id(p): torch.nn.Parameter(p.detach().to(dtype), requires_grad=False) for p in backbone.parameters()}
    return copy.deepcopy(backbone, weights).eval()


def _fused_engine(
    model: PreTrainedModel, output: str, dtype: torch.dtype, sample: dict[str, torch.Tensor]
) -> Engine | None:
    """Return the fused model if it runs here and agrees with the stock one on `sample`."""

    def engine(inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        if output != "logits":
            return encoder(inputs)
        pooler = getattr(model, "pooler", None) or model.base_model.pooler
        return model.classifier(encoder(inputs) if pooler is None else pooler(encoder(inputs)))

    try:
        encoder = FusedBert(model, dtype, first_token=output == "logits")
        found, expected = engine(sample).float(), stock_engine(model, output)(sample)
    except (AttributeError, RuntimeError, TypeError):
        return None
    real = slice(None) if output == "logits" else sample["attention_mask"].bool()
    tolerance = 1e-4 if dtype == torch.float32 else 0.1
    return engine if (found - expected)[real].norm() <= tolerance * (1 + expected[real].norm()) else None
