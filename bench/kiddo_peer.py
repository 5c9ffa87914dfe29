"""kiddo as a contender: builds and runs the Rust program in kiddo/, which times itself."""

import argparse
import functools
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from searches import stride
from sources import Array
from timing import Timing, Unavailable

CRATE = Path(__file__).resolve().parent / "kiddo"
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


def output_of(command: list[str], **environment: str) -> str:
    try:
        done = subprocess.run(
            command, cwd=CRATE, env=os.environ | environment, capture_output=True, text=True
        )
    except FileNotFoundError:
        raise Unavailable(f"{command[0]} is missing") from None
    if done.returncode:
        last_words = " ".join(done.stderr.strip().splitlines()[-3:])
        raise Unavailable(f"{Path(command[0]).name} ended with {done.returncode}: {last_words}")
    return done.stdout


@functools.cache
def program(features: str) -> Path:
    """The program, built for this machine's instructions."""
    options = ["--locked", "--target-dir", "target", "--features", features]
    output_of(["cargo", "build", "--release", *options], RUSTFLAGS="-C target-cpu=native")
    return CRATE / "target" / "release" / "time-kiddo"


def measure(
    configuration: str, features: str, kind: str, points: Array, queries: Array, value: float
) -> Timing:
    command = str(program(features))
    with tempfile.TemporaryDirectory() as folder:
        for name, array in ("points", points), ("queries", queries):
            np.asarray(array, np.float64).tofile(Path(folder) / name)
        arguments = [folder, configuration, str(stride(len(queries))), kind, str(value)]
        build_s, query_s = map(float, output_of([command, *arguments]).split())
        return Timing(build_s, query_s, np.fromfile(Path(folder) / "found"))


def entrants(kind: str, args: argparse.Namespace) -> dict[str, Callable[..., Timing]]:
    """A contender for each chosen configuration. `kind` is "k" or "radius"."""
    chosen = CONFIGURATIONS if args.kiddo == "all" else args.kiddo.split(",")
    return {
        "kiddo" if len(chosen) == 1 else f"kiddo {name}": functools.partial(
            measure, name, args.kiddo_features, kind
        )
        for name in chosen
    }
