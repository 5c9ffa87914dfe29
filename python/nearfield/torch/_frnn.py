"""FRNN's two functions, with its arguments and its results."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .._numbers import positive, real
from ._batches import (
    Lengths,
    as_batches,
    check_integers,
    check_points,
    check_tensors,
    flat_rows,
    lengths_of,
)
from ._neighbors import indexes_of, search


class Grid:
    """The indexes over ``points2``, which :func:`frnn_grid_points` takes back for the same data.

    Unlike FRNN's, it serves any radius.
    """

    def __init__(self, points: Tensor, lengths: list[int]) -> None:
        self._indexes = indexes_of(points, lengths)
        self._lengths = lengths
        self._points = points.detach().nan_to_num()

    def _is_of(self, points: Tensor, lengths: list[int]) -> bool:
        is_alike = (self._points.device, self._lengths) == (points.device, lengths)
        return is_alike and torch.equal(self._points, points.detach().nan_to_num())


def _in_3d(points: Tensor, name: str) -> Tensor:
    if points.ndim != 3 or points.shape[2] not in (2, 3):
        raise ValueError(
            f"{name} must have the shape (N, P, 3) or (N, P, 2), not {tuple(points.shape)}; "
            "one cloud becomes a batch with [None]"
        )
    points = torch.nn.functional.pad(points, (0, 1)) if points.shape[2] == 2 else points
    check_points(points, name)
    return points


def _radii(r: float | Sequence[float] | Tensor, items: int) -> list[float | None]:
    given = r.reshape(-1).tolist() if isinstance(r, Tensor | np.ndarray) else r
    radii = [real(radius, "r") for radius in (given if isinstance(given, Sequence) else [given])]
    if len(radii) not in (1, items):
        raise ValueError(f"r must be one number, or one for each of {items} items")
    if not all(radius >= 0 for radius in radii):
        raise ValueError(f"r must be given, and be zero or more, not {given}")
    return [radii[item % len(radii)] for item in range(items)]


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
    radii = _radii(r, len(points))
    query_lengths = lengths_of(queries, lengths1, "lengths1")
    lengths = lengths_of(points, lengths2, "lengths2")
    if grid is None:
        grid = Grid(points, lengths)
    elif not isinstance(grid, Grid) or not grid._is_of(points, lengths):
        raise ValueError(
            "grid must come from a call with the same points2 and lengths2, or be None"
        )
    dists, idxs = search((queries, query_lengths), points, grid._indexes, k, radii, squared=True)
    nn = _gathered(points2, idxs) if return_nn else None
    return dists.masked_fill(idxs < 0, -1), idxs, nn, grid


def frnn_gather(x: Tensor, idxs: Tensor, lengths: Lengths = None) -> Tensor:
    """The rows of ``x`` (N, M, U) that ``idxs`` (N, L, K) names, as (N, L, K, U), with gradients.

    An index of -1 gives zeros, and so does one at or past its item's entry of ``lengths``.
    """
    check_tensors(x=x, idxs=idxs)
    check_integers(idxs, "idxs")
    if x.ndim != 3 or idxs.ndim != 3 or len(x) != len(idxs):
        shapes = f"{tuple(x.shape)} and {tuple(idxs.shape)}"
        raise ValueError(f"x and idxs must have the shapes (N, M, U) and (N, L, K), not {shapes}")
    if idxs.numel() > 0 and (highest := int(idxs.max())) >= x.shape[1]:
        raise ValueError(f"idxs names row {highest}, but x has {x.shape[1]} rows")
    if lengths is not None:
        ends = torch.tensor(lengths_of(x, lengths, "lengths"), device=x.device)
        idxs = idxs.long().masked_fill(idxs >= ends[:, None, None], -1)
    return _gathered(x, idxs.long())


def _gathered(x: Tensor, idxs: Tensor) -> Tensor:
    if x.shape[1] == 0:
        return x.new_zeros(*idxs.shape, x.shape[2])
    return x.flatten(0, 1)[flat_rows(idxs, x)].masked_fill(idxs[..., None] < 0, 0)
