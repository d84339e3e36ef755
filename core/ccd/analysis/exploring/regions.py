"""The concepts that set a group of images apart, and the dense regions of a map."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.sparse import csr_array
from scipy.special import rel_entr

_GRID = 96
_BLURS = (3.0, 1.0)
_FEWEST_IN_REGION = 6
_MOST_POINTS = 100_000


@dataclass(frozen=True)
class Excess:
    """`inside` and `outside` are the shares of images that have the concept."""

    concept: int
    images: int
    inside: float
    outside: float


@dataclass(frozen=True)
class Region:
    x: float
    y: float
    concept: int
    is_fine: bool


def _surprise(counts: np.ndarray, size: int, totals: np.ndarray, total: int) -> np.ndarray:
    """The log-likelihood ratio of each concept's count in the group, and 0 where it is no commoner there."""
    inside, overall = counts / size, totals / total
    return np.where(inside > overall, size * (rel_entr(inside, overall) + rel_entr(1 - inside, 1 - overall)), 0)


def over_represented(by_concept: csr_array, chosen: np.ndarray, among: np.ndarray, most: int = 30) -> list[Excess]:
    """`chosen` and `among` are masks of images. The most surprising comes first."""
    size, total = int(chosen.sum()), int((among | chosen).sum())
    if not size:
        return []
    counts, totals = (by_concept @ mask.astype(np.int32) for mask in (chosen, among | chosen))
    surprise = _surprise(counts, size, totals, total)
    return [
        Excess(at, int(counts[at]), counts[at] / size, (totals[at] - counts[at]) / max(total - size, 1))
        for at in np.argsort(-surprise, kind="stable")[:most].tolist()
        if surprise[at] > 0
    ]


def named_regions(points: np.ndarray, cells: csr_array) -> list[Region]:
    """Broad regions and then fine ones, the larger first. One that no concept sets apart has no name."""
    images = np.flatnonzero(~np.isnan(points[:, 0]))
    images = images[:: len(images) // _MOST_POINTS + 1]
    if len(images) < _FEWEST_IN_REGION or not cells.nnz:
        return []
    places, cells = points[images], cells[images].astype(np.float32)
    low, high = np.percentile(places, [0.2, 99.8], axis=0)
    squares = np.clip((places - low) / max((high - low).max(), 1e-9) * _GRID, 0, _GRID - 1).astype(int) @ (_GRID, 1)
    counts, totals = np.bincount(squares, minlength=_GRID**2).reshape(_GRID, _GRID), cells.sum(axis=0)
    regions = []
    for blur in _BLURS:
        basins = _summits(gaussian_filter(counts.astype(float), blur, mode="constant"))[squares]
        summits, sizes = np.unique(basins, return_counts=True)
        for summit in summits[np.argsort(-sizes, kind="stable")[: (sizes >= _FEWEST_IN_REGION).sum()]]:
            inside = np.flatnonzero(basins == summit)
            found = cells[inside].sum(axis=0)
            surprise = _surprise(found, len(inside), totals, len(images)) * (found >= max(3, 0.3 * len(inside)))
            if surprise.max() > 4:
                x, y = np.median(places[inside], axis=0).tolist()
                regions.append(Region(x, y, int(surprise.argmax()), blur != _BLURS[0]))
    return regions


def _summits(density: np.ndarray) -> np.ndarray:
    """For each square, the one where climbing the density ends."""
    around = np.lib.stride_tricks.sliding_window_view(np.pad(density, 1, constant_values=-1), (3, 3))
    down, right = np.divmod(around.reshape(-1, 9).argmax(axis=1), 3)
    uphill = np.arange(_GRID**2) + (down - 1) * _GRID + right - 1
    for _ in range(8):
        uphill = uphill[uphill]
    return uphill
