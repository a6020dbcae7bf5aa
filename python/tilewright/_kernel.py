"""The kernel object. A warm launch happens in its C++ base class; the rest is here."""

import functools
import inspect
import sys
import warnings
import weakref
from collections.abc import Callable
from typing import Any, NoReturn, ParamSpec, Self, Unpack, overload

from . import _native
from ._compiled import Compiled, Explanation, describe_config
from ._definition import Arguments, Definition, Entry, FunctionDefinition, TextDefinition
from ._errors import ArgumentError
from ._options import OptionChanges, Options
from ._tracing import is_dynamo_tracing, untraced

P = ParamSpec("P")

# A constant such as a lambda may be a new object in every call, so a table cannot keep every key.
_TABLE_SIZE = 1024

LOST_GRADIENT = (
    "argument '{}' of {} requires grad, but a kernel has no gradient; call it in a "
    "torch.autograd.Function, under torch.no_grad(), or on a detached tensor"
)

_TRAITS: dict[int, int] = {
    inspect.Parameter.POSITIONAL_ONLY: _native.POSITIONAL,
    inspect.Parameter.POSITIONAL_OR_KEYWORD: _native.POSITIONAL | _native.KEYWORD,
    inspect.Parameter.KEYWORD_ONLY: _native.KEYWORD,
    inspect.Parameter.VAR_POSITIONAL: _native.REST,
}


# Dynamo can tell an object's address, but cannot hand the object itself to a graph.
BY_ADDRESS: "weakref.WeakValueDictionary[int, Kernel[...]]" = weakref.WeakValueDictionary()


class Kernel(_native.Launcher[P]):
    """A kernel, from `tw.kernel` or `tw.from_mlir`.

    Calling it launches it: on the GPU that holds its arrays, on their library's current stream,
    or on the simulator if they are on the CPU.
    """

    __module__ = "tilewright"

    def __init__(self, definition: Definition, options: Options) -> None:
        traits, defaults = {}, {}
        for name, parameter in definition.signature.parameters.items():
            traits[name] = (
                _TRAITS[parameter.kind]
                | _native.CONSTANT * (name in definition.constants)
                | _native.SIZED * (name in definition.sized)
            )
            if parameter.default is not parameter.empty:
                defaults[name] = parameter.default
        self._definition, self._options = definition, options
        self._derived: dict[object, Kernel[P]] = {}
        self._table = definition.tables[options]
        super().__init__(traits, defaults, self._table)
        BY_ADDRESS[id(self)] = self

        self.__name__ = self.__qualname__ = definition.name
        self.__signature__ = definition.signature
        if definition.function:
            functools.update_wrapper(self, definition.function, updated=())

    def options(self, **changes: Unpack[OptionChanges]) -> "Kernel[P]":
        """A new kernel with these options changed. `None` lets the compiler choose."""
        if is_dynamo_tracing():
            from .torch import _dynamo

            return _dynamo.configure(self, changes)
        # This may stand in a hot loop. The types keep 4.0 from passing for 4.
        key = (*changes.items(), *map(type, changes.values()))
        try:
            return self._derived[key]
        except (KeyError, TypeError):
            options = self._options.changed(changes)
        return self._derived.setdefault(key, Kernel(self._definition, options))

    @untraced
    def explain(self, /, *args: object, **kwargs: object) -> Explanation:
        """What a call with these arguments would do. It compiles, but launches nothing."""
        return Explanation(self.__name__, *self._prepare(args, kwargs))

    @untraced
    def compile(self, /, *args: object, **kwargs: object) -> Compiled:
        """Compiles the variant that these arguments need, and launches nothing."""
        return Compiled(*self._prepare(args, kwargs))

    def __getitem__(self, grid: object) -> NoReturn:
        raise TypeError(f"a kernel computes its own grid, so call it as {self.__name__}(...)")

    def __repr__(self) -> str:
        options = describe_config(self._options.chosen())
        return f"<kernel {self.__name__}{f' with {options}' if options else ''}>"

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        # Having this makes `help` and `inspect` show a kernel as a function.
        return self

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name, like a function, or else as the way to make it from something that has one."""
        named: object = sys.modules.get(self.__module__)
        for part in self.__qualname__.split("."):
            named = getattr(named, part, None)
        if named is self:
            return self.__qualname__
        definition, options = self._definition, self._options
        if isinstance(named, Kernel) and named._definition is definition:
            return _reconfigure, (named, options)
        if isinstance(named, Kernel) and getattr(named._definition, "base", None) is definition:
            return _untune, (named, options)
        if isinstance(definition, TextDefinition):
            text = definition.source.text, definition.source.kernel
            return _define, (TextDefinition, text, options)
        if isinstance(definition, FunctionDefinition):
            return _define, (FunctionDefinition, (definition.function,), options)
        return Kernel, (definition, options)

    def _prepare(
        self, args: tuple[object, ...], kwargs: dict[str, Any]
    ) -> tuple[Entry, list[_native.Variant]]:
        values, call = self._bind(args, kwargs)
        entry = self._table.get(call.key)
        if not entry or not entry.are_current():
            entry = self._specialize(values, call, launching=False)
        entry = self._definition.replace(self._name(values), call, self._options, entry) or entry
        return entry, entry.program.explain(call.leaves, entry.device)

    def _name(self, values: tuple[object, ...]) -> Arguments:
        return dict(zip(self._definition.signature.parameters, values, strict=True))

    # The launcher calls the rest.

    def _capture(self, args: tuple[object, ...], kwargs: dict[str, object]) -> bool:
        """Shows the call to PyTorch's tracer as an operator, unless it has other arrays."""
        from .torch import _kernels

        return _kernels.capture(self, args, kwargs)

    def _reject(self, args: tuple[object, ...], kwargs: dict[str, object]) -> Exception:
        """The error for arguments that do not match the parameters."""
        signature = self._definition.signature
        bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
        reason = "the arguments do not match"
        try:
            signature.bind(*args, **kwargs)
        except TypeError as error:
            reason = str(error)
        if stray := [name for name in kwargs if name in vars(self._options)]:
            reason += f"; an option is set with .options({stray[0]}=...)"
        return ArgumentError(f"{self.__name__}{inspect.Signature(bare)}: {reason}")

    def _specialize(
        self, values: tuple[object, ...], call: _native.Call, launching: bool = True
    ) -> Entry:
        entry = self._definition.specialize(
            self._name(values), call, self._options, launching=launching
        )
        if entry.settled:
            self._table[call.key] = entry._replace(held=call.held)
            if len(self._table) > _TABLE_SIZE:
                self._table.popitem(last=False)
        return entry

    def _warn_of_writes(self, values: tuple[object, ...], call: _native.Call, entry: Entry) -> None:
        parameters = entry.program.parameters
        for position in call.immutable:
            if parameters[position].written:
                name, _ = self._definition.name_leaves(self._name(values), call)[position]
                warnings.warn(
                    f"{self.__name__} writes to argument '{name}', but JAX's arrays are immutable: "
                    "JAX may share this one's memory with others, or keep a copy of its old values",
                    stacklevel=2,
                )

    def _warn_of_gradient(
        self, values: tuple[object, ...], call: _native.Call, position: int
    ) -> None:
        name, _ = self._definition.name_leaves(self._name(values), call)[position]
        warnings.warn(LOST_GRADIENT.format(name, self.__name__), stacklevel=2)

    def _recover(
        self, values: tuple[object, ...], call: _native.Call, failed: Entry, error: Exception
    ) -> Entry:
        entry = self._definition.replace(self._name(values), call, self._options, failed)
        if not entry:
            raise error
        entry.program.launch(call.leaves, entry.device, call.stream)
        return entry


