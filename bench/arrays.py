"""What a call costs beyond its kernels, for points that are already on the GPU.

It needs PyTorch with CUDA, whose profiler times the kernels. CuPy and JAX are optional.
"""

import argparse
import importlib
import os
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import nearfield as nf
import numpy as np
import torch
from sources import Array

RUNS = 50


def copies(points: Array) -> Iterator[tuple[str, Any]]:
    yield "PyTorch", torch.tensor(points, device="cuda")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    for name, module in [("CuPy", "cupy"), ("JAX", "jax.numpy")]:
        try:
            yield name, importlib.import_module(module).asarray(points)
        except ImportError:
            print(f"{name} is not installed")


def call_ms(call: Callable[[], object]) -> float:
    """The median time until the results are complete."""
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def kernels_ms(call: Callable[[], object]) -> float:
    """The sum of the kernels' own times, in the mean. No copy, clearing or gap counts."""
    gpu = [torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=gpu, acc_events=True) as profile:
        for _ in range(RUNS):
            call()
        torch.cuda.synchronize()
    events = [event for event in profile.key_averages() if not event.key.startswith("Mem")]
    return float(sum(event.self_device_time_total for event in events)) / RUNS / 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=1_000_000)
    count = parser.parse_args().points
    random = np.random.default_rng(0)
    ring = nf.field.Expression("length(length(x, y) - 1, z) - 0.4").surface(resolution=256)
    near = ring.vertices[random.integers(len(ring.vertices), size=count)]
    points = (near + random.normal(0, 0.01, near.shape)).astype(np.float32)
    mesh = nf.MeshIndex(ring)
    cloud = nf.CloudIndex(ring)
    queries: dict[str, Callable[[Any], object]] = {
        "mesh.distance": mesh.distance,
        "mesh.closest": mesh.closest,
        "mesh.contains": mesh.contains,
        "mesh.raycast": lambda at: mesh.raycast(at, at),
        "field(points)": nf.field.MeshDistance(mesh),
        "cloud.distance": cloud.distance,
        "cloud.nearest k=8": partial(cloud.nearest, k=8),
        "cloud.normals": cloud.normals,
        "cloud.count_within": partial(cloud.count_within, radius=0.02),
        "cloud.within": partial(cloud.within, radius=0.02),
    }
    print(f"{torch.cuda.get_device_name()}: {count} float32 points, {len(ring.faces)} triangles")
    arrays = dict(copies(points))
    calls = {
        (query, name): partial(ask, arrays[name])
        for query, ask in queries.items()
        for name in arrays
    }
    # The profiler slows every later launch, so all the calls are timed first, after a warm-up.
    walls = {key: [call_ms(call), call_ms(call)][1] for key, call in calls.items()}
    for query in queries:
        kernels = kernels_ms(calls[query, "PyTorch"])
        beyond = "  ".join(f"{name} +{walls[query, name] - kernels:.3f}" for name in arrays)
        print(f"{query:18} kernels {kernels:.3f} ms  {beyond}")


if __name__ == "__main__":
    main()
