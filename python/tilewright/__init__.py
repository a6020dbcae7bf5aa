"""Tilewright: GPU kernels over tiles, right at any size."""

from ._autotune import autotune
from ._compiled import Compiled, Explanation
from ._devices import synchronize
from ._dtypes import (
    Const,
    bfloat16,
    bool_,
    float8_e4m3fn,
    float8_e5m2,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from ._errors import CompileError, LaunchError, SimulationError
from ._kernel import Kernel, from_mlir, kernel

__all__ = [
    "CompileError",
    "Compiled",
    "Const",
    "Explanation",
    "Kernel",
    "LaunchError",
    "SimulationError",
    "autotune",
    "bfloat16",
    "bool_",
    "float8_e4m3fn",
    "float8_e5m2",
    "float16",
    "float32",
    "float64",
    "from_mlir",
    "int8",
    "int16",
    "int32",
    "int64",
    "kernel",
    "synchronize",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]
