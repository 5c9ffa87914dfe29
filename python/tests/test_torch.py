import runpy
from functools import partial
from pathlib import Path

import nearfield as nf
import numpy as np
import pytest

torch = pytest.importorskip("torch")
nft = pytest.importorskip("nearfield.torch")
gradcheck = torch.autograd.gradcheck


def learnt(values, place):
    return torch.as_tensor(values, dtype=torch.float64).to(place).requires_grad_()


def uniform(place, *shape):
    return learnt(torch.rand(*shape, 3, dtype=torch.float64) * 3 - 1, place)


def passes(function, *inputs):
    # On a GPU the sums of a vertex's terms come in any order.
    return gradcheck(function, inputs, nondet_tol=1e-12)


@pytest.fixture
def box(cube, place):
    """A cube with no two faces in one plane."""
    bent = cube[0] + np.random.default_rng(0).normal(0, 0.08, (8, 3))
    return learnt(bent, place), torch.tensor(cube[1], device=place)


@pytest.mark.parametrize("sign", ["auto", "normal", "winding", "none"])
@pytest.mark.parametrize("is_open", [False, True])
def test_mesh_gradients(box, place, sign, is_open):
    vertices, faces = box[0], box[1][2 * is_open :]
    points = torch.cat([uniform(place, 40), uniform(place, 10) / 4 + 0.4]).detach().requires_grad_()
    mesh = nf.MeshIndex(vertices, faces)
    expected = mesh.closest(points.detach().cpu().numpy(), sign)
    assert set(expected.feature) == {0, 1, 2}
    found = nft.mesh_distance(points, vertices, faces, sign=sign)
    assert found.tolist() == expected.distance.tolist()
    assert passes(lambda p, v: nft.mesh_distance(p, v, faces, sign=sign), points, vertices)
    assert passes(lambda p: nft.mesh_distance(p, mesh, sign=sign), points)


@pytest.mark.filterwarnings("ignore::nearfield.MeshWarning")
@pytest.mark.parametrize("turned", [False, True])
def test_on_a_face_a_signed_distance_keeps_its_gradient(box, place, turned):
    vertices, faces = box[0], box[1].flip(1) if turned else box[1]
    centres = vertices[faces].mean(1).detach().requires_grad_()
    for sign in ("auto", "normal"):
        assert passes(
            lambda p, v, sign=sign: nft.mesh_distance(p, v, faces, sign=sign), centres, vertices
        )


def test_gradients_at_distance_zero_are_finite(cube, place):
    vertices, faces = learnt(cube[0], place), torch.tensor(cube[1], device=place)
    on_mesh = learnt([[0, 0, 0], [0.5, 0, 0], [0.25, 0.5, 1]], place)
    slopes = torch.autograd.grad(nft.mesh_distance(on_mesh, vertices, faces).sum(), on_mesh)[0]
    outwards = np.array([[-1, -1, -1], [0, -1, -1], [0, 0, 1]]) / np.sqrt([[3], [2], [1]])
    np.testing.assert_allclose(slopes.cpu(), outwards, atol=1e-15)
    for loss in [
        nft.mesh_distance(on_mesh, vertices, faces, sign="none").sum(),
        nft.neighbor_distances(vertices).distance.sum(),
        nft.chamfer_loss(vertices, vertices),
    ]:
        assert loss == 0
        assert (torch.autograd.grad(loss, vertices)[0] == 0).all()


def test_rows_that_find_nothing_spoil_no_gradient(box, place):
    vertices, faces = box
    points = learnt([[0.5, 0.5, 1.5], [9, 9, 9], [np.nan, 0, 0]], place)
    found = nft.mesh_distance(points, vertices, faces, max_distance=1)
    assert found.isnan().tolist() == [False, True, True]
    found.square().nansum().backward()
    assert (points.grad[1:] == 0).all() and points.grad[0, 2] > 0
    assert vertices.grad.isfinite().all()
    near = nft.neighbor_distances(points, vertices, 9, 1.2).distance
    slopes = torch.autograd.grad(near.square()[near.isfinite()].sum(), [points, vertices])
    assert all(slope.isfinite().all() and slope.any() for slope in slopes)


def test_a_padded_batch_of_meshes_is_its_items(box, place):
    vertices = torch.stack([box[0], box[0] * 0.5]).detach()
    faces, points = torch.stack([box[1], box[1]]), uniform(place, 2, 9).detach()
    faces[1, 2:], vertices[1, 4:], points[0, 5:] = -1, np.nan, np.nan
    found = nft.mesh_distance(points, vertices, faces, lengths=[5, 9])
    assert found[0].tolist() == [*nft.mesh_distance(points[0, :5], *box).tolist(), 0, 0, 0, 0]
    assert (found[1] == nft.mesh_distance(points[1], vertices[1, :4], faces[1, :2])).all()
    inputs = points.nan_to_num().requires_grad_(), vertices.nan_to_num().requires_grad_()
    assert passes(lambda p, v: nft.mesh_distance(p, v, faces, lengths=[5, 9]), *inputs)
    assert passes(lambda p, v: nft.mesh_distance(p, v, box[1]), inputs[0], box[0])
    assert passes(lambda p, v: nft.mesh_distance(p, v, faces), uniform(place, 6), inputs[1])


