"""Checks tensors, and cuts padded batches into their items."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .._cloud import CloudIndex

Lengths: TypeAlias = Tensor | Sequence[int] | None


def check_tensors(**tensors: Any) -> None:
    """They must all be tensors, on one device."""
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor):
            advice = "pass its points" if isinstance(tensor, CloudIndex) else "use torch.as_tensor"
            raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}; {advice}")
    (first, own), *others = tensors.items()
    for name, tensor in others:
        if tensor.device != own.device:
            raise ValueError(
                f"`{first}` is on {own.device}, but `{name}` is on {tensor.device}; "
                f"move one of them, as in {name}.to({first}.device)"
            )


def check_points(tensor: Tensor, name: str) -> None:
    if not tensor.is_floating_point():
        raise TypeError(f"{name} must hold floats, not {tensor.dtype}; use .float() or .double()")
    check_shape(tensor, name)


def check_shape(tensor: Tensor, name: str) -> None:
    if tensor.ndim not in (2, 3) or tensor.shape[-1] != 3:
        shape = tuple(tensor.shape)
        raise ValueError(f"{name} must have the shape (n, 3) or (batch, n, 3), not {shape}")


def check_integers(tensor: Tensor, name: str) -> None:
    if tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool:
        raise TypeError(f"{name} must hold integers, not {tensor.dtype}; use .long()")


def as_batches(**tensors: Tensor) -> list[Tensor]:
    """Each with a batch axis, which is 1 long for a tensor that serves all the items."""
    sizes = {name: len(tensor) for name, tensor in tensors.items() if tensor.ndim == 3}
    if len(set(sizes.values())) > 1:
        found = " and ".join(f"`{name}` has {size}" for name, size in sizes.items())
        raise ValueError(f"batches must have the same number of items, but {found}")
    return [tensor if tensor.ndim == 3 else tensor[None] for tensor in tensors.values()]


def batch_size(*batches: Tensor) -> int:
    return next((len(batch) for batch in batches if len(batch) != 1), 1)


def lengths_of(batch: Tensor, lengths: Lengths, name: str) -> list[int]:
    """The rows of each item that are not padding. They may be given on any device."""
    items, rows = batch.shape[:2]
    if lengths is None:
        return [rows] * items
    given = torch.as_tensor(lengths, device="cpu")
    if given.numel() > 0:
        check_integers(given, name)
    if given.ndim > 1 or given.numel() != items:
        raise ValueError(f"{name} must have the shape ({items},), not {tuple(given.shape)}")
    found: list[int] = given.reshape(-1).tolist()
    if (wrong := next((length for length in found if not 0 <= length <= rows), None)) is not None:
        raise ValueError(f"{name} must be from 0 to the {rows} rows of an item, not {wrong}")
    return found


def items_of(batch: Tensor, lengths: list[int]) -> list[Tensor]:
    return [item[:length] for item, length in zip(batch.detach(), lengths, strict=True)]


def placement(tensor: Tensor) -> dict[str, Any]:
    """The work stays on the tensor's device, and takes as many threads as PyTorch does."""
    return {"device": "auto" if tensor.is_cuda else "cpu", "threads": torch.get_num_threads()}


def padded(items: list[Tensor], like: Tensor, shape: tuple[int, ...], fill: float) -> Tensor:
    """The items as one batch of the ``shape``, on the device and of the type of ``like``."""
    if len(items) == 1 and items[0].shape == shape[1:]:
        return items[0][None].to(like.dtype)
    batch = like.new_full(shape, fill)
    for rows, item in zip(batch, items, strict=True):
        rows[: len(item)] = item
    return batch


def flat_rows(index: Tensor, batch: Tensor) -> Tensor:
    """The rows of a flattened batch that ``index`` names for each item; an item's first for -1."""
    starts = torch.arange(len(batch), device=index.device) * batch.shape[1]
    return index.clamp(min=0) + starts.reshape(-1, *[1] * (index.ndim - 1))


def summed_into(batch: Tensor, rows: Tensor, terms: Tensor) -> Tensor:
    """A tensor like ``batch``, whose flattened ``rows`` hold the sums of the ``terms``."""
    sums = terms.new_zeros(batch.shape[0] * batch.shape[1], 3)
    if len(sums) > 0:
        sums.index_add_(0, rows.reshape(-1), terms.reshape(-1, 3))
    return sums.reshape(batch.shape).to(batch.dtype)
