import json
import os
import shutil

import nearfield as nf
import numpy as np
import pytest

nfd = pytest.importorskip("nearfield.dask")

SETTINGS = {"tolerance": 0.1, "require": 0.5, "max_distance": 5}


@pytest.fixture
def tiles(scan, tmp_path):
    """Six strips of the example's scan, with an attribute."""
    folder, points = tmp_path / "tiles", scan[2][scan[2][:, 0].argsort()]
    folder.mkdir()
    points[7] = np.nan
    for number, part in enumerate(np.array_split(points, 6)):
        nf.write(
            folder / f"{number}.ply", nf.Cloud(part, {"row": np.arange(len(part), dtype="i4")})
        )
    (folder / "notes.md").write_text("no tile")
    return folder


@pytest.fixture
def mesh(scan):
    return nf.MeshIndex(*scan[:2])


def files(folder):
    return {
        str(path.relative_to(folder)): path.stat().st_mtime_ns
        for path in folder.rglob("*")
        if path.is_file()
    }


def check(result, index, tiles, out, same, field="C2M_signed"):
    """The outputs and the summary are those of one process, and nothing else is there."""
    clouds = {
        tile: nf.read(tile) for tile in sorted(tiles.glob("*.ply")) if tile not in result.failed
    }
    for tile, cloud in clouds.items():
        written = nf.read(result.outputs[tile])
        same(written.attributes[f"scalar_{field}_distances"], index.distance(cloud, max_distance=5))
        same(written.attributes["row"], cloud.attributes["row"])
    assert files(out).keys() == {
        name for tile in clouds for name in (tile.name, f".nearfield/{tile.name}.json")
    }
    whole = nf.distance(np.vstack([cloud.points for cloud in clouds.values()]), index, **SETTINGS)
    own, expected = result.statistics, whole.statistics
    assert (own.count, own.min, own.max) == (expected.count, expected.min, expected.max)
    assert own.percentile(95) == expected.percentile(95)
    assert (own.mean, own.std) == pytest.approx((expected.mean, expected.std), rel=1e-12)
    assert (result.skipped, result.beyond) == (whole.skipped, whole.beyond)
    assert vars(result.check) == vars(whole.check) | ({"passed": False} if result.failed else {})


def test_a_folder_is_measured_and_a_second_run_resumes(scheduler, mesh, tiles, same, tmp_path):
    out = tmp_path / "out"
    first = nfd.measure_folder(mesh, tiles, out, **SETTINGS)
    check(first, mesh, tiles, out, same)
    assert (first.resumed, first.warnings, first.skipped, first.check.passed) == ([], [], 1, True)

    (out / "2.ply").unlink()
    before, second = files(out), nfd.measure_folder(mesh, tiles, out, **SETTINGS)
    assert [tile.stem for tile in second.resumed] == list("01345")
    assert second.statistics == first.statistics
    assert all(files(out)[name] == time for name, time in before.items() if "2" not in name)

    moved = nf.read(tiles / "4.ply")
    moved.points += 0.25
    nf.write(tiles / "4.ply", moved, overwrite=True)
    third = nfd.measure_folder(mesh, tiles, out, **SETTINGS)
    assert [tile.stem for tile in third.resumed] == list("01235")
    check(third, mesh, tiles, out, same)