@pytest.mark.parametrize("squared", [False, True])
def test_neighbour_gradients(place, squared):
    a, b = uniform(place, 2, 7), uniform(place, 2, 9)

    def near(*clouds, **settings):
        return nft.neighbor_distances(
            *clouds, k=3, squared=squared, **settings
        ).distance.nan_to_num(posinf=0)

    assert passes(near, a, b)
    assert passes(near, a, uniform(place, 5))
    assert passes(near, uniform(place, 5), b)
    assert passes(
        lambda a, b: near(a, b, radius=1.5, lengths=[7, 4], reference_lengths=[2, 0]), a, b
    )
    assert passes(lambda a: near(a, exclude_self=True, lengths=[7, 3]), a)
    lengths = {"a_lengths": torch.tensor([7, 2]), "b_lengths": [4, 9]}
    assert passes(lambda a, b: nft.chamfer_loss(a, b, squared=squared, **lengths), a, b)


def test_second_derivatives_are_right_or_refused(box, place):
    clouds = uniform(place, 2, 5), uniform(place, 2, 6)
    for squared in (False, True):
        loss = partial(nft.chamfer_loss, a_lengths=[5, 2], squared=squared)
        assert torch.autograd.gradgradcheck(loss, clouds, nondet_tol=1e-12)
    (slope,) = torch.autograd.grad(nft.chamfer_loss(box[0], box[0]), box[0], create_graph=True)
    assert (torch.autograd.grad(slope.sum(), box[0])[0] == 0).all()
    (slope,) = torch.autograd.grad(
        nft.mesh_distance(clouds[0], *box).sum(), clouds[0], create_graph=True
    )
    with pytest.raises(RuntimeError, match="no second derivatives"):
        slope.square().sum().backward()


def test_neighbours_and_chamfer_are_the_engines(scan, place):
    a, b = (torch.tensor(points, device=place) for points in (scan[2], scan[0]))
    found, expected = (
        nft.neighbor_distances(a, b, 4, 2),
        nf.CloudIndex(scan[0]).nearest(scan[2], 4, 2),
    )
    assert found.distance.tolist() == expected.distance.tolist()
    assert found.index.tolist() == expected.index.tolist()
    chamfer = nf.compare(scan[2], scan[0]).chamfer
    assert nft.chamfer_loss(a, b).item() == pytest.approx(chamfer, rel=1e-12)
    pair = torch.stack([a, a.flip(0)])
    each = nft.chamfer_loss(pair, b, a_lengths=[len(a), 50], reduction="none")
    assert each.tolist() == pytest.approx([chamfer, nft.chamfer_loss(a[-50:], b).item()])
    assert nft.chamfer_loss(pair, b, reduction="sum").item() == pytest.approx(2 * chamfer)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("scale", [1, 1e-30, 1e30])
def test_results_and_gradients_have_the_inputs_type(box, place, dtype, scale):
    kind, scale = getattr(torch, dtype), 1 if dtype == "float16" else scale
    narrow = [
        (own.detach() * scale).to(kind).requires_grad_() for own in (uniform(place, 30), box[0])
    ]
    wide = [own.detach().double().requires_grad_() for own in narrow]
    for function in (lambda *own: nft.mesh_distance(*own, box[1]), nft.chamfer_loss):
        found, expected = function(*narrow), function(*wide)
        torch.testing.assert_close(found, expected.to(kind))
        slopes = torch.autograd.grad(found.sum(), narrow), torch.autograd.grad(expected.sum(), wide)
        for own, exact in zip(*slopes, strict=True):
            torch.testing.assert_close(own, exact.to(kind))


def test_frnn_is_a_brute_force(place):
    first = torch.randint(0, 6, (3, 40, 3)).float().to(place)
    second, radii = first.flip(1)[:, :30].contiguous(), torch.tensor([1.0, 2.0, 0.0])
    lengths = torch.tensor([40, 25, 40], device=place), torch.tensor([30, 30, 4], device=place)
    dists, idxs, nn, grid = nft.frnn_grid_points(first, second, *lengths, 6, radii, return_nn=True)
    assert (dists.dtype, idxs.dtype, nn.shape) == (torch.float32, torch.int64, (3, 40, 6, 3))
    for item, row in np.ndindex(3, 40):
        squares = (second[item, : lengths[1][item]] - first[item, row]).square().sum(1).tolist()
        near = sorted((s, at) for at, s in enumerate(squares) if s <= radii[item] ** 2)
        expected = (near * int(row < lengths[0][item]) + [(-1, -1)] * 6)[:6]
        assert (
            list(zip(dists[item, row].tolist(), idxs[item, row].tolist(), strict=True)) == expected
        )
        assert nn[item, row].tolist() == [
            second[item, at].tolist() if at >= 0 else [0] * 3 for _, at in expected
        ]
    assert (nft.frnn_gather(second, idxs, lengths[1]) == nn).all()
    again = nft.frnn_grid_points(first, second, *lengths, K=6, r=radii.numpy(), grid=grid)
    assert (again[0] == dists).all() and again[2] is None and again[3] is grid
    flat = nft.frnn_grid_points(first[..., :2], first[..., :2], K=1, r=0.5, return_nn=True)
    assert (flat[2][:, :, 0] == first[..., :2]).all()


