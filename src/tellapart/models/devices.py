"""Chooses where models run, and in which precision."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch

from tellapart.core.errors import ConfigError, ModelError
from tellapart.models import distributed

WIDE = 256  # on a CPU, narrower models spend their time outside the matrix products
_TOO_LARGE = re.compile(
    r"can't allocate|not enough memory|out of memory|calculation overflowed|Overflow when unpacking"
)


def choose_device(name: str = "auto") -> torch.device:
    """``auto`` takes CUDA, else Apple's MPS, else the CPU. Each process takes its own GPU."""
    if name == "auto":
        has_mps = torch.backends.mps.is_available() and distributed.count() == 1
        name = "cuda" if torch.cuda.is_available() else "mps" if has_mps else "cpu"
    if name.startswith("cuda") and distributed.count() > 1:
        own = f"cuda:{distributed.rank_on_this_machine()}"
        if name not in ("cuda", own):
            raise ConfigError(
                f"--device {name} would put every process on one GPU. Use --device cuda, and "
                "choose the GPUs with CUDA_VISIBLE_DEVICES."
            )
        name = own
    try:
        probe = torch.zeros(1, device=name)
        probe.item()  # "meta" has shapes but no values
        device = probe.device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ConfigError(
            f"The device {name!r} is not available here. Use auto, cpu, cuda, cuda:N or mps."
        ) from error
    if device.type == "cuda" and distributed.count() > 1:
        torch.cuda.set_device(device)
    return device


@contextmanager
def within_memory(mend: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError, TypeError, ValueError) as error:
        # Only a GPU's refusal has a class of its own.
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or _TOO_LARGE.search(str(error)):
            raise ModelError(f"There is not enough memory. {mend}") from error
        raise


def resolve_precision(precision: str, device: torch.device, width: int = 0) -> str:
    """``auto`` is bfloat16 where the processor has it and a model this wide gains, else float32."""
    if precision != "auto":
        return precision
    if device.type == "cuda":
        gains = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        gains = device.type == "cpu" and width >= WIDE and torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if gains else "float32"


def in_precision(precision: str, device: torch.device) -> AbstractContextManager[object]:
    if resolve_precision(precision, device) == "bfloat16":
        # Weights that were cast and cached while sampling would get no gradient afterwards.
        return torch.autocast(device.type, torch.bfloat16, cache_enabled=False)
    return nullcontext()
