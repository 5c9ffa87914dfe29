"""How every figure is measured."""

import gc
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sources import Array

PROGRAM = Path(__file__).parents[1] / "target/release/nearfield"
# A child's peak counts the memory of its parent, so a small process starts the command.
PEAK = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


@dataclass(frozen=True)
class Timing:
    """One contender on one workload."""

    build_s: float
    query_s: float
    found: Array
    """The answers that are compared between contenders."""
    memory_bytes: int | None = None


class Unavailable(Exception):
    """A contender cannot be run here."""


def best(run: Callable[[], Any], budget_s: float = 2) -> tuple[float, Any]:
    """The least time of up to five runs, stopping once the budget is spent, and the last result.

    A result is freed before the next is made, outside the timing. As in timeit, the cycle
    collector rests: it would be charged to whoever returns Python lists.
    """
    times: list[float] = []
    gc.disable()
    try:
        while len(times) < 5 and sum(times) < budget_s:
            result = None
            start = time.perf_counter()
            result = run()
            times.append(time.perf_counter() - start)
    finally:
        gc.enable()
    return min(times), result


def run_measured(command: list[Any]) -> tuple[float, float]:
    """The seconds that a command takes, and its peak of resident memory in MB."""
    start = time.perf_counter()
    peak = subprocess.check_output(
        [sys.executable, "-c", PEAK, *command], stderr=subprocess.DEVNULL
    )
    return time.perf_counter() - start, int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6
