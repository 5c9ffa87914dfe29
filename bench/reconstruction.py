#!/usr/bin/env python3
"""Time `reconstruct` beside Open3D's Poisson reconstruction, and measure the error of both.

Our time is from bare points to a mesh. Poisson is given our normals, whose time is not counted, and
its vertices of least density are cut away, as Open3D's manual advises. The errors are the distances
from the points to the mesh, and from the mesh's area to the true surface, but for its holes.
"""

import argparse
import warnings
from functools import partial
from typing import Any

import command_line
import nearfield as nf
import numpy as np
from inspection import open3d_cloud, scan_of
from scanners import as_mesh, box, hits
from sources import Array, Source
from timing import best

STATIONS = ((2.5, 2.5, 1.5), (6.5, 3.5, 1.5), (6.5, 1.0, 1.5))
LEAST_DENSITY = 0.01


def bunny(source: Source, args: argparse.Namespace) -> tuple[Array, nf.Mesh]:
    """The raw scans, and the mesh that their makers made of them."""
    points = source.ply("bunny_scans_aligned.ply")[0]
    return points[:: len(points) // args.points if args.points else 1], nf.Mesh(
        *source.ply("bunny.ply")
    )


def room(_: Source, args: argparse.Namespace) -> tuple[Array, nf.Mesh]:
    """8 x 6 x 3 m with a partition and a desk, from three tripods with 3 mm of noise."""
    air = box((0, 0, 0), (8, 6, 3)) - box((5, 0, 0), (5.12, 3, 3))
    truth = as_mesh(air - box((1, 4.6, 0), (2.6, 5.4, 0.75)))
    step = np.sqrt(360 * 150 * len(STATIONS) / args.points) if args.points else 0.4
    turn, up = np.radians(np.meshgrid(np.arange(0, 360, step), np.arange(-60, 90, step)))
    ways = np.stack([np.cos(turn) * np.cos(up), np.sin(turn) * np.cos(up), np.sin(up)], axis=-1)
    ways, scene = ways.reshape(-1, 3), nf.MeshIndex(truth)
    scans = [hits(scene, np.tile(at, (len(ways), 1)), ways, 0.003, 0.03) for at in STATIONS]
    return np.vstack(scans), truth


def describe(mesh: nf.Mesh, points: Array, truth: nf.Mesh) -> str:
    def summary(distances: Array) -> str:
        figures = np.median(distances), distances.mean(), np.percentile(distances, 99)
        return " / ".join(f"{1e3 * figure:.3g}" for figure in figures)

    area = scan_of(mesh, 200_000, 0, np.random.default_rng(0))
    to_mesh = nf.MeshIndex(mesh).distance(points, sign="none")
    closest = nf.MeshIndex(truth).closest(area, sign="none")
    to_truth = closest.distance[~closest.on_boundary]
    return (
        f"{len(mesh.faces):,} faces; median / mean / 99% in mm: "
        f"points to mesh {summary(to_mesh)}, mesh to truth {summary(to_truth)}"
    )


def poisson(cloud: Any, depth: int) -> nf.Mesh:
    import open3d

    mesh, density = open3d.geometry.TriangleMesh.create_from_point_cloud_poisson(cloud, depth)
    mesh.remove_vertices_by_mask(np.asarray(density) < np.quantile(density, LEAST_DENSITY))
    return nf.Mesh(np.array(mesh.vertices), np.array(mesh.triangles))


def main() -> None:
    scenes = {scene.__name__: scene for scene in (bunny, room)}
    parser = command_line.parser(__doc__)
    command_line.add_parts(parser, scenes)
    parser.add_argument("--points", type=int, help="fewer points, for a quick trial")
    parser.add_argument("--depths", nargs="*", type=int, default=[8, 9], help="8 is the default")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    source = command_line.announced_source(args)
    warnings.simplefilter("ignore")
    for name in args.parts or scenes:
        points, truth = scenes[name](source, args)
        our_s, ours = best(partial(nf.reconstruct, points, device=args.device))
        print(f"{name}, {len(points):,} points: {our_s:.3f} s, {describe(ours, points, truth)}")
        for depth in args.depths:
            cloud = open3d_cloud(points)
            cloud.normals = type(cloud.points)(np.nan_to_num(nf.CloudIndex(points).normals()))
            their_s, theirs = best(partial(poisson, cloud, depth), 12)
            lead = f"{their_s:.2f} s, lead {their_s / our_s:.1f}x"
            print(f"  Poisson at depth {depth}: {lead}, {describe(theirs, points, truth)}")


if __name__ == "__main__":
    main()
