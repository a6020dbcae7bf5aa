"""Writes the scalars, indices and tiles of a random kernel, and the arrays that they need."""

import dataclasses
import math
import random

from random_arguments import Arguments

ATOMIC = ["int32", "uint32", "int64", "uint64", "float32", "float64"]
FACTORS = ["float16"] * 3 + ["bfloat16", "float32", "float64", "int8", "uint8"]
FACTORS += ["float8_e4m3fn", "float8_e5m2"]
NUMBERS = [*ATOMIC, *FACTORS, "int16", "uint16", "float8_e4m3fnuz", "float8_e5m2fnuz"]
FAR = [2**31 - 3, 2**32, 2**32 + 1, -(2**32), -(2**31), 2**62, 2**63 - 2, -(2**63)]
MAX_ELEMENTS = 4096
# What may stand for each size in a kernel whose extents are not all powers of two.
RAGGED = {2: [3], 4: [3, 5], 8: [5, 6, 7], 16: [12, 13, 24], 32: [20, 24, 48], 64: [40, 48, 80, 96]}
RAGGED |= {128: [96, 112, 192], 256: [160, 255], 1024: [640, 1000]}


def count_padded(shape):
    return math.prod(1 << (extent - 1).bit_length() for extent in shape)


@dataclasses.dataclass
class Statement:
    text: str
    blocks: tuple = ()

    def lines(self):
        lines = self.text.split("\n")
        for number, block in enumerate(self.blocks):
            lines += ["else:"] * number
            lines += [f"    {line}" for inner in block for line in inner.lines()] or ["    pass"]
        return lines


@dataclasses.dataclass
class Array:
    name: str
    extents: tuple
    dtype: str
    kind: str  # "input", "private", "shared", "output" or "tally"
    prefix: tuple = ()

    def whole(self):
        return f"{self.name}[p]" if self.prefix else self.name

    def at(self, index):
        return f"({', '.join([*self.prefix, *index])},)"


@dataclasses.dataclass
class Scope:
    scalars: list
    tiles: list  # (name, shape, dtype)
    arrays: list
    places: list  # (array, index, shape) of earlier accesses that repeat no element

    def inner(self):
        return Scope(*map(list, vars(self).values()))


