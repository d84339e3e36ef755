"""A detector's output."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

_BLOCK_CELLS = 8_000_000


def positions_in(ids: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted id stands among the ascending `ids`, or -1."""
    found = np.minimum(np.searchsorted(ids, wanted), len(ids) - 1)
    return np.where(ids[found] == wanted, found, -1)


@dataclass(frozen=True)
class Scores:
    """Probabilities as float32 images × concepts, usually memory-mapped, with the project's ids in ascending order.

    Unreadable images and concepts that the detector does not model have no row or column.
    """

    values: np.ndarray
    images: np.ndarray
    concepts: np.ndarray

    def covers(self, images: np.ndarray) -> np.ndarray:
        return positions_in(self.images, images) >= 0

    def rows(self, images: np.ndarray) -> np.ndarray:
        """Of images that it covers."""
        return self.values[np.searchsorted(self.images, images)]

    def of_image(self, image: int) -> dict[int, float]:
        row = positions_in(self.images, np.array([image]))[0]
        return {} if row < 0 else dict(zip(self.concepts.tolist(), self.values[row].tolist(), strict=True))

    def of_concept(self, concept: int, image_count: int) -> np.ndarray:
        """One score for each image of the project; NaN where there is none."""
        scores = np.full(image_count, np.nan, np.float32)
        column = positions_in(self.concepts, np.array([concept]))[0]
        if column >= 0:
            scores[self.images] = self.values[:, column]
        return scores

    def at_least(self, threshold: float | np.ndarray, images: np.ndarray, concept_count: int) -> csr_array:
        """The scores that reach a positive threshold (one, or one a column), as `images` × the project's concepts."""
        blocks = [csr_array((0, concept_count), dtype=np.float32)]
        for values in self._blocks(images):
            rows, columns = np.divmod(np.flatnonzero(values >= np.float32(threshold)), values.shape[1])
            cells = (values[rows, columns], (rows, self.concepts[columns]))
            blocks.append(csr_array(cells, shape=(len(values), concept_count)))
        return vstack(blocks, format="csr")

    def _blocks(self, images: np.ndarray) -> Iterator[np.ndarray]:
        rows = positions_in(self.images, images)
        step = max(1, _BLOCK_CELLS // len(self.concepts))
        for start in range(0, len(rows), step):
            block = rows[start : start + step]
            values = self.values[block]
            values[block < 0] = 0
            yield values
