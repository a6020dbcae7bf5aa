"""How the compile time grows with a kernel's length. Ten times as long should cost ten times."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import Comparison, benchmark

TILE_COMPILE = Path(sys.executable).with_name("tile-compile")

KERNEL = """
!a = !tile.array<?x?xf16>
!t = tensor<64x64xf16>
!s = tensor<64x64xf32>
tile.kernel @long(%x: !a, %y: !a, %n: i64) attributes {{num_warps = 4}} {{
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  tile.grid (%i) in (%n) {{
    %w = tile.load %x[span %i, span %c0] : !a -> !t
    %v0 = tile.cast %w : !t to !s
    {body}
    %out = tile.cast %v{last} : !s to !t
    tile.store %out, %y[span %i, span %c0] : !t, !a
  }}
}}
"""

# Each step makes %v{k} from %v{j}.
COLUMN = """
    %k{k} = arith.constant {k} : i64
    %o{k} = arith.muli %k{k}, %n : i64
"""
STEPS = {
    "elementwise": """
    %m{k} = arith.mulf %v{j}, %v{j} : !s
    %v{k} = arith.addf %m{k}, %v0 : !s""",
    "loads": COLUMN
    + """
    %l{k} = tile.load %x[span %i, span %o{k}] : !a -> !t
    %f{k} = tile.cast %l{k} : !t to !s
    %v{k} = arith.addf %v{j}, %f{k} : !s""",
    "loads_and_stores": COLUMN
    + """
    %l{k} = tile.load %x[span %i, span %o{k}] : !a -> !t
    tile.store %l{k}, %y[span %i, span %o{k}] : !t, !a
    %v{k} = arith.negf %v{j} : !s""",
    "reductions": """
    %r{k} = tile.reduce %v{j} axis 0 (%p: f32, %q: f32) {{
      %sum = arith.addf %p, %q : f32
      tile.yield %sum : f32
    }} : !s -> tensor<64xf32>
    %u{k} = tile.reshape %r{k} : tensor<64xf32> -> tensor<1x64xf32>
    %b{k} = tile.broadcast %u{k} : tensor<1x64xf32> -> !s
    %v{k} = arith.subf %v{j}, %b{k} : !s""",
    "scans": """
    %v{k} = tile.scan %v{j} axis 1 (%p: f32, %q: f32) {{
      %sum = arith.addf %p, %q : f32
      tile.yield %sum : f32
    }} : !s""",
    "dots": """
    %h{k} = tile.cast %v{j} : !s to !t
    %v{k} = tile.dot %h{k}, %w, %v0 : !t, !t -> !s""",
    "loops": """
    %v{k} = scf.for %i{k} = %c0 to %n step %c1 iter_args(%a{k} = %v{j}) -> !s : i64 {{
      %l{k} = tile.load %x[span %i, span %i{k}] : !a -> !t
      %d{k} = tile.dot %l{k}, %w, %a{k} : !t, !t -> !s
      scf.yield %d{k} : !s
    }}""",
}
NEST = """
    %v{k} = scf.for %i{k} = %c0 to %n step %c1 iter_args(%a{k} = {start}) -> !s : i64 {{
      {inner}
      %l{k} = tile.load %y[span %i, span %i{k}] : !a -> !t
      tile.store %l{k}, %x[span %i{k}, span %i] : !t, !a
      %f{k} = tile.cast %l{k} : !t to !s
      %s{k} = arith.addf {value}, %f{k} : !s
      scf.yield %s{k} : !s
    }}"""


def write(kind, length):
    if kind != "nested_loops":
        steps = (STEPS[kind].format(j=k - 1, k=k) for k in range(1, length + 1))
        return KERNEL.format(body="".join(steps), last=length)
    body = ""
    for k in range(1, length + 1):
        start = "%v0" if k == length else f"%a{k + 1}"
        body = NEST.format(k=k, inner=body, start=start, value=f"%v{k - 1}" if body else f"%a{k}")
    return KERNEL.format(body=body, last=length)


@benchmark(*((kind, 10) for kind in STEPS), ("nested_loops", 3))
def tenfold(kind, length):
    """Compiles to LLVM IR. The ratio is the time of the long kernel over that of the short one."""
    notes = {}

    def compiler(steps):
        def run():
            with tempfile.TemporaryFile("w+") as source:
                source.write(write(kind, steps))
                source.seek(0)
                command = [TILE_COMPILE, "-", "--emit=llvm"]
                with subprocess.Popen(command, stdin=source, stdout=subprocess.PIPE) as process:
                    code = process.stdout.read()
                    notes[f"MiB at {steps}"] = os.wait4(process.pid, 0)[2].ru_maxrss // 1024
            return code

        return run

    def check(code):
        assert b"define ptx_kernel" in code

    contenders = {"ours": compiler(length), "ten times as long": compiler(10 * length)}
    return Comparison(contenders, check, host_calls=1, host_rounds=1, notes=notes)
