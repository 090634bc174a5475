"""The vendor's operators for serving, against torch's attention and products."""

import itertools
import math

import pytest
import torch
import torch.nn.functional as F
import torch_npu
from torch.testing import assert_close

HEADS = {"num_heads": 4, "num_key_value_heads": 2}
FROM_BNSD = {"BNSD": lambda x: x, "BSND": lambda x: x.transpose(1, 2), "BSH": lambda x: x.transpose(1, 2).flatten(2)}


@pytest.fixture(autouse=True)
def seeded_on_npu():
    torch.manual_seed(0)
    with torch.device("npu"):
        yield


def reference(q, k, v, visible=None):
    return F.scaled_dot_product_attention(q[None], k[None], v[None], visible, scale=0.3, enable_gqa=True)[0]


def triangle():
    return torch.ones(2048, 2048, dtype=torch.bool).triu(1)


@pytest.mark.parametrize("layout", FROM_BNSD)
@pytest.mark.parametrize("mode", [0, 2, 3, 4])
def test_prefill_of_padded_sequences(layout, mode):
    q, k, v = torch.randn(2, 4, 5, 8), torch.randn(2, 2, 9, 8), torch.randn(2, 2, 9, 8)
    expected = torch.zeros_like(q)
    for b, (rows, keys) in enumerate([(5, 9), (3, 4)]):
        ahead = torch.arange(keys) - torch.arange(rows)[:, None] - (keys - rows if mode >= 3 else 0)
        visible = (ahead <= 0) & (ahead >= (-2 if mode == 4 else -99))
        expected[b, :, :rows] = reference(q[b, :, :rows], k[b, :, :keys], v[b, :, :keys], visible)
    tensors = [FROM_BNSD[layout](x) for x in (q, k, v)]
    options = {"actual_seq_lengths": [5, 3], "actual_seq_lengths_kv": [9, 4], "input_layout": layout, **HEADS}
    options |= {"atten_mask": triangle(), "sparse_mode": mode, "pre_tokens": 2 if mode == 4 else 99, "next_tokens": 0}
    assert_close(
        torch_npu.npu_prompt_flash_attention(*tensors, scale_value=0.3, **options), FROM_BNSD[layout](expected)
    )
    output, no_sums = torch_npu.npu_fused_infer_attention_score(*tensors, scale=0.3, **options)
    assert_close((output, no_sums), (FROM_BNSD[layout](expected), torch.zeros(1)))


def test_packed_queries_on_a_paged_cache_with_rope_parts():
    q, cache, table = torch.randn(4, 4, 12), torch.randn(6, 4, 2, 12), torch.tensor([[5, 0, 3], [2, -1, -1]]).int()
    k, rope = cache[..., :8].flatten(2), cache[..., 8:].flatten(2)
    paging = {"block_table": table, "block_size": 4, "actual_seq_lengths": [3, 4], "actual_seq_lengths_kv": [10, 2]}
    options = {"input_layout": "TND", "atten_mask": triangle(), "sparse_mode": 3, "softmax_lse_flag": True}
    output, sums = torch_npu.npu_fused_infer_attention_score(
        q[..., :8], k, k, query_rope=q[..., 8:], key_rope=rope, scale=0.3, **paging, **options, **HEADS
    )
    first, second = cache[[5, 0, 3]].flatten(0, 1), cache[2]
    for token, keys in enumerate([first[:8], first[:9], first[:10], second[:2]]):
        keys = keys.transpose(0, 1)
        assert_close(output[token], reference(q[token, :, None], keys, keys[..., :8])[:, 0])
        assert_close(sums[token], (0.3 * keys.repeat_interleave(2, 0) @ q[token, :, :, None]).logsumexp(1))


