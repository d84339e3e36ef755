"""What extractors with a frozen Keras network share."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np
from PIL.Image import Resampling

from ccd.imaging.loading import square_pixels
from ccd.models.context import ModelContext
from ccd.models.device import floats_for
from ccd.models.inference import BatchRunner
from ccd.models.protocols import ARITHMETIC, Extractor
from ccd.models.training_data import TrainingData
from ccd.models.weights import Weights
from ccd.storage.cache import CachedRows

Batches = Iterator[tuple[list[int], np.ndarray]]


class FrozenNetwork(Extractor):
    """Its settings have a `backbone` and a `precision`. Its only state is the arithmetic."""

    backbone: Weights

    @classmethod
    def fit(cls, settings: Any, backbone: Weights | None, data: TrainingData | None, context: ModelContext) -> Self:
        return cls(settings, backbone, {ARITHMETIC: np.array(floats_for(settings.precision))})

    @abstractmethod
    def build(self, floats: str) -> tuple[Any, Resampling]:
        """Returns a Keras model from uint8 squares to vectors, and the filter with which to scale images for it."""

    def embed(self, context: ModelContext) -> CachedRows:
        return self.embed_in_floats(context, str(self.arithmetic), self.settings.encoding_seconds())

    def cache_key(self, arithmetic: str) -> dict[str, Any]:
        settings = self.settings.model_dump(exclude={"precision"})
        return settings | {"backbone": self.backbone.identity, "arithmetic": arithmetic}

    def embed_in_floats(self, context: ModelContext, arithmetic: str, reference_seconds: float) -> CachedRows:
        """Keras is not even imported if every image is in the cache."""
        floats = floats_for(arithmetic)

        def encode(images: list[int]) -> Batches:
            context.progress.begin("Loading the encoder")
            device = context.start_device()
            model, resample = self.build(floats)
            run = BatchRunner(model, 128 if device.is_gpu else 16, context.progress)
            read = partial(square_pixels, side=model.input_shape[1], resample=resample)
            for done, pixels in context.images.decode("Encoding images", images, read, run.batch_size):
                with context.logger.timing(len(done) * reference_seconds):
                    vectors = run(pixels)
                yield done, for_storage(vectors)

        return context.cache.fetch(self.cache_key(floats), encode)


def for_storage(vectors: np.ndarray) -> np.ndarray:
    """Returns float16. A value that is too large for it becomes infinite, which the cache refuses."""
    with np.errstate(over="ignore"):
        return vectors.astype(np.float16)
