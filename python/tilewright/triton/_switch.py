"""Turns the back end on and off, in this process and in those that it starts."""

import atexit
import contextlib
import dataclasses
import gc
import os
import sys
import threading
from collections.abc import Iterator
from typing import Final

from .. import _cache
from ._report import report

VARIABLE: Final = "TILEWRIGHT_TRITON"
_WORDS: Final = ("1", "check", "strict", "report")
_OLDEST_TRITON: Final = (3, 4)
_TORCH_TAG: Final = "TORCH_COMPILE_CACHE_KEY_TAG"


@dataclasses.dataclass(frozen=True)
class Settings:
    check: bool
    fallback: bool

    def __str__(self) -> str:
        return ",".join(["1", *["check"] * self.check, *["strict"] * (not self.fallback)])

    @property
    def tag(self) -> str:
        """Keeps Triton's and PyTorch's caches apart from those of other settings and builds."""
        return f"tilewright-{self}-{_cache.BUILD}-{os.environ.get('TILEWRIGHT_TARGET', '')}"


_lock = threading.RLock()
_undo = contextlib.ExitStack()
_settings: Settings | None = None
# What the variable asks for, until Triton is far enough imported for that.
_awaited: Settings | None = None


def enable(check: bool = False, fallback: bool = True) -> None:
    """Has Tilewright compile the Triton kernels that are launched from now on.

    With `check`, an access outside a tensor's storage, an address that would have overflowed in
    Triton and, on the simulator, a race are errors. With `fallback`, Triton compiles a kernel that
    Tilewright cannot, with a warning; without it, such a kernel is a `CompileError`.
    """
    global _settings
    import triton

    if tuple(map(int, triton.__version__.split(".")[:2])) < _OLDEST_TRITON:
        raise ImportError(f"Tilewright needs Triton 3.4 or later, not {triton.__version__}")
    from . import _backend

    settings = Settings(bool(check), bool(fallback))
    with _lock:
        if settings == _settings:
            return
        _stop()
        _undo.enter_context(_backend.installed(settings))
        _undo.enter_context(_variable(VARIABLE, str(settings)))
        _undo.enter_context(_tagged(settings))
        _settings = settings
        _forget_kernels()


def disable() -> None:
    """Gives the kernels that are launched from now on back to Triton."""
    with _lock:
        was_enabled = _settings is not None
        _stop()
        if was_enabled:
            _forget_kernels()


def _stop() -> None:
    global _settings, _awaited
    _settings = _awaited = None
    _undo.close()


def read_variable() -> None:
    """Notes what `TILEWRIGHT_TRITON` asks for. Triton calls this while it is being imported."""
    global _awaited
    words = os.environ[VARIABLE].replace(" ", "").split(",")
    if unknown := [word for word in words if word not in _WORDS]:
        raise ValueError(f"{VARIABLE} takes 0, or any of {', '.join(_WORDS)}; not {unknown[0]!r}")
    _awaited = Settings("check" in words, "strict" not in words)
    _undo.enter_context(_tagged(_awaited))
    if "report" in words:
        atexit.register(lambda: print(report(), file=sys.stderr))


def obey_variable() -> bool:
    """Does that, now that Triton is in use. Tells whether the back end is on."""
    with _lock:
        if _awaited:
            enable(_awaited.check, _awaited.fallback)
        return _settings is not None


@contextlib.contextmanager
def _variable(name: str, value: str) -> Iterator[None]:
    before, os.environ[name] = os.environ.get(name), value
    try:
        yield
    finally:
        os.environ.pop(name, None)
        if before is not None and name != VARIABLE:
            os.environ[name] = before


@contextlib.contextmanager
def _tagged(settings: Settings) -> Iterator[None]:
    """`torch.compile` keeps whole graphs on disk, with their kernels' binaries."""
    loaded = sys.modules.get("torch.compiler.config")
    before = getattr(loaded, "cache_key_tag", os.environ.get(_TORCH_TAG, ""))

    def set_tag(tag: str) -> None:
        if config := sys.modules.get("torch.compiler.config"):
            config.cache_key_tag = tag  # type: ignore[attr-defined]

    tag = before.removesuffix(settings.tag) + settings.tag
    with _variable(_TORCH_TAG, tag):
        set_tag(tag)
        try:
            yield
        finally:
            set_tag(before)


def _forget_kernels() -> None:
    """Triton has no list of its functions, each of which keeps what it has compiled."""
    function = sys.modules["triton.runtime.jit"].JITFunction
    for thing in gc.get_objects():
        if issubclass(type(thing), function):
            for compiled, *_ in getattr(thing, "device_caches", {}).values():
                compiled.clear()
    if helpers := sys.modules.get("torch.utils._triton"):
        helpers.triton_hash_with_backend.cache_clear()
    # They start again when they are needed, and then read the variable.
    if workers := sys.modules.get("torch._inductor.async_compile"):
        workers.shutdown_compile_workers()
