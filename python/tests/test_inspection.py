import nearfield as nf
import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

pytestmark = pytest.mark.filterwarnings("error::nearfield.InspectionWarning")

FLOOR = np.indices((21, 21, 1)).reshape(3, -1).T.astype(float)
UP = np.array([0, 0, 0.25])


def test_align_undoes_a_pose_in_map_coordinates(scan, device):
    vertices, faces, _ = scan
    truth, mesh = vertices[faces[::20]].mean(axis=1), nf.Mesh(vertices, faces)
    centre = truth.mean(axis=0)
    moved = Rotation.from_rotvec([0.01, -0.02, 0.03]).apply(truth - centre) + centre + 0.5
    found = nf.align(moved, mesh, np.eye(4), device=device)
    np.testing.assert_allclose(found.apply(moved), truth, rtol=0, atol=1e-6)
    assert (found.converged, found.free, found.device) == (True, [], device)


def test_align_warns_of_free_motions_at_the_callers_line():
    with pytest.warns(nf.InspectionWarning, match="sliding") as caught:
        found = nf.align(FLOOR + UP, FLOOR)
    assert [kind for kind, _ in found.free] == ["slide", "slide", "turn"]
    assert caught[0].filename == __file__


def test_distance_judges_against_a_tolerance(scan, device):
    vertices, faces, points = scan
    index, points = nf.MeshIndex(vertices, faces, device), points[::10]
    found = nf.distance(points, index, tolerance=(-0.1, 0.2), require=0.99, max_distance=1)
    values = index.distance(points, max_distance=1)
    np.testing.assert_array_equal(found.distance, values)
    check = found.check
    assert (check.below, check.above) == ((values < -0.1).sum(), (values > 0.2).sum())
    assert (check.share, check.passed) == (np.mean((values >= -0.1) & (values <= 0.2)), False)
    assert found.beyond == np.isnan(values).sum() > 0


def test_statistics_agree_with_numpy(device):
    values = np.random.default_rng(0).normal(1, 2, 50_000)
    found = nf.statistics(np.append(values, np.nan), device=device)
    assert (found.count, found.min, found.max) == (len(values), values.min(), values.max())
    assert found.std == pytest.approx(values.std(), rel=1e-12)
    assert found.negative_mean == pytest.approx(values[values < 0].mean(), rel=1e-12)
    for percent in (0, 1, 50, 99.9, 100):
        assert found.percentile(percent) == pytest.approx(np.percentile(values, percent), rel=1e-3)
    counts, edges = found.histogram(8)
    np.testing.assert_allclose(counts, np.histogram(values, edges)[0], atol=20)
    assert counts.sum() == len(values)


def test_outliers_follow_their_definition_and_keep_their_attributes(device):
    points = np.random.default_rng(1).normal(size=(3000, 3))
    cloud = nf.Cloud(points, {"row": np.arange(3000)})
    means = KDTree(points).query(points, 9)[0][:, 1:].mean(axis=1)
    limit = means.mean() + 1.5 * means.std()
    found = nf.filter(cloud, outliers=True, k=8, sigma=1.5, device=device)
    assert found.outlier_threshold == pytest.approx(limit, rel=1e-12)
    assert found.rejected.attributes["row"].tolist() == np.flatnonzero(means > limit).tolist()
    assert set(found.fate) == {nf.Fate.KEPT, nf.Fate.OUTLIER}
    np.testing.assert_array_equal(found.kept.points, points[means <= limit])


def test_thickness_and_compare_measure_a_box(cube, device):
    vertices, faces = cube
    plate = nf.Mesh(vertices * [1, 1, 0.25], faces)
    walls = nf.thickness(plate, minimum=0.3, samples=200, device=device)
    np.testing.assert_allclose(walls.face, [0.25] * 4 + [1] * 8)
    assert walls.check.passed is False
    found = nf.compare(plate, nf.Mesh(vertices, faces), samples=2000, device=device)
    assert (found.hausdorff, found.a_to_b.max) == pytest.approx((0.75, 0.25))


