"""The meshes and clouds of other libraries."""

import nearfield as nf
import numpy as np
import pytest

POINTS = np.array([[0.5, 0.25, 3], [0.125, 0.5, 0.75], [4, 0.5, 5]])
RED = np.tile([1.0, 0, 0], (8, 1))


def of_trimesh(vertices, faces):
    trimesh = pytest.importorskip("trimesh")
    mesh = trimesh.Trimesh(vertices, faces, vertex_colors=RED, process=False)
    scene = trimesh.Scene()
    scene.add_geometry(
        mesh.copy().apply_translation([-9, 0, 0]), transform=np.eye(4) + 9 * np.eye(4, k=3)
    )
    return [mesh, scene], [trimesh.PointCloud(vertices, RED)]


def of_open3d(vertices, faces):
    o3d = pytest.importorskip("open3d", exc_type=ImportError)
    rows = o3d.utility.Vector3dVector
    mesh = o3d.geometry.TriangleMesh(rows(vertices), o3d.utility.Vector3iVector(faces))
    cloud = o3d.geometry.PointCloud(rows(vertices))
    mesh.vertex_colors = cloud.colors = rows(RED)
    tensors = o3d.t.geometry
    return [mesh, tensors.TriangleMesh.from_legacy(mesh)], [
        cloud,
        tensors.PointCloud.from_legacy(cloud),
    ]


def of_pyvista(vertices, faces):
    pv = pytest.importorskip("pyvista", exc_type=ImportError)
    triangles = pv.PolyData.from_regular_faces(vertices, faces)
    quads, volume = pv.Box([0, 1] * 3), pv.ImageData(dimensions=[2] * 3)
    meshes = [triangles, quads, triangles.strip(), volume, volume.cast_to_unstructured_grid()]
    clouds = [pv.PolyData(vertices), pv.PointSet(vertices)]
    for shape in meshes + clouds:
        shape.point_data["RGB"] = RED
    return meshes, clouds


@pytest.fixture(params=[of_trimesh, of_open3d, of_pyvista])
def shapes(request, cube):
    """The unit cube in each of a library's classes: as meshes, and as clouds of its corners."""
    return request.param(*cube)


def test_meshes_serve_wherever_ours_do(shapes):
    for mesh in shapes[0]:
        assert nf.MeshIndex(mesh, device="cpu").distance(POINTS).tolist() == [2, -0.125, 5]
        assert nf.field.MeshDistance(mesh)(POINTS).tolist() == [2, -0.125, 5]
        assert nf.distance(POINTS, mesh).distance.tolist() == [2, -0.125, 5]
        assert nf.thickness(mesh, samples=100).statistics.max == pytest.approx(1)


def test_clouds_and_vertices_serve_as_points(shapes, cube):
    expected = nf.CloudIndex(cube[0]).distance(POINTS).tolist()
    for shape in shapes[0] + shapes[1]:
        assert nf.CloudIndex(shape).distance(POINTS).tolist() == expected
        assert nf.MeshIndex(*cube).distance(shape).tolist() == [0] * 8
        assert len(nf.filter(shape, duplicates=True).kept.points) == 8
    for cloud in shapes[1]:
        assert nf.distance(POINTS, cloud).distance.tolist() == expected
        with pytest.raises(TypeError, match="faces must be given"):
            nf.MeshIndex(cloud)


def test_they_are_written_and_drawn_with_their_colours(shapes, tmp_path):
    for kind, group in zip([nf.Mesh, nf.Cloud], shapes, strict=True):
        for shape in group:
            nf.write(tmp_path / "shape.ply", shape, overwrite=True)
            written = nf.read(tmp_path / "shape.ply")
            assert isinstance(written, kind)
            assert written.attributes["red"].all() and not written.attributes["green"].any()
            pixels = nf.render(shape, size=(64, 64)).pixels.astype(int)
            assert (pixels[..., 0] > pixels[..., 1] + 50).any()


def test_a_notebook_shows_a_picture_inline(cube):
    formatters = pytest.importorskip("IPython.core.formatters")
    picture = nf.render(nf.Mesh(*cube), size=(64, 48))
    shown, _ = formatters.DisplayFormatter().format(picture)
    assert shown["image/png"] == picture.to_png()


def test_pyvistas_mixed_polygons_blocks_and_numbers():
    pv = pytest.importorskip("pyvista", exc_type=ImportError)
    assert nf.MeshIndex(pv.Cylinder()).distance([2, 0, 0]).tolist() == [1.5]
    blocks = pv.MultiBlock([pv.Box(), pv.MultiBlock([pv.Box([4, 6] * 3)])])
    assert nf.MeshIndex(blocks).distance([[0, 0, 0], [5, 5, 5]]).tolist() == [-1, -1]
    volume = pv.ImageData(dimensions=[3, 4, 5]).cast_to_unstructured_grid()
    on_skin = nf.MeshIndex(volume).distance(volume) == 0
    assert (np.isfinite(nf.thickness(volume).vertex) == on_skin).all() and not on_skin.all()


def test_open3ds_tensors_and_models(cube, tmp_path):
    o3d = pytest.importorskip("open3d", exc_type=ImportError)
    nf.write(tmp_path / "cube.glb", nf.Mesh(*cube))
    model = o3d.io.read_triangle_model(str(tmp_path / "cube.glb"))
    for mesh in (nf.MeshIndex(model), nf.MeshIndex(*map(o3d.core.Tensor, cube))):
        assert mesh.distance(POINTS).tolist() == [2, -0.125, 5]
