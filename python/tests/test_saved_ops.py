"""Each operation is one kernel, which can be saved and then launched through the C API."""

import numpy as np
import pytest
from test_attention import reference
from test_binaries import OPERATIONS
from test_matrix_ops import close, half, index, normal
from test_saving import launch_saved

import tilewright as tw
from tilewright import ops

pytestmark = pytest.mark.simulator


@pytest.mark.parametrize("name", ops.__all__)
def test_an_operation_is_one_call(name):
    for arguments in OPERATIONS[name]:
        assert len(tw._native.record_calls(getattr(ops, name), tuple(arguments), {})) == 1


@pytest.mark.parametrize("shape", [(513, 1032, 4096), (1100, 1024, 8192), (1, 1024, 8192)])
def test_so_is_a_product_with_ragged_tiles_or_splits(shape):
    m, n, k = shape
    assert ops.matmul.explain(half(m, k), half(k, n)).programs > 0


def test_a_product_into_its_operand_is_one_call_and_compiling_it_writes_nothing():
    a = np.ones((8, 8), "float16")
    assert len(ops.matmul.explain(a, a, out=a).grids) == 2
    assert "tile.dot" in ops.matmul.compile(a, a, out=a).text("tile")
    assert (a == 1).all()


@pytest.fixture
def launch(tmp_path):
    def launch(compiled, *arguments):
        compiled.save(tmp_path / "saved.twk", targets="sm_80", simulator=True)
        launch_saved(tmp_path / "saved.twk", "sm_80", *arguments)

    return launch


def test_a_saved_loss_takes_other_sizes(launch):
    logits, labels, loss = normal((5, 40), "float16"), index(1, 39, -1, 0, 7), np.empty((), "f4")
    launch(ops.cross_entropy.compile(half(1, 16), index(0)), logits, labels, loss, -1)
    losses = np.log(np.exp(logits.astype("f8")).sum(1)) - logits[range(5), labels]
    close(loss, losses[labels != -1].mean(), 1e-5)


def test_saved_attention_takes_other_lengths(launch):
    q, (k, v) = normal((1, 2, 3, 16), "float16"), normal((2, 1, 1, 90, 16), "float16", 1)
    x, out = half(1, 1, 1, 16), np.empty_like(q)
    launch(ops.attention.compile(x, x, x, seqlens_k=index(1)), q, k, v, out, 0.3, index(70))
    close(out[0], reference(q[0], k[0, :, :70], v[0, :, :70], q[0], scale=0.3)[0])


def test_a_saved_scan_refuses_an_axis_that_it_was_not_made_for(launch):
    x = normal((2, 9), "float32")
    with pytest.raises(AssertionError, match="the scanned axis fits in one tile"):
        launch(ops.cumsum.compile(x[:, :8]), x, x.copy())
