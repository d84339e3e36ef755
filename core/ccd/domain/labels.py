"""What is known about each image and concept, once decisions are laid over imported labels."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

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


def on_rows(cells: csr_array, rows: np.ndarray) -> csr_array:
    """The cells of the rows where the mask `rows` is true."""
    kept = cells.copy()
    kept.data &= np.repeat(rows, np.diff(cells.indptr))
    kept.eliminate_zeros()
    return kept


@dataclass(frozen=True)
class ImportedLabels:
    """What label files say of one image. A table of columns speaks only of its `scope`.

    A list speaks of every concept but the `unknown` ones, which only tables of columns have brought in.
    """

    present: Set[int]
    unsure: Set[int] = frozenset()
    scope: Set[int] | None = None
    unknown: Set[int] = frozenset()
    columns: Set[int] = frozenset()
    """Of a list that is being imported: the concepts that a table of columns has added to it."""


@dataclass(frozen=True)
class Truth:
    """Boolean matrices of shape (images, concepts), and the mask of the images that are fully labelled.

    On a `complete` image, whatever is neither present nor unsure is absent. Elsewhere only the marked cells are known.
    """

    present: csr_array
    absent: csr_array
    unsure: csr_array
    """Left out of training and of every metric."""
    complete: np.ndarray
    unknown: csr_array | None = None
    """The part of `unsure` of which nobody has spoken: concepts that an image's label table has no column for."""

    @property
    def doubted(self) -> csr_array:
        """What a reader or a label file has called unsure, or readers differ on."""
        return self.unsure if self.unknown is None else self.unsure > self.unknown

    def with_decisions(self, decided: Mapping[State, csr_array], confirmed: np.ndarray) -> Self:
        """A decision overrides the imported label of its concept, and a confirmation those of its whole image."""
        overridden = decided[State.PRESENT] + decided[State.ABSENT] + decided[State.UNSURE]

        def kept(cells: csr_array) -> csr_array:
            return on_rows(cells, ~confirmed) > overridden

        return type(self)(
            kept(self.present) + decided[State.PRESENT],
            kept(self.absent) + decided[State.ABSENT],
            kept(self.unsure) + decided[State.UNSURE],
            self.complete | confirmed,
            None if self.unknown is None else kept(self.unknown),
        )

    def without(self, images: np.ndarray) -> Self:
        """With nothing known of these images."""
        if not len(images):
            return self
        kept = ~np.isin(np.arange(len(self.complete)), images)
        present, absent, unsure = (on_rows(cells, kept) for cells in (self.present, self.absent, self.unsure))
        unknown = None if self.unknown is None else on_rows(self.unknown, kept)
        return type(self)(present, absent, unsure, self.complete & kept, unknown)

    def known_among(self, cells: csr_array) -> csr_array:
        """Those of the cells that are known to be present or absent."""
        return (on_rows(cells, self.complete) > self.unsure) + cells.multiply(self.present + self.absent)

    def is_open(self, concept: int) -> np.ndarray:
        """For each image, whether no label and no decision speaks of the concept."""

        def column(cells: csr_array) -> np.ndarray:
            return cells[:, [concept]].toarray()[:, 0]

        is_unknown = False if self.unknown is None else column(self.unknown)
        return is_unknown | ~(self.complete | column(self.present) | column(self.absent) | column(self.unsure))

    def of(self, images: np.ndarray) -> Self:
        return self._indexed(images, self.complete[images])

    def of_concepts(self, concepts: np.ndarray) -> Self:
        return self._indexed((slice(None), concepts), self.complete)

    def _indexed(self, index: Any, complete: np.ndarray) -> Self:
        unknown = None if self.unknown is None else self.unknown[index]
        return type(self)(self.present[index], self.absent[index], self.unsure[index], complete, unknown)

    def says_anything(self) -> np.ndarray:
        """For each image, whether any of its concepts is known."""
        return self.complete | ((self.present + self.absent).sum(axis=1) > 0)

    def dense(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(present, known): boolean arrays of images × concepts."""
        present, absent, unsure = (cells[images].toarray() for cells in (self.present, self.absent, self.unsure))
        return present, present | absent | (self.complete[images, None] & ~unsure)
