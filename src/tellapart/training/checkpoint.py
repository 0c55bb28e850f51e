"""Where a stage stands, in one safetensors file."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from tellapart.errors import ModelError, warn
from tellapart.storage import write_bytes

VERSION = 1
TENSOR_GROUPS = ("weights", "best_weights", "optimizer")


@dataclass
class Checkpoint:
    step: int = 0
    seconds: float = 0.0
    epoch_loss: float = 0.0  # summed over the steps of this epoch so far
    best_score: float = -math.inf
    curve: list[dict[str, Any]] = field(default_factory=list)
    weights: dict[str, Tensor] = field(default_factory=dict)
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    optimizer: dict[str, Tensor] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        facts = {name: value for name, value in vars(self).items() if name not in TENSOR_GROUPS}
        tensors = {
            f"{group}/{name}": tensor
            for group in TENSOR_GROUPS
            for name, tensor in getattr(self, group).items()
        }
        write_bytes(path, save(tensors, {"version": str(VERSION), "facts": json.dumps(facts)}))

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        """What ``path`` holds, or a fresh start if it is missing or damaged."""
        if not path.exists():
            return cls()
        try:
            with safe_open(path, framework="pt") as file:
                if int(file.metadata()["version"]) > VERSION:
                    raise ModelError(f"{path} was written by a newer tellapart. Upgrade tellapart.")
                checkpoint = cls(**json.loads(file.metadata()["facts"]))
                for key in file.offset_keys():
                    group, name = key.split("/", 1)
                    getattr(checkpoint, group)[name] = file.get_tensor(key).clone()
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            warn(f"The checkpoint {path} is damaged ({error}), so its stage starts again.")
            return cls()
        return checkpoint
