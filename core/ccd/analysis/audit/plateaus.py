"""Rates of label mistakes, read off the concepts that the detector has mastered.

Scores predict the labels as they are, faults included: where one MRI in twenty lacks its label, the scores of plain
MRIs level off near 0.95. On such a plateau the pictures leave no doubt, so the labels that disagree are the mistakes.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ccd.analysis.audit.noise_model import NoiseRates

_FEWEST_OF_EACH = 10
# The median positive must reach this share of the highest scores. A lower plateau is a detector that cannot tell.
_FLATNESS, _LOWEST_PLATEAU = 0.9, 0.7


@dataclass(frozen=True)
class Plateaus:
    """By concept: the scores of plain negatives and of plain positives. With no plateau, these are 0 and 1, and the
    rates are 0.
    """

    low: np.ndarray
    high: np.ndarray
    rates: NoiseRates

    @classmethod
    def find(cls, present: np.ndarray, known: np.ndarray, scores: np.ndarray) -> Self:
        """The arrays have shape (images, concepts)."""
        (low, omitted, false), high = np.zeros((3, scores.shape[1])), np.ones(scores.shape[1])
        for at in np.flatnonzero(np.minimum(present.sum(axis=0), (known & ~present).sum(axis=0)) >= _FEWEST_OF_EACH):
            values, labels = scores[known[:, at], at], present[known[:, at], at]
            median, upper, top = np.percentile(values[labels], [50, 75, 95])
            lower, negative_median = np.percentile(values[~labels], [25, 50])
            if median >= max(_FLATNESS * top, _LOWEST_PLATEAU) and negative_median <= 1 - _LOWEST_PLATEAU:
                omitted[at], false[at] = 1 - labels[values >= median].mean(), labels[values <= negative_median].mean()
                low[at], high[at] = max(lower, false[at]), min(upper, 1 - omitted[at])
        return cls(low, high, NoiseRates(omitted, false))

    def are_mistakes(self, concepts: np.ndarray, is_labelled: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Returns, for each cell, whether its score alone makes a mistake likelier than not."""
        low, high = self.low[concepts], self.high[concepts]
        chance = np.clip((scores - low) / np.maximum(high - low, 1e-6), 0, 1)
        omitted, false = self.rates.omitted[concepts], self.rates.false[concepts]
        return np.where(is_labelled, false * (1 - chance) > chance, omitted * chance > 1 - chance)
