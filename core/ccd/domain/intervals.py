"""95% intervals that take the patient, not the image, as the unit of evidence.

Patients are resampled by a Bayesian bootstrap, with one more patient added who is wholly wrong (for the lower end) or
wholly right (for the upper), so that a few perfect images never look certain. The resampled share is very nearly a
beta variable, whose quantile is taken in place of drawing. With one yes or no for each patient this is exactly the
Clopper–Pearson interval.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

_TAIL = 0.025


@dataclass(frozen=True, slots=True)
class Estimate:
    """A figure and its 95% interval. `value` is None where nothing was counted."""

    value: float | None
    low: float = 0.0
    high: float = 1.0

    @classmethod
    def of(cls, value: float, low: float, high: float) -> Self:
        return cls(None) if value != value else cls(float(value), float(min(low, value)), float(max(high, value)))

    @property
    def interval(self) -> tuple[float, float]:
        return self.low, self.high


def lower_end(totals: np.ndarray, products: np.ndarray, tail: float = _TAIL) -> np.ndarray:
    """The lower bound of right / (right + wrong), which misses with chance `tail`.

    `totals` (..., 2) are the sums over patients of (right, wrong), and `products` (..., 2, 2) those of their products.
    """
    from scipy.special import betaincinv  # not needed to start the window

    right, total = totals[..., 0], totals.sum(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        added = products.sum(axis=(-1, -2)) / total  # the size of a typical image's patient
        patients, mean = total / added, right / (total + added)
        sides = np.stack([1 - mean, -mean], axis=-1)
        spread = np.einsum("...i,...ij,...j", sides, products, sides) + np.square(mean * added)
        variance = spread / np.square(total + added) * (patients + 1) / (patients + 2)
        evidence = np.maximum(mean * (1 - mean) / variance - 1, 1)
        return np.where(right > 0, betaincinv(mean * evidence, (1 - mean) * evidence, tail), 0)


def shares(totals: np.ndarray, products: np.ndarray) -> np.ndarray:
    """Takes what `lower_end` takes. Returns shape (..., 3): the share (NaN if nothing was counted), low and high."""
    with np.errstate(invalid="ignore"):
        share = totals[..., 0] / totals.sum(axis=-1)
    high = 1 - lower_end(totals[..., ::-1], products[..., ::-1, ::-1])
    return np.stack([share, lower_end(totals, products), high], axis=-1)


def independent_shares(right: ArrayLike, wrong: ArrayLike) -> np.ndarray:
    """As `shares`, where each count is of a different patient."""
    totals = np.stack(np.broadcast_arrays(right, wrong), axis=-1).astype(float)
    return shares(totals, totals[..., None] * np.eye(2))


@dataclass(frozen=True)
class Ratio:
    """A figure from 0 to 1 that is sum(parts) / sum(wholes), with an entry of each for every patient."""

    parts: np.ndarray
    wholes: np.ndarray

    @classmethod
    def of(cls, patients: np.ndarray, parts: ArrayLike, wholes: ArrayLike = 1.0) -> Self:
        """From an entry for each image. `patients` numbers them from 0. With no `wholes`, it is the mean of `parts`."""
        return cls(*(np.bincount(patients, np.broadcast_to(each, patients.shape)) for each in (parts, wholes)))

    def estimate(self) -> Estimate:
        sides = np.stack([self.parts, self.wholes - self.parts])
        return Estimate.of(*shares(sides.sum(axis=1), sides @ sides.T))

    def minus(self, other: "Ratio") -> Estimate:
        """The paired difference from another figure of the same patients, from −1 to 1."""
        if not (self.wholes.any() and other.wholes.any()):
            return Estimate(None, -1, 1)
        (ours, our_weights, our_pulls), (theirs, their_weights, their_pulls) = self._linear(), other._linear()
        weights = (our_weights + their_weights) / 2
        gaps = (ours - theirs) * weights + our_pulls - their_pulls
        halved = Ratio((weights + gaps) / 2, weights).estimate()
        return Estimate.of(ours - theirs, 2 * halved.low - 1, 2 * halved.high - 1)

    def _linear(self) -> tuple[float, np.ndarray, np.ndarray]:
        """The figure, each patient's weight in it, and how far each pulls it."""
        total = self.wholes.sum()
        value = float(self.parts.sum() / total)
        return value, self.wholes / total, (self.parts - value * self.wholes) / total


def auc_intervals(auc: np.ndarray, positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    """Returns shape (concepts, 2): Newcombe's score interval, from the numbers of positive and negative patients."""
    true = np.linspace(0, 1, 1001)
    half = ((positives + negatives) / 2)[:, None]
    variance = true * (1 - true) * (1 + (half - 1) * ((1 - true) / (2 - true) + true / (1 + true)))
    reach = 1.96 * np.sqrt(np.maximum(variance, 0) / np.maximum(positives * negatives, 1)[:, None])
    fits = np.abs(auc[:, None] - true) <= reach + true[1]
    return np.column_stack([true[fits.argmax(axis=1)], true[::-1][fits[:, ::-1].argmax(axis=1)]])
