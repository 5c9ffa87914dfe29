"""nearfield and its CPU peers on meshes, behind the same two steps. Imports wait until used."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from sources import Array

CORES = len(os.sched_getaffinity(0))

Steps = tuple[Callable[[], Any], Callable[[Any], Any]]
Contender = Callable[..., Steps]
# These build their tree again in every query.
REBUILDS = {"libigl_winding"}


# A mesh contender takes (vertices, faces, points) and returns build() and query(index).
# query gives one distance per point; conversions a user would do once are outside both.


def libigl(v: Array, f: Array, p: Array) -> Steps:
    import igl

    def build() -> Any:
        tree = igl.AABB()
        tree.init(v, f)
        return tree

    return build, lambda tree: np.sqrt(tree.squared_distance(v, f, p)[0])


def open3d(v: Array, f: Array, p: Array) -> Steps:
    import open3d as o3d

    v, f, p = (o3d.core.Tensor(a) for a in (v.astype("f4"), f.astype("u4"), p.astype("f4")))

    def build() -> Any:
        scene = o3d.t.geometry.RaycastingScene()
        scene.add_triangles(v, f)
        scene.compute_distance(p[:1])  # the tree is built on first use
        return scene

    return build, lambda scene: scene.compute_distance(p).numpy()


def fcpw(v: Array, f: Array, p: Array) -> Steps:
    import fcpw as lib

    v, f, p = (np.asfortranarray(a, t) for a, t in ((v, "f4"), (f, "i4"), (p, "f4")))
    reach = np.full(len(p), np.inf, "f4")

    def build() -> Any:
        scene = lib.scene_3D()
        scene.set_object_count(1)
        scene.set_object_vertices(v, 0)
        scene.set_object_triangles(f, 0)
        scene.build(lib.aggregate_type.bvh_overlap_surface_area, True)
        return scene

    def query(scene: Any) -> Any:
        found = lib.interaction_3D_list()
        scene.find_closest_points(p, reach, found)
        return lambda: np.array([hit.d for hit in found])  # unpacked outside the timing

    return build, query


def meshlib(v: Array, f: Array, p: Array) -> Steps:
    from meshlib import mrmeshnumpy as arrays
    from meshlib import mrmeshpy as lib

    mesh = arrays.meshFromFacesVerts(f.astype("i4"), v)
    cloud = arrays.pointCloudFromPoints(p)

    def build() -> Any:
        mesh.invalidateCaches()
        lib.findProjection(lib.Vector3f(), mesh)  # the tree is built on first use
        return mesh

    def query(mesh: Any) -> Any:
        found = lib.findSignedDistances(mesh, cloud.points)
        return lambda: np.array(list(found.vec_))

    return build, query


def trueform(v: Array, f: Array, p: Array) -> Steps:
    import trueform as lib

    f = f.astype("i4")
    p = lib.Point(p)

    def build() -> Any:
        mesh = lib.Mesh(f, v)
        mesh.build_tree()
        return mesh

    return build, lambda mesh: np.sqrt(lib.neighbor_search(mesh, p)[1])


def nearfield_mesh(v: Array, f: Array, p: Array) -> Steps:
    import nearfield as nf

    def build() -> Any:
        index = nf.MeshIndex(v, f, device="cpu")
        index.distance(p[:1])  # so that work put off until first use counts as build
        return index

    return build, lambda index: index.distance(p)


# A ray contender takes the same, but for ray casts a row of `p` is an origin and a direction.


def libigl_winding(v: Array, f: Array, p: Array) -> Steps:
    import igl

    return lambda: igl.fast_winding_number(v, f, p[:1]), lambda _: igl.fast_winding_number(v, f, p)


def open3d_contains(v: Array, f: Array, p: Array) -> Steps:
    import open3d as o3d

    points = o3d.core.Tensor(p.astype("f4"))
    return open3d(v, f, p)[0], lambda scene: scene.compute_occupancy(points).numpy()


def open3d_raycast(v: Array, f: Array, p: Array) -> Steps:
    import open3d as o3d

    rays = o3d.core.Tensor(p.astype("f4"))
    return open3d(v, f, p[:, :3])[0], lambda scene: scene.cast_rays(rays)["t_hit"].numpy()


def nearfield_rays(ask: Callable[[Any, Array], Array]) -> Contender:
    def contender(v: Array, f: Array, p: Array) -> Steps:
        import nearfield as nf

        def build() -> Any:
            index = nf.MeshIndex(v, f, device="cpu")
            ask(index, p[:1])
            return index

        return build, lambda index: ask(index, p)

    return contender


MESH: dict[str, Contender] = {c.__name__: c for c in (libigl, open3d, fcpw, meshlib, trueform)}
MESH["nearfield"] = nearfield_mesh
WINDING: dict[str, Contender] = {
    "libigl": libigl_winding,
    "nearfield": nearfield_rays(lambda index, p: index.winding_number(p)),
}
CONTAINS: dict[str, Contender] = {
    "open3d": open3d_contains,
    "nearfield": nearfield_rays(lambda index, p: index.contains(p)),
}
RAYCAST: dict[str, Contender] = {
    "open3d": open3d_raycast,
    "nearfield": nearfield_rays(lambda index, p: index.raycast(p[:, :3], p[:, 3:]).distance),
}
