"""The devices that can answer queries."""

from dataclasses import dataclass
from typing import Literal

from . import _nearfield
from ._numbers import optional_positive

Device = Literal["auto", "cpu", "cuda", "vulkan", "brute"]


@dataclass(frozen=True)
class DeviceStatus:
    """A device of this machine, or the reason that there is none of a kind."""

    device: str
    """The kind: ``"cpu"``, ``"cuda"`` or ``"vulkan"``."""
    available: bool
    """Whether asking for ``device`` uses this one."""
    description: str
    """What it is, or why it is not available."""


def devices() -> list[DeviceStatus]:
    """The CPU, and each GPU that CUDA or Vulkan shows. This starts their drivers."""
    return [DeviceStatus(*row) for row in _nearfield.devices()]


def placement(device: Device, threads: int | None) -> tuple[Device, int | None]:
    if not isinstance(device, str):
        raise TypeError(f"device must be a name such as 'cpu' or 'cuda', not {device!r}")
    return device, optional_positive(threads, "threads")
