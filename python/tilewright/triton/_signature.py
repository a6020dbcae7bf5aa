"""From the arguments of a Triton launch to those of its IR."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Final, NamedTuple

import numpy as np

from .._dtypes import DType


class Argument(NamedTuple):
    """One of the IR's."""

    name: str
    position: int
    """Among the launch's arguments, once those are flattened."""
    dtype: DType
    """As much of its type, or its elements', as is needed to read it."""
    is_pointer: bool
    padding: int | None = None
    """The position of a tensor descriptor's padding."""


_DESCRIPTOR: Final = re.compile(r"tensordesc<(\w+)\[([^]]*)]")


class Signature:
    def __init__(self, source: Any) -> None:
        self._types = tuple(source.signature.values())
        self.is_flat = not any(isinstance(t, tuple) or _DESCRIPTOR.match(t) for t in self._types)
        self._constants, self._count = source.constants, 0
        order = source.fn.arg_names
        parts = {
            order.index(name): [*self._list(name, kind, (order.index(name),))]
            for name, kind in source.signature.items()
        }
        self.arguments = [argument for index in sorted(parts) for argument in parts[index]]

    def _list(self, name: str, kind: Any, path: tuple[int, ...]) -> Iterator[Argument]:
        if isinstance(kind, tuple):
            for index, part in enumerate(kind):
                yield from self._list(f"{name}[{index}]", part, (*path, index))
            return
        first = self._count
        self._count += 1
        if descriptor := _DESCRIPTOR.match(kind):
            rank = len(descriptor[2].split(","))
            self._count += 2 * rank + 1
            yield Argument(name, first, _to_bits(descriptor[1]), True, self._count - 1)
            for index, dtype in enumerate([np.int32] * rank + [np.int64] * rank, first + 1):
                yield Argument(name, index, np.dtype(dtype), False)
        elif kind.startswith("*") and path not in self._constants:
            yield Argument(name, first, _to_bits(kind), True)
        elif kind != "constexpr" and path not in self._constants:
            yield Argument(name, first, _to_scalar(kind), False)

    def flatten(self, values: Sequence[Any]) -> list[Any]:
        return [*_flatten(self._types, values)]


def _flatten(types: Sequence[Any], values: Sequence[Any]) -> Iterator[Any]:
    for kind, value in zip(types, values, strict=True):
        if isinstance(kind, tuple):
            yield from _flatten(kind, value)
        elif kind.startswith("tensordesc"):
            pads_with_nan = getattr(value, "padding", None) == "nan"
            yield from (value.base, *value.shape, *value.strides, pads_with_nan)
        else:
            yield value


def _to_bits(kind: str) -> DType:
    """The integers that are as wide as a type such as `bf16` or `*fp8e4nv`."""
    bits = int(re.findall(r"\d+", kind)[0])
    return np.dtype(f"int{max(bits, 8)}")


def _to_scalar(kind: str) -> DType:
    if kind in ("i1", "u1"):
        return np.dtype(bool)
    return _to_bits(kind) if kind[0] in "iu" else np.dtype(np.float64)
