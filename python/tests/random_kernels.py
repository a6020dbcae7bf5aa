"""Writes whole kernels at random, with their arguments and options.

Every kernel has one right result. Whatever is summed is a small whole number, an infinity or NaN,
so no order of summation rounds. An array is read-only, or is private to each program along its
first axis, or takes one statement's writes and is never read. Scatters repeat no index, and shared
buffers are filled at once.
"""

import dataclasses
import math

import numpy as np
from random_loops import RandomLoops
from random_tiles import MAX_ELEMENTS, NUMBERS, Array, Statement

PREAMBLE = """\
def last(earlier, later):
    return tw.where(later != 0, later, earlier)

def compose(earlier, later):
    return earlier[0] * later[0], earlier[1] * later[0] + later[1]
"""


class RandomKernel(RandomLoops):
    def __init__(self, seed):
        super().__init__(seed)
        self.backwards, self.may_have_left = (self.chance(0.3), self.chance(0.3)), False
        self.extents_of_grid = self.pick([self.grid, ("rows", "columns")])
        self.body = []
        loops = [self.prologue_loop() for _ in range(self.pick([0, 0, 0, 1, 1, 2]))]
        self.is_tall = seed % 11 == 4
        if seed % 13 == 5:
            self.body += [self.scaled_loop()]
        elif not self.is_tall and (self.oddly(0.9) or self.tidiness < 1):
            self.body += self.block(0, self.random.randint(1, 3 if self.multiplies else 6))
        else:
            self.body += [self.pick([self.product_loop, self.online_loop])(0)]
        self.later, workspaces = [], []
        if self.chance(0.15):
            workspaces = self.second_grid()
        self.prologue = workspaces + (self.requirements() if self.chance(0.3) else []) + loops
        self.prologue += map(Statement, self.invariants)
        self.options = {
            "num_warps": self.pick([None, None, None, 1, 2, 4, 4, 8, 8, 16]),
            "num_ctas": self.pick([None] * 4 + [1] * 4 + [2] * 4 + [4, 4, 8, 16]),
            "num_stages": self.pick([None, None, None, 1, 2, 3, 4]),
            "max_grid": self.pick([None, None, 1, 2, 4]),
            "group": self.pick([None, None, 2, 3]),
            "index_bits": self.pick([None, None, None, 64]),
        }
        if self.tidiness == 1 or self.is_tall:
            self.options["num_warps"] = self.pick([None, 4, 8, 8])
            self.options["num_ctas"] = self.pick([2] if self.is_tall else [None, None, 1, 2, 2, 4])

    def source(self):
        rows, columns = self.extents_of_grid
        header, number = (
            f"for i, j in tw.grid({rows}, {columns}):",
            Statement(f"p = i * {columns} + j"),
        )
        grids = [self.body, self.later] if self.later else [self.body]
        body = [*self.prologue, *(Statement(header, ([number, *grid],)) for grid in grids)]
        names = self.arguments.used_in("\n".join(Statement("", (body,)).lines()))
        kernel = Statement(f"def kernel({', '.join(names)}):", (body,))
        return "\n".join([PREAMBLE, *kernel.lines(), ""])

    def second_grid(self):
        """Its programs read what those of the first left in a workspace. Gives the prologue."""
        shape, dtype = self.shape(self.pick([1, 2, 2])), self.pick(self.dtypes)
        array = Array(self.name("w"), tuple(self.extents(shape)), dtype, "input")
        index = ", ".join(self.index(array.extents, shape, distinct=True))
        self.body.append(Statement(f"{array.name}[p, {index}] = {self.tile(shape, dtype, 1)}"))
        self.scope.tiles, self.scope.places, self.may_have_left = [], [], False
        view = dataclasses.replace(array, name=self.name("u"))
        self.scope.arrays = [view]
        self.later = [Statement(f"{view.name} = {array.name}[(p + 1) % (rows * columns)]")]
        self.later += self.show(view) + self.block(0, self.pick([1, 2]))
        extents = ", ".join(self.pick([f"{e}", f"{e} + n // 8"]) for e in array.extents)
        return [
            Statement(f"{array.name} = tw.workspace((rows * columns, {extents}), {dtype!r}, True)")
        ]

    def requirements(self):
        """Truths about the arguments, which let the compiler drop tests and narrow integers."""
        facts = ["0 <= n <= 7", f"rows <= {self.grid[0]} and columns <= {self.grid[1]}"]
        for name, view in self.arguments.views.items():
            for axis, extent in enumerate(view.shape):
                forms = [f"== {extent}", f">= {extent}", f"% {extent & -extent or 1} == 0"]
                facts.append(f"{name}.shape[{axis}] {self.pick(forms)}")
        return [Statement(f"tw.require({fact}, 'true')") for fact in facts if self.chance(0.7)]

    def prologue_loop(self):
        """A loop that the launcher runs. It gives a small scalar, a distant one, and perhaps the
        grid's rows or a tile."""
        k, small, distant = self.name("k"), self.name("h"), self.name("h")
        # The launcher has no tiles, so what it needs must not come from one.
        gives_grid = self.chance(0.3)
        earlier = [name for name in self.scope.scalars if name[0] == "h" and not gives_grid]
        known = ["n", "rows", *earlier]
        start = self.pick([1, 1, -1, 3, "n"])
        setup = [f"{small} = {self.pick([0, 1, *known])} % 8", f"{distant} = {start}"]
        # At most 7 iterations, so that nothing overflows.
        growth = self.pick(["* 2", "* 256", "* -128", "<< 8", f"+ {2**31}", f"- {2**30} * {k}"])
        step = self.pick([f"+ {k}", "* 3 + 1", f"- {self.pick(known)}", f"+ {distant} // 3"])
        body = [Statement(f"{small} = ({small} {step}) % {self.pick([3, 4, 7])}")]
        body.insert(self.pick([0, 1]), Statement(f"{distant} = {distant} {growth}"))
        if self.chance(0.3):
            inner = self.pick([f"if {k} != {self.pick(known)}:", "for _ in range(n // 2):"])
            body = [Statement(inner, ([s],)) if s.text.startswith(small) else s for s in body]
        if self.chance(0.3):
            tile, size = self.name("t"), self.pick(self.sizes)
            setup.append(f"{tile} = tw.arange({size}).astype('int64') % 3")
            body.append(Statement(f"{tile} = ({tile} + {small}) % 4"))
            if not gives_grid and self.chance(0.5):
                body.append(Statement(f"{small} = ({small} + tw.sum({tile}, 0)) % 7"))
            # Programs may assign only to a name of their own.
            self.scope.tiles.append((own := self.name("t"), (size,), "int64"))
            self.body.append(Statement(f"{own} = {tile}"))
        if self.chance(0.2):
            leave = Statement(f"if {small} == 2:", ([Statement("break")],))
            body.insert(self.random.randint(0, len(body)), leave)
        header = f"for {k} in range({self.pick(['n', 'n', '4', 'n, 0, -1', '1, n + 1, 2'])}):"
        if self.chance(0.3):
            header = f"{k} = 0\nwhile ({k} := {k} + 1) <= n:"
        if gives_grid:
            # The loop's result is in the grid's extent, and cancels.
            rows, columns = self.extents_of_grid
            self.extents_of_grid = f"{rows} + {small} // 8", columns
        self.scope.scalars += [small] * 2
        self.distant += [distant] * 2
        return Statement("\n".join([*setup, header]), (body,))

    def block(self, depth, count, *scalars):
        outer, self.scope = self.scope, self.scope.inner()
        self.scope.scalars += scalars * 3
        tiles, arrays = len(outer.tiles), len(outer.arrays)
        kinds = [self.define, self.store, self.store, self.store, self.assign, self.atomic]
        kinds += [self.buffer, self.view, self.rebind, self.alias, self.tally]
        kinds += [self.rounding, self.rounding, self.message, self.sweep, self.slide]
        kinds += [self.across] * 2 * (depth == 0)
        kinds += [self.branch, self.loop, self.loop, self.product_loop] * (depth < 2)
        kinds += [self.snapshot] * (1 + 4 * self.multiplies) * (depth < 2)
        kinds += [self.running_sum] * 2 * (depth < 2)
        kinds += ([self.product_loop] * 16 + [self.online_loop] * 8) * self.multiplies * (depth < 2)
        statements = [self.pick(kinds)(depth) for _ in range(count)]
        # What the block computed must show in the results.
        statements += [self.output(*tile) for tile in self.scope.tiles[tiles:]]
        for array in self.scope.arrays[arrays:]:
            if array.name[0] in "sv" and self.chance(0.7):
                statements += self.show(array)
        self.scope = outer
        return statements

    def cover(self, array):
        shape = tuple(1 << (extent - 1).bit_length() for extent in array.extents)
        return shape, ", ".join(f"tw.span(0, {size})" for size in shape)

    def show(self, array):
        shape, index = self.cover(array)
        if math.prod(shape) > 2 * MAX_ELEMENTS:
            return []
        return [self.output(f"{array.name}[{index}]", shape, array.dtype)]

    def output(self, text, shape, dtype, is_hard=False):
        extents = [size + self.pick([0, 0, 0, -1, 1, 3]) for size in shape]
        starts = [0 if self.tidy() else self.pick([-1, 1, 2, -8, 8]) for _ in shape]
        index = [f"tw.span({start}, {size})" for start, size in zip(starts, shape, strict=True)]
        array = self.new_array(extents, dtype, "output", is_hard)
        if shape and self.chance(0.5):
            # The programs' tiles lie side by side.
            places = [("p", math.prod(self.grid))]
            if len(shape) > 1 and self.chance(0.6):
                places = zip("ij", self.grid, strict=True)
            for axis, (coordinate, count) in enumerate(places):
                extents[axis] += (count - 1) * shape[axis]
                index[axis] = f"tw.span({coordinate} * {shape[axis]}, {shape[axis]})"
            self.arguments.add(array.name, extents, dtype, is_hard=is_hard)
            array.prefix = ()
        target = self.access(array, index) if shape else f"{array.name}[{array.at(index)}]"
        return Statement(f"{target} = {text}")

    def define(self, depth):
        name, shape, dtype = self.name("t"), self.shape(), self.pick(self.dtypes)
        statement = Statement(f"{name} = {self.tile(shape, dtype, 2)}")
        self.scope.tiles.append((name, shape, dtype))
        return statement

    def across(self, depth):
        if self.may_have_left:
            return self.define(depth)
        name, dtype = self.name("t"), self.pick(self.dtypes)
        shape = self.shape(self.pick([1, 1, 2, 2, 3]))
        [axis] = self.random.choices([0, 1], weights=self.grid)
        how = f"reverse={self.backwards[axis]}, across={'ij'[axis]}"
        statement = Statement(f"{name} = {self.scan(shape, dtype, self.pick([0, 1]), how)}")
        self.scope.tiles.append((name, shape, dtype))
        return statement

    def rounding(self, depth):
        shape, dtype = self.shape(), self.pick(NUMBERS)
        value = self.hard(shape, self.pick([dtype, self.pick(NUMBERS)]), self.pick([1, 2]))
        return self.output(value, shape, dtype, is_hard=True)

    def message(self, depth):
        if self.chance(0.5):
            shape = self.pick([(), (), (4,), (64,), (8, 4), (2, 2, 16)])
            return Statement(f"print(p, {self.tile(shape, self.pick(self.dtypes), 1)}, end=';')")
        # At most one element fails, so that each thread's verdict counts.
        shape = self.shape()
        count = math.prod(shape)
        culprit = f"{self.random.randrange(count)} + {self.scalar()}"
        holds = f"(tw.arange({count}).reshape({shape}) != {culprit}) | ({self.wide(shape, 0)} > 0)"
        text = f"check({holds}, {self.name('check')!r})"
        return Statement(
            text + f"\ncheck({self.condition()}, {self.name('check')!r})" * (count > 8)
        )

    def slide(self, depth):
        """Each iteration updates what other threads updated in the one before."""
        size, k, dtype = self.size([32, 256, 1024]), self.name("k"), self.pick(self.dtypes[:2])
        array = self.new_array([size + 16], dtype, "private")
        self.scope.arrays.append(array)
        index = f"(p, tw.span({k} * {self.pick([1, 4, 8])}, {size}))"
        at = f"{array.name}[{index}]"
        update = Statement(f"{at} = " + self.convert(f"({at}.astype('int64') + 1)", dtype))
        if dtype == self.dtypes[1] and self.chance(0.5):
            old = f"tw.atomic_add({array.name}, {index}, 1, order='relaxed')"
            update = self.output(self.convert(old, dtype), (size,), dtype)
        return Statement(f"for {k} in range(3):", ([update],))

    def clash(self):
        """A store and a load with a barrier between them, which must not be taken to order more."""
        name = self.new_array([65], "int32", "private").name
        load = self.output(f"{name}[p, tw.span(1, 64)]", (64,), "int32")
        return [Statement(f"{name}[p, tw.span(0, 64)] = 1"), load]

    def overwrite(self, array, shape):
        index = array.at(self.index(array.extents, shape, distinct=True))
        return Statement(f"{array.name}[{index}] = {self.tile(shape, array.dtype, 0)}")

    def sweep(self, depth):
        """Walks an array to its end in tiles, so that bounds tests are needless, or nearly."""
        size, k, dtype = self.pick(self.sizes), self.name("k"), self.pick(self.dtypes)
        extent = max(size * self.pick([1, 2, 3]) + self.pick([0, 0, 0, -1, 1]), 1)
        source, target = (self.new_array([extent], dtype, "private") for _ in "st")
        self.scope.arrays += [source, target]
        end = f"{self.pick([source, target]).name}.shape[1]"
        shifts = self.random.choices([0, 0, 0, 1, -1], k=2)
        header, start = self.pick(
            [
                (f"range(0, {end}, {size})", k),
                (f"range({end} // {size})", f"{k} * {size}"),
                (f"range(tw.cdiv({end}, {size}))", f"{k} * {size}"),
                (f"range(0, {end} - {size - 1}, {size})", k),
                (f"range({end} - {size}, -1, -{size})", k),
            ]
        )
        read, write = (f"tw.span({start} + {shift}, {size})" for shift in shifts)
        copy = Statement(f"{target.name}[p, {write}] = {source.name}[p, {read}]")
        if self.chance(0.3):
            copy = Statement(f"if {start} + {size} <= {end}:", ([copy],))
        return Statement(f"for {k} in {header}:", ([copy],))

    def assign(self, depth):
        if not self.scope.tiles:
            return self.define(depth)
        name, shape, dtype = self.pick(self.scope.tiles)
        return Statement(f"{name} = {self.tile(shape, dtype, 2)}")

    def store(self, depth):
        shape = self.shape()
        if self.scope.places and self.chance(0.5):
            shape = self.pick(self.scope.places)[2]
        array, index = self.place(shape, self.dtypes, writes=True)
        value = self.tile(shape if self.chance(0.9) else (), array.dtype, self.pick([0, 1, 2]))
        return Statement(f"tw.store({array.name}, {array.at(index)}, {value}{self.mask(shape)})")

    def atomic(self, depth):
        shape, dtype = self.shape(self.pick([0, 1, 1, 2])), self.dtypes[1]
        array, index = self.place(shape, [dtype], writes=True)
        kind = self.pick(["add", "add", "max", "min", "exchange", "cas"])
        if "int" in dtype and self.chance(0.25):
            kind = self.pick(["and", "or", "xor"])
        order, lines = self.pick(["", ", order='relaxed'"]), []
        for _ in range(self.pick([1, 2])):
            operands = ["1"] * (kind == "cas") + [self.convert(self.wide(shape, 0), dtype)]
            call = f"{array.name}, {array.at(index)}, {', '.join(operands)}{self.mask(shape)}"
            lines.append(f"tw.atomic_{kind}({call}{order})")
            if self.chance(0.6):
                self.scope.tiles.append((self.name("t"), shape, dtype))
                lines[-1] = f"{self.scope.tiles[-1][0]} = {lines[-1]}"
            index = self.index(array.extents, shape, distinct=True)
        return Statement("\n".join(lines))

    def tally(self, depth):
        """All programs update one array, and may repeat indices."""
        shape, dtype = self.shape(self.pick([0, 1, 2])), self.dtypes[1]
        array = self.new_array(self.extents(shape), dtype, "tally")
        index = array.at(self.index(array.extents, shape, distinct=False))
        kind, value = self.pick(["add", "add", "max"]), self.tile(shape, dtype, 1)
        rest = self.mask(shape) + self.pick(["", ", order='relaxed'"])
        return Statement(f"tw.atomic_{kind}({array.name}, {index}, {value}{rest})")

    def buffer(self, depth, shape=None, dtype=None):
        extents = self.extents(shape or self.shape(self.pick([1, 2, 2])))
        if shape and self.chance(0.3):
            extents.insert(0, self.pick([2, 3]))
        array = Array(self.name("s"), (), dtype or self.pick(self.dtypes), "shared")
        while math.prod(extents) * np.dtype(array.dtype).itemsize > 12288:
            extents[extents.index(max(extents))] //= 2
        array.extents = tuple(extents)
        shape, index = self.cover(array)
        text = f"{array.name} = tw.shared({array.extents}, {array.dtype!r})\n"
        text += f"{array.name}[{index}] = {self.tile(shape, array.dtype, 0)}"
        self.scope.arrays.append(array)
        return Statement(text)

    def view(self, depth):
        if not self.scope.arrays:
            return self.store(depth)
        parent = self.pick(self.scope.arrays)
        text, extents = parent.whole(), parent.extents
        if parent.kind != "shared" and self.chance(0.4):
            other = self.new_array(extents, parent.dtype, parent.kind).whole()
            text = self.pick(
                [
                    f"nest({text}, {other})[{self.scalar()}]",
                    f"{text} if {self.condition()} else {other}",
                ]
            )
        else:
            bounds = [
                f"{self.pick([0, 1, 8, self.scalar(), f'{self.scalar()} * 8'])}:"
                f"{self.pick([extent, extent, f'{extent} - {self.scalar()}', self.far()])}"
                for extent in extents
            ]
            if len(extents) > 1 and self.chance(0.5):
                axis = self.random.randrange(len(extents))
                bounds[axis] = self.position(extents[axis])
                extents = extents[:axis] + extents[axis + 1 :]
            text += f"[{', '.join(bounds)}]"
        self.scope.arrays.append(Array(self.name("v"), extents, parent.dtype, parent.kind))
        return Statement(f"{self.scope.arrays[-1].name} = {text}")

    def rebind(self, depth):
        """Changes which array a view's name stands for, as a loop or a branch then must carry."""
        views = [array for array in self.scope.arrays if array.name.startswith("v")]
        if not views:
            return self.view(depth)
        view = self.pick(views)
        bounds = [f"{self.pick([0, 1, 4])}:{extent}" for extent in view.extents]
        return Statement(f"{view.name} = {view.name}[{', '.join(bounds)}]")

    def alias(self, depth):
        """Passes another view of an argument's memory as a further argument."""
        arrays = [array for array in self.scope.arrays if array.prefix]
        if arrays:
            array, name = self.pick(arrays), self.name("a")
            extents = self.arguments.alias(name, array.name)[1:]
            self.scope.arrays.append(dataclasses.replace(array, name=name, extents=extents))
        return self.store(depth)

    def branch(self, depth):
        header = f"if {self.condition()}:"
        blocks = [self.block(depth + 1, self.pick([1, 2])) for _ in range(self.pick([1, 2]))]
        if self.chance(0.2):
            blocks[0].append(Statement("continue"))
            self.may_have_left = True
        return Statement(header, tuple(blocks))

    def loop(self, depth):
        k = self.name("k")
        ranges = ["n", "3", "p % 5 + 1", "n, 0, -2", "-1, n", "1, 6, 2"]
        header = f"for {k} in range({self.pick(ranges)}):"
        if self.chance(0.2):
            header = f"{k} = 0\nwhile ({k} := {k} + 1) < {self.pick(['n', '3'])}:"
        body = self.block(depth + 1, self.pick([1, 2, 3]), k)
        if self.chance(0.15):
            leave = Statement(f"if {k} == 2:", ([Statement("break")],))
            body.insert(self.random.randint(0, len(body)), leave)
        return Statement(header, (body,))

    def access(self, array, index):
        """`array[index]`, perhaps by way of a view, or of a choice between two arrays."""
        if array.kind == "shared" or self.chance(0.7):
            return f"{array.name}[{array.at(index)}]"
        if array.prefix and self.chance(0.5):
            return f"{array.whole()}[{', '.join(index)}]"
        other = self.new_array(array.extents, array.dtype, array.kind)
        if other.prefix != array.prefix:
            other = array
        return f"nest({array.name}, {other.name})[{self.scalar()}][{array.at(index)}]"
