"""A concept's 2×2 table of suggestions against labels, and the figures that a clinician reads from it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from ccd.domain.intervals import Estimate, Ratio, shares
from ccd.domain.labels import Truth

# Each figure as (right, wrong), in terms of (true positives, false positives, false negatives, true negatives).
_SIDES = np.array(
    [
        [[1, 0, 0, 0], [0, 0, 1, 0]],  # sensitivity
        [[0, 0, 0, 1], [0, 1, 0, 0]],  # specificity
        [[1, 0, 0, 0], [0, 1, 0, 0]],  # PPV
        [[0, 0, 0, 1], [0, 0, 1, 0]],  # NPV
        [[1, 0, 0, 0], [0, 1, 1, 0]],  # the Jaccard index J, a plain share, from which F1 is 2J / (1 + J)
    ]
)


@dataclass(frozen=True, slots=True)
class Confusion:
    """Counts of images. Those marked unsure are in none."""

    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int
    sensitivity: Estimate
    specificity: Estimate
    ppv: Estimate
    npv: Estimate
    f1: Estimate

    @property
    def positives(self) -> int:
        return self.true_positives + self.false_negatives

    @property
    def negatives(self) -> int:
        return self.false_positives + self.true_negatives

    @classmethod
    def of_concept(cls, suggested: np.ndarray, positives: np.ndarray, unsure: np.ndarray, patients: np.ndarray) -> Self:
        """`suggested` and `patients` (numbered from 0) have an entry for each image. The others are indices."""
        cells = np.where(suggested, 1, 3)
        cells[positives] -= 1
        cells[unsure] = 4
        table = np.bincount(5 * patients + cells, minlength=5 * (patients.max() + 1)).reshape(-1, 5).astype(float)
        return cls.of_sums((np.ones(len(table)) @ table)[None, :4], (table.T @ table)[None, :4, :4])[0]

    @classmethod
    def of_sums(cls, totals: np.ndarray, products: np.ndarray) -> list[Self]:
        """From the sums over patients of the four counts, (concepts, 4), and of their products, (concepts, 4, 4)."""
        figures = shares(np.einsum("fsi,ci->cfs", _SIDES, totals), _SIDES @ products[:, None] @ _SIDES.swapaxes(1, 2))
        figures[:, -1] *= 2 / (1 + figures[:, -1])
        return [
            cls(*counts, *(Estimate.of(*figure) for figure in each))
            for counts, each in zip(totals.astype(int).tolist(), figures.tolist(), strict=True)
        ]


@dataclass(frozen=True)
class PatientCounts:
    """Sparse patients × concepts counts of images, and each patient's number of images."""

    hits: csr_array
    false_alarms: csr_array
    misses: csr_array
    unsure: csr_array
    sizes: np.ndarray

    @classmethod
    def of(cls, suggested: csr_array, truth: Truth, patients: np.ndarray) -> Self:
        """`suggested` and `truth` are images × concepts. `patients` numbers each image's patient from 0."""
        members = csr_array((np.ones(len(patients)), (patients, np.arange(len(patients)))))
        judged = suggested.astype(bool) > truth.unsure
        cells = judged.multiply(truth.present), judged > truth.present, truth.present > judged, truth.unsure
        return cls(*(members @ each for each in cells), np.bincount(patients).astype(float))  # type: ignore[call-arg]

    def confusions(self, concepts: np.ndarray) -> list[Confusion]:
        parts = [each[:, concepts] for each in (self.hits, self.false_alarms, self.misses, self.unsure)]
        # True negatives are dense, so they are taken as each patient's images less the four sparse counts.
        totals, products = np.empty((len(concepts), 5)), np.empty((len(concepts), 5, 5))
        totals[:, 4], products[:, 4, 4] = self.sizes.sum(), self.sizes @ self.sizes
        for at, part in enumerate(parts):
            totals[:, at] = part.sum(axis=0)
            products[:, at, 4] = products[:, 4, at] = self.sizes @ part
            for other in range(at + 1):
                products[:, at, other] = products[:, other, at] = part.multiply(parts[other]).sum(axis=0)
        to_table = np.vstack([np.eye(3, 5), [-1, -1, -1, -1, 1]])
        return Confusion.of_sums(totals @ to_table.T, to_table @ products @ to_table.T)

    def macro_f1(self) -> Ratio:
        """The mean of each concept's own F1, over the concepts that some image has."""
        parts, wholes = 2 * self.hits, 2 * self.hits + self.false_alarms + self.misses
        weights = ((self.hits + self.misses).sum(axis=0) > 0) / np.maximum(wholes.sum(axis=0), 1)
        return Ratio(parts @ weights, wholes @ weights)

    def patients_by_label(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns, for each concept, how many patients have an image with it, and how many one without it."""
        positives = self.hits + self.misses
        not_negative = (positives + self.unsure).tocoo()
        has_none = not_negative.col[not_negative.data == self.sizes[not_negative.row]]
        return (positives > 0).sum(axis=0), len(self.sizes) - np.bincount(has_none, minlength=positives.shape[1])
