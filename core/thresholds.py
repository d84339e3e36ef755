"""Choosing the threshold at which a score becomes a suggestion."""

import numpy as np
from scipy.sparse import csr_array

from core.labels import Truth
from core.metrics import Counts
from core.scores import Scores

GRID = np.arange(1, 200) / 200
_IMAGES_AT_ONCE = 4096


def f1_curve(scores: Scores, truth: Truth, images: np.ndarray) -> np.ndarray:
    """The mean per-image F1 of these fully labelled images at each threshold of GRID."""
    total = np.zeros(len(GRID))
    for start in range(0, len(images), _IMAGES_AT_ONCE):
        block = images[start : start + _IMAGES_AT_ONCE]
        labels = truth.of(block)
        candidates = scores.at_least(GRID[0], block, labels.present.shape[1])
        judged = candidates - candidates.multiply(labels.unsure)
        hits = _count_reaching_each_threshold(judged.multiply(labels.present))
        true = labels.present.sum(axis=1)[:, None]
        total += Counts(hits, _count_reaching_each_threshold(judged), true).f1().sum(axis=0)
    return total / len(images)


def _count_reaching_each_threshold(scores: csr_array) -> np.ndarray:
    """images × GRID."""
    cells = scores.tocoo()
    levels = len(GRID) + 1
    reached = np.searchsorted(GRID.astype(np.float32), cells.data, side="right")
    histogram = np.bincount(cells.row * levels + reached, minlength=cells.shape[0] * levels).reshape(-1, levels)
    return np.cumsum(histogram[:, :0:-1], axis=1)[:, ::-1]


def best_threshold(scores: Scores, truth: Truth, images: np.ndarray) -> float:
    return _peak(GRID, f1_curve(scores, truth, images))


def median_threshold(scores: Scores, truth: Truth, images: np.ndarray) -> float:
    """As UA.PT 2019: the median of the best thresholds, on a grid of 0.01, in five folds of the images."""
    folds = [images[start::5] for start in range(min(5, len(images)))]
    return float(np.median([_peak(GRID[1::2], f1_curve(scores, truth, fold)[1::2]) for fold in folds]))


def _peak(thresholds: np.ndarray, curve: np.ndarray) -> float:
    """The middle one of the best, which leaves a margin on both sides when scores separate cleanly."""
    best = np.flatnonzero(curve >= curve.max() - 1e-12)
    return float(thresholds[best[len(best) // 2]])
