"""Executes statements."""

import ast
import operator
from collections.abc import Callable, Sequence
from typing import Any

from . import attributes, calls, expressions, grid, loops, memory, messages, operators
from .branches import branch, unless_left
from .context import Context, Loop
from .source import end_of
from .values import (
    Grid,
    List,
    Range,
    Refusal,
    Slot,
    Tile,
    Value,
    describe,
    is_constant,
    plural,
)

_UNSUPPORTED: dict[type[ast.stmt], str] = {
    ast.Import: "import; do that outside the kernel",
    ast.ImportFrom: "import; do that outside the kernel",
    ast.Global: "global; it may read globals, and write only to arrays",
    ast.Try: "try; nothing in a kernel raises an exception",
    ast.With: "with",
    ast.ClassDef: "class; define it outside the kernel",
    ast.Match: "match; write if and elif",
    ast.Delete: "del; a value that is not used again costs nothing",
}


def execute(cx: Context, body: Sequence[ast.stmt]) -> None:
    """Runs statements in order, each on the paths that have not left."""
    call = cx.call
    outer = call.node
    for place, node in enumerate(body):
        call.node = node
        if cx.phase == "done" and not (
            isinstance(node, ast.Pass) or (isinstance(node, ast.Return) and node.value is None)
        ):
            raise Refusal(
                "a kernel must end with its grid: programs run in parallel, so nothing can follow "
                "them all. Move this into the grid, before it, or into another kernel"
            )
        if isinstance(node, ast.If):
            if _if(cx, node, body[place + 1 :]):
                break
        elif handler := _HANDLERS.get(type(node)):
            handler(cx, node)
        else:
            what = _UNSUPPORTED.get(type(node), f"this kind of statement ({type(node).__name__})")
            raise Refusal(f"a kernel cannot use {what}")
        if (skip := call.skip.value) is not False:
            if skip is not True and (rest := body[place + 1 :]):
                unless_left(cx, skip, lambda: execute(cx, rest))
            break
    call.node = outer


def _always_leaves(body: Sequence[ast.stmt]) -> bool:
    last = body[-1] if body else None
    if isinstance(last, ast.If):
        return _always_leaves(last.body) and _always_leaves(last.orelse)
    return isinstance(last, ast.Return | ast.Break | ast.Continue)


def _if(cx: Context, node: ast.If, rest: Sequence[ast.stmt]) -> bool:
    """If one branch always leaves, the statements that follow join the other. Says if they did."""
    holds = expressions.condition(cx, node.test)
    then, otherwise = node.body, node.orelse
    takes_rest = isinstance(holds, Tile) and bool(rest)
    if takes_rest and _always_leaves(then):
        otherwise = [*otherwise, *rest]
    elif takes_rest and _always_leaves(otherwise):
        then = [*then, *rest]
    else:
        takes_rest = False
    end = end_of(rest[-1] if takes_rest else node)
    branch(cx, holds, lambda: execute(cx, then), lambda: execute(cx, otherwise), end)
    return takes_rest


def assign(cx: Context, target: ast.expr, value: Value) -> None:
    """Binds a value to the left side of an assignment."""
    call = cx.call
    outer = call.node
    if isinstance(target, ast.Name):
        _set_variable(cx, target.id, value)
        return
    call.node = target
    if isinstance(target, ast.Subscript):
        container = expressions.evaluate(cx, target.value)
        _set_item(cx, container, expressions.evaluate(cx, target.slice), value)
    elif isinstance(target, ast.Tuple | ast.List):
        _unpack(cx, target.elts, operators.iterate(value))
    else:
        raise Refusal("a kernel cannot assign to an attribute; use a variable")
    call.node = outer


def _set_variable(cx: Context, name: str, value: Value) -> None:
    slot = cx.call.scope.find(name)
    if not isinstance(slot, Slot):
        raise Refusal(f"a kernel cannot change '{name}', which belongs to a function outside it")
    cx.write(slot, value)


def _set_item(cx: Context, container: Value, index: Value, value: Value) -> None:
    if isinstance(container, List):
        if not is_constant(index):
            raise Refusal(
                f"assigning to a list needs a constant index, but got {describe(index)}; "
                "loop with tw.static_range, or keep the values in tw.shared"
            )
        value = operators.iterate(value) if isinstance(index, slice) else value
        attributes.change_list(cx, container, lambda items: operator.setitem(items, index, value))
    elif isinstance(container, Tile):
        raise Refusal("a tile is immutable; make a changed one with tw.where(condition, new, tile)")
    elif isinstance(container, tuple | dict):
        raise Refusal(f"{describe(container)} cannot change in a kernel; use a list")
    else:
        memory.store(cx, container, index, value)


