"""Framework adapters: where an array of PyTorch, CuPy or JAX is, and how to make others there.

None of them is imported here before a caller has passed one of its arrays.
"""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _nearfield
from ._tracing import is_in_memory

# The shape of an array, and the name of its type in NumPy.
ArraySpec: TypeAlias = tuple[tuple[int, ...], str]

# kDLCPU, DLPack's device type for host memory.
_DLPACK_CPU = 1


@dataclass(frozen=True)
class Adapter:
    """A library and one of its devices."""

    gpu: int | None
    """The number of the CUDA GPU, or None for the host."""

    name: ClassVar[str]

    @property
    def library(self) -> Any:
        return sys.modules.get(self.name) or importlib.import_module(self.name)

    def __str__(self) -> str:
        return f"{self.name} on {'cpu' if self.gpu is None else f'cuda:{self.gpu}'}"

    def is_here(self) -> bool:
        """Whether this process has the library and can use the device."""
        try:
            if self.gpu is not None:
                _nearfield.gpu_stream(self.gpu)
        except RuntimeError:
            return False
        return importlib.util.find_spec(self.name) is not None

    def scope(self) -> AbstractContextManager[Any]:
        """Makes this device the library's current one."""
        return nullcontext()

    def to_host(self, array: Any) -> NDArray[Any]:
        raise NotImplementedError

    def from_host(self, array: NDArray[Any]) -> Any:
        raise NotImplementedError

    def empty(self, specs: tuple[ArraySpec, ...]) -> list[Any]:
        """New arrays on the GPU, from the library's own allocator."""
        raise NotImplementedError

    def floats(self, array: Any) -> Any:
        """The same values in float32 or float64."""
        if array.dtype.char in "fd":
            return array
        with self.scope():
            return array.astype("float64")

    def integers(self, array: Any) -> Any:
        """The same values in int32 or int64."""
        with self.scope():
            return array if array.dtype.name in ("int32", "int64") else array.astype("int64")

    def stream(self, kept: object) -> tuple[Any, int | None]:
        """The GPU and the stream for a call that uses ``kept``. None is ours, and is waited for."""
        return self.gpu, None

    def export(self, given: list[Any], made: list[Any]) -> list[Any]:
        """Exports the ``given`` arrays, and has our stream wait for them and for those just made.

        An export waits for all that is on the current stream, such as the last use of the memory.
        """
        stream = _nearfield.gpu_stream(self.gpu or 0)
        with self.scope():
            return [array.__dlpack__(stream=stream) for array in given or made[-1:]][: len(given)]

    def address(self, array: Any) -> int:
        raise NotImplementedError

    def free_cache(self) -> None:
        """Hands the memory that the library keeps for later back to the driver."""

    def is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, MemoryError)


def torch_stream(gpu: int, kept: object) -> tuple[int, int]:
    """The GPU and PyTorch's current stream. A graph that it is capturing keeps ``kept`` alive."""
    torch = sys.modules["torch"]
    stream = gpu, torch._C._cuda_getCurrentRawStream(gpu)
    if kept is not None and stream[1] != 0:
        _nearfield.keep_with_graph(stream, kept)
    return stream


