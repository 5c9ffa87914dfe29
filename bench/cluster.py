"""A Dask cluster on loopback against one process, on the same cores and the same points."""

import argparse
import os
import pickle
import time
from collections.abc import Callable
from typing import Any

import dask.array as da
import nearfield as nf
import nearfield.dask
import numpy as np
from distributed import Client, LocalCluster, wait
from sources import Array
from timing import timed


def near(ring: Array, count: int, seed: int) -> Array:
    random = np.random.default_rng(seed)
    points: Array = ring[random.integers(len(ring), size=count)] + random.normal(
        0, 0.01, (count, 3)
    )
    return points


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chunk", type=int, default=4_000_000, help="the points of a chunk")
    parser.add_argument("--chunks", type=int, default=4, help="the chunks for each worker")
    parser.add_argument("--workers", type=int, default=os.cpu_count(), help="of one thread each")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    ring = nf.field.Expression("length(length(x, y) - 1, z) - 0.4").surface(resolution=256)
    build = timed(lambda: nf.MeshIndex(ring, device="cpu", threads=1).distance([0, 0, 0]))[0]
    size = len(pickle.dumps(nf.MeshIndex(ring, device="cpu"))) / 1e6
    print(f"{len(ring.faces)} triangles: {size:.1f} MB to send, {build:.2f} s to build on one core")
    mesh, alone = (
        nf.MeshIndex(ring, device="cpu", threads=count) for count in (None, args.workers)
    )
    blocks = [near(ring.vertices, args.chunk, seed) for seed in range(args.chunks * args.workers)]
    whole = np.concatenate(blocks)

    settings = {"n_workers": args.workers, "threads_per_worker": 1, "memory_limit": 0}
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**settings, **loopback) as cluster, Client(cluster) as client:
        made = [client.submit(near, ring.vertices, args.chunk, seed) for seed in range(len(blocks))]
        wait(made)
        points = da.concatenate([da.from_delayed(own, (args.chunk, 3), float) for own in made])
        runs: dict[str, Callable[[], Any]] = {
            "one process": lambda: alone.distance(whole),
            "cluster, results left there": lambda: wait(
                nf.dask.distance(mesh, points).persist()
            ).done.clear(),
            "cluster, gather": lambda: nf.dask.gather(nf.dask.distance(mesh, points)),
            "cluster, compute": lambda: nf.dask.distance(mesh, points).compute(),
        }
        times: dict[str, list[float]] = {name: [] for name in runs}
        expected = alone.distance(whole)
        for _ in range(args.rounds):
            for name, run in runs.items():
                # Nothing of the last run may be left for this one to find.
                while any(word in str(client.who_has()) for word in ("nearfield", "distance")):
                    time.sleep(0.05)
                taken, found = timed(run)
                times[name].append(taken)
                assert found is None or np.array_equal(found, expected)
        kept = nf.dask.distance(mesh, points).persist()
        wait(kept)
        fetches = {"gather": lambda: nf.dask.gather(kept), "compute": kept.compute}
        copies = [[timed(fetch)[0] for fetch in fetches.values()] for _ in range(args.rounds)]
        tiny = da.zeros((2000, 3), chunks=(1, 3)).persist()
        wait(tiny)
        task, _ = timed(lambda: wait(nf.dask.distance(mesh, tiny).persist()))

    print(f"{len(whole)} points in {len(blocks)} chunks, on {args.workers} cores")
    for name, own in times.items():
        median = float(np.median(own))
        ratio = median / np.median(times["one process"])
        print(f"{name:28} median {median:.2f} s, {ratio:.2f}x   first {own[0]:.2f} s")
    for name, median in zip(fetches, np.median(copies, axis=0), strict=True):
        print(f"{name} alone, of results that are ready, takes {median:.2f} s")
    print(f"a task of one point takes {task / 2000 * 1e3:.2f} ms")


if __name__ == "__main__":
    main()
