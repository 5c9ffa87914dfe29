"""The kNN graph and the radius graph of a ragged batch."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, overload

import numpy as np
import torch
from torch import Tensor
from torch.types import Number

from .. import _nearfield
from .._numbers import optional_positive, optional_real, positive
from . import _kernels
from ._batches import result_type
from ._operators import without_gradient
from ._ragged import Group, groups_of, items_of, ragged_points

Flow = Literal["source_to_target", "target_to_source"]
# The rows of `edge_index` that hold the neighbours, and the points that they are the neighbours of.
_SIDES = {"source_to_target": (0, 1), "target_to_source": (1, 0)}
# Longer rows within a radius are counted first, as most would be far from full.
_MAX_UNCOUNTED = 64


@contextmanager
def _room_for(edges: int, like: Tensor) -> Iterator[None]:
    if like.is_cpu:
        _nearfield.admit_edges(edges)
    try:
        yield
    except torch.cuda.OutOfMemoryError as error:
        size = f"{edges} edges need more than {32e-9 * edges:.1f} GB, which the GPU does not have"
        raise MemoryError(f"{size}; give each point fewer neighbours") from error


def _repeated(values: Tensor, times: Tensor | int, total: int) -> Tensor:
    """On the CPU this and the next use NumPy, which is several times as fast."""
    times = times.view(-1) if isinstance(times, Tensor) else times
    if values.is_cuda:
        return values.flatten().repeat_interleave(times, output_size=total)
    return torch.from_numpy(np.repeat(values.numpy(), np.asarray(times)))


def _selected(values: Tensor, mask: Tensor) -> Tensor:
    return values[mask] if values.is_cuda else torch.from_numpy(values.numpy()[mask.numpy()])


def _even_edges(group: Group, radius: float, k: int, loop: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The neighbours, the points that they are the neighbours of, and the distances."""
    points, rows = group.points.double(), group.rows
    with _room_for(rows.numel() * k, points):
        distance, index = _kernels.neighbors(
            points, None, 0, group.lengths, None, None, radius, k, not loop, 0, False
        )
        is_found = None if int(index[..., -1].min()) >= 0 else index >= 0
        index += rows[:, :1, None]
        if is_found is None:
            return index.view(-1), _repeated(rows, k, index.numel()), distance.view(-1)
        index, distance = _selected(index, is_found), _selected(distance, is_found)
        return index, _repeated(rows, is_found.sum(2, dtype=torch.int32), len(index)), distance


def _counted_edges(
    group: Group, radius: float, limit: int, loop: bool
) -> tuple[Tensor, Tensor, Tensor]:
    search = group.points, group.lengths, (radius, not loop)
    counts = _kernels.edge_counts(*search).clamp_(max=limit)
    offsets = torch.nn.functional.pad(counts.view(-1).cumsum(0), (1, 0))
    total, longest = torch.stack([offsets[-1], counts.max()]).tolist()
    with _room_for(total, counts):
        distance, index = _kernels.edge_rows(*search, offsets, (total, longest))
        if len(counts) > 1 or group.members[0] > 0:
            index += _repeated(group.rows[:, 0], counts.sum(1), total)
        return index, _repeated(group.rows, counts, total), distance


def _keep_loops(neighbors: Tensor, centres: Tensor, distance: Tensor) -> None:
    """A row that is full of a point's earlier duplicates ends in the point itself instead."""
    is_last = torch.nn.functional.pad(centres[1:] != centres[:-1], (0, 1), value=True)
    lacks_loop = is_last & (distance == 0) & (neighbors < centres)
    torch.where(lacks_loop, centres, neighbors, out=neighbors)


def _directions(points: Tensor) -> Tensor:
    """Unit vectors with the same bits on every device, and NaN for a zero vector."""
    points = points.double()
    points = points / points.abs().amax(1, keepdim=True)
    x, y, z = (points * points).T
    squares = x + y + z
    # PyTorch's root on the CPU is not rounded correctly.
    roots = squares.sqrt() if points.is_cuda else torch.from_numpy(np.sqrt(squares.numpy()))
    return points / roots[:, None]


def graph_edges(
    points: Tensor,
    batch: Tensor | None,
    batch_size: int | None,
    radius: Number,
    limit: int | None,
    loop: bool,
    cosine: bool,
    flow: str,
) -> tuple[Tensor, Tensor]:
    """``edge_index``, and the distances in float64."""
    if not radius >= 0:
        raise ValueError(f"r must be zero or more, not {radius}")
    lengths = items_of(points, batch, batch_size).lengths
    parts = []
    for group in groups_of(_directions(points) if cosine else points, lengths):
        others = group.points.shape[1] - (not loop)
        k = others if limit is None else min(limit, others)
        is_even = limit is not None and (k <= _MAX_UNCOUNTED or radius == math.inf)
        if k > 0:
            parts.append((_even_edges if is_even else _counted_edges)(group, radius, k, loop))
    if not parts:
        return points.new_empty(2, 0, dtype=torch.int64), points.new_empty(0, dtype=torch.float64)
    with _room_for(sum(len(part[0]) for part in parts), points):
        columns: Any = parts[0]
        if len(parts) > 1:
            columns = [torch.cat(column) for column in zip(*parts, strict=True)]
            order = columns[1].argsort(stable=True)
            columns = [column[order] for column in columns]
        if loop and limit is not None and len(columns[0]) > 0:
            _keep_loops(*columns)
        edge_index = _kernels.new_large(points, (2, len(columns[0])), torch.int64)
        torch.stack([columns[side] for side in _SIDES[flow]], out=edge_index)
        return edge_index, columns[2].square() / 2 if cosine else columns[2]


