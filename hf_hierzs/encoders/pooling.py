"""Token vectors to one vector, as a sentence-transformers checkpoint prescribes."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "SiLU", "Sigmoid")


class Pooling(nn.Module):
    """Gives unit vectors of `size` numbers, in float32."""

    def __init__(self, hidden_size: int, options: Mapping[str, Any]) -> None:
        super().__init__()
        self.modes = options["pooling"]
        self.layers = nn.ModuleList(Dense(layer) if layer else Normalize() for layer in options["layers"])
        dense_sizes = [layer["out_features"] for layer in options["layers"] if layer]
        self.size = dense_sizes[-1] if dense_sizes else hidden_size * len(self.modes)
        self.size = min(self.size, options.get("truncate_dim", self.size))

    def forward(self, hidden: torch.Tensor, mask: torch.Tensor, skip: int = 0) -> torch.Tensor:
        """Pool `[rows, tokens, hidden]` over the tokens in `mask`, leaving out the first `skip`."""
        weights = mask.to(torch.float32, copy=True)
        weights[:, :skip] = 0
        vectors = torch.cat([_pool(mode, hidden.float(), weights, skip) for mode in self.modes], dim=1)
        for layer in self.layers:
            vectors = layer(vectors)
        return nn.functional.normalize(vectors[:, : self.size].float(), dim=1)


def _pool(mode: str, hidden: torch.Tensor, weights: torch.Tensor, first: int) -> torch.Tensor:
    if mode == "cls":
        return hidden[:, min(first, hidden.shape[1] - 1)]
    if mode == "lasttoken":
        return hidden[torch.arange(len(hidden)), (first + weights.sum(dim=1).long()).clamp(max=hidden.shape[1]) - 1]
    if mode == "max":
        return hidden.masked_fill(weights[:, :, None] == 0, -1e9).amax(dim=1)
    if mode == "weightedmean":
        weights = weights * torch.arange(1, weights.shape[1] + 1, device=weights.device)
    total = weights.sum(dim=1, keepdim=True).clamp(min=1e-9)
    return (weights[:, None] @ hidden)[:, 0] / (total.sqrt() if mode == "mean_sqrt_len_tokens" else total)


class Dense(nn.Module):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        sizes = config["in_features"], config["out_features"]
        activation = (config.get("activation_function") or "Tanh").rpartition(".")[2]
        if activation not in ACTIVATIONS:
            raise ValueError(f"A dense layer has the activation {activation}; {', '.join(ACTIVATIONS)} are supported.")
        self.linear = nn.Linear(*sizes, bias=config.get("bias", True))
        self.activation = getattr(nn, activation)()
        self.residual: nn.Module | None = None
        if config.get("use_residual"):
            self.residual = nn.Identity() if sizes[0] == sizes[1] else nn.Linear(*sizes, bias=False)

    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        return self.activation(self.linear(vectors)) + (0 if self.residual is None else self.residual(vectors))


class Normalize(nn.Module):
    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        return nn.functional.normalize(vectors, dim=1)
