"""Keeps `torch.compile` out of code that reads addresses, translates or compiles."""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from . import _native

P = ParamSpec("P")
R = TypeVar("R")


class _Modules:
    """`sys.modules` as attributes. Dynamo would walk the dict while its imports change it."""

    def __init__(self) -> None:
        self.__dict__ = sys.modules


_loaded = _Modules()


def is_dynamo_tracing() -> bool:
    """Whether `torch.compile` is reading this code, rather than Python running it."""
    compiler = getattr(getattr(_loaded, "torch", None), "compiler", None)
    return compiler is not None and compiler.is_dynamo_compiling()


def untraced(function: Callable[P, R]) -> Callable[P, R]:
    """Under `torch.compile`, the graph breaks at a call, and the function runs as it is written."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        return _native.call_untraced(function, args, kwargs)

    return call
