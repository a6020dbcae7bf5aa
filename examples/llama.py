"""A Llama that learns to count and then decodes, on Tilewright and on plain PyTorch.

python examples/llama.py                        # a toy, on the simulator if there is no GPU
python examples/llama.py --size 1b --compile    # 1.2 billion parameters
"""

import argparse
import time
from typing import NamedTuple

import torch
from llama_kernels import Rope, SwiGlu
from torch.nn import functional

from tilewright import ops


class Size(NamedTuple):
    vocabulary: int
    layers: int
    width: int
    hidden: int
    heads: int
    kv_heads: int
    batch: int
    length: int
    learning_rate: float


SIZES = {
    "toy": Size(24, 2, 32, 48, 2, 1, 2, 20, 1e-2),
    "1b": Size(128_256, 16, 2_048, 8_192, 32, 8, 4, 2_048, 3e-4),
}


class Tiled:
    """The steps of the model, on Tilewright."""

    def linear(x, weight):
        return ops.matmul(x, weight.T)

    def norm(x, weight):
        return ops.rms_norm(x, weight, 1e-5)

    def rope(x, positions):
        return Rope.apply(x, positions)

    def swiglu(x):
        return SwiGlu.apply(x)

    def attend(q, k, v, positions=None):
        """With `positions`, the keys and values are a cache that is filled up to the last."""
        lengths = None if positions is None else (positions[-1:] + 1).expand(len(q))
        return ops.attention(q, k, v, causal=True, align="lower_right", seqlens_k=lengths)

    def loss(logits, labels):
        return ops.cross_entropy(logits, labels)


class Plain:
    """The same, on PyTorch alone."""

    def linear(x, weight):
        return functional.linear(x, weight)

    def norm(x, weight):
        return functional.rms_norm(x, weight.shape, weight, 1e-5)

    def rope(x, positions):
        half = x.shape[3] // 2
        angles = positions[:, None, None] * 10_000 ** (torch.arange(half, device=x.device) / -half)
        cos, sin, (first, second) = angles.cos(), angles.sin(), x.chunk(2, 3)
        return torch.cat([first * cos - second * sin, second * cos + first * sin], 3).to(x.dtype)

    def swiglu(x):
        return functional.silu(x[:, :, 0]) * x[:, :, 1]

    def attend(q, k, v, positions=None):
        if positions is None:
            return functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        # The mask keeps one graph for every step, but rules out FlashAttention.
        seen = torch.arange(k.shape[2], device=k.device) <= positions[:, None]
        return functional.scaled_dot_product_attention(q, k, v, seen, enable_gqa=True)

    def loss(logits, labels):
        return functional.cross_entropy(logits.flatten(0, 1).float(), labels.flatten())


def matrix(rows, columns):
    return torch.nn.Parameter(torch.randn(rows, columns) * columns**-0.5)


class Layer(torch.nn.Module):
    def __init__(self, size, steps):
        super().__init__()
        self.steps, self.heads = steps, (size.heads, size.kv_heads, size.kv_heads)
        dim = size.width // size.heads
        self.norms = torch.nn.Parameter(torch.ones(2, size.width))
        self.qkv, self.out = (
            matrix(sum(self.heads) * dim, size.width),
            matrix(size.width, size.width),
        )
        self.up, self.down = matrix(2 * size.hidden, size.width), matrix(size.width, size.hidden)
        for name in "keys", "values":
            cache = torch.zeros(size.batch, size.kv_heads, size.length, dim)
            self.register_buffer(name, cache, persistent=False)

    def forward(self, x, positions, is_cached):
        steps = self.steps
        heads = steps.linear(steps.norm(x, self.norms[0]), self.qkv)
        qk, v = heads.unflatten(2, (sum(self.heads), -1)).split(sum(self.heads[:2]), 2)
        q, k = steps.rope(qk, positions).split(self.heads[:2], 2)
        q, k, v = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
        if is_cached:
            k, v = self.keys.index_copy_(2, positions, k), self.values.index_copy_(2, positions, v)
        mixed = steps.attend(q, k, v, positions if is_cached else None)
        x = x + steps.linear(mixed.transpose(1, 2).flatten(2), self.out)
        hidden = steps.linear(steps.norm(x, self.norms[1]), self.up)
        return x + steps.linear(steps.swiglu(hidden.unflatten(2, (2, -1))), self.down)


