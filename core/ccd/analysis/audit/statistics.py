"""How concepts are distributed over images."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ccd.domain.labels import Truth
from ccd.domain.splits import Split


@dataclass(frozen=True)
class Distribution:
    mean: float
    deviation: float
    quartiles: list[float]
    """Five values: the minimum, the three quartiles and the maximum."""

    @classmethod
    def of(cls, counts: np.ndarray) -> Self:
        counts = counts if len(counts) else np.zeros(1)
        return cls(float(counts.mean()), float(counts.std()), np.percentile(counts, [0, 25, 50, 75, 100]).tolist())


@dataclass(frozen=True)
class SplitStatistics:
    """Of the split's fully labelled images, and the concepts that they have."""

    split: str
    images: int
    concepts: int
    concepts_per_image: Distribution
    images_per_concept: Distribution
    share_with_none: float
    unseen_in_training: int


def positives_in(truth: Truth, images: np.ndarray) -> np.ndarray:
    """Returns, for each concept, how many fully labelled images of the mask have it."""
    return truth.present[images & truth.complete].sum(axis=0)


def split_statistics(truth: Truth, splits: np.ndarray) -> list[SplitStatistics]:
    """Returns the statistics of each split that has a fully labelled image."""
    in_training, found = positives_in(truth, splits == Split.TRAIN), []
    for split in Split:
        if len(sizes := truth.present[(splits == split) & truth.complete].sum(axis=1)):
            positives = positives_in(truth, splits == split)
            counts = Distribution.of(sizes), Distribution.of(positives[positives > 0])
            unseen, concepts = int(((positives > 0) & (in_training == 0)).sum()), int((positives > 0).sum())
            found.append(SplitStatistics(split, len(sizes), concepts, *counts, float((sizes == 0).mean()), unseen))
    return found
