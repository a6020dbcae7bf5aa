"""The operator `tilewright::launch`, as which a tracer records the call of any kernel.

A *site* is a kernel with the constants and the nesting of one call. The operator takes a site's
name, and the call's tensors and numbers. A graph also holds the site's IR, from which
another process makes the kernel again.
"""

import inspect
import itertools
import json
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from .. import _native
from .._arrays import HOST, Strided
from .._definition import Entry
from .._dtypes import MLIR_NAMES
from .._errors import ArgumentError, LaunchError
from .._kernel import LOST_GRADIENT, Kernel, from_mlir
from .._options import NAMES
from .._tracing import untraced
from ._library import LIBRARY, OPERATORS, find_tensors, refuse_tangents

_DTYPES = {getattr(torch, d.name): d for d in MLIR_NAMES if hasattr(torch, d.name)}
# Each kind of number, as the letter that a site's name has for it.
_NUMBERS = (
    ("b", (bool, torch.SymBool), bool),
    ("i", (int, torch.SymInt), int),
    ("f", (float, torch.SymFloat), float),
)
# Stands for a tensor or a number among a site's arguments.
_HOLE = object()


class _Site(NamedTuple):
    kernel: Kernel[...]
    # Gives the positional and the keyword arguments, from the tensors and numbers among them.
    fill: Callable[[Sequence[Any]], tuple[tuple[Any, ...], dict[str, Any]]]
    # What the kernel was translated to, unless it was loaded from a graph.
    entry: Entry | None


_sites: dict[str, _Site] = {}
# By kernel and key, the number in the names of a site, and its translation.
_known: dict[tuple[Kernel[...], bytes], tuple[int, Entry]] = {}
_MAX_KNOWN = 1024
_numbers = itertools.count()


def _map(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, tuple | list):
        rebuild = list if isinstance(value, list) else getattr(value, "_make", tuple)
        return rebuild([_map(function, item) for item in value])
    return function(value)


