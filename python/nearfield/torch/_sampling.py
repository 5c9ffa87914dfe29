"""Farthest point sampling of ragged and of padded batches."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.types import Number

from .. import _nearfield
from .._numbers import optional_positive, real, whole
from . import _kernels
from ._batches import Lengths, check_integers, check_tensors, lengths_of
from ._operators import without_gradient
from ._ragged import (
    Integers,
    Items,
    beside,
    groups_of,
    in_3d,
    items_of,
    ragged_points,
)

_DEFAULT_RATIO = 0.5
_ROUNDING = 2 * math.ulp(1.0)
# Random numbers are drawn below this, so that their remainders are uniform.
_MAX_DRAW = 1 << 62


def _too_few(count: int, finite: int, item: int | None) -> ValueError:
    whose = "src" if item is None else f"item {item} of src"
    return ValueError(f"count must be at most the {finite} finite points of {whose}, not {count}")


def padded_samples(
    points: Tensor, lengths: Tensor | None, starts: Tensor | None, count: int
) -> Tensor:
    samples = _kernels.farthest(points, lengths, starts, None, count)
    is_captured = points.is_cuda and torch.cuda.is_current_stream_capturing()
    if samples.numel() > 0 and not is_captured and (last := samples[:, -1].cpu()).min() < 0:
        item = int(last.argmin())
        lengths_of(points, None if lengths is None else lengths.tolist(), "lengths")
        raise _too_few(count, int((samples[item] >= 0).sum()), item if len(last) > 1 else None)
    return samples


def _finite_counts(points: Tensor, lengths: Integers) -> Integers:
    if len(points) == 0 or points.abs().max().item() <= _nearfield.LARGEST_COORDINATE:
        return lengths
    is_finite = (points.double().abs() <= _nearfield.LARGEST_COORDINATE).all(1).cpu().numpy()
    return np.add.reduceat(is_finite, np.cumsum(lengths) - lengths, dtype=np.int64)


def _check_ratio(ratio: float) -> None:
    if not 0 <= ratio <= 1:
        raise ValueError(f"ratio must be from 0 to 1, not {ratio}")


def _shares(sizes: Integers, ratio: Any, rounding: float = _ROUNDING) -> Integers:
    """Rounded up, unless only the ratio's own rounding lifts them: 0.07 of 100 points are 7."""
    for share in np.ravel(ratio).tolist():
        _check_ratio(share)
    exact = sizes * np.asarray(ratio, np.float64)
    nearest = np.round(exact)
    return np.where(abs(exact - nearest) <= rounding * exact, nearest, np.ceil(exact)).astype(int)


def _counts(finite: Integers, items: Items, ratio: float | Tensor, count: int | None) -> Integers:
    """The samples of each item that has rows."""
    if count is not None:
        if count > 0 and len(finite) < items.size:
            first_empty = np.count_nonzero(items.numbers == np.arange(len(finite)))
            raise _too_few(count, 0, int(first_empty))
        if len(short := np.flatnonzero(finite < count)):
            raise _too_few(count, finite[short[0]], items.numbers[short[0]])
        return np.full_like(finite, count)
    if not isinstance(ratio, Tensor):
        return _shares(finite, ratio)
    if ratio.numel() not in (1, items.size):
        raise ValueError(f"ratio must be one number, or one for each of the {items.size} items")
    ratios = ratio.double().cpu().reshape(-1).expand(items.size).numpy()[items.numbers]
    return _shares(finite, ratios, torch.finfo(ratio.dtype).eps if ratio.is_floating_point() else 0)


def ragged_samples(
    points: Tensor,
    batch: Tensor | None,
    ptr: Tensor | None,
    batch_size: int | None,
    ratios: Tensor | None,
    ratio: Number,
    count: int | None,
    seed: Tensor | None,
) -> Tensor:
    items = items_of(points, batch, batch_size, ptr)
    finite = _finite_counts(points, items.lengths)
    counts = _counts(finite, items, ratio if ratios is None else ratios, count)
    starts = np.zeros_like(counts)
    if seed is not None:
        starts = np.random.default_rng(int(seed)).integers(items.lengths)
    parts = []
    for group in groups_of(points, items.lengths):
        own = counts[group.members]
        settings = beside(points, np.stack([starts[group.members], own]))
        found = _kernels.farthest(
            group.points, group.lengths, settings[0], settings[1], int(own.max())
        )
        samples = found + group.rows[:, :1]
        parts.append(samples.flatten() if own.min() == own.max() else samples[found >= 0])
    if len(parts) < 2:
        return parts[0] if parts else points.new_empty(0, dtype=torch.int64)
    samples = torch.cat(parts)
    owners = torch.bucketize(samples, beside(points, np.cumsum(items.lengths)), right=True)
    return samples[owners.argsort(stable=True)]