def _edge_shapes(points: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    edges = torch.library.get_ctx().new_dynamic_size()
    edge_index = points.new_empty((2, edges), dtype=torch.int64)
    return edge_index, points.new_empty(edges, dtype=torch.float64)


_graph_edges = without_gradient(graph_edges, _edge_shapes)


def _tracked(distance: Tensor, points: Tensor, edge_index: Tensor, cosine: bool) -> Tensor:
    """The same values, with the derivatives of their formula in PyTorch's operators."""
    first, second = (points.double().index_select(0, side) for side in edge_index)
    if cosine:
        first, second = (own / own.norm(dim=1, keepdim=True) for own in (first, second))
    squares = (first - second).square().sum(1)
    # Zeros are masked before the root, whose derivatives there are infinite.
    formula = squares / 2 if cosine else torch.where(squares > 0, squares, 1).sqrt()
    return distance + (formula - formula.detach())


def _graph(
    x: Tensor,
    batch: Tensor | None,
    batch_size: int | None,
    *,
    radius: float = math.inf,
    limit: int | None,
    loop: bool,
    cosine: bool = False,
    flow: str,
    return_distance: bool,
) -> Tensor | tuple[Tensor, Tensor]:
    if flow not in _SIDES:
        raise ValueError(f"flow must be 'source_to_target' or 'target_to_source', not {flow!r}")
    points, size = ragged_points(x, "x", batch), optional_positive(batch_size, "batch_size")
    found: tuple[Tensor, Tensor] = _graph_edges(
        points.detach(), batch, size, radius, limit, bool(loop), bool(cosine), flow
    )
    edge_index, distance = found
    if not return_distance:
        return edge_index
    if points.requires_grad and torch.is_grad_enabled():
        distance = _tracked(distance, points, edge_index, cosine)
    return edge_index, distance.to(result_type(x))


@overload
def radius_graph(
    x: Tensor,
    r: float | Tensor,
    batch: Tensor | None = ...,
    loop: bool = ...,
    max_num_neighbors: int | None = ...,
    flow: Flow = ...,
    num_workers: int = ...,
    batch_size: int | None = ...,
    *,
    return_distance: Literal[False] = ...,
) -> Tensor: ...
@overload
def radius_graph(
    x: Tensor,
    r: float | Tensor,
    batch: Tensor | None = ...,
    loop: bool = ...,
    max_num_neighbors: int | None = ...,
    flow: Flow = ...,
    num_workers: int = ...,
    batch_size: int | None = ...,
    *,
    return_distance: Literal[True],
) -> tuple[Tensor, Tensor]: ...
def radius_graph(
    x: Tensor,
    r: float | Tensor,
    batch: Tensor | None = None,
    loop: bool = False,
    max_num_neighbors: int | None = None,
    flow: Flow = "source_to_target",
    num_workers: int = 1,
    batch_size: int | None = None,
    *,
    return_distance: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """The edges to each point from all those of its item within ``r``, inclusive.

    The arguments are torch_cluster's, but by default no neighbour is dropped. With
    ``max_num_neighbors`` each point keeps its nearest, ties going to the lowest index. The rest is
    as for :func:`knn_graph`. Edges that cannot fit in memory raise ``MemoryError``.
    """
    radius = optional_real(r, "r")
    if radius is None:
        raise TypeError("r must be given, as in r=0.1")
    return _graph(
        x,
        batch,
        batch_size,
        radius=radius,
        limit=optional_positive(max_num_neighbors, "max_num_neighbors"),
        loop=loop,
        flow=flow,
        return_distance=return_distance,
    )


@overload
def knn_graph(
    x: Tensor,
    k: int,
    batch: Tensor | None = ...,
    loop: bool = ...,
    flow: Flow = ...,
    cosine: bool = ...,
    num_workers: int = ...,
    batch_size: int | None = ...,
    *,
    return_distance: Literal[False] = ...,
) -> Tensor: ...
@overload
def knn_graph(
    x: Tensor,
    k: int,
    batch: Tensor | None = ...,
    loop: bool = ...,
    flow: Flow = ...,
    cosine: bool = ...,
    num_workers: int = ...,
    batch_size: int | None = ...,
    *,
    return_distance: Literal[True],
) -> tuple[Tensor, Tensor]: ...
def knn_graph(
    x: Tensor,
    k: int,
    batch: Tensor | None = None,
    loop: bool = False,
    flow: Flow = "source_to_target",
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
    *,
    return_distance: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """The edges to each point from the ``k`` nearest of its item, with torch_cluster's arguments.

    ``x`` is (n, 3), or has fewer coordinates, and the sorted ``batch`` vector gives each row's
    item. The result is a (2, edges) ``edge_index``. Its first row has the neighbours, or its second
    with ``flow="target_to_source"``. Edges are sorted by the other row, and then by distance and
    index. With ``loop``, a point is one of its own neighbours. One that is not finite has no edge.

    ``return_distance`` also gives each edge's length, which has derivatives of any order, and a
    gradient of zero where it is zero. With ``cosine``, the distance is one minus the cosine, and a
    zero vector has no edge. ``num_workers`` has no effect: the threads are as many as PyTorch's.
    """
    return _graph(
        x,
        batch,
        batch_size,
        limit=positive(k, "k"),
        loop=loop,
        cosine=cosine,
        flow=flow,
        return_distance=return_distance,
    )
