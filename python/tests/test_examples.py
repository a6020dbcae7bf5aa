"""Each kernel in examples/ agrees with NumPy on shapes that no tile divides."""

import demo
import numpy as np
import pytest

import tilewright as tw

# The first size of each has rows that are multiples of 16 bytes, which allows vectors and bulk
# copies. The second does not.
SIZES = [
    (demo.saxpy, (2_500,), (1_027,)),
    (demo.transpose, (68, 132), (131, 67)),
    (demo.softmax, (3, 3_000), (2, 37)),
    (demo.row_cumsum, (3, 3_000), (2, 4_095)),
    (demo.matmul, (130, 264, 328), (37, 259, 71)),
]
CASES = [
    pytest.param(example, suffix, size, id=f"{example.__name__}.{suffix}-{kind}")
    for example, aligned, odd in SIZES
    for suffix, kind, size in [
        ("mlir", "aligned", aligned),
        ("mlir", "odd", odd),
        ("py", "aligned", aligned),
    ]
]


@pytest.mark.parametrize(("example", "suffix", "size"), CASES)
def test_matches_numpy(run, example, suffix, size):
    arguments, expected = example(*size)
    run(demo.load(example.__name__, suffix), *arguments)
    assert demo.error(arguments[-1], expected) <= demo.tolerance(arguments[-1].dtype)


@pytest.mark.targets("sm_90a")
@pytest.mark.parametrize("suffix", ["mlir", "py"])
def test_a_row_that_does_not_fit_is_refused(run, suffix):
    (x, y), _ = demo.row_cumsum(1, 4_097)
    with pytest.raises(tw.LaunchError, match="a row fits in one tile"):
        run(demo.load("row_cumsum", suffix), x, y)
    assert np.isnan(y).all()
