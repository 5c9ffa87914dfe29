"""nearfield.spatial against a brute force in NumPy, and against SciPy's conventions."""

import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from nearfield import spatial
from nearfield.spatial import KDTree, cKDTree
from numpy.testing import assert_array_equal

RNG = np.random.default_rng(0)
LATTICE = 0.1 * np.indices((7, 7, 7)).reshape(3, -1).T
# The points, the box, and radii from a few neighbours to all of them.
CLOUDS = {
    "line": (RNG.random((300, 1)), None, [0.01, 2]),
    "ring": (RNG.random((300, 1)), 1, [0.01, 0.6]),
    "plane": (RNG.random((1700, 2)), None, [0.04, 1.2]),
    "torus": (RNG.random((500, 2)), [1, 1.5], [0.1, 0.7]),
    "slab": (RNG.random((400, 3)) * [1, 9, 1e-3], [1, 0, 1e-3], [0.3, np.inf]),
    "lattice": (LATTICE, None, [0.1, 0.3, 0.02**0.5]),
    "crystal": (LATTICE, 0.7, [0.1, 0.2, 0.35]),
    "duplicates": (RNG.integers(0, 3, (400, 2)).astype(float), 3, [0, 1]),
    "far sides": (RNG.random((300, 3)) * 0.1, 1, [0.02]),
    "map": (RNG.random((300, 3)) + np.array([6e5, 5e6, 0]), None, [0.2]),
    "tiny": (RNG.random((100, 3)) * 1e-60, 1e-60, [3e-61]),
    "one": (np.array([[0.5, 0.5]]), 1, [0.1]),
    "none": (np.empty((0, 3)), 1, [1]),
}


class Case:
    def __init__(self, name, device):
        self.points, self.box, self.radii = CLOUDS[name]
        # The brute force takes longer, and has no BVH that a larger cloud would try.
        self.points = self.points[:120] if device == "brute" else self.points
        self.tree = KDTree(self.points, boxsize=self.box, device=device)
        self.periods = np.broadcast_to(self.box or 0.0, self.tree.m)
        # Some of the points, and some in the periodic cells around them.
        cells = np.random.default_rng(1).uniform(-2, 2, (60, self.tree.m))
        moved = self.tree.mins + cells * np.maximum(self.periods, self.tree.maxes - self.tree.mins)
        self.queries = np.vstack([self.points[::5], moved])
        self.other = KDTree(self.queries)

    def squares(self, queries):
        """From each query to each point."""
        lengths = np.where(self.periods > 0, self.periods, 1)
        offset = abs(
            queries[:, None] - np.floor(queries / lengths)[:, None] * self.periods - self.points
        )
        offset = np.where(self.periods > 0, np.minimum(offset, lengths - offset), offset)
        return sum((offset**2).transpose(2, 0, 1))


@pytest.fixture(params=CLOUDS)
def case(request, device):
    return Case(request.param, device)


def rows_of(mask):
    return [np.flatnonzero(row).tolist() for row in mask]


def test_nearest_points_are_those_strictly_within_the_bound(case):
    for queries in case.queries, case.queries[-1:], case.points[:500]:
        squares = np.pad(case.squares(queries), [(0, 0), (0, 40)], constant_values=np.inf)
        for bound in np.inf, *case.radii:
            distances = np.where(squares < bound * bound, np.sqrt(squares), np.inf)
            index = distances.argsort(kind="stable")[:, :40]
            distance = np.take_along_axis(distances, index, 1)
            index[distance == np.inf] = case.tree.n
            for k, columns in (1, 0), (5, slice(5)), (40, slice(40)), ([7, 2], [6, 1]):
                found = case.tree.query(queries, k, distance_upper_bound=bound)
                assert_array_equal(found[0], distance[:, columns], strict=True)
                assert_array_equal(found[1], index[:, columns], strict=True)


def test_balls_are_judged_on_squares(case):
    squares = case.squares(case.queries)
    for r in *case.radii, np.resize([*case.radii, 0, np.nan], len(squares)):
        within = squares <= np.square(r)[..., None]
        assert case.tree.query_ball_point(case.queries, r).tolist() == rows_of(within)
        lengths = case.tree.query_ball_point(case.queries, r, return_length=True)
        assert_array_equal(lengths, within.sum(axis=1), strict=True)


def test_pairs_come_once(case):
    squares = case.squares(case.points)
    for r in case.radii:
        pairs = case.tree.query_pairs(r, output_type="ndarray")
        expected = np.argwhere(np.triu(squares <= r * r, 1))
        assert_array_equal(pairs[np.lexsort(pairs.T[::-1])], expected, strict=True)
    assert case.tree.query_pairs(case.radii[0]) == {
        (i, j) for i, j in np.argwhere(squares <= case.radii[0] ** 2).tolist() if i < j
    }


