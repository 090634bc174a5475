"""An operator project, op_host/ and op_kernel/, as a function of tensors."""

import os
import re
import struct
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from .. import _machine
from ..activation import enable
from ..errors import CompileError
from . import sources
from .build import Options, build
from .compiler import Wrapping
from .kernels import TORCH_NAMES, ArgumentError, Kernel, Module, StrPath, on_device

# By ge::DataType: the type in a kernel, and the name of the constant.
_TYPES = {
    0: ("float", "FLOAT"), 1: ("half", "FLOAT16"), 2: ("int8_t", "INT8"), 3: ("int32_t", "INT32"),
    4: ("uint8_t", "UINT8"), 6: ("int16_t", "INT16"), 7: ("uint16_t", "UINT16"), 8: ("uint32_t", "UINT32"),
    9: ("int64_t", "INT64"), 10: ("uint64_t", "UINT64"), 11: ("double", "DOUBLE"), 12: ("bool", "BOOL"),
    27: ("bfloat16_t", "BF16"),
}  # fmt: skip
_CODES = {f"torch.{TORCH_NAMES[name]}": code for code, (name, _) in _TYPES.items()}
_ABSENT = 28
_OPTIONAL, _DYNAMIC = 1, 3
# By OpAttrDef::Kind: the format of one value, and whether there is a list of them.
_ATTRIBUTES = [("?", False), ("q", False), ("f", False), ("s", False), ("?", True), ("q", True), ("f", True)]
_SYSTEM_WORKSPACE = 16 << 20


class _Parameter(NamedTuple):
    name: str
    presence: int
    types: list[int]
    any_type: bool
    follows: str
    host_reads_values: bool
    is_cleared: bool

    def types_in(self, variant: int) -> list[int]:
        return self.types if self.any_type or variant >= len(self.types) else [self.types[variant]]


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


def _type_name(code: int) -> str:
    return TORCH_NAMES[_TYPES[code][0]] if code in _TYPES else f"type {code}"


