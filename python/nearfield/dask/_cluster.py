"""Where the tasks run: on a client's cluster, or else on this machine's threads."""

import sys
from collections.abc import Sequence
from typing import Any

import dask
from dask.delayed import Delayed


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
    """As :func:`results`, but a task that keeps killing its workers gives that exception."""
    if (client := chosen(client)) is None or not tasks:
        return results(tasks, None)
    killed, futures = sys.modules["distributed"].KilledWorker, client.compute(tasks)

    def outcome(future: Any) -> Any:
        try:
            return future.result()
        except killed as error:
            return error

    try:
        return [outcome(future) for future in futures]
    finally:
        client.cancel([future for future in futures if not future.done()])


def worker_threads() -> int | None:
    """The threads of the worker that runs this, so that workers on one machine share its cores."""
    try:
        return int(sys.modules["distributed"].get_worker().state.nthreads)
    except (KeyError, ValueError):
        return None
