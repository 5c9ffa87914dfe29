"""Distances between clouds, with gradients for both."""

import math
import weakref
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from .._cloud import CloudIndex
from .._numbers import optional_real, positive
from .._pickles import Index
from .._tracing import is_recorded
from . import _kernels
from ._batches import (
    Lengths,
    batch_size,
    clouds_of,
    flat_rows,
    lengths_of,
    result_type,
    summed_into,
    widened,
)
from ._operators import Pass, define, differentiable, only_wanted


class Neighbors(NamedTuple):
    """The nearest points of each query, sorted by distance and then by index."""

    distance: Tensor
    """(..., n, k) Infinity for a missing entry, and in the rows of padding."""
    index: Tensor  # type: ignore[assignment]
    """(..., n, k) -1 for a missing entry, and in the rows of padding."""


def indexed_points(handle: int, size: int, like: Tensor) -> Tensor:
    return _kernels.points_of(handle, like.device).clone()


_indexed_points = define(
    indexed_points, lambda _, size, like: like.new_empty(1, size, 3, dtype=torch.float64)
)


def holding(queries: Tensor, handle: int) -> Tensor:
    """A copy whose memory keeps an index alive, as a graph saves only tensors."""
    copy = queries.clone()
    weakref.finalize(copy.untyped_storage(), id, Index._of_handle(handle))
    return copy


_holding = define(holding, lambda queries, _: torch.empty_like(queries))
_holding.register_autograd(lambda _, slope: (slope, None))


def _queries_of(queries: Tensor, reference: object) -> Tensor:
    """What a search of ``reference`` takes, and saves for its backward pass."""
    queries = widened(queries)
    if isinstance(reference, CloudIndex):
        reference._check_plain("nearfield.torch")
        if queries.requires_grad and is_recorded():
            queries = _holding(queries, reference._handle)
    return queries


def _composed_gradients(
    queries: Tensor, points: Tensor, index: Tensor, slope: Tensor, squared: bool
) -> tuple[Tensor, Tensor]:
    """The backward pass in PyTorch's operators."""
    if points.numel() == 0:
        return torch.zeros_like(queries), torch.zeros_like(points)
    rows = flat_rows(index, points)
    offset = queries[:, :, None] - points.reshape(-1, 3)[rows]
    counts = (index >= 0)[..., None]
    # This pass is differentiated in turn, so missing entries are masked before they are used.
    if squared:
        direction = 2 * torch.where(counts, offset, 0)
    else:
        # Scaled first, so that no square of a tiny or a huge offset leaves the type's range.
        size = offset.detach().abs().amax(-1, keepdim=True)
        counts = counts & (size > 0)
        scaled = torch.where(counts, offset / torch.where(counts, size, 1), 1)
        direction = torch.nn.functional.normalize(scaled, dim=-1)
    terms = torch.where(counts, slope[..., None], 0) * direction
    of_queries = terms.sum(2).sum_to_size(queries.shape).to(queries.dtype)
    return of_queries, summed_into(points, rows, -terms)


def _keep(ctx: Any, inputs: Any) -> None:
    """The index is held too, as its handle does not keep it alive."""
    ctx.wanted = [own is not None and own.requires_grad for own in inputs[:2]]
    ctx.handle, ctx.size, ctx.squared = inputs[2], inputs[-2], inputs[-1]
    ctx.index = Index._of_handle(ctx.handle) if isinstance(ctx.handle, int) and ctx.handle else None


def _save_neighbors(ctx: Any, inputs: Any, output: Any) -> None:
    ctx.save_for_backward(*inputs[:2], output[1])
    _keep(ctx, inputs)


def _neighbors_backward(ctx: Any, slope: Tensor, fused: Pass | None) -> tuple[Tensor | None, ...]:
    queries, points, index = ctx.saved_tensors
    if fused is not None:
        sums = fused(queries, points, ctx.handle, ctx.wanted, index, slope, ctx.squared)
        return only_wanted(sums, ctx.wanted)
    if points is None and not ctx.handle:
        first, second = _composed_gradients(queries, queries, index, slope, ctx.squared)
        return first + second, None
    searched = _indexed_points(ctx.handle, ctx.size, queries.detach()) if ctx.handle else points
    return only_wanted(
        _composed_gradients(queries, searched, index, slope, ctx.squared), ctx.wanted
    )


def _save_chamfer(ctx: Any, inputs: Any, output: Any) -> None:
    ctx.save_for_backward(*inputs[:2], *inputs[3:5], *output[1:])
    ctx.share = inputs[5]
    _keep(ctx, inputs)


def _chamfer_backward(ctx: Any, slope: Tensor, fused: Pass | None) -> tuple[Tensor | None, ...]:
    a, b, a_lengths, b_lengths, there, back = ctx.saved_tensors
    if fused is not None:
        found = a_lengths, b_lengths, there, back
        sums = fused(a, b, ctx.handle, ctx.wanted, *found, slope, ctx.share, ctx.squared)
        return only_wanted(sums, ctx.wanted)
    b = _indexed_points(ctx.handle, ctx.size, a.detach()) if ctx.handle else b
    slope = slope if ctx.share is None else (ctx.share * slope).expand(there.shape[0])

    def one_way(
        own: Tensor, other: Tensor, lengths: Tensor | None, index: Tensor
    ) -> tuple[Tensor, Tensor]:
        share = slope / (2 * (own.shape[1] if lengths is None else lengths))
        return _composed_gradients(own, other, index, share[:, None, None], ctx.squared)

    (of_a, of_b), (more_of_b, more_of_a) = (
        one_way(a, b, a_lengths, there),
        one_way(b, a, b_lengths, back),
    )
    return only_wanted((of_a + more_of_a, of_b + more_of_b), ctx.wanted)


