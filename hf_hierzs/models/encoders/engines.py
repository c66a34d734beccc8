"""What runs a backbone at inference. An engine never alters the weights that are trained and saved."""

import copy
from collections.abc import Callable

import torch
from transformers import PreTrainedModel

from ..lora import has_adapters, merge_adapters
from .fused import FusedBert, can_fuse
from .tokens import Tokens

Engine = Callable[[dict[str, torch.Tensor]], torch.Tensor]


def stock_engine(backbone: PreTrainedModel, output: str) -> Engine:
    return lambda inputs: getattr(backbone(**inputs), output)


def build_engine(backbone: PreTrainedModel, output: str, tokens: Tokens, dtype: torch.dtype) -> Engine:
    """Return the fastest way to compute `output` from padded inputs in `dtype`."""
    exact = inference_copy(backbone, torch.float32 if backbone.device.type == "cpu" else dtype)
    sample = tokens.pad([tokens.frame(ids) for ids in tokens.ids(["a good history of bread", "wine"], 8)], exact.device)
    if can_fuse(exact) and (fused := _fused_engine(exact, output, dtype, sample)):
        return fused
    return stock_engine(inference_copy(exact, dtype), output)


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
        return engine if _agrees(engine, model, output, dtype, sample) else None
    except (AttributeError, RuntimeError, TypeError):
        return None


def _agrees(
    engine: Engine, model: PreTrainedModel, output: str, dtype: torch.dtype, sample: dict[str, torch.Tensor]
) -> bool:
    found, expected = engine(sample).float(), stock_engine(model, output)(sample)
    real = slice(None) if output == "logits" else sample["attention_mask"].bool()
    tolerance = 1e-4 if dtype == torch.float32 else 0.1
    return bool((found - expected)[real].norm() <= tolerance * (1 + expected[real].norm()))
