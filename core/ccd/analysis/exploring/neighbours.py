"""Nearest neighbours by Euclidean distance."""

import numpy as np
from scipy.sparse import csr_array

from ccd.storage.cache import CachedRows

_EXACT_UP_TO = 10_000
_CELL_SIZE = 256
_CELLS_SEARCHED = 10
_DISTANCES_AT_ONCE = 8_000_000


def nearest(queries: np.ndarray, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each query, the rows of its nearest points and their distances, nearest first."""
    count, half_norms = min(count, len(points)), np.einsum("ij,ij->i", points, points) / 2
    rows, distances = np.empty((len(queries), count), np.int32), np.empty((len(queries), count), np.float32)
    step = max(1, _DISTANCES_AT_ONCE // len(points))
    for start in range(0, len(queries), step):
        block = queries[start : start + step]
        far = block @ points.T
        np.subtract(half_norms, far, out=far)
        best = far.argmin(axis=1)[:, None] if count == 1 else np.argpartition(far, count - 1, axis=1)[:, :count]
        best = np.take_along_axis(best, np.argsort(np.take_along_axis(far, best, 1), axis=1, kind="stable"), 1)
        squares = 2 * np.take_along_axis(far, best, 1) + np.einsum("ij,ij->i", block, block)[:, None]
        rows[start : start + step], distances[start : start + step] = best, np.sqrt(np.maximum(squares, 0))
    return rows, distances


def neighbour_graph(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """As `nearest` of each point among all, itself included. Of many points, only nearby k-means cells are searched."""
    if len(points) <= _EXACT_UP_TO:
        return nearest(points, points, count)
    centres = _centres(points)
    cells = nearest(points, centres, _CELLS_SEARCHED)[0]
    members = _rows_by_cell(cells[:, 0], len(centres))
    rows, distances = np.zeros((len(points), count), np.int32), np.full((len(points), count), np.inf, np.float32)
    for probed in cells.T:
        for asking, held in zip(_rows_by_cell(probed, len(centres)), members, strict=True):
            if len(asking) and len(held):
                found, gaps = nearest(points[asking], points[held], count)
                found, gaps = np.hstack([rows[asking], held[found]]), np.hstack([distances[asking], gaps])
                best = np.argsort(gaps, axis=1, kind="stable")[:, :count]
                rows[asking], distances[asking] = np.take_along_axis(found, best, 1), np.take_along_axis(gaps, best, 1)
    short = np.isinf(distances[:, -1])
    rows[short], distances[short] = nearest(points[short], points, count)
    return rows, distances


def _rows_by_cell(cells: np.ndarray, count: int) -> list[np.ndarray]:
    order = np.argsort(cells, kind="stable")
    return np.split(order, np.searchsorted(cells[order], np.arange(1, count)))


def _centres(points: np.ndarray) -> np.ndarray:
    count = len(points) // _CELL_SIZE
    sample = points[np.random.default_rng(0).permutation(len(points))[: 48 * count]]
    centres = sample[:count]
    for _ in range(5):
        cells = nearest(sample, centres, 1)[0][:, 0]
        members = csr_array((np.ones(len(sample), np.float32), (cells, np.arange(len(sample)))))
        sizes = members.sum(axis=1)
        centres = (members @ sample)[sizes > 0] / sizes[sizes > 0, None]
    return centres


class SimilarCases:
    def __init__(self, vectors: CachedRows) -> None:
        self._vectors = vectors
        self._half_norms = np.einsum("ij,ij->i", vectors.values, vectors.values) / 2

    def find(self, image: int, among: np.ndarray, count: int) -> np.ndarray:
        """Of the images in the mask `among`, the nearest to this one, first to last."""
        values, rows = self._vectors.values, self._vectors.rows
        candidates = np.flatnonzero(among & (rows >= 0) & (np.arange(len(rows)) != image))
        if rows[image] < 0 or not len(candidates):
            return candidates[:0]
        far = (self._half_norms - values @ values[rows[image]])[rows[candidates]]
        best = np.argpartition(far, min(count, len(far)) - 1)[:count]
        return candidates[best[np.argsort(far[best], kind="stable")]]
