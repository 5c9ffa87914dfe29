"""SciPy's k-d tree, for points of one to three coordinates and the Euclidean norm.

>>> from nearfield.spatial import KDTree
>>> KDTree([[0, 0], [3, 4]]).query([3, 3])
(1.0, np.int64(1))
"""

from ._kdtree import KDTree, cKDTree

__all__ = ["KDTree", "cKDTree"]
