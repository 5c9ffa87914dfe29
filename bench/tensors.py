#!/usr/bin/env python3
"""Time whole calls from tensors to tensors, each beside its peer in the same run.

`meshes` and `clouds` need CUDA, and for leads a `--peer`: a Python file with a `NAME`, and the
lists `BUILDERS` and `SEARCHES`, which have a function for each of the peer's settings. A builder
takes vertices and int32 faces, and gives a function from points to unsigned distances. A search
takes a cloud and k, and gives the distances from each of its points to the k nearest. All are
float32 tensors on the GPU. The peer gets its best setting for each figure, and coordinates that are
centred for it. `step` and `batches` run on either device.
"""

import math
import runpy
import statistics
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import command_line
import nearfield as nf
import nearfield.torch as nft
import numpy as np
import torch
import workloads
from sources import Source
from torch import Tensor

SHAPES = [(1024, 32), (256, 128), (32, 1024), (32, 2048), (256, 1024), (16, 16_384), (1, 100_000)]
SHAPES += [(1, 1_000_000)]
# `cdist` takes its rows in chunks of so many pairs, and beyond these pairs only a share is timed.
CHUNK_PAIRS, TIMED_PAIRS = {"cuda": 1 << 30, "cpu": 1 << 26}, {"cuda": 1 << 33, "cpu": 1 << 28}
K = 16


def median_ms(call: Callable[[], object], device: str = "cuda", seconds: float = 0.1) -> float:
    """After a warm-up. Each run ends when the GPU has finished."""
    finish: Callable[[], None] = torch.cuda.synchronize if device == "cuda" else lambda: None
    times: list[float] = []
    while len(times) < 5 or (sum(times[2:]) < seconds and len(times) < 200):
        finish()
        start = time.perf_counter()
        call()
        finish()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[2:])


def peer_ms(builders: list[Any], arrays: workloads.Workload, unsigned: Tensor) -> list[float]:
    """The best times of the query, and of the build with the query."""
    centre = (arrays[0].min(0) + arrays[0].max(0)) / 2
    vertices, points = (
        torch.tensor(a - centre, device="cuda").float().contiguous() for a in arrays[::2]
    )
    faces = torch.tensor(arrays[1], device="cuda").int().contiguous()
    times = []
    for build in builders:
        query = build(vertices, faces)
        if (query(points) - unsigned).abs().quantile(0.99) > 1e-4 * vertices.abs().max():
            raise RuntimeError("the peer's distances are not ours")
        calls = partial(query, points), lambda build=build: build(vertices, faces)(points)
        times.append([median_ms(call, seconds=0.02) for call in calls])
    return [min(column) for column in zip(*times, strict=True)]


def mesh_ms(arrays: workloads.Workload, builders: list[Any]) -> list[float]:
    vertices, faces, points = (torch.tensor(array, device="cuda") for array in arrays)
    mesh: Any = nf.MeshIndex(vertices, faces)
    expected = nf.MeshIndex(*arrays[:2], "cpu").distance(arrays[2])
    # The first call signs solids by rays, and later ones by pseudonormals.
    if not all(np.array_equal(mesh.distance(points).cpu(), expected) for _ in range(2)):
        raise RuntimeError("the GPU's distances are not the CPU's")
    calls: list[Callable[[], object]] = [
        partial(mesh.distance, points),
        lambda: nf.MeshIndex(vertices, faces).distance(points, "none"),
        lambda: nf.MeshIndex(vertices, faces).distance(points),
        lambda: nf.MeshIndex(*arrays[:2], "cuda").distance(arrays[2]),
    ]
    ours = [median_ms(call) for call in calls]
    return ours + (peer_ms(builders, arrays, mesh.distance(points, "none")) if builders else [])


def meshes(source: Source, names: list[str], peer: dict[str, Any]) -> None:
    columns = ["query", "build+query none", "build+query", "from the host"]
    columns += [f"{peer['NAME']} query", "its build+query", "leads"] if peer else []
    print(f"{torch.cuda.get_device_name()}, ms:", *columns, sep=" | ")
    leads = []
    for name in names:
        times = mesh_ms(workloads.MESH[name](source), peer.get("BUILDERS", []))
        leads.append(
            [times[4] / times[0], times[5] / times[1], times[5] / times[2]] if peer else []
        )
        print(f"{name:8}", *(f"{ms:8.3f}" for ms in times), *(f"{x:7.2f}x" for x in leads[-1]))
    if peer:
        means = (statistics.geometric_mean(column) for column in zip(*leads, strict=True))
        print("geometric mean of the leads", *(f"{mean:.2f}x" for mean in means))


def own_neighbors(points: Tensor, k: int) -> Any:
    return nf.CloudIndex(points).nearest(k=k).distance


def clouds(source: Source, names: list[str], peer: dict[str, Any]) -> None:
    print("Build and search, ms: build alone | for k = 8, 16 and 50 ours, the peer's, the lead")
    for name in names:
        given = workloads.CLOUD[name](source)
        points = torch.tensor(given, device="cuda")
        centred = torch.tensor(given - given.mean(0), device="cuda").float().contiguous()
        print(f"{name:10} {median_ms(partial(nf.CloudIndex, points)):7.3f}", end="")
        for k in (8, 16, 50):
            ours = median_ms(partial(own_neighbors, points, k))
            print(f" | {ours:7.3f}", end="")
            farthest = own_neighbors(points, k)[:, -1].mean()
            searches = [partial(search, centred, k) for search in peer.get("SEARCHES", [])]
            if any(abs(search().amax(1).mean() / farthest - 1) > 1e-3 for search in searches):
                raise RuntimeError("the peer's distances are not ours")
            if searches:
                theirs = min(median_ms(search, seconds=0.02) for search in searches)
                print(f" {theirs:8.3f} {theirs / ours:6.2f}x", end="")
        print(flush=True)