def test_another_tree_is_searched_in_this_ones_box(case):
    squares = case.squares(case.queries).T
    for r in case.radii:
        within = squares <= r * r
        assert case.tree.query_ball_tree(case.other, r) == rows_of(within)
        found = case.tree.sparse_distance_matrix(case.other, r, output_type="ndarray")
        found = found[np.lexsort([found["j"], found["i"]])]
        assert_array_equal([found["i"], found["j"]], np.nonzero(within))
        assert_array_equal(found["v"], np.sqrt(squares[within]))


@pytest.mark.parametrize("bins", [0, 60])
def test_pairs_are_counted_and_weighed_by_shell(case, bins):
    radii = np.sort([*case.radii, case.radii[0], *np.linspace(0, 3 * case.radii[0], bins)])
    for other in case.tree, case.other:
        shell = np.searchsorted(radii**2, case.squares(other.data).T.ravel())
        own, theirs = np.arange(case.tree.n) % 7 - 2.0, np.arange(other.n) % 7 - 2.0
        for weights in (None, None), (own, theirs), (None, theirs):
            sides = zip(weights, (case.tree, other), strict=True)
            products = np.outer(*(np.ones(tree.n) if w is None else w for w, tree in sides))
            shells = np.bincount(shell, products.ravel(), len(radii) + 1)[:-1]
            found = case.tree.count_neighbors(other, radii, weights=weights, cumulative=False)
            assert_array_equal(found, shells)
            found = case.tree.count_neighbors(other, radii[::-1], weights=weights)
            assert_array_equal(found, shells.cumsum()[::-1])


def answers(tree):
    weights = np.sin(np.arange(tree.n))
    return [
        *tree.query(tree.data[::2] + 0.3, 3),
        tree.query_pairs(0.03, output_type="ndarray"),
        tree.sparse_distance_matrix(tree, 0.03, output_type="ndarray"),
        tree.count_neighbors(tree, [0.01, 0.1], weights=weights),
    ]


def test_threads_and_simd_levels_change_no_bit_and_no_order(monkeypatch):
    points = np.random.default_rng(2).random((9000, 3))
    tree = KDTree(points, boxsize=1, threads=1)
    monkeypatch.setenv("NEARFIELD_SIMD", "portable")
    with ThreadPoolExecutor(3) as pool:
        expected, *others = pool.map(answers, [tree, tree, KDTree(points, boxsize=1, threads=5)])
    for found in others:
        assert [array.tobytes() for array in found] == [array.tobytes() for array in expected]


def described(value):
    """A result with all its types, and with no order where SciPy promises none."""
    if hasattr(value, "tocoo"):
        coo = value.tocoo()
        entries = sorted(zip(coo.row.tolist(), coo.col.tolist(), coo.data.tolist(), strict=True))
        return type(value), value.shape, coo.row.dtype, entries
    if isinstance(value, np.ndarray):
        items = sorted(value.tolist()) if value.dtype.names else value.tolist()
        return value.dtype, value.shape, value.flags.writeable, items
    if isinstance(value, dict | set):
        return type(value), sorted(map(repr, value.items() if isinstance(value, dict) else value))
    return [described(item) for item in value] if type(value) is tuple else repr(value)


CALLS = [
    "t.query(x[0])",
    "t.query(x[0].tolist(), 3)",
    "t.query(x[0], [1])",
    "t.query(x, np.int32(1), 0.0, 2, 0.1, -1)",
    "t.query(x.reshape(2, 3, 2), 2.0)",
    "t.query(np.asfortranarray(x, 'f4')[::-1], range(39, 44))",
    "t.query(x[:0], 2)",
    "t.query(x[0], 2, distance_upper_bound=np.nan)",
    "t.query(t.data[3], distance_upper_bound=0)",
    "t.query_ball_point(x[0], 0.3, return_sorted=True)",
    "t.query_ball_point(x[0], np.float32(0.3), return_length=True)",
    "t.query_ball_point(x.reshape(2, 3, 2), [0.1, -0.2, 0])",
    "t.query_ball_point(x, np.inf)",
    "t.query_ball_point(x[:0], 1)",
    "t.query_ball_tree(t, 0.2)",
    "t.query_pairs(0.2)",
    "t.query_pairs(0, output_type='ndarray')",
    "t.count_neighbors(t, 1)",
    "t.count_neighbors(t, [0.2])",
    "t.count_neighbors(t, [])",
    "t.count_neighbors(t, [0.3, -np.inf, np.inf, 0])",
    "t.count_neighbors(t, np.array(0.2), weights=range(40))",
    "t.sparse_distance_matrix(t, 0.1, 2, 'dict')",
    "t.sparse_distance_matrix(t, 0.1, 2, 'ndarray')",
    "t.sparse_distance_matrix(t, 0.1, 2, 'dok_matrix')",
    "t.sparse_distance_matrix(t, 0.1, 2, 'dok_array')",
    "t.sparse_distance_matrix(t, 0.1, 2, 'coo_matrix')",
    "t.sparse_distance_matrix(t, 0.1, 2, 'coo_array')",
    "t.data, t.n, t.m, t.leafsize, t.mins, t.maxes, t.boxsize, np.sort(t.indices)",
]


