"""Ready-made operations, written in the kernel language.

Each takes NumPy, PyTorch or CuPy arrays of any size and strides, and returns arrays of the same
kind and dtype. Their source is meant to be read and copied.
"""

from ._attention import attention
from ._matmul import matmul
from ._rms_norm import rms_norm
from ._scaled_matmul import scaled_matmul
from ._scans import cumsum, linear_recurrence
from ._softmax import softmax
from ._tiled_matmul import tiled_matmul

__all__ = [
    "attention",
    "cumsum",
    "linear_recurrence",
    "matmul",
    "rms_norm",
    "scaled_matmul",
    "softmax",
    "tiled_matmul",
]
