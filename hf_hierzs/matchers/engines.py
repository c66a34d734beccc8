"""What runs a backbone at inference. An engine never alters the weights that are trained and saved."""

import copy
from collections.abc import Callable

import torch
from transformers import PreTrainedModel

from .tokens import Tokens

Engine = Callable[[dict[str, torch.Tensor]], torch.Tensor]


def stock_engine(backbone: PreTrainedModel, output: str) -> Engine:
    return lambda inputs: getattr(backbone(**inputs), output)


def build_engine(backbone: PreTrainedModel, output: str, tokens: Tokens, dtype: torch.dtype, backend: str) -> Engine:
    """Return the fastest way to compute `output` from padded inputs in `dtype` on this back end."""
    return stock_engine(inference_copy(backbone, dtype), output)


def inference_copy(backbone: PreTrainedModel, dtype: torch.dtype) -> PreTrainedModel:
    """Return the model in `dtype` and without dropout, sharing every weight that needs no conversion."""
    weights = {id(p): torch.nn.Parameter(p.detach().to(dtype), requires_grad=False) for p in backbone.parameters()}
    return copy.deepcopy(backbone, weights).eval()
