"""GeoTIFF and Esri's ASCII grid beside GDAL, and LandXML."""

import gzip
import warnings

import nearfield as nf
import numpy as np
import pytest
import rasterio
from rasterio import CRS, Affine

NORTH_UP = Affine(2, 0, 500_000, 0, -2, 5_400_000)
ROWS, COLUMNS = np.mgrid[:40, :50]
HEIGHTS = 30 + ROWS + (COLUMNS * 7) % 11
HOLE = (abs(ROWS - 20) < 4) & (abs(COLUMNS - 30) < 5)
TILES = {"tiled": True, "blockxsize": 16, "blockysize": 16}


def create(path, dtype="float32", **options):
    settings = {"crs": "EPSG:25832", "transform": NORTH_UP, "driver": "GTiff", "count": 1}
    return rasterio.open(path, "w", width=50, height=40, dtype=dtype, **settings | options)


def written(path, values=HEIGHTS, dtype="float32", **options):
    with create(path, dtype, **options) as raster:
        raster.write(np.broadcast_to(values, (raster.count, 40, 50)).astype(dtype))
    return path


def assert_as_gdal_reads(path, points=None):
    with rasterio.open(path) as raster:
        values = raster.read(1, masked=True)
        rows, columns = np.nonzero(~np.ma.getmaskarray(values))
        heights = values.compressed().astype(float) * raster.scales[0] + raster.offsets[0]
        expected = np.c_[np.transpose(raster.xy(rows, columns)), heights]
    mesh = nf.read(path)
    np.testing.assert_allclose(mesh.vertices, expected, rtol=0, atol=1e-8)
    assert points in (None, len(mesh.vertices))
    assert_faces_up(mesh)
    return mesh


def assert_faces_up(mesh):
    a, b, c = mesh.vertices[mesh.faces].transpose(1, 0, 2)
    assert (np.cross(b - a, c - a)[:, 2] > 0).all()


@pytest.mark.parametrize(
    ("dtype", "nodata", "options"),
    [
        ("float32", -9999.9, {}),
        ("float32", np.nan, TILES | {"compress": "deflate", "predictor": 3}),
        ("float32", -3.4028234663852886e38, {"compress": "lzw", "predictor": 2, "blockysize": 7}),
        ("float32", -1, TILES | {"compress": "lerc"}),
        ("float32", 0, {"driver": "COG", "blocksize": 16}),
        ("float32", -1, {"count": 3, "interleave": "pixel", "compress": "lzw", "predictor": 3}),
        ("float64", -1, TILES | {"compress": "zstd", "predictor": 3, "bigtiff": "yes"}),
        ("float64", -1, {"endianness": "big", "bigtiff": "yes", "count": 2, "interleave": "band"}),
        ("int16", -32768, {"compress": "deflate", "predictor": 2, "endianness": "big"}),
        ("uint16", 4095, {"nbits": 12}),
        ("int32", -99, {"compress": "packbits"}),
        ("uint8", 255, {}),
        ("int8", -128, {}),
        ("int64", -1, {}),
        ("float32", -1, {"transform": NORTH_UP @ Affine.rotation(30)}),
        ("float32", -1, {"transform": Affine(2, 0, 500_000, 0, 3, 5_400_000)}),
        ("float32", -1, {"profile": "baseline"}),
        ("float32", -9999, {"driver": "AAIGrid"}),
        ("float32", -9999.9, {"driver": "AAIGrid"}),
    ],
)
def test_gdals_files_are_read_in_place(dtype, nodata, options, tmp_path):
    path = tmp_path / ("a.asc" if options.get("driver") == "AAIGrid" else "a.tif")
    written(path, np.where(HOLE, nodata, HEIGHTS), dtype, nodata=nodata, **options)
    mesh = assert_as_gdal_reads(path, (~HOLE).sum())
    assert CRS.from_user_input(mesh.crs).to_epsg() == 25832
    # Each corner of the hole keeps a triangle.
    assert len(mesh.faces) == 2 * (39 * 49 - 8 * 10) + 4


@pytest.mark.parametrize("crs", ["EPSG:25832", "EPSG:25832+7837"])
def test_scale_offset_and_tied_centres(crs, tmp_path):
    with create(tmp_path / "a.tif", "int16", crs=crs, nodata=-1) as raster:
        raster.scales, raster.offsets = [0.01], [250]
        raster.update_tags(AREA_OR_POINT="Point")
        raster.write(np.where(HOLE, -1, HEIGHTS), 1)
    assert assert_as_gdal_reads(tmp_path / "a.tif").vertices[0, 2] == 250.3


