"""How long the simulator takes for heavy programs, and for many light ones."""

import demo
import numpy as np
from harness import Comparison, benchmark, into

import tilewright as tw

TARGETS = [("sm_90a",), ("gfx942",)]

NUMBER = """
tile.kernel @number(%x: !tile.array<?xi64>) attributes {num_warps = 1} {
  %n = tile.dim %x, 0 : !tile.array<?xi64>
  tile.grid (%i) in (%n) {
    tile.store %i, %x[%i] : i64, !tile.array<?xi64>
  }
}
"""


@benchmark(*TARGETS)
def matmul_256(target):
    arguments, expected = demo.matmul(256, 256, 256)
    kernel = demo.load("matmul", "mlir").options(target=target)
    return Comparison(
        {"ours": into(arguments[-1], kernel, *arguments)}, expected, tolerance=1e-2, host_calls=1
    )


@benchmark(*TARGETS)
def programs_100000(target):
    x = np.empty(100_000, np.int64)
    kernel = tw.from_mlir(NUMBER).options(target=target)
    return Comparison({"ours": into(x, kernel, x)}, np.arange(len(x)), host_calls=1)
