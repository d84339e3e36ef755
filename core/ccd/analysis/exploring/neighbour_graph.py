"""Every point's nearest neighbours, for maps and for finding duplicates. The window must not import this."""

import numpy as np

from ccd.analysis.exploring.neighbours import nearest

_EXACT_UP_TO = 10_000
_CELL_SIZE = 256
_CELLS_SEARCHED = 10


def neighbour_graph(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns (rows, distances) of each point's nearest points, itself included, each of shape (points, count).

    Of many points, only nearby k-means cells are searched. For 70,000 × 128 on one core that takes 2.5 s and finds 99%
    of the neighbours; scikit-learn's exact search takes 32 s.
    """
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
    from sklearn.cluster import MiniBatchKMeans  # takes 0.9 s to import, which a small project need not pay

    # Unlike KMeans, it sums in one order on any number of threads, so the same seed gives the same map.
    count = len(points) // _CELL_SIZE
    k_means = MiniBatchKMeans(
        count,
        init="random",
        n_init=1,
        max_iter=5,
        batch_size=16 * count,
        max_no_improvement=None,
        compute_labels=False,
        random_state=0,
    )
    return k_means.fit(points[np.random.default_rng(0).permutation(len(points))[: 48 * count]]).cluster_centers_
