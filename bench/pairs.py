#!/usr/bin/env python3
"""Time the periodic pairs of a liquid against vesin's, builds included, or ours alone on a GPU."""

import argparse
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import nearfield as nf
import numpy as np
from sources import Array
from timing import in_turns

RADIUS = 5.0
SHEARED = np.array([[1, 0, 0], [0.3, 1, 0], [-0.2, 0.25, 1]])


def system(kind: str, atoms: int, neighbours: float) -> tuple[Array, Array]:
    """Atoms in random order, and their cell. Unwrapped ones have wandered some cells off."""
    rng = np.random.default_rng(0)
    side = RADIUS * (atoms * 4 / 3 * np.pi / neighbours) ** (1 / 3)
    cell = side * (np.eye(3) if kind == "cubic" else SHEARED)
    wander = rng.integers(-3, 4, (atoms, 3)) if kind == "unwrapped" else 0
    return (rng.random((atoms, 3)) + wander) @ cell, cell


def ours(points: Any, cell: Array, full: bool) -> nf.Pairs:
    return nf.CloudIndex(points, cell=cell).pairs(RADIUS, full)


def theirs(points: Array, cell: Array, full: bool) -> Any:
    import vesin

    return vesin.NeighborList(cutoff=RADIUS, full_list=full).compute(points, cell, True, "ijSd")


def on_cpu(points: Array, cell: Array, full: bool) -> str:
    runs: list[Callable[[], Any]] = [partial(run, points, cell, full) for run in (ours, theirs)]
    found, expected = runs[0](), runs[1]()
    assert np.allclose(np.sort(found.distance), np.sort(expected[3]), rtol=0, atol=1e-10)
    del found, expected
    own, peer = map(median, in_turns(runs, (3, 500), 1))
    return f"{1e3 * own:.3g} ms, {peer / own:.1f}x"


def on_gpu(points: Array, cell: Array, full: bool) -> str:
    import torch

    tensor = torch.tensor(points, device="cuda")

    def run() -> int:
        count = len(ours(tensor, cell, full))
        torch.cuda.synchronize()
        return count

    return f"{run() / 1e6:.1f}M in {1e3 * median(in_turns([run], (9, 9))[0]):.3g} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--atoms", type=int, nargs="+", default=[10**n for n in range(3, 7)])
    parser.add_argument("--neighbours", type=float, default=26, help="of an atom, on average")
    parser.add_argument("--kinds", nargs="+", default=["cubic", "triclinic", "unwrapped"])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    args = parser.parse_args()
    measure = on_gpu if args.device == "cuda" else on_cpu
    print("| Atoms |", " | ".join(f"{atoms:,}" for atoms in args.atoms), "|")
    print("|---" * (len(args.atoms) + 1) + "|")
    for kind in args.kinds:
        for full in (False, True):
            cells = [measure(*system(kind, atoms, args.neighbours), full) for atoms in args.atoms]
            print(f"| {kind}, {'both ways' if full else 'once'} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
