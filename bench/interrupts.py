"""How long after Ctrl-C a call ends: the worst of several moments, for builds and queries."""

import argparse
import signal
import threading
import time
from collections.abc import Callable

import nearfield as nf
import numpy as np


def delay(call: Callable[[], object], after: float) -> float:
    """The seconds from the signal to the exception; zero if the call ends first."""
    timer = threading.Timer(after, signal.raise_signal, [signal.SIGINT])
    start = time.perf_counter()
    try:
        timer.start()
        call()
        timer.cancel()
        timer.join()
    except KeyboardInterrupt:
        return time.perf_counter() - start - after
    return 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--triangles", type=int, default=10_000_000)
    parser.add_argument("--points", type=int, default=50_000_000)
    parser.add_argument("--moments", type=int, default=8)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    args = parser.parse_args()
    resolution = int((args.triangles / 6) ** 0.5)
    ring = nf.field.Expression("length(length(x, y) - 1, z) - 0.4").surface(resolution=resolution)
    points = np.random.default_rng(0).random((args.points, 3), np.float32)
    mesh = nf.MeshIndex(ring, device=args.device)
    cloud = nf.CloudIndex(points, args.device)
    print(f"{len(ring.faces)} triangles and {len(points)} points, on {args.device}")
    calls: dict[str, Callable[[], object]] = {
        "MeshIndex": lambda: nf.MeshIndex(ring, device=args.device),
        "first sign": lambda: nf.MeshIndex(ring, device=args.device).distance(points[:1]),
        "CloudIndex": lambda: nf.CloudIndex(points, args.device),
        "mesh.closest": lambda: mesh.closest(points),
        "mesh.contains": lambda: mesh.contains(points),
        "cloud.nearest": lambda: cloud.nearest(points, 4),
        "cloud.count_within": lambda: cloud.count_within(radius=0.2),
        "cloud.normals": lambda: cloud.normals(k=10_000),
    }
    for name, call in calls.items():
        worst = max(delay(call, after) for after in np.geomspace(0.1, 6, args.moments))
        print(f"{name:20} {worst:.2f} s")


if __name__ == "__main__":
    main()
