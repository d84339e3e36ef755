"""An image's row in the patch cache: its tokens, projected and in 8 bits, and where they lie."""

import hashlib
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from scipy.linalg import eigh

from ccd.models.findings.patches import PATCHES, VIEWS, centres

# Raise this whenever the same image would get another row.
VERSION = 1
COMPONENTS = 184
# A patch's place follows its components, so that a head can tell left from right in the mirrored view too.
FEATURES = COMPONENTS + 2
# Features have a mean variance of 1, and are stored in steps of this size.
STEP = 0.1

_FEATURES_END = VIEWS * PATCHES * FEATURES
ROW_BYTES = _FEATURES_END + VIEWS * PATCHES * 2 + 2


class Rows(Protocol):
    def take(self, images: np.ndarray, /) -> np.ndarray:
        """Returns int8 of shape (images, ROW_BYTES)."""


@dataclass(frozen=True)
class Projection:
    """Principal components of standardised tokens, whitened halfway. `matrix` is (token width, COMPONENTS)."""

    matrix: np.ndarray
    offset: np.ndarray

    @classmethod
    def fit(cls, tokens: np.ndarray) -> Self:
        """`tokens` is (count, token width). Components beyond the width are zero."""
        mean, deviation = tokens.mean(axis=0), tokens.std(axis=0) + 1e-3
        standard = (tokens - mean) / deviation
        width = tokens.shape[1]
        count = min(width, COMPONENTS)
        variances, axes = eigh(standard.T @ standard / len(tokens), subset_by_index=(width - count, width - 1))
        spreads = np.sqrt(np.maximum(variances, 1e-3))
        matrix = np.zeros((width, COMPONENTS), np.float32)
        matrix[:, :count] = (axes / np.sqrt(spreads * spreads.mean()) / deviation[:, None])[:, ::-1]
        return cls(matrix, -mean @ matrix)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.matrix.tobytes() + self.offset.tobytes()).hexdigest()[:32]

    def __call__(self, tokens: np.ndarray) -> np.ndarray:
        return tokens @ self.matrix + self.offset


def pack(components: np.ndarray, cells: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Returns one row. `components` is (views, patches, COMPONENTS); `cells` and `grid` are those of `Patches`."""
    features = np.concatenate([components, 4 * (centres(cells, grid) - 0.5)], axis=-1)
    steps = np.clip(np.rint(features / STEP), -127, 127).astype(np.int8)
    return np.concatenate([steps.ravel(), np.append(cells, grid).astype(np.uint8).view(np.int8)])


def unpack(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns features in steps (images, views, patches, FEATURES), cells (images, views, patches, 2) and grids."""
    places = rows[:, _FEATURES_END:].view(np.uint8).astype(np.int32)
    steps = rows[:, :_FEATURES_END].reshape(-1, VIEWS, PATCHES, FEATURES)
    return steps, places[:, :-2].reshape(-1, VIEWS, PATCHES, 2), places[:, -2:]
