import nearfield as nf
import numpy as np
import pytest

CORNERS = np.array([[x, y, z] for x in (0, 1) for y in (0, 1) for z in (0, 1)], float)
SIDES = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
FACES = np.array(SIDES)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def box(low, high):
    return nf.Mesh(np.where(CORNERS == 0, low, high).astype(float), FACES)


def pose(shift=(0, 0, 0), angle=0.0):
    matrix = np.eye(4)
    matrix[:2, :2] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    matrix[:3, 3] = shift
    return matrix


CUBE = box(0, 1)
BARS = box([-1, -0.05, -0.05], [1, 0.05, 0.05]), box([-0.05, -1, -0.05], [0.05, 1, 0.05])


def test_one_pose_gives_plain_values_and_a_stack_a_row_for_each():
    index = nf.MeshIndex(CUBE)
    path = np.array([pose([x, 0.5, 0.25], 0.3) for x in (4.0, 2.0, 1.0)])
    rows = index.clearance(index, path)
    assert rows.intersects.tolist() == [False, False, True]
    assert rows.distance[1] > 0.5 and rows.point.shape == (3, 3)
    assert np.linalg.norm(rows.point - rows.other_point, axis=1) == pytest.approx(rows.distance)
    for row, matrix in enumerate(path):
        one = index.clearance(index, matrix)
        assert list(map(type, (one.distance, one.face, one.intersects))) == [float, int, bool]
        assert all(np.array_equal(own, getattr(rows, key)[row]) for key, own in vars(one).items())
        moved = nf.MeshIndex(CUBE.vertices @ matrix[:3, :3].T + matrix[:3, 3], FACES)
        assert index.clearance(moved).distance == pytest.approx(one.distance, abs=1e-14)
    assert index.clearance(index, path[::-1]).face.tolist() == rows.face[::-1].tolist()
    assert index.clearance(index, path[:0]).other_point.shape == (0, 3)


def test_a_cracked_solid_holds_a_body_and_a_room_does_not():
    corners = 9 * CUBE.vertices[FACES].reshape(-1, 3) - 4
    cracked = corners + np.random.default_rng(0).normal(0, 1e-4, corners.shape)
    inner = nf.MeshIndex(CUBE)
    found = nf.MeshIndex(cracked, np.arange(36).reshape(-1, 3)).clearance(inner)
    assert (found.distance, found.intersects, found.face, found.other_face) == (0, True, -1, 0)
    assert nf.MeshIndex(9 * CUBE.vertices - 4, FACES[2:, ::-1]).clearance(inner).distance == 4


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (np.diag([1.001, 1, 1, 1]), "scales"),
        (np.diag([1, -1, 1, 1]), "mirrors"),
        ([[1, 0, 0, 0], [0.6, 0.8, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]], "shears"),
        (pose([np.nan, 0, 0]), "not finite"),
        (pose([1e80, 0, 0]), "not finite"),
        (pose([1, 2, 3]).T, "0 0 0 1"),
        (np.eye(3), "shape"),
        ([np.eye(4), np.diag([2, 2, 2, 1])], r"\[1\] is not rigid"),
    ],
)
def test_a_transform_that_is_not_rigid_is_named(matrix, cause):
    index = nf.MeshIndex(CUBE)
    with pytest.raises(ValueError, match=f"^transform.*{cause}"):
        index.clearance(index, matrix)


def test_a_rounded_rotation_is_rigid():
    index, exact = nf.MeshIndex(CUBE), pose([3, 0, 0], 0.7)
    expected = pytest.approx(index.clearance(index, exact).distance, abs=1e-5)
    for rounded in (exact.round(6), exact.astype("f4")):
        assert index.clearance(index, rounded).distance == expected


def test_units_and_other_types_are_not_mixed_in():
    metres, feet = (nf.Mesh(CUBE.vertices, FACES, crs=f"EPSG:{code}") for code in (25832, 2263))
    with pytest.raises(ValueError, match="in m and `other` in us-ft"):
        nf.MeshIndex(metres).clearance(nf.MeshIndex(feet))
    assert nf.MeshIndex(feet).clearance(nf.MeshIndex(CUBE)).intersects
    with pytest.raises(TypeError, match="other must be a MeshIndex"):
        nf.MeshIndex(CUBE).clearance(CUBE.vertices)
