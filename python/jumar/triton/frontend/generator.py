"""Triton's code generator, made to emit generic TTIR for tiles of any size with the Ascend language."""

import ast
import copy
import types
from collections.abc import Callable
from typing import Any

import triton.language as tl
from triton import knobs
from triton._C.libtriton import ir
from triton.compiler import code_generator as stock
from triton.compiler.errors import CompilationError

from .. import diagnostics
from ..language import cores, descriptors, overrides, tiles
from . import shapes
from .semantic import Semantic, is_boolean, retyped
from .values import Record


def _rebind(function: Any, **names: Any) -> Callable[..., Any]:
    """The same function, seeing other values for some of its globals."""
    scope = {**function.__globals__, **names}
    rebound = types.FunctionType(
        function.__code__, scope, function.__name__, function.__defaults__, function.__closure__
    )
    rebound.__kwdefaults__ = function.__kwdefaults__
    return rebound


class _Unverified:
    """An operation or a module whose `verify` is skipped, since MLIR's insists on powers of two."""

    def __init__(self, wrapped: Any) -> None:
        vars(self)["wrapped"] = wrapped

    def __getattr__(self, name: str) -> Any:
        return (lambda: True) if name.startswith("verify") else getattr(self.wrapped, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.wrapped, name, value)


class _Builder(ir.builder):
    def create_reduce(self, *args: Any) -> _Unverified:
        return _Unverified(super().create_reduce(*args))

    def create_scan(self, *args: Any) -> _Unverified:
        return _Unverified(super().create_scan(*args))

    def create_map_elementwise(self, *args: Any) -> _Unverified:
        return _Unverified(super().create_map_elementwise(*args))


class _Known(ast.expr):
    """A syntax node that stands for a Python object."""

    known: Any


class _Truth(ast.expr):
    """A syntax node for whether an expression is non-zero."""

    tested: ast.expr


def _known(value: Any) -> _Known:
    node = _Known()
    node.known = value
    return node


class _ReturnTypes(dict[str, Any]):
    """A function that exists and has no return type yet is one that is still being built."""

    def __missing__(self, function: str) -> Any:
        raise RecursionError("a function may call itself only with other constexpr arguments, which must end the calls")


