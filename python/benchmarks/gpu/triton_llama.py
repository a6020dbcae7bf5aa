"""The kernels that `torch.compile` generates to train a small Llama of the package transformers."""

import importlib.util

import torch
from harness import benchmark

from ._replay import compare, record

STEPS = 3


def prepare():
    import transformers

    torch.compiler.reset()
    config = transformers.LlamaConfig(
        hidden_size=1_024,
        intermediate_size=2_816,
        num_hidden_layers=2,
        num_attention_heads=8,
        num_key_value_heads=4,
        use_cache=False,
    )
    model = transformers.LlamaForCausalLM(config).to("cuda", torch.bfloat16)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
    # Inductor's own launcher would hide Triton's kernels from `record`.
    compiled = torch.compile(model, options={"use_static_cuda_launcher": False})
    tokens = torch.randint(config.vocab_size, (8, 1_024), device="cuda")

    def train():
        loss = compiled(input_ids=tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss

    return lambda: [torch.stack([train() for _ in range(STEPS)])]


if importlib.util.find_spec("transformers"):
    RECORDS = record(prepare)
    NAMES = sorted({kernel.name for kernel, *_ in RECORDS["triton"][2]})

    @benchmark(*((number,) for number in range(len(NAMES))))
    def kernel(number):
        """The check is of the losses."""

        def select(launches):
            return [next(launch for launch in launches if launch[0].name == NAMES[number])]

        comparison = compare(RECORDS, 2e-3, select)
        comparison.notes["name"] = NAMES[number].removeprefix("triton_")[:60]
        return comparison