def _unpack(cx: Context, targets: list[ast.expr], items: tuple[Value, ...]) -> None:
    for place, target in enumerate(targets):
        if (
            isinstance(target, ast.Starred)
            and (stop := len(items) - len(targets) + place + 1) >= place
        ):
            targets = [*targets[:place], target.value, *targets[place + 1 :]]
            items = (*items[:place], List(items[place:stop]), *items[stop:])
            break
    if len(targets) != len(items):
        raise Refusal(
            f"cannot unpack {plural(len(items), 'value')} into {plural(len(targets), 'name')}"
        )
    for target, item in zip(targets, items, strict=True):
        assign(cx, target, item)


def _assign(cx: Context, node: ast.Assign | ast.AnnAssign) -> None:
    if node.value:
        value = expressions.evaluate(cx, node.value)
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            assign(cx, target, value)


def _augmented_assign(cx: Context, node: ast.AugAssign) -> None:
    def updated(old: Value) -> Value:
        change = expressions.evaluate(cx, node.value)
        if isinstance(old, List) and isinstance(node.op, ast.Add):
            attributes.change_list(cx, old, lambda items: items.extend(operators.iterate(change)))
            return old
        return operators.binary(cx, type(node.op), old, change)

    target = node.target
    if isinstance(target, ast.Subscript):
        container = expressions.evaluate(cx, target.value)
        index = expressions.evaluate(cx, target.slice)
        _set_item(cx, container, index, updated(operators.subscript(cx, container, index)))
    else:
        assign(cx, target, updated(expressions.evaluate(cx, target)))


def _for(cx: Context, node: ast.For) -> None:
    iterable = expressions.evaluate(cx, node.iter)

    def body(item: Value) -> None:
        assign(cx, node.target, item)
        execute(cx, node.body)

    def code(loop: Loop) -> bool:
        if isinstance(iterable, Range):
            return loops.range_loop(cx, loop, iterable, body)
        return loops.unroll(cx, loop, operators.iterate(iterable), body)

    if isinstance(iterable, Grid):
        grid.run(cx, node, iterable, body)
    else:
        loops.run_loop(cx, node, code, lambda: execute(cx, node.orelse))


def _while(cx: Context, node: ast.While) -> None:
    def test() -> Tile | bool:
        return expressions.condition(cx, node.test)

    def code(loop: Loop) -> bool:
        return loops.while_loop(cx, loop, test, lambda: execute(cx, node.body))

    loops.run_loop(cx, node, code, lambda: execute(cx, node.orelse))


def _return(cx: Context, node: ast.Return) -> None:
    call = cx.call
    if any(loop.is_grid for loop in call.loops):
        raise Refusal(
            "cannot return out of the grid, whose programs run in parallel; continue ends this one"
        )
    cx.write(call.result, node.value and expressions.evaluate(cx, node.value))
    for flag in call.skip, call.returned, *(loop.broke for loop in call.loops):
        cx.write(flag, True)


def _define(cx: Context, node: ast.FunctionDef) -> None:
    decorators = [expressions.evaluate(cx, decorator) for decorator in node.decorator_list]
    function: Value = expressions.make_closure(cx, node)
    for decorator in reversed(decorators):
        function = calls.call(cx, decorator, [function], {})
    _set_variable(cx, node.name, function)


def _assert(cx: Context, node: ast.Assert) -> None:
    holds = expressions.evaluate(cx, node.test)
    if holds is not True:
        messages.check(cx, node, holds, node.msg and expressions.evaluate(cx, node.msg))


def _raise(cx: Context, node: ast.Raise) -> None:
    reason = ""
    if isinstance(node.exc, ast.Call) and node.exc.args:
        value = expressions.evaluate(cx, node.exc.args[0])
        reason = f"{value}: " if isinstance(value, str) else ""
    raise Refusal(
        f"{reason}this raise statement is reached at compile time. To check a run-time value, "
        "use tw.require before the grid, or assert inside it"
    )


_HANDLERS: dict[type[ast.stmt], Callable[[Context, Any], object]] = {
    ast.Expr: lambda cx, node: expressions.evaluate(cx, node.value),
    ast.Assign: _assign,
    ast.AnnAssign: _assign,
    ast.AugAssign: _augmented_assign,
    ast.For: _for,
    ast.While: _while,
    ast.Break: lambda cx, _: loops.leave(cx, breaking=True),
    ast.Continue: lambda cx, _: loops.leave(cx, breaking=False),
    ast.Return: _return,
    ast.FunctionDef: _define,
    ast.Assert: _assert,
    ast.Raise: _raise,
    ast.Pass: lambda *_: None,
    ast.Nonlocal: lambda *_: None,
}
