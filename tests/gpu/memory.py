"""Ordinary tensors of the emulated device, over memory that a CPU tensor can share.

Their storage carries the device's label, so torch's own code for views, autograd, `Module.to` and
`.numpy()` treats them as it treats CUDA's.
"""

import torch

_CPU_KERNEL = torch.DispatchKeySet(torch.DispatchKey.CPU)
_SET = torch.ops.aten.set_.source_Storage_storage_offset


def is_on_device(value):
    return isinstance(value, torch.Tensor) and not (value.is_cpu or value.is_meta)


def relabel(op, *args, **kwargs):
    """Run an operator that changes only shapes and strides, with the CPU's kernel."""
    return op.redispatch(_CPU_KERNEL, *args, **kwargs)


def seen_from_host(tensor):
    shared = torch.empty(0, dtype=tensor.dtype, device="cpu")
    return shared.set_(tensor.untyped_storage().host, *_layout(tensor))


def seen_from_device(shared):
    return follow(torch._C._acc.create_empty_tensor((0,), shared.dtype), shared)


def follow(tensor, shared):
    """Point a tensor of the device at a CPU tensor's memory."""
    relabel(_SET, tensor, _labelled(shared.untyped_storage(), tensor.device), *_layout(shared))
    return tensor


def _labelled(host, device):
    storage = torch._C._construct_storage_from_data_pointer(host.data_ptr(), device, host.nbytes())
    storage.host = host  # which keeps it alive, too
    storage.clone = lambda: _labelled(host.clone(), device)  # the device has no allocator
    return storage


def _layout(tensor):
    return tensor.storage_offset(), tensor.shape, tensor.stride()