def test_tiles_that_are_not_stored_are_holes(tmp_path):
    for name, nodata in ("a.tif", -9999), ("b.tif", None):
        with create(tmp_path / name, nodata=nodata, sparse_ok=True, **TILES) as raster:
            raster.write(HEIGHTS[16:, 16:], 1, window=((16, 40), (16, 50)))
    expected = assert_as_gdal_reads(tmp_path / "a.tif", 24 * 34)
    with pytest.warns(nf.FileWarning, match="does not store"):
        np.testing.assert_array_equal(nf.read(tmp_path / "b.tif").vertices, expected.vertices)


@pytest.mark.parametrize("mask", ["within", "beside", "alpha"])
def test_masks_are_holes(mask, tmp_path):
    options = {"count": 2, "alpha": "yes"} if mask == "alpha" else {}
    within = rasterio.Env(GDAL_TIFF_INTERNAL_MASK=mask == "within")
    with within, create(tmp_path / "a.tif", "uint16", **options) as raster:
        raster.write(HEIGHTS, 1)
        raster.write(~HOLE * 65535, 2) if options else raster.write_mask(~HOLE)
    assert_as_gdal_reads(tmp_path / "a.tif", (~HOLE).sum())


def test_a_world_file_places_a_tiff_and_usual_marks_are_holes(tmp_path):
    path = written(tmp_path / "a.tif", np.where(HOLE, -9999, HEIGHTS), profile="baseline", tfw=True)
    (tmp_path / "a.tif.aux.xml").unlink()
    with pytest.warns(nf.FileWarning, match="cells of -9999"):
        vertices = nf.read(path).vertices
    assert vertices[0].tolist() == [500_001, 5_399_999, 30] and vertices[:, 2].min() == 30
    (tmp_path / "a.tfw").unlink()
    with pytest.raises(ValueError, match="not georeferenced"):
        nf.read(path)


@pytest.mark.parametrize("driver", ["GTiff", "AAIGrid"])
@pytest.mark.parametrize(
    ("marks", "nodata"),
    [([mark], None) for mark in (-32767, -999, -9999.9, -99, 9999, 65535, 0)]
    + [([-999, 0], None), ([-32768], -9999)],
)
def test_undeclared_marks_are_holes(marks, nodata, driver, tmp_path):
    values = np.where(COLUMNS < 10, np.array(marks)[ROWS % len(marks)], 300 + HEIGHTS / 10)
    path = tmp_path / ("a.asc" if driver == "AAIGrid" else "a.tif")
    with pytest.warns(nf.FileWarning, match="taken as no data") as caught:
        heights = nf.read(written(path, values, driver=driver, nodata=nodata)).vertices[:, 2]
    assert heights == pytest.approx(values[COLUMNS >= 10])
    assert all(any(f"of {mark} " in str(it.message) for it in caught) for mark in marks)


@pytest.mark.filterwarnings("error")
def test_heights_that_look_like_marks_stay(tmp_path):
    sea_floor, coast, block = -999 + ROWS * 3, np.maximum(0, 4 * ROWS - 30), 7 * HOLE
    for values in sea_floor, coast, block, np.where(HOLE, -1030, -990):
        assert_as_gdal_reads(written(tmp_path / "a.tif", values), 2000)
    for ground, nodata in (9, None), (300, -9999):
        values = np.where(COLUMNS < 10, 0, ground + ROWS / 10)
        with pytest.warns(nf.FileWarning, match="cells of 0 along the edge are taken as heights"):
            assert_as_gdal_reads(written(tmp_path / "a.tif", values, nodata=nodata), 2000)


@pytest.mark.parametrize(
    ("columns", "difference", "is_one_surface"),
    [(45, 0.3, True), (0, 0, True), (45, -300, False), (0, -300, False), (0, 2 * HOLE, False)],
)
def test_tiles_that_overlap_must_agree(columns, difference, is_one_surface, tmp_path):
    written(tmp_path / "a.tif", 300)
    moved = NORTH_UP @ Affine.translation(columns, 0)
    written(tmp_path / "b.tif", 300 + difference, transform=moved)
    for vertical in True, False:
        arguments = [[500_010, 5_399_990, 301]], tmp_path
        if is_one_surface:
            assert nf.distance(*arguments, vertical=vertical).distance == pytest.approx(1)
        else:
            with pytest.raises(ValueError, match=r"a\.tif and .*b\.tif overlap"):
                nf.distance(*arguments, vertical=vertical)


