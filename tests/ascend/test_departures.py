"""Where Triton-Ascend differs from stock Triton. docs/triton.md has the list."""

import pytest
import torch
import triton
import triton.language as tl
from kit import check, dev, each_dtype, evaluate, ints, jit, normal, same, tl_type

NAN = float("nan")
WIDTH: tl.constexpr = 3


def test_reductions_keep_small_integer_types_and_count_bools():
    x = torch.tensor([100, 100, 7], dtype=torch.int8)
    wanted = {
        "tl.sum(x)": torch.tensor(-49, dtype=torch.int8),
        "tl.sum(x, dtype=tl.int32)": torch.tensor(207, dtype=torch.int32),
        "tl.max(x)": x.max(),
        "x.min(0)": x.min(),
        "tl.cumsum(x)": x.cumsum(0).int(),
        "tl.sum(x > 50)": torch.tensor(2, dtype=torch.int32),
    }
    check(wanted, x=x)


def test_max_propagates_nan_on_request_and_widens_bfloat16():
    x = torch.tensor([1.0, NAN, 3.0], dtype=torch.bfloat16)
    wanted = {
        "tl.max(x)": torch.tensor(3.0),
        "tl.max(x, propagate_nan=True)": torch.tensor(NAN),
        "tl.maximum(x, 2.0)": torch.tensor([2.0, 2.0, 3.0]),
    }
    check(wanted, x=x)


def test_loaded_bools_are_int8_that_negate_as_bools():
    a, b = torch.tensor([True, True, False]), torch.tensor([True, False, False])
    wanted = {"a + b": a.char() + b.char(), "~a": ~a, "~(a & b)[None, :]": ~(a & b)[None], "~(a + b)": ~(a.char() + b)}
    check(wanted, a=a, b=b)


def test_loaded_and_computed_bools_mix_in_loops_and_branches():
    @triton.jit
    def kernel(flags, out):
        at, row = tl.arange(0, 3), 0
        seen, kept = at < 0, tl.load(flags + at)
        while tl.load(flags + row * 3):
            seen |= tl.load(flags + row * 3 + at)
            if row == 1:
                kept = at > 1
            row += 1
        tl.store(out + at, ~seen)
        tl.store(out + 3 + at, ~tl.where(at > 0, kept, tl.load(flags + at)))

    out = dev(torch.zeros(6, dtype=torch.bool))
    kernel[(1,)](dev(torch.tensor([1, 0, 0, 1, 1, 0, 0, 1, 1]).bool()), out)
    same(out, torch.tensor([0, 0, 1, 0, 1, 0]).bool())


@pytest.mark.filterwarnings("ignore:Logical operators")
def test_logical_operators_take_any_integers():
    a, b = torch.tensor([0, 2, 4, 0], dtype=torch.int32), torch.tensor([0, 0, 1, 8], dtype=torch.int16)
    check({"a and b": a.bool() & b.bool(), "a or b": a.bool() | b.bool(), "not a": ~a}, a=a, b=b)


def test_a_constant_in_a_comparison_keeps_its_own_type():
    x, h = torch.tensor([0, 200], dtype=torch.uint8), torch.tensor([0.1, 1.0], dtype=torch.float16)
    check({"x < 300": x.int() < 300, "x > -1": x.int() > -1, "h < 0.1": h.float() < 0.1}, x=x, h=h)


@pytest.mark.filterwarnings("ignore:view is deprecated")
def test_order_is_kept_where_stock_triton_may_reorder():
    x = ints(1, 0, 99, 4, 6)
    check({"tl.ravel(x, can_reorder=True)": x.ravel(), "tl.view(x, (8, 3))": x.view(8, 3)}, x=x)


def test_cdiv_takes_floats_and_folds_constants():
    x = torch.tensor([7.0, -7.0, 6.0])
    check({"tl.cdiv(x, 2.0)": (x / 2).ceil(), "tl.arange(0, tl.cdiv(7, 2))": torch.arange(4).int()}, x=x)


