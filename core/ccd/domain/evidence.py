"""Where in an image a detector finds a concept."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


@dataclass(frozen=True)
class Evidence:
    """Places are shares of the image's width and height."""

    strengths: np.ndarray
    """From 0 to 1, of shape (rows, columns), over the whole image."""
    peak: tuple[float, float]
    box: tuple[float, float, float, float]
    """(left, top, right, bottom) of the region around the peak."""
    is_focal: bool
    """False where the evidence is spread so widely that no place stands out."""


class EvidenceSource(Protocol):
    @property
    def concepts(self) -> list[int]:
        """Those that it has evidence for."""

    @property
    def is_complete(self) -> bool:
        """False while scored images lack what their evidence is worked out from."""

    def of(self, image: int, concept: int) -> Evidence | None:
        """None for an image or a concept that it has no evidence for. It takes a few milliseconds at most."""
