"""Ten operations of the package liger-kernel, unchanged, forward and backward."""

import importlib.util

import torch
from harness import benchmark

from ._replay import compare, record, with_gradients

TOKENS, HIDDEN, INNER, WORDS = 8_192, 4_096, 14_336, 128_256

IS_INSTALLED = importlib.util.find_spec("liger_kernel") is not None
if IS_INSTALLED:
    from liger_kernel.transformers import functional as liger


def randn(*shape, dtype=torch.bfloat16):
    return torch.randn(shape, dtype=dtype, device="cuda")


def rms_norm():
    return lambda x, w: liger.liger_rms_norm(x, w, 1e-6), randn(TOKENS, HIDDEN), randn(HIDDEN)


def fused_add_rms_norm():
    inputs = randn(TOKENS, HIDDEN), randn(TOKENS, HIDDEN), randn(HIDDEN)
    return lambda *x: liger.liger_fused_add_rms_norm(*x, 1e-6), *inputs


def layer_norm():
    inputs = randn(TOKENS, HIDDEN), randn(HIDDEN), randn(HIDDEN)
    return lambda *x: liger.liger_layer_norm(*x, 1e-6), *inputs


def group_norm():
    inputs = (randn(*shape, dtype=torch.float32) for shape in [(64, 128, 4_096), (128,), (128,)])
    return lambda *x: liger.liger_group_norm(*x, 128, 32, 1e-6), *inputs


def rope():
    cos, sin = randn(1, 2_048, 128), randn(1, 2_048, 128)
    q, k = (randn(4, 2_048, heads, 128).transpose(1, 2) for heads in (32, 8))
    return lambda q, k: liger.liger_rope(q, k, cos, sin), q, k


def swiglu():
    return liger.liger_swiglu, randn(TOKENS, INNER), randn(TOKENS, INNER)


def geglu():
    return liger.liger_geglu, randn(TOKENS, INNER), randn(TOKENS, INNER)


def softmax():
    return liger.liger_softmax, randn(TOKENS, HIDDEN)


def cross_entropy():
    labels = torch.randint(WORDS, (2_048,), device="cuda")
    return lambda x: liger.liger_cross_entropy(x, labels), randn(2_048, WORDS)


def kl_div():
    x, target = (randn(2_048, 32_000, dtype=torch.float32) for _ in range(2))
    target = target.softmax(-1)
    return lambda x: liger.liger_kl_div(x, target, reduction="batchmean"), x.log_softmax(-1)


OPERATIONS = [rms_norm, fused_add_rms_norm, layer_norm, group_norm, rope]
OPERATIONS += [swiglu, geglu, softmax, cross_entropy, kl_div]

if IS_INSTALLED:

    @benchmark(*((make.__name__,) for make in OPERATIONS))
    def operation(name):
        return compare(record(lambda: with_gradients(*globals()[name]())), 5e-2)
