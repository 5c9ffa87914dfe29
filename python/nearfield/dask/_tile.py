"""The task that measures one file of a folder."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .. import _nearfield
from .._arrays import scalars
from .._geometry import Cloud
from .._reading import chunks_noting
from .._writing import write_chunks
from ._cells import Floats
from ._inputs import read_points, stamp
from ._records import Entry
from ._search import usable
from ._shared import Shared

Summary = dict[str, Any]

# What a tile, its output or its size can cause. Any other error ends the run.
_FAULTS = OSError, ValueError, MemoryError


def _attempt(entry: Entry, measure: Callable[[Path], Summary]) -> Summary | str:
    """The tile's summary, or what is wrong. A worker that was lost may have finished it."""

    def renamed(message: str, staged: Path) -> str:
        return message.replace(str(staged), str(entry.output))

    staged = entry.output
    try:
        if (summary := entry.finished()) is not None:
            return summary
        with entry.staged() as staged:
            before, summary = stamp(entry.tile), measure(staged)
            summary["statistics"] = summary["statistics"].to_words()
            summary["warnings"] = [renamed(message, staged) for message in summary["warnings"]]
            entry.commit(staged, before, summary)
        return summary
    except _FAULTS as error:
        return renamed(str(error), staged)


def against_index(entry: Entry, shared: Shared, settings: dict[str, Any]) -> Summary | str:
    slot = shared.built()
    assert slot.index is not None
    reference = slot.index._index, str(shared.path or "the reference"), slot.crs
    extras = settings["extras"]
    return _attempt(
        entry, lambda to: _nearfield.measure_tile(entry.tile, to, reference, settings, extras)
    )


def points_or_none(path: Path) -> Floats:
    """A faulty tile goes through the search empty, and is named when it is read to be written."""
    try:
        return read_points(path)
    except _FAULTS:
        return np.empty((0, 3))


def with_distances(
    entry: Entry, distances: Floats, crs: str | None, settings: dict[str, Any]
) -> Summary | str:
    """``crs`` is that of the reference."""

    def measure(to: Path) -> Summary:
        rows = finite = 0
        notes: list[str] = []

        def chunks() -> Iterator[Cloud]:
            nonlocal rows, finite
            for chunk in chunks_noting(entry.tile, notes.append):
                if rows == 0 and (both := _nearfield.differing_systems(chunk.crs or "", crs or "")):
                    notes.append(
                        f"{entry.tile} is in {both[0]}, but the reference is in {both[1]}; "
                        "nothing is reprojected"
                    )
                first, rows = rows, rows + len(chunk.points)
                finite += len(usable(chunk.points))
                if rows <= len(distances):
                    chunk.attributes["C2C absolute distances"] = distances[first:rows]
                    yield chunk
            if rows != len(distances):
                raise OSError(f"{entry.tile}: it could not be read twice with the same points")
            if rows == 0:
                raise ValueError(f"{entry.tile}: the cloud has no point")

        if lost := write_chunks(to, chunks(), False):
            notes.append(lost)
        # An array that has come over the network may be misaligned.
        values = scalars(distances, "distances", 1)
        statistics = _nearfield.Statistics(values, "cpu", None, settings["tolerance"])
        counts = {"skipped": rows - finite, "beyond": finite - statistics.figures()["count"]}
        return {"statistics": statistics, **counts, "boundary": 0, "warnings": notes}

    return _attempt(entry, measure)
