"""FRNN's two functions, with its arguments and its results."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .._cloud import CloudIndex
from .._numbers import positive, real
from ._batches import (
    Lengths,
    as_batches,
    check_integers,
    check_points,
    check_tensors,
    flat_rows,
    lengths_of,
    result_type,
    to_device_of,
    widened,
)
from ._neighbors import search
from ._operators import value_check

# Smaller items are searched together faster than each in a BVH that is kept.
_MIN_KEPT_ROWS = 1 << 15
_OTHER_GRID = "grid must come from a call with the same points2 and lengths2, or be None"


class Grid:
    """Stands for ``points2``, and :func:`frnn_grid_points` takes it back for the same data.

    From its second use on, it keeps an index of each large item. It serves any radius.
    """

    def __init__(self, points: Tensor, lengths: Tensor | None) -> None:
        self._points = points.detach().clone()
        self._lengths = None if lengths is None else lengths.clone()
        self._indexes: list[CloudIndex] = []

    def _indexes_for(self, points: Tensor, lengths: Tensor | None) -> list[CloudIndex]:
        """It gives none if they would not pay, or checking the data would spoil a graph."""
        if torch.compiler.is_compiling() or (
            points.is_cuda and torch.cuda.is_current_stream_capturing()
        ):
            return []
        own, rows = self._points, points.shape[1]
        counts = [
            [rows] * len(own) if given is None else given.tolist()
            for given in (self._lengths, lengths)
        ]
        is_alike = own.device == points.device and counts[0] == counts[1]
        if not (is_alike and torch.equal(own.nan_to_num(), points.detach().nan_to_num())):
            raise ValueError(_OTHER_GRID)
        is_valid = all(0 <= count <= rows for count in counts[0])
        if rows >= _MIN_KEPT_ROWS and is_valid and not self._indexes:
            self._indexes = [
                CloudIndex(
                    item[:count], "auto" if own.is_cuda else "cpu", threads=torch.get_num_threads()
                )
                for item, count in zip(own, counts[0], strict=True)
            ]
        # An index gives no gradient for its points.
        return [] if points.requires_grad and torch.is_grad_enabled() else self._indexes


def _in_3d(points: Tensor, name: str) -> Tensor:
    if points.ndim != 3 or points.shape[2] not in (2, 3):
        raise ValueError(
            f"{name} must have the shape (N, P, 3) or (N, P, 2), not {tuple(points.shape)}; "
            "one cloud becomes a batch with [None]"
        )
    points = torch.nn.functional.pad(points, (0, 1)) if points.shape[2] == 2 else points
    check_points(points, name)
    return points


@value_check
def checked_radii(radii: Tensor) -> Tensor:
    for item, radius in enumerate(radii.tolist()):
        if not radius >= 0:
            raise ValueError(f"r must be zero or more, but item {item} has {radius}")
    return radii


def _radii(r: float | Sequence[float] | Tensor, batch: Tensor) -> tuple[Tensor | None, float]:
    """A radius for each item on the batch's device, or else the one for all."""
    items = batch.shape[0]
    if isinstance(r, Tensor) and r.is_cuda and batch.is_cuda:
        radii = r.detach().reshape(-1).double()
    elif isinstance(r, Tensor | np.ndarray) and torch.compiler.is_compiling():
        radii = checked_radii(torch.as_tensor(r).detach().reshape(-1).double())
    else:
        given = r.reshape(-1).tolist() if isinstance(r, Tensor | np.ndarray) else r
        values = [
            real(radius, "r") for radius in (given if isinstance(given, Sequence) else [given])
        ]
        if not all(radius >= 0 for radius in values):
            raise ValueError(f"r must be given, and be zero or more, not {given}")
        if len(values) == 1:
            return None, values[0]
        radii = torch.tensor(values, dtype=torch.float64, device="cpu")
    if radii.shape[0] not in (1, items):
        raise ValueError(f"r must be one number, or one for each of {items} items")
    return to_device_of(radii.expand(items), batch, "r"), math.inf


