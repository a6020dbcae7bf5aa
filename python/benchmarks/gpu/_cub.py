"""CUB's `DeviceScan`, built with nvcc and called directly."""

import ctypes
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import torch

SOURCE = """
#include <cub/device/device_scan.cuh>

extern "C" int inclusive_sum(void *scratch, size_t *bytes, const float *x, float *y, int count,
                             cudaStream_t stream) {
  return cub::DeviceScan::InclusiveSum(scratch, *bytes, x, y, count, stream);
}
"""


def _build():
    nvcc = shutil.which("nvcc") or Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin/nvcc")
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(folder, "scan.cu"), Path(folder, "scan.so")
        source.write_text(SOURCE)
        flags = "-O3", "-arch=native", "-shared", "-Xcompiler=-fPIC"
        subprocess.run([nvcc, *flags, source, "-o", library], check=True)
        function = ctypes.CDLL(str(library)).inclusive_sum
    function.argtypes = [*[ctypes.c_void_p] * 4, ctypes.c_int, ctypes.c_void_p]
    return function


def inclusive_sum(x, y):
    """A contender that sums the float32 vector `x` into `y`. Its scratch is allocated once."""
    function, size = _build(), ctypes.c_size_t()

    def call(scratch):
        stream = torch.cuda.current_stream().cuda_stream
        if error := function(
            scratch, ctypes.byref(size), x.data_ptr(), y.data_ptr(), len(x), stream
        ):
            raise RuntimeError(f"DeviceScan failed with CUDA error {error}")
        return y

    call(None)
    scratch = torch.empty(size.value, dtype=torch.uint8, device=x.device)
    return lambda: call(scratch.data_ptr())