def test_frnn_gradients(place):
    def outputs(first, second):
        dists, idxs, nn, _ = nft.frnn_grid_points(first, second, [6, 3], K=3, r=1.5, return_nn=True)
        return dists, nn, nft.frnn_gather(second.sin(), idxs)

    assert passes(outputs, uniform(place, 2, 6), uniform(place, 2, 8))


def test_empty_tensors_give_empty_results(box, place):
    none, some = uniform(place, 0), uniform(place, 4)
    assert nft.mesh_distance(none, *box).shape == (0,)
    assert nft.mesh_distance(uniform(place, 0, 4), *box).shape == (0, 4)
    found = nft.neighbor_distances(some, none, 2)
    assert found.distance.isinf().all() and (found.index == -1).all()
    assert (torch.autograd.grad(found.distance.sum(), some)[0] == 0).all()
    assert (nft.frnn_grid_points(some[None], none[None], K=2, r=1, return_nn=True)[2] == 0).all()


def test_bad_input_says_what_to_do(box, place):
    (vertices, faces), points, pair = box, uniform(place, 5), uniform(place, 2, 5)
    elsewhere = "meta" if place == "cpu" else "cpu"
    grid = nft.frnn_grid_points(pair, pair, K=1, r=1)[3]
    for call, error, message in [
        (
            lambda: nft.mesh_distance(points, vertices, faces.to(elsewhere)),
            ValueError,
            r"faces\.to\(",
        ),
        (lambda: nft.chamfer_loss(points, points.to(elsewhere)), ValueError, "move one"),
        (lambda: nft.mesh_distance(np.eye(3), *box), TypeError, "torch.as_tensor"),
        (lambda: nft.mesh_distance(points.long(), *box), TypeError, r"\.float\(\)"),
        (lambda: nft.mesh_distance(points, vertices, faces.float()), TypeError, r"\.long\(\)"),
        (lambda: nft.mesh_distance(points, vertices), TypeError, "vertices and faces"),
        (lambda: nft.mesh_distance(points.T, *box), ValueError, r"\(n, 3\) or \(batch, n, 3\)"),
        (lambda: nft.mesh_distance(points, pair, faces), ValueError, "item 0 .* names vertex"),
        (lambda: nft.mesh_distance(pair, *box, lengths=[6, 1]), ValueError, "from 0 to the 5 rows"),
        (lambda: nft.mesh_distance(pair, *box, lengths=[1]), ValueError, r"shape \(2,\)"),
        (lambda: nft.chamfer_loss(pair, uniform(place, 3, 5)), ValueError, "same number of items"),
        (lambda: nft.chamfer_loss(pair, pair, a_lengths=[0, 1]), ValueError, "at least one point"),
        (lambda: nft.chamfer_loss(pair, pair, reduction="max"), ValueError, "reduction"),
        (
            lambda: nft.neighbor_distances(pair, pair, exclude_self=True),
            ValueError,
            "reference=None",
        ),
        (lambda: nft.frnn_grid_points(points, points, K=1, r=1), ValueError, r"\[None\]"),
        (lambda: nft.frnn_grid_points(pair, pair, r=1), ValueError, "K must"),
        (lambda: nft.frnn_grid_points(pair, pair, K=1), ValueError, "r must be given"),
        (lambda: nft.frnn_grid_points(pair, pair + 1, K=1, r=1, grid=grid), ValueError, "grid"),
        (
            lambda: nft.frnn_gather(pair.cpu(), faces.cpu()[None, :2].repeat(2, 1, 1) + 9),
            ValueError,
            "names row",
        ),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_the_example_fits_a_mesh_to_a_cloud(place):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/torch/fit_mesh.py"))
    cloud = example["example_cloud"]()
    mesh = example["fit"](cloud, steps=150, device=place)
    assert nf.MeshIndex(mesh).description.closed
    assert (
        nf.compare(mesh, cloud).b_to_a.rms
        < 0.01
        < 0.1
        < nf.compare(example["ball"](), cloud).b_to_a.rms
    )


@pytest.mark.filterwarnings("ignore::nearfield.MeshWarning")
@pytest.mark.parametrize("stored", ["outwards", "inwards", "both ways", "cracked"])
def test_on_a_solid_the_gradient_points_outwards_however_it_is_stored(stored):
    vertices = torch.tensor([[0, 0, 0], [4, 0, 0], [0, 4, 0], [0, 0, 4], [0, 0, 4.0001]]).double()
    faces = torch.tensor([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3 + (stored == "cracked")]])
    ways = {"outwards": [faces], "both ways": [faces.flip(1), faces]}.get(stored, [faces.flip(1)])
    point = torch.tensor([[1.0, 1.0, 0.0]], dtype=torch.float64, requires_grad=True)
    nft.mesh_distance(point, vertices, torch.cat(ways)).sum().backward()
    assert point.grad.tolist() == [[0, 0, -1]]
