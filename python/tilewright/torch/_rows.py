"""The operators that work along one axis: norms, softmax, cross-entropy and scans."""

import inspect
import operator
from typing import Any

import torch

from .. import ops
from ..ops import _cross_entropy, _layer_norm, _scans, _softmax
from ._library import OPERATORS, define, like, route
from ._products import as_matrix


@route
def softmax(x: Any) -> Any:
    return OPERATORS.softmax(x)


define("softmax_backward(Tensor dy, Tensor y) -> Tensor", _softmax.softmax_backward, like)
define(
    "softmax(Tensor x) -> Tensor",
    inspect.unwrap(ops.softmax),
    like,
    lambda dy, _, y: [OPERATORS.softmax_backward(dy, y)],
    keep=lambda y, x: [y],
)


@route
def rms_norm(x: Any, weight: Any, eps: float = 1e-6) -> Any:
    return OPERATORS.rms_norm(x, weight, float(eps))


@route
def layer_norm(x: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5) -> Any:
    return OPERATORS.layer_norm(x, weight, bias, float(eps))


def _fake_norm_backward(dy: Any, x: Any, weight: Any, eps: float, centre: bool) -> Any:
    wide = torch.promote_types(x.dtype, torch.float32)
    return like(x), x.new_empty((1 + centre, x.shape[1]), dtype=wide)


def _differentiate_norm(dy: Any, x: Any, vectors: list[Any], eps: float) -> list[Any]:
    """`vectors` are the weight and, for `layer_norm`, the bias."""
    matrices = as_matrix(dy), as_matrix(x)
    dx, sums = OPERATORS.norm_backward(*matrices, vectors[0], eps, len(vectors) == 2)
    # Each is a copy, since an optimiser may change a gradient in place.
    copies = [None if v is None else sums[i].to(v.dtype, copy=True) for i, v in enumerate(vectors)]
    return [dx.view(x.shape), *copies]


define(
    "norm_backward(Tensor dy, Tensor x, Tensor? weight, float eps, bool centre) "
    "-> (Tensor, Tensor)",
    _layer_norm.norm_backward,
    _fake_norm_backward,
)
define(
    "rms_norm(Tensor x, Tensor weight, float eps) -> Tensor",
    inspect.unwrap(ops.rms_norm),
    like,
    lambda dy, _, x, weight, eps: _differentiate_norm(dy, x, [weight], eps),
)
define(
    "layer_norm(Tensor x, Tensor? weight, Tensor? bias, float eps) -> Tensor",
    inspect.unwrap(ops.layer_norm),
    like,
    lambda dy, _, x, weight, bias, eps: _differentiate_norm(dy, x, [weight, bias], eps),
)


@route
def cross_entropy(
    logits: Any, labels: Any, *, ignore_index: int = -100, reduction: str = "mean"
) -> Any:
    return OPERATORS.cross_entropy(logits, labels, operator.index(ignore_index), reduction)[0]


define(
    "cross_entropy_backward(Tensor dloss, Tensor logits, Tensor labels, Tensor summary, "
    "Tensor count, int ignore_index) -> Tensor",
    _cross_entropy.cross_entropy_backward,
    lambda dloss, logits, *_: like(logits),
)
define(
    "cross_entropy(Tensor logits, Tensor labels, int ignore_index, str reduction) "
    "-> (Tensor, Tensor, Tensor)",
    _cross_entropy.cross_entropy_forward,
    lambda logits, labels, _, reduction: _cross_entropy.allocate(logits, labels, reduction, True),
    lambda dloss, _, *kept: [OPERATORS.cross_entropy_backward(dloss, *kept)],
    keep=lambda results, logits, labels, ignored, _: [logits, labels, *results[1:], ignored],
)


@route
def cumsum(x: Any, axis: int = -1) -> Any:
    return OPERATORS.cumsum(x, operator.index(axis))


define("cumsum_backward(Tensor dy, int axis) -> Tensor", _scans.cumsum_backward, like)
define(
    "cumsum(Tensor x, int axis) -> Tensor",
    inspect.unwrap(ops.cumsum),
    like,
    lambda dy, _, axis: [OPERATORS.cumsum_backward(dy, axis)],
    keep=lambda y, x, axis: [axis],
)


@route
def linear_recurrence(a: Any, b: Any, axis: int = -1) -> Any:
    return OPERATORS.linear_recurrence(a, b, operator.index(axis))


define(
    "linear_recurrence_backward(Tensor dh, Tensor a, Tensor h, int axis) -> (Tensor, Tensor)",
    _scans.linear_recurrence_backward,
    lambda dh, a, h, axis: (like(a), like(h)),
)
define(
    "linear_recurrence(Tensor a, Tensor b, int axis) -> Tensor",
    inspect.unwrap(ops.linear_recurrence),
    lambda a, b, axis: like(b),
    lambda dh, _, *kept: OPERATORS.linear_recurrence_backward(dh, *kept),
    keep=lambda h, a, b, axis: [a, h, axis],
)
