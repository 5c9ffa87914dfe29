"""Farthest point sampling."""

from typing import Any


def farthest_of(index: Any, count: int, start: int) -> Any:
    raise NotImplementedError
