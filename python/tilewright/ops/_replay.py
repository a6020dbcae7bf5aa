"""Spares an operation its checks and choices when PyTorch's tensors come in shapes it has seen.

Such a call allocates the same results and launches the same kernel as before. So the second one is
written down as a recipe, which python/native/Replay.cpp follows from then on without any Python.
"""

import functools
import operator
import sys
from collections.abc import Callable
from typing import Any

from .. import _native

# Shapes that never repeat, such as those of a growing cache, must not fill the memory.
MAX_RECIPES = 1024

Step = tuple[Any, tuple[int, ...] | None]


class _Unrepeatable(Exception):
    """The call does more than allocate, take views and launch."""


class _Writer:
    """Numbers the values of a call, and collects the steps that make them."""

    def __init__(self, inputs: list[Any]) -> None:
        self.torch, self.inputs = sys.modules["torch"], inputs
        self.steps: list[Step] = []
        self.tensors = {n: x for n, x in enumerate(inputs) if isinstance(x, self.torch.Tensor)}

    def add(self, function: Any, *numbers: int) -> int:
        self.steps.append((function, numbers))
        return len(self.inputs) + len(self.steps) - 1

    def add_constant(self, value: Any) -> int:
        self.steps.append((value, None))
        return len(self.inputs) + len(self.steps) - 1

    def look_up(self, tensor: Any) -> int | None:
        return next((number for number, x in self.tensors.items() if x is tensor), None)

    def provide(self, result: Any) -> int:
        """The number of a result: an argument, or else a new tensor."""
        if (number := self.look_up(result)) is not None:
            return number
        aliases = (self.torch._C._is_alias_of(result, x) for x in self.tensors.values())
        if any(aliases) or not result.is_contiguous():
            raise _Unrepeatable
        first, like = next(iter(self.tensors.items()))
        if (like.shape, like.stride(), like.dtype) == (result.shape, result.stride(), result.dtype):
            number = self.add(self.torch.empty_like, first)
        else:
            typed = functools.partial(self.torch.Tensor.new_empty, dtype=result.dtype)
            allocator = typed.func if like.dtype == result.dtype else typed
            number = self.add(allocator, first, self.add_constant(tuple(result.shape)))
        self.tensors[number] = result
        return number

    def find(self, value: Any) -> int:
        """The number of one of the kernel's arguments."""
        if isinstance(value, self.torch.Tensor):
            return self.find_tensor(value)
        if not self.has_tensor(value):
            return self.add_constant(value)
        items = self.add(None, *map(self.find, value))
        return self.add(tuple.__new__, self.add_constant(type(value)), items)

    def has_tensor(self, value: Any) -> bool:
        if isinstance(value, list):
            raise _Unrepeatable
        if isinstance(value, tuple):
            return any(map(self.has_tensor, value))
        return isinstance(value, self.torch.Tensor)

    def find_tensor(self, tensor: Any) -> int:
        if (number := self.look_up(tensor)) is not None:
            return number
        start = tensor.data_ptr(), tensor.dtype
        sources = [n for n, x in self.tensors.items() if (x.data_ptr(), x.dtype) == start]
        # Two arguments that start together now may overlap otherwise in the next such call.
        if len(sources) != 1 or not tensor.numel():
            raise _Unrepeatable
        geometry = map(self.add_constant, (tuple(tensor.shape), tensor.stride()))
        return self.add(self.torch.Tensor.as_strided, *sources, *geometry)


def _write(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> tuple[Step, ...]:
    """Runs `function` without launching, to see what it would launch."""
    torch, outcome = sys.modules["torch"], []
    # One tensor may be given twice, and each place needs an object of its own.
    inputs = [x.detach() if isinstance(x, torch.Tensor) else x for x in (*args, *kwargs.values())]
    keywords = dict(zip(kwargs, inputs[len(args) :], strict=True))
    calls = _native.record_calls(
        lambda: outcome.append(function(*inputs[: len(args)], **keywords)), (), {}
    )
    if len(calls) != 1 or calls[0][2]:
        raise _Unrepeatable
    [(kernel, arguments, _)], [results], writer = calls, outcome, _Writer(inputs)
    is_tuple = isinstance(results, tuple)
    numbers = [writer.provide(result) for result in (results if is_tuple else [results])]
    writer.add(kernel, *map(writer.find, arguments))
    packed = writer.add(None, *numbers)
    if not is_tuple:
        writer.add(operator.itemgetter(0), packed)
    return tuple(writer.steps)


def replayed(function: Callable[..., Any]) -> Callable[[tuple[Any, ...], dict[str, Any]], Any]:
    """Calls `function` on a tuple and a dict of arguments, out of `torch.compile`'s sight.

    Only its kernel may read or write elements, and it may look at addresses only to see whether
    two arguments overlap.
    """
    # None marks a key that has been seen once, and False one that has no recipe.
    recipes: dict[bytes, Any] = {}

    def learn(key: bytes, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = function(*args, **kwargs)
        if len(recipes) >= MAX_RECIPES:
            recipes.clear()
        recipe: Any = None
        if key in recipes:
            try:
                recipe = _write(function, args, kwargs)
            except _Unrepeatable:
                recipe = False
        recipes[key] = recipe
        return result

    return functools.partial(_native.replay, recipes, learn, function)
