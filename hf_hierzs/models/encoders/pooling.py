"""Token vectors to one vector, as a sentence-transformers checkpoint prescribes."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn

from ..checkpoint import Checkpoint

# In the order in which sentence-transformers joins them.
LEGACY_MODES = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}
ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "SiLU", "Sigmoid")


def read_modules(checkpoint: Checkpoint) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """Return a checkpoint's pooling, prompts and further layers as options, and those layers' weights."""
    limits, extras = checkpoint.json("sentence_bert_config.json"), checkpoint.json("config_sentence_transformers.json")
    prompts = extras.get("prompts") or {}
    default = prompts.get(extras.get("default_prompt_name"))
    options: dict[str, Any] = {
        "window": limits.get("max_seq_length"),
        "lowercase": bool(limits.get("do_lower_case")),
        "text_prompt": default or prompts.get("query") or "",
        "label_prompt": default or prompts.get("document") or prompts.get("passage") or prompts.get("corpus") or "",
        "pooling": ["mean"],
        "include_prompt": True,
        "layers": [],
    }
    weights: dict[str, torch.Tensor] = {}
    for module in checkpoint.json("modules.json"):
        kind, folder = module["type"].rpartition(".")[2], PurePosixPath(module["path"])
        if kind == "Pooling":
            config = checkpoint.json(str(folder / "config.json"))
            legacy = [mode for key, mode in LEGACY_MODES.items() if config.get(f"pooling_mode_{key}")]
            modes = config.get("pooling_mode") or legacy or "mean"
            options["pooling"] = [modes] if isinstance(modes, str) else modes
            options["include_prompt"] = config.get("include_prompt", True)
        elif kind == "Dense":
            path = checkpoint.file(str(folder / "model.safetensors"))
            old = path or checkpoint.require(str(folder / "pytorch_model.bin"))
            state = load_file(path) if path else torch.load(old, map_location="cpu", weights_only=True)
            weights |= {f"layers.{len(options['layers'])}.{name}": tensor for name, tensor in state.items()}
            options["layers"].append(checkpoint.json(str(folder / "config.json")))
        elif kind == "Normalize":
            options["layers"].append(None)
        elif kind != "Transformer":
            raise ValueError(
                f"The model {checkpoint.name!r} has a {kind} module, and only Transformer, Pooling, Dense and "
                "Normalize are supported. Choose another checkpoint."
            )
    return options, weights


class Pooling(nn.Module):
    """Gives unit vectors of `size` numbers, in float32."""

    def __init__(self, hidden_size: int, options: Mapping[str, Any]) -> None:
        super().__init__()
        self.modes = options["pooling"]
        self.layers = nn.ModuleList(Dense(layer) if layer else Normalize() for layer in options["layers"])
        dense_sizes = [layer["out_features"] for layer in options["layers"] if layer]
        self.size = dense_sizes[-1] if dense_sizes else hidden_size * len(self.modes)

    def forward(self, hidden: torch.Tensor, mask: torch.Tensor, skip: int = 0) -> torch.Tensor:
        """Pool `[rows, tokens, hidden]` over the tokens in `mask`, leaving out the first `skip`."""
        weights = mask.to(torch.float32, copy=True)
        weights[:, :skip] = 0
        vectors = torch.cat([_pool(mode, hidden.float(), weights, skip) for mode in self.modes], dim=1)
        for layer in self.layers:
            vectors = layer(vectors)
        return nn.functional.normalize(vectors.float(), dim=1)


def _pool(mode: str, hidden: torch.Tensor, weights: torch.Tensor, first: int) -> torch.Tensor:
    if mode == "cls":
        return hidden[:, min(first, hidden.shape[1] - 1)]
    if mode == "lasttoken":
        return hidden[torch.arange(len(hidden)), first + weights.sum(dim=1).long() - 1]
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
