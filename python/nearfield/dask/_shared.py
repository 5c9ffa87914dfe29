"""A mesh or a cloud that travels as its arrays or its path, and is indexed once in each process."""

import copy
import hashlib
import json
import os
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import dask
from dask.delayed import Delayed

from .. import _nearfield
from .._arrays import coordinates, indices
from .._cloud import CloudIndex
from .._declaration import Declaration
from .._geometry import Cloud, FileWarning, Mesh
from .._inspection._call import Input
from .._mesh import MeshIndex
from .._nearfield import printable
from .._parts import Choice, Division
from .._shapes import native
from ._cluster import warn_caller, worker_threads
from ._inputs import stamp
from ._units import AS_STORED, Conversion, Declared, converted


@dataclass
class Slot:
    """The place of one index in this process."""

    index: MeshIndex | CloudIndex | None = None
    reader_warnings: list[str] = field(default_factory=list)
    warned: set[str] = field(default_factory=set)
    """The mesh's warnings that a lazy query has given."""
    stamps: dict[Path, list[int]] = field(default_factory=dict)
    """Those of the reference's files, from when they last had the client's digests."""
    lock: threading.Lock = field(default_factory=threading.Lock)


class _Slots:
    """A slot lives while Dask holds its source. The latest slot is kept for the next graph."""

    def __init__(self) -> None:
        self._all: WeakValueDictionary[str, Slot] = WeakValueDictionary()
        self._lock = threading.Lock()
        self._latest: Slot | None = None

    def get(self, token: str, keep: bool) -> Slot:
        with self._lock:
            slot = self._all.setdefault(token, Slot())
            self._latest = slot if keep else self._latest
            return slot


_SLOTS = _Slots()
if hasattr(os, "register_at_fork"):
    # The thread that holds a lock does not exist in the child.
    os.register_at_fork(after_in_child=lambda: _Slots.__init__(_SLOTS))


