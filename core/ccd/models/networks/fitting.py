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
from ccd.models.context import Workbench
from ccd.models.inference import smaller_batch
from ccd.models.recipe import Descent

_WARM_UP_SHARE = 0.05
_BATCHES_AHEAD = 4


@dataclass(frozen=True)
class Course:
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
class _Standing:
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
    def load(cls, path: Path) -> "_Standing | None":
        try:
            with path.open("rb") as file, np.load(file) as stored:
                notes, *arrays = stored.values()
        except (*DAMAGED_ZIP, FileNotFoundError, ValueError):  # it is only a cache
            return None
        batch_size, epochs, kept = json.loads(str(notes))
        return cls(batch_size, [Epoch(**epoch) for epoch in epochs], arrays[:kept], arrays[kept:])


def train_step(model: Any, inputs: Any, targets: Any) -> float:
    return float(model.train_on_batch(inputs, targets))


def fit(course: Course, settings: Descent, bench: Workbench, checkpoint: Path | None = None) -> list[np.ndarray]:
    """The best epoch's weights. A run that is resumed ends with the same ones as a run that never broke off."""
    assert settings.epochs is not None
    # Unlike `weights`, these include the state of dropout's random numbers.
    every = (v for model in course.models for v in (*model.variables, *model.optimizer.variables))
    variables = list({id(variable): variable for variable in every}.values())

    def snapshot() -> list[np.ndarray]:
        return [np.array(keras.ops.convert_to_numpy(variable)) for variable in variables]

    def restore() -> None:
        for variable, value in zip(variables, standing.variables, strict=True):
            variable.assign(value)

    if stored := checkpoint and _Standing.load(checkpoint):
        standing = stored
        what = "Resuming" if standing.variables else "Reusing"
        bench.progress.notice(f"{what} the {course.title} as it was after epoch {len(standing.epochs)}.")
        for epoch in standing.epochs:
            bench.report_epoch(epoch)
        if standing.variables:
            restore()
    else:
        standing = _Standing(min(settings.batch_size, course.examples), variables=snapshot())

    bench.progress.stop_requested.clear()
    bench.progress.begin(
        f"Training the {course.title}", (settings.epochs - len(standing.epochs)) * course.examples, True
    )
    while standing.variables and not (standing.epochs and bench.progress.stop_requested.is_set()):
        try:
            loss, whole = _run_epoch(course, settings, len(standing.epochs), standing.batch_size, bench)
        except Exception as error:
            standing.batch_size = smaller_batch(error, standing.batch_size, bench.progress)
            restore()
            continue
        if not math.isfinite(loss):
            raise UserError(f"The {course.title} diverged in epoch {len(standing.epochs) + 1}. Set a lower rate.")
        standing.epochs.append(Epoch(course.title, len(standing.epochs) + 1, settings.epochs, loss, course.judge()))
        if standing.epochs_since_best == 0:
            standing.best = [np.array(weight) for weight in course.kept.get_weights()]
        ended = len(standing.epochs) == settings.epochs or standing.epochs_since_best == settings.patience
        standing.variables = [] if ended else snapshot()
        if checkpoint and whole:
            standing.save(checkpoint)
        bench.report_epoch(standing.epochs[-1])
    if bench.progress.stop_requested.is_set():
        bench.progress.notice(f"Stopped the {course.title} in epoch {len(standing.epochs)}, and kept its best epoch.")
    return standing.best


def learning_rate(settings: Descent, step: int, steps: int) -> float:
    rate = settings.rate / (1 + settings.decay * step)
    if settings.schedule == "flat":
        return rate
    return rate * min((step + 1) / (_WARM_UP_SHARE * steps), (1 + math.cos(math.pi * step / steps)) / 2)


def _run_epoch(course: Course, settings: Descent, epoch: int, batch_size: int, bench: Workbench) -> tuple[float, bool]:
    """The mean loss, and whether the epoch ran to its end."""
    steps = -(-course.examples // batch_size)
    # The last batch is filled up from the first, because each new size would be compiled anew.
    order = np.resize(np.random.default_rng([bench.seed, epoch]).permutation(course.examples), (steps, batch_size))

    def prepare(step: int) -> Any:
        return course.prepare(order[step], np.random.default_rng([bench.seed, epoch, step + 1]))

    losses = []
    for step, batch in enumerate(map_ahead(prepare, range(steps), _BATCHES_AHEAD)):
        rate = learning_rate(settings, epoch * steps + step, (settings.epochs or 1) * steps)
        for model in course.models:
            getattr(model.optimizer, "inner_optimizer", model.optimizer).learning_rate = rate
        with bench.timing(batch_size * course.reference_seconds):
            losses.append(course.step(batch))
        bench.progress.advance(min(batch_size, course.examples - step * batch_size))
        if bench.progress.stop_requested.is_set():
            break
    return float(np.mean(losses)), len(losses) == steps
