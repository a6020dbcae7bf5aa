"""Runs a program on both of Triton's back ends, and times its Triton kernels and nothing else."""

import contextlib
from unittest import mock

import torch
from harness import Comparison
from triton.compiler.compiler import CompiledKernel

import tilewright.triton

STREAM = 3


@contextlib.contextmanager
def on_tilewright():
    tilewright.triton.enable(fallback=False)
    try:
        yield
    finally:
        tilewright.triton.disable()


BACK_ENDS = {"ours": on_tilewright, "triton": contextlib.nullcontext}


def record(prepare):
    """For each back end, the results and the launches of the function that `prepare` gives."""
    stock, launches, records = CompiledKernel.run, [], {}

    def find_launcher(kernel):
        launcher = stock.fget(kernel)

        def launch(*args):
            launches.append((kernel, launcher, args))
            launcher(*args)

        return launch

    for name, back_end in BACK_ENDS.items():
        with back_end(), mock.patch.object(CompiledKernel, "run", property(find_launcher)):
            torch.manual_seed(0)
            step = prepare()
            step()  # Autotuners make their choices here.
            launches.clear()
            results = step()
            records[name] = results, [result.detach().clone() for result in results], [*launches]
    return records


def compare(records, tolerance, select=list):
    """Checks ours against Triton's results, and times the launches that `select` keeps."""

    def contender(held, results, launches):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            stream = torch.cuda.current_stream().cuda_stream
            for _, launcher, args in select(launches):
                launcher(*args[:STREAM], stream, *args[STREAM + 1 :])

        def replay():
            graph.replay()
            return results

        replay.held = held, launches
        return replay

    contenders = {name: contender(*parts) for name, parts in records.items()}
    return Comparison(contenders, records["triton"][1], tolerance, reset=lambda: None)


def with_gradients(function, *inputs):
    """A step that runs `function` forward and backward. Some operations overwrite their inputs."""

    def step():
        leaves = [x.clone().requires_grad_() for x in inputs]
        outputs = function(*leaves)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        torch.manual_seed(1)
        seeds = [torch.randn_like(output) for output in outputs]
        return [*outputs, *torch.autograd.grad(outputs, leaves, seeds)]

    return step
