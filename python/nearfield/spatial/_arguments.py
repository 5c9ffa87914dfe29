"""Reads the arguments of SciPy's k-d tree as leniently as SciPy does. Errors name the argument."""

import math
import operator
import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._numbers import positive, real

Floats = NDArray[np.float64]
_FLOAT64 = np.dtype(np.float64)
# The share by which a search that may be approximate widens its radius, at most.
_ROUNDING = 1e-9


def floats(values: Any, name: str) -> Floats:
    """An aligned array in C order, of at least one dimension. It is a copy only if it has to be."""
    array = np.ascontiguousarray(values)
    if array.dtype is _FLOAT64 and array.flags.aligned:
        return array
    if array.dtype.kind == "c":
        raise TypeError(f"{name} must be real: KDTree does not work with complex data")
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} must be an array of numbers: {error}") from None


def spread(values: Any, shape: tuple[int, ...], name: str) -> Floats:
    """A new array of the values, broadcast to a shape."""
    given = floats(values, name)
    array = np.empty(shape or 1)
    try:
        array[...] = given
    except ValueError:
        raise ValueError(f"{name} has shape {given.shape}, which does not fit {shape}") from None
    return array


def queries(x: Any, dimensions: int) -> Floats:
    array = floats(x, "x")
    if array.shape[-1] != dimensions:
        raise ValueError(
            f"x must consist of vectors of length {dimensions} but has shape {array.shape}"
        )
    return array


def ranks(k: Any) -> int | NDArray[np.intp]:
    """The number of neighbours, or the ranks of those that are wanted, from 1."""
    given = np.asarray(k)
    is_real = given.dtype.kind in "biuf" and given.ndim <= 1 and given.size > 0
    if not (is_real and ((given >= 1) & (given < 2**60) & (given == np.floor(given))).all()):
        raise ValueError(
            f"k must be an integer or a sequence of integers, from 1 up, not {reprlib.repr(k)}"
        )
    return given.astype(np.intp) if given.ndim else int(given)


def weights(values: Any) -> Floats | None:
    array = None if values is None else floats(values, "weights")
    if array is not None and array.ndim != 1:
        raise ValueError(f"weights must have one dimension, but has shape {array.shape}")
    return array


def widening(eps: float) -> float:
    """The factor on a radius. With any ``eps``, a point that misses it only by rounding counts."""
    eps = real(eps, "eps")
    return 1 + min(eps, _ROUNDING) if eps > 0 else 1


def leaf_size(leafsize: Any) -> int:
    is_whole = isinstance(leafsize, float) and math.isfinite(leafsize)
    return positive(int(leafsize) if is_whole else leafsize, "leafsize")


def check_norm(p: float) -> None:
    if p != 2:
        raise ValueError(
            f"p must be 2, not {reprlib.repr(p)}: nearfield's KDTree has only the Euclidean norm; "
            "use scipy.spatial.KDTree for other norms"
        )


def check_workers(workers: int | None) -> None:
    if workers is not None and operator.index(workers) < 1 and workers != -1:
        raise ValueError(f"workers must be -1 or positive, not {workers}")
