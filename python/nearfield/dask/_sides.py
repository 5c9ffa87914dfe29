"""Finds the points of a folder that are within the tolerance only of a thin wall's far side.

A tile alone may show too little of a surface to tell its side. So the sides of all are judged from
one sample, which is the one that a single file with all their points would give.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import dask
import numpy as np

from .. import _nearfield
from .._inspection._call import Input
from ._cluster import results, worker_threads
from ._inputs import Floats
from ._shared import Shared
from ._units import AS_STORED, Conversion

Sample: TypeAlias = tuple[Floats, Floats]

# The samples that one task merges.
_GROUP = 16


def wrong_sides(
    tiles: list[Path],
    reference: Shared,
    conversion: Conversion,
    settings: dict[str, Any],
    client: Any,
) -> tuple[int, int]:
    """How many of the points within the tolerance are below it on their own side, and above."""
    shared = reference.task()
    if not results([dask.delayed(_has_thin_walls)(shared, settings)], client)[0]:
        return 0, 0
    sealed = dask.delayed(conversion, traverse=False)
    samples = [dask.delayed(_sample)(tile, sealed) for tile in tiles]
    while len(samples) > 1:
        starts = range(0, len(samples), _GROUP)
        samples = [dask.delayed(_merged)(samples[at : at + _GROUP]) for at in starts]
    count = dask.delayed(_count)
    counts = results([count(tile, shared, samples[0], sealed, settings) for tile in tiles], client)
    return sum(own[0] for own in counts), sum(own[1] for own in counts)


def _has_thin_walls(shared: Shared, settings: dict[str, Any]) -> bool:
    return _nearfield.needs_sides(shared.input(), settings)


def _sample(tile: Path, conversion: Conversion) -> Sample:
    return _nearfield.sample_sides(Input(tile), conversion.of_tile(tile))


def _as_input(samples: Sequence[Sample]) -> Input:
    points, normals = map(np.concatenate, zip(*samples, strict=True))
    return Input(points, normals=normals)


def _merged(samples: list[Sample]) -> Sample:
    return _nearfield.sample_sides(_as_input(samples), AS_STORED)


def _count(
    tile: Path, shared: Shared, sample: Sample, conversion: Conversion, settings: dict[str, Any]
) -> list[int]:
    keywords = settings | conversion.options | {"threads": worker_threads()}
    return _nearfield.count_wrong_sides(
        tile, shared.input(), _as_input([sample]), keywords, conversion.for_tile(tile)
    )
