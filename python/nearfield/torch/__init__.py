"""Exact distances with gradients, for PyTorch tensors on the CPU and on CUDA.

Searches are decided in float64, and results are rounded once to the type of the input. Tensors are
(n, 3), or (batch, n, 3) with ``lengths`` for the rows that are not padding. Sampling and graphs
take ragged batches, as torch_cluster does. A gradient at distance zero is finite. Only the
distances between points have second derivatives.

>>> import torch
>>> from nearfield.torch import mesh_distance
>>> points = torch.tensor([[0.25, 0.25, -2.0]], requires_grad=True)
>>> vertices = torch.tensor([[0.0, 0, 0], [1, 0, 0], [0, 1, 0]], requires_grad=True)
>>> mesh_distance(points, vertices, torch.tensor([[0, 1, 2]])).sum().backward()
>>> points.grad.tolist(), vertices.grad[:, 2].tolist()
([[0.0, 0.0, 1.0]], [-0.5, -0.25, -0.25])
"""

from .. import _extras, _fields

with _extras.extra("torch"):
    from ._frnn import Grid, frnn_gather, frnn_grid_points
    from ._graphs import knn_graph, radius_graph
    from ._mesh import mesh_distance
    from ._neighbors import Neighbors, chamfer_loss, neighbor_distances
    from ._sampling import farthest_points

__all__ = [
    "Grid",
    "Neighbors",
    "chamfer_loss",
    "farthest_points",
    "frnn_gather",
    "frnn_grid_points",
    "knn_graph",
    "mesh_distance",
    "neighbor_distances",
    "radius_graph",
]

_fields.document_fields(globals())
