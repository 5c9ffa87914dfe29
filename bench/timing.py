"""How every figure is measured."""

import gc
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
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
    """A contender, or a part of a benchmark, cannot be run here."""


def timed(run: Callable[[], Any]) -> tuple[float, Any]:
    """The seconds of one run, and its result. Freeing that is not timed."""
    start = time.perf_counter()
    result = run()
    return time.perf_counter() - start, result


@contextmanager
def collector_at_rest() -> Iterator[None]:
    """As in timeit: the cycle collector would be charged to whoever returns Python lists."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def best(run: Callable[[], Any], budget_s: float = 2) -> tuple[float, Any]:
    """The least time of up to five runs, stopping once the budget is spent, and the last result."""
    times: list[float] = []
    with collector_at_rest():
        while len(times) < 5 and sum(times) < budget_s:
            result = None  # two results might not fit in memory
            seconds, result = timed(run)
            times.append(seconds)
    return min(times), result


def in_turns(
    runs: Sequence[Callable[[], object]], rounds: tuple[int, int], budget_s: float = 0
) -> list[list[float]]:
    """The times of each run, over the least number of rounds, or up to the most within the budget.

    The order changes with each round, as a run leaves the caches and threads warm for the next.
    """
    (least, most), shuffler = rounds, random.Random(0)
    times: list[list[float]] = [[] for _ in runs]
    with collector_at_rest():
        for done in range(most):
            if done >= least and sum(map(sum, times)) >= budget_s:
                break
            for place in shuffler.sample(range(len(runs)), len(runs)):
                times[place].append(timed(runs[place])[0])
    return times


def run_measured(command: list[Any]) -> tuple[float, float]:
    """The seconds that a command takes, and its peak of resident memory in MB."""
    measured = [sys.executable, "-c", PEAK, *command]
    seconds, peak = timed(lambda: subprocess.check_output(measured, stderr=subprocess.DEVNULL))
    return seconds, int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6
