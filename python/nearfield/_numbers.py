"""Turns what users pass into numbers that the compiled module takes, or names the argument."""

import operator
import reprlib
import sys
from typing import Any

import numpy as np

# NumPy allows no longer row of 8-byte values, even in an array with no rows.
_LARGEST = sys.maxsize // 8


def positive(value: Any, name: str) -> int:
    """A whole number, from 1 up."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a whole number, not {reprlib.repr(value)}") from None
    if number < 1:
        raise ValueError(f"{name} must be positive, not {number}")
    if number > _LARGEST:
        raise ValueError(f"{name} must be at most {_LARGEST}, not {number}")
    return number


def optional_positive(value: Any, name: str) -> int | None:
    return None if value is None else positive(value, name)


def real(value: Any, name: str) -> float:
    """One float. Its range is the engine's to check."""
    is_scalar = not isinstance(value, str | bytes) and getattr(value, "ndim", 0) == 0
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
