"""Builds and runs the programs that time themselves on folders of raw arrays."""

import functools
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sources import Array
from timing import Unavailable

BENCH = Path(__file__).resolve().parent


def output_of(command: list[str], **environment: str) -> str:
    try:
        done = subprocess.run(
            command, cwd=BENCH, env=os.environ | environment, capture_output=True, text=True
        )
    except FileNotFoundError:
        raise Unavailable(f"{command[0]} is missing") from None
    if done.returncode:
        last_words = " ".join(done.stderr.strip().splitlines()[-3:])
        raise Unavailable(f"{Path(command[0]).name} ended with {done.returncode}: {last_words}")
    return done.stdout


@functools.cache
def built(crate: str, features: str = "") -> Path:
    """The program of a crate in this folder, built for this machine's instructions."""
    # Other flags in the workspace's own target folder would have it all built again.
    target = BENCH.parent / "target" / crate
    places = ["--manifest-path", f"{crate}/Cargo.toml", "--target-dir", str(target)]
    command = ["cargo", "build", "--release", "--locked", *places, "--features", features]
    output_of(command, RUSTFLAGS="-C target-cpu=native")
    return target / "release" / f"time-{crate}"


@contextmanager
def raw_folder(**arrays: Array) -> Iterator[Path]:
    """A temporary folder with a file for each array: uint32 for `faces`, and otherwise float64."""
    with tempfile.TemporaryDirectory() as folder:
        for name, array in arrays.items():
            array.astype("u4" if name == "faces" else "f8", copy=False).tofile(Path(folder, name))
        yield Path(folder)
