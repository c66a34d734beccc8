import random

import pytest
import torch

from hf_hierzs.encoders.attention import Attention, HalfPrecisionAttention

HEADS, SIZE = 2, 32


def random_rows(count, seed=0):
    return torch.randn(count, 3 * HEADS * SIZE, generator=torch.Generator().manual_seed(seed)).bfloat16()


def attended(qkv, lengths):
    return HalfPrecisionAttention(lengths, HEADS, len(qkv))(qkv.clone())


def unpadded_kernel(query, key, value):
    """The arithmetic on which the scores of saved models rest."""
    weights = (query.contiguous() @ (key - key.mean(dim=2, keepdim=True)).contiguous().mT).exp_()
    return (weights @ value.contiguous()).div_(weights.sum(dim=3, keepdim=True))


@pytest.mark.parametrize("seed", range(5))
def test_padding_and_neighbours_change_no_more_than_a_rare_last_bit(seed):
    rng = random.Random(seed)
    lengths = [rng.choice([1, 3, 9, 10, 33, 35, 35, 40, 97]) for _ in range(12)]
    lengths = sorted(lengths, reverse=True) if seed else lengths
    qkv = random_rows(sum(lengths) + 5, seed) / 2
    found = attended(qkv, lengths)[:-5]
    alone = torch.cat([Attention([len(own)], HEADS)(own, unpadded_kernel) for own in qkv[:-5].split(lengths)])
    assert (found != alone).float().mean() < 0.001
    torch.testing.assert_close(found.float(), Attention(lengths, HEADS)(qkv.float())[:-5], atol=0.05, rtol=0)


def test_only_the_sequence_whose_scores_overflow_goes_to_the_stock_kernel():
    qkv = random_rows(28) / 2
    calm = attended(qkv, [10, 9, 9])
    qkv[10:19] *= 60
    found = attended(qkv, [10, 9, 9])
    assert torch.equal(found[:10], calm[:10])
    assert torch.equal(found[19:], calm[19:])
    torch.testing.assert_close(found[10:19], Attention([9], HEADS)(qkv[10:19]))


def test_batches_of_any_size_need_few_shapes_of_product(monkeypatch):
    shapes, multiply = set(), torch.bmm
    monkeypatch.setattr(torch, "bmm", lambda left, right, out: shapes.add(left.shape) or multiply(left, right, out=out))
    for count in range(1, 16):
        attended(random_rows(count * 20), [20 - count % 3] * count)
    assert shapes == {(HEADS * count, 20, size) for count in (1, 2, 4, 8) for size in (20, SIZE)}
