"""The shapes of the sweep: from published models, and from the seed in `SWEEP_SEED`."""

import math
import os
import random
from typing import NamedTuple


class Model(NamedTuple):
    width: int
    hidden: int
    heads: int
    kv_heads: int
    dim: int
    vocabulary: int

    def list_layers(self):
        """The outputs and inputs of each linear layer, with those that share an input joined."""
        qkv = (self.heads + 2 * self.kv_heads) * self.dim
        attention = (qkv, self.width), (self.width, self.heads * self.dim)
        return *attention, (2 * self.hidden, self.width), (self.width, self.hidden)


MODELS = {
    "Llama 3.2 1B": Model(2_048, 8_192, 32, 8, 64, 128_256),
    "Llama 2 7B": Model(4_096, 11_008, 32, 32, 128, 32_000),
    "Llama 3 8B": Model(4_096, 14_336, 32, 8, 128, 128_256),
    "Llama 2 13B": Model(5_120, 13_824, 40, 40, 128, 32_000),
    "Llama 3 70B": Model(8_192, 28_672, 64, 8, 128, 128_256),
    "Qwen2 1.5B": Model(1_536, 8_960, 12, 2, 128, 151_936),
    "Qwen2 7B": Model(3_584, 18_944, 28, 4, 128, 152_064),
}
LAYERS = sorted({layer for model in MODELS.values() for layer in model.list_layers()})
HEADS = sorted({(model.heads, model.kv_heads, model.dim) for model in MODELS.values()})

_random = random.Random(int(os.environ.get("SWEEP_SEED", "0")))


def _draw(low, high, multiple=1):
    """Each power of two in the range is as likely as any other."""
    value = math.exp(_random.uniform(math.log(low), math.log(high)))
    return max(round(value / multiple), 1) * multiple


def _unique(shapes):
    return list(dict.fromkeys(shapes))


# M x N x K. Each layer meets a batch that decodes, and a longer one.
LINEAR = _unique(
    [(300, 37_888, 3_584), (1, 4_096, 14_336)]
    + [(_draw(*rows), *layer) for layer in LAYERS for rows in ((1, 128), (128, 5_000))]
)
SINGLE_ROWS = _unique(
    [(64, 4_096, 4_096)] + [(_draw(2, 256), *x) for x in _random.sample(LAYERS, 5)]
)
FLOAT32 = [tuple(_draw(256, 6_000, 64) for _ in "mnk") for _ in range(6)]
FLOAT64 = [tuple(_draw(256, 4_000, 64) for _ in "mnk") for _ in range(6)]
ODD = [tuple(_draw(200, 6_000) | 1 for _ in "mnk") for _ in range(8)]

# The batch, the heads of queries and of keys, the dim, and the keys.
ONE_QUERY = [
    (_draw(*batch), *heads, _draw(*keys))
    for heads in HEADS
    for batch, keys in (((1, 4), (4_000, 32_000)), ((8, 64), (500, 4_000)))
]
SHORT_SEQUENCES = [(_draw(8, 128), *heads, _draw(64, 600)) for heads in HEADS for _ in range(2)]

LONG_ROWS = [(_draw(500, 4_000), n) for n in (32_001, 50_257, 151_936, _draw(20_000, 200_000))]