class Operator:
    """`operator(input, ..., attribute, ..., out=None)` returns the output, or a tuple of them.

    Inputs and attributes may also go by name. Without `out`, the project's inference functions give the outputs' shapes
    and types; a project without them gets the first input's shape.
    """

    def __init__(self, native: _machine.Operator, folder: Path, options: Options) -> None:
        self._native, self._folder, self._options = native, folder, options
        self.name = native.name
        self._inputs, self._outputs = ([_Parameter(*it) for it in side] for side in (native.inputs, native.outputs))
        self._attributes = native.attributes
        self._kernels: dict[tuple[int, ...], Kernel] = {}
        for parameter in self._inputs + self._outputs:
            if parameter.presence == _DYNAMIC:
                raise CompileError(
                    f"{folder}: {parameter.name} of {self.name} is a list of tensors, which Jumar does not take"
                )
        if not any(chip.startswith(("ascend910b", "ascend910_93")) for chip in native.chips):
            raise CompileError(f'{folder}: {self.name} is not for this chip; it needs AddConfig("ascend910b")')
        self._variants = max((len(it.types) for it in self._inputs + self._outputs if not it.any_type), default=1)
        self._kernel(self._types_of(0, {}))

    def _types_of(self, variant: int, chosen: Mapping[int, int]) -> tuple[int, ...]:
        """The type of every parameter, given those of some."""
        parameters, types = self._inputs + self._outputs, list[int]()
        for k, parameter in enumerate(parameters):
            leader = next((j for j in range(k) if parameters[j].name == parameter.follows), None)
            allowed = [types[leader]] if leader is not None else parameter.types_in(variant) or [0]
            types.append(chosen[k] if chosen.get(k) in allowed else allowed[0])
        return tuple(types)

    def _choose_types(self, given: Mapping[int, int], preferred: Mapping[int, int]) -> tuple[int, ...]:
        variants = [self._types_of(variant, {**preferred, **given}) for variant in range(self._variants)]
        for wanted in ({**preferred, **given}, given):
            for types in variants:
                if all(types[k] == code for k, code in wanted.items()):
                    return types
        names = [parameter.name for parameter in self._inputs + self._outputs]

        def show(types: Any) -> str:
            return "(" + ", ".join(f"{names[k]}: {_type_name(types[k])}" for k in given) + ")"

        raise self._error(f"it takes {' or '.join(dict.fromkeys(map(show, variants)))}, and got {show(given)}")

    def _kernel(self, types: tuple[int, ...]) -> Kernel:
        if types in self._kernels:
            return self._kernels[types]
        settings = {key: value for chip in self._native.chips.values() for key, value in chip.items()}
        files = sorted((self._folder / "op_kernel").glob("*.cpp"))
        stem = _plain(settings.get("opFile.value", self.name))
        nearby = (
            file for folder in self._options.include_dirs if folder.name == "op_kernel" for file in folder.glob("*.cpp")
        )
        matching = [file for file in nearby if _plain(file.stem) == stem] or (files if len(files) == 1 else [])
        if not matching:
            raise CompileError(f"{self._folder / 'op_kernel'}: no .cpp file is named after the operator {self.name}")
        macros = [f"#define DT_{name} {code}" for code, (_, name) in _TYPES.items()] + ["#define FORMAT_ND 2"]
        for parameter, code in zip(self._inputs + self._outputs, types, strict=True):
            if code not in _TYPES:
                raise self._error(f"{parameter.name} has a type that Jumar lacks (ge::DataType {code})")
            if (name := parameter.name.upper()).isidentifier():
                macros += [
                    f"#define DTYPE_{name} {_TYPES[code][0]}",
                    f"#define ORIG_DTYPE_{name} {code}",
                    f"#define FORMAT_{name} 2",
                ]
        before = "\n".join(["#include <ascendc/tiling.h>", self._native.tiling_declarations, *dict.fromkeys(macros)])
        kernels = Module(
            matching[0],
            replace(
                self._options,
                wrapping=Wrapping(before, keeps_launches=False, header=f"{matching[0].stem}_tiling_data.h"),
            ),
        ).kernels
        entry = _plain(settings.get("opInterface.value", self.name))
        kernel = next((kernel for name, kernel in kernels.items() if _plain(name) == entry), None)
        if kernel is None:
            raise CompileError(
                f"{matching[0]}:1: no kernel is named after the operator {self.name}; "
                f"there is {', '.join(kernels) or 'none'}"
            )
        if not len(types) <= len(kernel.parameter_names) <= len(types) + 2:
            raise CompileError(
                f"{matching[0]}:1: {kernel.name} must take the operator's {len(types)} inputs and outputs, then "
                "workspace and tiling"
            )
        self._kernels[types] = kernel
        return kernel

    def _bind(self, arguments: Sequence[Any], named: Mapping[str, Any]) -> tuple[list[Any], list[tuple[int, bytes]]]:
        names = [it.name for it in self._inputs] + [it[0] for it in self._attributes]
        if len(arguments) > len(names) or any(name not in names[len(arguments) :] for name in named):
            raise self._error(f"it takes {', '.join(names)}, and out=")
        given = [*arguments, *(named.get(name) for name in names[len(arguments) :])]
        inputs = [
            self._tensor(it, value, it.presence == _OPTIONAL) for it, value in zip(self._inputs, given, strict=False)
        ]
        attributes = []
        for (name, required, kind, fallback), value in zip(self._attributes, given[len(inputs) :], strict=True):
            code, is_list = _ATTRIBUTES[kind]
            if value is None and required:
                raise self._error(f"the attribute `{name}` is missing")
            try:
                if value is None or code == "s":
                    attributes.append(fallback if value is None else (1, value.encode() + b"\0"))
                else:
                    values = list(value) if is_list else [value]
                    attributes.append((len(values), struct.pack(f"{len(values)}{code}", *values)))
            except (AttributeError, TypeError, struct.error):
                wanted = ("a list of " if is_list else "a ") + {"?": "bool", "q": "int", "f": "float", "s": "str"}[code]
                raise self._error(f"the attribute `{name}` is {value!r}, and must be {wanted}") from None
        return inputs, attributes

    def _tensor(self, parameter: _Parameter, value: Any, may_be_absent: bool) -> Any:
        if value is None and may_be_absent:
            return None
        if hasattr(value, "numel") and value.numel() == 0:
            value = value.to("npu")
        if getattr(getattr(value, "device", None), "type", None) != "npu":
            raise self._error(f"`{parameter.name}` must be an npu tensor; move a CPU tensor with .npu()")
        if str(value.dtype) not in _CODES:
            raise self._error(f"`{parameter.name}` is a tensor of {value.dtype}, which no operator takes")
        return value

    def __call__(self, *arguments: Any, out: Any = None, **named: Any) -> Any:
        import torch

        given, attributes = self._bind(arguments, named)
        inputs = [None if tensor is None else tensor.detach().contiguous() for tensor in given]
        targets: list[Any] = (
            [None] * len(self._outputs) if out is None else list(out) if isinstance(out, tuple | list) else [out]
        )
        if len(targets) != len(self._outputs):
            raise self._error(f"out= must have {len(self._outputs)} tensors, each of which may be None")
        names = [it.name for it in self._inputs]
        for k, parameter in enumerate(self._outputs):
            self._tensor(parameter, targets[k], True)
            # An output with the name of an input is that input.
            if targets[k] is None and parameter.name in names:
                targets[k] = given[names.index(parameter.name)]
        codes = {k: _CODES[str(tensor.dtype)] for k, tensor in enumerate(inputs + targets) if tensor is not None}
        types = self._choose_types(codes, {})
        described = [_describe(tensor, it.host_reads_values) for tensor, it in zip(inputs, self._inputs, strict=True)]
        if any(target is None for target in targets):
            first = next((tensor for tensor in inputs if tensor is not None), torch.empty(1, device="npu"))
            inferred = self._native.infer(
                described, [(code, list(first.shape), 0) for code in types[len(inputs) :]], attributes
            )
            types = self._choose_types(codes, {len(inputs) + k: code for k, (code, _) in enumerate(inferred)})
            for k, (_, shape) in enumerate(inferred):
                if targets[k] is None and min(shape, default=0) < 0:
                    raise self._error(f"InferShape gives `{self._outputs[k].name}` the shape {shape}; pass it in out=")
                if targets[k] is None:
                    targets[k] = torch.empty(
                        shape, dtype=getattr(torch, _type_name(types[len(inputs) + k])), device=first.device
                    )
        outputs = [
            next(
                (dense for tensor, dense in zip(given, inputs, strict=True) if tensor is target),
                target.detach().contiguous(),
            )
            for target in targets
        ]
        self._launch(
            types, inputs, outputs, self._native.tile(described, [_describe(it, False) for it in outputs], attributes)
        )
        for target, output in zip(targets, outputs, strict=True):
            if not target.is_contiguous():
                target.detach().copy_(output)
        return targets[0] if len(targets) == 1 else tuple(targets)

    def _launch(
        self, types: tuple[int, ...], inputs: list[Any], outputs: list[Any], plan: tuple[int, int, int, bytes, bool]
    ) -> None:
        import torch

        blocks, key, workspace_bytes, tiling, clear_all = plan
        if not tiling and "RegisteredTilingData" in self._native.tiling_declarations:
            raise self._error("the tiling function saved no data; it needs SaveToBuffer and SetDataSize")
        for parameter, output in zip(self._outputs, outputs, strict=True):
            if (clear_all or parameter.is_cleared) and not any(output is tensor for tensor in inputs):
                output.zero_()
        kernel = self._kernel(types)
        # The kernel's argument is the part after the library's. Many tiling functions forget to count that part.
        workspace = torch.empty(_SYSTEM_WORKSPACE + max(workspace_bytes, 32), dtype=torch.uint8, device="npu")
        arguments = [*inputs, *outputs, workspace[_SYSTEM_WORKSPACE:], on_device(tiling)]
        if len(kernel.parameter_names) == len(types) + 1 and "tiling" in kernel.parameter_names[-1].lower():
            del arguments[-2]
        kernel.launch(blocks, arguments[: len(kernel.parameter_names)], key, workspace.data_ptr())

    def _error(self, cause: str) -> ArgumentError:
        return ArgumentError(f"{self._folder}: in operator {self.name}: {cause}")


