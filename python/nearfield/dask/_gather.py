"""Brings a lazy result to the client, without Dask's detours."""

from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.core import slices_from_chunks
from dask.core import flatten
from numpy.typing import NDArray

from ._cluster import chosen

# The chunks that are on their way at once, which bounds the memory beside the result.
_AT_ONCE = 8


def gather(array: da.Array, *, client: Any = None) -> NDArray[Any]:
    """What ``array.compute()`` gives, and sooner on a cluster.

    Dask joins the chunks on one worker when the last is done, and sends the whole through the
    scheduler. Here each comes straight from its worker, while the others are still at work.
    """
    if not isinstance(array, da.Array):
        raise TypeError(f"array must be a Dask array, not {type(array).__name__}")
    client = chosen(client)
    if client is None or np.isnan(array.size) or type(array._meta) is not np.ndarray:
        joined: NDArray[Any] = array.compute(scheduler=client, direct=True)
        return joined

    from distributed import as_completed

    (array,) = dask.optimize(array)
    keys = list(flatten(array.__dask_keys__()))
    places = dict(zip(keys, slices_from_chunks(array.chunks), strict=True))
    whole = np.empty(array.shape, array.dtype)
    finished = as_completed(client.get(array.dask, keys, sync=False), loop=client.loop)
    for batch in finished.batches():
        for first in range(0, len(batch), _AT_ONCE):
            some = batch[first : first + _AT_ONCE]
            for future, chunk in zip(some, client.gather(some, direct=True), strict=True):
                place = whole[(*places[future.key], ...)]
                if np.shape(chunk) != place.shape:
                    raise ValueError(f"a chunk has the shape {np.shape(chunk)}, not {place.shape}")
                np.copyto(place, chunk, casting="safe")
    return whole
