"""Puts Tilewright behind the first stage of Triton's own back ends.

They keep their targets, options and drivers, since `torch.compile` names those itself, and so a
kernel that Tilewright refuses just goes on through the stages that follow.
"""

import contextlib
import contextvars
import copy
import functools
import re
import tempfile
from collections.abc import Callable, Iterator
from typing import Any, Final

import triton
from triton._C.libtriton import ir
from triton.backends import Backend, backends
from triton.compiler.compiler import ASTSource, CompiledKernel
from triton.runtime.driver import driver
from triton.runtime.errors import OutOfResources

from tilewright_triton.compiler import Compiler
from tilewright_triton.driver import Driver

from .._errors import CompileError, NativeNote
from ._import import Import
from ._launcher import Run, make_run
from ._report import record_fallback, record_ours
from ._simulator import VENDORS, has_gpu
from ._switch import Settings

# Inductor would launch a file that ends in `.cubin` by itself.
_EXTENSION: Final = "tilewright"
_SKIPPED: Final = "// Tilewright compiled this kernel from its first IR, and has no such stage.\n"
_OVERFLOW_ASSERTION: Final = re.compile(
    r'tt\.assert %\S+ "int\d+ overflow detected for operation.*'
)

_stands_down = contextvars.ContextVar("stands_down", default=False)

Stage = Callable[[Any, dict[str, Any]], Any]


@contextlib.contextmanager
def installed(settings: Settings) -> Iterator[None]:
    with contextlib.ExitStack() as stack:

        def replace(owner: type, name: str, method: Callable[..., Any]) -> None:
            stock = vars(owner)[name]

            @functools.wraps(stock)
            def either(*args: Any, **keywords: Any) -> Any:
                if _stands_down.get():
                    return stock(*args, **keywords)
                return method(settings, stock, *args, **keywords)

            setattr(owner, name, either)
            stack.callback(setattr, owner, name, stock)

        for vendor in VENDORS:
            replace(vendor.compiler, "__init__", _initialize)
            replace(vendor.compiler, "hash", _hash)
            replace(vendor.compiler, "add_stages", _add_stages)
        replace(ASTSource, "make_ir", _make_ir)
        replace(CompiledKernel, "_init_handles", _load)
        # A source tree has no entry point.
        backends.setdefault("tilewright", Backend(Compiler, Driver))
        yield
        if not has_gpu():
            driver.__init__()


def _initialize(settings: Settings, stock: Callable[..., None], backend: Any, target: Any) -> None:
    stock(backend, target)
    backend.binary_ext = _EXTENSION


def _hash(settings: Settings, stock: Callable[[Any], str], backend: Any) -> str:
    return f"{stock(backend)}-{settings.tag}-{has_gpu()}"


def _make_ir(settings: Settings, stock: Callable[..., Any], *args: Any) -> Any:
    """Only Triton's tests for overflow tell signed arithmetic from that which is meant to wrap."""

    def sanitize(options: Any) -> Any:
        options = copy.copy(options)
        vars(options)["sanitize_overflow"] = True
        return options

    return stock(*(sanitize(arg) if hasattr(arg, "sanitize_overflow") else arg for arg in args))


class _Taken:
    """What passes through the stages in place of Triton's IR. Its text goes into their files."""

    def __init__(self, text: str, payload: bytes) -> None:
        self.text, self.payload = text, payload

    def __str__(self) -> str:
        return self.text


class _TooLarge(CompileError, OutOfResources):  # type: ignore[misc]
    """Autotuners pass over a config that raises this."""

    def __init__(self, *args: Any) -> None:
        self.__dict__.update(vars(CompileError(*args)))


def _add_stages(
    settings: Settings,
    stock: Callable[..., None],
    backend: Any,
    stages: dict[str, Stage],
    *rest: Any,
) -> None:
    theirs: dict[str, Stage] = {}
    stock(backend, theirs, *rest)
    *_, last = theirs

    def run(name: str, module: Any, metadata: dict[str, Any]) -> Any:
        if isinstance(module, _Taken):
            return module.payload if name == last else _Taken(_SKIPPED, module.payload)
        if "refusal" not in metadata and name != "ttir":
            error = CompileError("Tilewright takes Triton's language, not Gluon or a file of IR")
            metadata["refusal"] = _excuse(error, settings)
        elif "refusal" not in metadata:
            text = str(module)
            try:
                return _Taken(text, _take(module, metadata, settings))
            except CompileError as error:
                metadata["refusal"] = _excuse(error, settings)
            if not metadata["sanitize_overflow"]:
                text = _OVERFLOW_ASSERTION.sub("", text)
            module = _parse(text, module.context)
        return theirs[name](module, metadata)

    for name in theirs:
        stages[_EXTENSION if name == last else name] = functools.partial(run, name)


def _take(module: Any, metadata: dict[str, Any], settings: Settings) -> bytes:
    name = module.get_entry_func_name()
    imported = Import.of(module, metadata, settings.check)
    registers, spilled, shared = imported.precompile()
    # Launchers divide by `shared` to count the programs that fit a multiprocessor.
    metadata.update(name=name, shared=max(shared, 1), registers=registers, spilled=spilled)
    metadata.setdefault("cluster_dims", (1, 1, 1))
    return imported.to_bytes()


def _parse(text: str, context: Any) -> Any:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".ttir") as file:
        file.write(text)
        file.flush()
        module = ir.parse_mlir_module(file.name, context)
    module.context = context
    return module


def _excuse(error: CompileError, settings: Settings) -> NativeNote:
    """The reason for which Triton takes a kernel over. If it may not, this raises the error."""
    if settings.fallback and has_gpu():
        return error.message, [(f.file, f.line, f.column) for f in reversed(error.frames)]
    if "shared memory" in error.message:
        raise _TooLarge(*error.__reduce__()[1]) from None
    raise error


def _load(settings: Settings, stock: Callable[[Any], None], kernel: Any) -> None:
    if kernel.module is not None:
        return
    metadata = kernel.metadata
    if not hasattr(metadata, "spilled"):
        if hasattr(metadata, "refusal"):
            record_fallback(kernel.name, metadata.refusal)
        return stock(kernel)

    @functools.cache
    def compile_stock() -> Any:
        # JSON has made lists of their tuples.
        options = {k: tuple(v) if type(v) is list else v for k, v in metadata._asdict().items()}
        token = _stands_down.set(True)
        try:
            theirs = triton.compile(kernel.src, metadata.target, options)
            theirs._init_handles()
        finally:
            _stands_down.reset(token)
        return theirs

    def fall_back(error: CompileError) -> Run:
        """Arguments of an unusual kind need another variant, which may be refused in its turn."""
        record_fallback(kernel.name, _excuse(error, settings))
        theirs = compile_stock()
        return lambda x, y, z, stream, _function, _packed, *rest: theirs.run(
            x, y, z, stream, theirs.function, theirs.packed_metadata, *rest
        )

    imported = Import.from_bytes(kernel.kernel)
    record_ours(kernel.name, imported.regular.notes)
    # Triton 3.4 and 3.5 keep it under the first name.
    vars(kernel)["run"] = kernel._run = make_run(imported, kernel, fall_back)
    kernel.module = kernel.function = 0
    # Every launch calls this again, and no call is quicker.
    kernel._init_handles = tuple
    kernel.n_regs, kernel.n_spills = max(metadata.registers, 1), metadata.spilled // 4
    kernel.n_max_threads = 1024