def test_points_may_come_in_any_layout(layout):
    found = nf.change(layout(FLOOR), layout(FLOOR + UP), layout(FLOOR[:5]))
    assert found.distance.tolist() == [0.25] * 5
    assert nf.filter(layout(FLOOR), thin=1.5).keep.sum() == 121


def test_a_report_names_its_call_and_replaces_no_file(tmp_path):
    nf.write(cloud := tmp_path / "roof.ply", nf.Cloud(FLOOR + UP))
    nf.distance(cloud, FLOOR, tolerance=0.5, require=1, report=(page := tmp_path / "r.html"))
    text = page.read_text()
    assert all(part in text for part in ("Passed", "roof.ply", "tolerance=0.5"))
    with pytest.raises(FileExistsError):
        nf.compare(cloud, FLOOR, report=page)
    assert page.read_text() == text
    nf.compare(cloud, FLOOR, report=page, overwrite=True)
    assert "Hausdorff" in page.read_text()


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: nf.align(FLOOR[:3], FLOOR), ValueError, "at least 6"),
        (lambda: nf.align(FLOOR, FLOOR, np.eye(3)), ValueError, "shape"),
        (lambda: nf.align(FLOOR, FLOOR + 999, np.eye(4)), ValueError, "overlap"),
        (lambda: nf.distance(FLOOR, FLOOR, require=0.9), ValueError, "tolerance"),
        (lambda: nf.distance(FLOOR, FLOOR, tolerance=(2, 1)), ValueError, "tolerance"),
        (lambda: nf.distance(FLOOR, nf.CloudIndex(FLOOR), device="brute"), ValueError, "device"),
        (lambda: nf.filter(FLOOR), ValueError, "choose a test"),
        (lambda: nf.filter(FLOOR, within=1), ValueError, "reference"),
        (lambda: nf.thickness(FLOOR), TypeError, "Mesh"),
        (lambda: nf.thickness(nf.Mesh(FLOOR, [[0, 1, 21]])), ValueError, "open"),
        (lambda: nf.compare(FLOOR, (FLOOR, [[0, 1, 21]])), TypeError, "Mesh"),
        (lambda: nf.compare(FLOOR, "absent.ply"), FileNotFoundError, "absent"),
        (lambda: nf.change(FLOOR, FLOOR + 999, max_distance=1), ValueError, "overlap"),
    ],
)
def test_bad_input_is_a_clear_error(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_another_unit_or_coordinate_system_is_warned_of_in_the_report_too(cube, tmp_path):
    vertices, faces = cube
    with pytest.warns(nf.InspectionWarning, match="a scale of 1000"):
        nf.distance(vertices + 1, nf.Mesh(1000 * (vertices + 1), faces), report=tmp_path / "a.html")
    assert "a scale of 1000" in (tmp_path / "a.html").read_text()
    first, second = (nf.Cloud(FLOOR, crs=f"EPSG:{code}") for code in (25832, 25833))
    with pytest.warns(nf.InspectionWarning, match="25832.*25833"):
        nf.compare(first, second, report=tmp_path / "b.html")
    assert "nothing is reprojected" in (tmp_path / "b.html").read_text()


def test_numpy_scalars_count_as_numbers():
    points = np.random.default_rng(0).random((200, 3))
    plain = nf.filter(points, outliers=True, k=4, sigma=1.0)
    found = nf.filter(points, outliers=True, k=np.int64(4), sigma=np.float32(1))
    assert np.array_equal(found.keep, plain.keep) and not plain.keep.all()
    with pytest.raises(TypeError, match="k must"):
        nf.filter(points, outliers=True, k=np.float32(0.5))
    with pytest.raises(TypeError, match="device must"):
        nf.filter(points, duplicates=True, device=None)
