#!/usr/bin/env python3
"""Time and check nearfield's inspection jobs beside Open3D, py4dgeo and CUB.

Every time is from arrays to results, indexes and normals included. `align` and `room` start both
programs from one pose, and `rotations` gives nearfield none. `outliers` and `change` also compare
the answers. `gpu` runs the `time_histogram` example and `cub/histogram.cu`, which needs nvcc.
"""

import argparse
import json
import subprocess
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import command_line
import nearfield as nf
import numpy as np
import programs
from scipy.spatial.transform import Rotation
from sources import Array, Scans, Source
from timing import Unavailable, best, timed

HISTOGRAM_VALUES = (10_000_000, 100_000_000)


def scan_of(mesh: nf.Mesh, count: int, noise: float, rng: np.random.Generator) -> Array:
    """Points spread by area, with noise as a share of the diagonal."""
    corners = mesh.vertices[mesh.faces]
    areas = np.linalg.norm(np.cross(*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1)), axis=1)
    chosen = corners[rng.choice(len(areas), count, p=areas / areas.sum())]
    points = np.einsum("ni,nij->nj", rng.dirichlet([1, 1, 1], count), chosen)
    return np.asarray(points + rng.normal(0, noise * diagonal(points), points.shape))


def diagonal(points: Array) -> float:
    return float(np.linalg.norm(np.ptp(points, axis=0)))


def pose(rotation: Rotation, shift: Any) -> Array:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation.as_matrix(), shift
    return matrix


def moved(points: Array, matrix: Array) -> Array:
    return np.asarray(points @ matrix[:3, :3].T + matrix[:3, 3])


def rms_gap(a: Array, b: Array) -> float:
    return float(np.sqrt(np.square(a - b).sum(axis=1).mean()))


def open3d_cloud(points: Array) -> Any:
    import open3d

    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))


def open3d_icp(cloud: Array, reference: Array, start: Array, reach: float) -> Array:
    """Point-to-plane, with normals from as many neighbours as ours, and the default criteria."""
    import open3d

    registration = open3d.pipelines.registration
    target = open3d_cloud(reference)
    target.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(16))
    method = registration.TransformationEstimationPointToPlane()
    found = registration.registration_icp(open3d_cloud(cloud), target, reach, start, method)
    return np.asarray(found.transformation)


def align(source: Source, args: argparse.Namespace) -> None:
    mesh = nf.Mesh(*source.ply("armadillo.ply"))
    rng = np.random.default_rng(0)
    size = diagonal(mesh.vertices)
    centre = mesh.vertices.mean(axis=0)
    for count in [args.points] if args.points else [100_000, 500_000]:
        cloud, reference = (scan_of(mesh, count, 5e-4, rng) - centre for _ in range(2))
        start = pose(Rotation.from_rotvec([0.05, -0.04, 0.06]), [0.01 * size, 0, -0.01 * size])
        our_s, ours = best(partial(nf.align, cloud, reference, start, device="cpu"))
        error = rms_gap(ours.apply(cloud), cloud) / size
        print(f"align {count:,} to {count:,}: nearfield {our_s:.3f} s, off by {error:.1e}")
        if "open3d" in args.peers:
            their_s, theirs = best(partial(open3d_icp, cloud, reference, start, 0.03 * size), 9)
            error = rms_gap(moved(cloud, theirs), cloud) / size
            print(f"  open3d {their_s:.3f} s, off by {error:.1e}: lead {their_s / our_s:.1f}x")


def room(source: Source, args: argparse.Namespace) -> None:
    if not isinstance(source, Scans):
        return print("room left out: it needs the real scans")
    clouds = [nf.read(source.folder / f"room_scan{number}.pcd") for number in (2, 1)]
    cloud, reference = (found.points for found in clouds if isinstance(found, nf.Cloud))
    start = pose(Rotation.from_euler("z", 0.69), [1.79, 0.72, 0])
    index = nf.CloudIndex(reference)

    def fit(matrix: Array) -> str:
        gaps = index.distance(moved(cloud, matrix))
        shares = ", ".join(f"{np.mean(gaps <= limit):.2%}" for limit in (0.02, 0.05, 0.1))
        capped = np.sqrt(np.square(gaps.clip(max=0.1)).mean())
        return f"within 2, 5, 10 cm {shares}; median {np.median(gaps):.5f}, capped rms {capped:.5f}"

    our_s, ours = best(partial(nf.align, cloud, reference, start, device="cpu"))
    print(f"room: nearfield {our_s:.3f} s, {fit(ours.transform)}")
    for reach in (0.1, 0.2, 0.5, 1.0) if "open3d" in args.peers else ():
        their_s, theirs = best(partial(open3d_icp, cloud, reference, start, reach))
        print(f"  open3d to {reach} m {their_s:.3f} s, lead {their_s / our_s:.1f}x, {fit(theirs)}")


