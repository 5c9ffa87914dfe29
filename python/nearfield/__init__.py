"""Exact 3-D proximity: float64 answers that are the same bits on every device.

>>> import nearfield as nf
>>> mesh = nf.MeshIndex([[0, 0, 0], [1, 0, 0], [0, 1, 0]], [[0, 1, 2]])
>>> mesh.distance([[0.25, 0.25, 2], [4, 0, -4]])
array([ 2., -5.])
>>> cloud = nf.CloudIndex([[0, 0, 0], [3, 4, 0], [3, 4, 1]])
>>> cloud.nearest([3, 4, 3], k=2).index
array([[2, 1]])
"""

from . import _fields, field, spatial
from ._clearance import Clearance
from ._cloud import CloudIndex
from ._devices import DeviceStatus, devices
from ._geometry import Cloud, FileWarning, Mesh, Metadata
from ._insertion import Insertion, insert_points
from ._inspection._align import Alignment, align
from ._inspection._call import InspectionWarning
from ._inspection._change import Change, change
from ._inspection._compare import Comparison, compare
from ._inspection._distance import Deviation, distance
from ._inspection._filter import Fate, Filtered, filter
from ._inspection._inspect import Defect, Inspection, PartSummary, inspect
from ._inspection._reconstruct import reconstruct
from ._inspection._summary import Check, Statistics, statistics
from ._inspection._thickness import Thickness, thickness
from ._inspection._volume import Volume, volume
from ._mesh import MeshIndex, MeshWarning
from ._nearfield import __version__
from ._parts import Part
from ._periodic import Pairs
from ._picture import Picture, render
from ._reading import read, read_chunks
from ._results import (
    AllHits,
    Closest,
    Feature,
    MeshDescription,
    Nearest,
    RayHits,
    Within,
    WithinRow,
)
from ._tiles import TileError
from ._writing import write
from .field._grid import marching_cubes

__all__ = [
    "Alignment",
    "AllHits",
    "Change",
    "Check",
    "Clearance",
    "Closest",
    "Cloud",
    "CloudIndex",
    "Comparison",
    "Defect",
    "Deviation",
    "DeviceStatus",
    "Fate",
    "Feature",
    "FileWarning",
    "Filtered",
    "Insertion",
    "Inspection",
    "InspectionWarning",
    "Mesh",
    "MeshDescription",
    "MeshIndex",
    "MeshWarning",
    "Metadata",
    "Nearest",
    "Pairs",
    "Part",
    "PartSummary",
    "Picture",
    "RayHits",
    "Statistics",
    "Thickness",
    "TileError",
    "Volume",
    "Within",
    "WithinRow",
    "__version__",
    "align",
    "change",
    "compare",
    "devices",
    "distance",
    "field",
    "filter",
    "insert_points",
    "inspect",
    "marching_cubes",
    "read",
    "read_chunks",
    "reconstruct",
    "render",
    "spatial",
    "statistics",
    "thickness",
    "volume",
    "write",
]
_fields.document_fields(globals())
