"""Mesh against mesh."""

from typing import Any


class Clearance:
    pass


def clearance_between(index: Any, other: Any, transform: Any) -> Clearance:
    raise NotImplementedError
