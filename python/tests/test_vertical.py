"""Heights above rasters and meshes."""

import json
import subprocess
import sys

import nearfield as nf
import numpy as np
import pytest
import rasterio
from rasterio import Affine
from scipy.interpolate import RegularGridInterpolator

NORTH_UP = Affine(2, 0, 500_000, 0, -2, 5_400_000)
ROWS, COLUMNS = np.mgrid[:20, :30]


def write(path, heights, transform=NORTH_UP):
    shape = {"width": heights.shape[1], "height": heights.shape[0], "count": 1}
    place = {"crs": "EPSG:25832", "transform": transform}
    with rasterio.open(
        path, "w", "GTiff", dtype="float64", nodata=np.nan, **shape, **place
    ) as file:
        file.write(heights, 1)
    return path


def slope(x, y):
    return 300 + 0.7 * (x - 500_000) - 0.4 * (y - 5_400_000)


def heights(points, reference, **options):
    return nf.distance(points, reference, vertical=True, **options).distance


@pytest.mark.parametrize("turn", [Affine.identity(), Affine.rotation(25), Affine.scale(1, -1.5)])
def test_each_point_over_a_cell_with_data_has_a_height(turn, tmp_path):
    transform = NORTH_UP @ turn
    ground = slope(*(transform @ (COLUMNS + 0.5, ROWS + 0.5)))
    ground[5:9, 10:17] = ground[14, 4] = np.nan
    rng = np.random.default_rng(0)
    column, row, lift = rng.uniform([-2, -2, -1], [32, 22, 1], (5000, 3)).T
    x, y = transform @ (column, row)
    cells = np.pad(ground, 2, constant_values=np.nan)[
        (row + 2).astype(int), (column + 2).astype(int)
    ]
    points = np.c_[x, y, slope(x, y) + lift]
    found = nf.distance(points, write(tmp_path / "a.tif", ground, transform), vertical=True)
    np.testing.assert_allclose(found.distance, np.where(np.isnan(cells), np.nan, lift), atol=1e-8)
    assert (found.outside, found.beyond) == (np.isnan(cells).sum(), 0)


def test_heights_are_bilinear_and_tiles_have_no_seam(tmp_path):
    rng = np.random.default_rng(1)
    ground, at = rng.normal(0, 1, ROWS.shape), rng.uniform(0, [19, 29], (2000, 2))
    points = np.c_[np.transpose(NORTH_UP @ (at[:, 1] + 0.5, at[:, 0] + 0.5)), np.zeros(2000)]
    expected = -RegularGridInterpolator((np.arange(20), np.arange(30)), ground)(at)
    assert heights(points, write(tmp_path / "a.tif", ground)) == pytest.approx(expected, abs=1e-8)
    (tmp_path / "tiles").mkdir()
    for name, top, left in ("a", 10, 15), ("b", 0, 0), ("c", 10, 0), ("d", 0, 15):
        place = NORTH_UP @ Affine.translation(left, top)
        write(tmp_path / f"tiles/{name}.tif", ground[top : top + 10, left : left + 15], place)
    assert heights(points, tmp_path / "tiles") == pytest.approx(expected, abs=1e-8)
    write(tmp_path / "tiles/e.tif", ground, NORTH_UP @ Affine.translation(30.5, 0))
    with pytest.raises(ValueError, match=r"e\.tif differ in size or do not line up"):
        heights(points, tmp_path / "tiles")


def test_a_cliff_is_not_continued_past_the_edge(tmp_path):
    path = write(tmp_path / "a.tif", 10.0 * (COLUMNS == 29))
    assert heights([[500_059.9, 5_399_990, 10]], path) == 0


@pytest.mark.parametrize("winding", ["up", "down", "mixed"])
def test_no_point_slips_through_an_edge_or_a_vertex(winding, device, tmp_path):
    mesh = nf.read(write(tmp_path / "a.tif", np.random.default_rng(2).normal(0, 1, ROWS.shape)))
    faces = mesh.faces.copy()
    turned = slice(0, {"up": 0, "down": None, "mixed": None}[winding], 1 + (winding == "mixed"))
    faces[turned] = faces[turned, ::-1]
    on = np.vstack([mesh.vertices, mesh.vertices[faces[:, :2]].mean(1)])
    lift = np.resize([0.5, 0, -2], len(on))
    found = heights(on + np.outer(lift, [0, 0, 1]), nf.Mesh(mesh.vertices, faces), device=device)
    assert found == pytest.approx(lift, abs=1e-12)


