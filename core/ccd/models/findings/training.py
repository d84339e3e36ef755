"""Training one concept's scorers, for all folds at once, on batches that are half positive."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, softmax

from ccd.models.findings.examples import Examples, Mark
from ccd.models.findings.patches import VIEWS
from ccd.models.findings.rows import Rows
from ccd.models.findings.scorers import Bags, Scorers

_HALF_BATCH = 8
_WARM_UP_STEPS, _MOMENTUM, _SMOOTHING = 10, 0.9, 0.99
_SHARE_OF_PATCHES_IN_GRADIENT = 1 / 6
# A marked image is drawn this many times as often as another.
_MARKED_WEIGHT = 3
# The deviation, in patches, of the bell that a mark puts on the patches: that of a point, and the least for a box.
_POINT_SPREAD, _LEAST_BOX_SPREAD = 0.8, 0.6


@dataclass(frozen=True)
class Schedule:
    """`mark_weight` is that of the marks' loss, beside the labels'. See `_shift` for `shift`."""

    steps: int
    rate: float
    mark_weight: float
    decay: float
    shift: float = 0

    @classmethod
    def linear(cls, targets: np.ndarray) -> Self:
        """Stopping early is the regulariser, so both the steps and the rate grow with the rarer class."""
        rarer = rarer_class(targets)
        return cls(
            min(1000, 150 + 2 * rarer), float(np.clip(7e-4 * rarer**0.5, 0.004, 0.015)), mark_weight=0.3, decay=0.1
        )

    @classmethod
    def deep(cls, targets: np.ndarray) -> Self:
        linear = cls.linear(targets)
        return cls(linear.steps, min(0.01, linear.rate), mark_weight=0.7, decay=0.3, shift=0.4)


def rarer_class(targets: np.ndarray) -> int:
    """Returns the count of positives or of negatives among one concept's targets, whichever is smaller."""
    return int(min((targets == 1).sum(), (targets == 0).sum()))


def train(
    start: Scorers,
    rows: Rows,
    examples: Examples,
    concept: int,
    seen: np.ndarray,
    schedule: Schedule,
    random: np.random.Generator,
    emphasis: np.ndarray | float = 1,
) -> Scorers:
    """Returns the mean of the weights over the second half of the steps. The concept must be both present and absent.

    `seen` (scorers, images) says which images each scorer learns from. `emphasis` makes images likelier to be drawn.
    """
    targets, marks = examples.targets[:, concept], examples.marks_of(concept)
    weights = np.ones(len(targets)) * emphasis
    weights[list(marks)] *= _MARKED_WEIGHT
    batches = np.hstack([_draw(weights * (targets == label), schedule.steps, random) for label in (1, 0)])

    scorers, mean = (Scorers(*(array.copy() for array in start.arrays)) for _ in range(2))
    optimiser = _Adam(scorers, schedule)
    for step, batch in enumerate(batches):
        bags = Bags.of(rows.take(examples.images[batch]), random.integers(VIEWS, size=len(batch)))
        if schedule.shift:
            _shift(bags, schedule.shift, random)
        outputs = scorers(bags)
        counted = seen[:, batch].astype(np.float32) / len(batch)
        by_logit = counted * (expit(outputs.logits) - targets[batch])
        by_local = np.zeros_like(outputs.attention)
        for at, image in enumerate(batch.tolist()):
            if image in marks:
                # The loss is minus the log of the attention under each mark, so any patch there will do. Asking for
                # all of them teaches the scorer healthy tissue.
                wanted = outputs.attention[:, at, None] * _bells(marks[image], bags.places[at], bags.grids[at])
                error = outputs.attention[:, at] - (wanted / wanted.sum(axis=2, keepdims=True)).mean(axis=1)
                by_local[:, at] = schedule.mark_weight * counted[:, at, None] * error
        draws = random.random(len(bags.steps), np.float32)
        optimiser.step(scorers.gradients(bags, outputs, by_logit, by_local, _SHARE_OF_PATCHES_IN_GRADIENT, draws))
        if (averaged := step + 1 - len(batches) // 2) > 0:
            for average, array in zip(mean.arrays, scorers.arrays, strict=True):
                average += (array - average) / averaged
    return mean


def _draw(weights: np.ndarray, steps: int, random: np.random.Generator) -> np.ndarray:
    """Returns (steps, half a batch) of images. Systematic sampling gives each its share of the draws to within one."""
    count, order = steps * _HALF_BATCH, random.permutation(np.flatnonzero(weights))
    ends = np.cumsum(weights[order])
    drawn = order[np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count)]
    return random.permutation(drawn).reshape(steps, _HALF_BATCH)


def _shift(bags: Bags, amount: float, random: np.random.Generator) -> None:
    """Adds to each bag a share of the difference between two others' means, so that an image is harder to memorise."""
    steps = bags.steps.reshape(*bags.places.shape[:2], -1)
    means = amount * steps[:, ::4].mean(axis=1, keepdims=True)
    steps += random.permutation(means) - random.permutation(means)


def _bells(marks: Sequence[Mark], places: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Returns (marks, patches); each row sums to 1. A mark on dropped background goes to the nearest patches."""
    corners, sizes = np.array([[(mark.y, mark.x), (mark.height, mark.width)] for mark in marks]).transpose(1, 0, 2)
    is_box = sizes.any(axis=1, keepdims=True)
    spreads = np.where(is_box, np.maximum(sizes * grid / 4, _LEAST_BOX_SPREAD), _POINT_SPREAD) / grid
    distances = np.square((places - (corners + sizes / 2)[:, None]) / spreads[:, None]).sum(axis=2)
    return softmax(-distances / 2, axis=1)


class _Adam:
    """AdamW, in place. Direct weights share a step size, so that faint components, which overfit, are learnt last."""

    def __init__(self, scorers: Scorers, schedule: Schedule) -> None:
        self._scorers, self._schedule, self._count = scorers, schedule, 0
        self._state = [(array, np.zeros_like(array), np.zeros_like(array)) for array in scorers.arrays]

    def step(self, gradients: list[np.ndarray]) -> None:
        self._count += 1
        rate = self._schedule.rate * min(1, self._count / _WARM_UP_STEPS)
        for (array, momentum, power), gradient in zip(self._state, gradients, strict=True):
            squares = np.square(gradient)
            if array is self._scorers.direct:
                squares = squares.mean(axis=2, keepdims=True)
            momentum += (1 - _MOMENTUM) * (gradient - momentum)
            power += (1 - _SMOOTHING) * (squares - power)
            move = momentum / (1 - _MOMENTUM**self._count) / (np.sqrt(power / (1 - _SMOOTHING**self._count)) + 1e-8)
            if array is self._scorers.bias:
                array -= 10 * rate * move
            else:
                array -= rate * (move + self._schedule.decay * array)