def _call_under_dynamo(kernel: Kernel[...], /, *args: object, **kwargs: object) -> None:
    if is_dynamo_tracing():
        from .torch import _dynamo

        if _dynamo.capture(kernel, args, kwargs):
            return
    _native.Launcher.__call__(kernel, *args, **kwargs)


_native.set_traced_call(Kernel, _call_under_dynamo)


def _reconfigure(named: Kernel[P], options: Options) -> Kernel[P]:
    return named.options(**vars(options))


def _untune(named: Any, options: Options) -> Kernel[...]:
    return Kernel(named._definition.base, options)


def _define(kind: type[Definition], arguments: tuple[Any, ...], options: Options) -> Kernel[...]:
    return Kernel(kind(*arguments), options)


@overload
def kernel(function: Callable[P, object], /, **options: Unpack[OptionChanges]) -> Kernel[P]: ...
@overload
def kernel(**options: Unpack[OptionChanges]) -> Callable[[Callable[P, object]], Kernel[P]]: ...
def kernel(function: Any = None, /, **options: Unpack[OptionChanges]) -> Any:
    """Makes a function a kernel, as `@tw.kernel` or, with options, `@tw.kernel(num_warps=8)`."""
    checked = Options().changed(options)

    def decorate(function: Callable[P, object]) -> Kernel[P]:
        return Kernel(FunctionDefinition(function), checked)

    return decorate if function is None else decorate(function)


def from_mlir(text: str, name: str | None = None) -> Kernel[...]:
    """The kernel that `text` holds in the `tile` dialect. `name` picks one of several."""
    if not isinstance(text, str):
        raise TypeError(f"tw.from_mlir takes the text of a kernel, not {type(text).__name__}")
    return Kernel(TextDefinition(text, name), Options())
