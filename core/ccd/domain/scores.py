"""A detector's output."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.sparse import csc_array, csr_array, vstack

_BLOCK_CELLS = 8_000_000
STRONG = np.float32(0.03)


def positions_in(ids: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted id stands among the ascending `ids`, or -1."""
    found = np.minimum(np.searchsorted(ids, wanted), len(ids) - 1)
    return np.where(ids[found] == wanted, found, -1)


@dataclass(frozen=True)
class Scores:
    """Probabilities as float32 images × concepts, usually memory-mapped, with the project's ids in ascending order.

    Unreadable images and concepts that the detector does not model have no row or column. A large run also keeps its
    `strong` scores by column, so that a filter need not read gigabytes.
    """

    values: np.ndarray
    images: np.ndarray
    concepts: np.ndarray
    strong: csc_array | None = None
    learnt: np.ndarray = field(default_factory=lambda: np.array([], np.int64))
    """The images whose labels have shaped their own scores. One that is held out later cannot judge the run."""
    trained: np.ndarray = field(default_factory=lambda: np.array([], np.int64))
    """The images that the detector was trained on, whether or not their own scores are out-of-fold."""
    groups: np.ndarray | None = None
    """For each row, a number for its patient as that was known in training."""

    def regrouped(self, groups: np.ndarray) -> Self:
        """With the images that are now known to share a patient with a training image counted as learnt.

        `groups` numbers the patients of all the project's images today.
        """
        if self.groups is None or not len(self.trained):
            return self
        now, is_trained = groups[self.images], np.isin(self.images, self.trained)
        least, most = np.full(now.max() + 1, np.iinfo(np.int64).max), np.full(now.max() + 1, -1)
        np.minimum.at(least, now[is_trained], self.groups[is_trained])
        np.maximum.at(most, now[is_trained], self.groups[is_trained])
        is_leaked = (least[now] < self.groups) | (most[now] > self.groups)
        return replace(self, learnt=np.union1d(self.learnt, self.images[is_leaked]))

    def to_judge(self, mask: np.ndarray, allow_learnt: bool = False) -> np.ndarray:
        """The ids of those images of the mask that have scores."""
        images = self.images[mask[self.images]]
        return images if allow_learnt else images[~np.isin(images, self.learnt)]

    def covers(self, images: np.ndarray) -> np.ndarray:
        return positions_in(self.images, images) >= 0

    def rows(self, images: np.ndarray) -> np.ndarray:
        """Of images that it covers."""
        return self.values[np.searchsorted(self.images, images)]

    def of_image(self, image: int) -> dict[int, float]:
        row = positions_in(self.images, np.array([image]))[0]
        return {} if row < 0 else dict(zip(self.concepts.tolist(), self.values[row].tolist(), strict=True))

    def of_concept(self, concept: int, image_count: int, least: float = 1) -> np.ndarray:
        """One score for each image of the project; NaN where there is none.

        One that is under both `least` and STRONG may be given as 0.
        """
        scores = np.full(image_count, np.nan, np.float32)
        column = positions_in(self.concepts, np.array([concept]))[0]
        if column >= 0 and self.strong is not None and least >= STRONG:
            span = slice(*self.strong.indptr[column : column + 2])
            scores[self.images] = 0
            scores[self.images[self.strong.indices[span]]] = self.strong.data[span]
        elif column >= 0:
            scores[self.images] = self.values[:, column]
        return scores

    def at_least(self, threshold: float | np.ndarray, images: np.ndarray, concept_count: int) -> csr_array:
        """The scores that reach a positive threshold (one, or one a column), as `images` × the project's concepts."""
        cutoffs = np.broadcast_to(np.float32(threshold), len(self.concepts))
        if self.strong is not None and cutoffs.min() >= STRONG and 20 * len(images) > len(self.images):
            strong, sizes = self.strong, np.diff(self.strong.indptr)
            kept = np.flatnonzero(strong.data >= np.repeat(cutoffs, sizes))
            columns = np.repeat(self.concepts.astype(np.int32), np.diff(np.searchsorted(kept, strong.indptr)))
            # An image with no scores takes the last row, which is empty.
            cells = csr_array(
                (strong.data[kept], (strong.indices[kept], columns)), (len(self.images) + 1, concept_count)
            )
            return cells[positions_in(self.images, images)]
        blocks = [csr_array((0, concept_count), dtype=np.float32)]
        for values in self._blocks(images):
            rows, columns = np.divmod(np.flatnonzero(values >= cutoffs), values.shape[1])
            blocks.append(
                csr_array((values[rows, columns], (rows, self.concepts[columns])), (len(values), concept_count))
            )
        return vstack(blocks, format="csr")

    def _blocks(self, images: np.ndarray) -> Iterator[np.ndarray]:
        rows = positions_in(self.images, images)
        step = max(1, _BLOCK_CELLS // len(self.concepts))
        for start in range(0, len(rows), step):
            block = rows[start : start + step]
            values = self.values[block]
            values[block < 0] = 0
            yield values
