"""The examples become good binaries for every chip."""

import re

import demo
import pytest

pytestmark = pytest.mark.targets("sm_80", "sm_90a", "gfx942", "gfx950", "gfx1201", "gfx1250")

SIZES = {
    demo.saxpy: (4_096,),
    demo.transpose: (128, 128),
    demo.softmax: (4, 4_096),
    demo.row_cumsum: (4, 4_096),
    demo.matmul: (256, 256, 256),
}
WIDE_LOAD = r"ld\.global\S*\.v(4\.b32|2\.b64)|cp\.async\.(cg|bulk)|global_load_(dwordx4|b128)"
MATRIX_UNIT = {"sm_80": "mma.sync", "sm_90a": "wgmma", "gfx942": "v_mfma", "gfx950": "v_mfma"}


@pytest.mark.parametrize("example", SIZES, ids=lambda example: example.__name__)
def test_loads_are_wide_and_nothing_spills(target, example):
    arguments, _ = example(*SIZES[example])
    kernel = demo.load(example.__name__, "mlir").options(target=target)

    # Printing the explanation builds the binary, and adds the assembler's notes.
    explanation = str(kernel.explain(*arguments))
    assert re.search(r"registers +\d+ per thread$", explanation, re.MULTILINE), explanation
    assert "ptxas" not in explanation

    assembly = kernel.compile(*arguments).text("asm")
    assert re.search(WIDE_LOAD, assembly)
    if example is demo.matmul:
        assert MATRIX_UNIT.get(target, "v_wmma") in assembly
