"""Features from a frozen pretrained encoder."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from core.images import square_pixels
from core.learning.device import start_keras
from core.learning.inference import BatchRunner
from core.learning.recipe import PretrainedSettings
from core.learning.weights import find_weights, weights_digest
from core.learning.workbench import Workbench
from core.project.cache import ArrayCache, CachedRows

# Raise this whenever decoding or pooling changes, so that old caches are not mixed with new features.
_FEATURES_VERSION = 1


def pretrained_features(settings: PretrainedSettings, bench: Workbench) -> CachedRows:
    """Keras is not even imported if every image is in the cache."""
    folder = find_weights(settings.backbone, bench.progress)

    def encode(images: list[int]) -> Iterator[tuple[list[int], np.ndarray]]:
        bench.progress.begin("Loading the encoder")
        device = start_keras()
        bench.use_device(device.description)
        from core.learning.backbones import frozen_encoder

        model = frozen_encoder(folder, settings.size, device, half=settings.precision == "auto")
        run = BatchRunner(model, 128 if device.is_gpu else 16, bench.progress)
        bench.progress.begin("Encoding images", len(images))
        for done, pixels in bench.decode(images, partial(square_pixels, side=settings.size), run.batch_size):
            yield done, run(pixels).astype(np.float16)
            bench.progress.advance(len(done))

    identity = settings.model_dump() | {"backbone": weights_digest(folder), "version": _FEATURES_VERSION}
    return ArrayCache(bench.cache_folder, identity).fetch(bench.digests, encode)
