"""What every operation does besides its own work: it meets PyTorch, and shows its kernel."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, TypeVar, cast

from .. import _native
from .._compiled import Compiled, Explanation
from .._tracing import is_dynamo_tracing, untraced
from ._replay import replayed

P = ParamSpec("P")
R = TypeVar("R", covariant=True)


class Operation(Protocol[P, R]):
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...

    def explain(self, *args: P.args, **kwargs: P.kwargs) -> Explanation:
        """What the kernel that serves these arguments would do. It launches nothing."""

    def compile(self, *args: P.args, **kwargs: P.kwargs) -> Compiled:
        """The kernel that serves these arguments, to read or to save. It launches nothing."""


def operation(function: Callable[P, R]) -> Operation[P, R]:
    """Makes an operation of a function that checks its arguments, and then calls one kernel.

    Where PyTorch has to know of a call, it goes to the operator of the same name instead.
    """
    function, name = inspect.unwrap(function), function.__name__
    run = replayed(function)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if is_dynamo_tracing() or _native.needs_dispatcher(args, kwargs):
            from ..torch import _library

            values = *args, *kwargs.values()
            if (tensors := _library.find_tensors(values)) and not _library.has_foreign(values):
                _library.refuse_tangents(name, tensors)
                return _library.ROUTES[name](*args, **kwargs)
        return run(args, kwargs)

    @untraced
    def ask_kernel(method: str, /, *args: Any, **kwargs: Any) -> Any:
        [(kernel, values, keywords)] = _native.record_calls(function, args, kwargs)
        return getattr(kernel, method)(*values, **keywords)

    # Dynamo keeps, and limits, its graphs by code object.
    call.__code__ = call.__code__.replace(co_name=name)  # type: ignore[attr-defined]
    for method in "explain", "compile":
        setattr(call, method, functools.partial(ask_kernel, method))
    return cast(Operation[P, R], call)
