"""A field of one's own, in CUDA C++."""

import ctypes
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .. import _nearfield
from .._devices import Device, placement
from ._base import Field

# Below the package `nvidia`. The built-ins come first, as the compiler asks for them by name.
_NVRTC_LIBRARIES = (
    ["*/bin/**/nvrtc-builtins64_*.dll", "*/bin/**/nvrtc64_*_0.dll"]
    if sys.platform == "win32"
    else ["*/lib/libnvrtc-builtins.so.*", "*/lib/libnvrtc.so.*"]
)


def _load_packaged_nvrtc() -> None:
    """Loads NVRTC from NVIDIA's pip package, so that the engine finds it by its bare name."""
    if "NEARFIELD_NVRTC" in os.environ:
        return
    for folder in sys.path:
        for pattern in _NVRTC_LIBRARIES:
            for library in Path(folder, "nvidia").glob(pattern):
                # The engine then looks for a toolkit, and reports if there is none.
                with suppress(OSError):
                    ctypes.CDLL(str(library))


def _bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    if not isinstance(array, np.ndarray):
        raise TypeError(f"arrays must hold NumPy arrays, not {type(array).__name__}")
    if array.dtype.hasobject:
        raise TypeError("an array of Python objects cannot be copied to the GPU")
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    return np.ascontiguousarray(array, native).reshape(-1).view(np.uint8)


class CudaField(Field):
    """A field that is written in CUDA C++, with its own arrays. It runs only on the GPU.

    ``source`` defines ``__device__ double field(double3 point, const nearfield::Array* arrays)``.
    It is compiled by NVRTC, from the CUDA toolkit or from NVIDIA's pip package, and a faulty one
    raises ``ValueError`` with the compiler's messages. ``ptx`` needs only the driver: it is a
    source that includes :attr:`HEADER`, compiled with ``nvcc -ptx``.

    Each of the ``arrays`` is copied to the GPU in C order, in its own type. The code runs
    unchecked, and must touch no memory but these.
    """

    HEADER: ClassVar[str] = _nearfield.CUDA_HEADER
    """The text of ``nearfield.cuh``."""

    def __init__(
        self,
        source: str | None = None,
        arrays: Iterable[NDArray[Any]] = (),
        *,
        ptx: str | None = None,
        device: Device = "auto",
        threads: int | None = None,
    ) -> None:
        code = source if ptx is None else ptx
        if (source is None) == (ptx is None):
            raise TypeError("give either source or ptx")
        if not isinstance(code, str):
            raise TypeError(f"source or ptx must be the text itself, not {type(code).__name__}")
        if isinstance(arrays, np.ndarray):
            raise TypeError("arrays must be a list of arrays, even for one")
        data = [_bytes(array) for array in arrays]
        on = placement(device, threads)
        if ptx is None:
            _load_packaged_nvrtc()
        self._field = _nearfield.Field.of_cuda(code, ptx is not None, data, on)
