"""Measures a folder of tiles, from file to file."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import dask
import numpy as np
from dask.delayed import Delayed

from .. import _nearfield
from .._arrays import scalars
from .._declaration import symbol
from .._inspection._call import Input, Shape
from .._mesh import Sign
from .._nearfield import printable
from .._parts import Choice, Patterns
from ._cluster import chosen, outcomes, worker_threads
from ._inputs import (
    FAULTS,
    WRITTEN,
    Files,
    Floats,
    file_points,
    listed,
    read_points,
    stamp,
    unpacked,
)
from ._queries import distance_to_tiles
from ._records import Entry, Summary, refresh, sweep
from ._shared import Shared, digest_of
from ._sides import wrong_sides
from ._summary import COUNTS, FolderDeviation, merged, warn_of
from ._tiled import TiledCloud
from ._units import Conversion, converted, unit_options
from ._upgrade import upgraded

_MUST_SHARE = "the client and the workers must share the output folder"


def measure_folder(
    index: Shape | TiledCloud,
    tiles: Files,
    output: str | os.PathLike[str],
    *,
    tolerance: float | tuple[float, float] | str | None = None,
    require: float | None = None,
    max_distance: float | None = None,
    exclude_boundary: bool = False,
    sign: Sign = "auto",
    flip: bool = False,
    plane: int | None = None,
    extras: Sequence[Literal["closest", "face", "index", "offset", "part"]] = (),
    suffix: str | None = None,
    overwrite: bool = False,
    parts: Patterns = None,
    skip_parts: Patterns = None,
    tessellation: float | str | None = None,
    unit: str | None = None,
    allow_degrees: bool = False,
    client: Any = None,
) -> FolderDeviation:
    """Write each tile into the folder ``output`` with its distances, as the command does.

    ``tiles`` is a folder or a list of files, and ``index`` is as for :func:`distance`. The workers
    must see both folders under the same paths. An output has its tile's name, with the ``suffix``
    if there is one, or with .ply for a format that cannot be written. ``extras`` are the fields of
    the command's ``--with``. The other settings are those of :func:`nearfield.distance`. All
    lengths are in the horizontal unit of the first tile.

    A second run measures only the tiles that have no output or have changed. A file that is not
    from this job raises ``FileExistsError`` before any work, unless ``overwrite`` is true. A tile
    that cannot be read is named in ``failed`` and in a :class:`TileWarning`, and the others finish.
    """
    keywords = {
        "tolerance": tolerance,
        "require": require,
        "max_distance": max_distance,
        "exclude_boundary": exclude_boundary,
        "sign": sign,
        "flip": flip,
        "plane": plane,
    }
    settings = _nearfield.TASKS["distance"].plain(keywords)
    settings["extras"] = sorted({extras} if isinstance(extras, str) else set(extras))
    reference = index if isinstance(index, TiledCloud) else Shared(index)
    folder = Path(output).absolute()
    outputs = _outputs(reference, tiles, folder, suffix)
    if isinstance(index, TiledCloud):
        allow_degrees = allow_degrees or index._options["allow_degrees"]
    options = unit_options(unit, allow_degrees)
    conversion = Conversion.of_tiles(list(outputs), reference._declared, options, client)
    limits = _nearfield.tolerance_in(settings, conversion.metres)
    if isinstance(settings["tolerance"], str):
        settings["tolerance"] = limits
    choice = Choice.of(parts, skip_parts, tessellation)
    if isinstance(reference, TiledCloud):
        choice.check_in_memory()
    else:
        reference = reference.chosen(_for_tolerance(choice, reference, limits, conversion))
    job, context = _identity(reference, settings, conversion)
    entries = [Entry(*paths, job, context, bool(overwrite)) for paths in outputs.items()]
    found: dict[Path, Any] = {entry.tile: entry.finished() for entry in entries}
    unfinished = [entry for entry in entries if found[entry.tile] is None]
    found |= upgraded(unfinished, reference, conversion, client)
    resumed = [tile for tile, summary in found.items() if summary is not None]
    open_entries = [entry for entry in entries if found[entry.tile] is None]
    if open_entries or isinstance(reference, Shared):
        reference = reference._converted(conversion)
    if open_entries:
        tasks = partial(_tasks, reference, conversion, settings)
        _check_reference(reference, settings, client)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            done = outcomes(tasks(open_entries), client)
            for entry, outcome in zip(open_entries, done, strict=True):
                # Tiles that shared workers with the one that killed them get a try on their own.
                found[entry.tile] = outcome or outcomes(tasks([entry]), client)[0]
        finally:
            sweep(folder)
        _check_visible(folder, open_entries, found)
    measured = [tile for tile, summary in found.items() if isinstance(summary, dict)]
    crossed = 0, 0
    if measured and settings["tolerance"] is not None and isinstance(reference, Shared):
        crossed = wrong_sides(measured, reference, conversion, settings, client)
    result = merged(entries, found, resumed, settings, symbol(conversion.metres), crossed)
    warn_of(result)
    return result


def _for_tolerance(
    choice: Choice, reference: Shared, limits: tuple[float, float] | None, conversion: Conversion
) -> Choice:
    """With the tessellation that a model's file gets for the tolerance, in its own unit."""
    if reference.path is None or not _nearfield.is_model(reference.path):
        return choice._replace(tessellation=None)
    if limits is None:
        return choice
    factor = max(conversion.of_reference)
    error = _nearfield.tessellation_for(reference.path, choice, limits, factor, conversion.metres)
    return choice._replace(tessellation=error)