def test_decoding_with_a_mask_or_pages():
    q, k, v = torch.randn(2, 4, 1, 8), torch.randn(2, 2, 6, 8), torch.randn(2, 2, 6, 8)
    expected = torch.stack([reference(q[b], k[b, :, :n], v[b, :, :n]) for b, n in enumerate([6, 2])])
    options = {"input_layout": "BNSD", "scale_value": 0.3, **HEADS}
    mask = torch.arange(6) >= torch.tensor([[6], [2]])
    assert_close(torch_npu.npu_incre_flash_attention(q, k, v, atten_mask=mask, **options), expected)
    paging = {"block_table": torch.tensor([[1], [0]]).int(), "block_size": 6, "actual_seq_lengths": [6, 2]}
    assert_close(torch_npu.npu_incre_flash_attention(q, k.flip(0), v.flip(0), **paging, **options), expected)


def test_a_sequence_without_keys_gives_zeros():
    x = torch.randn(2, 3, 8)
    output, sums = torch_npu.npu_fused_infer_attention_score(
        x, x, x, actual_seq_lengths_kv=[0, 3], softmax_lse_flag=True
    )
    assert not output[0].any() and output[1].all() and sums[0].flatten().tolist() == [math.inf] * 3


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"actual_seq_lengths_kv": [1, 4]}, ValueError, "lengths from 0 to 3"),
        ({"sparse_mode": 3}, ValueError, "needs the compressed triangle"),
        ({"input_layout": "NTD"}, NotImplementedError, "input_layout"),
        ({"atten_mask": torch.zeros(3, 3).bool().npu(), "next_tokens": 0}, ValueError, "outside pre_tokens"),
    ],
)
def test_attention_refuses(options, error, text):
    x = torch.randn(2, 3, 8)
    with pytest.raises(error, match=text):
        torch_npu.npu_fused_infer_attention_score(x, x, x, **options)


def test_grouped_products_in_every_arrangement():
    x, weight, bias, sizes = torch.randn(7, 5), torch.randn(3, 5, 4), torch.randn(3, 4), [2, 0, 5]
    parts = [F.linear(rows, w.T, b) for rows, w, b in zip(x.split(sizes), weight, bias, strict=True)]
    ends, grouped = list(itertools.accumulate(sizes)), torch_npu.npu_grouped_matmul
    assert_close(grouped(x.split(sizes), list(weight), bias=list(bias), group_type=-1), parts)
    assert_close(grouped([x], list(weight), bias=list(bias), group_list=ends), parts)
    counted = {"group_list": torch.tensor(sizes), "group_list_type": 1, "group_type": 0, "split_item": 2}
    assert_close(grouped([x], [weight], bias=[bias], **counted), [torch.cat(parts)])
    with pytest.raises(ValueError, match="does not divide 7 rows"):
        grouped([x], [weight], group_list=[2, 1, 7])


def test_grouped_products_of_int8():
    x, weight = (torch.randint(-128, 128, shape, dtype=torch.int8) for shape in [(4, 64), (2, 64, 3)])
    scale, per_token, bias, expert = torch.rand(2, 3), torch.rand(4), torch.randint(99, (2, 3)).int(), [0, 1, 1, 1]
    sums = (x.long()[:, :, None] * weight[expert]).sum(1)
    options = {"group_list": torch.tensor([1, 4]), "group_type": 0, "split_item": 3}
    grouped = torch_npu.npu_grouped_matmul
    assert_close(grouped([x], [weight], output_dtype=torch.int32, **options), [sums.int()])
    scaled = {"bias": [bias], "scale": [scale], "per_token_scale": [per_token], "output_dtype": torch.bfloat16}
    expected = (sums + bias[expert]) * scale[expert] * per_token[:, None]
    assert_close(grouped([x], [weight], **scaled, **options), [expected.bfloat16()])
    expected = (sums + 2 * x.sum(1, keepdim=True)) * scale[expert]
    widened = {"antiquant_scale": [scale], "antiquant_offset": [torch.full((2, 3), 2.0)]}
    assert_close(grouped([x.float()], [weight], **widened, **options), [expected], rtol=1e-4, atol=0.1)
    with pytest.raises(NotImplementedError, match="output_dtype"):
        grouped([x], [weight], scale=[scale], **options)
