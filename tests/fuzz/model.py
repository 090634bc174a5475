"""The meaning of a kernel: runs its source with NumPy standing in for `triton.language`.

Whatever Triton leaves open raises Undefined, so every result of the model is the only right one.
"""

import builtins
import operator
import types

import ml_dtypes
import numpy as np

DTYPES = {
    "int1": np.dtype(bool),
    **{name: np.dtype(name) for name in ["int8", "uint8", "int16", "int32", "uint32", "int64"]},
    **{name: np.dtype(name) for name in ["float16", "float32", "float64"]},
    "bfloat16": np.dtype(ml_dtypes.bfloat16),
}
FLOAT_BITS = {DTYPES["bfloat16"]: 8, DTYPES["float16"]: 11, DTYPES["float32"]: 24, DTYPES["float64"]: 53}
MAX_STEPS = 200


class Undefined(Exception):
    pass


def require(condition, why):
    if not np.all(condition):
        raise Undefined(why)


def convert(a, dtype):
    if a.dtype in FLOAT_BITS and dtype.kind in "iu":
        a = np.trunc(a.astype(np.float64))
        require((a >= np.iinfo(dtype).min) & (a < np.iinfo(dtype).max), "float out of an integer's range")
    if dtype == DTYPES["bfloat16"]:
        require((a.astype(np.float32) == a.astype(np.float64)) | (a != a), "rounded twice")
        a = a.astype(np.float32)
    return a.astype(dtype)


def remainder(a, b):
    require((b != 0) & ((b.astype(np.int64) != -1) | (a != np.iinfo(a.dtype).min)), "division fault")
    return np.fmod(a, b)


def quotient(a, b):
    return (a - remainder(a, b)) // b


def unify(x, y):
    """Two arrays of one type. A Python number takes the type of the tile beside it."""
    dtype = np.result_type(*(v.a.dtype for v in (x, y) if isinstance(v, Tile)))
    return [v.a.astype(dtype) if isinstance(v, Tile) else np.asarray(v, dtype) for v in (x, y)]


def binary(function, swap=False):
    def apply(x, y):
        return Tile(function(*(unify(y, x) if swap else unify(x, y))))

    return apply


class Tile:
    def __init__(self, a):
        self.a = np.asarray(a)

    def to(self, dtype):
        return Tile(convert(self.a, dtype))

    def __getitem__(self, index):
        return Tile(self.a[index])

    def __neg__(self):
        return Tile(-self.a)

    def __invert__(self):
        return Tile(~self.a)

    def __bool__(self):
        return bool(self.a)

    def __index__(self):
        return int(self.a)

    def moved(self, function):
        return Tile(function(self.a))


for name in ["add", "sub", "mul", "and", "or", "xor", "lshift", "rshift", "floordiv", "mod"]:
    function = {"floordiv": quotient, "mod": remainder}.get(name) or getattr(operator, f"__{name}__")
    setattr(Tile, f"__{name}__", binary(function))
    setattr(Tile, f"__r{name}__", binary(function, swap=True))
for name in ["lt", "le", "gt", "ge", "eq", "ne"]:
    setattr(Tile, f"__{name}__", binary(getattr(operator, name)))


class Pointer:
    """Element offsets into `memory`, of which a program owns one region, so that programs never race."""

    def __init__(self, memory, at, owned):
        self.memory, self.at, self.owned = memory, np.asarray(at, np.int64), owned

    def __add__(self, offset):
        return self.moved(lambda at: at + array(offset).astype(np.int64))

    def __sub__(self, offset):
        return self + -offset

    def __getitem__(self, index):
        return self.moved(lambda at: at[index])

    def moved(self, function):
        return Pointer(self.memory, function(self.at), self.owned)

    def lanes(self, mask, value):
        at, live = np.broadcast_arrays(self.at, array(True if mask is None else mask))
        require(at.shape == self.at.shape, "the mask is larger than the pointer")
        require((at[live] >= self.owned.start) & (at[live] < self.owned.stop), "out of bounds")
        return at[live], live, np.broadcast_to(convert(array(value), self.memory.dtype), at.shape)


def array(value):
    return value.a if isinstance(value, Tile) else np.asarray(value)


def load(pointer, mask=None, other=None):
    at, live, result = pointer.lanes(mask, 0 if other is None else other)
    result = result.copy()
    result[live] = pointer.memory[at]
    return Tile(result)


def store(pointer, value, mask=None):
    at, live, values = pointer.lanes(mask, value)
    pointer.memory[at] = values[live]
    require((pointer.memory[at] == values[live]) | (values[live] != values[live]), "lanes race for an address")
    require((pointer.memory[at] != pointer.memory[at]) == (values[live] != values[live]), "lanes race for an address")


def atomic(function):
    def apply(pointer, value, mask=None):
        at, live, values = pointer.lanes(mask, value)
        old = load(pointer, mask)
        repeats = len(np.unique(at)) < len(at)
        require(not repeats or function is not np.add or values.dtype not in FLOAT_BITS, "inexact sum")
        require((values == values) & (old.a == old.a), "NaN has no place in the order")
        function.at(pointer.memory, at, values[live])
        return None if repeats else old

    return apply


