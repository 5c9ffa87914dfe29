"""The distance from points to a mesh, with gradients for both."""

from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor

from .._mesh import MeshIndex, Sign
from .._results import Feature
from ._batches import (
    Lengths,
    as_batches,
    batch_size,
    check_integers,
    check_points,
    check_shape,
    check_tensors,
    flat_rows,
    items_of,
    lengths_of,
    padded,
    placement,
    summed_into,
)


class _ClosestPoints(NamedTuple):
    """What gradients need of the closest points. All but the distance are zero if none is found."""

    distance: Tensor
    direction: Tensor
    """The gradient for the point."""
    corners: Tensor
    """The vertices of the closest face."""
    weights: Tensor


class _NoSecondDerivative(torch.autograd.Function):
    """Passes a gradient on, and raises if it is differentiated, where zero would be wrong."""

    @staticmethod
    def forward(ctx: Any, gradient: Tensor, *sources: Tensor) -> Tensor:
        return gradient.clone()

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> NoReturn:
        raise RuntimeError("mesh_distance has no second derivatives; detach its gradient")


class _Distances(torch.autograd.Function):
    """Attaches the distances that a search has found to the autograd graph.

    The closest point minimises the distance, so its sliding over the mesh adds nothing to the first
    derivative: a corner's gradient is the point's, reversed, times the corner's weight.
    """

    @staticmethod
    def forward(ctx: Any, points: Tensor, vertices: Tensor, *closest: Tensor) -> Tensor:
        ctx.save_for_backward(points, vertices, *closest[1:])
        return closest[0].to(torch.promote_types(points.dtype, vertices.dtype), copy=True)

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        points, vertices, direction, corners, weights = ctx.saved_tensors
        # A loss that is NaN in a row which found nothing must not spoil the others.
        terms = torch.where(direction != 0, slope.double()[..., None] * direction, 0)
        if torch.is_grad_enabled():
            terms = _NoSecondDerivative.apply(terms, points, vertices)
        of_points, of_vertices = None, None
        if ctx.needs_input_grad[0]:
            of_points = terms.sum_to_size(points.shape).to(points.dtype)
        if ctx.needs_input_grad[1]:
            shares = -weights[..., None] * terms[:, :, None]
            of_vertices = summed_into(vertices, flat_rows(corners, vertices), shares)
        return of_points, of_vertices, None, None, None, None


def _slope_along_normal(mesh: MeshIndex, found: Any, on_mesh: Tensor, sign: Sign) -> Tensor | int:
    """For points on the mesh, 1 if the distance rises along the normal, and -1 if it falls.

    An unsigned distance has its minimum there, and gets 0. A solid's faces may point either way,
    so its sign is probed on both sides.
    """
    if sign in ("none", "normal") or not on_mesh.any():
        return int(sign != "none")
    step = 2.0**-40 * max(abs(value) for corner in mesh._index.bounds() for value in corner)
    point = found.point[on_mesh]
    along = step * found.normal[on_mesh]
    ahead, behind = (torch.as_tensor(mesh.distance(point + way, sign)) for way in (along, -along))
    rising = torch.ones_like(found.normal[:, :1])
    rising[on_mesh] = torch.where((ahead < 0) & (behind > 0), -1.0, 1.0).to(rising)[:, None]
    return rising


def _closest_points(
    mesh: MeshIndex, faces: Tensor | None, points: Tensor, **settings: Any
) -> _ClosestPoints:
    found: Any = mesh.closest(points, **settings)
    offset = points - found.point
    side = found.distance.sign()[:, None]
    size = offset.abs().amax(1, keepdim=True)
    away = torch.nn.functional.normalize(offset / size, dim=1)
    # Over a face the normal is the direction, and near it the offset is mostly rounding.
    facing = (offset * found.normal).sum(1, keepdim=True).sign()
    over_face = (found.feature == Feature.FACE)[:, None]
    direction = side * torch.where(over_face, facing * found.normal, away)
    on_mesh = (size == 0) | (side == 0) | (over_face & (facing == 0))
    rising = _slope_along_normal(mesh, found, on_mesh[:, 0], settings["sign"])
    direction = torch.where(on_mesh, rising * found.normal, direction)
    hit = (found.face >= 0)[:, None]
    corners = found.face[:, None].expand(-1, 3) if faces is None else faces[found.face.clamp(min=0)]
    weights = torch.where(hit, found.barycentric, 0)
    return _ClosestPoints(found.distance, torch.where(hit, direction, 0), corners, weights)


