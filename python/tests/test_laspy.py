"""LAS and LAZ against laspy, with both of its LAZ libraries."""

import laspy
import nearfield as nf
import numpy as np
import pytest
from laspy.vlrs.known import WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList

WKT = 'PROJCS["ETRS89 / UTM zone 32N",GEOGCS["ETRS89"],AUTHORITY["EPSG","25832"]]'
BACKENDS = [laspy.LazBackend.Laszip, laspy.LazBackend.Lazrs]


def made_by_laspy(point_format, count=60_000):
    """Random bytes in every dimension, and a record of each kind."""
    version = "1.2" if point_format < 4 else "1.3" if point_format < 6 else "1.4"
    header = laspy.LasHeader(point_format=point_format, version=version)
    header.scales, header.offsets = [0.001, 0.0025, 0.01], [500_000.5, 5_400_000, -7]
    scaled = {"scales": np.array([0.01]), "offsets": np.array([3.0])}
    header.add_extra_dim(laspy.ExtraBytesParams("width", "i2", "Echo width", **scaled))
    header.add_extra_dim(laspy.ExtraBytesParams("serial", "u8"))
    header.vlrs.extend([WktCoordinateSystemVlr(WKT), laspy.VLR("private", 7, "Ours", b"\0\1\2")])
    dtype = header.point_format.dtype()
    records = np.frombuffer(
        np.random.default_rng(point_format).bytes(count * dtype.itemsize), dtype
    )
    las = laspy.LasData(header, laspy.PackedPointRecord(records.copy(), header.point_format))
    if point_format >= 6:
        las.evlrs = VLRList([laspy.VLR("private", 8, "Long", b"x" * 70_000)])
    return las


@pytest.mark.parametrize("point_format", range(11))
def test_every_byte_comes_back_with_a_new_field(tmp_path, point_format):
    las = made_by_laspy(point_format)
    las.write(tmp_path / "a.las")
    cloud = nf.read(tmp_path / "a.las")
    np.testing.assert_array_equal(cloud.points, las.xyz)
    for name in list(las.point_format.dimension_names)[3:]:
        np.testing.assert_array_equal(cloud.attributes[name], np.asarray(las[name]), name)
    assert cloud.crs == WKT

    cloud.attributes["C2M signed distances"] = np.arange(len(cloud.points)) / 3
    nf.write(tmp_path / "b.laz", cloud)
    for backend in BACKENDS:
        back = laspy.read(tmp_path / "b.laz", laz_backend=backend)
        for name in las.points.array.dtype.names:
            assert back.points.array[name].tobytes() == las.points.array[name].tobytes(), name
        np.testing.assert_array_equal(back["C2M signed distances"], np.arange(len(back)) / 3)
        assert (back.header.version, back.point_format.id) == (las.header.version, point_format)
        np.testing.assert_array_equal(back.header.scales, las.header.scales)
        np.testing.assert_array_equal(back.header.offsets, las.header.offsets)
        np.testing.assert_array_equal(back.header.maxs, back.xyz.max(axis=0))
        assert back.vlrs.get_by_id("private")[0].record_data == b"\0\1\2"
        assert [len(evlr.record_data) for evlr in back.evlrs or []] == [70_000] * (point_format > 5)


@pytest.mark.parametrize("point_format", [3, 7])
@pytest.mark.parametrize("backend", BACKENDS)
def test_laz_of_other_writers_is_read(tmp_path, point_format, backend):
    las = made_by_laspy(point_format)
    las.write(tmp_path / "a.laz", laz_backend=backend)
    cloud = nf.read(tmp_path / "a.laz")
    np.testing.assert_array_equal(cloud.points, las.xyz)
    np.testing.assert_array_equal(cloud.attributes["serial"], las["serial"])


def test_changed_values_get_a_format_that_holds_them(tmp_path):
    made_by_laspy(1, 10).write(tmp_path / "a.las")
    cloud = nf.read(tmp_path / "a.las")
    cloud.points[:] = np.arange(30).reshape(10, 3) + 0.00001
    cloud.attributes["width"][0] = 1e9
    cloud.attributes |= {name: np.full(10, 255, "u1") for name in ["red", "green", "blue"]}
    nf.write(tmp_path / "b.las", cloud)
    back = laspy.read(tmp_path / "b.las")
    np.testing.assert_allclose(back.xyz, cloud.points, rtol=1e-15)
    assert (back.point_format.id, back.red[0], back["width"][0]) == (3, 255 * 256, 1e9)
