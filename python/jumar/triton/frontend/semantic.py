"""Triton's type rules, changed where Triton-Ascend's differ, and the Ascend operations as calls."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import triton.language as tl
from triton._C.libtriton import ir
from triton.language.semantic import TritonSemantic


class _LoadedBool(tl.dtype):
    """Triton-Ascend leaves a bool that was read from memory as an int8, which `~` and `not` treat as a bool."""

    def mangle(self) -> str:
        return "loaded_bool"


LOADED_BOOL = _LoadedBool("int8")


def is_boolean(value: Any) -> bool:
    return isinstance(value, bool) or (isinstance(value, tl.tensor) and _is_boolean_type(value.dtype))


def _is_boolean_type(dtype: Any) -> bool:
    return dtype is LOADED_BOOL or dtype == tl.int1


def retyped(value: Any, dtype: Any) -> Any:
    """The same bits under another name for their type."""
    return tl.tensor(value.handle, value.type.with_element_ty(dtype))


def _number(value: Any) -> Any:
    return retyped(value, tl.int8) if getattr(value, "dtype", None) is LOADED_BOOL else value


def _boolean_if_both(result: Any, a: Any, b: Any) -> Any:
    return retyped(result, LOADED_BOOL) if is_boolean(a) and is_boolean(b) and result.dtype == tl.int8 else result


def _comparison(name: str) -> Callable[..., Any]:
    """A constant keeps its own type here, so `int8_tile < 300` is legal. Triton 3.9 would narrow it."""
    stock = getattr(TritonSemantic, name)
    return lambda self, a, b: stock(self, self.to_tensor(a), self.to_tensor(b))


def _bitwise(name: str) -> Callable[..., Any]:
    stock = getattr(TritonSemantic, name)

    def operation(self: "Semantic", a: Any, b: Any) -> Any:
        return _boolean_if_both(stock(self, a, b), a, b)

    return operation


def _atomic(name: str, signed: str, unsigned: str, floating: str | None) -> Callable[..., Any]:
    def operation(self: "Semantic", pointer: Any, value: Any, mask: Any, sem: str, scope: str) -> Any:
        pointer, value, mask = self._atomic_operands(name, pointer, value, True if mask is None else mask)
        kind = floating if value.dtype.is_floating() else signed if value.dtype.is_int_signed() else unsigned
        if kind is None:
            raise TypeError(f"atomic_{name} needs integers, got {value.dtype}")
        handles = pointer.handle, value.handle, self.as_mask(mask).handle
        order = self._str_to_sem(sem), self._str_to_scope(scope)
        return tl.tensor(self.builder.create_atomic_rmw(getattr(ir.ATOMIC_OP, kind), *handles, *order), value.type)

    return operation


class Semantic(TritonSemantic):
    def __init__(self, generator: Any) -> None:
        super().__init__(generator.builder)
        self.generator = generator

    def emit(self, name: str, operands: Sequence[Any] = (), result: Any = None, **static: Any) -> Any:
        """An operation that Triton lacks: a call to a function without a body, static arguments as attributes."""
        builder, module = self.builder, self.generator.module
        values = [self.to_tensor(operand) for operand in operands]
        inputs = [value.type.to_ir(builder) for value in values]
        outputs = [] if result is None else [result.to_ir(builder)]
        types = str([list(map(str, inputs)), list(map(str, outputs))])
        symbol = f"jumar.{name}.{hashlib.sha256(types.encode()).hexdigest()[:12]}"
        if not module.has_function(symbol):
            # A builder that has an insertion point would abort the process in push_back.
            detached = ir.builder(self.generator.context)
            signature = builder.get_function_ty(inputs, outputs)
            module.push_back(detached.get_or_insert_function(module, symbol, signature, "private", True))
        call = builder.call(module.get_function(symbol), [value.handle for value in values])
        for key, given in static.items():
            numbers = given if isinstance(given, list) else [given]
            text = given if isinstance(given, str) else ",".join(str(int(number)) for number in numbers)
            call.set_attr(f"jumar.{key}", builder.get_string_attr(text))
        return None if result is None else tl.tensor(call.get_result(0), result)

    def primitive(self, name: str, *operands: Any) -> Any:
        """One element-wise operation of the builder, on operands of the result's type."""
        create = getattr(self.builder, f"create_{name}")
        return tl.tensor(create(*(operand.handle for operand in operands)), operands[0].type)

    def extern(self, symbol: str, operands: Sequence[Any], dtype: Any) -> Any:
        """Calls a scalar C function on each element."""
        operands = self.broadcast_tensors(*operands)
        result = operands[0].type.with_element_ty(dtype)
        handles = [operand.handle for operand in operands]
        call = self.builder.create_extern_elementwise("", "", symbol, handles, result.to_ir(self.builder), True)
        return tl.tensor(call, result)

    def scalar_constant(self, value: Any, dtype: Any) -> Any:
        """Triton's builder cuts a bfloat16 to six decimals. Before 3.9 it also has no float8, and no negative zero."""
        if dtype is None or not dtype.is_floating():
            return super().scalar_constant(value, dtype)
        if dtype.is_bf16() or dtype.is_fp8():
            return self.cast(self.scalar_constant(value, tl.float32), dtype)
        return tl.tensor(getattr(self.builder, f"get_{dtype.name}")(value), dtype)

    def convert(self, value: Any, dtype: Any) -> Any:
        """A tensor or a Python number, as a tensor of `dtype`."""
        if isinstance(value, int | float) and dtype.is_standard_floating():
            return self.scalar_constant(float(value), dtype)
        return self.cast(self.to_tensor(value), dtype)

    def as_mask(self, value: Any) -> Any:
        value = self.to_tensor(value)
        if not value.dtype.is_int():
            raise TypeError(f"a mask must hold bools or integers, got {value.dtype}")
        return self.cast(value, tl.int1)

    def arange(self, start: Any, end: Any, *, ret_ty: Any = None) -> Any:
        if not (isinstance(start, int) and isinstance(end, int) and -(2**31) <= start < end < 2**31):
            return super().arange(start, end, ret_ty=ret_ty)
        tile = ret_ty or tl.block_type(tl.int32, [end - start])
        return tl.tensor(self.builder.create_make_range(tile.to_ir(self.builder), start, end), tile)

    def reshape(self, value: Any, shape: Any, can_reorder: Any) -> Any:
        """Elements keep their order whatever the kernel allows."""
        if not value.type.is_block() and all(size == 1 for size in shape):
            return self.splat(value, shape)
        return super().reshape(value, shape, False)

    def cast(self, value: Any, dtype: Any, fp_downcast_rounding: str | None = None) -> Any:
        value, target = _number(value), dtype.scalar
        if target is LOADED_BOOL:
            target = tl.int8
        if value.dtype.is_fp8() and target.is_int():
            value = super().cast(value, tl.float32)
        if value.dtype.is_int() and target.is_fp8():
            value = super().cast(value, tl.float32)
        if value.dtype.is_floating() and target.is_int() and 1 < target.int_bitwidth < 32:
            # Overflow keeps the low bits unless the kernel asks for overflow_mode="saturate".
            value = super().cast(value, tl.int32)
        return super().cast(value, target, fp_downcast_rounding)

    def binary_op_type_checking_impl(self, a: Any, b: Any, *args: Any, **kwargs: Any) -> Any:
        return super().binary_op_type_checking_impl(_number(a), _number(b), *args, **kwargs)

    def bitwise_op_type_checking_impl(self, a: Any, b: Any) -> Any:
        for operand in (a, b):
            if isinstance(operand, tl.tensor) and operand.dtype.is_floating():
                raise TypeError(f"unexpected type {operand.dtype}: bitwise operators need bools or integers")
        return super().bitwise_op_type_checking_impl(a, b)

    greater_than, greater_equal = _comparison("greater_than"), _comparison("greater_equal")
    less_than, less_equal = _comparison("less_than"), _comparison("less_equal")
    equal, not_equal = _comparison("equal"), _comparison("not_equal")
    and_, or_, xor_ = _bitwise("and_"), _bitwise("or_"), _bitwise("xor_")

    def logical_and(self, a: Any, b: Any) -> Any:
        return self.and_(self.cast(a, tl.int1), self.cast(b, tl.int1))

    def logical_or(self, a: Any, b: Any) -> Any:
        return self.or_(self.cast(a, tl.int1), self.cast(b, tl.int1))

    def invert(self, value: Any) -> Any:
        if value.dtype.is_floating():
            raise TypeError(f"unexpected type {value.dtype}: `~` and `not` need bools or integers")
        return super().invert(self.cast(value, tl.int1) if is_boolean(value) else value)

    not_ = invert

    def minus(self, value: Any) -> Any:
        if value.dtype is LOADED_BOOL:
            raise TypeError("unexpected type bool: negate it with `~`, or cast it to a number first")
        return super().minus(value)

    def where(self, condition: Any, a: Any, b: Any) -> Any:
        return _boolean_if_both(super().where(self.cast(condition, tl.int1), a, b), a, b)

    def histogram(self, values: Any, bins: int, mask: Any) -> Any:
        if not values.dtype.is_int():
            raise TypeError(f"histogram needs integers, got {values.dtype}")
        if values.dtype.int_bitwidth > 32:
            inside = self.and_(self.greater_equal(values, 0), self.less_than(values, bins))
            values = self.where(inside, values, bins)
        return super().histogram(self.cast(values, tl.int32), bins, None if mask is None else self.as_mask(mask))

    def device_assert(self, condition: Any, message: str, mask: Any) -> Any:
        if not self.builder.options.debug:
            return None
        return super().device_assert(self.cast(condition, tl.int1), message, mask and self.as_mask(mask))

    def assume(self, condition: Any) -> None:
        """A promise that the host compiler has no use for."""

    def _atomic_operands(self, name: str, pointer: Any, *others: Any) -> tuple[Any, ...]:
        """Casts all of `others` but the last, which is the mask, to the pointee, and gives all the pointer's shape."""
        if not pointer.dtype.is_ptr() or pointer.dtype.is_const():
            raise TypeError(f"atomic_{name} needs a writable pointer, got {pointer.dtype}")
        pointee = pointer.dtype.element_ty
        values = [self.convert(value, pointee) for value in others[:-1]]
        if pointee == tl.int1:
            pointer = self.cast(pointer, tl.pointer_type(tl.int8))
            values = [self.cast(value, tl.int8) for value in values]
        operands = self.broadcast_tensors(pointer, *values, self.to_tensor(others[-1]))
        if operands[0].type != pointer.type:
            raise ValueError(f"atomic_{name} has pointers of type {pointer.type}, and operands of a larger shape")
        return tuple(operands)

    atomic_add = _atomic("add", "ADD", "ADD", "FADD")
    atomic_max = _atomic("max", "MAX", "UMAX", "MAX")
    atomic_min = _atomic("min", "MIN", "UMIN", "MIN")
    atomic_and = _atomic("and", "AND", "AND", None)
    atomic_or = _atomic("or", "OR", "OR", None)
    atomic_xor = _atomic("xor", "XOR", "XOR", None)
    atomic_xchg = _atomic("xchg", "XCHG", "XCHG", "XCHG")

    def atomic_cas(self, pointer: Any, expected: Any, value: Any, sem: str, scope: str) -> Any:
        pointer, expected, value, _ = self._atomic_operands("cas", pointer, expected, value, True)
        order = self._str_to_sem(sem), self._str_to_scope(scope)
        handle = self.builder.create_atomic_cas(pointer.handle, expected.handle, value.handle, *order)
        return tl.tensor(handle, value.type)
