"""Loops: unrolled ones, `scf.for` and `scf.while`, and the values that they carry.

What a run-time loop carries, and with which types, is found by translating its body until that
stops changing. The first guess, made from the names that the body assigns, is usually right.
"""

import ast
from collections.abc import Callable, Iterable, Sequence

from .._dtypes import bool_, int64, uint64
from .arithmetic import absolute, binary, compare, extremum
from .branches import Code, branch, refs_and_types, subject, unless_left
from .context import Context, Loop, Trace
from .merging import Leaf, describe_tree, flatten, freeze, holes, open_up, same, thaw, unify
from .numbers import INT64_MAX, convert, position
from .reads import to_python
from .source import assigned_names, end_of, start_of
from .values import ABSENT, CLASH, List, Range, Refusal, Slot, Tile, Unset, Value, is_constant

MAX_UNROLL = 4096
_MAX_UNROLLED_WHILE = 20

Test = Callable[[], Tile | bool]


def _intersect(known: set[str] | None, names: set[str]) -> set[str]:
    return names if known is None else known & names


def leave(cx: Context, breaking: bool) -> None:
    """`break` or `continue`."""
    call = cx.call
    loop = call.loops[-1]
    if breaking and loop.is_grid:
        raise Refusal(
            "cannot break out of the grid, whose programs run in parallel; continue ends this one"
        )
    if breaking:
        loop.set_at_break = _intersect(loop.set_at_break, call.set_variables())
        cx.write(loop.broke, True)
    else:
        loop.set_at_continue = _intersect(loop.set_at_continue, call.set_variables())
    cx.write(call.skip, True)


def _settle(cx: Context, names: set[str], loop: Loop) -> None:
    """Makes exactly these variables readable, where paths through a loop come together."""
    for name, slot in cx.call.variables.slots.items():
        value = slot.value
        if not isinstance(value, Unset):
            if name not in names:
                cx.write(slot, Unset(_only_inside(slot, loop), value))
        elif name in names and value.hidden is not ABSENT and value.hidden is not CLASH:
            cx.write(slot, value.hidden)


def _only_inside(slot: Slot, loop: Loop) -> str:
    return (
        f"'{slot.name}' is set only inside the loop on line {loop.node.lineno}, which may not "
        "reach that assignment; give it a value before the loop"
    )


def _iteration(cx: Context, loop: Loop, body: Code) -> bool:
    """Runs the body once, and says whether any path reaches the next iteration."""
    call = cx.call
    loop.set_at_continue = None
    body()
    falls_through = call.skip.value is not True
    if (names := loop.set_at_continue) is not None:
        _settle(cx, names & call.set_variables() if falls_through else names, loop)
    if call.skip.value is not False:
        cx.write(call.skip, False)
    return falls_through or names is not None


def run_loop(
    cx: Context, node: ast.For | ast.While, code: Callable[[Loop], bool], tail: Code
) -> None:
    """Runs `code`, which says whether the loop can end by itself, then `tail`, the else clause."""
    call, loop = cx.call, Loop(node)
    returned_before = call.returned.value
    call.loops.append(loop)
    can_finish = code(loop)
    call.loops.pop()
    names = loop.set_at_break
    returned = False if call.returned.value is returned_before else call.returned.value
    if returned is not False and not can_finish and names is None:
        cx.write(call.returned, returned := True)

    def after_leaving() -> None:
        if names is not None:
            finished = can_finish and not node.orelse
            _settle(cx, names & call.set_variables() if finished else names, loop)
        if returned is not False:
            cx.write(call.skip, True if node.orelse and names is None else returned)

    if node.orelse and can_finish:
        branch(cx, loop.broke.value, after_leaving, tail)
    else:
        after_leaving()


def unroll(cx: Context, loop: Loop, items: Iterable[Value], body: Callable[[Value], None]) -> bool:
    """A loop over items that are known now."""
    call = cx.call
    for item in items:
        cx.step()

        def iteration(item: Value = item) -> None:
            if not _iteration(cx, loop, lambda: body(item)):
                cx.write(loop.broke, True)

        broke = loop.broke.value
        unless_left(cx, broke, iteration)
        if broke is not False:
            cx.write(call.skip, False)
        if loop.broke.value is True:
            return False
    return True


