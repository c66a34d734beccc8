"""The fused encoder with its matrix products in 8-bit integers, for CPUs with VNNI or AMX.

Every scale is fixed or belongs to one token, so a text's vector does not depend on its batch.
"""

from typing import Any

import torch
from transformers import PreTrainedModel

from .fused import FusedBert

# The ranges of the layers' inputs are measured on these. They are part of a model's scores, so they may not change.
CALIBRATION_TEXTS = (
    "Water the seedlings in the morning and move the pots into the sun. The telescope picked up a faint galaxy!",
    "Why was I charged $12.99 twice, on 3 May (order #A-1042)?",
    "Adding an index made the query on the orders table much faster; it's now 20% of what it was.",
    "We propose a nonlinear estimator for protein-folding kinetics, and evaluate it on 314 patients (p < 0.05).",
    "STAINLESS STEEL Kettle 1.7L, 2-pack | great gift, but the lid broke after a week :(",
    "Senior mechanical engineer / Ingeniero de mantenimiento, Düsseldorf",
    "can you please tell me what time my flight leaves tomorrow",
    "Car repair",
    "ok",
)
# Other texts reach further than those, and what lies past this multiple of their range is clipped.
RANGE_MARGIN = 1.5
ATTENTION_RANGE_MARGIN = 2.5
# GELU gives nothing below -0.17, so few of a byte's values are kept for negative numbers.
GELU_MINIMUM = -0.17
GELU_ZERO = 16
MIDDLE = 128

TensorPair = tuple[torch.Tensor, torch.Tensor]


def quantized_encoder(backbone: PreTrainedModel, dtype: torch.dtype, calibration: dict[str, torch.Tensor]) -> FusedBert:
    """Return a fused encoder that computes the rest in `dtype`. `calibration` are the inputs of `CALIBRATION_TEXTS`."""
    measuring = FusedBert(backbone, torch.float32, first_token=False)
    for layer in measuring.layers:
        layer.qkv = _Measuring(layer.qkv)
        layer.mix = _Measuring(layer.mix)
        layer.up = _Measuring(layer.up)
    measuring(calibration)

    encoder = FusedBert(backbone, dtype, first_token=False)
    for layer, measured in zip(encoder.layers, measuring.layers, strict=True):
        layer.qkv = _FixedScaleLinear(layer.qkv.source, measured.qkv.range, RANGE_MARGIN, dtype)
        layer.mix = _FixedScaleLinear(layer.mix.source, measured.mix.range, ATTENTION_RANGE_MARGIN, dtype)
        layer.up = _FixedScaleLinear(layer.up.source, measured.up.range, RANGE_MARGIN, torch.float32)
        layer.down = _TokenScaleLinear(*layer.down.source)
    return encoder


class _Measuring:
    """Wraps a linear layer, and notes the lowest and the highest input of each channel."""

    def __init__(self, linear: Any) -> None:
        self.linear = linear

    def __call__(self, rows: torch.Tensor, *activation: str) -> torch.Tensor:
        self.range = rows.aminmax(dim=0)
        return self.linear(rows, *activation)

    def plus(self, rows: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
        return self(rows) + residual


class _Product:
    """Multiplies rows of bytes by weights that are rounded to a scale for each output."""

    def __init__(self, weight: torch.Tensor) -> None:
        self.scales = weight.abs().amax(dim=1).clamp(min=1e-12) / 127
        rounded = (weight / self.scales[:, None]).round().to(torch.int8)
        self.weight = torch.ops.onednn.qlinear_prepack(rounded, [1024, weight.shape[1]])
        self.zero_points = torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, levels: torch.Tensor, zero: int, bias: Any, dtype: torch.dtype, activation: str) -> torch.Tensor:
        """`levels` are floats from 0 to 256 whose fractions are dropped, and `zero` is the level that stands for 0."""
        # Going through int16 is four times as fast as converting at once.
        rows = levels.to(torch.int16).to(torch.uint8)
        weight = (self.weight, self.scales, self.zero_points)
        return torch.ops.onednn.qlinear_pointwise(rows, 1.0, zero, *weight, bias, 1.0, 0, dtype, activation, [], "none")


class _FixedScaleLinear:
    """For the output of a layer norm or of attention, whose channels keep their ranges from text to text.

    A few channels are twenty times as wide as the rest. Half of that, in log terms, is moved into the weights, as in
    SmoothQuant (Xiao et al. 2023).
    """

    def __init__(self, source: TensorPair, input_range: TensorPair, margin: float, dtype: torch.dtype) -> None:
        weight, bias = source
        low, high = input_range
        centre = (high + low) / 2
        radius = (high - low) / 2
        radius = radius.clamp(min=radius.median())
        smoothing = (radius / weight.abs().amax(dim=0).clamp(min=1e-12)).sqrt()
        step = smoothing * (radius / smoothing).max() * margin / (MIDDLE - 1)
        self.factor = 1 / step
        self.offset = MIDDLE + 0.5 - centre / step
        self.product = _Product(weight * step)
        self.bias = bias + weight @ centre
        self.dtype = dtype

    def __call__(self, rows: torch.Tensor, activation: str = "none") -> torch.Tensor:
        levels = rows.to(torch.float32, copy=True).mul_(self.factor).add_(self.offset).clamp_(0, 255)
        return self.product(levels, MIDDLE, self.bias, self.dtype, activation)

    def plus(self, rows: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
        return self(rows).add_(residual)


class _TokenScaleLinear:
    """For the output of a GELU, whose large values come and go, so that each token needs a scale of its own."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor) -> None:
        self.product = _Product(weight)
        self.bias = bias

    def plus(self, rows: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
        """Return the layer's output plus `residual`. The float32 `rows` are overwritten."""
        step = (rows.amax(dim=1, keepdim=True) / (255 - GELU_ZERO)).clamp_(min=-GELU_MINIMUM / GELU_ZERO)
        levels = rows.mul_(1 / step).add_(GELU_ZERO + 0.5)
        output = self.product(levels, GELU_ZERO, None, torch.float32, "none")
        return output.mul_(step).add_(self.bias).to(residual.dtype).add_(residual)
