"""Choosing one threshold for all concepts. `f1` arguments hold each image's F1 at each level of GRID."""

import numpy as np

from ccd.domain.cross_fit import FOLDS
from ccd.domain.threshold_evaluator import GRID


def best_level(f1: np.ndarray) -> int:
    return _peak(GRID, f1.mean(axis=1))


def median_level(f1: np.ndarray) -> int:
    """As UA.PT 2019: the median of the best thresholds, on a grid of 0.01, in five folds of the images."""
    peaks = [_peak(GRID[1::2], f1[1::2, start::FOLDS].mean(axis=1)) for start in range(min(FOLDS, f1.shape[1]))]
    return int(np.median(peaks))


def _peak(levels: np.ndarray, curve: np.ndarray) -> int:
    """The middle one of the best, which leaves a margin on both sides when scores separate cleanly."""
    best = np.flatnonzero(curve >= curve.max() - 1e-12)
    return int(levels[best[len(best) // 2]])
