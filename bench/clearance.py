#!/usr/bin/env python3
"""Time the clearance between two meshes whose trees are built, as one call from Python.

A scene is several poses of the second mesh, and its time is their mean. "As stored" builds the
second mesh in its pose, and the others pass a transform. Every library's distances are checked.
"""

import argparse
import importlib.util
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import nearfield as nf
import numpy as np
from scipy.spatial.transform import Rotation
from sources import Array, Scans, StandIns
from timing import in_turns

Mesh = tuple[Array, Array]
Query = Callable[[], float]
# Builds both meshes, and gives the query for a pose, or for none.
Contender = Callable[[Mesh, Mesh], Callable[[Array | None], Query]]
# The gap as a share of the diagonal; below zero, how far the meshes are pushed together.
GAPS = {"far": 10.0, "apart": 0.5, "near": 0.01, "touching": 1e-6, "crossing": -0.2}


def nearfield(a: Mesh, b: Mesh, device: Any = "cpu") -> Callable[[Array | None], Query]:
    own, other = nf.MeshIndex(*a, device), nf.MeshIndex(*b, device)
    return lambda pose: lambda: float(own.clearance(other, pose).distance)


def trueform(a: Mesh, b: Mesh) -> Callable[[Array | None], Query]:
    import trueform as lib

    own, other = (lib.Mesh(faces.astype("i4"), vertices) for vertices, faces in (a, b))
    own.build_tree()
    other.build_tree()

    def query(pose: Array | None) -> float:
        if pose is not None:
            other.transformation = pose
        return float(lib.neighbor_search(own, other)[1][0] ** 0.5)

    return lambda pose: partial(query, pose)


def coal(a: Mesh, b: Mesh) -> Callable[[Array | None], Query]:
    import coal as lib

    def build(vertices: Array, faces: Array) -> Any:
        model = lib.BVHModelOBBRSS()
        model.beginModel(len(faces), len(vertices))
        model.addVertices(vertices)
        model.addTriangles(faces)
        model.endModel()
        return model

    own, other, still, request = build(*a), build(*b), lib.Transform3s(), lib.DistanceRequest()

    def query_for(pose: Array | None) -> Query:
        moved = still if pose is None else lib.Transform3s(pose[:3, :3], pose[:3, 3])
        return lambda: max(lib.distance(own, still, other, moved, request, lib.DistanceResult()), 0)

    return query_for


def meshlib(a: Mesh, b: Mesh) -> Callable[[Array | None], Query]:
    from meshlib import mrmeshnumpy as arrays
    from meshlib import mrmeshpy as lib

    own, other = (arrays.meshFromFacesVerts(faces.astype("i4"), points) for points, faces in (a, b))

    def query_for(pose: Array | None) -> Query:
        moved = None
        if pose is not None:
            rows = (lib.Vector3f(*row) for row in pose[:3, :3])
            moved = lib.AffineXf3f(lib.Matrix3f(*rows), lib.Vector3f(*pose[:3, 3]))
        return lambda: float(lib.findDistance(own, other, moved).distSq ** 0.5)

    return query_for


PEERS: dict[str, Contender] = {peer.__name__: peer for peer in (trueform, coal, meshlib)}


def poses_at(mesh: Mesh, gap: float, count: int) -> Array:
    """Random rotations, each slid in from a random direction until it has this gap."""
    rng, index = np.random.default_rng(0), nf.MeshIndex(*mesh, "cpu")
    diagonal = np.linalg.norm(np.ptp(mesh[0], axis=0))
    poses = np.tile(np.eye(4), (count, 1, 1))
    poses[:, :3, :3] = Rotation.random(count, rng).as_matrix()
    ways = Rotation.random(count, rng).apply([1, 0, 0])
    poses[:, :3, 3] = ways * (2 + max(gap, 0)) * diagonal
    for _ in range(50):
        excess = index.clearance(index, poses).distance - max(gap, 0) * diagonal
        poses[:, :3, 3] -= ways * excess[:, None]
    poses[:, :3, 3] += ways * min(gap, 0) * diagonal
    return poses


def race(queries: dict[str, list[Query]], diagonal: float, budget_s: float) -> list[str]:
    """The cells of a row: the microseconds of each contender, and our lead over the fastest."""
    found = {name: np.array([query() for query in own]) for name, own in queries.items()}
    for name, distances in found.items():
        if not np.allclose(distances, found["nearfield"], rtol=1e-4, atol=1e-4 * diagonal):
            print(f"{name} finds {distances}, and not {found['nearfield']}")
    runs = [query for own in queries.values() for query in own]
    times = np.median(in_turns(runs, (3, 25), budget_s), axis=1).reshape(len(queries), -1).mean(1)
    lead = f"{times[1:].min() / times[0]:.1f}" if len(times) > 1 else ""
    return [*(f"{1e6 * seconds:,.0f}" for seconds in times), lead]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of the real scans")
    parser.add_argument("--meshes", nargs="+", default=["armadillo", "gears"])
    parser.add_argument("--faces", type=int, help="keep only so many")
    parser.add_argument("--poses", type=int, default=8, help="of each scene")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--budget", type=float, default=1, help="the seconds of a scene")
    args = parser.parse_args()
    source = StandIns() if args.data is None else Scans(args.data)
    contenders: dict[str, Contender] = {"nearfield": partial(nearfield, device=args.device)}
    contenders |= {name: PEERS[name] for name in args.peers if importlib.util.find_spec(name)}
    print(f"{source}\n\n| Microseconds |", " | ".join(contenders), "| Lead |")
    print("|---" * (len(contenders) + 2) + "|")
    for name in args.meshes:
        vertices, faces = source.ply(f"{name}.ply")
        used, faces = np.unique(faces[: args.faces], return_inverse=True)
        mesh = vertices[used] - vertices[used].mean(axis=0), faces.reshape(-1, 3)
        diagonal = float(np.linalg.norm(np.ptp(mesh[0], axis=0)))
        built = {key: build(mesh, mesh) for key, build in contenders.items()}
        for scene, gap in GAPS.items():
            poses = poses_at(mesh, gap, args.poses)
            queries = {key: [query(pose) for pose in poses] for key, query in built.items()}
            print(f"| {name}, {scene} |", " | ".join(race(queries, diagonal, args.budget)), "|")
            if scene in ("apart", "near"):
                moved = mesh[0] @ poses[0, :3, :3].T + poses[0, :3, 3], mesh[1]
                queries = {key: [build(mesh, moved)(None)] for key, build in contenders.items()}
                cells = race(queries, diagonal, args.budget)
                print(f"| {name}, {scene}, as stored |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
