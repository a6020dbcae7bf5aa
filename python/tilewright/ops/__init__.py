"""Ready-made operations, written in the kernel language.

Each takes NumPy, PyTorch or CuPy arrays of any size and strides, and returns arrays of the same
kind. With PyTorch, each has a gradient. Their source is meant to be read and copied.
"""

from . import _scaled_matmul
from ._attention import attention
from ._cross_entropy import cross_entropy
from ._grouped_matmul import grouped_matmul
from ._int4_matmul import int4_matmul
from ._layer_norm import layer_norm
from ._matmul import matmul
from ._operation import operation as _operation_of
from ._rms_norm import rms_norm
from ._scans import cumsum, linear_recurrence
from ._softmax import softmax
from ._tiled_matmul import tiled_matmul

# The name in its module is replaced too, since `pickle` looks a function up there.
scaled_matmul = _scaled_matmul.scaled_matmul = _operation_of(_scaled_matmul.scaled_matmul)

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