def rotations(source: Source, args: argparse.Namespace) -> None:
    """Each trial cuts a new half by a random plane. It counts if it is off by under the noise."""
    mesh = nf.Mesh(*source.ply("armadillo.ply"))
    rng = np.random.default_rng(1)
    size = diagonal(mesh.vertices)
    noise = 2e-3
    trials = 2 if args.points else 20
    references: dict[str, Any] = {
        "mesh": nf.MeshIndex(mesh.vertices, mesh.faces),
        "cloud": mesh.vertices,
    }
    for name, reference in references.items():
        errors = []
        times = []
        for _ in range(trials):
            whole = scan_of(mesh, args.points or 40_000, noise, rng)
            half = whole[(side := whole @ rng.normal(size=3)) > np.median(side)]
            cloud = moved(half, pose(Rotation.random(rng=rng), rng.normal(0, size, 3)))
            seconds, found = timed(partial(nf.align, cloud, reference))
            errors.append(rms_gap(found.apply(cloud), half) / size)
            times.append(seconds)
        print(
            f"rotations onto the {name}: {np.sum(np.less(errors, noise))} of {trials}, off by at "
            f"most {max(errors):.1e}, {np.median(times):.2f} s each"
        )


def outliers(source: Source, args: argparse.Namespace) -> None:
    clouds = {
        "bunny": source.ply("bunny_scans_aligned.ply")[0],
        "lidar": source.las("lone-star.laz")[0],
    }
    for name, whole in clouds.items():
        points = whole[: args.points]
        radius = float(np.median(nf.CloudIndex(points).nearest(k=20).distance[:, -1]))
        # Open3D counts a point among its own k nearest. It has no local test, so those rows differ.
        tests: list[Any] = [
            ("local", {"outliers": True}, "remove_statistical_outlier", (21, 2.0)),
            ("classic", {"outliers": True, "sigma": 2}, "remove_statistical_outlier", (21, 2.0)),
            (
                "radius",
                {"radius": radius, "min_neighbors": 5},
                "remove_radius_outlier",
                (5, radius),
            ),
        ]
        for test, ours, method, settings in tests:
            run = partial(nf.filter, points, device="cpu", **ours)
            our_s, kept = best(lambda run=run: run().kept.points)  # type: ignore[misc]
            dropped = len(points) - len(kept)
            print(f"{test} outliers of {name}: nearfield {our_s:.3f} s, {dropped:,} dropped")
            if "open3d" in args.peers:
                their_s, (_, rows) = best(partial(getattr(open3d_cloud(points), method), *settings))
                unlike = len(np.setxor1d(rows, np.flatnonzero(run().keep)))
                print(f"  open3d {their_s:.3f} s, {unlike} differ: lead {their_s / our_s:.1f}x")


def py4dgeo_m3c2(before: Array, after: Array, core: Array, sizes: dict[str, Any]) -> Any:
    import py4dgeo

    return py4dgeo.M3C2(
        epochs=(py4dgeo.Epoch(before), py4dgeo.Epoch(after)),
        corepoints=core,
        normal_radii=sizes["normal_radius"],
        cyl_radius=sizes["cylinder_radius"],
        max_distance=sizes["max_distance"],
    ).run()