def _meshes(vertices: Tensor, faces: Tensor) -> list[tuple[MeshIndex, Tensor | None]]:
    """The index of each item, with the faces that are not padding."""
    real = [rows[(rows != -1).any(1)] for rows in faces.long()]
    meshes: list[tuple[MeshIndex, Tensor | None]] = []
    for item in range(batch_size(vertices, faces)):
        own = vertices[item % len(vertices)], real[item % len(real)]
        try:
            meshes.append((MeshIndex(*own, **placement(vertices)), own[1]))
        except ValueError as error:
            where = f"item {item} of the batch: " if batch_size(vertices, faces) > 1 else ""
            raise ValueError(f"{where}{error}") from None
    return meshes


def mesh_distance(
    points: Tensor,
    vertices: Tensor | MeshIndex,
    faces: Tensor | None = None,
    *,
    sign: Sign = "auto",
    max_distance: float | None = None,
    lengths: Lengths = None,
) -> Tensor:
    """The distance from each point to a mesh, with gradients for the points and the vertices.

    ``sign`` and ``max_distance`` are those of :meth:`nearfield.MeshIndex.distance`. A point that
    finds nothing gets NaN, and no gradient. On the mesh, the gradient of a signed distance is the
    normal, and the gradient of an unsigned distance is zero.

    Each call builds a BVH on the host. For a mesh that does not change, pass a
    :class:`~nearfield.MeshIndex` in place of ``vertices`` and ``faces``.

    A tensor with no batch axis serves all the items. ``lengths`` counts each item's points, and
    rows past it get zero. Faces are padded with rows of -1, and unused vertices may hold anything.
    """
    tensors = {"points": points}
    if isinstance(vertices, MeshIndex) != (faces is None):
        raise TypeError("the mesh must be either vertices and faces, or a MeshIndex alone")
    if not isinstance(vertices, MeshIndex) and faces is not None:
        tensors |= {"vertices": vertices, "faces": faces}
    check_tensors(**tensors)
    for name, tensor in tensors.items():
        (check_integers if name == "faces" else check_points)(tensor, name)
        check_shape(tensor, name)
    batches = as_batches(**tensors)
    queries = batches[0]
    count = batch_size(*batches)
    items = items_of(queries, lengths_of(queries, lengths, "lengths"))
    if isinstance(vertices, MeshIndex):
        corners = queries.new_empty(1, 0, 3)
        meshes: list[tuple[MeshIndex, Tensor | None]] = [(vertices, None)]
    else:
        corners = batches[1]
        meshes = _meshes(*batches[1:])

    pairs = [(meshes[item % len(meshes)], items[item % len(items)]) for item in range(count)]
    shape = (count, queries.shape[1])
    kind = torch.promote_types(queries.dtype, corners.dtype)
    if torch.is_grad_enabled() and (queries.requires_grad or corners.requires_grad):
        closest = [
            _closest_points(*mesh, own, sign=sign, max_distance=max_distance) for mesh, own in pairs
        ]
        kinds = torch.float64, torch.float64, torch.int64, torch.float64
        columns = [
            padded([one[at] for one in closest], queries.new_empty(0, dtype=kinds[at]), size, 0)
            for at, size in enumerate([shape, *[(*shape, 3)] * 3])
        ]
        distance: Tensor = _Distances.apply(queries, corners, *columns)
    else:
        found: list[Any] = [mesh.distance(own, sign, max_distance) for (mesh, _), own in pairs]
        distance = padded(found, queries.new_empty(0, dtype=kind), shape, 0)
    return distance if any(tensor.ndim == 3 for tensor in tensors.values()) else distance[0]
