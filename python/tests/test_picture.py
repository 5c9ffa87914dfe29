import nearfield as nf
import numpy as np
import pytest
from nearfield.field import Expression
from numpy.testing import assert_array_equal

BALL = "length(x, y, z) - 1"
SMALL = {"size": (160, 120), "antialias": 1, "background": (0, 0, 0, 0)}
FIXED = SMALL | {"eye": (0, -8, 0), "target": (0, 0, 0)}


def covered(picture):
    return picture.pixels[..., 3] > 0


@pytest.mark.parametrize("level", [0, 0.5])
def test_a_ball_has_the_outline_that_perspective_gives_it(level, device):
    picture = nf.render(Expression(BALL), level=level, device=device, **FIXED)
    assert (picture.pixels.shape, picture.pixels.dtype) == ((120, 160, 4), np.uint8)
    assert (picture.device, picture.range) == (device, None)
    radius = 60 * np.tan(np.arcsin((1 + level) / 8)) / np.tan(np.radians(15))
    rows, columns = np.indices((120, 160))
    offset = np.hypot(rows - 59.5, columns - 79.5)
    assert covered(picture)[offset < radius - 1].all()
    assert not covered(picture)[offset > radius + 1].any()


def test_every_kind_of_thing_is_drawn_in_its_place():
    field = Expression("length(x - 1, y, z - 1) - 0.7")
    mesh = field.surface(resolution=60)
    expected, index = covered(nf.render(field, **FIXED)), nf.MeshIndex(mesh.vertices, mesh.faces)
    assert expected[:60, 80:].sum() == expected.sum() > 0
    for thing in [mesh, index, nf.Cloud(mesh.vertices), mesh.vertices]:
        assert (covered(nf.render(thing, **FIXED)) != expected).sum() < 0.15 * expected.sum()
    other = -mesh.vertices
    together = covered(nf.render(other, field, index, **FIXED))
    assert together[expected].all() and together[covered(nf.render(other, **FIXED))].all()


def test_an_axis_an_attribute_an_array_and_a_field_colour_alike():
    mesh = Expression(BALL).surface(resolution=20)
    mesh.attributes["height"] = heights = mesh.vertices[:, 2]
    options = FIXED | {"color_map": "gray", "range": (-1, 1)}
    expected = nf.render(mesh, color_by="height", **options)
    assert expected.range == (-1, 1)
    for values in [heights, Expression("z")]:
        picture = nf.render(mesh, values=values, label="height", **options)
        assert_array_equal(picture.pixels, expected.pixels)
    for picture in [
        expected,
        nf.render(mesh, values=heights[mesh.faces].mean(axis=1), **options),
        nf.render(mesh.vertices, values=heights, **options),
        nf.render(Expression(BALL), color_by="z", **options),
        nf.render(Expression(BALL), values=Expression("z"), **options),
    ]:
        assert picture.pixels[45, 65, 0] > picture.pixels[75, 65, 0] > 0


def test_a_picture_is_saved_as_png(tmp_path):
    picture = nf.render(Expression(BALL), size=(40, 30), background=[10, 20, 30], view="top")
    assert picture.pixels[0, 0].tolist() == [10, 20, 30, 255]
    picture.save(tmp_path / "ball.png")
    assert (tmp_path / "ball.png").read_bytes() == picture.to_png()
    assert picture.to_png().startswith(b"\x89PNG")
    with pytest.raises(FileExistsError):
        picture.save(tmp_path / "ball.png")
    with pytest.raises(ValueError, match="PNG"):
        picture.save(tmp_path / "ball.jpg")


def test_a_camera_that_looks_away_warns():
    with pytest.warns(UserWarning, match="sees nothing"):
        nf.render(Expression(BALL), eye=(0, -8, 0), target=(0, -9, 0), **SMALL)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"size": (0, 10)}, ValueError, "size"),
        ({"size": (10, 2**40)}, ValueError, "size"),
        ({"size": 10}, TypeError, "size"),
        ({"level": -5}, ValueError, "no surface"),
        ({"zoom": 0}, ValueError, "zoom"),
        ({"view": "side"}, ValueError, "view"),
        ({"up": (0, 0, 0)}, ValueError, "up"),
        ({"antialias": 5}, ValueError, "antialias"),
        ({"background": (0, 0, 256)}, ValueError, "background"),
        ({"color_by": "intensity"}, ValueError, "intensity"),
        ({"color_by": [1.0]}, TypeError, "values"),
        ({"color_map": "jet"}, ValueError, "viridis"),
        ({"color_map": 3}, TypeError, "color_map"),
        ({"range": (1, 0)}, ValueError, "range"),
        ({"values": [1.0]}, ValueError, "no points or faces"),
    ],
)
def test_bad_input_is_named(options, error, message):
    with pytest.raises(error, match=message):
        nf.render(Expression(BALL), **SMALL | options)


def test_bad_things_are_named(cube):
    with pytest.raises(TypeError, match="to draw"):
        nf.render()
    with pytest.raises(TypeError, match="no paths"):
        nf.render("part.stl")
    with pytest.raises(ValueError, match="8 entries"):
        nf.render(cube[0], values=[1, 2])
    with pytest.raises(ValueError, match="8 entries, one for each vertex, or 12"):
        nf.render(nf.Mesh(*cube), values=[1, 2])
    with pytest.raises(ValueError, match="only a field"):
        nf.render(nf.Mesh(*cube), level=1)
