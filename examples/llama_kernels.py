"""The two kernels that a Llama needs besides `tilewright.ops`, each with its gradient.

They need no wrapper for `torch.compile`. An `autograd.Function` only says what the gradient is.
"""

import torch

import tilewright as tw


@tw.kernel
def rotate(x, positions, y, direction, HALF: tw.Const):
    """Turns elements i and i + HALF of each head by an angle that grows with the position."""
    for b, t, j in tw.grid(*x.shape[:2], tw.cdiv(x.shape[2], 32)):
        heads, low, high = tw.span(j * 32, 32), tw.span(0, HALF), tw.span(HALF, HALF)
        angles = positions[t] * tw.power(10_000.0, low.index * (-1 / HALF))
        cos, sin = tw.cos(angles), tw.sin(angles) * direction
        first, second = x[b, t, heads, low], x[b, t, heads, high]
        y[b, t, heads, low] = first * cos - second * sin
        y[b, t, heads, high] = second * cos + first * sin


class Rope(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, positions):
        ctx.save_for_backward(positions)
        y = x.new_empty(x.shape)
        rotate(x, positions, y, 1, x.shape[3] // 2)
        return y

    @staticmethod
    def backward(ctx, dy):
        dx = dy.new_empty(dy.shape)
        rotate(dy, *ctx.saved_tensors, dx, -1, dy.shape[3] // 2)
        return dx, None


@tw.kernel
def gate(x, y):
    """`x` is batch x length x 2 x width: the gates, and their values."""
    for b, t, j in tw.grid(*y.shape[:2], tw.cdiv(y.shape[2], 1024)):
        n = tw.span(j * 1024, 1024)
        y[b, t, n] = x[b, t, 0, n] * tw.sigmoid(x[b, t, 0, n]) * x[b, t, 1, n]


@tw.kernel
def gate_gradient(x, dy, dx):
    for b, t, j in tw.grid(*dy.shape[:2], tw.cdiv(dy.shape[2], 1024)):
        n = tw.span(j * 1024, 1024)
        gates, values, pull = x[b, t, 0, n], x[b, t, 1, n], dy[b, t, n]
        opening = tw.sigmoid(gates)
        dx[b, t, 0, n] = pull * values * opening * (1 + gates * (1 - opening))
        dx[b, t, 1, n] = pull * gates * opening


class SwiGlu(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        y = x.new_empty((*x.shape[:2], x.shape[3]))
        gate(x, y)
        return y

    @staticmethod
    def backward(ctx, dy):
        (x,) = ctx.saved_tensors
        dx = x.new_empty(x.shape)
        gate_gradient(x, dy, dx)
        return dx
