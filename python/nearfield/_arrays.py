"""Turns what users pass into arrays that the compiled module reads in place."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._frameworks import adapter_for, is_masked_array
from ._shapes import positions


def on_host(values: Any, name: str) -> Any:
    adapter = adapter_for(values, name)
    if adapter is not None:
        return adapter.to_host(values)
    is_only_dlpack = hasattr(values, "__dlpack__") and not hasattr(values, "__array__")
    return np.from_dlpack(values) if is_only_dlpack else values


def check_rows(shape: tuple[int, ...], name: str) -> None:
    """Refuses all but (n, 3), one row and no rows."""
    if shape not in ((0,), (3,)) and shape[1:] != (3,):
        raise ValueError(f"{name} must have the shape (n, 3), not {shape}")


def _rows(values: ArrayLike, name: str, kinds: str, content: str, *parts: str) -> NDArray[Any]:
    values = on_host(values, name)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must have the shape (n, 3): {error}") from None
    if array.shape in ((0,), (0, 3)):
        return np.empty((0, 3), np.int64)
    if array.dtype == object and array.ndim == 0:
        part = next((f"; pass its .{key}" for key in parts if hasattr(values, key)), "")
        raise TypeError(f"{name} must be an array of {content}, not {type(values).__name__}{part}")
    if array.dtype.kind not in kinds:
        raise TypeError(f"{name} must hold {content}, not {array.dtype}")
    check_rows(array.shape, name)
    return np.atleast_2d(array)


def coordinates(values: Any, name: str) -> NDArray[Any]:
    """An (n, 3) float32 or float64 array on the host, copied only if it cannot be read in place.

    A cloud stands for its points, and a mesh for its vertices.
    """
    values = positions(values)
    array = _rows(values, name, "fiu", "real numbers")
    if is_masked_array(values):
        return np.where(np.ma.getmaskarray(values), np.nan, array.astype(np.float64))
    runs_forwards = all(step >= 0 and step % array.itemsize == 0 for step in array.strides)
    if array.dtype in (np.float32, np.float64) and array.flags.aligned and runs_forwards:
        return array
    return np.array(array, np.float64, order="C")


def vector(values: ArrayLike, name: str) -> list[float]:
    """The x, y and z of one point or direction."""
    try:
        (row,) = coordinates(values, name)
    except ValueError:
        raise ValueError(f"{name} must be three numbers: x, y and z") from None
    return [float(value) for value in row]


def optional_vector(values: ArrayLike | None, name: str) -> list[float] | None:
    return None if values is None else vector(values, name)


def scalars(values: ArrayLike, name: str, axes: int) -> NDArray[np.float64]:
    """A float64 array in C order with ``axes`` dimensions, copied only if it is not one."""
    array = np.asarray(on_host(values, name))
    if array.dtype.kind not in "fiub":
        found = type(values).__name__ if array.ndim == 0 else array.dtype
        raise TypeError(f"{name} must be an array of real numbers, not {found}")
    if array.ndim != axes:
        raise ValueError(f"{name} must be a {axes}-D array, not one of shape {array.shape}")
    if is_masked_array(values):
        array = np.where(np.ma.getmaskarray(values), np.nan, array)
    return np.require(array, np.float64, ["C", "A"])


def indices(values: ArrayLike, name: str) -> NDArray[Any]:
    """An (n, 3) array of 64-bit integers in C order."""
    array = _rows(values, name, "iu", "integers", "faces")
    return np.require(array, np.uint64 if array.dtype.kind == "u" else np.int64, ["C", "A"])
