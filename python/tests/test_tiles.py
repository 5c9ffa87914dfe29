"""Several files as one input give what the one file of all their points gives."""

import json
import os
import subprocess
import sys
import warnings

import nearfield as nf
import numpy as np
import pytest

ORIGIN = np.array([500_000.0, 5_400_000.0, 300.0])
CRS = "EPSG:25832"
DISTANCES = "C2M signed distances"


def ground(count, seed, lift=0.0):
    random = np.random.default_rng(seed)
    xy = random.uniform(0, 30, (count, 2))
    z = 0.3 * np.sin(xy[:, 0] / 4) + random.normal(lift, 0.01, count)
    z[::97] += random.uniform(1, 3, len(z[::97]))
    points = np.column_stack([xy, z]).round(3)
    return points[np.argsort(points[:, 0] // 10, kind="stable")] + ORIGIN


def write_tiles(folder, points, suffix=".laz"):
    folder.mkdir()
    for number, name in enumerate("abc"):
        own = points[np.minimum((points[:, 0] - ORIGIN[0]) // 10, 2) == number]
        intensity = np.full(len(own), number, np.uint16)
        nf.write(folder / f"{name}{suffix}", nf.Cloud(own, {"intensity": intensity}, CRS))


def plane(left=-1.0, right=31.0):
    corners = np.array([[left, -1, 0], [right, -1, 0], [right, 31, 0], [left, 31, 0]]) + ORIGIN
    return nf.Mesh(corners, np.array([[0, 1, 2], [0, 2, 3]]))


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tiles(tmp_path / "tiles", ground(3000, 0))
    points = np.concatenate([nf.read(f"tiles/{name}.laz").points for name in "abc"])
    nf.write("all.ply", nf.Cloud(points, crs=CRS))
    nf.write("plane.ply", plane())
    return tmp_path


def command(line, status=0, **options):
    """The JSON of a command, or else what it says on standard error."""
    words = [sys.executable, "-m", "nearfield", *line.split(), "--json"]
    done = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout) | {"stderr": done.stderr} if done.stdout else done.stderr


def figures(found):
    return {key: value for key, value in found.items() if key not in ("warnings", "stderr")}


def quietly(path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", nf.FileWarning)
        return nf.read(path)


def attribute(cloud, name):
    """By its name in any format's spelling."""
    plain = {key.removeprefix("scalar_").replace("_", " "): key for key in cloud.attributes}
    return cloud.attributes[plain[name]]


def cut_short(path):
    path.write_bytes(path.read_bytes()[: -path.stat().st_size // 4])


def test_statistics_are_those_of_the_merged_file(site):
    for name in ("README.txt", "a.prj", "a.lax", "a.laz.aux.xml", ".a.laz", "index.shp"):
        (site / "tiles" / name).write_text("no points\n")
    (site / "tiles" / "old").mkdir()
    whole = figures(command("distance all.ply plane.ply --tolerance 0.2"))
    shell = " ".join(f"tiles/{name}" for name in ("a.lax", "a.laz", "b.laz", "c.laz"))
    for cloud in ("tiles", "tiles/*.LAZ", "**/*.laz", shell):
        found = command(f"distance {cloud} plane.ply --tolerance 0.2")
        assert figures(found) == whole and found["warnings"] == []
    assert command("info tiles")["points"] == 3000


def test_each_tile_has_its_output(site):
    command("distance tiles plane.ply -o out/ --report out/page.html")
    command("distance tiles plane.ply -o deep/other/*_far.ply")
    command("distance tiles/b.laz plane.ply -o alone/")
    assert sorted(os.listdir("out")) == ["a.laz", "b.laz", "c.laz", "page.html"]
    assert (site / "out/b.laz").read_bytes() == (site / "alone/b.laz").read_bytes()
    for name in "abc":
        tile = nf.read(f"tiles/{name}.laz")
        assert f"{name}.laz" in (site / "out/page.html").read_text()
        for written in (nf.read(f"out/{name}.laz"), nf.read(f"deep/other/{name}_far.ply")):
            assert np.array_equal(written.points, tile.points) and written.crs == tile.crs
            assert attribute(written, DISTANCES) == pytest.approx(tile.points[:, 2] - 300)


@pytest.mark.parametrize("task", ["filter {} --outliers", "filter {} --thin 0.8", "normals {}"])
def test_tiles_have_no_seams(site, task):
    assert figures(command(task.format("tiles") + " -o out/*.ply")) == figures(
        command(task.format("all.ply") + " -o whole.ply")
    )
    parts, whole = nf.read("out"), nf.read("whole.ply")
    assert np.array_equal(parts.points, whole.points)
    for name, values in whole.attributes.items():
        assert np.array_equal(parts.attributes[name], values, equal_nan=True)


def test_a_tile_with_nothing_left_has_an_empty_output(site):
    command("filter tiles --reference tiles/a.laz --within 0 -o near --rejected far")
    sizes = [[len(nf.read(f"{to}/{name}.laz").points) for name in "abc"] for to in ("near", "far")]
    a, b, c = (len(nf.read(f"tiles/{name}.laz").points) for name in "abc")
    assert sizes == [[a, 0, 0], [0, b, c]]
    command("filter tiles --reference tiles/a.laz --within 0 -o again/*.csv --rejected far.laz")
    assert [len(nf.read(path).points) for path in ("again", "far.laz")] == [a, b + c]


def test_references_and_epochs(site):
    write_tiles(site / "new", ground(3000, 1, lift=0.2))
    command("convert new new.ply")
    several = "--reference tiles/a.laz --reference tiles/b.laz --reference tiles/c.laz"
    for tiled, whole in [
        ("distance new.ply tiles", "distance new.ply all.ply"),
        ("change tiles new/*.laz", "change all.ply new.ply"),
        ("volume tiles new", "volume all.ply new.ply"),
        ("compare tiles new", "compare all.ply new.ply"),
        ("neighbors tiles -k 2 -o a.csv", "neighbors all.ply -k 2 -o b.csv"),
        (
            f"filter new {several} --within 0.4 -o a.ply",
            "filter new.ply --reference all.ply --within 0.4 -o b.ply",
        ),
    ]:
        assert figures(command(tiled)) == figures(command(whole)), tiled
    assert (site / "a.csv").read_text() == (site / "b.csv").read_text()
    command("change tiles new -o change/")
    assert sorted(os.listdir("change")) == ["a.laz", "b.laz", "c.laz"]
    cut_short(site / "new/b.laz")
    found = command("volume tiles new", 1)
    (site / "new/b.laz").unlink()
    assert found.pop("failed_tiles") and figures(found) == figures(command("volume tiles new"))


def test_meshes_as_tiles(site):
    (site / "model").mkdir()
    nf.write("model/west.ply", plane(right=15))
    nf.write("model/east.obj", plane(left=15))
    mesh = quietly("model")
    assert list(mesh.parts) == ["east", "west"] and list(mesh.face_part) == [0, 0, 1, 1]
    with pytest.warns(nf.FileWarning, match="1 .obj, 1 .ply"):
        found = nf.distance("tiles", "model")
    assert found.distance == pytest.approx(nf.read("all.ply").points[:, 2] - 300)
    assert command("convert model one.ply")["triangles"] == 4
    command("convert model each/*.off")
    assert np.array_equal(nf.read("each/west.off").vertices, plane(right=15).vertices)
    nf.write("tiles/plane.ply", plane())
    assert "plane.ply has faces" in command("info tiles", 1)


@pytest.mark.parametrize("damage", ["header", "last row"])
def test_a_corrupt_tile_counts_for_nothing(site, damage):
    sound = figures(command("distance tiles plane.ply --tolerance 9"))
    bad = site / "tiles" / ("bad.laz" if damage == "header" else "bad.xyz")
    bad.write_text("LASF" if damage == "header" else "1 2 3\n" * 100_000 + "4 5 six\n")
    found = command("distance tiles plane.ply --tolerance 9 -o out/", 1)
    assert [tile["path"] for tile in found.pop("failed_tiles")] == [f"tiles/{bad.name}"]
    assert figures(found) == sound and bad.name in found["stderr"]
    assert sorted(os.listdir("out")) == ["a.laz", "b.laz", "c.laz"]
    assert command("filter tiles --outliers -o kept.ply", 1)["failed_tiles"]
    command("filter all.ply --outliers -o expected.ply")
    assert np.array_equal(nf.read("kept.ply").points, nf.read("expected.ply").points)
    assert command("info tiles", 1)["points"] == 3000

    assert bad.name in command("distance all.ply tiles -o wrong.ply", 1)
    assert not (site / "wrong.ply").exists()


def test_a_zeroed_tile_is_told_from_lost_returns(site):
    points = ground(2000, 1)
    nf.write("lost.las", np.vstack([(points - ORIGIN).round(3), np.zeros((500, 3))]))
    assert len(nf.read("lost.las").points) == 2500
    nf.write("whole.las", nf.Cloud(points, crs=CRS))
    whole = (site / "whole.las").read_bytes()
    (site / "tiles/zeroed.las").write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    (failed,) = command("distance tiles plane.ply", 1)["failed_tiles"]
    assert failed["path"] == "tiles/zeroed.las" and "all zeros" in failed["error"]


def test_no_verdict_passes_without_a_tile(site):
    line = "distance tiles plane.ply --tolerance 9 --require 0.9"
    assert command(line)["passed"] is True
    cut_short(site / "tiles/b.laz")
    assert command(line, 1)["passed"] is False
    line = "inspect tiles plane.ply --tolerance 1 --no-align --coverage 0.1"
    assert command(line, 1)["verdict"] == "incomplete"


def test_python_raises_with_the_result_of_the_others(site):
    paths = [site / "tiles" / f"{name}.laz" for name in "cab"]
    points = [nf.read(path).points for path in paths]
    assert np.array_equal(nf.read(paths).points, np.concatenate(points))
    assert [len(chunk.points) for chunk in nf.read_chunks(paths, 1300)] == [1300, 1300, 400]
    cut_short(paths[2])
    with pytest.raises(nf.TileError, match=r"b\.laz") as raised:
        nf.distance(paths, "plane.ply")
    assert list(raised.value.failed) == [str(paths[2])]
    assert raised.value.result.distance == pytest.approx(np.concatenate(points[:2])[:, 2] - 300)
    with pytest.raises(nf.TileError) as raised:
        nf.filter(paths, duplicates=True)
    assert np.array_equal(raised.value.result.kept.points, np.concatenate(points[:2]))
    with pytest.raises(nf.TileError) as raised:
        nf.read(paths)
    assert np.array_equal(raised.value.result.points, np.concatenate(points[:2]))
    for call in (lambda: list(nf.read_chunks(paths)), lambda: nf.distance("all.ply", paths)):
        with pytest.raises(ValueError, match=r"b\.laz") as raised:
            call()
        assert not isinstance(raised.value, nf.TileError)


def test_nothing_is_written_over(site):
    (site / "more").mkdir()
    (site / "empty").mkdir()
    (site / "more/a.laz").write_bytes((site / "tiles/a.laz").read_bytes())
    before = {path: path.is_file() and path.read_bytes() for path in site.rglob("*")}
    for line, status, cause in [
        ("convert tiles/a.laz tiles/b.laz tiles/c.laz --force", 2, "name the output with -o"),
        ("convert tiles tiles/c.laz --force", 1, "would replace an input"),
        ("convert tiles tiles --force", 1, "would replace an input"),
        ("distance tiles more/a.laz -o more --force", 1, "would replace an input"),
        ("convert tiles more", 1, "already exists"),
        ("convert tiles more -o out/", 1, "both tiles/a.laz and more/a.laz"),
        ("convert tiles tiles/a.laz -o out/", 1, "would count twice"),
        ("convert tiles out/*.doc", 1, "must end in"),
        ("filter tiles --thin 1 -o out/ --rejected out/*.laz --force", 1, "the same file"),
        ("distance all.ply tiles/a.laz tiles/b.laz", 2, "only the last file"),
        ("filter all.ply --within 1 -o x.ply --reference tiles/a.laz tiles/b.laz", 2, "apart"),
        ("distance tiles/a.laz tiles/x.laz plane.ply", 1, "tiles/x.laz"),
        ("info empty", 1, "no cloud and no mesh"),
        ("info tiles/*.e57", 1, "no file matches"),
    ]:
        assert cause in command(line, status), line
    assert {path: path.is_file() and path.read_bytes() for path in site.rglob("*")} == before
    for _ in range(2):
        assert command("distance tiles plane.ply -o tiles/out --force")["count"] == 3000


def test_merging_keeps_precision_and_attributes(site):
    laspy = pytest.importorskip("laspy")
    (site / "odd").mkdir()
    random = np.random.default_rng(2)
    tiles = []
    for name, layout, scale, shift in (("a", 1, 0.01, 0), ("b", 7, 1e-4, 1000), ("c", 0, 1e-3, 7)):
        header = laspy.LasHeader(point_format=layout, version="1.4")
        header.scales, header.offsets = [scale] * 3, ORIGIN + shift
        header.add_extra_dim(laspy.ExtraBytesParams("width", "i2" if name == "a" else "u2"))
        tile = laspy.LasData(header)
        tile.x, tile.y, tile.z = (ORIGIN + shift + random.uniform(0, 99, (50, 3))).T
        tile.width = np.full(50, -5 if name == "a" else 60_000)
        tile.classification = np.full(50, 200 if name == "b" else 2)
        if name == "b":
            tile.red, tile.gps_time = random.integers(0, 65_535, 50), random.uniform(0, 9, 50)
        tile.write(f"odd/{name}.las")
        tiles.append(tile)
    assert (
        "not every tile has" in command("convert odd/a.las odd/b.las odd/c.las one.las")["stderr"]
    )
    merged = laspy.read("one.las")
    assert np.abs(merged.xyz - np.concatenate([tile.xyz for tile in tiles])).max() < 1e-8
    for number, tile in enumerate(tiles):
        for name in list(tile.point_format.dimension_names)[3:]:
            assert np.array_equal(np.asarray(merged[name])[50 * number :][:50], tile[name]), name
    command("convert odd each/")
    for name, tile in zip("abc", tiles, strict=True):
        assert laspy.read(f"each/{name}.las").points == tile.points


def test_formats_merge_by_the_meaning_of_their_attributes(site):
    def colours(value, kind):
        return {name: np.array([value], kind) for name in ("red", "green", "blue")}

    nf.write("a.ply", nf.Cloud(np.zeros((1, 3)), colours(100, np.uint8)))
    nf.write("b.e57", nf.Cloud(np.ones((1, 3)), colours(51_200, np.uint16)))
    assert quietly(["a.ply", "b.e57"]).attributes["green"].tolist() == [25_600, 51_200]
    (site / "a.csv").write_text("x,y,z,Label,depth\n0,0,0,7,1\n")
    (site / "b.csv").write_text("\ufeffx;y;z;label\r\n0,5;0;0;post\r\n", "utf-8")
    cloud = quietly(["a.csv", "b.csv"])
    assert cloud.points[:, 0].tolist() == [0, 0.5]
    assert cloud.attributes["Label"].tolist() == ["7", "post"]
    assert np.array_equal(cloud.attributes["depth"], [1, np.nan], equal_nan=True)


def test_raster_tiles_leave_no_gap(site):
    (site / "dem").mkdir()
    for name, west in (("west", 0), ("east", 2)):
        header = f"ncols 2\nnrows 2\nxllcorner {west}\nyllcorner 0\ncellsize 1\n"
        (site / f"dem/{name}.asc").write_text(header + "5 5\n5 5\n")
    assert nf.distance([[2.0, 1.0, 5.25]], "dem").distance.tolist() == [0.25]
    assert command("convert dem dem.ply")["triangles"] == 6


def test_aligned_tiles_move_as_one(site):
    (site / "shift.txt").write_text("1 0 0 0\n0 1 0 0\n0 0 1 0.05\n0 0 0 1\n")
    command("convert tiles raised/ --transform shift.txt")
    command("align raised all.ply --no-search -o back/")
    assert np.abs(nf.read("back").points - nf.read("all.ply").points).max() < 1e-3


def test_stations_keep_their_scanners(site):
    (site / "stations").mkdir()
    places = [[1.0, 2.0, 9.0], [4.0, 5.0, -9.0]]
    rows = "".join(f"{x} {y} 0\n" for x in range(6) for y in range(6))
    for name, (x, y, z) in zip("ab", places, strict=True):
        (site / f"stations/{name}.pcd").write_text(
            "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 36\nHEIGHT 1\n"
            f"VIEWPOINT {x} {y} {z} 1 0 0 0\nPOINTS 36\nDATA ascii\n{rows}"
        )
    (site / "stations/pose.txt").write_text("0 1 0 5\n-1 0 0 5\n0 0 1 0\n0 0 0 1\n")
    command("convert stations both.e57")
    for cloud in (quietly("stations"), quietly("both.e57")):
        assert cloud.scanners.tolist() == places
        assert cloud.attributes["scan"].tolist() == [0] * 36 + [1] * 36


def test_tiles_share_a_system_and_a_unit(site):
    points = nf.read("all.ply").points
    nf.write("tiles/d.laz", nf.Cloud(points, crs="EPSG:25833"))
    assert all(word in command("info tiles", 1) for word in ("d.laz", "25833", "a.laz", "25832"))
    (site / "feet.csv").write_text("x (ft),y (ft),z (ft)\n1,2,3\n")
    assert "feet.csv: its unit is ft" in command("info tiles/a.laz feet.csv", 1)


def test_more_tiles_than_file_handles(site):
    resource = pytest.importorskip("resource")
    (site / "many").mkdir()
    for number in range(200):
        (site / f"many/{number:03}.xyz").write_text(f"{number} 0 0\n{number} 1 0\n")

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    assert command("convert many out/*.las", preexec_fn=limit)["points"] == 400
    assert nf.read("out").points[::2, 0].tolist() == list(range(200))
