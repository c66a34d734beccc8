"""BERT, RoBERTa and DeBERTa-v3 inference on a CPU without padding, on oneDNN's fused kernels.

The kernels are those that `torch.compile` emits, and are private to PyTorch. `engines` checks this model against
the stock one before using it, so a release that changes them costs speed and nothing else.
"""

from functools import lru_cache
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel

from .attention import Attention, HalfPrecisionAttention, Kernel, stock_kernel

# oneDNN builds a kernel for each shape it meets, so the number of rows is rounded up.
ROW_STEP = 32
# DeBERTa's attention takes as many sequences at once as keep its scores in a core's cache.
SCORES_A_HEAD = 32768


def can_fuse(backbone: PreTrainedModel) -> bool:
    config = backbone.config
    return (
        backbone.device.type == "cpu"
        and torch.backends.mkldnn.is_available()
        and (config.model_type in ("bert", "roberta", "xlm-roberta") or _is_deberta_v3(config))
        and config.hidden_act == "gelu"
        and not getattr(config, "is_decoder", False)
    )


def _is_deberta_v3(config: Any) -> bool:
    return (
        config.model_type == "deberta-v2"
        and config.relative_attention
        and getattr(config, "share_att_key", False)
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
        and not getattr(config, "conv_kernel_size", 0)
    )


