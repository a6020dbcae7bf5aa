"""Seeded functions of nested branches, loops and exits give the same in a kernel as in Python."""

import os
import random

import pytest
from modules import load
from test_control_flow import check

pytestmark = pytest.mark.targets("sm_90a")

BATCHES = int(os.environ.get("TILEWRIGHT_RANDOM_BATCHES", "3"))
VARIABLES = ["a", "b", "c", "items[0]", "items[1]"]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = 0

    def value(self, known):
        a, b = (self.random.choice([*VARIABLES, *known, "1", "3"]) for _ in range(2))
        return self.random.choice([a, f"({a} + {b}) % 17", f"({a} * 3 - {b}) % 11 - 4"])

    def condition(self, known):
        test = f"{self.value(known)} {self.random.choice(['<', '!=', '>='])} {self.value(known)}"
        if self.random.random() < 0.25:
            return f"{test} {self.random.choice(['and', 'or not'])} {self.condition(known)}"
        return test

    def block(self, depth, known, in_loop):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            lines += self.statement(depth, known, in_loop)
        exits = [f"return {self.value(known)}", *["break", "continue"] * 2 * in_loop]
        if depth and self.random.random() < 0.35:
            lines.append(self.random.choice(exits))
        return ["    " + line for line in lines]

    def statement(self, depth, known, in_loop):
        kind = self.random.choice(["set", "new", *["if", "if", "for", "while"] * (depth < 3)])
        self.names += 1
        name, value = f"v{self.names}", self.value(known)
        if kind == "set":
            return [f"{self.random.choice(VARIABLES)} = {value}"]
        if kind == "new":
            known.append(name)
            return [f"{name} = {value}"]
        if kind == "if":
            lines = [f"if {self.condition(known)}:", *self.block(depth + 1, [*known], in_loop)]
        elif kind == "for":
            over = [f"range({value})", f"range(4, {value}, -2)", f"({value}, 2)", "range(1, 6, 2)"]
            lines = [f"for {name} in {self.random.choice(over)}:"]
            lines += self.block(depth + 1, [*known, name], True)
        else:
            test = self.random.choice(
                [f"{name} < 3", f"{name} < 3 and ({self.condition(known)})", "True"]
            )
            lines = [f"{name} = 0", f"while {test}:", f"    {name} += 1"]
            lines += [f"    if {name} > 3:", "        break"] * (test == "True")
            lines += self.block(depth + 1, [*known, name], True)
        if self.random.random() < 0.3:
            lines += ["else:", *self.block(depth + 1, [*known], in_loop)]
        return lines

    def function(self, name):
        body = self.block(0, [], False)
        result = "    return (((a * 31 + b) * 31 + c) * 31 + items[0]) * 31 + items[1]"
        return "\n".join([f"def {name}(a, b):", "    c, items = 2, [0, b]", *body, result, ""])


@pytest.mark.parametrize("seed", range(BATCHES))
def test_random_programs(run, tmp_path, seed):
    writer, names = Writer(seed), [f"f{k}" for k in range(8)]
    module = load(tmp_path / "programs.py", "\n".join(map(writer.function, names)))
    check(run, *(getattr(module, name) for name in names))
