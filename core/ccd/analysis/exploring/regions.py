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
class Enrichment:
    """A concept that is over-represented in a selection, with its prevalence inside and outside the selection."""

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


def _log_likelihood_ratios(counts: np.ndarray, size: int, totals: np.ndarray, total: int) -> np.ndarray:
    """Returns the log-likelihood ratio of each concept's count in the group, and 0 where it is no commoner there."""
    inside, overall = counts / size, totals / total
    return np.where(inside > overall, size * (rel_entr(inside, overall) + rel_entr(1 - inside, 1 - overall)), 0)


def over_represented(by_concept: csr_array, chosen: np.ndarray, among: np.ndarray, most: int = 30) -> list[Enrichment]:
    """Returns concepts by falling log-likelihood ratio. `chosen` and `among` are masks of images."""
    size, total = int(chosen.sum()), int((among | chosen).sum())
    if not size:
        return []
    counts, totals = (by_concept @ mask.astype(np.int32) for mask in (chosen, among | chosen))
    ratios = _log_likelihood_ratios(counts, size, totals, total)
    return [
        Enrichment(at, int(counts[at]), counts[at] / size, (totals[at] - counts[at]) / max(total - size, 1))
        for at in np.argsort(-ratios, kind="stable")[:most].tolist()
        if ratios[at] > 0
    ]


def named_regions(points: np.ndarray, cells: csr_array) -> list[Region]:
    """Returns the dense regions that some concept sets apart: broad ones and then fine ones, the larger first."""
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
        basins = _local_maxima(gaussian_filter(counts.astype(float), blur, mode="constant"))[squares]
        summits, sizes = np.unique(basins, return_counts=True)
        for summit in summits[np.argsort(-sizes, kind="stable")[: (sizes >= _FEWEST_IN_REGION).sum()]]:
            inside = np.flatnonzero(basins == summit)
            found = cells[inside].sum(axis=0)
            ratios = _log_likelihood_ratios(found, len(inside), totals, len(images)) * (
                found >= max(3, 0.3 * len(inside))
            )
            if ratios.max() > 4:
                x, y = np.median(places[inside], axis=0).tolist()
                regions.append(Region(x, y, int(ratios.argmax()), blur != _BLURS[0]))
    return regions


def _local_maxima(density: np.ndarray) -> np.ndarray:
    """Returns, for each grid square, the local maximum that climbing the density leads to."""
    around = np.lib.stride_tricks.sliding_window_view(np.pad(density, 1, constant_values=-1), (3, 3))
    down, right = np.divmod(around.reshape(-1, 9).argmax(axis=1), 3)
    uphill = np.arange(_GRID**2) + (down - 1) * _GRID + right - 1
    for _ in range(8):
        uphill = uphill[uphill]
    return uphill
