"""Images that belong together."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Duplicates:
    images: list[int]
    identical: bool


def several_sharing(images: np.ndarray, keys: np.ndarray) -> list[np.ndarray]:
    """The groups of two or more images with one key, in the order of their first."""
    shared = np.bincount(keys)[keys] > 1
    order = np.argsort(keys[shared], kind="stable")
    groups = np.split(images[shared][order], np.flatnonzero(np.diff(keys[shared][order])) + 1)
    return sorted(filter(len, groups), key=lambda group: group[0])
