"""Calls. The user's functions are inlined, and those of libraries run, on constants only."""

import functools
import operator
from collections.abc import Sequence
from types import BuiltinMethodType, FunctionType, MethodType

import numpy as np

from .._native import Launcher
from . import attributes, constants, iterators, objects, shapes, statements
from .constants import capture
from .context import Call, Closure, Context
from .intrinsics import call_intrinsic, is_intrinsic, is_language_function
from .libraries import is_available, is_library, is_user_function, module_of
from .source import find_definition
from .values import (
    CLASH,
    Box,
    Dict,
    Lazy,
    Partial,
    Refusal,
    Symbolic,
    Unset,
    Value,
    View,
    describe,
    is_constant,
    is_foreign_array,
    parts_of,
)

MAX_DEPTH = 40

_Cached = type(functools.cache(operator.pos))


def call(cx: Context, function: Value, args: list[Value], keywords: dict[str, Value]) -> Value:
    """Calls any kind of function."""
    if isinstance(function, Closure):
        return inline(cx, function, args, keywords)
    if isinstance(function, Partial):
        return call(cx, function.function, [*function.args, *args], function.keywords | keywords)
    if is_language_function(function):
        args = [_drained(cx, value) for value in args]
        keywords = {name: _drained(cx, value) for name, value in keywords.items()}
    if is_intrinsic(function):
        return call_intrinsic(cx, function, args, keywords)
    method = objects.method(cx, function, "__call__")
    # A kernel's `__call__` launches it. Here it is a helper.
    if is_user_function(method) and not isinstance(function, Launcher):
        return call(cx, method, [function, *args], keywords)
    if isinstance(function, np.dtype) or (
        isinstance(function, type) and issubclass(function, np.generic)
    ):
        if len(args) != 1 or keywords:
            raise Refusal("a dtype, called as a function, converts exactly one value")
        return shapes.astype(cx, args[0], function)
    if isinstance(function, Symbolic) or not callable(function):
        advice = "; x.size is a number and x.shape a tuple" if not is_constant(function) else ""
        raise Refusal(f"cannot call {describe(function)}{advice}")
    if isinstance(function, FunctionType) and not is_library(function):
        return inline(cx, closure_of(cx, function), args, keywords)
    if isinstance(function, type) and (hasattr(function, "_fields") or not is_library(function)):
        return objects.construct(cx, function, args, keywords)
    if (inner := _unwrap(cx, function)) is None:
        return _call_library(cx, function, args, keywords)
    if not isinstance(function, _Cached):
        return call(cx, inner, args, keywords)
    # The cache may hold an older answer than the function would give now.
    cached = cx.attempt(lambda: constants.call(cx, function, args, keywords))
    if not isinstance(cached, Refusal):
        return cx.commit(cached)
    result = call(cx, inner, args, keywords)
    _lock(cx, result, "that a cached function has returned")
    return result


def _drained(cx: Context, value: Value) -> Value:
    """The language's functions take any iterable where they take a tuple."""
    return iterators.iterate(cx, value) if isinstance(value, Lazy | View) else value


def _unwrap(cx: Context, function: Value) -> Value:
    """What a call of one of the known wrappers comes to, or None for anything else."""
    if isinstance(function, functools.partial):
        args, keywords = capture(cx, (function.args, function.keywords))
        return Partial(function.func, args, keywords.contents)
    if isinstance(function, MethodType) and not is_library(function):
        return Partial(function.__func__, (capture(cx, function.__self__),))
    if isinstance(function, BuiltinMethodType) and type(function.__self__) in (list, dict, tuple):
        return attributes.attribute(cx, capture(cx, function.__self__), function.__name__)
    is_kernel = type(function).__module__.partition(".")[0] == "tilewright"
    if (is_kernel or isinstance(function, _Cached | staticmethod)) and not is_library(function):
        return getattr(function, "__wrapped__", None)
    return None


def _lock(cx: Context, value: Value, origin: str) -> None:
    if isinstance(value, Box):
        cx.aliases.lock(value, origin)
    for part in parts_of(value) or ():
        _lock(cx, part, origin)


def _call_library(
    cx: Context, function: Value, args: list[Value], keywords: dict[str, Value]
) -> Value:
    module, name = module_of(function), getattr(function, "__name__", type(function).__name__)
    package = module.partition(".")[0]
    full_name = name if package == "builtins" else f"{package.lstrip('_')}.{name}"
    complaint = f"{full_name} cannot take run-time values{attributes.instead(name)}"
    if not all(isinstance(v, Lazy) or is_constant(v) for v in (*args, *keywords.values())):
        raise Refusal(complaint)
    if package == "triton" and "language" in module:
        raise Refusal(f"{name}() is Triton's, not Tilewright's{attributes.instead(name)}")
    if not is_available(function):
        raise Refusal(f"{full_name}() is not available in a kernel; pass its result as an argument")
    result = constants.call(cx, function, args, keywords, complaint=complaint)
    if is_foreign_array(result):
        raise Refusal(f"{full_name}() is not available in a kernel{attributes.instead(name)}")
    return result


def closure_of(cx: Context, function: FunctionType) -> Closure:
    """A Python function, ready to inline."""
    reads = cx.reads
    code = reads.attribute(function, "__code__")
    definition = find_definition(function)
    defaults = {}
    if function.__kwdefaults__:
        given = reads.attribute(function, "__kwdefaults__")
        defaults = {name: capture(cx, reads.item(given, name)) for name in given}
    if function.__defaults__:
        values = capture(cx, reads.attribute(function, "__defaults__"))
        names = code.co_varnames[: code.co_argcount]
        defaults |= dict(zip(names[::-1], values[::-1], strict=False))
    return Closure(definition, function, defaults)


def bind(closure: Closure, args: Sequence[Value], keywords: dict[str, Value]) -> dict[str, Value]:
    """The value of each parameter."""
    try:
        bound = closure.definition.signature.bind(*args, **keywords)
    except TypeError as error:
        raise Refusal(f"{closure.definition.name}(): {error}") from None
    given = dict(bound.arguments)
    bound.apply_defaults()
    values = bound.arguments | closure.defaults | given
    if rest := closure.definition.node.args.kwarg:
        values[rest.arg] = Dict(values[rest.arg])
    return values


def inline(cx: Context, closure: Closure, args: list[Value], keywords: dict[str, Value]) -> Value:
    """Translates a function's body in place of a call."""
    definition = closure.definition
    if len(cx.calls) > MAX_DEPTH:
        sites = [outer.definition for outer in cx.calls]
        if sites.count(definition) > 1:
            del cx.calls[sites.index(definition, sites.index(definition) + 1) :]
        raise Refusal(
            f"calls are nested more than {MAX_DEPTH} deep. Functions are inlined, so a recursion "
            "must end on a condition that is a constant; write a loop instead"
        )
    return run_body(cx, Call(closure, cx.alias()), bind(closure, args, keywords))


def run_body(cx: Context, frame: Call, arguments: dict[str, Value]) -> Value:
    """Translates the body of a call whose arguments are known, and gives its result."""
    for name, value in arguments.items():
        frame.variables.slots[name].value = value
    cx.calls.append(frame)
    statements.execute(cx, frame.definition.body)
    cx.calls.pop()
    for slot in frame.abandoned:
        if frame.definition.is_captured(slot.name):
            reason = f"'{slot.name}' is read by a closure after a run-time return from its function"
            slot.value = Unset(reason, CLASH)
    result = frame.result.value
    if not isinstance(result, Unset):
        return result
    if result.hidden is CLASH:
        raise Refusal(result.reason)
    return result.hidden
