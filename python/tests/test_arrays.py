import nearfield as nf
import numpy as np
import pytest

POINTS = np.array([[0.5, 0.25, 3], [0.125, 0.5, 0.75], [4, 0.5, 5]])
DISTANCES = [2, -0.125, 5]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_layout_does_not_matter(cube, layout, dtype):
    vertices, faces = cube
    mesh = nf.MeshIndex(layout(vertices.astype(dtype)), layout(faces))
    assert mesh.distance(layout(POINTS.astype(dtype))).tolist() == DISTANCES


@pytest.mark.parametrize("dtype", ["u1", "i4", "u4", "i8", "u8"])
def test_any_integers_serve_as_faces_and_vertices(cube, dtype):
    mesh = nf.MeshIndex(cube[0].astype(dtype), cube[1].astype(dtype))
    assert mesh.distance(POINTS).tolist() == DISTANCES


def test_single_repeated_masked_and_no_points(cube, device):
    mesh = nf.MeshIndex(*cube, device)
    assert mesh.distance(POINTS[0]).tolist() == [2]
    assert mesh.distance(np.broadcast_to(POINTS[0], (300, 3))).tolist() == [2] * 300
    assert np.isnan(mesh.distance(np.ma.masked_equal(POINTS, 3))).tolist() == [True, False, False]
    assert mesh.distance([]).shape == (0,)
    assert mesh.closest(np.empty((0, 3))).point.shape == (0, 3)


@pytest.mark.parametrize(
    ("points", "error"),
    [
        (np.zeros((3, 2)), ValueError),
        (np.zeros((2, 3, 3)), ValueError),
        ([[1, 2, 3], [4, 5]], ValueError),
        (POINTS.astype(complex), TypeError),
        ("points.ply", TypeError),
        (None, TypeError),
    ],
)
def test_bad_points_are_named(cube, points, error):
    with pytest.raises(error, match=r"^points must"):
        nf.MeshIndex(*cube).distance(points)


@pytest.mark.parametrize(
    ("faces", "error", "message"),
    [
        ([], ValueError, "no face"),
        ([[0, 1, 2], [0, 1, 8]], ValueError, "face 1 names vertex 8"),
        ([[0, 1, -1]], ValueError, "vertex -1"),
        ([[0, 1, 2**32 + 2]], ValueError, "vertex 4294967298"),
        ([[0, 1, 2.5]], TypeError, "faces must hold integers"),
        ([[0, 1, 2, 3]], ValueError, "faces must have the shape"),
    ],
)
def test_bad_faces_are_refused_and_the_next_call_works(cube, device, faces, error, message):
    with pytest.raises(error, match=message):
        nf.MeshIndex(cube[0], faces, device)
    assert nf.MeshIndex(*cube, device).distance(POINTS).tolist() == DISTANCES


def test_bad_options_are_named(cube):
    for name, value in [("sign", "up"), ("max_distance", -1), ("max_distance", np.nan)]:
        with pytest.raises(ValueError, match=name):
            nf.MeshIndex(*cube).closest(POINTS, **{name: value})
    for name, value in [("device", "abacus"), ("threads", 0)]:
        with pytest.raises(ValueError, match=name):
            nf.MeshIndex(*cube, **{name: value})
    with pytest.raises(TypeError, match="sign must be"):
        nf.MeshIndex(*cube).distance(POINTS, sign=None)


@pytest.mark.parametrize("query", ["distance", "closest", "winding_number", "contains"])
def test_results_too_large_for_memory_are_refused(cube, query):
    with pytest.raises(MemoryError, match=r"(TB|bytes), more memory"):
        getattr(nf.MeshIndex(*cube), query)(np.broadcast_to(POINTS[0], (10**15, 3)))