@pytest.mark.parametrize("inside_out", [False, True])
def test_the_nearest_top_counts(cube, inside_out, device):
    vertices, faces = cube
    ground, deck = vertices * [10, 10, 0.2], vertices * [4, 10, 1] + [0, 0, 5]
    faces = np.vstack([faces, faces + 8])
    mesh = nf.Mesh(np.vstack([ground, deck]), faces[:, ::-1] if inside_out else faces)
    points = [[2, 2, 1], [2, 2, 5.1], [2, 2, 7], [8, 2, 7], [8, 2, 0.05], [8, 2, -1], [11, 2, 0]]
    expected = [0.8, -0.9, 1, 6.8, -0.15, -1.2, np.nan]
    np.testing.assert_allclose(heights(points, mesh, device=device), expected)


def test_what_has_no_height_is_never_within(tmp_path):
    path = write(tmp_path / "a.tif", np.zeros(ROWS.shape))
    points = np.array([[1, -1, 0.1], [1, -1, -0.2], [1, -1, 0.3], [1, -1, 5], [-1, -1, 0]])
    points = np.vstack([points + np.array([500_000, 5_400_000, 0]), [np.nan] * 3])
    found = nf.distance(points, path, vertical=True, tolerance=1, require=0.7, max_distance=2)
    assert (found.outside, found.beyond, found.skipped) == (1, 1, 1)
    assert (found.check.within, found.check.total, found.check.passed) == (3, 5, False)
    found = nf.distance(
        points, path, vertical=True, tolerance=1, require=0.7, exclude_boundary=True
    )
    assert (found.outside, found.boundary, found.check.passed) == (0, 1, True)
    assert heights(points, path, flip=True)[:2].tolist() == [-0.1, 0.2]
    assert heights(points, path, sign="none")[:2].tolist() == [0.1, 0.2]


def test_what_cannot_have_heights_is_refused(cube, tmp_path):
    path = write(tmp_path / "a.tif", np.zeros(ROWS.shape))
    for reference, options, cause in [
        (path, {}, "no point is over the reference.*x from 500000 to 500060"),
        (nf.Mesh(*cube), {}, "no point is over the reference"),
        (cube[0], {}, "needs a mesh or a raster"),
        (path, {"sign": "winding"}, "no sign rule"),
        (path, {"parts": "a"}, "no parts"),
    ]:
        with pytest.raises(ValueError, match=cause):
            heights([[3, 3, 0], [4, 4, 0]], reference, **options)


def test_the_command_writes_heights_and_a_report(tmp_path):
    write(tmp_path / "a.tif", slope(*(NORTH_UP @ (COLUMNS + 0.5, ROWS + 0.5))))
    points = [[500_010, 5_399_990, 311.25], [500_020, 5_399_980, 321], [499_999, 5_399_990, 300]]
    nf.write(tmp_path / "a.ply", nf.Cloud(points))
    words = "distance a.ply a.tif --vertical -o b.ply --with closest --report b.html --json"
    run = [sys.executable, "-m", "nearfield", *words.split()]
    found = json.loads(subprocess.run(run, cwd=tmp_path, capture_output=True, check=True).stdout)
    assert (found["reference"], found["outside"], found["unit"]) == ("raster", 1, "m")
    fields = {
        name.removeprefix("scalar_").replace("_", " "): own
        for name, own in nf.read(tmp_path / "b.ply").attributes.items()
    }
    np.testing.assert_allclose(fields["C2M signed distances"], [0.25, -1, np.nan])
    np.testing.assert_allclose(fields["closest z"], [311, 322, np.nan])
    assert "Over a hole or off the edge" in (tmp_path / "b.html").read_text()
