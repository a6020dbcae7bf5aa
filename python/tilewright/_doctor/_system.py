"""What this machine has: GPUs, drivers and tools."""

import importlib.metadata
import os
import platform
from collections.abc import Generator, Iterator
from typing import NamedTuple

from .. import _cache, _native
from .._arrays import CUDA, ROCM, Home, describe_home
from .._devices import list_package_directories, open_device
from .._errors import CompileError, LaunchError
from .._trust import advise, needs_verdict, record_verdict

# The first driver that loads the cubins of each major release of CUDA.
_FIRST_DRIVERS = {12: 525, 13: 580}


class Finding(NamedTuple):
    label: str
    """A "problem" keeps kernels from running, and a "note" only limits them. Both give a remedy."""
    text: str


class Choice(NamedTuple):
    home: Home
    target: str


def examine(home: Home | None, target: str | None) -> Iterator[Finding | Choice]:
    """The findings, and then what to check, unless there is nothing."""
    yield from _examine_host()
    home = yield from _examine_gpus(home)
    if not home:
        return
    try:
        device = open_device(home)
    except LaunchError as error:
        yield Finding("problem", str(error))
        return

    target = target or device.target
    yield Finding(
        "target", f"{target}, on {describe_home(home) if device.gpu else 'the simulator'}"
    )
    if device.gpu and target not in device.gpu.targets:
        choices = ", ".join(device.gpu.targets)
        yield Finding("problem", f"this GPU cannot run code for {target}; give one of {choices}")
    elif device.gpu:
        if target == device.target and (advice := advise(device)):
            yield Finding("note", advice)
        yield from _examine_limits(device.gpu)
        yield from _examine_tools(_native.CHIPS[target], device.gpu, device.takes_binary(target))
    yield Choice(home, target)


def conclude(choice: Choice, has_passed: bool) -> Iterator[Finding]:
    """Records the outcome of all the checks, where that decides the GPU's default target."""
    device = open_device(choice.home)
    if not needs_verdict(device, choice.target):
        return
    if record_verdict(device, choice.target, has_passed):
        verb = "is" if has_passed else "is not"
        yield Finding(
            "note",
            f"{choice.target} {verb} the default for {device.name} with this "
            "driver from now on; Triton kernels keep the plain target",
        )
    elif not has_passed and device.target == choice.target:
        yield Finding("note", f"{choice.target} stays the default until you delete the cache")
    elif has_passed:
        yield Finding(
            "note",
            "the cache is off or cannot be written, so the default target stays; "
            f"pass target={choice.target!r}, or set TILEWRIGHT_CACHE_DIR",
        )


def _examine_host() -> Iterator[Finding]:
    try:
        version = importlib.metadata.version("tilewright")
    except importlib.metadata.PackageNotFoundError:
        version = "from a checkout"
    yield Finding("Tilewright", f"{version}, on Python {platform.python_version()}")
    yield Finding("system", platform.platform())
    if settings := [f"{k}={v}" for k, v in os.environ.items() if k.startswith("TILEWRIGHT_")]:
        yield Finding("settings", "\n".join(sorted(settings)))

    token = os.urandom(8)
    _cache.store("tile-doctor", token)
    if _cache.load("tile-doctor") != token:
        yield Finding(
            "note",
            "the cache keeps nothing, so every process compiles again; name a writable folder in "
            "TILEWRIGHT_CACHE_DIR, and leave TILEWRIGHT_CACHE_MB unset",
        )


def _examine_gpus(wanted: Home | None) -> Generator[Finding, None, Home | None]:
    """Gives the wanted home, or else the first GPU that is supported."""
    supported: list[Home] = []
    absent, refused = [], []
    for kind, count in (CUDA, _native.Device.count_cuda), (ROCM, _native.Device.count_hip):
        try:
            homes = [(kind, ordinal) for ordinal in range(count())]
        except LaunchError as error:
            absent.append(str(error))
            continue
        for home in homes:
            try:
                yield Finding(describe_home(home), _describe_gpu(open_device(home)))
                supported.append(home)
            except LaunchError as error:
                refused.append((home, str(error)))

    # A GPU that is not to be used, or the lack of the other vendor's, keeps nothing from running.
    if wanted or supported:
        for home, text in refused:
            if home != wanted:
                yield Finding("note", text)
        return wanted or supported[0]
    yield Finding("problem", "\n".join(["there is no GPU to run on:", *(t for _, t in refused)]))
    for text in absent:
        yield Finding("", text)
    yield Finding("", "--device simulator runs the checks without one")
    return None


