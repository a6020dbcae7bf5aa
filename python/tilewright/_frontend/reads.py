"""Takes constants from the Python program around a kernel, and notices when they change."""

import builtins
from collections.abc import Callable, Iterable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from .._dtypes import MLIR_NAMES
from .values import List, Range, Refusal, Value

# A dict is watched as a whole.
_STABLE_TYPES = (int, float, str, tuple, dict, np.dtype, np.finfo, np.iinfo)
_STABLE_PACKAGES = frozenset({"tilewright", "math", "numpy", "ml_dtypes", "operator", "builtins"})


def rebuild_tuple(model: object, items: Iterable[Value]) -> tuple[Value, ...]:
    """A tuple of `items`, which is a named tuple if `model` is."""
    make: Callable[[Iterable[Value]], tuple[Value, ...]] = getattr(model, "_make", tuple)
    return make(items)


def _same(now: Any, then: Any) -> bool:
    if now is then:
        return True
    if type(now) is not type(then):
        return False
    if isinstance(then, tuple | list):
        return len(now) == len(then) and all(map(_same, now, then))
    if isinstance(then, dict):
        return _same(list(now.items()), list(then.items()))
    if isinstance(then, float):
        return repr(now) == repr(then)
    return (isinstance(then, int | str | set | np.generic) or callable(then)) and bool(now == then)


class Reads:
    """The globals, closure cells, attributes and containers that a translation depends on."""

    def __init__(self) -> None:
        self.items: list[tuple[dict[str, Any], str, Any]] = []
        self.attributes: list[tuple[Any, str, Any]] = []
        self.contents: list[tuple[Any, Any]] = []
        self._seen: set[tuple[int, str]] = set()
        self._containers: dict[int, Value] = {}

    def are_current(self) -> bool:
        """Whether translating again would read the same values."""
        try:
            return (
                all(_same(holder[key], value) for holder, key, value in self.items)
                and all(_same(getattr(of, name), value) for of, name, value in self.attributes)
                and all(_same(container, copy) for container, copy in self.contents)
            )
        except (KeyError, AttributeError, ValueError):
            return False

    def _is_new(self, holder: object, key: str) -> bool:
        count = len(self._seen)
        self._seen.add((id(holder), key))
        return len(self._seen) > count

    def attribute(self, holder: Any, name: str) -> Any:
        """`getattr`, remembered."""
        value = getattr(holder, name)
        if isinstance(holder, ModuleType):
            stable = holder.__name__ in _STABLE_PACKAGES
        else:
            stable = isinstance(holder, _STABLE_TYPES)
        if not stable and self._is_new(holder, name):
            self.attributes.append((holder, name, value))
        return value

    def free_variable(self, function: FunctionType, name: str) -> Value:
        """What a name that `function` does not assign refers to."""
        if name in function.__code__.co_freevars:
            cell = (function.__closure__ or ())[function.__code__.co_freevars.index(name)]
            try:
                return self.capture(self.attribute(cell, "cell_contents"))
            except ValueError:
                raise Refusal(f"'{name}' has no value yet in the enclosing function") from None
        if name in function.__globals__:
            return self.item(function.__globals__, name)
        if name not in vars(builtins):
            raise Refusal(f"name '{name}' is not defined")
        return vars(builtins)[name]

    def item(self, holder: dict[str, Any], key: str) -> Value:
        """`holder[key]` as a value, remembered."""
        if self._is_new(holder, key):
            self.items.append((holder, key, holder[key]))
        return self.capture(holder[key])

    def capture(self, value: Any) -> Value:
        """An object that outlives the translation, as a value."""
        if not isinstance(value, list | dict | set):
            return from_python(value, self.capture)
        if id(value) not in self._containers:
            self.contents.append((value, value.copy()))
            converted = from_python(value, self.capture)
            if isinstance(converted, List):
                converted.captured = True
            self._containers[id(value)] = converted
        return self._containers[id(value)]


def from_python(value: Any, convert: Callable[[Any], Value] | None = None) -> Value:
    """A Python object as a value, with `convert` applied to what it contains."""
    convert = convert or from_python
    if isinstance(value, np.generic) and value.dtype in MLIR_NAMES:
        return value.item()
    if isinstance(value, tuple):
        return rebuild_tuple(value, map(convert, value))
    if isinstance(value, list):
        return List(tuple(map(convert, value)))
    if isinstance(value, dict):
        return {key: convert(item) for key, item in value.items()}
    if isinstance(value, range):
        return Range(value.start, value.stop, value.step)
    return value


def to_python(value: Value) -> Any:
    """The inverse of `from_python`, for constants."""
    if isinstance(value, tuple):
        return rebuild_tuple(value, map(to_python, value))
    if isinstance(value, List):
        return list(map(to_python, value.items))
    if isinstance(value, dict):
        return {key: to_python(item) for key, item in value.items()}
    if isinstance(value, Range):
        start, stop, step = map(to_python, (value.start, value.stop, value.step))
        return range(start, stop, step)[:: -1 if value.backwards else 1] if step else range(0)
    return value