@pytest.mark.parametrize(
    ("crs", "unit", "metres"),
    [
        ("EPSG:26910+6360", None, 1200 / 3937),
        ("EPSG:26910+6360", "unknown", 1200 / 3937),
        ("EPSG:26910", "ft", 0.3048),
        ("EPSG:26910", "Feet (US survey)", 1200 / 3937),
        ("EPSG:26910", "height in cm", 0.01),
        ("EPSG:26910", "m a.s.l.", 1),
    ],
)
def test_heights_in_another_unit_are_converted(crs, unit, metres, tmp_path):
    with create(tmp_path / "a.tif", crs=crs) as raster:
        raster.units = [unit]
        raster.write(np.full((40, 50), 100), 1)
    cloud = nf.Cloud([[500_010, 5_399_990, 100 * metres + 1]], crs="EPSG:26910")
    for vertical in True, False:
        assert nf.distance(cloud, tmp_path / "a.tif", vertical=vertical).distance == pytest.approx(
            1
        )


def test_what_is_no_terrain_is_refused(tmp_path):
    degrees = Affine(1 / 3600, 0, 8, 0, -1 / 3600, 48)
    whole = written(tmp_path / "whole.tif", compress="deflate").read_bytes()
    (tmp_path / "cut.tif").write_bytes(whole[:-30])
    gentle = {"crs": None, "transform": degrees, "driver": "AAIGrid"}
    with create(tmp_path / "slope.tif") as raster:
        raster.units = ["percent"]
        raster.write(HEIGHTS, 1)
    for path, cause in [
        (written(tmp_path / "a.tif", crs="EPSG:4326", transform=degrees), "degrees.*gdalwarp"),
        (written(tmp_path / "b.asc", crs=None, transform=degrees, driver="AAIGrid"), "degrees"),
        (written(tmp_path / "c.tif", dtype="uint8", count=3), "a picture"),
        (written(tmp_path / "d.tif", -1, nodata=-1), "no cell of the raster has data"),
        (written(tmp_path / "e.tif", compress="lzma"), "compression"),
        (written(tmp_path / "f.asc", 300 + COLUMNS / 100, **gentle), "degrees"),
        (written(tmp_path / "g.tif", compress="lerc", endianness="big"), "big-endian"),
        (tmp_path / "slope.tif", "percent.*no known unit"),
        (tmp_path / "cut.tif", "cut short"),
    ]:
        for vertical in True, False:
            with pytest.raises(ValueError, match=f"{path.name}.*{cause}"):
                nf.distance([[8.001, 47.999, 0]], path, vertical=vertical)


@pytest.mark.parametrize(
    "crs",
    [
        "EPSG:2263",
        "EPSG:5555",
        "EPSG:26910+6360",
        CRS.from_epsg(7415).to_wkt(version="WKT2_2019"),
        CRS.from_epsg(25832).to_wkt(),
        CRS.from_epsg(25832).to_wkt(version="WKT1_ESRI"),
        CRS.from_proj4("+proj=tmerc +lon_0=10.5 +x_0=1000 +ellps=GRS80 +units=us-ft").to_wkt(),
        CRS.from_proj4("+proj=robin +datum=WGS84").to_wkt(version="WKT2_2019"),
    ],
    ids=range(8),
)
def test_gdal_reads_the_system_of_our_rasters(crs, tmp_path):
    cloud = nf.Cloud(np.c_[COLUMNS.ravel(), ROWS.ravel(), np.zeros(2000)] + 1000.5, crs=crs)
    nf.change(cloud, cloud, output=tmp_path / "a.tif", cell=1)
    with rasterio.open(tmp_path / "a.tif") as raster:
        assert raster.crs.to_proj4() == CRS.from_user_input(crs).to_proj4()
        assert raster.bounds == (1000, 1000, 1050, 1040)
    assert_as_gdal_reads(tmp_path / "a.tif", 2000)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*reprojected")
        nf.distance(cloud, tmp_path / "a.tif", vertical=True)


GRID = "ncols 3\nnrows 2\nxllcorner 10\nyllcorner 20\ncellsize 0.5\n1.5 2 -9999\n4 5 6\n"
CENTRED = GRID.replace("corner 10", "center 10.25").replace("corner 20", "center 20.25")


@pytest.mark.parametrize(
    "content",
    [
        GRID.encode(),
        gzip.compress(CENTRED.encode()),
        GRID.upper().replace("\n", "\r\n").replace(" ", "\t").encode("utf-16"),
        GRID.replace(".", ",").encode("utf-8-sig"),
        GRID.replace(" ", ",").replace("\n", ",\n").encode(),
        GRID.replace("-9999\n", "null ").replace("0.5\n", "0.5\nNODATA_value null\n").encode(),
        GRID.replace("cellsize 0.5", "dx 0.5\ndy 0.5").encode(),
    ],
    ids=range(7),
)
def test_an_ascii_grid_as_people_save_it(content, tmp_path):
    (tmp_path / "a.txt").write_bytes(content)
    (tmp_path / "a.PRJ").write_text(CRS.from_epsg(2263).to_wkt(version="WKT1_ESRI"))
    mesh = nf.read(tmp_path / "a.txt")
    north = [[10.25, 20.75, 1.5], [10.75, 20.75, 2]]
    south = [[10.25, 20.25, 4], [10.75, 20.25, 5], [11.25, 20.25, 6]]
    assert mesh.vertices.tolist() == north + south
    assert len(mesh.faces) == 3 and "Long_Island" in mesh.crs


