"""Defines one of PyTorch's operators, with its shapes, its gradient and its rule for autocast."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch.autograd import forward_ad

from .. import _native
from .._tracing import untraced
from ..ops._replay import replayed

F = TypeVar("F", bound=Callable[..., Any])
Function = Callable[..., Any]

LIBRARY = torch.library.Library("tilewright", "DEF")
OPERATORS = torch.ops.tilewright
# For each of `tilewright.ops`, a function with its parameters that calls its operator.
ROUTES: dict[str, Function] = {}


def route(function: F) -> F:
    ROUTES[function.__name__] = function
    return function


def find_tensors(values: Sequence[Any]) -> list[Any]:
    tensors = []
    for value in values:
        if isinstance(value, torch.Tensor):
            tensors.append(value)
        elif isinstance(value, (tuple, list)):
            tensors += find_tensors(value)
    return tensors


def has_foreign(values: Sequence[Any]) -> bool:
    """Whether another library's array is among them, which no operator can take."""
    for value in values:
        if isinstance(value, (tuple, list)):
            if has_foreign(value):
                return True
        elif not isinstance(value, torch.Tensor) and getattr(value, "ndim", 0) > 0:
            return True
    return False


def refuse_tangents(name: str, tensors: Sequence[Any]) -> None:
    """PyTorch would drop them without a word."""
    if forward_ad._current_level >= 0:
        for tensor in tensors:
            if forward_ad.unpack_dual(tensor).tangent is not None:
                raise NotImplementedError(f"{name} has no forward-mode derivative")


def like(x: Any, *_: Any) -> Any:
    """Results are contiguous, whatever the strides of the input."""
    return x.new_empty(x.shape)


def define(
    schema: str,
    run: Function,
    fake: Function,
    gradient: Function | None = None,
    keep: Function = lambda result, *inputs: inputs,
    lowered: int = 0,
) -> None:
    """`run` computes the result, and `fake` only allocates it.

    `gradient(grad, needs, *kept)` gives those of the first inputs, from what `keep(result,
    *inputs)` chose. Of a tuple of results, only the first has one. Autocast lowers the precision
    of the first `lowered` inputs.
    """
    name = schema.partition("(")[0]
    LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    replay = replayed(run)
    LIBRARY.impl(name, untraced(lambda *inputs: replay(inputs, {})), "CompositeExplicitAutograd")
    operator = getattr(OPERATORS, name).default
    torch.library.register_fake(operator, fake, lib=LIBRARY)

    def setup(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        if gradient is None:
            return
        if isinstance(output, tuple):
            ctx.mark_non_differentiable(*output[1:])
            ctx.set_materialize_grads(False)
        kept = keep(output, *inputs)
        ctx.save_for_backward(*find_tensors(kept))
        ctx.kept = _replace_tensors(kept, lambda: _TENSOR)

    def backward(ctx: Any, grad: Any, *_: Any) -> tuple[Any, ...]:
        if gradient is None:
            raise NotImplementedError(f"tilewright::{name} has no gradient of its own")
        needs, saved = ctx.needs_input_grad, iter(ctx.saved_tensors)
        kept = _replace_tensors(ctx.kept, saved.__next__)
        # A compiler traces this inside the forward pass's autocast.
        with torch._C._DisableAutocast():
            gradients = () if grad is None else gradient(grad, needs, *kept)
        return *gradients, *[None] * (len(needs) - len(gradients))

    torch.library.register_autograd(operator, backward, setup_context=setup, lib=LIBRARY)
    _register_shortcut(operator, replay)
    if lowered:
        for device in "cpu", "cuda":
            _register_autocast(operator, device, lowered)


_TENSOR = object()


def _replace_tensors(value: Any, take: Callable[[], Any]) -> Any:
    if isinstance(value, tuple | list):
        return [_replace_tensors(item, take) for item in value]
    return take() if value is _TENSOR or isinstance(value, torch.Tensor) else value


def _register_shortcut(operator: Any, replay: Function) -> None:
    """A compiled graph's calls have nothing to record, and need not enter Python a second time."""
    for device in "CPU", "CUDA":
        key = f"Autograd{device}"
        plain = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))
        plain = plain.add(getattr(torch._C.DispatchKey, device))
        general = torch.library.get_kernel(operator, key)

        def call(
            keys: Any, *inputs: Any, plain: int = plain.raw_repr(), general: Any = general
        ) -> Any:
            if keys.raw_repr() != plain or _native.needs_dispatcher(inputs, {}):
                return general.call_boxed(keys, *inputs)
            return _native.call_untraced(replay, (inputs, {}), {})

        LIBRARY.impl(operator, call, key, with_keyset=True)


def _register_autocast(operator: Any, device: str, count: int) -> None:
    """PyTorch's own `register_autocast` takes one fixed dtype, and not that of the context."""
    key = f"Autocast{device.upper()}"
    excluded = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))

    def lower(x: Any) -> Any:
        if isinstance(x, list):
            return [lower(item) for item in x]
        is_eligible = x.dtype in (torch.float16, torch.bfloat16, torch.float32)
        return x.to(torch.get_autocast_dtype(device)) if is_eligible else x

    def call(*inputs: Any) -> Any:
        # As in PyTorch, a call that names the dtype of its result is left alone.
        first = 0 if any(isinstance(x, torch.dtype) for x in inputs) else count
        with torch._C._ExcludeDispatchKeyGuard(excluded):
            return operator(*map(lower, inputs[:first]), *inputs[first:])

    LIBRARY.impl(operator, call, key)