def digest_of(blocks: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for block in blocks:
        digest.update(block)
    return digest.hexdigest()


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return digest_of(iter(lambda: file.read(1 << 20), b""))


def _stamp(path: Path) -> list[int]:
    """With the time of the last change of status, which no copy of a file keeps."""
    return stamp(path, "st_ctime_ns")


def _is_untouched(stamps: dict[Path, list[int]]) -> bool:
    return all(_stamp(path) == before for path, before in stamps.items())


class Shared:
    """An index, a mesh, a cloud, or a path that every worker can read."""

    def __init__(self, source: Any) -> None:
        self.path = Path(source).absolute() if isinstance(source, str | os.PathLike) else None
        self._arrays: dict[str, Any] = {}
        self._placement: tuple[Any, int | None] = getattr(source, "_placement", ("auto", None))
        self._factors = AS_STORED
        self._choice = Choice()
        self.division = _division_of(source)
        labels, face_part, *others = self.division
        rows = b"" if face_part is None else face_part.astype("<u4")
        self.parts_digest = digest_of([json.dumps([labels, others]).encode(), rows])
        if self.path is not None and self.path.is_dir():
            raise ValueError(f"{printable(self.path)} is a folder; give it as TiledCloud(folder)")
        self.companions: list[str] = []
        """The digests of the other files that the path's file is read with."""
        if self.path is not None:
            self.digest, *self.companions = map(_file_digest, self._files(self.path))
            self._declared = Declared.read(self.path)
        else:
            self._declared = Declared("the reference", _declaration_of(source))
            self._arrays = _arrays_of(source)
            # The same shape has the same digest in any type and layout.
            self.digest = digest_of(
                array[start : start + (1 << 16)].astype("<f8", "C")
                for array in self._arrays.values()
                for start in range(0, len(array), 1 << 16)
            )
        self._slot: Slot | None = None
        if isinstance(source, MeshIndex | CloudIndex):
            self._slot = _SLOTS.get(self._token, keep=False)
            self._slot.index = source

    @property
    def _token(self) -> str:
        identity = self.digest, self.companions, self.path, self._placement, self._factors
        parts = tuple(self._choice), self.parts_digest
        return f"nearfield-index-{dask.base.tokenize(identity, parts)}"

    def _converted(self, conversion: Conversion) -> "Shared":
        """The same reference, to be indexed in the unit of measuring."""
        if conversion.of_reference == self._factors:
            return self
        other = copy.copy(self)
        other._factors, other._slot = conversion.of_reference, None
        return other

    def chosen(self, choice: Choice) -> "Shared":
        """The same reference, whose file is read with these arguments."""
        if self.path is None:
            choice.check_in_memory()
            return self
        other = copy.copy(self)
        other._choice = choice
        return other

    def task(self) -> Delayed:
        """One node of a graph, which is sent once to each worker."""
        node: Delayed = dask.delayed(self, name=self._token, traverse=False)
        return node

    def built(self) -> Slot:
        self._slot = slot = _SLOTS.get(self._token, keep=self._slot is None)
        with slot.lock:
            if self.path is not None and not (slot.stamps and _is_untouched(slot.stamps)):
                slot.stamps = self._verified(self.path)
            if slot.index is None:
                built = self._build()
                if not _is_untouched(slot.stamps):
                    raise self._changed()
                slot.index, slot.reader_warnings = built
        return slot

    @staticmethod
    def _files(path: Path) -> list[Path]:
        if path.exists() and not path.is_file():
            raise ValueError(f"{printable(path)} is no regular file, so workers cannot share it")
        return [path, *sorted(_nearfield.companions(path))]

    def _verified(self, path: Path) -> dict[Path, list[int]]:
        """The stamps of the files, if this process sees in them what the client saw."""
        stamps = {path: _stamp(path)}
        if _file_digest(path) != self.digest:
            raise self._changed()
        try:
            companions = self._files(path)[1:]
        except ValueError as error:
            raise self._changed() from error
        stamps |= {own: _stamp(own) for own in companions}
        if list(map(_file_digest, companions)) != self.companions:
            raise self._changed()
        return stamps

    def _changed(self) -> ValueError:
        return ValueError(
            f"{printable(self.path or '')} has changed since it was given as the reference, or a "
            "worker sees another file at that path; make the call again"
        )

    def input(self) -> Input:
        """The index of this process, as the pipeline takes it."""
        slot = self.built()
        assert slot.index is not None
        return Input(slot.index._index, self.path)

    def _build(self) -> tuple[MeshIndex | CloudIndex, list[str]]:
        """The index, and the warnings of its file's reader."""
        arrays = dict(self._arrays)
        reader_warnings: list[str] = []
        if self.path is not None:
            arrays, reader_warnings = _nearfield.read_reference(Input(self.path), self._choice)
        division = Division(*arrays.pop("division", self.division)).scaled(self._factors)
        positions = "vertices" if "faces" in arrays else "points"
        arrays[positions] = converted(arrays[positions], self._factors)
        for message in reader_warnings:
            warn_caller(message, FileWarning)
        device, threads = self._placement
        threads = threads or worker_threads()
        if "faces" not in arrays:
            return CloudIndex(**arrays, device=device, threads=threads), reader_warnings
        mesh = Mesh(**arrays, **division.fields())
        return MeshIndex(mesh, device=device, threads=threads), reader_warnings

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_slot": None}

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in self._arrays.values())

    def __dask_tokenize__(self) -> str:
        return self._token


def _declaration_of(source: Any) -> Declaration:
    if isinstance(source, MeshIndex | CloudIndex):
        return source._declaration
    return Declaration.of(source) if isinstance(source, Mesh | Cloud) else Declaration()


def _division_of(source: Any) -> Division:
    return source._division() if isinstance(source, Mesh | MeshIndex) else Division()


def _arrays_of(source: Any) -> dict[str, Any]:
    if isinstance(source, CloudIndex):
        source._check_plain("Dask")
    if isinstance(source, MeshIndex | CloudIndex):
        return dict(source.__getstate__()["arrays"])
    if dask.is_dask_collection(source):
        raise TypeError("a Dask array as the reference must be given as TiledCloud(array)")
    if isinstance(shape := native(source), Mesh):
        vertices, faces = coordinates(shape.vertices, "vertices"), indices(shape.faces, "faces")
        return {"vertices": vertices.copy(), "faces": faces.copy()}
    return {"points": coordinates(shape, "index").copy()}
