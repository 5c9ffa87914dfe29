"""Sums up the tiles of a folder."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import _nearfield
from .._inspection._call import InspectionWarning
from .._inspection._summary import Check, Statistics
from .._nearfield import printable
from ._records import Entry, Summary

COUNTS = "skipped", "beyond", "boundary"
# The most tiles that one warning names.
_MAX_NAMED = 10


class TileWarning(InspectionWarning):
    """Some tiles could not be measured, and the statistics lack them."""


@dataclass(frozen=True, eq=False)
class FolderDeviation:
    """The summary of all the tiles that have an output, whichever run measured them."""

    statistics: Statistics
    """Of the distances that were measured."""
    check: Check | None
    """The verdict, if there is a tolerance. It has not ``passed`` if a tile has failed."""
    skipped: int
    """The points that are withheld or not finite."""
    beyond: int
    """The points beyond the cut-off."""
    boundary: int
    """The points that were left out as their closest point is on a free edge."""
    outputs: dict[Path, Path]
    """The output of each tile that has one."""
    resumed: list[Path]
    """The tiles that an earlier run had finished."""
    failed: dict[Path, str]
    """What is wrong with each of the other tiles."""
    warnings: list[str]
    """What the user should know of the tiles that were measured."""
    unit: str | None = None
    """The unit of the lengths, if an input declares one."""
    wrong_side: int = 0
    """The points that are close only to the far side of a thin wall, and so not within."""
    tessellation: float | None = None
    """The farthest that a triangle lies from its curved face, if an input has any."""


def merged(
    entries: list[Entry],
    found: dict[Path, Any],
    resumed: list[Path],
    settings: dict[str, Any],
    unit: str | None,
    crossed: tuple[int, int],
) -> FolderDeviation:
    """In the order of the tiles, so that no bit depends on which finished first, or when.

    ``crossed`` counts the points on the wrong side of a wall: those below, and those above.
    """
    done: dict[Path, Summary] = {tile: own for tile, own in found.items() if isinstance(own, dict)}
    killer = "each worker that took it was lost; it may need more memory than they have"
    failed = {
        entry.tile: (found[entry.tile] or f"{printable(entry.tile)}: {killer}")
        + f"; {printable(entry.output)} is from an earlier run" * entry.output.exists()
        for entry in entries
        if entry.tile not in done
    }
    total = _nearfield.Statistics(np.empty(0), "cpu", None, settings["tolerance"])
    for summary in done.values():
        total = total.merged(_nearfield.Statistics.from_words(summary["statistics"]))
    skipped, beyond, boundary = (sum(summary[key] for summary in done.values()) for key in COUNTS)
    total = total.counting_as_out(crossed)
    fields = total.check(beyond, skipped + boundary, settings["require"])
    check = None if fields is None else Check(**fields)
    if check is not None and check.passed and failed:
        check = replace(check, passed=False)
    outputs = {entry.tile: entry.output for entry in entries if entry.tile in done}
    notes = list(dict.fromkeys(note for summary in done.values() for note in summary["warnings"]))
    tessellation = max((own.get("tessellation") or 0 for own in done.values()), default=0) or None
    others = outputs, resumed, failed, notes, unit, sum(crossed), tessellation
    return FolderDeviation(Statistics._of(total), check, skipped, beyond, boundary, *others)


def warn_of(result: FolderDeviation) -> None:
    def lines(messages: list[str], where: str) -> str:
        more = [f"and {len(messages) - _MAX_NAMED} more, in `{where}`"] * (
            len(messages) > _MAX_NAMED
        )
        return "\n".join(map(printable, messages[:_MAX_NAMED] + more))

    if result.failed:
        count = len(result.failed)
        named = lines(list(result.failed.values()), "failed")
        message = f"{count} of {count + len(result.outputs)} tiles were not measured:\n{named}"
        warnings.warn(message, TileWarning, stacklevel=3)
    if result.warnings:
        warnings.warn(lines(result.warnings, "warnings"), InspectionWarning, stacklevel=3)
