"""What is known about each image and concept, once decisions are laid over imported labels."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array


class State(StrEnum):
    PRESENT = "present"
    ABSENT = "absent"
    UNSURE = "unsure"
    UNDECIDED = "undecided"


def cell_matrix(cells: ArrayLike, shape: tuple[int, int]) -> csr_array:
    """A boolean images × concepts matrix that is true at each (image, concept) pair."""
    pairs = np.asarray(cells, np.int32).reshape(-1, 2)
    return csr_array((np.ones(len(pairs), bool), (pairs[:, 0], pairs[:, 1])), shape=shape)


def widened(cells: csr_array, concept_count: int) -> csr_array:
    """With empty columns for the concepts that were added since."""
    return csr_array((cells.data, cells.indices, cells.indptr), shape=(cells.shape[0], concept_count))


@dataclass(frozen=True)
class Truth:
    """Boolean images × concepts matrices, and which images are fully labelled.

    On a `complete` image, whatever is neither present nor unsure is absent. Elsewhere only the marked cells are known.
    """

    present: csr_array
    absent: csr_array
    unsure: csr_array
    complete: np.ndarray

    @classmethod
    def combine(
        cls, imported: csr_array, has_row: np.ndarray, decided: dict[State, csr_array], confirmed: np.ndarray
    ) -> Self:
        """A decision overrides the imported label of its concept, and a confirmation those of its whole image."""
        standing = imported.copy()
        standing.data &= np.repeat(~confirmed, np.diff(imported.indptr))
        overridden = decided[State.ABSENT] + decided[State.UNSURE]
        present = (standing > overridden) + decided[State.PRESENT]
        return cls(present, decided[State.ABSENT], decided[State.UNSURE], has_row | confirmed)

    def of(self, images: np.ndarray) -> Self:
        return type(self)(self.present[images], self.absent[images], self.unsure[images], self.complete[images])

    def of_concepts(self, concepts: np.ndarray) -> Self:
        return type(self)(self.present[:, concepts], self.absent[:, concepts], self.unsure[:, concepts], self.complete)

    def says_anything(self) -> np.ndarray:
        """For each image, whether any of its concepts is known."""
        return self.complete | ((self.present + self.absent).sum(axis=1) > 0)

    def dense(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(present, known): boolean arrays of images × concepts."""
        present, absent, unsure = (cells[images].toarray() for cells in (self.present, self.absent, self.unsure))
        return present, present | absent | (self.complete[images, None] & ~unsure)
