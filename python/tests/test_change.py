"""M3C2 with its defaults: deep change, ground seen once, heaps of duplicates, and rasters."""

import json
import subprocess
import sys
import warnings

import nearfield as nf
import numpy as np
import pytest
import rasterio
from scipy.spatial.transform import Rotation

MAP = np.array([500_000, 5_400_000, 300])
quiet = pytest.mark.filterwarnings("ignore:.*no point of one epoch")


def hills(seed, count=25_000):
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(0, 25, (2, count))
    return np.c_[x, y, np.sin(x / 9) * np.cos(y / 7) + rng.normal(0, 0.01, count)]


def from_middle(points):
    return np.hypot(points[:, 0] - 12.5, points[:, 1] - 12.5)


def command(*arguments):
    run = [sys.executable, "-m", "nearfield", *map(str, arguments), "--json"]
    done = subprocess.run(run, capture_output=True, text=True)
    return done.returncode, json.loads(done.stdout) if done.returncode == 0 else done.stderr


@quiet
@pytest.mark.parametrize(("depth", "scale"), [(-6, 1), (4.4, 1000), (-11, 0.001)])
def test_a_deep_pit_and_a_tall_pile_are_measured(depth, scale):
    before, after = hills(0), hills(1)
    after[from_middle(after) < 4, 2] += depth
    found = nf.change((before + MAP) * scale, (after + MAP) * scale)
    within = found.distance[from_middle(before) < 2] / scale
    assert within == pytest.approx(depth, rel=0.03)
    assert np.abs(found.distance[from_middle(before) > 5.5] / scale).max() < 0.05
    assert found.max_distance < 4.5 * scale and (depth > 0 or found.farther >= len(within))


@quiet
@pytest.mark.parametrize(("shape", "depth"), [("shaft", 8), ("shaft", 70), ("trench", 6)])
def test_a_narrow_cut_is_measured_up_to_its_walls(shape, depth):
    before, after = hills(0) * [1, 1, 0.02], hills(1) * [1, 1, 0.02]
    aside = from_middle if shape == "shaft" else lambda points: 1.5 * np.abs(points[:, 0] - 12.5)
    after[aside(after) < 1.3, 2] -= depth
    found = nf.change(before + MAP, after + MAP)
    is_deep = np.isclose(found.distance, -depth, atol=0.05) & found.significant
    assert is_deep[aside(before) < 1.3].mean() > 0.9 and is_deep[aside(before) < 1.1].mean() > 0.98
    assert np.abs(found.distance[aside(before) > 1.7]).max() < 0.05


@quiet
def test_a_pit_under_a_roof_is_measured_and_a_given_reach_holds():
    roofs = [hills(seed) + np.array([0, 0, 5]) for seed in (2, 3)]
    ground, after = hills(0), hills(1)
    after[from_middle(after) < 4, 2] -= 6
    epochs = np.vstack([ground, roofs[0]]), np.vstack([after, roofs[1]])
    core = ground[from_middle(ground) < 2.5]
    assert nf.change(*epochs, core).distance == pytest.approx(-6, abs=0.1)
    limited = nf.change(*epochs, ground, max_distance=2)
    assert np.isnan(limited.distance[from_middle(ground) < 2.5]).all() and limited.farther == 0


@quiet
@pytest.mark.parametrize("other", ["roof in both", "roof after", "strays"])
@pytest.mark.parametrize("pose", [(0, 0, 0), (1.4, 0.3, 0.5)])
def test_hidden_ground_is_not_matched_to_something_else(other, pose):
    ground, after = hills(0), hills(1)
    after, roof = after[from_middle(after) > 5], np.array([0, 0, 7])
    strays = np.random.default_rng(4).uniform([0, 0, -10], [25, 25, 10], (500, 3))
    strays = strays[np.abs(strays[:, 2]) > 6]
    before = np.vstack([ground, hills(2) + roof]) if other == "roof in both" else ground
    after = np.vstack([after, strays if other == "strays" else hills(3) + roof])
    turned = Rotation.from_rotvec(pose).apply
    found = nf.change(turned(before), turned(after), turned(ground), viewpoint=turned([9, 9, 1e3]))
    assert found.farther == 0 and np.isnan(found.distance[from_middle(ground) < 4.5]).all()
    assert np.nanmax(np.abs(found.distance)) < 0.1


@quiet
def test_strips_that_hardly_overlap_do_not_meet_across_a_gorge():
    before, after = hills(0), hills(1)
    for epoch in (before, after):
        epoch[:, 2] = 2 * np.abs(epoch[:, 0] - 12.5) + 0.1 * epoch[:, 2]
    found = nf.change(before[before[:, 0] < 12], after[(after[:, 0] > 13) | (after[:, 1] < 3)])
    assert found.statistics.count > 1000 and found.farther == 0


