#!/usr/bin/env python3
"""Time nearfield against itself: on instruction sets, numbers of cores, and devices.

`simd` gives AVX2's speed as a share of AVX-512's, and `cores` the gain of all cores over one, from
the best of the runs. `auto` gives the time of device="auto" over that of the better of the CPU and
CUDA, with CUDA started, and `auto-cold` does so in new processes. `gpu` times CUDA from host
arrays to a host array. Those three give medians. Whatever is compared takes turns.
"""

import math
import multiprocessing
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from statistics import median
from typing import Any
from unittest import mock

import command_line
import nearfield as nf
import numpy as np
import workloads
from searches import queries_for
from sources import Array, Source
from timing import Unavailable, in_turns, timed

MAX_POINTS = 10_000_000
BLOCK = 1_000_000
DEVICES = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class Work:
    """Distances to a mesh, or with a `k` neighbours in a cloud."""

    title: str
    shape: tuple[Array, ...]
    queries: Array
    k: int | None = None

    def build(self, device: str, threads: int | None = None) -> Any:
        kind: Any = nf.CloudIndex if self.k else nf.MeshIndex
        return kind(*self.shape, device=device, threads=threads)

    def ask(self, index: Any) -> object:
        return index.nearest(self.queries, self.k) if self.k else index.distance(self.queries)

    def build_and_ask(self, device: str, threads: int | None = None) -> tuple[Any, object]:
        """Returns the index too, so that it is freed outside the timing."""
        index = self.build(device, threads)
        return index, self.ask(index)


def mesh_work(name: str, source: Source, most: int) -> Work:
    vertices, faces, points = workloads.MESH[name](source)
    return Work(name, (vertices, faces), points[:most])


def cloud_work(points: Array, k: int) -> Work:
    return Work(f"armadillo k={k}", (points,), queries_for(points, k), k)


def many_near(source: Source, name: str, noise: float, count: int) -> Array:
    """`workloads.near` in blocks on all cores, as one would take longer than the timings."""
    near = partial(workloads.near, *source.ply(name), min(count, BLOCK), noise)
    with ThreadPoolExecutor() as pool:
        return np.concatenate(list(pool.map(near, range(math.ceil(count / BLOCK)))))[:count]


def near_igea(source: Source, count: int) -> Work:
    """Its first million points are those of `dense`."""
    return Work("near igea", source.ply("igea.ply"), many_near(source, "igea.ply", 0.002, count))


def growing_works(source: Source, most: int) -> Iterator[Work]:
    """Points near a mesh, and clouds with as many queries, at each power of ten."""
    sizes = [*(10**power for power in range(3, 8) if 10**power < most), most]
    mesh = near_igea(source, most)
    yield from (replace(mesh, queries=mesh.queries[:size]) for size in sizes)
    cloud = many_near(source, "armadillo.ply", 0.0002, most)
    yield from (cloud_work(cloud[:size], k) for k in (1, 8) for size in sizes)


def on_level(level: str | None, run: Callable[[], Any]) -> Any:
    """An index keeps the level that it was built with."""
    with mock.patch.dict(os.environ, {"NEARFIELD_SIMD": level} if level else {}):
        return run()


def on_cpu(work: Work, threads: int | None, level: str | None = None) -> Callable[[], object]:
    """The query alone for a mesh, and build plus query for a cloud, as their leads are given."""
    if work.k:
        return partial(on_level, level, partial(work.build_and_ask, "cpu", threads))
    return partial(work.ask, on_level(level, partial(work.build, "cpu", threads)))


def best_ms(*runs: Callable[[], object]) -> list[float]:
    return [1e3 * min(times) for times in in_turns(runs, rounds=(2, 9), budget_s=1.5)]


def simd(source: Source, most: int) -> None:
    try:
        on_level("avx512", partial(nf.CloudIndex, np.eye(3), "cpu"))
    except RuntimeError:
        raise Unavailable("this machine has no AVX-512") from None
    cloud = workloads.armadillo(source)[:most]
    works = [mesh_work(name, source, most) for name in ("dense", "volume")]
    for work in works + [cloud_work(cloud, k) for k in (1, 8, 50)]:
        for threads, label in (1, "one thread"), (None, "all cores"):
            narrow, wide = best_ms(on_cpu(work, threads, "avx2"), on_cpu(work, threads, "avx512"))
            print(
                f"simd  {work.title:14} {label:10}  AVX2 {narrow:7.1f} ms  AVX-512 {wide:7.1f} ms"
                f"  share {wide / narrow:.0%}"
            )


