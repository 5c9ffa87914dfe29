"""Meshes and normals of simulated scans, whose truth is known. Lengths are metres."""

import json
import subprocess
import sys

import nearfield as nf
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from tripod import EAST, NORTH, ROOM, TRIPOD, WEST, YARD, on_a_map, scan, solid

TILT = Rotation.from_rotvec([0.3, 0.2, 0.1])


def ball(count, noise=0.0):
    rng = np.random.default_rng(count)
    points = rng.normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True) * rng.normal(1, noise, (count, 1))


def plate(count, thickness, noise):
    """Both sides of one that is 300 by 200, and lies below z = 0."""
    rng = np.random.default_rng(0)
    heights = rng.normal(0, noise, count) - thickness * rng.integers(2, size=count)
    return np.c_[rng.uniform(0, (300, 200), (count, 2)), heights]


def rooms():
    return np.vstack([scan(ROOM, station)[0] for station in (WEST, EAST, NORTH)])


def faces_of(mesh):
    """Each face's centroid, and its normal times its area."""
    a, b, c = mesh.vertices[mesh.faces].swapaxes(0, 1)
    return (a + b + c) / 3, np.cross(b - a, c - a) / 2


def volume(mesh):
    return np.einsum("ij,ij", *faces_of(mesh)) / 3


def command(*words):
    words = [sys.executable, "-m", "nearfield", *map(str, words), "--json"]
    done = subprocess.run(words, capture_output=True, text=True)
    return done.returncode, json.loads(done.stdout) if done.returncode == 0 else done.stderr


@pytest.mark.parametrize(("count", "noise", "error"), [(500, 0, 0.015), (100_000, 0.01, 0.007)])
def test_a_ball_is_closed_and_nearer_than_its_noise(count, noise, error):
    mesh = nf.reconstruct(ball(count, noise))
    assert nf.MeshIndex(mesh).description.closed
    assert np.percentile(np.abs(np.linalg.norm(mesh.vertices, axis=1) - 1), 99) < error
    assert volume(mesh) == pytest.approx(4 / 3 * np.pi, rel=0.02)


def test_density_may_differ_by_a_hundred_times():
    points = ball(200_000, 0.0005)
    mesh = nf.reconstruct(
        points[np.random.default_rng(0).random(200_000) < 0.1 ** (points[:, 0] + 1)]
    )
    assert nf.MeshIndex(mesh).description.closed
    assert np.abs(np.linalg.norm(mesh.vertices, axis=1) - 1).max() < 0.005


@pytest.mark.parametrize("thin", [None, 0.03])
def test_a_room_faces_inwards_and_its_partition_is_measured(thin):
    points = rooms() if thin is None else nf.filter(rooms(), thin=thin).kept.points
    mesh = nf.reconstruct(points)
    index = nf.MeshIndex(mesh)
    assert np.median(index.distance(points, sign="none")) < 0.003
    assert np.percentile(nf.MeshIndex(solid(ROOM)).distance(mesh.vertices, sign="none"), 99) < 0.02
    sides = index.raycast([(4, 1.5, 1.5), (6, 1.5, 1.5)], [(1, 0, 0), (-1, 0, 0)])
    assert sides.point[:, 0] == pytest.approx([5, 5.12], abs=0.003)
    assert sides.normal[:, 0] == pytest.approx([-1, 1], abs=0.01)
    assert np.nanpercentile(nf.thickness(mesh).face, [10, 90]) == pytest.approx(0.12, abs=0.004)


def test_a_tilted_room_in_map_coordinates_is_the_same_room():
    mesh = nf.reconstruct(on_a_map(np.vstack([scan(ROOM, WEST)[0], scan(ROOM, EAST)[0]])))
    assert np.nanmedian(nf.thickness(mesh).face) == pytest.approx(120, abs=1)


@pytest.mark.parametrize("scale", [1 / 0.3048, 100])
def test_a_thinned_room_is_a_room_in_any_unit(scale):
    points = nf.filter(np.vstack([scan(ROOM, WEST)[0], scan(ROOM, EAST)[0]]), thin=0.04).kept.points
    found = nf.thickness(nf.reconstruct(scale * points))
    assert found.statistics.percentile(50) == pytest.approx(0.12 * scale, rel=0.01)