@quiet
def test_a_whole_epoch_that_is_shifted_far_is_measured():
    found = nf.change(hills(0), hills(1) + np.array([0, 0, 9]))
    assert np.nanmedian(found.distance) == pytest.approx(9, abs=0.1)
    assert found.statistics.count > 20_000


def test_epochs_of_two_places_are_refused():
    rng = np.random.default_rng(0)
    room = rng.uniform(0, 4, (30_000, 3))
    room[np.arange(30_000), np.arange(30_000) % 3] = rng.choice([0, 4], 30_000)
    for before, shift in (hills(0), [30, 0, 0]), (hills(0), [0, 0, 900]), (room, [7, 0, 0]):
        with warnings.catch_warnings(), pytest.raises(ValueError, match="do not overlap"):
            warnings.simplefilter("ignore")
            nf.change(before, before + shift)


@pytest.mark.filterwarnings("ignore:.*too few points")
@pytest.mark.parametrize("heaps", ["lost returns", "on the ground", "every point"])
def test_heaps_of_duplicates_change_neither_the_sizes_nor_the_answer(heaps):
    clean = [hills(0, 5000) + MAP, hills(1, 5000) + MAP + [0, 0, 0.25]]
    piled = {
        "lost returns": lambda points: np.zeros((200_000, 3)),
        "on the ground": lambda points: np.tile(points[:4], (50_000, 1)),
        "every point": lambda points: np.tile(points, (30, 1)),
    }[heaps]
    expected = nf.change(*clean)
    found = nf.change(*(np.vstack([points, piled(points)]) for points in clean))
    assert found.cylinder_radius == pytest.approx(expected.cylinder_radius, rel=0.1)
    assert found.max_distance == pytest.approx(expected.max_distance, rel=0.1)
    assert np.median(found.distance[:5000]) == pytest.approx(0.25, abs=0.005)
    copies = piled(found.distance[:5000, None])[:, 0] if heaps != "lost returns" else np.nan
    np.testing.assert_array_equal(found.distance[5000:], copies)


@pytest.mark.parametrize("cell", [None, 0.1, 2])
def test_the_raster_has_the_change_in_place(cell, tmp_path):
    before, after = hills(0), hills(1)
    after[(after[:, 0] < 8) & (after[:, 1] > 15), 2] += 0.5
    after = after[from_middle(after) > 4]
    files = tmp_path / "before.ply", tmp_path / "after.ply"
    for file, points in zip(files, (before, after), strict=True):
        nf.write(file, nf.Cloud(points + MAP, crs="EPSG:25832+7837"))
    options = ["-o", tmp_path / "change.tif", "--report", tmp_path / "change.html"]
    status, found = command("change", *files, *options, *(["--cell", cell] if cell else []))
    assert status == 0, found
    with rasterio.open(tmp_path / "change.tif") as raster:
        assert raster.crs == rasterio.CRS.from_user_input("EPSG:25832+7837")
        assert raster.res == (found["cell"], found["cell"]) and cell in (None, found["cell"])
        assert raster.descriptions[0] == "M3C2 distance" and raster.units[0] == "metre"
        change, _, significant = raster.read(masked=True)
        x, y = (np.reshape(at, change.shape) for at in raster.xy(*np.indices(change.shape)))
    x, y = x - MAP[0], y - MAP[1]
    lifted, still = (x > 1) & (x < 6) & (y > 17) & (y < 24), (x > 1) & (x < 24) & (abs(y - 4) < 3)
    assert change[lifted].compressed() == pytest.approx(0.5, abs=0.03) and significant[lifted].all()
    assert change[still].compressed() == pytest.approx(0, abs=0.03)
    assert change.mask[still].mean() < 0.005 and significant[still].mean() < 0.1
    assert change.mask[np.hypot(x - 12.5, y - 12.5) < 2].all()
    assert 'id="plan"' in (tmp_path / "change.html").read_text()


def test_python_writes_a_raster_unless_its_cells_cannot_fit(tmp_path):
    epochs = hills(0, 3000), hills(1, 3000) - np.array([0, 0, 0.3])
    for cell in 1e-5, 1e-30:
        with pytest.raises((MemoryError, ValueError), match="choose a larger cell"):
            nf.change(*epochs, output=tmp_path / "change.tif", cell=cell)
    assert not list(tmp_path.iterdir())
    assert nf.change(*epochs, output=tmp_path / "change.tif", cell=1).cell == 1
    assert nf.read(tmp_path / "change.tif").vertices[:, 2] == pytest.approx(-0.3, abs=0.03)
    with pytest.raises(FileExistsError):
        nf.change(*epochs, output=tmp_path / "change.tif")
