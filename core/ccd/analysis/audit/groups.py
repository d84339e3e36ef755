"""Images that belong together."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Duplicates:
    images: list[int]
    identical: bool


def groups_sharing_a_key(images: np.ndarray, keys: np.ndarray) -> list[np.ndarray]:
    """Returns the groups of two or more images that have the same key, ordered by their first image."""
    shared = np.bincount(keys)[keys] > 1
    order = np.argsort(keys[shared], kind="stable")
    groups = np.split(images[shared][order], np.flatnonzero(np.diff(keys[shared][order])) + 1)
    return sorted(filter(len, groups), key=lambda group: group[0])