def _identity(
    reference: Shared | TiledCloud, settings: dict[str, Any], conversion: Conversion
) -> list[dict[str, Any]]:
    """The job and its context, as a record holds them."""
    context: dict[str, Any] = {"metres": conversion.metres, **conversion.options}
    context["reference_factors"] = conversion.of_reference
    if isinstance(reference, TiledCloud):
        digest = reference._digest
        context["file_factors"] = digest_of([np.array(reference._factors, "<f8").ravel()])
    else:
        digest = reference.digest
        context["companions"] = reference.companions
        # Only where they bear on an output, so that the records of other jobs still hold.
        if any(reference._choice):
            settings = settings | reference._choice._asdict()
        if reference.division.are_bodies or "part" in settings["extras"]:
            settings = settings | {"division": reference.parts_digest}
    # The required share changes no output, so it may differ from run to run.
    job = {**settings, "require": None, "reference": digest}
    return list(json.loads(json.dumps([job, context])))


def _outputs(
    reference: Shared | TiledCloud, tiles: Files, folder: Path, suffix: str | None
) -> dict[Path, Path]:
    """Each tile's output."""
    if suffix is not None and (not isinstance(suffix, str) or suffix.lower() not in WRITTEN):
        raise ValueError(f"suffix must be one of {', '.join(sorted(WRITTEN))}, not {suffix!r}")
    if isinstance(reference, TiledCloud):
        sources = reference._files
    else:
        sources = [reference.path] if reference.path else []

    def output(tile: Path) -> Path:
        tile = unpacked(tile)
        own = tile.suffix if tile.suffix.lower() in WRITTEN else ".ply"
        return folder / f"{tile.stem.removesuffix('.copc')}{suffix or own}"

    paths = listed(tiles, "tiles")
    if isinstance(reference, Shared) and isinstance(tiles, str | os.PathLike):
        others = [path for path in paths if not any(_is_same(path, own) for own in sources)]
        paths = others or paths
    names = Counter(output(path).name.lower() for path in paths)
    inputs = {path.resolve() for path in [*paths, *sources]}
    for path in paths:
        target = output(path)
        if names[target.name.lower()] > 1:
            both = f"{printable(path)} and another tile"
            raise ValueError(f"{both} would both go to {printable(target)}")
        if target.resolve() in inputs:
            raise ValueError(f"{printable(target)} would replace an input; choose another folder")
    return {path: output(path) for path in paths}


def _is_same(first: Path, second: Path) -> bool:
    return first.resolve() == second.resolve()


def _check_visible(folder: Path, entries: list[Entry], found: dict[Path, Any]) -> None:
    """A worker may have a folder of its own at the same path."""
    refresh(folder)
    for entry in entries:
        if isinstance(summary := found[entry.tile], dict) and not entry.is_visible(summary):
            raise FileNotFoundError(
                f"a worker has written {printable(entry.output)}, but the client cannot see it; "
                f"{_MUST_SHARE}"
            )


