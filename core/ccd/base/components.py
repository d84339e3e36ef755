"""Connected components. SciPy's take longer to import than a small project takes to make."""

import numpy as np


def connected_components(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns for each of `count` nodes the lowest that the edges from `first` to `second` join it to."""
    roots = np.arange(count)
    while (apart := roots[first] != roots[second]).any():
        first, second = first[apart], second[apart]
        ends = roots[first], roots[second]
        np.minimum.at(roots, np.maximum(*ends), np.minimum(*ends))
        while ((above := roots[roots]) != roots).any():
            roots = above
    return roots
