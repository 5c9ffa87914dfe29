"""The hard part of compare.py: nearfield against itself, on hard clouds and on larger ones."""

import argparse
import math
from collections.abc import Callable

import hard_clouds
from searches import queries_for
from sources import Array
from timing import best

USUAL_POINTS = 1_000_000
SCALING_K = 8

Figures = dict[str, dict[str, float]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", default="cpu", choices=["cpu", "cuda", "auto"], help="the device for hard"
    )


def seconds(points: Array, k: int, args: argparse.Namespace, budget_s: float = 2) -> float:
    """Build plus query, with the queries passed explicitly."""
    import nearfield as nf

    queries = queries_for(points, k, size=1)
    return best(lambda: nf.CloudIndex(points, args.device).nearest(queries, k), budget_s)[0]


def report(title: str, time_s: float, base_s: float | None, base: str) -> Figures:
    figures = {"total_s": time_s}
    line = f"{title:26} build + query {time_s * 1e3:9.1f} ms"
    if base_s:
        figures["ratio"] = time_s / base_s
        line += f"  {figures['ratio']:5.2f}x {base}"
    print(line, flush=True)
    return {title: figures}


def run(variants: dict[str, Callable[[int], Array]], args: argparse.Namespace) -> Figures:
    """Print and return each variant's time over the usual cloud's, and then the scaling.

    There is no radius search: its result grows with the square of the duplicates.
    """
    count = args.points or USUAL_POINTS
    results = Figures()
    for k in filter(None, args.k):
        usual_s = seconds(hard_clouds.usual(count), k, args)
        results |= report(f"usual k={k}", usual_s, None, "")
        for name, make in variants.items():
            results |= report(f"{name} k={k}", seconds(make(count), k, args), usual_s, "usual")
    if not args.only or "scaling" in args.only.split(","):
        tenth_s = None
        for size in (count // 10, count, count * 10):
            # Each size gets all its runs, as only a first run pays for memory that is new.
            time_s = seconds(hard_clouds.usual(size), SCALING_K, args, math.inf)
            results |= report(f"{size:,} points k={SCALING_K}", time_s, tenth_s, "a tenth of them")
            tenth_s = time_s
    return results