def _gradient_shapes(
    first: Tensor, second: Tensor | None, _: int, wanted: list[bool], *__: Any
) -> Any:
    return _kernels.zero_gradients(first, second, wanted)


def _chamfer_shapes(a: Tensor, b: Tensor | None, *others: Any) -> Any:
    *_, share, size, _ = others
    distance, there = _kernels.empty_neighbors(a, b, 1)
    back = there.new_empty(there.shape[0], size if b is None else b.shape[1], 1)
    return distance.new_empty(there.shape[:1] if share is None else ()), there, back


search = differentiable(
    (_kernels.neighbors, lambda *inputs: _kernels.empty_neighbors(inputs[0], inputs[1], inputs[7])),
    (_kernels.neighbor_gradients, _gradient_shapes),
    _save_neighbors,
    _neighbors_backward,
)
_chamfer = differentiable(
    (_kernels.chamfer, _chamfer_shapes),
    (_kernels.chamfer_gradients, _gradient_shapes),
    _save_chamfer,
    _chamfer_backward,
)


def neighbor_distances(
    points: Tensor,
    reference: Tensor | CloudIndex | None = None,
    k: int = 1,
    radius: float | Tensor | None = None,
    *,
    lengths: Lengths = None,
    reference_lengths: Lengths = None,
    exclude_self: bool = False,
    squared: bool = False,
) -> Neighbors:
    """The ``k`` nearest of ``reference`` to each point, as ``CloudIndex(reference).nearest``.

    These kNN distances have gradients for both tensors. A distance of zero or a missing entry has a
    gradient of zero. With no ``reference`` the points search themselves, and ``exclude_self``
    leaves point i out of row i. A tensor with no batch axis serves all the items of the other, and
    so does a :class:`~nearfield.CloudIndex`, which saves the build.
    """
    is_tensor = reference is not None and not isinstance(reference, CloudIndex)
    tensors: dict[str, Any] = {"points": points} | ({"reference": reference} if is_tensor else {})
    queries, *searched = clouds_of(**tensors)
    if not is_tensor and reference_lengths is not None:
        raise ValueError("reference_lengths needs a reference tensor; the points have lengths")
    if reference is not None and exclude_self:
        raise ValueError("exclude_self needs reference=None, so that the points search themselves")
    reach = optional_real(radius, "radius")
    distance, index = search(
        _queries_of(queries, reference),
        widened(searched[0]) if searched else None,
        reference._handle if isinstance(reference, CloudIndex) else 0,
        lengths_of(queries, lengths, "lengths"),
        lengths_of(searched[0], reference_lengths, "reference_lengths") if searched else None,
        None,
        math.inf if reach is None else reach,
        positive(k, "k"),
        bool(exclude_self),
        reference._len if isinstance(reference, CloudIndex) else 0,
        bool(squared),
    )
    distance = distance.to(result_type(queries, *searched))
    is_batch = any(tensor.ndim == 3 for tensor in tensors.values())
    return (
        Neighbors(distance, index) if is_batch else Neighbors(distance.squeeze(0), index.squeeze(0))
    )


def chamfer_loss(
    a: Tensor | CloudIndex,
    b: Tensor | CloudIndex,
    *,
    a_lengths: Lengths = None,
    b_lengths: Lengths = None,
    squared: bool = False,
    reduction: Literal["mean", "sum", "none"] = "mean",
) -> Tensor:
    """The mean of the two directed mean distances between two clouds, with gradients for both.

    One of them may be a :class:`~nearfield.CloudIndex`, which serves all the items. ``squared``
    takes the means of the squared distances; PyTorch3D's loss is twice that. ``reduction`` joins
    the items of a batch. An item with no point raises ``ValueError``, and one with a point that is
    not finite has an infinite loss.
    """
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")
    first, last = ("a", a, a_lengths), ("b", b, b_lengths)
    if isinstance(a, CloudIndex):
        first, last = last, first
    kept = last[1] if isinstance(last[1], CloudIndex) else None
    if kept is not None and last[2] is not None:
        raise ValueError(f"{last[0]}_lengths needs a tensor, and `{last[0]}` is an index")
    given: Any = {"a": a, "b": b} if kept is None else {first[0]: first[1]}
    clouds = clouds_of(**given)
    items = batch_size(*clouds)
    if items > 0 and 0 in (clouds[0].shape[1], clouds[1].shape[1] if kept is None else kept._len):
        raise ValueError("each item of a and of b must have at least one point")
    is_each = reduction == "none" and any(cloud.ndim == 3 for cloud in given.values())
    # A compiled graph would have to be made again for each number of items.
    is_fixed = items > 0 and not torch.compiler.is_compiling()
    share = (1 / items if reduction == "mean" else 1.0) if is_fixed and not is_each else None
    loss: Tensor = _chamfer(
        _queries_of(clouds[0], kept),
        widened(clouds[1]) if kept is None else None,
        0 if kept is None else kept._handle,
        lengths_of(clouds[0], first[2], f"{first[0]}_lengths", may_be_empty=False),
        lengths_of(clouds[-1], last[2], f"{last[0]}_lengths", may_be_empty=False),
        share,
        0 if kept is None else kept._len,
        bool(squared),
    )[0]
    if share is None and not is_each:
        loss = loss.mean() if reduction == "mean" else loss.sum()
    return loss.to(result_type(*clouds))
