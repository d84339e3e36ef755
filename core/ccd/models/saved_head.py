"""A saved detector's head alone, and what the window may ask of it. Nothing here leads to a network."""

from pathlib import Path
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from ccd.domain.evidence import Evidence
from ccd.models.registry import HEADS
from ccd.models.settings import HeadSettings
from ccd.models.stored import read_arrays, within
from ccd.models.training_data import Dataset
from ccd.storage.cache import CachedRows

MANIFEST = "detector.json"


class Locator(Protocol):
    """The part of `protocols.Head` that a head implements if its settings declare `locates`."""

    @property
    def located_concepts(self) -> list[int]: ...

    def locate(self, patches: np.ndarray, concept: int) -> Evidence | None: ...


@runtime_checkable
class MarkLearner(Locator, Protocol):
    """A head that can learn from a reader's marks between two images."""

    def updated(self, rows: CachedRows, dataset: Dataset, recent: np.ndarray) -> Self:
        """Returns it after a short further training on today's labels and marks, with weight on the `recent` images."""

    def fuse(self, rows: CachedRows, images: np.ndarray, whole: np.ndarray) -> np.ndarray:
        """Returns probabilities in the shape of `whole` (images, columns), which are those from the whole image."""


def load_head(folder: Path, settings: HeadSettings) -> tuple[Any, np.ndarray, np.ndarray]:
    """Returns the fitted head, the detector's `columns` and their `frequencies`."""
    arrays = read_arrays(folder / "head.npz")
    with HEADS.blaming_plugin(settings):
        head = HEADS[settings.kind].fitted_type.from_state(settings, within("head.", arrays))
    return head, arrays["columns"], arrays["frequencies"]
