"""The images by which thresholds are judged, laid out concept by concept."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from ccd.domain.labels import Truth
from ccd.domain.metrics import ranking_quality
from ccd.domain.scores import Scores
from ccd.domain.splits import Split
from ccd.domain.thresholds import levels_reached

MOST_IMAGES = 40_000
MOST_CELLS = 200_000_000
_IMAGES_AT_ONCE = 256
_CONCEPTS_AT_ONCE = 256


def evaluation_images(scores: Scores, truth: Truth, splits: np.ndarray, with_training: bool) -> np.ndarray:
    """Fully labelled, not learnt, and never of the test split. Past the limits, a sample, validation first."""
    chosen: list[np.ndarray] = []
    for split in [Split.VALID, Split.TRAIN][: 1 + with_training]:
        chosen.append(within_limits(scores.to_judge(truth.complete & (splits == split)), scores, sum(map(len, chosen))))
    return np.sort(np.concatenate(chosen))


def within_limits(images: np.ndarray, scores: Scores, taken: int = 0) -> np.ndarray:
    """An even sample of the images that fits an EvaluationSet which has `taken` images already."""
    room = min(MOST_IMAGES, MOST_CELLS // len(scores.concepts)) - taken
    return images[np.linspace(0, len(images), min(len(images), room), endpoint=False).astype(int)]


@dataclass(frozen=True)
class EvaluationSet:
    """Matrices are modelled concepts × images. An unsure cell has level 0, so it is never a false alarm.

    `true_sizes` count each image's concepts, modelled or not.
    """

    images: np.ndarray
    concepts: np.ndarray
    levels: np.ndarray
    present: csr_array
    unsure: csr_array
    true_sizes: np.ndarray

    @classmethod
    def of(cls, scores: Scores, truth: Truth, images: np.ndarray) -> Self:
        levels = np.empty((len(scores.concepts), len(images)), np.uint16)
        for start in range(0, len(images), _IMAGES_AT_ONCE):
            block = slice(start, start + _IMAGES_AT_ONCE)
            levels[:, block] = levels_reached(scores.rows(images[block])).T
        labels = truth.of(images)
        present, unsure = (csr_array(cells[:, scores.concepts].T) for cells in (labels.present, labels.unsure))
        for cells in (present, unsure):
            cells.eliminate_zeros()
        levels[unsure.nonzero()] = 0
        return cls(images, scores.concepts, levels, present, unsure, labels.present.sum(axis=1))

    @cached_property
    def rows(self) -> dict[int, int]:
        """By concept."""
        return {concept: row for row, concept in enumerate(self.concepts.tolist())}

    def positives(self, row: int) -> np.ndarray:
        return self.present.indices[self.present.indptr[row] : self.present.indptr[row + 1]]

    def unsure_images(self, row: int) -> np.ndarray:
        return self.unsure.indices[self.unsure.indptr[row] : self.unsure.indptr[row + 1]]


def concept_rankings(scores: Scores, truth: Truth, images: np.ndarray) -> np.ndarray:
    """Returns shape (2, modelled concepts): ROC AUC and average precision on these images. NaN where undefined."""
    rows, blocks = np.searchsorted(scores.images, images), []
    labels = truth.of(images)
    for start in range(0, len(scores.concepts), _CONCEPTS_AT_ONCE):
        span = slice(start, start + _CONCEPTS_AT_ONCE)
        values = np.asfortranarray(scores.values[rows, span])
        present, unsure = (cells[:, scores.concepts[span]].toarray("F") for cells in (labels.present, labels.unsure))
        blocks.append(ranking_quality(values, present, ~unsure))
    return np.hstack(blocks)