def test_casts_wrap_unless_asked_to_saturate():
    x, n = torch.tensor([300.7, -300.7, -3.9, NAN, 3e9]), torch.tensor([300, -300, 5], dtype=torch.int32)
    wanted = {
        "x.to(tl.int8, overflow_mode='saturate')": torch.tensor([127, -128, -3, 0, 127], dtype=torch.int8),
        "tl.cast(x, tl.int32, overflow_mode='saturate')": torch.tensor([300, -300, -3, 0, 2**31 - 1]).int(),
        "n.cast(tl.uint8, overflow_mode='saturate')": torch.tensor([255, 0, 5], dtype=torch.uint8),
        "n.to(tl.float32).to(tl.int8)": n.char(),
        "n.to(tl.int8, overflow_mode='trunc')": n.char(),
    }
    check(wanted, x=x, n=n)


@each_dtype([torch.int8, torch.uint8, torch.int16, torch.float16, torch.bfloat16])
def test_narrow_atomics_leave_their_neighbours_alone(dtype):
    @triton.jit
    def kernel(p):
        mine = (tl.program_id(0) % 7).to(p.dtype.element_ty)
        tl.atomic_add(p + 1, 1)
        tl.atomic_max(p + 2, mine)
        tl.atomic_min(p + 3, mine + 1)
        tl.atomic_xchg(p + 4, 9)
        tl.atomic_cas(p + 5, 3, 8)

    x = dev(torch.full((7,), 3, dtype=dtype))
    kernel[(100,)](x)
    same(x, torch.tensor([3, 103, 6, 1, 9, 8, 3], dtype=dtype))


def test_dot_takes_bools_and_every_precision_at_full_accuracy():
    a, x = ints(2, 0, 2, 3, 5, dtype=torch.bool), torch.eye(3) * (1 + 2.0**-20)
    wanted = {"tl.dot(a, tl.trans(a))": a.int() @ a.int().T, "tl.dot(x > 0, x > 0)": torch.eye(3).int()}
    wanted |= {f"tl.dot(x, x, {option})": x * x for option in ("input_precision='hf32'", "allow_tf32=True")}
    check(wanted, a=a, x=x)


def test_dot_scaled_decodes_each_format_and_both_kinds_of_scale():
    grid = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    nibbles, b = ints(3, 0, 16, 3, 64, dtype=torch.int64), ints(4, -4, 5, 64, 5)
    a = torch.cat([grid, -grid])[nibbles]
    exponents_a, exponents_b = ints(5, -2, 3, 3, 2), ints(6, -2, 3, 5, 2)
    product = (a * (2**exponents_a).repeat_interleave(32, 1)) @ (b * (2**exponents_b).repeat_interleave(32, 1).T)
    check(
        {
            "tl.dot_scaled(packed, biased, 'e2m1', b8, signed, 'e4m3')": product,
            "tl.dot_scaled(a, biased, 'bf16', b8.to(tl.float16), signed, 'fp16', one)": product + 1,
            "tl.dot_scaled(packed, None, 'e2m1', b8.to(tl.uint8, bitcast=True), None, 'e4m3')": a @ b,
        },
        packed=(nibbles[:, ::2] | nibbles[:, 1::2] << 4).byte(),
        a=a.bfloat16(),
        b8=b.to(torch.float8_e4m3fn),
        biased=(exponents_a + 127).byte(),
        signed=exponents_b.char(),
        one=torch.ones(3, 5),
    )


def test_maths_keeps_a_narrow_float_type():
    x = normal(7, 9, dtype=torch.float16).abs()
    got = evaluate({"tl.log(x)": x, "tl.math.tanh(x)": x, "tl.sqrt_rn(x)": x}, x=x)
    torch.testing.assert_close(list(got.values()), [x.log(), x.tanh(), x.sqrt()])


def test_habits_of_the_3_2_release_still_work():
    @triton.jit
    def kernel(p):
        at = tl.arange(0, WIDTH)
        spread = tl.broadcast(tl.load(p), at)
        tl.store(p + 1 + at, spread)
        tl.store(p + 4 + at, tl.load(p + at, mask=at < 1, care_padding=False))

    x = dev(torch.arange(5.0, 12))
    kernel[(1,)](x)
    same(x, torch.tensor([5.0, 5, 5, 5, 5, 0, 0]))