class _Carried:
    """The slots that a run-time loop changes, with a template for each."""

    def __init__(self, cx: Context, loop: Loop, extra: Sequence[Slot] = ()) -> None:
        self.cx, self.loop = cx, loop
        self.templates: dict[Slot, Value] = {}
        self.initial: dict[Slot, Value] = {}
        self.reasons: dict[Slot, str] = {}
        self.changed: dict[Slot, None] = {}
        call = cx.call
        variables, containers = assigned_names([loop.node])
        guesses = [call.scope.find(name) for name in variables]
        for name in containers:
            holder = call.scope.find(name)
            if isinstance(holder, Slot) and isinstance(holder.value, List):
                guesses.append(holder.value.slot)
        for slot in (*guesses, *extra):
            if isinstance(slot, Slot) and self._enters_with_value(slot):
                self.initial[slot] = freeze(slot.value)
                self.templates[slot] = open_up(self.initial[slot], constants=True)

    def _enters_with_value(self, slot: Slot) -> bool:
        is_read = self.cx.call.may_read(slot, start_of(self.loop.node))
        return is_read and not isinstance(slot.value, Unset)

    def holes(self) -> list[Leaf]:
        """The types of the loop's arguments and results."""
        return [hole for template in self.templates.values() for hole in holes(template)]

    def leaves(self, trace: Trace | None = None) -> list[Leaf]:
        """The values with which the loop starts, or with which a region of it ends."""
        trees = self.initial
        if trace:
            trees = {slot: freeze(trace.read(slot), trace.read) for slot in self.templates}
        return [
            leaf
            for slot, template in self.templates.items()
            for leaf in flatten(self.cx, template, trees[slot])
        ]

    def bind(
        self, names: list[str], known: set[Slot], only: dict[Slot, None] | None = None
    ) -> None:
        """Gives the slots these values. Those set neither before nor in `known` stay unreadable."""
        refs = iter(names)
        for slot, template in self.templates.items():
            value = thaw(template, refs)
            if only is not None and slot not in only:
                continue
            if template is CLASH:
                value = Unset(self.reasons.get(slot, f"{subject(slot)} has no single form"), CLASH)
            elif self.initial[slot] is ABSENT and slot not in known:
                value = Unset(_only_inside(slot, self.loop), value)
            self.cx.write(slot, value)

    def trace(self, code: Code, known: set[Slot]) -> tuple[list[str], Trace]:
        """Traces one region of the loop, and gives the names of its arguments too."""
        names = [self.cx.name() for _ in self.holes()]
        entry: dict[Slot, Value] = {}

        def region() -> Value:
            self.bind(names, known)
            entry.update({slot: slot.value for slot in self.templates})
            return code()

        trace = self.cx.trace(region)
        for slot, value in trace.writes.items():
            if value is not entry.get(slot, slot.value):
                self.changed[slot] = None
        return names, trace

    def widen(self, trace: Trace, known: set[Slot], needed_inside: bool = False) -> bool:
        """Makes the templates fit the end of a region, and says whether they had to change."""
        call, node, grew = self.cx.call, self.loop.node, False
        for slot in self.changed:
            value = trace.read(slot)
            if slot not in self.templates:
                escapes = slot in known or slot.name in (self.loop.set_at_break or ())
                is_read = needed_inside or call.may_read(slot, end_of(node), outside=self.loop)
                if self._enters_with_value(slot):
                    self.initial[slot] = freeze(slot.value)
                elif slot is call.result or (escapes and is_read):
                    self.initial[slot] = ABSENT
                else:
                    continue
            is_new = slot not in self.templates
            before = self.templates.get(slot, self.initial[slot])
            after = freeze(value, trace.read)
            if before is CLASH or after is ABSENT:
                continue
            self.templates[slot] = unify(before, after)
            grew |= is_new or not same(before, self.templates[slot])
            if self.templates[slot] is CLASH:
                self.reasons[slot] = (
                    value.reason
                    if isinstance(value, Unset) and after is CLASH
                    else f"{subject(slot)} is {describe_tree(before)} when an iteration of the "
                    f"run-time loop on line {node.lineno} starts and {describe_tree(after)} when "
                    "it ends. Give it a first value of the same form, such as tw.zeros(...), or "
                    "unroll the loop with tw.static_range"
                )
        return grew

    def finish(self, results: list[str], known: set[Slot]) -> None:
        """Gives the slots their values after the loop."""
        self.bind(results, known, only=self.changed)
        for slot in self.changed:
            if slot not in self.templates:
                self.cx.write(slot, Unset(_only_inside(slot, self.loop)))


