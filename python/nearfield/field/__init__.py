"""Functions of position, with their grids, surfaces and training samples.

>>> import nearfield as nf
>>> ball = nf.field.Expression("length(x, y, z) - 1")
>>> ball([[3, 4, 0]])
array([4.])
>>> ball.sample(origin=[-1, -1, -1], spacing=0.5, shape=(5, 5, 5)).shape
(5, 5, 5)
>>> mesh = ball.surface(resolution=64)
"""

from .. import _fields
from ._base import Band, Field, Samples
from ._builtin import CloudDistance, Expression, IntegralMls, MeshDistance, WindingNumber
from ._cuda import CudaField
from ._grid import Grid

__all__ = [
    "Band",
    "CloudDistance",
    "CudaField",
    "Expression",
    "Field",
    "Grid",
    "IntegralMls",
    "MeshDistance",
    "Samples",
    "WindingNumber",
]
_fields.document_fields(globals())
