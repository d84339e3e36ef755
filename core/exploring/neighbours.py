"""Nearest neighbours by Euclidean distance."""

import numpy as np
from scipy.sparse import csr_array

from core.project.cache import CachedRows

_EXACT_UP_TO = 10_000
_CELL_SIZE = 256
_CELLS_SEARCHED = 16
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
    cells = nearest(points, centres, 4)[0]
    order = np.argsort(cells[:, 0], kind="stable")
    members = np.split(order, np.searchsorted(cells[order, 0], np.arange(1, len(centres))))
    sizes = np.array([len(each) for each in members])
    rows, distances = np.empty((len(points), count), np.int32), np.empty((len(points), count), np.float32)
    for own in filter(len, members):
        # The cells that its own points lie near are the ones that hold their neighbours.
        ranked = np.argsort(-np.bincount(cells[own].ravel(), minlength=len(centres)), kind="stable")
        ranked = np.r_[cells[own[0], 0], ranked[ranked != cells[own[0], 0]]]
        enough = np.searchsorted(np.cumsum(sizes[ranked]), max(_CELLS_SEARCHED * _CELL_SIZE, count)) + 1
        candidates = np.concatenate([members[cell] for cell in ranked[:enough]])
        found, distances[own] = nearest(points[own], points[candidates], count)
        rows[own] = candidates[found]
    return rows, distances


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
