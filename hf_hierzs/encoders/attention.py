"""Attention over a batch whose sequences lie end to end, with no padding between them."""

from collections.abc import Callable
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

MAX_PADDING_STEP = 16
# A row's weights have overflowed, or their product with the values may, if they sum to more.
HIGHEST_TOTAL = 1e34

Kernel = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]
"""Maps queries that are scaled already, keys and values, all `[sequences, heads, tokens, size]`, to the same shape."""


class Run(NamedTuple):
    """Consecutive sequences of one length, and the row at which they start."""

    start: int
    sequences: int
    length: int

    def of(self, rows: torch.Tensor) -> torch.Tensor:
        """Return these sequences' rows as `[sequences, tokens, channels]`."""
        return rows[self.start : self.start + self.sequences * self.length].unflatten(0, (self.sequences, -1))


def stock_kernel(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    return functional.scaled_dot_product_attention(query, key, value, scale=1.0)


class Attention:
    """Is planned once for sequences of these `lengths`, and then serves every layer."""

    def __init__(self, lengths: list[int], heads: int) -> None:
        self.heads = heads
        self.runs: list[Run] = []
        self.num_tokens = 0
        for length, same in groupby(lengths):
            self.runs.append(Run(self.num_tokens, len(list(same)), length))
            self.num_tokens += self.runs[-1].sequences * length

    def __call__(self, qkv: torch.Tensor, kernel: Kernel = stock_kernel) -> torch.Tensor:
        """Map rows that each hold a token's query, key and value to the tokens' contexts."""
        context = qkv.new_empty(len(qkv), qkv.shape[1] // 3)
        context[self.num_tokens :] = 0
        for run in self.runs:
            self._attend(run, qkv, context, kernel)
        return context

    def _attend(self, run: Run, qkv: torch.Tensor, context: torch.Tensor, kernel: Kernel) -> None:
        query, key, value = run.of(qkv).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        run.of(context).unflatten(2, (self.heads, -1)).transpose(1, 2).copy_(kernel(query, key, value))


class _Group(NamedTuple):
    """Consecutive sequences of one padded length. `parts` has the heads of each run among them, and its own length."""

    slots: slice
    length: int
    parts: list[tuple[slice, int]]


class HalfPrecisionAttention(Attention):
    """In bfloat16 PyTorch's softmax takes several times as long as the products around it, and a bare power does not.

    oneDNN takes as long to build a product for a new shape as to run it ten times, and keeps half a megabyte for each.
    So sequences are padded to a few lengths, and multiplied in a few counts, which changes no number.

    A slot holds one position of one head of a padded sequence.
    """

    def __init__(self, lengths: list[int], heads: int, num_rows: int) -> None:
        super().__init__(lengths, heads)
        self.groups = []
        slot_rows, token_slots = [], np.zeros((num_rows, heads), dtype=np.int64)
        num_slots = 0
        for length, neighbours in groupby(self.runs, lambda run: _padded_length(run.length)):
            runs = list(neighbours)
            own_lengths = np.array([run.length for run in runs for _ in range(run.sequences)])[:, None]
            starts = runs[0].start + own_lengths.cumsum(axis=0) - own_lengths
            is_real = np.arange(length) < own_lengths
            tokens = starts + np.arange(length) * is_real  # padding repeats the first token
            slot_rows.append((3 * heads * tokens[:, None] + np.arange(heads)[:, None]).ravel())
            slots = num_slots + np.arange(len(slot_rows[-1])).reshape(-1, heads, length)
            token_slots[tokens[is_real]] = slots.transpose(0, 2, 1)[is_real]

            ends = accumulate(run.sequences * heads for run in runs)
            parts = [(slice(end - run.sequences * heads, end), run.length) for run, end in zip(runs, ends, strict=True)]
            self.groups.append(_Group(slice(num_slots, num_slots + slots.size), length, parts))
            num_slots += slots.size
        queries = np.concatenate(slot_rows)
        self.slot_rows = torch.from_numpy(np.concatenate([queries, queries + heads, queries + 2 * heads]))
        self.token_slots = torch.from_numpy(token_slots.ravel())

    def __call__(self, qkv: torch.Tensor, kernel: Kernel = stock_kernel) -> torch.Tensor:
        """`kernel` takes over a sequence whose weights overflow. The keys in `qkv` are changed."""
        # Centred keys make each row's scores average 0, so the sum of its weights cannot underflow.
        all_keys = qkv.chunk(3, dim=1)[1]
        for run in self.runs:
            keys = run.of(all_keys)
            keys.sub_(keys.mean(dim=1, keepdim=True))

        size = all_keys.shape[1] // self.heads
        by_slot = qkv.view(-1, size).index_select(0, self.slot_rows).view(3, -1, size)
        sums = torch.empty_like(by_slot[0])
        totals = sums.new_empty(len(sums), 1)
        for slots, length, parts in self.groups:
            query, key, value = by_slot[:, slots].view(3, -1, length, size)
            weights = query.new_empty(len(query), length, length)
            self._multiply(query, key.mT, weights)
            weights.exp_()
            own_totals = totals[slots].view(-1, length)
            for heads, own_length in parts:
                torch.sum(weights[heads, :, :own_length], dim=2, out=own_totals[heads])
                if own_length < length:
                    weights[heads, :, own_length:] = 0
            self._multiply(weights, value, sums[slots].view(-1, length, size))
        context = sums.div_(totals).index_select(0, self.token_slots).view(len(qkv), -1)

        if not totals.max().item() < HIGHEST_TOTAL:
            token_totals = totals[self.token_slots].view(len(qkv), -1)
            for start, count, length in self.runs:
                for one in (Run(start + i * length, 1, length) for i in range(count)):
                    if not one.of(token_totals).max().item() < HIGHEST_TOTAL:
                        self._attend(one, qkv, context, kernel)
        return context

    def _multiply(self, left: torch.Tensor, right: torch.Tensor, product: torch.Tensor) -> None:
        """Multiply the matrices of all heads, for a power of two of the sequences at a time."""
        sequences = len(left) // self.heads
        sizes = [self.heads << bit for bit in range(sequences.bit_length()) if sequences >> bit & 1]
        for some_left, some_right, out in zip(left.split(sizes), right.split(sizes), product.split(sizes), strict=True):
            torch.bmm(some_left, some_right, out=out)


def _padded_length(length: int) -> int:
    """Round up by less than a quarter, and by less than `MAX_PADDING_STEP`."""
    step = min(1 << max(length.bit_length() - 3, 0), MAX_PADDING_STEP)
    return length + -length % step
