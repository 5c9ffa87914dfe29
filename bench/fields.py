#!/usr/bin/env python3
"""Time nearfield's fields on `igea.ply`, beside its peers.

`grid` samples signed distances, against the peers' unsigned ones at the same points. `cubes` is
marching cubes against VTK's Flying Edges. `surface` reports the command's time and peak of resident
memory. `mls` times integral MLS at each tolerance. `gpu` runs the `time_fields` example.
"""

import argparse
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import command_line
import contenders
import nearfield as nf
import numpy as np
import workloads
from sources import Array
from timing import PROGRAM, best, run_measured

PEERS = ["trueform", "open3d", "fcpw"]


def layout(mesh: nf.Mesh, count: int) -> tuple[Array, Array, tuple[int, int, int]]:
    """So many samples each way over the mesh's box, grown by a tenth on every side."""
    low = mesh.vertices.min(axis=0)
    size = np.ptp(mesh.vertices, axis=0)
    return low - 0.1 * size, 1.2 * size / (count - 1), (count, count, count)


def grid(mesh: nf.Mesh, args: argparse.Namespace) -> None:
    origin, spacing, shape = layout(mesh, args.size or 128)
    points = origin + spacing * np.indices(shape).reshape(3, -1).T
    index = nf.MeshIndex(mesh.vertices, mesh.faces, device="cpu")
    our_s, values = best(partial(nf.field.MeshDistance(index).sample, origin, spacing, shape), 9)
    points_s, distances = best(partial(index.distance, points), 9)
    assert np.array_equal(values.ravel(), distances)
    print(f"{shape[0]}^3 signed grid: nearfield {our_s:.3f} s; as point queries {points_s:.3f} s")
    for name in args.peers:
        build, query = getattr(contenders, name)(mesh.vertices, mesh.faces.astype("i8"), points)
        their_s, found = best(partial(query, build()))
        gap = np.abs(np.abs(found() if callable(found) else found) - np.abs(distances)).max()
        print(f"  {name} {their_s:.2f} s, within {gap:.0e}: lead {their_s / our_s:.1f}x")


def cubes(mesh: nf.Mesh, args: argparse.Namespace) -> None:
    from vtkmodules.util.numpy_support import numpy_to_vtk
    from vtkmodules.vtkCommonCore import vtkSMPTools
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

    def flying_edges(values: Array) -> int:
        image = vtkImageData()
        edges = vtkFlyingEdges3D()
        image.SetDimensions(values.shape[::-1])
        image.GetPointData().SetScalars(numpy_to_vtk(values.ravel()))
        edges.SetInputData(image)
        edges.SetValue(0, 0.0)
        edges.ComputeNormalsOff()
        edges.ComputeScalarsOff()
        edges.Update()
        return int(edges.GetOutput().GetNumberOfPolys())

    vtkSMPTools.SetBackend("STDThread")
    origin, spacing, shape = layout(mesh, args.size or 512)
    values = nf.field.MeshDistance(mesh).sample(origin, spacing, shape, band=4 * spacing.max())
    our_s, found = best(partial(nf.marching_cubes, values, device="cpu"))
    print(f"{shape[0]}^3 marching cubes: nearfield {our_s:.3f} s, {len(found.faces):,} faces")
    for kind in ["float64", "float32"]:
        their_s, faces = best(partial(flying_edges, values.astype(kind)))
        print(f"  VTK on {kind} {their_s:.3f} s, {faces:,} faces: lead {their_s / our_s:.1f}x")


def surface(mesh: nf.Mesh, args: argparse.Namespace) -> None:
    size = args.size or 1024
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "mesh.ply"
        output = Path(folder) / "surface.ply"
        nf.write(source, mesh)
        options = ["--shape", str(size), "--device", "cpu", "-o", output]
        seconds, megabytes = run_measured([args.program, "surface", source, *options])
        found = nf.read(output)
    assert isinstance(found, nf.Mesh)
    print(f"{size}^3 surface: {len(found.faces):,} faces, {seconds:.1f} s, peak {megabytes:.0f} MB")


def mls(mesh: nf.Mesh, args: argparse.Namespace) -> None:
    points = workloads.around(mesh.vertices, args.size or 2000)
    exact = None
    for tolerance in [None, 1e-3, 1e-2, 1e-1]:
        field = nf.field.IntegralMls(mesh, tolerance=tolerance, device="cpu")
        seconds, values = best(partial(field, points))
        exact = values if exact is None else exact
        each = 1e6 * seconds / len(points)
        error = np.abs(values / exact - 1).max()
        print(f"integral MLS, tolerance {tolerance}: {each:.1f} us a point, error {error:.1e}")


def gpu(mesh: nf.Mesh, args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        nf.write(source := Path(folder) / "mesh.ply", mesh)
        command = ["cargo", "run", "--quiet", "--release", "--example", "time_fields", str(source)]
        if subprocess.run(command, cwd=Path(__file__).parents[1]).returncode:
            print("gpu left out")


def main() -> None:
    parts = {part.__name__: part for part in (grid, cubes, surface, mls, gpu)}
    parser = command_line.parser(__doc__)
    command_line.add_parts(parser, parts)
    parser.add_argument("--program", type=os.path.abspath, default=PROGRAM, help="our command")
    parser.add_argument("--size", type=int, help="samples each way, or points, for a quick trial")
    parser.add_argument("--peers", nargs="*", default=PEERS, help="those that grid times")
    args = parser.parse_args()
    source = command_line.announced_source(args)
    for name in args.parts or parts:
        parts[name](nf.Mesh(*source.ply("igea.ply")), args)


if __name__ == "__main__":
    main()
