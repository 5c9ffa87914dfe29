"""The arguments that the benchmarks share."""

import argparse
from collections.abc import Collection
from pathlib import Path

from sources import Scans, Source, StandIns


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--data", type=Path, help="the folder with the real scans")
    return made


def add_parts(to: argparse.ArgumentParser, names: Collection[str], usual: str = "all") -> None:
    # Before Python 3.12, `choices` refuses an empty list.
    def part(name: str) -> str:
        if name not in names:
            raise argparse.ArgumentTypeError(f"there is no part {name}")
        return name

    listed = ", ".join(names)
    to.add_argument("parts", nargs="*", type=part, help=f"any of {listed}; by default {usual}")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a positive number, not {text!r}")
    return int(text)


def source(args: argparse.Namespace) -> Source:
    return Scans(args.data) if args.data else StandIns()


def announced_source(args: argparse.Namespace) -> Source:
    """Also prints it, so that stand-ins never pass for the scans."""
    chosen = source(args)
    print(f"data: {chosen}")
    return chosen
