"""Final HIVM written by hand: what the vendor's compiler would not emit, and what the machine says to it."""

import itertools

import pytest
import torch

from jumar import _engines
from jumar.errors import CompileError, KernelError

GM = "memref<?xi64, #hivm.address_space<gm>>"
UB = "memref<8xi64, #hivm.address_space<ub>>"
FLAG = "set_pipe = #hivm.pipe<PIPE_MTE2>, static_event_id = #hivm.event<EVENT_ID1>, wait_pipe = #hivm.pipe<PIPE_V>"


def op(name, operands="", attributes="", result=None, type="i64"):
    head = f"{result} = " if result else ""
    return f'{head}"{name}"({operands}) <{{{attributes}}}> : () -> {type if result else "()"}'


def constant(name, value, type="i64"):
    return op("arith.constant", "", f"value = {value} : {type}", name, type)


def call(routine, operands):
    return op("func.call", operands, f"callee = @{routine}")


def load(*lines):
    """A vector kernel of `%out`, `%a` and `%b`. The last of the lines is line 7 of k.py."""
    return _engines.MachineKernel(f""""builtin.module"() ({{
        "func.func"() <{{sym_name = "k"}}> ({{
        ^bb0(%flags: i64, %locks: {GM}, %workspace: {GM}, %out: {GM}, %a: i64, %b: i64):
        {constant("%zero", 0)}
        {" ".join(lines)} loc("k.py":7:1)
        "func.return"() : () -> ()
        }}) {{hacc.entry, hivm.func_core_type = #hivm.func_core_type<AIV>}} : () -> ()
    }}) : () -> ()""")


def launch(kernel, a=0, b=0, blocks=1):
    out = torch.zeros(8, dtype=torch.int64, device="npu")
    kernel.launch(blocks, kernel.interface.slots([out, a, b], ["out", "a", "b"]), 0)
    return out.tolist()


def window(size, offset=0):
    attributes = (
        f"static_offsets = array<i64: {offset}>, static_sizes = array<i64: {size}>, static_strides = array<i64: 1>"
    )
    return op("memref.reinterpret_cast", "%out", attributes, "%window", GM)


def buffer(address, name="%ub"):
    return constant("%address", address) + " " + op("hivm.hir.pointer_cast", "%address", "", name, UB)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (op("hivm.hir.vteleport"), "the op hivm.hir.vteleport"),
        (call("vteleport_1d_float", "%out"), "routine vteleport_1d_float$"),
        (call("vadd_1d_float", "%out"), "routine vadd_1d_float with these operands"),
        (constant("%tiny", 1, "f8E5M2"), "no type f8E5M2"),
        (op("affine.apply", "%a", "map = affine_map<()[s0] -> (s1)>", "%r"), "cannot read affine_map"),
    ],
)
def test_what_the_tables_lack_is_refused_before_anything_runs(line, message):
    with pytest.raises(CompileError, match=f"^k.py:7: in kernel k: .*{message}"):
        load(line)


@pytest.mark.parametrize("text", ["", "func.func @k()", '"builtin.module"() ({ ^bb0: }) : () -> ()'])
def test_text_that_is_not_a_kernel_is_refused(text):
    with pytest.raises(CompileError):
        _engines.MachineKernel(text)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([op("hivm.hir.wait_flag", "", FLAG)], "an unmatched wait: no SetFlag for MTE2_V with event id 1"),
        (
            [op("hivm.hir.sync_block_wait", "", "static_flag_id = 3, pipe = #hivm.pipe<PIPE_S>")],
            "cross-core flag 3 never arrives",
        ),
        ([buffer(192 * 1024 - 32)], "on-chip overflow: UB has 196608 bytes"),
        ([buffer(0), window(8, 200), call("store_ubuf_to_gm_1d_int64_t", "%ub, %window, %zero")], "would write"),
        (
            [window(1), call("sync_block_lock", "%window")],
            "deadlock: the lock .* is at turn 0 and never comes to turn 1",
        ),
        ([op("func.call", "", "callee = @aclshmem_my_pe", "%me")], "the symmetric heap is not set up"),
    ],
)
def test_a_fault_names_its_line(lines, message):
    with pytest.raises(KernelError, match=rf"^k.py:7: in kernel k: block \d: .*{message}"):
        launch(load(*lines), blocks=2)