class Llama(torch.nn.Module):
    def __init__(self, size, steps):
        super().__init__()
        self.steps = steps
        self.embedding = matrix(size.vocabulary, size.width)
        self.layers = torch.nn.ModuleList(Layer(size, steps) for _ in range(size.layers))
        self.norm = torch.nn.Parameter(torch.ones(size.width))

    def forward(self, tokens, positions, labels=None):
        """The loss or, without labels, the logits of the next token, by way of the cache."""
        x = functional.embedding(tokens, self.embedding)
        for layer in self.layers:
            x = layer(x, positions, is_cached=labels is None)
        x = self.steps.norm(x[:, -1] if labels is None else x, self.norm)
        logits = self.steps.linear(x, self.embedding)
        return logits if labels is None else self.steps.loss(logits, labels)


def build(size, steps, dtype, device, **compile_options):
    """Every model of one size starts from the same weights."""
    torch.manual_seed(0)
    with torch.device(device):
        model = Llama(size, steps).to(dtype)
    if compile_options:
        model.compile(fullgraph=True, dynamic=False, **compile_options)
    return model


def count(size, seed, device):
    """Rows of tokens that count upwards from random starts, with one more for the last label."""
    limit, random = min(size.vocabulary, 1_000), torch.Generator().manual_seed(seed)
    starts = torch.randint(limit, (size.batch, 1), generator=random)
    return ((starts + torch.arange(size.length + 1)) % limit).to(device)


def make_trainer(model, size):
    """A function that takes one step on some rows of tokens, and gives the loss."""
    device = model.norm.device
    optimizer = torch.optim.AdamW(model.parameters(), size.learning_rate, fused=True)
    positions = torch.arange(size.length, device=device)

    def step(tokens):
        optimizer.zero_grad()
        loss = model(tokens[:, :-1], positions, tokens[:, 1:])
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


@torch.no_grad()
def decode(model, prompt):
    """Yields the likeliest next token of each row, again and again."""
    tokens, positions = prompt, torch.arange(prompt.shape[1], device=prompt.device)
    while True:
        tokens, positions = model(tokens, positions).argmax(1, keepdim=True), positions[-1:] + 1
        yield tokens


def timed(results):
    """Fetches each result, and gives the median seconds that one took."""
    values, seconds, start = [], [], time.perf_counter()
    for result in results:
        values.append(result.tolist())
        seconds.append(time.perf_counter() - start)
        start = time.perf_counter()
    return values, sorted(seconds)[len(seconds) // 2]


def run(size, steps, training_steps, dtype, device, **compile_options):
    """The losses and the tokens that follow a prompt, each with the seconds of a step."""
    model = build(size, steps, dtype, device, **compile_options)
    train = make_trainer(model, size)
    losses = timed(train(count(size, seed, device)) for seed in range(training_steps))
    following = decode(model, count(size, training_steps, device)[:, : size.length // 2])
    return losses, timed(next(following)[0, 0] for _ in range(8))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--size", choices=SIZES, default="toy")
    parser.add_argument("--steps", type=int, default=20, help="of training")
    parser.add_argument("--compile", action="store_true", help="put both under torch.compile")
    options = parser.parse_args()
    size, device = SIZES[options.size], "cuda" if torch.cuda.is_available() else "cpu"
    if options.steps < 1:
        parser.error("--steps must be 1 or more")
    if device == "cpu" and options.size != "toy":
        parser.error(f"--size {options.size} needs a GPU")

    print("The prompt ends in", count(size, options.steps, "cpu")[0, size.length // 2 - 1].item())
    compiling = {"backend": "inductor"} if options.compile else {}
    for steps in Tiled, Plain:
        (losses, training), (tokens, decoding) = run(
            size, steps, options.steps, torch.bfloat16, device, **compiling
        )
        print(f"{steps.__name__}\n  losses:", *(f"{loss:.3f}" for loss in losses))
        print("  decoded:", *tokens)
        if device == "cuda":
            print(f"  a step: {training * 1e3:.1f} ms to train, {decoding * 1e3:.2f} ms to decode")


if __name__ == "__main__":
    main()
