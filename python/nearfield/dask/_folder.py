"""Measures a folder of tiles, from file to file."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import dask
import numpy as np
from dask.delayed import Delayed

from .. import _nearfield
from .._cloud import CloudIndex
from .._inspection._call import Shape
from .._inspection._distance import deviation_settings
from .._mesh import Sign
from ._cluster import chosen, outcomes
from ._inputs import WRITTEN, Files, file_points, listed
from ._queries import distance
from ._records import Entry, sweep
from ._shared import Shared
from ._summary import FolderDeviation, merged, warn_of
from ._tile import against_index, points_or_none, with_distances
from ._tiled import TiledCloud


def measure_folder(
    index: Shape | TiledCloud,
    tiles: Files,
    output: str | os.PathLike[str],
    *,
    tolerance: float | tuple[float, float] | None = None,
    require: float | None = None,
    max_distance: float | None = None,
    exclude_boundary: bool = False,
    sign: Sign = "auto",
    flip: bool = False,
    plane: int | None = None,
    extras: Sequence[Literal["closest", "face", "index", "offset"]] = (),
    suffix: str | None = None,
    overwrite: bool = False,
    client: Any = None,
) -> FolderDeviation:
    """Write each tile into the folder ``output`` with its distances, as the command does.

    ``tiles`` is a folder or a list of files, and ``index`` is as for :func:`distance`. The workers
    must see both folders under the same paths. An output has its tile's name, with the ``suffix``
    if there is one, or with .ply for a format that cannot be written. ``extras`` are the fields of
    the command's ``--with``. The other settings are those of :func:`nearfield.distance`.

    A second run measures only the tiles that have no output or have changed. A file that is not
    from this job raises ``FileExistsError`` before any work, unless ``overwrite`` is true. A tile
    that cannot be read is named in ``failed`` and in a :class:`TileWarning`, and the others finish.
    """
    settings = deviation_settings(
        tolerance, require, max_distance, exclude_boundary, sign, flip, plane
    )
    settings["extras"] = sorted({extras} if isinstance(extras, str) else set(extras))
    reference = index if isinstance(index, TiledCloud) else Shared(index)
    folder = Path(output).absolute()
    entries = _entries(reference, tiles, folder, suffix, settings, bool(overwrite))
    found: dict[Path, Any] = {entry.tile: entry.finished() for entry in entries}
    resumed = [tile for tile, summary in found.items() if summary is not None]
    open_entries = [entry for entry in entries if found[entry.tile] is None]
    _check_verdict(settings)
    if open_entries:
        _check_reference(reference, settings, client)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            done = outcomes(_tasks(reference, open_entries, settings), client)
            for entry, outcome in zip(open_entries, done, strict=True):
                # Tiles that shared workers with the one that killed them get a try on their own.
                alone = outcome or outcomes(_tasks(reference, [entry], settings), client)[0]
                found[entry.tile] = alone
        finally:
            sweep(folder)
    result = merged(entries, found, resumed, settings)
    warn_of(result)
    return result


def _entries(
    reference: Shared | TiledCloud,
    tiles: Files,
    folder: Path,
    suffix: str | None,
    settings: dict[str, Any],
    overwrite: bool,
) -> list[Entry]:
    if suffix is not None and (not isinstance(suffix, str) or suffix.lower() not in WRITTEN):
        raise ValueError(f"suffix must be one of {', '.join(sorted(WRITTEN))}, not {suffix!r}")
    if isinstance(reference, TiledCloud):
        digest, sources = reference._digest, reference._files
    else:
        digest, sources = reference.digest, [reference.path] if reference.path else []
    # The required share changes no output, so it may differ from run to run.
    job = json.loads(json.dumps({**settings, "require": None, "reference": digest}))

    def output(tile: Path) -> Path:
        own = tile.suffix if tile.suffix.lower() in WRITTEN else ".ply"
        return folder / f"{tile.stem.removesuffix('.copc')}{suffix or own}"

    paths = listed(tiles, "tiles")
    if isinstance(reference, Shared) and isinstance(tiles, str | os.PathLike):
        others = [path for path in paths if not any(_is_same(path, own) for own in sources)]
        paths = others or paths
    entries = [Entry(path, output(path), job, overwrite) for path in paths]
    names = Counter(entry.output.name.lower() for entry in entries)
    inputs = {path.resolve() for path in [*paths, *sources]}
    for entry in entries:
        if names[entry.output.name.lower()] > 1:
            raise ValueError(f"{entry.tile} and another tile would both go to {entry.output}")
        if entry.output.resolve() in inputs:
            raise ValueError(f"{entry.output} would replace an input; choose another folder")
    return entries


def _is_same(first: Path, second: Path) -> bool:
    return first.resolve() == second.resolve()


def _check_verdict(settings: dict[str, Any]) -> None:
    """The engine refuses a tolerance or a share that makes no sense, even with all tiles done."""
    plain = {"sign": "auto", "flip": False, "exclude_boundary": False}
    _nearfield.distance(
        np.zeros((1, 3)), CloudIndex([0, 0, 0], "cpu")._index, settings | plain, False
    )


def _check_settings(index: Any, settings: dict[str, Any]) -> None:
    """What would fail every tile is the caller's fault."""
    index = index.built().index if isinstance(index, Shared) else index
    _nearfield.distance(np.zeros((1, 3)), index._index, settings, False)
    known = ["closest", "offset", "index" if isinstance(index, CloudIndex) else "face"]
    if unknown := [name for name in settings["extras"] if name not in known]:
        raise ValueError(f"extras must be among {known} for this reference, not {unknown}")


def _check_reference(reference: Shared | TiledCloud, settings: dict[str, Any], client: Any) -> None:
    if isinstance(reference, Shared):
        check = dask.delayed(_check_settings)(reference.task(), settings)
        dask.compute(check, scheduler=chosen(client) or "synchronous")
    elif settings["extras"] or settings["plane"]:
        raise ValueError("a TiledCloud gives no extras and fits no planes; leave them out")
    else:
        _check_settings(CloudIndex([0, 0, 0], "cpu"), settings)


def _tasks(
    reference: Shared | TiledCloud, entries: list[Entry], settings: dict[str, Any]
) -> list[Delayed]:
    # Dask would take a dataclass apart, to look for tasks in it.
    sealed = [dask.delayed(entry, traverse=False) for entry in entries]
    if isinstance(reference, Shared):
        shared = reference.task()
        return [dask.delayed(against_index)(entry, shared, settings) for entry in sealed]
    points = file_points([entry.tile for entry in entries], points_or_none)
    blocks = distance(reference, points, max_distance=settings["max_distance"]).to_delayed(False)
    task = dask.delayed(with_distances)
    return [
        task(entry, block, reference._crs, settings)
        for entry, block in zip(sealed, blocks, strict=True)
    ]
