"""Ragged batches, as PyTorch Geometric has them: the rows of all the items in one (n, 3) tensor.

The kernels take padded batches. Items are padded in groups of like size, so that a large cloud
among many small ones costs no more than its own rows. Nearly every batch is one group.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .. import _nearfield
from ._batches import check_integers, check_tensors, widened

Integers = NDArray[np.int64]

# A group has up to so many times the rows of its items, or else few rows.
_MAX_PADDING = 4
_FEW_ROWS = 1 << 14


def in_3d(points: Tensor, name: str) -> Tensor:
    """Points of up to three coordinates as the kernels read them, with zeros for the others."""
    if not points.is_floating_point():
        raise TypeError(f"{name} must hold floats, not {points.dtype}; use .float() or .double()")
    if not 1 <= points.shape[-1] <= 3:
        raise ValueError(f"{name} must have 1, 2 or 3 coordinates, not {points.shape[-1]}")
    missing = 3 - points.shape[-1]
    return widened(torch.nn.functional.pad(points, (0, missing)) if missing else points)


def ragged_points(points: Any, name: str, batch: Any) -> Tensor:
    """Checks the points and their ``batch`` vector, as far as shapes and types go."""
    check_tensors(**{name: points} | ({} if batch is None else {"batch": batch}))
    if points.ndim not in (1, 2):
        raise ValueError(
            f"{name} must have the shape (n, 3), not {tuple(points.shape)}; "
            "put all the items in it, and number them in `batch`"
        )
    if batch is not None:
        check_integers(batch, "batch")
        if batch.shape != points.shape[:1]:
            raise ValueError(
                f"batch must have the shape ({points.shape[0]},), not {tuple(batch.shape)}"
            )
    return in_3d(points if points.ndim == 2 else points[:, None], name)


class Items(NamedTuple):
    """The items that have rows."""

    numbers: Integers
    lengths: Integers
    size: int
    """The items of the batch, those with no row included."""


def _check_may_wait(points: Tensor) -> None:
    """A wait would spoil a capture, so it is refused first."""
    if points.is_cuda and torch.cuda.is_current_stream_capturing():
        raise RuntimeError(
            "the size of this result depends on the data, so a CUDA graph cannot capture it; "
            "give a padded batch to farthest_points or neighbor_distances"
        )


def items_of(
    points: Tensor, batch: Tensor | None, batch_size: int | None, ptr: Tensor | None = None
) -> Items:
    _check_may_wait(points)
    rows = len(points)
    if ptr is not None:
        return _items_between(rows, ptr)
    if batch is None or rows == 0:
        own = np.full(min(rows, 1), rows, np.int64)
        return Items(np.zeros_like(own), own, batch_size or int(batch is None))
    runs = torch.unique_consecutive(batch.long(), return_counts=True)
    numbers, lengths = torch.stack(runs).cpu().numpy()
    if len(falls := np.flatnonzero(numbers[1:] < numbers[:-1])):
        before, after = numbers[falls[0] : falls[0] + 2]
        raise ValueError(f"batch must be sorted, but item {after} follows item {before}")
    if numbers[0] < 0:
        raise ValueError(f"batch must count from 0, but has {numbers[0]}")
    if batch_size is not None and numbers[-1] >= batch_size:
        raise ValueError(f"batch_size is {batch_size}, but batch has item {numbers[-1]}")
    return Items(numbers, lengths, batch_size or int(numbers[-1]) + 1)


def _items_between(rows: int, ptr: Tensor) -> Items:
    ends = ptr.cpu().numpy().astype(np.int64)
    lengths = np.diff(ends)
    if len(ends) == 0 or ends[0] != 0 or ends[-1] != rows or (lengths < 0).any():
        shown = np.array2string(ends, threshold=8, separator=", ")
        raise ValueError(f"ptr must rise from 0 to the {rows} points, but is {shown}")
    numbers = np.flatnonzero(lengths)
    return Items(numbers, lengths[numbers], len(lengths))


def beside(points: Tensor, values: Integers) -> Tensor:
    # Memory that is not pinned has been read when the copy returns.
    return torch.from_numpy(values).to(points.device, non_blocking=True)


class Group(NamedTuple):
    """Some items as a padded batch."""

    members: Integers
    """Their places among the items that have rows."""
    points: Tensor
    lengths: Tensor | None
    rows: Tensor
    """(items, rows) Each row's place in the ragged batch, which means nothing for padding."""


def _like_sized(lengths: Integers) -> Iterator[Integers]:
    padded = len(lengths) * int(lengths.max(initial=0))
    if padded <= max(_MAX_PADDING * int(lengths.sum()), _FEW_ROWS):
        classes = np.zeros_like(lengths)
    else:
        classes = np.emath.logn(_MAX_PADDING, lengths).astype(np.int64)
    for own in np.flatnonzero(np.bincount(classes)):
        members = np.flatnonzero(classes == own)
        for first in range(0, len(members), _nearfield.MAX_ITEMS):
            yield members[first : first + _nearfield.MAX_ITEMS]


def groups_of(points: Tensor, lengths: Integers) -> Iterator[Group]:
    firsts = np.cumsum(lengths) - lengths
    for members in _like_sized(lengths):
        own = lengths[members]
        shape = len(own), int(own.max())
        if len(own) == len(lengths) and shape[0] * shape[1] == len(points):
            rows = torch.arange(len(points), device=points.device).view(shape)
            yield Group(members, points.unflatten(0, shape), None, rows)
            continue
        starts, counts = beside(points, np.stack([firsts[members], own]))
        rows = starts[:, None] + torch.arange(shape[1], device=points.device)
        padded = points.index_select(0, rows.clamp(max=len(points) - 1).view(-1))
        yield Group(members, padded.unflatten(0, shape), counts, rows)
