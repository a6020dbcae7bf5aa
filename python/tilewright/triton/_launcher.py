"""Launches an imported kernel. A warm launch happens in the C++ base class; the rest is here."""

import copy
import math
import sys
from collections.abc import Callable
from typing import Any, Final

import numpy as np
from triton.runtime.driver import driver

from .. import _native
from .._arrays import CUDA, HOST, ROCM
from .._definition import keep_loaded
from .._devices import find_shared_limit, open_device
from .._errors import ArgumentError, CompileError
from ._import import Import
from ._report import record_ours
from ._signature import Signature
from ._simulator import has_gpu

# A call starts with the grid, the stream, and what Triton's hooks need.
_AXES: Final = 3
_STREAM: Final = 3
_FIRST: Final = 9
# How the base class passes a parameter of each of the importer's roles.
_ROLES: Final = {
    "value": 0,
    "padding": 0,
    "unit": 0,
    "storage": 1,
    "origin": 2,
    "address": 3,
    "memory": 4,
}
_NOWHERE: Final = 0

Run = Callable[..., None]


def make_run(imported: Import, kernel: Any, fall_back: Callable[[CompileError], Run]) -> Run:
    """What Triton calls to launch `kernel`."""
    signature = Signature(kernel.src)
    launcher = _Launcher(kernel.name, imported, signature, kernel.metadata.target)
    if signature.is_flat and not imported.check and not kernel.metadata.launch_cooperative_grid:
        launcher.on_refusal = lambda error, args: fall_back(error)(*args)
        return launcher

    def run(*args: Any) -> None:
        try:
            if kernel.metadata.launch_cooperative_grid:
                launcher.require_residency(math.prod(args[:_AXES]) * kernel.metadata.num_ctas)
            launcher(*args[:_FIRST], *signature.flatten(args[_FIRST:]))
        except CompileError as error:
            return fall_back(error)(*args)
        if imported.check:
            launcher.report_faults(args[_STREAM])

    return run


class _Launcher(_native.TritonLauncher):
    on_refusal: Callable[[CompileError, tuple[Any, ...]], None] | None = None

    def __init__(self, name: str, imported: Import, signature: Signature, target: Any) -> None:
        self._name, self._imported, self._arguments = name, imported, signature.arguments
        vendor = CUDA if target.backend == "cuda" else ROCM
        self._home = (vendor, driver.active.get_current_device()) if has_gpu() else HOST
        multiples = {
            argument: multiple
            for role, argument, multiple in imported.regular.parameters
            if role in ("value", "origin", "unit")
        }
        units = {argument for role, argument, _ in imported.regular.parameters if role == "unit"}
        # The arguments, the grid and the paddings, and the number that the importer has for each.
        inputs = [
            (_FIRST + a.position, a.dtype, a.is_pointer, multiples.get(k, 0), 2**63 - 1)
            for k, a in enumerate(self._arguments)
        ]
        for axis in range(_AXES):
            most = 1 if len(inputs) in units else 2**31 - 1
            inputs.append((axis, np.dtype("i8"), False, multiples.get(len(inputs), 0), most))
        self._owners = [*range(len(inputs))]
        self._paddings: dict[int, int] = {}
        for k, argument in enumerate(self._arguments):
            if argument.padding is not None:
                self._paddings[k] = len(inputs)
                self._owners.append(k)
                inputs.append((_FIRST + argument.padding, np.dtype(bool), False, 1, 0))
        self._routes: dict[bytes, _native.TritonRoute | CompileError] = {}
        super().__init__(inputs, has_gpu(), self._routes)

    def require_residency(self, ctas: int) -> None:
        """The programs of a cooperative launch wait for each other, so all must run at once."""
        if self._home == HOST:
            raise CompileError("the simulator cannot run the programs of a cooperative launch")
        if ctas > (most := open_device(self._home).multiprocessors):
            raise CompileError(f"Tilewright runs a cooperative launch of up to {most} CTAs")

    def report_faults(self, stream: int | None) -> None:
        device = open_device(self._home)
        if device.gpu and device.wait(stream or 0):
            device.synchronize()

    # The base class calls the rest.

    def _specialize(self, key: bytes) -> _native.TritonRoute | CompileError:
        on_host, imported = bool(key[0]), self._imported
        irregular = sorted({self._owners[k] for k in memoryview(key[1:]).cast("Q")})
        device = open_device(HOST, check=imported.check) if on_host else open_device(self._home)
        try:
            translation = imported.translate(irregular)
            shared_bytes = find_shared_limit(device, str(imported.options.target))
            program = imported.make_program(translation, on_host, shared_bytes)
        except CompileError as error:
            return self._routes.setdefault(key, copy.copy(error))
        if not on_host:
            keep_loaded(program)
        bindings = [
            (_ROLES[role], self._paddings[argument] if role == "padding" else argument)
            for role, argument, _ in translation.parameters
        ]
        return self._routes.setdefault(key, _native.TritonRoute(program, device, bindings))

    def _recover(self, args: tuple[Any, ...], error: Exception) -> None:
        if not isinstance(error, CompileError):
            raise error
        # A refusal is kept, and so must not gain a traceback, which would hold the tensors.
        if not self.on_refusal:
            raise copy.copy(error)
        self.on_refusal(copy.copy(error), args)

    def _describe(self, value: Any, position: int) -> tuple[int, int | None, int, int]:
        """A pointer, its storage's address if that is known, its bytes, and where it is."""
        tensor = _find_tensor(value)
        if tensor is not None:
            storage = tensor.untyped_storage()
            if not tensor.data_ptr():
                return 0, 0, 0, _NOWHERE
            home = HOST[0] if tensor.device.type == "cpu" else _NOWHERE
            return value.data_ptr(), storage.data_ptr(), storage.nbytes(), home
        pointer = value.data_ptr() if hasattr(value, "data_ptr") else value
        if pointer is None or (isinstance(pointer, int) and pointer == 0):
            return 0, 0, 0, _NOWHERE
        name = next(a.name for a in self._arguments if a.position == position)
        if not isinstance(pointer, int):
            kind = type(value).__name__
            raise ArgumentError(f"'{name}' must be a tensor or an address, not {kind}")
        record_ours(self._name, [(f"'{name}' is a bare address, which has no bounds", [])])
        return pointer, None, 0, _NOWHERE

    def _choose_home(self, args: tuple[Any, ...]) -> bool:
        """Whether to run on the simulator. A GPU can reach a tensor that is pinned."""
        on_host: list[str] = []
        on_gpu: list[str] = []
        for argument in self._arguments:
            tensor = _find_tensor(args[_FIRST + argument.position])
            if tensor is not None and tensor.data_ptr():
                is_reachable = tensor.device.type != "cpu" or tensor.is_pinned()
                (on_gpu if is_reachable else on_host).append(argument.name)
        if on_host and on_gpu:
            # Triton raises a ValueError here, which programs catch.
            raise ValueError(
                f"'{on_host[0]}' is on the CPU, where the GPU that has '{on_gpu[0]}' cannot "
                "reach it"
            )
        return bool(on_host)


def _find_tensor(value: Any) -> Any:
    """PyTorch's tensor, also if `triton.reinterpret` has wrapped it."""
    torch, tensor = sys.modules.get("torch"), getattr(value, "base", value)
    return tensor if torch and isinstance(tensor, torch.Tensor) else None
