"""Writes the loops of a random kernel that the compiler pipelines. `RandomKernel` gives blocks."""

import math

from random_parts import RandomParts
from random_tiles import Statement


class RandomLoops(RandomParts):
    # Whether its loops' products have as many rows as a pair of CTAs takes.
    is_tall = False

    def rows(self, choices):
        return self.size([256] if self.is_tall else choices)

    def snapshot(self, depth):
        """Other statements stand between a product and the loads of its operands."""
        factor, size = self.dtypes[2], self.size([16, 32, 64, 64])
        shape, a, b = (size, size), self.name("t"), self.name("t")
        array, index = self.place(shape, [factor], writes=True)
        body = self.block(2, self.pick([0, 0, 1, 2]))
        first, second = self.clash() if self.chance(0.6) else [Statement("pass")] * 2
        body += [second, self.overwrite(array, shape)]
        product = self.product(a, b, self.zeros(shape, factor), factor)
        body.append(self.output(product, shape, "float32"))
        loads = f"{a} = {array.name}[{array.at(index)}]\n{b} = {self.tile(shape, factor, 1)}"
        return Statement(f"{first.text}\n{loads}\nif True:", (body,))

    def factor(self, shape, axis, k, steps=True):
        """A tile that moves along `axis` as `k` counts, as a matrix product's operands do."""
        dtype = self.dtypes[2]
        if self.oddly(0.15):
            return self.tile(shape, dtype, 1)
        if self.chance(0.04):
            return self.invariant(shape, dtype)
        if steps and shape[0] % 8 == 0 and self.chance(0.1):
            return self.unpacked(shape, axis, k)
        buffers = [a for a in self.scope.arrays if a.kind == "shared" and a.dtype == dtype]
        if (buffers := [a for a in buffers if len(a.extents) > 1]) and self.chance(0.6):
            array, flipped = self.pick(buffers), self.chance(0.3)
            shape = shape[:: -1 if flipped else 1]
            index = self.index(array.extents, shape, distinct=False)
            self.writable += [(array, shape)] * 3
            return f"{array.name}[{array.at(index)}]" + ".T" * flipped
        coordinate, tiles = "ji"[axis], self.grid[1 - axis]
        if flipped := self.chance(0.3):
            shape, axis = shape[::-1], 1 - axis
        extents = [size * self.pick([1, 2]) - self.pick([0, 0, 3]) for size in shape]
        extents[axis] += self.pick([2, 2, 5]) * shape[axis]
        if follows_grid := self.chance(0.5):
            extents[1 - axis] = tiles * shape[1 - axis] - self.pick([0, 0, 3])
        known = [a for a in self.scope.arrays if a.dtype == dtype and len(a.extents) == 2]
        if known and self.oddly(0.25):
            array = self.pick(known)
        else:
            array = self.new_array(extents, dtype, self.pick(["input", "input", "private"]))
            self.scope.arrays.append(array)
        index = [f"tw.span({self.start(s, e)}, {s})" for s, e in zip(shape, extents, strict=True)]
        start = self.offset(k, shape[axis]) if steps else f"{k} * {shape[axis]}"
        index[axis] = f"tw.span({start}, {shape[axis]})"
        if follows_grid:
            index[1 - axis] = f"tw.span({coordinate} * {shape[1 - axis]}, {shape[1 - axis]})"
        self.trips.append(f"tw.cdiv({array.whole()}.shape[{axis}], {shape[axis]})")
        self.writable += [(array, shape)] * (array.kind != "input")
        if axis == 1 and self.chance(0.12):
            # Rows are gathered, as a mixture of experts gathers its tokens.
            rows = self.new_array([shape[0]], "int32", "input").name
            order = f"{rows}[tw.span(0, {shape[0]})] * 5 + tw.arange({shape[0]})"
            index[0] = self.name("t")
            self.before.append(Statement(f"{index[0]} = {order}"))
        if array.kind != "shared" and self.chance(0.15):
            low = self.pick([0, 8, 5, "p % 3 * 8", "n * 3"])
            high = f"{low} + {self.pick([array.extents[0], 21, 'n * 16', 'n * 9'])}"
            view = self.pick([f"{low} : {high}"] * 3 + [f"0 : 999, {low} : {high}"])
            return f"{array.whole()}[{view}][{', '.join(index)}]" + ".T" * flipped
        if self.oddly(0.1):
            rest = self.pick([", fill=2", f", mask=tw.arange({shape[1]}) < 5 + {self.scalar()}"])
            return f"tw.load({array.name}, {array.at(index)}{rest})" + ".T" * flipped
        return self.access(array, index) + ".T" * flipped

    def accumulate(self, a, b, sums, shape):
        """A product takes its sums, or is added to or subtracted from them."""
        factor = self.dtypes[2]
        if "int" in factor or self.chance(0.7):
            return self.product(a, b, sums, factor)
        alone = self.product(a, b, self.zeros(shape, factor), factor)
        return self.pick([f"{sums} + {alone}", f"{alone} + {sums}", f"{sums} - {alone}"])

    def product_loop(self, depth):
        acc, k, factor = self.name("acc"), self.name("k"), self.dtypes[2]
        m = self.rows([16, 64, 64, 128])
        n, inner = self.size([8, 32, 64, 128]), self.size([16, 32, 64])
        inner *= self.pick([1, 2]) if "8" in factor else 1
        outer = self.begin_loop()
        before, advances, writable, body = self.before, self.advances, self.writable, []
        if self.chance(0.25):
            before.append(self.buffer(depth, self.pick([(m, inner), (inner, n)]), factor))

        def operand(shape, axis):
            if self.chance(0.8):
                return self.factor(shape, axis, k)
            name = self.name("t")
            before.append(Statement(f"{name} = {self.factor(shape, axis, 'p % 3', steps=False)}"))
            return name

        for _ in range(self.pick([1, 1, 1, 2])):
            a, b = operand((m, inner), 1), operand((inner, n), 0)
            body.append(Statement(f"{acc} = {self.accumulate(a, b, acc, (m, n))}"))
        trips = self.pick(self.trips)
        if self.oddly(0.3):
            body.insert(self.pick([0, 1, 2]), Statement("if True:", (self.block(2, 2, k),)))
        if self.chance(0.2):
            # As in attention, one product's result is an operand of the next.
            first = self.product(
                operand((m, inner), 1), operand((inner, n), 0), self.zeros((m, n), factor), factor
            )
            second = self.product(self.convert(first, factor), operand((n, n), 0), acc, factor)
            body.append(Statement(f"{acc} = {second}"))
        if self.chance(0.15):
            body.append(Statement(f"{acc} = {acc} % 61"))
        if self.chance(0.15):
            position = self.random.randrange(len(body))
            body[position] = Statement(f"if {k} != {self.scalar()}:", ([body[position]],))
        body += advances
        loop = Statement(f"for {k} in range({trips}):", (body,))
        after = self.block(2, self.oddly(0.35))
        if writable and self.chance(0.4):
            array, shape = self.pick(writable)
            body += self.clash() * self.chance(0.5)
            self.pick([before, body, after, after]).append(self.overwrite(array, shape))
            after += self.show(array) * (array.kind == "shared")
        if n > 1 and self.chance(self.partiality):
            low, high = self.pick([(f":{n // 2}", f"-{n // 2}:"), (":-1:2", "1::2")])
            after.append(self.output(f"{acc}[:, {low}] - {acc}[:, {high}]", (m, n // 2), "float32"))
        after.append(self.output(acc, (m, n), self.pick(["float32", "float16", "bfloat16"])))
        self.scope = outer
        return Statement(
            f"{acc} = {self.zeros((m, n), factor)}\nif True:", ([*before, loop, *after],)
        )

    def begin_loop(self):
        """Gives the scope to return to. Operands add to what stands before and after each step."""
        outer, self.scope = self.scope, self.scope.inner()
        self.before, self.advances, self.writable = [], [], []
        self.trips = ["n", "n", "3", "p % 5", "1, 4"]
        return outer

    def offset(self, k, size):
        """Where step `k` starts, computed or carried."""
        if self.chance(0.75):
            return f"{k} * {size}"
        name = self.name("h")
        self.before.append(Statement(f"{name} = {self.pick([0, 0, size, 8, 3, 'p % 2 * 16'])}"))
        self.advances.append(Statement(f"{name} += {self.pick([size, size, size // 2])}"))
        return name

    def strip(self, k, size, dtype):
        """A row of scales or statistics for step `k`."""
        steps = self.pick([3, 8])
        if self.chance(0.5):
            array = self.new_array([steps, size - self.pick([0, 0, 3])], dtype, "input")
            return f"{array.name}[{k}, tw.span(0, {size})]"
        array = self.new_array([steps * size - self.pick([0, 0, 3])], dtype, "input")
        return f"{array.name}[tw.span({self.offset(k, size)}, {size})]"

    def unpacked(self, shape, axis, k):
        """Fields of words, each less an offset and times a scale, as quantised weights are."""
        word, bits = self.pick([("int32", 4), ("uint32", 8), ("int16", 4), ("uint8", 2)])
        if shape[1] % 8 == 0 and self.dtypes[2] != "uint8" and self.chance(0.4):
            return self.unpacked_nibbles(shape, axis, k, word)
        fields = int(word.lstrip("uint")) // bits
        rows, columns = shape[0] // fields, shape[1]
        array = self.new_array([rows * (5 - 4 * axis), columns * (1 + 4 * axis)], word, "input")
        starts = [0, 0]
        starts[axis] = self.offset(k, (rows, columns)[axis])
        words = f"{array.name}[tw.span({starts[0]}, {rows}), tw.span({starts[1]}, {columns})]"
        shifts = f"(tw.arange({fields}) * {bits}).astype({word!r}).reshape(1, {fields}, 1)"
        mask = self.pick([1, 3, 3])
        field = f"(({words}.reshape({rows}, 1, {columns}) >> {shifts}) & {mask}).reshape{shape}"
        dtype = self.dtypes[2]
        wide = self.pick(["float32", dtype if dtype.endswith("float16") else "float32"])
        scale = f"({self.strip(k, columns, 'int16')} % 2).astype({wide!r})"
        zero = self.pick([0, 2]) * (dtype[0] != "u")
        return f"(({field}.astype('int32') - {zero}).astype({wide!r}) * {scale}).astype({dtype!r})"

    def unpacked_nibbles(self, shape, axis, k, word):
        sizes = shape[0], shape[1] * 4 // int(word.lstrip("uint"))
        array = self.new_array(
            [sizes[0] * (5 - 4 * axis), sizes[1] * (1 + 4 * axis)], word, "input"
        )
        index = [f"tw.span(0, {size})" for size in sizes]
        index[axis] = f"tw.span({self.offset(k, sizes[axis])}, {sizes[axis]})"
        return f"tw.unpack({array.name}[{', '.join(index)}], 'int4').astype({self.dtypes[2]!r})"

    def online_loop(self, depth):
        """Products with arithmetic between them, as in attention's forward and backward passes."""
        acc, top, total, k = self.name("acc"), self.name("t"), self.name("t"), self.name("k")
        scores, weights, right, new = (self.name("t") for _ in range(4))
        m, n, d = self.rows([16, 64, 128, 128]), self.size([32, 64, 64]), self.size([32, 64])
        factor, outer = self.dtypes[2], self.begin_loop()
        zeros, left = self.zeros((m, n), factor), self.name("t")
        wide = repr("int32" if "int" in factor else "float64" if "64" in factor else "float32")
        before = self.before
        before.append(Statement(f"{left} = {self.factor((m, d), 0, 'p % 3', steps=False)}"))
        if self.chance(0.25):
            before.append(Statement(f"{left} = {self.convert(left, factor)}"))
        body = [f"{right} = {self.factor((n, d), 0, k)}"]
        body.append(f"{scores} = tw.dot({left}, {right}.T, {zeros})")
        if self.chance(0.7):
            rows, columns = f"tw.arange({m}).reshape({m}, 1)", f"tw.span({k} * {n}, {n}).index"
            edge = self.pick([f"{rows} + {n} * {self.scalar()}", f"n * {n // 2} - 1", f"{2 * n}"])
            seen = f"{columns} {self.pick(['<', '<=', '<=', '>'])} {edge}"
            body.append(f"{scores} = tw.where({seen}, {scores}, -5).astype({wide})")
        if self.chance(0.4):
            body.append(
                f"{scores} = {scores} - {self.strip(k, n, 'float32' if 'f' in wide else 'int32')}"
            )
        if self.chance(0.3):
            other = f"tw.dot({left}, {self.factor((d, n), 1, k)}, {zeros})"
            body.append(f"{scores} = {scores} + {other}")
        sums = acc
        if self.chance(0.7):
            body.append(f"{new} = tw.max({scores}, 1).astype({wide})")
            body.append(f"{scores} = {scores} - {new}.reshape({m}, 1)")
            sums = f"{acc} * tw.where({new} > {top}, -1, 1).astype({wide}).reshape({m}, 1)"
            body.append(f"{total} = {total} + tw.sum({scores} % 5, 1).astype({wide})")
        rounded = self.convert(scores, factor)
        if n % 2 == 0 and self.chance(0.3):
            # A change of shape stands right before the rounding.
            rounded = (
                f"({scores}.reshape({m}, 2, {n // 2}) % 3).reshape({m}, {n}).astype({factor!r})"
            )
        body.append(f"{weights} = {rounded}")
        if n % 2 == 0 and self.chance(0.2):
            # No instruction makes this operand, so it is ready before the last product ends.
            halves = f"[{weights}[:, {n // 2} :], {weights}[:, : {n // 2}]]"
            body.append(f"{weights} = tw.concatenate({halves}, 1)")
        values = right if self.chance(0.3) else self.factor((n, d), 0, k)
        body.append(f"{acc} = {self.accumulate(weights, values, sums, (m, d))}")
        body += [f"{top} = {new}"] * (sums != acc)
        if self.chance(0.25):
            # Its sums must stay small enough for the type.
            dtype = self.pick(["float32", "float16"] if math.prod(self.grid) < 7 else ["float32"])
            array = self.new_array([3 * n, d - self.pick([0, 0, 3])], dtype, "tally")
            turned = f"tw.dot({weights}.T, {left}, {self.zeros((n, d), factor)})"
            place = f"(tw.span({k} * {n}, {n}), tw.span(0, {d}))"
            added = self.convert(turned, dtype)
            body.append(f"tw.atomic_add({array.name}, {place}, {added}, order='relaxed')")
        body = [*map(Statement, body), *self.advances]
        loop = Statement(f"for {k} in range({self.pick(self.trips)}):", (body,))
        after = [self.output(acc, (m, d), "float32"), self.output(total, (m,), "float32")]
        self.scope = outer
        starts = [f"{name} = tw.full(({m},), 0, {wide})" for name in (top, total)]
        header = "\n".join([*starts, f"{acc} = {self.zeros((m, d), factor)}", "if True:"])
        return Statement(header, ([*before, loop, *after],))

    def scaled_loop(self):
        """Products with block scales, mostly in a format that some chips have instructions for."""
        acc, k, outer = self.name("acc"), self.name("k"), self.begin_loop()
        m, n = self.rows([16, 64, 128, 128, 128]), self.size([8, 16, 32, 64, 128])
        inner = self.pick([32, 64, 64, 128, 128, 96])
        fp8, fp4, power = self.pick(["float8_e4m3fn", "float8_e5m2"]), "uint8", "float8_e8m0fnu"
        usual = self.pick([(fp8, power, 32), (fp4, power, 32), (fp4, "float8_e4m3fn", 16)])

        def load(rows, columns, dtype):
            extents = [rows - self.pick([0, 0, 3]), 4 * columns - self.pick([0, 0, 1])]
            array = self.new_array(extents, dtype, "input")
            return f"{array.name}[tw.span(0, {rows}), tw.span({k} * {columns}, {columns})]"

        def operand(rows, suffix):
            dtype, kind, run = usual
            if self.chance(0.15):
                dtype = self.pick([fp8, fp4, "bfloat16", "float16", "float32", "int8"])
            if self.chance(0.15):
                kind, run = self.pick([power, None, "float16"]), self.pick([1, 8, 32, inner])
            tile = load(rows, inner // (1 + (dtype == fp4)), dtype)
            tile = f"tw.unpack({tile}, 'float4_e2m1fn')" if dtype == fp4 else tile
            scale = f"({load(rows, inner // run, 'int16')} % 3)"
            if kind == power:
                scale = f"({scale} + 126).astype('uint8').view({power!r}){suffix}"
            else:
                scale = kind and f"{scale}.astype({kind!r}){suffix}"
            return f"{tile}{suffix}, {scale}"

        body = [
            Statement(f"{acc} = tw.scaled_dot({operand(m, '')}, {operand(n, '.T')}, {acc})")
            for _ in range(self.pick([1, 1, 1, 2]))
        ]
        body += [Statement(f"{acc} = -{acc}")] * self.chance(0.15)
        loop = Statement(f"for {k} in range({self.pick(self.trips)}):", (body,))
        block = [loop, self.output(acc, (m, n), "float32")]
        self.scope = outer
        return Statement(f"{acc} = tw.full({(m, n)}, 0, 'float32')\nif True:", (block,))

    def running_sum(self, depth):
        """A loop of plain loads, which may be fetched a step early unless it writes them too."""
        acc, k, size = self.name("acc"), self.name("k"), self.size([64, 256, 1024])
        dtype, outer = self.pick(["float32", "float16", "int32"]), self.begin_loop()
        array = self.new_array([4 * size + self.pick([0, -8, 3])], dtype, "private")
        start = self.offset(k, size)
        place = self.pick([f"tw.span({start}, {size})", f"{start} + tw.arange({size})"])
        body = [Statement(f"{acc} = {acc} + {array.name}[p, {place}].astype('float32')")]
        if self.chance(0.5):
            body.append(Statement(f"{acc} = {acc} + {self.strip(k, size, 'float32')}"))
        if self.chance(0.3):
            ahead = f"tw.span({start} + {self.pick([0, size])}, {size})"
            body.append(Statement(f"{array.name}[p, {ahead}] = {self.convert(acc, dtype)}"))
        loop = Statement(f"for {k} in range({self.pick(self.trips)}):", (body + self.advances,))
        block = [*self.before, loop, self.output(acc, (size,), "float32")]
        self.scope = outer
        return Statement(f"{acc} = tw.full(({size},), 0, 'float32')\nif True:", (block,))
