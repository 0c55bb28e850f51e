"""The one trainer: it runs a stage of weighted objectives, and keeps its best epoch."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from tellapart import progress
from tellapart.captioners.base import Captioner
from tellapart.config.schema import StageConfig
from tellapart.errors import ModelError
from tellapart.objectives.base import Batch, Objective
from tellapart.training.checkpoint import Checkpoint
from tellapart.training.randomness import generator, seeded
from tellapart.vision.features import Features

SECONDS_BETWEEN_CHECKPOINTS = 120
STEPWISE_FACTOR, STEPWISE_EPOCHS = 0.8, 3


def learning_rate(config: StageConfig, step: int, steps_per_epoch: int) -> float:
    steps = config.epochs * steps_per_epoch
    warmup = config.warmup * steps
    if step < warmup:
        return config.learning_rate * min(1, (step + 1) / warmup)
    if config.decay == "linear":
        return config.learning_rate * (steps - step) / (steps - warmup)
    if config.decay == "stepwise":
        return config.learning_rate * STEPWISE_FACTOR ** (
            step // steps_per_epoch // STEPWISE_EPOCHS
        )
    return config.learning_rate


@dataclass
class Stage:
    name: str
    title: str  # names the model and the stage in progress reports
    config: StageConfig
    seed: int
    model: Captioner
    features: Features
    objectives: Callable[[], Sequence[tuple[float, Objective]]]  # not built for a finished stage
    validate: Callable[[], dict[str, float]]  # the epoch with the best "cider" is kept
    path: Path

    def __post_init__(self) -> None:
        self._steps_per_epoch = math.ceil(len(self.features) / self.config.images_per_step)
        self._steps = self.config.epochs * self._steps_per_epoch
        self._optimizer = _optimizer(self.model, self.config.weight_decay)
        self._checkpoint = Checkpoint.load(self.path)

    def run(self) -> list[dict[str, Any]]:
        """Train what is left. Leaves the best weights in the model, and returns the curve."""
        if self._checkpoint.step < self._steps:
            self._restore()
            self._train(self.objectives())
        self.model.load_state_dict(self._checkpoint.best_weights)
        return self._checkpoint.curve

    def _train(self, objectives: Sequence[tuple[float, Objective]]) -> None:
        state = self._checkpoint
        last_saved = time.monotonic()
        with progress.task(self.title, self._steps, state.step) as advance:
            while state.step < self._steps:
                started = time.monotonic()
                state.epoch_loss += self._step(objectives)
                state.step += 1
                state.seconds += time.monotonic() - started
                advance(1)
                epoch_ended = state.step % self._steps_per_epoch == 0
                if epoch_ended:
                    self._end_epoch()
                if epoch_ended or time.monotonic() - last_saved > SECONDS_BETWEEN_CHECKPOINTS:
                    self._save()
                    last_saved = time.monotonic()

    def _step(self, objectives: Sequence[tuple[float, Objective]]) -> float:
        step, size = self._checkpoint.step, self.config.images_per_step
        epoch, place = divmod(step, self._steps_per_epoch)
        order = generator(self.seed, f"{self.name} order", epoch).permutation(len(self.features))
        rows = order[place * size : (place + 1) * size]
        with seeded(self.seed, f"{self.name} step", step) as random:
            batch = Batch(rows, self.features.batch(rows), random)
            # DCR eq. 5.
            loss = torch.stack(
                [weight * part(self.model, batch) for weight, part in objectives]
            ).sum()
        value = loss.item()
        if not math.isfinite(value):
            raise ModelError(
                f"{self.title}: the loss became {value} at step {step + 1}. The last checkpoint "
                f"is intact. Lower stages.{self.name}.learning_rate, and use a new output folder."
            )
        loss.backward()
        nn.utils.clip_grad_value_(self.model.parameters(), self.config.gradient_clip)
        for group in self._optimizer.param_groups:
            group["lr"] = learning_rate(self.config, step, self._steps_per_epoch)
        self._optimizer.step()
        self._optimizer.zero_grad()
        return value

    def _end_epoch(self) -> None:
        state, started = self._checkpoint, time.monotonic()
        scores = self.validate()
        state.seconds += time.monotonic() - started
        epoch, loss = state.step // self._steps_per_epoch, state.epoch_loss / self._steps_per_epoch
        place = {"stage": self.name, "step": state.step, "epoch": epoch, "seconds": state.seconds}
        state.curve.append(place | {"loss": loss} | scores)
        state.epoch_loss = 0.0
        if scores["cider"] >= state.best_score:
            state.best_score, state.best_weights = scores["cider"], _copy(self.model.state_dict())
        progress.note(
            f"{self.title}, epoch {epoch} of {self.config.epochs}: loss {loss:.3f}, "
            f"validation CIDEr {scores['cider']:.1f}, CIDErBtw {scores['ciderbtw']:.1f}"
        )

    def _save(self) -> None:
        state = self._checkpoint
        state.weights, state.optimizer = {}, {}
        if state.step < self._steps:
            state.weights = self.model.state_dict()
            for index, moments in self._optimizer.state_dict()["state"].items():
                state.optimizer |= {f"{index}/{name}": value for name, value in moments.items()}
        state.save(self.path)

    def _restore(self) -> None:
        if not self._checkpoint.step:
            return
        self.model.load_state_dict(self._checkpoint.weights)
        moments: dict[int, dict[str, Tensor]] = {}
        for key, value in self._checkpoint.optimizer.items():
            index, name = key.split("/")
            moments.setdefault(int(index), {})[name] = value
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})


def _optimizer(model: nn.Module, weight_decay: float) -> torch.optim.Optimizer:
    matrices = [weight for weight in model.parameters() if weight.ndim > 1]
    biases_and_gains = [weight for weight in model.parameters() if weight.ndim <= 1]
    groups = [
        {"params": matrices, "weight_decay": weight_decay},
        {"params": biases_and_gains, "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, fused=True)


def _copy(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.to("cpu", copy=True) for name, tensor in weights.items()}
