#!/usr/bin/env python3
"""Time nearfield.spatial.KDTree beside SciPy's, as whole Python calls with default settings.

Each call builds its tree. The queries are the tree's own points, and for k = 1 also those points
with noise of half their spacing. The radius holds about 20 points, and that of a far count a tenth
of the cloud, but at most 2,000. A time is the best of several turns. A row gives our milliseconds
and the lead for each size, and fails if an answer differs from SciPy's.
"""

import argparse
from collections.abc import Callable, Iterator
from typing import Any

import command_line
import numpy as np
import scipy.spatial
import workloads
from nearfield.spatial import KDTree
from sources import Array, Source
from timing import in_turns

CLOUDS = ["2d", "3d", "2d-box", "3d-box", "bunny", "lidar"]
SINGLE_QUERIES = 200

# What a call does with a new tree, and what of its result is compared.
Call = tuple[Callable[[Any], Any], Callable[[Any], Any]]


def cloud(name: str, source: Source, count: int) -> Array:
    """Uniform points, or a sample of a scan in its own order."""
    rng = np.random.default_rng(0)
    if name[1] == "d":
        return rng.random((count, int(name[0])))
    points = workloads.CLOUD[name](source)
    return points[np.sort(rng.choice(len(points), min(count, len(points)), replace=False))]


def radius_for(tree: KDTree, neighbors: int) -> float:
    sample = tree.data[:: max(tree.n // 100, 1)]
    return float(np.median(tree.query(sample, [max(min(neighbors, tree.n // 2), 2)])[0]))


def row_order(*columns: Array) -> Array:
    return np.column_stack(columns)[np.lexsort(columns)]


def array_calls(tree: KDTree) -> Iterator[tuple[str, Call]]:
    points, r = tree.data, radius_for(tree, 20)
    noisy = points + np.random.default_rng(1).normal(0, radius_for(tree, 2) / 2, points.shape)
    weights = np.random.default_rng(2).integers(1, 9, tree.n).astype(float)
    far, bins = radius_for(tree, min(tree.n // 10, 2000)), np.linspace(0, 2 * r, 50)

    def distances(found: Any) -> Any:
        return found[0]

    yield "query k=1", (lambda t: t.query(noisy), distances)
    yield "query k=1, own", (lambda t: t.query(points), distances)
    yield "query k=2", (lambda t: t.query(points, 2), distances)
    yield "query k=8", (lambda t: t.query(points, 8), distances)
    yield "query k=32", (lambda t: t.query(points, 32), distances)
    yield "lengths", (lambda t: t.query_ball_point(points, r, return_length=True), np.asarray)
    yield "pairs", (lambda t: t.query_pairs(r, output_type="ndarray"), lambda a: row_order(*a.T))
    yield "count", (lambda t: t.count_neighbors(t, r), np.asarray)
    yield "count, far", (lambda t: t.count_neighbors(t, far), np.asarray)
    yield "count, weights", (lambda t: t.count_neighbors(t, r, weights=weights), np.asarray)
    yield "count, 50 bins", (lambda t: t.count_neighbors(t, bins, cumulative=False), np.asarray)
    yield (
        "matrix, array",
        (
            lambda t: t.sparse_distance_matrix(t, r, output_type="ndarray"),
            lambda found: row_order(found["v"], found["j"], found["i"]),
        ),
    )
    yield (
        "matrix, coo",
        (
            lambda t: t.sparse_distance_matrix(t, r, output_type="coo_matrix"),
            lambda found: row_order(found.data, found.col, found.row),
        ),
    )


def container_calls(tree: KDTree) -> Iterator[tuple[str, Call]]:
    points, r = tree.data, radius_for(tree, 20)
    some = list(points[np.random.default_rng(3).integers(0, tree.n, SINGLE_QUERIES)])
    yield "build", (lambda t: t, lambda t: t.mins)
    yield "ball lists", (lambda t: t.query_ball_point(points, r), list)
    yield "ball tree", (lambda t: t.query_ball_tree(t, r), list)
    yield "pairs, set", (lambda t: t.query_pairs(r), set)
    yield "matrix, dict", (lambda t: t.sparse_distance_matrix(t, r, output_type="dict"), dict)
    yield "matrix, dok", (lambda t: t.sparse_distance_matrix(t, r), lambda m: dict(m.items()))
    yield "single queries", (lambda t: [t.query(x)[0] for x in some], list)
    yield (
        "single balls",
        (
            lambda t: [t.query_ball_point(x, r) for x in some],
            lambda found: [sorted(row) for row in found],
        ),
    )


def race(tree: KDTree, title: str, call: Call, budget_s: float) -> str:
    work, compared = call

    def run_with(kind: Any) -> Callable[[], Any]:
        return lambda: work(kind(tree.data, boxsize=tree.boxsize))

    runs = [run_with(KDTree), run_with(scipy.spatial.KDTree)]
    ours, theirs = (compared(run()) for run in runs)
    if not (np.array_equal(ours, theirs) if isinstance(ours, np.ndarray) else ours == theirs):
        raise SystemExit(f"{title}: the answers for {tree.n} points differ")
    del ours, theirs
    own, peer = map(min, in_turns(runs, (2, 200), budget_s))
    return f"{own * 1e3:10.3f} {peer / own:5.1f}x"


def main() -> None:
    parser = command_line.parser(__doc__)
    kinds = {"arrays": array_calls, "containers": container_calls}
    parser.add_argument("--only", nargs="+", choices=CLOUDS, default=CLOUDS)
    parser.add_argument("--kinds", nargs="+", choices=kinds, default=list(kinds))
    parser.add_argument(
        "--points", nargs="+", type=command_line.positive, default=[16, 1000, 10_000, 100_000]
    )
    parser.add_argument("--seconds", type=float, default=0.2, help="for the turns of one figure")
    args: argparse.Namespace = parser.parse_args()
    source = command_line.announced_source(args)
    for name in args.only:
        boxsize = 1 if name.endswith("box") else None
        trees = [KDTree(cloud(name, source, count), boxsize=boxsize) for count in args.points]
        print(f"\n{name:16}" + "".join(f"{tree.n:17,}" for tree in trees))
        for kind in args.kinds:
            calls = [dict(kinds[kind](tree)) for tree in trees]
            for title in calls[0]:
                pairs = zip(trees, calls, strict=True)
                cells = (race(tree, title, own[title], args.seconds) for tree, own in pairs)
                print(f"{title:16}" + "".join(cells), flush=True)


if __name__ == "__main__":
    main()
