"""Random kernels, statement by statement. A statement whose result Triton leaves open is drawn again."""

import contextlib
import dataclasses
import math
import os
import random

import numpy as np

from . import model
from .case import Case, View
from .expressions import FLOATS, INTEGERS, MAX_ELEMENTS, Expressions, Variable

SIZES = [1, 2, 3, 4, 4, 5, 7, 8, 8, 12, 15, 16, 16, 17, 24, 31, 32, 32, 33, 48, 64, 64, 70, 100, 128, 200, 256]
REGION = 1 << 15  # elements that one program owns in each allocation
MAX_LINES = 64


class Statements(Expressions):
    def __init__(self, rng, sizes, views, scalars, results, floats):
        super().__init__(rng, sizes, views, scalars, floats)
        self.results, self.filled = results, 0
        self.outer = []  # the scope around the current block

    def any_type(self):
        known = self.chance(0.6) and [v for v in self.scope if v.kind == "value"]
        shape = self.rng.choice(known).shape if known else () if self.chance(0.05) else self.shape()
        return shape, self.rng.choice(self.dtypes)

    def statement(self, depth):
        kinds = [self.define] * 3 + [self.store] * 4 + [self.atomic, self.copy, self.copy]
        kinds += [self.update] * (6 if self.indent else 1) + [
            self.for_loop,
            self.for_loop,
            self.while_loop,
            self.branch,
            self.branch,
        ] * (depth > 0)
        self.rng.choice(kinds)(depth)

    def define(self, depth):
        self.used.discard(self.value(*self.any_type(), self.pick(0, 1, 2, 2, 3)))

    def prepare(self):
        """Leaves a value or a pointer for a loop to carry."""
        shape, dtype = self.any_type()
        self.pointer(shape, distinct=True)
        self.used.discard(self.value(shape, self.pick(dtype, dtype, "float32"), -1))

    def store(self, depth):
        shape, dtype = self.any_type()
        early = self.chance(0.5) and self.value(shape, dtype, 2)
        pointer, dtype, mask = self.access(shape, distinct=True, like=dtype)
        value = f"{early}.to(tl.{dtype})" if early else self.value(self.part_of(shape), dtype, self.pick(0, 1, 2))
        self.emit(f"tl.store({pointer}, {value}, {mask})")

    def copy(self, depth):
        """A load that feeds a store which may overlap it."""
        shape, dtype = self.any_type()
        source = origin = self.pointer(shape, distinct=True, like=dtype)
        if len(shape) > 1 and self.chance(0.4):
            rows = self.value((*shape[:-1], 1), "int32", -1)
            self.bind(
                f"{source.name} + ({rows} % 4) * {self.amount(-shape[-1], shape[-1])}", "pointer", shape, source.dtype
            )
            source = self.scope[-1]
        masks = [self.mask(shape) if self.chance(0.4) else None for _ in range(2)]
        target = self.pick(origin, self.pointer(shape, distinct=True, like=source.dtype))
        loaded = self.bind(f"tl.load({source.name}, {masks[0]}, {masks[0] and 1})", "value", shape, source.dtype)
        self.used.add(loaded)
        shift = self.pick(0, 0, 1, -1, 16, self.scalar())
        self.emit(f"tl.store({target.name} + {shift}, {loaded}.to(tl.int32) + 1, {self.rng.choice(masks)})")

    def atomic(self, depth):
        shape, dtype = self.any_type()
        pointer, dtype, mask = self.access(shape, distinct=self.chance(0.5), like=dtype)
        if dtype == "int1":
            return
        operation = self.pick("add", "max", "xor" if dtype in INTEGERS else "add")
        call = f"tl.atomic_{operation}({pointer}, {self.value(shape, dtype, 1)}, {mask})"
        if self.chance(0.6):
            self.emit(call)
        else:
            self.bind(f"tl.where({mask or 'n0 > 0'}, {call}, 0)", "value", shape, dtype)

    def update(self, depth):
        """Assigns to a variable again, which a surrounding loop or branch then has to carry."""
        kind = self.pick("value", "value", "value", "pointer", "pointer", "index")
        outer = self.outer if self.indent else self.scope
        target = self.reuse(kind, lambda v: v in outer and v.name[0] in "vpi" and v.name != "pid")
        if not target:
            return
        name, shape, dtype = target.name, target.shape, target.dtype
        twin = self.reuse(
            kind,
            lambda v: v != target and v.name[0] == name[0] and v.name != "pid" and (v.shape, v.dtype) == (shape, dtype),
        )
        if self.chance(0.2):
            self.bind(name, kind, shape, dtype)  # the old value, to be read after the update
        if twin and self.chance(0.3):
            self.emit(
                self.pick(
                    f"{name}, {twin.name} = {twin.name}, {name}",
                    f"{name} = {twin.name}",
                    f"{name} = tl.where({self.mask(shape)}, {twin.name}, {name})",
                )
            )
        elif kind != "value":
            along = [axis for axis, size in enumerate(shape) if size > 1]
            step = (
                self.coordinate(shape, self.rng.choice(along), 0.8)
                if along and self.chance(0.2)
                else self.amount(1, 2, 16, 64)
            )
            self.emit(
                f"{name} {self.pick('+=', '+=', '-=')} {step}"
                if kind == "pointer" or self.chance(0.9)
                else f"{name} *= 2"
            )
        elif dtype in ("float32", "int32") and len(shape) > 1 and self.chance(0.4):
            self.emit(f"{name} = {self.dot(shape, dtype, 0, acc=name) or name}")
        elif shape and self.chance(0.15):
            self.emit(f"{name} = {self.insert(name, shape, dtype, 1)}")
        elif self.chance(0.6):
            operator = "^=" if dtype == "int1" else self.pick("+=", "+=", "-=")
            self.emit(f"{name} {operator} {self.value(self.part_of(shape), dtype, self.pick(1, 2))}")
        else:
            self.emit(f"{name} = {self.value(shape, dtype, 2)}")
        self.used.discard(name)

    @contextlib.contextmanager
    def block(self, head):
        self.emit(head)
        before = self.indent, self.scope, self.outer
        self.indent, self.outer, self.scope = self.indent + "    ", self.scope, list(self.scope)
        length = len(self.lines)
        try:
            yield
            self.reveal(self.scope[len(self.outer) :], 0.0)
            if len(self.lines) == length:
                self.emit("pass")
        finally:
            self.indent, self.scope, self.outer = before

    def body(self, depth):
        steps = [self.update] + [self.statement] * self.pick(0, 1, 1, 2)
        for step in self.rng.sample(steps, len(steps)):
            step(depth - 1)

    def for_loop(self, depth):
        self.prepare()
        count = self.pick("3", "2", "n1", "n1", "pid + 2", f"{self.scalar()} % 4")
        bounds = self.pick(
            count, count, f"1, ({count}) * 3, 2", f"{count}, -1, -1", f"0, ({count}) * 16, 16", f"pid, {count}, n0"
        )
        name = f"k{next(self.numbers)}"
        with self.block(f"for {name} in range({bounds}):"):
            self.scope.append(Variable(name, "index", (), "int32"))
            self.body(depth)

    def while_loop(self, depth):
        self.prepare()
        name = f"k{next(self.numbers)}"
        self.emit(f"{name} = pid * 0")
        self.scope.append(Variable(name, "index", (), "int32"))
        found = self.chance(0.4) and self.reuse("value", lambda v: len(v.shape) == 1 and v.dtype != "int1")
        also = f" & (tl.max({found.name}, 0) < 50)" if found else ""
        with self.block(f"while ({name} < {self.pick('n1', '2', '3')}){also}:"):
            self.body(depth)
            self.emit(f"{name} += 1")

    def branch(self, depth):
        condition = self.mask(()) if self.chance(0.7) else self.value((), "int1", 2)
        with self.block(f"if {condition}:"):
            self.body(depth)
            if self.indent == "    " and self.chance(0.1):
                self.reveal(self.scope, 0.0)
                self.emit("if pid == 1:")
                self.emit("    return")
        if self.chance(0.5):
            with self.block("else:"):
                self.body(depth)

    def reveal(self, variables, others):
        """Stores each value that nothing reads, and with probability `others` the rest, where no load reaches."""
        for v in variables:
            count = math.prod(v.shape)
            wanted = v.kind == "value" and (v.name not in self.used or self.chance(others))
            if v.kind == "pointer" and self.chance(others):
                wanted, v = True, dataclasses.replace(v, name=f"tl.load({v.name})")
            if wanted and self.filled + count <= REGION:
                terms = [f"{self.counter(v.shape, a)} * {math.prod(v.shape[a + 1 :])}" for a in range(len(v.shape))]
                self.emit(
                    f"tl.store({' + '.join([self.results[v.dtype in FLOATS], str(self.filled), *terms])}, {v.name})"
                )
                self.filled += count