def change(source: Source, args: argparse.Namespace) -> None:
    """The epochs are a scan's even and odd points, and the second is lifted."""
    points = source.las("lone-star.laz")[0][: args.points]
    before, after = points[::2].copy(), points[1::2] + np.array([0, 0, 0.05])
    chosen = nf.change(before, after, before[::100])
    sizes: dict[str, Any] = {
        name: getattr(chosen, name) for name in ("normal_radius", "cylinder_radius")
    }
    # py4dgeo cuts this into nine pieces. With an even number it miscounts the core point itself.
    sizes["max_distance"] = 8.9 * chosen.cylinder_radius
    for core in before, before[::10].copy():
        run = partial(nf.change, before, after, core, device="cpu", **sizes)
        # py4dgeo turns all normals upwards.
        our_s, ours = best(partial(run, axis=(0, 0, 1)))
        print(f"change at {len(core):,} core points, {sizes}: nearfield {our_s:.3f} s")
        print(f"  with normals that agree across each surface {best(run)[0]:.3f} s")
        if "py4dgeo" in args.peers:
            their_s, (theirs, _) = best(partial(py4dgeo_m3c2, before, after, core, sizes), 9)
            agree = np.mean(np.abs(ours.distance - theirs)[np.isfinite(ours.distance)] < 1e-6)
            print(f"  py4dgeo {their_s:.3f} s, {agree:.3%} agree: lead {their_s / our_s:.1f}x")


def gpu(source: Source, args: argparse.Namespace) -> None:
    mesh = nf.Mesh(*source.ply("armadillo.ply"))
    rng = np.random.default_rng(0)
    cloud, reference = (scan_of(mesh, 1_000_000, 5e-4, rng) for _ in range(2))
    start = pose(Rotation.from_rotvec([0.05, -0.04, 0.06]), [0, 0, 0])
    jobs: dict[str, Any] = {
        "align to a mesh": lambda on: nf.align(cloud, mesh, start, device=on).transform,
        "align to a cloud": lambda on: nf.align(cloud, reference, start, device=on).transform,
        "outliers": lambda on: nf.filter(cloud, outliers=True, device=on).keep,
        "thickness": lambda on: nf.thickness(mesh, "sphere", device=on).face,
        "compare": lambda on: np.array(nf.compare(cloud, mesh, device=on).chamfer),
        "change": lambda on: nf.change(cloud, reference, device=on).distance,
    }
    try:
        for name, job in jobs.items():
            (cuda_s, found), (cpu_s, wanted) = (best(partial(job, on)) for on in ("cuda", "cpu"))
            same = "the same bits" if found.tobytes() == wanted.tobytes() else "DIFFERENT"
            print(f"{name}: cuda {1e3 * cuda_s:.0f} ms, cpu {1e3 * cpu_s:.0f} ms, {same}")
        for count in HISTOGRAM_VALUES:
            histogram(rng.normal(0, 0.02, count), args)
    except (RuntimeError, FileNotFoundError, Unavailable) as error:
        print(f"gpu left out: {error}")


def histogram(values: Array, args: argparse.Namespace) -> None:
    cargo = ["cargo", "run", "-q", "-r", "-p", "nearfield-cuda", "--example", "time_histogram"]
    command = [str(args.program.resolve())] if args.program else cargo
    with programs.raw_folder(values=values) as folder:
        ours = json.loads(programs.output_of([*command, str(folder)]))
        program = folder / "histogram"
        code = programs.BENCH / "cub/histogram.cu"
        subprocess.run(["nvcc", "-O3", "-arch=native", "-o", program, code], check=True)
        their_ms = float(subprocess.check_output([program, folder / "values"]))
    our_ms = ours["on_gpu_ms"]
    counts = "the CPU's" if ours["same"] else "DIFFERENT"
    print(f"histogram of {len(values):,} on {ours['gpu']}: {our_ms:.3f} ms, {counts} counts")
    print(f"  cub {their_ms:.3f} ms: we take {our_ms / their_ms:.2f}x its time")


def main() -> None:
    parts = {part.__name__: part for part in (align, room, rotations, outliers, change, gpu)}
    parser = command_line.parser(__doc__)
    command_line.add_parts(parser, parts)
    parser.add_argument("--points", type=int, help="fewer points, for a quick trial")
    parser.add_argument("--peers", nargs="*", default=["open3d", "py4dgeo"])
    parser.add_argument("--program", type=Path, help="`time_histogram`, if it is built")
    args = parser.parse_args()
    source = command_line.announced_source(args)
    warnings.simplefilter("once")
    for name in args.parts or parts:
        parts[name](source, args)


if __name__ == "__main__":
    main()
