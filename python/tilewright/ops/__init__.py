"""Ready-made operations, written in the kernel language.

Each takes NumPy, PyTorch or CuPy arrays of any size and strides, and returns arrays of the same
kind. With PyTorch, each has a gradient. Their source is meant to be read and copied.
"""

from ._attention import attention
from ._cross_entropy import cross_entropy
from ._grouped_matmul import grouped_matmul
from ._int4_matmul import int4_matmul
from ._layer_norm import layer_norm
from ._matmul import matmul
from ._rms_norm import rms_norm
from ._scaled_matmul import scaled_matmul
from ._scans import cumsum, linear_recurrence
from ._softmax import softmax
from ._tiled_matmul import tiled_matmul

__all__ = [
    "attention",
    "cross_entropy",
    "cumsum",
    "grouped_matmul",
    "int4_matmul",
    "layer_norm",
    "linear_recurrence",
    "matmul",
    "rms_norm",
    "scaled_matmul",
    "softmax",
    "tiled_matmul",
]
