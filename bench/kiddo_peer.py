"""kiddo as a contender: builds and runs the Rust program in kiddo/, which times itself."""

import argparse
import functools
from collections.abc import Callable

import numpy as np
import programs
from searches import stride
from sources import Array
from timing import Timing

CONFIGURATIONS = [
    "eytzinger-32",
    "eytzinger-64",
    "eytzinger-128",
    "donnelly-32",
    "cyclic-32",
    "eytzinger-32-join",
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--kiddo",
        default=CONFIGURATIONS[0],
        help=f"kiddo's stems and leaf size, with commas, or all: {', '.join(CONFIGURATIONS)}",
    )
    parser.add_argument(
        "--kiddo-features", default="simd", help="features of kiddo/Cargo.toml, with commas"
    )


def measure(
    configuration: str, features: str, kind: str, points: Array, queries: Array, value: float
) -> Timing:
    program = str(programs.built("kiddo", features))
    with programs.raw_folder(points=points, queries=queries) as folder:
        arguments = [str(folder), configuration, str(stride(len(queries))), kind, str(value)]
        build_s, query_s = map(float, programs.output_of([program, *arguments]).split())
        return Timing(build_s, query_s, np.fromfile(folder / "found"))


def entrants(kind: str, args: argparse.Namespace) -> dict[str, Callable[..., Timing]]:
    """A contender for each chosen configuration. `kind` is "k" or "radius"."""
    chosen = CONFIGURATIONS if args.kiddo == "all" else args.kiddo.split(",")
    return {
        "kiddo" if len(chosen) == 1 else f"kiddo {name}": functools.partial(
            measure, name, args.kiddo_features, kind
        )
        for name in chosen
    }