def test_a_load_that_the_vendor_has_lost_is_refused():
    padded = op("hivm.hir.pointer_cast", "%zero", "", "%padded", UB.replace("i64,", "i64, strided<[4]>,"))
    lines = [padded, buffer(256, "%dense"), window(8), call("copy_ubuf_to_ubuf_1d_int64_t", "%padded, %dense")]
    lines.append(call("load_gm_to_ubuf_1d_int64_t", "%window, %dense, %zero, %zero, %zero"))
    assert launch(load(*lines, call("store_ubuf_to_gm_1d_int64_t", "%dense, %window, %zero"))) == [0] * 8
    with pytest.raises(CompileError, match=r"k.py:7: .* has lost the load"):
        load(*lines, call("store_ubuf_to_gm_1d_int64_t", "%padded, %window, %zero"))
    matrix = op("hivm.hir.pointer_cast", "%zero", "", "%m", "memref<1x1x16x16xf16, #hivm.address_space<cbuf>>")
    with pytest.raises(CompileError, match=r"k.py:7: .* has lost the load"):
        load(matrix, call("mma_tile_half_to_float", "%m, %m" + ", %zero" * 4 + ", %m" + ", %zero" * 8))


def test_a_core_whose_time_is_up_holds_no_lock():
    """Short blocks spend much of their time under the launch's lock, so some time slice ends there."""
    kernel = load(op("memref.store", "%a, %out, %zero"))
    assert [launch(kernel, a, blocks=65535)[0] for a in range(20)] == list(range(20))


def test_buffers_at_one_address_are_one_memory_and_a_load_pads_its_last_block():
    kernel = load(
        op("memref.store", "%a, %out, %zero"),
        buffer(64, "%first"),
        buffer(64, "%second"),
        call("broadcast_scalar_int64_t_to_1d", "%b, %first"),
        window(1),
        call("load_gm_to_ubuf_1d_int64_t", "%window, %second, %zero, %zero, %zero"),
        window(8),
        call("store_ubuf_to_gm_1d_int64_t", "%first, %window, %zero"),
    )
    assert launch(kernel, 5, 9) == [5, 0, 0, 0, 9, 9, 9, 9]


def test_a_select_of_64_bit_values_takes_a_byte_per_element():
    kernel = load(
        buffer(0, "%words"),
        op("hivm.hir.pointer_cast", "%zero", "", "%bytes", UB.replace("i64", "i8")),
        op("memref.store", "%a, %words, %zero"),
        buffer(64, "%yes"),
        call("broadcast_scalar_int64_t_to_1d", "%b, %yes"),
        buffer(128, "%no"),
        call("broadcast_scalar_int64_t_to_1d", "%zero, %no"),
        call("vsel_vv_1d_int8_t_int64_t", "%bytes, %yes, %no, %no"),
        window(8),
        call("store_ubuf_to_gm_1d_int64_t", "%no, %window, %zero"),
    )
    assert launch(kernel, 0x01_00_00_01_01_00_00_01, 9) == [9, 0, 0, 9, 9, 0, 0, 9]


@pytest.mark.parametrize(
    ("name", "results", "reference"),
    [
        ("apply", "-d0 + s0 * 3 - 2", lambda a, b: -a + b * 3 - 2),
        ("apply", "(d0 - 1) floordiv s0 + d0 mod s0 * 100", lambda a, b: (a - 1) // b + a % b * 100),
        ("min", "d0 ceildiv s0, 2", lambda a, b: min(-(-a // b), 2)),
        ("max", "d0 * -2, s0, 0", lambda a, b: max(a * -2, b, 0)),
    ],
)
def test_affine_maps(name, results, reference):
    kernel = load(
        op(f"affine.{name}", "%a, %b", f"map = affine_map<(d0)[s0] -> ({results})>", "%r"),
        op("memref.store", "%r, %out, %zero"),
    )
    for a, b in itertools.product([-7, -6, 0, 1, 6, 7], [1, 3]):
        assert launch(kernel, a, b)[0] == reference(a, b), (a, b)
