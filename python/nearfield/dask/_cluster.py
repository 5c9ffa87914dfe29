"""Where the tasks run: on a client's cluster, or else on this machine's threads."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any

import dask
from dask.delayed import Delayed

# The seconds between two looks at whether a cluster has any worker.
_PATIENCE = 30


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
            return future.result(timeout=_PATIENCE)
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