class FusedBert:
    """Maps padded inputs to `last_hidden_state`, or with `first_token` to the first position of it."""

    def __init__(self, backbone: PreTrainedModel, dtype: torch.dtype, first_token: bool) -> None:
        self.embeddings, encoder = backbone.base_model.embeddings, backbone.base_model.encoder
        self.heads = backbone.config.num_attention_heads
        self.distances = _Distances(encoder) if _is_deberta_v3(backbone.config) else None
        self.layers = [_Layer(layer, self.heads, dtype, self.distances) for layer in encoder.layer]
        self.dtype, self.first_token = dtype, first_token
        self.positions_start = getattr(self.embeddings, "padding_idx", -1) + 1

    def __call__(self, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        mask = inputs["attention_mask"].bool()
        rows, positions = mask.nonzero(as_tuple=True)
        embedded = self._embedded(inputs, rows, positions).to(self.dtype)
        hidden = nn.functional.pad(embedded, (0, 0, 0, -len(rows) % ROW_STEP))
        attention = self._attention(mask.sum(dim=1).tolist(), len(hidden))
        for layer in self.layers[:-1]:
            hidden = layer(hidden, attention)
        if self.first_token:
            return self.layers[-1](hidden, attention, (positions == 0).nonzero()[:, 0])[:, None].float()
        padded = hidden.new_zeros(*mask.shape, hidden.shape[1])
        padded[rows, positions] = self.layers[-1](hidden, attention)[: len(rows)]
        return padded

    def _attention(self, lengths: list[int], num_rows: int) -> Attention:
        if self.dtype == torch.bfloat16 and not self.distances:
            return HalfPrecisionAttention(lengths, self.heads, num_rows)
        return Attention(lengths, self.heads)

    def _embedded(self, inputs: dict[str, torch.Tensor], rows: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        if self.distances:
            return self.embeddings(inputs["input_ids"], inputs.get("token_type_ids"))[rows, positions]
        types = inputs["token_type_ids"][rows, positions] if "token_type_ids" in inputs else torch.zeros_like(rows)
        embedded = self.embeddings.word_embeddings(inputs["input_ids"][rows, positions])
        embedded += self.embeddings.position_embeddings(positions + self.positions_start)
        embedded += self.embeddings.token_type_embeddings(types)
        return self.embeddings.LayerNorm(embedded)


class _Distances:
    """DeBERTa's table of relative positions, of which a short sequence needs only a few rows."""

    def __init__(self, encoder: Any) -> None:
        self.table = encoder.get_rel_embedding().detach()
        size = len(self.table)

        @lru_cache(maxsize=1024)
        def rows_for(length: int) -> torch.Tensor:
            """Return the row for each distance from a key to a query, from `1 - length` to `length - 1`."""
            index = (encoder.get_rel_pos(torch.empty(length, 0))[0] + size // 2).clamp(0, size - 1)
            return torch.cat([index[0].flip(0), index[1:, 0]])

        self.rows_for = rows_for

    def kernel(self, qkv: "_Linear", heads: int) -> Kernel:
        """Return one layer's attention. The stock model projects the whole table again for every batch."""
        projected = qkv(self.table.to(qkv.bias.dtype)).view(len(self.table), 3, heads, -1)
        as_queries, as_keys = projected[:, :2].transpose(0, 1).contiguous()

        def attend(queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
            length = queries.shape[2]
            rows, step = self.rows_for(length), max(1, SCORES_A_HEAD // length**2)
            for_keys, for_queries = as_queries.index_select(0, rows), as_keys.index_select(0, rows.flip(0))
            attended = []
            for query, key, value in zip(queries.split(step), keys.split(step), values.split(step), strict=True):
                bias = _by_distance(key, for_keys).mT.contiguous().add_(_by_distance(query, for_queries))
                attended.append(nn.functional.scaled_dot_product_attention(query, key, value, bias, scale=1.0))
            return torch.cat(attended)

        return attend


def _by_distance(vectors: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
    """Return at `[sequence, head, i, j]` the product of vector `i` and the table's row `j - i + length - 1`.

    Each row of the result starts one column earlier in the full product, so strides do what a slow gather would.
    """
    count, heads, length, _ = vectors.shape
    products = (vectors.transpose(0, 1).flatten(1, 2) @ table.permute(1, 2, 0)).contiguous()
    size = len(table)
    strides = (length * size, count * length * size, size - 1, 1)
    return products.as_strided((count, heads, length, length), strides, length - 1)


class _Layer:
    def __init__(self, layer: Any, heads: int, dtype: torch.dtype, distances: _Distances | None) -> None:
        suffix, terms = ("_proj", 3) if distances else ("", 1)
        query, key, value = (getattr(layer.attention.self, name + suffix) for name in ("query", "key", "value"))
        scale = (terms * query.out_features // heads) ** -0.5
        # Without relative positions a key's bias moves all of a query's scores alike, which the softmax cancels.
        self.qkv: Any = _Linear(
            torch.cat([query.weight * scale, key.weight, value.weight]),
            torch.cat([query.bias * scale, key.bias * bool(distances), value.bias]),
            dtype,
        )
        self.kernel = distances.kernel(self.qkv, heads) if distances else stock_kernel
        mix, up, down = layer.attention.output.dense, layer.intermediate.dense, layer.output.dense
        self.mix: Any = _Linear(mix.weight, mix.bias, dtype)
        self.up: Any = _Linear(up.weight, up.bias, dtype)
        self.down: Any = _Linear(down.weight, down.bias, dtype)
        self.norms = [layer.attention.output.LayerNorm, layer.output.LayerNorm]

    def __call__(self, hidden: torch.Tensor, attention: Attention, keep: torch.Tensor | None = None) -> torch.Tensor:
        """`keep` are the only rows wanted back."""
        context = attention(self.qkv(hidden), self.kernel)
        if keep is not None:
            hidden, context = hidden[keep], context[keep]
        hidden = self.norms[0](self.mix.plus(context, hidden))
        return self.norms[1](self.down.plus(self.up(hidden, "gelu"), hidden))


class _Linear:
    def __init__(self, weight: torch.Tensor, bias: torch.Tensor, dtype: torch.dtype) -> None:
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight.detach().to(dtype), 1024)
        self.bias = bias.detach().to(dtype)
        self.source = weight.detach(), bias.detach()

    def __call__(self, rows: torch.Tensor, activation: str = "none") -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(rows, self.weight, self.bias, activation, [], "none")

    def plus(self, rows: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise.binary(rows, residual, self.weight, self.bias, "add")
