"""The examples and the operations become good binaries for every chip."""

import re

import demo
import numpy as np
import pytest

import tilewright as tw
from tilewright import ops
from tilewright._native import TARGETS, record_calls
from tilewright.ops import _matmul, _planning, _stream_k

pytestmark = pytest.mark.targets(*TARGETS)

SIZES = {
    demo.saxpy: (4_096,),
    demo.transpose: (128, 128),
    demo.softmax: (4, 4_096),
    demo.row_cumsum: (4, 4_096),
    demo.matmul: (256, 256, 256),
}
WIDE_LOAD = (
    r"ld\.global\S*\.v(4\.b32|2\.b64)|cp\.async\.(cg|bulk)"
    r"|buffer_load_(dwordx4|b128)|tensor_load_to_lds"
)
MATRIX_UNIT = {"sm_90a": "wgmma", "sm_100a": "tcgen05.mma", "sm_103a": "tcgen05.mma"}
MATRIX_UNIT |= {"sm_": "mma.sync", "gfx9": "v_mfma", "gfx1": "v_wmma"}
# For this chip, ptxas takes more registers for `mma.sync` than for any other.
SPILLED_BYTES = {
    "_attention for sm_100": 32,
    "_block_scaled for sm_100": 16,
    "_row_scaled for sm_100": 128,
    # Here it stops at 128 registers, though shared memory allows only one CTA.
    "_grouped for sm_86": 8,
    "_grouped for sm_89": 8,
    "_microscaled for sm_120": 8,
}


def check_registers(explanation):
    spilled = re.search(
        r"registers +\d+ per thread(, and (\d+) bytes spilled)?$", explanation, re.M
    )
    name = re.sub(r"^grid \d+ of ", "", explanation.splitlines()[0])
    assert int(spilled[2] or 0) <= SPILLED_BYTES.get(name, 0), explanation
    assert "ptxas" not in explanation


def check_binary(kernel, target, arguments, multiplies):
    # Printing an explanation builds the binary, and adds the assembler's notes.
    grids = kernel.explain(*arguments).grids
    for grid in grids:
        check_registers(str(grid))

    assembly = kernel.compile(*arguments).text("asm")
    assert re.search(WIDE_LOAD, assembly)
    if multiplies:
        assert (
            next(unit for chips, unit in MATRIX_UNIT.items() if target.startswith(chips))
            in assembly
        )
    if target.startswith("gfx"):
        modules = assembly.split(".amdgcn_target")[1:]
        for module, grid in zip(modules, grids, strict=True):
            check_metadata(module, target, grid)
            check_parameters(module, arguments)


def check_metadata(assembly, target, explanation):
    def read(key):
        return int(re.search(rf"\.{key}: +(\d+)", assembly)[1])

    assert read("wavefront_size") == (64 if target.startswith("gfx9") else 32)
    assert read("max_flat_workgroup_size") == explanation.threads
    assert read("group_segment_fixed_size") == explanation.shared_bytes
    assert read("private_segment_fixed_size") == 0


def list_parameters(value):
    """The kinds of an argument's parameters: an array is a pointer, its extents and its strides."""
    if isinstance(value, np.ndarray):
        return ["global_buffer"] + ["by_value"] * 2 * value.ndim
    if isinstance(value, list):
        return [kind for item in value for kind in list_parameters(item)]
    return ["by_value"] if isinstance(value, float) else []


def check_parameters(assembly, arguments):
    """Each parameter follows the last, aligned to its size. Those of the plan may come after."""
    found = re.findall(r"\.offset: +(\d+)\s+\.size: +(\d+)\s+\.value_kind: +(\w+)", assembly)
    expected = list_parameters(list(arguments))
    assert [kind for _, _, kind in found[: len(expected)]] == expected
    end = 0
    for offset, size, kind in found:
        assert kind in ("global_buffer", "by_value") and int(offset) == end + -end % int(size)
        end = int(offset) + int(size)
    assert re.search(rf"\.kernarg_segment_size: +{end}$", assembly, re.MULTILINE)


@pytest.mark.parametrize("example", SIZES, ids=lambda example: example.__name__)
def test_examples(target, example):
    kernel = demo.load(example.__name__, "mlir").options(target=target)
    check_binary(kernel, target, example(*SIZES[example])[0], example is demo.matmul)


