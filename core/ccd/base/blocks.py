"""Working through many rows a block at a time, so that memory stays bounded."""

from collections.abc import Callable, Iterator

import numpy as np

ROWS_AT_ONCE = 2048

Multiply = Callable[[np.ndarray, np.ndarray], np.ndarray]


def in_blocks(items: np.ndarray, size: int = ROWS_AT_ONCE) -> Iterator[np.ndarray]:
    return (items[start : start + size] for start in range(0, len(items), size))
