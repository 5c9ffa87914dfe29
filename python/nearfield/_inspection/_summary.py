"""Statistics and verdicts."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _nearfield
from .._arrays import scalars
from .._devices import Device
from .._numbers import optional_positive, positive, real


@dataclass(frozen=True)
class Statistics:
    """A summary of the finite ones of some values. With none, every figure is NaN."""

    # Pickles name the class by this, so that its file can move.
    __module__ = "nearfield"

    count: int
    """The finite values."""
    min: float
    """The lowest value."""
    max: float
    """The highest value."""
    mean: float
    """The arithmetic mean."""
    rms: float
    """The root of the mean square."""
    std: float
    """The population standard deviation."""
    positive_mean: float
    """The mean of the values above zero."""
    negative_mean: float
    """The mean of the values below zero."""
    _native: _nearfield.Statistics = field(repr=False, compare=False)

    @classmethod
    def _of(cls, native: _nearfield.Statistics) -> "Statistics":
        return cls(**native.figures(), _native=native)

    def __getstate__(self) -> list[int]:
        """The first word is the version of the format."""
        return self._native.to_words()

    def __setstate__(self, words: list[int]) -> None:
        vars(self).update(vars(self._of(_nearfield.Statistics.from_words(words))))

    def percentile(self, percent: float) -> float:
        """As ``numpy.percentile``, from values that are each right to 0.1%."""
        if not 0 <= real(percent, "percent") <= 100:
            raise ValueError(f"percent must be from 0 to 100, not {percent}")
        return self._native.percentile(percent)

    def histogram(self, bins: int = 12) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The counts and the edges of up to ``bins`` bins, from the lowest value to the highest.

        A value within 0.1% of an edge may count for the bin beyond it, so none is narrower than
        1% of the values.
        """
        bars = self._native.histogram(positive(bins, "bins"))
        edges = [low for low, _, _ in bars] + [high for _, high, _ in bars[-1:]]
        return np.array([count for _, _, count in bars], np.int64), np.array(edges, np.float64)


@dataclass(frozen=True)
class Check:
    """How many values keep a tolerance, and whether that is enough."""

    tolerance: tuple[float, float]
    """The lower and the upper limit, which both belong to it."""
    within: int
    """The values that keep the tolerance."""
    above: int
    """The values above its upper limit."""
    below: int
    """The values below its lower limit."""
    total: int
    """Those three, and the points whose value could not be measured, which are never within."""
    share: float
    """The share of the total that is within; for a wall's thickness, that of the area; for a
    mesh's distances, the lower of the two."""
    required: float | None
    """The share that must be within, if one was given."""
    passed: bool | None
    """Whether the share reaches the required one, if there is one."""
    cause: str | None = None
    """Why it has not passed, if that is not for its share."""


def statistics(
    values: ArrayLike, *, device: Device = "auto", threads: int | None = None
) -> Statistics:
    """Sum up a 1-D array. Every device gives the same bits."""
    threads = optional_positive(threads, "threads")
    return Statistics._of(
        _nearfield.Statistics(scalars(values, "values", 1), device, threads, None)
    )
