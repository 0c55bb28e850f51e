"""The one trainer: it runs a stage of weighted objectives, and keeps its best epoch."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from tellapart.core import progress
from tellapart.core.config.schema import StageConfig
from tellapart.core.errors import DivergedError
from tellapart.models import distributed
from tellapart.models.captioners.base import Captioner
from tellapart.models.devices import in_precision
from tellapart.models.features.images import Features
from tellapart.models.interrupts import uninterrupted
from tellapart.models.randomness import generator, seeded
from tellapart.text.ngrams.ragged import Ints
from tellapart.training.checkpoint import Checkpoint, Curve
from tellapart.training.objectives.base import Batch, Objective

SECONDS_BETWEEN_CHECKPOINTS = 120
STEPWISE_FACTOR, STEPWISE_EPOCHS = 0.8, 3
Objectives = Sequence[tuple[float, Objective]]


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
    precision: str
    model: Captioner
    features: Features
    objectives: Callable[[], Objectives]  # not built for a finished stage
    validate: Callable[[], dict[str, float]]  # the epoch with the best "cider" is kept
    path: Path
    log: Callable[[Curve], None]  # gets the curve so far, again and again

    def __post_init__(self) -> None:
        whole = math.ceil(len(self.features) / self.config.images_per_step)
        self._steps_per_epoch = min(self.config.steps_per_epoch or whole, whole)
        self._steps = self.config.epochs * self._steps_per_epoch
        self._optimizer = build_optimizer(self.model, self.config.weight_decay)
        self._state = distributed.first_then_others(lambda: Checkpoint.load(self.path))

    def run(self) -> Curve:
        """Train what is left. Leaves the best weights in the model, and returns the curve."""
        self.log(self._state.curve)
        if not self._is_finished:
            if self._state.step:
                self.model.load_weights(self._state.weights)
                self._state.restore_moments(self._optimizer)
            objectives = self.objectives()
            try:
                self._train(objectives)
            except KeyboardInterrupt:
                self._save()
                raise
        self.model.load_weights(self._state.best_weights)
        return self._state.curve

    @property
    def _is_finished(self) -> bool:
        return len(self._state.curve) == self.config.epochs

    def _train(self, objectives: Objectives) -> None:
        state, last_saved = self._state, time.monotonic()
        with progress.task(self.title, self._steps, state.step) as advance:
            while not self._is_finished:
                while state.step < (len(state.curve) + 1) * self._steps_per_epoch:
                    self._step(objectives)
                    advance(1)
                    if time.monotonic() - last_saved > SECONDS_BETWEEN_CHECKPOINTS:
                        self._save()
                        last_saved = time.monotonic()
                self._end_epoch()
                distributed.on_first(self._save)
                self.log(state.curve)
                last_saved = time.monotonic()

    def _step(self, objectives: Objectives) -> None:
        state, started, size = self._state, time.monotonic(), self.config.images_per_step
        epoch, place = divmod(state.step, self._steps_per_epoch)
        order = generator(self.seed, f"{self.name} order", epoch).permutation(len(self.features))
        rows = order[place * size : (place + 1) * size]
        seed = int(generator(self.seed, f"{self.name} step", state.step).integers(2**63))
        loss = backpropagate(self.model, objectives, self.features, rows, seed, self.precision)
        if not math.isfinite(loss):
            raise self._diverged(f"the loss became {loss} at step {state.step + 1}")
        rate = learning_rate(self.config, state.step, self._steps_per_epoch)
        with uninterrupted():
            optimizer_step(self._optimizer, rate, self.config.gradient_clip)
            state.epoch_loss += loss
            state.step += 1
            state.seconds += time.monotonic() - started

    def _end_epoch(self) -> None:
        state, started = self._state, time.monotonic()
        self._check_weights()
        with in_precision(self.precision, self.features.device):
            scores = self.validate()
        epoch, loss = len(state.curve) + 1, state.epoch_loss / self._steps_per_epoch
        with uninterrupted():
            state.seconds += time.monotonic() - started
            place = {"stage": self.name, "step": state.step, "epoch": epoch}
            state.curve.append(place | {"seconds": state.seconds, "loss": loss} | scores)
            state.epoch_loss = 0.0
            if scores["cider"] >= state.best_score:
                state.best_score, state.best_weights = scores["cider"], _copy(self.model.weights())
        progress.note(
            f"{self.title}, epoch {epoch} of {self.config.epochs}: loss {loss:.3f}, "
            f"validation CIDEr {scores['cider']:.1f}, CIDErBtw {scores['ciderbtw']:.1f}"
        )

    def _save(self) -> None:
        if not distributed.is_first():
            return
        self._check_weights()
        with uninterrupted():
            self._state.weights, self._state.optimizer = {}, {}
            if not self._is_finished:
                self._state.weights = self.model.weights()
                self._state.keep_moments(self._optimizer)
            self._state.save(self.path)

    def _check_weights(self) -> None:
        if not all(weight.isfinite().all() for weight in self.model.weights().values()):
            raise self._diverged(f"the weights became NaN by step {self._state.step}")

    def _diverged(self, what: str) -> DivergedError:
        return DivergedError(
            f"{self.title}: {what}. Run the command again with a lower "
            f"stages.{self.name}.learning_rate."
        )


def _copy(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.to("cpu", copy=True) for name, tensor in weights.items()}


def build_optimizer(model: nn.Module, weight_decay: float) -> torch.optim.Optimizer:
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    groups = [
        {"params": [weight for weight in trained if weight.ndim > 1], "weight_decay": weight_decay},
        {"params": [weight for weight in trained if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, fused=True)


def backpropagate(
    model: Captioner,
    objectives: Objectives,
    features: Features,
    rows: Ints,
    seed: int,
    precision: str,
) -> float:
    """The loss of the whole batch (DCR eq. 5). Every process ends with its whole gradient."""
    # With too few images to go round, each process takes them all and counts for less.
    is_short = len(rows) < distributed.count()
    scale = 1 / distributed.count() if is_short else 1.0
    with distributed.alone() if is_short else nullcontext():
        own = np.array(distributed.share(rows.tolist()))
        batch = Batch(own, features.batch(own), seed)
        with seeded(seed, "dropout", distributed.rank()), in_precision(precision, features.device):
            losses = [scale * weight * part(model, batch) for weight, part in objectives]
    loss = torch.stack(losses).sum()
    loss.backward()
    distributed.all_reduce_gradients(model)
    return distributed.all_reduce(loss.detach()).item()


def optimizer_step(optimizer: torch.optim.Optimizer, learning_rate: float, clip: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = learning_rate
        for weight in group["params"]:
            if weight.grad is not None:
                weight.grad.clamp_(-clip, clip)  # clip_grad_value_ goes over it twice
    optimizer.step()
    optimizer.zero_grad()
