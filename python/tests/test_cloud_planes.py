import nearfield as nf
import numpy as np
import pytest

FLOOR = np.indices((10, 10, 1)).reshape(3, -1).T * 8.0
ABOVE = [[28, 32, 3], [28, 32, -30], [np.nan, 0, 0]]


def test_normals_agree_with_a_singular_value_decomposition(device):
    points = np.random.default_rng(0).normal(size=(500, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    cloud = nf.CloudIndex(points, device)
    near = points[cloud.nearest(k=16).index]
    expected = np.linalg.svd(near - near.mean(axis=1, keepdims=True))[2][:, 2]
    expected *= -np.sign(np.sum(expected * points, axis=1, keepdims=True))
    np.testing.assert_allclose(cloud.normals(viewpoint=[0, 0, 0]), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("side", "z"),
    [({}, 1), ({"axis": (0, 1, -5)}, -1), ({"viewpoint": np.array([0, 0, -1], "f4")}, -1)],
)
def test_normals_take_the_side_that_is_asked_for(side, z):
    assert nf.CloudIndex(FLOOR).normals(**side).tolist() == [[0, 0, z]] * len(FLOOR)


def test_neighbours_that_determine_no_plane_give_nan():
    found = nf.CloudIndex(FLOOR).normals(ABOVE, k=6, radius=20)
    np.testing.assert_equal(found, [[0, 0, 1], [np.nan] * 3, [np.nan] * 3])
    assert np.isnan(nf.CloudIndex(FLOOR[:10]).normals()).all()
    assert nf.CloudIndex([]).normals().shape == (0, 3)


def test_distance_to_the_nearest_point_or_to_a_plane(device):
    cloud = nf.CloudIndex(FLOOR, device)
    np.testing.assert_equal(cloud.distance(ABOVE), [5, np.sqrt(916), np.nan])
    np.testing.assert_equal(cloud.distance(ABOVE, 5), [5, np.nan, np.nan])
    np.testing.assert_equal(cloud.distance(ABOVE, plane=6), [3, 30, np.nan])
    np.testing.assert_equal(cloud.distance(ABOVE, 5, plane=6), [3, np.nan, np.nan])
    assert np.isnan(nf.CloudIndex([], device).distance(ABOVE)).all()


@pytest.mark.parametrize(
    ("query", "name", "value", "error"),
    [
        ("normals", "k", 2, ValueError),
        ("normals", "k", -1, ValueError),
        ("normals", "radius", np.nan, ValueError),
        ("normals", "axis", [0, 0, 0], ValueError),
        ("normals", "axis", "z", TypeError),
        ("normals", "viewpoint", [0, np.inf, 0], ValueError),
        ("normals", "viewpoint", [0, 0], ValueError),
        ("normals", "viewpoint", FLOOR, ValueError),
        ("distance", "max_distance", -1, ValueError),
        ("distance", "plane", 2, ValueError),
        ("distance", "plane", 6.5, TypeError),
    ],
)
def test_bad_arguments_are_named(query, name, value, error):
    with pytest.raises(error, match=f"^{name} must"):
        getattr(nf.CloudIndex(FLOOR), query)(ABOVE, **{name: value})


def test_a_viewpoint_and_an_axis_exclude_each_other():
    with pytest.raises(ValueError, match="viewpoint or axis"):
        nf.CloudIndex(FLOOR).normals(viewpoint=[0, 0, 1], axis=[0, 0, 1])


@pytest.mark.parametrize("query", ["normals", "distance"])
def test_results_too_large_for_memory_are_refused(query):
    with pytest.raises(MemoryError, match="0 TB"):
        getattr(nf.CloudIndex(FLOOR), query)(np.broadcast_to(FLOOR[0], (10**15, 3)))