def zeros(*shape, dtype=tw.bfloat16):
    return np.zeros(shape, dtype)


def fp8_operands(*scales):
    a = zeros(256, 256, dtype=tw.float8_e4m3fn)
    return [a, a.T, *(zeros(*shape, dtype=tw.float32) for shape in scales)]


def microscaled_operands(rows, dtype, scale=tw.float8_e8m0fnu, run=32):
    b = zeros(256, 512 // (1 + (dtype == tw.uint8)), dtype=dtype)
    scales = zeros(256, 512 // run, dtype=scale)
    return [b, b.T, scales, scales.T] if rows > 16 else [zeros(rows, 512), b.T, None, scales.T]


# Between them, an operation's calls launch each of its kernels.
OPERATIONS = {
    "attention": [[zeros(1, 2, 256, 128)] * 3 + [causal] for causal in (False, True)],
    "cross_entropy": [[zeros(4, 8_192), zeros(4, dtype=tw.int64)]],
    "cumsum": [[zeros(1 << 20, dtype=tw.float32)]],
    "grouped_matmul": [[zeros(256, 256), zeros(2, 256, 256), zeros(2, dtype=tw.int32)]],
    "int4_matmul": [[zeros(16, 256), zeros(256, 128, dtype=tw.uint8), zeros(2, 256)]],
    "layer_norm": [[zeros(4, 4_096), zeros(4_096), zeros(4_096)]],
    "linear_recurrence": [[zeros(4, 4_096, dtype=tw.float32)] * 2],
    "matmul": [[zeros(256, 2_048), zeros(2_048, 256)]],
    "rms_norm": [[zeros(4, n), zeros(n)] for n in (4_096, 1 << 18)],
    "scaled_matmul": [
        fp8_operands([256], [256]),
        fp8_operands([256, 2], [2, 2]),
        microscaled_operands(256, tw.float8_e4m3fn),
        microscaled_operands(256, tw.uint8),
        microscaled_operands(256, tw.uint8, tw.float8_e4m3fn, 16),
        microscaled_operands(16, tw.uint8),
    ],
    "softmax": [[zeros(4, n)] for n in (4_096, 1 << 18)],
    "tiled_matmul": [[[[zeros(256, 256)]]] * 2],
}


def find_launch(name, *arguments):
    """The kernel that an operation would launch, with its arguments."""
    [(kernel, values, _)] = record_calls(getattr(ops, name), arguments, {})
    return kernel, values


@pytest.mark.parametrize("name", ops.__all__)
def test_operations(ops_on_target, target, name):
    for call in OPERATIONS[name]:
        kernel, arguments = find_launch(name, *call)
        multiplies = re.search(r"tile\.dot", kernel.compile(*arguments).text("tile"))
        check_binary(kernel, target, arguments, multiplies)


@pytest.mark.targets("sm_90a", "sm_100a", "sm_103a")
@pytest.mark.parametrize("dtype", _planning.PRECISE_TILINGS)
def test_the_tilings_of_precise_products(target, dtype):
    a, b, c = zeros(3, 512, 512, dtype=dtype)
    for tiling in _planning.PRECISE_TILINGS[dtype]:
        for kernel, rest in (_matmul._matmul, [False]), (_stream_k.multiply_balanced, []):
            check_registers(str(kernel.options(target=target).explain(a, b.T, c, tiling, *rest)))


@pytest.mark.targets("sm_90a", "sm_100a", "sm_103a")
def test_a_product_of_odd_sizes(ops_on_target, target):
    kernel, arguments = find_launch("matmul", zeros(1_001, 1_001), zeros(1_001, 1_001).T)
    assert kernel.__name__ == "multiply_realigned"
    check_binary(kernel, target, arguments, multiplies=True)


@pytest.mark.targets("sm_90a")
@pytest.mark.parametrize("rows", [1, 16])
def test_unpacking_gives_up_no_registers_for_a_third_cta(ops_on_target, target, rows):
    explanation = str(ops.scaled_matmul.explain(*microscaled_operands(rows, tw.uint8)))
    assert "2 CTAs per multiprocessor (16 of 64 warps)" in explanation
