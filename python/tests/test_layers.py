"""Includes run one way between the folders of the C++ source."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Each may include itself and those before it.
LAYERS = """
    Runtime Support Layout Dialect/Tile/IR Dialect/Simt/IR Dialect/Ptx/IR Target Analysis Planning
    Dialect/Simt/Transforms Conversion Dialect/Tile/Transforms Triton Simulator Compiler CAPI
""".split()  # noqa: SIM905


def find_layer(path):
    [number] = [n for n, layer in enumerate(LAYERS) if path.startswith(f"{layer}/")]
    return number


def test_includes_run_one_way():
    edges = [
        (str(file.relative_to(top)), included)
        for top in (ROOT / "lib", ROOT / "include/tile")
        for file in top.rglob("*")
        if file.suffix in (".h", ".cpp")
        for included in re.findall(r'#include "tile/(.*)"', file.read_text())
    ]
    assert len(edges) > 100
    assert [edge for edge in edges if find_layer(edge[0]) < find_layer(edge[1])] == []