def in_any_order(function, *operands):
    """A sum of products, which must be exact for its order not to matter."""
    dtype = operands[-1].dtype
    if dtype not in FLOAT_BITS:
        return Tile(function(*(a.astype(np.int64) for a in operands)).astype(dtype))
    wide = [a.astype(np.float64) for a in operands]
    unit = next((u for u in (1, 2, 4, 16) if all((a * u % 1 == 0).all() for a in wide)), None)
    require(unit is not None, "inexact sum")
    require(function(*map(np.abs, wide)) * unit ** min(len(wide), 2) <= 2.0 ** FLOAT_BITS[dtype], "inexact sum")
    return Tile(function(*wide).astype(dtype))


def cumsum(x, axis, reverse=False):
    turn = (lambda a: np.flip(a, axis)) if reverse else np.asarray
    return in_any_order(lambda a: turn(turn(a).cumsum(axis)), x.a)


def dot(x, y, acc=None, out_dtype=None):
    acc = np.zeros((), out_dtype) if acc is None else acc.a
    return in_any_order(lambda a, b, c: a @ b + c, x.a, y.a, acc)


def ordered(function):
    def apply(x, *arguments, **options):
        require(x.a == x.a, "NaN has no place in the order")
        return Tile(function(x.a, *arguments, **options))

    return apply


def where(condition, x, y):
    require(x is not None, "the old values of lanes that share an address")
    if isinstance(x, Pointer):
        require(x.memory is y.memory, "pointers into two allocations")
        return x.moved(lambda at: np.where(condition.a, at, y.at))
    return Tile(np.where(condition.a, *unify(x, y)))


def window(x, offsets, sizes, strides):
    slices = [
        slice(int(at), int(at) + (n - 1) * step + 1, step) for at, n, step in zip(offsets, sizes, strides, strict=True)
    ]
    require([0 <= s.start < s.stop <= n for s, n in zip(slices, x.a.shape, strict=True)], "a slice outside its tile")
    return tuple(slices)


def insert_slice(x, part, *place):
    result = x.a.copy()
    result[window(x, *place)] = part.a
    return Tile(result)


LANGUAGE = {
    **DTYPES,
    "arange": lambda low, high: Tile(np.arange(low, high, dtype=np.int32)),
    "full": lambda shape, value, dtype: Tile(np.full(shape, array(value), dtype)),
    "load": load,
    "store": store,
    "atomic_add": atomic(np.add),
    "atomic_max": atomic(np.maximum),
    "atomic_xor": atomic(np.bitwise_xor),
    "where": where,
    "abs": lambda x: x.moved(np.abs),
    "floor": lambda x: x.moved(np.floor),
    "minimum": binary(np.fmin),
    "maximum": binary(np.fmax),
    "broadcast_to": lambda x, shape: x.moved(lambda a: np.broadcast_to(a, shape)),
    "reshape": lambda x, shape: x.moved(lambda a: a.reshape(shape)),
    "permute": lambda x, order: x.moved(lambda a: a.transpose(order)),
    "flip": lambda x, axis: x.moved(lambda a: np.flip(a, axis)),
    "join": lambda x, y: Tile(np.stack([x.a, y.a], -1)),
    "split": lambda x: (x[..., 0], x[..., 1]),
    "gather": lambda x, index, axis: Tile(np.take_along_axis(x.a, index.a, axis)),
    "sum": lambda x, axis, keep_dims=False: in_any_order(lambda a: a.sum(axis, keepdims=keep_dims), x.a),
    "max": lambda x, axis, keep_dims=False: Tile(np.fmax.reduce(x.a, axis, keepdims=keep_dims)),
    "min": lambda x, axis, keep_dims=False: Tile(np.fmin.reduce(x.a, axis, keepdims=keep_dims)),
    "argmax": ordered(lambda a, axis, keep_dims=False: a.argmax(axis, keepdims=keep_dims).astype(np.int32)),
    "sort": ordered(lambda a: np.sort(a.astype(np.float64) if a.dtype in FLOAT_BITS else a).astype(a.dtype)),
    "cumsum": cumsum,
    "dot": dot,
    "extract_slice": lambda x, *place: x[window(x, *place)],
    "insert_slice": insert_slice,
    "get_element": lambda x, index: x[window(x, index, [1] * len(index), [1] * len(index))].moved(np.squeeze),
}


def counted(*bounds):
    steps = builtins.range(*bounds)
    require(len(steps) <= MAX_STEPS, "a long loop")
    return (Tile(np.int32(step)) for step in steps)


def run(case):
    """The bytes of every allocation after the launch."""
    allocations = [data.copy() for data in case.allocations]
    code = compile(case.source, "<model>", "exec")
    for program in range(case.programs):
        tl = types.SimpleNamespace(**LANGUAGE, program_id=lambda _, program=program: Tile(np.int32(program)))
        scope, views, arguments = {"tl": tl, "range": counted}, {}, []
        for view in case.views:
            memory = views.setdefault(
                (view.allocation, view.dtype), allocations[view.allocation].view(DTYPES[view.dtype])
            )
            size = len(memory) // case.programs
            arguments.append(Pointer(memory, view.start, range(program * size, (program + 1) * size)))
        exec(code, scope)
        with np.errstate(all="ignore"):
            scope["kernel"](*arguments, *(Tile(np.int32(n)) for n in case.scalars))
    return allocations