class Generator(stock.CodeGenerator):
    _stock_init = _rebind(stock.CodeGenerator.__init__, ir=types.SimpleNamespace(builder=_Builder))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._stock_init(*args, **kwargs)
        self.semantic = Semantic(self)
        self._open_branches = 0
        if self.is_kernel:
            self.function_ret_types = _ReturnTypes()
        # Triton-Ascend 3.2 takes a global that is annotated as constexpr for one.
        for name, annotation in self.gscope.get("__annotations__", {}).items():
            annotated = annotation is tl.constexpr or (isinstance(annotation, str) and annotation.endswith("constexpr"))
            if annotated and name in self.gscope:
                self.gscope[name] = tl.constexpr(self.gscope[name])

    def visit_Module(self, node: ast.Module) -> None:
        super().visit_Module(node)
        if self.is_kernel:
            self.module: Any = _Unverified(self.module)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        try:
            super().visit_FunctionDef(node)
        except CompilationError as error:
            line = self.begin_line + getattr(error.node, "lineno", 1)
            vars(error).setdefault("place", diagnostics.Place(self.file_name, line, node.name))
            raise

    def visit__Known(self, node: _Known) -> Any:
        return node.known

    def visit_For(self, node: ast.For) -> None:
        loop = node.iter
        if isinstance(loop, ast.Call) and self.visit(loop.func) is cores.parallel:
            # The iterations are independent, so an ordinary loop is one of the orders that a chip may choose.
            keywords = [keyword for keyword in loop.keywords if keyword.arg != "bind_sub_block"]
            node = copy.copy(node)
            node.iter = ast.copy_location(ast.Call(_known(tl.range), loop.args[:5], keywords), loop)
        elif not isinstance(loop, ast.Call):
            raise self._unsupported(node, "a `for` loop must be over range, tl.range, tl.static_range or parallel")
        super().visit_For(node)

    def visit_While(self, node: ast.While) -> None:
        """Before 3.9, Triton takes the condition for an int1 without converting it."""
        truth, node = _Truth(), copy.copy(node)
        truth.tested, node.test = node.test, truth
        super().visit_While(node)

    def visit__Truth(self, node: _Truth) -> Any:
        value = self.visit(node.tested)
        value = value.condition if isinstance(value, tl.condition) else value
        return self.semantic.cast(self.semantic.to_tensor(value), tl.int1)

    def visit_then_else_blocks(self, *args: Any) -> Any:
        self._open_branches += 1
        blocks = super().visit_then_else_blocks(*args)
        self._open_branches -= 1
        return blocks

    def assignTarget(self, target: ast.expr, value: Any) -> None:
        """A variable must keep its type through a loop or a branch, and a bool may be an int1 or a loaded int8."""
        before = self.lscope.get(getattr(target, "id", None))
        if (self.scf_stack or self._open_branches) and all(
            isinstance(side, tl.tensor) and is_boolean(side) for side in (before, value)
        ):
            value = retyped(self.semantic.cast(value, before.dtype), before.dtype)
        super().assignTarget(target, value)

    def visit_arg(self, node: ast.arg) -> str:
        """Triton-Ascend lets `do_not_specialize` name a constant, which stock Triton refuses here."""
        return node.arg

    def visit_Subscript_Load(self, node: ast.Subscript) -> Any:
        value, index = _known(self.visit(node.value)), _known(self.visit(node.slice))
        if isinstance(value.known, tl.tensor):
            return tiles.subscript(value.known, index.known, _semantic=self.semantic)
        return super().visit_Subscript_Load(ast.copy_location(ast.Subscript(value, index, node.ctx), node))

    def _sanitize_target_value(self, target: ast.expr, value: Any, *args: Any, **kwargs: Any) -> Any:
        """Triton-Ascend drops the values that an unpacking has no names for, and Triton 3.9 counts them here."""
        if isinstance(target, ast.Tuple) and isinstance(value, tl.tuple) and len(value) > len(target.elts):
            value = value[: len(target.elts)]
        return super()._sanitize_target_value(target, value, *args, **kwargs)

    def get_Attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, tl.tensor) and name in overrides.METHODS:
            return types.MethodType(overrides.METHODS[name], owner)
        return super().get_Attribute(owner, name)

    def call_Function(self, node: ast.AST, function: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
        return super().call_Function(node, overrides.FUNCTIONS.get(id(function), function), args, keywords)

    def _find_carries(self, node: Any, live: dict[str, Any], ignore: Any = frozenset()) -> tuple[list[Any], ...]:
        """Carries whatever the body assigns.

        Triton carries what one trial pass changes, which misses `previous = current` when the two start out equal.
        """
        names, handles, kinds = super()._find_carries(node, live, ignore)
        nodes = (inner for statement in node.body for inner in ast.walk(statement))
        assigned = {inner.id for inner in nodes if isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store)}
        for name in sorted(assigned.intersection(live).difference(names, ignore)):
            if isinstance(live[name], tl.tensor | tl.tuple | Record) or hasattr(live[name], "__triton_aggregate__"):
                names.append(name)
                kinds.append(live[name].type)
                live[name]._flatten_ir(handles)
        return names, handles, kinds

    def _verify_loop_carried_variable(self, name: str, after: Any, before: Any) -> None:
        super()._verify_loop_carried_variable(name, after, before)
        if isinstance(before, Record) and before.type != after.type:
            raise TypeError(f"`{name}` enters the loop as {before.type} and is reassigned to {after.type}")


def _argument_type(signature: Any, constant: Any) -> Any:
    if isinstance(signature, tuple):
        members = [_argument_type(member, constant) for member in signature]
        return tl.tuple_type(members, getattr(signature, "_fields", None))
    if descriptors.is_signature(signature):
        return descriptors.from_signature(signature)
    return tl.str_to_ty(signature, constant)


Generator.call_JitFunction = _rebind(stock.CodeGenerator.call_JitFunction, CodeGenerator=Generator)
_ast_to_ttir = _rebind(stock.ast_to_ttir, CodeGenerator=Generator, str_to_ty=_argument_type)


def make_ttir(source: Any, backend: Any, options: Any) -> tuple[str, str]:
    """The name of the entry function, and the module in MLIR's generic form."""
    # Reading the key makes Triton note the globals that the kernel uses, and later refuse to run if they change.
    _ = source.fn.cache_key
    context = ir.context()
    ir.load_dialects(context)
    functions = {**backend.get_codegen_implementation(options), cores.Handshakes: cores.Handshakes()}
    try:
        with shapes.any_shape():
            module = _ast_to_ttir(source.fn, source, context, options, functions, backend.get_module_map()).wrapped
    except CompilationError as error:
        cause = error if knobs.compilation.front_end_debugging else None
        raise diagnostics.front_end_error(error, source) from cause
    # MLIR prints a module that fails verification in generic form, and an attribute name without a dot fails it.
    module.set_attr("generic", ir.builder(context).get_unit_attr())
    return module.get_entry_func_name(), module.str()
