"""The parts and the tessellation of a mesh, from its file to an index, a task and a pickle."""

import pickle
import zipfile
from dataclasses import replace
from pathlib import Path

import nearfield as nf
import numpy as np
import pytest

DATA = Path(__file__).parents[2] / "examples/data"
# A plate of 40 x 20 x 5 mm, and on it a pin of radius 4 about (20, 10).
PIN = DATA / "pin.step"
TURNS = np.linspace(0, 2 * np.pi, 100)
RING = np.stack([20 + 4 * np.cos(TURNS), 10 + 4 * np.sin(TURNS), np.full(100, 15)], 1)
SQUARE = np.array([[0.0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]), np.array([[0, 1, 2], [0, 2, 3]])


def test_a_model_has_its_parts_unit_and_tessellation():
    mesh = nf.read(PIN, tessellation=0.05)
    assert (mesh.parts, mesh.unit, mesh.tessellation) == (["plate", "pin"], "mm", 0.05)
    heights = mesh.vertices[mesh.faces, 2].mean(1)
    assert (heights[mesh.face_part == 0] <= 5).all() and (heights[mesh.face_part == 1] >= 5).all()
    assert mesh.in_unit("m").tessellation == pytest.approx(5e-5)
    assert nf.read(PIN, parts="P*", skip_parts=["plate"]).parts == ["pin"]

    (wall,) = nf.read(DATA / "walls.ifc", skip_parts="south wall").parts
    assert (wall, wall.type, wall.storey) == ("North wall", "IfcWall", "Ground floor")
    assert wall.guid == "0000000000000000000007"


def test_an_index_takes_a_path_and_names_the_closest_part():
    index = nf.MeshIndex(PIN, tessellation=0.01)
    faces = index.closest([[20, 10, 30], [1, 1, 6]]).face
    assert [index.parts[part] for part in index.face_part[faces]] == ["pin", "plate"]
    assert 0.001 < index.distance(RING).max() <= index.tessellation == 0.01
    assert nf.MeshIndex(PIN, parts="plate").distance(RING) == pytest.approx(10)
    bare = nf.MeshIndex(*SQUARE)
    assert (bare.parts, bare.face_part, bare.tessellation) == ([], None, None)


def test_tasks_say_what_tessellation_they_used():
    found = nf.distance(RING, PIN, tolerance=0.5)
    assert 0.005 < found.statistics.max <= found.tessellation == 0.05
    assert nf.distance(RING, PIN, skip_parts="pin").distance == pytest.approx(10)

    mesh = nf.read(PIN, tessellation=0.02)
    for model in (mesh, nf.MeshIndex(mesh)):
        assert nf.distance(RING, model, tolerance=0.5).tessellation == 0.02
        assert nf.distance(RING / 1000, model, unit="m").tessellation == pytest.approx(2e-5)
    for model, options in ((mesh, {}), (PIN, {"tessellation": 0.02})):
        results = [
            nf.align(mesh.vertices, model, np.eye(4), **options),
            nf.compare(RING, model, samples=100, **options),
            nf.filter(RING, model, within=1, **options),
            nf.thickness(model, samples=100, **options),
        ]
        assert [own.tessellation for own in results] == [0.02] * 4
    assert len(nf.filter(PIN, duplicates=True, parts="plate").kept.points) == 8


def test_a_tessellation_may_have_a_unit():
    assert nf.read(PIN, tessellation="20um").tessellation == 0.02
    assert nf.distance(RING, PIN, tessellation="20um").tessellation == 0.02


def test_inspect_cuts_a_model_for_its_tolerance():
    rays = np.random.default_rng(0).normal(size=(20_000, 3))
    fine = nf.MeshIndex(PIN, tessellation=0.001)
    scan = fine.closest([20, 10, 8] + 30 * rays / np.linalg.norm(rays, axis=1)[:, None]).point
    for options, error in (({}, 0.05), ({"tessellation": 0.02}, 0.02)):
        found = nf.inspect(scan, PIN, 0.5, align=False, **options)
        assert (found.tessellation, found.unit, found.defects) == (error, "mm", [])
        assert [part.name for part in found.parts] == ["plate", "pin"]


def test_parts_that_a_user_gives_are_written(tmp_path):
    nf.write(tmp_path / "two.obj", nf.Mesh(*SQUARE, parts=["low", "high"], face_part=[0, 1]))
    mesh = nf.read(tmp_path / "two.obj")
    assert (mesh.parts, mesh.face_part.tolist()) == (["low", "high"], [0, 1])
    assert not mesh.parts_are_bodies
    with pytest.warns(nf.FileWarning, match="2 rows for 1 faces"):
        assert nf.MeshIndex(replace(mesh, faces=mesh.faces[:1])).parts == []


def test_a_group_within_another_is_a_cavity_but_a_body_is_not(tmp_path):
    corners = np.r_[np.zeros((1, 3)), np.eye(3)]
    outwards = np.array([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]])
    shells = {"outer": (8 * corners, outwards), "inner": (1 + 2 * corners, outwards[:, ::-1])}
    points = [[1.25, 1.5, 1.5], [0.25, 1.5, 1.5]]

    def rows(form, values):
        return "".join(form % tuple(np.ravel(row)) for row in values)

    facet = "facet\n" + 3 * "vertex %g %g %g\n" + "endfacet\n"
    solids = (f"solid {name}\n{rows(facet, v[f])}endsolid\n" for name, (v, f) in shells.items())
    (tmp_path / "two.stl").write_text("".join(solids))
    for name in ("two.obj", "two.glb", "two.ply"):
        nf.write(tmp_path / name, nf.read(tmp_path / "two.stl"))
    for path in tmp_path.iterdir():
        index = nf.MeshIndex(path)
        assert (index.parts, index.distance(points).tolist()) == (list(shells), [0.25, -0.25])

    vertex, triangle = "<vertex x='%g' y='%g' z='%g'/>", "<triangle v1='%d' v2='%d' v3='%d'/>"
    objects = "".join(
        f"<object id='{number}'><mesh><vertices>{rows(vertex, v)}</vertices>"
        f"<triangles>{rows(triangle, f)}</triangles></mesh></object>"
        for number, (v, f) in enumerate(shells.values(), 1)
    )
    build = "<build><item objectid='1'/><item objectid='2'/></build>"
    start = "Target='/a.model' Type='http://schemas.microsoft.com/3dmanufacturing/2013/01/3dmodel'"
    with zipfile.ZipFile(tmp_path / "two.3mf", "w") as archive:
        archive.writestr("_rels/.rels", f"<Relationships><Relationship {start}/></Relationships>")
        archive.writestr("a.model", f"<model><resources>{objects}</resources>{build}</model>")
    assert nf.MeshIndex(tmp_path / "two.3mf").distance(points).tolist() == [-0.25, -0.25]


