"""The compiled passes of each function, from checked tensors to new ones, with no autograd.

Points are (items, rows, 3) in float32 or float64, and lengths are int64 on their device. An input
with one item serves all the items; for a mesh it need not have that axis, which saves autograd a
view. An index comes as its handle, and 0 stands for none. One compiled graph serves any index, so
while it is made, a handle is only a symbol, and a cloud's ``size`` is given beside it. A
``Number``, unlike a ``float``, may be a symbol too, whose value comes from a tensor.
"""

import math
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.types import Number

from .. import _nearfield
from .._exchange import Exchange, with_room
from .._frameworks import TorchAdapter, torch_stream
from .._mesh import MeshWarning
from .._pickles import Index
from . import _refits
from ._batches import batch_size

_Result = TypeVar("_Result")

_MAX_SINGLE_TERMS = 1 << 15
_MIN_LARGE = 1 << 19


def _array(tensor: Tensor) -> tuple[int, int, int, int, bool]:
    strides = tensor.stride()
    step = strides[0] if len(strides) == 3 and tensor.shape[0] > 1 else 0
    return tensor.data_ptr(), step, strides[-2], strides[-1], tensor.itemsize == 4


def _address(tensor: Tensor | None) -> int:
    return tensor.data_ptr() if tensor is not None and tensor.numel() > 0 else 0


def _clouds(points: Tensor, lengths: Tensor | None) -> Any:
    *items, rows, _ = points.shape
    return _array(points), _address(lengths), items[0] if items else 1, rows


def _room(tensor: Tensor) -> tuple[int, bool]:
    return _address(tensor), tensor.itemsize == 4


def _call(kernel: Callable[..., _Result], like: Tensor, kept: Index | None, *args: Any) -> _Result:
    """Runs on the tensor's device: on a GPU's current stream, or on as many threads as PyTorch."""
    gpu = like.get_device()
    if gpu < 0:
        return kernel((torch.get_num_threads(), None), *args)
    place = torch.get_num_threads(), torch_stream(gpu, kept)
    return with_room(torch.cuda.empty_cache, kernel, place, *args)


def _parts(items: int, *tensors: Tensor | None) -> list[tuple[int, int, Any]]:
    """The first item, the items and the tensors of each call. Nearly every batch takes one."""
    if 0 < items <= _nearfield.MAX_ITEMS:
        return [(0, items, tensors)]
    parts = []
    for first in range(0, items, _nearfield.MAX_ITEMS):
        end = min(items, first + _nearfield.MAX_ITEMS)
        own = [t if t is None or t.ndim == 2 or len(t) < items else t[first:end] for t in tensors]
        parts.append((first, end - first, own))
    return parts


def points_of(handle: int, device: torch.device) -> Tensor:
    """The points of a ``CloudIndex`` as a batch of one, which it keeps for each device."""
    index = Index._of_handle(handle)
    kept: dict[torch.device, Tensor] = vars(index).setdefault("_tensors", {})
    if device in kept:
        # They must outlast the work on this stream, even if the index does not.
        if device.type == "cuda" and not torch.cuda.is_current_stream_capturing():
            kept[device].record_stream(torch.cuda.current_stream(device))
        return kept[device]
    with torch.inference_mode(False):
        if device.type == "cpu":
            points = torch.from_numpy(index._index.input()["points"])[None]
        else:
            rows: Tensor = Exchange({}, TorchAdapter(device.index)).answer(index._index.points)
            points = rows[None]
            if torch.cuda.is_current_stream_capturing():
                return points
            # Any stream may be the next to use them.
            torch.cuda.current_stream(device).synchronize()
    kept[device] = points
    return points


def _kind(first: Tensor, second: Tensor | None) -> torch.dtype:
    return first.dtype if second is None or second.dtype != torch.float64 else torch.float64


def empty_neighbors(queries: Tensor, points: Tensor | None, k: int) -> tuple[Tensor, Tensor]:
    shape = batch_size(queries, points), queries.shape[1], k
    index = queries.new_empty(shape, dtype=torch.int64)
    return queries.new_empty(shape, dtype=_kind(queries, points)), index


