#!/usr/bin/env python3
"""Time signs on damaged meshes, and what signs cost on whole ones.

`soups` races signed distances and `contains` against libigl's fast winding number, builds included.
`gpu` gives the time of `contains` on CUDA over that on the closed mesh, with the index built.
`workloads` gives each workload's build, its first signed query with that build, and a later query;
run it on two installations to compare them. `cliffs` times inputs that defeat a BVH.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import command_line
import nearfield as nf
import numpy as np
import workloads
from sources import Array, Source
from timing import Unavailable, best, in_turns

Mesh = tuple[Array, Array]


def ring(faces: int) -> Mesh:
    """A closed, lumpy torus of about so many faces."""
    tube = max(3, round((faces / 6) ** 0.5))
    u, v = np.meshgrid(*(np.arange(n) * 2 * np.pi / n for n in (3 * tube, tube)), indexing="ij")
    radius = 0.35 + 0.05 * np.sin(5 * u) * np.cos(3 * v)
    reach = 1 + radius * np.cos(v)
    vertices = np.stack([reach * np.cos(u), reach * np.sin(u), radius * np.sin(v)], -1)
    a = np.arange(u.size).reshape(u.shape)
    b, c, d = np.roll(a, -1, 0), np.roll(a, (-1, -1), (0, 1)), np.roll(a, -1, 1)
    return vertices.reshape(-1, 3), np.stack([a, b, c, a, c, d], -1).reshape(-1, 3)


def cracked(vertices: Array, faces: Array, share: float) -> Mesh:
    """Each face shrunk towards its middle, so that no two share a vertex."""
    corners = vertices[faces]
    corners += (corners.mean(axis=1, keepdims=True) - corners) * share
    return corners.reshape(-1, 3), np.arange(faces.size).reshape(-1, 3)


def damaged(args: argparse.Namespace) -> Iterator[tuple[str, Mesh, Mesh, Array]]:
    """A title, the closed mesh, the damaged one, and points."""
    for count in args.faces:
        whole = vertices, faces = ring(count)
        kept = np.random.default_rng(0).random(len(faces)) > 0.1
        meshes = {
            "gaps of 1e-7": cracked(*whole, 1e-7),
            "gaps of 1%": cracked(*whole, 0.01),
            "lacks 10%": (vertices, faces[kept]),
        }
        places = {
            "box": workloads.around(vertices, args.points),
            "near": workloads.near(*whole, args.points, 0.002),
        }
        for damage, mesh in meshes.items():
            for place, points in places.items():
                yield f"{count:9,} faces, {damage:12} {place:4}", whole, mesh, points


def whole_call(mesh: Mesh, device: str, query: str, points: Array) -> object:
    return getattr(nf.MeshIndex(*mesh, device), query)(points)  # type: ignore[arg-type]


def soups(_: Source, args: argparse.Namespace) -> None:
    import igl

    for title, _whole, mesh, points in damaged(args):
        runs: list[Callable[[], object]] = [partial(igl.fast_winding_number, *mesh, points)]
        runs += [partial(whole_call, mesh, "cpu", ask, points) for ask in ("distance", "contains")]
        peer, distance, contains = map(min, in_turns(runs, (1, 3), budget_s=4))
        print(
            f"{title}  libigl {peer * 1e3:6.0f} ms  distance {distance * 1e3:5.0f}"
            f" ({peer / distance:.2f}x)  contains {contains * 1e3:5.0f} ({peer / contains:.2f}x)",
            flush=True,
        )


def gpu(_: Source, args: argparse.Namespace) -> None:
    if not any(status.device == "cuda" and status.available for status in nf.devices()):
        raise Unavailable("there is no CUDA device")
    import torch

    def contains(index: nf.MeshIndex, points: Any) -> None:
        index.contains(points)
        torch.cuda.synchronize()

    for title, whole, mesh, points in damaged(args):
        indexes = [nf.MeshIndex(*shape, "cuda") for shape in (whole, mesh)]
        places: dict[str, Any] = {"host": points, "gpu": torch.from_numpy(points).cuda()}
        for place, at in places.items():
            runs = [partial(contains, index, at) for index in indexes]
            closed, opened = map(np.median, in_turns(runs, (11, 11)))
            title += f"  {place}: closed {closed * 1e3:5.2f} ms"
            title += f", damaged {opened * 1e3:6.2f} ({opened / closed:.1f}x)"
        print(title, flush=True)


def six(source: Source, args: argparse.Namespace) -> None:
    for name, make in workloads.MESH.items():
        vertices, faces, points = make(source)
        mesh = (vertices, faces)
        points = points[: args.points]
        index = nf.MeshIndex(*mesh, args.device)
        index.distance(points)
        runs: list[Callable[[], object]] = [
            partial(nf.MeshIndex, *mesh, args.device),
            partial(whole_call, mesh, args.device, "distance", points),
            partial(index.distance, points),
        ]
        build, both, query = (1e3 * min(times) for times in in_turns(runs, (3, 21), budget_s=4))
        print(f"{name:8} build {build:6.2f} ms  with a query {both:7.2f}  query {query:7.2f}")


def cone(faces: int, size: float) -> Mesh:
    """A closed cone whose side and base are fans."""
    turn = np.arange(faces // 2) * 4 * np.pi / faces
    at = np.arange(faces // 2)
    rim = np.c_[np.cos(turn), np.sin(turn), np.full(len(at), -0.3)]
    after = np.roll(at, -1)
    apex = np.full(len(at), len(at))
    fans = np.vstack([np.c_[at, after, apex], np.c_[after, at, apex + 1]])
    return size * np.vstack([rim, (0, 0, 0.7), (0, 0, -0.3)]), fans


def cliffs(_: Source, args: argparse.Namespace) -> None:
    vertices, faces = ring(args.faces[0])
    vertices = 50 * vertices + (500_000, 5_400_000, 300)
    lost = np.vstack([vertices, np.eye(3)]), np.vstack([faces, len(vertices) + np.arange(3)])
    points = np.random.default_rng(0).normal((3e6, 5e6, 1e6), 1e4, (min(args.points, 10_000), 3))
    for title, mesh in {"without": (vertices, faces), "with": lost}.items():
        seconds = best(partial(nf.MeshIndex(*mesh, "cpu", threads=1).distance, points))[0]
        print(f"far queries {title} a face at the origin: {seconds / len(points) * 1e6:.2f} us")
    for count in (args.faces[0] * 2 // 5 * factor for factor in (1, 4, 16)):
        (outer, fans), (inner, _fans) = cone(count // 2, 1), cone(count // 2, 0.999)
        cones = np.vstack([outer, inner]), np.vstack([fans, fans[:, ::-1] + len(outer)])
        signs = best(partial(whole_call, cones, "cpu", "distance", outer[:1] * 2))[0]
        described = best(partial(lambda mesh: nf.MeshIndex(*mesh).description, cones))[0]
        print(f"nested cones, {count:,} faces: signs {signs:.3f} s, description {described:.3f} s")


def main() -> None:
    parts = {"soups": soups, "gpu": gpu, "workloads": six, "cliffs": cliffs}
    parser = command_line.parser(__doc__)
    command_line.add_parts(parser, parts)
    sizes = [20_000, 200_000, 2_000_000]
    parser.add_argument("--faces", type=command_line.positive, nargs="+", default=sizes)
    parser.add_argument("--points", type=command_line.positive, default=1_000_000)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"], help="for workloads")
    args = parser.parse_args()
    source = command_line.announced_source(args)
    warnings.simplefilter("ignore", nf.MeshWarning)
    for name in args.parts or parts:
        try:
            parts[name](source, args)
        except Unavailable as error:
            print(f"{name} left out: {error}")


if __name__ == "__main__":
    main()
