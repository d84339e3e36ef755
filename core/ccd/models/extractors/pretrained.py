"""Features from a frozen pretrained network."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ccd.imaging.loading import square_pixels
from ccd.models.context import ModelContext
from ccd.models.costs import seconds_per_image
from ccd.models.inference import BatchRunner
from ccd.models.recipe import PretrainedSettings, VggSettings
from ccd.models.weights import Weights
from ccd.storage.cache import CachedRows


def pretrained_features(
    settings: PretrainedSettings | VggSettings, weights: Weights, context: ModelContext
) -> CachedRows:
    """Keras is not even imported if every image is in the cache."""

    def encode(images: list[int]) -> Iterator[tuple[list[int], np.ndarray]]:
        context.progress.begin("Loading the encoder")
        device = context.start_device()
        from ccd.models.networks import backbones, vgg

        half = settings.precision == "auto"
        if isinstance(settings, VggSettings):
            model, resample = vgg.fc7_encoder(weights, half), vgg.RESAMPLE
        else:
            model, resample = backbones.frozen_encoder(weights, settings.size, half)
        run = BatchRunner(model, 128 if device.is_gpu else 16, context.progress)
        read = partial(square_pixels, side=model.input_shape[1], resample=resample)
        for done, pixels in context.decode("Encoding images", images, read, run.batch_size):
            with context.timing(len(done) * seconds_per_image(settings)[1]):
                vectors = run(pixels)
            yield done, vectors.astype(np.float16)

    return context.cached(settings.model_dump() | {"backbone": weights.digest}, encode)
