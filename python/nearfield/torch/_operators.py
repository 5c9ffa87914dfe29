"""Makes a function's passes one operator with autograd, in eager mode and in a compiled graph."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import torch
from torch import Tensor

from .._tracing import is_in_memory, is_recorded

Pass = Callable[..., Any]


def _may_fuse(slope: Tensor) -> bool:
    """Whether a backward pass may be one kernel.

    Else it is made of PyTorch's operators, which have derivatives and a deterministic mode.
    """
    needs_order = slope.is_cuda and torch.are_deterministic_algorithms_enabled()
    return not (torch.is_grad_enabled() or needs_order)


def only_wanted(sums: tuple[Tensor, Tensor], wanted: list[bool]) -> tuple[Tensor | None, ...]:
    return sums[0] if wanted[0] else None, sums[1] if wanted[1] else None


def define(kernel: Pass, shapes: Pass) -> Any:
    """The custom operator of a kernel. ``shapes`` takes its arguments and gives empty results."""
    operator = torch.library.custom_op(f"nearfield::{kernel.__name__}", kernel, mutates_args=())
    operator.register_fake(shapes)
    return operator


def value_check(check: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """For a function that returns its first argument or raises. A graph runs it at every call."""

    @wraps(check)
    def copied(values: Tensor, *others: Any) -> Tensor:
        return check(values, *others).clone()

    operator = define(copied, lambda values, *_: torch.empty_like(values))
    return lambda *inputs: (operator if is_recorded() else check)(*inputs)


def without_gradient(kernel: Pass, shapes: Pass) -> Pass:
    """A function of detached tensors, which is one operator in a compiled graph."""
    operator = define(kernel, shapes)

    def call(*inputs: Any) -> Any:
        tensors = (value for value in inputs if isinstance(value, Tensor))
        return (operator if is_recorded() or not all(map(is_in_memory, tensors)) else kernel)(
            *inputs
        )

    return call


def differentiable(
    forward: tuple[Pass, Pass], gradients: tuple[Pass, Pass], save: Pass, backward: Pass
) -> Pass:
    """A function whose first result has gradients for its first two arguments.

    ``forward`` and ``gradients`` are kernels with their ``shapes``. ``save(ctx, inputs, output)``
    keeps what ``backward(ctx, slope, gradients)`` needs; that gets None if it cannot be fused.
    Eager calls bypass the dispatcher, which would take longer than a small batch.
    """
    operator, fused_gradients = define(*forward), define(*gradients)

    def setup(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.mark_non_differentiable(*output[1:])
        ctx.set_materialize_grads(False)
        ctx.others = (None,) * (len(inputs) - 2)
        save(ctx, inputs, output)

    def backward_by(ctx: Any, slope: Tensor | None, kernel: Pass | None) -> Any:
        if slope is None:
            return None, None, *ctx.others
        return *backward(ctx, slope, kernel if _may_fuse(slope) else None), *ctx.others

    class Eager(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, *inputs: Any) -> Any:
            output = kernel(*inputs)
            setup(ctx, inputs, output)
            return output

        @staticmethod
        def backward(ctx: Any, slope: Tensor | None, *_: Any) -> Any:
            is_readable = slope is not None and is_in_memory(slope) and not is_recorded()
            return backward_by(ctx, slope, gradients[0] if is_readable else None)

    kernel = forward[0]
    operator.register_autograd(
        lambda ctx, slope, *_: backward_by(ctx, slope, fused_gradients), setup_context=setup
    )

    def call(*inputs: Any) -> Any:
        if is_recorded():
            return operator(*inputs)
        for value in inputs:
            # `Eager` refuses the transforms of torch.func, where the operator would lose a tangent.
            if isinstance(value, Tensor) and not is_in_memory(value):
                is_transformed = torch._C._are_functorch_transforms_active()
                return (Eager.apply if is_transformed else operator)(*inputs)
        return Eager.apply(*inputs)

    return call
