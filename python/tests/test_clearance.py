import json
import shutil
import subprocess
import sys
from pathlib import Path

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


def tube(radius, length, sides=48):
    """Along z, and open at both ends."""
    angles = np.arange(sides) * 2 * np.pi / sides
    ring = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    vertices = [[x, y, z] for z in (-length / 2, length / 2) for x, y in ring]
    own, following = np.arange(sides), (np.arange(sides) + 1) % sides
    quads = np.column_stack([own, following, following + sides, own + sides])
    return nf.Mesh(np.array(vertices), quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))


@pytest.mark.parametrize("length", [40, 75, 5000])
def test_a_solid_with_holes_holds_a_rod_of_any_length(length):
    pipe = nf.MeshIndex(tube(5, 50))
    rod = nf.MeshIndex(box([-1, -1, -length / 2], [1, 1, length / 2]))
    path = np.array([pose(), pose([2, 0, 3]), pose([7, 0, 0]), pose([0, 0, length / 2 + 26])])
    found = pipe.clearance(rod, path)
    assert found.intersects.tolist() == [True, True, False, False]
    assert pipe.contains(found.point[:2]).all()
    assert np.array_equal(rod.clearance(pipe, np.linalg.inv(path)).intersects, found.intersects)
    walls = pipe.clearance(rod, path, surfaces_only=True)
    assert not walls.intersects.any()
    assert walls.distance[0] == pytest.approx(5 * np.cos(np.pi / 48) - 2**0.5, abs=0.02)
    assert pipe.clearance(rod, surfaces_only=True).distance == walls.distance[0]


@pytest.fixture
def command(tmp_path):
    """Runs it beside pin.step: a plate up to z = 5, on which a pin of radius 4 stands."""
    shutil.copy(Path(__file__).parents[2] / "examples/data/pin.step", tmp_path)

    def run(line, mesh=None, path=None):
        if mesh is not None:
            rows = [["v", *row] for row in mesh.vertices.tolist()]
            rows += [["f", *row] for row in (mesh.faces + 1).tolist()]
            (tmp_path / "b.obj").write_text("".join(" ".join(map(str, r)) + "\n" for r in rows))
        if path is not None:
            np.save(tmp_path / "path.npy", path)
            line += " --transform path.npy"
        words = [sys.executable, "-m", "nearfield", "clearance", *line.split(), "--json"]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, json.loads(done.stdout) if done.stdout else done.stderr

    return run


def around_pin(tmp_path):
    pin = nf.read(tmp_path / "pin.step", parts=["pin"], tessellation=1e-5).vertices
    centre = ((pin.min(0) + pin.max(0)) / 2).round(3)
    return np.array([pose([*centre[:2], 0], angle) for angle in np.linspace(0, 6, 40)])


@pytest.mark.parametrize(
    ("gap", "minimum", "status"),
    [(-0.001, 0, 3), (0.001, 0, 0), (0.4995, 0.5, 3), (0.5005, 0.5, 0)],
)
def test_a_verdict_does_not_depend_on_the_tessellation(command, tmp_path, gap, minimum, status):
    blade, path = box([4 + gap, -0.001, 10], [6, 0.001, 40]), around_pin(tmp_path)
    line = f"pin.step b.obj --minimum {minimum}"
    found, report = command(line, blade, path)
    assert (found, len(report["failed_poses"])) == (status, 40 if status else 0)
    assert report["undecided_poses"] == report["warnings"] == []

    found, report = command(f"{line} --tessellation 0.02", blade, path)
    assert (found, report["tessellation"]) == (3, 0.02) and report["undecided_poses"]
    assert "undecided" in report["warnings"][0] and "--tessellation" in report["warnings"][0]


def test_plane_faces_may_touch_or_be_just_the_minimum_apart(command, tmp_path):
    status, report = command("pin.step b.obj --minimum 0", box([1, 1, -3], [9, 9, 0]))
    assert (status, report["intersects"], report["undecided_poses"]) == (3, True, [])
    assert command("pin.step b.obj --minimum 0.5", box([1, 1, -3], [9, 9, -0.5]))[0] == 0
    tangent = box([4, -1, 10], [6, 1, 20])
    status, report = command("pin.step b.obj --minimum 0", tangent, around_pin(tmp_path))
    assert (status, len(report["failed_poses"])) == (3, 40) and report["undecided_poses"]


def test_a_part_is_measured_against_the_rest_of_its_assembly(command):
    _, report = command("pin.step pin.step --skip-part pin --other-part pin", path=pose([0, 0, 2]))
    assert (report["part"], report["other_part"], report["distance"]) == ("plate", "pin", 2)


def test_the_command_measures_the_surfaces_alone(command):
    assert command("pin.step b.obj --minimum 0.5", box(1, 2))[0] == 3
    status, report = command("pin.step b.obj --minimum 0.5 --surfaces-only")
    assert (status, report["distance"]) == (0, 1)


def test_an_archive_of_poses_is_named(command, tmp_path):
    np.savez(tmp_path / "path.npz", [pose()])
    assert "numpy.save" in command("pin.step pin.step --transform path.npz")[1]
