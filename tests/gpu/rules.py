"""What CUDA refuses, when it makes the CPU wait, and the types that its autocast chooses."""

import torch

from tests.gpu.memory import is_on_device

INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
VALUE_DEPENDENT = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
UNTAGGED_WAITS = {"_unique", "unique_dim_consecutive", "histc"}
IN_HALF_PRECISION = (
    *("linear", "matmul", "mm", "mv", "bmm", "addmm", "addmv", "addr", "addbmm", "baddbmm"),
    *("conv", "_conv", "einsum", "prelu", "scaled_dot_product", "gru_cell", "lstm_cell"),
)
IN_THE_WIDEST_TYPE = {
    *("addcdiv", "addcmul", "atan2", "bilinear", "cross", "dot", "vdot", "tensordot"),
    *("grid_sampler", "index_put", "scatter_add"),
}


def inputs(args, kwargs):
    for argument in (*args, *kwargs.values()):
        yield from argument if isinstance(argument, list | tuple) else [argument]


def check_devices(name, args, kwargs):
    if name in INDEXING:
        if not is_on_device(args[0]):
            raise RuntimeError("indices should be on the CPU, as the indexed tensor is")
        args = args[0], *args[2:]  # the indices may be on either
    # A single number may come from the CPU, but cannot be written to, or joined to others.
    takes_numbers = name != "cat" and (
        not name.endswith("_") or is_on_device(next(inputs(args, {})))
    )
    for value in inputs(args, kwargs):
        if isinstance(value, torch.Generator):
            raise RuntimeError(f"{name} needs a generator of the device, and got the CPU's")
        if isinstance(value, torch.Tensor) and value.is_cpu and (value.ndim or not takes_numbers):
            raise RuntimeError(
                f"Expected all tensors to be on the same device, but {name} got one on the CPU"
            )


def makes_the_cpu_wait(name, op, args, kwargs):
    """The CPU needs a value or a size that only the device knows, or has indices to send it."""
    if name in INDEXING:
        indices = [index for index in args[1] if index is not None]
        is_fill = name != "index" and len(indices) == 1 and args[2].numel() == 1
        return any(index.is_cpu or (index.dtype == torch.bool and not is_fill) for index in indices)
    if name == "repeat_interleave":
        return kwargs.get("output_size") is None
    return name in UNTAGGED_WAITS or not VALUE_DEPENDENT.isdisjoint(op.tags)


def autocast_type(name, types, half):
    """For an operator that CUDA's autocast handles, given the floating types of its inputs."""
    if name.startswith(IN_HALF_PRECISION):
        return half
    if name in IN_THE_WIDEST_TYPE and torch.float32 not in types:
        return half
    return torch.float32
