"""Random source text for a value, a mask or a pointer of a given shape."""

import dataclasses
import itertools
import math

INTEGERS = ["int8", "uint8", "int16", "int32", "int32", "uint32", "int64"]
FLOATS = ["float16", "bfloat16", "float32", "float32", "float32", "float64"]
MAX_ELEMENTS = 4200


@dataclasses.dataclass(frozen=True)
class Variable:
    name: str
    kind: str  # "value", "index" (an int32 that stays small) or "pointer"
    shape: tuple
    dtype: str


def fits(small, shape):
    return not small or (len(small) == len(shape) and all(a in (1, b) for a, b in zip(small, shape, strict=True)))


def same_count(a, b):
    return bool(a and b) and math.prod(a) == math.prod(b)


class Expressions:
    """Builds an expression from its result's type down. Parts are bound to variables, which later parts reuse."""

    def __init__(self, rng, sizes, views, scalars, floats):
        self.rng, self.sizes, self.views, self.scalars = rng, sizes, views, scalars
        self.dtypes = [view.dtype for view in views if view.dtype != "int1"] + [rng.choice(INTEGERS + floats)]
        self.lines, self.scope, self.used, self.indent = [], [], set(), ""
        self.numbers = itertools.count()

    def chance(self, p):
        return self.rng.random() < p

    def pick(self, *options):
        return self.rng.choice(options)

    def emit(self, line):
        self.lines.append(self.indent + line)

    def bind(self, text, kind, shape, dtype):
        variable = Variable(f"{kind[0]}{next(self.numbers)}", kind, shape, dtype)
        self.emit(f"{variable.name} = {text}")
        self.scope.append(variable)
        return variable.name

    def reuse(self, kind, accept):
        """A variable in scope, most often a recent one."""
        found = [v for v in self.scope if v.kind == kind and accept(v)]
        if not found:
            return None
        variable = found[-1 - int(len(found) * self.rng.random() ** 2)]
        self.used.add(variable.name)
        return variable

    def shape(self):
        while True:
            shape = tuple(self.rng.sample(self.sizes, self.pick(1, 1, 2, 2, 2, 2, 3)))
            if math.prod(shape) <= MAX_ELEMENTS:
                return shape

    def part_of(self, shape):
        """A shape that broadcasts to `shape`."""
        roll = self.rng.random()
        return shape if roll < 0.6 else () if roll < 0.7 else tuple(self.pick(1, size) for size in shape)

    def spread(self, text, part, shape):
        if part == shape:
            return text
        return f"tl.broadcast_to({text}, {shape})"

    # Indices, masks and addresses

    def scalar(self):
        found = self.chance(0.6) and self.reuse("index", lambda v: not v.shape)
        return found.name if found else self.rng.choice(self.scalars)

    def amount(self, *constants):
        return self.scalar() if self.chance(0.5) else str(self.pick(*constants))

    def counter(self, shape, axis):
        index = ", ".join(":" if other == axis else "None" for other in range(len(shape)))
        return f"tl.arange(0, {shape[axis]})" + (f"[{index}]" if len(shape) > 1 else "")

    def coordinate(self, shape, axis, plain):
        """An index that varies along one axis, and with probability `plain` counts up by one."""
        i, size = self.counter(shape, axis), shape[axis]
        along = tuple(size if other == axis else 1 for other in range(len(shape)))
        if self.chance(0.25) and (found := self.reuse("index", lambda v: v.shape == along)):
            return found.name
        if self.chance(0.3):
            i = f"({i} {self.pick('+', '+', '-')} {self.amount(1, 2, 16)})"
        if not self.chance(plain):
            by = self.pick(2, 3, 8, size, size + 3, f"(tl.abs({self.scalar()}) + 1)")
            i = self.pick(
                lambda: f"({i} % {by})",
                lambda: f"(({i} + {self.amount(1, 5)}) % {size})",
                lambda: f"({i} // {by})",
                lambda: f"({i} // {by} * {self.amount(4, 9)} + {i} % {by})",
                lambda: f"({size - 1} - {i})",
                lambda: f"({i} * {self.amount(2, 3, -1)})",
                lambda: f"({i} ^ 1)",
                lambda: f"({i} << 1)",
                lambda: f"tl.where({self.mask(along)}, {i}, {self.amount(0, 1)})",
                lambda: f"tl.{self.pick('minimum', 'maximum')}({i}, {self.amount(0, size // 2)})",
                lambda: f"({i} * 9).to(tl.{self.pick('int8', 'uint8')}).to(tl.int32)",
                lambda: f"({self.value(along, 'int32', 1)} & 15)",
            )()
        return self.bind(i, "index", along, "int32") if self.chance(0.25) else i

    def mask(self, shape):
        """A condition that broadcasts to `shape`: most often a box."""
        if not shape:
            return f"({self.scalar()} {self.pick('<', '>', '!=', '% 2 ==')} {self.amount(0, 1, 3)})"
        if self.chance(0.2) and (found := self.reuse("value", lambda v: v.dtype == "int1" and fits(v.shape, shape))):
            return found.name
        terms = []
        for axis in self.rng.choices(range(len(shape)), k=self.pick(1, 1, 2, 2, 3)):
            size, i = shape[axis], self.coordinate(shape, axis, 0.85)
            limit = self.pick(
                size, size - 1, size // 2 + 1, f"{size} - pid", f"{size} - n1", f"{size} - {self.scalar()}", "n3"
            )
            if self.chance(0.1):
                i = self.pick(f"{i}.to(tl.int64)", f"({self.amount(2, 5)} - {i}).to(tl.uint32).to(tl.int64)")
            other = self.counter(shape, self.rng.randrange(len(shape)))
            lower = f"({i} {self.pick('>=', '>', '!=')} {self.amount(0, 1, 2)})"
            diagonal = f"({i} {self.pick('<=', '>=', '==')} {other})"
            terms.append(self.pick(*[f"({i} < {limit})"] * 6, f"({limit} >= {i})", lower, diagonal))
        if self.chance(0.15):
            terms.append(self.value(self.part_of(shape), "int1", 1) if self.chance(0.7) else self.mask(()))
        text = f"({self.pick(*[' & '] * 8, ' | ', ' ^ ').join(terms)})"
        text = f"(~{text})" if self.chance(0.05) else text
        return self.bind(self.spread(text, None, shape), "value", shape, "int1") if self.chance(0.3) else text

    def strides(self, shape, distinct):
        axes, strides, step = list(range(len(shape))), {}, self.pick(*[1] * 8, 2, 3)
        if self.chance(0.3):
            self.rng.shuffle(axes)
        for axis in reversed(axes):
            stride = -step if self.chance(0.1) else step
            if not distinct and self.chance(0.15):
                stride = self.pick(0, 1, self.scalar())
            elif self.chance(0.3):
                stride = f"({stride} * n0)"  # n0 is 1, but not to the compiler
            strides[axis], step = stride, step * shape[axis] + self.pick(0, 0, 1, 5)
        return strides

    def offsets(self, shape, distinct):
        terms = [f"{self.coordinate(shape, axis, 0.9 if distinct else 0.75)} * {stride}"
                 for axis, stride in self.strides(shape, distinct).items()]  # fmt: skip
        if self.chance(0.1) and terms:
            terms[0] = f"({terms[0]}).to(tl.int64)"
        if not distinct and self.chance(0.08) and terms:
            flat, by = f"({' + '.join(terms)})", self.amount(7, 16, 50)
            terms = [self.pick(f"{flat} % {by}", f"{flat} // {by} + {flat} % {by} * 3")]
        self.rng.shuffle(terms)
        return terms

    def pointer(self, shape, distinct=False, like=None):
        """A pointer variable of `shape`, into memory of the type `like` if there is some."""
        views = [view for view in self.views if view.dtype == like] or self.views
        dtypes = {view.dtype for view in views}
        if self.chance(0.5) and (found := self.reuse("pointer", lambda v: v.shape == shape and v.dtype in dtypes)):
            if self.chance(0.6):
                return found
            text, dtype = f"{found.name} {self.pick('+', '-')} {self.amount(1, 3, 16)}", found.dtype
        elif self.chance(0.1) and (found := self.reuse("pointer", lambda v: same_count(v.shape, shape))):
            text, dtype = self.rearranged(found.name, found.shape, shape), found.dtype
        else:
            view, terms = self.rng.choice(views), self.offsets(shape, distinct)
            terms += [self.amount(1, 2, 16)] if self.chance(0.3) else []
            grouped = f"({' + '.join(terms)})" if terms and self.chance(0.5) else " + ".join(terms)
            text, dtype = f"{view.name} + {grouped or 0}", view.dtype
        self.bind(text, "pointer", shape, dtype)
        return self.scope[-1]

    def access(self, shape, distinct=False, like=None):
        """A pointer, its element type, and a mask or None."""
        pointer = self.pointer(shape, distinct, like)
        mask = self.mask(shape) if self.chance(0.55) else None
        if mask and self.chance(0.1):
            return f"{pointer.name} + tl.where({mask}, {self.scalar()} * 0, 1 << 30)", pointer.dtype, mask
        return pointer.name, pointer.dtype, mask

    # Values

    def value(self, shape, dtype, depth):
        """The name of a tile, or an expression in brackets, of exactly this shape and type."""
        if self.chance(0.3 if depth > 0 else 0.65) and (text := self.existing(shape, dtype)):
            return text
        makers = [self.load] * 6 + [self.constant, self.from_index]
        if depth > 0:
            makers += [self.compare] * 14 if dtype == "int1" else [self.arithmetic] * 12 + [self.along_axis] * 2
            makers += [self.cast, self.select, self.reduce, self.move, self.slice] * 2 + [self.dot] * 3 * (
                len(shape) > 1
            )
        while not (text := self.rng.choice(makers)(shape, dtype, depth - 1)):
            pass
        name = self.bind(text, "value", shape, dtype)
        self.used.add(name)
        return name

    def typed(self, text, have, dtype):
        return text if have == dtype else f"({text}).to(tl.{dtype})"

    def rearranged(self, text, have, shape):
        orders = [o for o in itertools.permutations(range(len(have))) if tuple(have[a] for a in o) == shape]
        if have == shape and (not shape or self.chance(0.7)):
            return text
        if orders and self.chance(0.8):
            return f"tl.permute({text}, {self.rng.choice(orders)})" if len(shape) > 1 else text
        return f"tl.reshape({text}, {shape})"

    def existing(self, shape, dtype):
        def suits(v):
            return v.dtype == dtype or self.chance(0.1 if v.dtype == "int1" else 0.6)

        found = self.reuse(
            "value", lambda v: suits(v) and (v.shape == shape or (self.chance(0.5) and same_count(v.shape, shape)))
        )
        return found and self.typed(self.rearranged(found.name, found.shape, shape), found.dtype, dtype)

    def number(self, dtype):
        return (
            self.pick(0, 1)
            if dtype == "int1"
            else self.pick(-2.0, 0.0, 0.5, 1.0, 3.0)
            if dtype in FLOATS
            else self.pick(0, 1, 2, 3, 7)
        )

    def constant(self, shape, dtype, depth):
        return f"tl.full({shape}, {self.number(dtype)}, tl.{dtype})"

    def from_index(self, shape, dtype, depth):
        text = (
            self.mask(shape)
            if dtype == "int1"
            else " + ".join(
                [self.scalar(), *(self.coordinate(shape, a, 0.6) for a in range(len(shape)) if self.chance(0.7))]
            )
        )
        return f"({self.spread(text, None if shape else (), shape)}).to(tl.{dtype})"

    def load(self, shape, dtype, depth):
        pointer, have, mask = self.access(shape, like=dtype)
        other = (
            self.value(self.part_of(shape), have, 0) if mask and depth >= 0 and self.chance(0.15) else self.number(have)
        )
        text = f"tl.load({pointer}, {mask}, {other})" if mask else f"tl.load({pointer})"
        return self.typed(f"({text} != 0)" if have == "int1" else text, have, dtype)

    def operands(self, shape, dtype, depth):
        x = self.value(shape, dtype, depth)
        y = (
            self.number(dtype)
            if self.chance(0.2) and dtype != "int1"
            else self.value(self.part_of(shape), dtype, depth)
        )
        return (x, y) if self.chance(0.6) else (y, x)

    def arithmetic(self, shape, dtype, depth):
        if self.chance(0.15):
            x = self.value(shape, dtype, depth)
            if dtype in FLOATS:
                return self.pick(f"-{x}", f"tl.abs({x})", f"tl.floor({x}.to(tl.float32)).to(tl.{dtype})")
            return self.pick(f"~{x}", f"tl.abs({x})", f"{x} >> 2", f"{x} << 3", f"{x} // 4", f"{x} % 5", f"{x} % 8")
        x, y = self.operands(shape, dtype, depth)
        forms = [f"{x} + {y}"] * 4 + [f"{x} - {y}", f"{x} * {y}"] * 2
        if not any(isinstance(operand, int | float) for operand in (x, y)):
            forms += [f"tl.{f}({x}, {y}).to(tl.{dtype})" for f in ("minimum", "maximum")]
            forms += [f"{x} {op} (({y} & 7) + 1)" for op in ("//", "%") if dtype in INTEGERS]
        return self.rng.choice(forms + [f"{x} {op} {y}" for op in "&|^" if dtype in INTEGERS])

    def compare(self, shape, dtype, depth):
        if self.chance(0.25):
            return "{} {op} {}".format(*self.operands(shape, "int1", depth), op=self.pick("&", "|", "^"))
        operands = self.operands(shape, self.rng.choice(self.dtypes), depth)
        return "{} {op} {}".format(*operands, op=self.pick("<", "<=", ">", ">=", "==", "!="))

    def cast(self, shape, dtype, depth):
        return f"{self.value(shape, self.rng.choice([*self.dtypes, 'int1']), depth)}.to(tl.{dtype})"

    def select(self, shape, dtype, depth):
        condition = self.mask(shape) if self.chance(0.5) else self.value(self.part_of(shape), "int1", depth)
        return "tl.where({}, {}, {})".format(condition, *self.operands(shape, dtype, depth))

    def summable(self, shape, dtype, depth):
        """Most often a value whose sums are exact."""
        x = self.value(shape, dtype, depth)
        if dtype in INTEGERS or self.chance(0.7):
            return x
        return f"tl.where(tl.abs({x}) < 4, {x}, 1.0).to(tl.int32).to(tl.{dtype})"

    def reduce(self, shape, dtype, depth):
        if keep := 1 in shape and self.chance(0.7):
            axis = shape.index(1)
            source = (*shape[:axis], self.rng.choice(self.sizes), *shape[axis + 1 :])
        else:
            axis = self.rng.randint(0, len(shape))
            source = (*shape[:axis], self.rng.choice(self.sizes), *shape[axis:])
        if len(source) > 3 or math.prod(source) > MAX_ELEMENTS:
            return None
        inner = self.rng.choice(self.dtypes) if dtype == "int1" else dtype
        function = self.pick("sum", "sum", "max", "min", "argmax")
        x = (self.summable if function == "sum" else self.value)(source, inner, depth)
        text = f"tl.{function}({x}, {axis}, keep_dims={bool(keep)})"
        return self.typed(f"{text}.to(tl.{inner})", inner, dtype)

    def along_axis(self, shape, dtype, depth):
        if not shape:
            return None
        axis = self.rng.randrange(len(shape))
        if self.chance(0.55):
            return f"tl.cumsum({self.summable(shape, dtype, depth)}, {axis}, reverse={self.chance(0.3)}).to(tl.{dtype})"
        x = self.value(shape, dtype, depth)
        if self.chance(0.35):
            index = f"({self.value(shape, 'int32', 0)} & 1023) % {shape[axis]}"
            return f"tl.gather({x}.to(tl.float32), {index}, {axis}).to(tl.{dtype})"
        return self.pick(f"tl.flip({x}, {axis})", f"tl.flip({x}, {axis})", f"tl.sort({x})")

    def move(self, shape, dtype, depth):
        if not shape:
            return None
        roll, count = self.rng.random(), math.prod(shape)
        if roll < 0.45:
            source = tuple(self.rng.sample(shape, len(shape)))
        elif roll < 0.65:
            first = self.rng.choice([n for n in range(1, count + 1) if count % n == 0])
            source = self.pick((count,), (first, count // first))
        elif roll < 0.85 or count > MAX_ELEMENTS // 2:
            part = self.part_of(shape)
            return self.spread(self.value(part, dtype, depth), part, shape)
        elif shape[-1] % 2 == 0 and self.chance(0.6):
            half = (*shape[:-1], shape[-1] // 2)
            return f"tl.reshape(tl.join({self.value(half, dtype, depth)}, {self.value(half, dtype, depth)}), {shape})"
        else:
            return f"tl.split({self.value((*shape, 2), dtype, depth)})[{self.pick(0, 1)}]"
        return self.rearranged(self.value(source, dtype, depth), source, shape)

    def place(self, shape, part):
        """The offsets, sizes and strides of a slice."""
        offsets, strides = [], []
        for whole, size in zip(shape, part, strict=True):
            strides.append(self.pick(1, 1, 2) if 2 * size <= whole else 1)
            room = whole - (size - 1) * strides[-1]
            offsets.append(f"tl.abs({self.scalar()}) % {room}" if self.chance(0.5) else self.rng.randrange(room))
        return f"({', '.join(map(str, offsets))},)", part, tuple(strides)

    def insert(self, tile, shape, dtype, depth):
        part = tuple(self.pick(size, size, 1, (size + 1) // 2) for size in shape)
        return "tl.insert_slice({}, {}, {}, {}, {})".format(
            tile, self.value(part, dtype, depth), *self.place(shape, part)
        )

    def slice(self, shape, dtype, depth):
        if not shape:
            source = self.shape()
            return f"tl.get_element({self.value(source, dtype, depth)}, {self.place(source, (1,) * len(source))[0]})"
        if self.chance(0.4):
            return self.insert(self.value(shape, dtype, depth), shape, dtype, depth)
        source = tuple(self.pick(size, max(size, self.rng.choice(self.sizes)), 2 * size) for size in shape)
        if math.prod(source) > MAX_ELEMENTS:
            return None
        return "tl.extract_slice({}, {}, {}, {})".format(self.value(source, dtype, depth), *self.place(source, shape))

    def dot(self, shape, dtype, depth, acc=None):
        *batch, m, n = shape
        k = self.rng.choice(self.sizes)
        if max(m, n) * k * math.prod(batch) > MAX_ELEMENTS or len(batch) > 1:
            return None
        result = "int32" if dtype in INTEGERS else "float32"
        at_hand = [d for d in self.dtypes if d in ("float16", "bfloat16")]
        inner = "int8" if result == "int32" else self.pick("float32", *at_hand)
        x, y = self.summable((*batch, m, k), inner, depth), self.summable((*batch, k, n), inner, depth)
        if acc is None and self.chance(0.4):
            acc = self.summable(shape, result, 0)
        return self.typed(f"tl.dot({x}, {y}, {acc}, out_dtype=tl.{result})", result, dtype)