def test_a_bare_room_has_no_wall_and_its_raised_floor_is_positive():
    screed = (1, 1, -1, 4, 3, 0.05)
    before, after = (scan(own, WEST)[0] for own in (ROOM[:1], (ROOM[0], screed)))
    before = nf.filter(before, thin=0.03).kept.points
    assert nf.change(before, after, [(3.5, 1.5, 0)]).distance == pytest.approx(0.05, abs=0.003)
    with pytest.raises(ValueError, match="no two faces"):
        nf.thickness(nf.reconstruct(before))


def test_a_house_that_was_scanned_inside_and_outside_has_walls():
    house = (YARD[0], (0, 0, -1, 8, 6, 2.9), (-0.3, -0.3, -1, 8.3, 6.3, 3.2))
    stations = (4, 3, 1.5), (-4, -4, 1.6), (12, 10, 1.6)
    points = np.vstack([scan(house, station)[0] for station in stations])
    points = points[np.abs(points - (4, 3, 0)).max(axis=1) < 12]
    found = nf.thickness(nf.reconstruct(points))
    assert found.statistics.percentile(50) == pytest.approx(0.3, abs=0.002)


def test_a_box_of_a_rooms_size_and_one_side_of_a_ball_face_outwards():
    rng = np.random.default_rng(0)
    points = rng.random((40_000, 3))
    points[np.arange(40_000), rng.integers(3, size=40_000)] = rng.integers(2, size=40_000)
    box = nf.reconstruct(rng.normal(points * (10, 6, 4), 0.005))
    assert volume(box) == pytest.approx(240, rel=0.01)
    for count in 200, 10_000:
        side = ball(count, 0.002)
        places, normals = faces_of(nf.reconstruct(side[side[:, 0] < 0.1]))
        assert np.einsum("ij,ij->i", places, normals).min() > 0


def test_duplicates_change_nothing():
    points = ball(5000, 0.002) + np.array([5e5, 5e6, 0])
    for others in np.tile(points, (5, 1)), np.zeros((5000, 3)):
        mesh = nf.reconstruct(np.vstack([points, others]))
        assert np.linalg.norm(faces_of(mesh)[1], axis=1).sum() == pytest.approx(4 * np.pi, rel=0.01)


def test_strays_and_lost_returns_make_no_surface():
    strays = np.random.default_rng(0).uniform(0, (8, 6, 3), (1000, 3))
    mesh = nf.reconstruct(np.vstack([rooms(), strays, np.full((50, 3), -1e6), [[np.nan] * 3]]))
    errors = nf.MeshIndex(solid(ROOM)).distance(mesh.vertices, sign="none")
    assert np.percentile(errors, 99) < 0.03 and errors.max() < 0.5


@pytest.mark.parametrize(("count", "thickness"), [(150_000, 2), (30_000, 1)])
def test_a_wall_keeps_both_sides_though_it_is_thinner_than_a_cell(count, thickness):
    index = nf.MeshIndex(nf.reconstruct(TILT.apply(plate(count, thickness, 0.02))))
    places = np.random.default_rng(1).uniform((10, 10, 0), (290, 190, 0), (2000, 3))
    for side, height in (1, 0), (-1, -thickness):
        found = index.raycast(
            TILT.apply(np.add(places, (0, 0, 9 * side))), TILT.apply([0, 0, -side])
        )
        is_right = np.abs(TILT.inv().apply(found.point)[:, 2] - height) < 0.1
        assert np.mean(is_right & (found.normal @ TILT.apply([0, 0, side]) > 0.9)) > 0.97


def test_there_is_no_surface_in_a_hole_or_beyond_the_edge():
    points = plate(60_000, 0, 0.05)
    points = points[np.hypot(points[:, 0] - 100, points[:, 1] - 100) > 10]
    mesh = nf.reconstruct(points)
    assert nf.CloudIndex(points).distance(mesh.vertices).max() < 4
    assert faces_of(mesh)[1][:, 2].sum() == pytest.approx(60_000 - 100 * np.pi, rel=0.02)


def test_far_ground_is_meshed_between_the_rings_of_a_tripod():
    index = nf.MeshIndex(nf.reconstruct(scan(YARD, TRIPOD, 0.5)[0]))
    ground = np.random.default_rng(0).uniform((-20, -10, 1), (-2, 10, 1), (2000, 3))
    found = index.raycast(ground, (0, 0, -1))
    assert np.mean((np.abs(found.point[:, 2]) < 0.02) & (found.normal[:, 2] > 0.9)) > 0.99
    assert index.raycast((10, 0, 3), (1, 0, 0)).normal[0, 0] < -0.99


