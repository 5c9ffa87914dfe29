"""Work beyond one machine, on Dask. Every answer is the one that a single process gives.

The work runs on the caller's ``Client`` if there is one, and else on this machine's threads.

>>> import dask.array as da, nearfield as nf, nearfield.dask
>>> mesh = nf.MeshIndex([[0, 0, 0], [1, 0, 0], [0, 1, 0]], [[0, 1, 2]])
>>> points = da.from_array([[0.25, 0.25, 2], [4, 0, -4]], chunks=(1, 3))
>>> nearfield.dask.distance(mesh, points).compute()
array([ 2., -5.])
"""

from .. import _extras, _fields

with _extras.extra("dask"):
    from ._cluster import gather
    from ._folder import measure_folder
    from ._queries import distance, nearest
    from ._summary import FolderDeviation, TileWarning
    from ._tiled import TiledCloud

__all__ = [
    "FolderDeviation",
    "TileWarning",
    "TiledCloud",
    "distance",
    "gather",
    "measure_folder",
    "nearest",
]
_fields.document_fields(globals())