def _search(
    distance: tuple[int, bool],
    index: Tensor,
    clouds: tuple[Tensor, Tensor | None, Tensor | None, Tensor | None],
    handle: int,
    reach: tuple[float, Tensor | None],
    settings: tuple[int, bool, bool, float, float],
) -> None:
    """``distance`` is room for as many entries as ``index`` has."""
    kept = Index._of_handle(handle) if handle else None
    (start, is_single), (batch, rows, k) = distance, index.shape
    for first, items, parts in _parts(batch, index, *clouds, reach[1]):
        found, queries, query_lengths, points, lengths, radii = parts
        _call(
            _nearfield.batch_neighbors,
            queries,
            kept,
            items,
            (_clouds(queries, query_lengths), None if points is None else _clouds(points, lengths)),
            None if kept is None else kept._index,
            ((start + first * rows * k * (4 if is_single else 8), is_single), found.data_ptr()),
            (reach[0], _address(radii)),
            settings,
        )


def neighbors(
    queries: Tensor,
    points: Tensor | None,
    handle: int,
    query_lengths: Tensor | None,
    lengths: Tensor | None,
    radii: Tensor | None,
    radius: Number,
    k: int,
    exclude_self: bool,
    size: int,
    squared: bool,
) -> tuple[Tensor, Tensor]:
    """The distances and the indices. With no points and no index, the queries search themselves."""
    distance, index = empty_neighbors(queries, points, k)
    searched = points_of(handle, queries.device) if handle else points
    clouds = queries, query_lengths, searched, lengths
    settings = k, exclude_self, squared, math.inf, 1.0
    _search(_room(distance), index, clouds, handle, (radius, radii), settings)
    return distance, index


def _add_gradients(
    sums: tuple[Tensor, Tensor],
    clouds: tuple[Tensor, Tensor | None, Tensor, Tensor | None],
    index: Tensor,
    slope: Tensor,
    settings: tuple[bool, float],
) -> None:
    for _, items, parts in _parts(index.shape[0], *sums, *clouds, index, slope):
        of_queries, of_points, queries, query_lengths, points, lengths, found, slopes = parts
        _call(
            _nearfield.batch_neighbor_gradients,
            queries,
            None,
            items,
            (_clouds(queries, query_lengths), _clouds(points, lengths)),
            (found.data_ptr(), _array(slopes)),
            (_room(of_queries), _room(of_points)),
            (index.shape[2], *settings),
        )


def zero_gradients(
    first: Tensor, second: Tensor | None, wanted: list[bool], kind: torch.dtype | None = None
) -> tuple[Tensor, Tensor]:
    """One that is not wanted is empty."""
    of_first = first.new_zeros(first.shape if wanted[0] else 0, dtype=kind)
    if second is None or not wanted[1]:
        return of_first, first.new_empty(0)
    return of_first, second.new_zeros(second.shape, dtype=kind)


def _sum_kind(first: Tensor, second: Tensor, *indices: Tensor) -> torch.dtype | None:
    """Float64 if so many terms could meet at one point that float32 would lose some."""
    is_shared = first.shape[0] != second.shape[0]
    for index in indices:
        if (index.numel() if is_shared else index.shape[1] * index.shape[2]) > _MAX_SINGLE_TERMS:
            return torch.float64
    return None


def _narrowed(
    sums: tuple[Tensor, Tensor], first: Tensor, second: Tensor | None
) -> tuple[Tensor, Tensor]:
    like = second if second is not None and sums[1].ndim == 3 else first
    return sums[0].to(first.dtype), sums[1].to(like.dtype)


def neighbor_gradients(
    queries: Tensor,
    points: Tensor | None,
    handle: int,
    wanted: list[bool],
    index: Tensor,
    slope: Tensor,
    squared: bool,
) -> tuple[Tensor, Tensor]:
    searched = points_of(handle, queries.device) if handle else points
    kind = _sum_kind(queries, queries if searched is None else searched, index)
    sums = zero_gradients(queries, points, wanted, kind)
    if searched is None:
        _add_gradients(
            (sums[0], sums[0]), (queries, None, queries, None), index, slope, (squared, 0.0)
        )
    else:
        _add_gradients(sums, (queries, None, searched, None), index, slope, (squared, 0.0))
    return sums if kind is None else _narrowed(sums, queries, points)