_padded_samples = without_gradient(
    padded_samples,
    lambda points, _, __, count: points.new_empty((points.shape[0], count), dtype=torch.int64),
)
_ragged_samples = without_gradient(
    ragged_samples,
    lambda points, *_: points.new_empty(
        torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64
    ),
)


def _of_padded(src: Tensor, count: int, lengths: Lengths, random_start: bool) -> Tensor:
    items, rows = src.shape[:2]
    if count > rows:
        raise ValueError(f"count must be at most the {rows} points of src, not {count}")
    sizes, starts = lengths_of(src, lengths, "lengths"), None
    if random_start:
        draws = torch.randint(_MAX_DRAW, (items,), device=src.device)
        starts = draws % (max(rows, 1) if sizes is None else sizes.clamp(min=1))
    samples: Tensor = _padded_samples(src, sizes, starts, count)
    return samples


def _share_of(rows: int, ratio: float) -> int:
    """As ``_shares``, for numbers that the compiler may hold as symbols."""
    _check_ratio(ratio)
    return math.ceil(rows * ratio * (1 - _ROUNDING))


def _boundaries(ptr: Tensor | Sequence[int]) -> Tensor:
    ends = ptr if isinstance(ptr, Tensor) else torch.tensor(ptr, device="cpu")
    check_integers(ends, "ptr")
    if ends.ndim != 1:
        raise ValueError(f"ptr must have the shape (items + 1,), not {tuple(ends.shape)}")
    return ends


def farthest_points(
    src: Tensor,
    batch: Tensor | None = None,
    ratio: float | Tensor | None = None,
    random_start: bool = True,
    batch_size: int | None = None,
    ptr: Tensor | Sequence[int] | None = None,
    *,
    count: int | None = None,
    lengths: Lengths = None,
) -> Tensor:
    """Farthest point sampling of each item, with the arguments of torch_cluster's ``fps``.

    ``src`` is (n, 3), and its items are given by the sorted ``batch`` vector or by the boundaries
    ``ptr``. The result has the rows of ``src``, item after item: ``ratio`` of each one's finite
    points, rounded up, or ``count`` of them. The default is half. Points may have fewer than three
    coordinates.

    A padded ``src`` is (batch, n, 3), with ``lengths`` if it has padding. The result is then
    (batch, count), and counts the rows within each item.

    Each item starts at a point drawn from PyTorch's generator, or with ``random_start=False`` at
    its first finite point, and then goes on as :meth:`nearfield.CloudIndex.farthest` does. An item
    with fewer than ``count`` finite points raises ``ValueError``.
    """
    check_tensors(src=src)
    if isinstance(batch, int | float):
        meant = "count" if isinstance(batch, int) else "ratio"
        raise TypeError(f"batch must be a tensor; for so many samples, pass {meant}={batch}")
    if count is not None and ratio is not None:
        raise ValueError("give ratio or count, not both")
    count = None if count is None else whole(count, "count")
    share = _DEFAULT_RATIO if ratio is None or isinstance(ratio, Tensor) else real(ratio, "ratio")
    is_ragged = batch is not None or ptr is not None
    if src.ndim == 3:
        if is_ragged:
            raise ValueError("batch and ptr are for src of the shape (n, 3); this one has lengths")
        if count is None and (lengths is not None or isinstance(ratio, Tensor)):
            raise ValueError("count must be given, as all items of a padded src take as many")
        count = _share_of(src.shape[1], share) if count is None else count
        return _of_padded(in_3d(src.detach(), "src"), count, lengths, random_start)
    if lengths is not None:
        raise ValueError("lengths needs src of the shape (batch, n, 3); give batch or ptr")
    points = ragged_points(src.detach(), "src", batch)
    if count is not None and not is_ragged:
        return _of_padded(points[None], count, None, random_start)[0]
    samples: Tensor = _ragged_samples(
        points,
        batch,
        None if ptr is None else _boundaries(ptr),
        optional_positive(batch_size, "batch_size"),
        ratio.detach() if isinstance(ratio, Tensor) else None,
        share,
        count,
        torch.randint(_MAX_DRAW, (), device="cpu") if random_start else None,
    )
    return samples
