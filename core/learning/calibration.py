"""Turning a head's raw estimates, which lie roughly between 0 and 1, into probabilities."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

# Weights of: the estimate, its logarithm, the concept's log frequency, and 1. These leave an estimate about as it is,
# and the fit is pulled toward them, which keeps it sane on a handful of images.
_NEUTRAL = np.array([3.0, 1.0, 0.0, -0.9])
_FLOOR = 0.02
_EASY_NEGATIVES_KEPT = 1 / 16


@dataclass(frozen=True)
class Calibration:
    """One rising curve for all concepts, shifted by how common each is. Most are too rare for a curve of their own."""

    weights: np.ndarray
    log_frequencies: np.ndarray

    @classmethod
    def fit(cls, blocks: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]], frequencies: np.ndarray) -> Self:
        """Blocks are (estimates, present, known), each images × concepts, for images that the head has not seen."""
        log_frequencies = np.log(frequencies).astype(np.float32)
        random = np.random.default_rng(0)
        samples = []
        for estimates, present, known in blocks:
            easy = (estimates < _FLOOR) & ~present
            rows, columns = np.nonzero(known & (~easy | (random.random(easy.shape, np.float32) < _EASY_NEGATIVES_KEPT)))
            value = estimates[rows, columns]
            weight = np.where(easy[rows, columns], 1 / _EASY_NEGATIVES_KEPT, 1)
            terms = [value, _logarithm(value), log_frequencies[columns], np.ones_like(value)]
            samples.append(np.stack([*terms, present[rows, columns], weight]))
        *_, target, weight = table = np.concatenate(samples, axis=1)

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logits, offset = weights @ table[:4], weights - _NEUTRAL
            value = weight @ (np.logaddexp(0, logits) - target * logits) + offset @ offset / 2
            return value, table[:4] @ (weight * (expit(logits) - target)) + offset

        rising = [(0.1, None), (0, None), (None, None), (None, None)]
        return cls(minimize(loss, _NEUTRAL, jac=True, bounds=rising).x.astype(np.float32), log_frequencies)

    def __call__(self, estimates: np.ndarray) -> np.ndarray:
        slope, log_slope, frequency_slope, offset = self.weights
        shifts = frequency_slope * self.log_frequencies + offset
        return expit(slope * estimates + log_slope * _logarithm(estimates) + shifts)


def _logarithm(estimates: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(estimates, 0) + np.float32(_FLOOR))
