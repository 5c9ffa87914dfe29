"""Turns what users pass into numbers for the compiled module. Errors name the argument."""

import operator
import reprlib
import sys
from typing import Any

import numpy as np

# NumPy allows no longer row of 8-byte values, even in an array with no rows.
_MAX_COUNT = sys.maxsize // 8


def whole(value: Any, name: str, least: int = 0, most: int = _MAX_COUNT) -> int:
    """A whole number, from 0 or from 1 up."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a whole number, not {reprlib.repr(value)}") from None
    if number < least:
        raise ValueError(f"{name} must be {'positive' if least else '0 or more'}, not {number}")
    if number > most:
        raise ValueError(f"{name} must be at most {most}, not {number}")
    return number


def positive(value: Any, name: str) -> int:
    return whole(value, name, 1)


def several(values: Any, name: str, form: str, *counts: int) -> list[Any]:
    """The items of a sequence of one of the lengths ``counts``. An error names ``form``."""
    message = f"{name} must be {form}, not {reprlib.repr(values)}"
    if isinstance(values, str | bytes) or not np.iterable(values):
        raise TypeError(message)
    items = list(values)
    if len(items) not in counts:
        raise ValueError(message)
    return items


def optional_positive(value: Any, name: str) -> int | None:
    return None if value is None else positive(value, name)


def real(value: Any, name: str) -> float:
    """One float. Its range is the engine's to check."""
    is_scalar = isinstance(value, (float, int)) or (
        not isinstance(value, str | bytes) and getattr(value, "ndim", 0) == 0
    )
    try:
        if is_scalar and not isinstance(value, complex | np.complexfloating):
            return float(value)
    except OverflowError:
        raise ValueError(f"{name} must fit in a float") from None
    except TypeError:
        pass
    raise TypeError(f"{name} must be one real number, not {reprlib.repr(value)}")


def optional_real(value: Any, name: str) -> float | None:
    return None if value is None else real(value, name)