def chamfer(
    a: Tensor,
    b: Tensor | None,
    handle: int,
    a_lengths: Tensor | None,
    b_lengths: Tensor | None,
    share: float | None,
    size: int,
    squared: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """The items' losses, or their sum times a ``share``; and the nearest points each way."""
    other = points_of(handle, a.device) if b is None else b
    items, rows, other_rows = batch_size(a, b), a.shape[1], other.shape[1]
    there = a.new_empty((items, rows, 1), dtype=torch.int64)
    back = there.new_empty((items, other_rows, 1))
    # The terms of both ways, so that one sum mostly gives the loss.
    terms = a.new_empty(items * (rows + other_rows), dtype=_kind(a, b))
    start, is_single = _room(terms)
    half = 0.5 if share is None else 0.5 * share
    for first, index, clouds, kept in [
        (0, there, (a, a_lengths, other, b_lengths), handle),
        (items * rows, back, (other, b_lengths, a, a_lengths), 0),
    ]:
        scale = half / max(1, index.shape[1] if clouds[1] is None else 1)
        room = start + first * terms.itemsize, is_single
        _search(room, index, clouds, kept, (math.inf, None), (1, False, squared, 0.0, scale))
    if share is not None and a_lengths is None and b_lengths is None:
        return terms.sum(), there, back
    ways = terms[: items * rows].view(items, rows), terms[items * rows :].view(items, other_rows)
    of_a, of_b = (
        way.sum(1) if lengths is None else way.sum(1) / lengths
        for way, lengths in zip(ways, (a_lengths, b_lengths), strict=True)
    )
    return of_a + of_b if share is None else (of_a + of_b).sum(), there, back


def chamfer_gradients(
    a: Tensor,
    b: Tensor | None,
    handle: int,
    wanted: list[bool],
    a_lengths: Tensor | None,
    b_lengths: Tensor | None,
    there: Tensor,
    back: Tensor,
    slope: Tensor,
    share: float | None,
    squared: bool,
) -> tuple[Tensor, Tensor]:
    other = points_of(handle, a.device) if b is None else b
    kind = _sum_kind(a, other, there, back)
    of_a, of_b = zero_gradients(a, b, wanted, kind)
    slopes = slope.as_strided((there.shape[0], 1, 1), (slope.stride(0) if slope.ndim else 0, 0, 0))
    settings = squared, 0.5 if share is None else 0.5 * share
    _add_gradients((of_a, of_b), (a, a_lengths, other, b_lengths), there, slopes, settings)
    _add_gradients((of_b, of_a), (other, b_lengths, a, a_lengths), back, slopes, settings)
    return (of_a, of_b) if kind is None else _narrowed((of_a, of_b), a, b)


def farthest(
    points: Tensor, lengths: Tensor | None, starts: Tensor | None, counts: Tensor | None, count: int
) -> Tensor:
    """``count`` samples of each item, with -1 beyond its ``counts`` or its finite points."""
    samples = points.new_empty((len(points), count), dtype=torch.int64)
    for _, _, (own, sizes, firsts, wanted, found) in _parts(
        len(points) if count else 0, points, lengths, starts, counts, samples[..., None]
    ):
        settings = _address(firsts), _address(wanted), count
        _call(_nearfield.batch_farthest, own, None, _clouds(own, sizes), settings, _address(found))
    return samples


def new_large(like: Tensor, shape: tuple[int, ...], kind: torch.dtype) -> Tensor:
    """As ``new_empty``. NumPy asks for huge pages, and small ones take as long as a search does."""
    if like.is_cuda or math.prod(shape) < _MIN_LARGE:
        return like.new_empty(shape, dtype=kind)
    return torch.from_numpy(np.empty(shape, f"i{kind.itemsize}")).view(kind)


def edge_counts(points: Tensor, lengths: Tensor | None, search: tuple[float, bool]) -> Tensor:
    """The count pass of a self-search, by its radius and whether a point leaves itself out."""
    counts = points.new_empty(points.shape[:2], dtype=torch.int64)
    clouds = _clouds(points, lengths)
    _call(_nearfield.batch_count_edges, points, None, clouds, search, _address(counts))
    return counts


def edge_rows(
    points: Tensor,
    lengths: Tensor | None,
    search: tuple[float, bool],
    offsets: Tensor,
    sizes: tuple[int, int],
) -> tuple[Tensor, Tensor]:
    """Its fill pass. ``sizes`` are the entries of all the rows, and of the longest."""
    distance, index = (new_large(points, sizes[:1], kind) for kind in (torch.float64, torch.int64))
    if sizes[0] > 0:
        clouds, arrays = _clouds(points, lengths), [*map(_address, (offsets, distance, index))]
        _call(_nearfield.batch_fill_edges, points, None, clouds, search, arrays, sizes)
    return distance, index


def empty_distances(
    points: Tensor, vertices: Tensor | None, faces: Tensor | None, wanted: list[bool]
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    shape = batch_size(points, vertices, faces), points.shape[-2]
    of_corners = (*shape, 3) if wanted[1] else (0,)
    is_batch = any(tensor is not None and tensor.ndim == 3 for tensor in (points, vertices, faces))
    return (
        points.new_empty(shape if is_batch else shape[1:], dtype=_kind(points, vertices)),
        points.new_empty((*shape, 3) if wanted[0] or wanted[1] else (0,), dtype=torch.float64),
        points.new_empty(of_corners, dtype=torch.int32),
        points.new_empty(of_corners, dtype=torch.float64),
    )


def distances(
    points: Tensor,
    vertices: Tensor | None,
    faces: Tensor | None,
    handle: int,
    wanted: list[bool],
    lengths: Tensor | None,
    sign: str,
    max_distance: Number | None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The distances, and if gradients are wanted, the directions, corners and weights for them."""
    found = empty_distances(points, vertices, faces, wanted)
    kept: Any = Index._of_handle(handle) if handle else None
    messages: list[str] = []
    is_readable = faces is None or faces.dtype in (torch.int32, torch.int64)
    indices = faces if faces is None or is_readable else faces.long()
    batch, (start, is_single) = batch_size(points, vertices, faces), _room(found[0])
    for first, items, parts in _parts(batch, *found[1:], points, lengths, vertices, indices):
        directions, corners, weights, queries, query_lengths, *mesh = parts
        distance = start + first * points.shape[-2] * found[0].itemsize, is_single
        if faces is None:
            meshes = kept._index
        else:
            counts = batch_size(*mesh), mesh[0].shape[-2], mesh[1].shape[-2]
            number = first if batch_size(vertices, faces) > 1 else None
            earlier = _refits.recall(faces, first, counts[1])
            meshes = _array(mesh[0]), _array(mesh[1]), counts, number, earlier
        notes, state = _call(
            _nearfield.batch_distances,
            points,
            kept,
            items,
            _clouds(queries, query_lengths),
            meshes,
            (distance, (_address(directions), _address(corners), _address(weights))),
            (sign, max_distance),
        )
        messages += notes if kept is None else kept._warnings(sign)
        if faces is not None and state is not None:
            _refits.keep(faces, first, counts[1], state)
    for message in dict.fromkeys(messages):
        warnings.warn(message, MeshWarning, stacklevel=6)
    return found


def distance_gradients(
    points: Tensor,
    vertices: Tensor | None,
    wanted: list[bool],
    directions: Tensor,
    corners: Tensor,
    weights: Tensor,
    slope: Tensor,
) -> tuple[Tensor, Tensor]:
    """Many terms may meet at a vertex, so those are summed in float64."""
    of_points = points.new_zeros(points.shape if wanted[0] else 0)
    of_vertices = weights.new_zeros(vertices.shape if vertices is not None and wanted[1] else 0)
    steps = [sums.shape[1] if batch_size(sums) > 1 else 0 for sums in (of_points, of_vertices)]
    tensors = of_points, of_vertices, directions, corners, weights, slope.unsqueeze(-1)
    for _, items, (to_points, to_vertices, *jacobian, slopes) in _parts(
        directions.shape[0], *tensors
    ):
        _call(
            _nearfield.batch_distance_gradients,
            points,
            None,
            (items, slope.shape[-1]),
            ([_address(array) for array in jacobian], _array(slopes)),
            (_room(to_points), steps[0]),
            (_room(to_vertices), steps[1]),
        )
    return of_points, of_vertices.to((points if vertices is None else vertices).dtype)
