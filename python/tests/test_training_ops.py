"""Layer norm, cross-entropy and the gradients along one axis, against NumPy."""

import numpy as np
import pytest
from test_matrix_ops import call, close, half, index, normal  # noqa: F401

import tilewright as tw
from tilewright import ops
from tilewright.ops import _cross_entropy, _layer_norm, _scans, _softmax

# ruff: noqa: F811 (`call` is a fixture)
pytestmark = pytest.mark.targets("sm_90a", any=True)

TOLERANCES = {"bfloat16": 2e-2, "float16": 3e-3, "float32": 1e-4, "float64": 1e-11}


def standardise(x, eps, centre=True):
    x = x.astype("f8")
    x = x - x.mean(-1, keepdims=True) * centre
    scale = ((x * x).mean(-1, keepdims=True) + eps) ** -0.5
    return x * scale, scale


@pytest.mark.parametrize(
    "shape, dtype, vectors",
    [
        ((7,), "float64", 0),
        ((3, 2, 50), "float16", 2),
        # These take a cluster, and the grid.
        ((2, 20_000), "bfloat16", 1),
        ((2, 140_000), "float32", 2),
    ],
)
def test_layer_norm(call, shape, dtype, vectors):
    x = (normal(shape, dtype) + 30).astype(dtype)
    given = [normal(shape[-1], "float32", seed) for seed in (1, 2)][:vectors]
    weight, bias = *given, *(1, 0)[vectors:]
    expected = standardise(x, 0.25)[0] * weight + bias
    close(call(ops.layer_norm, x, *given, eps=0.25), expected, TOLERANCES[dtype])


@pytest.mark.parametrize(
    "shape, dtype, centre",
    [
        ((301, 300), "float16", True),
        ((5, 3), "float64", False),
        ((3, 9000), "float32", True),
        ((3, 9000), "bfloat16", False),
    ],
)
def test_the_gradient_of_a_norm(call, shape, dtype, centre):
    x, dy = (normal(shape, dtype) + 3).astype(dtype), normal(shape, dtype, 1)
    weight = normal(shape[1], dtype, 2)
    (unit, scale), wide = standardise(x, 0, centre), dy.astype("f8")
    pull = wide * weight.astype("f8")
    along, level = (pull * unit).mean(1, keepdims=True), pull.mean(1, keepdims=True) * centre
    dx, sums = call(_layer_norm.norm_backward, dy, x, weight, 0.0, centre)
    close(dx, (pull - unit * along - level) * scale, TOLERANCES[dtype])
    close(sums, np.stack([(wide * unit).sum(0), wide.sum(0)])[: 1 + centre], 1e-4)


@pytest.mark.parametrize("shape", [(7,), (2, 20_000), (1, 140_000)])
def test_the_gradient_of_softmax(call, shape):
    y, dy = np.exp(normal(shape, "float32")), normal(shape, "float32", 1) + 1
    y /= y.sum(-1, keepdims=True)
    expected = y * (dy - (y.astype("f8") * dy).sum(-1, keepdims=True))
    close(call(_softmax.softmax_backward, dy, y), expected, 1e-4)


@pytest.mark.parametrize("shape, axis", [((9001,), -1), ((300, 2, 40), 0)])
def test_the_gradients_of_scans(call, shape, axis):
    a, h, dh = (normal(shape, "float32", seed) for seed in range(3))
    sums = np.flip(np.flip(dh, axis).astype("f8").cumsum(axis), axis)
    close(call(_scans.cumsum_backward, dh, axis), sums, 1e-4)

    da, db = np.zeros(shape), dh.astype("f8")
    for t in reversed(range(1, len(a))):
        da[t] = db[t] * h[t - 1]
        db[t - 1] += a[t] * db[t]
    ours = call(_scans.linear_recurrence_backward, dh, a, h, axis)
    close(ours[0], da, 1e-4)
    close(ours[1], db, 1e-4)


@pytest.mark.parametrize(
    "shape, dtype, reduction",
    [
        ((5, 9001), "bfloat16", "mean"),
        ((2, 3, 300, 10), "float32", "sum"),
        ((2, 7, 130), "float64", "none"),
    ],
)
def test_cross_entropy(call, shape, dtype, reduction):
    logits = (normal(shape, dtype) * 3 + 100).astype(dtype)
    labels = np.random.default_rng(0).integers(shape[-1] // 2, shape[-1], shape[:-1])
    logits[..., : shape[-1] // 2] = -np.inf
    labels[..., 1], logits[..., 1, :] = 3, np.nan
    counts, chosen = labels != 3, np.arange(shape[-1]) == labels[..., None]
    chances = np.exp(logits.astype("f8") - 100)
    chances /= chances.sum(-1, keepdims=True)
    losses = np.where(counts, -np.log(chances[chosen].reshape(labels.shape)), 0)
    divisor = counts.sum() if reduction == "mean" else 1
    expected = losses if reduction == "none" else np.array(losses.sum() / divisor)
    options = {"ignore_index": 3, "reduction": reduction}
    close(call(ops.cross_entropy, logits, labels, **options), expected, 1e-5)

    def differentiate(logits, labels, dloss):
        _, *saved = _cross_entropy.cross_entropy_forward(logits, labels, **options)
        return _cross_entropy.cross_entropy_backward(dloss, logits, labels, *saved, 3)

    dloss = np.array(normal(expected.shape, "float32", 1))
    slopes = np.where(counts[..., None], chances - chosen, 0) * dloss[..., None] / divisor
    close(call(differentiate, logits, labels, dloss), slopes, max(TOLERANCES[dtype], 1e-6))


def test_the_mean_of_no_losses_is_nan(call):
    assert np.isnan(call(ops.cross_entropy, half(2, 5), index(-100, -100)))
    assert np.isnan(call(ops.cross_entropy, half(0, 5), index()))


@pytest.mark.simulator
@pytest.mark.parametrize("label", [-1, 5])
def test_a_label_that_is_no_class_is_reported(ops_on_target, label):
    with pytest.raises(tw.LaunchError, match="labels are classes, or ignore_index"):
        ops.cross_entropy(half(2, 5), index(0, label))
        tw.synchronize()


@pytest.mark.parametrize(
    "make, error, message",
    [
        (lambda: ops.layer_norm(half(2, 3), half(2)), ValueError, r"weight must have shape \(3,"),
        (lambda: ops.layer_norm(half(2, 3), bias=index(1, 2, 3)), TypeError, "bias must hold"),
        (lambda: ops.cross_entropy(half(3), index(1)), ValueError, "logits must have 2 or more"),
        (lambda: ops.cross_entropy(half(2, 3), half(2)), TypeError, "labels must hold one of int"),
        (lambda: ops.cross_entropy(half(2, 3), index(1)), ValueError, "labels must have shape"),
        (lambda: ops.cross_entropy(half(1, 3), index(1), reduction="max"), ValueError, "reduction"),
    ],
)
def test_bad_arguments_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make()
