"""A step of examples/llama.py, beside the same model in plain PyTorch. Both are compiled."""

import llama
import torch
from harness import Comparison, benchmark

from ._inputs import DEVICE

STEPS = {"ours": llama.Tiled, "torch": llama.Plain}


def build(size, mode):
    torch.compiler.reset()
    return {
        name: llama.build(size, steps, torch.bfloat16, DEVICE, mode=mode)
        for name, steps in STEPS.items()
    }


def is_finite(loss):
    assert loss.isfinite()


@benchmark(("1b",))
def training(name):
    """The check is of the first steps' losses."""
    size = llama.SIZES[name]
    trainers = {key: llama.make_trainer(x, size) for key, x in build(size, "default").items()}
    batches = [llama.count(size, seed, DEVICE) for seed in range(4)]
    losses = [torch.stack([train(batch) for batch in batches]) for train in trainers.values()]
    torch.testing.assert_close(*losses, rtol=2e-2, atol=2e-2)
    contenders = {key: lambda train=train: train(batches[0]) for key, train in trainers.items()}
    return Comparison(contenders, is_finite)


@benchmark(("1b", "default"), ("1b", "reduce-overhead"))
def decoding(name, mode):
    """One token for each row, with the cache half full. The second mode replays CUDA graphs."""
    size = llama.SIZES[name]
    tokens, positions = llama.count(size, 0, DEVICE), torch.arange(size.length, device=DEVICE)
    half = size.length // 2
    last = tokens[:, half : half + 1].clone(), positions[half : half + 1].clone()

    def prepare(model):
        @torch.no_grad()
        def step():
            return model(*last).clone()

        with torch.no_grad():
            model.forward(tokens[:, :half], positions[:half])
        # The third call is the first to replay a graph.
        for _ in range(3):
            step()
        return step

    contenders = {key: prepare(model) for key, model in build(size, mode).items()}
    return Comparison(contenders, contenders["torch"](), tolerance=0.25)