def _describe(tensor: Any, with_values: bool) -> tuple[int, list[int], int]:
    if tensor is None:
        return _ABSENT, [], 0
    # The vendor's runtime shows a scalar as one element.
    return _CODES[str(tensor.dtype)], list(tensor.shape) or [1], tensor.data_ptr() if with_values else 0


def _search_path(root: Path, half: str, extra: Sequence[Path]) -> list[Path]:
    """The vendor's build puts the files of all operators of a repository together, so one may include another's."""
    shared = [root.parent, root / "include", root.parent / "include", root.parent.parent / "include"]
    is_repository = (root.parent / "CMakeLists.txt").exists()
    siblings = (
        sorted(root.parent.glob(f"*/{half}"), key=lambda path: path.parent.name != "common") if is_repository else []
    )
    return [root / half, *extra, *filter(Path.is_dir, shared), *siblings]


def load_operator(
    folder: StrPath,
    name: str | None = None,
    *,
    include_dirs: Sequence[StrPath] = (),
    defines: Mapping[str, object] | None = None,
) -> Operator:
    """Builds a project. `name` chooses among several operators; the default is the one named after the folder."""
    enable()
    root = sources.absolute(folder)
    host_files = sorted((root / "op_host").glob("*.cpp"))
    if not host_files or not (root / "op_kernel").is_dir():
        raise CompileError(f"{root}: an operator project has op_host/*.cpp and op_kernel/*.cpp")
    extra = [sources.absolute(path) for path in include_dirs]
    options = Options(_search_path(root, "op_host", extra), dict(defines or {}), optimise=False)
    operators = _machine.operators(os.fsencode(build(host_files, options)))
    wanted = _plain(name or re.sub(r"\W", "", root.name))
    chosen = [it for it in operators if _plain(it.name) == wanted] or (operators if name is None else [])
    if len(chosen) != 1:
        known = ", ".join(it.name for it in operators)
        raise CompileError(
            f"{root}: " + (f"choose an operator with name=; there is {known}" if known else "no OP_ADD in op_host")
        )
    return Operator(chosen[0], root, Options(_search_path(root, "op_kernel", extra), dict(defines or {})))
