"""Turning a head's raw estimates, which lie roughly between 0 and 1, into probabilities."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from ccd.base.blocks import in_blocks
from ccd.models.heads.known_rows import KnownRows
from ccd.models.training_data import Dataset

# The curve is straight between these estimates. The neutral log-odds leave an estimate about as it is, and the fit is
# pulled toward them, which keeps it sane on a handful of images.
_KNOTS = np.array([-2, 0, 0.01, 0.03, 0.1, 0.2, 0.35, 0.55, 0.8, 1.1, 3])
_NEUTRAL = np.array([-12, -5.5, -4.5, -3.5, -2.2, -1.4, -0.6, 0.2, 1.4, 3.5, 8])
_STEPS = np.linspace(_KNOTS[0], _KNOTS[-1], 501)  # 0.01 apart, so that every knot is one
_LEAST_RISE = 0.02
_EASY_BELOW = 0.01
_EASY_NEGATIVES_KEPT = 1 / 16
_CELLS_IN_CACHE = 100_000
_MOST_CELLS = 1_000_000


@dataclass(frozen=True)
class Calibration:
    """One rising curve for all concepts, shifted by how common each is. Most are too rare for a curve of their own."""

    log_odds: np.ndarray
    shifts: np.ndarray

    @classmethod
    def fit(cls, blocks: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]], frequencies: np.ndarray) -> Self:
        """Blocks are (estimates, present, known), each images × concepts, for images that the head has not seen.

        They are read only until there is enough, so they should come in no particular order.
        """
        from scipy.optimize import minimize  # slow to import, and the window only lists the heads

        commonness = np.log(frequencies) - np.average(np.log(frequencies), weights=frequencies)
        estimates, concepts, labels, weights = _sample(blocks)
        # Cells that are all but alike are pooled, which leaves the fit a few thousand rows.
        alike = np.rint(500 * np.clip(estimates, _KNOTS[0], _KNOTS[-1])) + 1j * np.rint(8 * commonness[concepts])
        pooled, rows = np.unique(alike, return_inverse=True)
        weight = np.bincount(rows, weights, len(pooled))
        target = np.bincount(rows, weights * labels, len(pooled)) / weight
        climbed = np.clip((pooled.real[:, None] / 500 - _KNOTS[:-1]) / np.diff(_KNOTS), 0, 1)
        terms = np.column_stack([np.ones(len(target)), climbed, pooled.imag / 8])
        neutral = np.array([_NEUTRAL[0], *np.diff(_NEUTRAL), 0])

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            logits, offset = terms @ parameters, parameters - neutral
            value = weight @ (np.logaddexp(0, logits) - target * logits) + offset @ offset / 2
            return value, (weight * (expit(logits) - target)) @ terms + offset

        rising = [(None, None), *[(_LEAST_RISE, None)] * climbed.shape[1], (None, None)]
        best = minimize(loss, neutral, jac=True, bounds=rising, tol=1e-7).x
        return cls(np.cumsum(best[:-1]), (best[-1] * commonness).astype(np.float32))

    @classmethod
    def fit_and_apply(cls, estimates: np.ndarray, dataset: Dataset) -> Self:
        """Turns the examples' out-of-fold estimates into probabilities, in place."""
        truth, with_partial = dataset.truth, KnownRows(dataset.truth).rests_on_partial
        labelled = np.random.default_rng(0).permutation(np.flatnonzero(truth.complete | with_partial.any()))

        def block(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            present, known = truth.dense(rows)
            return estimates[rows], present, known & (truth.complete[rows, None] | with_partial)

        calibration = cls.fit(map(block, in_blocks(labelled)), dataset.frequencies)
        step = max(1, _CELLS_IN_CACHE // estimates.shape[1])
        for start in range(0, len(dataset), step):
            estimates[start : start + step] = calibration(estimates[start : start + step])
        return calibration

    def __call__(self, estimates: np.ndarray) -> np.ndarray:
        """This runs over every score, so it stays in float32, which `interp` would not."""
        at_steps = np.interp(_STEPS, _KNOTS, self.log_odds).astype(np.float32)
        places = np.clip(
            (estimates - np.float32(_STEPS[0])) * np.float32(100), 0, len(_STEPS) - 1.001, dtype=np.float32
        )
        steps = places.astype(np.intp)
        places -= np.floor(places)
        places *= np.diff(at_steps).take(steps)
        places += at_steps.take(steps)
        odds_against = np.exp(np.minimum(-self.shifts - places, 80, out=places), out=places)
        odds_against += 1
        return np.reciprocal(odds_against, out=odds_against)


def _sample(blocks: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> list[np.ndarray]:
    """Each cell's estimate, concept, label and weight. Most cells are plain negatives, so a few stand for the rest."""
    random = np.random.default_rng(0)
    samples = []
    for estimates, present, known in blocks:
        easy = (estimates < _EASY_BELOW) & ~present
        cells = np.nonzero(known & (~easy | (random.random(easy.shape, np.float32) < _EASY_NEGATIVES_KEPT)))
        samples.append((estimates[cells], cells[1], present[cells], np.where(easy[cells], 1 / _EASY_NEGATIVES_KEPT, 1)))
        if sum(len(sample[0]) for sample in samples) > _MOST_CELLS:
            break
    return [np.concatenate(column) for column in zip(*samples, strict=True)]
