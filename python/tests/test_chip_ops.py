"""One case of each operation on each chip but Hopper. `--target` runs their own tests there."""

import pytest
import test_attention as attention
import test_matrix_ops as matrix
import test_ops as plain
import test_training_ops as training

from tilewright import ops
from tilewright._native import TARGETS

pytestmark = [
    pytest.mark.simulator,
    pytest.mark.targets(*(target for target in TARGETS if target != "sm_90a")),
    pytest.mark.usefixtures("ops_on_target"),
]

CASES = {
    "attention": (matrix.test_attention, matrix.on_host, (2, 1), 70, 131, 40, "bfloat16", True),
    "cross_entropy": (training.test_cross_entropy, matrix.on_host, (3, 130), "float16", "mean"),
    "cumsum": (plain.test_cumsum, (2, 40_000), 1, "float32"),
    "grouped_matmul": (matrix.test_grouped_matmul, matrix.on_host, 70, (3, 3, 68), "bfloat16"),
    "int4_matmul": (matrix.test_int4_matmul, matrix.on_host, (3, 101), 32, True, "float16"),
    "layer_norm": (training.test_layer_norm, matrix.on_host, (3, 2, 50), "float16", 2),
    "linear_recurrence": (plain.test_linear_recurrence, (2, 300, 40), 1, "float16"),
    "matmul": (plain.test_matmul, (70, 33), (33, 65), "float16"),
    "rms_norm": (plain.test_rms_norm, (3, 2, 50), "float16"),
    "scaled_matmul": (matrix.test_scaled_matmul, matrix.on_host, 5, 130, 200, True),
    "softmax": (plain.test_softmax, (2, 20_000), "float16"),
    "tiled_matmul": (plain.test_tiled_matmul,),
}


@pytest.mark.parametrize("name", ops.__all__)
def test_operation(name):
    check, *arguments = CASES[name]
    check(*arguments)


@pytest.mark.targets("sm_80", "gfx942", any=True)
def test_decoding_and_the_backward_passes():
    attention.test_a_few_queries(matrix.on_host, (6, 2), 3, 600, 2, attention.MASK)
    training.test_the_gradient_of_a_norm(matrix.on_host, (30, 300), "float16", True)
