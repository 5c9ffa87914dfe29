#!/usr/bin/env python3
"""Time farthest point sampling against fpsample, and batches and large clouds on the GPU.

Our times include the index's build. fpsample gets float32 points about their centre, and its
fastest exact method: the plain one, its k-d tree, or its buckets at the best height.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import nearfield as nf
import numpy as np
from sources import Array, Scans, Source, StandIns
from timing import best, in_turns

HEIGHTS = (3, 5, 7, 9, 11)
# Beyond so many distances, the plain method is far from the fastest.
MAX_PLAIN_PAIRS = 20_000_000


def cube(count: int) -> Array:
    return np.random.default_rng(0).random((count, 3))


def workloads(source: Source) -> Iterator[tuple[str, Array, int]]:
    for points, count in [(1024, 512), (8192, 512), (100_000, 256), (100_000, 4096)]:
        yield "cube", cube(points), count
    yield "cube", cube(100_000), 50_000
    yield "cube", cube(1_000_000), 4096
    yield "bunny", source.ply("bunny.ply")[0], 2048
    yield "range scans", source.ply("bunny_scans_aligned.ply")[0], 4096
    yield "airborne lidar", source.las("autzen_trim.laz")[0], 4096
    yield "terrestrial lidar", source.las("lone-star.laz")[0], 16_384


def fpsample_methods(points: Array, count: int) -> dict[str, Callable[[], Array]]:
    import fpsample

    given = np.ascontiguousarray(points - points.mean(0), np.float32), count
    methods = {"k-d tree": partial(fpsample.bucket_fps_kdtree_sampling, *given, start_idx=0)}
    for height in (height for height in HEIGHTS if 2**height <= len(points)):
        buckets = partial(fpsample.bucket_fps_kdline_sampling, *given, height, start_idx=0)
        methods[f"height {height}"] = buckets
    if len(points) * count <= MAX_PLAIN_PAIRS:
        methods["plain"] = partial(fpsample.fps_sampling, *given, start_idx=0)
    return dict(methods)


def sample(points: Array, count: int) -> Array:
    return nf.CloudIndex(points, "cpu").farthest(count)


def on_cpu(args: argparse.Namespace) -> None:
    source = Scans(args.data) if args.data else StandIns()
    print(f"{source}\n\n| Cloud | Points | Samples | nearfield, ms | fpsample, ms | Lead |")
    print("|---" * 6 + "|")
    for name, whole, wanted in workloads(source):
        points = whole[: args.points]
        count = min(wanted, len(points))
        ours = partial(sample, points, count)
        methods = fpsample_methods(points, count) if args.peers else {}
        method = min(methods, key=lambda own: best(methods[own], 0.05)[0], default=None)
        runs: list[Callable[[], Array]] = [ours] if method is None else [ours, methods[method]]
        own, *peer = (1e3 * min(times) for times in in_turns(runs, (3, 30), args.budget))
        cells = f"{peer[0]:.2f} ({method}) | {peer[0] / own:.1f}x" if peer else " | "
        print(f"| {name} | {len(points):,} | {count:,} | {own:.2f} | {cells} |", flush=True)


def on_gpu(args: argparse.Namespace) -> None:
    import torch
    from nearfield.torch import farthest_points

    def milliseconds(call: Callable[[], torch.Tensor]) -> str:
        def waited() -> None:
            call()
            torch.cuda.synchronize()

        return f"{1e3 * min(in_turns([waited], (3, 30), args.budget)[0]):.2f}"

    print("| Clouds | Points | Samples | Padded, ms | With `batch`, ms |\n" + "|---" * 5 + "|")
    sizes = [(32, 1024, 512), (32, 8192, 512), (8, 100_000, 16_384), (1, 100_000, 4096)]
    for items, whole, wanted in [*sizes, (1, 1_000_000, 4096), (1, 10_000_000, 4096)]:
        rows = min(whole, args.points or whole)
        count = min(wanted, rows)
        points = torch.rand(items, rows, 3, device="cuda")
        batch = torch.arange(items, device="cuda").repeat_interleave(rows)
        padded = milliseconds(partial(farthest_points, points, count=count))
        ragged = milliseconds(partial(farthest_points, points.view(-1, 3), batch, count / rows))
        print(f"| {items} | {rows:,} | {count:,} | {padded} | {ragged} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"], nargs="?", default="cpu")
    parser.add_argument("--data", type=Path, help="the folder of the real scans")
    parser.add_argument("--points", type=int, help="cut each cloud to so many")
    parser.add_argument("--peers", nargs="*", choices=["fpsample"], default=["fpsample"])
    parser.add_argument("--budget", type=float, default=0.5, help="seconds for each row")
    args = parser.parse_args()
    (on_cpu if args.device == "cpu" else on_gpu)(args)


if __name__ == "__main__":
    main()