@pytest.mark.parametrize("is_tiled", [False, True])
def test_a_corrupt_tile_is_named_and_the_others_finish(
    scheduler, scan, tiles, same, tmp_path, is_tiled
):
    nf.write(tmp_path / "before.ply", scan[0])
    reference = (
        nfd.TiledCloud(tmp_path / "before.ply", 2000) if is_tiled else tmp_path / "before.ply"
    )
    out, bad, cloud = tmp_path / "out", tiles / "3.ply", nf.CloudIndex(scan[0])
    whole = bad.read_bytes()
    bad.write_bytes(whole[: len(whole) // 2])
    with pytest.warns(nfd.TileWarning, match=r"1 of 6 tiles .*\n.*3\.ply"):
        result = nfd.measure_folder(reference, tiles, out, **SETTINGS)
    assert list(result.failed) == [bad] and str(bad) in result.failed[bad]
    check(result, cloud, tiles, out, same, "C2C_absolute")
    bad.write_bytes(whole)
    result = nfd.measure_folder(reference, tiles, out, **SETTINGS)
    assert len(result.resumed) == 5
    check(result, cloud, tiles, out, same, "C2C_absolute")


@pytest.fixture
def before_rename(client):
    """A function that has each worker, also a new one, call back before it renames a file."""
    distributed = pytest.importorskip("distributed")

    def install(callback):
        class Plugin(distributed.WorkerPlugin):
            def setup(self, worker):
                self.replace = replace = os.replace
                os.replace = lambda old, new: (callback(os.path.basename(new)), replace(old, new))[
                    1
                ]

            def teardown(self, worker):
                os.replace = self.replace

        client.register_plugin(Plugin(), name="renames")

    yield install
    client.unregister_worker_plugin("renames")


@pytest.mark.parametrize("moment", ["3.ply.json", "3.ply"])
def test_a_killed_worker_leaves_no_partial_file(
    before_rename, kill_once, mesh, tiles, same, tmp_path, moment
):
    before_rename(lambda name: name == moment and kill_once())
    result = nfd.measure_folder(mesh, tiles, tmp_path / "out", **SETTINGS)
    assert not result.failed
    check(result, mesh, tiles, tmp_path / "out", same)


def test_a_tile_that_kills_every_worker_is_named(before_rename, mesh, tiles, same, tmp_path):
    before_rename(lambda name: name == "3.ply" and os.kill(os.getpid(), 9))
    with pytest.warns(nfd.TileWarning, match=r"3\.ply: each worker that took it was lost"):
        result = nfd.measure_folder(mesh, tiles, tmp_path / "out", **SETTINGS)
    assert list(result.failed) == [tiles / "3.ply"] and len(result.outputs) == 5


def test_no_file_of_another_job_or_of_the_user_is_lost(mesh, cube, tiles, tmp_path):
    out = tmp_path / "out"
    nfd.measure_folder(mesh, tiles, out)
    before = files(out)
    for index, settings in [(mesh, {"sign": "none"}), (nf.MeshIndex(*cube), {})]:
        with pytest.raises(FileExistsError, match="another tile, reference or settings"):
            nfd.measure_folder(index, tiles, out, **settings)
    with pytest.raises(FileExistsError, match="another tile"):
        nfd.measure_folder(mesh, shutil.copytree(tiles, tmp_path / "next year"), out)
    assert files(out) == before
    (out / "5.ply").write_text("mine")
    with pytest.raises(FileExistsError, match=r"5\.ply already exists"):
        nfd.measure_folder(mesh, tiles, out)
    (out / ".nearfield/0.ply.json").write_text("{")
    assert len(nfd.measure_folder(mesh, tiles, out, overwrite=True).resumed) == 4
    with pytest.raises(ValueError, match="would replace an input"):
        nfd.measure_folder(mesh, tiles, tiles, overwrite=True)


def test_a_record_of_format_1_resumes(stored_statistics, tmp_path):
    triangle, tile, out = (
        nf.Mesh(np.eye(3), np.array([[0, 1, 2]])),
        tmp_path / "a.xyz",
        tmp_path / "out",
    )
    tile.write_text("0 0 0\n")
    os.utime(tile, ns=(5, 5))
    (out / ".nearfield").mkdir(parents=True)
    (out / "a.xyz").write_text("done")
    job = dict.fromkeys(["tolerance", "require", "max_distance", "plane"])
    job |= {"exclude_boundary": False, "sign": "auto", "flip": False, "extras": []}
    job["reference"] = "708c75e1c031778d620766993b66de281b18a339d74950a587abbed95d94f68a"
    summary = {
        "statistics": stored_statistics,
        "skipped": 4,
        "beyond": 5,
        "boundary": 6,
        "warnings": [],
    }
    record = {
        "format": 1,
        "job": job,
        "source": "../a.xyz",
        "tile": [6, 5],
        "output_bytes": 4,
        "summary": summary,
    }
    (out / ".nearfield/a.xyz.json").write_text(json.dumps(record))
    result = nfd.measure_folder(triangle, [tile], out)
    assert (result.resumed, result.statistics.mean, result.boundary) == ([tile], 1, 6)


@pytest.mark.filterwarnings("ignore::nearfield.InspectionWarning")
def test_formats_and_extra_fields(mesh, tiles, tmp_path):
    some = [tiles / "1.ply", tiles / "2.ply"]
    result = nfd.measure_folder(
        mesh, some, tmp_path / "out", suffix=".laz", extras=["face"], flip=True
    )
    written, expected = nf.read(tmp_path / "out/2.laz"), mesh.closest(nf.read(some[1]))
    assert (written.attributes["face"] == expected.face).all()
    assert (written.attributes["C2M signed distances"] == -expected.distance).all()
    assert not any("partial" in warning for warning in result.warnings)


def test_bad_settings_fail_the_run_and_not_each_tile(mesh, tiles, tmp_path):
    out = tmp_path / "out"
    for index, given, settings, error, message in [
        (mesh, tiles, {"plane": 6}, ValueError, "plane"),
        (mesh, tiles, {"require": 0.9}, ValueError, "needs a tolerance"),
        (mesh, tiles, {"extras": ["index"]}, ValueError, "extras"),
        (mesh, tiles, {"suffix": "laz"}, ValueError, "suffix"),
        (mesh, [tiles / "1.ply"] * 2, {}, ValueError, "would both go to"),
        (mesh, tmp_path, {}, ValueError, "names no file"),
        (mesh, tmp_path / "absent", {}, FileNotFoundError, "absent"),
        (tiles / "notes.md", tiles, {}, ValueError, "notes.md"),
    ]:
        with pytest.raises(error, match=message):
            nfd.measure_folder(index, given, out, **settings)
    assert not out.exists()


def test_a_failed_tiles_older_output_is_named(mesh, tiles, tmp_path):
    nfd.measure_folder(mesh, tiles, tmp_path / "out")
    (tiles / "1.ply").write_text("ply")
    with pytest.warns(nfd.TileWarning, match=r"out/1\.ply is from an earlier run"):
        nfd.measure_folder(mesh, tiles, tmp_path / "out")


@pytest.mark.parametrize("is_tiled", [False, True])
def test_the_workers_warnings_reach_the_caller(client, tmp_path, is_tiled):
    for name, crs in [("before.las", "EPSG:25832"), ("after.las", "EPSG:25833")]:
        nf.write(tmp_path / name, nf.Cloud(np.eye(3), crs=crs))
    reference = (nfd.TiledCloud if is_tiled else str)(tmp_path / "before.las")
    with pytest.warns(nf.InspectionWarning, match="25833.*25832"):
        result = nfd.measure_folder(
            reference, tmp_path / "after.las", tmp_path / "out", suffix=".npy"
        )
    assert any(str(tmp_path / "out/after.npy") in warning for warning in result.warnings)
