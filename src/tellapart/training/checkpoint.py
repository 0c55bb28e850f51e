"""Where a stage stands, in one safetensors file. The one before it is kept as a spare."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from tellapart.core.checksums import SEAL, is_intact, sealed
from tellapart.core.errors import DataError, ModelError, warn
from tellapart.core.formats import CHECKPOINT
from tellapart.core.storage import atomic_path

Curve = list[dict[str, Any]]  # a row for each epoch
TENSOR_GROUPS = ("weights", "best_weights", "optimizer")


@dataclass
class Checkpoint:
    step: int = 0
    seconds: float = 0.0
    epoch_loss: float = 0.0  # summed over the steps of this epoch so far
    best_score: float = -math.inf
    curve: Curve = field(default_factory=list)
    weights: dict[str, Tensor] = field(default_factory=dict)
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    optimizer: dict[str, Tensor] = field(default_factory=dict)

    def keep_moments(self, optimizer: torch.optim.Optimizer) -> None:
        self.optimizer = {
            f"{index}/{name}": value
            for index, moments in optimizer.state_dict()["state"].items()
            for name, value in moments.items()
        }

    def restore_moments(self, optimizer: torch.optim.Optimizer) -> None:
        moments: dict[int, dict[str, Tensor]] = {}
        for key, value in self.optimizer.items():
            index, name = key.split("/")
            moments.setdefault(int(index), {})[name] = value
        optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})

    def save(self, path: Path) -> None:
        facts = {name: value for name, value in vars(self).items() if name not in TENSOR_GROUPS}
        tensors = {
            f"{group}/{name}": tensor
            for group in TENSOR_GROUPS
            for name, tensor in getattr(self, group).items()
        }
        metadata = {"version": str(CHECKPOINT.version), "facts": json.dumps(facts)}
        content = sealed(save(tensors, metadata | SEAL))
        with atomic_path(path) as scratch:
            scratch.write_bytes(content)
            if path.exists():
                path.replace(_spare(path))

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        """What ``path`` holds; else its spare; else a fresh start."""
        for file in filter(Path.exists, (path, _spare(path))):
            try:
                return cls._read(file)
            except (DataError, SafetensorError, KeyError, TypeError, ValueError):
                warn(f"The checkpoint {file} is damaged. Its steps are taken again.")
                file.unlink(missing_ok=True)
        return cls()

    @classmethod
    def _read(cls, path: Path) -> "Checkpoint":
        with safe_open(path, framework="pt") as file:
            if int(file.metadata()["version"]) > CHECKPOINT.version:
                raise ModelError(f"{path} was written by a newer tellapart. Upgrade tellapart.")
            if not is_intact(path):
                raise ValueError("its checksum is wrong")
            checkpoint = cls(**CHECKPOINT.checked(json.loads(file.metadata()["facts"]), path))
            for key in file.offset_keys():
                group, name = key.split("/", 1)
                getattr(checkpoint, group)[name] = file.get_tensor(key).clone()
        return checkpoint


def _spare(path: Path) -> Path:
    return path.with_suffix(".spare")