def cores(source: Source, most: int) -> None:
    cloud = workloads.armadillo(source)[:most]
    for work in mesh_work("dense", source, most), cloud_work(cloud, 50):
        one, every = best_ms(on_cpu(work, 1), on_cpu(work, None))
        print(
            f"cores {work.title:14} one thread {one:7.1f} ms  all cores {every:7.1f} ms"
            f"  gain {one / every:.1f}x"
        )


def start_cuda() -> None:
    try:
        nf.CloudIndex(np.eye(3), "cuda")
    except RuntimeError as error:
        raise Unavailable(error) from None


def report_auto(title: str, work: Work, times: list[list[float]], chosen: str) -> None:
    automatic, cpu, cuda = (1e3 * median(own) for own in times)
    print(
        f"{title:15} {work.title:13} {len(work.queries):10,} points  cpu {cpu:8.3f} ms"
        f"  cuda {cuda:8.3f} ms  auto {automatic:8.3f} ms  on {chosen:4}"
        f"  {automatic / min(cpu, cuda):.2f}x the best"
    )


def auto(source: Source, most: int) -> None:
    start_cuda()
    for work in growing_works(source, most):
        # These first calls also load the kernels.
        indexes = [work.build_and_ask(device)[0] for device in DEVICES]
        first_choice = indexes[0].device
        fresh = [partial(work.build_and_ask, device) for device in DEVICES]
        report_auto("auto, new index", work, in_turns(fresh, (3, 21), 0.7), first_choice)
        again = [partial(work.ask, index) for index in indexes]
        report_auto("auto, repeated", work, in_turns(again, (3, 101), 0.4), indexes[0].device)


def first_call(work: Work, device: str) -> tuple[float, str]:
    seconds, (index, _) = timed(partial(work.build_and_ask, device))
    return seconds, index.device


def in_new_process(work: Work, device: str) -> tuple[float, str]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(first_call, work, device).result()


def auto_cold(source: Source, most: int) -> None:
    # Held open here, the GPU stays initialised, as under the driver's persistence mode.
    start_cuda()
    for work in growing_works(source, most):
        rounds = [[in_new_process(work, device) for device in DEVICES] for _ in range(3)]
        times = [[seconds for seconds, _ in own] for own in zip(*rounds, strict=True)]
        report_auto("auto, cold", work, times, rounds[-1][0][1])


def warm_median_s(run: Callable[[], object]) -> float:
    run()
    return median(in_turns([run], rounds=(21, 21))[0])


def gpu(source: Source, most: int) -> None:
    start_cuda()
    try:
        lab = mesh_work("lab", source, most)
    except FileNotFoundError as error:
        print(f"GPU  lab left out: {error.filename} is missing")
    else:
        seconds = warm_median_s(partial(lab.build_and_ask, "cuda"))
        print(f"GPU  lab, with the build and the sign: {1e3 * seconds:.2f} ms")
    work = near_igea(source, most)
    seconds = warm_median_s(partial(work.ask, work.build("cuda")))
    print(
        f"GPU  {most:,} points near igea, on a built index: {1e3 * seconds:.2f} ms,"
        f" {most / seconds / 1e6:.0f} million points a second"
    )


def main() -> None:
    usual = {part.__name__: part for part in (simd, cores, auto, gpu)}
    parts = usual | {"auto-cold": auto_cold}
    parser = command_line.parser(__doc__)
    command_line.add_parts(parser, parts, "all but auto-cold, which takes minutes")
    parser.add_argument(
        "--points", type=command_line.positive, default=MAX_POINTS, help="the most in any case"
    )
    args = parser.parse_args()
    source = command_line.announced_source(args)
    for status in nf.devices():
        if status.available and status.device in DEVICES:
            print(f"{status.device}: {status.description}")
    for name in args.parts or usual:
        try:
            parts[name](source, args.points)
        except Unavailable as error:
            print(f"{name} left out: {error}")


if __name__ == "__main__":
    main()