def test_slips_that_newer_triton_refuses_are_accepted():
    @triton.jit(do_not_specialize=["N"])
    def kernel(p, N: tl.constexpr):
        first, at = tl.load(p), tl.arange(0, N), 7
        tl.store(p + at[:, :, None], first[None, :] + at[:, None])

    x = dev(torch.full((3,), 5.0))
    kernel[(1,)](x, 3)
    same(x, torch.tensor([5.0, 6, 7]))


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("i[1:]", "use extract_slice"),
        ("i[0]", "use extract_slice"),
        ("tl.sqrt(i)", "Expected dtype fp16/fp32/bf16, but got int32"),
        ("tl.sigmoid(i > 0)", "but got int1"),
        ("(i * 0.5) & i", "unexpected type fp32"),
        ("~(i * 0.5)", "unexpected type fp32"),
        ("i.to(tl.int8, overflow_mode='clip')", "Unknown overflow_mode 'clip'"),
        ("tl.dot(i[:, None], i[:, None])", "lhs last dimension"),
    ],
)
def test_wrong_types_are_refused(expression, message):
    with pytest.raises(triton.CompilationError, match=message):
        jit(f"def kernel():\n    i = tl.arange(0, 4)\n    x = {expression}\n").warmup(grid=(1,))


@each_dtype([torch.float16, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2])
def test_a_narrow_constant_is_the_nearest_value_of_its_type(dtype):
    numbers = [1e-8, 1e-30, 1.2345e-5, -0.0, 0.3, 3, 200.0]
    wanted = {f"tl.full((4,), {n}, {tl_type(dtype)})": torch.full((4,), float(n)).to(dtype) for n in numbers}
    for expression, got in evaluate(wanted).items():
        same(got.view(torch.uint8), wanted[expression].view(torch.uint8), expression)


def test_small_bfloat16_constants_survive_in_every_position():
    x, tiny = torch.tensor([1.0, 0.0, -3.0], dtype=torch.bfloat16), torch.tensor(1e-8, dtype=torch.bfloat16)
    wanted = {
        "x * 1e-8": x * tiny,
        "x + 1e-8": x + tiny,
        "tl.where(x > 0, x, 1e-8)": torch.where(x > 0, x, tiny),
        "tl.load(x_ptr + tl.arange(0, 3), x > 0, 1e-8)": torch.where(x > 0, x, tiny),
    }
    check(wanted, x=x)


@triton.jit
def larger_pair(a, i, b, j):
    first = (a > b) | ((a == b) & (i < j))
    return tl.where(first, a, b), tl.where(first, i, j)


@triton.jit
def first_nonzero_pair(a, i, b, j):
    return tl.where(a != 0, a, b), tl.where(a != 0, i, j)


@each_dtype([torch.int8, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_an_extremum_with_indices_gives_the_position_and_warns(dtype, axis):
    x, labels = ints(0, 0, 4, 3, 5, 7, dtype=dtype), ints(1, 100, 200, 3, 5, 7, dtype=torch.int32)
    position = torch.from_numpy(x.float().numpy().argmax(axis))
    wanted = {
        f"tl.reduce((x, labels), {axis}, larger_pair)[0]": x.amax(axis),
        f"tl.reduce((x, labels), {axis}, larger_pair)[1]": position.int(),
        f"tl.reduce((x, labels.to(tl.int64) + 9), {axis}, larger_pair)[1]": position,
    }
    with pytest.warns(RuntimeWarning, match=r":\d+: in kernel kernel: .* ignores the indices"):
        check(wanted, [larger_pair], x=x, labels=labels)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("shape", [(4, 4, 4), (1, 5, 1), (3, 1, 2), (6,), (1,)], ids=str)
def test_other_reductions_of_pairs_are_left_alone(shape):
    x, labels = ints(0, 1, 9, *shape), ints(1, 100, 200, *shape, dtype=torch.int32)
    wanted = {f"tl.argmin(x, {axis})": x.argmin(axis).int() for axis in range(len(shape))}
    wanted["tl.reduce((x, labels), 0, first_nonzero_pair)[1]"] = labels[0]
    check(wanted, [first_nonzero_pair], x=x, labels=labels)
