"""The example's Llama trains and decodes as the same model does in plain PyTorch."""

import pytest

torch = pytest.importorskip("torch")
llama = pytest.importorskip("llama")

TOY = llama.SIZES["toy"]


@pytest.fixture
def device(request):
    torch.compiler.reset()
    return "cuda" if request.config.getoption("gpu") else "cpu"


def test_the_losses_and_the_tokens_are_pytorchs(device):
    ours, theirs = (llama.run(TOY, x, 4, torch.float32, device) for x in (llama.Tiled, llama.Plain))
    losses = ours[0][0]
    assert losses == pytest.approx(theirs[0][0], rel=1e-4)
    assert losses[-1] < 0.8 * losses[0]
    assert ours[1][0] == theirs[1][0]


def test_it_is_one_graph_in_bfloat16(device):
    backend = "inductor" if device == "cuda" else "aot_eager"
    size, results = TOY._replace(layers=1), []
    for steps, options in (llama.Tiled, {"backend": backend}), (llama.Plain, {}):
        model = llama.build(size, steps, torch.bfloat16, device, **options)
        train, tokens = llama.make_trainer(model, size), llama.count(size, 0, device)
        losses = torch.stack([train(tokens) for _ in range(3)])
        with torch.no_grad():
            for t in range(3):
                logits = model(tokens[:, t : t + 1], torch.tensor([t], device=device))
        results.append((losses, logits))
    torch.testing.assert_close(results[0][0], results[1][0], rtol=2e-2, atol=0)
    torch.testing.assert_close(results[0][1], results[1][1], rtol=0, atol=0.2)