def test_viewpoints_normals_and_flip_choose_the_side():
    points = ball(3000)
    inwards = nf.Cloud(points, dict(zip(("nx", "ny", "nz"), -points.T, strict=True)))
    for mesh in (
        nf.reconstruct(points, viewpoint=(0, 0, 0)),
        nf.reconstruct(points, viewpoint=[(0.5, 0, 0), (-0.5, 0, 0)]),
        nf.reconstruct(points, flip=True),
        nf.reconstruct(inwards),
    ):
        assert volume(mesh) == pytest.approx(-4 / 3 * np.pi, rel=0.01)
    # Normals that another program has turned upwards are not believed.
    upwards = dict(zip(("nx", "ny", "nz"), points.T * np.sign(points[:, 2]), strict=True))
    assert volume(nf.reconstruct(nf.Cloud(points, upwards))) == pytest.approx(4.19, rel=0.01)


def test_the_command_keeps_the_coordinates_and_their_system(tmp_path):
    centre = np.array([500_000, 5_400_000, 300])
    nf.write(tmp_path / "dome.laz", nf.Cloud((10 * ball(5000) + centre).round(3), crs="EPSG:25832"))
    status, found = command("reconstruct", tmp_path / "dome.laz", "-o", tmp_path / "dome.ply")
    assert status == 0, found
    mesh = nf.read(tmp_path / "dome.ply")
    assert (found["count"], found["triangles"], found["unit"]) == (5000, len(mesh.faces), "m")
    assert np.linalg.norm(mesh.vertices - centre, axis=1) == pytest.approx(10, abs=0.05)
    assert "25832" in mesh.crs and mesh.crs == nf.reconstruct(tmp_path / "dome.laz").crs
    status, error = command("surface", tmp_path / "dome.laz", "-o", tmp_path / "none.ply")
    assert status == 1 and "reconstruct" in error


@pytest.mark.parametrize(
    "points",
    [
        np.empty((0, 3)),
        np.full((100, 3), np.nan),
        np.ones((1000, 3)),
        np.linspace((0, 0, 0), (1, 2, 3), 5000),
        np.random.default_rng(0).random((20_000, 3)),
        np.random.default_rng(0).random((50_000, 3)),
        np.random.default_rng(0).normal(size=(2000, 3)),
        np.indices((30, 30, 30)).reshape(3, -1).T,
    ],
)
def test_a_cloud_with_no_surface_is_refused(points):
    with pytest.raises(ValueError, match="no surface"):
        nf.reconstruct(points)


def test_a_spacing_is_kept_unless_it_cannot_fit():
    mesh = nf.reconstruct(ball(20_000), 0.1)
    assert np.ptp(mesh.vertices[mesh.faces], axis=1).max() == pytest.approx(0.1)
    with pytest.raises(MemoryError, match="larger spacing"):
        nf.reconstruct(ball(20_000), 1e-7)
    with pytest.raises(ValueError, match="spacing"):
        nf.reconstruct(ball(20_000), -1)


def wall(offset, seed):
    rng = np.random.default_rng(seed)
    return np.c_[rng.normal(offset, 0.001, 20_000), rng.uniform(0, 2, (20_000, 2))]


def test_the_normals_of_a_wall_point_one_way_and_so_does_its_change():
    assert (nf.CloudIndex(wall(0, 0)).normals()[:, 0] > 0).all()
    found = nf.change(wall(0, 0), wall(0.02, 1))
    assert found.distance == pytest.approx(0.02, abs=0.003)


def test_normals_point_out_of_an_object_into_a_room_and_up_from_the_ground():
    points = ball(5000, 0.002)
    index = nf.CloudIndex(np.vstack([points, [[np.nan] * 3]]))
    assert np.einsum("ij,ij->i", index.normals()[:-1], points).min() > 0.9
    assert np.einsum("ij,ij->i", index.normals(1.1 * points), points).min() > 0.9
    assert index.normals(points, axis=(0, 0, 1))[:, 2].min() >= 0
    for scene, station in (ROOM, WEST), (YARD, TRIPOD):
        points = scan(scene, station)[0]
        cosines = np.einsum("ij,ij->i", nf.CloudIndex(points).normals(k=40), station - points)
        assert np.mean(cosines > 0) > 0.99


def test_the_normals_of_arrays_on_a_gpu_are_those_of_the_host(place):
    import torch

    points = rooms()[::7]
    found = nf.CloudIndex(torch.tensor(points, device=place)).normals()
    expected = nf.CloudIndex(points, device="cpu").normals()
    assert np.array_equal(torch.as_tensor(found).cpu(), expected, equal_nan=True)
