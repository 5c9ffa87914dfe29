"""Exact 3-D proximity: float64 answers that are the same bits on every device.

>>> import nearfield as nf
>>> mesh = nf.MeshIndex([[0, 0, 0], [1, 0, 0], [0, 1, 0]], [[0, 1, 2]])
>>> mesh.distance([[0.25, 0.25, 2], [4, 0, -4]])
array([ 2., -5.])
"""

from ._devices import DeviceStatus, devices
from ._mesh import MeshIndex, MeshWarning
from ._nearfield import __version__
from ._results import Closest, Feature, MeshDescription, RayHits

__all__ = [
    "Closest",
    "DeviceStatus",
    "Feature",
    "MeshDescription",
    "MeshIndex",
    "MeshWarning",
    "RayHits",
    "__version__",
    "devices",
]
