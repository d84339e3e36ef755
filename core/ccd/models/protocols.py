"""What an extractor and a head must do. Each is a subclass of one of these, under `registry.register`.

Fitted state is arrays by name, so that no stored file holds a pickle or names a Python module.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from PIL import Image

from ccd.domain.evidence import Evidence
from ccd.imaging.loading import load_image
from ccd.models.context import ModelContext
from ccd.models.features import Features
from ccd.models.runtime import Runtime
from ccd.models.settings import HeadSettings
from ccd.models.stored import fingerprint, from_arrays, to_arrays
from ccd.models.training_data import TrainingData
from ccd.models.weights import Weights
from ccd.storage.cache import CachedRows

ARITHMETIC = "arithmetic"
"""The name in a network's fitted state of what it computes in: int8, bfloat16, float16 or float32."""


@dataclass(frozen=True)
class Extractor(ABC):
    """Turns images into feature vectors. `settings` are of the class that it is registered with."""

    settings: Any
    backbone: Weights | None = None
    state: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def fit(cls, settings: Any, backbone: Weights | None, data: TrainingData | None, context: ModelContext) -> Self:
        """Returns the fitted extractor. `data` can be None only if the settings do not declare `trains`."""
        return cls(settings, backbone)

    @abstractmethod
    def embed(self, context: ModelContext) -> CachedRows:
        """Returns a vector for each readable image of the context."""

    def embed_patches(self, context: ModelContext) -> CachedRows:
        """Returns an array of patch features for each readable image, if the settings declare `has_patches`."""
        raise NotImplementedError

    @property
    def arithmetic(self) -> str | None:
        return str(self.state[ARITHMETIC]) if ARITHMETIC in self.state else None


class ImageDescriptor(Extractor):
    """An extractor that is a function of one picture. Decoding, threads and the cache are taken care of."""

    version: ClassVar[int] = 1
    """Raise it whenever `describe` changes, so that cached vectors are computed again."""

    @abstractmethod
    def describe(self, image: Image.Image) -> np.ndarray:
        """Returns a vector of a fixed length for an 8-bit picture in mode L or RGB. It is called on several threads."""

    def smallest_side(self) -> int | None:
        """A large JPEG is decoded faster, at a fraction of its size, as long as no side falls under this."""
        return None

    def embed(self, context: ModelContext) -> CachedRows:
        def read(path: Path) -> np.ndarray:
            vector = np.asarray(self.describe(load_image(path, self.smallest_side())))
            if vector.ndim != 1 or vector.dtype.kind not in "biuf":
                raise TypeError("describe must return a vector of numbers")
            return vector

        inputs = [self.settings.model_dump(), self.version, self.backbone and self.backbone.digest, sorted(self.state)]
        key = {"kind": self.settings.kind, "of": fingerprint(inputs, (self.state[name] for name in sorted(self.state)))}
        return context.cache.fetch(key, lambda images: context.images.decode("Describing images", images, read, 256))


@dataclass(frozen=True)
class HeadFit:
    head: "Head"
    out_of_fold: np.ndarray | None = None
    """Probabilities of shape (training images, concepts), if the settings declare `out_of_fold`."""
    settings: HeadSettings | None = None
    """The settings with what was left open filled in, if the run could not be repeated without."""


class Head(ABC):
    """Turns feature vectors into probabilities.

    A dataclass of arrays, numbers and such dataclasses is stored by its fields' names. Any other class overrides
    `state` and `from_state`.
    """

    @classmethod
    @abstractmethod
    def fit(cls, settings: Any, features: Features, data: TrainingData, runtime: Runtime) -> HeadFit:
        """Learns from `features.take(data.training.images)` and the labels in `data.training`."""

    @abstractmethod
    def score(self, vectors: np.ndarray) -> np.ndarray:
        """Returns probabilities of shape (images, concepts) for float32 vectors of shape (images, features)."""

    def score_images(self, features: Features, images: np.ndarray) -> np.ndarray:
        """As `score`, by image id. A head that reads patches overrides it."""
        return self.score(features.take(images))

    @property
    def located_concepts(self) -> list[int]:
        """The columns that `locate` has evidence for."""
        return []

    def locate(self, patches: np.ndarray, concept: int) -> Evidence | None:
        """Takes one image's patches and a column of the scores, if the settings declare `locates`."""
        raise NotImplementedError

    def remembers(self, vectors: np.ndarray) -> np.ndarray:
        """Returns a mask of the vectors that it recognises as those of training images that it has kept."""
        return np.zeros(len(vectors), bool)

    def state(self) -> dict[str, np.ndarray]:
        return to_arrays(self)

    @classmethod
    def from_state(cls, settings: Any, state: Mapping[str, np.ndarray]) -> Self:
        return from_arrays(cls, state)
