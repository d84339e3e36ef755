"""The arrays that a head learns from and scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ccd.storage.cache import CachedRows


@dataclass(frozen=True)
class Features:
    """Feature vectors by image id, from one or more extractors side by side. With no `shares`, all count alike."""

    parts: Sequence[CachedRows]
    shares: Sequence[int] = ()
    patches: Sequence[CachedRows] = ()
    """For a head that reads patches: one from each extractor that has them."""
    output_layer: tuple[np.ndarray, np.ndarray] | None = None
    """The kernel and bias that the first extractor was trained under, if any."""

    @property
    def widths(self) -> list[int]:
        return [part.values.shape[1] for part in self.parts]

    @property
    def images(self) -> np.ndarray:
        """The sorted ids of the images that every extractor has features for."""
        return np.flatnonzero(np.all([part.rows >= 0 for part in (*self.parts, *self.patches)], axis=0))

    def take(self, images: np.ndarray) -> np.ndarray:
        """Returns float32 vectors of shape (images, sum of the widths)."""
        return np.concatenate([part.take(images) for part in self.parts], axis=1, dtype=np.float32)
