"""Brings a reference, and all that is measured against it, into one unit by the engine's rules."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import dask
import numpy as np

from .. import _nearfield
from .._declaration import Declaration
from ._cluster import results
from ._inputs import FAULTS

# What takes the stored x, y and z into the unit of measuring.
Factors: TypeAlias = tuple[float, ...]
AS_STORED: Factors = (1.0, 1.0, 1.0)


class Declared(NamedTuple):
    """What an input declares, with the name that messages give it."""

    name: str | Path
    says: Declaration

    @classmethod
    def read(cls, path: Path) -> "Declared":
        return cls(path, Declaration(*_nearfield.read_declaration(path)))


def unit_options(unit: str | None, allow_degrees: bool) -> dict[str, Any]:
    return {"unit": unit, "allow_degrees": bool(allow_degrees)}


def reconciled(
    inputs: Sequence[Declared], options: dict[str, Any], metres: float | None = None
) -> tuple[float | None, list[Factors]]:
    """The length of the unit of measuring, unless ``metres`` fixes it, and each input's factors."""
    metres, factors = _nearfield.reconcile(list(inputs), options, metres)
    return metres, [tuple(own) for own in factors]


def converted(points: Any, factors: Factors) -> Any:
    """In the points' own library, and with the engine's one multiplication for each number."""
    if factors == AS_STORED:
        return points
    points = points.astype(np.float64)
    for axis, factor in enumerate(factors):
        points[:, axis] *= factor
    return points


@dataclass(frozen=True)
class Conversion:
    """How one call measures against its reference."""

    options: dict[str, Any]
    reference: Declared
    first: Declared
    """The input that sets the unit, and whose units a reference that declares none is in."""
    metres: float | None
    """The length of the unit of measuring."""
    of_first: Factors
    of_reference: Factors

    @classmethod
    def between(cls, first: Declared, reference: Declared, options: dict[str, Any]) -> "Conversion":
        metres, factors = reconciled([first, reference], options)
        return cls(options, reference, first, metres, *factors)

    @classmethod
    def of_array(cls, reference: Declared, options: dict[str, Any]) -> "Conversion":
        return cls.between(Declared("the points", Declaration()), reference, options)

    @classmethod
    def of_tiles(
        cls, tiles: list[Path], reference: Declared, options: dict[str, Any], client: Any
    ) -> "Conversion":
        """The first tile that can be read sets the unit, or else the first that declares one."""
        first = next(filter(None, map(_read_or_none, tiles)), None)
        found = (
            cls.between(first, reference, options) if first else cls.of_array(reference, options)
        )
        if found.metres is None and len(tiles) > 1:
            every = results([dask.delayed(_read_or_none)(tile) for tile in tiles], client)
            for tile in filter(None, every):
                # One in degrees is named when it is measured.
                with suppress(ValueError):
                    if (other := cls.between(tile, reference, options)).metres is not None:
                        return other
        return found

    def of_tile(self, tile: Path) -> Factors:
        inputs = [Declared.read(tile), self.reference, self.first]
        metres, factors = reconciled(inputs, self.options, self.metres)
        if metres != self.metres:
            name = _nearfield.printable(tile)
            raise ValueError(f"{name} cannot be converted into the unit of the first tile")
        return factors[0]

    def for_tile(self, tile: Path) -> tuple[Any, ...]:
        """As the engine takes it."""
        return *self.reference, self.metres, (self.of_tile(tile), self.of_reference)


def _read_or_none(tile: Path) -> Declared | None:
    """A faulty tile is named when it is measured."""
    try:
        return Declared.read(tile)
    except FAULTS:
        return None