class RandomTiles:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick, self.names = self.random.choice, 0
        self.grid = self.pick([(1, 1), (1, 1), (1, 2), (3, 1), (2, 2), (1, 5), (3, 2)])
        # Few sizes and dtypes in one kernel, so that its statements meet.
        sizes = self.pick([[1, 2, 4, 8, 16], [2, 8, 16, 32, 64, 256], [16, 32, 64, 64, 128]])
        if sizes[0] == 1 and self.chance(0.2):
            # More programs than run at once, or than a scan across the grid looks back at.
            self.grid = self.pick([(1, 70), (35, 2), (5, 7)])
        self.raggedness, self.partiality = self.pick([0, 0, 0.3, 0.8]), self.pick([0, 0.2, 0.5])
        self.sizes = [self.size(sizes) for _ in range(3)]
        self.dtypes = [self.pick([*NUMBERS, "bool"]), self.pick(ATOMIC), self.pick(FACTORS)]
        # The fast routes of products need much to be tidy at once.
        self.multiplies = self.chance(0.5)
        self.tidiness = self.pick([0.9, 0.97, 0.99, 1, 1] if self.multiplies else [0.3, 0.8, 0.97])
        if self.tidiness == 1:
            self.dtypes[2] = self.pick(["float16", "bfloat16", self.dtypes[2]])
        self.arguments = Arguments(self.random, self.tidiness)
        self.arguments.scalars.update(n=self.pick([0, 1, 2, 3, 3, 5, 7]), far=self.pick(FAR))
        self.arguments.scalars.update(rows=self.grid[0], columns=self.grid[1])
        self.scope = Scope(["p", "p", "n", "n", "i", "j"], [], [], [])
        self.invariants, self.distant = [], ["far"]

    def chance(self, probability):
        return self.random.random() < probability

    def tidy(self):
        return self.chance(self.tidiness)

    def oddly(self, probability):
        """A chance of something that takes a product off its fastest route."""
        return self.chance(probability / 3 if self.tidiness == 1 else probability)

    def name(self, letter):
        self.names += 1
        return f"{letter}{self.names}"

    def size(self, choices):
        size = self.pick(choices)
        return self.pick(RAGGED.get(size, [size])) if self.chance(self.raggedness) else size

    def shape(self, rank=None):
        rank = self.pick([0, 1, 1, 2, 2, 2, 2, 3, 4]) if rank is None else rank
        shape = [self.pick(self.sizes) for _ in range(rank)]
        while count_padded(shape) > MAX_ELEMENTS:
            shape[shape.index(max(shape))] //= 4
        return tuple(shape)

    # Scalars and indices

    def scalar(self):
        a, b = self.random.choices(self.scope.scalars, k=2)
        return self.pick([a, a, f"({a} - 1)", f"({a} + {b}) % 3", f"({a} * 2 - {b})", f"{a} // 2"])

    def far(self):
        """A scalar that may lie beyond 32 bits."""
        return self.pick(self.distant)

    def extent(self):
        array = self.pick(self.scope.arrays[-2:])
        return f"{array.whole()}.shape[{self.random.randrange(len(array.extents))}]"

    def condition(self):
        if self.chance(0.25):
            return f"{self.wide((), 1)} > 0"
        return f"{self.scalar()} {self.pick(['<', '!=', '>='])} {self.pick([1, 2])}"

    def start(self, size, extent):
        blocks = max(extent // size, 1)
        if self.tidy():
            s = self.pick(self.scope.scalars)
            return self.pick([0, self.random.randrange(blocks) * size, f"{s} % {blocks} * {size}"])
        if self.chance(0.1):
            # A step back by a remainder, with which a row is moved in words wherever it starts.
            return f"{self.pick([0, 0, size])} - {self.scalar()} % {self.pick([8, 16])}"
        if self.scope.arrays and self.chance(0.15):
            # Next to an extent, where a proof that a bounds test is needless can be off by one.
            return f"{self.extent()} - {size + self.pick([0, 0, -1, 1])}"
        near, step = self.random.randint(-size // 2, extent // 2), self.pick([1, 2, 4, 8, size])
        moving = f"{self.scalar()} * {step}"
        if self.chance(0.3):
            # Every rule of divisibility gets operands that are aligned, and a result that is not.
            operator = self.pick(["// 4", "// 3", ">> 3", "% 12", "| 2", "^ 1", "& 6", "- 2"])
            moving = f"({self.scalar()} * {self.pick([4, 8, 24])} {operator})"
        return self.pick(
            [near, near, moving, moving, f"{moving} + {near}", self.pick([self.far(), 1])]
        )

    def position(self, extent):
        if self.tidy():
            return self.pick([str(self.random.randrange(extent)), f"{self.scalar()} % {extent}"])
        return self.pick([self.scalar()] * 5 + [self.far()])

    def index(self, extents, shape, distinct):
        """An entry for each of `extents`, which together give a tile of `shape`."""
        axes = sorted(self.random.sample(range(len(extents)), len(shape)))
        if self.tidy():
            axes = range(len(extents) - len(shape), len(extents))
        first = self.random.randint(0, len(shape))
        gathered = range(first, min(first + self.pick([1, 1, 2]), len(shape)))
        gathered = () if self.tidy() or self.chance(0.4) else gathered
        # Positions in arithmetic progression, which the compiler makes spans of.
        progresses = bool(shape) and self.chance(0.2)
        gathered = (
            range(max(len(shape) - self.pick([1, 2]), 0), len(shape)) if progresses else gathered
        )
        index = [self.position(extent) for extent in extents]
        for number, (axis, size) in enumerate(zip(axes, shape, strict=True)):
            index[axis] = f"tw.span({self.start(size, extents[axis])}, {size})"
            if number not in gathered:
                continue
            form = tuple(size if other == number else 1 for other in gathered)
            if progresses:
                steps = f"tw.arange({size}).reshape{form} * {self.pick([1, 1, 1, 2, 2, 4])}"
                start = self.pick([self.start(size, extents[axis]), self.pick([0, 1])])
                index[axis] = f"{start} + {steps}" if start not in self.distant else steps
                continue
            order = (
                f"tw.arange({size}) * {self.pick([1, 3 if size % 3 else 1, -1])} + {self.scalar()}"
            )
            if not distinct and self.chance(0.6):
                order = f"{self.tile((size,), 'int32', 1)} * 5 + tw.arange({size})"
            order = f"(({order}) % {size} + {self.pick([0, 0, -1, 3])})"
            dtype = self.pick(["int16", "uint16", "int32", "uint32", "int64", "int64"])
            if dtype == "int64" and self.chance(0.3):
                # A loop's distant result may be near after all, and would then repeat an index.
                far = self.far()
                order = (
                    f"tw.where(tw.arange({size}) % 3 == 1, {'far' if distinct else far}, {order})"
                )
            index[axis] = f"{order}.astype({dtype!r}).reshape{form}"
        return index

    # Arrays

    def new_array(self, extents, dtype, kind, is_hard=False):
        array = Array(self.name(kind[:2]), tuple(extents), dtype, kind)
        if kind in ("input", "tally"):
            self.arguments.add(array.name, extents, dtype, kind == "tally", is_hard)
        else:
            self.arguments.add(array.name, (math.prod(self.grid), *extents), dtype, True, is_hard)
            array.prefix = ("p",)
        return array

    def extents(self, shape):
        extents = [self.pick([1, 2, 3]) for _ in range(self.pick([0, 0, 1]) if shape else 1)]
        for size in shape:
            roomy = size * self.pick([1, 1, 2] if len(shape) < 3 else [1])
            extents.append(roomy if self.tidy() else max(roomy + self.random.randint(-5, 5), 1))
        return extents

    def place(self, shape, dtypes, writes):
        """An array, and an index into it. Earlier ones are likely, to make hazards."""

        def suits(array):
            return array.dtype in dtypes and not (writes and array.kind == "input")

        earlier = [(a, i) for a, i, s in self.scope.places if s == shape and suits(a)]
        if earlier and self.chance(0.4):
            return self.pick(earlier)
        arrays = [a for a in self.scope.arrays if suits(a) and len(a.extents) >= len(shape)]
        if arrays and self.chance(0.75):
            array = self.pick(arrays[-3:])
        else:
            kind = "private" if writes or self.chance(0.4) else "input"
            array = self.new_array(self.extents(shape), self.pick(dtypes), kind)
            self.scope.arrays.append(array)
        distinct = writes or self.chance(0.5)
        index = self.index(array.extents, shape, distinct)
        if distinct:
            self.scope.places.append((array, index, shape))
        return array, index

    def mask(self, shape):
        if self.tidy() or self.chance(0.4):
            return ""
        if not shape or self.chance(0.5):
            return f", mask={self.tile(shape, 'bool', 1)}"
        edge = self.random.randrange(shape[-1] + 1)
        return f", mask=tw.arange({shape[-1]}) < {edge} + {self.scalar()}"

    # Tiles

    def convert(self, text, dtype):
        """Brings any whole numbers into the range that every dtype of that sign holds."""
        if dtype == "bool":
            return f"({text} % 3 != 0)"
        return f"({text} % 7{'' if dtype[0] == 'u' else ' - 3'}).astype({dtype!r})"

    def wide(self, shape, depth, dtype=None):
        """A tile in a dtype of arithmetic, where NumPy and the language agree."""
        tile = self.tile(shape, self.pick(self.dtypes), depth)
        return f"{tile}.astype({dtype or self.pick(['int64', 'float32'])!r})"

    def tile(self, shape, dtype, depth):
        if self.chance(0.06):
            return self.invariant(shape, dtype)
        kinds = [self.variable, self.variable, self.load, self.load]
        if depth > 0:
            kinds += [self.arithmetic, self.selection, self.reduction]
            kinds += [self.rearranged] * 2 + [self.scan, self.positions] if shape else []
            kinds += [self.small_product] * 2 if len(shape) == 2 else []
        return self.pick(kinds)(shape, dtype, depth - 1)

    def invariant(self, shape, dtype):
        """A constant, or a tile that is made before the grid."""
        if self.chance(0.5):
            return f"tw.full({shape}, {self.pick([0, 1, 1])}, {dtype!r})"
        name, counted = self.name("t"), f"(tw.arange({math.prod(shape)}).reshape({shape}) + n)"
        self.invariants.append(f"{name} = {self.convert(counted, dtype)}")
        return name

    def variable(self, shape, dtype, depth):
        known = [t for t in self.scope.tiles if math.prod(t[1]) == math.prod(shape)]
        if not known:
            return self.load(shape, dtype, depth)
        name, its_shape, its_dtype = self.pick(known)
        name += "" if its_shape == shape else f".reshape({shape})"
        return name if its_dtype == dtype else self.convert(f"{name}.astype('int64')", dtype)

    def load(self, shape, dtype, depth):
        array, index = self.place(shape, [dtype], writes=False)
        fill = "" if self.tidy() else f", fill={True if dtype == 'bool' else 2}"
        return f"tw.load({array.name}, {array.at(index)}{fill}{self.mask(shape)})"

    def arithmetic(self, shape, dtype, depth):
        wide = self.pick(["int64", "float32"])
        narrow = tuple(self.pick([size, size, 1]) for size in shape)
        a, b = self.wide(shape, depth, wide), self.wide(narrow, depth, wide)
        return self.convert(f"({a} * 2 + {b})", dtype)

    def selection(self, shape, dtype, depth):
        a, b = self.tile(shape, dtype, depth), self.tile(shape, dtype, depth)
        if self.chance(0.3):
            return f"({a} if {self.condition()} else {b})"
        return f"tw.where({self.wide(shape, depth)} > 0, {a}, {b})"

    def rearranged(self, shape, dtype, depth, tile=None):
        tile = tile or self.tile
        order = self.random.sample(range(len(shape)), len(shape))
        source = tuple(shape[order.index(axis)] for axis in range(len(shape)))
        if self.chance(0.5):
            return f"{tile(source, dtype, depth)}.permute{tuple(order)}"
        if self.chance(0.4):
            source = tuple(self.pick([size, 1]) for size in shape)
            return f"tw.broadcast_to({tile(source, dtype, depth)}, {shape})"
        rows = math.gcd(self.pick(self.sizes), math.prod(shape))
        source = self.pick([source, (math.prod(shape),), (rows, math.prod(shape) // rows)])
        return f"{tile(source, dtype, depth)}.reshape{shape}"

    def positions(self, shape, dtype, depth):
        return self.convert(
            f"(tw.arange({math.prod(shape)}).reshape{shape} * 3 // 2 + {self.scalar()})", dtype
        )

    def unreduced(self, shape):
        """A shape with one more axis, and that axis."""
        axis = self.random.randint(0, len(shape))
        size = min(self.pick(self.sizes), max(MAX_ELEMENTS // count_padded(shape), 1))
        return (*shape[:axis], size, *shape[axis:]), axis

    def reduction(self, shape, dtype, depth):
        longer, axis = self.unreduced(shape)
        source = self.wide(longer, depth)
        form = self.pick(["sum({}, {})", "max({}, {})", "argmin({}, {})", "reduce({}, {}, last)"])
        return self.convert(f"tw.{form.format(source, axis)}", dtype)

    def scan(self, shape, dtype, depth, how=None):
        axis, how = self.random.randrange(len(shape)), how or f"reverse={self.chance(0.3)}"
        if self.chance(0.5 if "across" in how else 0.25):
            signs = f"tw.where({self.wide(shape, 0)} > 0, 1, -1).astype('int8')"
            pair = f"({signs}, {self.wide(shape, depth, 'int64')})"
            return self.convert(f"tw.scan({pair}, {axis}, compose, {how})[1]", dtype)
        form = self.pick(["tw.cumsum({}, {}, {})", "tw.scan({}, {}, last, {})"])
        if self.chance(self.partiality):
            how += (
                f", initial=n, exclusive={self.chance(0.7)}"
                if "last" in form
                else ", exclusive=True"
            )
        return self.convert(form.format(self.wide(shape, depth), axis, how), dtype)

    def zeros(self, shape, factor):
        dtype = "int32" if "int" in factor else "float64" if factor == "float64" else "float32"
        return f"tw.full({shape}, 0, {dtype!r})"

    def product(self, a, b, acc, factor):
        precision = f", precision={self.pick([None, None, 'tf32', 'tf32', 'tf32x3'])!r}"
        precision *= factor == "float32"
        if "float8" in factor and self.arguments.contents == "whole" and self.chance(0.2):
            b += f".astype({self.pick(['float8_e4m3fn', 'float8_e5m2'])!r})"
        return f"tw.dot({a}, {b}, {acc}{precision})"

    def small_product(self, shape, dtype, depth):
        factor, k = (
            self.dtypes[2],
            min(self.pick(self.sizes), max(MAX_ELEMENTS // count_padded([max(shape)]), 1)),
        )
        a, b = self.tile((shape[0], k), factor, depth), self.tile((k, shape[1]), factor, depth)
        return self.convert(self.product(a, b, self.zeros(shape, factor), factor), dtype)

    # Tiles of any bits

    def hard(self, shape, dtype, depth):
        """Ties, limits, subnormals and NaNs, through operations that have one right result."""
        if depth == 0:
            array = self.new_array(self.extents(shape), dtype, "input", is_hard=True)
            return f"{array.name}[{array.at(self.index(array.extents, shape, distinct=False))}]"
        if shape and self.chance(0.25):
            return self.rearranged(shape, dtype, depth - 1, self.hard)
        wide = self.pick(["float32", "float32", "float64", "int64"])

        def operand(shape):
            return f"{self.hard(shape, self.pick(NUMBERS), depth - 1)}.astype({wide!r})"

        # Adding 0 hides which zero an extremum picks, and `abs` keeps a product from being fused.
        zero = "0" if wide == "int64" else "0.0"
        if self.chance(0.2):
            longer, axis = self.unreduced(shape)
            fold = self.pick(["max", "min", "argmax", "argmin"])
            text = f"tw.{fold}({operand(longer)}, {axis})" + f" + {zero}" * ("arg" not in fold)
        elif shape and self.chance(0.1):
            axis = self.random.randrange(len(shape))
            text = f"tw.scan({operand(shape)}, {axis}, tw.maximum) + {zero}"
        else:
            forms = ["{a}", "{a}", "-{a}", "{a} + {b}", "{a} - {b}", "tw.abs({a} * {b})"]
            forms += ["tw.maximum({a}, {b}) + {zero}", "tw.minimum({a}, {b}) + {zero}", "{a} < {b}"]
            if wide == "int64":
                forms += [f"{{a}} {op} {{b}}" for op in ("//", "%", ">>", "<<", "^")]
            else:
                forms += ["{a} / {b}", "{a} / {b}", "tw.where(tw.isnan({a}), {b}, 0.1)"]
                forms += [f"tw.{name}({{a}})" for name in ("sqrt", "floor", "ceil", "round")]
            narrow = tuple(self.pick([size, 1]) for size in shape)
            text = self.pick(forms).format(a=operand(shape), b=operand(narrow), zero=zero)
        return f"({text}).astype({dtype!r})"
