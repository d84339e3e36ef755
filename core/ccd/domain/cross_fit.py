"""The record of a tuning that was repeated without each fold of its patients."""

import base64
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

FOLDS = 5
# Keys that stand beside concept ids: the global threshold, and the one that a submission uses in its place.
GLOBAL, CHALLENGE = -1, -2


def patient_folds(groups: np.ndarray) -> np.ndarray:
    """Returns a fold from 0 to FOLDS − 1 for each image. Images of one group share a fold."""
    distinct, numbers = np.unique(groups, return_inverse=True)
    return (np.random.default_rng(0).permutation(len(distinct)) % FOLDS)[numbers]


@dataclass(frozen=True)
class CrossFit:
    """`levels` holds, by concept or key, the level found on all the images and then the one found without each fold.

    A level of 0 means that the concept follows the global threshold.
    """

    method: str
    levels: Mapping[int, tuple[int, ...]]
    packed_folds: str

    @classmethod
    def of(cls, method: str, levels: Mapping[int, tuple[int, ...]], images: np.ndarray, folds: np.ndarray) -> Self:
        by_id = np.zeros(images.max(initial=-1) + 1, np.uint8)
        by_id[images] = folds + 1
        return cls(method, levels, base64.b64encode(zlib.compress(by_id.tobytes())).decode())

    def images_and_folds(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the ids of the images that were tuned on, and the fold of each."""
        by_id = np.frombuffer(zlib.decompress(base64.b64decode(self.packed_folds)), np.uint8)
        images = np.flatnonzero(by_id)
        return images, by_id[images] - 1

    def choices(self, images: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Returns, for each image, the index into `levels` of a level that its patient had no part in.

        `groups` has an entry for every image of the project.
        """
        tuned_on, folds = self.images_and_folds()
        is_known = tuned_on < len(groups)
        by_group = np.zeros(groups.max() + 1, np.uint8)
        by_group[groups[tuned_on[is_known]]] = folds[is_known] + 1
        return by_group[groups[images]]

    def renumbered(self, keys: Mapping[int, int], images: np.ndarray | None = None) -> Self:
        """Keeps only the levels in `keys`, under their new keys. `images` gives each old image's new id, or -1."""
        levels = {keys[key]: each for key, each in self.levels.items() if key in keys}
        if images is None:
            return type(self)(self.method, levels, self.packed_folds)
        old, folds = self.images_and_folds()
        new = np.append(images, -1)[np.minimum(old, len(images))]
        return self.of(self.method, levels, new[new >= 0], folds[new >= 0])
