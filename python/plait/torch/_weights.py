"""A model's parameters as one flat tensor on the host."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Union

import torch

Parameters = Union[Iterable[torch.Tensor], Iterable[dict[str, Any]]]

_TYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


def _as_real(parameter: object) -> torch.Tensor:
    if not isinstance(parameter, torch.Tensor):
        raise TypeError(f"give parameters or parameter groups, not a {type(parameter).__name__}")
    tensor = parameter.detach()
    # Such a subclass, as DTensor, may hold only a part of its elements.
    is_wrapper = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    if is_wrapper or tensor.layout != torch.strided or tensor.is_meta or tensor.is_nested:
        raise TypeError(
            f"only plain dense tensors can be averaged, not a {type(tensor).__name__} "
            f"with layout {tensor.layout} on {tensor.device}"
        )
    tensor = torch.view_as_real(tensor) if tensor.is_complex() else tensor
    if tensor.dtype not in _TYPES:
        raise TypeError(f"a parameter of type {tensor.dtype} cannot be averaged; leave it out")
    return tensor


def tensors_of(params: Parameters) -> list[torch.Tensor]:
    """All of them, since learners may differ in which have gradients. They share their memory."""
    if isinstance(params, torch.Tensor):
        raise TypeError("give parameters or parameter groups, not a single tensor")
    tensors = [
        _as_real(parameter)
        for each in params
        for parameter in (each["params"] if isinstance(each, dict) else [each])
    ]
    if not tensors:
        raise ValueError("there are no parameters; has their iterator been used up?")
    return tensors


class Weights:
    """Its type holds every value of each parameter's type."""

    def __init__(self, tensors: list[torch.Tensor]) -> None:
        dtype = tensors[0].dtype
        for each in tensors:
            dtype = torch.promote_types(dtype, each.dtype)
        counts = [each.numel() for each in tensors]
        is_pinned = any(each.is_cuda for each in tensors)
        self.flat = torch.empty(sum(counts), dtype=dtype, device="cpu", pin_memory=is_pinned)
        self._layout = [(each.shape, each.dtype) for each in tensors]
        parts = torch.split(self.flat, counts)
        self._parts = [part.view(each.shape) for part, each in zip(parts, tensors)]

    def read(self, tensors: list[torch.Tensor]) -> None:
        if [(each.shape, each.dtype) for each in tensors] != self._layout:
            raise ValueError(
                "the parameters differ in number, shape or type from those of the averager's "
                "first call; make a new averager on all learners"
            )
        for part, each in zip(self._parts, tensors):
            part.copy_(each)

    def write(self, tensors: list[torch.Tensor]) -> None:
        for part, each in zip(self._parts, tensors):
            each.copy_(part)
