"""Putting features on one scale before a head sees them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ccd.base.blocks import in_blocks
from ccd.models.features import Features

_MOST_ROWS = 8192
# One image in bfloat16 and in float32 gives 0.99 or more. Different images stay under 0.95.
_SAME_IMAGE_COSINE = 0.98


@dataclass(frozen=True)
class Standardiser:
    """Gives vectors an expected length of 1, to which each extractor adds its share, however many values it has."""

    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, features: Features, images: np.ndarray) -> Self:
        sample = features.take(images[:: -(-len(images) // _MOST_ROWS)])
        scales, shares = [], features.shares or [1] * len(features.parts)
        deviations = np.split(sample.std(axis=0), np.cumsum(features.widths)[:-1])
        for deviation, share in zip(deviations, shares, strict=True):
            # The floor keeps a value that hardly varied in training from swamping the rest when it does vary.
            scale = 1 / np.maximum(deviation, max(0.1 * deviation.mean(), 1e-6))
            scales.append(scale / max(np.linalg.norm(scale * deviation), 1) * (share / sum(shares)) ** 0.5)
        return cls(sample.mean(axis=0), np.concatenate(scales).astype(np.float32))

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.mean) * self.scale

    def directions(self, vectors: np.ndarray) -> np.ndarray:
        """Returns standardised vectors of length 1, so that their products are cosines."""
        scaled = self(vectors)
        scaled /= np.maximum(np.sqrt(np.einsum("ij,ij->i", scaled, scaled))[:, None], 1e-12)
        return scaled

    def is_among(self, vectors: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """Returns a mask of the vectors whose direction is one of those `kept`, of shape (images, features)."""
        directions, found = self.directions(vectors), np.zeros(len(vectors), bool)
        for block in in_blocks(kept, _MOST_ROWS):
            found |= (directions @ block.T.astype(np.float32)).max(axis=1) > _SAME_IMAGE_COSINE
        return found
