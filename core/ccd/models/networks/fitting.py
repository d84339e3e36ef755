"""The one training loop: the schedule, the best epoch, stopping, resuming, and running out of memory."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np

from ccd.base.errors import DAMAGED_ZIP, UserError
from ccd.base.files import staged_file
from ccd.base.parallel import map_ahead
from ccd.base.progress import Epoch
from ccd.models.inference import smaller_batch
from ccd.models.runtime import Runtime
from ccd.models.settings import OptimizerConfig

_WARM_UP_SHARE = 0.05
_BATCHES_AHEAD = 4


@dataclass(frozen=True)
class Trainer:
    title: str
    examples: int
    models: Sequence[Any]
    """Compiled. All their variables and their optimisers' go into a checkpoint."""
    kept: Any
    """The model whose weights are the result."""
    prepare: Callable[[np.ndarray, np.random.Generator], Any]
    """Makes the batch for some rows. It runs on other threads, ahead of the device."""
    step: Callable[[Any], float]
    judge: Callable[[], float | None]
    """The validation F1 after an epoch. With None, the latest epoch counts as the best."""
    reference_seconds: float = 0
    """What one example costs on the reference machine."""


@dataclass
class _Checkpoint:
    """`variables` is empty once training has run its course."""

    batch_size: int
    epochs: list[Epoch] = field(default_factory=list)
    best: list[np.ndarray] = field(default_factory=list)
    variables: list[np.ndarray] = field(default_factory=list)

    @property
    def epochs_since_best(self) -> int:
        scores = [-epoch.f1 for epoch in self.epochs if epoch.f1 is not None]
        return len(scores) - 1 - int(np.argmin(scores)) if scores else 0

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        notes = json.dumps([self.batch_size, [asdict(epoch) for epoch in self.epochs], len(self.best)])
        with staged_file(path) as staging, staging.open("wb") as file:
            np.savez(file, notes, *self.best, *self.variables)

    @classmethod
    def load(cls, path: Path) -> "_Checkpoint | None":
        try:
            with path.open("rb") as file, np.load(file) as stored:
                notes, *arrays = stored.values()
        except (*DAMAGED_ZIP, FileNotFoundError, ValueError):  # it is only a cache
            return None
        batch_size, epochs, kept = json.loads(str(notes))
        return cls(batch_size, [Epoch(**epoch) for epoch in epochs], arrays[:kept], arrays[kept:])


def train_step(model: Any, inputs: Any, targets: Any) -> float:
    return float(model.train_on_batch(inputs, targets))


def fit(
    trainer: Trainer, settings: OptimizerConfig, runtime: Runtime, checkpoint: Path | None = None
) -> list[np.ndarray]:
    """Returns the best epoch's weights. A run that is resumed ends with the same ones as a run that never broke off."""
    assert settings.epochs is not None
    # Unlike `weights`, these include the state of dropout's random numbers.
    every = (v for model in trainer.models for v in (*model.variables, *model.optimizer.variables))
    variables = list({id(variable): variable for variable in every}.values())

    def snapshot() -> list[np.ndarray]:
        return [np.array(keras.ops.convert_to_numpy(variable)) for variable in variables]

    def restore() -> None:
        for variable, value in zip(variables, state.variables, strict=True):
            variable.assign(value)

    if stored := checkpoint and _Checkpoint.load(checkpoint):
        state = stored
        what = "Resuming" if state.variables else "Reusing"
        runtime.progress.notice(f"{what} the {trainer.title} as it was after epoch {len(state.epochs)}.")
        for epoch in state.epochs:
            runtime.logger.report_epoch(epoch)
        if state.variables:
            restore()
    else:
        state = _Checkpoint(min(settings.batch_size, trainer.examples), variables=snapshot())

    runtime.progress.stop_requested.clear()
    runtime.progress.begin(
        f"Training the {trainer.title}", (settings.epochs - len(state.epochs)) * trainer.examples, True
    )
    while state.variables and not (state.epochs and runtime.progress.stop_requested.is_set()):
        try:
            loss, whole = _run_epoch(trainer, settings, len(state.epochs), state.batch_size, runtime)
        except Exception as error:
            state.batch_size = smaller_batch(error, state.batch_size, runtime.progress)
            restore()
            continue
        if not math.isfinite(loss):
            raise UserError(f"The {trainer.title} diverged in epoch {len(state.epochs) + 1}. Set a lower rate.")
        state.epochs.append(Epoch(trainer.title, len(state.epochs) + 1, settings.epochs, loss, trainer.judge()))
        if state.epochs_since_best == 0:
            state.best = [np.array(weight) for weight in trainer.kept.get_weights()]
        ended = len(state.epochs) == settings.epochs or state.epochs_since_best == settings.patience
        state.variables = [] if ended else snapshot()
        if checkpoint and whole:
            state.save(checkpoint)
        runtime.logger.report_epoch(state.epochs[-1])
    if runtime.progress.stop_requested.is_set():
        runtime.progress.notice(f"Stopped the {trainer.title} in epoch {len(state.epochs)}, and kept its best epoch.")
    return state.best


def learning_rate(settings: OptimizerConfig, step: int, steps: int) -> float:
    rate = settings.rate / (1 + settings.decay * step)
    if settings.schedule == "flat":
        return rate
    return rate * min((step + 1) / (_WARM_UP_SHARE * steps), (1 + math.cos(math.pi * step / steps)) / 2)


def _run_epoch(
    trainer: Trainer, settings: OptimizerConfig, epoch: int, batch_size: int, runtime: Runtime
) -> tuple[float, bool]:
    """Returns the mean loss, and whether the epoch ran to its end."""
    steps = -(-trainer.examples // batch_size)
    # The last batch is filled up from the first, because each new size would be compiled anew.
    order = np.resize(np.random.default_rng([runtime.seed, epoch]).permutation(trainer.examples), (steps, batch_size))

    def prepare(step: int) -> Any:
        return trainer.prepare(order[step], np.random.default_rng([runtime.seed, epoch, step + 1]))

    losses = []
    for step, batch in enumerate(map_ahead(prepare, range(steps), _BATCHES_AHEAD)):
        rate = learning_rate(settings, epoch * steps + step, (settings.epochs or 1) * steps)
        for model in trainer.models:
            getattr(model.optimizer, "inner_optimizer", model.optimizer).learning_rate = rate
        with runtime.logger.timing(batch_size * trainer.reference_seconds):
            losses.append(trainer.step(batch))
        runtime.progress.advance(min(batch_size, trainer.examples - step * batch_size))
        if runtime.progress.stop_requested.is_set():
            break
    return float(np.mean(losses)), len(losses) == steps
