"""Points of one or two coordinates, which the engine takes with zeros for the others."""

from typing import Any

import numpy as np

from ._arrays import on_host
from ._frameworks import adapter_for, is_masked_array
from ._shapes import positions


def _shaped(values: Any, name: str) -> Any:
    """An array of any library. What cannot be one is left for the usual checks to refuse."""
    values = positions(values)
    try:
        return values if hasattr(values, "shape") else np.asarray(on_host(values, name))
    except ValueError:
        return np.empty(())


def axes_of(points: Any) -> int:
    """The number of coordinates. It is 3 for all but a table of one or two columns."""
    shape = tuple(_shaped(points, "points").shape)
    if len(shape) == 1 and shape[0] not in (0, 3):
        raise ValueError(
            f"points must have the shape (n, 3), (n, 2) or (n, 1), not {shape}; points on a line "
            "are points[:, None]"
        )
    return int(shape[1]) if len(shape) == 2 and shape[1] in (1, 2) else 3


def padded(values: Any, name: str, axes: int) -> Any:
    """Rows of ``axes`` coordinates, or one such row, as (n, 3) in the same library and device."""
    if axes == 3:
        return values
    array = _shaped(values, name)
    shape = tuple(array.shape)
    is_flat = len(shape) == 1 and (axes == 1 or shape[0] in (0, axes))
    if not (is_flat or shape[1:] == (axes,) or (shape == () and axes == 1)):
        raise ValueError(f"{name} must have the shape (n, {axes}), as the points do, not {shape}")
    adapter = adapter_for(array, name)
    if adapter is None:
        join = np.ma.concatenate if is_masked_array(array) else np.concatenate
        rows = np.asanyarray(on_host(array, name)).reshape(-1, axes)
        return join([rows, np.zeros((len(rows), 3 - axes), rows.dtype)], 1)
    library = adapter.library.numpy if adapter.name == "jax" else adapter.library
    with adapter.scope():
        rows = array.reshape(-1, axes)
        return library.hstack([rows, *[library.zeros_like(rows[:, :1])] * (3 - axes)])
