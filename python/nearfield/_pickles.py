"""An index pickles as its input arrays, and is built again from them.

Format 1 is a dict: ``format``; ``arrays``, which are the constructor's by name, in float32 where
that loses nothing; ``device`` and ``threads`` as they were asked for; and ``home``, the name of the
library whose array built a cloud with the number of its GPU, or None. If the index was built from a
cloud or a mesh that declares something, ``declaration`` has its coordinate system, units and
scanners, and ``scans`` each point's scanner. A mesh's parts and tessellation, if it has any, are in
``division``. What bears on no answer is not kept: the places of unused vertices, and in which way a
point is not finite.

Format 2 is for a cloud with a cell or with fewer than three coordinates, which format 1 would lose.
It adds ``space``: the number of coordinates, and None or the cell's rows and periodic axes.
"""

import pickle
import secrets
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from ._declaration import Declaration, scans_of
from ._devices import Device
from ._frameworks import ADAPTERS, Adapter
from ._geometry import Cloud, Mesh

FORMAT = 1

_Self = TypeVar("_Self")
_BY_HANDLE: "WeakValueDictionary[int, Index]" = WeakValueDictionary()


def narrowed(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype != np.float64:
        return array
    with np.errstate(over="ignore"):
        single = array.astype(np.float32)
    return single if np.array_equal(single, array, equal_nan=True) else array


class Index:
    """What the two indexes have in common. As both are immutable, a copy is the index itself."""

    _latest_format = FORMAT
    _index: Any
    _placement: tuple[Device, int | None]
    _adapter: Adapter | None = None
    _declaration = Declaration()
    _scans: NDArray[np.uint32] | None = None

    def _set(self, index: Any, device: Device, threads: int | None) -> None:
        """The handle names it in PyTorch's graphs. One that was saved must find no other index."""
        self._index, self._placement = index, (device, threads)
        self._handle = 1 + secrets.randbits(62)
        _BY_HANDLE[self._handle] = self

    @staticmethod
    def _of_handle(handle: int) -> Any:
        if (index := _BY_HANDLE.get(handle)) is None:
            raise RuntimeError("the graph uses an index that no longer exists; keep a reference")
        return index

    def _adopt(self, shape: Any, name: str) -> None:
        """Keeps what the shape that is indexed declares."""
        if isinstance(shape, Cloud | Mesh):
            self._declaration = Declaration.of(shape)
            self._declaration.check_lengths(name)
            self._scans = scans_of(shape, self._declaration)

    def _admit(self, queries: Any, name: str) -> dict[str, Any]:
        """The queries under their name, unless they declare other units than the index has."""
        if isinstance(queries, (Cloud, Mesh)):
            theirs = Declaration.of(queries)
            unit = self._declaration.unit
            if unit is not None and theirs.unit not in (None, unit):
                raise ValueError(
                    f"the index is in {unit} and `{name}` in {theirs.unit}; pass "
                    f"{name}.in_unit({unit!r})"
                )
            theirs.check_lengths(name)
        return {name: queries}

    def __getstate__(self) -> dict[str, Any]:
        declared = {"declaration": tuple(self._declaration), "scans": self._scans}
        return (declared if any(self._declaration) else {}) | {
            "format": FORMAT,
            "arrays": {name: narrowed(array) for name, array in self._index.input().items()},
            "device": self._placement[0],
            "threads": self._placement[1],
            "home": None if self._adapter is None else (self._adapter.name, self._adapter.gpu),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] not in range(FORMAT, self._latest_format + 1):
            raise pickle.UnpicklingError(
                f"the index was pickled in format {state['format']}, and this release of nearfield "
                f"reads those up to {self._latest_format}; upgrade it with "
                "`pip install --upgrade nearfield`"
            )
        keys = "device", "threads", "division", "space"
        settings = {key: state[key] for key in keys if key in state}
        self._build(**state["arrays"], **settings)
        self._declaration = Declaration(*state.get("declaration", ()))
        self._scans = state.get("scans")
        if state["home"] is not None:
            name, gpu = state["home"]
            adapter = ADAPTERS[name](gpu)
            self._adapter = adapter if adapter.is_here() else None

    def _build(self, *args: Any, **keywords: Any) -> None:
        raise NotImplementedError

    def __copy__(self: _Self) -> _Self:
        return self

    def __deepcopy__(self: _Self, memo: object) -> _Self:
        return self
