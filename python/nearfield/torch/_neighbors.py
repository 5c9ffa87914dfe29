"""Distances between clouds, with gradients for both."""

import math
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from .._cloud import CloudIndex
from .._numbers import optional_real, positive
from ._batches import (
    Lengths,
    as_batches,
    batch_size,
    check_points,
    check_tensors,
    flat_rows,
    items_of,
    lengths_of,
    padded,
    placement,
    summed_into,
)


class Neighbors(NamedTuple):
    """The nearest points of each query, sorted by distance and then by index."""

    distance: Tensor
    """(..., n, k) Infinity for a missing entry, and in the rows of padding."""
    index: Tensor  # type: ignore[assignment]
    """(..., n, k) -1 for a missing entry, and in the rows of padding."""


class _Distances(torch.autograd.Function):
    """Attaches the distances that a search has found to the autograd graph."""

    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, points: Tensor, exact: Tensor, index: Tensor, squared: bool
    ) -> Tensor:
        ctx.save_for_backward(queries, points, index)
        ctx.squared = squared
        kind = torch.promote_types(queries.dtype, points.dtype)
        return exact.square().to(kind) if squared else exact.to(kind, copy=True)

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        queries, points, index = ctx.saved_tensors
        if points.numel() == 0:
            return torch.zeros_like(queries), torch.zeros_like(points), None, None, None
        kind = torch.promote_types(slope.dtype, torch.float32)
        rows = flat_rows(index, points)
        offset = queries.to(kind)[:, :, None] - points.reshape(-1, 3).to(kind)[rows]
        counts = (index >= 0)[..., None]
        # This pass is differentiated in turn, so missing entries are masked before they are used.
        if ctx.squared:
            direction = 2 * torch.where(counts, offset, 0)
        else:
            # Scaled first, so that no square of a tiny or a huge offset leaves the type's range.
            size = offset.detach().abs().amax(-1, keepdim=True)
            counts = counts & (size > 0)
            scaled = torch.where(counts, offset / torch.where(counts, size, 1), 1)
            direction = torch.nn.functional.normalize(scaled, dim=-1)
        terms = torch.where(counts, slope.to(kind)[..., None], 0) * direction
        of_queries, of_points = None, None
        if ctx.needs_input_grad[0]:
            of_queries = terms.sum(2).sum_to_size(queries.shape).to(queries.dtype)
        if ctx.needs_input_grad[1]:
            of_points = summed_into(points, rows, -terms)
        return of_queries, of_points, None, None, None


def indexes_of(points: Tensor, lengths: list[int]) -> list[CloudIndex]:
    return [CloudIndex(item, **placement(points)) for item in items_of(points, lengths)]


def search(
    queries: tuple[Tensor, list[int]] | None,
    points: Tensor,
    indexes: list[CloudIndex],
    k: int,
    radii: list[float | None],
    *,
    squared: bool,
    exclude_self: bool = False,
) -> Neighbors:
    """One search for each of the ``radii``. A batch of one item serves all of them."""
    query_points = points if queries is None else queries[0]
    given: list[Any] = [None] if queries is None else items_of(*queries)
    distances: list[Any] = []
    indices: list[Any] = []
    for item, radius in enumerate(radii):
        cloud = indexes[item % len(indexes)]
        own = given[item % len(given)]
        found = cloud.nearest(own, k, radius, exclude_self=exclude_self)
        distances.append(found.distance)
        indices.append(found.index)
    shape = len(radii), query_points.shape[1], k
    exact = padded(distances, query_points.new_empty(0, dtype=torch.float64), shape, math.inf)
    index = padded(indices, query_points.new_empty(0, dtype=torch.int64), shape, -1)
    return Neighbors(_Distances.apply(query_points, points, exact, index, squared), index)


def neighbor_distances(
    points: Tensor,
    reference: Tensor | None = None,
    k: int = 1,
    radius: float | None = None,
    *,
    lengths: Lengths = None,
    reference_lengths: Lengths = None,
    exclude_self: bool = False,
    squared: bool = False,
) -> Neighbors:
    """The ``k`` nearest of ``reference`` to each point, as ``CloudIndex(reference).nearest``.

    These kNN distances have gradients for both tensors. A distance of zero or a missing entry has a
    gradient of zero. With no ``reference`` the points search themselves, and ``exclude_self``
    leaves point i out of row i. A tensor with no batch axis serves all the items of the other.
    """
    tensors = {"points": points} | ({} if reference is None else {"reference": reference})
    check_tensors(**tensors)
    for name, tensor in tensors.items():
        check_points(tensor, name)
    if reference is None and reference_lengths is not None:
        raise ValueError("reference_lengths needs a reference; the points have lengths")
    if reference is not None and exclude_self:
        raise ValueError("exclude_self needs reference=None, so that the points search themselves")
    batches = as_batches(**tensors)
    k = positive(k, "k")
    given = searched = batches[0], lengths_of(batches[0], lengths, "lengths")
    if reference is not None:
        searched = batches[1], lengths_of(batches[1], reference_lengths, "reference_lengths")
    found = search(
        None if reference is None else given,
        searched[0],
        indexes_of(*searched),
        k,
        [optional_real(radius, "radius")] * batch_size(*batches),
        squared=squared,
        exclude_self=exclude_self,
    )
    is_batch = any(tensor.ndim == 3 for tensor in tensors.values())
    return found if is_batch else Neighbors(found.distance[0], found.index[0])


def chamfer_loss(
    a: Tensor,
    b: Tensor,
    *,
    a_lengths: Lengths = None,
    b_lengths: Lengths = None,
    squared: bool = False,
    reduction: Literal["mean", "sum", "none"] = "mean",
) -> Tensor:
    """The mean of the two directed mean distances between two clouds, with gradients for both.

    ``squared`` takes the means of the squared distances; PyTorch3D's loss is twice that.
    ``reduction`` joins the items of a batch. An item with no point raises ``ValueError``, and one
    with a point that is not finite has an infinite loss.
    """
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")
    check_tensors(a=a, b=b)
    check_points(a, "a")
    check_points(b, "b")
    first, second = as_batches(a=a, b=b)
    clouds = [
        (first, lengths_of(first, a_lengths, "a_lengths")),
        (second, lengths_of(second, b_lengths, "b_lengths")),
    ]
    if any(0 in lengths for _, lengths in clouds):
        raise ValueError("each item of a and of b must have at least one point")
    radii: list[float | None] = [None] * batch_size(first, second)
    kind = torch.promote_types(a.dtype, b.dtype)
    # A sum of many distances would overflow 16 bits.
    wide = [(cloud.to(torch.promote_types(kind, torch.float32)), rows) for cloud, rows in clouds]
    means = []
    for (own, lengths), other in (wide, wide[::-1]):
        found = search((own, lengths), other[0], indexes_of(*other), 1, radii, squared=squared)
        counts = torch.tensor(lengths, device=own.device)
        is_real = torch.arange(own.shape[1], device=own.device) < counts[:, None]
        means.append(torch.where(is_real, found.distance[..., 0], 0).sum(1) / counts)
    loss = (means[0] + means[1]) / 2
    if reduction == "none" and 3 in (a.ndim, b.ndim):
        return loss.to(kind)
    return (loss.mean() if reduction == "mean" else loss.sum()).to(kind)