@pytest.mark.parametrize("boxsize", [None, [1, 0]])
@pytest.mark.parametrize("name", ["KDTree", "cKDTree"])
def test_results_have_scipys_types_shapes_and_markers(name, boxsize):
    pytest.importorskip("scipy", "1.18")
    points, x = np.split(np.random.default_rng(3).random((46, 2)), [40])
    modules = spatial, pytest.importorskip("scipy.spatial")
    trees = [getattr(module, name)(points, boxsize=boxsize) for module in modules]
    for call in CALLS:
        ours, theirs = (described(eval(call, {"np": np, "t": t, "x": x})) for t in trees)
        assert ours == theirs, call


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("KDTree(np.ones((5, 4)))", ValueError, "data has 4 dimensions"),
        ("KDTree([1, 2])", ValueError, r"data must be of shape \(n, m\)"),
        ("KDTree([[0], [np.inf]])", ValueError, "data must be finite.* point 1 "),
        ("KDTree([['a']])", ValueError, "data must be an array of numbers"),
        ("KDTree([[0]], 0)", ValueError, "leafsize must be positive"),
        ("KDTree([[0], [1]], boxsize=1)", ValueError, "periodic box.* point 1 "),
        ("KDTree([[0]], boxsize=-1)", ValueError, "boxsize must"),
        ("KDTree([[0]], boxsize=np.nan)", ValueError, "boxsize must"),
        ("KDTree([[0, 0]], boxsize=[1, 1, 1])", ValueError, "boxsize has shape"),
        ("t.query([0, 0, 0])", ValueError, "vectors of length 2"),
        ("t.query([0, 1e200])", ValueError, "'x' must be finite and within 1e75"),
        ("t.query([0, 0], 0)", ValueError, "k must be"),
        ("t.query([0, 0], [0, 1])", ValueError, "k must be"),
        ("t.query([0, 0], 2**50)", MemoryError, "neighbours for each of 1 queries"),
        ("t.query([0, 0], p=1)", ValueError, "p must be 2"),
        ("t.query([0, 0], workers=0)", ValueError, "workers must be"),
        ("t.query_ball_point(t.data, [1, 2, 3])", ValueError, "r has shape"),
        ("t.query_ball_tree(KDTree([[0]]), 1)", ValueError, "different dimensionality"),
        ("t.query_ball_tree(t.data, 1)", TypeError, "other must be"),
        ("t.query_pairs(1, output_type='list')", ValueError, "output_type must be"),
        ("t.count_neighbors(t, 1, p=np.inf)", ValueError, "p must be 2"),
        ("t.count_neighbors(t, [2, 1], cumulative=False)", ValueError, "r must be non-decreasing"),
        ("t.count_neighbors(t, 1, weights=[1])", ValueError, "weights must have 2 values"),
        ("t.sparse_distance_matrix(t, 1, 2, 'csr')", ValueError, "output_type must be"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        eval(call, {"np": np, "KDTree": KDTree, "t": KDTree([[0, 0], [1, 1]])})


def test_pairs_that_cannot_fit_are_counted_and_refused():
    tree = KDTree(np.zeros((1_000_000, 1)))
    assert tree.count_neighbors(tree, 0) == 10**12
    with pytest.raises(MemoryError, match=r"about 5.0e11 pairs within the radius need 80\d\d GB"):
        tree.query_pairs(0)


class Labelled(KDTree):
    def __init__(self, labels):
        super().__init__([[place] for place in labels], boxsize=10)
        self.labels, self._tree = list(labels.values()), "its own"

    def label(self, place):
        return self.labels[self.query([place])[1]]


def test_a_subclass_keeps_its_attributes_in_a_pickle_and_a_copy():
    tree = Labelled({0: "first", 6: "second"})
    for again in pickle.loads(pickle.dumps(tree)), copy.copy(tree), copy.deepcopy(tree):
        assert (again.label(9), again.leafsize, again._tree) == ("first", 10, "its own")
        assert isinstance(again, cKDTree) and not again.data.flags.writeable


def test_changing_the_array_does_not_change_the_tree():
    points = np.arange(40.0).reshape(-1, 1)
    tree = KDTree(points)
    points[-1] = 3.25
    assert tree.query(points)[1][-1] == 3


def test_only_sparse_results_need_scipy():
    code = """if True:
        import sys
        sys.modules["scipy"] = None
        from nearfield.spatial import KDTree
        tree = KDTree([[0], [1]])
        assert len(tree.sparse_distance_matrix(tree, 1, output_type="dict")) == 4
        tree.sparse_distance_matrix(tree, 1)
    """
    failure = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert 'pip install "nearfield[spatial]"' in failure
