"""Several files as one input, and those of them that cannot be read."""

import os
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeAlias, TypeVar

from . import _nearfield

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Sequence[Path]
"""A file, a folder, a pattern such as ``"old/*.laz"``, or a list of any of those."""

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class TileError(ValueError):
    """Some tiles cannot be read. The work on the others is done."""

    __module__ = "nearfield"

    failed: dict[str, str]
    """The message for each of those tiles, by its path."""
    result: Any
    """What the call gives for the other tiles. It has no row for a point of those that failed."""

    def __init__(self, failed: dict[str, str], result: Any = None) -> None:
        super().__init__(failed, result)
        self.failed = failed
        self.result = result

    def __str__(self) -> str:
        causes = "; ".join(self.failed.values())
        return f"{causes}. The `result` of this error is that of the other tiles"


def as_path(given: Any) -> Path | None:
    """One path for a path or for a list of them, and ``None`` for anything else."""
    if isinstance(given, str | os.PathLike):
        return given
    is_list = isinstance(given, list | tuple) and len(given) > 0
    if is_list and all(isinstance(item, str | os.PathLike) for item in given):
        return TileList(given)
    return None


class TileList:
    """A path that stands for several while it lives."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = [os.fspath(path) for path in paths]
        self._held = _nearfield.TileList(self.paths)

    def __fspath__(self) -> str:
        return os.fspath(self._held)


def one_path(given: Paths) -> Path:
    """As :func:`as_path`, for an argument that can be nothing else."""
    if isinstance(given, list | tuple) and not given:
        raise ValueError("the list names no file")
    if (path := as_path(given)) is None:
        raise TypeError(f"expected a path or a list of paths, not {type(given).__name__}")
    return path


def spelt(path: Path) -> str:
    """As a call gives it."""
    return repr(path.paths if isinstance(path, TileList) else os.fspath(path))


def skipping_failed(
    work: Callable[_Arguments, _Result], *args: _Arguments.args, **keywords: _Arguments.kwargs
) -> tuple[_Result, dict[str, str]]:
    """What ``work`` gives without the tiles that cannot be read, and their messages."""
    try:
        done, failed = _nearfield.skipping_failed_tiles(lambda: work(*args, **keywords))
    except TileError as error:
        return error.result, error.failed
    return done, dict(failed)


def complete(result: _Result, failed: dict[str, str]) -> _Result:
    """The result, unless it lacks tiles: that must not pass unnoticed."""
    if failed:
        raise TileError(failed, result)
    return result
