"""One test for each private behaviour of Triton that the front end leans on. A new release shows up here first."""

import collections

import pytest
import torch
import triton
import triton.language as tl
from kit import check, dev, ints, same
from triton.compiler import ASTSource
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def halve(x):
    return x / 2


@triton.jit
def scale(p, BLOCK: tl.constexpr):
    at = p + tl.arange(0, BLOCK)
    tl.store(at, halve(tl.load(at)))


def ttir(block):
    return scale.warmup(torch.float32, BLOCK=block, grid=(1,)).asm["ttir"]


@pytest.mark.parametrize("block", [8, 7])
def test_modules_print_in_generic_form_with_lines_and_in_silence(block, capfd):
    text = ttir(block)
    assert '"tt.load"(' in text and '"builtin.module"' in text
    assert f'"{__file__}":{scale.fn.__code__.co_firstlineno + 3}:' in text
    assert capfd.readouterr() == ("", "")


def test_callees_are_built_by_our_generator_too():
    @triton.jit
    def third(x):
        return tl.extract_slice(x + tl.arange(0, 3), (1,), (2,), (1,))

    check({"third(x)": torch.tensor([6.0, 7.0])}, using=[third], x=torch.full((3,), 5.0))


def test_regions_are_not_verified_against_powers_of_two():
    x = ints(1, -9, 9, 3, 5)
    wanted = {"tl.sum(x, 1)": x.sum(1), "tl.cumsum(x, 0)": x.cumsum(0), "tl.map_elementwise(halve, x)": x / 2}
    check(wanted, using=[halve], x=x)


def test_the_power_of_two_rule_is_lifted_only_during_our_compilations():
    ttir(6)
    with pytest.raises(ValueError, match="power of 2"):
        tl.block_type(tl.float32, [6])


def test_overrides_reach_functions_methods_and_tritons_own_library():
    x = ints(2, -2, 3, 6, dtype=torch.float16)
    exp = x.float().exp().half()
    check({"tl.exp(x)": exp, "x.exp()": exp, "tl.math.exp(x)": exp, "tl.argmax(x, 0)": x.argmax().int()}, x=x)


def test_an_operation_of_ours_is_declared_once_for_each_signature():
    @triton.jit
    def kernel(p):
        x = tl.load(p + tl.arange(0, 4))
        tl.store(p + tl.arange(0, 4), tl.flip(tl.flip(x)) + tl.flip(x.to(tl.int32)))

    text = kernel.warmup(torch.float32, grid=(1,)).asm["ttir"]
    assert text.count('sym_name = "jumar.flip.') == 2
    assert text.count('jumar.axis = "0"') == 3


def test_records_pass_through_calls_tuples_and_returns():
    @triton.jit
    def step(pair):
        return tl.advance(pair[0], (pair[1],)), 0

    @triton.jit
    def kernel(src, dst):
        window, _ = step((tl.make_block_ptr(src, (9,), (1,), (0,), (3,), (0,)), 4))
        tl.store(dst + tl.arange(0, 3), tl.load(window).to(window.dtype.element_ty))

    out = dev(torch.zeros(3))
    kernel[(1,)](dev(torch.arange(9.0)), out)
    same(out, torch.tensor([4.0, 5.0, 6.0]))


def test_a_record_may_not_change_its_type_in_a_loop():
    @triton.jit
    def kernel(src, n):
        window = tl.make_block_ptr(src, (9,), (1,), (0,), (3,), (0,))
        for _ in range(n):
            window = tl.make_block_ptr(src, (9,), (1,), (0,), (4,), (0,))
        tl.store(window, 1.0)

    with pytest.raises(triton.CompilationError, match=r"`window` enters the loop as BlockPointer<\[3\]"):
        kernel.warmup(torch.float32, 2, grid=(1,))


def test_host_descriptors_become_flat_parameters_even_inside_a_tuple():
    Pair = collections.namedtuple("Pair", "source row")

    @triton.jit
    def kernel(pair, target):
        tl.static_assert(isinstance(target, tl.tensor_descriptor))
        target.store([0, 0], pair.source.load([pair.row, 0]) + pair.source.shape[0])

    x, out = ints(3, 0, 9, 5, 12), dev(torch.zeros(3, 12))
    kernel[(1,)](
        Pair(TensorDescriptor.from_tensor(dev(x), [3, 12], padding="nan"), 3),
        TensorDescriptor.from_tensor(out, [3, 12]),
    )
    same(out, torch.cat([x[3:] + 5, torch.full((1, 12), float("nan"))]))


def test_triton_compile_gives_a_kernel_that_launches_with_all_arguments():
    compiled = triton.compile(ASTSource(scale, {"p": "*fp32", "BLOCK": "constexpr"}, {"BLOCK": 3}))
    x = dev(torch.ones(4))
    compiled[(1, 1, 1)](x, 3)
    same(x, torch.tensor([0.5, 0.5, 0.5, 1.0]))
    assert isinstance(compiled, triton.compiler.CompiledKernel)


def test_tritons_hash_of_its_library_is_never_taken(monkeypatch):
    monkeypatch.setattr(triton.runtime.cache, "triton_key", lambda: pytest.fail("it takes a second"))
    assert "tensor<11xf32>" in ttir(11)


FACTOR = tl.constexpr(2)


def test_a_changed_global_is_still_noticed(monkeypatch):
    @triton.jit
    def kernel(p):
        tl.store(p, FACTOR)

    x = dev(torch.zeros(1))
    kernel[(1,)](x)
    monkeypatch.setitem(globals(), "FACTOR", tl.constexpr(3))
    with pytest.raises(RuntimeError, match="FACTOR has changed"):
        kernel[(1,)](x)


def test_a_variable_that_lags_one_step_behind_its_equal_is_carried():
    @triton.jit
    def kernel(p, n):
        current = tl.load(p)
        previous = current
        odd = current
        for i in range(n):
            previous = current
            if i % 2 == 1:
                odd = current
            current += 1
        tl.store(p, previous * 100 + odd)

    x = dev(torch.tensor([10]))
    kernel[(1,)](x, 5)
    same(x, torch.tensor([1413]))