def _make_site(
    kernel: Kernel[...], args: Any, kwargs: dict[str, Any], entry: Entry | None
) -> _Site:
    """The arguments have holes."""
    first = list(itertools.takewhile(lambda x: x is _HOLE, args))
    holes: list[Any] = []
    _map(lambda x: holes.append(x) if x is _HOLE else None, (args, [*kwargs.values()]))
    # Most kernels take their constants last, and nothing nested. A graph calls those quickly.
    if len(first) == len(holes):
        constants = args[len(first) :]
        return _Site(kernel, lambda leaves: ((*leaves, *constants), kwargs), entry)

    def fill(leaves: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        supply = iter(leaves)
        given, named = _map(lambda x: next(supply) if x is _HOLE else x, (args, [*kwargs.values()]))
        return given, dict(zip(kwargs, named, strict=True))

    return _Site(kernel, fill, entry)


def _fix(value: Any) -> Any:
    """A constant cannot stay symbolic. Asking for its value makes the tracer guard on that."""
    for _, (_, symbolic), kind in _NUMBERS:
        if isinstance(value, symbolic):
            return kind(value)
    return value


def _stand_in(value: Any) -> Any:
    """Something real of which the front end sees the same. Nothing reads its address."""
    if isinstance(value, torch.Tensor) and value.dtype in _DTYPES:
        return Strided(256, _DTYPES[value.dtype], (1,) * value.ndim, (1,) * value.ndim, True, HOST)
    return next((kind() for _, kinds, kind in _NUMBERS if isinstance(value, kinds)), value)


def _translate(kernel: Kernel[...], args: Any, kwargs: dict[str, Any]) -> tuple[int, Entry, Any]:
    """Also gives the names of the call's leaves. The arguments are stand-ins."""
    values, call = kernel._bind(args, kwargs)
    named, key = kernel._name(values), (kernel, call.key)
    known = _known.get(key)
    if not known or not known[1].are_current():
        entry = kernel._definition.specialize(named, call, kernel._options, launching=False)
        if len(_known) >= _MAX_KNOWN:
            _known.clear()
        known = _known[key] = next(_numbers), entry._replace(held=call.held)
    return *known, [name for name, _ in kernel._definition.name_leaves(named, call)]


def _find_written(entry: Entry) -> list[bool]:
    """For each leaf, whether the kernel may write to it, in any configuration of the tuner."""
    programs = [each.program.parameters for each in (entry, *entry.alternatives)]
    return [any(p.written for p in column) for column in zip(*programs, strict=True)]


def _is_recording() -> bool:
    from torch.fx.experimental.proxy_tensor import get_proxy_mode

    return bool(torch.jit.is_tracing() or get_proxy_mode())


def capture(kernel: Kernel[...], args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Calls the operator. Gives False, and does nothing, for a call that is none of PyTorch's."""
    if not find_tensors((*args, *kwargs.values())):
        return False
    signature, constants = kernel._definition.signature, kernel._definition.constants
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError:
        raise kernel._reject(args, kwargs) from None
    bound.apply_defaults()

    def replace(function: Callable[[Any], Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        values = {
            name: _map(_fix if name in constants else lambda x: x if x is None else function(x), v)
            for name, v in bound.arguments.items()
        }
        replaced = inspect.BoundArguments(signature, values)
        return replaced.args, replaced.kwargs

    leaves: list[Any] = []

    def take(leaf: Any) -> object:
        leaves.append(leaf.item() if isinstance(leaf, np.generic) else leaf)
        return _HOLE

    holes = replace(take)
    number, entry, names = _translate(kernel, *replace(_stand_in))
    written = _find_written(entry)
    targets = [leaf for leaf, is_written in zip(leaves, written, strict=True) if is_written]
    targets = find_tensors(targets)

    letters = ""
    for name, leaf in zip(names, leaves, strict=True):
        if isinstance(leaf, torch.Tensor):
            # The compiler may copy what is written. What overlaps that must stay with it.
            letters += "w" if any(torch._C._is_alias_of(leaf, t) for t in targets) else "r"
        elif isinstance(leaf, torch.SymFloat):
            letters += "t"
        elif letter := next((c for c, kinds, _ in _NUMBERS if isinstance(leaf, kinds)), None):
            letters += letter
        elif _is_recording():
            raise ArgumentError(f"argument '{name}' is no tensor, so a graph cannot hold the call")
        else:
            return False

    refuse_tangents(kernel.__name__, find_tensors(leaves))
    if torch.is_grad_enabled() and any(t.is_floating_point() for t in targets):
        for name, leaf in zip(names, leaves, strict=True):
            if getattr(leaf, "requires_grad", False):
                warnings.warn(LOST_GRADIENT.format(name, kernel.__name__), stacklevel=3)
                break

    # A site that no graph holds is this call's own, and ends with it.
    is_kept = _is_recording()
    number = number if is_kept else next(_numbers)
    site = f"{kernel.__name__} {number} {entry.digest[:16]} {letters}"
    _sites[site] = _make_site(kernel, *holes, entry)
    lists: dict[str, list[Any]] = {letter: [] for letter in "wrif"}
    for letter, leaf in zip(letters, leaves, strict=True):
        if letter == "t":
            # An operator's float would be fixed in the graph, which is then made for each value.
            lists["r"].append(torch.ones((), dtype=torch.float64, device="cpu") * leaf)
        else:
            lists["i" if letter == "b" else letter].append(int(leaf) if letter == "b" else leaf)
    source = _describe(kernel, entry) if is_kept else ""
    operator = OPERATORS.launch_in_script if torch.jit.is_tracing() else OPERATORS.launch
    try:
        operator.default(site, source, *lists.values())
    finally:
        if not is_kept:
            del _sites[site]
    # Where nothing is launched, autograd must still notice the writes.
    torch.autograd.graph.increment_version(targets)
    return True


def _describe(kernel: Kernel[...], entry: Entry) -> str:
    tuned = {name: value for name, value in entry.config.items() if name in NAMES}
    source, options = entry.program.source, kernel._options.changed(tuned).chosen()
    return json.dumps([source.text, source.kernel, options])


def _find_site(name: str, source: str, count: int) -> _Site:
    if name not in _sites:
        text, symbol, options = json.loads(source)
        kernel = from_mlir(text, symbol).options(**options)
        _sites[name] = _make_site(kernel, (_HOLE,) * count, {}, None)
    return _sites[name]


@untraced
def _launch(name: str, source: str, written: Any, read: Any, integers: Any, floats: Any) -> None:
    letters, whole = name.rpartition(" ")[2], iter(integers)
    supplies = {"w": iter(written), "r": iter(read), "i": whole, "f": iter(floats)}
    supplies |= {"b": map(bool, whole), "t": map(torch.Tensor.item, supplies["r"])}
    leaves = [next(supplies[letter]) for letter in letters]
    site = _find_site(name, source, len(letters))
    # A global that the kernel reads has changed, and may have changed what it writes.
    if site.entry and not _native.is_current(site.entry):
        _, entry, names = _translate(site.kernel, *site.fill([*map(_stand_in, leaves)]))
        for leaf, letter, is_written in zip(names, letters, _find_written(entry), strict=True):
            if is_written and letter != "w":
                raise LaunchError(
                    f"{site.kernel.__name__} now writes to argument '{leaf}', which it only read "
                    "when this graph was traced; trace it again"
                )
        _sites[name] = site._replace(entry=entry)
    site.kernel._launch(*site.fill(leaves))


_SCHEMA = (
    "(str site, str source, {} written, Tensor[] read, SymInt[] integers, float[] floats) -> ()"
)
LIBRARY.define("launch" + _SCHEMA.format("Tensor(a!)[]"), tags=(torch.Tag.pt2_compliant_tag,))
# TorchScript loses track of writes to a list's tensors, so it is told to assume the worst.
LIBRARY.define("launch_in_script" + _SCHEMA.format("Tensor[]"), alias_analysis="CONSERVATIVE")
for _name in "launch", "launch_in_script":
    LIBRARY.impl(_name, _launch, "CompositeExplicitAutograd")
    LIBRARY.impl(_name, torch.library.fallthrough_kernel, "Autograd")
torch.library.register_fake("tilewright::launch", lambda *_: None, lib=LIBRARY)
