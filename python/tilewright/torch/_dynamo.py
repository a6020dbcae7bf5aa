"""What Dynamo, the front end of `torch.compile`, reads in place of a kernel's call.

It only packs the call into what a graph can hold. Dynamo writes `_call` into the graph unread, and
the tracers after it find the operator there, as they do in any other code.
"""

import enum
import inspect
import types
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from .._kernel import BY_ADDRESS, Kernel, P

# By address, the kernels and other constants that graphs refer to.
_held: dict[int, Any] = {}
# Dynamo calls only an object that it can find again by name.
_derived = types.ModuleType("derived_kernels")


def _remember(value: Any) -> int:
    _held[id(value)] = value
    if inspect.isfunction(value):
        value.__dict__["__tilewright_address__"] = str(id(value))
    return id(value)


def _remember_kernel(address: int) -> int:
    return _remember(BY_ADDRESS[address])


def _derive(kernel: int, changes: tuple[tuple[str, Any], ...]) -> str:
    derived = _held[kernel].options(**dict(changes))
    setattr(_derived, name := f"kernel_{id(derived)}", derived)
    return name


def _unpack(value: Any) -> Any:
    if not isinstance(value, tuple):
        return value
    held = _held[value[0]]
    if len(value) == 1:
        return held
    rebuild = list if issubclass(held, list) else getattr(held, "_make", tuple)
    return rebuild(map(_unpack, value[1]))


def _call(kernel: int, args: Any, names: tuple[str, ...], values: Any) -> None:
    _held[kernel](*_unpack(args), **dict(zip(names, _unpack(values), strict=True)))


torch.compiler.assume_constant_result(_remember)
torch.compiler.assume_constant_result(_remember_kernel)
torch.compiler.assume_constant_result(_derive)
torch.compiler.allow_in_graph(_call)


def _hold(value: Any) -> int:
    """Dynamo traces again when it meets another object where it has looked at one."""
    if isinstance(value, Kernel):
        return _remember_kernel(id(value))
    if inspect.isfunction(value):
        # This breaks the graph for a function that is made inside it.
        id(value)
        address = _remember(value)
        # Otherwise it would compare only the code, which closures share.
        assert value.__tilewright_address__  # type: ignore[attr-defined]
        return address
    return _remember(value)


def _pack(value: Any, leaves: list[Any]) -> Any:
    """A sequence becomes its type and its items, and a constant that is an object its address."""
    if isinstance(value, (tuple, list)):
        return _hold(type(value)), tuple([_pack(item, leaves) for item in value])
    if isinstance(value, (Kernel, types.FunctionType, type, np.dtype, enum.Enum)):
        return (_hold(value),)
    if value is not None and not isinstance(value, (int, float, str)):
        leaves.append(value)
    return value


def capture(kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Gives False, and does nothing, unless the call has tensors and a graph can hold the rest."""
    leaves: list[Any] = []
    packed = _pack(args, leaves), tuple(kwargs), _pack(tuple(kwargs.values()), leaves)
    if not leaves or not all(isinstance(leaf, torch.Tensor) for leaf in leaves):
        return False
    _call(_hold(kernel), *packed)
    return True


def configure(kernel: Kernel[P], changes: Mapping[str, Any]) -> Kernel[P]:
    derived: Kernel[P] = getattr(_derived, _derive(_hold(kernel), tuple(changes.items())))
    return derived