def _readable(trace: Trace) -> set[Slot]:
    return {slot for slot, value in trace.writes.items() if not isinstance(value, Unset)}


def _arguments(names: list[str], leaves: list[Leaf]) -> str:
    return ", ".join(f"{name} = {leaf.ref}" for name, leaf in zip(names, leaves, strict=True))


def _end_region(cx: Context, carried: _Carried, trace: Trace, terminator: str) -> None:
    def write() -> None:
        cx.emit(terminator + refs_and_types(carried.leaves(trace)))

    cx.within(trace.block, write)


def _trip_count(cx: Context, start: Value, stop: Value, step: Value) -> Value:
    """`len(range(start, stop, step))`. Unsigned, the distance between the ends cannot overflow."""
    if is_constant((start, stop, step)):
        steps = to_python(Range(start, stop, step))
        return min(INT64_MAX, max(0, -((steps.start - steps.stop) // steps.step)))
    rises = compare(cx, ">", step, 0) if isinstance(step, Tile) else step > 0
    low, high = branch(cx, rises, lambda: (start, stop), lambda: (stop, start))
    distance = convert(
        cx, binary(cx, "-", position(cx, extremum(cx, "max", high, low)), low), uint64
    )
    return position(cx, binary(cx, "cdiv", distance, absolute(cx, step)))


def range_loop(cx: Context, loop: Loop, steps: Range, body: Callable[[Value], None]) -> bool:
    """A loop over a range, at run time."""
    start, stop, step = (
        position(cx, bound) if isinstance(bound, Tile) else bound
        for bound in (steps.start, steps.stop, steps.step)
    )
    known_count = _trip_count(cx, start, stop, step) if is_constant(steps) else None
    if known_count == 0 or step == 0:
        return True

    def counting(counted: bool) -> tuple[Value, Value, Callable[[Tile], None]]:
        """The counter's first value and its limit, and the body as a function of it."""
        if not counted:
            return start, stop, body
        count = _trip_count(cx, start, stop, step)

        def counted_body(counter: Tile) -> None:
            if steps.backwards:
                counter = binary(cx, "-", binary(cx, "-", position(cx, count), 1), counter)
            value = binary(cx, "+", start, binary(cx, "*", counter, step))
            body(Tile(value.ref, int64, plain=True))

        return 0, count, counted_body

    rises = isinstance(step, int) and step > 0 and not steps.backwards
    first, limit, iteration = counting(not rises)
    bounds = first, limit, step if rises else 1
    place = cx.alias()
    if place not in cx.left_early and _for_loop(cx, loop, bounds, iteration, bool(known_count)):
        return True
    cx.left_early.add(place)

    # Adding a larger step could overflow, which scf.for leaves to the passes.
    if rises and step != 1:
        first, limit, iteration = counting(True)
    counter = Slot("", first)

    def advance() -> None:
        current = position(cx, counter.value)
        cx.write(counter, binary(cx, "+", current, 1))
        iteration(Tile(current.ref, int64, plain=True))

    def test() -> Tile:
        return compare(cx, "<", counter.value, limit)

    return _while_loop(cx, loop, test, advance, (counter, loop.broke), runs=bool(known_count))


def _for_loop(
    cx: Context, loop: Loop, bounds: Sequence[Value], body: Callable[[Tile], None], runs: bool
) -> bool:
    """Writes `scf.for`, unless the body turns out to leave early. `runs` promises one iteration."""
    carried, counter = _Carried(cx, loop), Tile(cx.name(), int64, plain=True)
    while True:
        names, trace = carried.trace(lambda: _iteration(cx, loop, lambda: body(counter)), set())
        if loop.broke in trace.writes:
            return False
        known = _readable(trace) if runs else set()
        if not carried.widen(trace, known):
            break
    _end_region(cx, carried, trace, "scf.yield")
    first, limit, step = (position(cx, bound).ref for bound in bounds)
    text = f"scf.for {counter.ref} = {first} to {limit} step {step}"
    if names:
        types = ", ".join(hole.type for hole in carried.holes())
        text += f" iter_args({_arguments(names, carried.leaves())}) -> ({types})"
    results = [cx.name() for _ in names]
    cx.emit(f"{text} : i64 {trace.block.region()}", results)
    carried.finish(results, known)
    return True


def _while_loop(
    cx: Context, loop: Loop, test: Test, body: Code, extra: Sequence[Slot] = (), runs: bool = False
) -> bool:
    """Writes `scf.while`, and says whether its test can end it."""
    carried, endless = _Carried(cx, loop, extra), False

    def check() -> Tile | bool:
        nonlocal endless
        endless = (outcome := test()) is True
        return outcome

    def header() -> Tile:
        outcome = unless_left(cx, loop.broke.value, check, False)
        cx.write(cx.call.skip, False)
        return convert(cx, outcome, bool_)

    while True:
        inputs, before = carried.trace(header, set())
        tested = _readable(before)
        if carried.widen(before, tested, needed_inside=True):
            continue
        names, after = carried.trace(lambda: _iteration(cx, loop, body), tested)
        known = tested | (_readable(after) if runs else set())
        if not carried.widen(after, known):
            break
    _end_region(cx, carried, before, f"scf.condition({before.result.ref})")
    _end_region(cx, carried, after, "scf.yield")
    types = [hole.type for hole in carried.holes()]
    label = ", ".join(f"{name}: {type_}" for name, type_ in zip(names, types, strict=True))
    results, listed = [cx.name() for _ in names], ", ".join(types)
    cx.emit(
        f"scf.while ({_arguments(inputs, carried.leaves())}) : ({listed}) -> ({listed}) "
        f"{before.block.region()} do {after.block.region(f' ^body({label}):' if names else '')}",
        results,
    )
    carried.finish(results, known)
    return not endless and (after.result or not runs)


def while_loop(cx: Context, loop: Loop, test: Test, body: Code) -> bool:
    """A `while` statement. It folds if its condition stays constant and it ends soon."""
    assert isinstance(loop.node, ast.While)
    if not isinstance(loop.node.test, ast.Constant) or not loop.node.test.value:
        call, depth, scope = cx.call, len(cx.calls), cx.call.scope
        loop_count, phase = len(call.loops), cx.phase
        try:
            trace = cx.trace(lambda: _fold_while(cx, loop, test, body))
        except Refusal:
            # A value that is a constant only in this attempt may be to blame.
            del cx.calls[depth:], call.loops[loop_count:]
            call.node, call.scope, cx.phase = loop.node, scope, phase
        else:
            if trace.result:
                cx.block.extend(trace.block)
                for slot, value in trace.writes.items():
                    cx.write(slot, value)
                return loop.broke.value is not True
        loop.set_at_break = None
    place = cx.alias()
    can_finish = _while_loop(cx, loop, test, body, [loop.broke] * (place in cx.left_early))
    if loop.broke.value is not False:
        cx.left_early.add(place)
    return can_finish


def _fold_while(cx: Context, loop: Loop, test: Test, body: Code) -> bool:
    for count in range(MAX_UNROLL):
        outcome = loop.broke.value is not True and test()
        if outcome is False:
            return True
        if outcome is not True or (cx.block.lines and count >= _MAX_UNROLLED_WHILE):
            return False
        _iteration(cx, loop, body)
        if isinstance(loop.broke.value, Tile):
            return False
    return False