class TorchAdapter(Adapter):
    name = "torch"

    def scope(self) -> AbstractContextManager[Any]:
        cuda = self.library.cuda
        is_current = self.gpu is None or cuda.current_device() == self.gpu
        return nullcontext() if is_current else cuda.device(self.gpu)

    def to_host(self, array: Any) -> NDArray[Any]:
        is_narrow = array.is_floating_point() and array.element_size() < 4
        return np.asarray((array.float() if is_narrow else array).numpy(force=True))

    def from_host(self, array: NDArray[Any]) -> Any:
        tensor = self.library.from_numpy(array)
        return tensor if self.gpu is None else tensor.cuda(self.gpu)

    def empty(self, specs: tuple[ArraySpec, ...]) -> list[Any]:
        torch = self.library
        return [
            torch.empty(size, dtype=getattr(torch, kind), device=self.gpu) for size, kind in specs
        ]

    def floats(self, array: Any) -> Any:
        array = (array.detach() if array.requires_grad else array).resolve_neg()
        return array if array.dtype == self.library.float32 else array.double()

    def integers(self, array: Any) -> Any:
        return array if array.dtype == self.library.int32 else array.long()

    def stream(self, kept: object) -> tuple[Any, int | None]:
        return torch_stream(self.gpu or 0, kept)

    def export(self, given: list[Any], made: list[Any]) -> list[Any]:
        """The work is on the tensors' own stream, so their addresses are enough."""
        return [(t.data_ptr(), t.shape[0], *t.stride(), t.itemsize // 4 % 2) for t in given]

    def address(self, array: Any) -> int:
        return int(array.data_ptr())

    def free_cache(self) -> None:
        self.library.cuda.empty_cache()

    def is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, self.library.cuda.OutOfMemoryError)


class CupyAdapter(Adapter):
    name = "cupy"

    def scope(self) -> Any:
        return self.library.cuda.Device(self.gpu)

    def to_host(self, array: Any) -> NDArray[Any]:
        return np.asarray(array.get())

    def from_host(self, array: NDArray[Any]) -> Any:
        with self.scope():
            return self.library.asarray(array)

    def empty(self, specs: tuple[ArraySpec, ...]) -> list[Any]:
        with self.scope():
            return [self.library.empty(*spec) for spec in specs]

    def address(self, array: Any) -> int:
        return int(array.data.ptr)

    def free_cache(self) -> None:
        with self.scope():
            self.library.get_default_memory_pool().free_all_blocks()


class JaxAdapter(Adapter):
    name = "jax"

    def scope(self) -> Any:
        """Without it, JAX would round the results to 32 bits."""
        jax = self.library
        return (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True)

    def device(self) -> Any:
        if self.gpu is None:
            return self.library.local_devices(backend="cpu")[0]
        gpus = self.library.local_devices(backend="cuda")
        return next(device for device in gpus if device.local_hardware_id == self.gpu)

    def to_host(self, array: Any) -> NDArray[Any]:
        host = np.asarray(array)
        # NumPy does not take bfloat16 and its like for floats.
        return host.astype(np.float32) if "float" in host.dtype.name and host.itemsize < 4 else host

    def from_host(self, array: NDArray[Any]) -> Any:
        with self.scope():
            return self.library.device_put(array, self.device())

    def empty(self, specs: tuple[ArraySpec, ...]) -> list[Any]:
        with self.scope():
            return _jax_allocator(self, specs)()

    def export(self, given: list[Any], made: list[Any]) -> list[Any]:
        """There is no current stream, but the outputs of one call are ready together."""
        stream = _nearfield.gpu_stream(self.gpu or 0)
        return [array.__dlpack__(stream=stream) for array in given + made[-1:]][: len(given)]

    def address(self, array: Any) -> int:
        return int(array.unsafe_buffer_pointer())

    def is_out_of_memory(self, error: Exception) -> bool:
        """XLA has one class of error, and gives its status code in the text alone."""
        return "RESOURCE_EXHAUSTED" in str(error)


@lru_cache(64)
def _jax_allocator(adapter: JaxAdapter, specs: tuple[ArraySpec, ...]) -> Callable[[], list[Any]]:
    """One compiled call makes them all. Its outputs are fresh buffers, which nothing has read."""
    jax = adapter.library
    empty = getattr(jax.lax, "empty", jax.numpy.empty)
    where = jax.sharding.SingleDeviceSharding(adapter.device())
    allocator: Callable[[], list[Any]] = jax.jit(
        lambda: [empty(*spec) for spec in specs], out_shardings=where
    )
    return allocator


ADAPTERS = {kind.name: kind for kind in (TorchAdapter, CupyAdapter, JaxAdapter)}


def adapter_for(values: Any, name: str) -> Adapter | None:
    """None for NumPy arrays, lists and all else that is not an array of the three libraries."""
    if isinstance(values, np.ndarray):
        return None
    if _is_a(values, "torch", "Tensor"):
        return _torch_adapter(values, name)
    if _is_a(values, "cupy", "ndarray"):
        return CupyAdapter(values.device.id)
    if _is_a(values, "jax", "Array"):
        return _jax_adapter(values, name)
    kind = (
        values.__dlpack_device__()[0] if hasattr(type(values), "__dlpack_device__") else _DLPACK_CPU
    )
    if getattr(kind, "value", kind) != _DLPACK_CPU:
        raise TypeError(
            f"{name} is a {type(values).__name__} that is not on the host; pass it through the "
            "from_dlpack of PyTorch, CuPy or JAX, which copies nothing"
        )
    return None


def is_masked_array(values: Any) -> bool:
    """Naming `np.ma` would import it, which is slow, and fails obscurely where memory is short."""
    return _is_a(values, "numpy.ma", "MaskedArray")


def _is_a(values: Any, library: str, kind: str) -> bool:
    return isinstance(values, getattr(sys.modules.get(library), kind, ()))


def check_tensor(tensor: Any, name: str) -> None:
    """Refuses a tensor that cannot be read, or whose values a trace would freeze."""
    torch = sys.modules["torch"]
    if tensor.layout != torch.strided or tensor.is_nested:
        raise TypeError(f"{name} must be a plain tensor, not a sparse or a nested one")
    if not (tensor.is_cpu or (tensor.is_cuda and torch.version.hip is None)):
        raise ValueError(f"{name} is on {tensor.device}, not a CPU or an NVIDIA GPU; use .cpu()")
    if torch.jit.is_tracing():
        raise RuntimeError(
            "torch.jit.trace cannot record nearfield's searches; use torch.compile or torch.export"
        )


def is_ready(tensor: Any, torch: Any) -> bool:
    """Whether this is the usual tensor of points, which needs no other check and no conversion.

    A search on a GPU takes little longer than all the checks would.
    """
    return (
        type(tensor) is torch.Tensor
        and (tensor.dtype is torch.float32 or tensor.dtype is torch.float64)
        and tensor.layout is torch.strided
        and not (tensor.is_nested or tensor.is_neg() or torch._C._get_tracing_state())
        and torch._C._has_storage(tensor)
        and not tensor._is_zerotensor()
        and (tensor.is_cpu or (tensor.is_cuda and torch.version.hip is None))
        and tensor.ndim > 1
        and tensor.shape[-1] == 3
    )


def ready_tensor_adapter(values: Any) -> Adapter | None:
    """That of such a tensor, if it is one cloud on a GPU and needs no gradient."""
    torch = sys.modules.get("torch")
    if not (hasattr(torch, "Tensor") and is_ready(values, torch)):
        return None
    is_query = values.is_cuda and values.ndim == 2 and not values.requires_grad
    return _torch_on(values.get_device()) if is_query else None


def _torch_adapter(tensor: Any, name: str) -> Adapter:
    check_tensor(tensor, name)
    if tensor.is_cuda and not is_in_memory(tensor.resolve_neg()):
        raise TypeError(f"{name} must be a plain tensor, with values of its own on the GPU")
    return _torch_on(tensor.get_device())


def _torch_on(gpu: int) -> Adapter:
    return TorchAdapter(None if gpu < 0 else gpu)


def _jax_adapter(array: Any, name: str) -> Adapter:
    if isinstance(array, sys.modules["jax"].core.Tracer):
        raise TypeError(
            f"{name} is being traced by JAX; call nearfield outside jit, grad and vmap, "
            "or through jax.pure_callback"
        )
    device, *others = array.devices()
    if others or (adapter := _on_jax_device(device)) is None:
        raise ValueError(f"{name} must be on one CPU or CUDA GPU; move it with jax.device_put")
    return adapter


@cache
def _on_jax_device(device: Any) -> Adapter | None:
    if device.platform == "cpu":
        return JaxAdapter(None)
    is_cuda = "cuda" in device.client.platform_version.lower()
    return JaxAdapter(device.local_hardware_id) if is_cuda else None