def draw_memory(rng, programs, floats):
    """Allocations, and arguments that point into them: apart, at the same place, or overlapping."""
    data = np.random.default_rng(rng.getrandbits(32))
    allocations, views = [], []
    for allocation in range(rng.choice([1, 2, 2, 3])):
        dtype = rng.choice(INTEGERS + floats + floats + ["int1"] * (allocation > 0))
        low, high = (0, 2) if dtype == "int1" else (0, 9) if dtype[0] == "u" else (-4, 5)
        allocations.append(data.integers(low, high, programs * REGION).astype(model.DTYPES[dtype]))
        for _ in range(rng.choice([1, 2, 2])):
            start = REGION // 2 + rng.choice([0, 0, 0, 1, -1, 3, 16, -40, 700, -MAX_ELEMENTS])
            views.append(View(f"a{len(views)}", allocation, dtype, start))
        if dtype in ("int16", "int32", "int64") and rng.random() < 0.3:
            views.append(View(f"a{len(views)}", allocation, "int8", start * allocations[-1].itemsize))
    return allocations, views


def generate(seed):
    # The other engines run what the chip would, and that has no float64.
    floats = FLOATS if os.environ.get("JUMAR_ENGINE", "host") == "host" else FLOATS[:-1]
    rng = random.Random(seed)
    programs = rng.choice([1, 1, 2, 3])
    allocations, views = draw_memory(rng, programs, floats)
    results = [View("ints", len(allocations), "int64", 0), View("floats", len(allocations) + 1, floats[-1], 0)]
    allocations += [np.full(programs * REGION, 77, view.dtype) for view in results]
    sizes = [rng.choice(SIZES[:15]), rng.choice(SIZES[:22]), rng.choice(SIZES)]
    sizes[1] = sizes[rng.choice([0, 1, 1, 1, 2])]
    scalars = [1, rng.randint(0, 4), rng.randint(-3, 20), rng.choice(sizes) - rng.randint(0, 3)]
    case = Case([], allocations, views + results, scalars, programs)

    writer = Statements(rng, sizes, views, case.scalar_names, [view.name for view in results], floats)
    writer.emit("pid = tl.program_id(0)")
    writer.scope.append(Variable("pid", "index", (), "int32"))
    for view in case.views if programs > 1 else []:
        region = len(allocations[view.allocation].view(model.DTYPES[view.dtype])) // programs
        writer.emit(f"{view.name} += pid * {region}")

    def attempt(step, limit):
        before = list(writer.lines), list(writer.scope), set(writer.used), writer.filled
        try:
            step()
            model.require(len(writer.lines) <= limit, "too long")
            model.run(dataclasses.replace(case, lines=writer.lines))
        except model.Undefined:
            writer.lines, writer.scope, writer.used, writer.filled = before
            return False
        return True

    limit = len(writer.lines) + rng.randint(MAX_LINES // 3, MAX_LINES)
    wanted = rng.randint(2, 7)
    for _ in range(4 * wanted):
        wanted -= attempt(lambda: writer.statement(2), limit)
        if wanted == 0:
            break
    any(attempt(lambda others=others: writer.reveal(list(writer.scope), others), math.inf) for others in (0.1, 0.0))
    return dataclasses.replace(case, lines=writer.lines)
