"""Triton's tutorials, unchanged. TRITON_TUTORIALS names their folder, python/tutorials."""

import ast
import contextlib
import os
import types
from pathlib import Path

import torch
from harness import benchmark

from ._replay import compare, record, with_gradients

FOLDER = os.environ.get("TRITON_TUTORIALS")


def load(number):
    """A tutorial's definitions, without its own checks, plots and what only those import."""
    path = next(Path(FOLDER).glob(f"{number:02}-*.py"))
    names = {"__name__": f"tutorial{number}"}
    for statement in ast.parse(path.read_text()).body:
        is_definition = isinstance(statement, ast.FunctionDef | ast.ClassDef)
        if is_definition or not (
            isinstance(statement, ast.Expr | ast.Assert | ast.For)
            or any(word in ast.unparse(statement) for word in ("torch.rand", "group_A"))
        ):
            with contextlib.suppress(NameError, ImportError):
                exec(compile(ast.Module([statement], []), path, "exec"), names)
    return types.SimpleNamespace(**names)


def tutorial(*cases):
    return benchmark(*cases) if FOLDER else lambda function: None


def run(number, step, tolerance=2e-2):
    def prepare():
        module = load(number)
        return lambda: step(module)

    return compare(record(prepare), tolerance)


def randn(*shape, dtype=torch.float16):
    return torch.randn(shape, dtype=dtype, device="cuda")


@tutorial((1 << 26,))
def add(length):
    x, y = (randn(length, dtype=torch.float32) for _ in range(2))
    return run(1, lambda module: [module.add(x, y)], 0)


@tutorial((4_096, 1_152), (4_096, 8_192))
def softmax(rows, columns):
    x = randn(rows, columns, dtype=torch.float32)
    return run(2, lambda module: [module.softmax(x)], 1e-5)


@tutorial((4_096,), (8_192,))
def pointer_matmul(size):
    a, b = randn(size, size), randn(size, size)
    comparison = run(3, lambda module: [module.matmul(a, b)])
    comparison.contenders["cublas"] = lambda: [a @ b]
    return comparison


@tutorial((1 << 26,))
def dropout(length):
    x = randn(length, dtype=torch.float32)
    return run(4, lambda module: [module.seeded_dropout(x, 0.5, 123)], 1e-6)


@tutorial((4_096, 8_192))
def layer_norm(rows, columns):
    inputs = randn(rows, columns), randn(columns), randn(columns)

    def step(module):
        def forward(x, weight, bias):
            return module.layer_norm(x, weight.shape, weight, bias, 1e-5)

        return with_gradients(forward, *inputs)()

    return run(5, step)


@tutorial((128, False, "forward"), (64, True, "forward"), (64, True, "both"))
def attention(depth, causal, passes):
    inputs = [randn(4, 32, 4_096, depth) for _ in range(3)]

    def step(module):
        def forward(q, k, v):
            return module.attention(q, k, v, causal, depth**-0.5, False)

        return with_gradients(forward, *inputs)() if passes == "both" else [forward(*inputs)]

    return run(6, step, 5e-2)


@tutorial((1 << 26,))
def asin(length):
    x = torch.rand(length, device="cuda")

    def step(module):
        y = torch.empty_like(x)
        module.asin_kernel[(length // 1024,)](x, y, length, BLOCK_SIZE=1024)
        return [y]

    return run(7, step, 1e-6)


@tutorial((4, 2_048))
def grouped_matmul(count, size):
    a, b = ([randn(size, size) for _ in range(count)] for _ in range(2))
    return run(8, lambda module: module.group_gemm_fn(a, b))


@tutorial(("persistent",), ("tma",), ("tma_persistent",), ("descriptor_persistent",))
def matmul(kind):
    a, b = randn(8_192, 2_048), randn(8_192, 2_048)
    arguments = (a, b.T) if kind == "persistent" else (a, b, False)
    return run(9, lambda module: [getattr(module, f"matmul_{kind}")(*arguments)])
