"""Turns what users pass into the boxes and the grid layouts that the compiled module takes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import vector
from .._numbers import real, several, whole


def lengths(shape: Sequence[int]) -> list[int]:
    return [whole(length, "shape") for length in several(shape, "shape", "three whole numbers", 3)]


def layout(
    origin: ArrayLike, spacing: ArrayLike, shape: Sequence[int]
) -> tuple[list[float], list[float], list[int]]:
    steps = [spacing] * 3
    if np.iterable(spacing):
        steps = several(spacing, "spacing", "one number or three", 3)
    return vector(origin, "origin"), [real(step, "spacing") for step in steps], lengths(shape)


def corners(box: ArrayLike | None) -> list[list[float]] | None:
    if box is None:
        return None
    both = several(box, "box", "its lowest and its highest corner", 2)
    return [vector(corner, "a corner of box") for corner in both]
