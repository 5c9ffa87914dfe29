"""The fields of meshes, clouds and formulas, which run on every device."""

from collections.abc import Mapping

from .. import _nearfield
from .._cloud import CloudIndex
from .._devices import Device, placement
from .._geometry import Mesh
from .._mesh import MeshIndex, Sign
from .._numbers import optional_real
from .._shapes import PointsLike, native
from ._base import Field


def _inherited(
    index: MeshIndex | CloudIndex, device: Device | None, threads: int | None
) -> tuple[Device, int | None]:
    own_device, own_threads = index._placement
    return placement(
        own_device if device is None else device, own_threads if threads is None else threads
    )


def _of_mesh(
    mesh: MeshIndex | Mesh,
    kind: str,
    sign: Sign,
    tolerance: float | None,
    device: Device | None,
    threads: int | None,
) -> _nearfield.Field:
    if isinstance(shape := native(mesh), Mesh):
        mesh = MeshIndex(shape, threads=threads)
    if not isinstance(mesh, MeshIndex):
        raise TypeError(f"mesh must be a MeshIndex or a Mesh, not {type(mesh).__name__}")
    mesh._warn(sign, stacklevel=4)
    on = _inherited(mesh, device, threads)
    return _nearfield.Field.of_mesh(mesh._index, kind, sign, tolerance, on)


class MeshDistance(Field):
    """The signed distance to a mesh: the same bits as :meth:`nearfield.MeshIndex.distance`.

    Like every field of an index, it shares that index's BVH, and takes the ``device`` and the
    ``threads`` that the index was asked for unless it is given its own.
    """

    def __init__(
        self,
        mesh: MeshIndex | Mesh,
        sign: Sign = "auto",
        *,
        device: Device | None = None,
        threads: int | None = None,
    ) -> None:
        self._field = _of_mesh(mesh, "distance", sign, None, device, threads)


class WindingNumber(Field):
    """The generalized winding number of a mesh. Its surface, at 0.5, closes the mesh's holes."""

    def __init__(
        self, mesh: MeshIndex | Mesh, *, device: Device | None = None, threads: int | None = None
    ) -> None:
        self._field = _of_mesh(mesh, "winding", "winding", None, device, threads)


class IntegralMls(Field):
    """Integral moving least squares: smooth, zero on the mesh, and not a distance.

    It is the mean distance to the planes of the faces, each weighted by the integral of the inverse
    cube of the distance over it. If ``signed``, it is multiplied by the rule ``sign``. With no
    ``tolerance``, every face is summed. With one, from 1e-9 to 0.5, far clusters of a BVH are
    summed by their moments, and the relative error stays within it.
    """

    def __init__(
        self,
        mesh: MeshIndex | Mesh,
        signed: bool = True,
        tolerance: float | None = None,
        *,
        sign: Sign = "auto",
        device: Device | None = None,
        threads: int | None = None,
    ) -> None:
        if isinstance(signed, str):
            raise TypeError(f"signed must be True or False; a rule is given as sign={signed!r}")
        if not signed and sign not in ("auto", "none"):
            raise ValueError(f"sign={sign!r} needs signed=True")
        tolerance = optional_real(tolerance, "tolerance")
        self._field = _of_mesh(mesh, "mls", sign if signed else "none", tolerance, device, threads)


class CloudDistance(Field):
    """The distance to the nearest point of a cloud. It has a surface at any positive level."""

    def __init__(
        self,
        cloud: CloudIndex | PointsLike,
        *,
        device: Device | None = None,
        threads: int | None = None,
    ) -> None:
        if not isinstance(cloud, CloudIndex):
            cloud = CloudIndex(cloud, threads=threads)
        cloud._check_plain("a field")
        self._field = _nearfield.Field.of_cloud(cloud._index, _inherited(cloud, device, threads))


class Expression(Field):
    """A formula in x, y, z and other fields, as in ``Expression("max(z, -part)", part=part)``.

    The leaves are keywords, or the entries of ``leaves``, where they may also be named ``device``
    or ``threads``. They run on the expression's device, not on their own. A faulty text raises
    ``ValueError`` with the column and the cause. ``docs/fields.md`` lists the functions.
    """

    def __init__(
        self,
        text: str,
        leaves: Mapping[str, Field] | None = None,
        *,
        device: Device = "auto",
        threads: int | None = None,
        **named_leaves: Field,
    ) -> None:
        if not isinstance(leaves, Mapping | None):
            raise TypeError(f"leaves must be a dict of fields, not {type(leaves).__name__}")
        named = []
        for name, leaf in [*(leaves or {}).items(), *named_leaves.items()]:
            if not isinstance(leaf, Field):
                raise TypeError(f"the leaf {name!r} must be a Field, not {type(leaf).__name__}")
            named.append((name, leaf._field))
        self._field = _nearfield.Field.of_text(text, named, placement(device, threads))