def _describe_gpu(device: _native.Device) -> str:
    gpu = device.gpu
    assert gpu
    driver = "a driver for CUDA" if device.chip.vendor == "nvidia" else "HIP"
    return (
        f"{device.name} ({gpu.architecture}), with {driver} {_spell(gpu.release)}\n"
        f"{device.multiprocessors} multiprocessors, "
        f"{gpu.shared_bytes:,} bytes of shared memory for a CTA\n"
        f"runs code for {', '.join(gpu.targets)}"
    )


def _examine_limits(gpu: _native.Gpu) -> Iterator[Finding]:
    if not gpu.has_memory_pools:
        yield Finding(
            "note",
            "the driver has no memory pools, so a launch with a workspace above 1 MiB waits for "
            "its kernel; ROCm has them from 6.2, and a virtual NVIDIA GPU with unified memory",
        )
    if not gpu.launches_cooperative:
        yield Finding(
            "note",
            "the driver has no cooperative launches, which num_ctas above 1 needs on this chip; "
            "install a later ROCm",
        )
    elif not gpu.captures_cooperative:
        yield Finding(
            "note",
            "a graph cannot capture kernels with num_ctas above 1; install ROCm 6.4 or later",
        )


def _examine_tools(chip: _native.Chip, gpu: _native.Gpu, takes_binary: bool) -> Iterator[Finding]:
    program, library = ("ptxas", "libdevice") if chip.vendor == "nvidia" else ("ld.lld", "ocml")
    packages = list_package_directories()
    try:
        if takes_binary:
            path, release = chip.find_program(packages)
            yield Finding(program, path + (f", of CUDA {_spell(release)}" if release else ""))
            if release:
                yield from _examine_ptxas(release, chip, gpu)
        else:
            yield Finding(program, f"not needed: the driver compiles {chip.name}'s PTX")
    except CompileError as error:
        yield Finding("problem", error.message)
    try:
        yield Finding(library, chip.find_math_library(packages))
    except CompileError as error:
        yield Finding("problem", error.message)


def _examine_ptxas(
    release: tuple[int, int], chip: _native.Chip, gpu: _native.Gpu
) -> Iterator[Finding]:
    if release[0] > gpu.release[0]:
        first = _FIRST_DRIVERS.get(release[0])
        driver = f"driver {first} or later" if first else f"a driver for CUDA {release[0]}"
        yield Finding(
            "note",
            "the driver is too old for this ptxas's cubins, and compiles each kernel's PTX "
            f"instead; install {driver}, or name a ptxas of CUDA {gpu.release[0]} in "
            "TILEWRIGHT_PTXAS",
        )
    has_fp8 = any(kind == "fp8" for kind, *_ in chip.matrix_instructions)
    if has_fp8 and release[0] > gpu.release[0] and gpu.release < (12, 4):
        yield Finding(
            "note",
            "the driver cannot compile some instructions on 8-bit numbers, so kernels and checks "
            "that use them fail; install driver 550 or later, or name a ptxas of CUDA 12.4 to 12.9",
        )
    elif has_fp8 and release < (12, 4):
        yield Finding(
            "note",
            "this ptxas lacks some instructions on 8-bit numbers, so kernels and checks that use "
            "them fail; run 'pip install nvidia-cuda-nvcc', or install CUDA 12.4 or later",
        )
    elif chip.has_peer_shared and release < (12, 8):
        yield Finding(
            "note",
            "this ptxas lacks the fence that speeds up scans and reductions over several CTAs; "
            "name that of CUDA 12.8 or later in TILEWRIGHT_PTXAS",
        )


def _spell(release: tuple[int, int]) -> str:
    return f"{release[0]}.{release[1]}"
