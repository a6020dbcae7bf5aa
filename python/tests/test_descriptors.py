"""The descriptors of `tcgen05.mma` in our PTX, against those that CUTLASS 4.7 makes.

The table is what `make_instr_desc`, `make_instr_desc_block_scaled` and `make_umma_desc` give on the
host, for operands that start at address 0.
"""

import operator
import re

import numpy as np
import pytest
from test_products import matmul, matrix
from test_scaled_products import FORMATS, make_operand, scaled

INSTRUCTIONS = {
    "mov": lambda x: x,
    "cvt": lambda x: x,
    "add": operator.add,
    "and": operator.and_,
    "or": operator.or_,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "bfe": lambda x, first, count: x >> first & (1 << count) - 1,
}


def find_products(kernel, *arguments, **options):
    """Each product's descriptors of A, B and the instruction, if shared memory starts at 0."""
    text = kernel.options(target="sm_100a", num_stages=1, **options).compile(*arguments).text("asm")
    known = {re.search(r"\.extern \.shared .* (\S+)\[\]", text)[1]: 0}
    for name, operands in re.findall(r"^\t(\w[\w.:]+)\s+(.*);", text, re.MULTILINE):
        result, *inputs = operands.split(", ")
        values = [int(x) if x.lstrip("-").isdecimal() else known.get(x) for x in inputs]
        if name.startswith("tcgen05.mma"):
            yield [value % 2**64 for value in values[:3]]
        elif (function := INSTRUCTIONS.get(name.partition(".")[0])) and None not in values:
            known[result] = function(*values)


def find_descriptors(dtype, orders, m, n, k, ctas):
    """The instruction's, and each operand's for every step along k."""
    a, b = matrix(m, k, dtype, orders[0]), matrix(k, n, dtype, orders[1])
    products = find_products(matmul, a, b, np.zeros((m, n), "float32"), m, n, k, num_ctas=ctas)
    *operands, instructions = zip(*products, strict=True)
    return {*instructions}, *([step - steps[0] % 2**14 for step in steps] for steps in operands)


def drop_unused(steps, is_transposed, extent, element_bytes):
    """A stride that is never taken is 0 in CUTLASS's: that to a next panel, where there is none."""
    row_bytes = [16, 128, 64, 32][steps[0] >> 62]
    if is_transposed and extent * element_bytes == row_bytes:
        return [step & ~(0x3FFF << (32 if row_bytes == 16 else 16)) for step in steps]
    return steps


def compare(case, instruction, left, right):
    dtype, orders, m, n, _, ctas = case
    instructions, a, b = find_descriptors(*case)
    size = np.dtype(dtype).itemsize
    assert instructions == {instruction}
    assert drop_unused(a, orders[0] == "F", m // ctas, size) == left
    assert drop_unused(b, orders[1] == "C", n // ctas, size) == right


def steps(first, *offsets):
    return [first + offset for offset in (0, *offsets)]


CUTLASS = {
    ("float16", "CC", 128, 256, 64, 1): (
        0x8410010,
        steps(0x4000404000010000, 2, 4, 6),
        steps(0x4000404002000000, 128, 256, 384),
    ),
    ("bfloat16", "FF", 64, 16, 16, 1): (
        0x4048490,
        steps(0x4000404000000000),
        steps(0xC000401000010000),
    ),
    ("bfloat16", "FC", 256, 128, 128, 2): (
        0x10218490,
        steps(0x4000404004000000, 128, 256, 384, 512, 640, 768, 896),
        steps(0x4000404000000000, 128, 256, 384, 512, 640, 768, 896),
    ),
    ("float8_e4m3fn", "CC", 64, 16, 32, 1): (
        0x4050010,
        steps(0xC000401000010000),
        steps(0x400000080000),
    ),
    ("float8_e5m2", "FF", 128, 32, 64, 1): (
        0x8088490,
        steps(0x4000404000000000, 256),
        steps(0x8000402000010000, 2),
    ),
    ("int8", "CF", 64, 64, 128, 1): (
        0x41004A0,
        steps(0x4000404000010000, 2, 4, 6),
        steps(0x4000404000010000, 2, 4, 6),
    ),
    ("uint8", "FC", 128, 32, 64, 1): (
        0x8098020,
        steps(0x4000404000000000, 256),
        steps(0xC000401000000000, 64),
    ),
}
# For each byte of a word of scales.
CUTLASS_SCALED = {
    ("mxfp8", 128, 16): (0x8840400, 0x28840410, 0x48840420, 0x68840430),
    ("mxfp4", 128, 16): (0x8840480, 0x28840490, 0x488404A0, 0x688404B0),
    ("nvfp4", 128, 16): (0x8040480, 0x28040490, 0x480404A0, 0x680404B0),
    ("mxfp8", 128, 256): (0x8C00400, 0x28C00410, 0x48C00420, 0x68C00430),
    ("mxfp4", 128, 256): (0x8C00480, 0x28C00490, 0x48C004A0, 0x68C004B0),
    ("nvfp4", 128, 256): (0x8400480, 0x28400490, 0x484004A0, 0x684004B0),
    ("mxfp8", 256, 128): (0x10A00400, 0x30A00410, 0x50A00420, 0x70A00430),
    ("mxfp4", 256, 128): (0x10A00480, 0x30A00490, 0x50A004A0, 0x70A004B0),
    ("nvfp4", 256, 128): (0x10200480, 0x30200490, 0x502004A0, 0x702004B0),
}


@pytest.mark.parametrize("case", CUTLASS, ids=str)
def test_plain_products(case):
    compare(case, *CUTLASS[case])


@pytest.mark.parametrize("name, m, n", CUTLASS_SCALED)
def test_products_with_block_scales(name, m, n):
    left, right, kind, run = FORMATS[name]
    a, sa, _ = make_operand(m, 128, left, kind, run, 0)
    b, sb, _ = make_operand(n, 128, right, kind, run, 0)
    arguments = a, sa, b, sb, np.zeros((m, n), "float32"), 1, (m, n, 128), run
    found = [product[2] for product in find_products(scaled, *arguments, num_ctas=m // 128)]
    bytes_ = {"mxfp8": (0, 1, 2, 3), "mxfp4": (0, 2), "nvfp4": (0, 0)}[name]
    assert found == [CUTLASS_SCALED[name, m, n][byte] for byte in bytes_]
