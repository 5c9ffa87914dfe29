"""Runs tasks and fetches their results, on a client's cluster or on this machine's threads."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.core import slices_from_chunks
from dask.core import flatten
from dask.delayed import Delayed
from numpy.typing import NDArray

# The seconds between two looks at whether a cluster has any worker.
_POLL_SECONDS = 30
# The chunks that are on their way at once, which bounds the memory beside the result.
_CHUNKS_AT_ONCE = 8


def chosen(client: Any) -> Any:
    """The client that was given, or else the current one, or None."""
    distributed = sys.modules.get("distributed")
    if client is not None and not isinstance(client, getattr(distributed, "Client", ())):
        raise TypeError(f"client must be a distributed.Client, not {type(client).__name__}")
    if client is not None or distributed is None:
        return client
    try:
        return distributed.get_client()
    except ValueError:
        return None


def results(tasks: Sequence[Delayed], client: Any) -> list[Any]:
    return list(dask.compute(*tasks, scheduler=chosen(client)))


def outcomes(tasks: Sequence[Delayed], client: Any) -> list[Any]:
    """As :func:`results`, but with None for a task whose workers were lost again and again.

    With no client they take turns on this thread, where Ctrl-C stops them. Each uses all cores.
    """
    if (client := chosen(client)) is None:
        return list(dask.compute(*tasks, scheduler="synchronous"))
    futures = client.compute(tasks)
    try:
        return [_outcome(future, client) for future in futures]
    finally:
        # No task of this call may be run again for a worker that is lost later.
        client.cancel(futures)


def _outcome(future: Any, client: Any) -> Any:
    distributed = sys.modules["distributed"]
    while True:
        try:
            return future.result(timeout=_POLL_SECONDS)
        except distributed.KilledWorker:
            return None
        except distributed.TimeoutError:
            if future.status == "error":
                raise
            if not client.nthreads():
                warnings.warn("the cluster has no worker; waiting for one", stacklevel=1)


def warn_caller(message: str, category: type[Warning]) -> None:
    """From a worker, the warning goes to the clients."""
    warn = getattr(sys.modules.get("distributed"), "warn", warnings.warn)
    warn(message, category)


def worker_threads() -> int | None:
    """The threads of the worker that runs this, so that workers on one machine share its cores."""
    try:
        return int(sys.modules["distributed"].get_worker().state.nthreads)
    except (KeyError, ValueError):
        return None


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
        for first in range(0, len(batch), _CHUNKS_AT_ONCE):
            some = batch[first : first + _CHUNKS_AT_ONCE]
            for future, chunk in zip(some, client.gather(some, direct=True), strict=True):
                place = whole[(*places[future.key], ...)]
                if np.shape(chunk) != place.shape:
                    raise ValueError(f"a chunk has the shape {np.shape(chunk)}, not {place.shape}")
                np.copyto(place, chunk, casting="safe")
    return whole