def test_pickles_keep_parts():
    mesh = nf.read(DATA / "walls.ifc", tessellation=0.001)
    for original in (mesh, nf.MeshIndex(mesh)):
        copy = pickle.loads(pickle.dumps(original))
        assert [(part, part.guid) for part in copy.parts] == [(p, p.guid) for p in mesh.parts]
        assert np.array_equal(copy.face_part, mesh.face_part)
        assert copy.tessellation == mesh.tessellation

    earlier = nf.Mesh(*SQUARE)
    for name in ("parts", "face_part", "parts_are_bodies", "tessellation"):
        delattr(earlier, name)
    assert pickle.loads(pickle.dumps(earlier)).parts == []


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: nf.read(PIN, parts="bolt"), ValueError, "bolt"),
        (lambda: nf.read(PIN, parts=[]), ValueError, "parts is empty"),
        (lambda: nf.read(PIN, skip_parts=3), TypeError, "skip_parts must be a pattern"),
        (lambda: nf.read(PIN, tessellation=0), ValueError, "tessellation must be"),
        (lambda: nf.read(PIN, tessellation="fine"), ValueError, "tessellation must be"),
        (lambda: nf.read(PIN, tessellation="-1mm"), ValueError, "tessellation must be"),
        (lambda: nf.distance(RING, PIN, tolerance=0.2, tessellation=0.5), ValueError, "at most"),
        (lambda: nf.read(DATA / "b9_cloud.ply", parts="pin"), ValueError, "no parts"),
        (lambda: nf.distance(RING, nf.read(PIN), parts="pin"), ValueError, "file of a mesh"),
        (lambda: nf.MeshIndex(nf.read(PIN), parts="pin"), ValueError, "file of a mesh"),
        (lambda: nf.MeshIndex(nf.Mesh(*SQUARE, parts=["a"])), ValueError, "needs face_part"),
        (
            lambda: nf.MeshIndex(nf.Mesh(*SQUARE, parts=["a"], face_part=[0, 1])),
            ValueError,
            "from zero",
        ),
    ],
)
def test_what_cannot_hold_is_refused(call, kind, words):
    with pytest.raises(kind, match=words):
        call()
