"""The distance from points to a mesh, with gradients for both."""

from typing import Any, NoReturn

import torch
from torch import Tensor

from .._mesh import MeshIndex, Sign, check_sign
from .._numbers import optional_real
from . import _kernels
from ._batches import (
    Lengths,
    check_integers,
    check_items,
    check_points,
    check_shape,
    check_tensors,
    flat_rows,
    lengths_of,
    result_type,
    summed_into,
    widened,
)
from ._operators import Pass, differentiable, only_wanted


class _NoSecondDerivative(torch.autograd.Function):
    """Passes a gradient on, and raises if it is differentiated, where zero would be wrong."""

    @staticmethod
    def forward(ctx: Any, gradient: Tensor, *sources: Tensor | None) -> Tensor:
        return gradient.clone()

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> NoReturn:
        raise RuntimeError("mesh_distance has no second derivatives; detach its gradient")


def _save(ctx: Any, inputs: Any, output: Any) -> None:
    ctx.save_for_backward(*inputs[:2], *output[1:])
    ctx.wanted = inputs[4]


def _backward(ctx: Any, slope: Tensor, fused: Pass | None) -> tuple[Tensor | None, ...]:
    points, vertices, directions, corners, weights = ctx.saved_tensors
    if any(needs and not has for needs, has in zip(ctx.needs_input_grad, ctx.wanted, strict=False)):
        raise RuntimeError(
            "mesh_distance was traced without this gradient; trace it with inputs that require it"
        )
    if fused is not None:
        sums = fused(points, vertices, ctx.wanted, directions, corners, weights, slope)
        return only_wanted(sums, ctx.wanted)
    # A loss that is NaN in a row which found nothing must not spoil the others.
    terms = torch.where(directions != 0, slope.double()[..., None] * directions, 0)
    if torch.is_grad_enabled():
        terms = _NoSecondDerivative.apply(terms, points, vertices)
    of_points, of_vertices = None, None
    if ctx.wanted[0]:
        of_points = terms.sum_to_size(points.shape).to(points.dtype)
    if ctx.wanted[1]:
        shares = -weights[..., None] * terms[:, :, None]
        batch = vertices if vertices.ndim == 3 else vertices[None]
        of_vertices = summed_into(batch, flat_rows(corners, batch), shares).view_as(vertices)
    return of_points, of_vertices


_distances = differentiable(
    (
        _kernels.distances,
        lambda points, vertices, faces, _, wanted, *__: _kernels.empty_distances(
            points, vertices, faces, wanted
        ),
    ),
    (_kernels.distance_gradients, lambda *inputs: _kernels.zero_gradients(*inputs[:3])),
    _save,
    _backward,
)


def mesh_distance(
    points: Tensor,
    vertices: Tensor | MeshIndex,
    faces: Tensor | None = None,
    *,
    sign: Sign = "auto",
    max_distance: float | Tensor | None = None,
    lengths: Lengths = None,
) -> Tensor:
    """The distance from each point to a mesh, with gradients for the points and the vertices.

    ``sign`` and ``max_distance`` are those of :meth:`nearfield.MeshIndex.distance`. A point that
    finds nothing gets NaN, and no gradient. On the mesh, the gradient of a signed distance is the
    normal, and the gradient of an unsigned distance is zero.

    The first call with a tensor of faces builds a BVH, and later ones refit it. For a mesh that
    does not change, pass a :class:`~nearfield.MeshIndex` in place of ``vertices`` and ``faces``.

    A tensor with no batch axis serves all the items. ``lengths`` counts each item's points, and
    rows past it get zero. Faces are padded with rows of -1, and unused vertices may hold anything.
    """
    if isinstance(vertices, MeshIndex) != (faces is None):
        raise TypeError("the mesh must be either vertices and faces, or a MeshIndex alone")
    tensors = {"points": points}
    if not isinstance(vertices, MeshIndex) and faces is not None:
        tensors |= {"vertices": vertices, "faces": faces}
    check_tensors(**tensors)
    for name, tensor in tensors.items():
        (check_integers if name == "faces" else check_points)(tensor, name)
    if faces is not None:
        check_shape(faces, "faces")
    check_sign(sign)
    check_items(**tensors)
    queries, *mesh = tensors.values()
    corners = widened(mesh[0]) if mesh else None
    wanted = [queries.requires_grad, corners is not None and corners.requires_grad]
    distance: Tensor = _distances(
        widened(queries),
        corners,
        mesh[1] if mesh else None,
        vertices._handle if isinstance(vertices, MeshIndex) else 0,
        wanted if torch.is_grad_enabled() else [False, False],
        lengths_of(queries, lengths, "lengths"),
        sign,
        optional_real(max_distance, "max_distance"),
    )[0].to(result_type(queries, *mesh[:1]))
    return distance
