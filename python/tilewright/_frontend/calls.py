"""Calls. The user's functions are inlined, and those of libraries run, on constants only."""

import dataclasses
import functools
import sys
from collections.abc import Sequence
from types import FunctionType, MethodType

import numpy as np

from . import attributes, operators, shapes, statements
from .context import Call, Closure, Context
from .intrinsics import call_intrinsic, is_intrinsic
from .source import find_definition
from .values import CLASH, Partial, Refusal, Unset, Value, describe, is_constant, is_foreign_array

MAX_DEPTH = 40

_LIBRARIES = sys.stdlib_module_names | {"numpy", "ml_dtypes", "torch", "cupy", "triton", "scipy"}
_PURE_MODULES = frozenset({"math", "_operator", "itertools", "collections", "fractions", "typing"})
_PURE_BUILTINS = frozenset(
    {"bin", "chr", "format", "frozenset", "hex", "ord", "repr", "set", "sorted", "str"}
)


def call(cx: Context, function: Value, args: list[Value], keywords: dict[str, Value]) -> Value:
    """Calls any kind of function."""
    if isinstance(function, Closure):
        return inline(cx, function, args, keywords)
    if is_intrinsic(function):
        return call_intrinsic(cx, function, args, keywords)
    if isinstance(function, functools.partial):
        function = Partial(function.func, *cx.reads.capture((function.args, function.keywords)))
    if isinstance(function, Partial):
        return call(cx, function.function, [*function.args, *args], function.keywords | keywords)
    if isinstance(function, np.dtype) or (
        isinstance(function, type) and issubclass(function, np.generic)
    ):
        if len(args) != 1 or keywords:
            raise Refusal("a dtype, called as a function, converts exactly one value")
        return shapes.astype(cx, args[0], function)
    if not callable(function):
        advice = "; x.size is a number and x.shape a tuple" if not is_constant(function) else ""
        raise Refusal(f"cannot call {describe(function)}{advice}")
    module = getattr(function, "__module__", None)
    module = module or ("" if isinstance(function, FunctionType) else type(function).__module__)
    is_library = module.partition(".")[0] in _LIBRARIES
    if isinstance(function, FunctionType) and not is_library:
        return inline(cx, closure_of(cx, function), args, keywords)
    if isinstance(function, MethodType) and not is_library:
        return call(cx, function.__func__, [function.__self__, *args], keywords)
    if isinstance(function, type) and (
        hasattr(function, "_fields") or dataclasses.is_dataclass(function)
    ):
        return operators.run_python(function, *args, **keywords)
    if not is_library and not isinstance(function, type):
        if wrapped := getattr(function, "__wrapped__", None):
            return call(cx, wrapped, args, keywords)
        if isinstance(method := type(function).__call__, FunctionType):
            return call(cx, method, [function, *args], keywords)
    return _call_python(function, module, args, keywords)


def _call_python(
    function: Value, module: str, args: list[Value], keywords: dict[str, Value]
) -> Value:
    name = getattr(function, "__name__", type(function).__name__)
    receiver = getattr(function, "__self__", None)
    if isinstance(receiver, dict):
        result = operators.run_python(function, *args, **keywords)
        return result if name == "get" else tuple(result)
    package = module.partition(".")[0]
    full_name = name if package == "builtins" else f"{package.lstrip('_')}.{name}"
    if not is_constant((*args, *keywords.values(), receiver)):
        raise Refusal(f"{full_name} cannot take run-time values{attributes.instead(name)}")
    if package in sys.stdlib_module_names and not (
        package in _PURE_MODULES
        or isinstance(receiver, str | int | float | tuple | np.dtype)
        or (package == "builtins" and name in _PURE_BUILTINS)
    ):
        raise Refusal(f"{full_name}() is not available in a kernel; pass its result as an argument")
    if package == "triton" and "language" in module:
        raise Refusal(f"{name}() is Triton's, not Tilewright's{attributes.instead(name)}")
    result = operators.fold(function, *args, **keywords)
    if is_foreign_array(result) or "random" in module:
        raise Refusal(f"{full_name}() is not available in a kernel{attributes.instead(name)}")
    return result


def closure_of(cx: Context, function: FunctionType) -> Closure:
    """A Python function, ready to inline."""
    cx.reads.attribute(function, "__code__")
    definition = find_definition(function)
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    keyword_only = function.__kwdefaults__ or {}
    defaults = {name: cx.reads.item(keyword_only, name) for name in keyword_only}
    if values := function.__defaults__:
        captured = cx.reads.capture(cx.reads.attribute(function, "__defaults__"))
        defaults |= dict(zip(names[-len(values) :], captured, strict=False))
    return Closure(definition, function, defaults)


def bind(closure: Closure, args: Sequence[Value], keywords: dict[str, Value]) -> dict[str, Value]:
    """The value of each parameter."""
    try:
        bound = closure.definition.signature.bind(*args, **keywords)
    except TypeError as error:
        raise Refusal(f"{closure.definition.name}(): {error}") from None
    given = dict(bound.arguments)
    bound.apply_defaults()
    return bound.arguments | closure.defaults | given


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
    result = frame.result.value
    if not isinstance(result, Unset):
        return result
    if result.hidden is CLASH:
        raise Refusal(result.reason)
    return result.hidden