def landxml(*surfaces, head='<Units><Metric linearUnit="meter"/></Units>'):
    body = "".join(
        f'<Surface name="{name}"><Definition surfType="TIN"><Pnts>'
        f'<P id="5">100 {east} {z}</P><P id="7">100 {east + 10} {z}</P>'
        f'<P id="9">120 {east + 10} {z}</P><P id="2">120 {east} {z}</P><P id="1">0 0 0</P>\n'
        '</Pnts><Faces><F n="0 2 0">5 7 9</F><F>5 2 9</F><F i="1">1 5 7</F></Faces>'
        "</Definition></Surface>"
        for name, east, z in surfaces
    )
    root = '<LandXML xmlns="http://www.landxml.org/schema/LandXML-1.2" version="1.2">'
    return f'<?xml version="1.0"?>\n{root}{head}<Surfaces>{body}</Surfaces></LandXML>'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "latin-1"])
def test_landxml_has_northing_first_and_its_surfaces_as_parts(encoding, tmp_path):
    head = '<Units><Imperial linearUnit="USSurveyFoot"/></Units><CoordinateSystem epsgCode="2263"/>'
    text = landxml(("Gelände &amp; Weg", 50, 3), ("East", 60, 4), head=head)
    (tmp_path / "a.xml").write_text(text, encoding)
    mesh = nf.read(tmp_path / "a.xml")
    assert (list(mesh.parts), mesh.crs) == (["Gelände & Weg", "East"], "EPSG:2263")
    assert mesh.vertices.min(0).tolist() == [50, 100, 3] and len(mesh.faces) == 4
    assert_faces_up(mesh)
    found = nf.distance(
        [[52, 110, 5], [68, 110, 2], [40, 70, 0]], tmp_path / "a.xml", vertical=True
    )
    np.testing.assert_array_equal(found.distance, [2, -2, np.nan])
    assert found.unit == "us-ft"


def test_surfaces_over_one_another_need_a_choice(tmp_path):
    (tmp_path / "a.xml").write_text(landxml(("Ground", 50, 3), ("Design", 52, 4)))
    with pytest.raises(ValueError, match='"Ground" and "Design" lie over one another'):
        nf.distance([[55, 110, 3.1]], tmp_path / "a.xml")
    found = nf.distance([[55, 110, 3.1]], tmp_path / "a.xml", parts="design", vertical=True)
    assert found.distance == pytest.approx(-0.9)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (GRID[:-3], "cut short: it has 5 of 3 by 2"),
        (GRID + "7", "line 8: there are more heights"),
        (GRID.replace("cellsize 0.5\n", ""), "no cellsize"),
        (GRID.replace("0.5", "-1"), "cellsize cannot be"),
        (GRID.replace("5 6", "x 6"), 'line 7: "x" is not a number'),
        (GRID.replace("ncols 3", "ncols 4000000000"), "cut short"),
        (landxml(), "no surface"),
        (landxml(("A", 0, 0))[:-30], "XML is"),
        (landxml(("A", 0, 0)).replace("5 2 9", "5 2 8"), "line 3: a face uses the point 8"),
        (landxml(("A", 0, "")), "line 2: a vertex has 2 of its 3"),
        (landxml(("A", 0, 0)).replace("meter", "cubit"), "cubit"),
    ],
    ids=range(11),
)
def test_damaged_text_is_refused(text, cause, tmp_path):
    (tmp_path / "a.dat").write_text(text)
    with pytest.raises(ValueError, match=cause):
        nf.read(tmp_path / "a.dat")


@pytest.mark.parametrize("relief", [0.01, -40, 40, -300, 300])
def test_above_is_positive_over_a_plain_a_pit_and_a_peak(relief, tmp_path):
    ground = relief * np.maximum(1 - np.hypot(ROWS - 20, COLUMNS - 24) / 30, 0)
    path = written(tmp_path / "a.tif", np.where(HOLE, np.nan, ground), nodata=np.nan)
    vertices = nf.read(path).vertices
    column, row = ~NORTH_UP @ (vertices[:, 0], vertices[:, 1])
    is_inner = (abs(row - 20) < 15) & (column > 5) & (column < 22)
    for lift in 0.5, -0.5:
        found = nf.distance(vertices[is_inner] + [0, 0, lift], path).distance
        assert (np.sign(found) == np.sign(lift)).all()