def frnn_grid_points(
    points1: Tensor,
    points2: Tensor,
    lengths1: Lengths = None,
    lengths2: Lengths = None,
    K: int = -1,
    r: float | Sequence[float] | Tensor = -1,
    grid: Grid | None = None,
    return_nn: bool = False,
    return_sorted: bool = True,
    radius_cell_ratio: float = 2.0,
) -> tuple[Tensor, Tensor, Tensor | None, Grid]:
    """The ``K`` nearest of ``points2`` (N, P2, 3) within ``r`` of each of ``points1`` (N, P1, 3).

    It gives ``dists`` and ``idxs``, which are (N, P1, K) and padded with -1, ``nn`` and ``grid``.
    ``dists`` are squared, ascending and differentiable. ``nn`` holds the neighbours themselves, and
    zeros for padding, if ``return_nn`` is set. ``K`` and ``r`` are required, and ``r`` is
    inclusive. Rows are always sorted, and ``radius_cell_ratio`` has no effect.
    """
    check_tensors(points1=points1, points2=points2)
    queries, points = as_batches(
        points1=_in_3d(points1, "points1"), points2=_in_3d(points2, "points2")
    )
    if points1.shape[2] != points2.shape[2]:
        raise ValueError("points1 and points2 must have the same number of coordinates")
    k = positive(K, "K")
    radii, radius = _radii(r, points)
    kind, queries, points = result_type(queries, points), widened(queries), widened(points)
    query_lengths = lengths_of(queries, lengths1, "lengths1")
    lengths = lengths_of(points, lengths2, "lengths2")
    if not isinstance(grid, Grid | None):
        raise ValueError(_OTHER_GRID)
    indexes = [] if grid is None else grid._indexes_for(points, lengths)
    settings = radius, k, False
    if indexes:
        queries = queries.to(torch.promote_types(queries.dtype, points.dtype))

        def of_item(item: int, index: CloudIndex) -> tuple[Tensor, Tensor]:
            own = [
                None if t is None else t[item : item + 1] for t in (queries, query_lengths, radii)
            ]
            found: tuple[Tensor, Tensor] = search(
                own[0], None, index._handle, own[1], None, own[2], *settings, len(index), True
            )
            return found

        dists, idxs = map(torch.cat, zip(*map(of_item, range(len(indexes)), indexes), strict=True))
    else:
        dists, idxs = search(queries, points, 0, query_lengths, lengths, radii, *settings, 0, True)
    nn = _gathered(points2, idxs).to(result_type(points2)) if return_nn else None
    dists = dists.masked_fill(dists.isinf() & (idxs < 0), -1).to(kind)
    return dists, idxs, nn, Grid(points, lengths) if grid is None else grid


def frnn_gather(x: Tensor, idxs: Tensor, lengths: Lengths = None) -> Tensor:
    """The rows of ``x`` (N, M, U) that ``idxs`` (N, L, K) names, as (N, L, K, U), with gradients.

    An index of -1 gives zeros. As in FRNN, ``lengths`` has no effect. An index past the rows raises
    ``ValueError``, or gives NaN where checking it would take a wait for the GPU.
    """
    check_tensors(x=x, idxs=idxs)
    check_integers(idxs, "idxs")
    if x.ndim != 3 or idxs.ndim != 3 or x.shape[0] != idxs.shape[0]:
        shapes = f"{tuple(x.shape)} and {tuple(idxs.shape)}"
        raise ValueError(f"x and idxs must have the shapes (N, M, U) and (N, L, K), not {shapes}")
    idxs, rows = idxs.long(), x.shape[1]
    if x.is_floating_point() and x.is_cuda:
        return _gathered(x, idxs.clamp(max=rows - 1)).masked_fill(idxs[..., None] >= rows, math.nan)
    return _gathered(x, checked_indices(idxs, rows))


@value_check
def checked_indices(idxs: Tensor, rows: int) -> Tensor:
    if idxs.numel() > 0 and (highest := int(idxs.max())) >= rows:
        item = int(idxs.flatten(1).amax(1).argmax())
        raise ValueError(f"idxs names row {highest}, but x has {rows} rows, in item {item}")
    return idxs


def _gathered(x: Tensor, idxs: Tensor) -> Tensor:
    if x.shape[1] == 0:
        return x.new_zeros(*idxs.shape, x.shape[2])
    return x.flatten(0, 1)[flat_rows(idxs, x)].masked_fill(idxs[..., None] < 0, 0)