def _check_shared(shared: Shared, settings: dict[str, Any]) -> None:
    _nearfield.check_tiles(shared.input(), settings)


def _check_reference(reference: Shared | TiledCloud, settings: dict[str, Any], client: Any) -> None:
    """What would fail every tile is the caller's fault, and is raised once."""
    if isinstance(reference, Shared):
        check = dask.delayed(_check_shared)(reference.task(), settings)
        dask.compute(check, scheduler=chosen(client) or "synchronous")
    elif settings["extras"] or settings["plane"]:
        raise ValueError("a TiledCloud gives no extras and fits no planes; leave them out")
    else:
        _nearfield.check_tiles(Input(np.zeros((1, 3))), settings)


def _tasks(
    reference: Shared | TiledCloud,
    conversion: Conversion,
    settings: dict[str, Any],
    entries: list[Entry],
) -> list[Delayed]:
    # Dask would take a dataclass apart, to look for tasks in it.
    sealed = [dask.delayed(entry, traverse=False) for entry in entries]
    how = dask.delayed(conversion, traverse=False), settings
    if isinstance(reference, Shared):
        shared = reference.task()
        return [dask.delayed(_against_index)(entry, shared, *how) for entry in sealed]
    tiles = [entry.tile for entry in entries]
    points = file_points(tiles, partial(_points_or_none, conversion))
    blocks = distance_to_tiles(reference, points, settings["max_distance"]).to_delayed(False)
    task = dask.delayed(_with_distances)
    corners = [reference._cells.low.tolist(), reference._cells.high.tolist()]
    return [
        task(entry, stamp(tile), block, corners, *how)
        for entry, tile, block in zip(sealed, tiles, blocks, strict=True)
    ]


def _against_index(
    entry: Entry, shared: Shared, conversion: Conversion, settings: dict[str, Any]
) -> Summary | str:
    slot = shared.built()
    assert slot.index is not None
    keywords = settings | {"threads": slot.index._placement[1], "measured": None}
    before = stamp(entry.tile)
    return _measure(entry, before, shared.input(), conversion, keywords, slot.reader_warnings)


def _with_distances(
    entry: Entry,
    before: list[int],
    distances: Floats,
    corners: list[Any],
    conversion: Conversion,
    settings: dict[str, Any],
) -> Summary | str:
    """The reference is a :class:`TiledCloud` between these ``corners``."""
    # An array that has come over the network may be misaligned.
    measured = scalars(distances, "distances", 1), corners
    keywords = settings | {"threads": worker_threads(), "measured": measured}
    return _measure(entry, before, Input(np.empty((0, 3))), conversion, keywords, [])


def _measure(
    entry: Entry,
    before: list[int],
    reference: Input,
    conversion: Conversion,
    keywords: dict[str, Any],
    reader_warnings: list[str],
) -> Summary | str:
    """The tile's summary, or what is wrong. A worker that was lost may have finished it.

    ``before`` is the tile's stamp from before anything was read of it.
    """
    staged = entry.output

    def renamed(message: str) -> str:
        return message.replace(printable(staged), printable(entry.output))

    if not (folder := entry.output.parent).is_dir():
        raise FileNotFoundError(f"a worker cannot see {printable(folder)}; {_MUST_SHARE}")
    try:
        if (summary := entry.finished()) is not None:
            return summary
        with entry.staged() as staged:
            units = conversion.for_tile(entry.tile)
            found = _nearfield.measure_tile(
                entry.tile, staged, reference, keywords | conversion.options, units
            )
            if stamp(entry.tile) != before:
                raise ValueError(f"{printable(entry.tile)} has changed while it was measured")
            summary = {key: found[key] for key in COUNTS}
            summary["tessellation"] = found["tessellation"]
            summary["statistics"] = found["statistics"].to_words()
            summary["warnings"] = reader_warnings + [renamed(text) for text in found["warnings"]]
            entry.commit(staged, before, summary)
        return summary
    except FAULTS as error:
        return renamed(str(error))


def _points_or_none(conversion: Conversion, path: Path) -> Any:
    """A faulty tile goes through the search empty, and is named when it is read to be written."""
    try:
        return converted(read_points(path), conversion.of_tile(path))
    except FAULTS:
        return np.empty((0, 3))
