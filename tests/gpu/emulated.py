"""A torch device, "gpu", that computes on the CPU, and refuses and waits where CUDA does.

Importing this installs it for good, so it needs a process of its own. In the repository's root:

    from tests.gpu.emulated import DEVICE, waits

    model = toys.captioner("updown").to(DEVICE)  # or give any verb device="gpu"
    with waits() as lines:
        ...
    print(lines)  # Counter({"decoding/search.py:114 _local_scalar_dense": 5, ...})

A copy to the device is a wait too, as it is on CUDA, unless it is ``non_blocking``.
"""

from functools import partial

import torch
from torch.utils import backend_registration

from tests.gpu import rules
from tests.gpu.memory import follow, is_on_device, relabel, seen_from_device, seen_from_host
from tests.gpu.waiting import note_wait, waits

__all__ = ["DEVICE", "waits"]

NAME = "gpu"
AUTOCAST = torch.DispatchKeySet(torch.DispatchKey.AutocastPrivateUse1)


class _Backend(backend_registration._DummyBackendModule):
    """What ``torch.gpu`` offers."""

    def get_amp_supported_dtype(self):
        return [torch.bfloat16, torch.float16]


def _mapped(change, values):
    if isinstance(values, list | tuple):
        return [_mapped(change, value) for value in values]
    return change(values)


def _call(op, change, args, kwargs):
    return op(*_mapped(change, args), **{k: _mapped(change, v) for k, v in kwargs.items()})


def _compute(name, op, *args, **kwargs):
    rules.check_devices(name, args, kwargs)
    if rules.makes_the_cpu_wait(name, op, args, kwargs):
        note_wait(name)
    given = {}

    def to_host(value):
        if not is_on_device(value):
            return torch.device("cpu") if isinstance(value, torch.device) else value
        shared = seen_from_host(value)
        given[id(shared)] = value, shared
        return shared

    def to_device(result):
        if id(result) not in given:
            return seen_from_device(result) if isinstance(result, torch.Tensor) else result
        tensor = given[id(result)][0]
        is_unmoved = (tensor.shape, tensor.stride()) == (result.shape, result.stride())
        return tensor if is_unmoved else follow(tensor, result)

    # In `x % 2`, the 2 comes as a number, which only another overload of the operator takes.
    kernel = op.overloadpacket if _has_a_bare_number(name, op, args) else op
    return _mapped(to_device, _call(kernel, to_host, args, kwargs))


def _has_a_bare_number(name, op, args):
    return (
        torch.Tag.pointwise in op.tags
        and not torch._C._should_allow_numbers_as_tensors(name)
        and any(isinstance(value, int | float) for value in args[:2])
    )


def _copy(source, target, non_blocking=False):
    if source.is_cpu != target.is_cpu and source.numel() and not non_blocking:
        note_wait("upload" if source.is_cpu else "download")
    into, out_of = (each if each.is_cpu else seen_from_host(each) for each in (target, source))
    into.copy_(out_of)
    return target


def _autocast(name, op, *args, **kwargs):
    def is_cast(value):
        return is_on_device(value) and value.is_floating_point() and value.dtype != torch.float64

    types = {value.dtype for value in rules.inputs(args, kwargs) if is_cast(value)}
    dtype = rules.autocast_type(name, types, torch.get_autocast_dtype(NAME))
    with torch._C._ExcludeDispatchKeyGuard(AUTOCAST):
        return _call(op, lambda value: value.to(dtype) if is_cast(value) else value, args, kwargs)


def _gru_cell(from_input, from_hidden, hidden, input_bias, hidden_bias):
    """torch leaves this step of a GRU to each accelerator, and has no CPU kernel for it."""
    from_input, from_hidden = from_input + input_bias, from_hidden + hidden_bias
    gated = 2 * hidden.shape[1]
    reset, keep = (from_input + from_hidden)[:, :gated].sigmoid().chunk(2, dim=1)
    candidate = (from_input[:, gated:] + reset * from_hidden[:, gated:]).tanh()
    return keep * hidden + (1 - keep) * candidate, hidden.new_empty(0)


def _operators(key, *others):
    """Those of torch's own that have a kernel under this dispatch key."""
    for listed in [*torch._C._dispatch_get_registrations_for_dispatch_key(key), *others]:
        space, _, full_name = listed.partition("::")
        name, _, overload = full_name.partition(".")
        if space == "aten":
            yield name, getattr(getattr(torch.ops.aten, name), overload or "default")


def _install():
    backend_registration._setup_privateuseone_for_python_backend(NAME, _Backend())
    torch.autograd.set_multithreading_enabled(False)  # so a wait in `backward` has a source line
    torch.Tensor.pin_memory = torch.Tensor.clone
    kernels, others = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
    for name, op in _operators("CPU", "aten::convolution", "aten::convolution_backward"):
        is_relabelling = op.is_view or name in ("set_", "is_set_to")
        kernel = partial(relabel, op) if is_relabelling else partial(_compute, name, op)
        kernels.impl(op, kernel, "PrivateUse1")
    kernels.impl("_copy_from", _copy, "PrivateUse1")
    kernels.impl("_thnn_fused_gru_cell", _gru_cell, "AutogradPrivateUse1")
    for name, op in _operators("AutocastCUDA"):
        kernels.impl(op, partial(_autocast, name, op), "AutocastPrivateUse1")
    others.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
    return kernels, others


_LIBRARIES = _install()  # their kernels go when they do
DEVICE = torch.device(NAME, 0)
