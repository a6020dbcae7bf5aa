"""What a kernel is made from, a function or MLIR text, and how a call turns that into a program."""

import abc
import hashlib
import inspect
import io
import keyword
import linecache
import warnings
import weakref
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from . import _frontend, _native
from ._arrays import HOST, Home, Leaf, Strided, describe_home
from ._devices import find_shared_limit, list_package_directories, open_device
from ._errors import ArgumentError, CompileError, Frame
from ._options import Options

Arguments = Mapping[str, object]


class Entry(NamedTuple):
    """What a kernel's table holds for one key. The launcher reads the first six by position."""

    program: _native.Program
    device: _native.Device
    # What the front end read, as (dict, key, value) and (object, name, value), whether it also
    # read what identity cannot vouch for, and the full test that none of it has changed.
    items: tuple[tuple[Any, Any, object], ...] = ()
    attributes: tuple[tuple[object, str, object], ...] = ()
    has_contents: bool = False
    are_current: Callable[[], bool] = lambda: True
    digest: str = ""
    """Of the IR and the options."""
    held: object = None
    """The objects whose addresses are in the key."""
    config: Mapping[str, object] = {}
    """What the tuner chose."""
    alternatives: tuple["Entry", ...] = ()
    """The tuner's other choices, the best first."""
    settled: bool = True
    """Whether later calls with this key may use the entry."""


class Definition(abc.ABC):
    """The part of a kernel that `options` leaves alone."""

    def __init__(self, name: str, signature: inspect.Signature, constants: frozenset[str]) -> None:
        self.name = name
        self.signature = signature
        self.constants = constants
        self.sized: frozenset[str] = frozenset()
        self.function: Callable[..., object] | None = None
        self.tables: dict[Options, OrderedDict[bytes, Entry]] = defaultdict(OrderedDict)

    @abc.abstractmethod
    def specialize(
        self, arguments: Arguments, call: _native.Call, options: Options, *, launching: bool
    ) -> Entry:
        """The program for calls like this one."""

    def replace(
        self, arguments: Arguments, call: _native.Call, options: Options, failed: Entry
    ) -> Entry | None:
        """Another program for a call whose launch has failed, if that would help."""
        return None

    def name_leaves(self, arguments: Arguments, call: _native.Call) -> list[tuple[str, Leaf]]:
        """Each array and scalar of a call, with the name that messages use for it."""

        def names(name: str, value: object) -> Iterator[str]:
            if isinstance(value, tuple | list):
                for index, item in enumerate(value):
                    yield from names(f"{name}[{index}]", item)
            elif value is not None:
                yield name

        passed = [pair for pair in arguments.items() if pair[0] not in self.constants]
        return list(zip((n for pair in passed for n in names(*pair)), call.leaves, strict=True))

    def find_home(self, arguments: Arguments, call: _native.Call) -> Home:
        """Where all the call's arrays are."""
        homes: dict[Home, str] = {}
        for name, leaf in self.name_leaves(arguments, call):
            if isinstance(leaf, Strided):
                homes.setdefault(leaf.home, name)
        if len(homes) > 1:
            places = [f"'{name}' is on {describe_home(home)}" for home, name in homes.items()]
            raise ArgumentError(
                f"the arrays of {self.name} must be on one device, but {' and '.join(places)}"
            )
        return next(iter(homes), HOST)


class FunctionDefinition(Definition):
    def __init__(self, function: Callable[..., object]) -> None:
        if not inspect.isfunction(function):
            raise TypeError(
                f"tw.kernel takes a Python function, not {type(function).__name__}; "
                "its options go by keyword"
            )
        _frontend.remember_source(function)
        signature = inspect.signature(function)
        for parameter in signature.parameters.values():
            if parameter.kind is parameter.VAR_KEYWORD:
                code = function.__code__
                raise CompileError(
                    f"a kernel cannot take **{parameter.name}; name each parameter",
                    [Frame(code.co_filename, code.co_firstlineno, function=function.__name__)],
                )
        super().__init__(function.__name__, signature, _frontend.const_parameters(function))
        self.function: Callable[..., object] = function

    def translate(self, arguments: Arguments, call: _native.Call) -> _frontend.Translation:
        leaves = iter(call.leaves)

        def describe(value: object) -> object:
            if value is None:
                return None
            if isinstance(value, tuple | list):
                rebuild = list if isinstance(value, list) else getattr(value, "_make", tuple)
                return rebuild(map(describe, value))
            leaf = next(leaves)
            if isinstance(leaf, Strided):
                return _frontend.ArraySpec(leaf.dtype, len(leaf.shape))
            return type(leaf)

        described = {
            name: arguments[name] if name in self.constants else describe(arguments[name])
            for name in self.signature.parameters
        }
        translation = _frontend.translate(self.function, described)
        for frame, message in translation.warnings.items():
            warnings.warn_explicit(message, UserWarning, frame.file, frame.line)
        return translation

    def specialize(
        self, arguments: Arguments, call: _native.Call, options: Options, *, launching: bool
    ) -> Entry:
        home = self.find_home(arguments, call)
        translation = self.translate(arguments, call)
        reads = translation.reads
        source = _native.Source(translation.text, f"<{self.name}>", None)
        return _load(source, options, home)._replace(
            items=tuple(reads.items),
            attributes=tuple(reads.attributes),
            has_contents=reads.has_contents,
            are_current=reads.are_current,
        )


class TextDefinition(Definition):
    def __init__(self, text: str, name: str | None, file: str | None = None) -> None:
        text = text.removeprefix("\ufeff")
        if file is None:
            file = f"<mlir {_digest(text)[:8]}>"
            linecache.cache[file] = (len(text), None, io.StringIO(text).readlines(), file)
        self.source = _native.Source(text, file, name)
        name, self.parameters = self.source.read_signature()

        names = [parameter.name for parameter in self.parameters]
        kind: inspect._ParameterKind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        if len({n for n in names if n.isidentifier() and not keyword.iskeyword(n)}) < len(names):
            names, kind = [f"arg{i}" for i in range(len(names))], inspect.Parameter.POSITIONAL_ONLY
        signature = inspect.Signature([inspect.Parameter(name, kind) for name in names])
        super().__init__(name, signature, frozenset())

    def specialize(
        self, arguments: Arguments, call: _native.Call, options: Options, *, launching: bool
    ) -> Entry:
        for parameter, value in zip(self.parameters, arguments.values(), strict=True):
            if value is None or isinstance(value, tuple | list):
                wanted = "an array" if parameter.is_array else "a scalar"
                found = "None" if value is None else f"a {type(value).__name__}"
                raise ArgumentError(f"argument '{parameter.name}' must be {wanted}, not {found}")
        return _load(self.source, options, self.find_home(arguments, call))


_programs: weakref.WeakValueDictionary[str, _native.Program] = weakref.WeakValueDictionary()
# Code on a GPU is never unloaded: a queue or a captured graph may hold it after its kernel is gone.
_on_gpu: set[_native.Program] = set()
keep_loaded = _on_gpu.add


def _load(source: _native.Source, options: Options, home: Home) -> Entry:
    check = bool(options.check) and home == HOST
    device = open_device(home, check=check)
    target = options.target or device.target
    options = options.changed({"target": target, "check": check or None})
    shared_bytes = find_shared_limit(device, target)
    digest = _digest(f"{(options, shared_bytes, source.file, source.kernel)}{source.text}")
    program = _programs.get(digest) or _programs.setdefault(
        digest, _native.Program(source, options, list_package_directories(), shared_bytes)
    )
    if home != HOST:
        keep_loaded(program)
    return Entry(program, device, digest=digest)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
