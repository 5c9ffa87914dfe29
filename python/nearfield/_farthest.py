"""Farthest point sampling."""

from types import MethodType
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from . import _nearfield
from ._numbers import whole


def farthest_of(index: Any, count: int, start: int) -> NDArray[np.int64]:
    """The samples of a ``CloudIndex``, in an array of the kind of its points."""
    settings = whole(count, "count"), whole(start, "start")
    # As a method, the query names the index that a CUDA graph must keep alive.
    query = MethodType(_nearfield.farthest, index._index)
    return cast("NDArray[np.int64]", index._exchange(None).answer(query, *settings))
