"""Tilewright: GPU kernels over tiles, right at any size."""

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

__all__ = [
    "CompileError",
    "Const",
    "LaunchError",
    "SimulationError",
    "bfloat16",
    "bool_",
    "float8_e4m3fn",
    "float8_e5m2",
    "float16",
    "float32",
    "float64",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]
