"""The Philox generator, against a NumPy version of the published algorithm."""

import numpy as np
import pytest
import torch
from kit import check, evaluate

LOW = np.uint64(0xFFFFFFFF)


def philox(seed, counter):
    """Philox4x32-10 (Salmon et al., 2011) on the counters (counter, 0, 0, 0)."""
    c = [counter.astype(np.uint64), *[np.zeros(len(counter), np.uint64)] * 3]
    key = [np.uint64(seed) & LOW, np.uint64(seed) >> 32]
    for _ in range(10):
        first, second = c[0] * 0xD2511F53, c[2] * 0xCD9E8D57
        c = [(second >> 32) ^ c[1] ^ key[0], second & LOW, (first >> 32) ^ c[3] ^ key[1], first & LOW]
        key = [(key[0] + 0x9E3779B9) & LOW, (key[1] + 0xBB67AE85) & LOW]
    return [word.astype(np.uint32) for word in c]


@pytest.mark.parametrize("size", [4, 256, 77])
def test_integers_are_philox(size):
    for seed in (0, 123, 2**40 + 17):
        words = philox(seed, np.arange(size) + 1000)
        cases = {f"tl.randint4x(seed, tl.arange(0, {size}) + 1000)[{i}].to(tl.uint32)": words[i] for i in (0, 3)}
        check(cases, seed=torch.tensor(seed))


def test_uniform_and_normal_have_their_distributions():
    i = torch.arange(16384, dtype=torch.int32)
    uniform, gauss = evaluate({"tl.rand(7, i)": i.float(), "tl.randn(7, i)": i.float()}, i=i).values()
    levels = (i + 0.5) / len(i)
    assert uniform.min() >= 0 and uniform.max() < 1
    assert (uniform.sort().values - levels).abs().max() < 0.015
    assert (torch.special.ndtr(gauss.sort().values) - levels).abs().max() < 0.015


def test_a_value_depends_on_its_offset_alone():
    i = torch.arange(64, dtype=torch.int32)
    like = {"tl.rand(5, i)": i.float(), "tl.rand(5, i.reshape(4, 16).T)": torch.empty(16, 4)}
    flat, tiled, single = evaluate({**like, "tl.rand(5, s)": torch.empty(())}, i=i, s=i[9]).values()
    assert torch.equal(tiled, flat.reshape(4, 16).T)
    assert single == flat[9]