def step(source: Source, device: str) -> None:
    """A training step on a mesh that bends a little further each time, and `moved` alone."""
    rest, faces = source.ply("armadillo.ply")
    size = np.ptp(rest, axis=0).max()
    poses = [rest + 0.002 * at * size * np.sin(6 * rest[:, [1, 2, 0]] / size) for at in range(8)]
    host_points = workloads.near(rest, faces, 100_000, 0.002)
    points = torch.tensor(host_points, device=device).float().requires_grad_()
    tensors = [torch.tensor(pose, device=device).float().requires_grad_() for pose in poses]
    corners = torch.tensor(faces, device=device)

    def one_step(sign: Any) -> None:
        tensors.append(tensors.pop(0))
        loss = nft.mesh_distance(points, tensors[0], corners, sign=sign).square().mean()
        torch.autograd.grad(loss, [points, tensors[0]])

    times = {sign: median_ms(partial(one_step, sign), device) for sign in ("none", "auto")}
    print(
        f"step of {len(faces)} faces on {device}:", *(f"{s} {ms:.3f} ms" for s, ms in times.items())
    )
    if device == "cuda":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            one_step("none")
        print(f"unsigned, replayed from a CUDA graph: {median_ms(graph.replay):.3f} ms")
        floor = median_ms(lambda: torch.autograd.grad(points.square().mean(), [points]))
        print(f"a loss of PyTorch's own and its gradient, for comparison: {floor:.3f} ms")
    else:
        mesh, few = nf.MeshIndex(rest, faces, "cpu"), host_points[:2000]
        moved = median_ms(lambda: mesh.moved(poses[3]).distance(few, "none"), device, 1)
        new = median_ms(lambda: nf.MeshIndex(poses[3], faces, "cpu").distance(few), device, 1)
        print(f"moved, unsigned {moved:.2f} ms; new, signed {new:.2f} ms; share {moved / new:.2f}")


def cdist_ms(a: Tensor, b: Tensor, device: str) -> tuple[list[float], bool]:
    """The times of a Chamfer loss and of kNN, and whether they are scaled from some rows."""
    items, rows = a.shape[:2]
    timed = min(rows, max(1, TIMED_PAIRS[device] // (items * rows)))
    chunk = max(1, CHUNK_PAIRS[device] // (items * rows))

    def chamfer() -> None:
        for part in a[:, :timed].split(chunk, 1) if min(chunk, timed) < rows else [a]:
            pairs = torch.cdist(part, b)
            loss = pairs.min(2).values.mean() + pairs.min(1).values.mean()
            torch.autograd.grad(loss / 2, [a, b])

    @torch.no_grad()
    def nearest() -> None:
        for part in a[:, :timed].split(chunk, 1) if min(chunk, timed) < rows else [a]:
            torch.cdist(part, b).topk(K, largest=False)

    return [median_ms(call, device) * rows / timed for call in (chamfer, nearest)], timed < rows


def batches(device: str, most_rows: float) -> None:
    print(f"{device}, ms: Chamfer with gradients | by cdist | lead | k = {K} | by cdist | lead")
    for items, rows in (shape for shape in SHAPES if shape[1] <= most_rows):
        a, b = (torch.rand(items, rows, 3, device=device, requires_grad=True) for _ in range(2))
        calls: list[Any] = [
            lambda a=a, b=b: torch.autograd.grad(nft.chamfer_loss(a, b), [a, b]),
            partial(nft.neighbor_distances, a.detach(), b.detach(), K),
        ]
        ours = [median_ms(call, device) for call in calls]
        theirs, is_scaled = cdist_ms(a, b, device)
        pairs = (f"{x:9.3f} {y:10.3f} {y / x:7.1f}x" for x, y in zip(ours, theirs, strict=True))
        print(f"{items:5} x {rows:<8}", *pairs, "(cdist scaled)" if is_scaled else "", flush=True)


def main() -> None:
    parser, names = command_line.parser(__doc__), [*workloads.MESH, *workloads.CLOUD]
    parser.add_argument("parts", nargs="+", choices=["meshes", "clouds", "step", "batches"])
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--peer", type=Path, help="the Python file of a peer")
    parser.add_argument("--most-rows", type=float, default=math.inf, help="of an item of a batch")
    args = parser.parse_args()
    source = command_line.announced_source(args)
    warnings.simplefilter("ignore", nf.MeshWarning)
    torch.manual_seed(0)
    peer = runpy.run_path(str(args.peer)) if args.peer else {}
    if "meshes" in args.parts:
        meshes(source, [name for name in args.only if name in workloads.MESH], peer)
    if "clouds" in args.parts:
        clouds(source, [name for name in args.only if name in workloads.CLOUD], peer)
    if "step" in args.parts:
        step(source, args.device)
    if "batches" in args.parts:
        batches(args.device, args.most_rows)


if __name__ == "__main__":
    main()
